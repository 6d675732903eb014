#include "sm/queue.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/util.h"
#include "mad/sa.h"

enum {
    MIN_WINDOW = 4,
    PATH_LIMIT = 2,
    /* With a tenth of the tries lost, one request in 10^8 fails. */
    MAX_TRIES = 8,
    /* A device gets 800 ms in all, as under OpenSM. */
    TIMEOUT_US = 100000,
    /* A request that a later one has overtaken is sent again sooner, but not sooner than this. */
    MIN_TIMEOUT_US = 2000,
    /* A device that takes this long gets one request at a time, and longer to answer. Copies would
     * only make its queue longer, until it seemed mute. */
    SLOW_US = 20000,
    MAX_TIMEOUT_US = 400000,
    /* The kernel drops an answer that comes after its own time-out. */
    KERNEL_TIMEOUT_MS = 1000,
    /* During a flood and just after, only that time-out proves silence, for it comes in turn with
     * the answers. We wait this long for it. */
    FLOOD_PATIENCE_US = 30000000,
    FLOOD_MEMORY_US = 1000000,
    /* A device may take this long over a Set, and would carry out each copy. So a Set that is late
     * is followed by up to this many Gets, and is repeated sooner only once one of those is
     * answered. */
    SET_PATIENCE_US = 500000,
    MAX_PROBES = 3,
    /* A TID's low half: the user, a serial number, the try, and the slot. The kernel owns the high
     * half. */
    SLOT_BITS = 7,
    TRY_BITS = 3,
    SERIAL_BITS = 20,
    /* Where fields begin in a MAD. */
    TID_BIT = 64,
    M_KEY_BIT = 192,
    SMP_DATA_BYTE = 64,
};

_Static_assert(QUEUE_SLOTS == 1 << SLOT_BITS && MAX_TRIES == 1 << TRY_BITS, "TID layout");

struct slot {
    struct request *request; /* NULL while free. */
    struct slot *prev, *next;
    uint8_t bytes[MAD_SIZE];
    uint32_t serial; /* With the user above it. */
    unsigned tries;
    bool returned;   /* The last try is known to be lost. */
    bool is_late;    /* Its first deadline has passed. */
    bool is_patient; /* A Set that its device may still be working on. */
    unsigned probes; /* Since the last try. */
    uint32_t probe_serial;
    uint64_t probed_us;
    uint64_t sent_us[MAX_TRIES], m_keys[MAX_TRIES];
};

struct queue {
    const struct runtime *runtime;
    enum queue_user user;
    struct queue_hooks hooks;
    struct smp_path *ready;
    struct slot *busy, *free;
    size_t length;
    uint32_t serial;
    size_t next_key;
    /* Only first tries count against the window, so that a dead device cannot fill it. */
    unsigned first_tries, window, credit, threshold, max_window;
    uint64_t shrunk_us;
    uint64_t flooded_until_us;
    uint64_t latest_answered_us; /* When the newest request that has an answer was sent. */
    uint64_t slow_rtt_us;        /* The longest recent round trip. */
    struct queue_counters counters;
    struct slot slots[QUEUE_SLOTS];
};

struct queue *queue_new(const struct runtime *runtime, enum queue_user user,
                        const struct queue_hooks *hooks)
{
    struct queue *queue = xcalloc(1, sizeof(*queue));
    queue->runtime = runtime;
    queue->user = user;
    queue->hooks = *hooks;
    queue->window = MIN_WINDOW;
    queue->threshold = queue->max_window = QUEUE_MAX_WINDOW;
    for (size_t i = 0; i < QUEUE_SLOTS; i++) {
        DL_APPEND(queue->free, &queue->slots[i]);
    }
    return queue;
}

void queue_free(struct queue *queue)
{
    free(queue);
}

void queue_limit_window(struct queue *queue, unsigned max_window)
{
    queue->max_window = max_window;
    queue->window = MIN(queue->window, max_window);
}

static uint8_t class_of(const struct request *request)
{
    return request->mgmt_class != 0 ? request->mgmt_class : UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

static bool is_smp(const struct request *request)
{
    return class_of(request) == UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
           class_of(request) == UMAD_CLASS_SUBN_LID_ROUTED;
}

static bool is_in_window(const struct slot *slot)
{
    return !slot->is_late && slot->request->tries == 0;
}

static bool is_slow(const struct smp_path *path)
{
    return path->slow_rtt_us >= SLOW_US;
}

/* Puts the path at the end of the ready ones, or takes it out, as its state demands. */
static void file_path(struct queue *queue, struct smp_path *path)
{
    bool can_send = path->waiting != NULL && path->in_flight < (is_slow(path) ? 1 : PATH_LIMIT);
    if (can_send && path->prev == NULL) {
        DL_APPEND(queue->ready, path);
    } else if (!can_send && path->prev != NULL) {
        DL_DELETE(queue->ready, path);
        path->prev = NULL;
    }
}

void queue_push(struct queue *queue, const struct request *request)
{
    struct request *copy = xmemdup(request, sizeof(*request));
    DL_APPEND(request->path->waiting, copy);
    queue->length++;
    file_path(queue, request->path);
}

/* A host that does not answer must not hold up the others behind its switch. */
static bool holds_path(const struct slot *slot)
{
    return slot->request->tries == 0 && (!slot->is_late || slot->request->exit == 0);
}

/* Frees the slot, and returns its request for the caller to free. */
static struct request *release(struct queue *queue, struct slot *slot)
{
    struct request *request = slot->request;
    queue->first_tries -= is_in_window(slot);
    queue->length--;
    request->path->in_flight -= holds_path(slot);
    file_path(queue, request->path);
    slot->request = NULL;
    DL_DELETE(queue->busy, slot);
    DL_APPEND(queue->free, slot);
    return request;
}

void queue_cancel(struct queue *queue, struct smp_path *path)
{
    for (struct slot *slot = queue->busy, *next; slot != NULL; slot = next) {
        next = slot->next;
        if (slot->request->path == path) {
            free(release(queue, slot));
        }
    }
    for (struct request *request = path->waiting, *next; request != NULL; request = next) {
        next = request->next;
        queue->length--;
        free(request);
    }
    path->waiting = NULL;
    file_path(queue, path);
}

const struct request *queue_oldest(const struct queue *queue)
{
    return queue->busy != NULL ? queue->busy->request : NULL;
}

size_t queue_length(const struct queue *queue)
{
    return queue->length;
}

static void finish(struct queue *queue, struct slot *slot, struct answer answer)
{
    answer.repeated = slot->tries > 1;
    struct request *request = release(queue, slot);
    request->operation->done(request->owner, request, &answer);
    free(request);
}

static struct slot *find_slot(struct queue *queue, uint64_t tid, unsigned *try)
{
    struct slot *slot = &queue->slots[tid % QUEUE_SLOTS];
    *try = (tid >> SLOT_BITS) % MAX_TRIES;
    bool matches = slot->request != NULL && *try < slot->tries &&
                   (uint32_t)tid >> (SLOT_BITS + TRY_BITS) == slot->serial;
    return matches ? slot : NULL;
}

static void grow_window(struct queue *queue)
{
    if (queue->window < queue->threshold || ++queue->credit >= queue->window) {
        queue->window = MIN(queue->window + 1, queue->max_window);
        queue->credit = 0;
    }
}

static void learn_round_trip(struct queue *queue, struct smp_path *path, uint64_t sent_us)
{
    uint64_t rtt_us = runtime_now_us(queue->runtime) - sent_us;
    queue->slow_rtt_us = MAX(rtt_us, queue->slow_rtt_us - queue->slow_rtt_us / 256);
    path->slow_rtt_us = MAX(rtt_us, path->slow_rtt_us - path->slow_rtt_us / 4);
    queue->latest_answered_us = MAX(queue->latest_answered_us, sent_us);
    grow_window(queue);
}

static void take_response(struct queue *queue, struct slot *slot, unsigned try,
                          const struct mad_header *header, const struct mad_packet *packet)
{
    const struct request *request = slot->request;
    uint16_t status = header->status & ~(request->mgmt_class == 0 ? UMAD_SMP_DIRECTION : 0);
    /* Any host can send to QP1. A busy device threw the request away, so that is like a loss. */
    if (header->attribute != request->operation->attribute || status & UMAD_STATUS_BUSY ||
        (is_smp(request) ? packet->size != MAD_SIZE : packet->peer.lid != request->lid)) {
        return;
    }
    if (request->tries == 0) {
        learn_round_trip(queue, request->path, slot->sent_us[try]);
    }
    finish(queue, slot,
           (struct answer){.outcome = status == 0 ? ANSWER_OK : ANSWER_REFUSED,
                           .status = status,
                           .data = packet->bytes + (is_smp(request) ? SMP_DATA_BYTE : 0),
                           .size = is_smp(request) ? MAD_SMP_DATA_SIZE : packet->size,
                           .m_key = slot->m_keys[try]});
}

/* A device answers in order, so the Set before this probe is not being worked on. */
static void take_probe_answer(struct queue *queue, const struct mad_header *header)
{
    struct slot *slot = &queue->slots[header->tid % QUEUE_SLOTS];
    slot->returned |= slot->request != NULL && slot->probes > 0 &&
                      !(header->status & UMAD_STATUS_BUSY) &&
                      (uint32_t)header->tid >> (SLOT_BITS + TRY_BITS) == slot->probe_serial &&
                      header->mgmt_class == class_of(slot->request);
}

bool queue_receive(struct queue *queue, const struct mad_packet *packet)
{
    struct mad_header header;
    unsigned try;
    if (mad_parse_header(packet, &header) < 0 ||
        packet->timed_out == ((header.method & UMAD_METHOD_RESP_MASK) != 0) ||
        (uint32_t)header.tid >> (SERIAL_BITS + TRY_BITS + SLOT_BITS) != queue->user) {
        return false;
    }
    struct slot *slot = find_slot(queue, header.tid, &try);
    if (slot != NULL && header.mgmt_class == class_of(slot->request)) {
        if (packet->timed_out) {
            slot->returned |= try == slot->tries - 1;
        } else {
            take_response(queue, slot, try, &header, packet);
        }
    } else if (!packet->timed_out) {
        take_probe_answer(queue, &header);
    }
    return true;
}

static bool may_send(const struct queue *queue, const struct request *request)
{
    return request->operation->method != UMAD_METHOD_SET ||
           queue->hooks.may_set(queue->hooks.ctx, request);
}

/* Half of the tries keep to the likeliest key. The rest go through the others, and the last of them
 * goes on where other requests left off, so that every key has its turn however many there are. */
static uint64_t choose_m_key(struct queue *queue, const struct slot *slot)
{
    static const int others[MAX_TRIES] = {-1, -1, 0, 1, -1, 2, -1, 3};
    int other = others[slot->tries];
    uint64_t key = other < 0 ? slot->request->m_key
                             : queue->hooks.m_key(queue->hooks.ctx, slot->request->key_owner,
                                                  other + (other == 3 ? queue->next_key++ : 0));
    key = key != 0 ? key : slot->request->m_key;
    return key != 0 ? key : queue->hooks.m_key(queue->hooks.ctx, 0, 0);
}

static uint32_t next_serial(struct queue *queue)
{
    return queue->user << SERIAL_BITS | ++queue->serial % (1 << SERIAL_BITS);
}

static uint32_t make_tid(const struct queue *queue, const struct slot *slot, uint32_t serial,
                         unsigned try)
{
    return (serial << TRY_BITS | try) << SLOT_BITS | (slot - queue->slots);
}

static struct mad_packet packet_for(const struct request *request, const uint8_t *bytes)
{
    return (struct mad_packet){
        .peer = {.lid = request->mgmt_class != 0 ? request->lid : MAD_LID_PERMISSIVE,
                 .qp = !is_smp(request),
                 .sl = request->sl,
                 .pkey_index = is_smp(request) ? 0 : MAD_DEFAULT_PKEY_INDEX},
        .bytes = bytes,
        .size = MAD_SIZE,
        .timeout_ms = request->tries != 0 ? request->timeout_ms : KERNEL_TIMEOUT_MS};
}

static void transmit(struct queue *queue, struct slot *slot, uint64_t now_us)
{
    const struct request *request = slot->request;
    struct mad_packet packet = packet_for(request, slot->bytes);
    mad_set_bits(slot->bytes, TID_BIT, 64, make_tid(queue, slot, slot->serial, slot->tries));
    slot->m_keys[slot->tries] = is_smp(request) ? choose_m_key(queue, slot) : 0;
    if (is_smp(request)) {
        mad_set_bits(slot->bytes, M_KEY_BIT, 64, slot->m_keys[slot->tries]);
    }
    slot->sent_us[slot->tries++] = now_us;
    slot->returned = false;
    slot->probes = 0;
    if (is_smp(request) && request->operation->attribute != UMAD_SM_ATTR_SM_INFO) {
        queue->counters.gets += request->operation->method == UMAD_METHOD_GET;
        queue->counters.sets += request->operation->method == UMAD_METHOD_SET;
        queue->counters.retries += slot->tries > 1;
    }
    queue->hooks.send(queue->hooks.ctx, request, &packet);
}

static void probe(struct queue *queue, struct slot *slot, uint64_t now_us)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, NULL, NULL};
    struct request request = *slot->request;
    request.operation = &get;
    struct mad_smp smp;
    mad_smp_decode(slot->bytes, &smp);
    slot->probe_serial = slot->probes == 0 ? next_serial(queue) : slot->probe_serial;
    smp.tid = make_tid(queue, slot, slot->probe_serial, slot->probes++);
    smp.method = get.method;
    smp.attribute = get.attribute;
    smp.modifier = 0;
    memset(smp.data, 0, sizeof(smp.data));
    uint8_t bytes[MAD_SIZE] = {0};
    mad_smp_encode(&smp, bytes);
    struct mad_packet packet = packet_for(&request, bytes);
    slot->probed_us = now_us;
    queue->counters.gets++;
    queue->hooks.send(queue->hooks.ctx, &request, &packet);
}

/* When a packet that was sent after 'earlier' others for the same purpose counts as lost. */
static uint64_t loss_us(const struct queue *queue, const struct smp_path *path, uint64_t sent_us,
                        unsigned earlier)
{
    if (queue->latest_answered_us <= sent_us || is_slow(path)) {
        return sent_us + MIN(MAX(TIMEOUT_US, 2 * path->slow_rtt_us), MAX_TIMEOUT_US);
    }
    return sent_us + MIN(MAX(2 * queue->slow_rtt_us, MIN_TIMEOUT_US) << 2 * earlier, TIMEOUT_US);
}

static uint64_t patience_end_us(const struct slot *slot)
{
    uint64_t wait_us = MAX(SET_PATIENCE_US, 2 * slot->request->path->slow_rtt_us);
    return slot->sent_us[slot->tries - 1] + MIN(wait_us, KERNEL_TIMEOUT_MS * US_PER_MS);
}

static uint64_t deadline_us(const struct queue *queue, const struct slot *slot)
{
    const struct smp_path *path = slot->request->path;
    uint64_t sent_us = slot->sent_us[slot->tries - 1];
    if (slot->request->tries != 0) {
        return sent_us + slot->request->timeout_ms * US_PER_MS;
    }
    if (slot->tries == MAX_TRIES) {
        uint64_t timeout_us = MIN(MAX(TIMEOUT_US, 2 * path->slow_rtt_us), MAX_TIMEOUT_US);
        uint64_t end_us = MAX(sent_us + timeout_us, slot->sent_us[0] + MAX_TRIES * TIMEOUT_US);
        return slot->returned
                   ? sent_us
                   : MAX(end_us, MIN(queue->flooded_until_us, sent_us + FLOOD_PATIENCE_US));
    }
    if (slot->returned) {
        return sent_us;
    }
    if (!slot->is_patient) {
        return loss_us(queue, path, sent_us, slot->tries - 1);
    }
    /* Probes would only make a slow device's queue longer. */
    if (is_slow(path) || slot->probes == MAX_PROBES) {
        return patience_end_us(slot);
    }
    return MIN(loss_us(queue, path, slot->probes > 0 ? slot->probed_us : sent_us, slot->probes),
               patience_end_us(slot));
}

static void mark_late(struct queue *queue, struct slot *slot, uint64_t now_us)
{
    if (is_in_window(slot)) {
        queue->first_tries--;
        slot->request->path->in_flight -= slot->request->exit != 0;
        file_path(queue, slot->request->path);
        /* The losses of one burst halve the window once. */
        if (slot->sent_us[0] > queue->shrunk_us) {
            queue->window = queue->threshold =
                MIN(MAX(queue->window / 2, MIN_WINDOW), queue->max_window);
            queue->shrunk_us = now_us;
        }
    }
    slot->is_late = true;
}

static void retry(struct queue *queue, struct slot *slot, uint64_t now_us)
{
    if (slot->is_patient && !slot->returned && now_us < patience_end_us(slot)) {
        mark_late(queue, slot, now_us);
        probe(queue, slot, now_us);
    } else if (may_send(queue, slot->request)) {
        mark_late(queue, slot, now_us);
        /* A device that has said nothing for so long is not merely slow. */
        slot->is_patient &= slot->returned || is_slow(slot->request->path);
        transmit(queue, slot, now_us);
    }
}

static void expire(struct queue *queue, uint64_t now_us)
{
    for (struct slot *slot = queue->busy; slot != NULL;) {
        if (now_us < deadline_us(queue, slot)) {
            slot = slot->next;
        } else if (slot->tries == MAX_TRIES || slot->tries == slot->request->tries) {
            queue->counters.unanswered++;
            finish(queue, slot, (struct answer){.outcome = ANSWER_SILENT});
            slot = queue->busy; /* Its owner may have cancelled others. */
        } else {
            retry(queue, slot, now_us);
            slot = slot->next;
        }
    }
}

/* All but the TID and the M_Key. Without a directed route, the fields of an SMP are zeros. */
static void encode(const struct request *request, uint8_t bytes[MAD_SIZE])
{
    const struct smp_path *path = request->path;
    struct mad_smp smp = {
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = class_of(request),
        .class_version = request->mgmt_class == UMAD_CLASS_SUBN_ADM ? UMAD_SA_CLASS_VERSION : 1,
        .method = request->operation->method,
        .attribute = request->operation->attribute,
        .modifier = request->modifier,
    };
    if (request->mgmt_class == 0) {
        smp.dr_slid = smp.dr_dlid = MAD_LID_PERMISSIVE;
        smp.hop_count = path->hops;
        memcpy(smp.initial_path, path->exits, path->hops + 1);
    }
    if (request->exit != 0) {
        assert(path->hops < MAD_SMP_MAX_HOPS);
        smp.initial_path[++smp.hop_count] = request->exit;
    }
    memset(bytes, 0, MAD_SIZE);
    mad_smp_encode(&smp, bytes);
    if (request->operation->fill != NULL) {
        request->operation->fill(request->owner, request,
                                 bytes + (is_smp(request) ? SMP_DATA_BYTE : 0));
    }
}

static void start(struct queue *queue, struct smp_path *path, uint64_t now_us)
{
    struct request *request = path->waiting;
    struct slot *slot = queue->free;
    DL_DELETE(path->waiting, request);
    DL_DELETE(queue->free, slot);
    DL_APPEND(queue->busy, slot);
    /* The path goes to the back, so that all switches share the window. */
    DL_DELETE(queue->ready, path);
    path->prev = NULL;
    path->in_flight += request->tries == 0;
    file_path(queue, path);
    queue->first_tries += request->tries == 0;

    slot->request = request;
    slot->serial = next_serial(queue);
    slot->tries = 0;
    slot->is_late = false;
    /* SMInfo is answered by a program, and not in turn with the device's own attributes. */
    slot->is_patient = request->operation->method == UMAD_METHOD_SET && is_smp(request) &&
                       request->tries == 0 && request->operation->attribute != UMAD_SM_ATTR_SM_INFO;
    encode(request, slot->bytes);
    transmit(queue, slot, now_us);
}

uint64_t queue_step(struct queue *queue)
{
    if (queue->length == 0) {
        return NEVER;
    }
    uint64_t now_us = runtime_now_us(queue->runtime);
    if (queue->hooks.is_flooded != NULL && queue->hooks.is_flooded(queue->hooks.ctx)) {
        queue->flooded_until_us = now_us + FLOOD_MEMORY_US;
    }
    expire(queue, now_us);
    while (queue->ready != NULL && queue->free != NULL && queue->first_tries < queue->window &&
           may_send(queue, queue->ready->waiting)) {
        start(queue, queue->ready, now_us);
    }
    uint64_t next_us = NEVER;
    for (const struct slot *slot = queue->busy; slot != NULL; slot = slot->next) {
        /* One that is overdue waits for may_set(), whose change of mind brings another step. */
        uint64_t due_us = deadline_us(queue, slot);
        next_us = due_us > now_us ? MIN(next_us, due_us) : next_us;
    }
    return next_us;
}

struct queue_counters queue_counters(const struct queue *queue)
{
    return queue->counters;
}

unsigned queue_window(const struct queue *queue)
{
    return queue->window;
}

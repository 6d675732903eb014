#include "sm/queue.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/util.h"

enum {
    MIN_WINDOW = 4,
    MAX_WINDOW = 64,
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
    /* A TID's low half: a serial number, the try, and the slot. The kernel owns the high half. */
    SLOT_BITS = 7,
    TRY_BITS = 3,
};

_Static_assert(QUEUE_SLOTS == 1 << SLOT_BITS && MAX_TRIES == 1 << TRY_BITS, "TID layout");

struct slot {
    struct request *request; /* NULL while free. */
    struct slot *prev, *next;
    struct mad_smp smp;
    uint32_t serial;
    unsigned tries;
    bool returned; /* The last try is known to be lost. */
    uint64_t sent_us[MAX_TRIES], m_keys[MAX_TRIES];
};

struct queue {
    const struct runtime *runtime;
    struct queue_hooks hooks;
    struct smp_path *ready;
    struct slot *busy, *free;
    size_t length;
    uint32_t serial;
    size_t next_key;
    /* Only first tries count against the window, so that a dead device cannot fill it. */
    unsigned first_tries, window, credit, threshold;
    uint64_t shrunk_us;
    uint64_t latest_answered_us; /* When the newest request that has an answer was sent. */
    uint64_t slow_rtt_us;        /* The longest recent round trip. */
    struct queue_counters counters;
    struct slot slots[QUEUE_SLOTS];
};

struct queue *queue_new(const struct runtime *runtime, const struct queue_hooks *hooks)
{
    struct queue *queue = xcalloc(1, sizeof(*queue));
    queue->runtime = runtime;
    queue->hooks = *hooks;
    queue->window = MIN_WINDOW;
    queue->threshold = MAX_WINDOW;
    for (size_t i = 0; i < QUEUE_SLOTS; i++) {
        DL_APPEND(queue->free, &queue->slots[i]);
    }
    return queue;
}

void queue_free(struct queue *queue)
{
    free(queue);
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
    return slot->tries == 1 || slot->request->exit == 0;
}

/* Frees the slot, and returns its request for the caller to free. */
static struct request *release(struct queue *queue, struct slot *slot)
{
    struct request *request = slot->request;
    queue->first_tries -= slot->tries == 1;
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
        queue->window = MIN(queue->window + 1, MAX_WINDOW);
        queue->credit = 0;
    }
}

void queue_receive(struct queue *queue, const struct mad_smp *reply)
{
    unsigned try;
    struct slot *slot = find_slot(queue, reply->tid, &try);
    if (slot == NULL || reply->mgmt_class != slot->smp.mgmt_class ||
        reply->attribute != slot->smp.attribute) {
        return;
    }
    uint16_t status = mad_smp_status(reply);
    if (status & UMAD_STATUS_BUSY) {
        return; /* The device threw the request away, so it is tried again like a lost one. */
    }
    uint64_t rtt_us = runtime_now_us(queue->runtime) - slot->sent_us[try];
    queue->slow_rtt_us = MAX(rtt_us, queue->slow_rtt_us - queue->slow_rtt_us / 256);
    struct smp_path *path = slot->request->path;
    path->slow_rtt_us = MAX(rtt_us, path->slow_rtt_us - path->slow_rtt_us / 4);
    queue->latest_answered_us = MAX(queue->latest_answered_us, slot->sent_us[try]);
    grow_window(queue);
    finish(queue, slot,
           (struct answer){.outcome = status == 0 ? ANSWER_OK : ANSWER_REFUSED,
                           .status = status,
                           .data = reply->data,
                           .m_key = slot->m_keys[try]});
}

void queue_returned(struct queue *queue, uint64_t tid)
{
    unsigned try;
    struct slot *slot = find_slot(queue, tid, &try);
    if (slot != NULL && try == slot->tries - 1) {
        slot->returned = true;
    }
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
                             : queue->hooks.m_key(queue->hooks.ctx,
                                                  other + (other == 3 ? queue->next_key++ : 0));
    key = key != 0 ? key : slot->request->m_key;
    return key != 0 ? key : queue->hooks.m_key(queue->hooks.ctx, 0);
}

static void transmit(struct queue *queue, struct slot *slot, uint64_t now_us)
{
    uint8_t bytes[MAD_SIZE];
    slot->smp.tid = (slot->serial << TRY_BITS | slot->tries) << SLOT_BITS | (slot - queue->slots);
    slot->smp.m_key = slot->m_keys[slot->tries] = choose_m_key(queue, slot);
    slot->sent_us[slot->tries++] = now_us;
    slot->returned = false;
    mad_smp_encode(&slot->smp, bytes);
    if (slot->smp.attribute != UMAD_SM_ATTR_SM_INFO) {
        queue->counters.gets += slot->smp.method == UMAD_METHOD_GET;
        queue->counters.sets += slot->smp.method == UMAD_METHOD_SET;
        queue->counters.retries += slot->tries > 1;
    }
    queue->hooks.send(queue->hooks.ctx, slot->request,
                      &(struct mad_packet){.peer.lid = MAD_LID_PERMISSIVE,
                                           .bytes = bytes,
                                           .size = sizeof(bytes),
                                           .timeout_ms = KERNEL_TIMEOUT_MS});
}

static uint64_t deadline_us(const struct queue *queue, const struct slot *slot)
{
    uint64_t sent_us = slot->sent_us[slot->tries - 1];
    if (slot->returned) {
        return sent_us;
    }
    const struct smp_path *path = slot->request->path;
    uint64_t timeout_us = MIN(MAX(TIMEOUT_US, 2 * path->slow_rtt_us), MAX_TIMEOUT_US);
    if (slot->tries == MAX_TRIES) {
        return MAX(sent_us + timeout_us, slot->sent_us[0] + MAX_TRIES * TIMEOUT_US);
    }
    if (queue->latest_answered_us <= sent_us || is_slow(path)) {
        return sent_us + timeout_us;
    }
    uint64_t wait_us = MAX(2 * queue->slow_rtt_us, MIN_TIMEOUT_US) << 2 * (slot->tries - 1);
    return sent_us + MIN(wait_us, TIMEOUT_US);
}

static void retry(struct queue *queue, struct slot *slot, uint64_t now_us)
{
    if (slot->tries == 1) {
        queue->first_tries--;
        slot->request->path->in_flight -= slot->request->exit != 0;
        file_path(queue, slot->request->path);
        /* The losses of one burst halve the window once. */
        if (slot->sent_us[0] > queue->shrunk_us) {
            queue->window = queue->threshold = MAX(queue->window / 2, MIN_WINDOW);
            queue->shrunk_us = now_us;
        }
    }
    transmit(queue, slot, now_us);
}

static void expire(struct queue *queue, uint64_t now_us)
{
    for (struct slot *slot = queue->busy; slot != NULL;) {
        if (now_us < deadline_us(queue, slot)) {
            slot = slot->next;
        } else if (slot->tries == MAX_TRIES) {
            queue->counters.unanswered++;
            finish(queue, slot, (struct answer){.outcome = ANSWER_SILENT});
            slot = queue->busy; /* Its owner may have cancelled others. */
        } else {
            if (may_send(queue, slot->request)) {
                retry(queue, slot, now_us);
            }
            slot = slot->next;
        }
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
    path->in_flight++;
    file_path(queue, path);
    queue->first_tries++;

    slot->request = request;
    slot->serial = ++queue->serial % (1 << (32 - SLOT_BITS - TRY_BITS));
    slot->tries = 0;
    slot->smp = (struct mad_smp){
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
        .class_version = 1,
        .method = request->operation->method,
        .hop_count = path->hops,
        .attribute = request->operation->attribute,
        .modifier = request->modifier,
        .dr_slid = MAD_LID_PERMISSIVE,
        .dr_dlid = MAD_LID_PERMISSIVE,
    };
    memcpy(slot->smp.initial_path, path->exits, path->hops + 1);
    if (request->exit != 0) {
        assert(path->hops < MAD_SMP_MAX_HOPS);
        slot->smp.initial_path[++slot->smp.hop_count] = request->exit;
    }
    if (request->operation->fill != NULL) {
        request->operation->fill(request->owner, request, slot->smp.data);
    }
    transmit(queue, slot, now_us);
}

uint64_t queue_step(struct queue *queue)
{
    if (queue->length == 0) {
        return NEVER;
    }
    uint64_t now_us = runtime_now_us(queue->runtime);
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

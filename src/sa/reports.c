#include "sa/reports.h"

#include <assert.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

#include "base/log.h"
#include "fabric/tenants.h"
#include "sa/limits.h"

enum {
    ANSWER_MS = 500,
    MAX_DOUBLINGS = 7,      /* Of the pause between tries, which ends at about a minute. */
    CHECKS_PER_STEP = 8192, /* Of a notice against a subscription. */
    NOTICE_TYPE_MANAGEMENT = 3,
    PRODUCER_CLASS_MANAGER = 4,
    DETAILS_GID = 6, /* Where traps 64 to 67 have their GID. */
    ANY_16 = 0xFFFF,
    ANY_PRODUCER = 0xFFFFFF,
};

#define REPLAY_US (5 * US_PER_S)

struct event {
    struct mad_notice notice;
    uint64_t time_us;
    uint64_t issuer_guid; /* Zero for the master, whoever that is by then. */
    uint64_t port_guid;   /* The port that it is about, or else */
    uint16_t pkey;        /* the partition of the group. */
    uint16_t lid;
};

struct interest {
    struct fabric_subscription *row;
    uint64_t first; /* It wants nothing older than this event. */
};

/* A port has one Report in flight, so its silent subscribers cannot take every place. */
struct outlet {
    uint64_t port_guid;
    size_t n_subscribers;
    bool is_busy;
    struct subscriber *waiting;
    UT_hash_handle hh;
};

struct subscriber {
    struct subscriber_key {
        uint64_t guid, qp;
    } key;
    struct outlet *outlet;
    struct interest *interests;
    size_t count, capacity;
    uint64_t position; /* The next event that it has not answered or passed. */
    unsigned tries;
    uint32_t tid; /* Of the Report for that event, once one was sent. */
    uint64_t due_us;
    struct subscriber **list, *prev, *next;
    UT_hash_handle hh;
};

struct sa_reports {
    const struct sa_io *io;
    struct event *ring; /* Event N is at N % SA_MAX_NOTICES. */
    size_t capacity;
    uint64_t n_events;
    struct subscriber *subscribers;
    struct outlet *outlets;
    /* Each is on one list, here or in its outlet. Those that are timed are in the order of their
     * deadlines. */
    struct subscriber *idle, *ready, *sent, *paused[MAX_DOUBLINGS + 1];
    size_t n_sent;
    uint32_t last_tid;
    struct log_limit log_limit;
};

static void relist(struct sa_reports *reports, struct subscriber *subscriber,
                   struct subscriber **list)
{
    if (subscriber->list != NULL) {
        CDL_DELETE(*subscriber->list, subscriber);
    }
    reports->n_sent += (list == &reports->sent) - (subscriber->list == &reports->sent);
    if (list == &reports->sent || subscriber->list == &reports->sent) {
        subscriber->outlet->is_busy = list == &reports->sent;
    }
    subscriber->list = list;
    if (list != NULL) {
        CDL_APPEND(*list, subscriber);
    }
}

/* Whoever moves on and leaves the outlet free gives the next one there a turn, ahead of itself. */
static void move_to(struct sa_reports *reports, struct subscriber *subscriber,
                    struct subscriber **list)
{
    struct outlet *outlet = subscriber->outlet;
    relist(reports, subscriber, NULL);
    if (list != &reports->sent && !outlet->is_busy && outlet->waiting != NULL) {
        relist(reports, outlet->waiting, &reports->ready);
    }
    relist(reports, subscriber, list);
}

static struct outlet *outlet_of(struct sa_reports *reports, uint64_t port_guid)
{
    struct outlet *outlet;
    HASH_FIND(hh, reports->outlets, &port_guid, sizeof(port_guid), outlet);
    if (outlet == NULL) {
        outlet = xcalloc(1, sizeof(*outlet));
        outlet->port_guid = port_guid;
        HASH_ADD(hh, reports->outlets, port_guid, sizeof(port_guid), outlet);
    }
    return outlet;
}

static void remove_subscriber(struct sa_reports *reports, struct subscriber *subscriber)
{
    move_to(reports, subscriber, NULL);
    HASH_DELETE(hh, reports->subscribers, subscriber);
    struct outlet *outlet = subscriber->outlet;
    if (--outlet->n_subscribers == 0) {
        assert(reports->outlets != NULL);
        HASH_DELETE(hh, reports->outlets, outlet);
        free(outlet);
    }
    for (size_t i = 0; i < subscriber->count; i++) {
        row_free(subscriber->interests[i].row);
    }
    free(subscriber->interests);
    free(subscriber);
}

struct sa_reports *sa_reports_new(const struct sa_io *io)
{
    struct sa_reports *reports = xcalloc(1, sizeof(*reports));
    reports->io = io;
    return reports;
}

void sa_reports_free(struct sa_reports *reports)
{
    struct subscriber *subscriber, *next;
    HASH_ITER (hh, reports->subscribers, subscriber, next) {
        remove_subscriber(reports, subscriber);
    }
    free(reports->ring);
    free(reports);
}

static void post(struct sa_reports *reports, const struct event *event)
{
    if (reports->subscribers == NULL) {
        return;
    }
    size_t slot = reports->n_events++ % SA_MAX_NOTICES;
    reports->ring = xgrow(reports->ring, slot, &reports->capacity, sizeof(*event));
    reports->ring[slot] = *event;
    reports->ring[slot].time_us = runtime_now_us(reports->io->runtime);
    while (reports->idle != NULL) {
        move_to(reports, reports->idle, &reports->ready);
    }
}

static struct event own_event(unsigned trap)
{
    return (struct event){.notice = {.is_generic = 1,
                                     .type = NOTICE_TYPE_MANAGEMENT,
                                     .producer = PRODUCER_CLASS_MANAGER,
                                     .trap = trap}};
}

static void post_gid(struct sa_reports *reports, bool arrives, uint64_t guid, uint64_t port_guid)
{
    const struct fabric *fabric = reports->io->replica->state;
    const struct fabric_address *address = fabric_address(fabric, port_guid);
    struct event event =
        own_event(arrives ? UMAD_SM_GID_IN_SERVICE_TRAP : UMAD_SM_GID_OUT_OF_SERVICE_TRAP);
    event.port_guid = port_guid;
    event.lid = address != NULL ? address->lid : 0;
    mad_gid_make(sa_prefix(fabric), guid, event.notice.details + DETAILS_GID);
    post(reports, &event);
}

static bool is_present(const struct fabric_address *address)
{
    return address != NULL && address->absent_since_s == 0;
}

static void address_changed(void *ctx, uint64_t guid, const void *old, const void *new)
{
    if (is_present(old) != is_present(new)) {
        post_gid(ctx, is_present(new), guid, guid);
    }
}

static void alias_changed(void *ctx, uint64_t guid, const void *old, const void *new)
{
    if (old != NULL) {
        post_gid(ctx, false, guid, ((const struct fabric_alias *)old)->port_guid);
    }
    if (new != NULL) {
        post_gid(ctx, true, guid, ((const struct fabric_alias *)new)->port_guid);
    }
}

static void group_changed(void *ctx, uint64_t id, const void *old, const void *new)
{
    const struct fabric_group *group = new != NULL ? new : old;
    (void)id;
    if ((old == NULL) != (new == NULL)) {
        struct event event =
            own_event(new != NULL ? UMAD_SM_MGID_CREATED_TRAP : UMAD_SM_MGID_DESTROYED_TRAP);
        event.pkey = group->pkey;
        event.lid = group->mlid;
        memcpy(event.notice.details + DETAILS_GID, group->mgid, MAD_GID_SIZE);
        post(ctx, &event);
    }
}

static struct subscriber *subscriber_of(struct sa_reports *reports,
                                        const struct fabric_subscription *row)
{
    struct subscriber_key key;
    struct subscriber *subscriber;
    memcpy(&key, (uint64_t[]){row->guid, row->qp}, sizeof(key));
    HASH_FIND(hh, reports->subscribers, &key, sizeof(key), subscriber);
    if (subscriber == NULL) {
        subscriber = xcalloc(1, sizeof(*subscriber));
        subscriber->key = key;
        subscriber->outlet = outlet_of(reports, row->port_guid);
        subscriber->outlet->n_subscribers++;
        subscriber->position = reports->n_events;
        HASH_ADD(hh, reports->subscribers, key, sizeof(key), subscriber);
        move_to(reports, subscriber, &reports->idle);
    }
    return subscriber;
}

static void subscription_changed(void *ctx, uint64_t id, const void *old, const void *new)
{
    struct sa_reports *reports = ctx;
    if (new != NULL) {
        struct subscriber *to = subscriber_of(reports, new);
        ARRAY_APPEND(to->interests, to->count, to->capacity,
                     (struct interest){row_share(new), reports->n_events});
    }
    if (old == NULL) {
        return;
    }
    struct subscriber *from = subscriber_of(reports, old);
    for (size_t i = 0; i < from->count; i++) {
        if (from->interests[i].row->id == id && row_equal(from->interests[i].row, old)) {
            row_free(from->interests[i].row);
            from->interests[i] = from->interests[--from->count];
            break;
        }
    }
    if (from->count == 0) {
        remove_subscriber(reports, from);
    }
}

void sa_reports_notice(struct sa_reports *reports, const struct fabric *old,
                       const struct fabric *new)
{
    table_diff(old->addresses, new->addresses, address_changed, reports);
    table_diff(old->aliases, new->aliases, alias_changed, reports);
    table_diff(old->groups, new->groups, group_changed, reports);
    /* Last, so that loading a whole state is no news to its subscribers. */
    table_diff(old->subscriptions, new->subscriptions, subscription_changed, reports);
}

void sa_reports_forward(struct sa_reports *reports, const struct mad_notice *notice)
{
    const struct fabric_address *issuer =
        fabric_address_of_lid(reports->io->replica->state, notice->issuer_lid);
    /* These are ours to issue. From a device, they could make hosts drop a peer that is there. */
    bool is_ours = notice->is_generic && notice->trap >= UMAD_SM_GID_IN_SERVICE_TRAP &&
                   notice->trap <= UMAD_SM_MGID_DESTROYED_TRAP;
    if (issuer != NULL && !is_ours) {
        post(reports, &(struct event){.notice = *notice,
                                      .issuer_guid = issuer->guid,
                                      .port_guid = issuer->guid,
                                      .lid = issuer->lid});
    }
}

static uint64_t oldest_event(const struct sa_reports *reports)
{
    return reports->n_events - MIN(reports->n_events, SA_MAX_NOTICES);
}

static void advance(struct subscriber *subscriber, uint64_t position)
{
    subscriber->position = position;
    subscriber->tries = 0;
}

void sa_reports_take_over(struct sa_reports *reports)
{
    uint64_t now_us = runtime_now_us(reports->io->runtime);
    uint64_t first = reports->n_events;
    while (first > oldest_event(reports) &&
           reports->ring[(first - 1) % SA_MAX_NOTICES].time_us + REPLAY_US > now_us) {
        first--;
    }
    for (struct subscriber *at = reports->subscribers; at != NULL; at = at->hh.next) {
        advance(at, MAX(at->position, first));
        move_to(reports, at, &reports->ready);
    }
}

static const struct fabric_address *issuer_of(const struct sa_reports *reports,
                                              const struct event *event)
{
    return fabric_address(reports->io->replica->state,
                          event->issuer_guid != 0 ? event->issuer_guid : reports->io->port_guid);
}

/* A subscription can name either who issues a notice or what it is about. */
static bool names_source(const struct fabric_subscription *row, const struct event *event,
                         const struct fabric_address *issuer)
{
    if (bits_used(row->gid, MAD_GID_SIZE) != 0) {
        return mad_gid_guid(row->gid) == issuer->guid ||
               (event->issuer_guid == 0 &&
                bytes_equal(row->gid, event->notice.details + DETAILS_GID, MAD_GID_SIZE));
    }
    unsigned last = MAX(row->first_lid, row->last_lid);
    return row->first_lid == ANY_16 || (issuer->lid >= row->first_lid && issuer->lid <= last) ||
           (event->lid >= row->first_lid && event->lid <= last);
}

static bool names_kind(const struct fabric_subscription *row, const struct mad_notice *notice)
{
    return row->is_generic == notice->is_generic &&
           (row->type == ANY_16 || row->type == notice->type) &&
           (row->trap == ANY_16 || row->trap == notice->trap) &&
           (row->producer == ANY_PRODUCER || row->producer == notice->producer);
}

static bool may_hear(const struct fabric *fabric, const struct fabric_subscription *row,
                     const struct event *event)
{
    if (row->trusted || sa_is_security_trap(event->notice.is_generic, event->notice.trap)) {
        return row->trusted;
    }
    struct fabric_keys keys = fabric_keys(table_get(fabric->pkeys, row->port_guid));
    if (event->port_guid == 0) {
        uint16_t tenant = tenants_key_of(fabric, row->port_guid);
        return fabric_key_in(keys, event->pkey) != 0 &&
               (tenant == 0 || tenant == (event->pkey & MAD_PKEY_DEFAULT));
    }
    struct fabric_keys theirs = fabric_keys(table_get(fabric->pkeys, event->port_guid));
    return event->port_guid == row->port_guid || fabric_next_shared_key(keys, theirs, 0) != 0;
}

/* The subscription for which the subscriber's next event is to be sent, or NULL. */
static const struct fabric_subscription *wanted_by(const struct sa_reports *reports,
                                                   const struct subscriber *subscriber)
{
    const struct event *event = &reports->ring[subscriber->position % SA_MAX_NOTICES];
    for (size_t i = 0; i < subscriber->count; i++) {
        const struct fabric_subscription *row = subscriber->interests[i].row;
        if (subscriber->position >= subscriber->interests[i].first &&
            names_kind(row, &event->notice)) {
            const struct fabric_address *issuer = issuer_of(reports, event);
            if (issuer != NULL && names_source(row, event, issuer) &&
                may_hear(reports->io->replica->state, row, event)) {
                return row;
            }
        }
    }
    return NULL;
}

static struct mad_address address_of(const struct sa_reports *reports,
                                     const struct fabric_subscription *row)
{
    const struct fabric *fabric = reports->io->replica->state;
    const struct fabric_address *port = fabric_address(fabric, row->port_guid);
    struct mad_address address = {.lid = port != NULL ? port->lid : 0,
                                  .qp = row->qp,
                                  .sl = row->sl,
                                  .has_grh = row->has_grh,
                                  .hop_limit = UINT8_MAX};
    mad_gid_make(sa_prefix(fabric), row->guid, address.gid);
    struct fabric_keys ours = fabric_keys(table_get(fabric->pkeys, reports->io->port_guid));
    struct fabric_keys theirs = fabric_keys(table_get(fabric->pkeys, row->port_guid));
    /* A successor has the key at another index, and either port may have left that partition. */
    uint16_t key = row->pkey != 0 ? fabric_key_in(ours, row->pkey) : 0;
    if (key == 0 || fabric_key_in(theirs, key) == 0 ||
        !((key | fabric_key_in(theirs, key)) & MAD_PKEY_FULL)) {
        key = MAD_PKEY_FULL | MAD_PKEY_DEFAULT;
    }
    for (size_t i = 0; i < ours.count; i++) {
        if (ours.keys[i] == key) {
            address.pkey_index = i;
        }
    }
    return address;
}

static void send_report(struct sa_reports *reports, struct subscriber *subscriber,
                        const struct fabric_subscription *row)
{
    const struct sa_io *io = reports->io;
    const struct event *event = &reports->ring[subscriber->position % SA_MAX_NOTICES];
    const struct fabric_address *issuer = issuer_of(reports, event);
    if (subscriber->tries++ == 0) {
        subscriber->tid = ++reports->last_tid;
    }
    struct mad_sa_header header = {.base_version = UMAD_BASE_VERSION,
                                   .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                   .class_version = UMAD_SA_CLASS_VERSION,
                                   .method = UMAD_METHOD_REPORT,
                                   .tid = subscriber->tid,
                                   .attribute = UMAD_ATTR_NOTICE};
    struct mad_notice notice = event->notice;
    notice.issuer_lid = issuer->lid;
    uint8_t bytes[MAD_SIZE] = {0};
    mad_sa_header_encode(&header, bytes);
    mad_notice_encode(&notice, bytes + MAD_SA_HEADER_SIZE);
    /* The SA's form of a Notice has the issuer's GID after the rest. */
    mad_gid_make(sa_prefix(io->replica->state), issuer->guid,
                 bytes + MAD_SA_HEADER_SIZE + mad_notice_layout.wire_size);
    io->send(io->ctx, &(struct mad_packet){.peer = address_of(reports, row),
                                           .bytes = bytes,
                                           .size = sizeof(bytes),
                                           .timeout_ms = ANSWER_MS});
}

/* Passes or sends one event. Returns the work that it took. */
static size_t serve(struct sa_reports *reports, struct subscriber *subscriber, uint64_t now_us)
{
    if (subscriber->position < oldest_event(reports)) {
        if (log_allow(&reports->log_limit, now_us)) {
            log_warn("sa", "subscriber " GUID_FMT " is %d notices behind, and loses the oldest",
                     subscriber->key.guid, SA_MAX_NOTICES);
        }
        advance(subscriber, oldest_event(reports));
    }
    if (subscriber->position == reports->n_events) {
        move_to(reports, subscriber, &reports->idle);
        return 1;
    }
    const struct fabric_subscription *row = wanted_by(reports, subscriber);
    if (row == NULL) {
        advance(subscriber, subscriber->position + 1);
        move_to(reports, subscriber, &reports->ready);
    } else if (subscriber->outlet->is_busy) {
        move_to(reports, subscriber, &subscriber->outlet->waiting);
    } else {
        subscriber->due_us = now_us + ANSWER_MS * US_PER_MS;
        move_to(reports, subscriber, &reports->sent);
        send_report(reports, subscriber, row);
    }
    return subscriber->count;
}

void sa_reports_answered(struct sa_reports *reports, uint64_t tid, unsigned lid)
{
    const struct fabric *fabric = reports->io->replica->state;
    const struct fabric_address *sender = fabric_address_of_lid(fabric, lid);
    struct subscriber *subscriber;
    CDL_FOREACH(reports->sent, subscriber)
    {
        /* The kernel has the upper half of a TID for itself. */
        if (subscriber->tid == (uint32_t)tid &&
            fabric_address_of_guid(fabric, subscriber->key.guid) == sender) {
            advance(subscriber, subscriber->position + 1);
            move_to(reports, subscriber, &reports->ready);
            return;
        }
    }
}

static bool is_due(const struct subscriber *first, uint64_t now_us)
{
    return first != NULL && first->due_us <= now_us;
}

/* Moves on those whose time has come. Returns when the next pause ends. */
static uint64_t run_timers(struct sa_reports *reports, uint64_t now_us)
{
    while (is_due(reports->sent, now_us)) {
        unsigned doublings = MIN(reports->sent->tries - 1, MAX_DOUBLINGS);
        reports->sent->due_us = now_us + (ANSWER_MS * US_PER_MS << doublings);
        move_to(reports, reports->sent, &reports->paused[doublings]);
    }
    uint64_t due_us = NEVER;
    for (size_t i = 0; i < ARRAY_SIZE(reports->paused); i++) {
        while (is_due(reports->paused[i], now_us)) {
            move_to(reports, reports->paused[i], &reports->ready);
        }
        due_us = MIN(due_us, reports->paused[i] != NULL ? reports->paused[i]->due_us : NEVER);
    }
    return due_us;
}

uint64_t sa_reports_step(struct sa_reports *reports, uint64_t now_us)
{
    uint64_t due_us = run_timers(reports, now_us);
    for (size_t work = 0; reports->ready != NULL && reports->n_sent < SA_MAX_REPORTS_IN_FLIGHT;) {
        if (work >= CHECKS_PER_STEP) {
            return now_us;
        }
        work += serve(reports, reports->ready, now_us);
    }
    return MIN(due_us, reports->sent != NULL ? reports->sent->due_us : NEVER);
}

#include "member/member.h"

#include <errno.h>
#include <stdlib.h>

#include "fabric/managers.h"
#include "mad/sa.h"
#include "member/reviews.h"
#include "member/state.h"

enum {
    /* A takeover wakes no more hosts while this many requests wait. */
    CONGESTED_REQUESTS = 256,
    BACKLOG_MS = 100,
};

static void apply_entry(void *ctx, uint64_t index, const uint8_t *bytes, size_t size)
{
    struct member *self = ctx;
    self->proposer.in_flight -= self->proposer.in_flight > 0;
    store_apply(self->store, index, bytes, size);
}

static void *begin_snapshot(void *ctx)
{
    return store_view_new(((struct member *)ctx)->store);
}

static void write_snapshot(const void *view, struct buffer *image)
{
    change_encode_snapshot(view, image);
}

static void end_snapshot(void *view)
{
    store_view_free(view);
}

static void restore_snapshot(void *ctx, struct buffer *image)
{
    store_restore(((struct member *)ctx)->store, image);
}

static void send_smp(void *ctx, const struct mad_packet *packet, uint64_t guid)
{
    struct member *self = ctx;
    self->io.send(self->io.ctx, packet, guid);
}

static void send_sa(void *ctx, const struct mad_packet *packet)
{
    send_smp(ctx, packet, 0);
}

static uint64_t lease_end_us(void *ctx, bool renew)
{
    struct member *self = ctx;
    if (self->role == ROLE_ALONE) {
        return NEVER; /* The wire decides. */
    }
    if (renew) {
        cluster_want_lease(self->cluster);
        stalls_note_lease(self);
    }
    return cluster_lease_end_us(self->cluster);
}

static void overran(void *ctx, uint64_t guid)
{
    gossip_ask_read_back(ctx, guid);
}

static bool is_congested(void *ctx)
{
    const struct member *self = ctx;
    return sa_counters(self->sa).queued >= CONGESTED_REQUESTS ||
           member_now_us(self) < self->backlog_until_us;
}

static void expect_renewals(void *ctx, uint64_t port_guid)
{
    sa_expect_renewals(((struct member *)ctx)->sa, port_guid);
}

static void forward_trap(void *ctx, const struct mad_notice *notice)
{
    member_count_trap(ctx, notice);
    sa_forward_trap(((struct member *)ctx)->sa, notice);
}

static void count_drop(void *ctx)
{
    ((struct member *)ctx)->port_drops++;
}

static bool has_standby(void *ctx)
{
    struct member *self = ctx;
    bool found = false;
    for (int i = 0; i < member_peers(self)->count; i++) {
        found |= gossip_report(self, i).info.state == MAD_SM_STANDBY;
    }
    return found;
}

static size_t list_managers(void *ctx, struct mad_sm_info *infos, size_t room)
{
    struct member *self = ctx;
    size_t count = 0;
    for (int i = 0; i < member_peers(self)->count && count < room; i++) {
        struct report report = gossip_report(self, i);
        infos[count] = report.info;
        count += report.heard_us != 0;
    }
    TABLE_FOREACH (struct fabric_manager, manager, self->view.managers) {
        if (count < room) {
            infos[count++] = (struct mad_sm_info){
                .guid = manager->guid, .priority = manager->priority, .state = manager->state};
        }
    }
    return count;
}

static void free_member(void *arg)
{
    struct member *self = arg;
    runtime_fn *closed = self->closed;
    void *closed_arg = self->closed_arg;
    table_free(self->read_backs);
    role_close(self);
    free(self);
    if (closed != NULL) {
        closed(closed_arg);
    }
}

static void close_polling(void *arg)
{
    struct member *self = arg;
    polling_close(self->polling, free_member, self);
}

static void close_store(void *arg)
{
    struct member *self = arg;
    store_close(self->store, close_polling, self);
}

int member_new(const struct member_config *config, const struct member_io *io,
               struct member **result, struct error *error)
{
    struct member *self = xcalloc(1, sizeof(*self));
    self->config = *config;
    self->io = *io;
    self->damage_note = "";
    self->proposer.runtime = io->runtime;
    int rc = store_open(config->database, io->runtime, &self->store, error);
    if (rc < 0) {
        free(self);
        return rc;
    }
    /* A new cluster would count from 1 again, and all its entries would pass for applied. */
    self->config.cluster.has_history |= store_version(self->store)->index > 0;
    struct cluster_hooks hooks = {self,           apply_entry,  begin_snapshot,
                                  write_snapshot, end_snapshot, restore_snapshot};
    rc = cluster_new(&self->config.cluster, io->raft, io->runtime, &hooks, &self->cluster, error);
    if (rc < 0) {
        close_store(self);
        return rc;
    }
    role_init(self);
    self->rpc = (struct rpc){.serve = {[RPC_EDIT] = calls_serve_edit,
                                       [RPC_ORDER] = calls_serve_order,
                                       [RPC_MERGE] = merge_serve}};
    member_take_order(self, "handover", handover_order, self);
    member_take_order(self, "probe-hosts", standby_order_probe, self);
    member_take_order(self, "member add", membership_order, self);
    member_take_order(self, "member move", membership_order, self);
    member_take_order(self, "member remove", membership_order, self);
    self->sm = sm_new(&(struct sm_config){.name = member_name(self, member_self(self)),
                                          .port_guid = config->port_guid,
                                          .priority = config->priority,
                                          .lmc = config->lmc,
                                          .m_key = config->m_key,
                                          .max_smps = config->max_smps},
                      &(struct sm_io){.runtime = io->runtime,
                                      .replica = &self->replica,
                                      .ctx = self,
                                      .send = send_smp,
                                      .lease_end_us = lease_end_us,
                                      .overran = overran,
                                      .congested = is_congested,
                                      .reregisters = expect_renewals,
                                      .has_standby = has_standby,
                                      .trap = forward_trap,
                                      .dropped = count_drop});
    self->sa = sa_new(&(struct sa_io){.runtime = io->runtime,
                                      .replica = &self->replica,
                                      .port_guid = config->port_guid,
                                      .sa_key = config->sa_key,
                                      .link_lifetime = config->link_lifetime,
                                      .ctx = self,
                                      .send = send_sa,
                                      .pass_on = standby_pass_on,
                                      .asked = standby_note_request,
                                      .managers = list_managers});
    self->polling = polling_new(self);
    member_take_order(self, "read-counters", polling_order, self->polling);
    *result = self;
    return 0;
}

void member_close(struct member *self, runtime_fn *closed, void *arg)
{
    self->closed = closed;
    self->closed_arg = arg;
    calls_close(self);
    merge_close(self);
    alarms_close(self);
    standby_close(self);
    rpc_close(self);
    polling_stop(self->polling);
    sm_free(self->sm);
    sa_free(self->sa);
    proposer_drop(&self->proposer);
    cluster_close(self->cluster, close_store, self);
}

static uint64_t step_administrator(struct member *self)
{
    bool is_master = sm_status(self->sm).stage == SM_MASTER;
    enum sa_role otherwise = standby_step(self, is_master);
    sa_set_role(self->sa, is_master && !merge_is_busy(self) ? SA_MASTER : otherwise);
    return sa_step(self->sa);
}

static uint64_t step_manager(struct member *self)
{
    if (self->read_backs != NULL && sm_status(self->sm).stage == SM_MASTER) {
        for (struct table_cursor at = {0}; table_next(self->read_backs, &at) != NULL;) {
            sm_read_back(self->sm, at.key);
        }
        table_clear(&self->read_backs);
    }
    return sm_step(self->sm);
}

static void sooner(uint64_t *due_us, uint64_t other_us)
{
    *due_us = MIN(*due_us, other_us);
}

uint64_t member_step(struct member *self)
{
    uint64_t due_us = cluster_step(self->cluster);
    sooner(&due_us, store_step(self->store));
    if (self->stuck_us == 0 && store_is_stuck(self->store)) {
        self->stuck_us = member_now_us(self);
    }
    sooner(&due_us, digests_patience_us(self));
    sooner(&due_us, role_step(self));
    if (member_failure(self) != NULL) {
        return NEVER;
    }
    uint64_t first_change = self->view_change;
    rpc_step(self);
    sooner(&due_us, polling_step(self->polling));
    reviews_step(self);
    /* Calls come both before the manager, which they may let go on, and after it. */
    sooner(&due_us, calls_step(self));
    membership_step(self);
    sooner(&due_us, step_manager(self));
    sooner(&due_us, handover_step(self));
    sooner(&due_us, role_step(self));
    merge_step(self);
    sooner(&due_us, calls_step(self));
    sooner(&due_us, step_administrator(self));
    sooner(&due_us, proposer_step(&self->proposer, self->cluster));
    sooner(&due_us, stalls_step(self));
    sooner(&due_us, gossip_step(self));
    alarms_step(self);
    sooner(&due_us, rpc_due_us(self));
    /* A provisional change is there at the next step. */
    return self->role == ROLE_ALONE && self->provisional_changes != first_change ? 0 : due_us;
}

const char *member_failure(const struct member *self)
{
    const char *failure = cluster_failure(self->cluster);
    if (failure == NULL &&
        (!store_is_stuck(self->store) || member_now_us(self) >= digests_patience_us(self))) {
        failure = store_failure(self->store);
    }
    return failure != NULL || self->oddity.text[0] == '\0' ? failure : self->oddity.text;
}

enum member_damage member_damage(const struct member *self)
{
    return self->oddity.text[0] != '\0'        ? MEMBER_ODD_REPLICA
           : cluster_is_damaged(self->cluster) ? MEMBER_DAMAGED_LOG
           : store_is_damaged(self->store)     ? MEMBER_DAMAGED_DATABASE
                                               : MEMBER_INTACT;
}

enum member_damage member_damage_at_start(int rc)
{
    return rc == -EBADMSG   ? MEMBER_DAMAGED_LOG
           : rc == -EUCLEAN ? MEMBER_DAMAGED_DATABASE
                            : MEMBER_INTACT;
}

void member_set_recovery(struct member *self, const char *note, bool may_rebuild)
{
    self->damage_note = note;
    self->may_rebuild = may_rebuild;
}

bool member_is_removed(const struct member *self)
{
    return self->removed;
}

struct cluster_state member_cluster_state(const struct member *self)
{
    return cluster_state(self->cluster);
}

struct cluster_timers member_timers(const struct member *self)
{
    return cluster_timers(self->cluster);
}

void member_excuse_pause(struct member *self)
{
    cluster_excuse_pause(self->cluster);
}

uint64_t member_part(struct member *self)
{
    return cluster_part(self->cluster);
}

void member_receive(struct member *self, const struct mad_packet *packet)
{
    struct mad_header header;
    if (packet->is_backlog) {
        self->backlog_until_us = member_now_us(self) + BACKLOG_MS * US_PER_MS;
    }
    if (mad_parse_header(packet, &header) < 0) {
        self->malformed++;
    } else if (header.mgmt_class == UMAD_CLASS_SUBN_ADM &&
               header.method != UMAD_SA_METHOD_GET_TABLE_RESP) {
        sa_receive(self->sa, packet);
    } else if (header.mgmt_class == UMAD_CLASS_PERF_MGMT) {
        polling_receive(self->polling, packet);
    } else {
        sm_receive(self->sm, packet);
    }
}

bool member_has_master(const struct member *self)
{
    int master = gossip_master(self);
    return master != CLUSTER_NOBODY && gossip_report(self, master).link_up;
}

struct sm_status member_sm_status(const struct member *self)
{
    return sm_status(self->sm);
}

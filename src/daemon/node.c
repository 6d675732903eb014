#include "daemon/node.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/node_state.h"
#include "fabric/control.h"
#include "mad/sa.h"

enum {
    /* Hosts hear of a new master within this time, also of a degraded one. */
    READS_AFTER_MS = 5000,
    /* A takeover wakes no more hosts while this many requests wait. */
    CONGESTED_REQUESTS = 256,
};

static void apply_entry(void *ctx, uint64_t index, const uint8_t *bytes, size_t size)
{
    struct node *node = ctx;
    node->proposer.in_flight -= node->proposer.in_flight > 0;
    store_apply(node->store, index, bytes, size);
}

static void *begin_snapshot(void *ctx)
{
    return store_view_new(((struct node *)ctx)->store);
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
    store_restore(((struct node *)ctx)->store, image);
}

static void send_smp(void *ctx, const struct mad_packet *packet, uint64_t guid)
{
    struct node *node = ctx;
    node->io.send(node->io.ctx, packet, guid);
}

static void send_sa(void *ctx, const struct mad_packet *packet)
{
    send_smp(ctx, packet, 0);
}

static uint64_t lease_end_us(void *ctx, bool renew)
{
    struct node *node = ctx;
    if (node->office == OFFICE_ALONE) {
        return NEVER; /* The wire decides. */
    }
    if (renew) {
        cluster_want_lease(node->cluster);
    }
    return cluster_lease_end_us(node->cluster);
}

static void overran(void *ctx, uint64_t guid)
{
    gossip_ask_read_back(ctx, guid);
}

static bool is_congested(void *ctx)
{
    return sa_counters(((struct node *)ctx)->sa).queued >= CONGESTED_REQUESTS;
}

static void forward_trap(void *ctx, const struct mad_notice *notice)
{
    sa_forward_trap(((struct node *)ctx)->sa, notice);
}

static bool has_standby(void *ctx)
{
    struct node *node = ctx;
    bool found = false;
    for (int i = 0; i < node_peers(node)->count; i++) {
        found |= gossip_report(node, i).info.state == MAD_SM_STANDBY;
    }
    return found;
}

static size_t list_managers(void *ctx, struct mad_sm_info *infos, size_t room)
{
    struct node *node = ctx;
    size_t count = 0;
    for (int i = 0; i < node_peers(node)->count && count < room; i++) {
        struct report report = gossip_report(node, i);
        infos[count] = report.info;
        count += report.heard_us != 0;
    }
    TABLE_FOREACH (struct fabric_manager, manager, node->view.managers) {
        if (count < room) {
            infos[count++] = (struct mad_sm_info){
                .guid = manager->guid, .priority = manager->priority, .state = manager->state};
        }
    }
    return count;
}

static void free_node(void *arg)
{
    struct node *node = arg;
    runtime_fn *closed = node->closed;
    void *closed_arg = node->closed_arg;
    table_free(node->read_backs);
    office_close(node);
    merge_close(node);
    free(node);
    if (closed != NULL) {
        closed(closed_arg);
    }
}

static void close_store(void *arg)
{
    struct node *node = arg;
    store_close(node->store, free_node, node);
}

int node_new(const struct node_config *config, const struct node_io *io, struct node **result,
             struct error *error)
{
    struct node *node = xcalloc(1, sizeof(*node));
    node->config = *config;
    node->io = *io;
    node->damage_note = "";
    node->proposer.runtime = io->runtime;
    int rc = store_open(config->database, io->runtime, &node->store, error);
    if (rc < 0) {
        free(node);
        return rc;
    }
    /* A new cluster would count from 1 again, and all its entries would pass for applied. */
    node->config.cluster.has_history |= store_version(node->store)->index > 0;
    struct cluster_hooks hooks = {node,           apply_entry,  begin_snapshot,
                                  write_snapshot, end_snapshot, restore_snapshot};
    rc = cluster_new(&node->config.cluster, io->raft, io->runtime, &hooks, &node->cluster, error);
    if (rc < 0) {
        close_store(node);
        return rc;
    }
    office_init(node);
    node->sm = sm_new(&(struct sm_config){.name = node_name(node, node_self(node)),
                                          .port_guid = config->port_guid,
                                          .priority = config->priority,
                                          .lmc = config->lmc,
                                          .m_key = config->m_key},
                      &(struct sm_io){.runtime = io->runtime,
                                      .replica = &node->replica,
                                      .ctx = node,
                                      .send = send_smp,
                                      .lease_end_us = lease_end_us,
                                      .overran = overran,
                                      .congested = is_congested,
                                      .has_standby = has_standby,
                                      .trap = forward_trap});
    node->sa = sa_new(&(struct sa_io){.runtime = io->runtime,
                                      .replica = &node->replica,
                                      .port_guid = config->port_guid,
                                      .sa_key = config->sa_key,
                                      .link_lifetime = config->link_lifetime,
                                      .ctx = node,
                                      .send = send_sa,
                                      .managers = list_managers});
    *result = node;
    return 0;
}

void node_close(struct node *node, runtime_fn *closed, void *arg)
{
    node->closed = closed;
    node->closed_arg = arg;
    handover_close(node);
    members_close(node);
    calls_close(node);
    sm_free(node->sm);
    sa_free(node->sa);
    proposer_drop(&node->proposer);
    cluster_close(node->cluster, close_store, node);
}

static uint64_t step_administrator(struct node *node)
{
    bool is_master = sm_status(node->sm).stage == SM_MASTER;
    uint64_t now_us = node_now_us(node);
    if (is_master) {
        node->reads_until_us = now_us + READS_AFTER_MS * US_PER_MS;
    }
    sa_set_role(node->sa, is_master && !merge_is_busy(node) ? SA_MASTER
                          : now_us < node->reads_until_us   ? SA_READ_ONLY
                                                            : SA_SILENT);
    return sa_step(node->sa);
}

static uint64_t step_manager(struct node *node)
{
    if (node->read_backs != NULL && sm_status(node->sm).stage == SM_MASTER) {
        for (struct table_cursor at = {0}; table_next(node->read_backs, &at) != NULL;) {
            sm_read_back(node->sm, at.key);
        }
        table_free(node->read_backs);
        node->read_backs = NULL;
    }
    return sm_step(node->sm);
}

static void sooner(uint64_t *due_us, uint64_t other_us)
{
    *due_us = MIN(*due_us, other_us);
}

uint64_t node_step(struct node *node)
{
    uint64_t due_us = cluster_step(node->cluster);
    sooner(&due_us, store_step(node->store));
    if (node->stuck_us == 0 && store_is_stuck(node->store)) {
        node->stuck_us = node_now_us(node);
    }
    sooner(&due_us, digests_patience_us(node));
    sooner(&due_us, office_step(node));
    if (node_failure(node) != NULL) {
        return NEVER;
    }
    uint64_t first_change = node->view_change;
    /* Calls come both before the manager, which they may let go on, and after it. */
    sooner(&due_us, calls_step(node));
    sooner(&due_us, members_step(node));
    sooner(&due_us, step_manager(node));
    sooner(&due_us, handover_step(node));
    sooner(&due_us, office_step(node));
    sooner(&due_us, merge_step(node));
    sooner(&due_us, calls_step(node));
    sooner(&due_us, step_administrator(node));
    sooner(&due_us, proposer_step(&node->proposer, node->cluster));
    sooner(&due_us, gossip_step(node));
    /* A provisional change is there at the next step. */
    return node->office == OFFICE_ALONE && node->provisional_changes != first_change ? 0 : due_us;
}

const char *node_failure(const struct node *node)
{
    const char *failure = cluster_failure(node->cluster);
    if (failure == NULL &&
        (!store_is_stuck(node->store) || node_now_us(node) >= digests_patience_us(node))) {
        failure = store_failure(node->store);
    }
    return failure != NULL || node->oddity.text[0] == '\0' ? failure : node->oddity.text;
}

enum node_damage node_damage(const struct node *node)
{
    return node->oddity.text[0] != '\0'        ? NODE_ODD_REPLICA
           : cluster_is_damaged(node->cluster) ? NODE_DAMAGED_LOG
           : store_is_damaged(node->store)     ? NODE_DAMAGED_DATABASE
                                               : NODE_INTACT;
}

enum node_damage node_damage_at_start(int rc)
{
    return rc == -EBADMSG ? NODE_DAMAGED_LOG : rc == -EUCLEAN ? NODE_DAMAGED_DATABASE : NODE_INTACT;
}

void node_set_recovery(struct node *node, const char *note, bool may_rebuild)
{
    node->damage_note = note;
    node->may_rebuild = may_rebuild;
}

bool node_is_removed(const struct node *node)
{
    return node->removed;
}

struct cluster_state node_cluster_state(const struct node *node)
{
    return cluster_state(node->cluster);
}

void node_receive(struct node *node, const struct mad_packet *packet)
{
    struct mad_header header;
    if (mad_parse_header(packet, &header) < 0) {
        node->malformed++;
    } else if (header.mgmt_class == UMAD_CLASS_SUBN_ADM &&
               header.method != UMAD_SA_METHOD_GET_TABLE_RESP) {
        sa_receive(node->sa, packet);
    } else {
        sm_receive(node->sm, packet);
    }
}

const struct fabric *node_state(const struct node *node)
{
    return &node->view;
}

struct sm_status node_sm_status(const struct node *node)
{
    return sm_status(node->sm);
}

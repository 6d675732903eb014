/*
 * In what capacity a node's manager and administrator act, and so where their changes go.
 *
 * A leader's go to the log. A member that has been without a leader for a while, or whose port the
 * leader cannot reach, acts alone: its changes go to a provisional copy of the state, in memory
 * only. Whether it then becomes a degraded master is for the wire to decide.
 */
#include "base/log.h"
#include "daemon/node_state.h"

/* Losing the leader for less than this, as in any election, does not lower our priority. */
enum { ELECTION_MS = 1000 };

static uint64_t propose(void *ctx, const struct fabric *base, const struct fabric *next)
{
    struct node *node = ctx;
    if (node->office == OFFICE_ALONE) {
        fabric_apply(&node->provisional, base, next);
        return ++node->provisional_changes;
    }
    return proposer_add(&node->proposer, base, next, store_version(node->store)->change);
}

static bool is_committed(void *ctx, uint64_t ticket)
{
    return ((struct node *)ctx)->view_change >= ticket;
}

void office_init(struct node *node)
{
    node->replica = (struct replica){node, &node->view, propose, is_committed};
    node->served_us = node_now_us(node);
    node->led_us = node->served_us - ELECTION_MS * US_PER_MS;
    fabric_assign(&node->view, &store_version(node->store)->fabric);
}

void office_close(struct node *node)
{
    fabric_close(&node->view);
    fabric_close(&node->provisional);
    fabric_close(&node->fork);
}

static void refresh_view(struct node *node)
{
    const struct version *version = store_version(node->store);
    bool alone = node->office == OFFICE_ALONE;
    if (memcmp(&node->view, alone ? &node->provisional : &version->fabric, sizeof(node->view)) !=
        0) {
        fabric_assign(&node->view, alone ? &node->provisional : &version->fabric);
    }
    node->view_change = alone ? node->provisional_changes : version->change;
}

static void resign(struct node *node)
{
    if (node->office == OFFICE_ALONE) {
        merge_keep(node);
        fabric_close(&node->provisional);
        fabric_close(&node->fork);
    }
    node->office = OFFICE_NONE;
    proposer_drop(&node->proposer);
    sa_set_role(node->sa, SA_READ_ONLY);
    sm_follow(node->sm);
}

/* A first state would shut out a backup, so every member must have said that it has none. One that
 * has is given the lead. */
static bool nobody_has_a_backup(struct node *node)
{
    bool heard_all = true;
    for (int i = 0; i < node_peers(node)->count; i++) {
        struct report report = gossip_report(node, i);
        if (report.has_backup) {
            log_info("node", "passing leadership to %s, which has a backup", node_name(node, i));
            cluster_transfer(node->cluster, i);
            return false;
        }
        heard_all &= report.heard_us != 0 || node_peers(node)->all[i].role != PEER_VOTER ||
                     (node->reports[i].heard_us != 0 && !node->reports[i].has_backup);
    }
    return heard_all;
}

/* Commits the backup that we were given, if nothing has ever been committed. */
static bool has_restored(struct node *node)
{
    if (store_version(node->store)->change != 0) {
        return true;
    }
    if (node->config.restore == NULL) {
        return nobody_has_a_backup(node);
    }
    if (node->restore_term != node->term) {
        node->restore_term = node->term;
        log_info("node", "restoring the backup");
        proposer_drop(&node->proposer);
        propose(node, &node->view, node->config.restore);
    }
    return false;
}

static bool anyone_was_degraded(const struct node *node)
{
    bool found = false;
    for (int i = 0; i < node_peers(node)->count; i++) {
        found |= gossip_report(node, i).was_degraded;
    }
    return found;
}

/* Whether the leader's master has lost sight of our port, though it has a link. */
static bool is_out_of_reach(const struct node *node, int leader)
{
    const struct fabric *state = &store_version(node->store)->fabric;
    return leader != node_self(node) && gossip_report(node, leader).info.state == MAD_SM_MASTER &&
           fabric_port_at(state, fabric_address(state, node->config.port_guid)) == NULL &&
           fabric_master(state) != NULL && fabric_master(state)->finished &&
           sm_status(node->sm).link_up;
}

/* Returns when we may act alone, or NEVER while there is no call for it. */
static uint64_t alone_from_us(struct node *node, const struct cluster_state *cluster)
{
    const struct fabric *state = &store_version(node->store)->fabric;
    uint64_t now_us = node_now_us(node);
    /* A process that was paused has heard nothing only because it was not listening. */
    bool was_paused = now_us > node->looked_us + ELECTION_MS * US_PER_MS;
    node->looked_us = now_us;
    node->led_us = cluster->leader != CLUSTER_NOBODY ? now_us : node->led_us;
    sm_set_quorum(node->sm, now_us < node->led_us + ELECTION_MS * US_PER_MS);
    if (was_paused ||
        (cluster->leader != CLUSTER_NOBODY && !is_out_of_reach(node, cluster->leader)) ||
        fabric_settings(state) == NULL || fabric_orders(state)->stance != FABRIC_COMPETING) {
        node->served_us = now_us;
        return NEVER;
    }
    return node->served_us + SM_DEGRADE_MS * US_PER_MS;
}

static void act_alone(struct node *node)
{
    struct cluster_state state = cluster_state(node->cluster);
    log_warn("node", "%s: acting alone, unless the fabric has a master",
             state.leader == CLUSTER_NOBODY ? "there is no quorum"
             : state.stalled                ? "nothing can be written to the log"
                                            : "the leader cannot reach our port");
    fabric_assign(&node->fork, &node->view);
    fabric_assign(&node->provisional, &node->view);
    node->provisional_changes = node->view_change;
    node->office = OFFICE_ALONE;
    sm_lead(node->sm, &(struct sm_term){.term = node->term, .degraded = true});
}

uint64_t office_step(struct node *node)
{
    struct cluster_state state = cluster_state(node->cluster);
    bool is_leader = state.leader == node_self(node);
    if (state.stalled) { /* A leader that can commit nothing is as good as none. */
        state.leader = CLUSTER_NOBODY;
        state.leading = false;
    }
    uint64_t alone_us = alone_from_us(node, &state);
    if (node->office == OFFICE_LEADER ? !state.leading || state.term != node->term
                                      : node->office == OFFICE_ALONE && alone_us == NEVER) {
        resign(node);
    }
    if (state.term != node->term || !is_leader) {
        node->term = state.term;
        node->proposer.in_flight = 0;
    }
    refresh_view(node);
    if (node->office == OFFICE_ALONE) {
        node->degraded_us =
            sm_status(node->sm).stage == SM_MASTER ? node_now_us(node) : node->degraded_us;
        return NEVER;
    }
    /* The manager leads once the replica holds all that any leader has committed. */
    if (node->office == OFFICE_NONE && state.leading && node->proposer.in_flight == 0 &&
        store_caught_up(node->store) && has_restored(node)) {
        node->office = OFFICE_LEADER;
        sm_lead(node->sm, &(struct sm_term){state.term, state.heard_term, state.heard_us, false,
                                            anyone_was_degraded(node)});
    } else if (node->office == OFFICE_NONE && node_now_us(node) >= alone_us) {
        act_alone(node);
        return NEVER;
    }
    return alone_us;
}

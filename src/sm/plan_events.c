/* Adds to the history what a round has found to have come and gone. */
#include "fabric/events.h"
#include "sm/plan.h"

/* A plan that changes more than this many things is recorded as counts alone. */
enum { MAX_LINES = 64 };

struct tally {
    struct plan *plan;
    size_t arrived, left, links_up, links_down;
    bool verbose;
};

static void note_address(void *ctx, uint64_t guid, const void *old_row, const void *new_row)
{
    struct tally *tally = ctx;
    const struct fabric_address *old = old_row;
    const struct fabric_address *new = new_row;
    bool was_here = old != NULL && old->absent_since_s == 0;
    bool is_here = new != NULL &&new->absent_since_s == 0;
    tally->arrived += is_here && !was_here;
    tally->left += was_here && !is_here;
    if (tally->verbose && is_here && !was_here) {
        fabric_add_event(&tally->plan->draft, tally->plan->now_s, "port", guid,
                         "port " GUID_FMT " (%.64s) has arrived, with LID %u", guid,
                         fabric_node(&tally->plan->draft, new->node_guid)->description, new->lid);
    } else if (tally->verbose && was_here && !is_here) {
        fabric_add_event(&tally->plan->draft, tally->plan->now_s, "port", guid,
                         "port " GUID_FMT " with LID %u has left", guid, old->lid);
    }
}

static void count_links(struct tally *tally, const struct fabric_node *node,
                        const struct fabric_node *other, bool up)
{
    for (unsigned i = 1; node != NULL && i <= node->n_ports; i++) {
        const struct fabric_port *port = &node->ports[i];
        bool stays = other != NULL && i <= other->n_ports &&
                     other->ports[i].peer_guid == port->peer_guid &&
                     other->ports[i].peer_port == port->peer_port;
        bool first_end =
            port->peer_guid > node->guid || (port->peer_guid == node->guid && port->peer_port > i);
        if (stays || !first_end) {
            continue;
        }
        *(up ? &tally->links_up : &tally->links_down) += 1;
        if (tally->verbose) {
            fabric_add_event(&tally->plan->draft, tally->plan->now_s, "link", node->guid,
                             "the link from " GUID_FMT " port %u to " GUID_FMT " port %u is %s",
                             node->guid, i, port->peer_guid, port->peer_port, up ? "up" : "down");
        }
    }
}

static void note_node(void *ctx, uint64_t guid, const void *old, const void *new)
{
    (void)guid;
    count_links(ctx, old, new, false);
    count_links(ctx, new, old, true);
}

static size_t count_changes(struct tally *tally)
{
    table_diff(tally->plan->before.nodes, tally->plan->draft.nodes, note_node, tally);
    table_diff(tally->plan->before.addresses, tally->plan->draft.addresses, note_address, tally);
    return tally->arrived + tally->left + tally->links_up + tally->links_down;
}

void plan_events(struct plan *plan)
{
    const struct fabric_subnet *old = fabric_subnet(&plan->before);
    const struct fabric_subnet *new = fabric_subnet(&plan->draft);
    struct tally tally = {.plan = plan};
    size_t changes = count_changes(&tally);
    if (changes > 0) {
        fabric_note_lost_links(&plan->draft, plan->before.nodes);
    }
    if (changes > MAX_LINES || old == NULL) {
        fabric_add_event(&plan->draft, plan->now_s, "fabric", 0,
                         "%zu end ports have arrived and %zu left; %zu links are up and %zu down",
                         tally.arrived, tally.left, tally.links_up, tally.links_down);
    } else if (changes > 0) {
        count_changes(&(struct tally){.plan = plan, .verbose = true});
    }
    if (new->routing[0] != '\0' && (old == NULL || strcmp(old->routing, new->routing) != 0)) {
        fabric_add_event(&plan->draft, plan->now_s, "routes", 0, "%s", new->routing);
    }
    if (new->partitioned && (old == NULL || !old->partitioned)) {
        fabric_add_event(
            &plan->draft, plan->now_s, "partitions", 0,
            "the fabric has partitions: keeping its P_Key tables, and making new ports "
            "limited members of the default partition only");
    }
}

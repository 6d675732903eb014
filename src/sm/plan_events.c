/* Adds to the history what a round has found to have come and gone. A switch is one event, which
 * stands for its cables and its hosts too. */
#include "fabric/events.h"
#include "fabric/mentions.h"
#include "fabric/outages.h"
#include "sm/plan.h"

enum {
    /* A plan that changes more than this many things is recorded as counts alone. */
    MAX_LINES = 64,
    /* The links of a switch that has started take this long to train, at worst. */
    TRAINING_S = 180,
};

struct tally {
    struct plan *plan;
    struct table *switches; /* Those that have left or arrived just now. */
    struct table *starting; /* Those that arrived a little earlier. */
    struct table *trained;  /* Those of the latter that have a cable back. */
    size_t arrived, left, links_up, links_down;
    size_t n_lines;
    bool verbose;
};

static bool was_lost(const struct fabric *fabric, const struct fabric_port *port)
{
    const struct fabric_lost_link *link =
        table_get(fabric->lost_links, fabric_port_key(port->node_guid, port->number));
    link = link != NULL
               ? link
               : table_get(fabric->lost_links, fabric_port_key(port->peer_guid, port->peer_port));
    return link != NULL &&
           (link->node_guid == port->node_guid
                ? link->peer_guid == port->peer_guid && link->peer_port == port->peer_port
                : link->peer_guid == port->node_guid && link->peer_port == port->number);
}

/* Whether the event of a switch at one of its ends says all there is to say of the port's cable. */
static bool is_told(struct tally *tally, const struct fabric_port *port, bool up)
{
    const uint64_t ends[] = {port->node_guid, port->peer_guid};
    bool told = false;
    if (table_get(tally->switches, ends[0]) != NULL ||
        table_get(tally->switches, ends[1]) != NULL) {
        return true;
    }
    for (size_t i = 0; up && i < ARRAY_SIZE(ends); i++) {
        if (table_get(tally->starting, ends[i]) != NULL && was_lost(&tally->plan->before, port)) {
            table_mark(&tally->trained, ends[i]);
            told = true;
        }
    }
    return told;
}

static void note_address(void *ctx, uint64_t guid, const void *old_row, const void *new_row)
{
    struct tally *tally = ctx;
    struct plan *plan = tally->plan;
    const struct fabric_address *old = old_row;
    const struct fabric_address *new = new_row;
    bool was_here = old != NULL && old->absent_since_s == 0;
    bool is_here = new != NULL &&new->absent_since_s == 0;
    if (was_here == is_here) {
        return;
    }
    *(is_here ? &tally->arrived : &tally->left) += 1;
    const struct fabric_port *port =
        is_here ? fabric_port_at(&plan->draft, new) : fabric_port_at(&plan->before, old);
    if (port != NULL && is_told(tally, port, is_here)) {
        return;
    }
    tally->n_lines++;
    if (tally->verbose && is_here) {
        fabric_add_event(&plan->draft, plan->now_s, "port", guid,
                         "port " GUID_FMT " (%.64s) has arrived, with LID %u", guid,
                         fabric_node(&plan->draft, new->node_guid)->description, new->lid);
    } else if (tally->verbose) {
        fabric_add_event(&plan->draft, plan->now_s, "port", guid,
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
        if (is_told(tally, port, up)) {
            continue;
        }
        tally->n_lines++;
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

static void note_switch(void *ctx, uint64_t guid, const void *old, const void *new)
{
    struct tally *tally = ctx;
    if ((old == NULL || new == NULL) && fabric_is_switch(old != NULL ? old : new)) {
        table_mark(&tally->switches, guid);
    }
}

/* A switch that has had a link event since is left out, so that the link gets its other one. */
static void find_starting(struct tally *tally)
{
    const struct fabric *before = &tally->plan->before;
    const struct fabric_event *event;
    struct table *ended = NULL;
    uint64_t guid;
    for (uint64_t i = before->lost_links != NULL ? fabric_orders(before)->n_events : 0;
         (event = table_get(before->events, i)) != NULL &&
         event->time_s + TRAINING_S >= tally->plan->now_s;
         i--) {
        const char *text = strcmp(event->kind, "link") == 0 ? event->text : "";
        while ((text = mentions_next(text, &guid)) != NULL) {
            table_mark(&ended, guid);
        }
        if (strcmp(event->kind, "switch") == 0 && strstr(event->text, "has arrived") != NULL &&
            table_get(ended, event->guid) == NULL) {
            table_mark(&tally->starting, event->guid);
        }
    }
    table_free(ended);
}

static void count_changes(struct tally *tally)
{
    table_diff(tally->plan->before.nodes, tally->plan->draft.nodes, note_node, tally);
    table_diff(tally->plan->before.addresses, tally->plan->draft.addresses, note_address, tally);
}

static void tell_switch(struct plan *plan, uint64_t guid, const char *what)
{
    const struct fabric *fabric =
        fabric_node(&plan->draft, guid) != NULL ? &plan->draft : &plan->before;
    struct outage attached = outages_foresee(fabric, guid);
    fabric_add_event(&plan->draft, plan->now_s, "switch", guid,
                     "switch " GUID_FMT " %s, with %zu cable%s and %zu host%s", guid, what,
                     attached.cables, attached.cables == 1 ? "" : "s", attached.hosts,
                     attached.hosts == 1 ? "" : "s");
}

static void tell_switches(struct tally *tally)
{
    struct plan *plan = tally->plan;
    for (struct table_cursor at = {0}; table_next(tally->switches, &at) != NULL;) {
        tell_switch(plan, at.key,
                    fabric_node(&plan->draft, at.key) != NULL ? "has arrived" : "has left");
    }
    TABLE_FOREACH (struct fabric_lost_link, link, plan->draft.lost_links) {
        table_remove(&tally->trained, link->node_guid);
        table_remove(&tally->trained, link->peer_guid);
    }
    for (struct table_cursor at = {0}; table_next(tally->trained, &at) != NULL;) {
        tell_switch(plan, at.key, "is whole again");
    }
}

static void tell_changes(struct plan *plan)
{
    struct tally tally = {.plan = plan};
    table_diff(plan->before.nodes, plan->draft.nodes, note_switch, &tally);
    find_starting(&tally);
    count_changes(&tally);
    if (tally.arrived + tally.left + tally.links_up + tally.links_down > 0) {
        fabric_note_lost_links(&plan->draft, plan->before.nodes);
    }
    bool is_vast = fabric_subnet(&plan->before) == NULL || plan->before.nodes == NULL ||
                   table_count(tally.switches) > MAX_LINES;
    if (!is_vast) {
        tell_switches(&tally);
    }
    if (is_vast || tally.n_lines > MAX_LINES) {
        fabric_add_event(&plan->draft, plan->now_s, "fabric", 0,
                         "%zu end ports have arrived and %zu left; %zu links are up and %zu down",
                         tally.arrived, tally.left, tally.links_up, tally.links_down);
    } else if (tally.n_lines > 0) {
        tally.verbose = true;
        count_changes(&tally);
    }
    table_free(tally.switches);
    table_free(tally.starting);
    table_free(tally.trained);
}

void plan_events(struct plan *plan)
{
    const struct fabric_subnet *old = fabric_subnet(&plan->before);
    const struct fabric_subnet *new = fabric_subnet(&plan->draft);
    tell_changes(plan);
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

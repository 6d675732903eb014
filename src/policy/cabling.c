#include "policy/cabling.h"

#include <stdlib.h>

#include "fabric/links.h"
#include "fabric/port_rules.h"
#include "fabric/sharp.h"
#include "policy/cabling_match.h"

struct comparison {
    const struct cable_plan *plan;
    const struct fabric *fabric;
    struct cabling_match match;
    struct cabling_report report;
    /* By fabric_port_key(): the planned end of a port whose cable is wrong, counting both ends of
     * each cable; and ports whose wrong cable has been told of. */
    struct table *wrong_ends, *told;
    bool *is_settled; /* For each planned cable. */
};

static uint64_t key_of(const struct fabric_port *port)
{
    return fabric_port_key(port->node_guid, port->number);
}

static struct cable_end planned_end(const struct comparison *all, size_t end)
{
    const struct planned_cable *cable = &all->plan->cables[end / 2];
    const struct planned_device *device = &all->plan->devices[cable->devices[end % 2]];
    const struct fabric_node *node = all->match.devices[cable->devices[end % 2]].node;
    const struct fabric_port *port = all->match.ends[end / 2][end % 2];
    return port != NULL ? (struct cable_end){port->node_guid, port->number, device->name}
                        : (struct cable_end){node != NULL ? node->guid : device->guid,
                                             cable->ports[end % 2], device->name};
}

static struct cable_end actual_end(const struct fabric_port *port)
{
    return (struct cable_end){port->node_guid, port->number, ""};
}

static struct cabling_problem *add(struct comparison *all, enum miscabling kind,
                                   struct cable_end first, struct cable_end second)
{
    struct cabling_report *report = &all->report;
    ARRAY_APPEND(report->problems, report->count, report->capacity,
                 (struct cabling_problem){.kind = kind, .cable = {first, second}});
    return &report->problems[report->count - 1];
}

static bool is_adapter(const struct fabric_port *port)
{
    return port != NULL && !fabric_is_switch(fabric_node_of(port));
}

static void check_speed(struct comparison *all, size_t index)
{
    const struct fabric_port *const *ends = all->match.ends[index];
    struct link link = links_judge(ends[0], ends[1]);
    uint32_t planned = all->plan->cables[index].mbps;
    uint32_t wanted = planned != 0 ? planned : link.expected_mbps;
    if (link.mbps != 0 && link.mbps < wanted) {
        struct cabling_problem *slow =
            add(all, CABLING_SLOW, planned_end(all, 2 * index), planned_end(all, 2 * index + 1));
        slow->mbps = link.mbps;
        slow->wanted_mbps = wanted;
    }
}

static void note_end(struct comparison *all, size_t end, bool *is_noted)
{
    size_t device = all->plan->cables[end / 2].devices[end % 2];
    const struct fabric_port *port = all->match.ends[end / 2][end % 2];
    uint64_t guid = all->plan->devices[device].guid;
    if (port == NULL || fabric_is_aggregation_node(fabric_node_of(port))) {
        return;
    }
    all->report.has_hosts |= is_adapter(port);
    all->report.knows_adapters |= is_adapter(port) && all->match.devices[device].node != NULL;
    if (guid != 0 && guid != port->node_guid && guid != fabric_end_port(port)->guid &&
        !is_noted[device]) {
        is_noted[device] = true;
        struct cable_end old = {guid, 0, ""};
        add(all, CABLING_REPLACED, planned_end(all, end), old);
    }
}

static void sort_out_right_cables(struct comparison *all)
{
    bool *is_noted = xcalloc(all->plan->n_devices + 1, sizeof(*is_noted));
    for (size_t i = 0; i < all->plan->n_cables; i++) {
        const struct fabric_port *const *ends = all->match.ends[i];
        all->is_settled[i] = ends[0] != NULL && ends[1] != NULL &&
                             ends[0]->peer_guid == ends[1]->node_guid &&
                             ends[0]->peer_port == ends[1]->number;
        if (all->is_settled[i]) {
            all->report.n_right++;
            check_speed(all, i);
        }
        for (size_t end = 2 * i; end < 2 * i + 2; end++) {
            note_end(all, end, is_noted);
            if (!all->is_settled[i] && ends[end % 2] != NULL) {
                *(size_t *)table_obtain(&all->wrong_ends, key_of(ends[end % 2]), sizeof(end)) = end;
            }
        }
    }
    free(is_noted);
}

/* The far end of the port's cable, unless that has been told of. */
static const struct fabric_port *untold_peer(const struct comparison *all,
                                             const struct fabric_port *port)
{
    return port != NULL && table_get(all->told, key_of(port)) == NULL
               ? fabric_peer(all->fabric, port)
               : NULL;
}

static void tell(struct comparison *all, const struct fabric_port *a, const struct fabric_port *b)
{
    table_mark(&all->told, key_of(a));
    table_mark(&all->told, key_of(b));
}

/* 'end' is the one that stays. With 'only_swap', one cable alone is not moved. */
static void try_move(struct comparison *all, size_t end, bool only_swap)
{
    const struct fabric_port *stays = all->match.ends[end / 2][end % 2];
    const struct fabric_port *goal = all->match.ends[end / 2][1 - end % 2];
    const struct fabric_port *now = all->is_settled[end / 2] ? NULL : untold_peer(all, stays);
    if (now == NULL || goal == NULL) {
        return;
    }
    const size_t *here = table_get(all->wrong_ends, key_of(now));
    const struct fabric_port *other = untold_peer(all, goal);
    bool is_swap = here != NULL && other != NULL && !all->is_settled[*here / 2] &&
                   all->match.ends[*here / 2][1 - *here % 2] == other;
    if (!is_swap && only_swap) {
        return;
    }
    struct cabling_problem *problem =
        add(all, is_swap ? CABLING_SWAPPED : CABLING_MOVED, planned_end(all, end), actual_end(now));
    problem->wanted = planned_end(all, end ^ 1);
    all->is_settled[end / 2] = true;
    tell(all, stays, now);
    if (is_swap) {
        problem->other = planned_end(all, *here ^ 1);
        all->is_settled[*here / 2] = true;
        tell(all, goal, other);
    }
}

static void find_moves(struct comparison *all, bool only_swaps)
{
    for (size_t i = 0; i < all->plan->n_cables; i++) {
        /* A host's cable is moved at the switch, where the ports have numbers on them. */
        size_t first = 2 * i + (!all->is_settled[i] && is_adapter(all->match.ends[i][1]));
        try_move(all, first, only_swaps);
        try_move(all, first ^ 1, only_swaps);
    }
}

static bool is_disabled(const struct comparison *all, const struct fabric_port *port)
{
    return port != NULL &&
           fabric_rule(all->fabric, port->node_guid, port->number) == FABRIC_RULE_DISABLED;
}

static void find_missing(struct comparison *all)
{
    size_t *problem_of = xcalloc(all->plan->n_devices + 1, sizeof(*problem_of)); /* Plus one. */
    for (size_t i = 0; i < all->plan->n_cables; i++) {
        if (all->is_settled[i] || is_disabled(all, all->match.ends[i][0]) ||
            is_disabled(all, all->match.ends[i][1])) {
            continue;
        }
        const uint32_t *devices = all->plan->cables[i].devices;
        uint32_t lost[2];
        for (size_t end = 0; end < 2; end++) {
            const struct matched_device *device = &all->match.devices[devices[end]];
            lost[end] = device->is_found ? 0 : device->n_cables;
        }
        size_t side = lost[1] > lost[0], *own = &problem_of[devices[side]];
        if (lost[side] < 2 || *own == 0) {
            add(all, lost[side] < 2 ? CABLING_MISSING : CABLING_ABSENT,
                planned_end(all, 2 * i + side), planned_end(all, 2 * i + 1 - side));
            *own = all->report.count;
        }
        all->report.problems[*own - 1].n_cables++;
    }
    free(problem_of);
}

static bool is_judged(const struct comparison *all, const struct fabric_port *port)
{
    return !is_adapter(port) ||
           (all->report.has_hosts && !fabric_is_aggregation_node(fabric_node_of(port)));
}

static int compare_pointers(const void *a, const void *b)
{
    return order_of(*(const uintptr_t *)a, *(const uintptr_t *)b);
}

static void find_extra(struct comparison *all)
{
    uintptr_t *right = xcalloc(all->report.n_right + 1, sizeof(*right));
    size_t count = 0;
    for (size_t i = 0; i < all->plan->n_cables; i++) {
        const struct fabric_port *const *ends = all->match.ends[i];
        if (ends[0] != NULL && ends[1] != NULL && fabric_peer(all->fabric, ends[0]) == ends[1]) {
            right[count++] = MIN((uintptr_t)ends[0], (uintptr_t)ends[1]);
        }
    }
    qsort(right, count, sizeof(*right), compare_pointers);
    TABLE_FOREACH (struct fabric_node, node, all->fabric->nodes) {
        for (const struct fabric_port *port = node->ports + 1; port <= node->ports + node->n_ports;
             port++) {
            const struct fabric_port *peer = untold_peer(all, port);
            if (peer == NULL || key_of(peer) < key_of(port) || !is_judged(all, port) ||
                !is_judged(all, peer)) {
                continue;
            }
            if (all->plan->is_partial && table_get(all->wrong_ends, key_of(port)) == NULL &&
                table_get(all->wrong_ends, key_of(peer)) == NULL) {
                continue;
            }
            uintptr_t first = MIN((uintptr_t)port, (uintptr_t)peer);
            if (bsearch(&first, right, count, sizeof(*right), compare_pointers) == NULL) {
                add(all, CABLING_EXTRA, actual_end(is_adapter(peer) ? peer : port),
                    actual_end(is_adapter(peer) ? port : peer));
            }
        }
    }
    free(right);
}

/* A switch without a name of its own has one in the plan. */
static void name_ends(struct comparison *all)
{
    struct table *devices = NULL;
    for (size_t i = 0; all->report.count > 0 && i < all->plan->n_devices; i++) {
        const struct fabric_node *node = all->match.devices[i].node;
        if (node != NULL && fabric_is_switch(node)) {
            *(size_t *)table_obtain(&devices, node->guid, sizeof(i)) = i;
        }
    }
    for (size_t i = 0; i < 2 * all->report.count; i++) {
        struct cable_end *end = &all->report.problems[i / 2].cable[i % 2];
        const size_t *device = table_get(devices, end->guid);
        end->name = device != NULL ? all->plan->devices[*device].name : end->name;
    }
    table_free(devices);
}

static int compare_problems(const void *a, const void *b)
{
    const struct cabling_problem *x = a, *y = b;
    int order = x->kind != y->kind ? order_of(x->kind, y->kind)
                                   : strverscmp(x->cable[0].name, y->cable[0].name);
    order = order != 0 ? order : order_of(x->cable[0].guid, y->cable[0].guid);
    return order != 0 ? order : x->cable[0].port - y->cable[0].port;
}

struct cabling_report cabling_compare(const struct cable_plan *plan, const struct fabric *fabric)
{
    struct comparison all = {.plan = plan, .fabric = fabric, .match = cabling_match(plan, fabric)};
    all.is_settled = xcalloc(plan->n_cables + 1, sizeof(*all.is_settled));
    sort_out_right_cables(&all);
    find_moves(&all, true);
    find_moves(&all, false);
    find_missing(&all);
    find_extra(&all);
    name_ends(&all);
    sort_array(all.report.problems, all.report.count, sizeof(*all.report.problems),
               compare_problems);
    cabling_match_close(&all.match);
    table_free(all.wrong_ends);
    table_free(all.told);
    free(all.is_settled);
    return all.report;
}

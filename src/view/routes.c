#include "view/routes.h"

#include <stdlib.h>

#include "base/json.h"
#include "fabric/sharp.h"
#include "routing/check.h"
#include "routing/view.h"
#include "view/doctor.h"

enum { N_BUSIEST = 5, MAX_LISTED = 100 };

#define WORTH_REBALANCING 1.05 /* Times the bandwidth in pairs. */

json_t *routes_report_node(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_node *node = fabric_node(fabric, guid);
    char description[MAD_SMP_DATA_SIZE + 1];
    return json_pack("{s:o, s:s?}", "guid", json_of_guid(guid), "description",
                     node != NULL ? fabric_describe(node, description) : NULL);
}

/* Checks the tables as far as the switches can hold them. 'fault' stays empty if they pass. */
static void check(const struct routing_view *view, bool loaded, struct routing_loads *loads,
                  struct routing_bandwidth *bandwidth, struct error *fault)
{
    size_t n = view->input.n_switches;
    size_t size = view->input.table_size;
    const uint8_t **tables = xcalloc(n, sizeof(*tables));
    uint8_t **padded = xcalloc(n, sizeof(*padded));
    for (size_t s = 0; s < n; s++) {
        const struct routing_switch *sw = &view->switches[s];
        tables[s] = loaded ? sw->loaded_table : sw->old_table;
        size_t known = loaded ? sw->loaded_size : sw->old_size;
        size_t capacity = view->nodes[s]->switch_info.linear_cap;
        known = capacity > 0 ? MIN(known, capacity) : known;
        if (known < size) {
            padded[s] = memset(xmalloc(size), MAD_LFT_NO_ROUTE, size);
            tables[s] = known > 0 ? memcpy(padded[s], tables[s], known) : padded[s];
        }
    }
    fault->text[0] = '\0';
    routing_check(&view->input, tables, loads, fault);
    *bandwidth = routing_check_bandwidth(&view->input, tables);
    for (size_t s = 0; s < n; s++) {
        free(padded[s]);
    }
    free(padded);
    free(tables);
}

struct channel {
    const struct fabric_port *port;
    uint32_t load, mbps;
};

static int by_load(const void *left, const void *right)
{
    const struct channel *a = left;
    const struct channel *b = right;
    return a->load != b->load ? order_of(b->load, a->load)
           : a->port->node_guid != b->port->node_guid
               ? order_of(a->port->node_guid, b->port->node_guid)
               : a->port->number - b->port->number;
}

static json_t *report_loads(const struct fabric *fabric, const struct routing_view *view,
                            const struct routing_loads *loads)
{
    struct channel *channels = NULL;
    size_t count = 0;
    size_t capacity = 0;
    uint64_t sum = 0;
    json_int_t idle = 0;
    for (size_t s = 0; s < view->input.n_switches; s++) {
        for (unsigned port = 1; port <= view->switches[s].n_ports; port++) {
            if (view->links[s][port].peer != ROUTING_NO_SWITCH) {
                uint32_t load = loads->by_port[s][port];
                ARRAY_APPEND(channels, count, capacity,
                             (struct channel){&view->nodes[s]->ports[port], load,
                                              view->links[s][port].mbps});
                sum += load;
                idle += load == 0;
            }
        }
    }
    json_t *busiest = json_array();
    sort_array(channels, count, sizeof(*channels), by_load);
    for (const struct channel *it = channels; count > 0 && it < channels + MIN(count, N_BUSIEST);
         it++) {
        json_array_append_new(busiest,
                              json_pack("{s:o, s:i, s:o, s:I, s:I}", "from",
                                        routes_report_node(fabric, it->port->node_guid), "port",
                                        it->port->number, "to",
                                        routes_report_node(fabric, it->port->peer_guid), "load",
                                        (json_int_t)it->load, "mbps", (json_int_t)it->mbps));
    }
    free(channels);
    return json_pack("{s:I, s:I, s:I, s:I, s:o}", "max_link_load", (json_int_t)loads->max,
                     "mean_link_load", (json_int_t)(sum / MAX(count, 1)), "links",
                     (json_int_t)count, "idle_links", idle, "busiest", busiest);
}

/* The sample allows three places. */
static json_t *json_of_share(double share)
{
    return json_real((unsigned)(share * 1000 + 0.5) / 1000.0);
}

static const char *method_of(const struct fabric *fabric)
{
    const struct fabric_subnet *settings = fabric_subnet(fabric);
    return settings != NULL ? settings->routing : "";
}

json_t *routes_report_check(const struct fabric *fabric, bool loaded)
{
    struct routing_view view;
    struct routing_loads loads;
    struct error fault;
    struct routing_bandwidth bandwidth;
    json_int_t hosts = 0;
    json_int_t unconfirmed = 0;
    routing_view_init(&view, fabric);
    check(&view, loaded, &loads, &bandwidth, &fault);
    for (size_t i = 0; i < view.input.n_targets; i++) {
        hosts += routing_is_host(&view.targets[i]);
    }
    TABLE_FOREACH (struct fabric_work, work, loaded ? NULL : fabric->work) {
        unconfirmed += bits_used(work->unconfirmed_blocks, sizeof(work->unconfirmed_blocks)) > 0;
    }
    bool ok = fault.text[0] == '\0';
    json_t *report = json_pack("{s:b, s:s?, s:s?, s:I, s:I, s:I, s:b, s:I}", "ok", ok, "fault",
                               ok ? NULL : fault.text, "routing", loaded ? NULL : method_of(fabric),
                               "switches", (json_int_t)view.input.n_switches, "hosts", hosts,
                               "unreachable_lids", (json_int_t)loads.broken_lids, "credit_loop",
                               loads.credit_loop, "unconfirmed_switches", unconfirmed);
    json_object_update_new(report, report_loads(fabric, &view, &loads));
    json_object_update_new(report,
                           json_pack("{s:o, s:o, s:i}", "pair_bandwidth",
                                     json_of_share(bandwidth.pairs), "ring_bandwidth",
                                     json_of_share(bandwidth.rings), "max_hops", loads.longest));
    routing_loads_close(&loads);
    routing_view_close(&view);
    return report;
}

struct figures {
    uint32_t top_load;
    unsigned longest;
    struct routing_bandwidth bandwidth;
};

/* Leaves a ledger that fits 'fabric' in the place of the one that it is given. */
static struct figures measure(const struct fabric *fabric, struct routing_ledger **ledger)
{
    struct routing_view view;
    struct routing_loads loads;
    struct figures figures;
    struct error ignored; /* A switch that is too small has an alarm of its own. */
    routing_view_init_from(&view, fabric, *ledger);
    check(&view, false, &loads, &figures.bandwidth, &ignored);
    figures.top_load = loads.max;
    figures.longest = loads.longest;
    routing_ledger_free(*ledger);
    *ledger = routing_ledger_share(loads.ledger);
    routing_loads_close(&loads);
    routing_view_close(&view);
    return figures;
}

static json_t *compare_figures(struct figures old, struct figures new)
{
    return json_pack("{s:I, s:I, s:o, s:o, s:o, s:o, s:i, s:i}", "max_link_load_before",
                     (json_int_t)old.top_load, "max_link_load_after", (json_int_t) new.top_load,
                     "pair_bandwidth_before", json_of_share(old.bandwidth.pairs),
                     "pair_bandwidth_after", json_of_share(new.bandwidth.pairs),
                     "ring_bandwidth_before", json_of_share(old.bandwidth.rings),
                     "ring_bandwidth_after", json_of_share(new.bandwidth.rings), "max_hops_before",
                     old.longest, "max_hops_after", new.longest);
}

static json_t *compare_tables(const struct fabric *before, const struct fabric *after)
{
    json_int_t switches = 0;
    json_int_t blocks = 0;
    json_int_t entries = 0;
    json_int_t cleared = 0;
    TABLE_FOREACH (struct fabric_routes, new, after->routes) {
        const struct fabric_routes *old = fabric_routes(before, new->guid);
        const struct fabric_work *work = table_get(after->work, new->guid);
        json_int_t earlier = entries;
        for (size_t first = 0; new != old &&first < fabric_routes_size(new);
             first += MAD_LFT_BLOCK_SIZE) {
            if (old != NULL && first < fabric_routes_size(old) &&
                bytes_equal(old->ports + first, new->ports + first, MAD_LFT_BLOCK_SIZE)) {
                continue;
            }
            json_int_t count = 0;
            for (size_t lid = first; lid < first + MAD_LFT_BLOCK_SIZE; lid++) {
                count += new->ports[lid] != fabric_exit_port(old, lid);
            }
            entries += count;
            blocks += count > 0;
        }
        switches += entries > earlier;
        cleared += entries > earlier && work != NULL && work->clear_first;
    }
    return json_pack("{s:s, s:I, s:I, s:I, s:I}", "routing", method_of(after), "changed_switches",
                     switches, "changed_blocks", blocks, "changed_entries", entries,
                     "cleared_switches", cleared);
}

/* Leaves the work of the step that may pause traffic: a drain's first, or the last of the stages.
 */
static int route_to_the_end(struct fabric *trial, struct routing_update *update, int *steps,
                            struct error *error)
{
    bool is_staged = table_count(trial->next_routes) > 0;
    struct table *kept = NULL;
    int rc = 0;
    do {
        table_clear(&trial->work);
        rc = routing_update(trial, update, error);
        is_staged |= table_count(trial->next_routes) > 0;
        if (++*steps == 1 || is_staged) {
            table_free(kept);
            kept = table_share(trial->work);
        }
    } while (rc == 0 && update->unfinished);
    table_free(trial->work);
    trial->work = kept;
    return rc;
}

int routes_report_change(const struct fabric *before, const struct fabric *after,
                         struct routing_update update, json_t **report, struct error *error)
{
    struct fabric trial = {0};
    struct figures old = measure(before, update.ledger);
    bool is_routed = update.anew != NULL && table_count(after->next_routes) == 0;
    bool says_how = update.anew != NULL;
    update.anew = NULL;
    int steps = is_routed;
    fabric_assign(&trial, after);
    if (!says_how) {
        fabric_edit_subnet(&trial)->routing[0] = '\0'; /* Silent, unless this changes it. */
    }
    int rc = is_routed ? 0 : route_to_the_end(&trial, &update, &steps, error);
    if (rc == 0) {
        *report = compare_tables(before, &trial);
        json_object_update_new(*report, compare_figures(old, measure(&trial, update.ledger)));
        json_object_set_new(*report, "steps", json_integer(steps));
        if (table_count(after->next_routes) > 0 || update.interrupted > 0) {
            json_object_set_new(*report, "interrupted_routes",
                                json_integer((json_int_t)update.interrupted));
        }
    }
    fabric_close(&trial);
    return rc;
}

void routes_examine(json_t *suggestions, const struct fabric *fabric)
{
    if (fabric->routes == NULL || fabric->next_routes != NULL) {
        return;
    }
    struct fabric trial = {0};
    struct routing_ledger *ledger = NULL;
    struct routing_update update = {.anew = "tried", .is_hurried = true, .ledger = &ledger};
    struct error ignored; /* Then there is nothing to recommend. */
    fabric_assign(&trial, fabric);
    table_clear(&trial.loaded_routes);
    if (routing_update(&trial, &update, &ignored) == 0) {
        double fresh = measure(&trial, &ledger).bandwidth.pairs;
        double now = measure(fabric, &ledger).bandwidth.pairs;
        if (fresh > WORTH_REBALANCING * now) {
            doctor_find(suggestions, "poor_routes", "See \"qsmctl routes rebalance --dry-run\".",
                        "hosts in random pairs get %.0f%% of their links, and fresh routes would "
                        "give them %.0f%%",
                        100 * now, 100 * fresh);
        }
    }
    routing_ledger_free(ledger);
    fabric_close(&trial);
}

/* Leaves the part that has the most hosts, and returns the number of switches that it drops. */
static json_int_t drop_islands(struct fabric *fabric, const struct routing_ledger *ledger)
{
    struct routing_view view;
    json_int_t dropped = 0;
    routing_view_init_from(&view, fabric, ledger);
    uint32_t *parts = xcalloc(view.input.n_switches, sizeof(*parts));
    uint32_t largest = view.input.n_switches > 0 ? routing_view_parts(&view, parts) : 0;
    for (size_t s = 0; s < view.input.n_switches; s++) {
        if (parts[s] != largest) {
            table_remove(&fabric->nodes, view.switches[s].guid);
            table_remove(&fabric->routes, view.switches[s].guid);
            dropped++;
        }
    }
    free(parts);
    routing_view_close(&view);
    return dropped;
}

/* Unless there can be 'any', it spares itself the search. */
static json_t *report_cut_off(const struct fabric *before, const struct fabric *after, bool any)
{
    json_t *hosts = json_array();
    json_int_t count = 0;
    for (unsigned lid = 1; any && lid <= MAD_LID_UNICAST_MAX; lid++) {
        const struct fabric_address *address = fabric_address_of_lid(before, lid);
        const struct fabric_port *port = fabric_port_at(after, address);
        if (port != NULL && port->number != 0 && address->lid == lid &&
            !fabric_is_aggregation_node(fabric_node_of(port)) &&
            fabric_node(after, port->peer_guid) == NULL && count++ < MAX_LISTED) {
            json_t *host = routes_report_node(before, port->node_guid);
            json_object_set_new(host, "lid", json_integer(lid));
            json_array_append_new(hosts, host);
        }
    }
    return json_pack("{s:I, s:o}", "n_cut_off_hosts", count, "cut_off_hosts", hosts);
}

int routes_report_loss(const struct fabric *fabric, struct routing_ledger **ledger, uint64_t guid,
                       unsigned port, json_t **report, struct error *error)
{
    struct fabric after = {0};
    fabric_assign(&after, fabric);
    if (port == 0) {
        table_remove(&after.nodes, guid);
        table_remove(&after.routes, guid);
    } else {
        const struct fabric_port *near = fabric_port(fabric, guid, port);
        fabric_edit_port(&after, near->peer_guid, near->peer_port)->peer_guid = 0;
        fabric_edit_port(&after, guid, port)->peer_guid = 0;
    }
    json_int_t islands = drop_islands(&after, *ledger);
    int rc = routes_report_change(fabric, &after, (struct routing_update){.ledger = ledger}, report,
                                  error);
    if (rc == 0) {
        const struct fabric_port *peer = fabric_peer(fabric, fabric_port(fabric, guid, port));
        bool is_trunk = peer != NULL && fabric_is_switch(fabric_node_of(peer));
        json_object_update_new(*report, report_cut_off(fabric, &after, !is_trunk || islands > 0));
        json_object_set_new(*report, "cut_off_switches", json_integer(islands));
    }
    fabric_close(&after);
    return rc;
}

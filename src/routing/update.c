#include "routing/update.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "fabric/alarms.h"
#include "routing/avoid.h"
#include "routing/check.h"
#include "routing/job_steps.h"
#include "routing/stages.h"

#define ALARM_DRAIN "drain_in_use"
#define ALARM_SMALL "small_switch"
#define ALARM_ENGINE "routing_choice"
#define ALARM_LOADED "loaded_routes"

struct updater {
    struct fabric *fabric;
    const struct routing_update *how;
    struct routing_view view;
    struct avoidance *avoided; /* Switches that are too small, and then the drains by turn. */
    size_t n_small, n_avoided;
};

static unsigned top_lid(const struct routing_input *input)
{
    const struct routing_target *last = input->targets + input->n_targets;
    return input->n_targets > 0 ? last[-1].lid + (1U << last[-1].lmc) - 1 : 0;
}

static int by_turn(const void *left, const void *right, void *fabric)
{
    const struct avoidance *a = left;
    const struct avoidance *b = right;
    uint64_t x = fabric_drain(fabric, a->guid, a->port)->turn;
    uint64_t y = fabric_drain(fabric, b->guid, b->port)->turn;
    return order_of(x, y);
}

/* A switch that cannot hold every LID would swallow some of the traffic that passes through it. */
static void list_avoided(struct updater *u)
{
    const struct routing_view *view = &u->view;
    const struct table *drains = u->fabric->drains;
    u->avoided = xcalloc(view->input.n_switches + table_count(drains), sizeof(*u->avoided));
    for (size_t s = 0; s < view->input.n_switches; s++) {
        unsigned capacity = view->nodes[s]->switch_info.linear_cap;
        if (capacity > 0 && capacity <= top_lid(&view->input)) {
            u->avoided[u->n_small++].guid = view->nodes[s]->guid;
        }
    }
    u->n_avoided = u->n_small;
    TABLE_FOREACH (struct fabric_drain, drain, drains) {
        u->avoided[u->n_avoided++] = (struct avoidance){.guid = drain->guid, .port = drain->port};
    }
    qsort_r(u->avoided + u->n_small, table_count(drains), sizeof(*u->avoided), by_turn, u->fabric);
}

static void note_small_switches(struct updater *u)
{
    if (u->n_small == 0) {
        fabric_clear_alarm(u->fabric, ALARM_SMALL, 0);
        return;
    }
    const struct avoidance *worst = u->avoided;
    for (size_t i = 1; i < u->n_small && worst->stranding == 0; i++) {
        worst = u->avoided[i].stranding != 0 ? &u->avoided[i] : worst;
    }
    fabric_raise_alarm(u->fabric, u->how->now_s, ALARM_SMALL, 0,
                       "switch " GUID_FMT " forwards only LIDs below %u, but they go up to %u: %s "
                       "(%zu such in all)",
                       worst->guid, fabric_node(u->fabric, worst->guid)->switch_info.linear_cap,
                       top_lid(&u->view.input),
                       worst->stranding != 0 ? "the hosts that need it cannot reach the higher ones"
                                             : "routes go round it",
                       u->n_small);
}

static int note_drains(struct updater *u, struct error *error)
{
    const struct avoidance *needed = NULL;
    for (const struct avoidance *it = u->avoided + u->n_small; it < u->avoided + u->n_avoided;
         it++) {
        const struct fabric_drain *drain = fabric_drain(u->fabric, it->guid, it->port);
        bool in_use = it->stranding != 0;
        if (in_use && drain->id == u->how->strict_drain) {
            char name[MAD_SMP_DATA_SIZE + 1];
            const struct fabric_address *host = fabric_address_of_lid(u->fabric, it->stranding);
            return error_set(error, -EINVAL, "that would cut off hosts, such as %s (LID %u)",
                             fabric_describe(fabric_node(u->fabric, host->node_guid), name),
                             host->lid);
        }
        if (drain->in_use != in_use) {
            ((struct fabric_drain *)table_edit(&u->fabric->drains, drain->id))->in_use = in_use;
        }
        needed = needed == NULL && in_use ? it : needed;
    }
    if (needed == NULL) {
        fabric_clear_alarm(u->fabric, ALARM_DRAIN, 0);
        return 0;
    }
    char cable[32] = "";
    if (needed->port != 0) {
        snprintf(cable, sizeof(cable), "the cable at port %u of ", needed->port);
    }
    fabric_raise_alarm(u->fabric, u->how->now_s, ALARM_DRAIN, 0,
                       "%sswitch " GUID_FMT " is drained, but carries traffic again, because the "
                       "host with LID %u has no other way",
                       cable, needed->guid, needed->stranding);
    return 0;
}

static int note_choices(struct updater *u, const struct routing_output *output, struct error *error)
{
    bool misfit = output->misfit.text[0] != '\0';
    if (misfit && u->how->strict_tables) {
        return error_set(error, -EINVAL, "the tables fail the check: %.400s", output->misfit.text);
    }
    if (output->unheeded != NULL && u->how->strict_engine) {
        return error_set(error, -EINVAL, "%s", output->unheeded);
    }
    if (misfit) {
        fabric_raise_alarm(u->fabric, u->how->now_s, ALARM_LOADED, 0,
                           "the loaded tables no longer fit, so qsm mends the routes until they "
                           "do: %s",
                           output->misfit.text);
    } else {
        fabric_clear_alarm(u->fabric, ALARM_LOADED, 0);
    }
    if (output->unheeded != NULL) {
        fabric_raise_alarm(u->fabric, u->how->now_s, ALARM_ENGINE, 0,
                           "qsm has routed its own way, and not as chosen: %s", output->unheeded);
    } else if (output->anew) {
        fabric_clear_alarm(u->fabric, ALARM_ENGINE, 0);
    }
    return 0;
}

/*
 * The engine compares with the tables that were wanted last. A block that was never confirmed may
 * still hold older entries, of which it knows nothing.
 */
static void doubt_unconfirmed(struct fabric *fabric)
{
    struct table *old = table_share(fabric->work);
    TABLE_FOREACH (struct fabric_work, work, old) {
        if (bits_used(work->unconfirmed_blocks, sizeof(work->unconfirmed_blocks)) > 0) {
            fabric_edit_work(fabric, work->guid)->clear_first = true;
        }
    }
    table_free(old);
}

static void put_table(struct fabric *fabric, uint64_t guid, const uint8_t *ports, size_t size,
                      bool clear_first)
{
    const struct fabric_routes *old = fabric_routes(fabric, guid);
    struct fabric_work *work = NULL;
    for (size_t lid = 0; lid < size; lid += MAD_LFT_BLOCK_SIZE) {
        if (old == NULL || lid >= fabric_routes_size(old) ||
            memcmp(old->ports + lid, ports + lid, MAD_LFT_BLOCK_SIZE) != 0) {
            work = work != NULL ? work : fabric_edit_work(fabric, guid);
            work->clear_first |= clear_first || old == NULL; /* A newcomer may hold anything. */
            bits_set(work->unconfirmed_blocks, lid / MAD_LFT_BLOCK_SIZE);
        }
    }
    struct fabric_routes *routes = row_new(offsetof(struct fabric_routes, ports) + size);
    routes->guid = guid;
    memcpy(routes->ports, ports, size);
    table_put(&fabric->routes, guid, routes);
}

static void put_memo(struct fabric *fabric, uint64_t guid, const struct routing_memo *memo)
{
    const struct fabric_routes *old = fabric_routes(fabric, guid);
    if (old->rank != memo->rank || memcmp(old->lost, memo->lost, sizeof(old->lost)) != 0 ||
        memcmp(old->spare, memo->spare, sizeof(old->spare)) != 0) {
        struct fabric_routes *routes = table_edit(&fabric->routes, guid);
        routes->rank = memo->rank;
        memcpy(routes->lost, memo->lost, sizeof(routes->lost));
        memcpy(routes->spare, memo->spare, sizeof(routes->spare));
    }
}

static void take_output(struct updater *u, struct routing_output *output)
{
    bool doubted = false;
    for (size_t s = 0; s < output->n_switches; s++) {
        uint64_t guid = u->view.switches[s].guid;
        if (output->tables[s] != NULL) {
            if (!doubted) {
                doubt_unconfirmed(u->fabric);
                doubted = true;
            }
            put_table(u->fabric, guid, output->tables[s], u->view.input.table_size,
                      output->clear_first[s]);
            free(output->tables[s]); /* At once, so that there are never two copies of all. */
            output->tables[s] = NULL;
        }
        put_memo(u->fabric, guid, &output->memos[s]);
    }
    if (output->method[0] != '\0') {
        struct fabric_subnet *settings = table_edit(&u->fabric->subnet, 0);
        memset(settings->routing, 0, sizeof(settings->routing));
        snprintf(settings->routing, sizeof(settings->routing), "%s", output->method);
    }
}

static int check_connected(const struct routing_view *view, struct error *error)
{
    size_t n = view->input.n_switches;
    uint32_t *parts = xcalloc(n, sizeof(*parts));
    uint32_t largest = n > 0 ? routing_view_parts(view, parts) : 0;
    size_t s = 0;
    while (s < n && parts[s] == largest) {
        s++;
    }
    free(parts);
    return s == n ? 0
                  : error_set(error, -EINVAL, "no cables lead from switch " GUID_FMT " to the rest",
                              view->switches[s].guid);
}

static int update_tables(struct fabric *fabric, struct routing_update *update, struct error *error)
{
    struct updater u = {.fabric = fabric, .how = update};
    struct routing_output output = {0};
    routing_view_init_from(&u.view, fabric, update->ledger != NULL ? *update->ledger : NULL);
    job_steps_list(&u.view, fabric);
    if (update->earlier_tenants != NULL) {
        job_steps_guess(&u.view, fabric, update->earlier_tenants);
    }
    u.view.input.is_hurried = update->is_hurried;
    u.view.input.anew = update->anew;
    int rc = check_connected(&u.view, error);
    if (rc == 0) {
        list_avoided(&u);
        routing_avoid(&u.view, u.avoided, u.n_avoided);
        note_small_switches(&u);
        rc = note_drains(&u, error);
    }
    rc = rc < 0 ? rc : routing_compute(&u.view.input, &output, error);
    rc = rc < 0 ? rc : note_choices(&u, &output, error);
    if (rc == 0) {
        take_output(&u, &output);
        job_steps_record(fabric, &u.view, output.steps);
        update->unfinished = output.unfinished;
        update->pauses_data = output.pauses_data;
    }
    if (rc == 0 && update->ledger != NULL) {
        routing_ledger_free(*update->ledger);
        *update->ledger = output.ledger;
        output.ledger = NULL;
    }
    routing_output_close(&output);
    routing_view_close(&u.view);
    free(u.avoided);
    return rc;
}

static void replace(struct table **table, struct table *other)
{
    table_free(*table);
    *table = other;
}

/* Moves the tables 'now', which it takes, one stage toward those that 'fabric' has. */
static void take_stage(struct fabric *fabric, struct table *now, struct routing_update *update)
{
    struct routing_view view;
    struct routing_stage stage;
    routing_view_init(&view, fabric);
    size_t size = view.input.table_size;
    uint8_t *none = memset(xmalloc(size), MAD_LFT_NO_ROUTE, size);
    const uint8_t **tables = xcalloc(view.input.n_switches, sizeof(*tables));
    uint32_t *ranks = xcalloc(view.input.n_switches, sizeof(*ranks));
    for (size_t s = 0; s < view.input.n_switches; s++) {
        const struct fabric_routes *routes = table_get(now, view.switches[s].guid);
        tables[s] = routes != NULL && fabric_routes_size(routes) == size ? routes->ports : none;
        ranks[s] = routes != NULL ? routes->rank : 0;
    }
    routing_stage_init(&stage, &view.input, tables, ranks);
    replace(&fabric->next_routes, fabric->routes);
    fabric->routes = now;
    doubt_unconfirmed(fabric);
    for (size_t s = 0; s < view.input.n_switches; s++) {
        const struct routing_switch *sw = &view.switches[s];
        const uint8_t *table = stage.is_last ? sw->old_table : stage.tables[s];
        if (table != NULL) {
            put_table(fabric, sw->guid, table, size, stage.must_clear);
        }
        struct routing_memo memo = sw->old_memo;
        memo.rank = stage.ranks != NULL ? stage.ranks[s] : memo.rank;
        put_memo(fabric, sw->guid, &memo);
    }
    update->unfinished |= !stage.is_last;
    update->interrupted = stage.interrupted;
    routing_view_close(&view);
    if (stage.is_last) {
        replace(&fabric->next_routes, NULL);
    }
    routing_stage_close(&stage);
    free(tables);
    free(ranks);
    free(none);
}

static int update_gently(struct fabric *fabric, struct routing_update *update, struct error *error)
{
    struct fabric before = {0};
    fabric_assign(&before, fabric);
    int rc = update_tables(fabric, update, error);
    if (rc == 0 && update->pauses_data) {
        routing_defer(fabric, &before);
    }
    if (rc == 0 && table_count(fabric->next_routes) > 0) {
        struct table *now = fabric->routes;
        fabric->routes = fabric->next_routes;
        fabric->next_routes = NULL;
        take_stage(fabric, now, update);
    }
    fabric_close(&before);
    return rc;
}

int routing_update(struct fabric *fabric, struct routing_update *update, struct error *error)
{
    update->interrupted = 0;
    if (table_count(fabric->next_routes) == 0) {
        return update->is_unhurt && table_count(fabric->work) == 0
                   ? update_gently(fabric, update, error)
                   : update_tables(fabric, update, error);
    }
    /* Whatever has changed meanwhile changes the goal. */
    struct table *now = fabric->routes;
    struct table *work = table_share(fabric->work);
    fabric->routes = NULL;
    TABLE_FOREACH (struct fabric_routes, goal, fabric->next_routes) {
        if (table_get(now, goal->guid) != NULL) {
            table_put(&fabric->routes, goal->guid, row_share(goal));
        }
    }
    int rc = update_tables(fabric, update, error);
    replace(&fabric->work, work);
    if (rc == 0 && update->anew == NULL && fabric->routes != NULL) {
        take_stage(fabric, now, update);
    } else {
        replace(&fabric->next_routes, fabric->routes);
        fabric->routes = now;
        update->unfinished = fabric->next_routes != NULL;
    }
    return rc;
}

static bool check_model(const struct fabric *fabric, struct routing_ledger **ledger)
{
    struct routing_view view;
    struct routing_loads loads = {0};
    struct error ignored; /* The next update finds it too. */
    routing_view_init_from(&view, fabric, *ledger);
    const uint8_t **tables = xcalloc(view.input.n_switches, sizeof(*tables));
    bool passes = view.input.n_switches > 0;
    for (size_t s = 0; s < view.input.n_switches; s++) {
        tables[s] = view.switches[s].old_table;
        passes &= view.switches[s].old_size == view.input.table_size;
    }
    passes = passes && routing_check(&view.input, tables, &loads, &ignored) == 0;
    if (passes) {
        routing_ledger_free(*ledger);
        *ledger = routing_ledger_share(loads.ledger);
    }
    routing_loads_close(&loads);
    routing_view_close(&view);
    free(tables);
    return passes;
}

/* The second check is quick, and adds what a ledger keeps only of a model that is at rest. */
void routing_prepare(const struct fabric *fabric, struct routing_ledger **ledger)
{
    if (check_model(fabric, ledger)) {
        check_model(fabric, ledger);
    }
}

void routing_defer(struct fabric *after, const struct fabric *before)
{
    bool clears = false;
    TABLE_FOREACH (struct fabric_work, work, after->work) {
        clears |= work->clear_first;
    }
    if (clears && table_count(after->next_routes) == 0 && fabric_format(before) >= 2) {
        replace(&after->next_routes, after->routes);
        after->routes = table_share(before->routes);
        replace(&after->work, table_share(before->work));
    }
}

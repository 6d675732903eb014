/*
 * Operators' changes to the routes. Each is routed here, before it is committed, so that one which
 * cannot work is refused with the reason, and so that its preview is the very thing.
 */
#include <errno.h>

#include "base/log.h"
#include "base/text.h"
#include "command/route_commands.h"
#include "fabric/events.h"
#include "routing/exchange.h"
#include "routing/report.h"
#include "routing/update.h"

#define refuse(run, ...) error_set(&(run)->error, -EINVAL, __VA_ARGS__)

static const char *text_of(const struct command_run *run, const char *key)
{
    const char *text = json_string_value(json_object_get(run->request, key));
    return text != NULL ? text : "";
}

static void empty(struct table **table)
{
    table_free(*table);
    *table = NULL;
}

/* Commits the new tables with the choice. Before the first routing, there is only the choice. */
static int route_now(struct command_run *run, struct routing_update update)
{
    update.now_s = run->now_s;
    int rc = run->state.routes != NULL ? routing_update(&run->next, &update, &run->error) : 0;
    if (rc == 0 && !fabric_equal(&run->state, &run->next)) {
        const struct fabric_subnet *settings = fabric_subnet(&run->next);
        fabric_add_event(&run->next, run->now_s, "routes", 0, "%s",
                         run->state.routes != NULL ? settings->routing : update.anew);
    }
    run->result = rc == 0 ? routing_report_change(&run->state, &run->next) : NULL;
    return rc;
}

static int route_anew(struct command_run *run, const char *reason, bool strict)
{
    empty(&run->next.loaded_routes);
    return route_now(run, (struct routing_update){.anew = reason, .strict_engine = strict});
}

static int rebalance(struct command_run *run)
{
    return routes_require(run) < 0 ? -EINVAL : route_anew(run, "rebalanced", false);
}

static int choose_engine(struct command_run *run)
{
    for (unsigned engine = 0; fabric_engine_name(engine) != NULL; engine++) {
        if (strcmp(fabric_engine_name(engine), text_of(run, "engine")) == 0) {
            struct fabric_engine_choice *choice = row_new(sizeof(*choice));
            choice->engine = (uint8_t)engine;
            table_put(&run->next.engine, 0, choice);
            return route_anew(run, "an engine was chosen", engine == FABRIC_ENGINE_FAT_TREE);
        }
    }
    return refuse(run, "the engines are auto, fat-tree and weighted");
}

static int name_roots(struct command_run *run)
{
    size_t index;
    const json_t *name;
    empty(&run->next.roots);
    json_array_foreach (json_object_get(run->request, "switches"), index, name) {
        const struct fabric_node *node =
            routing_find_switch(&run->state, json_string_value(name), 0, &run->error);
        if (node == NULL) {
            return -EINVAL;
        }
        struct fabric_root *root = row_new(sizeof(*root));
        root->guid = node->guid;
        table_put(&run->next.roots, root->guid, root);
    }
    bool named = run->next.roots != NULL;
    return route_anew(run, named ? "roots were named" : "the roots were dropped", named);
}

static int load(struct command_run *run)
{
    if (routes_require(run) < 0 ||
        routing_import(&run->next, json_object_get(run->request, "tables"), &run->error) < 0) {
        return -EINVAL;
    }
    return route_now(run, (struct routing_update){.strict_tables = true});
}

/* A drain takes two steps with an install between, so here it is only tried: the master routes. */
static int try_drains(struct command_run *run, uint64_t strict_drain)
{
    struct routing_update update = {.now_s = run->now_s, .strict_drain = strict_drain};
    struct fabric trial = {0};
    routing_begin_trial(&trial, &run->next);
    int rc = routing_update(&trial, &update, &run->error);
    struct table *first_step = trial.work; /* The second moves no traffic, so it pauses none. */
    trial.work = NULL;
    if (rc == 0 && update.unfinished) {
        rc = routing_update(&trial, &update, &run->error);
    }
    table_free(trial.work);
    trial.work = first_step;
    run->result = rc == 0 ? routing_report_change(&run->state, &trial) : NULL;
    fabric_close(&trial);
    return rc;
}

/* The drain of a switch, or of a cable by either end. */
static const struct fabric_drain *find_drain(const struct fabric *fabric, uint64_t guid,
                                             json_int_t number)
{
    if (number < 0 || number > MAD_MAX_PORTS) {
        return NULL;
    }
    const struct fabric_drain *drain = fabric_drain(fabric, guid, (unsigned)number);
    const struct fabric_port *port = fabric_port(fabric, guid, (unsigned)number);
    return drain == NULL && port != NULL && port->peer_guid != 0
               ? fabric_drain(fabric, port->peer_guid, port->peer_port)
               : drain;
}

static void record(struct command_run *run, const struct fabric_drain *drain, const char *state)
{
    if (drain->port == 0) {
        fabric_add_event(&run->next, run->now_s, "drain", drain->guid, "switch " GUID_FMT " is %s",
                         drain->guid, state);
    } else {
        fabric_add_event(&run->next, run->now_s, "drain", drain->guid,
                         "the cable at port %u of switch " GUID_FMT " is %s", drain->port,
                         drain->guid, state);
    }
}

static int drain(struct command_run *run)
{
    json_int_t port = json_integer_value(json_object_get(run->request, "port"));
    const struct fabric_node *node =
        routing_find_switch(&run->state, text_of(run, "switch"), port, &run->error);
    if (node == NULL || routes_require(run) < 0) {
        return -EINVAL;
    }
    const struct fabric_drain *old = find_drain(&run->state, node->guid, port);
    if (old != NULL) {
        return try_drains(run, old->id);
    }
    if (table_count(run->state.drains) >= FABRIC_MAX_DRAINS) {
        return refuse(run, "there are %d drains already, which is the limit", FABRIC_MAX_DRAINS);
    }
    struct fabric_drain *new = row_new(sizeof(*new));
    new->id = fabric_port_key(node->guid, (unsigned)port);
    new->guid = node->guid;
    new->port = (uint8_t)port;
    new->since_s = run->now_s;
    TABLE_FOREACH (struct fabric_drain, other, run->state.drains) {
        new->turn = MAX(new->turn, other->turn + 1);
    }
    table_put(&run->next.drains, new->id, new);
    record(run, new, "drained");
    return try_drains(run, new->id);
}

static int undrain(struct command_run *run)
{
    const char *name = text_of(run, "switch");
    json_int_t port = json_integer_value(json_object_get(run->request, "port"));
    const struct fabric_node *node = routing_find_switch(&run->state, name, 0, &run->error);
    uint64_t guid = node != NULL ? node->guid : 0;
    /* A switch that is away has only its GUID. */
    if (node == NULL && text_to_number(name, UINT64_MAX, &guid) < 0) {
        return -EINVAL;
    }
    const struct fabric_drain *old = find_drain(&run->state, guid, port);
    if (old == NULL) {
        return node == NULL ? -EINVAL
                            : refuse(run, "that %s is not drained", port != 0 ? "cable" : "switch");
    }
    record(run, old, "no longer drained");
    table_remove(&run->next.drains, old->id);
    return routes_require(run) < 0 ? -EINVAL : try_drains(run, 0);
}

int routes_change(struct command_run *run)
{
    static const struct command actions[] = {
        {.name = "rebalance", .run = rebalance}, {.name = "engine", .run = choose_engine},
        {.name = "roots", .run = name_roots},    {.name = "load", .run = load},
        {.name = "drain", .run = drain},         {.name = "undrain", .run = undrain},
    };
    for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
        if (strcmp(actions[i].name, text_of(run, "action")) == 0) {
            return actions[i].run(run);
        }
    }
    return refuse(run, "no such action on routes");
}

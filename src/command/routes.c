/*
 * Operators' questions about the routes, and changes to them. Each change is routed here, before it
 * is committed, so that one which cannot work is refused with the reason, and so that its preview
 * is the very thing.
 */

#include "view/routes.h"
#include "command/edit.h"
#include "exchange/tables.h"
#include "fabric/verdicts.h"
#include "routing/update.h"

static int routes_require(struct command_run *run)
{
    return run->state.routes != NULL
               ? 0
               : error_set(&run->error, -EINVAL,
                           "there are no routes: no master has seen a switch");
}

static int show(struct command_run *run)
{
    const struct fabric *state = &run->state;
    const struct fabric_subnet *settings = fabric_subnet(state);
    json_t *roots = json_array();
    json_t *drains = json_array();
    TABLE_FOREACH (struct fabric_root, root, state->roots) {
        json_array_append_new(roots, routes_report_node(state, root->guid));
    }
    TABLE_FOREACH (struct fabric_drain, drain, state->drains) {
        json_array_append_new(drains, json_pack("{s:o, s:o?, s:I, s:b}", "switch",
                                                routes_report_node(state, drain->guid), "port",
                                                drain->port != 0 ? json_integer(drain->port) : NULL,
                                                "since_s", (json_int_t)drain->since_s, "in_use",
                                                drain->in_use));
    }
    run->result =
        json_pack("{s:s, s:s, s:b, s:o, s:o}", "routing", settings != NULL ? settings->routing : "",
                  "engine", fabric_engine_name(fabric_engine(state)), "loaded",
                  state->loaded_routes != NULL, "roots", roots, "drains", drains);
    return 0;
}

static int check(struct command_run *run)
{
    const json_t *tables = command_value(run, "tables");
    int rc = routes_require(run);
    if (rc == 0 && tables != NULL) {
        rc = tables_import(&run->next, tables, &run->error);
    }
    run->result = rc == 0 ? routes_report_check(&run->next, tables != NULL) : NULL;
    return rc;
}

static int dump(struct command_run *run)
{
    int rc = routes_require(run);
    run->result = rc == 0 ? tables_export(&run->state) : NULL;
    return rc;
}

/* The request's switch, which must have a cable at the port if one is given. */
static const struct fabric_node *find_place(struct command_run *run, unsigned port)
{
    const char *name = command_text(run, "switch");
    const struct fabric_node *node = command_switch(run, name, port);
    if (node != NULL && port != 0 && node->ports[port].peer_guid == 0) {
        return error_set(&run->error, NULL, "%.64s has no link at port %u", name, port);
    }
    return node != NULL && routes_require(run) == 0 ? node : NULL;
}

static int what_if(struct command_run *run)
{
    unsigned port = command_number(run, "port");
    const struct fabric_node *node = find_place(run, port);
    return node == NULL ? -EINVAL
                        : routes_report_loss(&run->state, &run->ledger, node->guid, port,
                                             &run->result, &run->error);
}

/* Commits the new tables with the choice. Before the first routing, there is only the choice. */
static int route_now(struct command_run *run, struct routing_update update)
{
    update.now_s = run->now_s;
    int rc = run->state.routes != NULL ? routing_update(&run->next, &update, &run->error) : 0;
    if (rc == 0 && !fabric_equal(&run->state, &run->next)) {
        routing_defer(&run->next, &run->state);
        const struct fabric_subnet *settings = fabric_subnet(&run->next);
        edit_add_event(run, "routes", 0, "%s",
                       run->state.routes != NULL ? settings->routing : update.anew);
    }
    update = (struct routing_update){.now_s = run->now_s, .anew = "done", .ledger = &run->ledger};
    return rc < 0
               ? rc
               : routes_report_change(&run->state, &run->next, update, &run->result, &run->error);
}

static int route_anew(struct command_run *run, const char *reason, bool strict)
{
    table_clear(&run->next.loaded_routes);
    return route_now(run, (struct routing_update){.anew = reason, .strict_engine = strict});
}

static int rebalance(struct command_run *run)
{
    return routes_require(run) < 0 ? -EINVAL : route_anew(run, "rebalanced", false);
}

static int choose_engine(struct command_run *run)
{
    for (unsigned engine = 0; fabric_engine_name(engine) != NULL; engine++) {
        if (strcmp(fabric_engine_name(engine), command_text(run, "engine")) == 0) {
            struct fabric_engine_choice *choice = row_new(sizeof(*choice));
            choice->engine = (uint8_t)engine;
            table_put(&run->next.engine, 0, choice);
            return route_anew(run, "an engine was chosen", engine == FABRIC_ENGINE_FAT_TREE);
        }
    }
    return command_refuse(run, "the engines are auto, fat-tree and weighted");
}

static int name_roots(struct command_run *run)
{
    const char *name = command_word(run, "switches", 0);
    bool is_automatic = strcmp(name, "auto") == 0 && command_word(run, "switches", 1) == NULL;
    table_clear(&run->next.roots);
    for (size_t i = 0; !is_automatic && (name = command_word(run, "switches", i)) != NULL; i++) {
        const struct fabric_node *node = command_switch(run, name, 0);
        if (node == NULL) {
            return -EINVAL;
        }
        table_add(&run->next.roots, node->guid, sizeof(struct fabric_root));
    }
    bool named = run->next.roots != NULL;
    return route_anew(run, named ? "roots were named" : "the roots were dropped", named);
}

static int load(struct command_run *run)
{
    if (routes_require(run) < 0 ||
        tables_import(&run->next, command_value(run, "tables"), &run->error) < 0) {
        return -EINVAL;
    }
    return route_now(run, (struct routing_update){.strict_tables = true});
}

/* A drain takes two steps with an install between, so here it is only tried: the master routes. */
static int try_drains(struct command_run *run, uint64_t strict_drain)
{
    struct routing_update update = {.now_s = run->now_s,
                                    .is_unhurt = true,
                                    .strict_drain = strict_drain,
                                    .ledger = &run->ledger};
    return routes_report_change(&run->state, &run->next, update, &run->result, &run->error);
}

/* The drain of a switch, or of a cable by either end. */
static const struct fabric_drain *find_drain(const struct fabric *fabric, uint64_t guid,
                                             unsigned number)
{
    const struct fabric_drain *drain = fabric_drain(fabric, guid, number);
    const struct fabric_port *port = fabric_port(fabric, guid, number);
    return drain == NULL && port != NULL && port->peer_guid != 0
               ? fabric_drain(fabric, port->peer_guid, port->peer_port)
               : drain;
}

static void record(struct command_run *run, const struct fabric_drain *drain, const char *state)
{
    if (drain->port == 0) {
        edit_add_event(run, "drain", drain->guid, "switch " GUID_FMT " is %s", drain->guid, state);
    } else {
        edit_add_event(run, "drain", drain->guid,
                       "the cable at port %u of switch " GUID_FMT " is %s", drain->port,
                       drain->guid, state);
    }
}

static int drain(struct command_run *run)
{
    unsigned port = command_number(run, "port");
    const struct fabric_node *node = find_place(run, port);
    if (node == NULL) {
        return -EINVAL;
    }
    const struct fabric_drain *old = find_drain(&run->state, node->guid, port);
    /* From now on it is the operator's drain, which no clean spell ends. */
    const struct fabric_verdict *verdict =
        fabric_verdict(&run->state, fabric_cable_at(&node->ports[port]));
    if (verdict != NULL && verdict->action == FABRIC_DRAINED) {
        ((struct fabric_verdict *)table_edit(&run->next.verdicts, verdict->id))->action =
            FABRIC_DRAINED_BY_OPERATOR;
    }
    if (old != NULL) {
        return try_drains(run, old->id);
    }
    if (table_count(run->state.drains) >= FABRIC_MAX_DRAINS) {
        return command_refuse(run, "there are %d drains already, which is the limit",
                              FABRIC_MAX_DRAINS);
    }
    const struct fabric_drain *new = fabric_add_drain(&run->next, node->guid, port, run->now_s);
    record(run, new, "drained");
    return try_drains(run, new->id);
}

static int undrain(struct command_run *run)
{
    unsigned port = command_number(run, "port");
    uint64_t guid; /* The switch may be away. */
    if (finder_switch(&run->finder, command_text(run, "switch"), &guid, &run->error) < 0) {
        return -ENOENT;
    }
    const struct fabric_drain *old = find_drain(&run->state, guid, port);
    if (old == NULL) {
        return command_refuse(run, "that %s is not drained", port != 0 ? "cable" : "switch");
    }
    record(run, old, "no longer drained");
    table_remove(&run->next.drains, old->id);
    return routes_require(run) < 0 ? -EINVAL : try_drains(run, 0);
}

#define PLACE                                             \
    ARGUMENTS({"switch", ARG_SWITCH, ARG_WORD, "SWITCH"}, \
              {"port", ARG_NUMBER, ARG_OPTIONAL_WORD, "NUMBER", .min = 1, .max = MAD_MAX_PORTS})
#define PLACE_DETAILS "With the NUMBER of one of its ports, a SWITCH names a cable.\n"

const struct command routes_commands[] = {
    {"routes show", "Say how the routes were made, and list the choices and the drains", NULL,
     COMMAND_QUERY, RIGHT_READ, show, COMMAND_DEFAULT | COMMAND_ON_BACKUP},
    {"routes check", "Check reachability, credit loops and loads; exit with 1 on a fault",
     ARGUMENTS(
         {"tables", ARG_TABLES, ARG_OPTION, "FILE", "Check the tables in FILE instead of qsm's"}),
     COMMAND_QUERY, RIGHT_READ, check, COMMAND_ON_BACKUP | COMMAND_ON_CABLING},
    {"routes what-if", "Say what losing a switch or a cable would do", PLACE, COMMAND_QUERY,
     RIGHT_READ, what_if, COMMAND_ON_BACKUP | COMMAND_ON_CABLING, .details = PLACE_DETAILS},
    {"routes dump", "Print the tables in OpenSM's format", NULL, COMMAND_QUERY, RIGHT_READ, dump,
     COMMAND_ON_BACKUP | COMMAND_ON_CABLING},
    {"routes rebalance", "Route everything anew", NULL, COMMAND_EDIT, RIGHT_OPERATE, rebalance,
     COMMAND_MUST_INSTALL},
    {"routes engine", "Route anew with auto, fat-tree or weighted",
     ARGUMENTS({"engine", ARG_TEXT, ARG_WORD, "NAME"}), COMMAND_EDIT, RIGHT_OPERATE, choose_engine,
     COMMAND_MUST_INSTALL},
    {"routes roots", "Route anew under these root switches; auto forgets them",
     ARGUMENTS({"switches", ARG_SWITCH, ARG_WORDS, "SWITCH"}), COMMAND_EDIT, RIGHT_OPERATE,
     name_roots, COMMAND_MUST_INSTALL},
    {"routes load", "Use the tables in FILE, until everything is next routed anew",
     ARGUMENTS({"tables", ARG_TABLES, ARG_WORD, "FILE"}), COMMAND_EDIT, RIGHT_OPERATE, load,
     COMMAND_MUST_INSTALL},
    {"drain", "Move traffic off a switch or a cable, unless a host needs it", PLACE, COMMAND_EDIT,
     RIGHT_OPERATE, drain, COMMAND_MUST_INSTALL, .details = PLACE_DETAILS},
    {"undrain", "Let a drained switch or cable carry traffic again", PLACE, COMMAND_EDIT,
     RIGHT_OPERATE, undrain, COMMAND_MUST_INSTALL, .details = PLACE_DETAILS},
    {0},
};

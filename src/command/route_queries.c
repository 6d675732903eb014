/* Questions about the routes, and about what operators have asked of them. */
#include <errno.h>

#include "command/route_commands.h"
#include "routing/exchange.h"
#include "routing/report.h"

int routes_require(struct command_run *run)
{
    return run->state.routes != NULL
               ? 0
               : error_set(&run->error, -EINVAL,
                           "there are no routes: no master has seen a switch");
}

int routes_show(struct command_run *run)
{
    const struct fabric *state = &run->state;
    const struct fabric_subnet *settings = fabric_subnet(state);
    json_t *roots = json_array();
    json_t *drains = json_array();
    TABLE_FOREACH (struct fabric_root, root, state->roots) {
        json_array_append_new(roots, routing_report_node(state, root->guid));
    }
    TABLE_FOREACH (struct fabric_drain, drain, state->drains) {
        json_array_append_new(drains, json_pack("{s:o, s:o?, s:I, s:b}", "switch",
                                                routing_report_node(state, drain->guid), "port",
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

int routes_check(struct command_run *run)
{
    const json_t *tables = json_object_get(run->request, "tables");
    int rc = routes_require(run);
    if (rc == 0 && tables != NULL) {
        rc = routing_import(&run->next, tables, &run->error);
    }
    run->result = rc == 0 ? routing_report_check(&run->next, tables != NULL) : NULL;
    return rc;
}

int routes_dump(struct command_run *run)
{
    int rc = routes_require(run);
    run->result = rc == 0 ? routing_export(&run->state) : NULL;
    return rc;
}

int routes_what_if(struct command_run *run)
{
    if (routes_require(run) < 0) {
        return -EINVAL;
    }
    json_int_t port = json_integer_value(json_object_get(run->request, "port"));
    const struct fabric_node *node = routing_find_switch(
        &run->state, json_string_value(json_object_get(run->request, "switch")), port, &run->error);
    return node == NULL ? -EINVAL
                        : routing_report_loss(&run->state, node->guid, (unsigned)port, &run->result,
                                              &run->error);
}

/* Commands with which an operator watches and overrules the master. */
#include "base/log.h"
#include "daemon/command.h"

enum { MAX_LISTED = 100 };

/* How far the fabric is from the state: which nodes the master has yet to confirm. */
static int progress(struct command_run *run)
{
    json_t *nodes = json_array();
    TABLE_FOREACH (struct fabric_work, work, run->state.work) {
        const struct fabric_node *node = fabric_node(&run->state, work->guid);
        if (node != NULL && json_array_size(nodes) < MAX_LISTED) {
            char description[sizeof(node->description) + 1];
            json_array_append_new(
                nodes, json_pack("{s:o, s:s}", "guid", json_sprintf(GUID_FMT, work->guid),
                                 "description", fabric_describe(node, description)));
        }
    }
    run->result =
        json_pack("{s:I, s:b, s:b, s:I, s:o}", "change", (json_int_t)run->change, "has_master",
                  run->has_master, "planned", !fabric_needs_plan(&run->state), "n_pending",
                  (json_int_t)table_count(run->state.work), "pending", nodes);
    return 0;
}

const struct command commands_control[] = {
    {"progress", progress, false},
    {0},
};

/* Commands with which an operator watches and overrules the master. */
#include <errno.h>

#include "base/log.h"
#include "command/command.h"
#include "command/control_commands.h"
#include "fabric/events.h"
#include "fabric/managers.h"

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
                  run->has_master, "planned",
                  !fabric_needs_plan(&run->state) && (fabric_master(&run->state) == NULL ||
                                                      !fabric_master(&run->state)->needs_full_read),
                  "n_pending", (json_int_t)table_count(run->state.work), "pending", nodes);
    return 0;
}

static int rescan(struct command_run *run)
{
    struct fabric_master *master = table_edit(&run->next.master, 0);
    if (fabric_orders(&run->state)->mode == FABRIC_SHADOW) {
        fabric_edit_orders(&run->next)->needs_scouting = true;
    } else if (master == NULL || !run->has_master) {
        return error_set(&run->error, -EINVAL,
                         "no member is master, so there is nobody to read the fabric");
    } else {
        master->needs_full_read = true;
    }
    run->result = json_object();
    return 0;
}

/* The foreign manager in that state with the highest priority, or NULL. */
static const struct fabric_manager *find_manager(const struct fabric *state, unsigned sm_state)
{
    const struct fabric_manager *best = NULL;
    TABLE_FOREACH (struct fabric_manager, manager, state->managers) {
        if (manager->state == sm_state && (best == NULL || manager->priority > best->priority)) {
            best = manager;
        }
    }
    return best;
}

static int takeover(struct command_run *run)
{
    const struct fabric_preview *preview = table_get(run->state.preview, 0);
    const struct fabric_manager *incumbent = find_manager(&run->state, MAD_SM_MASTER);
    if (fabric_orders(&run->state)->mode != FABRIC_SHADOW || preview == NULL) {
        return error_set(&run->error, -EINVAL,
                         "the cluster is not in shadow mode, or has not read the fabric yet");
    }
    if (preview->unreadable_nodes > 0 && !json_is_true(json_object_get(run->request, "force"))) {
        return error_set(&run->error, -EPERM,
                         "%" PRIu64 " devices are silent or reject our M_Key: load the key with "
                         "\"qsmctl keys\", or if they are just broken, use --force",
                         preview->unreadable_nodes);
    }
    if (preview->moved_lids > 0 && !json_is_true(json_object_get(run->request, "force"))) {
        return error_set(&run->error, -EPERM,
                         "%" PRIu64 " running ports would get another LID or GID: check lmc and "
                         "subnet_prefix in \"qsmctl settings\", or use --force",
                         preview->moved_lids);
    }
    if (incumbent != NULL && !incumbent->has_our_key) {
        return error_set(
            &run->error, -EPERM,
            "the master at " GUID_FMT
            " has another SM_Key, and would not hand over: load the key with \"qsmctl keys\"",
            incumbent->guid);
    }
    if (incumbent != NULL && incumbent->priority >= run->priority) {
        return error_set(&run->error, -EPERM,
                         "the master at " GUID_FMT
                         " has priority %u, which is not below our %u: lower it, or raise ours "
                         "with \"qsmctl settings set sm_priority\"",
                         incumbent->guid, incumbent->priority, run->priority);
    }
    fabric_edit_orders(&run->next)->mode = incumbent != NULL ? FABRIC_INHERITING : FABRIC_COMPETING;
    fabric_add_event(&run->next, run->now_s, "manager", 0, "an operator has ended shadow mode");
    run->result = json_object();
    return 0;
}

static int release(struct command_run *run)
{
    const struct fabric_manager *heir = find_manager(&run->state, MAD_SM_STANDBY);
    if (fabric_orders(&run->state)->mode == FABRIC_SHADOW) {
        return error_set(&run->error, -EINVAL, "the cluster is in shadow mode already");
    }
    if (run->has_master && (heir == NULL || !heir->has_our_key) &&
        !json_is_true(json_object_get(run->request, "force"))) {
        return error_set(&run->error, -EPERM,
                         "no foreign manager with our SM_Key stands by, so the fabric would have "
                         "no master: start one, or use --force");
    }
    fabric_edit_orders(&run->next)->mode = FABRIC_SHADOW;
    fabric_add_event(&run->next, run->now_s, "manager", 0, "an operator has released the fabric");
    run->result = json_object();
    return 0;
}

const struct command commands_control[] = {
    {"progress", progress, false},
    {"rescan", rescan, true},
    {"takeover", takeover, true},
    {"release", release, true},
    {"port_list", control_list_ports, false},
    {"port_rule", control_rule_port, true},
    {"keys_show", control_show_keys, false},
    {"keys_set", control_set_keys, true},
    {0},
};

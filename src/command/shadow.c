/* Commands that read the fabric anew, take it from a foreign manager, and give it back. */

#include <stdio.h>

#include "command/edit.h"
#include "fabric/alarms.h"
#include "fabric/managers.h"
#include "fabric/obstacles.h"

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

static void describe_takeover(struct command_run *run, const struct fabric_preview *preview)
{
    if (preview->route_blocks > 0 && preview->routing[0] != '\0') {
        command_say(run->notes, "Routes would change: %s", preview->routing);
    }
    for (size_t i = 0; fabric_obstacle(&run->state, i) != NULL; i++) {
        command_say(run->warnings, "%s", fabric_obstacle(&run->state, i)->text);
    }
    run->result = json_object();
    run->compares_tables = true;
    preview_policy(run);
}

/* These come before other refusals, so that no --force for one of those passes them unseen. */
static int check_obstacles(struct command_run *run)
{
    if (fabric_obstacle(&run->state, 0) != NULL && !command_flag(run, "force")) {
        char kinds[128] = "";
        for (size_t i = 0, size = 0;
             fabric_obstacle(&run->state, i) != NULL && size < sizeof(kinds); i++) {
            size += snprintf(kinds + size, sizeof(kinds) - size, "%s%s", i > 0 ? ", " : "",
                             fabric_obstacle(&run->state, i)->kind);
        }
        return error_set(
            &run->error, -EPERM,
            "the fabric has what qsm cannot carry on (%s), and \"qsmctl alarms\" says what a "
            "takeover would cost: end that first, or use --force",
            kinds);
    }
    return fabric_has_alarm(&run->state, OBSTACLE_VIRTUAL_PORTS, 0)
               ? fabric_require_format(&run->state, 2, "holding back the LIDs of virtual ports",
                                       &run->error)
               : 0;
}

static int takeover(struct command_run *run)
{
    const struct fabric_preview *preview = table_get(run->state.preview, 0);
    const struct fabric_manager *incumbent = find_manager(&run->state, MAD_SM_MASTER);
    if (fabric_orders(&run->state)->mode != FABRIC_SHADOW || preview == NULL) {
        return error_set(&run->error, -EINVAL,
                         "the cluster is not in shadow mode, or has not read the fabric yet");
    }
    int rc = check_obstacles(run);
    if (rc < 0) {
        return rc;
    }
    if (preview->unreadable_nodes > 0 && !command_flag(run, "force")) {
        return error_set(
            &run->error, -EPERM,
            "%" PRIu64 " devices are silent or reject our M_Key: load the key with "
            "\"qsmctl keys\", or if they are just broken or the key is lost, use --force",
            preview->unreadable_nodes);
    }
    if (preview->moved_lids > 0 && !command_flag(run, "force")) {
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
    const struct fabric_alarm *deaf = fabric_alarm(&run->state, ALARM_DEAF_MANAGER, 0);
    if (incumbent != NULL && deaf != NULL && !command_flag(run, "force")) {
        return error_set(&run->error, -EPERM, "%s. To try all the same, use --force", deaf->text);
    }
    fabric_clear_alarm(&run->next, ALARM_DEAF_MANAGER, 0);
    fabric_clear_alarm(&run->next, ALARM_NO_HANDOVER, 0);
    describe_takeover(run, preview);
    fabric_edit_orders(&run->next)->mode = incumbent != NULL ? FABRIC_INHERITING : FABRIC_COMPETING;
    edit_add_event(run, "manager", 0, "ended shadow mode");
    return 0;
}

const struct command shadow_commands[] = {
    {"rescan", "Read the whole fabric now, and repair what differs", NULL, COMMAND_EDIT,
     RIGHT_OPERATE, rescan},
    {"takeover", "End shadow mode, and take the fabric from a foreign master",
     ARGUMENTS(
         {"force", ARG_FLAG, .help = "Override every refusal except those for keys and priority"}),
     COMMAND_EDIT, RIGHT_ADMIN, takeover},
    {0},
};

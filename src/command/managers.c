/* Which foreign managers may have the fabric, and giving it to one. */

#include "fabric/managers.h"
#include "base/log.h"
#include "command/edit.h"
#include "fabric/guard.h"
#include "fabric/links.h"

static struct plain_name name_host(const struct fabric *fabric, uint64_t port_guid)
{
    const struct fabric_address *address = fabric_address(fabric, port_guid);
    return links_node_name(fabric, address != NULL && address->node_guid != 0 ? address->node_guid
                                                                              : port_guid);
}

static void list_manager(struct command_run *run, uint64_t guid)
{
    const struct fabric_manager *manager = table_get(run->state.managers, guid);
    const struct fabric_allowed_manager *allowed = table_get(run->state.allowed_managers, guid);
    json_array_append_new(
        run->result,
        json_pack("{s:o, s:s, s:s, s:o?, s:s}", "guid", json_of_guid(guid), "description",
                  name_host(&run->state, guid).text, "state",
                  manager != NULL ? mad_sm_state_name(manager->state) : "not running", "priority",
                  manager != NULL ? json_integer(manager->priority) : NULL, "allowed",
                  allowed != NULL ? (allowed->is_permanent ? "yes" : "until it stops")
                  : fabric_allows_manager(&run->state, guid) ? "yes, as all are"
                                                             : "no"));
}

static int list_managers(struct command_run *run)
{
    run->result = json_array();
    TABLE_FOREACH (struct fabric_manager, manager, run->state.managers) {
        list_manager(run, manager->guid);
    }
    TABLE_FOREACH (struct fabric_allowed_manager, allowed, run->state.allowed_managers) {
        if (table_get(run->state.managers, allowed->guid) == NULL) {
            list_manager(run, allowed->guid);
        }
    }
    return 0;
}

static int find_foreign_port(struct command_run *run, const char *name, uint64_t *guid)
{
    struct found_port port;
    if (fabric_require_format(&run->state, GUARD_FORMAT, "naming a manager", &run->error) < 0) {
        return -ENOTSUP;
    }
    if (finder_port(&run->finder, name, &port, &run->error) < 0) {
        return -ENOENT;
    }
    *guid = port.guid;
    return table_get(run->state.members, port.guid) == NULL
               ? 0
               : command_refuse(run, "that port is a member's of the cluster");
}

/* The command's variant says whether to allow. */
static int allow_manager(struct command_run *run)
{
    uint64_t guid;
    int rc = find_foreign_port(run, command_text(run, "port"), &guid);
    if (rc < 0) {
        return rc;
    }
    if (run->command->variant) {
        fabric_edit_allowed(&run->next, guid)->is_permanent = true;
    } else if (table_get(run->state.allowed_managers, guid) == NULL) {
        return error_set(&run->error, -ENOENT, GUID_FMT " is not among the allowed managers", guid);
    } else {
        table_remove(&run->next.allowed_managers, guid);
    }
    if (!fabric_equal(&run->state, &run->next)) {
        edit_add_event(run, "manager", guid, "%s a manager on " GUID_FMT,
                       run->command->variant ? "allowed" : "no longer allows", guid);
    }
    return 0;
}

/* Leaves 'heir' zero if none stands by. On an open fabric the best of several will do. */
static int choose_heir(struct command_run *run, uint64_t *heir)
{
    const struct fabric_manager *best = NULL, *other = NULL;
    TABLE_FOREACH (struct fabric_manager, manager, run->state.managers) {
        if (manager->state == MAD_SM_STANDBY && manager->has_our_key) {
            bool is_better = best == NULL || manager->priority > best->priority ||
                             (manager->priority == best->priority && manager->guid < best->guid);
            other = is_better ? best : manager;
            best = is_better ? manager : best;
        }
    }
    if (other != NULL && guard_screens_managers(&run->state)) {
        return error_set(&run->error, -EPERM,
                         "several managers stand by, such as " GUID_FMT " (%s) and " GUID_FMT
                         " (%s): name one with --to",
                         best->guid, name_host(&run->state, best->guid).text, other->guid,
                         name_host(&run->state, other->guid).text);
    }
    *heir = best != NULL ? best->guid : 0;
    return 0;
}

static int check_heir(struct command_run *run, uint64_t heir)
{
    const struct fabric_manager *manager = table_get(run->state.managers, heir);
    if (!run->has_master || command_flag(run, "force")) {
        return 0;
    }
    /* It would get no HANDOVER, and would stand by for a minute until it missed its master. */
    if (manager != NULL && manager->state == MAD_SM_DISCOVERING) {
        return error_set(
            &run->error, -EPERM,
            "the manager on " GUID_FMT
            " is still reading the fabric: try again once \"qsmctl managers\" shows it as Standby",
            heir);
    }
    if (manager != NULL && manager->has_our_key && manager->state != MAD_SM_NOT_ACTIVE) {
        return 0;
    }
    if (heir != 0) {
        return error_set(&run->error, -EPERM,
                         "no manager with our SM_Key runs on " GUID_FMT
                         ", so the fabric would have no master: start one, or use --force",
                         heir);
    }
    /* Without our ports' M_Keys it cannot see our SM_Key, and so takes itself for the master. */
    TABLE_FOREACH (struct fabric_manager, blind, run->state.managers) {
        if (blind->state == MAD_SM_MASTER && fabric_guard(&run->state)->gives_keys) {
            return error_set(&run->error, -EPERM,
                             "no foreign manager stands by, and the one on " GUID_FMT
                             " (%s) lacks the M_Keys: if it is yours, name it with --to",
                             blind->guid, name_host(&run->state, blind->guid).text);
        }
    }
    return error_set(&run->error, -EPERM,
                     "no foreign manager with our SM_Key stands by, so the fabric would have no "
                     "master: start one, or use --force");
}

static int release(struct command_run *run)
{
    const char *name = command_text(run, "to");
    uint64_t heir = 0;
    if (fabric_orders(&run->state)->mode == FABRIC_SHADOW) {
        return command_refuse(run, "the cluster is in shadow mode already");
    }
    int rc = name != NULL ? find_foreign_port(run, name, &heir) : choose_heir(run, &heir);
    rc = rc < 0 ? rc : check_heir(run, heir);
    if (rc < 0) {
        return rc;
    }
    fabric_edit_orders(&run->next)->mode = FABRIC_SHADOW;
    if (fabric_format(&run->state) >= GUARD_FORMAT) {
        /* The master takes the ports' own keys off, unless they came from the heir. */
        const struct fabric_allowed_manager *known = table_get(run->state.allowed_managers, heir);
        struct fabric_guard *guard = fabric_edit_guard(&run->next);
        guard->heir_guid = heir;
        if (guard->choice == GUARD_KEEP_KEYS && (known == NULL || !known->has_keys)) {
            guard->choice = GUARD_AS_NEEDED;
        }
        if (heir != 0) {
            guard_allow_until_stopped(&run->next, heir);
        }
    }
    if (heir != 0) {
        command_say(run->notes, "The fabric goes to the manager on " GUID_FMT " (%s).", heir,
                    name_host(&run->state, heir).text);
    }
    edit_add_event(run, "manager", heir, "released the fabric");
    return 0;
}

static const struct listing manager_rows = {
    .fields = FIELDS({"guid"}, {"description"}, {"state"}, {"priority"}, {"allowed"})};

const struct command managers_commands[] = {
    {"managers list", "List the foreign managers that run, or are allowed", NULL, COMMAND_QUERY,
     RIGHT_READ, list_managers, COMMAND_DEFAULT | COMMAND_ON_BACKUP, &manager_rows},
    {"managers allow", "Let the manager on a port have a guarded fabric",
     ARGUMENTS({"port", ARG_PORT, ARG_WORD, "PORT"}), COMMAND_EDIT, RIGHT_ADMIN, allow_manager,
     .variant = true},
    {"managers revoke", "Stop allowing the manager on a port",
     ARGUMENTS({"port", ARG_PORT, ARG_WORD, "PORT"}), COMMAND_EDIT, RIGHT_ADMIN, allow_manager,
     .variant = false},
    {"release", "Hand the fabric to a foreign standby, and enter shadow mode",
     ARGUMENTS({"to", ARG_PORT, ARG_OPTION, "PORT", "The manager that is to get the fabric"},
               {"force", ARG_FLAG, .help = "Go ahead although no foreign manager stands by"}),
     COMMAND_EDIT, RIGHT_ADMIN, release},
    {0},
};

/* The M_Key and SM_Key commands. Keys travel as the bits of a JSON integer. */

#include "fabric/keys.h"
#include "base/log.h"
#include "command/edit.h"
#include "fabric/guard.h"
#include "policy/opensm_keys.h"
#include "view/doctor.h"

enum { MAX_OLD_KEYS = 64, MIN_LEASE_S = 10 };

static json_t *describe(const struct fabric *state)
{
    static const struct fabric_secrets none;
    const struct fabric_secrets *secrets = table_get(state->secrets, 0);
    const struct fabric_guard *guard = fabric_guard(state);
    bool is_per_port = guard_wants_keys(state);
    size_t n_behind = isolation_ports_behind(state, NULL);
    const char *text = guard_state(state) == GUARD_ON && n_behind > 0
                           ? "the guard is on, but ports that lack their M_Keys are unguarded"
                           : guard_state_text(guard_state(state));
    secrets = secrets != NULL ? secrets : &none;
    return json_pack("{s:s, s:s, s:s, s:i, s:i, s:I, s:I, s:b}", "guard",
                     guard_state_name(guard_state(state)), "guard_text", text, "m_key",
                     is_per_port            ? "per_port"
                     : !secrets->sets_m_key ? "kept"
                     : secrets->m_key != 0  ? "set"
                                            : "none",
                     "protection", is_per_port ? guard->protection : secrets->m_key_protection,
                     "lease_s", is_per_port ? guard->lease_s : secrets->m_key_lease_s,
                     "ports_behind", (json_int_t)n_behind, "other_m_keys",
                     (json_int_t)table_count(state->old_keys), "default_sm_key",
                     fabric_sm_key(state) == FABRIC_DEFAULT_SM_KEY);
}

static int show_keys(struct command_run *run)
{
    run->result = describe(&run->state);
    return 0;
}

static bool take(const struct command_run *run, const char *name, uint64_t *value)
{
    const json_t *found = command_value(run, name);
    *value = json_is_integer(found) ? (uint64_t)json_integer_value(found) : *value;
    return json_is_integer(found);
}

static int turn_guard(struct command_run *run)
{
    const char *word = command_text(run, "guard");
    struct fabric *next = &run->next;
    if (word == NULL) {
        return 0;
    }
    if (fabric_require_format(next, GUARD_FORMAT, "the guard", &run->error) < 0) {
        return -ENOTSUP;
    }
    struct fabric_guard *guard = fabric_edit_guard(next);
    if (strcmp(word, "off") == 0) {
        guard->choice = GUARD_TURNED_OFF;
        return 0;
    }
    guard->choice = guard->choice == GUARD_TURNED_OFF ? GUARD_AS_NEEDED : guard->choice;
    if (fabric_shared_m_key(next) == 0) {
        return 0;
    }
    if (guard_keyless_manager(next) != 0) {
        return command_refuse(run,
                              "the former master at " GUID_FMT
                              " stands by, so ports would be left without any M_Key: stop it first",
                              guard_keyless_manager(next));
    }
    guard->choice = guard->isolates ? GUARD_AS_NEEDED : GUARD_KEEP_KEYS;
    fabric_share_m_key(next, 0, 0, 0);
    return 0;
}

/* Replaces those of the two that the request gives. */
static int take_terms(struct command_run *run, uint64_t *protection, uint64_t *lease_s)
{
    take(run, "protection", protection);
    bool has_lease = take(run, "lease", lease_s);
    if (*protection > FABRIC_MAX_PROTECTION || *lease_s > UINT16_MAX ||
        (has_lease && *lease_s > 0 && *lease_s < MIN_LEASE_S)) {
        return command_refuse(
            run, "protection is from 0 to %d, and a lease is 0 (for ever) or from %d to %d seconds",
            FABRIC_MAX_PROTECTION, MIN_LEASE_S, UINT16_MAX);
    }
    return 0;
}

static int set_guard_terms(struct command_run *run)
{
    struct fabric_guard *guard = fabric_edit_guard(&run->next);
    uint64_t protection = guard->protection, lease_s = guard->lease_s;
    int rc = take_terms(run, &protection, &lease_s);
    guard->protection = (uint8_t)protection;
    guard->lease_s = (uint16_t)lease_s;
    return rc;
}

static int set_m_key(struct command_run *run)
{
    const struct fabric_secrets *secrets = table_get(run->next.secrets, 0);
    const struct fabric_guard *guard = fabric_guard(&run->next);
    bool removes = command_flag(run, "no_m_key");
    bool has_terms =
        command_value(run, "protection") != NULL || command_value(run, "lease") != NULL;
    uint64_t key = fabric_shared_m_key(&run->next);
    bool had_key = key != 0;
    bool has_key = take(run, "m_key", &key) || removes;
    if (!has_key && !has_terms) {
        return 0;
    }
    if (!has_key && !had_key &&
        (guard->isolates || guard->choice == GUARD_KEEP_KEYS ||
         command_text(run, "guard") != NULL)) {
        return set_guard_terms(run);
    }
    key = removes ? 0 : key;
    uint64_t protection = key != 0 && had_key ? secrets->m_key_protection : 0;
    uint64_t lease_s = key != 0 && had_key ? secrets->m_key_lease_s : 0;
    if (take_terms(run, &protection, &lease_s) < 0) {
        return -EINVAL;
    }
    if (key == 0 && (protection != 0 || lease_s != 0 || !has_key)) {
        return command_refuse(run, "protection and a lease need an M_Key");
    }
    if (removes && (guard->isolates || guard->choice == GUARD_KEEP_KEYS)) {
        uint8_t choice = guard->isolates ? GUARD_TURNED_OFF : GUARD_AS_NEEDED;
        fabric_edit_guard(&run->next)->choice = choice;
    }
    fabric_share_m_key(&run->next, key, protection, lease_s);
    return 0;
}

static int conclude(struct command_run *run)
{
    if (fabric_orders(&run->state)->mode == FABRIC_SHADOW) {
        fabric_edit_orders(&run->next)->needs_scouting = true;
    }
    edit_add_event(run, "keys", 0, "%s", edit_describe(run).text);
    run->result = describe(&run->next);
    return 0;
}

static int set_keys(struct command_run *run)
{
    uint64_t key = 0;
    if (command_flag(run, "forget")) {
        table_clear(&run->next.old_keys);
    }
    if (take(run, "sm_key", &key)) {
        fabric_edit_secrets(&run->next)->sm_key = key;
    }
    if (take(run, "try", &key)) {
        fabric_add_old_key(&run->next, key);
    }
    int rc = turn_guard(run);
    rc = rc < 0 ? rc : set_m_key(run);
    if (rc < 0) {
        return rc;
    }
    if (table_count(run->next.old_keys) > MAX(MAX_OLD_KEYS, table_count(run->state.old_keys))) {
        return error_set(&run->error, -E2BIG,
                         "there are %d other M_Keys already: drop them with --forget",
                         MAX_OLD_KEYS);
    }
    return conclude(run);
}

static int rotate_keys(struct command_run *run)
{
    bool insists = command_flag(run, "force");
    if (!fabric_guard(&run->state)->gives_keys ||
        fabric_orders(&run->state)->mode != FABRIC_COMPETING) {
        return command_refuse(run, "qsm gives the ports no M_Keys of their own, since %s",
                              guard_state_text(guard_state(&run->state)));
    }
    if (run->formats == 0 && !insists) {
        return error_set(&run->error, -EPERM,
                         "a member does not answer, and without the new keys it could not manage "
                         "the fabric alone: bring it back, or use --force");
    }
    TABLE_FOREACH (struct fabric_allowed_manager, manager, run->state.allowed_managers) {
        if (manager->has_keys && !insists) {
            return error_set(&run->error, -EPERM,
                             "the former master at " GUID_FMT
                             " stands by, and would be locked out: stop it, or use --force",
                             manager->guid);
        }
        command_say(run->warnings, "the manager at " GUID_FMT " needs a new \"qsmctl export\"",
                    manager->guid);
    }
    guard_rotate_keys(&run->next);
    command_say(run->notes, "Take a backup now: earlier ones lack the new keys.");
    return conclude(run);
}

static int print_keys(struct command_run *run)
{
    const char *name = command_text(run, "port");
    struct found_port found;
    if (name == NULL) {
        opensm_print_m_keys(&run->state, &run->output);
        run->result = json_object();
        return run->output.size > 0 ? 0 : command_refuse(run, "qsm gives the ports no M_Keys");
    }
    if (finder_port(&run->finder, name, &found, &run->error) < 0) {
        return -ENOENT;
    }
    const struct fabric_port *port = fabric_port_of(&run->state, found.guid);
    if (port == NULL) {
        return error_set(&run->error, -ENOENT, GUID_FMT " is not in the fabric", found.guid);
    }
    policy_print(&run->output, GUID_FMT "\n", port->info.m_key);
    run->result = json_pack("{s:o, s:o}", "guid", json_of_guid(found.guid), "m_key",
                            json_sprintf(GUID_FMT, port->info.m_key));
    return 0;
}

const struct command keys_commands[] = {
    {"keys show", "Say whether the fabric is guarded, and show no key", NULL, COMMAND_QUERY,
     RIGHT_READ, show_keys, COMMAND_DEFAULT},
    {"keys set", "Change the guard, the M_Key or the SM_Key",
     ARGUMENTS({"guard", ARG_CHOICE, ARG_OPTION, "on|off",
                "Whether a fabric with tenants gets an M_Key for each port"},
               {"m_key", ARG_KEY, ARG_OPTION, "FILE", "Give every port this one M_Key"},
               {"protection", ARG_NUMBER, ARG_OPTION, "N",
                "0 to 3: how much a port refuses to a wrong key"},
               {"lease", ARG_NUMBER, ARG_OPTION, "SECONDS",
                "How long a port stays protected without qsm; 0 is for ever"},
               {"no_m_key", ARG_FLAG, .help = "Remove the M_Key from every port"},
               {"try", ARG_KEY, ARG_OPTION, "FILE", "Try this M_Key too, and write it nowhere"},
               {"forget", ARG_FLAG, .help = "Stop trying earlier M_Keys"},
               {"sm_key", ARG_KEY, ARG_OPTION, "FILE", "The key that managers show each other"}),
     COMMAND_EDIT, RIGHT_ADMIN, set_keys, COMMAND_DEFAULT,
     .details = "Each FILE holds one 64-bit number.\n"},
    {"keys rotate", "Give every port a new M_Key of its own",
     ARGUMENTS({"force", ARG_FLAG,
                .help = "Go ahead although a member or a standby would lack the keys"}),
     COMMAND_EDIT, RIGHT_ADMIN, rotate_keys},
    {"keys print", "Print a port's M_Key, or all as in guid2mkey",
     ARGUMENTS({"port", ARG_PORT, ARG_OPTIONAL_WORD, "PORT"}), COMMAND_QUERY, RIGHT_ADMIN,
     print_keys, COMMAND_ON_BACKUP},
    {0},
};

/* The M_Key and SM_Key commands. Keys travel as the bits of a JSON integer. */

#include "fabric/keys.h"
#include "command/edit.h"

enum { MAX_PROTECTION = 3, MAX_OLD_KEYS = 64, MIN_LEASE_S = 10 };

static json_t *describe(const struct fabric *state)
{
    static const struct fabric_secrets none;
    const struct fabric_secrets *secrets = table_get(state->secrets, 0);
    json_int_t behind = 0;
    secrets = secrets != NULL ? secrets : &none;
    TABLE_FOREACH (struct fabric_address, address, state->addresses) {
        const struct fabric_port *port = fabric_port_at(state, address);
        behind += secrets->sets_m_key && port != NULL && port->info.m_key != secrets->m_key;
    }
    return json_pack("{s:s, s:i, s:i, s:I, s:I, s:b}", "m_key",
                     !secrets->sets_m_key  ? "kept"
                     : secrets->m_key != 0 ? "set"
                                           : "none",
                     "protection", secrets->m_key_protection, "lease_s", secrets->m_key_lease_s,
                     "ports_behind", behind, "other_m_keys",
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

static int set_m_key(struct command_run *run)
{
    struct fabric_secrets *secrets = fabric_edit_secrets(&run->next);
    uint64_t old = secrets->sets_m_key ? secrets->m_key : 0;
    uint64_t key = old;
    bool has_key = take(run, "m_key", &key) || command_flag(run, "no_m_key");
    key = command_flag(run, "no_m_key") ? 0 : key;
    uint64_t protection = key != 0 ? secrets->m_key_protection : 0;
    uint64_t lease_s = key != 0 ? secrets->m_key_lease_s : 0;
    bool has_more = take(run, "protection", &protection);
    has_more |= take(run, "lease", &lease_s);
    if (!has_key && !has_more) {
        return 0;
    }
    if (key == 0 && (protection != 0 || lease_s != 0 || !has_key)) {
        return error_set(&run->error, -EINVAL, "protection and a lease need an M_Key");
    }
    if (protection > MAX_PROTECTION || lease_s > UINT16_MAX ||
        (lease_s > 0 && lease_s < MIN_LEASE_S)) {
        return error_set(
            &run->error, -EINVAL,
            "protection is from 0 to %d, and a lease is 0 (for ever) or from %d to %d seconds",
            MAX_PROTECTION, MIN_LEASE_S, UINT16_MAX);
    }
    secrets->sets_m_key = true;
    secrets->m_key = key;
    secrets->m_key_protection = (uint8_t)protection;
    secrets->m_key_lease_s = (uint16_t)lease_s;
    /* Ports that are away, or that the master has yet to reach, still have the old one. */
    fabric_add_old_key(&run->next, old);
    table_remove(&run->next.old_keys, key);
    return 0;
}

static int set_keys(struct command_run *run)
{
    uint64_t key = 0;
    if (command_flag(run, "forget")) {
        table_free(run->next.old_keys);
        run->next.old_keys = NULL;
    }
    if (take(run, "sm_key", &key)) {
        fabric_edit_secrets(&run->next)->sm_key = key;
    }
    if (take(run, "try", &key)) {
        fabric_add_old_key(&run->next, key);
    }
    if (set_m_key(run) < 0) {
        return -EINVAL;
    }
    if (table_count(run->next.old_keys) > MAX(MAX_OLD_KEYS, table_count(run->state.old_keys))) {
        return error_set(&run->error, -E2BIG,
                         "there are %d other M_Keys already: drop them with --forget",
                         MAX_OLD_KEYS);
    }
    if (fabric_orders(&run->state)->mode == FABRIC_SHADOW) {
        fabric_edit_orders(&run->next)->needs_scouting = true;
    }
    edit_add_event(run, "keys", 0, "%s", edit_describe(run).text);
    run->result = describe(&run->next);
    return 0;
}

const struct command keys_commands[] = {
    {"keys show", "Say which keys there are, and never what they are", NULL, COMMAND_QUERY,
     RIGHT_READ, show_keys, COMMAND_DEFAULT},
    {"keys set", "Change the M_Key or the SM_Key",
     ARGUMENTS({"m_key", ARG_KEY, ARG_OPTION, "FILE", "Give every port this M_Key"},
               {"protection", ARG_NUMBER, ARG_OPTION, "N",
                "0 to 3: how much a port refuses to a wrong key"},
               {"lease", ARG_NUMBER, ARG_OPTION, "SECONDS",
                "How long a port stays protected without us; 0 is for ever"},
               {"no_m_key", ARG_FLAG, .help = "Remove the M_Key from every port"},
               {"try", ARG_KEY, ARG_OPTION, "FILE", "Try this M_Key too, and write it nowhere"},
               {"forget", ARG_FLAG, .help = "Stop trying earlier M_Keys"},
               {"sm_key", ARG_KEY, ARG_OPTION, "FILE", "The key that managers show each other"}),
     COMMAND_EDIT, RIGHT_ADMIN, set_keys, COMMAND_DEFAULT,
     .details = "Each FILE holds one 64-bit number.\n"},
    {0},
};

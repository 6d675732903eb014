#include "sm/m_key.h"

#include "fabric/guard.h"
#include "fabric/keys.h"

enum { MAX_OWN_KEYS = 4 };

uint64_t m_key_owner(const struct fabric *fabric, uint64_t guid, uint64_t node_guid,
                     unsigned number)
{
    const struct fabric_port *holder = fabric_port_of(fabric, guid);
    return holder == NULL || (holder->node_guid == node_guid && holder->number == number) ? guid
                                                                                          : 0;
}

static uint64_t recorded_key(const struct fabric *fabric, uint64_t owner)
{
    const struct fabric_port *port = fabric_port_of(fabric, owner);
    return port != NULL ? port->info.m_key : 0;
}

/* The port's own key, if it has been given one or is about to be. */
static uint64_t given_key(const struct fabric *fabric, uint64_t owner)
{
    bool has_one =
        fabric_guard(fabric)->gives_keys || table_get(fabric->port_m_keys, owner) != NULL;
    return owner != 0 && has_one && fabric_shared_m_key(fabric) == 0 ? guard_port_key(fabric, owner)
                                                                     : 0;
}

uint64_t m_key_likeliest(const struct fabric *fabric, uint64_t owner)
{
    uint64_t key = recorded_key(fabric, owner);
    return key != 0 ? key : given_key(fabric, owner);
}

bool m_key_guards_gets(const struct fabric *fabric, const struct fabric_port *port)
{
    return fabric_guard(fabric)->protection >= FABRIC_REFUSES_GETS ||
           (port != NULL && fabric_end_port(port)->info.m_key_protection >= FABRIC_REFUSES_GETS);
}

uint64_t m_key_if_shared(const struct fabric *fabric, uint64_t m_key)
{
    return m_key == fabric_shared_m_key(fabric) || table_get(fabric->old_keys, m_key) != NULL
               ? m_key
               : 0;
}

void m_key_choose(const struct fabric *fabric, const struct fabric_port *subject,
                  struct request *request)
{
    const struct fabric_port *port = fabric_end_port(subject);
    const struct operation *operation = request->operation;
    bool shows_key = operation->attribute == UMAD_SM_ATTR_PORT_INFO && subject == port;
    if (operation->method != UMAD_METHOD_SET && !shows_key && !m_key_guards_gets(fabric, port)) {
        request->m_key = m_key_if_shared(fabric, port->info.m_key);
        return;
    }
    request->key_owner = m_key_owner(fabric, port->guid, port->node_guid, port->number);
    request->m_key =
        port->info.m_key != 0 ? port->info.m_key : given_key(fabric, request->key_owner);
}

static size_t count_shared_keys(const struct fabric *fabric, const struct sm_config *config)
{
    return (fabric_shared_m_key(fabric) != 0) + (config->m_key != 0) +
           table_count(fabric->old_keys);
}

static uint64_t nth_shared_key(const struct fabric *fabric, const struct sm_config *config,
                               size_t n)
{
    if (fabric_shared_m_key(fabric) != 0 && n-- == 0) {
        return fabric_shared_m_key(fabric);
    }
    if (config->m_key != 0 && n-- == 0) {
        return config->m_key;
    }
    TABLE_FOREACH (struct fabric_old_key, old, fabric->old_keys) {
        if (n-- == 0) {
            return old->m_key;
        }
    }
    return 0;
}

/* A state from a backup, or a degraded master's, may lack the port's first key or its latest. */
static size_t list_own_keys(const struct fabric *fabric, uint64_t owner,
                            uint64_t keys[MAX_OWN_KEYS])
{
    const struct fabric_port_m_key *row = table_get(fabric->port_m_keys, owner);
    uint64_t key = owner != 0 ? guard_port_key(fabric, owner) : 0;
    if (key == 0) {
        return 0;
    }
    const uint64_t all[MAX_OWN_KEYS] = {key, row != NULL ? row->old_m_key : 0,
                                        guard_derive_key(fabric_guard(fabric), owner, key),
                                        guard_derive_key(fabric_guard(fabric), owner, 0)};
    size_t count = 0;
    for (size_t i = 0; i < MAX_OWN_KEYS; i++) {
        bool is_new = all[i] != 0;
        for (size_t j = 0; j < count; j++) {
            is_new &= keys[j] != all[i];
        }
        keys[count] = all[i];
        count += is_new;
    }
    return count;
}

uint64_t m_key_for_retry(const struct fabric *fabric, const struct sm_config *config,
                         uint64_t owner, size_t n)
{
    /* A Set with a wrong key raises a trap, so keys are guessed only if Gets cannot find them. */
    uint64_t own[MAX_OWN_KEYS] = {given_key(fabric, owner)};
    size_t n_own = m_key_guards_gets(fabric, NULL) && fabric_shared_m_key(fabric) == 0
                       ? list_own_keys(fabric, owner, own)
                       : own[0] != 0;
    n %= MAX(n_own + count_shared_keys(fabric, config), 1);
    return n < n_own ? own[n] : nth_shared_key(fabric, config, n - n_own);
}

uint64_t m_key_guess(const struct fabric *fabric, const struct sm_config *config, uint64_t owner,
                     size_t n)
{
    uint64_t own[MAX_OWN_KEYS];
    size_t n_shared = count_shared_keys(fabric, config);
    if (n < n_shared) {
        return nth_shared_key(fabric, config, n);
    }
    return n - n_shared < list_own_keys(fabric, owner, own) ? own[n - n_shared] : 0;
}

static void put_key(struct mad_port_info *info, uint64_t key, uint8_t protection, uint16_t lease_s)
{
    info->m_key = key;
    info->m_key_protection = protection;
    info->m_key_lease_s = lease_s;
}

static bool is_own_key(const struct fabric *fabric, uint64_t guid, uint64_t key)
{
    uint64_t own[MAX_OWN_KEYS];
    for (size_t i = key != 0 ? list_own_keys(fabric, guid, own) : 0; i-- > 0;) {
        if (own[i] == key) {
            return true;
        }
    }
    return false;
}

static bool is_running(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_port *port = fabric_port_of(fabric, guid);
    return port != NULL && (port->number == 0 || port->info.state == MAD_PORT_ACTIVE);
}

void m_key_want(const struct fabric *fabric, uint64_t guid, bool degraded,
                struct mad_port_info *info)
{
    const struct fabric_secrets *secrets = table_get(fabric->secrets, 0);
    const struct fabric_guard *guard = fabric_guard(fabric);
    const struct fabric_port_m_key *row = table_get(fabric->port_m_keys, guid);
    if (fabric_shared_m_key(fabric) != 0) {
        put_key(info, secrets->m_key, secrets->m_key_protection, secrets->m_key_lease_s);
    } else if (degraded && info->m_key != 0 && info->m_key_protection != 0) {
        return;
    } else if (guard->gives_keys && row != NULL) {
        /* One that ignores keys is tried again when its link next comes up. */
        if (!row->is_ignored || info->m_key != 0 || !is_running(fabric, guid)) {
            put_key(info, row->m_key, guard->protection, guard->lease_s);
        }
    } else if ((secrets != NULL && secrets->sets_m_key) ||
               (!degraded && is_own_key(fabric, guid, info->m_key))) {
        put_key(info, 0, 0, 0);
    }
}

void m_key_note_set(struct fabric *draft, bool degraded, struct fabric_port *port)
{
    const struct fabric_port_m_key *row = table_get(draft->port_m_keys, port->guid);
    bool is_ignored = port->info.m_key == 0 && port->info.m_key_protection == 0;
    if (fabric_guard(draft)->gives_keys && row != NULL && row->is_ignored != is_ignored) {
        ((struct fabric_port_m_key *)table_edit(&draft->port_m_keys, port->guid))->is_ignored =
            is_ignored;
    }
    m_key_want(draft, port->guid, degraded, &port->info); /* The answer hides a new key. */
}

unsigned m_key_lease_s(const struct fabric *fabric)
{
    const struct fabric_secrets *secrets = table_get(fabric->secrets, 0);
    return fabric_shared_m_key(fabric) != 0   ? secrets->m_key_lease_s
           : fabric_guard(fabric)->gives_keys ? fabric_guard(fabric)->lease_s
                                              : 0;
}

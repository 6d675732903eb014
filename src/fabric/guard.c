#include "fabric/guard.h"

#include <endian.h>
#include <gnutls/crypto.h>
#include <stdlib.h>

#include "fabric/isolation.h"
#include "fabric/keys.h"

static const struct fabric_guard defaults = {.lease_s = GUARD_LEASE_S,
                                             .protection = GUARD_PROTECTION};

const struct fabric_guard *fabric_guard(const struct fabric *fabric)
{
    const struct fabric_guard *guard = table_get(fabric->guard, 0);
    return guard != NULL ? guard : &defaults;
}

static void draw_seed(struct fabric_guard *guard)
{
    if (gnutls_rnd(GNUTLS_RND_KEY, guard->seed, sizeof(guard->seed)) < 0) {
        abort(); /* Like running out of memory: a standby does better than a guessable key. */
    }
}

struct fabric_guard *fabric_edit_guard(struct fabric *fabric)
{
    struct fabric_guard *guard = table_edit(&fabric->guard, 0);
    if (guard == NULL) {
        guard = table_put(&fabric->guard, 0, row_new(sizeof(*guard)));
        guard->lease_s = defaults.lease_s;
        guard->protection = defaults.protection;
        draw_seed(guard);
    }
    return guard;
}

uint64_t guard_keyless_manager(const struct fabric *fabric)
{
    TABLE_FOREACH (struct fabric_allowed_manager, manager, fabric->allowed_managers) {
        if (manager->until_stopped && !manager->has_keys) {
            return manager->guid;
        }
    }
    return 0;
}

static bool is_in_shadow(const struct fabric *fabric)
{
    return fabric_orders(fabric)->mode != FABRIC_COMPETING;
}

enum guard_state guard_state(const struct fabric *fabric)
{
    const struct fabric_guard *guard = fabric_guard(fabric);
    if (fabric_format(fabric) < GUARD_FORMAT) {
        return isolation_exists(fabric) ? GUARD_OLD_FORMAT : GUARD_OPEN;
    }
    return !guard->isolates                     ? GUARD_OPEN
           : guard->choice == GUARD_TURNED_OFF  ? GUARD_OFF
           : is_in_shadow(fabric)               ? GUARD_IN_SHADOW
           : fabric_shared_m_key(fabric) != 0   ? GUARD_SHARED_KEY
           : guard_keyless_manager(fabric) != 0 ? GUARD_WAITING
           : guard->protection == 0             ? GUARD_LEVEL_0
                                                : GUARD_ON;
}

static const struct {
    const char *name, *text;
} states[] = {
    [GUARD_OPEN] = {"open", "the fabric needs no guard: no two hosts are kept apart"},
    [GUARD_OLD_FORMAT] = {"old_format",
                          "the fabric is unguarded: stored format 1 has no room for the keys"},
    [GUARD_OFF] = {"off", "the fabric is unguarded: an operator has turned the guard off"},
    [GUARD_IN_SHADOW] = {"shadow", "the cluster does not guard the fabric in shadow mode"},
    [GUARD_SHARED_KEY] = {"shared_key", "the fabric is unguarded: all ports have one M_Key, which "
                                        "any host can read on its own adapter"},
    [GUARD_WAITING] = {"waiting", "the fabric is unguarded: the former master stands by, and "
                                  "M_Keys would lock it out"},
    [GUARD_LEVEL_0] = {"level_0", "the fabric is unguarded: at protection level 0 a port shows "
                                  "its M_Key to anybody"},
    [GUARD_ON] = {"on", "the fabric is guarded: every port gets an M_Key of its own"},
};

const char *guard_state_name(enum guard_state state)
{
    return states[state].name;
}

const char *guard_state_text(enum guard_state state)
{
    return states[state].text;
}

bool guard_wants_keys(const struct fabric *fabric)
{
    const struct fabric_guard *guard = fabric_guard(fabric);
    return fabric_shared_m_key(fabric) == 0 && guard_keyless_manager(fabric) == 0 &&
           (guard->choice == GUARD_KEEP_KEYS || guard_screens_managers(fabric));
}

bool guard_screens_managers(const struct fabric *fabric)
{
    const struct fabric_guard *guard = fabric_guard(fabric);
    return guard->isolates && guard->choice != GUARD_TURNED_OFF &&
           fabric_orders(fabric)->mode == FABRIC_COMPETING;
}

bool fabric_allows_manager(const struct fabric *fabric, uint64_t port_guid)
{
    return !guard_screens_managers(fabric) ||
           table_get(fabric->allowed_managers, port_guid) != NULL;
}

struct fabric_allowed_manager *fabric_edit_allowed(struct fabric *fabric, uint64_t port_guid)
{
    struct fabric_allowed_manager *manager =
        table_obtain(&fabric->allowed_managers, port_guid, sizeof(*manager));
    manager->guid = port_guid;
    return manager;
}

void guard_allow_until_stopped(struct fabric *fabric, uint64_t port_guid)
{
    struct fabric_allowed_manager *manager = fabric_edit_allowed(fabric, port_guid);
    manager->until_stopped = true;
    manager->has_keys =
        fabric_guard(fabric)->choice == GUARD_KEEP_KEYS && fabric_shared_m_key(fabric) == 0;
}

uint64_t guard_derive_key(const struct fabric_guard *guard, uint64_t port_guid, uint64_t exposed)
{
    uint64_t text[] = {htobe64(port_guid), htobe64(exposed)};
    uint64_t digest[4];
    if (gnutls_hmac_fast(GNUTLS_MAC_SHA256, guard->seed, sizeof(guard->seed), text, sizeof(text),
                         digest) < 0) {
        abort();
    }
    return MAX(be64toh(digest[0]), 1);
}

uint64_t guard_port_key(const struct fabric *fabric, uint64_t port_guid)
{
    const struct fabric_port_m_key *row = table_get(fabric->port_m_keys, port_guid);
    return row != NULL             ? row->m_key
           : fabric->guard != NULL ? guard_derive_key(fabric_guard(fabric), port_guid, 0)
                                   : 0;
}

void guard_put_port_key(struct fabric *fabric, uint64_t port_guid, uint64_t m_key)
{
    const struct fabric_port_m_key *old = table_get(fabric->port_m_keys, port_guid);
    if (old == NULL || old->m_key != m_key) {
        struct fabric_port_m_key *row = row_new(sizeof(*row));
        row->guid = port_guid;
        row->m_key = m_key;
        row->old_m_key = old != NULL ? old->m_key : 0;
        table_put(&fabric->port_m_keys, port_guid, row);
    }
}

void guard_rotate_keys(struct fabric *fabric)
{
    struct table *old = table_share(fabric->port_m_keys);
    draw_seed(fabric_edit_guard(fabric));
    TABLE_FOREACH (struct fabric_port_m_key, row, old) {
        guard_put_port_key(fabric, row->guid, guard_derive_key(fabric_guard(fabric), row->guid, 0));
    }
    table_free(old);
}

void guard_put_neighbour(struct fabric *fabric, uint64_t near_guid, unsigned near_port,
                         uint64_t far_guid)
{
    uint64_t id = fabric_port_key(near_guid, near_port);
    const struct fabric_neighbour *old = table_get(fabric->neighbours, id);
    if (old == NULL || old->guid != far_guid) {
        struct fabric_neighbour *row = table_add(&fabric->neighbours, id, sizeof(*row));
        row->guid = far_guid;
    }
}

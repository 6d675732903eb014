#include "fabric/keys.h"

struct fabric_secrets *fabric_edit_secrets(struct fabric *fabric)
{
    struct fabric_secrets *secrets = table_edit(&fabric->secrets, 0);
    if (secrets == NULL) {
        secrets = table_put(&fabric->secrets, 0, row_new(sizeof(*secrets)));
        secrets->sm_key = FABRIC_DEFAULT_SM_KEY;
    }
    return secrets;
}

uint64_t fabric_sm_key(const struct fabric *fabric)
{
    const struct fabric_secrets *secrets = table_get(fabric->secrets, 0);
    return secrets != NULL ? secrets->sm_key : FABRIC_DEFAULT_SM_KEY;
}

void fabric_add_old_key(struct fabric *fabric, uint64_t m_key)
{
    if (m_key != 0) {
        table_add(&fabric->old_keys, m_key, sizeof(struct fabric_old_key));
    }
}

uint64_t fabric_shared_m_key(const struct fabric *fabric)
{
    const struct fabric_secrets *secrets = table_get(fabric->secrets, 0);
    return secrets != NULL && secrets->sets_m_key ? secrets->m_key : 0;
}

void fabric_share_m_key(struct fabric *fabric, uint64_t m_key, uint64_t protection,
                        uint64_t lease_s)
{
    /* Ports that are away, or that the master has yet to reach, still have the old one. */
    fabric_add_old_key(fabric, fabric_shared_m_key(fabric));
    table_remove(&fabric->old_keys, m_key);
    struct fabric_secrets *secrets = fabric_edit_secrets(fabric);
    secrets->sets_m_key = true;
    secrets->m_key = m_key;
    secrets->m_key_protection = (uint8_t)protection;
    secrets->m_key_lease_s = (uint16_t)lease_s;
}

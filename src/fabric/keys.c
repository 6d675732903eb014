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
        struct fabric_old_key *row = table_put(&fabric->old_keys, m_key, row_new(sizeof(*row)));
        row->m_key = m_key;
    }
}

/* Rows of the replicated state (fabric/fabric.h): the SM_Key and M_Keys. */
#ifndef QSM_FABRIC_KEYS_H
#define QSM_FABRIC_KEYS_H

#include "fabric/fabric.h"

/* OpenSM's default, which it demands of every other manager. */
#define FABRIC_DEFAULT_SM_KEY UINT64_C(1)

/* One row, with key 0. Without it, ports' M_Keys are left as they are. Never shown or logged. */
struct fabric_secrets {
    uint64_t id;
    uint64_t sm_key;
    uint64_t m_key; /* With the next two, what every end port should have. */
    uint16_t m_key_lease_s;
    uint8_t m_key_protection;
    uint8_t sets_m_key; /* Without this, those three mean nothing. */
};

/* An M_Key that some port may still have, and so is tried on one that does not answer. Keyed by it.
 */
struct fabric_old_key {
    uint64_t m_key;
};

/* Returns the row, adding one with the default SM_Key if need be. */
struct fabric_secrets *fabric_edit_secrets(struct fabric *fabric);
uint64_t fabric_sm_key(const struct fabric *fabric);
void fabric_add_old_key(struct fabric *fabric, uint64_t m_key);

#endif

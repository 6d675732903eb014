/* Rows of the replicated state (fabric/fabric.h): the SM_Key and M_Keys. */
#ifndef QSM_FABRIC_KEYS_H
#define QSM_FABRIC_KEYS_H

#include "fabric/fabric.h"

/* OpenSM's default, which it demands of every other manager. */
#define FABRIC_DEFAULT_SM_KEY UINT64_C(1)

/* M_KeyProtectBits. Level 1 hides the key from a Get that lacks it. */
enum { FABRIC_REFUSES_GETS = 2, FABRIC_MAX_PROTECTION = 3 };

/* What an operator has set. One row, with key 0. Never shown or logged. */
struct fabric_secrets {
    uint64_t id;
    uint64_t sm_key;
    uint64_t m_key; /* With the next two, what every end port should have. */
    uint16_t m_key_lease_s;
    uint8_t m_key_protection;
    uint8_t sets_m_key; /* Without this, those three mean nothing. */
};

/* An M_Key that any port may still have, and so is tried on one that does not answer. Keyed by it.
 */
struct fabric_old_key {
    uint64_t m_key;
};

/* Returns the row, adding one with the default SM_Key if need be. */
struct fabric_secrets *fabric_edit_secrets(struct fabric *fabric);
uint64_t fabric_sm_key(const struct fabric *fabric);
void fabric_add_old_key(struct fabric *fabric, uint64_t m_key);

/* The M_Key that an operator has given all ports, or zero. It outranks those of fabric/guard.h. */
uint64_t fabric_shared_m_key(const struct fabric *fabric);
/* Sets it, or with zero has it removed. The one before is still tried. */
void fabric_share_m_key(struct fabric *fabric, uint64_t m_key, uint64_t protection,
                        uint64_t lease_s);

#endif

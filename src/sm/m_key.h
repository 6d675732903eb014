/*
 * Which M_Key goes in an SMP (IBA 14.2.4).
 *
 * A host can read whatever reaches its adapter, so a port's own key (fabric/guard.h) goes only to
 * that port: after it has said who it is, and if no other port has that GUID. Up to protection
 * level 1 a Get needs no key, and so carries none.
 *
 * A wrong key looks like a loss. So a request starts with the key that its port is recorded to
 * have, and its retries take turns with the others that this port might have. That is also what
 * makes a change of key safe: it is committed first, and the old one stays among those tried.
 */
#ifndef QSM_SM_M_KEY_H
#define QSM_SM_M_KEY_H

#include "sm/sm.h"

/* The GUID whose keys may be sent to the port that has 'guid' at that place, or zero if it is
 * another port's. */
uint64_t m_key_owner(const struct fabric *fabric, uint64_t guid, uint64_t node_guid,
                     unsigned number);

/* The key that the end port with that GUID most likely has. Zero if nothing is known. */
uint64_t m_key_likeliest(const struct fabric *fabric, uint64_t owner);

/* Whether a port, which may be NULL, may be silent to a Get without its own key. */
bool m_key_guards_gets(const struct fabric *fabric, const struct fabric_port *port);

/* The port's key if it is one that all ports have or had, and otherwise zero. */
uint64_t m_key_if_shared(const struct fabric *fabric, uint64_t m_key);

/* Sets 'm_key' and 'key_owner' in a request for that port. */
void m_key_choose(const struct fabric *fabric, const struct fabric_port *subject,
                  struct request *request);

/* The 'n'th key for a retry, going round. With no 'owner', only keys that any port may have. */
uint64_t m_key_for_retry(const struct fabric *fabric, const struct sm_config *config,
                         uint64_t owner, size_t n);

/* The 'n'th of all keys that a port may have which hides its own. Zero after the last. */
uint64_t m_key_guess(const struct fabric *fabric, const struct sm_config *config, uint64_t owner,
                     size_t n);

static inline bool m_key_is_hidden(const struct mad_port_info *info)
{
    return info->m_key_protection == 1 && info->m_key == 0;
}

/* Changes the key, protection and lease in an end port's 'info' to what they should be. A degraded
 * master may have missed a change, so it leaves a port's own key as it is. */
void m_key_want(const struct fabric *fabric, uint64_t guid, bool degraded,
                struct mad_port_info *info);

/* Takes a port whose 'info' is its answer to a Set of what was wanted. */
void m_key_note_set(struct fabric *draft, bool degraded, struct fabric_port *port);

/* The lease that ports are given, or zero. */
unsigned m_key_lease_s(const struct fabric *fabric);

#endif

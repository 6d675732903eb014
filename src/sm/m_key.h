/*
 * Which M_Key goes in an SMP (IBA 14.2.4).
 *
 * A wrong key looks like a loss. So a request starts with the key that its port is recorded to
 * have, and its retries take turns with every other key that some port might have. That is also
 * what makes a change of key safe: it is committed first, and the old one stays among those that
 * are tried.
 */
#ifndef QSM_SM_M_KEY_H
#define QSM_SM_M_KEY_H

#include "sm/sm.h"

/* The keys that are worth trying are numbered from 0, the likeliest first. */
size_t m_key_count(const struct fabric *fabric, const struct sm_config *config);
/* Any number will do, since they go round. Returns zero if there is none. */
uint64_t m_key_nth(const struct fabric *fabric, const struct sm_config *config, size_t n);

/* The key that a port had when it was read, which on a switch is port 0's. Zero if 'port' is NULL.
 */
uint64_t m_key_recorded(const struct fabric_port *port);

/* Puts in 'info' the key, protection and lease that end ports should have, if that is ours to say.
 */
void m_key_want(const struct fabric *fabric, struct mad_port_info *info);

/* If no operator has said anything of M_Keys, and most end ports have the same one and none has
 * another, makes it the wanted one. Otherwise each port would be open after its next reboot. */
void m_key_adopt(struct fabric *draft, uint64_t now_s);

#endif

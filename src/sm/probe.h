/*
 * Finds out which hosts can be told of a new master gently (announce.h). Firmware may raise no
 * event for an empty P_Key slot, and Linux sends nothing when it gets one. But it asks for
 * ClassPortInfo a second after ClientReregister, at whatever address it has by then. So a host
 * gets:
 *
 *   at 0 s     ClientReregister
 *   at 0.4 s   the LID of a standby as its MasterSMLID, and a mark
 *   by 1.3 s   our own LID again, and another mark
 *
 * If the standby is asked for ClassPortInfo in between, the host has noticed. One that has not goes
 * on asking us, so neither kind is ever without an SA. Each round takes a few hundred hosts, and is
 * cut short if anything else needs the master.
 */
#ifndef QSM_SM_PROBE_H
#define QSM_SM_PROBE_H

#include "sm/round.h"

/* Lists the hosts of which nothing is known. 'witness_guid' is the port of the standby. */
void probe_start(struct master *master, uint64_t witness_guid);
void probe_close(struct master *master);
bool probe_is_busy(const struct master *master);
/* When it needs a round, or NEVER. */
uint64_t probe_due_us(const struct master *master);

/* Before a round's survey: takes the next hosts, which the install then gives ClientReregister. */
void probe_begin_round(struct master *master, uint64_t now_us);

/* After its install. Returns when to call again at the latest, or zero once the round may end. */
uint64_t probe_step(struct master *master, uint64_t now_us);

/* The host has asked a standby. Returns whether it is being probed. */
bool probe_take_report(struct master *master, uint64_t port_guid, bool asked_class_port_info);

#endif

/*
 * The setting floating_lid: a successor swaps LIDs with its predecessor, so that the master's
 * address stays the same. Hosts keep their paths, so nobody may be sending data to a member's port.
 */
#ifndef QSM_FABRIC_FLOATING_H
#define QSM_FABRIC_FLOATING_H

#include "base/error.h"
#include "fabric/fabric.h"

/* Returns -EBUSY, and says why, if the members' LIDs must keep still whatever the setting is. */
int fabric_check_floating(const struct fabric *fabric, struct error *why);

/* Whether the setting is on, and nothing stands in its way. */
bool fabric_is_floating(const struct fabric *fabric);

/* Moves the members' LIDs into one block of the forwarding tables, if there is room: into the
 * master's, or else with 'may_move_master' into the lowest. No other LID moves. */
void fabric_gather_members(struct fabric *fabric, bool may_move_master);

#endif

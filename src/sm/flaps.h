/*
 * Links that keep dropping. Each drop moves routes, so after a few in a short time the link is put
 * in quarantine: it is left in Init, and treated as absent, until its time is up or an operator
 * releases it. A quarantine's end is replicated. Drops are counted by each master afresh.
 */
#ifndef QSM_SM_FLAPS_H
#define QSM_SM_FLAPS_H

#include "sm/round.h"

/* The link at a port of the draft has dropped. May edit the draft's rules. */
void flaps_note_drop(struct master *master, const struct fabric_port *port);

/* Whether the survey should not even look through a port. It looks through one in quarantine now
 * and then, to see whether that has become the only way to a switch. */
bool flaps_is_ruled_out(const struct master *master, const struct fabric_port *port);

/* Whether the link from 'port' to the node that answered through it is in quarantine. */
bool flaps_holds_back(struct master *master, const struct fabric_port *port,
                      const struct mad_node_info *far);

void flaps_release(struct master *master, uint64_t node_guid, unsigned number);

/* As a round begins: ends the quarantines whose time is up, and has every port with a rule read. */
void flaps_review(struct master *master);

#endif

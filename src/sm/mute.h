/*
 * Switches that have stopped answering SMPs, but still forward.
 *
 * A link that has stayed Active shows that the switch behind it has not rebooted, so it has the
 * tables that it was given. If it has hosts, it stays in the fabric, and they keep their routes.
 * It is dropped, and routed around, once its old tables could harm anybody else. The alarm that
 * names it is also what tells a successor not to wait for it.
 */
#ifndef QSM_SM_MUTE_H
#define QSM_SM_MUTE_H

#include "sm/round.h"

/* Whether the switch was kept though mute, as the round began. */
bool mute_is_known(const struct round *round, uint64_t guid);

/* The switch that the port led to, or zero. If nothing answers there, mute_keep() raises the alarm:
 * one for a switch that is mute, in place of one for each of its neighbours. */
uint64_t mute_switch_behind(const struct round *round, const struct fabric_port *port);

/* After the survey: lists in the round's 'mutes' those that stay, and leaves them to be read. */
void mute_keep(struct master *master);

/* Whether all of them can stay in 'planned'. If not, the draft is again the survey's, and the
 * next plan leaves out those that cannot. */
bool mute_review(struct master *master, const struct fabric *planned);

#endif

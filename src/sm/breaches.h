/* Reports P_Key tables that are not, or may not be, as the policy has them. */
#ifndef QSM_SM_BREACHES_H
#define QSM_SM_BREACHES_H

#include "sm/round.h"

/* A phase of the installation: reports the tables that somebody else has changed behind a switch.
 */
void breaches_report_alterations(struct device *device);

/* Call as a round is confirmed, once its draft lists only the work that is left. */
void breaches_report(struct master *master);

#endif

/* qsmctl's commands on routes. */
#ifndef QSM_CTL_ROUTES_H
#define QSM_CTL_ROUTES_H

#include "ctl/ctl.h"

extern const struct ctl_command ctl_routes, ctl_drain, ctl_undrain;

#endif

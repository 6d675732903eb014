/*
 * What another manager has set up that qsm cannot carry on. Shadow mode keeps each as an alarm
 * about the whole fabric, whose text says what a takeover would cost.
 */
#ifndef QSM_FABRIC_OBSTACLES_H
#define QSM_FABRIC_OBSTACLES_H

#include "fabric/alarms.h"

#define OBSTACLE_PLANES "several_planes"
#define OBSTACLE_VIRTUAL_PORTS "virtual_ports"
#define OBSTACLE_ADAPTIVE_ROUTING "adaptive_routing"

bool fabric_is_obstacle(const char *kind);

/* The 'n'th that stands, the worst first, or NULL. */
const struct fabric_alarm *fabric_obstacle(const struct fabric *fabric, size_t n);

#endif

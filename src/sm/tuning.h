/*
 * Writes the fabric's options to its ports: timeouts and thresholds in PortInfo, SL-to-VL maps, and
 * VL arbitration.
 *
 * A port gets them when its link comes up, and when they differ from those that it has acknowledged
 * (struct fabric_tuning). They are never read back and compared, since devices may discard them.
 */
#ifndef QSM_SM_TUNING_H
#define QSM_SM_TUNING_H

#include "sm/round.h"

/* Puts the options into a PortInfo that is about to be set. */
void tuning_want(const struct fabric *draft, const struct fabric_port *port,
                 struct mad_port_info *info);

/* The most lanes that the options allow a port, as a code of OperationalVLs. */
unsigned tuning_lane_limit(const struct fabric *draft, const struct fabric_port *port);

bool tuning_has_map(const struct fabric_port *port);

/* Phases of the install (sm/install.h), in their order. */
void tuning_read_samples(struct device *device);
void tuning_write(struct device *device);
void tuning_record(struct device *device);

#endif

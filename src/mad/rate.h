/* Link speeds and rate codes. Codes are not in order of speed, so compare in Mb/s. */
#ifndef QSM_MAD_RATE_H
#define QSM_MAD_RATE_H

#include "mad/smp.h"

/* The speed of a port's link, or 0 if its width or speed is no known one. 'capabilities' is the
 * port's own mad_capabilities(), or port 0's on a switch: they say which fields mean anything. */
uint32_t mad_link_mbps(const struct mad_port_info *info, uint64_t capabilities);

/* The speed that a rate code stands for, or 0 if it is no rate. */
uint32_t mad_rate_mbps(unsigned code);

/* The code of the fastest rate that is not above 'mbps', or of the slowest rate of all. */
uint8_t mad_rate_code(uint32_t mbps);

/* The size that an MTU code stands for, or 0 if it is no MTU. */
unsigned mad_mtu_bytes(unsigned code);

#endif

/*
 * The performance management class (IBA 16.1): where each counter of a port lies in the three
 * attributes that hold them. Requests go to QP 1, by LID; a switch answers at that of its port 0.
 */
#ifndef QSM_MAD_PERFORMANCE_H
#define QSM_MAD_PERFORMANCE_H

#include "mad/mad.h"

enum {
    MAD_PM_DATA_BYTE = 64,    /* Where the attribute begins in the packet. */
    MAD_PM_PORT_BYTE = 1,     /* In each attribute. */
    MAD_PM_ALL_PORTS = 0xFF,  /* A switch then gives sums, which stop at their maximum too. */
    MAD_PM_WORD_BYTES = 4,    /* Data is counted in these. */
    MAD_PM_SELECT_BIT = 16,   /* A Set clears the counters that these 16 bits select, */
    MAD_PM_SELECT2_BIT = 144, /* and in PortCounters these 8. */
};

enum mad_pm_attribute {
    MAD_PM_COUNTERS = 0x12,
    MAD_PM_EXTENDED = 0x1D,
    MAD_PM_EXTENDED_SPEEDS = 0x1F,
};

/* ClassPortInfo's CapabilityMask, with CapabilityMask2 above it. */
enum mad_pm_capability {
    MAD_PM_CAN_SUM = 0x0100,
    MAD_PM_HAS_EXTENDED = 0x0200,
    MAD_PM_HAS_EXTENDED_DATA = 0x0400, /* Without the counts of unicast and multicast. */
    MAD_PM_HAS_WAIT = 0x1000,
    MAD_PM_HAS_REED_SOLOMON = 0x4000,
    MAD_PM_HAS_QP1_DROPPED = 0x8000,
    MAD_PM_HAS_EXTENDED_ERRORS = 0x2 << 16,
};

/* Those of PortCounters come first, in the order of the bits that select them. */
enum mad_counter {
    MAD_SYMBOL_ERRORS,
    MAD_LINK_RECOVERIES,
    MAD_LINK_DOWNED,
    MAD_RECEIVE_ERRORS,
    MAD_REMOTE_ERRORS,
    MAD_RELAY_ERRORS,
    MAD_TRANSMIT_DISCARDS,
    MAD_TRANSMIT_CONSTRAINTS,
    MAD_RECEIVE_CONSTRAINTS,
    MAD_INTEGRITY_ERRORS,
    MAD_BUFFER_OVERRUNS,
    MAD_VL15_DROPPED,
    MAD_TRANSMIT_DATA,
    MAD_RECEIVE_DATA,
    MAD_TRANSMIT_PACKETS,
    MAD_RECEIVE_PACKETS,
    MAD_TRANSMIT_WAIT,
    MAD_QP1_DROPPED,
    MAD_UNICAST_TRANSMITTED,
    MAD_UNICAST_RECEIVED,
    MAD_MULTICAST_TRANSMITTED,
    MAD_MULTICAST_RECEIVED,
    MAD_CORRECTED_BLOCKS,
    MAD_UNCORRECTABLE_BLOCKS,
    MAD_CORRECTED_SYMBOLS,
    MAD_COUNTERS
};

/* Sets of counters have a bit for each. */
#define MAD_COUNTER(name) (UINT32_C(1) << MAD_##name)

/* For the printer. */
extern const struct mad_layout mad_counters_layout, mad_extended_counters_layout,
    mad_speeds_counters_layout;

/* As infiniband_exporter spells it, such as "symbol_error". */
const char *mad_counter_name(enum mad_counter counter);

/* The counters that a device with those capabilities has in that attribute. */
uint32_t mad_counters_in(enum mad_pm_attribute attribute, uint32_t capabilities);

/* Where a counter stops. It never wraps. */
uint64_t mad_counter_max(enum mad_pm_attribute attribute, enum mad_counter counter);

/* 'data' is the attribute, which must have that counter. Writing stops at the maximum. */
uint64_t mad_counter_get(const uint8_t *data, enum mad_pm_attribute attribute,
                         enum mad_counter counter);
void mad_counter_put(uint8_t *data, enum mad_pm_attribute attribute, enum mad_counter counter,
                     uint64_t value);

#endif

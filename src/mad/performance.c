#include "mad/performance.h"

#include "base/util.h"

/* Zero where an attribute lacks the counter. */
static const struct {
    const char *name;
    uint16_t first_bit, bits; /* In PortCounters. */
    uint8_t extended_byte;    /* Each has 64 bits there, */
    uint8_t speeds_byte;      /* and 32 in the Reed-Solomon form of PortExtendedSpeedsCounters. */
} places[MAD_COUNTERS] = {
    [MAD_SYMBOL_ERRORS] = {"symbol_error", 32, 16, 72, 0},
    [MAD_LINK_RECOVERIES] = {"link_error_recovery", 48, 8, 80, 0},
    [MAD_LINK_DOWNED] = {"link_downed", 56, 8, 88, 0},
    [MAD_RECEIVE_ERRORS] = {"receive_errors", 64, 16, 96, 0},
    [MAD_REMOTE_ERRORS] = {"receive_remote_physical_errors", 80, 16, 104, 0},
    [MAD_RELAY_ERRORS] = {"receive_switch_relay_errors", 96, 16, 112, 0},
    [MAD_TRANSMIT_DISCARDS] = {"transmit_discards", 112, 16, 120, 0},
    [MAD_TRANSMIT_CONSTRAINTS] = {"transmit_constraint_errors", 128, 8, 128, 0},
    [MAD_RECEIVE_CONSTRAINTS] = {"receive_constraint_errors", 136, 8, 136, 0},
    [MAD_INTEGRITY_ERRORS] = {"local_link_integrity_errors", 152, 4, 144, 0},
    [MAD_BUFFER_OVERRUNS] = {"excessive_buffer_overrun_errors", 156, 4, 152, 0},
    [MAD_VL15_DROPPED] = {"vl15_dropped", 176, 16, 160, 0},
    [MAD_TRANSMIT_DATA] = {"transmit_data", 192, 32, 8, 0},
    [MAD_RECEIVE_DATA] = {"receive_data", 224, 32, 16, 0},
    [MAD_TRANSMIT_PACKETS] = {"transmit_packets", 256, 32, 24, 0},
    [MAD_RECEIVE_PACKETS] = {"receive_packets", 288, 32, 32, 0},
    [MAD_TRANSMIT_WAIT] = {"transmit_wait", 320, 32, 168, 0},
    [MAD_QP1_DROPPED] = {"qp1_dropped", 160, 16, 176, 0},
    [MAD_UNICAST_TRANSMITTED] = {"unicast_transmit_packets", 0, 0, 40, 0},
    [MAD_UNICAST_RECEIVED] = {"unicast_receive_packets", 0, 0, 48, 0},
    [MAD_MULTICAST_TRANSMITTED] = {"multicast_transmit_packets", 0, 0, 56, 0},
    [MAD_MULTICAST_RECEIVED] = {"multicast_receive_packets", 0, 0, 64, 0},
    [MAD_CORRECTED_BLOCKS] = {"fec_correctable_blocks", 0, 0, 0, 140},
    [MAD_UNCORRECTABLE_BLOCKS] = {"fec_uncorrectable_blocks", 0, 0, 0, 144},
    [MAD_CORRECTED_SYMBOLS] = {"fec_corrected_symbols", 0, 0, 0, 148},
};

const char *mad_counter_name(enum mad_counter counter)
{
    return places[counter].name;
}

static uint32_t range(enum mad_counter first, enum mad_counter last)
{
    return (UINT32_C(2) << last) - (UINT32_C(1) << first);
}

uint32_t mad_counters_in(enum mad_pm_attribute attribute, uint32_t capabilities)
{
    uint32_t data = range(MAD_TRANSMIT_DATA, MAD_RECEIVE_PACKETS);
    uint32_t errors = range(MAD_SYMBOL_ERRORS, MAD_VL15_DROPPED) |
                      (capabilities & MAD_PM_HAS_WAIT ? MAD_COUNTER(TRANSMIT_WAIT) : 0) |
                      (capabilities & MAD_PM_HAS_QP1_DROPPED ? MAD_COUNTER(QP1_DROPPED) : 0);
    if (attribute == MAD_PM_COUNTERS) {
        return errors | data;
    }
    if (attribute == MAD_PM_EXTENDED_SPEEDS) {
        return capabilities & MAD_PM_HAS_REED_SOLOMON
                   ? range(MAD_CORRECTED_BLOCKS, MAD_CORRECTED_SYMBOLS)
                   : 0;
    }
    if (!(capabilities & (MAD_PM_HAS_EXTENDED | MAD_PM_HAS_EXTENDED_DATA))) {
        return 0;
    }
    return data | (capabilities & MAD_PM_HAS_EXTENDED_ERRORS ? errors : 0) |
           (capabilities & MAD_PM_HAS_EXTENDED
                ? range(MAD_UNICAST_TRANSMITTED, MAD_MULTICAST_RECEIVED)
                : 0);
}

static unsigned first_bit(enum mad_pm_attribute attribute, enum mad_counter counter)
{
    return attribute == MAD_PM_COUNTERS   ? places[counter].first_bit
           : attribute == MAD_PM_EXTENDED ? places[counter].extended_byte * 8U
                                          : places[counter].speeds_byte * 8U;
}

static unsigned width(enum mad_pm_attribute attribute, enum mad_counter counter)
{
    return attribute == MAD_PM_COUNTERS   ? MAX(places[counter].bits, 1)
           : attribute == MAD_PM_EXTENDED ? 64
                                          : 32;
}

uint64_t mad_counter_max(enum mad_pm_attribute attribute, enum mad_counter counter)
{
    return UINT64_MAX >> (64 - width(attribute, counter));
}

uint64_t mad_counter_get(const uint8_t *data, enum mad_pm_attribute attribute,
                         enum mad_counter counter)
{
    return mad_get_bits(data, first_bit(attribute, counter), width(attribute, counter));
}

void mad_counter_put(uint8_t *data, enum mad_pm_attribute attribute, enum mad_counter counter,
                     uint64_t value)
{
    mad_set_bits(data, first_bit(attribute, counter), width(attribute, counter),
                 MIN(value, mad_counter_max(attribute, counter)));
}

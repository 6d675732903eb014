#include "mad/performance.h"

#include "base/util.h"

/* The counter, its two names, its first bit and bits in PortCounters, its byte in
 * PortCountersExtended, and its byte in the Reed-Solomon form of PortExtendedSpeedsCounters. Zero
 * where an attribute lacks it. */
#define PLACES(X)                                                                                  \
    X(SYMBOL_ERRORS, "symbol_error", "SymbolErrorCounter", 32, 16, 72, 0)                          \
    X(LINK_RECOVERIES, "link_error_recovery", "LinkErrorRecoveryCounter", 48, 8, 80, 0)            \
    X(LINK_DOWNED, "link_downed", "LinkDownedCounter", 56, 8, 88, 0)                               \
    X(RECEIVE_ERRORS, "receive_errors", "PortRcvErrors", 64, 16, 96, 0)                            \
    X(REMOTE_ERRORS, "receive_remote_physical_errors", "PortRcvRemotePhysicalErrors", 80, 16, 104, \
      0)                                                                                           \
    X(RELAY_ERRORS, "receive_switch_relay_errors", "PortRcvSwitchRelayErrors", 96, 16, 112, 0)     \
    X(TRANSMIT_DISCARDS, "transmit_discards", "PortXmitDiscards", 112, 16, 120, 0)                 \
    X(TRANSMIT_CONSTRAINTS, "transmit_constraint_errors", "PortXmitConstraintErrors", 128, 8, 128, \
      0)                                                                                           \
    X(RECEIVE_CONSTRAINTS, "receive_constraint_errors", "PortRcvConstraintErrors", 136, 8, 136, 0) \
    X(INTEGRITY_ERRORS, "local_link_integrity_errors", "LocalLinkIntegrityErrors", 152, 4, 144, 0) \
    X(BUFFER_OVERRUNS, "excessive_buffer_overrun_errors", "ExcessiveBufferOverrunErrors", 156, 4,  \
      152, 0)                                                                                      \
    X(VL15_DROPPED, "vl15_dropped", "VL15Dropped", 176, 16, 160, 0)                                \
    X(TRANSMIT_DATA, "transmit_data", "PortXmitData", 192, 32, 8, 0)                               \
    X(RECEIVE_DATA, "receive_data", "PortRcvData", 224, 32, 16, 0)                                 \
    X(TRANSMIT_PACKETS, "transmit_packets", "PortXmitPkts", 256, 32, 24, 0)                        \
    X(RECEIVE_PACKETS, "receive_packets", "PortRcvPkts", 288, 32, 32, 0)                           \
    X(TRANSMIT_WAIT, "transmit_wait", "PortXmitWait", 320, 32, 168, 0)                             \
    X(QP1_DROPPED, "qp1_dropped", "QP1Dropped", 160, 16, 176, 0)                                   \
    X(UNICAST_TRANSMITTED, "unicast_transmit_packets", "PortUnicastXmitPkts", 0, 0, 40, 0)         \
    X(UNICAST_RECEIVED, "unicast_receive_packets", "PortUnicastRcvPkts", 0, 0, 48, 0)              \
    X(MULTICAST_TRANSMITTED, "multicast_transmit_packets", "PortMulticastXmitPkts", 0, 0, 56, 0)   \
    X(MULTICAST_RECEIVED, "multicast_receive_packets", "PortMulticastRcvPkts", 0, 0, 64, 0)        \
    X(CORRECTED_BLOCKS, "fec_correctable_blocks", "PortFECCorrectableBlockCtr", 0, 0, 0, 140)      \
    X(UNCORRECTABLE_BLOCKS, "fec_uncorrectable_blocks", "PortFECUncorrectableBlockCtr", 0, 0, 0,   \
      144)                                                                                         \
    X(CORRECTED_SYMBOLS, "fec_corrected_symbols", "PortFECCorrectedSymbolCtr", 0, 0, 0, 148)

#define PLACE(counter, name, field, ...) [MAD_##counter] = {name, __VA_ARGS__},
static const struct {
    const char *name;
    uint16_t first_bit, bits;
    uint8_t extended_byte, speeds_byte;
} places[MAD_COUNTERS] = {PLACES(PLACE)};

#define FIELD(field, first_bit, bits) \
    {field, first_bit, bits, false, (first_bit) != 0 ? MAD_DEC : MAD_RESERVED},
#define NARROW(counter, name, field, first_bit, bits, ...) FIELD(field, first_bit, bits)
#define WIDE(counter, name, field, first_bit, bits, byte, ...) FIELD(field, (byte)*8, 64)
#define SPEEDS(counter, name, field, first_bit, bits, extended_byte, byte) \
    FIELD(field, (byte)*8, 32)
#define PORT_SELECT FIELD("PortSelect", MAD_PM_PORT_BYTE * 8, 8)

static const struct mad_field narrow[] = {PORT_SELECT PLACES(NARROW)};
static const struct mad_field wide[] = {PORT_SELECT PLACES(WIDE)};
static const struct mad_field speeds[] = {PORT_SELECT PLACES(SPEEDS)};

const struct mad_layout mad_counters_layout = {"PortCounters", 44, ARRAY_SIZE(narrow), narrow};
const struct mad_layout mad_extended_counters_layout = {"PortCountersExtended", 184,
                                                        ARRAY_SIZE(wide), wide};
const struct mad_layout mad_speeds_counters_layout = {"PortExtendedSpeedsCounters", 152,
                                                      ARRAY_SIZE(speeds), speeds};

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

#include "mad/mellanox.h"

enum {
    AR_MODES_BYTE = 3,
    AR_MODES =
        0x01 | 0x10 | 0x20, /* Adaptive routing, fallback routing, and their notifications. */
    AR_HASHES_BYTE = 22,
    AR_HASHES = 0x10 | 0x40 | 0x80, /* Proactive notifications, weighted and plain hashing. */
    PRIVATE_MODE_BYTE = 3,
};

bool mad_ar_info_is_on(const uint8_t data[MAD_SMP_DATA_SIZE])
{
    return data[AR_MODES_BYTE] & AR_MODES || data[AR_HASHES_BYTE] & AR_HASHES;
}

void mad_ar_info_switch_off(uint8_t data[MAD_SMP_DATA_SIZE])
{
    data[AR_MODES_BYTE] &= ~AR_MODES;
    data[AR_HASHES_BYTE] &= ~AR_HASHES;
}

bool mad_private_lft_is_on(const uint8_t data[MAD_SMP_DATA_SIZE])
{
    return data[PRIVATE_MODE_BYTE] != 0;
}

unsigned mad_virtualization_top(const uint8_t data[MAD_SMP_DATA_SIZE])
{
    return mad_get_bits(data, 32, 1) ? mad_get_bits(data, 16, 16) : 0;
}

unsigned mad_vport_count_up(const uint8_t data[MAD_SMP_DATA_SIZE])
{
    unsigned count = 0;
    for (unsigned i = 1; i < MAD_VPORT_BLOCK_SIZE; i++) {
        count += mad_get_bits(data, i * 4, 4) > MAD_PORT_DOWN;
    }
    return count;
}

/*
 * The few of NVIDIA's (Mellanox's) vendor attributes that qsm reads, each with modifier 0. The
 * layouts are from the public headers of its manager, and have not been compared with a device.
 */
#ifndef QSM_MAD_MELLANOX_H
#define QSM_MAD_MELLANOX_H

#include "mad/smp.h"

enum {
    MAD_VENDOR_MELLANOX = 0x0002C9,
    MAD_ATTR_PRIVATE_LFT_INFO = 0xFF10,
    MAD_ATTR_AR_INFO = 0xFF20,
    MAD_ATTR_VIRTUALIZATION_INFO = 0xFFB0,
    MAD_ATTR_VPORT_STATE = 0xFFB3,
    MAD_VPORT_BLOCK_SIZE = 128,
};

/* ARInfo: whether the switch routes adaptively, around faults by itself, or by a hash. */
bool mad_ar_info_is_on(const uint8_t data[MAD_SMP_DATA_SIZE]);
/* Makes what was read into a Set that ends all of those. */
void mad_ar_info_switch_off(uint8_t data[MAD_SMP_DATA_SIZE]);

bool mad_private_lft_is_on(const uint8_t data[MAD_SMP_DATA_SIZE]);

/* VirtualizationInfo: the highest index in use, or zero while virtual ports are not enabled. */
unsigned mad_virtualization_top(const uint8_t data[MAD_SMP_DATA_SIZE]);

/* The first block of VPortState: how many are not Down. Index 0 is the physical port's own. */
unsigned mad_vport_count_up(const uint8_t data[MAD_SMP_DATA_SIZE]);

#endif

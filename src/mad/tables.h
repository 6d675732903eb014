/* The sizes of a device's tables (IBA 14.2.5), and the details that its traps carry (14.2.5.1). */
#ifndef QSM_MAD_TABLES_H
#define QSM_MAD_TABLES_H

#include "mad/smp.h"

enum {
    MAD_GUID_BLOCK_SIZE = 8,
    MAD_SL_TO_VL_SIZE = 8,   /* Bytes: four bits for each SL. */
    MAD_MFT_BLOCK_SIZE = 32, /* Masks of 16 ports each. */
    MAD_MFT_MASK_PORTS = 16,
    MAD_LID_MULTICAST_MIN = 0xC000,
};

enum mad_notice_type { MAD_NOTICE_URGENT = 1, MAD_NOTICE_SECURITY = 2, MAD_NOTICE_INFO = 4 };

/* Trap 128. */
#define MAD_LINK_TRAP(N, B) N(uint16_t, lid, 0, 16, "LIDAddr", MAD_DEC)
MAD_DECLARE(link_trap, MAD_LINK_TRAP);

/* Trap 144. */
#define MAD_CAPABILITY_TRAP(N, B)                \
    N(uint16_t, lid, 16, 16, "LIDAddr", MAD_DEC) \
    N(uint32_t, capabilities, 48, 32, "CapabilityMask", MAD_HEX)
MAD_DECLARE(capability_trap, MAD_CAPABILITY_TRAP);

/* Trap 256. */
#define MAD_M_KEY_TRAP(N, B)                                    \
    N(uint16_t, lid, 16, 16, "LIDAddr", MAD_DEC)                \
    N(uint16_t, dr_slid, 32, 16, "DRSLID", MAD_HEX)             \
    N(uint8_t, method, 48, 8, "Method", MAD_HEX)                \
    N(uint16_t, attribute, 64, 16, "AttributeID", MAD_HEX)      \
    N(uint32_t, modifier, 80, 32, "AttributeModifier", MAD_HEX) \
    N(uint64_t, m_key, 112, 64, "M_Key", MAD_KEY)               \
    N(uint8_t, is_directed, 184, 1, "DRNotice", MAD_DEC)        \
    N(uint8_t, truncated, 185, 1, "DRPathTruncated", MAD_DEC)   \
    N(uint8_t, hop_count, 186, 6, "DRHopCount", MAD_DEC)        \
    B(return_path, 24, 30, "DRNoticeReturnPath", MAD_HEX)
MAD_DECLARE(m_key_trap, MAD_M_KEY_TRAP);

/* Trap 257. */
#define MAD_P_KEY_TRAP(N, B)                                  \
    N(uint16_t, source_lid, 16, 16, "LIDAddr1", MAD_DEC)      \
    N(uint16_t, destination_lid, 32, 16, "LIDAddr2", MAD_DEC) \
    N(uint32_t, pkey, 48, 32, "Key", MAD_HEX)                 \
    N(uint8_t, sl, 80, 4, "SL", MAD_DEC)                      \
    N(uint32_t, source_qp, 88, 24, "QP1", MAD_DEC)            \
    N(uint32_t, destination_qp, 120, 24, "QP2", MAD_DEC)
MAD_DECLARE(p_key_trap, MAD_P_KEY_TRAP);

#endif

#include "mad/tables.h"

enum { DETAILS_SIZE = 54 };

MAD_DEFINE(link_trap, MAD_LINK_TRAP, "Trap 128", DETAILS_SIZE);
MAD_DEFINE(capability_trap, MAD_CAPABILITY_TRAP, "Trap 144", DETAILS_SIZE);
MAD_DEFINE(m_key_trap, MAD_M_KEY_TRAP, "Trap 256", DETAILS_SIZE);
MAD_DEFINE(p_key_trap, MAD_P_KEY_TRAP, "Trap 257", DETAILS_SIZE);

#include "fabric/lids.h"

unsigned fabric_lid_limit(const struct fabric *fabric)
{
    unsigned limit = MAD_LID_UNICAST_MAX + 1;
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        limit = node->switch_info.linear_cap > 0 ? MIN(limit, node->switch_info.linear_cap) : limit;
    }
    return limit;
}

bool fabric_lids_are_free(const struct fabric *fabric, unsigned first, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (fabric_address_of_lid(fabric, first + i) != NULL) {
            return false;
        }
    }
    return first > fabric_orders(fabric)->virtual_top;
}

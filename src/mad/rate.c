#include "mad/rate.h"

#include "base/util.h"

enum { SLOWEST_RATE = 2, LARGEST_MTU = 5, XDR_LANE_MBPS = 200000 };

static const uint32_t rates_mbps[] = {
    [2] = 2500,    [3] = 10000,   [4] = 30000,   [5] = 5000,    [6] = 20000,    [7] = 40000,
    [8] = 60000,   [9] = 80000,   [10] = 120000, [11] = 14000,  [12] = 56000,   [13] = 112000,
    [14] = 168000, [15] = 25000,  [16] = 100000, [17] = 200000, [18] = 300000,  [19] = 28000,
    [20] = 50000,  [21] = 400000, [22] = 600000, [23] = 800000, [24] = 1200000,
};

#define LOOK_UP(table, code) ((code) < ARRAY_SIZE(table) ? (table)[code] : 0)

uint32_t mad_link_mbps(const struct mad_port_info *info, uint64_t capabilities)
{
    static const uint32_t lanes[] = {[1] = 1, [2] = 4, [4] = 8, [8] = 12, [16] = 2};
    static const uint32_t base_mbps[] = {[1] = 2500, [2] = 5000, [4] = 10000};
    static const uint32_t extended_mbps[] = {[1] = 14000, [2] = 25000, [4] = 50000, [8] = 100000};
    if (capabilities & MAD_CAP2_EXTENDED_SPEEDS2 && info->extended_speeds2 & MAD_XDR_ACTIVE) {
        return LOOK_UP(lanes, info->width_active) * XDR_LANE_MBPS;
    }
    bool extended = capabilities & MAD_CAP_EXTENDED_SPEEDS && info->extended_speed_active != 0;
    return LOOK_UP(lanes, info->width_active) *
           (extended ? LOOK_UP(extended_mbps, info->extended_speed_active)
                     : LOOK_UP(base_mbps, info->speed_active));
}

uint32_t mad_rate_mbps(unsigned code)
{
    return LOOK_UP(rates_mbps, code);
}

uint8_t mad_rate_code(uint32_t mbps)
{
    size_t best = SLOWEST_RATE;
    for (size_t code = 0; code < ARRAY_SIZE(rates_mbps); code++) {
        if (rates_mbps[code] <= mbps && rates_mbps[code] > rates_mbps[best]) {
            best = code;
        }
    }
    return (uint8_t)best;
}

unsigned mad_mtu_bytes(unsigned code)
{
    return code >= 1 && code <= LARGEST_MTU ? 128U << code : 0;
}

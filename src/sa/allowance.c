#include "sa/allowance.h"

#include "base/util.h"

void sa_allowance_close(struct sa_allowance *allowance)
{
    table_free(allowance->restored_us);
}

static uint64_t cost_us(const struct sa_allowance *allowance, uint64_t amount)
{
    return amount * US_PER_S / allowance->per_s;
}

static uint64_t debt_us(const struct sa_allowance *allowance, uint64_t port_guid, uint64_t now_us)
{
    const uint64_t *restored_us = table_get(allowance->restored_us, port_guid);
    return restored_us != NULL && *restored_us > now_us ? *restored_us - now_us : 0;
}

bool sa_allowance_remains(const struct sa_allowance *allowance, uint64_t port_guid, uint64_t now_us)
{
    return debt_us(allowance, port_guid, now_us) <= cost_us(allowance, allowance->at_once - 1);
}

void sa_allowance_spend(struct sa_allowance *allowance, uint64_t port_guid, uint64_t amount,
                        uint64_t now_us)
{
    uint64_t *restored_us = row_new(sizeof(*restored_us));
    *restored_us = now_us + debt_us(allowance, port_guid, now_us) + cost_us(allowance, amount);
    table_put(&allowance->restored_us, port_guid, restored_us);
}

size_t sa_count(const struct table *counts, uint64_t key)
{
    const size_t *count = table_get(counts, key);
    return count != NULL ? *count : 0;
}

void sa_count_add(struct table **counts, uint64_t key, int amount)
{
    size_t *count = table_obtain(counts, key, sizeof(*count));
    *count += amount;
    if (*count == 0) {
        table_remove(counts, key);
    }
}

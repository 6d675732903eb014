#include "sa/refusals.h"

#include <stdio.h>

#include "mad/records.h"
#include "policy/grants.h"
#include "sa/query.h"

enum {
    /* A host may be refused once or twice while its partition is on its way. */
    MIN_REFUSALS = 3,
    MIN_SPAN_S = 5,
    FORGET_S = 60,
    /* A host chooses the keys that it asks for, and must not crowd out the others. */
    GROUPS_PER_PORT = 4,
};

struct refusal {
    uint64_t first_us, last_us;
    uint32_t count; /* Zero if the slot is free. */
    uint16_t pkey;
    char reason[sizeof(((struct sa_refused_group *)NULL)->reason)];
};

/* Keyed by the port's GUID. */
struct refused_port {
    struct refusal groups[GROUPS_PER_PORT];
};

static bool is_live(const struct refusal *refusal, uint64_t now_us)
{
    return refusal->count > 0 && now_us - refusal->last_us < FORGET_S * US_PER_S;
}

/* The partition whose broadcast group the join is for, or zero. */
static uint16_t broadcast_pkey(const struct sa_query *query)
{
    struct mad_member_record record;
    uint8_t mgid[MAD_GID_SIZE];
    mad_member_record_decode(query->data, &record);
    uint16_t pkey = (record.mgid[4] << 8 | record.mgid[5]) & MAD_PKEY_DEFAULT;
    grants_broadcast_mgid(pkey, record.mgid[1] & 0xf, mgid);
    return memcmp(mgid, record.mgid, sizeof(mgid)) == 0 ? pkey : 0;
}

void sa_refusals_note(struct sa_refusals *refusals, const struct sa_query *query, bool is_refused,
                      uint64_t now_us)
{
    if (query->header.attribute != UMAD_SA_ATTR_MCMEMBER_REC ||
        query->header.method != UMAD_METHOD_SET) {
        return;
    }
    refusals->n_joins += is_refused;
    uint64_t guid = query->requester->guid;
    uint16_t pkey =
        is_refused || table_get(refusals->ports, guid) != NULL ? broadcast_pkey(query) : 0;
    if (pkey == 0) {
        return;
    }
    struct refused_port *port = table_obtain(&refusals->ports, guid, sizeof(*port));
    struct refusal *slot = NULL;
    for (struct refusal *it = port->groups; it < port->groups + GROUPS_PER_PORT; it++) {
        it->count = is_live(it, now_us) && (is_refused || it->pkey != pkey) ? it->count : 0;
        slot = (it->count > 0 ? it->pkey == pkey : slot == NULL) ? it : slot;
    }
    if (is_refused && slot != NULL) {
        slot->first_us = slot->count++ == 0 ? now_us : slot->first_us;
        slot->last_us = now_us;
        slot->pkey = pkey;
        snprintf(slot->reason, sizeof(slot->reason), "%s", query->reason);
    }
}

static void add_port(struct sa_refused_group *groups, size_t *count, uint64_t guid,
                     const struct refusal *refusal)
{
    size_t i = 0;
    while (i < *count && groups[i].pkey != refusal->pkey) {
        i++;
    }
    if (i == SA_MAX_REFUSED_GROUPS) {
        return;
    }
    if (i == *count) {
        groups[(*count)++] = (struct sa_refused_group){.pkey = refusal->pkey, .since_us = NEVER};
    }
    groups[i].n_ports++;
    if (refusal->first_us < groups[i].since_us) {
        groups[i].since_us = refusal->first_us;
        groups[i].port_guid = guid;
        memcpy(groups[i].reason, refusal->reason, sizeof(groups[i].reason));
    }
}

size_t sa_refusals_sum(struct sa_refusals *refusals, uint64_t now_us,
                       struct sa_refused_group groups[SA_MAX_REFUSED_GROUPS])
{
    size_t count = 0;
    struct table *ports = table_share(refusals->ports);
    TABLE_FOREACH (struct refused_port, port, ports) {
        bool still_asks = false;
        for (const struct refusal *it = port->groups; it < port->groups + GROUPS_PER_PORT; it++) {
            still_asks |= is_live(it, now_us);
            if (is_live(it, now_us) && it->count >= MIN_REFUSALS &&
                it->last_us - it->first_us >= MIN_SPAN_S * US_PER_S) {
                add_port(groups, &count, port_at.key, it);
            }
        }
        if (!still_asks) {
            table_remove(&refusals->ports, port_at.key);
        }
    }
    table_free(ports);
    return count;
}

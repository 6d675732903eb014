#include "sa/policy.h"

#include <infiniband/umad_sa_mcm.h>

#include "mad/rate.h"
#include "policy/grants.h"

enum { LONGEST_LIFETIME = UMAD_SA_RATE_MTU_PKT_LIFE_MASK };

static uint8_t path_lifetime(const struct sa_query *query, unsigned n_links)
{
    unsigned lifetime = query->io->link_lifetime;
    for (unsigned covered = 1; covered < n_links; covered *= 2) {
        lifetime++;
    }
    return query->io->link_lifetime == 0 ? fabric_settings(query->fabric)->ports.subnet_timeout
                                         : MIN(lifetime, LONGEST_LIFETIME);
}

/* Until there is a policy, only the former master's broadcast group tells a partition's SL. */
static uint8_t partition_sl(const struct fabric *fabric, uint16_t pkey)
{
    const struct fabric_partition *partition = fabric_partition(fabric, pkey);
    if (partition != NULL || fabric->inherited_groups == NULL) {
        return partition != NULL ? partition->sl : 0;
    }
    const struct fabric_group *group = grants_find_broadcast(fabric->inherited_groups, pkey);
    return group != NULL ? group->sl : 0;
}

static bool drops(const struct fabric *fabric, enum fabric_port_kind kind, unsigned sl)
{
    const struct fabric_lanes *lanes = table_get(fabric->lanes, kind);
    return lanes != NULL && lanes->vls[sl % FABRIC_SLS] == FABRIC_MAX_VLS;
}

/* As with OpenSM, a rule's SL outranks the one that was asked for, and that the partition's. */
bool sa_policy_path(const struct sa_query *query, const struct qos_question *question,
                    uint16_t pkey, unsigned n_links, struct sa_terms *terms)
{
    const struct fabric *fabric = query->fabric;
    terms->lifetime = n_links > 0 ? path_lifetime(query, n_links) : 0;
    if (fabric_settings(fabric)->qos == FABRIC_QOS_OFF) {
        return true;
    }
    terms->sl = terms->sl_was_asked ? terms->sl : partition_sl(fabric, pkey);
    const struct fabric_qos_rule *rule = qos_match(fabric, question);
    if (rule != NULL) {
        terms->sl = rule->has_sl ? rule->sl : terms->sl;
        terms->mtu = rule->mtu != 0 ? MIN(terms->mtu, rule->mtu) : terms->mtu;
        terms->mbps = rule->rate != 0 ? MIN(terms->mbps, mad_rate_mbps(rule->rate)) : terms->mbps;
        terms->lifetime = rule->has_lifetime && n_links > 0 ? rule->lifetime : terms->lifetime;
    }
    if (fabric->lanes != NULL && n_links > 0 &&
        (drops(fabric, fabric_port_kind(question->from), terms->sl) ||
         (n_links > 1 && drops(fabric, FABRIC_KIND_SWITCH_EXTERNAL, terms->sl)))) {
        return false;
    }
    return rule == NULL || pkey == 0 || qos_allows_key(fabric, rule, pkey);
}

static void add_broadcast(const struct fabric *fabric, struct table **groups, uint16_t pkey)
{
    struct fabric_group *group = grants_broadcast_group(pkey, UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
    group->lifetime = fabric_settings(fabric)->ports.subnet_timeout;
    table_put(groups, group->id, group);
}

/* The tables do not say which partitions ran IPoIB, so each that the policy lacks gets its group.
 */
static void guess_groups(const struct fabric *fabric, struct table **groups, size_t room)
{
    uint8_t found[BITS_SIZE(MAD_PKEY_DEFAULT + 1)] = {0};
    TABLE_FOREACH (struct fabric_pkeys, row, fabric->pkeys) {
        struct fabric_keys keys = fabric_keys(row);
        for (size_t i = 0; i < keys.count; i++) {
            bits_set(found, keys.keys[i] & MAD_PKEY_DEFAULT);
        }
    }
    for (unsigned pkey = 1; pkey < MAD_PKEY_DEFAULT && table_count(*groups) < room; pkey++) {
        if (!bits_get(found, pkey) || fabric_partition(fabric, pkey) != NULL) {
            continue;
        }
        const struct fabric_group *now = grants_find_broadcast(fabric->groups, pkey);
        if (now != NULL && fabric->hold != NULL) {
            table_put(groups, now->id, row_share(now));
        } else {
            add_broadcast(fabric, groups, pkey);
        }
    }
}

struct table *sa_policy_groups(const struct fabric *fabric, size_t room)
{
    if (fabric_subnet(fabric) == NULL) {
        return NULL;
    }
    bool has_policy = grants_exist(fabric);
    struct table *groups = grants_groups(fabric);
    if (!has_policy) {
        add_broadcast(fabric, &groups, MAD_PKEY_DEFAULT);
    }
    /* During a hold, hosts run in partitions that the policy has never heard of. */
    if (has_policy ? fabric->hold != NULL : fabric_subnet(fabric)->partitioned) {
        guess_groups(fabric, &groups, room);
    }
    /* What another manager had is better than a guess. Beside a policy that came before the
     * takeover it only waits for its members, and takes whatever values that policy leads to. */
    TABLE_FOREACH (struct fabric_group, group, fabric->inherited_groups) {
        const struct fabric_group *now = table_get(fabric->groups, group->id);
        if (!has_policy) {
            table_put(&groups, group->id, row_share(group));
        } else if (now != NULL && table_get(groups, group->id) == NULL &&
                   fabric_partition(fabric, group->pkey) != NULL) {
            table_put(&groups, group->id, row_share(now));
        }
    }
    return groups;
}

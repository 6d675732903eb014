/* Holds a partition policy against the fabric as it is. */
#include "base/log.h"
#include "fabric/path.h"
#include "mad/rate.h"
#include "policy/grants.h"

struct review {
    const struct partitions *partitions;
    struct source *source;
    const struct fabric *fabric, *old;
    struct grants grants;
    bool has_warned_of_switch;
    uint8_t has_rule[BITS_SIZE(MAD_PKEY_DEFAULT + 1)],
        began_keyless[BITS_SIZE(MAD_PKEY_DEFAULT + 1)];
    uint8_t has_slow_member[BITS_SIZE(MAD_PKEY_DEFAULT + 1)];
    uint8_t has_member[BITS_SIZE(MAD_PKEY_DEFAULT + 1)], has_full[BITS_SIZE(MAD_PKEY_DEFAULT + 1)];
};

/* Where a mention stands. Only a text with a name is told by its lines, and that is a whole file.
 */
static const char *place_of(const struct review *review, uint32_t mention)
{
    return review->source->name != NULL ? review->partitions->members[mention - 1].at : NULL;
}

/* A host cannot join a group that is faster than its link, and its interface gets no carrier. */
static void review_link(struct review *review, const struct fabric_port *port,
                        const struct grant *grant)
{
    const struct fabric_partition *partition = fabric_partition(review->fabric, grant->pkey);
    uint32_t mbps = fabric_port_mbps(port);
    if (!partition->ipoib || grant->mention == 0 || port->number == 0 || mbps == 0 ||
        bits_get(review->has_slow_member, grant->pkey) ||
        (fabric_port_mtu(port) >= partition->mtu && mbps >= mad_rate_mbps(partition->rate))) {
        return;
    }
    char description[MAD_SMP_DATA_SIZE + 1];
    bits_set(review->has_slow_member, grant->pkey);
    source_warn(review->source, place_of(review, grant->mention),
                "IPoIB in partition 0x%04x needs %u bytes and %g Gb/s, which shuts out ports such "
                "as " GUID_FMT " (%s), with %u bytes and %g Gb/s",
                grant->pkey, mad_mtu_bytes(partition->mtu), mad_rate_mbps(partition->rate) / 1000.0,
                port->guid, fabric_describe(fabric_node_of(port), description),
                mad_mtu_bytes(fabric_port_mtu(port)), mbps / 1000.0);
}

static int refuse_port(struct review *review, const struct fabric_port *port, const char *at,
                       size_t needed)
{
    const struct fabric_node *node = fabric_node_of(port);
    const struct fabric_port *facing = fabric_peer(review->fabric, port);
    size_t room = grants_room(review->fabric, port);
    char name[MAD_SMP_DATA_SIZE + 1], switch_name[MAD_SMP_DATA_SIZE + 1];
    fabric_describe(node, name);
    if (facing == NULL || room == node->partition_cap ||
        room != fabric_node_of(facing)->switch_info.enforcement_cap) {
        return source_fail(review->source, at,
                           "port " GUID_FMT " (%s) would need %zu keys, and its own table holds "
                           "%zu: put it in fewer partitions",
                           port->guid, name, needed, room);
    }
    return source_fail(review->source, at,
                       "port " GUID_FMT " (%s) would need %zu keys, and the table of its switch "
                       "port (%s port %u) holds %zu: put it in fewer partitions%s",
                       port->guid, name, needed,
                       fabric_describe(fabric_node_of(facing), switch_name), facing->number, room,
                       needed > node->partition_cap
                           ? ", as its own is too small as well"
                           : ", move it to a switch with larger tables, or set part_enforce off, "
                             "which lets hosts join any partition");
}

/* Many sites write ALL for more partitions than a switch's own port holds, and OpenSM lets them.
 * Those keys carry no jobs, so they are only worth a warning. */
static int review_port(struct review *review, const struct fabric_port *port)
{
    const struct fabric_node *node = fabric_node_of(port);
    size_t room = grants_room(review->fabric, port), needed = 0, essential = 0;
    uint32_t last = 0;
    grants_for_port(&review->grants, review->fabric, port->guid, node->type);
    for (size_t i = 0; i < review->grants.count; i++) {
        const struct grant *grant = &review->grants.list[i];
        size_t keys = grant->membership == MEMBERSHIP_BOTH ? 2 : 1;
        needed += keys;
        review_link(review, port, grant);
        essential += i == 0 || !fabric_is_switch(node) || grant->subject != SUBJECT_ALL ? keys : 0;
        last = MAX(last, grant->mention);
    }
    size_t n_partitions = review->grants.count;
    if (needed <= room) {
        return 0;
    }
    grants_for_port(&review->grants, review->old, port->guid, node->type);
    if (grants_exist(review->old) && review->grants.count >= n_partitions) {
        return 0; /* It came later, and has its alarm. */
    }
    char description[MAD_SMP_DATA_SIZE + 1];
    const char *at = place_of(review, last);
    if (essential > room) {
        return refuse_port(review, port, at, needed);
    }
    if (!review->has_warned_of_switch) {
        review->has_warned_of_switch = true;
        source_warn(review->source, at,
                    "ALL includes switches, and " GUID_FMT " (%s) gets only %zu of its %zu keys: "
                    "ALL_CAS names the hosts alone",
                    port->guid, fabric_describe(node, description), room, needed);
    }
    return 0;
}

static void review_member(struct review *review, const struct partition_member *member)
{
    const struct fabric *fabric = review->fabric;
    uint16_t pkey = review->partitions->rules[member->rule].pkey;
    bits_set(review->has_member, pkey);
    if (member->membership != MEMBERSHIP_LIMITED) {
        bits_set(review->has_full, pkey);
    }
    if (member->subject != SUBJECT_GUID || fabric->nodes == NULL ||
        fabric_port_of(fabric, member->guid) != NULL) {
        return;
    }
    /* Whoever adds one host need not hear of every other that is switched off. */
    if (review->source->name == NULL && grants_is_named(review->old, member->guid)) {
        return;
    }
    const struct fabric_node *node = fabric_node(fabric, member->guid);
    for (unsigned i = 0; node != NULL && i <= node->n_ports; i++) {
        if (fabric_is_end_port(&node->ports[i])) {
            source_warn(review->source, member->at,
                        GUID_FMT " is a node GUID, and names no port: its port %u is " GUID_FMT,
                        member->guid, i, node->ports[i].guid);
            return;
        }
    }
    source_warn(review->source, member->at, GUID_FMT " is not in the fabric", member->guid);
}

static void review_rule(struct review *review, const struct partition_rule *rule)
{
    if (rule->pkey != MAD_PKEY_DEFAULT && bits_get(review->has_member, rule->pkey) &&
        !bits_get(review->has_full, rule->pkey)) {
        bits_set(review->has_full, rule->pkey); /* Once is enough. */
        source_warn(review->source, rule->at,
                    "partition 0x%04x has no full member, so nobody in it can talk", rule->pkey);
    }
    if (!bits_get(review->has_rule, rule->pkey) && rule->is_keyless &&
        rule->pkey != MAD_PKEY_DEFAULT) {
        bits_set(review->began_keyless, rule->pkey);
    } else if (!rule->is_keyless && bits_get(review->began_keyless, rule->pkey)) {
        source_warn(review->source, rule->at,
                    "an earlier rule without a key has taken 0x%04x, so the two are one partition",
                    rule->pkey);
    }
    bits_set(review->has_rule, rule->pkey);
    if (rule->flags.sl != 0 && fabric_settings(review->fabric)->qos == FABRIC_QOS_OFF) {
        source_warn(review->source, rule->at,
                    "the SL has no effect while the setting qos is FALSE");
    }
}

int grants_review(const struct partitions *partitions, struct source *source,
                  const struct fabric *fabric, const struct fabric *old, const struct table *ports)
{
    struct review review = {partitions, source, fabric, .old = old};
    int rc = 0;
    for (struct table_cursor at = {0}; table_next(ports, &at) != NULL;) {
        const struct fabric_port *port = fabric_port_of(fabric, at.key);
        rc = rc == 0 && port != NULL ? review_port(&review, port) : rc;
    }
    grants_close(&review.grants);
    for (size_t i = 0; rc == 0 && i < partitions->n_members; i++) {
        review_member(&review, &partitions->members[i]);
    }
    for (size_t i = 0; rc == 0 && i < partitions->n_rules; i++) {
        review_rule(&review, &partitions->rules[i]);
    }
    return rc;
}

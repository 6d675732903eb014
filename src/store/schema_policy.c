/* The stored form of fabric/policy.h. */
#include "fabric/blob.h"
#include "fabric/registry.h"
#include "store/schema_lists.h"

#define ROW fabric_subnet
static const struct column settings_columns[] = {
    COLUMN(NUMBER, id),           COLUMN(GUID, prefix),     COLUMN(NUMBER, lmc),
    COLUMN(NUMBER, has_priority), COLUMN(NUMBER, priority), COLUMN(NUMBER, partitioned),
    COLUMN(STRING, routing),      COLUMN(NUMBER, planned),  COLUMN(GUID, found_prefix),
    COLUMN(NUMBER, found_lmc),
};
#undef ROW

#define ROW fabric_hold
static const struct column hold_columns[] = {
    COLUMN(NUMBER, id),
    COLUMN(STRING, reason),
};
#undef ROW

#define ROW fabric_revision
static const struct column revision_columns[] = {
    COLUMN(NUMBER, number),
    COLUMN(NUMBER, document),
    COLUMN(NUMBER, time_s),
    COLUMN(STRING, who),
    COLUMN(STRING, what),
    COLUMN(NUMBER, size),
    COLUMN_SINCE(2, NUMBER, same_head),
    COLUMN_SINCE(2, NUMBER, same_tail),
};
#undef ROW

#define ROW fabric_chunk
static const struct column chunk_columns[] = {
    COLUMN(NUMBER, id),
    TAIL(TAIL, bytes),
};
#undef ROW

#define ROW fabric_partition
static const struct column partition_columns[] = {
    COLUMN(NUMBER, pkey),  COLUMN(STRING, name), COLUMN(NUMBER, sl),
    COLUMN(NUMBER, ipoib), COLUMN(NUMBER, mtu),  COLUMN(NUMBER, rate),
};
#undef ROW

#define ROW fabric_group
static const struct column group_columns[] = {
    COLUMN(GUID, id),           COLUMN(BYTES, mgid),       COLUMN(NUMBER, pkey),
    COLUMN(NUMBER, scope),      COLUMN(NUMBER, sl),        COLUMN(NUMBER, mtu),
    COLUMN(NUMBER, rate),       COLUMN(NUMBER, qkey),      COLUMN(NUMBER, traffic_class),
    COLUMN(NUMBER, flow_label), COLUMN(NUMBER, hop_limit),
};
#undef ROW

#define ROW fabric_qos_rule
static const struct column qos_rule_columns[] = {
    COLUMN(NUMBER, number),   COLUMN(NUMBER, level), COLUMN(NUMBER, criteria),
    COLUMN(NUMBER, has_sl),   COLUMN(NUMBER, sl),    COLUMN(NUMBER, has_lifetime),
    COLUMN(NUMBER, lifetime), COLUMN(NUMBER, mtu),   COLUMN(NUMBER, rate),
};
#undef ROW

#define ROW fabric_settings
static const struct column options_columns[] = {
    COLUMN(NUMBER, id),
    COLUMN(NUMBER, has_prefix),
    COLUMN(GUID, prefix),
    COLUMN(NUMBER, has_lmc),
    COLUMN(NUMBER, lmc),
    COLUMN(NUMBER, has_priority),
    COLUMN(NUMBER, priority),
    COLUMN(NUMBER, allow_both_pkeys),
    COLUMN(NUMBER, enforcement),
    COLUMN(NUMBER, qos),
    COLUMN(NUMBER, max_op_vls),
    COLUMN_AS("switch_life", NUMBER, ports.switch_life),
    COLUMN_AS("subnet_timeout", NUMBER, ports.subnet_timeout),
    COLUMN_AS("hoq_life", NUMBER, ports.hoq_life),
    COLUMN_AS("leaf_hoq_life", NUMBER, ports.leaf_hoq_life),
    COLUMN_AS("vl_stall_count", NUMBER, ports.vl_stall_count),
    COLUMN_AS("leaf_vl_stall_count", NUMBER, ports.leaf_vl_stall_count),
    COLUMN_AS("local_phy_errors", NUMBER, ports.local_phy_errors),
    COLUMN_AS("overrun_errors", NUMBER, ports.overrun_errors),
    COLUMN_SINCE(2, NUMBER, floating_lid),
    COLUMN_AS_SINCE(2, "counters_off", NUMBER, cables.is_off),
    COLUMN_AS_SINCE(2, "cables_only_reported", NUMBER, cables.only_reports),
    COLUMN_AS_SINCE(2, "traffic_interval", NUMBER, cables.traffic_interval),
    COLUMN_AS_SINCE(2, "cable_errors_10min", NUMBER, cables.errors_10min),
    COLUMN_AS_SINCE(2, "cable_errors_day", NUMBER, cables.errors_day),
    COLUMN_AS_SINCE(2, "cable_drops_10min", NUMBER, cables.drops_10min),
    COLUMN_AS_SINCE(2, "cable_drops_day", NUMBER, cables.drops_day),
    COLUMN_AS_SINCE(2, "cable_drain_limit", NUMBER, cables.drain_limit),
    COLUMN_AS_SINCE(2, "cable_clean_minutes", NUMBER, cables.clean_minutes),
};
#undef ROW

#define ROW fabric_lanes
static const struct column lanes_columns[] = {
    COLUMN(NUMBER, kind),      COLUMN(NUMBER, max_vls),     COLUMN(NUMBER, high_limit),
    COLUMN(BYTES, vls),        COLUMN(BYTES, low),          COLUMN(BYTES, high),
    COLUMN(GUID, sample_guid), COLUMN(NUMBER, sample_port),
};
#undef ROW

#define ROW fabric_tuning
static const struct column tuning_columns[] = {
    COLUMN(GUID, id),
    COLUMN(GUID, ports_digest),
    COLUMN(GUID, lanes_digest),
};
#undef ROW

#define ROW fabric_pin
static const struct column pin_columns[] = {
    COLUMN(GUID, guid),
};
#undef ROW

static const struct record_kind kinds[] = {
    KIND(33, 1, "settings", subnet, fabric_subnet, settings_columns, BY_MASTER | IS_CONFIGURATION),
    KIND(34, 1, "key_hold", hold, fabric_hold, hold_columns, BY_MASTER | BY_OPERATOR),
    KIND(35, 1, "revisions", revisions, fabric_revision, revision_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(36, 1, "revision_texts", texts, fabric_chunk, chunk_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(37, 1, "partitions", partitions, fabric_partition, partition_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(38, 1, "partition_grants", grants, fabric_chunk, chunk_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(39, 1, "partition_groups", policy_groups, fabric_group, group_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(40, 1, "qos_rules", qos_rules, fabric_qos_rule, qos_rule_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(41, 1, "qos_lists", qos_lists, fabric_chunk, chunk_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(42, 1, "options", settings, fabric_settings, options_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(43, 1, "lanes", lanes, fabric_lanes, lanes_columns,
         BY_MASTER | BY_OPERATOR | IS_CONFIGURATION),
    KIND(44, 1, "tunings", tunings, fabric_tuning, tuning_columns, BY_MASTER),
    KIND(45, 1, "pinned_lids", pins, fabric_pin, pin_columns, BY_OPERATOR | IS_CONFIGURATION),
};

const struct record_kinds schema_policy_kinds = {kinds, ARRAY_SIZE(kinds)};

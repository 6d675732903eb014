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
    COLUMN(NUMBER, number), COLUMN(NUMBER, document), COLUMN(NUMBER, time_s),
    COLUMN(STRING, who),    COLUMN(STRING, what),     COLUMN(NUMBER, size),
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

#define ROWS(id, name, table, row, columns) KIND(id, name, table, sizeof(struct row), 1, columns)

static const struct record_kind kinds[] = {
    ROWS(33, "settings", subnet, fabric_subnet, settings_columns),
    ROWS(34, "key_hold", hold, fabric_hold, hold_columns),
    ROWS(35, "revisions", revisions, fabric_revision, revision_columns),
    ROWS(36, "revision_texts", texts, fabric_chunk, chunk_columns),
    ROWS(37, "partitions", partitions, fabric_partition, partition_columns),
    ROWS(38, "partition_grants", grants, fabric_chunk, chunk_columns),
    ROWS(39, "partition_groups", policy_groups, fabric_group, group_columns),
    ROWS(40, "qos_rules", qos_rules, fabric_qos_rule, qos_rule_columns),
    ROWS(41, "qos_lists", qos_lists, fabric_chunk, chunk_columns),
    ROWS(42, "options", settings, fabric_settings, options_columns),
    ROWS(43, "lanes", lanes, fabric_lanes, lanes_columns),
    ROWS(44, "tunings", tunings, fabric_tuning, tuning_columns),
    ROWS(45, "pinned_lids", pins, fabric_pin, pin_columns),
};

const struct record_kinds schema_policy_kinds = {kinds, ARRAY_SIZE(kinds)};

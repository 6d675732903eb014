/* The stored form of the fabric, of what hosts have registered, and of the master's notes. */
#include "fabric/alarms.h"
#include "fabric/events.h"
#include "fabric/keys.h"
#include "fabric/managers.h"
#include "fabric/port_rules.h"
#include "fabric/registry.h"
#include "store/schema_lists.h"

#define ROW fabric_node
static const struct column node_columns[] = {
    COLUMN(GUID, guid),           COLUMN(NUMBER, type),          COLUMN(NUMBER, n_ports),
    COLUMN(TEXT, description),    COLUMN(GUID, system_guid),     COLUMN(NUMBER, vendor_id),
    COLUMN(NUMBER, device_id),    COLUMN(NUMBER, revision),      COLUMN(NUMBER, partition_cap),
    COLUMN(NUMBER, base_version), COLUMN(NUMBER, class_version), COLUMN(SWITCH_INFO, switch_info),
};
#undef ROW

#define ROW fabric_port
static const struct column port_columns[] = {
    COLUMN(GUID, node_guid),
    COLUMN(NUMBER, number),
    COLUMN(GUID, guid),
    COLUMN(GUID, peer_guid),
    COLUMN(NUMBER, peer_port),
    COLUMN_AS("port_info", PORT_INFO, info),
    COLUMN_AS("state", SHOWN, info.state),
    COLUMN_AS("lid", SHOWN, info.lid),
    COLUMN_AS("sm_lid", SHOWN, info.sm_lid),
};
#undef ROW

#define ROW fabric_address
static const struct column address_columns[] = {
    COLUMN(GUID, guid),
    COLUMN(NUMBER, lid),
    COLUMN(NUMBER, lmc),
    COLUMN(GUID, node_guid),
    COLUMN(NUMBER, port),
    COLUMN(NUMBER, absent_since_s),
    COLUMN(NUMBER, may_be_running),
};
#undef ROW

#define ROW fabric_routes
static const struct column routes_columns[] = {
    COLUMN(GUID, guid),   COLUMN(NUMBER, rank), COLUMN(BYTES, lost),
    COLUMN(BYTES, spare), TAIL(TAIL, ports),
};
#undef ROW

#define ROW routes_patch
static const struct column patch_columns[] = {
    COLUMN(GUID, guid),   COLUMN(NUMBER, rank),      COLUMN(BYTES, lost), COLUMN(BYTES, spare),
    COLUMN(NUMBER, size), COLUMN(NUMBER, first_lid), TAIL(TAIL, ports),
};
#undef ROW

#define ROW fabric_pkeys
static const struct column pkeys_columns[] = {
    COLUMN(GUID, guid),
    TAIL(TAIL_KEYS, keys),
};

static const struct column switch_pkeys_columns[] = {
    COLUMN(GUID, guid),
    COLUMN(NUMBER, enforce_inbound),
    COLUMN(NUMBER, enforce_outbound),
    TAIL(TAIL_KEYS, keys),
};
#undef ROW

#define ROW fabric_work
static const struct column work_columns[] = {
    COLUMN(GUID, guid),
    COLUMN(NUMBER, needs_reading),
    COLUMN(NUMBER, clear_first),
    COLUMN(NUMBER, tree_unconfirmed),
    COLUMN(BYTES, unconfirmed_blocks),
};
#undef ROW

#define ROW fabric_member
static const struct column member_columns[] = {
    COLUMN(GUID, guid),
    COLUMN(STRING, name),
};
#undef ROW

#define ROW fabric_master
static const struct column master_columns[] = {
    COLUMN(NUMBER, id),
    COLUMN(STRING, name),
    COLUMN(GUID, guid),
    COLUMN(NUMBER, term),
    COLUMN(NUMBER, since_s),
    COLUMN(STRING, previous),
    COLUMN(NUMBER, succession),
    COLUMN(NUMBER, needs_full_read),
    COLUMN(NUMBER, after_rival),
    COLUMN(NUMBER, read_everything),
    COLUMN(NUMBER, finished),
    COLUMN(NUMBER, election_us),
    COLUMN(NUMBER, takeover_us),
    COLUMN(NUMBER, gets),
    COLUMN(NUMBER, sets),
    COLUMN_SINCE(2, NUMBER, floated),
    COLUMN_SINCE(2, NUMBER, pkey_mark),
    COLUMN_SINCE(2, NUMBER, after_intruder),
    COLUMN_SINCE(2, NUMBER, told_by_pkey),
    COLUMN_SINCE(2, NUMBER, told_by_reregister),
    COLUMN_SINCE(2, NUMBER, told_by_address),
};
#undef ROW

#define ROW fabric_orders
static const struct column orders_columns[] = {
    COLUMN(NUMBER, id),
    COLUMN(NUMBER, needs_plan),
    COLUMN(NUMBER, n_events),
    COLUMN(NUMBER, needs_scouting),
    COLUMN_AS("stance", NUMBER, mode),
    COLUMN_SINCE(2, NUMBER, virtual_top),
};
#undef ROW

#define ROW fabric_event
static const struct column event_columns[] = {
    COLUMN(NUMBER, number), COLUMN(NUMBER, time_s), COLUMN(STRING, kind),
    COLUMN(GUID, guid),     COLUMN(STRING, text),
};
#undef ROW

#define ROW fabric_secrets
static const struct column secrets_columns[] = {
    COLUMN(NUMBER, id),
    COLUMN(GUID, sm_key),
    COLUMN(NUMBER, sets_m_key),
    COLUMN(GUID, m_key),
    COLUMN(NUMBER, m_key_protection),
    COLUMN(NUMBER, m_key_lease_s),
};
#undef ROW

#define ROW fabric_old_key
static const struct column old_key_columns[] = {
    COLUMN(GUID, m_key),
};
#undef ROW

#define ROW fabric_port_rule
static const struct column port_rule_columns[] = {
    COLUMN(GUID, id),      COLUMN(GUID, node_guid),          COLUMN(NUMBER, number),
    COLUMN(NUMBER, state), COLUMN_SINCE(2, NUMBER, until_s), COLUMN_SINCE(2, NUMBER, length_s),
};
#undef ROW

#define ROW fabric_manager
static const struct column manager_columns[] = {
    COLUMN(GUID, guid),
    COLUMN(NUMBER, priority),
    COLUMN(NUMBER, state),
    COLUMN(NUMBER, has_our_key),
};
#undef ROW

#define ROW fabric_preview
static const struct column preview_columns[] = {
    COLUMN(NUMBER, id),         COLUMN(NUMBER, time_s),           COLUMN(NUMBER, switches),
    COLUMN(NUMBER, end_ports),  COLUMN(NUMBER, unreadable_nodes), COLUMN(NUMBER, moved_lids),
    COLUMN(NUMBER, port_sets),  COLUMN(NUMBER, pkey_blocks),      COLUMN(NUMBER, route_blocks),
    COLUMN(NUMBER, other_sets), COLUMN_SINCE(2, STRING, routing),
};
#undef ROW

#define ROW fabric_alarm
static const struct column alarm_columns[] = {
    COLUMN(GUID, id),        COLUMN(STRING, kind), COLUMN(GUID, guid),
    COLUMN(NUMBER, since_s), COLUMN(STRING, text),
};
#undef ROW

#define ROW fabric_group
static const struct column group_columns[] = {
    COLUMN(GUID, id),           COLUMN(BYTES, mgid),
    COLUMN(NUMBER, mlid),       COLUMN(NUMBER, pkey),
    COLUMN(NUMBER, qkey),       COLUMN(NUMBER, mtu),
    COLUMN(NUMBER, rate),       COLUMN(NUMBER, lifetime),
    COLUMN(NUMBER, sl),         COLUMN(NUMBER, traffic_class),
    COLUMN(NUMBER, flow_label), COLUMN(NUMBER, hop_limit),
    COLUMN(NUMBER, scope),      COLUMN(GUID, registrar),
};
#undef ROW

#define ROW fabric_membership
static const struct column membership_columns[] = {
    COLUMN(GUID, id),        COLUMN(GUID, group_id),
    COLUMN(NUMBER, mlid),    COLUMN(GUID, guid),
    COLUMN(GUID, port_guid), COLUMN(NUMBER, join_state),
    COLUMN(GUID, registrar), COLUMN_SINCE(2, NUMBER, forgotten),
};
#undef ROW

#define ROW fabric_service
static const struct column service_columns[] = {
    COLUMN(GUID, id),
    COLUMN(GUID, service_id),
    COLUMN(BYTES, gid),
    COLUMN(NUMBER, pkey),
    COLUMN(TEXT, name),
    COLUMN(BYTES, data),
    COLUMN_AS("service_key", BYTES, key),
    COLUMN(NUMBER, lease_s),
    COLUMN(NUMBER, renewals),
    COLUMN(GUID, port_guid),
    COLUMN(GUID, registrar),
};
#undef ROW

#define ROW fabric_subscription
static const struct column subscription_columns[] = {
    COLUMN(GUID, id),           COLUMN(GUID, guid),
    COLUMN(GUID, port_guid),    COLUMN(BYTES, gid),
    COLUMN(NUMBER, first_lid),  COLUMN(NUMBER, last_lid),
    COLUMN(NUMBER, is_generic), COLUMN(NUMBER, type),
    COLUMN(NUMBER, trap),       COLUMN(NUMBER, producer),
    COLUMN(NUMBER, qp),         COLUMN(NUMBER, response_time),
    COLUMN(NUMBER, trusted),    COLUMN(NUMBER, sl),
    COLUMN(NUMBER, has_grh),    COLUMN_SINCE(2, NUMBER, pkey),
};
#undef ROW

#define ROW fabric_alias
static const struct column alias_columns[] = {
    COLUMN(GUID, guid),
    COLUMN(GUID, port_guid),
    COLUMN_AS("guid_index", NUMBER, index),
};
#undef ROW

#define ROW fabric_tree
static const struct column tree_columns[] = {
    COLUMN(GUID, guid),
    TAIL(TAIL_KEYS, masks),
};
#undef ROW

static const struct record_kind kinds[] = {
    KIND(RECORD_NODE, 1, "nodes", nodes, fabric_node, node_columns, BY_MASTER),
    KIND(RECORD_PORT, 1, "ports", nodes, fabric_port, port_columns, BY_MASTER),
    KIND(RECORD_ADDRESS, 1, "addresses", addresses, fabric_address, address_columns,
         BY_MASTER | BY_OPERATOR),
    KIND(RECORD_ROUTES, 1, "routes", routes, fabric_routes, routes_columns, BY_MASTER),
    KIND(RECORD_ROUTES_PATCH, 1, NULL, routes, routes_patch, patch_columns, BY_MASTER),
    KIND(6, 1, "pkeys", pkeys, fabric_pkeys, pkeys_columns, BY_MASTER),
    KIND(7, 1, "switch_pkeys", switch_pkeys, fabric_pkeys, switch_pkeys_columns, BY_MASTER),
    KIND(8, 1, "work", work, fabric_work, work_columns, BY_MASTER | NOT_RESTORED),
    KIND(9, 1, "members", members, fabric_member, member_columns, BY_MASTER | NOT_RESTORED),
    KIND(10, 1, "master", master, fabric_master, master_columns, BY_MASTER),
    KIND(11, 1, "multicast_groups", groups, fabric_group, group_columns, BY_SA),
    KIND(12, 1, "memberships", memberships, fabric_membership, membership_columns, BY_SA),
    KIND(13, 1, "services", services, fabric_service, service_columns, BY_SA),
    KIND(14, 1, "subscriptions", subscriptions, fabric_subscription, subscription_columns, BY_SA),
    KIND(15, 1, "aliases", aliases, fabric_alias, alias_columns, BY_SA),
    KIND(16, 1, "trees", trees, fabric_tree, tree_columns, BY_MASTER),
    KIND(17, 1, "set_aliases", set_aliases, fabric_alias, alias_columns, BY_MASTER),
    KIND(18, 1, "orders", orders, fabric_orders, orders_columns, BY_MASTER | BY_OPERATOR),
    KIND(19, 1, "events", events, fabric_event, event_columns, BY_MASTER | BY_OPERATOR),
    KIND(20, 1, "secrets", secrets, fabric_secrets, secrets_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(21, 1, "old_keys", old_keys, fabric_old_key, old_key_columns, BY_MASTER | BY_OPERATOR),
    KIND(22, 1, "port_rules", port_rules, fabric_port_rule, port_rule_columns,
         BY_MASTER | BY_OPERATOR | IS_CONFIGURATION),
    KIND(23, 1, "alarms", alarms, fabric_alarm, alarm_columns, BY_MASTER | NOT_RESTORED),
    KIND(24, 1, "managers", managers, fabric_manager, manager_columns, BY_MASTER),
    KIND(25, 1, "preview", preview, fabric_preview, preview_columns, BY_MASTER),
    KIND(26, 1, "inherited_groups", inherited_groups, fabric_group, group_columns, BY_MASTER),
};

const struct record_kinds schema_core_kinds = {kinds, ARRAY_SIZE(kinds)};

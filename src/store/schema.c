#include "store/schema_lists.h"

#include <assert.h>

#include "fabric/alarms.h"
#include "fabric/events.h"
#include "fabric/keys.h"
#include "fabric/managers.h"
#include "fabric/port_rules.h"
#include "fabric/registry.h"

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
    COLUMN(NUMBER, id),          COLUMN(STRING, name),
    COLUMN(GUID, guid),          COLUMN(NUMBER, term),
    COLUMN(NUMBER, since_s),     COLUMN(STRING, previous),
    COLUMN(NUMBER, succession),  COLUMN(NUMBER, needs_full_read),
    COLUMN(NUMBER, after_rival), COLUMN(NUMBER, read_everything),
    COLUMN(NUMBER, finished),    COLUMN(NUMBER, election_us),
    COLUMN(NUMBER, takeover_us), COLUMN(NUMBER, gets),
    COLUMN(NUMBER, sets),
};
#undef ROW

#define ROW fabric_orders
static const struct column orders_columns[] = {
    COLUMN(NUMBER, id),
    COLUMN(NUMBER, needs_plan),
    COLUMN(NUMBER, n_events),
    COLUMN(NUMBER, needs_scouting),
    COLUMN_AS("stance", NUMBER, mode),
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
    COLUMN(GUID, id),
    COLUMN(GUID, node_guid),
    COLUMN(NUMBER, number),
    COLUMN(NUMBER, state),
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
    COLUMN(NUMBER, other_sets),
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
    COLUMN(GUID, id),        COLUMN(GUID, group_id),  COLUMN(NUMBER, mlid),
    COLUMN(GUID, guid),      COLUMN(GUID, port_guid), COLUMN(NUMBER, join_state),
    COLUMN(GUID, registrar),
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
    COLUMN(GUID, id),           COLUMN(GUID, guid),        COLUMN(GUID, port_guid),
    COLUMN(BYTES, gid),         COLUMN(NUMBER, first_lid), COLUMN(NUMBER, last_lid),
    COLUMN(NUMBER, is_generic), COLUMN(NUMBER, type),      COLUMN(NUMBER, trap),
    COLUMN(NUMBER, producer),   COLUMN(NUMBER, qp),        COLUMN(NUMBER, response_time),
    COLUMN(NUMBER, trusted),    COLUMN(NUMBER, sl),        COLUMN(NUMBER, has_grh),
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
    KIND(RECORD_NODE, "nodes", nodes, sizeof(struct fabric_node), 1, node_columns),
    KIND(RECORD_PORT, "ports", nodes, sizeof(struct fabric_port), 2, port_columns),
    KIND(RECORD_ADDRESS, "addresses", addresses, sizeof(struct fabric_address), 1, address_columns),
    KIND(RECORD_ROUTES, "routes", routes, offsetof(struct fabric_routes, ports), 1, routes_columns),
    KIND(RECORD_ROUTES_PATCH, NULL, routes, offsetof(struct routes_patch, ports), 1, patch_columns),
    KIND(6, "pkeys", pkeys, offsetof(struct fabric_pkeys, keys), 1, pkeys_columns),
    KIND(7, "switch_pkeys", switch_pkeys, offsetof(struct fabric_pkeys, keys), 1,
         switch_pkeys_columns),
    KIND(8, "work", work, sizeof(struct fabric_work), 1, work_columns),
    KIND(9, "members", members, sizeof(struct fabric_member), 1, member_columns),
    KIND(10, "master", master, sizeof(struct fabric_master), 1, master_columns),
    KIND(11, "multicast_groups", groups, sizeof(struct fabric_group), 1, group_columns),
    KIND(12, "memberships", memberships, sizeof(struct fabric_membership), 1, membership_columns),
    KIND(13, "services", services, sizeof(struct fabric_service), 1, service_columns),
    KIND(14, "subscriptions", subscriptions, sizeof(struct fabric_subscription), 1,
         subscription_columns),
    KIND(15, "aliases", aliases, sizeof(struct fabric_alias), 1, alias_columns),
    KIND(16, "trees", trees, offsetof(struct fabric_tree, masks), 1, tree_columns),
    KIND(17, "set_aliases", set_aliases, sizeof(struct fabric_alias), 1, alias_columns),
    KIND(18, "orders", orders, sizeof(struct fabric_orders), 1, orders_columns),
    KIND(19, "events", events, sizeof(struct fabric_event), 1, event_columns),
    KIND(20, "secrets", secrets, sizeof(struct fabric_secrets), 1, secrets_columns),
    KIND(21, "old_keys", old_keys, sizeof(struct fabric_old_key), 1, old_key_columns),
    KIND(22, "port_rules", port_rules, sizeof(struct fabric_port_rule), 1, port_rule_columns),
    KIND(23, "alarms", alarms, sizeof(struct fabric_alarm), 1, alarm_columns),
    KIND(24, "managers", managers, sizeof(struct fabric_manager), 1, manager_columns),
    KIND(25, "preview", preview, sizeof(struct fabric_preview), 1, preview_columns),
    KIND(26, "inherited_groups", inherited_groups, sizeof(struct fabric_group), 1, group_columns),
};

static const struct record_kinds core_kinds = {kinds, ARRAY_SIZE(kinds)};

static const struct record_kinds *const groups[] = {&core_kinds, &schema_policy_kinds,
                                                    &schema_routes_kinds, &schema_upkeep_kinds};

_Static_assert(ARRAY_SIZE(groups) * SCHEMA_GROUP_SIZE <= SCHEMA_MAX_KINDS, "too many groups");

const struct record_kind *schema_kind(uint64_t id)
{
    uint64_t group = id / SCHEMA_GROUP_SIZE;
    uint64_t index = id % SCHEMA_GROUP_SIZE - 1;
    return group < ARRAY_SIZE(groups) && index < groups[group]->count ? &groups[group]->kinds[index]
                                                                      : NULL;
}

const struct record_kind *schema_next(const struct record_kind *kind)
{
    for (unsigned id = kind != NULL ? kind->id + 1 : 1; id < SCHEMA_MAX_KINDS; id++) {
        if (schema_kind(id) != NULL) {
            assert(schema_kind(id)->id == id);
            return schema_kind(id);
        }
    }
    return NULL;
}

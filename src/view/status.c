/* The part of the status that follows from the replicated state. Scripts rely on its fields, which
 * docs/reference/monitoring.md lists. */
#include "view/reports.h"

#include "fabric/hosts.h"
#include "fabric/managers.h"
#include "view/alarms.h"

static json_t *fabric_json(const struct fabric *state)
{
    const struct fabric_subnet *settings = fabric_subnet(state);
    if (settings == NULL || (!settings->planned && table_count(state->nodes) == 0)) {
        return json_null();
    }
    struct fabric_census census = fabric_census(state);
    json_t *fabric = json_pack(
        "{s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:o, s:i, s:s, s:s, s:I}", "switches",
        (json_int_t)census.switches, "adapters", (json_int_t)census.adapters, "routers",
        (json_int_t)census.routers, "end_ports", (json_int_t)census.end_ports, "links",
        (json_int_t)census.links, "inactive_ports", (json_int_t)census.inactive_ports, "lids",
        (json_int_t)table_count(state->lids), "unfinished_nodes",
        (json_int_t)table_count(state->work), "prefix", json_of_guid(settings->prefix), "lmc",
        settings->lmc, "partitions",
        fabric_partition(state, MAD_PKEY_DEFAULT) != NULL ? "policy"
        : settings->partitioned                           ? "kept"
                                                          : "default",
        "routing", settings->routing, "policy_revision", (json_int_t)fabric_policy_revision(state));
    json_object_set_new(fabric, "gentle_hosts",
                        json_integer((json_int_t)fabric_count_following_hosts(state)));
    return fabric;
}

static json_t *takeover_json(const struct fabric *state)
{
    const struct fabric_master *master = fabric_master(state);
    if (master == NULL) {
        return json_null();
    }
    json_t *takeover = json_pack(
        "{s:s, s:s, s:s?, s:I, s:b, s:b, s:o?, s:o, s:I, s:I, s:I}", "kind",
        fabric_succession_name(master->succession), "master", master->name, "previous",
        master->previous[0] != '\0' ? master->previous : NULL, "time", (json_int_t)master->since_s,
        "finished", master->finished, "read_everything", master->read_everything, "election_ms",
        master->election_us != 0 ? json_of_ms(master->election_us) : NULL, "takeover_ms",
        json_of_ms(master->takeover_us), "smps",
        (json_int_t)master->gets + (json_int_t)master->sets, "gets", (json_int_t)master->gets,
        "sets", (json_int_t)master->sets);
    json_object_set_new(takeover, "total_ms", json_integer((json_int_t)fabric_takeover_ms(master)));
    json_object_set_new(takeover, "floated", json_boolean(master->floated));
    json_object_set_new(takeover, "hosts_told",
                        fabric_format(state) < 2
                            ? json_null()
                            : json_pack("{s:i, s:i, s:i}", "by_pkey", master->told_by_pkey,
                                        "by_reregister", master->told_by_reregister, "by_address",
                                        master->told_by_address));
    return takeover;
}

static json_t *foreign_json(const struct fabric *state)
{
    json_t *managers = json_array();
    TABLE_FOREACH (struct fabric_manager, manager, state->managers) {
        json_array_append_new(managers,
                              json_pack("{s:o, s:i, s:s, s:b}", "port_guid",
                                        json_of_guid(manager->guid), "priority", manager->priority,
                                        "state", mad_sm_state_name(manager->state), "has_our_key",
                                        manager->has_our_key));
    }
    return managers;
}

static json_t *shadow_json(const struct fabric *state)
{
    const struct fabric_preview *preview = table_get(state->preview, 0);
    if (fabric_orders(state)->mode != FABRIC_SHADOW) {
        return json_null();
    }
    if (preview == NULL) {
        return json_pack("{s:b}", "reading", true);
    }
    return json_pack(
        "{s:b, s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "reading",
        fabric_orders(state)->needs_scouting, "time", (json_int_t)preview->time_s, "switches",
        (json_int_t)preview->switches, "end_ports", (json_int_t)preview->end_ports,
        "unreadable_nodes", (json_int_t)preview->unreadable_nodes, "moved_lids",
        (json_int_t)preview->moved_lids, "port_sets", (json_int_t)preview->port_sets, "pkey_blocks",
        (json_int_t)preview->pkey_blocks, "route_blocks", (json_int_t)preview->route_blocks,
        "other_sets", (json_int_t)preview->other_sets);
}

void status_add_state(json_t *status, const struct fabric *state)
{
    json_object_set_new(status, "alarms", alarms_describe(state, status));
    json_object_update_new(status,
                           json_pack("{s:o, s:o, s:o, s:o, s:i}", "fabric", fabric_json(state),
                                     "last_takeover", takeover_json(state), "foreign_managers",
                                     foreign_json(state), "shadow", shadow_json(state), "format",
                                     fabric_upkeep(state)->format));
}

/* What an edit means for ports and for multicast groups. */
#include "command/edit.h"

#include <stdlib.h>

#include "base/text.h"
#include "command/decisions.h"
#include "fabric/isolation.h"
#include "mad/rate.h"
#include "sa/allowance.h"
#include "sa/limits.h"

/* The counts are whole, but the lists are cut short. */
enum { MAX_LISTED = 4000, MAX_GROUP_WARNINGS = 20 };

struct comparison {
    struct command_run *run;
    struct grants old, new, scratch;
    json_t *ports;
    struct table *old_keys, *new_keys; /* The same for every port, as struct fabric_pkeys. */
    size_t n_losing, n_gaining, n_listed;
};

json_t *preview_port(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_port *port = fabric_port_of(fabric, guid);
    char description[MAD_SMP_DATA_SIZE + 1];
    return json_pack("{s:o, s:s}", "guid", json_of_guid(guid), "description",
                     port != NULL ? fabric_describe(fabric_node_of(port), description) : "");
}

static void list_change(struct comparison *comparison, json_t *changes, uint16_t pkey)
{
    const struct command_run *run = comparison->run;
    const struct fabric_partition *partition = fabric_partition(&run->next, pkey);
    enum membership old = grants_membership(&comparison->old, pkey);
    enum membership new = grants_membership(&comparison->new, pkey);
    partition = partition != NULL ? partition : fabric_partition(&run->state, pkey);
    if (old != new) {
        json_array_append_new(
            changes,
            json_pack("{s:o, s:o, s:s, s:s}", "pkey", json_sprintf("0x%04x", pkey), "name",
                      json_of_plain(partition != NULL ? partition->name : ""), "from",
                      partitions_membership_name(old), "to", partitions_membership_name(new)));
    }
}

static void list_port(struct comparison *comparison, uint64_t guid)
{
    json_t *port = preview_port(&comparison->run->state, guid);
    json_t *changes = json_array();
    for (size_t i = 0; i < comparison->old.count; i++) {
        list_change(comparison, changes, comparison->old.list[i].pkey);
    }
    for (size_t i = 0; i < comparison->new.count; i++) {
        if (grants_membership(&comparison->old, comparison->new.list[i].pkey) == MEMBERSHIP_NONE) {
            list_change(comparison, changes, comparison->new.list[i].pkey);
        }
    }
    comparison->n_listed += json_array_size(changes);
    json_object_set_new(port, "changes", changes);
    json_array_append_new(comparison->ports, port);
}

/* Whether 'a' has more of some partition than 'b'. */
static bool exceeds(const struct grants *a, const struct grants *b)
{
    for (size_t i = 0; i < a->count; i++) {
        if (a->list[i].membership > grants_membership(b, a->list[i].pkey)) {
            return true;
        }
    }
    return false;
}

static void put_keys(struct table **tables, uint64_t guid, const struct grants *grants)
{
    struct fabric_pkeys *row =
        row_new(offsetof(struct fabric_pkeys, keys) + grants->count * sizeof(uint16_t));
    for (size_t i = 0; i < grants->count; i++) {
        unsigned membership = grants->list[i].membership;
        row->keys[i] = membership == MEMBERSHIP_NONE      ? 0
                       : membership == MEMBERSHIP_LIMITED ? grants->list[i].pkey
                                                          : grants->list[i].pkey | MAD_PKEY_FULL;
    }
    table_put(tables, guid, row);
}

/* Only a dry run is worth the count, since that is what an operator is asked about. */
static void compare_isolation(struct comparison *comparison)
{
    struct command_run *run = comparison->run;
    struct isolation_change change =
        isolation_compare(&run->state, comparison->old_keys, comparison->new_keys);
    bool is_lax =
        fabric_settings(&run->state)->enforcement & ~fabric_settings(&run->next)->enforcement &&
        isolation_exists(&run->state);
    if (change.is_large) {
        command_say(run->warnings,
                    "%s%" PRIu64 " pairs of hosts that are kept apart will reach each other",
                    change.is_partial ? "at least " : "", change.n_opened);
    }
    if (is_lax) {
        command_say(run->warnings, "switches will no longer fully hold hosts to their partitions");
    }
    json_object_set_new(run->result, "opens_hosts", json_boolean(change.is_large || is_lax));
    table_free(comparison->old_keys);
    table_free(comparison->new_keys);
}

static void compare_port(struct comparison *comparison, const struct fabric_address *address,
                         bool losers_only)
{
    const struct command_run *run = comparison->run;
    if (!run->compares_tables) {
        decisions_grants(&comparison->old, &comparison->scratch, &run->state, address->guid);
    } else if (address->absent_since_s == 0) {
        grants_of_table(&comparison->old, fabric_keys(table_get(run->state.pkeys, address->guid)));
    } else {
        return;
    }
    decisions_grants(&comparison->new, &comparison->scratch, &run->next, address->guid);
    bool loses = exceeds(&comparison->old, &comparison->new);
    bool gains = exceeds(&comparison->new, &comparison->old);
    if (loses != losers_only) {
        return;
    }
    if (command_flag(run, "dry_run")) {
        put_keys(&comparison->old_keys, address->guid, &comparison->old);
        put_keys(&comparison->new_keys, address->guid, &comparison->new);
    }
    comparison->n_losing += loses;
    comparison->n_gaining += gains;
    if ((loses || gains) && comparison->n_listed < MAX_LISTED) {
        list_port(comparison, address->guid);
    }
}

static struct error describe_group(const struct fabric_group *group)
{
    struct error line;
    error_format(&line, "MTU %u, %g Gb/s, SL %u, Q_Key %#x, TClass %u, FlowLabel %u",
                 mad_mtu_bytes(group->mtu), mad_rate_mbps(group->rate) / 1000.0, group->sl,
                 group->qkey, group->traffic_class, group->flow_label);
    return line;
}

static void compare_group(struct command_run *run, const struct fabric_group *old,
                          const struct fabric_group *new, size_t n_members)
{
    struct text_gid mgid = text_of_gid(old->mgid);
    const char *kind = grants_is_ipoib(old->mgid) ? "IPoIB group" : "group";
    if (new == NULL && old->registrar == 0 && grants_is_broadcast(old) &&
        table_get(run->next.inherited_groups, old->id) == NULL) {
        command_say(run->warnings, "%s %s, with %zu members, is deleted", kind, mgid.text,
                    n_members);
    } else if (new != NULL && strcmp(describe_group(old).text, describe_group(new).text) != 0) {
        command_say(
            run->warnings,
            "%s %s changes from %s to %s: its %zu members keep the old values until they join "
            "again",
            kind, mgid.text, describe_group(old).text, describe_group(new).text, n_members);
    }
}

void preview_room_for_groups(struct command_run *run)
{
    size_t count = table_count(run->next.policy_groups), room = SA_MAX_MLIDS;
    TABLE_FOREACH (struct fabric_node, node, run->state.nodes) {
        size_t cap = node->switch_info.multicast_cap;
        room = cap > 0 ? MIN(room, cap) : room;
    }
    if (count > room) {
        command_say(run->warnings,
                    "the policy asks for %zu multicast groups, and the fabric has room for %zu",
                    count, room);
    }
}

struct group_changes {
    const struct fabric *state;
    struct table *live, *stored;
};

static void note_group(void *ctx, uint64_t id, const void *old, const void *new)
{
    struct group_changes *changes = ctx;
    const struct fabric_group *live = table_get(changes->state->groups, id);
    (void)old;
    if (live != NULL) {
        table_put(&changes->live, id, row_share(live));
    }
    if (new != NULL) {
        table_put(&changes->stored, id, row_share(new));
    }
}

/* With 'is_small', only groups that the edit has changed are looked at. */
static void compare_groups(struct command_run *run, bool is_small)
{
    const struct fabric *state = &run->state;
    struct group_changes changes = {state};
    struct fabric next = run->next;
    if (is_small) {
        table_diff(state->policy_groups, next.policy_groups, note_group, &changes);
        next.policy_groups = changes.stored;
    }
    const struct table *live = is_small ? changes.live : state->groups;
    const struct fabric_partition *old_default = fabric_partition(state, MAD_PKEY_DEFAULT);
    struct table *wanted = grants_groups(&next), *counts = NULL;
    if ((old_default == NULL || old_default->ipoib) &&
        !fabric_partition(&run->next, MAD_PKEY_DEFAULT)->ipoib) {
        command_say(run->warnings, "the default partition loses its IPoIB group: ib0 will have no "
                                   "carrier unless its rule has the flag ipoib");
    }
    TABLE_FOREACH (struct fabric_membership, member, live != NULL ? state->memberships : NULL) {
        if (table_get(live, member->group_id) != NULL) {
            sa_count_add(&counts, member->group_id, 1);
        }
    }
    size_t limit = json_array_size(run->warnings) + MAX_GROUP_WARNINGS;
    TABLE_FOREACH (struct fabric_group, group, live) {
        if (sa_count(counts, group->id) > 0 && json_array_size(run->warnings) < limit) {
            compare_group(run, group, table_get(wanted, group->id), sa_count(counts, group->id));
        }
    }
    if (!is_small || table_count(run->next.policy_groups) > table_count(state->policy_groups)) {
        preview_room_for_groups(run);
    }
    table_free(changes.live);
    table_free(changes.stored);
    table_free(counts);
    table_free(wanted);
}

static int by_description(const void *left, const void *right)
{
    const json_t *a = *(const json_t *const *)left, *b = *(const json_t *const *)right;
    int order = strverscmp(json_text_at(a, "description"), json_text_at(b, "description"));
    return order != 0 ? order : strcmp(json_text_at(a, "guid"), json_text_at(b, "guid"));
}

/* Sorts those from 'first' on. */
static void sort_ports(json_t *ports, size_t first)
{
    size_t count = json_array_size(ports) - first;
    void **list = xcalloc(count + 1, sizeof(*list));
    for (size_t i = 0; i < count; i++) {
        list[i] = json_incref(json_array_get(ports, first + i));
    }
    qsort((void *)list, count, sizeof(*list), by_description);
    for (size_t i = 0; i < count; i++) {
        json_array_set_new(ports, first + i, list[i]);
    }
    free((void *)list);
}

size_t preview_policy(struct command_run *run)
{
    struct comparison comparison = {.run = run, .ports = json_array()};
    struct table *changed = NULL;
    /* A dry run needs every port's keys, to count the pairs of hosts that come to reach each other.
     */
    bool is_small = !command_flag(run, "dry_run") && !run->compares_tables &&
                    run->state.hold == NULL && run->next.hold == NULL &&
                    run->state.inherited_groups == NULL &&
                    grants_find_changes(&run->state, &run->next, &changed);
    const struct table *ports = is_small ? changed : run->state.addresses;
    /* Those who lose come first, so that a list which is cut short still shows them. */
    for (int pass = 0; pass < 2 && (grants_exist(&run->next) || run->compares_tables); pass++) {
        size_t first = json_array_size(comparison.ports);
        for (struct table_cursor at = {0}; table_next(ports, &at) != NULL;) {
            const struct fabric_address *address = fabric_address(&run->state, at.key);
            if (address != NULL && address->node_guid != 0) {
                compare_port(&comparison, address, pass == 0);
            }
        }
        sort_ports(comparison.ports, first);
    }
    if (grants_exist(&run->next)) {
        compare_groups(run, is_small);
    }
    table_free(changed);
    if (hold_has_begun(&run->next)) {
        command_say(run->warnings, "the ports still differ from the rest of the policy: see "
                                   "\"qsmctl partition diff\"");
    }
    if (command_flag(run, "dry_run")) {
        compare_isolation(&comparison);
    }
    json_object_set_new(run->result, "ports", comparison.ports);
    json_object_set_new(run->result, "n_losing", json_integer((json_int_t)comparison.n_losing));
    json_object_set_new(run->result, "n_gaining", json_integer((json_int_t)comparison.n_gaining));
    grants_close(&comparison.old);
    grants_close(&comparison.new);
    grants_close(&comparison.scratch);
    return comparison.n_losing;
}

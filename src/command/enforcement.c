#include "command/enforcement.h"

#include <stdlib.h>

#include "base/text.h"
#include "fabric/removals.h"
#include "policy/tenants.h"

#define AWAITED "awaited"
#define START "the change has committed, but is not enforced yet"

enum { MAX_LISTED = 6 };

void enforcement_await_port(struct command_run *run, uint64_t guid)
{
    run->result = run->result != NULL ? run->result : json_object();
    if (json_object_get(run->result, AWAITED) == NULL) {
        json_object_set_new(run->result, AWAITED, json_array());
    }
    if (guid != 0) {
        json_array_append_new(json_object_get(run->result, AWAITED), json_of_guid(guid));
    }
}

void enforcement_begin(struct enforcement *enforcement, json_t *result)
{
    const json_t *guids = json_object_get(result, AWAITED);
    *enforcement =
        (struct enforcement){guids != NULL, xcalloc(json_array_size(guids) + 1, sizeof(uint64_t))};
    for (size_t i = 0; i < json_array_size(guids); i++) {
        const char *text = json_string_value(json_array_get(guids, i));
        enforcement->n_open +=
            text != NULL &&
            text_to_number(text, UINT64_MAX, &enforcement->ports[enforcement->n_open]) == 0;
    }
    json_object_del(result, AWAITED);
}

void enforcement_close(struct enforcement *enforcement)
{
    free(enforcement->ports);
}

/* Whether the state tells what the ports have. */
static bool is_managed(const struct fabric *state)
{
    const struct fabric_master *master = fabric_master(state);
    return master != NULL && master->finished && !master->needs_full_read &&
           fabric_orders(state)->mode == FABRIC_COMPETING;
}

bool enforcement_is_unplanned(const struct fabric *state)
{
    return fabric_needs_plan(state) || !is_managed(state);
}

struct comparison {
    const struct fabric *state;
    struct grants given, held;
};

static void load(struct comparison *both, const struct fabric_address *address)
{
    grants_for_port(&both->given, both->state, address->guid,
                    grants_node_type(both->state, address));
    grants_of_table(&both->held, fabric_keys(table_get(both->state->pkeys, address->guid)));
}

/* Returns a port that may still use a key which it has lost, and reach this one by that. */
static uint64_t find_lingerer(const struct comparison *both, uint64_t guid)
{
    bool has_tenant = tenants_key_of(both->state, guid) != 0;
    TABLE_FOREACH (struct fabric_removal, removal, both->state->removals) {
        for (size_t i = 0, count = removals_keys(removal).count; i < count; i++) {
            uint16_t pkey = removal->keys[i] & MAD_PKEY_DEFAULT;
            if (pkey == MAD_PKEY_DEFAULT
                    ? has_tenant
                    : grants_membership(&both->given, pkey) != MEMBERSHIP_NONE) {
                return removal->guid;
            }
        }
    }
    return 0;
}

/* A master commits a port's new table together with a row of work, which ends once the port and its
 * switch port have confirmed. For a port that only loses its keys, the end of the removal is
 * enough. A port that is off gets its table before it carries any data. Returns the port that holds
 * this one up, which may be itself, or zero. */
static uint64_t find_open(struct comparison *both, uint64_t guid)
{
    const struct fabric *state = both->state;
    const struct fabric_address *address = fabric_address(state, guid);
    if (address == NULL || !grants_exist(state)) {
        return 0;
    }
    if (address->absent_since_s != 0) {
        return address->may_be_running ? guid : 0; /* Its work was forgotten when it went. */
    }
    load(both, address);
    struct fabric_keys keys = fabric_keys(table_get(state->pkeys, guid));
    uint16_t first = grants_first(&both->given);
    bool has_nothing = fabric_format(state) >= REMOVALS_FORMAT && state->hold == NULL &&
                       both->given.count == 1 &&
                       both->given.list[0].membership == MEMBERSHIP_LIMITED;
    bool is_open = (table_get(state->work, address->node_guid) != NULL && !has_nothing) ||
                   table_get(state->removals, guid) != NULL ||
                   !grants_equal(&both->given, &both->held) ||
                   (first != 0 && (keys.count == 0 || (keys.keys[0] & MAD_PKEY_DEFAULT) != first));
    return is_open ? guid : find_lingerer(both, guid);
}

/* During a hold, any other host may keep a key by which it reaches a tenant. Returns one that does.
 */
static uint64_t find_held_intruder(struct comparison *both)
{
    const struct fabric *state = both->state;
    bool is_held = state->hold != NULL && state->tenant_ports != NULL;
    TABLE_FOREACH (struct fabric_address, address, is_held ? state->addresses : NULL) {
        if (address->absent_since_s != 0 || !inventory_is_host_port(state, address->guid)) {
            continue;
        }
        load(both, address);
        for (const struct grant *one = both->held.list; one < both->held.list + both->held.count;
             one++) {
            if ((one->pkey == MAD_PKEY_DEFAULT || table_get(state->tenants, one->pkey) != NULL) &&
                MIN(one->membership, MEMBERSHIP_FULL) >
                    grants_membership(&both->given, one->pkey)) {
                return address->guid;
            }
        }
    }
    return 0;
}

static void close_comparison(struct comparison *both)
{
    grants_close(&both->given);
    grants_close(&both->held);
}

bool enforcement_holds_at(const struct fabric *state, uint64_t guid)
{
    struct comparison both = {state};
    bool holds = is_managed(state) && find_open(&both, guid) == 0;
    close_comparison(&both);
    return holds;
}

/* Ports that went out of reach leave no work behind. */
static const struct table *find_unfinished(const struct fabric *state)
{
    return state->work != NULL ? state->work : state->removals;
}

bool enforcement_is_complete(struct enforcement *enforcement, const struct fabric *state)
{
    if (enforcement->is_for_ports ? !is_managed(state) : enforcement_is_unplanned(state)) {
        return false;
    }
    struct comparison both = {state};
    size_t count = 0;
    for (size_t i = 0; enforcement->is_for_ports && i < enforcement->n_open; i++) {
        enforcement->ports[count] = enforcement->ports[i];
        count += find_open(&both, enforcement->ports[i]) != 0;
    }
    enforcement->n_open = enforcement->is_for_ports ? count : table_count(find_unfinished(state));
    bool is_complete = enforcement->n_open == 0 && find_held_intruder(&both) == 0;
    close_comparison(&both);
    return is_complete;
}

int enforcement_describe(const struct enforcement *enforcement, const struct fabric *state,
                         struct error *error)
{
    struct comparison both = {state};
    struct table *open = enforcement->is_for_ports ? NULL : table_share(find_unfinished(state));
    for (size_t i = 0; enforcement->is_for_ports && i < enforcement->n_open; i++) {
        uint64_t guid = find_open(&both, enforcement->ports[i]);
        table_mark(&open, guid != 0 ? guid : enforcement->ports[i]);
    }
    uint64_t intruder = find_held_intruder(&both), *guids = table_sorted_keys(open);
    size_t count = table_count(open);
    struct buffer list = {0};
    for (size_t i = 0; i < MIN(count, MAX_LISTED); i++) {
        policy_print(&list, "%s" GUID_FMT " (%.32s)", i > 0 ? ", " : "", guids[i],
                     inventory_label(state, guids[i]).text);
    }
    if (count == 0 && (intruder == 0 || !is_managed(state))) {
        error_format(error, START ": no master has acted on it. See the status");
    } else if (count == 0) {
        error_format(error,
                     START ": keys are held, and " GUID_FMT " (%s) keeps one that reaches a "
                           "tenant. See qsmctl partition diff",
                     intruder, inventory_label(state, intruder).text);
    } else {
        error_format(error, START " at %zu %s%s: %.*s%s. %s", count,
                     open == state->work ? "node" : "port", count == 1 ? "" : "s", (int)list.size,
                     (const char *)list.bytes, count > MAX_LISTED ? " and more" : "",
                     !is_managed(state)    ? "No master is acting on it: see the status"
                     : state->hold != NULL ? "Some keys are held: see qsmctl partition diff"
                                           : "The master keeps trying");
    }
    text_make_plain(error->text);
    buffer_close(&list);
    free(guids);
    table_free(open);
    close_comparison(&both);
    return -EINPROGRESS;
}

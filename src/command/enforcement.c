#include "command/enforcement.h"

#include <stdlib.h>

#include "base/text.h"
#include "fabric/inventory.h"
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

/* A master commits a port's new table together with a row of work, which ends once the port and its
 * switch port have confirmed. A port that is off gets its table before it carries any data. */
static bool is_open(struct comparison *both, uint64_t guid)
{
    const struct fabric_address *address = fabric_address(both->state, guid);
    if (address == NULL || !grants_exist(both->state)) {
        return false;
    }
    if (address->absent_since_s != 0) {
        return address->may_be_running; /* Its work was forgotten when it went out of reach. */
    }
    load(both, address);
    struct fabric_keys keys = fabric_keys(table_get(both->state->pkeys, guid));
    uint16_t first = grants_first(&both->given);
    return table_get(both->state->work, address->node_guid) != NULL ||
           !grants_equal(&both->given, &both->held) ||
           (first != 0 && (keys.count == 0 || (keys.keys[0] & MAD_PKEY_DEFAULT) != first));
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
    bool holds = is_managed(state) && !is_open(&both, guid);
    close_comparison(&both);
    return holds;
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
        count += is_open(&both, enforcement->ports[i]);
    }
    enforcement->n_open = enforcement->is_for_ports ? count : table_count(state->work);
    bool is_complete = enforcement->n_open == 0 && find_held_intruder(&both) == 0;
    close_comparison(&both);
    return is_complete;
}

int enforcement_describe(const struct enforcement *enforcement, const struct fabric *state,
                         struct error *error)
{
    struct comparison both = {state};
    uint64_t intruder = find_held_intruder(&both);
    close_comparison(&both);
    size_t count = enforcement->is_for_ports ? enforcement->n_open : table_count(state->work);
    if (!is_managed(state) || (count == 0 && intruder == 0)) {
        return error_set(error, -EINPROGRESS, START ": no master has acted on it. See the status");
    }
    if (count == 0) {
        return error_set(error, -EINPROGRESS,
                         START ": keys are held, and " GUID_FMT " (%s) keeps one that reaches a "
                               "tenant. See qsmctl partition diff",
                         intruder, inventory_label(state, intruder).text);
    }
    struct buffer list = {0};
    struct table_cursor at = {0};
    for (size_t i = 0; i < MIN(count, MAX_LISTED); i++) {
        table_next(enforcement->is_for_ports ? NULL : state->work, &at);
        uint64_t guid = enforcement->is_for_ports ? enforcement->ports[i] : at.key;
        policy_print(&list, "%s" GUID_FMT " (%.32s)", i > 0 ? ", " : "", guid,
                     inventory_label(state, guid).text);
    }
    error_format(error, START " at %zu %s%s: %.*s%s. The master keeps trying", count,
                 enforcement->is_for_ports ? "port" : "node", count == 1 ? "" : "s", (int)list.size,
                 (const char *)list.bytes, count > MAX_LISTED ? " and more" : "");
    text_make_plain(error->text);
    buffer_close(&list);
    return -EINPROGRESS;
}

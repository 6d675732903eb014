/* LIDs that operators pin or forget, and ports that take another's place. */

#include "fabric/lids.h"
#include "command/edit.h"
#include "command/revision.h"
#include "fabric/inventory.h"
#include "fabric/port_rules.h"
#include "policy/tenants.h"

static int find_port(struct command_run *run, const char *argument, uint64_t *guid)
{
    struct found_port found;
    int rc = finder_port(&run->finder, command_text(run, argument), &found, &run->error);
    *guid = found.guid;
    return rc;
}

static int find_address(struct command_run *run, const struct fabric_address **address)
{
    uint64_t guid;
    if (find_port(run, "port", &guid) < 0) {
        return -ENOENT;
    }
    *address = fabric_address(&run->state, guid);
    return *address != NULL ? 0 : error_set(&run->error, -ENOENT, GUID_FMT " has no LID", guid);
}

/* The address of a port, or the one that it would begin with. */
static struct fabric_address address_or_new(const struct command_run *run, uint64_t guid,
                                            unsigned lmc)
{
    const struct fabric_address *known = fabric_address(&run->state, guid);
    return known != NULL ? *known
                         : (struct fabric_address){.guid = guid,
                                                   .absent_since_s = MAX(run->now_s, 1),
                                                   .lmc = (uint8_t)lmc};
}

static int move_lid(struct command_run *run, struct fabric_address *address, uint64_t lid)
{
    unsigned count = 1U << address->lmc, limit = fabric_lid_limit(&run->state);
    if (lid == 0 || lid % count != 0 || lid >= limit || lid + count > limit) {
        return error_set(&run->error, -EINVAL, "the LID must be a multiple of %u from %u to %u",
                         count, count, limit - count);
    }
    for (unsigned i = 0; i < count; i++) {
        const struct fabric_address *holder = fabric_address_of_lid(&run->state, lid + i);
        if (holder != NULL && holder->guid != address->guid) {
            return error_set(&run->error, -EEXIST, "LID %u belongs to " GUID_FMT, (unsigned)lid + i,
                             holder->guid);
        }
    }
    unsigned virtual_top = fabric_orders(&run->state)->virtual_top;
    if (lid != address->lid && lid <= virtual_top) {
        return error_set(&run->error, -EEXIST, "a virtual port may hold any LID up to %u",
                         virtual_top);
    }
    address->lid = (uint16_t)lid;
    return 0;
}

/* One that went out of reach with its switch may be. */
static bool is_running(const struct fabric_address *address)
{
    return address->absent_since_s == 0 || (address->may_be_running && address->port != 0);
}

static int pin_lid(struct command_run *run)
{
    const struct fabric_subnet *settings = fabric_subnet(&run->state);
    uint64_t guid;
    if (find_port(run, "port", &guid) < 0) {
        return -ENOENT;
    }
    struct fabric_address address = address_or_new(run, guid, settings != NULL ? settings->lmc : 0);
    unsigned old_lid = address.lid;
    if (command_value(run, "lid") != NULL &&
        move_lid(run, &address, command_number(run, "lid")) < 0) {
        return -EINVAL;
    }
    if (address.lid == 0) {
        return error_set(&run->error, -ENOENT, GUID_FMT " has no LID yet: give one", guid);
    }
    if (address.lid != old_lid && is_running(&address)) {
        error_format(&run->disruption, GUID_FMT " would leave LID %u", guid, old_lid);
    }
    fabric_put_address(&run->next, &address);
    table_add(&run->next.pins, guid, sizeof(struct fabric_pin));
    struct error what;
    error_format(&what, "LID %u is pinned to " GUID_FMT, address.lid, guid);
    command_say(run->notes, "%s", what.text);
    if (!fabric_equal(&run->state, &run->next)) {
        edit_add_event(run, "policy", 0, "%s", what.text);
    }
    return 0;
}

static int unpin_lid(struct command_run *run)
{
    const struct fabric_address *address;
    int rc = find_address(run, &address);
    if (rc == 0 && table_get(run->next.pins, address->guid) != NULL) {
        struct error what;
        error_format(&what, "LID %u is no longer pinned to " GUID_FMT, address->lid, address->guid);
        edit_add_event(run, "policy", 0, "%s", what.text);
        table_remove(&run->next.pins, address->guid);
    }
    return rc;
}

static void forget(struct fabric *fabric, const struct fabric_address *address)
{
    fabric_remove_address(fabric, address->guid);
    table_remove(&fabric->pins, address->guid);
    /* Without a policy the tables are all that says what the port may have. */
    if (address->absent_since_s != 0 && grants_exist(fabric)) {
        table_remove(&fabric->pkeys, address->guid);
        table_remove(&fabric->switch_pkeys, address->guid);
    }
}

static int forget_lid(struct command_run *run)
{
    const struct fabric_address *address;
    if (find_address(run, &address) < 0) {
        return -ENOENT;
    }
    if (address->absent_since_s == 0) {
        return error_set(&run->error, -EBUSY, GUID_FMT " is in the fabric, and needs its LID",
                         address->guid);
    }
    if (is_running(address)) {
        error_format(&run->disruption, GUID_FMT " is only out of reach, and would lose LID %u",
                     address->guid, address->lid);
    }
    struct error what;
    error_format(&what, "LID %u of " GUID_FMT " is forgotten", address->lid, address->guid);
    command_say(run->notes, "%s", what.text);
    edit_add_event(run, "policy", 0, "%s", what.text);
    forget(&run->next, address);
    return 0;
}

static int lid_list(struct command_run *run)
{
    json_t *list = json_array();
    for (unsigned lid = 1; lid <= MAD_LID_UNICAST_MAX; lid++) {
        const struct fabric_address *address = fabric_address_of_lid(&run->state, lid);
        if (address != NULL && address->lid == lid) {
            json_t *item = preview_port(&run->state, address->guid);
            json_object_update_new(
                item, json_pack("{s:i, s:i, s:b, s:b}", "lid", lid, "lmc", address->lmc, "present",
                                address->absent_since_s == 0, "pinned",
                                table_get(run->state.pins, address->guid) != NULL));
            json_array_append_new(list, item);
        }
    }
    run->result = json_pack("{s:o}", "addresses", list);
    return 0;
}

static int move_memberships(struct command_run *run, uint64_t old, uint64_t new, const char *what)
{
    const struct fabric_subnet *settings = fabric_subnet(&run->state);
    if (!grants_exist(&run->state) && (settings == NULL || !settings->partitioned)) {
        return 0;
    }
    struct partitions partitions = {0};
    struct buffer text = {0};
    int rc = revision_read_partitions(run, &text, &partitions);
    partitions_remove(&partitions, 0,
                      &(struct partition_member){.subject = SUBJECT_GUID, .guid = new}, 1);
    for (size_t i = 0; i < partitions.n_members; i++) {
        partitions.members[i].guid =
            partitions.members[i].guid == old ? new : partitions.members[i].guid;
    }
    rc = rc < 0 ? rc : revision_write_partitions(run, &partitions, what);
    partitions_close(&partitions);
    buffer_close(&text);
    return rc;
}

static int move_host(struct command_run *run, uint64_t old, uint64_t new)
{
    const struct fabric *state = &run->state;
    const char *name = inventory_name_of(state, old);
    inventory_remove(&run->next, old);
    if (name != NULL) {
        inventory_put(&run->next, new, name, INVENTORY_GIVEN);
    }
    tenants_assign(&run->next, new, tenants_key_of(state, old));
    tenants_assign(&run->next, old, 0);
    tenants_share(&run->next, new, tenants_is_service(state, old));
    tenants_share(&run->next, old, false);
    return tenants_of(state, old) != NULL && table_get(state->members, new) != NULL
               ? command_refuse(run, "a member of the cluster cannot be in a tenant")
               : 0;
}

/* Changes the GUID wherever it stands alone in a list of GUIDs. The text is tidy. */
static int move_qos(struct command_run *run, uint64_t old, uint64_t new, const char *what)
{
    struct buffer text = {0}, changed = {0};
    bool is_named = false, in_guids = false;
    revision_text(&run->state, FABRIC_QOS, &text);
    for (size_t i = 0; i < text.size;) {
        struct span word = {(const char *)text.bytes + i, 1};
        while (!strchr(" \t\n,:", word.at[0]) && !strchr(" \t\n,:", word.at[word.size])) {
            word.size++;
        }
        uint64_t number;
        in_guids =
            *word.at != '\n' && (in_guids || memmem(word.at, word.size, "port-guid", 9) != NULL);
        if (in_guids && span_number(word, &number) && number == old) {
            policy_print(&changed, GUID_FMT, new);
            is_named = true;
        } else {
            buffer_put(&changed, word.at, word.size);
        }
        i += word.size;
    }
    int rc = is_named ? revision_enact(run, FABRIC_QOS, NULL, &changed, what) : 0;
    buffer_close(&text);
    buffer_close(&changed);
    return rc;
}

/* For rows that begin with their key. Returns the new row, or NULL if there was no old one. */
static void *move_row(struct table **table, uint64_t old, uint64_t new)
{
    const void *row = table_get(*table, old);
    if (row == NULL) {
        return NULL;
    }
    uint64_t *copy = row_copy(row);
    *copy = new;
    table_remove(table, old);
    return table_put(table, new, copy);
}

static void move_switch_settings(struct fabric *fabric, uint64_t old, uint64_t new)
{
    move_row(&fabric->roots, old, new);
    move_row(&fabric->loaded_routes, old, new);
    for (unsigned i = 0; i <= MAD_MAX_PORTS; i++) {
        struct fabric_drain *drain =
            move_row(&fabric->drains, fabric_port_key(old, i), fabric_port_key(new, i));
        if (drain != NULL) {
            drain->guid = new;
        }
        if (fabric_rule(fabric, old, i) == FABRIC_RULE_DISABLED) {
            fabric_set_rule(fabric, new, i, FABRIC_RULE_DISABLED);
        }
        fabric_set_rule(fabric, old, i, 0);
    }
}

static int replace(struct command_run *run)
{
    const struct fabric_address *old;
    uint64_t guid;
    if (find_address(run, &old) < 0 || find_port(run, "replacement", &guid) < 0) {
        return -ENOENT;
    }
    struct fabric_address new = address_or_new(run, guid, old->lmc);
    bool is_switch = grants_node_type(&run->state, old) == MAD_NODE_SWITCH;
    if (guid == old->guid ||
        (new.node_guid != 0 && old->node_guid != 0 && (new.port == 0) != is_switch)) {
        return error_set(&run->error, -EINVAL,
                         guid == old->guid ? "the old port and the new one are the same"
                                           : "a switch and an adapter cannot replace each other");
    }
    struct error what;
    error_format(&what, "replace " GUID_FMT " with " GUID_FMT, old->guid, guid);
    if (move_memberships(run, old->guid, guid, what.text) < 0 ||
        move_qos(run, old->guid, guid, what.text) < 0 || move_host(run, old->guid, guid) < 0) {
        return -EINVAL;
    }
    if (is_running(&new)) {
        error_format(&run->disruption,
                     GUID_FMT " is running, and would leave LID %u and its partitions", guid,
                     new.lid);
    }
    if (is_running(old)) {
        error_format(&run->disruption, GUID_FMT " is still in the fabric, and would leave LID %u",
                     old->guid, old->lid);
    }
    if (is_switch) {
        move_switch_settings(&run->next, old->node_guid, new.node_guid != 0 ? new.node_guid : guid);
    }
    move_row(&run->next.pins, old->guid, guid);
    if (new.absent_since_s != 0 && old->absent_since_s != 0 && grants_exist(&run->next)) {
        move_row(&run->next.pkeys, old->guid, guid); /* So that each key gets its old index. */
    }
    forget(&run->next, old);
    new.lid = old->lid;
    new.lmc = old->lmc;
    fabric_put_address(&run->next, &new);
    command_say(run->notes, "LID %u moves from " GUID_FMT " to " GUID_FMT, old->lid, old->guid,
                guid);
    if (fabric_policy_revision(&run->next) == fabric_policy_revision(&run->state)) {
        edit_add_event(run, "policy", 0, "%s", what.text);
    }
    return 0;
}

static const struct listing lid_rows = {
    "addresses", FIELDS({"lid"}, {"guid"}, {"pinned"}, {"present"}, {"description"})};

const struct command lids_commands[] = {
    {"lid list", "List every LID that is given or reserved", NULL, COMMAND_QUERY, RIGHT_READ,
     lid_list, COMMAND_ON_BACKUP, &lid_rows},
    {"lid pin", "Reserve a port's LID, or the given one, for that port alone",
     ARGUMENTS({"port", ARG_PORT, ARG_WORD, "PORT"}, {"lid", ARG_NUMBER, ARG_OPTIONAL_WORD, "LID"}),
     COMMAND_EDIT, RIGHT_OPERATE, pin_lid, COMMAND_POLICY},
    {"lid unpin", "End the reservation of a port's LID",
     ARGUMENTS({"port", ARG_PORT, ARG_WORD, "PORT"}), COMMAND_EDIT, RIGHT_OPERATE, unpin_lid,
     COMMAND_POLICY},
    {"lid forget", "Free the LID of a port that has left",
     ARGUMENTS({"port", ARG_PORT, ARG_WORD, "PORT"}), COMMAND_EDIT, RIGHT_OPERATE, forget_lid,
     COMMAND_POLICY},
    {"replace", "Move a port's LID, partitions and settings to its replacement",
     ARGUMENTS({"port", ARG_PORT, ARG_WORD, "OLD"}, {"replacement", ARG_PORT, ARG_WORD, "NEW"}),
     COMMAND_EDIT, RIGHT_OPERATE, replace, COMMAND_POLICY},
    {0},
};

/* The names of hosts and switches (fabric/inventory.h). */
#include <stdlib.h>

#include "base/text.h"
#include "command/decisions.h"
#include "command/enforcement.h"
#include "command/tenants.h"
#include "exchange/inventory_file.h"
#include "fabric/blob.h"
#include "fabric/events.h"
#include "fabric/inventory.h"
#include "fabric/path.h"
#include "policy/tenants.h"

enum { MAX_EVENTS = 10 };

#define NAME_RULE "has up to 64 letters, digits, dots, - and _, and is no number"

static json_t *tenant_name(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_tenant *tenant = tenants_of(fabric, guid);
    return json_of_plain(tenant != NULL                     ? tenant->name
                         : tenants_is_service(fabric, guid) ? "(shared)"
                                                            : "");
}

static int by_name(const void *a, const void *b)
{
    const struct fabric_named_port *x = *(const void *const *)a, *y = *(const void *const *)b;
    int order = strverscmp(x->name, y->name);
    return order != 0 ? order : order_of(x->guid, y->guid);
}

static void add_hosts(struct listing_run *run)
{
    const struct fabric *fabric = run->fabric;
    const void **list = xcalloc(table_count(fabric->named_ports) + 1, sizeof(*list));
    size_t count = 0;
    TABLE_FOREACH (struct fabric_named_port, port, fabric->named_ports) {
        list[count++] = port;
    }
    qsort((void *)list, count, sizeof(*list), by_name);
    for (size_t i = 0; i < count; i++) {
        const struct fabric_named_port *port = list[i];
        LISTING_ADD(run, json_of_plain(port->name), json_of_guid(port->guid),
                    json_boolean(fabric_port_of(fabric, port->guid) != NULL),
                    tenant_name(fabric, port->guid),
                    json_string(port->source == INVENTORY_GIVEN       ? "operator"
                                : port->source == INVENTORY_DESCRIBED ? "description"
                                                                      : "unconfirmed"));
    }
    free((void *)list);
}

static json_t *name_partitions(const struct fabric *state, uint64_t guid)
{
    struct grants grants = {0}, scratch = {0};
    struct buffer text = {0};
    decisions_grants(&grants, &scratch, state, guid);
    for (const struct grant *one = grants.list; one < grants.list + grants.count; one++) {
        const struct fabric_partition *partition = fabric_partition(state, one->pkey);
        if (one->membership == MEMBERSHIP_NONE) {
            continue;
        }
        buffer_put(&text, " ", text.size > 0);
        if (partition != NULL && partition->name[0] != '\0') {
            policy_print(&text, "%s=", partition->name);
        } else {
            policy_print(&text, "0x%04x=", one->pkey);
        }
        policy_print(&text, "%s", partitions_membership_name(one->membership));
    }
    buffer_put(&text, "", 1);
    json_t *names = json_of_plain((const char *)text.bytes);
    buffer_close(&text);
    grants_close(&grants);
    grants_close(&scratch);
    return names;
}

static json_t *describe_port(const struct fabric *state, const struct found_port *found)
{
    const struct fabric_port *port = fabric_port_of(state, found->guid);
    const struct fabric_port *peer = port != NULL ? fabric_peer(state, port) : NULL;
    json_t *row = json_pack(
        "{s:o, s:o, s:b, s:i, s:o, s:o}", "guid", json_of_guid(found->guid), "description",
        json_of_plain(found->node_guid != 0 ? links_node_name(state, found->node_guid).text : ""),
        "present", port != NULL, "lid", found->lid, "tenant", tenant_name(state, found->guid),
        "partitions", name_partitions(state, found->guid));
    if (peer != NULL) {
        json_object_update_new(
            row, json_pack("{s:o, s:i, s:o, s:f}", "switch",
                           json_of_plain(inventory_label(state, fabric_end_port(peer)->guid).text),
                           "switch_port", peer->number, "speed",
                           json_sprintf("%ux %s", links_lanes(port), links_speed_name(port)),
                           "gbps", fabric_port_mbps(port) / 1000.0));
    }
    return row;
}

/* 'guids' is keyed by those of the ports and of their nodes. */
static json_t *list_events(const struct fabric *state, const struct table *guids)
{
    json_t *events = json_array();
    const struct fabric_event *event;
    for (uint64_t n = fabric_orders(state)->n_events;
         json_array_size(events) < MAX_EVENTS && (event = table_get(state->events, n)) != NULL;
         n--) {
        if (event->guid != 0 && table_get(guids, event->guid) != NULL) {
            json_array_insert_new(events, 0,
                                  json_pack("{s:I, s:o}", "time", (json_int_t)event->time_s, "text",
                                            json_of_plain(event->text)));
        }
    }
    return events;
}

static int show(struct command_run *run)
{
    const struct fabric *state = &run->state;
    const char *name = command_text(run, "host");
    struct found_ports ports = {0};
    int rc = finder_ports(&run->finder, name, &ports, &run->error);
    if (rc == 0) {
        json_t *rows = json_array(), *unconfirmed = json_array();
        struct table *guids = NULL;
        for (size_t i = 0; i < ports.count; i++) {
            json_array_append_new(rows, describe_port(state, &ports.list[i]));
            table_mark(&guids, ports.list[i].guid);
            table_mark(&guids, ports.list[i].node_guid);
        }
        TABLE_FOREACH (struct fabric_named_port, port, state->named_ports) {
            if (port->source == INVENTORY_UNCONFIRMED && strcmp(port->name, name) == 0) {
                json_array_append_new(unconfirmed, json_of_guid(port->guid));
            }
        }
        run->result = json_pack("{s:o, s:o, s:o, s:o}", "name", json_of_plain(name), "ports", rows,
                                "unconfirmed", unconfirmed, "events", list_events(state, guids));
        table_free(guids);
    }
    free(ports.list);
    return rc;
}

/* A port that an operator gives to a host gets what the host's other ports have. */
static int join_host(struct command_run *run, uint64_t guid, const char *name)
{
    struct host_ports others = inventory_ports(&run->next, name);
    if (!inventory_put(&run->next, guid, name, INVENTORY_GIVEN)) {
        return command_refuse(run, "a host has at most %d ports", INVENTORY_MAX_PORTS);
    }
    int rc = 0;
    enforcement_await_port(run, 0);
    for (size_t i = 0; rc == 0 && i < others.count && tenants_key_of(&run->next, guid) == 0; i++) {
        if (tenants_key_of(&run->next, others.guids[i]) != 0) {
            rc = tenants_place_port(run, guid, tenants_key_of(&run->next, others.guids[i]));
        } else if (tenants_is_service(&run->next, others.guids[i])) {
            tenants_share(&run->next, guid, true);
            enforcement_await_port(run, guid);
        }
    }
    return rc;
}

/* Without a name, each port gets the one that it has asked for. */
static int add_ports(struct command_run *run)
{
    const char *name = command_text(run, "host");
    struct found_ports ports = {0};
    int rc = fabric_require_format(&run->state, 2, "a host's name", &run->error);
    if (rc == 0 && name != NULL && !inventory_is_host_name(name)) {
        rc = command_refuse(run, "a host's name " NAME_RULE);
    }
    rc = rc < 0 ? rc : tenants_find_ports(run, "ports", &ports);
    for (size_t i = 0; rc == 0 && i < ports.count; i++) {
        uint64_t guid = ports.list[i].guid;
        const struct fabric_named_port *row = table_get(run->state.named_ports, guid);
        rc = name == NULL && row == NULL
                 ? command_refuse(run, GUID_FMT " asks for no name: see qsmctl host add", guid)
                 : join_host(run, guid, name != NULL ? name : row->name);
    }
    free(ports.list);
    return rc;
}

static int forget(struct command_run *run)
{
    struct found_ports ports = {0};
    const char *word;
    int rc = 0;
    for (size_t i = 0; rc == 0 && (word = command_word(run, "hosts", i)) != NULL; i++) {
        rc = finder_ports(&run->finder, word, &ports, &run->error);
    }
    for (size_t i = 0; rc == 0 && i < ports.count; i++) {
        uint64_t guid = ports.list[i].guid;
        if (tenants_of(&run->state, guid) != NULL && inventory_name_of(&run->state, guid) != NULL) {
            rc = command_refuse(run, "%s is in tenant %s: remove it from that first",
                                inventory_label(&run->state, guid).text,
                                tenants_of(&run->state, guid)->name);
        }
        inventory_remove(&run->next, guid);
    }
    /* So that a port which is running is named by its description again. */
    if (run->next.named_ports != run->state.named_ports) {
        fabric_edit_orders(&run->next)->needs_plan = true;
    }
    free(ports.list);
    return rc;
}

struct import {
    struct command_run *run;
    struct table *nodes; /* Blob 0: pairs of a node's GUID and a port's. */
    struct table *names; /* struct plain_name, by port GUID. */
};

static int import_port(struct import *import, struct lines *lines, uint64_t guid, const char *given)
{
    const struct fabric *state = &import->run->state;
    const struct fabric_address *address = fabric_address(state, guid);
    bool is_switch = grants_node_type(state, address) == MAD_NODE_SWITCH;
    struct plain_name name = {""};
    /* A map names an adapter as it describes itself, with its host first. */
    size_t size = is_switch ? strlen(given) : strcspn(given, " ");
    snprintf(name.text, sizeof(name.text), "%.*s", (int)size, given);
    text_make_plain(name.text);
    /* One that was never seen may be a switch, whose name need only not pass for a LID or a GUID.
     */
    bool is_number =
        name.text[strspn(name.text, "0123456789")] == '\0' || finder_read_guid(name.text) != 0;
    if (size > MAD_SMP_DATA_SIZE || is_number ||
        (!is_switch && address != NULL && !inventory_is_host_name(name.text))) {
        return lines_fail(lines, "\"%.40s\" will not do: a host's name " NAME_RULE, given);
    }
    const char *last = strrchr(given, ' ');
    if (!is_switch && address != NULL && last != NULL && last[1] != '\0' &&
        last[1 + strspn(last + 1, "0123456789")] == '\0' &&
        strpbrk(name.text, "0123456789") == NULL) {
        return lines_fail(
            lines,
            "\"%.40s\" would join all hosts that begin with %.40s: write its name as one word",
            given, name.text);
    }
    const struct plain_name *earlier = table_get(import->names, guid);
    if (earlier != NULL && strcmp(earlier->text, name.text) != 0) {
        return lines_fail(lines, GUID_FMT " is called %s on an earlier line", guid, earlier->text);
    }
    if (is_switch || inventory_is_host_port(state, guid)) {
        *(struct plain_name *)table_put(&import->names, guid, row_new(sizeof(name))) = name;
    }
    return 0;
}

/* A node's GUID stands for all of its ports, unless it is a port's too. */
static int import_entry(void *ctx, struct lines *lines, uint64_t guid, const char *name)
{
    struct import *import = ctx;
    struct blob_cursor cursor = blob_seek(import->nodes, 0, guid);
    size_t count = 0;
    int rc = 0;
    for (struct blob_pair pair; rc == 0 && blob_next(&cursor, &pair) && pair.key == guid; count++) {
        rc = import_port(import, lines, pair.value, name);
    }
    return count == 0 ? import_port(import, lines, guid, name) : rc;
}

static void index_nodes(struct import *import)
{
    const struct table *addresses = import->run->state.addresses;
    struct blob_pair *pairs = xcalloc(table_count(addresses) + 1, sizeof(*pairs));
    size_t count = 0;
    TABLE_FOREACH (struct fabric_address, address, addresses) {
        if (address->node_guid != 0) {
            pairs[count++] = (struct blob_pair){address->node_guid, address->guid};
        }
    }
    qsort(pairs, count, sizeof(*pairs), blob_compare_pairs);
    blob_put_pairs(&import->nodes, 0, pairs, count);
    free(pairs);
}

static int apply_import(struct command_run *run, const struct table *names)
{
    size_t n_moved = 0, n_unknown = 0;
    int rc = 0;
    TABLE_FOREACH (struct plain_name, name, names) {
        const char *old = inventory_name_of(&run->state, name_at.key);
        n_moved += old != NULL && strcmp(old, name->text) != 0;
        n_unknown += fabric_address(&run->state, name_at.key) == NULL;
        inventory_remove(&run->next, name_at.key);
    }
    TABLE_FOREACH (struct plain_name, name, names) {
        if (rc == 0 && !inventory_put(&run->next, name_at.key, name->text, INVENTORY_GIVEN)) {
            rc = command_refuse(run, "%s would have more than %d ports", name->text,
                                INVENTORY_MAX_PORTS);
        }
    }
    command_say(run->notes, "Ports named: %zu. Renamed: %zu. Never seen: %zu.", table_count(names),
                n_moved, n_unknown);
    return rc;
}

static int import_file(struct command_run *run)
{
    struct import import = {run};
    struct buffer text = {0};
    const char *file;
    index_nodes(&import);
    int rc = fabric_require_format(&run->state, 2, "an inventory", &run->error);
    rc = rc < 0 ? rc : command_file(run, "file", &file, &text);
    rc = rc < 0 ? rc : inventory_file_read(file, &text, import_entry, &import, &run->error);
    rc = rc < 0 ? rc : apply_import(run, import.names);
    table_free(import.nodes);
    table_free(import.names);
    buffer_close(&text);
    return rc;
}

static const struct listing host_rows = {
    .fields = FIELDS({"name"}, {"guid", "PORT"}, {"present"}, {"tenant"}, {"named_by", "NAMED BY"}),
    .add_rows = add_hosts};
static const struct listing port_rows = {
    "ports", FIELDS({"guid", "PORT"}, {"description"}, {"present"}, {"lid"}, {"switch"},
                    {"switch_port", "AT"}, {"speed"}, {"tenant"}, {"partitions"})};

const struct command hosts_commands[] = {
    {"host show", "Show a host's ports, switches, partitions and events",
     ARGUMENTS({"host", ARG_PORT, ARG_WORD, "NAME"}), COMMAND_QUERY, RIGHT_READ, show,
     COMMAND_DEFAULT | COMMAND_ON_BACKUP, &port_rows},
    {"host list", "List the ports that have names", NULL, COMMAND_QUERY, RIGHT_READ, NULL,
     COMMAND_ON_BACKUP, &host_rows, .variant = 2},
    {"host import", "Name hosts and switches as a node-name map or a CSV file does",
     ARGUMENTS({"file", ARG_FILE, ARG_WORD, "FILE"}), COMMAND_EDIT, RIGHT_OPERATE, import_file},
    {"host add", "Give ports to a host, and to its tenant",
     ARGUMENTS({"host", ARG_TEXT, ARG_WORD, "NAME"}, {"ports", ARG_PORT, ARG_WORDS, "PORT"}),
     COMMAND_EDIT, RIGHT_OPERATE, add_ports, COMMAND_ENFORCED},
    {"host confirm", "Give each port to the host that its description names",
     ARGUMENTS({"ports", ARG_PORT, ARG_WORDS, "PORT"}), COMMAND_EDIT, RIGHT_OPERATE, add_ports,
     COMMAND_ENFORCED},
    {"host forget", "Drop names, so that descriptions give them anew",
     ARGUMENTS({"hosts", ARG_PORT, ARG_WORDS, "HOST"}), COMMAND_EDIT, RIGHT_OPERATE, forget},
    {0},
};

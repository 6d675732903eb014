#include "view/listing.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "fabric/alarms.h"
#include "fabric/events.h"
#include "fabric/links.h"

struct listing_run {
    const struct listing *listing;
    const struct listing_query *query;
    const struct fabric *fabric;
    json_t *rows;
};

static int compare_keys(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

uint64_t *listing_sorted_keys(const struct table *table)
{
    uint64_t *keys = xcalloc(table_count(table) + 1, sizeof(*keys));
    size_t count = 0;
    for (struct table_cursor at = {0}; table_next(table, &at) != NULL;) {
        keys[count++] = at.key;
    }
    qsort(keys, count, sizeof(*keys), compare_keys);
    return keys;
}

static bool has_value(const json_t *value, const char *wanted)
{
    const char *text = json_string_value(value);
    uint64_t number, own;
    char shown[32];
    if (text != NULL) { /* A GUID may be given without its leading zeros. */
        return strcasecmp(text, wanted) == 0 ||
               (strncmp(text, "0x", 2) == 0 && text_to_number(text, UINT64_MAX, &own) == 0 &&
                text_to_number(wanted, UINT64_MAX, &number) == 0 && own == number);
    }
    if (json_is_integer(value) && text_to_number(wanted, UINT64_MAX, &number) == 0) {
        return number == (uint64_t)json_integer_value(value);
    }
    snprintf(shown, sizeof(shown), "%g", json_number_value(value));
    return json_is_number(value) && strcmp(shown, wanted) == 0;
}

static bool passes(json_t *row, const char *filter)
{
    const char *equals = strchr(filter, '='), *field;
    const json_t *value;
    uint64_t number;
    if (equals != NULL) {
        return has_value(json_object_getn(row, filter, equals - filter), equals + 1);
    }
    bool is_number = text_to_number(filter, UINT64_MAX, &number) == 0;
    json_object_foreach (row, field, value) {
        bool is_address = strstr(field, "guid") != NULL || strstr(field, "lid") != NULL;
        bool is_prose = strstr(field, "name") != NULL || strcmp(field, "text") == 0;
        bool is_searched = !is_number || (is_prose && strncmp(filter, "0x", 2) == 0);
        if ((is_number && is_address && has_value(value, filter)) ||
            (is_searched && json_is_string(value) &&
             strcasestr(json_string_value(value), filter) != NULL)) {
            return true;
        }
    }
    return false;
}

/* Takes one new json_t for each field of the listing. */
static void add_row(struct listing_run *run, json_t *const *values)
{
    json_t *row = json_object();
    const json_t *filter;
    size_t index;
    for (size_t i = 0; run->listing->fields[i] != NULL; i++) {
        json_object_set_new(row, run->listing->fields[i],
                            values[i] != NULL ? values[i] : json_null());
    }
    json_array_foreach (run->query->filters, index, filter) {
        if (!passes(row, json_string_value(filter))) {
            json_decref(row);
            return;
        }
    }
    json_array_append_new(run->rows, row);
}

#define ADD_ROW(run, ...) add_row(run, (json_t *[]){__VA_ARGS__})

static json_t *name_json(const struct listing_run *run, uint64_t guid)
{
    return guid != 0 ? json_string(links_node_name(run->fabric, guid).text) : NULL;
}

static json_t *number_or_null(uint64_t number)
{
    return number != 0 ? json_integer((json_int_t)number) : NULL;
}

static json_t *gbps_json(uint32_t mbps)
{
    return mbps != 0 ? json_real(mbps / 1000.0) : NULL;
}

static json_t *plain_json(const char *text)
{
    char *copy = xstrdup(text);
    text_make_plain(copy);
    json_t *plain = json_string(copy);
    free(copy);
    return plain;
}

static unsigned lid_of(const struct listing_run *run, const struct fabric_port *port)
{
    const struct fabric_address *address = fabric_address(run->fabric, port->guid);
    return address != NULL ? address->lid : 0;
}

const char *listing_type_name(const struct fabric_node *node)
{
    return fabric_is_switch(node) ? "switch" : node->type == MAD_NODE_ROUTER ? "router" : "adapter";
}

static void add_nodes(struct listing_run *run)
{
    uint64_t *guids = listing_sorted_keys(run->fabric->nodes);
    for (size_t i = 0; i < table_count(run->fabric->nodes); i++) {
        const struct fabric_node *node = fabric_node(run->fabric, guids[i]);
        unsigned lid = 0, linked = 0;
        for (unsigned number = 0; number <= node->n_ports; number++) {
            lid = lid != 0 ? lid : lid_of(run, &node->ports[number]);
            linked += node->ports[number].peer_guid != 0;
        }
        ADD_ROW(run, json_of_guid(node->guid), json_string(listing_type_name(node)),
                number_or_null(lid), json_integer(node->n_ports), json_integer(linked),
                name_json(run, node->guid));
    }
    free(guids);
}

static void add_port(struct listing_run *run, const struct fabric_port *port)
{
    static const char *const states[] = {"unknown", "down", "init", "armed", "active"};
    unsigned state = port->info.state < ARRAY_SIZE(states) ? port->info.state : 0;
    bool is_disabled = port->info.physical_state == MAD_PHYSICAL_DISABLED;
    ADD_ROW(run, json_of_guid(port->node_guid), json_integer(port->number),
            json_of_guid(port->guid), number_or_null(lid_of(run, port)),
            json_string(is_disabled ? "disabled" : states[state]),
            port->peer_guid != 0 ? json_sprintf("%ux%s", links_lanes(port), links_speed_name(port))
                                 : NULL,
            name_json(run, port->node_guid), name_json(run, port->peer_guid),
            number_or_null(port->peer_port));
}

static void add_ports(struct listing_run *run)
{
    uint64_t *guids = listing_sorted_keys(run->fabric->nodes);
    for (size_t i = 0; i < table_count(run->fabric->nodes); i++) {
        const struct fabric_node *node = fabric_node(run->fabric, guids[i]);
        for (unsigned number = !fabric_is_switch(node); number <= node->n_ports; number++) {
            add_port(run, &node->ports[number]);
        }
    }
    free(guids);
}

static void add_links(struct listing_run *run)
{
    size_t count;
    struct link *links = links_list(run->fabric, &count);
    for (const struct link *link = links; link < links + count; link++) {
        ADD_ROW(run, json_string(links_health_name(link->health)), gbps_json(link->mbps),
                gbps_json(link->expected_mbps), json_of_guid(link->guids[0]),
                name_json(run, link->guids[0]), json_integer(link->ports[0]),
                json_of_guid(link->guids[1]), name_json(run, link->guids[1]),
                json_integer(link->ports[1]));
    }
    free(links);
}

static void add_lids(struct listing_run *run)
{
    for (unsigned lid = 1; lid <= MAD_LID_UNICAST_MAX; lid++) {
        const struct fabric_address *address = fabric_address_of_lid(run->fabric, lid);
        if (address != NULL && address->lid == lid) {
            ADD_ROW(run, json_integer(lid), json_integer(address->lmc), json_of_guid(address->guid),
                    json_string(address->absent_since_s == 0 ? "present" : "absent"),
                    name_json(run, address->node_guid), json_integer(address->port));
        }
    }
}

static void add_events(struct listing_run *run)
{
    uint64_t *numbers = listing_sorted_keys(run->fabric->events);
    for (size_t i = 0; i < table_count(run->fabric->events); i++) {
        const struct fabric_event *event = table_get(run->fabric->events, numbers[i]);
        const struct fabric_address *port = fabric_address(run->fabric, event->guid);
        ADD_ROW(run, json_integer((json_int_t)event->number), number_or_null(event->time_s),
                plain_json(event->kind), json_of_guid(event->guid),
                name_json(run, port != NULL ? port->node_guid : event->guid),
                plain_json(event->text));
    }
    free(numbers);
}

/* A node's status has its own alarms as well as the replicated ones. */
static void add_alarms(struct listing_run *run)
{
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(run->query->status, "alarms"), index, item) {
        ADD_ROW(run, number_or_null(json_integer_at(item, "since")),
                plain_json(json_text_at(item, "kind")), json_copy(json_object_get(item, "guid")),
                plain_json(json_text_at(item, "text")));
    }
    TABLE_FOREACH (struct fabric_alarm, alarm,
                   run->query->status == NULL ? run->fabric->alarms : NULL) {
        ADD_ROW(run, number_or_null(alarm->since_s), plain_json(alarm->kind),
                json_of_guid(alarm->guid), plain_json(alarm->text));
    }
}

#define FIELDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct listing listings[] = {
    {"nodes", FIELDS("guid", "type", "lid", "ports", "linked", "name"), add_nodes},
    {"ports",
     FIELDS("node_guid", "port", "guid", "lid", "state", "link", "name", "peer_name", "peer_port"),
     add_ports},
    {"links",
     FIELDS("state", "gbps", "expected_gbps", "guid", "name", "port", "peer_guid", "peer_name",
            "peer_port"),
     add_links},
    {"lids", FIELDS("lid", "lmc", "guid", "state", "name", "port"), add_lids},
    {"events", FIELDS("number", "time", "kind", "guid", "name", "text"), add_events},
    {"alarms", FIELDS("since", "kind", "guid", "text"), add_alarms},
};

const struct listing *listing_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(listings); i++) {
        if (strcmp(listings[i].name, name) == 0) {
            return &listings[i];
        }
    }
    return NULL;
}

static bool check_filter(const struct listing *listing, const char *filter, struct error *error)
{
    size_t length = strcspn(filter, "=");
    char known[256] = "";
    for (const char *const *field = listing->fields; *field != NULL; field++) {
        if (filter[length] == '\0' ||
            (strlen(*field) == length && strncmp(*field, filter, length) == 0)) {
            return true;
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof(known) - used, "%s%s", used > 0 ? ", " : "", *field);
    }
    error_format(error, "%s have no field \"%.*s\", only %s", listing->name, (int)MIN(length, 64),
                 filter, known);
    return false;
}

json_t *listing_make(const struct listing *listing, const struct listing_query *query,
                     struct error *error)
{
    size_t index;
    const json_t *filter;
    json_array_foreach (query->filters, index, filter) {
        if (!check_filter(listing, json_string_value(filter), error)) {
            return NULL;
        }
    }
    struct listing_run run = {listing, query, query->fabric, json_array()};
    listing->add_rows(&run);
    size_t count = json_array_size(run.rows);
    json_t *kept = json_array();
    for (size_t i = query->last != 0 && query->last < count ? count - query->last : 0; i < count;
         i++) {
        json_array_append(kept, json_array_get(run.rows, i));
    }
    json_decref(run.rows);
    return json_pack("{s:I, s:o}", "total", (json_int_t)count, "rows", kept);
}

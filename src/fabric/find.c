#include "fabric/find.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/rng.h"
#include "fabric/inventory.h"
#include "fabric/registry.h"

#define HEX "0123456789abcdefABCDEF"

enum { GUID_DIGITS = 16, LID_DIGITS = 4, MAX_NAME = 255, MAX_LISTED = 4, MAX_GATHERED = 1000000 };

struct finder_entry {
    uint64_t hash;
    const struct fabric_address *address;
    bool is_whole;
};

/* What a name could mean. */
struct reading {
    char text[MAX_NAME + 1];
    uint64_t guid, lid;
    bool is_guid; /* It is spelled as nothing else. */
};

static size_t trim(const char **text)
{
    *text += strspn(*text, " \t");
    size_t size = strlen(*text);
    while (size > 0 && strchr(" \t\r\n", (*text)[size - 1]) != NULL) {
        size--;
    }
    return size;
}

static void index_name(struct finder *finder, const struct fabric_address *address,
                       const char *name)
{
    size_t size = trim(&name), word = strcspn(name, " ");
    finder->index[finder->n_indexed++] = (struct finder_entry){rng_hash(name, size), address, true};
    if (word < size) {
        finder->index[finder->n_indexed++] =
            (struct finder_entry){rng_hash(name, word), address, false};
    }
}

static int by_hash(const void *a, const void *b)
{
    const struct finder_entry *x = a, *y = b;
    return order_of(x->hash, y->hash);
}

static void index_names(struct finder *finder)
{
    finder->index = xcalloc(4 * table_count(finder->fabric.addresses) + 1, sizeof(*finder->index));
    TABLE_FOREACH (struct fabric_address, address, finder->fabric.addresses) {
        const void *mapped = table_get(finder->names, address->node_guid);
        struct plain_name name = links_node_name(&finder->fabric, address->node_guid);
        index_name(finder, address, name.text);
        if (mapped != NULL) {
            snprintf(name.text, sizeof(name.text), "%.*s", MAD_SMP_DATA_SIZE, (const char *)mapped);
            index_name(finder, address, name.text);
        }
    }
    qsort(finder->index, finder->n_indexed, sizeof(*finder->index), by_hash);
}

void finder_close(struct finder *finder)
{
    fabric_close(&finder->fabric);
    table_free(finder->names);
    free(finder->index);
}

/* Groups of two or of four digits, with colons between them. */
static bool read_grouped(const char *text, uint64_t *guid)
{
    size_t group = strspn(text, HEX), count = 0;
    char digits[GUID_DIGITS + 1] = "";
    for (; (group == 2 || group == 4) && strspn(text, HEX) == group; text += group + 1) {
        memcpy(digits + count, text, group);
        count += group;
        if (count == GUID_DIGITS || text[group] != ':') {
            *guid = strtoull(digits, NULL, 16);
            return count == GUID_DIGITS && text[group] == '\0';
        }
    }
    return false;
}

static struct reading read_name(const char *name)
{
    struct reading reading = {0};
    uint8_t gid[MAD_GID_SIZE];
    size_t size = trim(&name);
    memcpy(reading.text, name, MIN(size, MAX_NAME));
    const char *text = reading.text;
    bool has_0x = strncasecmp(text, "0x", 2) == 0;
    bool has_type = strspn(text, "HSR") == 1 && text[1] == '-';
    const char *digits = text + (has_0x || has_type ? 2 : 0);
    size_t count = strspn(digits, HEX);
    if (count > 0 && digits[count] == '\0' && count - strspn(digits, "0") <= GUID_DIGITS) {
        reading.is_guid = has_0x || count == GUID_DIGITS;
        /* A short word such as "face" or "12" is not taken for a GUID. */
        reading.guid = has_0x || count > LID_DIGITS + 1 ? strtoull(digits, NULL, 16) : 0;
        reading.lid = has_0x && count <= LID_DIGITS ? reading.guid : 0;
    } else if (read_grouped(digits, &reading.guid)) {
        reading.is_guid = true;
    } else {
        reading.is_guid = inet_pton(AF_INET6, text, gid) == 1;
        reading.guid = reading.is_guid ? mad_gid_guid(gid) : 0;
    }
    if (!reading.is_guid && text[strspn(text, "0123456789")] == '\0') {
        reading.lid = strtoull(text, NULL, 10);
    }
    return reading;
}

uint64_t finder_read_guid(const char *text)
{
    struct reading reading = read_name(text);
    return reading.is_guid ? reading.guid : 0;
}

static void add(struct found_ports *matches, const struct finder *finder,
                const struct fabric_address *address, uint64_t lid)
{
    if (address != NULL) {
        ARRAY_APPEND(matches->list, matches->count, matches->capacity,
                     (struct found_port){address->guid, address->node_guid,
                                         lid != 0 ? (uint16_t)lid : address->lid,
                                         fabric_port_at(&finder->fabric, address) != NULL,
                                         address->port == 0 && address->node_guid != 0});
    }
}

/* The inventory also has ports that were never seen. */
static void match_inventory(struct found_ports *matches, const struct finder *finder,
                            const char *name)
{
    struct host_ports ports = inventory_ports(&finder->fabric, name);
    for (size_t i = 0; i < ports.count; i++) {
        const struct fabric_address *address = fabric_address(&finder->fabric, ports.guids[i]);
        add(matches, finder,
            address != NULL ? address : &(struct fabric_address){.guid = ports.guids[i]}, 0);
    }
}

static void match_guid(struct found_ports *matches, const struct finder *finder, uint64_t guid)
{
    const struct fabric_address *owner =
        (finder->takes_aliases ? fabric_address_of_guid : fabric_address)(&finder->fabric, guid);
    add(matches, finder, owner, 0);
    const struct fabric_node *node = fabric_node(&finder->fabric, guid);
    for (unsigned i = 0; owner == NULL && node != NULL && i <= node->n_ports; i++) {
        add(matches, finder, fabric_address(&finder->fabric, node->ports[i].guid), 0);
    }
    if (owner == NULL && table_get(finder->fabric.lost_nodes, guid) != NULL) {
        TABLE_FOREACH (struct fabric_address, address, finder->fabric.addresses) {
            add(matches, finder, address->node_guid == guid ? address : NULL, 0);
        }
    }
}

/* 'port' is the number that the port must have, or -1. */
static void match_text(struct found_ports *matches, struct finder *finder, const char *text,
                       size_t size, long port, bool only_whole)
{
    uint64_t hash = rng_hash(text, size);
    size_t low = 0;
    if (finder->index == NULL) {
        index_names(finder);
    }
    for (size_t high = finder->n_indexed; low < high;) {
        size_t middle = (low + high) / 2;
        *(finder->index[middle].hash < hash ? &low : &high) =
            middle + (finder->index[middle].hash < hash);
    }
    for (; size > 0 && low < finder->n_indexed && finder->index[low].hash == hash; low++) {
        const struct finder_entry *entry = &finder->index[low];
        if ((entry->is_whole || !only_whole) && (port < 0 || entry->address->port == port)) {
            add(matches, finder, entry->address, 0);
        }
    }
}

static int by_guid(const void *a, const void *b)
{
    const struct found_port *x = a, *y = b;
    return x->guid != y->guid ? order_of(x->guid, y->guid) : y->lid - x->lid;
}

static struct found_ports match(struct finder *finder, const struct reading *name, bool only_whole)
{
    struct found_ports all = {0};
    const char *suffix = strrchr(name->text, '/');
    char *end;
    if (name->guid != 0) {
        match_guid(&all, finder, name->guid);
    }
    if (name->lid != 0 && name->lid <= MAD_LID_UNICAST_MAX) {
        add(&all, finder, fabric_address_of_lid(&finder->fabric, name->lid), name->lid);
    } else if (name->lid != 0 && !name->is_guid) {
        match_guid(&all, finder, name->lid); /* In decimal. */
    }
    if (!name->is_guid) {
        match_inventory(&all, finder, name->text);
        match_text(&all, finder, name->text, strlen(name->text), -1, only_whole);
    }
    if (suffix != NULL && suffix[1] == 'P' && suffix[2] != '\0') {
        long port = strtol(suffix + 2, &end, 10);
        match_text(&all, finder, name->text, *end == '\0' ? suffix - name->text : 0, MAX(port, 0),
                   true);
    }
    size_t count = 0;
    sort_array(all.list, all.count, sizeof(*all.list), by_guid);
    for (size_t i = 0; i < all.count; i++) {
        if (count == 0 || all.list[count - 1].guid != all.list[i].guid) {
            all.list[count++] = all.list[i];
        }
    }
    all.count = count;
    return all;
}

struct found_port *finder_match(struct finder *finder, const char *name, size_t *count)
{
    struct reading reading = read_name(name);
    struct found_ports matches = match(finder, &reading, false);
    *count = matches.count;
    return matches.list;
}

/* Drops those that will not do. A port that is off has no say in what a description means. */
static void sift(struct found_ports *matches, const struct reading *name, bool only_switches)
{
    bool has_present = false;
    size_t count = 0;
    for (size_t i = 0; i < matches->count; i++) {
        has_present |=
            matches->list[i].is_present && (matches->list[i].is_switch || !only_switches);
    }
    for (size_t i = 0; i < matches->count; i++) {
        const struct found_port *port = &matches->list[i];
        if ((port->is_switch || !only_switches) &&
            (port->is_present || !has_present || port->lid == name->lid ||
             port->guid == name->guid)) {
            matches->list[count++] = *port;
        }
    }
    matches->count = count;
}

static int refuse_several(const struct finder *finder, const struct reading *name,
                          const struct found_ports *matches, struct error *error)
{
    error_format(error, "\"%.64s\" is ambiguous: it names %zu %s", name->text, matches->count,
                 matches->list[0].is_switch && matches->list[1].is_switch ? "switches" : "ports");
    for (size_t i = 0; i < MIN(matches->count, MAX_LISTED); i++) {
        struct error start = *error;
        error_format(error, "%s%s " GUID_FMT " (%s)%s", start.text, i == 0 ? ":" : ",",
                     matches->list[i].guid,
                     links_node_name(&finder->fabric, matches->list[i].node_guid).text,
                     i + 1 == MAX_LISTED && matches->count > MAX_LISTED ? " and more" : "");
    }
    return -EINVAL;
}

int finder_port(struct finder *finder, const char *name, struct found_port *port,
                struct error *error)
{
    struct reading reading = read_name(name);
    struct found_ports matches = match(finder, &reading, false);
    int rc = 0;
    sift(&matches, &reading, false);
    *port = matches.count > 0 ? matches.list[0] : (struct found_port){.guid = reading.guid};
    if (matches.count > 1) {
        rc = refuse_several(finder, &reading, &matches, error);
    } else if (matches.count == 0 && (!reading.is_guid || reading.guid == 0)) {
        rc = error_set(error, -ENOENT,
                       strncasecmp(reading.text, "0x", 2) == 0
                           ? "\"%.64s\" is not a port GUID"
                           : "no port is called \"%.64s\": name it by its GUID",
                       reading.text);
    }
    free(matches.list);
    return rc;
}

struct gathering {
    struct finder *finder;
    struct found_ports *ports;
    struct error *error;
};

/* Whether the port was found by a description that its host has changed since it was named. */
static bool is_renamed(const struct finder *finder, const struct reading *name,
                       const struct found_port *port)
{
    const struct fabric_named_port *row = table_get(finder->fabric.named_ports, port->guid);
    struct plain_name described = links_node_name(&finder->fabric, port->node_guid);
    return row != NULL && !port->is_switch && !name->is_guid && port->lid != name->lid &&
           port->guid != name->guid && port->guid != name->lid &&
           table_get(finder->names, port->node_guid) == NULL &&
           (row->source == INVENTORY_UNCONFIRMED ||
            strcmp(row->name, inventory_host_in(described.text).text) != 0);
}

/* A host cannot take a name from the node-name map by describing itself so. */
static bool is_mapped(const struct finder *finder, const char *name)
{
    size_t size = strlen(name);
    TABLE_FOREACH (char, mapped, size <= MAD_SMP_DATA_SIZE ? finder->names : NULL) {
        if (strncmp(mapped, name, size) == 0 &&
            (size == MAD_SMP_DATA_SIZE || mapped[size] == '\0' || mapped[size] == ' ')) {
            return true;
        }
    }
    return false;
}

static int gather(void *ctx, const char *name)
{
    struct gathering *to = ctx;
    struct found_ports *ports = to->ports;
    struct reading reading = read_name(name);
    size_t count = ports->count;
    if (count >= MAX_GATHERED) {
        return error_set(to->error, -EINVAL, "a command takes at most %d ports", MAX_GATHERED);
    }
    match_inventory(ports, to->finder, reading.text);
    if (ports->count > count && is_mapped(to->finder, reading.text)) {
        struct found_ports all = match(to->finder, &reading, false);
        int rc = all.count > ports->count - count
                     ? refuse_several(to->finder, &reading, &all, to->error)
                     : 0;
        free(all.list);
        return rc;
    }
    if (ports->count > count) {
        return 0;
    }
    struct found_port port;
    int rc = finder_port(to->finder, name, &port, to->error);
    if (rc == 0 && is_renamed(to->finder, &reading, &port)) {
        rc = error_set(to->error, -ENOENT,
                       "only its own description calls " GUID_FMT
                       " \"%.64s\": see qsmctl host list, or name it by its GUID",
                       port.guid, reading.text);
    } else if (rc == 0) {
        ARRAY_APPEND(ports->list, ports->count, ports->capacity, port);
    }
    return rc;
}

int finder_each_name(const char *list, host_list_fn *take, void *ctx, struct error *error)
{
    /* A description may have brackets or commas of its own, but a list has no blanks. */
    return strpbrk(list, "[,") == NULL || strchr(list, ' ') != NULL
               ? take(ctx, list)
               : host_list_expand(list, take, ctx, error);
}

int finder_ports(struct finder *finder, const char *name, struct found_ports *ports,
                 struct error *error)
{
    return finder_each_name(name, gather, &(struct gathering){finder, ports, error}, error);
}

int finder_switch(struct finder *finder, const char *name, uint64_t *guid, struct error *error)
{
    struct reading reading = read_name(name);
    struct found_ports matches = {0};
    size_t n_any = 0;
    /* Only operators describe switches, so a whole description may outrank a first word. */
    for (int only_whole = 1; only_whole >= 0 && matches.count == 0; only_whole--) {
        free(matches.list);
        matches = match(finder, &reading, only_whole);
        n_any = matches.count;
        sift(&matches, &reading, true);
    }
    *guid = matches.count > 0 ? matches.list[0].node_guid : reading.guid;
    int rc = matches.count > 1    ? refuse_several(finder, &reading, &matches, error)
             : matches.count == 1 ? 0
             : n_any > 0          ? error_set(error, -EINVAL, "%.64s is no switch", reading.text)
             : reading.is_guid && reading.guid != 0
                 ? 0
                 : error_set(error, -ENOENT, "no switch is called \"%.64s\"", reading.text);
    free(matches.list);
    return rc;
}

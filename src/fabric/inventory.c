#include "fabric/inventory.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

#include "base/log.h"
#include "base/rng.h"
#include "fabric/events.h"
#include "fabric/sharp.h"
#include "fabric/tenants.h"

enum { GUID_SIZE = 8, GUID_BITS = 64, GUID_DIGITS = 16 };

uint64_t inventory_id(const char *name)
{
    uint64_t hash = strlen(name);
    for (; *name != '\0'; name++) {
        hash = rng_mix(hash ^ (uint8_t)*name) + 1;
    }
    return hash;
}

struct host_ports inventory_ports(const struct fabric *fabric, const char *name)
{
    const struct fabric_name *row = table_get(fabric->names, inventory_id(name));
    struct host_ports ports = {0};
    if (row != NULL && strcmp(row->name, name) == 0) {
        ports.count = MIN((row_size(row) - offsetof(struct fabric_name, ports)) / GUID_SIZE,
                          INVENTORY_MAX_PORTS);
    }
    for (size_t i = 0; i < ports.count; i++) {
        ports.guids[i] = mad_get_bits(row->ports, i * GUID_BITS, GUID_BITS);
    }
    return ports;
}

const char *inventory_name_of(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_named_port *row = table_get(fabric->named_ports, guid);
    return row != NULL && row->source != INVENTORY_UNCONFIRMED ? row->name : NULL;
}

struct plain_name inventory_label(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_address *address = fabric_address(fabric, guid);
    const char *name = inventory_name_of(fabric, guid);
    struct plain_name label = links_node_name(
        fabric, address != NULL && address->node_guid != 0 ? address->node_guid : guid);
    if (name != NULL) {
        snprintf(label.text, sizeof(label.text), "%s", name);
    }
    return label;
}

static void store(struct fabric *fabric, const char *name, const struct host_ports *ports)
{
    if (ports->count == 0) {
        table_remove(&fabric->names, inventory_id(name));
        return;
    }
    struct fabric_name *row =
        row_new(offsetof(struct fabric_name, ports) + ports->count * GUID_SIZE);
    row->id = inventory_id(name);
    snprintf(row->name, sizeof(row->name), "%s", name);
    for (size_t i = 0; i < ports->count; i++) {
        mad_set_bits(row->ports, i * GUID_BITS, GUID_BITS, ports->guids[i]);
    }
    table_put(&fabric->names, row->id, row);
}

void inventory_remove(struct fabric *fabric, uint64_t guid)
{
    const char *name = inventory_name_of(fabric, guid);
    if (name != NULL) {
        struct host_ports old = inventory_ports(fabric, name), new = {0};
        for (size_t i = 0; i < old.count; i++) {
            new.guids[new.count] = old.guids[i];
            new.count += old.guids[i] != guid;
        }
        store(fabric, name, &new);
    }
    table_remove(&fabric->named_ports, guid);
}

bool inventory_put(struct fabric *fabric, uint64_t guid, const char *name,
                   enum inventory_source source)
{
    struct fabric_named_port *row = row_new(sizeof(*row));
    row->guid = guid;
    row->source = source;
    snprintf(row->name, sizeof(row->name), "%s", name);
    const struct fabric_name *taken = table_get(fabric->names, inventory_id(row->name));
    const char *old = inventory_name_of(fabric, guid);
    if (source != INVENTORY_UNCONFIRMED && taken != NULL &&
        (old == NULL || strcmp(old, row->name) != 0) &&
        (strcmp(taken->name, row->name) != 0 ||
         inventory_ports(fabric, row->name).count == INVENTORY_MAX_PORTS)) {
        row_free(row);
        return false;
    }
    inventory_remove(fabric, guid);
    if (source != INVENTORY_UNCONFIRMED) {
        struct host_ports ports = inventory_ports(fabric, row->name);
        size_t at = ports.count++;
        for (; at > 0 && ports.guids[at - 1] > guid; at--) {
            ports.guids[at] = ports.guids[at - 1];
        }
        ports.guids[at] = guid;
        store(fabric, row->name, &ports);
    }
    table_put(&fabric->named_ports, guid, row);
    return true;
}

bool inventory_is_host_name(const char *name)
{
    size_t size = strlen(name);
    const char *digits = name + (strspn(name, "HSR") == 1 && name[1] == '-' ? 2 : 0);
    for (size_t i = 0; i < size; i++) {
        if (!isalnum((unsigned char)name[i]) && (i == 0 || strchr("-_.", name[i]) == NULL)) {
            return false;
        }
    }
    return size <= MAD_SMP_DATA_SIZE && strspn(name, "0123456789") < size &&
           strncasecmp(name, "0x", 2) != 0 &&
           (strlen(digits) != GUID_DIGITS ||
            strspn(digits, "0123456789abcdefABCDEF") != GUID_DIGITS);
}

struct plain_name inventory_host_in(const char *description)
{
    /* What firmware says until the host has booted, and what a host without a name says. */
    static const char *const nameless[] = {
        "*Mellanox Technologies*",
        "*ConnectX*",
        "*BlueField-[0-9]*",
        "MT[0-9][0-9][0-9][0-9]* *",
        "QLogic *",
        "Intel *",
        "NVIDIA *",
        "HCA-[0-9]*",
        "mlx[45]_[0-9]*",
        "localhost",
        "localhost[ .]*",
    };
    struct plain_name name = {""};
    description += strspn(description, " ");
    for (size_t i = 0; i < ARRAY_SIZE(nameless); i++) {
        if (fnmatch(nameless[i], description, 0) == 0) {
            return name;
        }
    }
    snprintf(name.text, sizeof(name.text), "%.*s", (int)strcspn(description, " "), description);
    return inventory_is_host_name(name.text) ? name : (struct plain_name){""};
}

bool inventory_is_host_port(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_address *address = fabric_address(fabric, guid);
    if (address == NULL || address->node_guid == 0) {
        return true;
    }
    const struct fabric_node *node = fabric_node(fabric, address->node_guid);
    return address->port != 0 && (node == NULL || !fabric_is_aggregation_node(node));
}

static bool has_access(const struct fabric *fabric, uint64_t guid)
{
    return tenants_key_of(fabric, guid) != 0 || tenants_is_service(fabric, guid);
}

/* Whether joining that name could ever bring a port what an operator meant for another. */
static bool needs_operator(const struct fabric *fabric, uint64_t guid, const char *name)
{
    struct host_ports ports = inventory_ports(fabric, name);
    bool needs = has_access(fabric, guid);
    for (size_t i = 0; i < ports.count; i++) {
        const struct fabric_named_port *row = table_get(fabric->named_ports, ports.guids[i]);
        needs |=
            has_access(fabric, ports.guids[i]) || row == NULL || row->source == INVENTORY_GIVEN;
    }
    return needs;
}

/* A host numbers its adapters, so two that say just the same are in machines with one image. */
static bool has_twin(const struct fabric *fabric, const struct fabric_node *node, const char *name)
{
    struct host_ports ports = inventory_ports(fabric, name);
    char own[MAD_SMP_DATA_SIZE + 1], other[MAD_SMP_DATA_SIZE + 1];
    bool names_adapter = strchr(fabric_describe(node, own), ' ') != NULL, found = false;
    for (size_t i = 0; names_adapter && i < ports.count; i++) {
        const struct fabric_port *port = fabric_port_of(fabric, ports.guids[i]);
        found |= port != NULL && port->node_guid != node->guid &&
                 strcmp(fabric_describe(fabric_node_of(port), other), own) == 0;
    }
    return found;
}

void inventory_learn(struct fabric *fabric, const struct fabric_port *port, uint64_t now_s)
{
    const struct fabric_node *node = fabric_node_of(port);
    if (table_get(fabric->named_ports, port->guid) != NULL || fabric_is_aggregation_node(node)) {
        return;
    }
    /* A node-name map may have named the node before its ports were known. */
    const struct fabric_named_port *given = table_get(fabric->named_ports, node->guid);
    struct plain_name name = {""};
    bool is_given = given != NULL && given->source == INVENTORY_GIVEN;
    if (is_given) {
        snprintf(name.text, sizeof(name.text), "%s", given->name);
    } else if (!fabric_is_switch(node)) {
        char description[MAD_SMP_DATA_SIZE + 1];
        name = inventory_host_in(fabric_describe(node, description));
    }
    if (name.text[0] == '\0') {
        return;
    }
    bool waits = is_given ? has_access(fabric, node->guid)
                          : needs_operator(fabric, port->guid, name.text) ||
                                has_twin(fabric, node, name.text);
    if (waits || !inventory_put(fabric, port->guid, name.text,
                                is_given ? INVENTORY_GIVEN : INVENTORY_DESCRIBED)) {
        inventory_put(fabric, port->guid, name.text, INVENTORY_UNCONFIRMED);
        fabric_add_event(fabric, now_s, "host", port->guid,
                         GUID_FMT " says that it belongs to %s: if so, run qsmctl host confirm",
                         port->guid, name.text);
    }
}

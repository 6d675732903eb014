/* Names end ports for operators, and finds the ones that they name. */
#include <stdio.h>

#include "base/log.h"
#include "command/edit.h"

/* Hosts choose their own descriptions, so no way of fitting a name outranks another. */
struct named {
    uint64_t guids[2]; /* The first, and the last. */
    size_t count;
};

static void add_name(struct port_finder *finder, struct span name, uint64_t guid)
{
    struct named *named = table_edit(&finder->names, span_hash(name));
    if (named == NULL) {
        named = table_put(&finder->names, span_hash(name), row_new(sizeof(*named)));
    }
    if (named->guids[named->count > 1] != guid) {
        named->guids[named->count++ > 0] = guid;
    }
}

static void index_ports(struct port_finder *finder)
{
    TABLE_FOREACH (struct fabric_address, address, finder->fabric->addresses) {
        const struct fabric_port *port = fabric_port_at(finder->fabric, address);
        char description[MAD_SMP_DATA_SIZE + 1];
        char with_port[sizeof(description) + sizeof("/P255")];
        if (port != NULL) {
            struct span rest =
                span_trim(span_of(fabric_describe(fabric_node_of(port), description)));
            snprintf(with_port, sizeof(with_port), "%s/P%u", description, port->number);
            add_name(finder, span_of(with_port), port->guid);
            add_name(finder, rest, port->guid);
            add_name(finder, span_take_word(&rest), port->guid);
        }
    }
}

void port_finder_close(struct port_finder *finder)
{
    table_free(finder->names);
}

int port_finder_find(struct port_finder *finder, const char *name, uint64_t *guid,
                     struct error *error)
{
    struct span word = span_trim(span_of(name != NULL ? name : ""));
    if (word.size > 2 && span_is_in_any_case((struct span){word.at, 2}, "0x")) {
        return span_number(word, guid) && *guid != 0
                   ? 0
                   : error_set(error, -EINVAL, "%s is not a port GUID", span_quote(word).text);
    }
    if (finder->names == NULL) {
        index_ports(finder);
    }
    const struct named *named = word.size > 0 ? table_get(finder->names, span_hash(word)) : NULL;
    if (named == NULL) {
        return error_set(error, -ENOENT, "no port in the fabric is called %s: name it by its GUID",
                         span_quote(word).text);
    }
    *guid = named->guids[0];
    return named->count == 1
               ? 0
               : error_set(error, -EINVAL,
                           "%s is ambiguous: it names %zu ports, such as " GUID_FMT
                           " and " GUID_FMT,
                           span_quote(word).text, named->count, named->guids[0], named->guids[1]);
}

json_t *edit_pack_port(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_port *port = fabric_port_at(fabric, fabric_address(fabric, guid));
    char description[MAD_SMP_DATA_SIZE + 1];
    return json_pack("{s:o, s:s}", "guid", json_sprintf(GUID_FMT, guid), "description",
                     port != NULL ? fabric_describe(fabric_node_of(port), description) : "");
}

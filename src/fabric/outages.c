#include "fabric/outages.h"

#include <stdlib.h>

#include "fabric/links.h"
#include "fabric/sharp.h"

struct search {
    const struct fabric *fabric;
    struct table *gone; /* The addresses of switches that have left, by node GUID. */
    struct table *next_to_us, *with_signal;
};

static void look_from(struct search *search, uint64_t guid, unsigned number, uint64_t far_guid)
{
    const struct fabric_port *port = fabric_port(search->fabric, guid, number);
    /* A host may stay in the fabric by its other port, though nothing is reached through it. */
    if (port == NULL || table_get(search->gone, far_guid) == NULL ||
        !(fabric_is_switch(fabric_node_of(port)) || fabric_is_end_port(port))) {
        return;
    }
    table_mark(&search->next_to_us, far_guid);
    if (port->info.state > MAD_PORT_DOWN) {
        table_mark(&search->with_signal, far_guid);
    }
}

static void blame(struct outages *outages, uint64_t guid, size_t index)
{
    *(size_t *)table_put(&outages->causes, guid, row_new(sizeof(index))) = index;
}

static struct outage *cause_of(const struct outages *outages, uint64_t guid)
{
    const size_t *index = table_get(outages->causes, guid);
    return index != NULL ? &outages->list[*index] : NULL;
}

static bool spread(struct outages *outages, const struct search *search, uint64_t from, uint64_t to)
{
    struct outage *cause = cause_of(outages, from);
    if (cause == NULL || cause_of(outages, to) != NULL || table_get(search->gone, to) == NULL) {
        return false;
    }
    blame(outages, to, cause - outages->list);
    cause->switches++;
    return true;
}

/* Only the description is left of a node that has gone, which will do for a count. */
static bool is_host(const struct search *search, uint64_t guid)
{
    const struct fabric_node *node = fabric_node(search->fabric, guid);
    return node != NULL
               ? !fabric_is_switch(node)
               : table_get(search->gone, guid) == NULL &&
                     strstr(links_node_name(search->fabric, guid).text, "Aggregation Node") == NULL;
}

static void count_losses(struct outages *outages, const struct search *search)
{
    for (bool has_grown = outages->count > 0; has_grown;) {
        has_grown = false;
        TABLE_FOREACH (struct fabric_lost_link, link, search->fabric->lost_links) {
            has_grown |= spread(outages, search, link->node_guid, link->peer_guid) ||
                         spread(outages, search, link->peer_guid, link->node_guid);
        }
    }
    TABLE_FOREACH (struct fabric_lost_link, link, search->fabric->lost_links) {
        struct outage *first = cause_of(outages, link->node_guid);
        struct outage *cause = first != NULL ? first : cause_of(outages, link->peer_guid);
        if (cause != NULL) {
            cause->cables++;
            cause->hosts += is_host(search, first != NULL ? link->peer_guid : link->node_guid);
        }
    }
}

struct outages outages_find(const struct fabric *fabric)
{
    struct search search = {.fabric = fabric};
    TABLE_FOREACH (struct fabric_address, address,
                   fabric->lost_links != NULL ? fabric->addresses : NULL) {
        if (address->port == 0 && address->absent_since_s != 0 &&
            fabric_node(fabric, address->node_guid) == NULL) {
            table_put(&search.gone, address->node_guid, row_share(address));
        }
    }
    TABLE_FOREACH (struct fabric_lost_link, link, search.gone != NULL ? fabric->lost_links : NULL) {
        look_from(&search, link->node_guid, link->port, link->peer_guid);
        look_from(&search, link->peer_guid, link->peer_port, link->node_guid);
    }
    struct outages outages = {.count = table_count(search.next_to_us)};
    uint64_t *guids = table_sorted_keys(search.next_to_us);
    outages.list = xcalloc(outages.count + 1, sizeof(*outages.list));
    for (size_t i = 0; i < outages.count; i++) {
        const struct fabric_address *address = table_get(search.gone, guids[i]);
        outages.list[i].guid = guids[i];
        outages.list[i].since_s = address->absent_since_s;
        outages.list[i].is_mute = table_get(search.with_signal, guids[i]) != NULL;
        blame(&outages, guids[i], i);
    }
    count_losses(&outages, &search);
    free(guids);
    table_free(search.gone);
    table_free(search.next_to_us);
    table_free(search.with_signal);
    return outages;
}

void outages_close(struct outages *outages)
{
    free(outages->list);
    table_free(outages->causes);
}

const struct outage *outages_cause(const struct outages *outages, uint64_t guid)
{
    return cause_of(outages, guid);
}

bool outages_explain(const struct outages *outages, const uint64_t guids[2])
{
    return cause_of(outages, guids[0]) != NULL || cause_of(outages, guids[1]) != NULL;
}

struct outage outages_foresee(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_node *node = fabric_node(fabric, guid);
    struct outage outage = {.guid = guid};
    for (unsigned i = 1; node != NULL && i <= node->n_ports; i++) {
        const struct fabric_port *peer = fabric_peer(fabric, &node->ports[i]);
        outage.cables += peer != NULL;
        outage.hosts += peer != NULL && fabric_is_end_port(peer) &&
                        !fabric_is_aggregation_node(fabric_node_of(peer));
    }
    return outage;
}

uint64_t outages_switch_behind(const struct fabric *fabric, const struct fabric_port *port)
{
    TABLE_FOREACH (struct fabric_lost_link, link, fabric->lost_links) {
        uint64_t guid = link->node_guid == port->node_guid && link->port == port->number
                            ? link->peer_guid
                        : link->peer_guid == port->node_guid && link->peer_port == port->number
                            ? link->node_guid
                            : 0;
        const struct fabric_address *address = guid != 0 ? fabric_address(fabric, guid) : NULL;
        if (address != NULL && address->port == 0 && address->absent_since_s != 0) {
            return guid;
        }
    }
    return 0;
}

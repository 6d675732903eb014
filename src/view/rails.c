/*
 * Adapters on the wrong rail, found without a plan.
 *
 * In a rail-optimised fabric a leaf has the same adapter of many hosts, such as each one's mlx5_3.
 * An adapter is named by what follows the host in its description. Hosts are compared only with
 * those whose adapters have just the same names, since a missing card or another driver shifts
 * them.
 */
#include <stdlib.h>

#include "base/rng.h"
#include "fabric/inventory.h"
#include "policy/cabling_match.h"
#include "view/cabling.h"
#include "view/doctor.h"

enum { MIN_ON_RAIL = 3 }; /* And three in four of the leaf's adapters. */

struct adapter {
    const struct fabric_port *port;
    uint64_t host, name;        /* Hashes. */
    uint64_t model;             /* The sum of the names of its host's adapters. */
    const struct adapter *rail; /* One with the name that prevails on its leaf, or NULL. */
};

struct adapters {
    struct adapter *list;
    size_t count, capacity;
};

static const char *name_in(const char *description)
{
    description += strspn(description, " ");
    description += strcspn(description, " ");
    return description + strspn(description, " ");
}

static struct adapters list_adapters(const struct fabric *fabric)
{
    struct adapters all = {0};
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        char description[MAD_SMP_DATA_SIZE + 1];
        if (node->type != MAD_NODE_ADAPTER ||
            *name_in(fabric_describe(node, description)) == '\0') {
            continue;
        }
        struct plain_name host = inventory_host_in(description);
        for (unsigned i = 1; host.text[0] != '\0' && i <= node->n_ports; i++) {
            if (node->ports[i].peer_guid != 0) {
                ARRAY_APPEND(all.list, all.count, all.capacity,
                             (struct adapter){&node->ports[i], cabling_name_key(host.text),
                                              rng_mix(cabling_name_key(name_in(description)) + i)});
            }
        }
    }
    return all;
}

static int by_host(const void *a, const void *b)
{
    return order_of(((const struct adapter *)a)->host, ((const struct adapter *)b)->host);
}

static int by_leaf(const void *a, const void *b)
{
    const struct adapter *x = a, *y = b;
    return x->model != y->model ? order_of(x->model, y->model)
                                : order_of(x->port->peer_guid, y->port->peer_guid);
}

/* The end of the run that begins at 'from'. */
static size_t run_end(const struct adapters *all, size_t from,
                      int (*compare)(const void *, const void *))
{
    size_t end = from + 1;
    while (end < all->count && compare(&all->list[from], &all->list[end]) == 0) {
        end++;
    }
    return end;
}

static void find_models(struct adapters *all)
{
    sort_array(all->list, all->count, sizeof(*all->list), by_host);
    for (size_t from = 0, end; from < all->count; from = end) {
        uint64_t model = 0;
        end = run_end(all, from, by_host);
        for (size_t i = from; i < end; i++) {
            model += all->list[i].name;
        }
        for (size_t i = from; i < end; i++) {
            all->list[i].model = model;
        }
    }
}

static const struct adapter *find_rail(const struct adapter *list, size_t count)
{
    const struct adapter *leader = list;
    size_t lead = 0, votes = 0;
    for (size_t i = 0; i < count; i++) {
        leader = lead == 0 ? &list[i] : leader;
        lead = leader->name == list[i].name ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < count; i++) {
        votes += leader->name == list[i].name;
    }
    return votes >= MIN_ON_RAIL && 4 * votes >= 3 * count ? leader : NULL;
}

/* The leaf where that adapter would be on its rail: best one that its host has wrongly taken, and
 * otherwise the only one. Sets 'exists' if there is any. */
static uint64_t find_right_leaf(const struct adapters *all, const struct adapter *stray,
                                bool *exists)
{
    uint64_t only = 0;
    for (const struct adapter *it = all->list; it < all->list + all->count; it++) {
        if (it->model != stray->model || it->rail == NULL || it->rail->name != stray->name) {
            continue;
        }
        only = !*exists || only == it->port->peer_guid ? it->port->peer_guid : 0;
        *exists = true;
        if (it->host == stray->host) {
            return it->port->peer_guid;
        }
    }
    return only;
}

static void report(json_t *findings, const struct fabric *fabric, const struct adapters *all,
                   const struct adapter *stray)
{
    const struct fabric_port *port = stray->port;
    bool exists = false;
    uint64_t leaf = find_right_leaf(all, stray, &exists);
    if (!exists) {
        return;
    }
    struct plain_name own = links_node_name(fabric, port->node_guid);
    struct plain_name usual = links_node_name(fabric, stray->rail->port->node_guid);
    struct error advice;
    error_format(&advice, "Move its cable to %s. If it is meant to be so, apply a cabling plan.",
                 leaf != 0 ? cabling_device_name(fabric, leaf).text : "a leaf of its own rail");
    json_t *finding = doctor_find(
        findings, "wrong_rail", advice.text,
        "%s port %u is on the wrong rail: it is at %s port %u, where other hosts have their %s",
        own.text, port->number, cabling_device_name(fabric, port->peer_guid).text, port->peer_port,
        name_in(usual.text));
    doctor_add_ends(finding, fabric, (const uint64_t[]){port->node_guid, port->peer_guid},
                    (const uint8_t[]){port->number, port->peer_port});
}

void rails_examine(json_t *findings, const struct fabric *fabric)
{
    struct adapters all = list_adapters(fabric);
    find_models(&all);
    sort_array(all.list, all.count, sizeof(*all.list), by_leaf);
    for (size_t from = 0, end; from < all.count; from = end) {
        end = run_end(&all, from, by_leaf);
        const struct adapter *rail = find_rail(&all.list[from], end - from);
        for (size_t i = from; i < end; i++) {
            all.list[i].rail = rail;
        }
    }
    for (size_t i = 0; i < all.count; i++) {
        if (all.list[i].rail != NULL && all.list[i].rail->name != all.list[i].name) {
            report(findings, fabric, &all, &all.list[i]);
        }
    }
    free(all.list);
}

/*
 * Cables that break a tree's symmetry, found without a plan.
 *
 * A switch's twins are those that share many of its neighbours, as the leaves of one pod do. Cables
 * between two switches are odd if, seen from each end, hardly any twin has as many to the other.
 * A failed cable counts as if it were there. Nothing is said of a fabric with many odd cables, such
 * as a dragonfly: those are its design.
 */
#include <stdlib.h>

#include "view/cabling.h"
#include "view/doctor.h"

enum {
    MIN_TWINS = 3,
    RARITY = 8, /* One twin in so many may have made the same mistake. */
    /* Odd trunks are mistakes if there are only so few, or at most one in so many. */
    FEW_ODD = 4,
    MANY_ODD = 25,
};

/* All the cables from one switch to another. */
struct trunk {
    uint32_t peer;
    uint8_t count, port;  /* That of its last cable. */
    bool is_rare, is_new; /* Hardly any twin has as many cables there, or any at all. */
    bool is_in_triangle;
};

struct hub {
    const struct fabric_node *node;
    struct trunk *trunks;
    size_t n_trunks;
    const struct hub *lacked; /* A switch to which its twins have more cables. */
    bool has_odd;
};

struct tree {
    struct hub *hubs; /* By GUID. */
    size_t count;
    /* For the hub that is being looked at, by index. */
    uint32_t *shared, *twins, *seen;
    size_t n_twins;
};

static int compare_hubs(const void *a, const void *b)
{
    return order_of(((const struct hub *)a)->node->guid, ((const struct hub *)b)->node->guid);
}

static struct trunk *trunk_to(const struct hub *hub, size_t peer)
{
    for (size_t i = 0; i < hub->n_trunks; i++) {
        if (hub->trunks[i].peer == peer) {
            return &hub->trunks[i];
        }
    }
    return NULL;
}

static struct hub *find_hub(const struct tree *tree, const struct fabric *fabric, uint64_t guid)
{
    const struct hub key = {.node = fabric_node(fabric, guid)};
    return tree->count > 0 && key.node != NULL && fabric_is_switch(key.node)
               ? bsearch(&key, tree->hubs, tree->count, sizeof(key), compare_hubs)
               : NULL;
}

/* 'port' is zero for a cable that has failed. */
static void add_cable(const struct tree *tree, struct hub *hub, const struct hub *peer,
                      unsigned port)
{
    if (hub == NULL || peer == NULL || hub == peer || hub->n_trunks > hub->node->n_ports) {
        return;
    }
    struct trunk *trunk = trunk_to(hub, peer - tree->hubs);
    trunk = trunk != NULL ? trunk : &hub->trunks[hub->n_trunks++];
    trunk->peer = (uint32_t)(peer - tree->hubs);
    trunk->count++;
    trunk->port = port != 0 ? (uint8_t)port : trunk->port;
}

static void find_trunks(const struct tree *tree, const struct fabric *fabric)
{
    for (struct hub *hub = tree->hubs; tree->count > 0 && hub < tree->hubs + tree->count; hub++) {
        hub->trunks = xcalloc(hub->node->n_ports + 1, sizeof(*hub->trunks));
        for (unsigned i = 1; i <= hub->node->n_ports; i++) {
            add_cable(tree, hub, find_hub(tree, fabric, hub->node->ports[i].peer_guid), i);
        }
    }
    TABLE_FOREACH (struct fabric_lost_link, link, fabric->lost_links) {
        struct hub *a = find_hub(tree, fabric, link->node_guid);
        struct hub *b = find_hub(tree, fabric, link->peer_guid);
        add_cable(tree, a, b, 0);
        add_cable(tree, b, a, 0);
    }
}

/* A switch in the middle of a tree shares only its lower neighbours, or only its upper ones. */
static void find_twins(struct tree *tree, const struct hub *hub)
{
    size_t n_seen = 0;
    for (size_t i = 0; i < hub->n_trunks; i++) {
        const struct hub *peer = &tree->hubs[hub->trunks[i].peer];
        for (size_t j = 0; j < peer->n_trunks; j++) {
            tree->seen[n_seen] = peer->trunks[j].peer;
            n_seen += tree->shared[peer->trunks[j].peer]++ == 0;
        }
    }
    for (size_t i = 0; i < hub->n_trunks; i++) {
        hub->trunks[i].is_in_triangle = tree->shared[hub->trunks[i].peer] > 0;
    }
    tree->n_twins = 0;
    for (size_t i = 0; i < n_seen; i++) {
        const struct hub *other = &tree->hubs[tree->seen[i]];
        size_t shared = tree->shared[tree->seen[i]];
        if (other != hub && shared >= 2 && 4 * shared >= MAX(hub->n_trunks, other->n_trunks)) {
            tree->twins[tree->n_twins++] = tree->seen[i];
        }
        tree->shared[tree->seen[i]] = 0;
    }
}

/* How many twins have at least that many cables to 'peer'. 'shared' marks the twins meanwhile. */
static size_t count_twins(const struct tree *tree, const struct hub *peer, unsigned count)
{
    size_t found = 0;
    for (size_t i = 0; i < peer->n_trunks; i++) {
        found += tree->shared[peer->trunks[i].peer] && peer->trunks[i].count >= count;
    }
    return found;
}

static const struct hub *find_lacked(const struct tree *tree, const struct hub *hub)
{
    for (size_t i = 0; i < MIN_TWINS; i++) {
        const struct hub *twin = &tree->hubs[tree->twins[i]];
        for (size_t j = 0; j < twin->n_trunks; j++) {
            const struct hub *peer = &tree->hubs[twin->trunks[j].peer];
            const struct trunk *own = trunk_to(hub, twin->trunks[j].peer);
            if (peer != hub && 3 * count_twins(tree, peer, own != NULL ? own->count + 1 : 1) >=
                                   2 * tree->n_twins) {
                return peer;
            }
        }
    }
    return NULL;
}

static void find_rare_trunks(struct tree *tree, struct hub *hub)
{
    bool has_rare = false;
    find_twins(tree, hub);
    for (size_t i = 0; i < tree->n_twins; i++) {
        tree->shared[tree->twins[i]] = true;
    }
    for (size_t i = 0; tree->n_twins >= MIN_TWINS && i < hub->n_trunks; i++) {
        struct trunk *trunk = &hub->trunks[i];
        const struct hub *peer = &tree->hubs[trunk->peer];
        trunk->is_rare = count_twins(tree, peer, trunk->count) <= tree->n_twins / RARITY;
        trunk->is_new = trunk->is_rare && count_twins(tree, peer, 1) <= tree->n_twins / RARITY;
        has_rare |= trunk->is_rare;
    }
    hub->lacked = has_rare ? find_lacked(tree, hub) : NULL;
    for (size_t i = 0; i < tree->n_twins; i++) {
        tree->shared[tree->twins[i]] = 0;
    }
}

static bool is_odd(const struct tree *tree, const struct hub *hub, const struct trunk *trunk)
{
    const struct trunk *back =
        trunk->is_rare ? trunk_to(&tree->hubs[trunk->peer], hub - tree->hubs) : NULL;
    return back != NULL && back->is_rare;
}

/* A tree has few odd trunks, and no triangles but those that they make. */
static bool is_tree(struct tree *tree)
{
    size_t n_trunks = 0, n_odd = 0;
    for (struct hub *hub = tree->hubs; tree->count > 0 && hub < tree->hubs + tree->count; hub++) {
        n_trunks += hub->n_trunks;
        for (size_t i = 0; i < hub->n_trunks; i++) {
            hub->has_odd |= is_odd(tree, hub, &hub->trunks[i]);
        }
    }
    for (struct hub *hub = tree->hubs; tree->count > 0 && hub < tree->hubs + tree->count; hub++) {
        for (const struct trunk *it = hub->trunks; it < hub->trunks + hub->n_trunks; it++) {
            n_odd += is_odd(tree, hub, it) ||
                     (it->is_in_triangle && !hub->has_odd && !tree->hubs[it->peer].has_odd);
        }
    }
    /* Each trunk has been counted from both ends. */
    return n_odd <= MAX(2 * (size_t)FEW_ODD, n_trunks / MANY_ODD);
}

/* One more cable beside others harms nothing, unless it was meant for another switch. */
static void report(json_t *findings, const struct fabric *fabric, const struct hub *hub,
                   const struct trunk *trunk, const struct hub *peer)
{
    const struct fabric_port *port = &hub->node->ports[trunk->port];
    struct error name = cabling_device_name(fabric, hub->node->guid);
    struct error far = cabling_device_name(fabric, peer->node->guid), advice, how;
    error_format(&advice, "%s%s%sIf it is meant to be so, apply a cabling plan.",
                 hub->lacked != NULL ? "One may belong in " : "Check the cable. ",
                 hub->lacked != NULL ? cabling_device_name(fabric, hub->lacked->node->guid).text
                                     : "",
                 hub->lacked != NULL ? ", to which those switches have more. " : "");
    error_format(&how, trunk->is_new ? "have none there" : "have fewer than %u there",
                 trunk->count);
    json_t *finding =
        doctor_find(findings, "asymmetric_cable", advice.text,
                    "the cable from %s port %u to %s port %u breaks the tree's symmetry: switches "
                    "like the first %s",
                    name.text, port->number, far.text, port->peer_port, how.text);
    doctor_add_ends(finding, fabric, (const uint64_t[]){port->node_guid, port->peer_guid},
                    (const uint8_t[]){port->number, port->peer_port});
}

/* Which end to tell of: one that lacks a cable, and of two such the one nearer the hosts. */
static bool comes_first(const struct hub *hub, const struct hub *peer)
{
    return (hub->lacked == NULL) != (peer->lacked == NULL) ? hub->lacked != NULL
           : hub->n_trunks != peer->n_trunks               ? hub->n_trunks < peer->n_trunks
                                                           : hub < peer;
}

void symmetry_examine(json_t *findings, const struct fabric *fabric)
{
    struct tree tree = {0};
    size_t capacity = 0;
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        if (fabric_is_switch(node)) {
            ARRAY_APPEND(tree.hubs, tree.count, capacity, (struct hub){.node = node});
        }
    }
    sort_array(tree.hubs, tree.count, sizeof(*tree.hubs), compare_hubs);
    tree.shared = xcalloc(3 * (tree.count + 1), sizeof(*tree.shared));
    tree.twins = tree.shared + tree.count + 1;
    tree.seen = tree.twins + tree.count + 1;
    find_trunks(&tree, fabric);
    for (size_t i = 0; i < tree.count; i++) {
        find_rare_trunks(&tree, &tree.hubs[i]);
    }
    for (size_t i = 0, end = is_tree(&tree) ? tree.count : 0; i < end; i++) {
        const struct hub *hub = &tree.hubs[i];
        for (const struct trunk *trunk = hub->trunks; trunk < hub->trunks + hub->n_trunks;
             trunk++) {
            const struct hub *peer = &tree.hubs[trunk->peer];
            if (is_odd(&tree, hub, trunk) && trunk->port != 0 && comes_first(hub, peer) &&
                (hub->lacked != NULL || trunk->is_new)) {
                report(findings, fabric, hub, trunk, peer);
            }
        }
    }
    for (size_t i = 0; i < tree.count; i++) {
        free(tree.hubs[i].trunks);
    }
    free(tree.hubs);
    free(tree.shared);
}

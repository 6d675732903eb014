/*
 * The wanted multicast forwarding tables.
 *
 * One spanning tree covers the switches, and each MLID uses the least part of it that connects its
 * members. So a join or a leave only adds or cuts a branch, and no mixture of tables from before
 * and after it can loop. The tree hangs from the top of the unicast order and follows that order
 * where it can, so that it adds no turn that unicast routes avoid.
 */
#include <stdlib.h>

#include "fabric/registry.h"
#include "sm/plan.h"

struct vertex {
    const struct fabric_node *node;
    uint32_t rank;
    struct vertex *parent;
    uint8_t up_port;
    bool in_tree;
    struct fabric_tree *tree; /* The row that is being made. */

    uint16_t mlid; /* The fields below are about this MLID. */
    unsigned branches;
    struct vertex *branch; /* One of its children that has members below it. */
    bool has_members;
};

/* A port that is in an MLID, as seen from its switch. */
struct leaf {
    struct vertex *vertex;
    uint16_t mlid;
    uint8_t port;
    bool receives;
};

static struct vertex *vertex_behind(const struct plan *plan, struct vertex *vertices, uint64_t guid)
{
    size_t index = guid != 0 ? plan_switch_index(plan, guid) : SIZE_MAX;
    return index != SIZE_MAX ? &vertices[index] : NULL;
}

struct spanning {
    const struct plan *plan;
    struct vertex *vertices;
    struct vertex **queue; /* The switches that are in the tree. */
    size_t count;
};

enum growth { DOWNWARD, ANY_WAY, ONE_DRAINED_CABLE };

static void grow(struct spanning *tree, enum growth growth)
{
    for (size_t i = 0; i < tree->count && tree->count < tree->plan->n_switches; i++) {
        struct vertex *vertex = tree->queue[i];
        for (unsigned number = 1; number <= vertex->node->n_ports; number++) {
            const struct fabric_port *port = &vertex->node->ports[number];
            struct vertex *next = vertex_behind(tree->plan, tree->vertices, port->peer_guid);
            if (next == NULL || next->in_tree ||
                (growth == DOWNWARD && next->rank <= vertex->rank) ||
                (growth != ONE_DRAINED_CABLE && fabric_is_drained(&tree->plan->draft, port))) {
                continue;
            }
            next->in_tree = true;
            next->parent = vertex;
            next->up_port = port->peer_port;
            tree->queue[tree->count++] = next;
            if (growth == ONE_DRAINED_CABLE) {
                return;
            }
        }
    }
}

/*
 * Breadth first: downward in the order only, and then to whatever that has missed. A drained cable
 * is taken only to switches that have no other, and no host's packets have a reason to go there.
 */
static struct vertex *span(const struct plan *plan, struct vertex *vertices)
{
    struct vertex *root = vertices;
    for (size_t i = 0; i < plan->n_switches; i++) {
        root = vertices[i].rank < root->rank ? &vertices[i] : root;
    }
    struct spanning tree = {plan, vertices, xcalloc(plan->n_switches, sizeof(*tree.queue)), 1};
    tree.queue[0] = root;
    root->in_tree = true;
    for (size_t before = 0; tree.count != before;) {
        before = tree.count;
        grow(&tree, DOWNWARD);
        grow(&tree, ANY_WAY);
        grow(&tree, ONE_DRAINED_CABLE);
    }
    free(tree.queue);
    return root;
}

static int by_mlid(const void *a, const void *b)
{
    return ((const struct leaf *)a)->mlid - ((const struct leaf *)b)->mlid;
}

static size_t find_leaves(const struct plan *plan, struct vertex *vertices, struct leaf *leaves)
{
    size_t count = 0;
    TABLE_FOREACH (struct fabric_membership, membership, plan->draft.memberships) {
        const struct fabric_port *port = fabric_port_of(&plan->draft, membership->port_guid);
        struct vertex *vertex =
            port == NULL ? NULL
                         : vertex_behind(plan, vertices,
                                         port->number == 0 ? port->node_guid : port->peer_guid);
        if (vertex != NULL && membership->mlid >= FABRIC_MLID_FIRST) {
            leaves[count++] = (struct leaf){vertex, membership->mlid, port->peer_port,
                                            membership->join_state & FABRIC_JOIN_RECEIVES};
        }
    }
    qsort(leaves, count, sizeof(*leaves), by_mlid);
    return count;
}

static void set_port(struct vertex *vertex, uint16_t mlid, unsigned port, bool member)
{
    size_t index = (size_t)(mlid - FABRIC_MLID_FIRST) * fabric_tree_positions(vertex->node) +
                   port / FABRIC_MASK_PORTS;
    uint16_t bit = 1 << port % FABRIC_MASK_PORTS;
    vertex->tree->masks[index] =
        member ? vertex->tree->masks[index] | bit : vertex->tree->masks[index] & ~bit;
}

/* Sets both ends of the link from a switch to its parent. */
static void set_branch(struct vertex *child, uint16_t mlid, bool member)
{
    set_port(child, mlid, child->up_port, member);
    set_port(child->parent, mlid, child->node->ports[child->up_port].peer_port, member);
}

/* Returns whether the switch is new to the MLID. */
static bool enter(struct vertex *vertex, uint16_t mlid)
{
    if (vertex->mlid == mlid) {
        return false;
    }
    vertex->mlid = mlid;
    vertex->branches = 0;
    vertex->has_members = false;
    return true;
}

static void add_leaf(const struct leaf *leaf)
{
    struct vertex *vertex = leaf->vertex;
    bool is_new = enter(vertex, leaf->mlid);
    vertex->has_members = true;
    if (leaf->receives) {
        set_port(vertex, leaf->mlid, leaf->port, true);
    }
    for (; is_new && vertex->parent != NULL; vertex = vertex->parent) {
        is_new = enter(vertex->parent, leaf->mlid);
        vertex->parent->branches++;
        vertex->parent->branch = vertex;
        set_branch(vertex, leaf->mlid, true);
    }
}

/* Cuts the stem between the root and the first switch that has a reason to be in the tree. */
static void cut_stem(struct vertex *vertex, uint16_t mlid)
{
    for (; vertex->branches == 1 && !vertex->has_members; vertex = vertex->branch) {
        set_branch(vertex->branch, mlid, false);
    }
}

static bool is_branch(const struct plan *plan, struct vertex *vertices, const struct vertex *vertex,
                      unsigned number)
{
    const struct fabric_port *port = &vertex->node->ports[number];
    const struct vertex *peer = vertex_behind(plan, vertices, port->peer_guid);
    return peer == NULL || (vertex->parent == peer && vertex->up_port == number) ||
           (peer->parent == vertex && peer->up_port == port->peer_port);
}

/* Whether the tables use only the spanning tree's cables. The same members then need no others. */
static bool keep_to_span(const struct plan *plan, struct vertex *vertices)
{
    for (const struct vertex *vertex = vertices; vertex < vertices + plan->n_switches; vertex++) {
        const struct fabric_tree *tree = table_get(plan->draft.trees, vertex->node->guid);
        size_t positions = fabric_tree_positions(vertex->node);
        size_t size = fabric_tree_size(tree);
        for (size_t position = 0; position < positions; position++) {
            unsigned used = 0;
            for (size_t i = position; i < size; i += positions) {
                used |= tree->masks[i];
            }
            for (unsigned number = position * FABRIC_MASK_PORTS; used != 0; number++, used >>= 1) {
                if (used & 1 && (number > vertex->node->n_ports ||
                                 !is_branch(plan, vertices, vertex, number))) {
                    return false;
                }
            }
        }
    }
    return true;
}

static void make_tables(struct plan *plan, struct vertex *vertices, struct vertex *root)
{
    struct fabric *draft = &plan->draft;
    struct leaf *leaves = xcalloc(table_count(draft->memberships), sizeof(*leaves));
    size_t n_leaves = find_leaves(plan, vertices, leaves);
    size_t n_mlids =
        n_leaves == 0
            ? 0
            : ((leaves[n_leaves - 1].mlid - FABRIC_MLID_FIRST) | (FABRIC_MLID_BLOCK_SIZE - 1)) + 1;
    for (size_t i = 0; i < plan->n_switches; i++) {
        struct vertex *vertex = &vertices[i];
        /* A table never shrinks, so that a block which is no longer needed gets emptied. */
        size_t size = MAX(n_mlids * fabric_tree_positions(vertex->node),
                          fabric_tree_size(table_get(draft->trees, plan->switches[i])));
        vertex->tree = row_new(offsetof(struct fabric_tree, masks) + size * sizeof(uint16_t));
        vertex->tree->guid = plan->switches[i];
    }
    for (size_t i = 0; i < n_leaves; i++) {
        add_leaf(&leaves[i]);
        if (i + 1 == n_leaves || leaves[i + 1].mlid != leaves[i].mlid) {
            cut_stem(root, leaves[i].mlid);
        }
    }
    for (size_t i = 0; i < plan->n_switches; i++) {
        struct fabric_tree *tree = vertices[i].tree;
        if (fabric_tree_size(tree) == 0 || row_equal(tree, table_get(draft->trees, tree->guid))) {
            row_free(tree);
        } else {
            fabric_edit_work(draft, tree->guid)->tree_unconfirmed = true;
            table_put(&draft->trees, tree->guid, tree);
        }
    }
    free(leaves);
}

void plan_trees(struct plan *plan)
{
    if (plan->n_switches == 0) {
        return;
    }
    struct vertex *vertices = xcalloc(plan->n_switches, sizeof(*vertices));
    for (size_t i = 0; i < plan->n_switches; i++) {
        vertices[i].node = fabric_node(&plan->draft, plan->switches[i]);
        vertices[i].rank = fabric_routes(&plan->draft, plan->switches[i])->rank;
    }
    struct vertex *root = span(plan, vertices);
    /* Finding every member costs more than the routes of a job or a drain. */
    if (plan->touches_ports || plan->memberships_changed ||
        !table_equal(plan->before.memberships, plan->draft.memberships) ||
        !keep_to_span(plan, vertices)) {
        make_tables(plan, vertices, root);
    }
    free(vertices);
}

/* Fabrics of regular shapes, from a short name. Every link is 4x EDR. */
#include "sim/core.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

struct builder {
    struct sim *sim;
    size_t n_hosts;
    struct sim_node **switches;
    size_t n_switches, capacity;
    bool too_large; /* Once it is set, nothing more is built. */
};

static struct sim_port *free_port(const struct sim_node *node)
{
    for (unsigned i = 1; i <= node->info.n_ports; i++) {
        if (node->ports[i].peer == NULL) {
            return &node->ports[i];
        }
    }
    return NULL;
}

/* Does nothing if either node is full. */
static void cable(const struct sim_node *a, const struct sim_node *b)
{
    struct sim_port *near = free_port(a), *far = free_port(b);
    if (near != NULL && far != NULL) {
        near->peer = far;
        far->peer = near;
        link_set_limits(near, WIDTH_4X, SPEED_EDR);
        link_set_limits(far, WIDTH_4X, SPEED_EDR);
    }
}

/* Switches are named by their place in the order of creation. */
static void trunk(const struct builder *builder, size_t a, size_t b)
{
    if (!builder->too_large) {
        cable(builder->switches[a], builder->switches[b]);
    }
}

static struct sim_node *add_node(struct builder *builder, enum mad_node_type type, const char *name,
                                 unsigned n_ports)
{
    struct sim_node *node =
        builder->too_large ? NULL : fabric_add_node(builder->sim, type, name, n_ports);
    builder->too_large = node == NULL;
    return node;
}

PRINTF_LIKE(4, 5)
static size_t add_switch(struct builder *builder, unsigned n_ports, unsigned n_hosts,
                         const char *format, ...)
{
    char name[32];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof(name), format, args);
    va_end(args);
    struct sim_node *node = add_node(builder, MAD_NODE_SWITCH, name, n_ports);
    for (unsigned i = 0; i < n_hosts && !builder->too_large; i++) {
        snprintf(name, sizeof(name), "host%05zu", builder->n_hosts++);
        const struct sim_node *host = add_node(builder, MAD_NODE_ADAPTER, name, 1);
        if (node != NULL && host != NULL) {
            cable(node, host);
        }
    }
    builder->switches = xgrow(builder->switches, builder->n_switches, &builder->capacity,
                              sizeof(*builder->switches));
    builder->switches[builder->n_switches] = node;
    return builder->n_switches++;
}

static void build_tree2(struct builder *builder, unsigned radix, struct rng *rng)
{
    (void)rng;
    for (unsigned i = 0; i < radix; i++) {
        add_switch(builder, radix, radix / 2, "leaf%u", i);
    }
    for (unsigned i = 0; i < radix / 2; i++) {
        size_t spine = add_switch(builder, radix, 0, "spine%u", i);
        for (unsigned leaf = 0; leaf < radix; leaf++) {
            trunk(builder, leaf, spine);
        }
    }
}

static void build_tree3(struct builder *builder, unsigned radix, struct rng *rng)
{
    (void)rng;
    unsigned half = radix / 2;
    for (unsigned i = 0; i < half * half; i++) {
        add_switch(builder, radix, 0, "core%u-%u", i / half, i % half);
    }
    for (unsigned pod = 0; pod < radix; pod++) {
        size_t first_leaf = builder->n_switches;
        for (unsigned i = 0; i < half; i++) {
            add_switch(builder, radix, half, "leaf%u-%u", pod, i);
        }
        for (unsigned i = 0; i < half; i++) {
            size_t spine = add_switch(builder, radix, 0, "spine%u-%u", pod, i);
            for (unsigned j = 0; j < half * 2; j++) {
                trunk(builder, j < half ? first_leaf + j : i * half + j - half, spine);
            }
        }
    }
}

static void build_torus(struct builder *builder, unsigned side, struct rng *rng)
{
    (void)rng;
    for (unsigned i = 0; i < side * side; i++) {
        add_switch(builder, 8, 2, "sw%u-%u", i / side, i % side);
    }
    for (unsigned x = 0; x < side; x++) {
        for (unsigned y = 0; y < side; y++) {
            trunk(builder, x * side + y, (x + 1) % side * side + y);
            trunk(builder, x * side + y, x * side + (y + 1) % side);
        }
    }
}

/* A ring with random chords. */
static void build_irregular(struct builder *builder, unsigned count, struct rng *rng)
{
    assert(count >= 2);
    for (unsigned i = 0; i < count; i++) {
        add_switch(builder, 24, 1 + rng_below(rng, 6), "sw%u", i);
    }
    for (unsigned i = 0; i < count; i++) {
        trunk(builder, i, (i + count - 1) % count);
    }
    for (unsigned i = 0; i < count; i++) {
        size_t near = rng_below(rng, count);
        trunk(builder, near, (near + 1 + rng_below(rng, count - 1)) % count);
    }
}

static const struct shape {
    const char *prefix, *parameter;
    unsigned max;
    bool has_seed;
    void (*build)(struct builder *builder, unsigned size, struct rng *rng);
} shapes[] = {
    {"tree2:", "RADIX", MAD_MAX_PORTS, false, build_tree2},
    {"tree3:", "RADIX", MAD_MAX_PORTS, false, build_tree3},
    {"torus:", "SIDE", 256, false, build_torus},
    {"irregular:", "SWITCHES", CABLING_MAX_NODES, true, build_irregular},
};

static int read_numbers(const struct shape *shape, const char *text, uint64_t *size, uint64_t *seed)
{
    char *copy = xstrdup(text), *colon = shape->has_seed ? strchr(copy, ':') : NULL;
    if (colon != NULL) {
        *colon = '\0';
    }
    bool is_valid = text_to_number(copy, shape->max, size) == 0 && *size >= 2 &&
                    (colon == NULL || text_to_number(colon + 1, UINT64_MAX, seed) == 0);
    free(copy);
    return is_valid ? 0 : -EINVAL;
}

static int build(const struct shape *shape, const char *numbers, const struct sim_options *options,
                 struct sim **sim, struct error *error)
{
    uint64_t size = 0;
    struct rng rng = {1};
    if (read_numbers(shape, numbers, &size, &rng.state) < 0) {
        return error_set(error, -EINVAL, "expected %s%s%s, with %s from 2 to %u", shape->prefix,
                         shape->parameter, shape->has_seed ? "[:SEED]" : "", shape->parameter,
                         shape->max);
    }
    struct builder builder = {.sim = fabric_new(options)};
    shape->build(&builder, size, &rng);
    free(builder.switches);
    if (builder.too_large) {
        sim_free(builder.sim);
        return error_set(error, -EINVAL, TOO_LARGE_FORMAT, CABLING_MAX_NODES, CABLING_MAX_PORTS);
    }
    fabric_power_up(builder.sim);
    *sim = builder.sim;
    return 0;
}

int sim_generate(const char *spec, const struct sim_options *options, struct sim **sim,
                 struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        size_t length = strlen(shapes[i].prefix);
        if (strncmp(spec, shapes[i].prefix, length) == 0) {
            return build(&shapes[i], spec + length, options, sim, error);
        }
    }
    return error_set(error, -ENOENT,
                     "expected tree2:RADIX, tree3:RADIX, torus:SIDE or irregular:SWITCHES[:SEED]");
}

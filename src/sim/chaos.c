/* Faults that the seed picks. Each one here finds a victim, does its harm and says what it did. */
#include "sim/faults.h"

#include "sim/core.h"

typedef bool port_test_fn(const struct sim_port *port);
typedef bool node_test_fn(const struct sim_node *node);

static uint64_t between(struct sim *sim, uint64_t low, uint64_t high)
{
    return low + rng_below(&sim->fault_rng, high - low + 1);
}

/* These two give every candidate the same chance, in one pass. */
static struct sim_port *pick_port(struct sim *sim, port_test_fn *test)
{
    struct sim_port *picked = NULL;
    size_t seen = 0;
    for (size_t i = 0; i < sim->n_nodes; i++) {
        PORT_FOREACH (port, sim->nodes[i]) {
            if (test(port) && rng_below(&sim->fault_rng, ++seen) == 0) {
                picked = port;
            }
        }
    }
    return picked;
}

static struct sim_node *pick_node(struct sim *sim, node_test_fn *test)
{
    struct sim_node *picked = NULL;
    size_t seen = 0;
    for (size_t i = 0; i < sim->n_nodes; i++) {
        if (test(sim->nodes[i]) && rng_below(&sim->fault_rng, ++seen) == 0) {
            picked = sim->nodes[i];
        }
    }
    return picked;
}

static bool is_cut(const struct sim_port *port)
{
    return port->cut;
}

static bool is_spare(const struct sim_node *node)
{
    return is_manageable(node) && !node_has_program(node);
}

static bool is_spare_switch(const struct sim_node *node)
{
    return sim_is_switch(node) && is_spare(node);
}

static bool is_spare_host(const struct sim_node *node)
{
    return !sim_is_switch(node) && is_spare(node);
}

static bool has_routes(const struct sim_node *node)
{
    return node->switch_info.linear_top > 0;
}

static bool is_spare_host_port(const struct sim_port *port)
{
    return is_spare_host(port->node) && sim_link_up(port);
}

static bool cut(struct sim *sim, struct error *what)
{
    struct sim_port *port = pick_port(sim, sim_link_up);
    if (port != NULL) {
        sim_cut(port);
        error_format(what, "cut the cable at " PORT_FMT, PORT_ARGS(port));
    }
    return port != NULL;
}

static bool restore(struct sim *sim, struct error *what)
{
    struct sim_port *port = pick_port(sim, is_cut);
    if (port != NULL) {
        sim_restore(port);
        error_format(what, "restored the cable at " PORT_FMT, PORT_ARGS(port));
    }
    return port != NULL;
}

static bool flap(struct sim *sim, struct error *what)
{
    struct sim_port *port = pick_port(sim, sim_link_up);
    if (port != NULL) {
        unsigned period_ms = between(sim, 2, 500), times = between(sim, 1, 10);
        sim_flap(port, period_ms * US_PER_MS, times);
        error_format(what, "flapping the cable at " PORT_FMT " %u times, every %u ms",
                     PORT_ARGS(port), times, period_ms);
    }
    return port != NULL;
}

static bool reboot(struct sim *sim, struct sim_node *node, struct error *what)
{
    if (node != NULL) {
        unsigned down_ms = between(sim, 1, 2000);
        sim_reboot(node, down_ms * US_PER_MS);
        error_format(what, "rebooting %s, for %u ms", node->name, down_ms);
    }
    return node != NULL;
}

static bool reboot_switch(struct sim *sim, struct error *what)
{
    return reboot(sim, pick_node(sim, is_spare_switch), what);
}

static bool reboot_host(struct sim *sim, struct error *what)
{
    return reboot(sim, pick_node(sim, is_spare_host), what);
}

static bool split(struct sim *sim, struct error *what)
{
    size_t switches = 0;
    for (size_t i = 0; i < sim->n_nodes; i++) {
        switches += sim_is_switch(sim->nodes[i]);
    }
    if (switches < 2) {
        return false;
    }
    struct sim_node *node = pick_node(sim, sim_is_switch);
    size_t count = between(sim, 1, switches / 2);
    size_t cables = sim_split(node, count);
    error_format(what, "split off %zu switches around %s, by %zu cables", count, node->name,
                 cables);
    return true;
}

static bool noise(struct sim *sim, struct error *what)
{
    unsigned loss = between(sim, 0, 10), duplicate = between(sim, 0, 5);
    unsigned reorder = between(sim, 0, 20), delay = between(sim, 0, 5);
    unsigned delay_ms = between(sim, 1, 300);
    sim->noise = (struct sim_noise){loss / 100.0, duplicate / 100.0, reorder / 100.0, delay / 100.0,
                                    delay_ms * US_PER_MS};
    error_format(what, "noise: %u%% lost, %u%% duplicated, %u%% reordered, %u%% up to %u ms late",
                 loss, duplicate, reorder, delay, delay_ms);
    return true;
}

static bool mute(struct sim *sim, struct error *what)
{
    struct sim_node *node = pick_node(sim, is_spare);
    if (node != NULL) {
        sim_mute(node, true);
        error_format(what, "muted %s", node->name);
    }
    return node != NULL;
}

static bool duplicate_guid(struct sim *sim, struct error *what)
{
    struct sim_node *node = pick_node(sim, is_spare_host);
    const struct sim_node *original = pick_node(sim, is_spare_host);
    if (node == original) {
        return false;
    }
    sim_duplicate_guid(node, original);
    error_format(what, "gave %s the GUID of %s", node->name, original->name);
    return true;
}

static bool alter_route(struct sim *sim, struct error *what)
{
    struct sim_node *node = pick_node(sim, has_routes);
    if (node != NULL) {
        uint16_t lid = between(sim, 1, node->switch_info.linear_top);
        uint8_t exit = between(sim, 1, node->info.n_ports);
        exit = exit != sim_lft_get(node, lid) ? exit : MAD_LFT_NO_ROUTE;
        sim_lft_set(node, lid, exit);
        error_format(what, "made %s send LID %u to port %u", node->name, lid, exit);
    }
    return node != NULL;
}

static bool alter_pkey(struct sim *sim, struct error *what)
{
    struct sim_port *port = pick_port(sim, is_spare_host_port);
    if (port != NULL) {
        /* Low indices are the ones in use. */
        unsigned index = between(sim, 0, MIN(port->n_pkeys - 1, 3));
        port->pkeys[index] = port->pkeys[index] != 0 ? 0 : between(sim, 0x8001, 0xFFFE);
        error_format(what, "altered P_Key number %u of " PORT_FMT, index, PORT_ARGS(port));
    }
    return port != NULL;
}

unsigned sim_random_fault(struct sim *sim, unsigned kinds, struct error *what)
{
    /* In the order of enum sim_fault. */
    static bool (*const faults[])(struct sim *, struct error *) = {
        cut,   restore, flap,           reboot_switch, reboot_host, split,
        noise, mute,    duplicate_guid, alter_route,   alter_pkey,
    };
    _Static_assert((1 << ARRAY_SIZE(faults)) - 1 == SIM_FAULT_ANY, "a fault is missing");
    for (kinds &= SIM_FAULT_ANY; kinds != 0;) {
        unsigned kind = rng_below(&sim->fault_rng, ARRAY_SIZE(faults));
        if (kinds >> kind & 1 && faults[kind](sim, what)) {
            return 1U << kind;
        }
        kinds &= ~(1U << kind);
    }
    error_format(what, "nothing to break");
    return 0;
}

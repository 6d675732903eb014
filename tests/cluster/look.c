#include "cluster/look.h"

#include "view/reports.h"

struct world *look_boot(const char *fabric)
{
    struct world *world =
        world_new(&(struct world_options){.seed = 1, .fabric = fabric, .uniform = true});
    world_start_all(world);
    assert_settles(world, 10);
    world_run(world, US_PER_S);
    world->counts = (struct world_counts){0};
    return world;
}

uint64_t look_lids(const struct world *world)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        digest = rng_mix(digest + sim_end_port_at(world->sim, i)->info.lid);
    }
    return digest;
}

uint64_t look_routes(const struct world *world)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < sim_node_count(world->sim); i++) {
        const struct sim_node *node = sim_node_at(world->sim, i);
        for (unsigned lid = 1; sim_is_switch(node) && lid <= node->switch_info.linear_top; lid++) {
            digest = rng_mix(digest + sim_lft_get(node, lid));
        }
    }
    return digest;
}

struct sim_node *look_node(const struct world *world, const char *name)
{
    struct sim_node *node = sim_find(world->sim, name);
    assert_non_null(node);
    return node;
}

struct sim_port *look_host(const struct world *world, const char *name)
{
    return sim_home_port(look_node(world, name));
}

struct sim_port *look_trunk(const struct world *world, const char *name, unsigned n)
{
    struct sim_node *node = look_node(world, name);
    unsigned i = 1;
    while (node->ports[i].peer == NULL || !sim_is_switch(node->ports[i].peer->node) || n-- > 0) {
        assert_in_range(++i, 1, node->info.n_ports);
    }
    return &node->ports[i];
}

size_t look_routes_through(const struct sim_port *port)
{
    const struct sim *sim = port->node->sim;
    size_t count = 0;
    for (size_t i = 0; i < sim_end_port_count(sim); i++) {
        const struct sim_port *end = sim_end_port_at(sim, i);
        count += end->number != 0 && sim_lft_get(port->node, end->info.lid) == port->number;
    }
    return count;
}

struct machine *look_other(struct machine *machine)
{
    struct machine *other = machine;
    do {
        other = &machine->world->machines[(other->number + 1) % machine->world->n_machines];
    } while (other->member == NULL && other != machine);
    assert_ptr_not_equal(other, machine);
    return other;
}

size_t look_count_masters(const struct world *world)
{
    size_t count = 0;
    for (int i = 0; i < world->n_machines; i++) {
        const struct member *node = world->machines[i].member;
        count += node != NULL && member_sm_status(node).info.state == MAD_SM_MASTER;
    }
    return count;
}

bool look_has_alarm(const struct machine *machine, const char *kind, const char *words)
{
    json_t *status = member_status(machine->member);
    status_add_state(status, member_state(machine->member));
    bool found = false;
    size_t index;
    json_t *alarm;
    json_array_foreach (json_object_get(status, "alarms"), index, alarm) {
        found |= strcmp(json_string_value(json_object_get(alarm, "kind")), kind) == 0 &&
                 strstr(json_string_value(json_object_get(alarm, "text")), words) != NULL;
    }
    json_decref(status);
    return found;
}

void look_order(struct machine *machine, json_t *request)
{
    struct error error;
    json_decref(world_call(machine, request, &error));
    assert_string_equal(error.text, "");
}

/* What becomes of hosts' joins when the master or a switch is lost. `cluster_joins FABRIC` runs the
 * storm of joins on another fabric, such as tree3:24. */
#include <stdio.h>
#include <stdlib.h>

#include "cluster/look.h"
#include "cluster/registrar.h"
#include "fabric/registry.h"
#include "sim/hosts.h"

enum { N_SENDERS = 8, FEW = 7 }; /* One host in FEW is in a further group. */

struct host {
    struct sim_port *port;
    uint16_t mlids[SIM_HOST_GROUPS]; /* As the first master confirmed them. */
    struct registrar registrar;
};

static struct host *find_hosts(const struct world *world, size_t *count)
{
    struct host *hosts = xcalloc(sim_node_count(world->sim), sizeof(*hosts));
    *count = 0;
    for (size_t i = 0; i < sim_node_count(world->sim); i++) {
        const struct sim_node *node = sim_node_at(world->sim, i);
        if (!sim_is_switch(node)) {
            hosts[(*count)++].port = sim_home_port(node);
        }
    }
    return hosts;
}

static size_t count_confirmed(const struct world *world)
{
    struct sim_host_report report;
    sim_hosts_report(world->sim, &report);
    return report.joins.answered;
}

static void assert_holds(const struct fabric *state, const struct host *host, uint16_t mlid)
{
    bool found = false;
    TABLE_FOREACH (struct fabric_group, group, state->groups) {
        found |= group->mlid == mlid && fabric_membership(state, group, host->port->guid) != NULL;
    }
    assert_true(found);
}

static void count_copy(void *ctx, struct sim_port *port)
{
    ((unsigned *)ctx)[port->node->index]++;
}

/* Each 'stride'th host but the sender gets one copy, and no other node gets any. */
static void assert_reaches(const struct world *world, const struct host *hosts, size_t count,
                           size_t stride, uint16_t mlid)
{
    size_t n_nodes = sim_node_count(world->sim);
    for (size_t n = 0; n < N_SENDERS; n++) {
        size_t sender = n * count / N_SENDERS / stride * stride;
        unsigned *copies = xcalloc(n_nodes, sizeof(*copies));
        unsigned *expected = xcalloc(n_nodes, sizeof(*expected));
        for (size_t i = 0; i < count; i += stride) {
            expected[hosts[i].port->node->index] = i != sender;
        }
        assert_true(sim_multicast(hosts[sender].port, mlid, count_copy, copies));
        assert_memory_equal(copies, expected, n_nodes * sizeof(*copies));
        free(copies);
        free(expected);
    }
}

static void no_confirmed_join_is_lost_and_multicast_reaches_exactly_the_members(void **state)
{
    struct world *world = world_new(
        &(struct world_options){.seed = 1, .fabric = *state, .uniform = true, .quiet_hosts = true});
    world_start_all(world);
    assert_settles(world, 60);
    size_t count;
    struct host *hosts = find_hosts(world, &count);
    for (size_t i = 0; i < count; i += FEW) {
        registrar_init(&hosts[i].registrar, world, hosts[i].port);
        registrar_add(&hosts[i].registrar, REGISTER_GROUP);
    }
    world_run(world, US_PER_S);

    uint64_t deadline_us = world_now_us(world) + 10 * US_PER_S;
    sim_hosts_start(world->sim, NEVER);
    world->has_hosts = true;
    while (count_confirmed(world) < count * SIM_HOST_GROUPS / 3) {
        assert_true(world_now_us(world) < deadline_us);
        world_run(world, 10);
    }
    world_crash(world_master(world), false);
    world_run(world, 10 * US_PER_MS); /* For the answers that are on their way. */
    size_t confirmed = count_confirmed(world);
    assert_true(confirmed < count * SIM_HOST_GROUPS);
    printf("The master died with %zu of %zu joins confirmed.\n", confirmed,
           count * SIM_HOST_GROUPS);
    for (size_t i = 0; i < count * SIM_HOST_GROUPS; i++) {
        hosts[i % count].mlids[i / count] = sim_host_mlid(hosts[i % count].port, i / count);
    }

    /* The successor is looked at before any host can join again, which would hide a loss. */
    while (world_master(world) == NULL) {
        assert_true(world_now_us(world) < deadline_us);
        world_run(world, 10);
    }
    const struct fabric *held = member_state(world_master(world)->member);
    size_t checked = 0;
    for (size_t i = 0; i < count * SIM_HOST_GROUPS; i++) {
        if (hosts[i % count].mlids[i / count] != 0) {
            assert_holds(held, &hosts[i % count], hosts[i % count].mlids[i / count]);
            checked++;
        }
    }
    assert_int_equal(checked, confirmed);

    assert_settles(world, 60);
    TABLE_FOREACH (struct fabric_group, group, member_state(world_master(world)->member)->groups) {
        bool has_all = group->mlid == sim_host_mlid(hosts[0].port, 0) ||
                       group->mlid == sim_host_mlid(hosts[0].port, 1);
        assert_reaches(world, hosts, count, has_all ? 1 : FEW, group->mlid);
    }
    assert_int_equal(table_count(member_state(world_master(world)->member)->groups), 3);
    world_free(world);
    free(hosts);
}

static size_t count_joins(struct world *world)
{
    return table_count(member_state(world_master(world)->member)->memberships);
}

/* Their own links stay up, so only the manager can tell them that their joins are gone. */
static void hosts_that_are_cut_off_keep_their_joins_a_while_and_then_join_again(void **state)
{
    (void)state;
    struct world *world = world_new(
        &(struct world_options){.seed = 1, .fabric = "tree2:4", .n_machines = 1, .uniform = true});
    world_start_all(world);
    assert_settles(world, 10);
    struct sim_port *trunks[] = {look_trunk(world, "leaf2", 0), look_trunk(world, "leaf2", 1)};
    sim_cut(trunks[0]);
    sim_cut(trunks[1]);
    world_run(world, 30 * US_PER_S);
    assert_int_equal(count_joins(world), 8 * SIM_HOST_GROUPS);
    world_run(world, 10 * 60 * US_PER_S);
    assert_int_equal(count_joins(world), 6 * SIM_HOST_GROUPS);
    sim_restore(trunks[0]);
    sim_restore(trunks[1]);
    assert_settles(world, 30);
    assert_int_equal(count_joins(world), 8 * SIM_HOST_GROUPS);
    world_free(world);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(
            no_confirmed_join_is_lost_and_multicast_reaches_exactly_the_members,
            argc > 1 ? argv[1] : "tree3:8"),
        cmocka_unit_test(hosts_that_are_cut_off_keep_their_joins_a_while_and_then_join_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A fabric that came with partitions keeps them, until the cluster is given a policy. */
#include "cluster/look.h"

enum { LIMITED = 0x7FFF, FULL = 0xFFFF, SECRET = 0x8123, SLOT = 3 };

static struct world *boot_partitioned(void)
{
    struct world *world =
        world_new(&(struct world_options){.seed = 1, .fabric = "tree2:4", .uniform = true});
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        sim_end_port_at(world->sim, i)->pkeys[0] = LIMITED;
    }
    look_host(world, "host00001")->pkeys[SLOT] = SECRET;
    look_host(world, "host00003")->pkeys[0] = SECRET;
    look_host(world, "host00003")->pkeys[SLOT] = LIMITED;
    look_host(world, "host00007")->pkeys[0] = FULL;
    sim_cut(look_host(world, "host00007"));
    world_start_all(world);
    assert_settles(world, 5);
    return world;
}

static void tables_are_kept_and_only_members_become_full(void **state)
{
    (void)state;
    struct world *world = boot_partitioned();
    assert_int_equal(sim_can_talk(look_host(world, "host00001"), look_host(world, "host00003")),
                     SECRET & LIMITED);
    assert_int_equal(sim_can_talk(look_host(world, "host00001"), look_host(world, "host00004")), 0);
    for (int i = 0; i < world->n_machines; i++) {
        assert_int_equal(world->machines[i].port->pkeys[0], FULL);
    }
    assert_true(fabric_subnet(member_state(world->machines[1].member))->partitioned);
    world_free(world);
}

static void a_new_port_is_a_limited_member_of_the_default_partition_only(void **state)
{
    (void)state;
    struct world *world = boot_partitioned();
    struct sim_port *new = look_host(world, "host00007");
    new->pkeys[1] = SECRET;
    sim_restore(new);
    assert_settles(world, 5);
    assert_int_equal(new->pkeys[0], LIMITED);
    assert_int_equal(new->pkeys[1], 0);
    assert_true(new->peer->info.enforce_inbound &&new->peer->info.enforce_outbound);
    world_free(world);
}

/* A host's first IPoIB interface has the key at index 0. */
static void a_key_at_index_0_outlasts_the_first_edit_and_a_reboot(void **state)
{
    (void)state;
    struct world *world = boot_partitioned();
    look_order(world_master(world),
               json_pack("{s:s, s:s}", "command", "partition create", "partition", "other"));
    sim_reboot(look_node(world, "host00003"), US_PER_S);
    world_run(world, 3 * US_PER_S);
    assert_settles(world, 5);
    assert_int_equal(look_host(world, "host00003")->pkeys[0], SECRET);
    assert_int_equal(look_host(world, "host00001")->pkeys[SLOT], SECRET);
    world_free(world);
}

static bool is_not_full(void *ctx, const struct sim_port *port, uint16_t key)
{
    return port != ctx || key != FULL;
}

/* A host comes back from a reboot as a full member, and must never be Active as one. */
static void a_host_that_reboots_at_any_moment_gets_its_table_back_before_it_is_active(void **state)
{
    (void)state;
    struct world *world = boot_partitioned();
    struct sim_port *host = look_host(world, "host00001");
    world->promises->may_hold = is_not_full;
    world->promises->ctx = host;
    for (uint64_t delay_us = 0; delay_us < 12000; delay_us += 61) {
        sim_reboot(host->node, 0);
        world_run(world, delay_us);
        sim_reboot(host->node, 0);
        assert_settles(world, 5);
        assert_int_equal(host->pkeys[0], LIMITED);
        assert_int_equal(host->pkeys[SLOT], SECRET);
        world_run(world, 31 * US_PER_S); /* So that this is not taken for flapping. */
    }
    world_free(world);
}

static void keys_that_a_degraded_master_kept_from_a_port_return_with_the_quorum(void **state)
{
    (void)state;
    struct world *world = boot_partitioned();
    struct sim_port *host = look_host(world, "host00001");
    struct machine *master = world_master(world);
    world_crash(look_other(master), true);
    world_crash(master, true);
    sim_reboot(host->node, 10 * US_PER_S);
    world_run(world, 20 * US_PER_S);
    assert_int_equal(host->info.state, MAD_PORT_ACTIVE);
    assert_int_equal(host->pkeys[SLOT], 0);
    world_start_all(world);
    world_run(world, 5 * US_PER_S);
    assert_settles(world, 5);
    assert_int_equal(host->pkeys[SLOT], SECRET);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_are_kept_and_only_members_become_full),
        cmocka_unit_test(a_new_port_is_a_limited_member_of_the_default_partition_only),
        cmocka_unit_test(a_key_at_index_0_outlasts_the_first_edit_and_a_reboot),
        cmocka_unit_test(a_host_that_reboots_at_any_moment_gets_its_table_back_before_it_is_active),
        cmocka_unit_test(keys_that_a_degraded_master_kept_from_a_port_return_with_the_quorum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

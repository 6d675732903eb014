/* The M_Key: given, changed and removed on a running fabric, whoever dies meanwhile. */
#include "cluster/look.h"

#define FIRST_KEY UINT64_C(0x1111222233334444)
#define SECOND_KEY UINT64_C(0xF555666677778888)

static json_t *set_key(uint64_t key, int protection, int lease_s)
{
    return json_pack("{s:s, s:I, s:i, s:i}", "command", "keys set", "m_key", (json_int_t)key,
                     "protection", protection, "lease", lease_s);
}

static void assert_keys(const struct world *world, uint64_t key, unsigned protection)
{
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        const struct sim_port *port = sim_end_port_at(world->sim, i);
        assert_int_equal(port->info.m_key, key);
        assert_int_equal(port->info.m_key_protection, protection);
    }
}

static void a_key_is_given_outlives_reboots_and_a_failover_and_is_removed(void **state)
{
    (void)state;
    for (int level = 0; level <= 3; level++) {
        struct world *world = look_boot("tree2:4");
        look_order(&world->machines[1], set_key(FIRST_KEY, level, 0));
        assert_settles(world, 5);
        assert_keys(world, FIRST_KEY, level);
        uint64_t violations = sim_counters(world->sim)->bad_m_key;
        sim_reboot(look_node(world, "leaf3"), 0);
        sim_reboot(look_node(world, "host00001"), 0);
        world_crash(world_master(world), true);
        assert_settles(world, 5);
        world_run(world, 70 * US_PER_S);
        assert_keys(world, FIRST_KEY, level);
        assert_int_equal(sim_counters(world->sim)->bad_m_key, violations);
        look_order(world_master(world), set_key(0, 0, 0));
        assert_settles(world, 5);
        assert_keys(world, 0, 0);
        world_free(world);
    }
}

static void the_master_may_die_at_any_step_of_a_change_of_key(void **state)
{
    (void)state;
    for (unsigned step = 1; step <= 16; step++) {
        struct world *world = look_boot("tree2:4");
        struct machine *old = world_master(world);
        look_order(old, set_key(FIRST_KEY, 2, 0));
        assert_settles(world, 5);
        world_set_fuse(old, step, 0);
        struct error error;
        json_decref(world_call(look_other(old), set_key(SECOND_KEY, 2, 0), &error));
        world_run(world, 10 * US_PER_S);
        assert_settles(world, 20);
        assert_keys(world, SECOND_KEY, 2);
        world_free(world);
    }
}

static void a_key_that_the_fabric_has_is_used_and_given_back_after_a_reboot(void **state)
{
    (void)state;
    for (int level = 0; level <= 2; level++) {
        struct world *world = world_new(&(struct world_options){.seed = 1, .fabric = "tree2:4"});
        for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
            sim_end_port_at(world->sim, i)->info.m_key = FIRST_KEY;
            sim_end_port_at(world->sim, i)->info.m_key_protection = level;
        }
        for (int i = 0; i < world->n_machines; i++) {
            world->machines[i].config.m_key = level > 0 ? FIRST_KEY : 0; /* Level 0 shows it. */
        }
        world_start_all(world);
        assert_settles(world, 30);
        assert_keys(world, FIRST_KEY, level);
        sim_reboot(look_node(world, "leaf3"), 0);
        sim_reboot(look_node(world, "host00001"), 0);
        assert_settles(world, 30);
        assert_keys(world, FIRST_KEY, level);
        world_free(world);
    }
}

static void a_wrong_key_does_not_let_the_lease_run_out(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    look_order(world_master(world), set_key(FIRST_KEY, 2, 12));
    assert_settles(world, 5);
    world->counts = (struct world_counts){0};
    world_run(world, 12 * US_PER_S);
    assert_true(world->counts.gets[UMAD_SM_ATTR_PORT_INFO] >= 2 * sim_end_port_count(world->sim));
    world_free(world);
}

static void protection_without_a_key_is_refused_and_no_key_is_ever_shown(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct machine *master = world_master(world);
    struct error error;
    assert_null(world_call(master, set_key(0, 2, 0), &error));
    assert_non_null(strstr(error.text, "need an M_Key"));
    json_t *result = world_call(master, set_key(FIRST_KEY, 2, 0), &error);
    json_object_set_new(result, "status", member_status(master->member));
    char text[8192] = "";
    assert_in_range(json_dumpb(result, text, sizeof(text) - 1, 0), 1, sizeof(text) - 1);
    assert_null(strstr(text, "1111222233334444"));
    assert_null(strstr(text, "1229801703532086340"));
    json_decref(result);
    world_free(world);
}

static void a_key_that_few_ports_have_is_given_to_no_other(void **state)
{
    (void)state;
    struct world *world = world_new(&(struct world_options){.seed = 1, .fabric = "tree2:4"});
    struct sim_port *stray = look_host(world, "host00003");
    stray->info.m_key = FIRST_KEY;
    world_start_all(world);
    assert_settles(world, 30);
    assert_int_equal(stray->info.m_key, FIRST_KEY);
    stray->info.m_key = 0;
    assert_keys(world, 0, 0);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_given_outlives_reboots_and_a_failover_and_is_removed),
        cmocka_unit_test(the_master_may_die_at_any_step_of_a_change_of_key),
        cmocka_unit_test(a_key_that_the_fabric_has_is_used_and_given_back_after_a_reboot),
        cmocka_unit_test(a_wrong_key_does_not_let_the_lease_run_out),
        cmocka_unit_test(protection_without_a_key_is_refused_and_no_key_is_ever_shown),
        cmocka_unit_test(a_key_that_few_ports_have_is_given_to_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

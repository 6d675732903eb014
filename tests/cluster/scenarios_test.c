/*
 * What the storm has found. A seed does something else whenever the storm gains a fault, so each
 * one that failed is written out here.
 */
#include "cluster/look.h"

static void a_new_cluster_that_meets_a_mute_switch_waits_for_an_operator(void **state)
{
    (void)state;
    struct world *world = world_new(&(struct world_options){.seed = 1, .fabric = "tree2:4"});
    for (int i = 0; i < world->n_machines; i++) {
        sim_mute(world->machines[i].port->peer->node, true);
    }
    world_start_all(world);
    world_run(world, 5 * US_PER_S);
    assert_int_equal(fabric_orders(member_state(world->machines[0].member))->mode, FABRIC_SHADOW);
    assert_int_equal(sim_counters(world->sim)->sets, 0);
    sim_heal(world->sim);
    look_order(&world->machines[0], json_pack("{s:s, s:b}", "command", "takeover", "force", true));
    assert_settles(world, 30);
    world_free(world);
}

static void ignore(void *ctx, const struct mad_packet *packet)
{
    (void)ctx, (void)packet;
}

/* Does to the port what a predecessor's late Set would. */
static void activate(struct sim_port *port)
{
    uint8_t bytes[MAD_SIZE];
    struct mad_port_info info = port->info;
    struct mad_smp smp = {.base_version = 1,
                          .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                          .class_version = 1,
                          .method = UMAD_METHOD_SET,
                          .attribute = UMAD_SM_ATTR_PORT_INFO,
                          .modifier = port->number,
                          .m_key = info.m_key,
                          .dr_slid = MAD_LID_PERMISSIVE,
                          .dr_dlid = MAD_LID_PERMISSIVE};
    info.state = MAD_PORT_ACTIVE;
    info.physical_state = 0;
    mad_port_info_encode(&info, smp.data);
    mad_smp_encode(&smp, bytes);
    sim_client_send(
        sim_client_attach(port, ignore, NULL),
        &(struct mad_packet){
            .peer.lid = MAD_LID_PERMISSIVE, .bytes = bytes, .size = MAD_SIZE, .timeout_ms = 100},
        0);
}

static void a_host_that_a_late_set_makes_active_learns_of_the_new_master(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *host = look_host(world, "host00007");
    sim_reboot(host->node, US_PER_MS);
    for (int us = 0; host->info.state != MAD_PORT_ARMED || host->peer->info.state != MAD_PORT_ARMED;
         us++) {
        assert_in_range(us, 0, US_PER_S);
        world_run(world, 1);
    }
    world_crash(world_master(world), true);
    world->counts = (struct world_counts){0};
    for (int us = 0; world->counts.sets[UMAD_SM_ATTR_PORT_INFO] == 0; us++) {
        assert_in_range(us, 0, US_PER_S);
        world_run(world, 1);
    }
    assert_int_equal(host->info.state, MAD_PORT_ARMED);
    activate(host);
    assert_settles(world, 5);
    world_free(world);
}

static void a_member_that_starts_before_it_is_added_is_not_dismissed(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct machine *new = world_add_machine(world);
    struct error error;
    world_start(new);
    world_run(world, US_PER_S / 2);
    assert_true(world_change_members(world_master(world), MEMBER_ADD, new, &error));
    assert_settles(world, 5);
    assert_non_null(new->member);
    world_free(world);
}

static void a_removed_member_that_still_runs_is_not_handed_the_fabric(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct machine *old = &world->machines[0], *heir = &world->machines[1];
    struct error error;
    assert_true(world_master(world) == heir || world_hand_over(old, heir, &error));
    assert_settles(world, 5);
    world_isolate(old, true);
    assert_true(world_change_members(heir, MEMBER_REMOVE, old, &error));
    look_order(heir, json_pack("{s:s}", "command", "rescan"));
    for (int ms = 0; ms < 15000; ms += 10) {
        world_run(world, 10 * US_PER_MS);
        assert_int_equal(member_sm_status(heir->member).stage, SM_MASTER);
    }
    assert_int_equal(table_count(member_state(heir->member)->members), 2);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_cluster_that_meets_a_mute_switch_waits_for_an_operator),
        cmocka_unit_test(a_host_that_a_late_set_makes_active_learns_of_the_new_master),
        cmocka_unit_test(a_member_that_starts_before_it_is_added_is_not_dismissed),
        cmocka_unit_test(a_removed_member_that_still_runs_is_not_handed_the_fabric),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A cabling plan on a running cluster: its history, and cables that it keeps out of service. */
#include "cluster/look.h"
#include "exchange/cabling.h"
#include "fabric/events.h"

static const struct fabric *state_of(struct world *world)
{
    return member_state(world_master(world)->member);
}

static void order(struct world *world, const char *command, const char *choice)
{
    look_order(look_other(world_master(world)),
               json_pack("{s:s, s:s*}", "command", command, "choice", choice));
    world_run(world, US_PER_S);
}

static void plan_as_it_is(struct world *world)
{
    struct buffer text = {0};
    FILE *out = open_memstream((char **)&text.bytes, &text.size);
    cabling_write(state_of(world), out);
    fclose(out);
    look_order(world_master(world),
               json_pack("{s:s, s:{s:s, s:o}}", "command", "cabling apply", "file", "name", "plan",
                         "bytes", json_of_bytes(&text)));
    buffer_close(&text);
}

/* Fails unless the doctor's findings about cables are just one with those words, or none. */
static void assert_finding(struct world *world, const char *words)
{
    struct error error;
    size_t count = 0;
    json_t *result = world_call(look_other(world_master(world)),
                                json_pack("{s:s}", "command", "doctor"), &error);
    JSON_FOREACH (finding, result, "findings") {
        if (json_object_get(finding, "guid") != NULL &&
            (count++ > 0 || words == NULL || !strstr(json_text_at(finding, "text"), words))) {
            fail_msg("the doctor says: %s", json_text_at(finding, "text"));
        }
    }
    assert_int_equal(count, words != NULL);
    json_decref(result);
}

static void swap(struct world *world, struct sim_port *a, struct sim_port *b)
{
    struct sim_port *x = a->peer, *y = b->peer;
    sim_cut(a);
    sim_cut(b);
    world_run(world, US_PER_S);
    sim_connect(a, y);
    sim_connect(b, x);
    world_run(world, 2 * US_PER_S);
}

static void swapped_hosts_stay_out_of_service_until_they_or_the_plan_change(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    struct sim_port *a = look_host(world, "host00001"), *b = look_host(world, "host00030");
    plan_as_it_is(world);
    order(world, "cabling enforce", "on");
    swap(world, a, b);
    assert_finding(world, "are swapped, and out of service");
    world_crash(world_master(world), true);
    world_run(world, 2 * US_PER_S);
    world_start_all(world);
    order(world, "rescan", NULL);
    uint64_t n_events = fabric_orders(state_of(world))->n_events;
    world_run(world, 30 * US_PER_S);
    assert_int_equal(fabric_orders(state_of(world))->n_events, n_events);
    assert_null(state_of(world)->work);
    assert_int_equal(a->info.state, MAD_PORT_INIT);
    assert_int_equal(b->info.state, MAD_PORT_INIT);
    assert_finding(world, "are swapped, and out of service");
    swap(world, a, b);
    assert_settles(world, 1);
    assert_finding(world, NULL);

    swap(world, a, b);
    order(world, "cabling enforce", "off");
    assert_settles(world, 1);
    assert_finding(world, "are swapped");
    order(world, "cabling enforce", "on");
    assert_int_equal(a->info.state, MAD_PORT_ACTIVE);
    plan_as_it_is(world);
    world_run(world, US_PER_S);
    assert_finding(world, NULL);
    swap(world, a, b);
    assert_int_equal(a->info.state, MAD_PORT_INIT);
    order(world, "cabling rollback", NULL);
    assert_settles(world, 1);
    assert_finding(world, NULL);
    world_free(world);
}

static void swapped_trunks_stay_out_of_service_unless_a_member_needs_them(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    struct sim_port *a = look_trunk(world, "leaf6", 0), *b = look_trunk(world, "leaf7", 1);
    plan_as_it_is(world);
    order(world, "cabling enforce", "on");
    swap(world, a, b);
    world_run(world, 20 * US_PER_S);
    assert_finding(world, "are swapped, and out of service");
    assert_int_equal(a->info.state, MAD_PORT_INIT);
    assert_int_equal(b->peer->info.state, MAD_PORT_INIT);
    assert_null(state_of(world)->work);
    assert_int_not_equal(sim_can_talk(look_host(world, "host00024"), look_host(world, "host00031")),
                         0);
    swap(world, a, b);
    assert_settles(world, 1);

    struct sim_node *leaf = look_other(world_master(world))->port->peer->node;
    swap(world, &leaf->ports[5], &leaf->ports[6]);
    swap(world, &leaf->ports[7], &leaf->ports[8]);
    assert_settles(world, 25);
    world_free(world);
}

static void enforcement_never_holds_a_planned_cable(void **state)
{
    (void)state;
    struct world *world = look_boot("tree3:4");
    struct error what;
    plan_as_it_is(world);
    order(world, "cabling enforce", "on");
    for (int round = 0; round < 8; round++) {
        for (int i = 0; i < 4; i++) {
            sim_random_fault(world->sim,
                             SIM_FAULT_CUT | SIM_FAULT_RESTORE | SIM_FAULT_REBOOT_SWITCH |
                                 SIM_FAULT_REBOOT_HOST | SIM_FAULT_SPLIT | SIM_FAULT_NOISE,
                             &what);
            world_run(world, US_PER_S);
        }
        sim_heal(world->sim);
        world_run(world, 31 * US_PER_S); /* So that no link counts as flapping. */
        assert_settles(world, 30);
    }
    TABLE_FOREACH (struct fabric_event, event, state_of(world)->events) {
        assert_string_not_equal(event->kind, "cabling");
    }
    world_free(world);
}

static void a_dead_switch_is_still_one_finding_with_a_plan(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    plan_as_it_is(world);
    sim_reboot(look_node(world, "leaf6"), NEVER);
    world_run(world, 2 * US_PER_S);
    assert_finding(world, "switch_down");
    order(world, "forget-links", NULL);
    assert_finding(world, "leaf6 is missing, with its 8 planned cables");
    order(world, "cabling clear", NULL);
    assert_finding(world, NULL);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(swapped_hosts_stay_out_of_service_until_they_or_the_plan_change),
        cmocka_unit_test(swapped_trunks_stay_out_of_service_unless_a_member_needs_them),
        cmocka_unit_test(enforcement_never_holds_a_planned_cable),
        cmocka_unit_test(a_dead_switch_is_still_one_finding_with_a_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

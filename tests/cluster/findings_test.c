/* One cause gives one finding, one alarm and a few events. */
#include "cluster/look.h"
#include "sim/hosts.h"

static json_t *ask(struct machine *machine, json_t *request)
{
    struct error error;
    json_t *result = world_call(machine, request, &error);
    assert_string_equal(error.text, "");
    return result;
}

/* Fails unless a standby's doctor has just that finding beside the lack of a backup, or none. */
static void assert_finding(struct world *world, const char *words)
{
    json_t *result = ask(look_other(world_master(world)), json_pack("{s:s}", "command", "doctor"));
    size_t count = 0;
    JSON_FOREACH (finding, result, "findings") {
        const char *text = json_text_at(finding, "text");
        if (strcmp(json_text_at(finding, "kind"), "no_backup") == 0) {
            continue;
        }
        if (words == NULL || strstr(text, words) == NULL || count++ > 0) {
            fail_msg("the doctor says: %s", text);
        }
        assert_true(json_object_get(finding, "alarm") == NULL ||
                    json_integer_at(finding, "since") > 0);
    }
    assert_int_equal(count, words != NULL);
    json_decref(result);
}

static json_int_t count_events(struct world *world, const char *kind, const char *filter)
{
    json_t *result = ask(world_master(world), json_pack("{s:s, s:[s, s*]}", "command", "events",
                                                        "filters", kind, filter));
    json_int_t count = json_integer_at(result, "total");
    json_decref(result);
    return count;
}

static uint64_t n_events(struct world *world)
{
    return fabric_orders(member_state(world_master(world)->member))->n_events;
}

static void a_dead_switch_is_one_finding_until_it_is_back_or_forgotten(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    struct sim_node *leaf = look_node(world, "leaf6");
    uint64_t before = n_events(world);
    sim_reboot(leaf, 60 * US_PER_S);
    world_run(world, 2 * US_PER_S);
    assert_finding(world, "(leaf6) is down, and has taken 8 cables and 4 hosts with it");
    assert_int_equal(count_events(world, "kind=switch", "host00025"), 1);
    assert_int_equal(count_events(world, "kind=switch", "host00001"), 0);
    world_crash(world_master(world), true);
    world_run(world, 2 * US_PER_S);
    world_start_all(world);
    world_run(world, 10 * US_PER_S);
    assert_finding(world, "switch_down");

    /* Two of its cables are slow to train. */
    sim_cut(&leaf->ports[1]);
    sim_cut(&leaf->ports[8]);
    world_run(world, 60 * US_PER_S);
    sim_restore(&leaf->ports[8]);
    world_run(world, 5 * US_PER_S);
    assert_finding(world, "host00024");
    sim_restore(&leaf->ports[1]);
    assert_settles(world, 5);
    assert_finding(world, NULL);
    assert_int_equal(count_events(world, "kind=switch", NULL), 3);
    assert_in_range(n_events(world) - before, 4, 7);

    sim_flap(&leaf->ports[8], 2 * US_PER_S, 1);
    world_run(world, 5 * US_PER_S);
    assert_int_equal(count_events(world, "kind=link", "leaf6"), 2);

    sim_reboot(look_node(world, "spine1"), NEVER);
    world_run(world, 2 * US_PER_S);
    assert_finding(world, "(spine1) is down, and has taken 8 cables with it");
    look_order(world_master(world), json_pack("{s:s}", "command", "forget-links"));
    world_run(world, US_PER_S);
    assert_finding(world, NULL);
    world_free(world);
}

static void switches_behind_a_dead_one_are_counted_under_it(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    struct sim_node *leaf = look_node(world, "leaf6");
    for (unsigned i = 6; i <= 8; i++) {
        sim_cut(&leaf->ports[i]);
    }
    world_run(world, 2 * US_PER_S);
    look_order(world_master(world), json_pack("{s:s}", "command", "forget-links"));
    sim_reboot(leaf->ports[5].peer->node, NEVER);
    world_run(world, 2 * US_PER_S);
    assert_finding(world, "has taken 12 cables, 4 hosts and 1 more switch with it");
    world_free(world);
}

static void a_mute_switch_is_one_finding(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    static const char *const names[][2] = {{"spine2", "(spine2) does not answer, and has taken 8"},
                                           {"leaf6", "(leaf6) does not answer: its hosts keep"}};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        uint64_t before = n_events(world);
        sim_mute(look_node(world, names[i][0]), true);
        for (int look = 0; look < 3; look++) {
            world_run(world, 21 * US_PER_S);
            assert_finding(world, names[i][1]);
        }
        sim_mute(look_node(world, names[i][0]), false);
        world_run(world, 20 * US_PER_S);
        assert_finding(world, NULL);
        assert_in_range(n_events(world) - before, 1, 5);
    }
    world_free(world);
}

static void a_search_of_events_finds_either_end_of_a_link(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *trunk = look_trunk(world, "leaf1", 0);
    char lid[8];
    sim_cut(trunk);
    assert_settles(world, 5);
    const struct sim_node *ends[] = {trunk->node, trunk->peer->node};
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        snprintf(lid, sizeof(lid), "%u", ends[i]->ports[0].info.lid);
        assert_int_equal(count_events(world, "kind=link", ends[i]->name), 1);
        assert_int_equal(count_events(world, "kind=link", lid), 1);
    }
    assert_int_equal(count_events(world, "kind=link", "leaf2"), 0);
    world_free(world);
}

static void apply_partitions(struct world *world, const char *text)
{
    struct buffer bytes = {.bytes = (uint8_t *)text, .size = strlen(text)};
    look_order(world_master(world),
               json_pack("{s:s, s:{s:s, s:o}, s:b}", "command", "partition apply", "file", "name",
                         "test", "bytes", json_of_bytes(&bytes), "disruptive", true));
}

static void hosts_that_keep_being_refused_their_group_are_one_finding(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    apply_partitions(world, "Default=0x7fff, ipoib, rate=21: ALL=full;");
    sim_hosts_start(world->sim, NEVER);
    world_run(world, 60 * US_PER_S);
    assert_finding(world,
                   "and 7 more keep being refused the IPoIB group of P_Key 0x7fff: the port has");
    apply_partitions(world, "Default=0x7fff, ipoib: ALL=full;");
    world_run(world, 30 * US_PER_S);
    assert_finding(world, NULL);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dead_switch_is_one_finding_until_it_is_back_or_forgotten),
        cmocka_unit_test(switches_behind_a_dead_one_are_counted_under_it),
        cmocka_unit_test(a_mute_switch_is_one_finding),
        cmocka_unit_test(a_search_of_events_finds_either_end_of_a_link),
        cmocka_unit_test(hosts_that_keep_being_refused_their_group_are_one_finding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Whole members whose disks fail them, and members that come and go. */
#include "check.h"
#include "cluster/world.h"

static struct error error;

static struct world *bring_up(int n_machines, unsigned snapshot_entries)
{
    struct world *world = world_new(
        &(struct world_options){.seed = 3, .fabric = "tree2:4", .n_machines = n_machines});
    for (int i = 0; i < n_machines; i++) {
        world->machines[i].config.cluster.snapshot_entries = snapshot_entries;
    }
    world_start_all(world);
    assert_settles(world, 30);
    world_run(world, US_PER_S); /* For the databases. */
    return world;
}

static struct machine *standby(struct world *world)
{
    return &world->machines[(world_master(world)->number + 1) % world->n_machines];
}

static bool has_alarm(const struct machine *machine, const char *kind)
{
    json_t *status = member_status(machine->member), *alarm;
    size_t index;
    bool found = false;
    json_array_foreach (json_object_get(status, "alarms"), index, alarm) {
        found |= strcmp(json_string_value(json_object_get(alarm, "kind")), kind) == 0;
    }
    json_decref(status);
    return found;
}

static void a_damaged_database_or_snapshot_is_rebuilt(void **state)
{
    (void)state;
    struct world *world = bring_up(3, 8);
    struct machine *machine = standby(world);
    world_crash(machine, true);
    world_damage_database(machine);
    assert_true(memory_net_damage_snapshot(world->net, machine->number));
    world_start(machine);
    assert_int_equal(machine->set_aside.count, 2);
    assert_true(has_alarm(machine, "rebuilding"));
    assert_settles(world, 30);
    world_crash(world_master(world), true);
    assert_settles(world, 30);
    assert_false(member_sm_status(world_master(world)->member).degraded);
    world_free(world);
}

static void the_odd_replica_is_rebuilt_even_if_it_leads(void **state)
{
    (void)state;
    for (int leads = 0; leads < 2; leads++) {
        struct world *world = bring_up(3, 0);
        struct machine *odd = standby(world), *master = world_master(world);
        world_crash(odd, true);
        assert_true(world_alter_replica(odd));
        world_start(odd);
        odd->set_aside.has_everything = true; /* As after an earlier rebuild. */
        world_run(world, 3 * US_PER_S);
        assert_true(has_alarm(master, "replicas_differ") && has_alarm(odd, "replicas_differ"));
        assert_true(!leads || world_hand_over(master, odd, &error));
        odd->set_aside.has_everything = false;
        world_run(world, 3 * US_PER_S);
        assert_settles(world, 30);
        for (int i = 0; i < world->n_machines; i++) {
            assert_int_equal(world->machines[i].set_aside.count, &world->machines[i] == odd);
            assert_false(has_alarm(&world->machines[i], "replicas_differ"));
        }
        world_free(world);
    }
}

static void two_that_differ_raise_an_alarm_and_neither_is_rebuilt(void **state)
{
    (void)state;
    struct world *world = bring_up(3, 0);
    struct machine *odd = standby(world), *master = world_master(world);
    world_crash(&world->machines[3 - odd->number - master->number], true);
    world_crash(odd, true);
    assert_true(world_alter_replica(odd));
    world_start(odd);
    world_run(world, 10 * US_PER_S);
    assert_true(has_alarm(master, "replicas_differ"));
    assert_int_equal(odd->set_aside.count + master->set_aside.count, 0);
    world_free(world);
}

static void digests_are_compared_while_changes_never_pause(void **state)
{
    (void)state;
    struct world *world = bring_up(3, 0);
    struct machine *odd = standby(world), *master = world_master(world);
    world_crash(odd, true);
    assert_true(world_alter_replica(odd));
    for (int i = 0; i < 3000 && odd->set_aside.count == 0; i++) {
        json_decref(world_call(master, json_pack("{s:s}", "command", "rescan"), &error));
        if (i == 100) { /* So that it writes its database at other times than the rest. */
            world_start(odd);
        }
        world_run(world, 20 * US_PER_MS);
    }
    assert_int_equal(odd->set_aside.count, 1);
    world_free(world);
}

static void a_master_with_a_full_disk_gives_way(void **state)
{
    (void)state;
    struct world *world = bring_up(3, 0);
    struct machine *full = world_master(world), *other = standby(world);
    world_fill_disk(full, true);
    json_decref(world_call(other, json_pack("{s:s}", "command", "rescan"), &error));
    world_run(world, US_PER_S);
    assert_true(world_master(world) != NULL && world_master(world) != full);
    assert_true(has_alarm(other, "disk_full"));
    world_fill_disk(full, false);
    assert_settles(world, 30);
    world_run(world, US_PER_S);
    assert_false(has_alarm(other, "disk_full"));
    world_free(world);
}

static void the_fabric_is_served_while_every_disk_is_full(void **state)
{
    (void)state;
    struct world *world = bring_up(3, 0);
    for (int full = 1; full >= 0; full--) {
        for (int i = 0; i < world->n_machines; i++) {
            world_fill_disk(&world->machines[i], full);
        }
        (full ? sim_cut : sim_restore)(&sim_find(world->sim, "leaf3")->ports[3]);
        world_run(world, 8 * US_PER_S);
        assert_settles(world, 30);
        assert_int_equal(member_sm_status(world_master(world)->member).degraded, full);
    }
    world_free(world);
}

static void every_member_is_replaced_and_no_table_is_rewritten(void **state)
{
    (void)state;
    struct world *world = bring_up(2, 8);
    world->counts = (struct world_counts){0};
    for (int i = 0; i < 3; i++) {
        struct machine *new = world_add_machine(world);
        assert_true(world_change_members(world_master(world), MEMBER_ADD, new, &error));
        world_start(new);
        assert_settles(world, 30);
    }
    for (int i = 0; i < 2; i++) {
        assert_true(
            world_change_members(&world->machines[4], MEMBER_REMOVE, &world->machines[i], &error));
        world_run(world, US_PER_S);
        assert_true(world->machines[i].removed);
        assert_settles(world, 30);
    }
    assert_int_equal(table_count(member_state(world_master(world)->member)->members), 3);
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
    world_free(world);
}

static void take_outcome(void *arg, const char *failure)
{
    error_format(arg, "%s", failure != NULL ? failure : "done");
}

static void take_result(void *arg, json_t *result, const char *failure)
{
    json_decref(result);
    take_outcome(arg, failure);
}

static void a_request_that_a_link_loses_is_not_waited_for(void **state)
{
    (void)state;
    struct world *world = bring_up(3, 0);
    struct machine *asker = standby(world), *master = world_master(world);
    json_t *request = json_pack("{s:s}", "command", "rescan");
    for (int hands_over = 0; hands_over < 2; hands_over++) {
        struct error outcome = {""};
        world_cut(world, asker->number, master->number, true);
        if (hands_over) {
            world_send_handover(asker, world_name(asker->number), take_result, &outcome);
        } else {
            world_send(asker, request, take_result, &outcome);
        }
        world_run(world, 50 * US_PER_MS);
        world_cut(world, asker->number, master->number, false);
        world_run(world, US_PER_S);
        assert_non_null(strstr(outcome.text, hands_over ? "done" : "link to the leader broke"));
    }
    json_decref(request);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_database_or_snapshot_is_rebuilt),
        cmocka_unit_test(the_odd_replica_is_rebuilt_even_if_it_leads),
        cmocka_unit_test(two_that_differ_raise_an_alarm_and_neither_is_rebuilt),
        cmocka_unit_test(digests_are_compared_while_changes_never_pause),
        cmocka_unit_test(a_master_with_a_full_disk_gives_way),
        cmocka_unit_test(the_fabric_is_served_while_every_disk_is_full),
        cmocka_unit_test(every_member_is_replaced_and_no_table_is_rewritten),
        cmocka_unit_test(a_request_that_a_link_loses_is_not_waited_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

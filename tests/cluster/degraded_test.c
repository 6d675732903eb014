/* The cluster loses its quorum or its view of the fabric, and the fabric still has one master. */
#include "base/log.h"
#include "cluster/look.h"
#include "cluster/registrar.h"
#include "fabric/events.h"

static struct machine *leave_alone(struct world *world)
{
    struct machine *master = world_master(world);
    struct machine *last = look_other(look_other(master));
    world_crash(look_other(master), true);
    world_crash(master, true);
    assert_settles(world, 5);
    assert_true(member_sm_status(last->member).degraded);
    return last;
}

static void the_last_member_reroutes_gives_lids_and_refuses_edits(void **state)
{
    (void)state;
    struct world *world = world_new(&(struct world_options){.seed = 2, .fabric = "tree2:4"});
    struct sim_port *new = look_host(world, "host00003");
    struct error error;
    sim_cut(new);
    world_start_all(world);
    assert_settles(world, 5);
    struct machine *last = leave_alone(world);
    assert_int_equal(member_sm_status(last->member).info.priority, SM_DEFAULT_PRIORITY - 1);
    assert_true(look_has_alarm(last, "degraded_master", "provisional"));
    sim_restore(new);
    sim_cut(look_trunk(world, "leaf1", 0));
    assert_settles(world, 2);
    assert_null(world_call(last, json_pack("{s:s}", "command", "rescan"), &error));
    assert_non_null(strstr(error.text, "no quorum"));

    uint64_t lids = look_lids(world);
    world_start_all(world);
    world_run(world, US_PER_S);
    assert_settles(world, 5);
    assert_false(member_sm_status(world_master(world)->member).degraded);
    assert_int_equal(look_lids(world), lids);
    world_free(world);
}

static size_t count_events(const struct machine *machine, const char *words)
{
    size_t count = 0;
    TABLE_FOREACH (struct fabric_event, event, member_state(machine->member)->events) {
        count += strstr(event->text, words) != NULL;
    }
    return count;
}

static unsigned restart_the_dead(struct world *world)
{
    world_start_all(world);
    world_run(world, US_PER_S);
    assert_settles(world, 10);
    return fabric_master(member_state(world_master(world)->member))->succession;
}

static void a_lost_quorum_is_recorded_once_and_a_restart_of_all_is_none(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct machine *last = leave_alone(world);
    uint64_t took_ms = fabric_takeover_ms(fabric_master(member_state(last->member)));
    struct error words;
    assert_in_range(took_ms, SM_DEGRADE_MS, SM_DEGRADE_MS + 2000);
    assert_int_equal(restart_the_dead(world), FABRIC_RECOVERY);
    error_format(&words, "took over as degraded master in %" PRIu64 " ms", took_ms);
    assert_int_equal(count_events(last, words.text), 1);

    world_crash(world_master(world), true);
    assert_settles(world, 5);
    assert_int_equal(restart_the_dead(world), FABRIC_FAILOVER);
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], true);
    }
    assert_int_equal(restart_the_dead(world), FABRIC_RESTART);
    assert_int_equal(count_events(last, "had no quorum"), 1);
    world_free(world);
}

static void what_hosts_register_with_it_is_committed_when_the_quorum_returns(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct registrar registrar;
    leave_alone(world);
    registrar_init(&registrar, world, look_host(world, "host00001"));
    for (int kind = 0; kind < REGISTER_KINDS; kind++) {
        registrar_add(&registrar, kind);
    }
    world_run(world, US_PER_S);
    assert_int_equal(registrar_count_confirmed(&registrar), REGISTER_KINDS);
    world_start_all(world);
    world_run(world, 3 * US_PER_S);
    assert_settles(world, 5);
    for (int i = 0; i < world->n_machines; i++) {
        assert_int_equal(registrar_count_lost(&registrar, member_state(world->machines[i].member)),
                         0);
    }
    world_free(world);
}

/* In the second run the leader hears of it late, after the host has registered again. */
static void what_hosts_end_with_it_stays_ended_unless_they_register_again(void **state)
{
    (void)state;
    for (int again = 0; again <= 1; again++) {
        struct world *world = look_boot("tree2:4");
        struct registrar registrar;
        registrar_init(&registrar, world, look_host(world, "host00001"));
        for (int kind = 0; kind < REGISTER_KINDS; kind++) {
            registrar_add(&registrar, kind);
        }
        world_run(world, US_PER_S);
        struct machine *last = leave_alone(world);
        registrar_ask_all(&registrar, true);
        world_run(world, US_PER_S);
        assert_int_equal(registrar_count_lost(&registrar, member_state(last->member)),
                         REGISTER_KINDS);
        world_isolate(last, again);
        world_start_all(world);
        world_run(world, 6 * US_PER_S);
        if (again) {
            registrar_ask_all(&registrar, false);
            world_run(world, US_PER_S);
            world_isolate(last, false);
            world_run(world, 3 * US_PER_S);
        }
        assert_settles(world, 5);
        assert_int_equal(registrar_count_lost(&registrar, member_state(last->member)),
                         again ? 0 : REGISTER_KINDS);
        world_free(world);
    }
}

static void a_provisional_lid_gives_way_to_a_committed_one(void **state)
{
    (void)state;
    struct world *world = world_new(&(struct world_options){.seed = 2, .fabric = "tree2:4"});
    struct sim_port *committed = look_host(world, "host00001");
    struct sim_port *provisional = look_host(world, "host00003");
    struct machine *behind = &world->machines[2];
    sim_cut(committed);
    sim_cut(provisional);
    world_start_all(world);
    assert_settles(world, 5);
    world_isolate(behind, true);
    sim_restore(committed);
    assert_settles(world, 2);
    uint16_t lid = committed->info.lid;
    sim_reboot(committed->node, 60 * US_PER_S);
    world_run(world, US_PER_S);
    world_crash(&world->machines[0], true);
    world_crash(&world->machines[1], true);
    sim_restore(provisional);
    assert_settles(world, 10);
    assert_int_equal(provisional->info.lid, lid);

    world_isolate(behind, false);
    world_start_all(world);
    world_run(world, 60 * US_PER_S);
    assert_settles(world, 5);
    assert_int_equal(committed->info.lid, lid);
    world_free(world);
}

static void run_with_one_master_at_most(struct world *world, unsigned seconds)
{
    for (unsigned i = 0; i < seconds * 100; i++) {
        world_run(world, 10 * US_PER_MS);
        assert_in_range(look_count_masters(world), 0, 1);
    }
}

static void members_cut_apart_elect_one_master_on_the_wire(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    for (int i = 0; i < world->n_machines; i++) {
        world_isolate(&world->machines[i], true);
    }
    run_with_one_master_at_most(world, 30);
    assert_settles(world, 1);
    world_crash(world_master(world), false);
    run_with_one_master_at_most(world, 10);
    assert_settles(world, 1);
    world_free(world);
}

static void a_member_that_is_cut_off_stays_standby_while_a_master_answers(void **state)
{
    (void)state;
    for (int way = 0; way < 3; way++) {
        struct world *world = look_boot("tree2:4");
        struct machine *old = world_master(world);
        for (int i = 1; i < 3; i++) {
            world_cut(world, old->number, (old->number + i) % 3, way != 0);
            world_cut(world, (old->number + i) % 3, old->number, way != 1);
        }
        world_run(world, US_PER_S);
        run_with_one_master_at_most(world, 30);
        assert_settles(world, 1);
        assert_false(member_sm_status(world_master(world)->member).degraded);
        assert_int_equal(member_sm_status(old->member).info.state, MAD_SM_STANDBY);
        world_free(world);
    }
}

static void a_degraded_master_yields_to_a_quorum_that_it_cannot_reach(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct machine *last = leave_alone(world);
    world_isolate(last, true);
    world_start_all(world);
    world_run(world, 5 * US_PER_S);
    assert_settles(world, 1);
    assert_ptr_not_equal(world_master(world), last);
    assert_int_equal(look_count_masters(world), 1);
    world_free(world);
}

struct tally {
    unsigned lines, about_link;
};

static void count_line(void *ctx, enum log_level level, const char *module, const char *line)
{
    struct tally *tally = ctx;
    (void)level, (void)module;
    tally->lines++;
    tally->about_link += strstr(line, "our port has no link") != NULL;
}

static void a_port_that_is_down_is_logged_once(void **state)
{
    (void)state;
    for (int n_machines = 1; n_machines <= 3; n_machines += 2) {
        struct world *world = world_new(
            &(struct world_options){.seed = 1, .fabric = "tree2:4", .n_machines = n_machines});
        struct tally tally = {0};
        world_start_all(world);
        assert_settles(world, 5);
        log_set_level(LOG_LEVEL_INFO);
        log_set_sink(count_line, &tally);
        sim_cut(world_master(world)->port);
        world_run(world, 10 * US_PER_S);
        unsigned lines = tally.lines;
        world_run(world, 120 * US_PER_S);
        assert_int_equal(tally.about_link, 1);
        assert_int_equal(tally.lines, lines);
        world_free(world);
    }
}

static void a_master_whose_cable_is_cut_hands_over(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct machine *old = world_master(world);
    sim_cut(old->port);
    world_run(world, 2500 * US_PER_MS);
    assert_non_null(world_master(world));
    assert_ptr_not_equal(world_master(world), old);
    uint64_t term = fabric_master(member_state(old->member))->term;
    world_run(world, 30 * US_PER_S);
    sim_restore(old->port);
    assert_settles(world, 5);
    assert_int_equal(fabric_master(member_state(old->member))->term, term);
    world_free(world);
}

static void each_side_of_a_split_is_managed_and_the_leader_ends_on_the_larger(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    struct machine *old = world_master(world);
    struct sim_port *neighbour = old->port->peer->node->ports[2].peer;
    uint64_t lids = look_lids(world);
    sim_split(old->port->peer->node, 1);
    world_run(world, 15 * US_PER_S);
    sim_reboot(neighbour->node, 0);
    sim_reboot(look_node(world, "host00030"), 0);
    assert_settles(world, 5);
    assert_int_equal(look_count_masters(world), 2);
    assert_true(member_sm_status(old->member).degraded);
    assert_int_equal(neighbour->info.state, MAD_PORT_ACTIVE);

    sim_heal(world->sim);
    world_run(world, 5 * US_PER_S);
    assert_settles(world, 10);
    assert_int_equal(look_count_masters(world), 1);
    assert_int_equal(look_lids(world), lids);
    world_free(world);
}

static void what_a_degraded_master_hides_as_a_split_heals_is_found_at_once(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct machine *apart = look_other(world_master(world));
    struct sim_node *leaf = apart->port->peer->node;
    sim_split(leaf, 1);
    world_run(world, 5 * US_PER_S);
    assert_true(member_sm_status(apart->member).degraded);
    world_pause(world_master(world), 50 * US_PER_MS);
    sim_heal(world->sim);
    assert_settles(world, 5);
    world_free(world);
}

static void a_new_cluster_without_a_quorum_never_writes(void **state)
{
    (void)state;
    struct world *world = world_new(&(struct world_options){.seed = 1, .fabric = "tree2:4"});
    world_start(&world->machines[0]);
    world_run(world, 30 * US_PER_S);
    assert_int_equal(sim_counters(world->sim)->sets, 0);
    world_free(world);
}

static void a_host_without_client_reregister_joins_again_once_its_link_is_reset(void **state)
{
    (void)state;
    struct world *world = world_new(
        &(struct world_options){.seed = 1, .fabric = "tree2:4", .n_machines = 1, .uniform = true});
    struct machine *machine = &world->machines[0];
    struct sim_port *old = look_host(world, "host00003");
    old->info.capabilities &= ~MAD_CAP_CLIENT_REREGISTER;
    world_start(machine);
    assert_settles(world, 5);
    size_t memberships = table_count(member_state(machine->member)->memberships);
    /* To the fabric this is a new manager on the port of the last one. */
    world_crash(machine, true);
    world_wipe(machine);
    world_start(machine);
    world_run(world, US_PER_S);
    assert_int_equal(table_count(member_state(machine->member)->memberships), memberships - 2);
    sim_cut(old);
    sim_restore(old);
    assert_settles(world, 5);
    assert_int_equal(table_count(member_state(machine->member)->memberships), memberships);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_member_reroutes_gives_lids_and_refuses_edits),
        cmocka_unit_test(a_lost_quorum_is_recorded_once_and_a_restart_of_all_is_none),
        cmocka_unit_test(what_hosts_register_with_it_is_committed_when_the_quorum_returns),
        cmocka_unit_test(what_hosts_end_with_it_stays_ended_unless_they_register_again),
        cmocka_unit_test(a_provisional_lid_gives_way_to_a_committed_one),
        cmocka_unit_test(members_cut_apart_elect_one_master_on_the_wire),
        cmocka_unit_test(a_member_that_is_cut_off_stays_standby_while_a_master_answers),
        cmocka_unit_test(a_degraded_master_yields_to_a_quorum_that_it_cannot_reach),
        cmocka_unit_test(a_port_that_is_down_is_logged_once),
        cmocka_unit_test(a_master_whose_cable_is_cut_hands_over),
        cmocka_unit_test(each_side_of_a_split_is_managed_and_the_leader_ends_on_the_larger),
        cmocka_unit_test(what_a_degraded_master_hides_as_a_split_heals_is_found_at_once),
        cmocka_unit_test(a_new_cluster_without_a_quorum_never_writes),
        cmocka_unit_test(a_host_without_client_reregister_joins_again_once_its_link_is_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

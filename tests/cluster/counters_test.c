/* Ports' counters as a cluster reads them, and what it does about cables. */
#include <stdlib.h>
#include <unistd.h>

#include "base/json.h"
#include "cluster/look.h"
#include "counters/poller.h"
#include "fabric/port_rules.h"
#include "mad/performance.h"

enum { PASS_S = POLLER_ERRORS_MS / 1000, TRAFFIC_S = 30, HOUR_S = 3600 };

/* Devices with only the narrow counters, as on ibsim. */
#define NARROW (MAD_PM_CAN_SUM | MAD_PM_HAS_EXTENDED | MAD_PM_HAS_WAIT)

static void run_s(struct world *world, unsigned seconds)
{
    world_run(world, seconds * US_PER_S);
}

static struct world *prepare(const char *fabric, int n_machines)
{
    return world_new(&(struct world_options){.seed = 1,
                                             .fabric = fabric,
                                             .n_machines = n_machines,
                                             .uniform = true,
                                             .quiet_hosts = true});
}

static struct world *start(struct world *world)
{
    world_start_all(world);
    assert_settles(world, 20);
    run_s(world, 5);
    return world;
}

static json_t *ask(struct machine *machine, json_t *request)
{
    struct error error;
    json_t *result = world_call(machine, request, &error);
    if (result == NULL) {
        fail_msg("%s", error.text);
    }
    return result;
}

static json_t *about(const char *command, const struct sim_port *port)
{
    bool of_switch = strstr(command, "drain") != NULL || strstr(command, "port ") != NULL;
    return json_pack("{s:s, s:s, s:i}", "command", command, of_switch ? "switch" : "device",
                     port->node->name, "port", port->number);
}

/* A number of the answer to "counters", at 'key' in the object at 'part'. */
static json_int_t figure(struct machine *machine, const struct sim_port *port, const char *part,
                         const char *key)
{
    json_t *result = ask(machine, about("counters", port));
    json_int_t number = json_integer_at(json_object_get(result, part), key);
    json_decref(result);
    return number;
}

static void set(struct world *world, const char *name, const char *value)
{
    look_order(world_master(world),
               json_pack("{s:s, s:[s, s]}", "command", "settings set", "settings", name, value));
}

static const struct fabric *state_of(struct world *world)
{
    return member_state(world_master(world)->member);
}

static unsigned action_on(struct world *world, const struct sim_port *port)
{
    const struct fabric_verdict *verdict = fabric_verdict(
        state_of(world), fabric_cable(port->node->info.node_guid, port->number,
                                      port->peer->node->info.node_guid, port->peer->number));
    return verdict != NULL ? verdict->action : FABRIC_CLEARED;
}

static void spoil(struct world *world, struct sim_port *port)
{
    sim_worsen(port, 50, 0);
    run_s(world, 5 * PASS_S + 2);
}

static void jump(struct world *world, unsigned seconds)
{
    world->wall_offset_s += seconds;
    look_order(world_master(world), json_pack("{s:s}", "command", "read-counters"));
    run_s(world, 12);
}

static struct machine *poller_of(struct world *world)
{
    json_t *status = member_status(world_master(world)->member);
    const char *name = json_text_at(json_object_get(status, "polling"), "poller");
    struct machine *poller = NULL;
    for (int i = 0; i < world->n_machines; i++) {
        poller = strcmp(name, world_name(i)) == 0 ? &world->machines[i] : poller;
    }
    json_decref(status);
    assert_non_null(poller);
    return poller;
}

static void a_standby_polls_cheaply_and_every_member_answers(void **state)
{
    (void)state;
    struct world *world = start(prepare("tree2:8", 3));
    struct sim_port *port = look_trunk(world, "leaf1", 0);
    assert_ptr_not_equal(poller_of(world), world_master(world));
    set(world, "traffic_interval", "3600");
    run_s(world, TRAFFIC_S + 2);
    uint64_t gets = sim_counters(world->sim)->counter_gets;
    uint64_t applied = fabric_orders(state_of(world))->n_events;
    run_s(world, 4 * PASS_S);
    assert_int_equal(sim_counters(world->sim)->counter_gets - gets, 4 * 12);
    sim_count(port, MAD_SYMBOL_ERRORS, 7);
    run_s(world, PASS_S + 1);
    for (int i = 0; i < world->n_machines; i++) {
        assert_int_equal(figure(&world->machines[i], port, "counters", "symbol_error"), 7);
        assert_int_equal(figure(&world->machines[i], port->peer, "cable", "errors_10min"), 7);
    }
    assert_int_equal(fabric_orders(state_of(world))->n_events, applied);
    assert_null(state_of(world)->verdicts);

    /* The next poller neither counts them again nor forgets them. */
    struct machine *first = poller_of(world);
    world_crash(first, true);
    run_s(world, 10);
    world_start(first);
    run_s(world, 10);
    assert_ptr_not_equal(poller_of(world), first);
    sim_count(port, MAD_SYMBOL_ERRORS, 1);
    run_s(world, PASS_S + 1);
    assert_int_equal(figure(first, port, "cable", "errors_10min"), 8);

    set(world, "port_counters", "off");
    run_s(world, 1);
    gets = sim_counters(world->sim)->counter_gets;
    run_s(world, 2 * PASS_S);
    assert_int_equal(sim_counters(world->sim)->counter_gets, gets);
    world_free(world);
}

static void only_a_full_counter_is_cleared_and_others_clears_add_nothing(void **state)
{
    (void)state;
    struct world *world = prepare("tree2:4", 1);
    struct sim_port *port = look_trunk(world, "leaf1", 0);
    struct machine *machine = &world->machines[0];
    port->node->counter_capabilities = NARROW;
    sim_count(port, MAD_SYMBOL_ERRORS, UINT16_MAX - 1);
    sim_count(port, MAD_RECEIVE_ERRORS, 900);
    start(world);
    assert_int_equal(sim_counters(world->sim)->counter_sets, 0);
    sim_count(port, MAD_SYMBOL_ERRORS, 1);
    run_s(world, 10);
    assert_int_equal(sim_counters(world->sim)->counter_sets, 1);
    assert_int_equal(figure(machine, port, "counters", "symbol_error"), 0);
    assert_int_equal(figure(machine, port, "counters", "receive_errors"), 900);
    sim_clear_counters(port);
    run_s(world, 10);
    assert_int_equal(figure(machine, port, "counters", "receive_errors"), 0);
    assert_int_equal(figure(machine, port, "cable", "errors_day"), 1);
    world_free(world);
}

static void a_counter_that_stays_full_after_a_clear_condemns_nothing(void **state)
{
    (void)state;
    struct world *world = prepare("tree2:4", 1);
    struct sim_port *port = look_trunk(world, "leaf1", 0);
    port->node->counter_capabilities = NARROW;
    port->node->ignores_clears = true;
    sim_count(port, MAD_SYMBOL_ERRORS, UINT16_MAX);
    run_s(start(world), 2 * TRAFFIC_S);
    assert_true(sim_counters(world->sim)->counter_sets >= 3);
    assert_int_equal(figure(&world->machines[0], port, "cable", "errors_day"), 0);
    assert_null(state_of(world)->verdicts);
    world_free(world);
}

/* A cable that fills a counter between any two readings, with or without the switch's sums. */
static void a_switch_with_the_barest_counters_has_its_failing_cable_drained(void **state)
{
    (void)state;
    struct world *world = prepare("tree2:8", 1);
    struct sim_port *bare = look_trunk(world, "leaf1", 0), *narrow = look_trunk(world, "leaf2", 1);
    bare->node->counter_capabilities = bare->peer->node->counter_capabilities = 0;
    narrow->node->counter_capabilities = narrow->peer->node->counter_capabilities = NARROW;
    start(world);
    sim_worsen(bare, 1e6, 0);
    sim_worsen(narrow, 1e6, 0);
    run_s(world, 40);
    assert_int_equal(action_on(world, bare), FABRIC_DRAINED);
    assert_int_equal(action_on(world, narrow), FABRIC_DRAINED);
    assert_int_equal(table_count(state_of(world)->verdicts), 2);
    world_free(world);
}

static void hosts_that_keep_silent_do_not_delay_the_errors_of_switches(void **state)
{
    (void)state;
    struct world *world = prepare("tree2:32", 1);
    struct sim_port *port = look_trunk(world, "leaf1", 7);
    for (size_t i = 0; i < sim_node_count(world->sim); i++) {
        struct sim_node *node = sim_node_at(world->sim, i);
        node->hides_counters = !sim_is_switch(node);
    }
    start(world);
    set(world, "traffic_interval", "10");
    for (unsigned count = 1; count <= 8; count++) {
        sim_count(port, MAD_SYMBOL_ERRORS, 1);
        run_s(world, 10);
        assert_int_equal(figure(&world->machines[0], port, "counters", "symbol_error"), count);
    }
    world_free(world);
}

static void a_port_that_an_operator_switches_off_and_on_has_not_dropped(void **state)
{
    (void)state;
    struct world *world = start(prepare("tree2:8", 1));
    struct sim_port *port = look_trunk(world, "leaf1", 0);
    for (unsigned i = 0; i < 8; i++) {
        look_order(&world->machines[0], about(i % 2 == 0 ? "port disable" : "port enable", port));
        run_s(world, i < 4 ? 1 + 10 * (i % 2) : 20);
    }
    assert_int_equal(figure(&world->machines[0], port, "counters", "link_downed"), 4);
    assert_null(state_of(world)->verdicts);
    sim_flap(port, US_PER_S, 1);
    run_s(world, 15);
    assert_int_equal(figure(&world->machines[0], port, "cable", "drops_day"), 1);
    world_free(world);
}

static void a_full_sum_hides_no_errors(void **state)
{
    (void)state;
    struct world *world = prepare("tree2:4", 1);
    struct sim_port *port = look_trunk(world, "leaf1", 0);
    port->node->counter_capabilities = NARROW;
    sim_count(&port->node->ports[1], MAD_SYMBOL_ERRORS, 40000);
    sim_count(&port->node->ports[2], MAD_SYMBOL_ERRORS, 40000);
    set(start(world), "traffic_interval", "3600");
    run_s(world, TRAFFIC_S);
    sim_count(port, MAD_SYMBOL_ERRORS, 5);
    run_s(world, 10);
    assert_int_equal(figure(&world->machines[0], port, "cable", "errors_10min"), 5);
    world_free(world);
}

static void a_failing_cable_is_drained_and_returns_later_each_time(void **state)
{
    (void)state;
    struct world *world = start(prepare("tree2:8", 1));
    struct sim_port *port = look_trunk(world, "leaf1", 0);
    for (unsigned hours = 1; hours <= 2; hours++) {
        assert_true(look_routes_through(port) > 0);
        spoil(world, port);
        assert_int_equal(look_routes_through(port) + look_routes_through(port->peer), 0);
        assert_true(look_has_alarm(&world->machines[0], ALARM_CABLE_FAILING, "is drained"));
        sim_mend(port);
        run_s(world, 2 * PASS_S);
        jump(world, hours * HOUR_S - 100);
        assert_int_equal(action_on(world, port), FABRIC_DRAINED);
        jump(world, 100);
        assert_false(look_has_alarm(&world->machines[0], ALARM_CABLE_FAILING, ""));
    }
    spoil(world, port);
    sim_mend(port);
    look_order(&world->machines[0], about("mended", port->peer));
    run_s(world, 30);
    assert_true(look_routes_through(port) > 0);
    assert_settles(world, 10);
    world_free(world);
}

static void on_stored_format_1_a_failing_cable_has_an_alarm_and_keeps_its_routes(void **state)
{
    (void)state;
    struct world *world = prepare("tree2:8", 1);
    struct machine *machine = &world->machines[0];
    struct sim_port *port = look_trunk(world, "leaf1", 0);
    struct fabric backup = {0};
    struct error error;
    fabric_edit_upkeep(&backup)->format = 1;
    fabric_edit_subnet(&backup);
    machine->config.restore = &backup;
    spoil(start(world), port);
    assert_true(look_has_alarm(machine, ALARM_CABLE_FAILING, "need stored format 2"));
    assert_true(look_routes_through(port) > 0);
    assert_null(world_call(machine, json_pack("{s:s}", "command", "verdicts"), &error));
    assert_non_null(strstr(error.text, "needs stored format 2"));
    look_order(machine, about("drain", port));
    assert_true(look_has_alarm(machine, ALARM_CABLE_FAILING, "drained by an operator"));
    sim_mend(port);
    run_s(world, 2 * PASS_S);
    jump(world, HOUR_S);
    assert_false(look_has_alarm(machine, ALARM_CABLE_FAILING, ""));
    world_free(world);
    fabric_close(&backup);
}

static void a_time_in_which_nobody_read_the_counters_is_no_clean_spell(void **state)
{
    (void)state;
    struct world *world = start(prepare("tree2:8", 1));
    struct sim_port *port = look_trunk(world, "leaf1", 0);
    sim_worsen(port->peer, 50, 0);
    spoil(world, port);
    /* Each pause has another length, so that some review falls between the first two readings. */
    for (unsigned pause_s = 2; pause_s < 12; pause_s += 2) {
        set(world, "port_counters", "off");
        run_s(world, pause_s);
        world->wall_offset_s += 2 * HOUR_S;
        set(world, "port_counters", "on");
        for (unsigned i = 0; i < 12; i++) {
            assert_int_equal(action_on(world, port), FABRIC_DRAINED);
            run_s(world, 1);
        }
    }
    world_free(world);
}

static void a_cable_is_left_in_service_where_a_drain_would_do_harm(void **state)
{
    (void)state;
    struct world *world = start(prepare("tree2:8", 1));
    struct sim_port *host = look_host(world, "host00009")->peer;
    spoil(world, host);
    assert_int_equal(action_on(world, host), FABRIC_LEADS_TO_HOST);

    for (unsigned i = 1; i < 4; i++) {
        sim_cut(look_trunk(world, "leaf3", i));
    }
    spoil(world, look_trunk(world, "leaf3", 0));
    assert_int_equal(action_on(world, look_trunk(world, "leaf3", 0)), FABRIC_LAST_WAY);

    for (unsigned i = 0; i < 4; i++) {
        sim_load(look_trunk(world, "leaf4", i), 0.8);
    }
    run_s(world, 2 * TRAFFIC_S + 2);
    spoil(world, look_trunk(world, "leaf4", 1));
    assert_int_equal(action_on(world, look_trunk(world, "leaf4", 1)), FABRIC_WOULD_OVERLOAD);

    for (unsigned i = 0; i < 3; i++) {
        spoil(world, look_trunk(world, "leaf5", i));
    }
    assert_int_equal(action_on(world, look_trunk(world, "leaf5", 1)), FABRIC_DRAINED);
    assert_int_equal(action_on(world, look_trunk(world, "leaf5", 2)), FABRIC_WOULD_OVERLOAD);

    set(world, "cable_drain_limit", "2");
    spoil(world, look_trunk(world, "leaf6", 3));
    assert_int_equal(action_on(world, look_trunk(world, "leaf6", 3)), FABRIC_OVER_BUDGET);

    set(world, "cable_action", "report");
    run_s(world, 11);
    assert_null(state_of(world)->drains);
    assert_int_equal(fabric_count_verdicts(state_of(world)).failing, 7);
    assert_settles(world, 10);
    world_free(world);
}

static void an_operator_has_the_last_word_on_a_drain(void **state)
{
    (void)state;
    struct world *world = start(prepare("tree2:8", 1));
    struct sim_port *kept = look_trunk(world, "leaf1", 0), *taken = look_trunk(world, "leaf2", 1);
    sim_worsen(kept, 50, 0);
    spoil(world, taken);
    look_order(&world->machines[0], about("undrain", kept));
    look_order(&world->machines[0], about("drain", taken));
    sim_mend(taken);
    run_s(world, 15);
    jump(world, 2 * HOUR_S);
    assert_int_equal(action_on(world, kept), FABRIC_KEPT_BY_OPERATOR);
    assert_true(look_routes_through(kept) > 0);
    assert_int_equal(action_on(world, taken), FABRIC_CLEARED);
    assert_int_equal(look_routes_through(taken), 0);
    world_free(world);
}

static void slow_errors_and_drops_that_are_hours_apart_add_up_over_a_day(void **state)
{
    (void)state;
    struct world *world = start(prepare("tree2:8", 1));
    struct sim_port *drops = look_trunk(world, "leaf1", 0), *errs = look_trunk(world, "leaf2", 1);
    struct sim_port *rare = look_trunk(world, "leaf3", 2);
    run_s(world, TRAFFIC_S);
    for (unsigned i = 0; i < 5; i++) {
        assert_null(state_of(world)->verdicts);
        sim_flap(drops, US_PER_S, 1);
        sim_count(errs, MAD_SYMBOL_ERRORS, 200);
        sim_reboot(look_node(world, "host00020"), US_PER_S);
        sim_reboot(look_node(world, "spine3"), US_PER_S);
        run_s(world, TRAFFIC_S);
        jump(world, 2 * HOUR_S * (i < 4));
    }
    assert_int_equal(action_on(world, drops), FABRIC_DRAINED);
    assert_int_equal(action_on(world, errs), FABRIC_DRAINED);
    assert_int_equal(table_count(state_of(world)->verdicts), 2);
    for (unsigned i = 0; i < 6; i++) {
        sim_count(rare, MAD_SYMBOL_ERRORS, 200);
        jump(world, 7 * HOUR_S);
    }
    assert_int_equal(table_count(state_of(world)->verdicts), 2);
    world_free(world);
}

static void one_burst_condemns_nothing(void **state)
{
    (void)state;
    struct world *world = start(prepare("tree2:4", 1));
    struct sim_port *port = look_trunk(world, "leaf1", 0);
    sim_count(port, MAD_SYMBOL_ERRORS, 50000);
    sim_count(port->peer, MAD_SYMBOL_ERRORS, 50000);
    run_s(world, 2 * TRAFFIC_S);
    assert_int_equal(figure(&world->machines[0], port, "cable", "errors_10min"), 100000);
    assert_null(state_of(world)->verdicts);
    world_free(world);
}

static void power_cuts_that_leave_no_end_to_count_the_drop_condemn_nothing(void **state)
{
    (void)state;
    struct world *world = start(prepare("tree2:4", 1));
    struct sim_port *port = look_trunk(world, "leaf1", 0);
    run_s(world, TRAFFIC_S);
    for (unsigned i = 0; i < 4; i++) {
        sim_reboot(port->node, US_PER_S);
        sim_reboot(port->peer->node, US_PER_S);
        run_s(world, 1);
        sim_count(port, MAD_SYMBOL_ERRORS, UINT64_C(100) * i);
        run_s(world, 40);
    }
    assert_int_equal(figure(&world->machines[0], port, "cable", "errors_day"), 0);
    assert_null(state_of(world)->verdicts);
    world_free(world);
}

static json_t *suspects_among(struct world *world, const char *from, const char *to)
{
    return ask(&world->machines[0],
               json_pack("{s:s, s:[s, s]}", "command", "suspects", "hosts", from, to));
}

static const json_t *first_of(const json_t *result, const char *key)
{
    return json_array_get(json_object_get(result, key), 0);
}

static void answers_name_the_sick_the_busy_and_the_congested(void **state)
{
    (void)state;
    struct world *world = start(prepare("tree2:4", 1));
    struct machine *machine = &world->machines[0];
    struct sim_port *from = look_host(world, "host00002"), *to = look_host(world, "host00004");
    struct sim_node *leaf = from->peer->node;
    struct sim_port *exit = &leaf->ports[sim_lft_get(leaf, to->info.lid)];
    sim_congest(exit, true);
    sim_load(from, 0.5);
    sim_train_down(to);
    sim_worsen(look_host(world, "host00007"), 1, 0);
    run_s(world, 2 * TRAFFIC_S + 2);

    json_t *top = ask(machine, json_pack("{s:s}", "command", "top"));
    assert_int_equal(json_array_size(json_object_get(top, "worst")), 2);
    assert_string_equal(json_text_at(first_of(top, "worst"), "peer_name"), to->node->description);
    assert_string_equal(json_text_at(first_of(top, "busiest"), "name"), leaf->description);
    assert_int_equal(json_integer_at(first_of(top, "busiest"), "load_in"), 50);
    assert_int_equal(json_integer_at(first_of(top, "busiest"), "load_out"), 0);
    assert_int_equal(json_array_size(json_object_get(top, "congested")), 1);
    json_decref(top);

    json_t *path = ask(machine, json_pack("{s:s, s:s, s:s}", "command", "path", "from",
                                          from->node->name, "to", to->node->name));
    const json_t *hops = json_object_get(path, "links");
    assert_true(json_is_null(json_object_get(json_array_get(hops, 0), "problem")));
    assert_true(json_true_at(json_array_get(hops, 1), "congested"));
    assert_non_null(strstr(json_text_at(json_array_get(hops, 3), "problem"), "25 of 100 Gb/s"));
    json_decref(path);

    json_t *suspects = suspects_among(world, "host00002", "host00004");
    assert_int_equal(json_integer_at(suspects, "n_suspects"), 2);
    json_decref(suspects);
    suspects = suspects_among(world, "host00002", "host00003");
    assert_int_equal(json_integer_at(suspects, "cables"), 2);
    assert_int_equal(json_integer_at(suspects, "n_suspects"), 0);
    json_decref(suspects);
    world_free(world);
}

static void the_history_and_a_days_trouble_outlast_a_restart(void **state)
{
    (void)state;
    char path[] = "/tmp/qsm-history-XXXXXX";
    close(mkstemp(path));
    struct world *world = prepare("tree2:4", 1);
    struct machine *machine = &world->machines[0];
    struct sim_port *port = look_trunk(world, "leaf1", 0);
    machine->config.history = path;
    start(world);
    sim_count(port, MAD_SYMBOL_ERRORS, 11);
    run_s(world, 2 * PASS_S);
    world_crash(machine, true);
    run_s(world, 1);
    world->wall_offset_s += HOUR_S;
    start(world);
    run_s(world, 5);
    sim_count(port, MAD_SYMBOL_ERRORS, 2);
    run_s(world, 2 * PASS_S);
    json_t *result = ask(machine, about("counters", port));
    const json_t *history = json_object_get(result, "history");
    assert_int_equal(json_array_size(history), 2);
    assert_int_equal(json_integer_at(json_array_get(history, 0), "errors"), 11);
    assert_int_equal(json_integer_at(json_array_get(history, 1), "errors"), 2);
    assert_int_equal(json_integer_at(json_object_get(result, "cable"), "errors_day"), 13);
    json_decref(result);
    world_free(world);
    unlink(path);
}

/* A plan that outlasts the link leaves it unarmed when it drops again. */
static void a_link_that_drops_before_it_is_armed_is_still_quarantined(void **state)
{
    (void)state;
    struct world *world = start(prepare("tree2:4", 1));
    struct sim_port *port = look_trunk(world, "leaf1", 0);
    for (unsigned i = 0; i < 6; i++) {
        sim_cut(port);
        run_s(world, 1);
        sim_restore(port);
        while (fabric_port(state_of(world), port->node->info.node_guid, port->number)->peer_guid ==
                   0 &&
               state_of(world)->port_rules == NULL) {
            world_run(world, 10);
        }
        assert_int_equal(port->info.state, MAD_PORT_INIT);
    }
    assert_non_null(state_of(world)->port_rules);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_standby_polls_cheaply_and_every_member_answers),
        cmocka_unit_test(only_a_full_counter_is_cleared_and_others_clears_add_nothing),
        cmocka_unit_test(a_counter_that_stays_full_after_a_clear_condemns_nothing),
        cmocka_unit_test(a_switch_with_the_barest_counters_has_its_failing_cable_drained),
        cmocka_unit_test(hosts_that_keep_silent_do_not_delay_the_errors_of_switches),
        cmocka_unit_test(a_port_that_an_operator_switches_off_and_on_has_not_dropped),
        cmocka_unit_test(a_full_sum_hides_no_errors),
        cmocka_unit_test(a_failing_cable_is_drained_and_returns_later_each_time),
        cmocka_unit_test(on_stored_format_1_a_failing_cable_has_an_alarm_and_keeps_its_routes),
        cmocka_unit_test(a_time_in_which_nobody_read_the_counters_is_no_clean_spell),
        cmocka_unit_test(a_cable_is_left_in_service_where_a_drain_would_do_harm),
        cmocka_unit_test(an_operator_has_the_last_word_on_a_drain),
        cmocka_unit_test(slow_errors_and_drops_that_are_hours_apart_add_up_over_a_day),
        cmocka_unit_test(one_burst_condemns_nothing),
        cmocka_unit_test(power_cuts_that_leave_no_end_to_count_the_drop_condemn_nothing),
        cmocka_unit_test(answers_name_the_sick_the_busy_and_the_congested),
        cmocka_unit_test(the_history_and_a_days_trouble_outlast_a_restart),
        cmocka_unit_test(a_link_that_drops_before_it_is_armed_is_still_quarantined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

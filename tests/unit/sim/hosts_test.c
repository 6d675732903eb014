/* Simulated hosts, and what they notice. */
#include "rig.h"

enum { PATHS = SIM_HOST_PEERS + 1 }; /* That a host asks for when its port comes up. */

static struct sim_host_report report(const struct rig *rig)
{
    struct sim_host_report all;
    sim_hosts_report(rig->sim, &all);
    return all;
}

static void paths_and_joins_are_counted_apart(void **state)
{
    struct rig *rig = *state;
    sim_hosts_start(rig->sim, NEVER);
    rig_run(rig, 7500);
    assert_true(report(rig).served == 8 && report(rig).paths.answered == 8 * PATHS);
    /* The pauses double: joins go out after 0, 1, 3 and 7 seconds. */
    assert_true(report(rig).joined == 0 && report(rig).joins.refused == 4 * UINT64_C(8));
    assert_int_equal(report(rig).joins.unserved_us / US_PER_S, 7);
    assert_true(rig_audit(rig).ok);

    rig->manager.multicast = true;
    rig_run(rig, 8000);
    assert_true(report(rig).joined == 8 && report(rig).joins.unserved_us == 0);
    assert_int_equal(sim_host_mlid(rig->port, 1), GROUP_MLID);
    sim_hosts_stop(rig->sim);
    assert_true(report(rig).running == 0 && sim_next_us(rig->sim) == NEVER);
}

static void a_pause_of_the_sa_is_measured(void **state)
{
    struct rig *rig = *state;
    sim_hosts_start(rig->sim, 10 * US_PER_MS);
    rig_run(rig, 100);
    assert_true(report(rig).paths.longest_us < US_PER_MS);
    rig->manager.paused = true;
    rig_run(rig, 2550);
    assert_true(report(rig).served == 0 && report(rig).paths.timed_out == 8);
    rig->manager.paused = false;
    rig_run(rig, 250);
    assert_int_equal(report(rig).served, 8);
    assert_in_range(report(rig).paths.longest_us / US_PER_MS, 2550, 2750);
}

static void refused_hosts_ask_less_and_less_often(void **state)
{
    struct rig *rig = *state;
    sim_host_start(rig->port, 5 * US_PER_S);
    inbox_close(&rig->manager.inbox);
    rig_run(rig, 950);
    /* The port of a dead manager refuses, and each packet for a peer asks again. */
    assert_in_range(report(rig).paths.refused, 10 * SIM_HOST_PEERS + 4, 10 * SIM_HOST_PEERS + 5);
    rig_run(rig, 1000);
    uint64_t refused = report(rig).paths.refused;
    rig_run(rig, 8000);
    assert_int_equal(report(rig).paths.refused - refused, 5 * PATHS);
    manager_start(&rig->manager, rig->manager.port, MAD_SM_MASTER);
    rig_run(rig, 1600);
    assert_int_equal(report(rig).served, 1);
}

/* Moves the manager to the rig's own port, and tells host00001. Returns what that host notices. */
static struct sim_host_report take_over(struct rig *rig, bool reregister, bool lose_power)
{
    struct sim_port *host = rig_port(rig, "host00001", 1);
    sim_host_start(host, 50 * US_PER_MS);
    rig_run(rig, 100);
    if (lose_power) {
        sim_mute(rig->manager.port->node, true);
        rig_run(rig, 100);
    }
    inbox_close(&rig->manager.inbox);
    manager_start(&rig->manager, rig->port, MAD_SM_MASTER);
    struct mad_port_info info = unchanged(host);
    configure(rig->sim, rig->port);
    host->info.sm_lid = info.sm_lid;
    info.sm_lid = rig->port->info.lid;
    info.client_reregister = reregister;
    assert_int_equal(rig_set_port(rig, "\1\2", 0, &info), 0);
    rig_run(rig, 3000);
    return report(rig);
}

static void a_takeover_without_client_reregister_leaves_hosts_stale(void **state)
{
    struct rig *rig = *state;
    struct sim_host_report host = take_over(rig, false, false);
    assert_true(host.stale == 1 && host.served == 0 && host.paths.unserved_us > 2 * US_PER_S);
    assert_int_equal(rig_audit(rig).stale_hosts, 1);

    uint8_t keys[MAD_SMP_DATA_SIZE] = {0xFF, 0xFF, 0x80, 0x00};
    rig_port(rig, "host00001", 1)->node->hides_pkey_change = true;
    assert_int_equal(rig_set(rig, "\1\2", UMAD_SM_ATTR_PKEY_TABLE, 0, keys), 0);
    assert_int_equal(report(rig).stale, 1);

    keys[2] = 0;
    rig_port(rig, "host00001", 1)->node->hides_pkey_change = false;
    assert_int_equal(rig_set(rig, "\1\2", UMAD_SM_ATTR_PKEY_TABLE, 0, keys), 0);
    rig_run(rig, 1);
    assert_true(report(rig).stale == 0 && report(rig).served == 1 && report(rig).flushes == 0);

    keys[1] = 0x01;
    assert_int_equal(rig_set(rig, "\1\2", UMAD_SM_ATTR_PKEY_TABLE, 0, keys), 0);
    assert_int_equal(report(rig).flushes, 1);
}

static void a_query_stays_with_the_master_that_lost_power(void **state)
{
    struct sim_host_report host = take_over(*state, true, true);
    assert_true(host.served == 1 && host.paths.timed_out == 1);
    assert_in_range(host.paths.longest_us / US_PER_MS, 2200, 2201);
}

static void a_path_is_kept_until_the_next_flush(void **state)
{
    struct rig *rig = *state;
    sim_hosts_start(rig->sim, NEVER);
    rig_run(rig, 10);
    assert_int_equal(report(rig).misdirected, 0);
    for (size_t i = 0; i < sim_end_port_count(rig->sim); i++) {
        sim_end_port_at(rig->sim, i)->info.lid += 100;
    }
    assert_int_equal(report(rig).misdirected, 8);
}

static void client_reregister_moves_hosts_to_the_new_master(void **state)
{
    struct rig *rig = *state;
    struct sim_host_report host = take_over(rig, true, false);
    assert_true(host.stale == 0 && host.served == 1 && host.flushes == 1);
    assert_true(rig_audit(rig).ok);
}

static void
an_adapter_without_client_reregister_asks_the_new_master_and_flushes_nothing(void **state)
{
    struct rig *rig = *state;
    rig_port(rig, "host00001", 1)->info.capabilities &= ~(uint32_t)MAD_CAP_CLIENT_REREGISTER;
    struct sim_host_report host = take_over(rig, false, false);
    assert_true(host.stale == 0 && host.served == 1 && host.flushes == 0);
}

static void a_record_for_another_port_is_no_service(void **state)
{
    struct rig *rig = *state;
    struct sim_port *host = rig_port(rig, "host00001", 1);
    host->guid = rig->port->guid;
    sim_host_start(host, NEVER);
    rig_run(rig, 50);
    assert_true(report(rig).paths.wrong > 0 && report(rig).served == 0);
}

static void a_path_to_a_host_that_has_just_rebooted_is_not_wrong(void **state)
{
    struct rig *rig = *state;
    sim_hosts_start(rig->sim, 1);
    rig_run(rig, 1);
    sim_reboot(rig_node(rig, "host00001"), US_PER_S);
    sim_reboot(rig_node(rig, "host00002"), US_PER_S);
    rig_run(rig, 1);
    assert_true(report(rig).paths.answered > 0);
    assert_int_equal(report(rig).paths.wrong, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONFIGURED(paths_and_joins_are_counted_apart),
        CONFIGURED(a_path_to_a_host_that_has_just_rebooted_is_not_wrong),
        CONFIGURED(a_pause_of_the_sa_is_measured),
        CONFIGURED(refused_hosts_ask_less_and_less_often),
        CONFIGURED(a_takeover_without_client_reregister_leaves_hosts_stale),
        CONFIGURED(a_query_stays_with_the_master_that_lost_power),
        CONFIGURED(a_path_is_kept_until_the_next_flush),
        CONFIGURED(client_reregister_moves_hosts_to_the_new_master),
        CONFIGURED(an_adapter_without_client_reregister_asks_the_new_master_and_flushes_nothing),
        CONFIGURED(a_record_for_another_port_is_no_service),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

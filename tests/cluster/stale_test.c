/* A policy that may be stale changes nobody's access. The tenancy checks every Set. */
#include "base/json.h"
#include "cluster/look.h"
#include "cluster/tenancy.h"
#include "fabric/registry.h"
#include "policy/grants.h"

enum { RED, BLUE, LATE, FULL = MAD_PKEY_FULL, LIMITED_DEFAULT = MAD_PKEY_DEFAULT };

static struct tenancy tenancy;
static struct world *world;

static int boot(void **state)
{
    (void)state;
    world = look_boot("tree2:4");
    tenancy_init(&tenancy, world);
    return 0;
}

static int shut_down(void **state)
{
    (void)state;
    world_free(world);
    tenancy_close(&tenancy);
    return 0;
}

static struct tenancy_host *host(const char *name)
{
    return tenancy_host(&tenancy, look_host(world, name));
}

static uint16_t access_of(const char *name, unsigned partition)
{
    return tenancy_access(look_host(world, name), partition);
}

static const struct fabric *state_now(void)
{
    return member_state(world_master(world)->member);
}

static void wish(const char *name, unsigned partition, bool is_in)
{
    host(name)->wish[partition] = is_in ? tenancy_pkey(partition) | FULL : 0;
}

static void close_default(void)
{
    for (size_t i = 0; i < tenancy.count; i++) {
        tenancy.hosts[i].wish[TENANCY_DEFAULT] &= tenancy.hosts[i].is_member ? 0xFFFF : 0x7FFF;
    }
}

/* With the partition that the request names as 'partition', and its one 'member'. */
static void order(const char *command, const char *partition, const char *member)
{
    json_t *request = json_pack("{s:s, s:s*}", "command", command, "partition", partition);
    if (member != NULL) {
        json_object_set_new(request, "members", json_pack("[s]", member));
    }
    tenancy_order(&tenancy, request);
    assert_settles(world, 1);
}

static void apply_wishes(void)
{
    tenancy_order(&tenancy, tenancy_request(&tenancy));
    assert_settles(world, 1);
}

static json_t *ask(const char *command)
{
    struct error error;
    return world_call(world_master(world), json_pack("{s:s}", "command", command), &error);
}

/* After the backup, host 3 goes from red to blue and is switched off, and a third tenant comes. */
static void restore_old_backup(void)
{
    close_default();
    wish("host00001", RED, true);
    wish("host00003", RED, true);
    apply_wishes();
    order("partition delete", "tenant2", NULL);
    tenancy_save(&tenancy);
    wish("host00003", RED, false);
    wish("host00003", BLUE, true);
    wish("host00006", LATE, true);
    wish("host00007", LATE, true);
    apply_wishes();
    sim_reboot(look_node(world, "host00003"), 20 * US_PER_S);
    tenancy_restore(&tenancy);
    world_run(world, 25 * US_PER_S);
    assert_settles(world, 5);
    assert_int_equal(access_of("host00003", RED) | access_of("host00003", BLUE), 0);
    assert_int_equal(access_of("host00003", TENANCY_DEFAULT), LIMITED_DEFAULT);
    assert_true(look_has_alarm(world_master(world), "keys_held", "3 ports have other P_Keys"));
}

static void a_newer_tenant_outlasts_a_restore_a_failover_and_a_reboot(void **state)
{
    (void)state;
    restore_old_backup();
    assert_non_null(grants_find_broadcast(state_now()->groups, tenancy_pkey(LATE)));
    world_crash(world_master(world), true);
    sim_reboot(look_node(world, "host00006"), US_PER_S);
    world_run(world, 3 * US_PER_S);
    assert_settles(world, 5);
    assert_int_equal(access_of("host00006", LATE), tenancy_pkey(LATE) | FULL);
    json_t *differences = ask("partition diff");
    assert_int_equal(json_integer_at(differences, "total"), 3);
    json_decref(differences);
}

static void edits_take_effect_during_a_hold_and_leave_the_rest_alone(void **state)
{
    (void)state;
    restore_old_backup();
    wish("host00003", RED, true); /* The stale policy says so already. */
    order("partition add", "tenant0", "host00003=full");
    wish("host00007", LATE, false); /* And it has never heard of this partition. */
    order("partition remove", "0x12", "host00007");
    wish("host00001", RED, false);
    order("partition remove", "tenant0", "host00001");
    wish("host00003", BLUE, false);
    tenancy_check(&tenancy);
    assert_settles(world, 1);
    assert_non_null(state_now()->hold);
}

static void confirming_enforces_the_stored_policy(void **state)
{
    (void)state;
    restore_old_backup();
    wish("host00003", RED, true);
    wish("host00003", BLUE, false);
    wish("host00006", LATE, false);
    wish("host00007", LATE, false);
    order("partition confirm", NULL, NULL);
    tenancy_check(&tenancy);
    assert_settles(world, 1);
    assert_false(look_has_alarm(world_master(world), "keys_held", ""));
}

static void adopting_changes_no_table_and_keeps_the_names(void **state)
{
    (void)state;
    restore_old_backup();
    world->counts = (struct world_counts){0};
    order("partition adopt", NULL, NULL);
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_PKEY_TABLE], 0);
    assert_null(state_now()->hold);
    assert_string_equal(fabric_partition(state_now(), tenancy_pkey(RED))->name, "tenant0");
    assert_true(fabric_partition(state_now(), tenancy_pkey(LATE))->ipoib);
}

static void adopting_keeps_out_a_port_that_a_keyword_would_let_in(void **state)
{
    (void)state;
    apply_wishes();
    for (size_t i = 0; i < tenancy.count; i++) {
        tenancy.hosts[i].wish[RED] = tenancy_pkey(RED) | FULL;
    }
    order("partition add", "tenant0", "ALL_CAS=full");
    tenancy_save(&tenancy);
    wish("host00003", RED, false);
    apply_wishes();
    tenancy_restore(&tenancy);
    assert_settles(world, 10);
    order("partition adopt", NULL, NULL);
    tenancy_check(&tenancy);
    assert_settles(world, 1);
    assert_null(state_now()->hold);
}

static void cut_the_power(void)
{
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], false);
    }
    for (size_t i = 0; i < sim_node_count(world->sim); i++) {
        sim_reboot(sim_node_at(world->sim, i), 0);
    }
    world_run(world, US_PER_S);
}

static void a_backup_of_an_open_fabric_opens_nothing_after_a_power_cut(void **state)
{
    (void)state;
    tenancy_save(&tenancy);
    close_default();
    apply_wishes();
    cut_the_power();
    tenancy_restore(&tenancy);
    assert_settles(world, 10);
    assert_true(look_has_alarm(world_master(world), "keys_held", "backup"));
}

static void a_host_that_is_mute_during_a_restore_keeps_its_keys(void **state)
{
    (void)state;
    tenancy_save(&tenancy);
    wish("host00001", RED, true);
    wish("host00007", RED, true);
    apply_wishes();
    tenancy_restore(&tenancy);
    for (int i = 0; world_master(world) == NULL || state_now()->alarms == NULL; i++) {
        assert_in_range(i, 0, 100000);
        sim_mute(look_node(world, "host00007"), world_master(world) != NULL);
        world_run(world, 100);
    }
    sim_heal(world->sim);
    assert_settles(world, 30);
    assert_int_equal(access_of("host00007", RED), tenancy_pkey(RED) | FULL);
}

static void a_degraded_master_that_reports_late_causes_no_hold(void **state)
{
    (void)state;
    wish("host00007", RED, true);
    apply_wishes();
    for (int ms = 0; ms < 500; ms += 100) {
        struct machine *last = look_other(world_master(world)), *heir = look_other(last);
        world_isolate(last, true);
        order("rescan", NULL, NULL); /* Only the heir's log will do. */
        world_crash(look_other(heir), true);
        world_crash(heir, true);
        sim_reboot(look_node(world, "host00007"), 0);
        world_run(world, 8 * US_PER_S);
        assert_true(member_sm_status(last->member).degraded);
        world_start(heir);
        world_run(world, (1000 + ms) * US_PER_MS);
        world_isolate(last, false);
        world_run(world, 3 * US_PER_S);
        assert_settles(world, 30);
        assert_null(state_now()->hold);
        assert_int_equal(access_of("host00007", RED), tenancy_pkey(RED) | FULL);
        world_start_all(world);
        assert_settles(world, 30);
    }
}

static void a_restore_of_a_fabric_that_is_still_open_holds_nothing(void **state)
{
    (void)state;
    tenancy_save(&tenancy);
    sim_reboot(look_node(world, "host00003"), 10 * US_PER_S);
    tenancy_restore(&tenancy);
    world_run(world, 12 * US_PER_S);
    assert_settles(world, 5);
    tenancy_check(&tenancy);
    assert_settles(world, 1);
    assert_null(state_now()->hold);
}

static void the_first_policy_waits_for_every_member(void **state)
{
    struct error error;
    (void)state;
    struct machine *late = look_other(world_master(world));
    world_run(world, US_PER_S);
    world_crash(late, false);
    close_default();
    assert_null(world_call(world_master(world), tenancy_request(&tenancy), &error));
    assert_non_null(strstr(error.text, world_name(late->number)));
    assert_false(fabric_subnet(state_now())->partitioned);
    world_start(late);
    assert_settles(world, 5);

    /* No database has the policy itself when the power fails. */
    look_order(world_master(world), tenancy_request(&tenancy));
    cut_the_power();
    for (size_t i = 0; i < tenancy.count; i++) {
        memcpy(tenancy.hosts[i].former, tenancy.hosts[i].wish, sizeof(tenancy.hosts[i].wish));
    }
    world_start(late);
    world_run(world, 10 * US_PER_S);
    assert_settles(world, 5);
    assert_false(grants_exist(state_now()));
    assert_int_equal(access_of("host00003", TENANCY_DEFAULT), LIMITED_DEFAULT);
}

static void an_open_fabric_comes_up_under_one_member(void **state)
{
    (void)state;
    for (int has_policy = 0; has_policy <= 1; has_policy++) {
        if (has_policy) {
            apply_wishes();
        }
        world_run(world, US_PER_S);
        cut_the_power();
        world_start(&world->machines[1]);
        world_run(world, 10 * US_PER_S);
        assert_settles(world, 5);
        tenancy_check(&tenancy);
        world_start_all(world);
        world_run(world, 5 * US_PER_S);
        assert_settles(world, 5);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, boot, shut_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_newer_tenant_outlasts_a_restore_a_failover_and_a_reboot),
        TEST(edits_take_effect_during_a_hold_and_leave_the_rest_alone),
        TEST(confirming_enforces_the_stored_policy),
        TEST(adopting_changes_no_table_and_keeps_the_names),
        TEST(adopting_keeps_out_a_port_that_a_keyword_would_let_in),
        TEST(a_backup_of_an_open_fabric_opens_nothing_after_a_power_cut),
        TEST(a_host_that_is_mute_during_a_restore_keeps_its_keys),
        TEST(a_degraded_master_that_reports_late_causes_no_hold),
        TEST(a_restore_of_a_fabric_that_is_still_open_holds_nothing),
        TEST(the_first_policy_waits_for_every_member),
        TEST(an_open_fabric_comes_up_under_one_member),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

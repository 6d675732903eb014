/* The guard of a fabric that keeps hosts apart: a key for each port, and allowed managers only. */
#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "cluster/look.h"
#include "cluster/rogue.h"
#include "fabric/events.h"
#include "fabric/guard.h"
#include "fabric/isolation.h"

#define OPEN "Default=0x7fff, ipoib: ALL=full;\n"
#define TENANTS "Default=0x7fff, ipoib: ALL=limited, ALL_SWITCHES=full, SELF=full;\n"
#define ALARM "manager_not_allowed"
#define TENANT "host00007"

enum { RED = 0x8010, QUICK_LEASE_S = 10 };

static const struct fabric *state_of(struct world *world)
{
    return member_state(world_master(world)->member);
}

static void apply(struct machine *machine, const char *text)
{
    struct buffer bytes = {.bytes = (uint8_t *)text, .size = strlen(text)};
    look_order(machine, json_pack("{s:s, s:{s:s, s:o}}", "command", "partition apply", "file",
                                  "name", "test.conf", "bytes", json_of_bytes(&bytes)));
}

/* Takes the reference to 'request', which needs no name. */
static void order(struct world *world, const char *command, json_t *request)
{
    json_object_set_new(request, "command", json_string(command));
    look_order(&world->machines[1], request);
}

static void assert_refused(struct world *world, const char *command, json_t *request,
                           const char *words)
{
    struct error error;
    json_object_set_new(request, "command", json_string(command));
    assert_null(world_call(&world->machines[1], request, &error));
    if (strstr(error.text, words) == NULL) {
        fail_msg("%s", error.text);
    }
}

static struct world *boot(const char *policy)
{
    struct world *world = look_boot("tree2:4");
    apply(world_master(world), policy);
    assert_settles(world, 5);
    return world;
}

/* Returns how many end ports have a key. No two have the same. */
static size_t count_keys(const struct world *world, unsigned protection)
{
    size_t count = 0;
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        const struct mad_port_info *info = &sim_end_port_at(world->sim, i)->info;
        for (size_t j = 0; info->m_key != 0 && j < i; j++) {
            assert_int_not_equal(info->m_key, sim_end_port_at(world->sim, j)->info.m_key);
        }
        count += info->m_key != 0;
        assert_int_equal(info->m_key_protection, info->m_key != 0 ? protection : 0);
        assert_int_equal(info->m_key_lease_s != 0, info->m_key != 0);
    }
    return count;
}

static void assert_guarded(const struct world *world)
{
    assert_int_equal(count_keys(world, 1), sim_end_port_count(world->sim));
}

static bool has_event(struct world *world, const struct sim_port *port, const char *words)
{
    TABLE_FOREACH (struct fabric_event, event, state_of(world)->events) {
        if ((port == NULL || event->guid == port->guid) && strstr(event->text, words) != NULL) {
            return true;
        }
    }
    return false;
}

static void keys_follow_the_policy_and_the_operators_choice(void **state)
{
    (void)state;
    struct world *world = boot(OPEN "red=0x10: ALL=full;\n");
    assert_int_equal(count_keys(world, 0), 0);
    order(world, "keys set", json_pack("{s:i}", "m_key", 0)); /* That is no key. */
    apply(world_master(world), TENANTS);
    assert_settles(world, 5);
    assert_guarded(world);
    assert_true(has_event(world, NULL, "is guarded"));

    order(world, "keys set", json_pack("{s:s}", "guard", "off"));
    assert_settles(world, 5);
    assert_int_equal(count_keys(world, 0), 0);
    assert_int_equal(guard_state(state_of(world)), GUARD_OFF);

    order(world, "keys set",
          json_pack("{s:s, s:i, s:i}", "guard", "on", "m_key", 99, "protection", 2));
    assert_settles(world, 5);
    assert_int_equal(look_host(world, TENANT)->info.m_key, 99);
    assert_int_equal(guard_state(state_of(world)), GUARD_SHARED_KEY);

    order(world, "keys set", json_pack("{s:s}", "guard", "on"));
    assert_settles(world, 5);
    assert_guarded(world);
    apply(world_master(world), OPEN);
    assert_settles(world, 5);
    assert_int_equal(count_keys(world, 0), 0);
    world_free(world);
}

static void the_guard_stays_while_one_tenant_has_every_host(void **state)
{
    (void)state;
    struct world *world = boot(TENANTS "red=0x10, defmember=full:;\n");
    for (int i = 0; i < 8; i++) {
        order(world, "partition add",
              json_pack("{s:s, s:[o]}", "partition", "red", "members",
                        json_sprintf("host0000%d", i)));
    }
    assert_settles(world, 5);
    assert_false(isolation_exists(state_of(world)));
    assert_guarded(world);
    world_free(world);
}

static void a_rogue_is_named_and_changes_nothing_however_long_it_tries(void **state)
{
    (void)state;
    for (unsigned claim = MAD_SM_STANDBY; claim <= MAD_SM_MASTER; claim++) {
        struct world *world = boot(TENANTS);
        struct machine *master = world_master(world);
        struct sim_port *victim = look_host(world, "host00001");
        uint64_t key = victim->info.m_key;
        struct rogue rogue = {0};
        rogue_start(&rogue, world, look_host(world, TENANT), claim);
        rogue.info.sm_key = claim == MAD_SM_STANDBY;
        rogue_open_port(&rogue, victim);
        rogue_command(&rogue, look_other(master)->port, MAD_SM_DISABLE);
        world_run(world, US_PER_S);
        assert_true(look_has_alarm(master, ALARM, TENANT) &&
                    look_has_alarm(master, ALARM, "leaf3 port 2"));

        /* A port that cannot report the wrong key is visited all the same. */
        uint16_t sm_lid = victim->info.sm_lid;
        victim->info.sm_lid = 0;
        rogue_open_port(&rogue, victim);
        world_run(world, US_PER_MS);
        victim->info.sm_lid = sm_lid;
        world_run(world, (GUARD_LEASE_S + 1) * US_PER_S);
        assert_int_equal(victim->info.m_key, key);
        assert_guarded(world);

        world_crash(master, true);
        world_run(world, 5 * US_PER_S);
        assert_int_equal(look_count_masters(world), 1);
        assert_int_equal(rogue.n_handovers + rogue.n_obeyed + rogue.n_leaks, 0);
        rogue_stop(&rogue);
        assert_settles(world, 5);
        assert_false(look_has_alarm(world_master(world), ALARM, ""));
        world_free(world);
    }
}

static void note_repress(void *ctx, const struct sim_port *from, const struct mad_packet *packet)
{
    struct mad_smp smp;
    (void)from;
    if (mad_parse_smp(packet, &smp) == 0 && smp.method == UMAD_METHOD_TRAP_REPRESS) {
        *(uint64_t *)ctx = smp.m_key;
    }
}

static void a_forged_trap_is_repressed_with_the_forgers_own_key(void **state)
{
    (void)state;
    struct world *world = boot(TENANTS);
    struct rogue rogue = {0};
    uint64_t key = 0;
    rogue_start(&rogue, world, look_host(world, TENANT), MAD_SM_STANDBY);
    world_run(world, US_PER_S);
    sim_observe(world->sim, &(struct sim_observer){.ctx = &key, .sent = note_repress});
    rogue_forge_trap(&rogue, &look_node(world, "leaf0")->ports[0]);
    world_run(world, US_PER_S);
    assert_int_equal(key, rogue.port->info.m_key);
    world_free(world);
}

static void an_allowed_manager_gets_the_fabric_until_that_is_revoked(void **state)
{
    (void)state;
    struct world *world = boot(TENANTS);
    struct rogue guest = {0};
    rogue_start(&guest, world, look_host(world, TENANT), MAD_SM_STANDBY);
    world_run(world, US_PER_S);
    order(world, "managers allow", json_pack("{s:s}", "port", TENANT));
    world_run(world, 2 * US_PER_S);
    assert_int_equal(guest.n_handovers, 1);
    assert_int_equal(look_count_masters(world), 0);
    order(world, "managers revoke", json_pack("{s:s}", "port", TENANT));
    world_run(world, 2 * US_PER_S);
    assert_true(look_has_alarm(world_master(world), ALARM, TENANT));
    world_free(world);
}

static void a_manager_that_took_an_open_fabric_loses_it_to_the_first_tenant(void **state)
{
    (void)state;
    for (int by_name = 0; by_name <= 1; by_name++) {
        struct world *world = boot(OPEN);
        struct sim_port *a = look_host(world, "host00001"), *b = look_host(world, TENANT);
        struct rogue rogue = {0};
        rogue_start(&rogue, world, b, MAD_SM_STANDBY);
        world_run(world, 2 * US_PER_S);
        apply(&world->machines[1], OPEN "red=0x10: ALL=full;\n");
        world_run(world, 2 * US_PER_S);
        assert_true(rogue.n_handovers == 1 && look_count_masters(world) == 0);

        char *policy =
            xasprintf(OPEN "Default=0x7fff: " GUID_FMT ", " GUID_FMT ";\n", a->guid, b->guid);
        apply(&world->machines[1], by_name ? policy : TENANTS);
        world_run(world, 3 * US_PER_S);
        assert_int_equal(look_count_masters(world), 1);
        assert_int_equal(sim_can_talk(a, b), 0);
        assert_guarded(world);
        assert_true(look_has_alarm(world_master(world), ALARM, TENANT));
        free(policy);
        world_free(world);
    }
}

static void a_removal_that_cannot_reach_its_host_is_shown(void **state)
{
    (void)state;
    for (int is_mute = 0; is_mute <= 1; is_mute++) {
        struct world *world = boot(TENANTS "red=0x10:;\n");
        const char *kind = is_mute ? "removal_unconfirmed" : "removal_out_of_reach";
        struct sim_port *host = look_host(world, TENANT), *other = look_host(world, "host00006");
        struct sim_port *trunks[] = {look_trunk(world, "leaf3", 0), look_trunk(world, "leaf3", 1)};
        order(world, "partition add",
              json_pack("{s:s, s:[s, s]}", "partition", "red", "members", TENANT "=full",
                        "host00006=full"));
        assert_settles(world, 5);
        if (is_mute) {
            sim_mute(look_node(world, "leaf3"), true);
        } else {
            sim_cut(trunks[0]);
            sim_cut(trunks[1]);
        }
        world_run(world, 15 * US_PER_S);
        assert_false(look_has_alarm(world_master(world), kind, ""));
        order(world, "partition remove",
              json_pack("{s:s, s:[o]}", "partition", "red", "members",
                        json_sprintf(GUID_FMT, host->guid)));
        world_run(world, 15 * US_PER_S);
        assert_int_not_equal(sim_can_talk(host, other), 0);
        assert_true(look_has_alarm(world_master(world), kind, TENANT));
        assert_false(look_has_alarm(world_master(world), kind, "host00006"));
        sim_cut(trunks[0]);
        sim_cut(trunks[1]);
        world_run(world, 15 * US_PER_S);
        assert_true(look_has_alarm(world_master(world), kind, TENANT));
        sim_mute(look_node(world, "leaf3"), false);
        sim_restore(trunks[0]);
        world_run(world, 15 * US_PER_S);
        assert_int_equal(sim_can_talk(host, other), 0);
        assert_false(look_has_alarm(world_master(world), kind, ""));
        world_free(world);
    }
}

static void a_release_needs_to_know_its_heir_and_a_takeover_waits_for_it_to_stop(void **state)
{
    (void)state;
    struct world *world = boot(TENANTS);
    struct rogue heir = {0}, other = {0};
    rogue_start(&other, world, look_host(world, "host00001"), MAD_SM_STANDBY);
    rogue_start(&heir, world, look_host(world, TENANT), MAD_SM_DISCOVERING);
    heir.info.priority = 0;
    world_run(world, US_PER_S);
    assert_refused(world, "release", json_pack("{s:s}", "to", TENANT), "still reading");
    heir.info.state = MAD_SM_STANDBY;
    world_run(world, 15 * US_PER_S);
    assert_refused(world, "release", json_object(), "--to");
    order(world, "release", json_pack("{s:s}", "to", TENANT));
    for (int steps = 0; heir.n_handovers == 0 && steps < 10000; steps++) {
        world_run(world, 100);
    }
    assert_true(heir.n_handovers == 1 && other.n_handovers == 0);
    assert_int_equal(count_keys(world, 0), 0);

    world_run(world, US_PER_S);
    order(world, "takeover", json_object());
    world_run(world, 4 * US_PER_S);
    rogue_command(&heir, world->machines[0].port, MAD_SM_HANDOVER);
    heir.info.state = MAD_SM_STANDBY;
    assert_settles(world, 5);
    world_run(world, 30 * US_PER_S);
    assert_int_equal(guard_state(state_of(world)), GUARD_WAITING);
    assert_int_equal(count_keys(world, 0) + other.n_handovers, 0);
    assert_false(look_has_alarm(world_master(world), ALARM, TENANT));

    rogue_stop(&heir);
    assert_settles(world, 5);
    assert_guarded(world);
    rogue_start(&heir, world, heir.port, MAD_SM_STANDBY);
    world_run(world, US_PER_S);
    assert_true(look_has_alarm(world_master(world), ALARM, TENANT));
    world_free(world);
}

static void what_an_intruder_wrote_is_undone_at_once(void **state)
{
    (void)state;
    struct world *world = boot(TENANTS "red=0x10: ALL_CAS=limited;\n");
    struct sim_port *victim = look_host(world, "host00001");
    uint64_t lids = look_lids(world);
    struct rogue rogue = {0};
    rogue_start(&rogue, world, look_host(world, TENANT), MAD_SM_MASTER);
    /* As if it had the keys. */
    victim->pkeys[0] = victim->peer->pkeys[0] = UINT16_MAX;
    victim->pkeys[1] = victim->peer->pkeys[1] = 0;
    victim->info.lid = 77;
    world_master(world)->port->info.sm_lid = rogue.port->info.lid;
    world_run(world, 3 * US_PER_S);
    assert_true(victim->pkeys[0] == MAD_PKEY_DEFAULT &&
                victim->pkeys[1] == (RED & MAD_PKEY_DEFAULT));
    assert_int_equal(look_lids(world), lids);
    assert_true(has_event(world, victim, "it held P_Key 0xffff"));
    world_free(world);
}

/* It has the keys from an export, takes them off, and moves a host that is switched off. */
static void a_manager_on_a_members_port_is_noticed_by_the_keys_it_removed(void **state)
{
    (void)state;
    for (int run = 0; run < 4; run++) {
        bool has_run = run % 2, is_first_alone = run >= 2;
        struct world *world = boot(TENANTS "red=0x10:;\n");
        order(world, "partition add",
              json_pack("{s:s, s:[s, s]}", "partition", "red", "members", TENANT "=full",
                        "host00001=full"));
        struct sim_port *away = look_host(world, TENANT);
        sim_cut(away);
        sim_reboot(away->node, 0);
        assert_settles(world, 5);
        for (int i = 0; i < world->n_machines; i++) {
            world_crash(&world->machines[i], true);
        }
        for (size_t i = 0; has_run && i < sim_end_port_count(world->sim); i++) {
            struct mad_port_info *info = &sim_end_port_at(world->sim, i)->info;
            info->m_key = info->m_key_protection = info->m_key_lease_s = 0;
        }
        sim_reboot(look_node(world, "spine1"), 0);
        sim_restore(away);
        world_run(world, 5 * US_PER_S);
        if (is_first_alone) {
            world_start(&world->machines[2]);
            world_run(world, 10 * US_PER_S);
        }
        world_start_all(world);
        world_run(world, 3 * US_PER_S);
        assert_settles(world, 10);
        assert_guarded(world);
        assert_int_equal(sim_can_talk(away, look_host(world, "host00001")) == 0, has_run);
        assert_int_equal(look_has_alarm(world_master(world), "keys_held", ""), has_run);
        world_free(world);
    }
}

static void a_master_that_sees_one_port_does_not_take_its_key_for_all(void **state)
{
    (void)state;
    struct world *world = boot(TENANTS);
    struct sim_port *foreigner = look_host(world, TENANT);
    order(world, "managers allow", json_pack("{s:s}", "port", TENANT));
    world_run(world, US_PER_S);
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], true);
        world->machines[i].port->info.sm_lid = foreigner->info.lid;
        sim_mute(world->machines[i].port->peer->node, true);
    }
    world_start_all(world);
    world_run(world, 3 * US_PER_S);
    sim_heal(world->sim);
    assert_settles(world, 60);
    assert_guarded(world);
    world_free(world);
}

static void the_master_may_die_at_any_step_of_a_rotation(void **state)
{
    (void)state;
    for (unsigned step = 1; step <= 32; step++) {
        struct world *world = boot(TENANTS);
        unsigned level = 1 + step % 2;
        order(world, "keys set", json_pack("{s:i}", "protection", level));
        assert_settles(world, 5);
        struct machine *old = world_master(world);
        struct sim_port *away = look_host(world, TENANT), *host = look_host(world, "host00001");
        uint64_t keys[] = {away->info.m_key, host->info.m_key};
        sim_cut(away);
        assert_settles(world, 5);
        world_set_fuse(old, (step + 1) / 2, 0);
        struct error error;
        json_decref(
            world_call(look_other(old), json_pack("{s:s}", "command", "keys rotate"), &error));
        world_run(world, 10 * US_PER_S);
        sim_restore(away);
        assert_settles(world, 20);
        assert_int_equal(count_keys(world, level), sim_end_port_count(world->sim));
        assert_true(away->info.m_key != keys[0] && host->info.m_key != keys[1]);
        world_free(world);
    }
}

/* promise_m_keys.c watches every packet. */
static void no_key_follows_a_moved_cable_or_a_stolen_guid(void **state)
{
    (void)state;
    struct world *world = boot(TENANTS);
    struct sim_port *a = look_host(world, "host00001"), *b = look_host(world, TENANT);
    struct sim_port *trunk = look_trunk(world, "leaf1", 0), *at_a = a->peer, *at_b = b->peer;
    sim_cut(a);
    sim_cut(b);
    assert_settles(world, 10);
    sim_connect(a, at_b);
    sim_connect(b, at_a);
    assert_settles(world, 10);
    sim_cut(trunk);
    assert_settles(world, 10);
    sim_connect(b, trunk->peer);
    assert_settles(world, 10);
    assert_guarded(world);
    sim_duplicate_guid(b->node, a->node);
    world_run(world, 30 * US_PER_S);
    assert_int_equal(b->info.m_key, 0);
    assert_string_equal(world->failure.text, "");
    world_free(world);
}

static void a_key_that_may_have_followed_a_cable_is_replaced(void **state)
{
    (void)state;
    for (int level = 1; level <= 2; level++) {
        struct world *world = boot(TENANTS);
        order(world, "keys set", json_pack("{s:i}", "protection", level));
        assert_settles(world, 5);
        struct sim_port *a = look_host(world, "host00001"), *b = look_host(world, TENANT);
        struct sim_port *at_a = a->peer, *at_b = b->peer;
        uint64_t key = a->info.m_key;
        sim_cut(b);
        sim_reboot(b->node, 0);
        assert_settles(world, 5);
        /* At level 1, only a change that qsm has not heard of in between can mislead a packet. */
        sim_cut(a);
        world_run(world, level == 2 ? US_PER_S : 0);
        sim_connect(b, at_a);
        assert_settles(world, 20);
        sim_reboot(a->node, 0);
        sim_connect(a, at_b);
        assert_settles(world, 20);
        assert_int_not_equal(a->info.m_key, key);
        assert_int_equal(count_keys(world, level), sim_end_port_count(world->sim));
        world_free(world);
    }
}

static void a_host_that_changes_its_key_is_held_by_its_switch_port(void **state)
{
    (void)state;
    struct world *world = boot(TENANTS "red=0x10:;\n");
    struct sim_port *host = look_host(world, TENANT), *other = look_host(world, "host00001");
    char *policy = xasprintf(TENANTS "red=0x10: " GUID_FMT "=full;\n", other->guid);
    order(world, "partition add",
          json_pack("{s:s, s:[s, s]}", "partition", "red", "members", TENANT "=full",
                    "host00001=full"));
    order(world, "keys set", json_pack("{s:i}", "lease", QUICK_LEASE_S));
    assert_settles(world, 5);
    uint64_t key = host->info.m_key;
    host->info.m_key = 0;
    world_run(world, QUICK_LEASE_S * US_PER_S);
    assert_int_equal(host->info.m_key, key);

    host->info.m_key = 5;
    apply(world_master(world), policy);
    world_run(world, 5 * US_PER_S);
    assert_int_equal(sim_can_talk(host, other), 0);
    assert_true(look_has_alarm(world_master(world), "removal_unconfirmed", TENANT));
    assert_true(look_has_alarm(world_master(world), "removal_unconfirmed", "0x8010"));
    world_run(world, 3 * QUICK_LEASE_S * US_PER_S);
    assert_false(look_has_alarm(world_master(world), "removal_unconfirmed", ""));
    assert_int_equal(host->info.m_key, key);

    /* At level 0 anybody may have read it. */
    host->info.m_key_protection = 0;
    world_run(world, QUICK_LEASE_S * US_PER_S);
    assert_int_not_equal(host->info.m_key, key);
    assert_guarded(world);
    free(policy);
    world_free(world);
}

static void a_takeover_costs_no_more_with_the_guard_than_without(void **state)
{
    uint64_t packets[2][2];
    (void)state;
    for (int i = 0; i < 4; i++) {
        struct world *world = boot(TENANTS);
        order(world, "keys set", json_pack("{s:s}", "guard", i % 2 ? "on" : "off"));
        assert_settles(world, 5);
        world_run(world, US_PER_S);
        world->counts = (struct world_counts){0};
        /* After a restart of them all, the master reads everything. */
        for (int j = 0; j < world->n_machines; j++) {
            if (i >= 2 || &world->machines[j] == world_master(world)) {
                world_crash(&world->machines[j], true);
                if (i < 2) {
                    break;
                }
            }
        }
        if (i >= 2) {
            world_start_all(world);
        }
        assert_settles(world, 5);
        assert_int_equal(fabric_master(state_of(world))->read_everything, i >= 2);
        packets[i / 2][i % 2] =
            fabric_master(state_of(world))->gets + fabric_master(state_of(world))->sets;
        assert_int_equal(sim_counters(world->sim)->bad_m_key, 0);
        world_free(world);
    }
    assert_in_range(packets[0][1], 1, packets[0][0]);
    assert_in_range(packets[1][1], 1, packets[1][0]);
}

static void a_degraded_master_keeps_the_guard_even_if_it_missed_its_start(void **state)
{
    (void)state;
    for (int missed = 0; missed <= 1; missed++) {
        struct world *world = boot(TENANTS);
        struct machine *master = world_master(world), *last = look_other(master);
        order(world, "keys set", json_pack("{s:s}", "guard", "off"));
        assert_settles(world, 5);
        world_isolate(last, missed);
        look_order(master, json_pack("{s:s, s:s}", "command", "keys set", "guard", "on"));
        world_run(world, US_PER_S);
        for (int i = 0; i < world->n_machines; i++) {
            if (&world->machines[i] != last) {
                world_crash(&world->machines[i], true);
            }
        }
        world_run(world, 10 * US_PER_S);
        if (!missed) {
            sim_reboot(look_node(world, "leaf3"), 0);
        }
        assert_settles(world, 20);
        assert_guarded(world);
        world_free(world);
    }
}

static void wipe_cluster(struct world *world, const struct fabric *backup)
{
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], true);
        world_wipe(&world->machines[i]);
        world->machines[i].config.restore = backup;
    }
    world_start_all(world);
}

static void a_wiped_cluster_has_the_fabric_back_after_one_lease(void **state)
{
    enum { BEFORE_THE_GUARD, BEFORE_A_ROTATION, NO_BACKUP, CASES };
    (void)state;
    for (int kind = 0; kind < CASES; kind++) {
        struct world *world = look_boot("tree3:4");
        struct fabric backup = {0};
        fabric_assign(&backup, state_of(world));
        apply(world_master(world), TENANTS);
        assert_settles(world, 5);
        if (kind != BEFORE_THE_GUARD) {
            fabric_assign(&backup, state_of(world));
            order(world, "keys rotate", json_object());
            assert_settles(world, 5);
        }
        struct fabric_master *master = table_edit(&backup.master, 0);
        master->term = 0;
        master->needs_full_read = true;
        fabric_hold_keys(&backup, "the policy comes from a backup");
        uint64_t lids = look_lids(world);
        wipe_cluster(world, kind != NO_BACKUP ? &backup : NULL);
        world_run(world, 5 * US_PER_S);
        if (kind == NO_BACKUP) {
            assert_refused(world, "takeover", json_object(), "M_Key");
            order(world, "takeover", json_pack("{s:b}", "force", true));
        }
        /* A port that refuses our TrapRepress must not be sent one after another. */
        assert_in_range(sim_counters(world->sim)->traps, 0, 100 * sim_end_port_count(world->sim));
        world_run(world, kind == BEFORE_THE_GUARD ? 0 : (GUARD_LEASE_S + 30) * US_PER_S);
        assert_settles(world, 5);
        assert_guarded(world);
        for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
            const struct sim_port *port = sim_end_port_at(world->sim, i);
            assert_int_equal(port->info.m_key, guard_port_key(state_of(world), port->guid));
        }
        assert_int_equal(look_lids(world), lids);
        assert_int_equal(sim_can_talk(look_host(world, "host00001"), look_host(world, TENANT)), 0);
        world_free(world);
        fabric_close(&backup);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_follow_the_policy_and_the_operators_choice),
        cmocka_unit_test(the_guard_stays_while_one_tenant_has_every_host),
        cmocka_unit_test(a_rogue_is_named_and_changes_nothing_however_long_it_tries),
        cmocka_unit_test(a_forged_trap_is_repressed_with_the_forgers_own_key),
        cmocka_unit_test(an_allowed_manager_gets_the_fabric_until_that_is_revoked),
        cmocka_unit_test(a_manager_that_took_an_open_fabric_loses_it_to_the_first_tenant),
        cmocka_unit_test(a_removal_that_cannot_reach_its_host_is_shown),
        cmocka_unit_test(a_key_that_may_have_followed_a_cable_is_replaced),
        cmocka_unit_test(a_release_needs_to_know_its_heir_and_a_takeover_waits_for_it_to_stop),
        cmocka_unit_test(what_an_intruder_wrote_is_undone_at_once),
        cmocka_unit_test(a_manager_on_a_members_port_is_noticed_by_the_keys_it_removed),
        cmocka_unit_test(a_master_that_sees_one_port_does_not_take_its_key_for_all),
        cmocka_unit_test(the_master_may_die_at_any_step_of_a_rotation),
        cmocka_unit_test(no_key_follows_a_moved_cable_or_a_stolen_guid),
        cmocka_unit_test(a_host_that_changes_its_key_is_held_by_its_switch_port),
        cmocka_unit_test(a_takeover_costs_no_more_with_the_guard_than_without),
        cmocka_unit_test(a_degraded_master_keeps_the_guard_even_if_it_missed_its_start),
        cmocka_unit_test(a_wiped_cluster_has_the_fabric_back_after_one_lease),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

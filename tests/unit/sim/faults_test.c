/* Faults, on command and from a seed. */
#include "rig.h"

#include "base/rng.h"

static void a_flapping_cable_ends_whole(void **state)
{
    struct rig *rig = *state;
    sim_flap(rig->port, 20 * US_PER_MS, 3);
    for (int i = 0; i < 8; i++) {
        assert_int_equal(sim_link_up(rig->port), i % 2 == 1 || i > 5);
        rig_run(rig, 10);
    }
    sim_flap(rig->port, 20 * US_PER_MS, 3);
    sim_cut(rig->port->peer);
    rig_run(rig, 100);
    assert_false(sim_link_up(rig->port));
}

static void a_rebooted_switch_has_forgotten_everything(void **state)
{
    struct rig *rig = *state;
    struct sim_node *leaf = rig_node(rig, "leaf0");
    leaf->ports[0].info.m_key = leaf->ports[1].pkeys[1] = 9;
    sim_mft_set(leaf, GROUP_MLID, 1, true);
    sim_reboot(leaf, 50 * US_PER_MS);
    assert_int_equal(rig_get(rig, "\1", UMAD_SM_ATTR_NODE_INFO, 0), NO_ANSWER);
    rig_run(rig, 50);
    assert_true(rig->port->info.state == MAD_PORT_INIT && rig->port->info.lid != 0);
    assert_true(leaf->ports[0].info.lid == 0 && leaf->ports[0].info.m_key == 0);
    assert_true(leaf->switch_info.port_state_change && leaf->switch_info.linear_top == 0);
    assert_int_equal(sim_lft_get(leaf, 2), MAD_LFT_NO_ROUTE);
    assert_false(sim_mft_get(leaf, GROUP_MLID, 1) || leaf->ports[1].pkeys[1]);
    assert_true(rig->manager.inbox.count > 0);
}

static void a_mute_switch_still_forwards_by_lid(void **state)
{
    struct rig *rig = *state;
    sim_mute(rig_node(rig, "leaf0"), true);
    assert_int_equal(rig_get(rig, "\1", UMAD_SM_ATTR_NODE_INFO, 0), NO_ANSWER);
    assert_int_equal(rig_get(rig, "\1\2", UMAD_SM_ATTR_NODE_INFO, 0), NO_ANSWER);
    assert_int_equal(rig_get_by_lid(rig, rig->manager.port->info.lid, UMAD_SM_ATTR_NODE_INFO), 0);
}

static uint64_t port_guid(struct rig *rig, const char *path)
{
    struct mad_node_info info;
    assert_int_equal(rig_get(rig, path, UMAD_SM_ATTR_NODE_INFO, 0), 0);
    mad_node_info_decode(rig->reply.data, &info);
    return info.port_guid;
}

static void an_impostor_shows_another_guid_until_healed(void **state)
{
    struct rig *rig = *state;
    uint64_t own = port_guid(rig, "\1\2");
    sim_duplicate_guid(rig_node(rig, "host00001"), rig->port->node);
    rig_run(rig, 10);
    assert_int_equal(port_guid(rig, "\1\2"), rig->port->guid);
    sim_heal(rig->sim);
    assert_int_equal(port_guid(rig, "\1\2"), own);
}

static void a_moved_cable_leaves_its_old_ports_down(void **state)
{
    struct rig *rig = *state;
    struct sim_port *host = rig_port(rig, "host00005", 1), *old = host->peer;
    sim_connect(host, rig_port(rig, "leaf0", 2));
    assert_int_equal(port_guid(rig, "\1\2"), host->guid);
    assert_true(old->peer == NULL && old->info.state == MAD_PORT_DOWN);
    assert_int_equal(rig_port(rig, "host00001", 1)->info.state, MAD_PORT_DOWN);
}

static bool digest_packet(void *ctx, const struct sim_port *from, const struct mad_packet *packet)
{
    uint64_t *digest = ctx;
    *digest += sim_now_us(from->node->sim) + from->node->index;
    for (unsigned bit = 0; bit < packet->size * 8; bit += 64) {
        *digest = rng_mix(*digest ^ mad_get_bits(packet->bytes, bit, 64));
    }
    return true;
}

/* Returns a digest of every packet, and adds the kinds of fault that came up to 'kinds'. */
static uint64_t run_chaos(uint64_t seed, unsigned *kinds)
{
    struct rig rig;
    uint64_t digest = 0;
    rig_init(&rig, "irregular:4", seed);
    manager_start(&rig.manager, rig.port, MAD_SM_MASTER);
    rig.manager.multicast = true;
    configure(rig.sim, rig.port);
    sim_hosts_start(rig.sim, 200 * US_PER_MS);
    sim_observe(rig.sim, &(struct sim_observer){&digest, .wire = digest_packet});
    for (int i = 0; i < 10; i++) {
        struct error what;
        *kinds |= sim_random_fault(rig.sim, SIM_FAULT_ANY, &what);
        rig_run(&rig, 100);
        digest += rig_audit(&rig).broken_routes;
    }
    sim_heal(rig.sim);
    rig_run(&rig, 3000);
    struct sim_audit audit = rig_audit(&rig);
    if (audit.end_ports != sim_end_port_count(rig.sim)) {
        fail_msg("seed %lu: healing left ports out", (unsigned long)seed);
    }
    rig_close(&rig);
    return digest;
}

static void a_seed_replays_exactly_and_heals(void **state)
{
    (void)state;
    unsigned kinds = 0;
    uint64_t previous = 0;
    for (uint64_t seed = 1; seed <= 30; seed++) {
        uint64_t digest = run_chaos(seed, &kinds);
        assert_int_equal(run_chaos(seed, &kinds), digest);
        assert_int_not_equal(digest, previous);
        previous = digest;
    }
    assert_int_equal(kinds, SIM_FAULT_ANY);
}

static void random_smps_always_end_in_an_answer_or_a_timeout(void **state)
{
    struct rig *rig = *state;
    static const char *const paths[] = {"", "\1", "\1\2", "\1\3"};
    struct rng rng = {1};
    for (size_t i = 0; i < 20000; i++) {
        struct mad_smp smp = rig_smp(rig, paths[rng_below(&rng, 4)], GET + rng_below(&rng, 2),
                                     0x10 + rng_below(&rng, 12), 0);
        uint8_t bytes[MAD_SIZE];
        mad_port_info_encode(&rig->port->info, smp.data);
        mad_smp_encode(&smp, bytes);
        for (int changes = 0; changes < 6; changes++) {
            /* The class and method stay, so that it is still a request. */
            bytes[4 + rng_below(&rng, changes < 2 ? 32 : 130)] = rng_next(&rng) >> (56 + changes);
        }
        mad_smp_decode(bytes, &smp);
        rig_exchange(rig, MAD_LID_PERMISSIVE, &smp);
        assert_int_equal(rig->inbox.count, i + 1);
        if (i % 100 == 0) {
            sim_reboot(rig->port->node, 0);
            sim_reboot(rig->port->peer->node, 0);
            rig_run(rig, 0);
        }
    }
    assert_true(sim_counters(rig->sim)->sets > 100 && sim_counters(rig->sim)->refused > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONFIGURED(a_flapping_cable_ends_whole),
        CONFIGURED(a_rebooted_switch_has_forgotten_everything),
        CONFIGURED(a_mute_switch_still_forwards_by_lid),
        CONFIGURED(an_impostor_shows_another_guid_until_healed),
        CONFIGURED(a_moved_cable_leaves_its_old_ports_down),
        cmocka_unit_test(a_seed_replays_exactly_and_heals),
        CONFIGURED(random_smps_always_end_in_an_answer_or_a_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

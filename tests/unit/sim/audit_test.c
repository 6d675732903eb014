/* Each check of the audit passes a right fabric, and fails a wrong one. */
#include "rig.h"

#include "base/rng.h"

#define assert_fault(rig, counter, count, words)       \
    do {                                               \
        struct sim_audit audit_ = rig_audit(rig);      \
        assert_false(audit_.ok);                       \
        assert_int_equal(audit_.counter, count);       \
        assert_non_null(strstr(audit_.reason, words)); \
    } while (0)

static void a_configured_fabric_passes(void **state)
{
    struct rig *rig = *state;
    struct sim_audit audit = rig_audit(rig);
    assert_string_equal(audit.reason, "");
    assert_true(audit.ok && audit.end_ports == 14 && audit.master == rig->manager.port);
}

static void a_fabric_without_a_manager_fails(void **state)
{
    assert_fault(*state, unmanaged_ports, 14, "has a manager");
}

static void exactly_one_manager_must_answer_as_master(void **state)
{
    struct rig *rig = *state;
    struct manager second;
    manager_start(&second, rig->port, MAD_SM_STANDBY);
    assert_true(rig_audit(rig).ok);
    second.state = MAD_SM_MASTER;
    assert_fault(rig, masters, 2, "both master");
    rig->manager.paused = true;
    assert_fault(rig, wrong_sm_lids, 14, "MasterSMLID");
    inbox_close(&second.inbox);
    assert_fault(rig, masters, 0, "answers as master");
}

static void ports_must_be_active_matched_and_addressed(void **state)
{
    struct rig *rig = *state;
    struct sim_port *trunk = rig_port(rig, "spine1", 2);
    trunk->info.neighbor_mtu--;
    assert_fault(rig, mismatched_links, 1, "NeighborMTU");
    trunk->info.neighbor_mtu++;
    trunk->info.state = MAD_PORT_ARMED;
    assert_fault(rig, inactive_ports, 1, "spine1 port 2 is Armed");
    trunk->info.state = MAD_PORT_ACTIVE;
    rig->port->pkeys[0] = 0x8001;
    assert_fault(rig, cut_off_from_sa, 1, "P_Key");
    rig->port->info.lmc = 1;
    assert_fault(rig, bad_lids, 1, "has a LID of");
    rig->port->info.lmc = rig->port->info.lid = 0;
    assert_fault(rig, bad_lids, 1, "host00000 port 1 has no LID");
}

static void every_switch_must_reach_every_lid(void **state)
{
    struct rig *rig = *state;
    struct sim_node *leaf = rig_node(rig, "leaf2");
    uint16_t lid = rig->port->info.lid;
    sim_lft_set(leaf, lid, 1);
    assert_fault(rig, broken_routes, 1, "leaf2 has no working route to LID 2 (host00000");
    sim_lft_set(leaf, lid, 4);
    assert_true(rig_audit(rig).ok);
    sim_lft_set(rig_node(rig, "spine1"), lid, 3);
    assert_fault(rig, broken_routes, 2, "no working route");
}

static bool walk_arrives(const struct sim_node *node, const struct sim_port *to)
{
    for (size_t left = sim_node_count(node->sim); left > 0 && sim_is_switch(node); left--) {
        uint8_t exit = sim_lft_get(node, to->info.lid);
        if (to->info.lid > node->switch_info.linear_top || exit > node->info.n_ports) {
            return false;
        }
        const struct sim_port *out = &node->ports[exit];
        if (!sim_link_up(out) || out->peer == to) {
            return out == to || sim_link_up(out);
        }
        node = out->peer->node;
    }
    return false;
}

static void broken_routes_are_those_that_a_walk_finds(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct rig rig;
        struct rng rng = {seed};
        rig_init(&rig, "tree3:6", seed); /* Its 99 LIDs fill more than one block. */
        manager_start(&rig.manager, rig.port, MAD_SM_MASTER);
        configure(rig.sim, rig.port);
        size_t n_ports = sim_end_port_count(rig.sim), expected = 0;
        for (size_t i = 0; i < n_ports; i++) {
            struct sim_node *node = sim_end_port_at(rig.sim, i)->node;
            if (!sim_is_switch(node)) {
                continue;
            }
            for (int changes = 0; changes < 4; changes++) {
                sim_lft_set(node, 1 + rng_below(&rng, n_ports), rng_below(&rng, 9));
            }
            node->switch_info.linear_top -= rng_below(&rng, 20) == 0 ? rng_below(&rng, 70) : 0;
        }
        for (size_t i = 0; i < n_ports; i++) {
            const struct sim_node *node = sim_end_port_at(rig.sim, i)->node;
            for (size_t j = 0; j < n_ports && sim_is_switch(node); j++) {
                expected += !walk_arrives(node, sim_end_port_at(rig.sim, j));
            }
        }
        size_t found = rig_audit(&rig).broken_routes;
        if (found != expected || found == 0) {
            fail_msg("seed %d: %zu broken routes, not %zu", (int)seed, found, expected);
        }
        rig_close(&rig);
    }
}

static void shortest_paths_round_a_torus_are_a_credit_loop(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, "torus:5", 1);
    manager_start(&rig.manager, rig.port, MAD_SM_MASTER);
    configure(rig.sim, rig.port);
    assert_true(sim_has_credit_loop(rig.sim));
    assert_fault(&rig, broken_routes, 0, "credit loop");
    rig_close(&rig);
}

static void what_no_manager_can_reach_is_only_counted(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, "tree2:4", 1);
    assert_int_equal(sim_split(rig_node(&rig, "leaf3"), 1), 2);
    sim_mute(rig_node(&rig, "host00003"), true);
    manager_start(&rig.manager, rig.port, MAD_SM_MASTER);
    configure(rig.sim, rig.port);
    struct sim_audit audit = rig_audit(&rig);
    assert_true(audit.ok && audit.islands == 1 && audit.unmanaged_ports == 4);

    struct manager other;
    manager_start(&other, rig_port(&rig, "host00007", 1), MAD_SM_STANDBY);
    assert_fault(&rig, islands, 2, "host00007");
    inbox_close(&other.inbox);
    rig_close(&rig);
}

static void count_reached(void *ctx, struct sim_port *port)
{
    *(int *)ctx += port->number;
}

static void multicast_trees_must_be_whole_and_free_of_loops(void **state)
{
    struct rig *rig = *state;
    rig->manager.multicast = true;
    sim_hosts_start(rig->sim, NEVER);
    rig_run(rig, 10);
    assert_fault(rig, broken_groups, 1, "0xc000");
    struct sim_node *root = rig_node(rig, "spine0"), *other = rig_node(rig, "spine1");
    for (uint8_t i = 1; i <= 4; i++) {
        sim_mft_set(root, GROUP_MLID, i, true);
        for (uint8_t port = 1; port <= 3; port++) {
            sim_mft_set(root->ports[i].peer->node, GROUP_MLID, port, true);
        }
    }
    int reached = 0;
    assert_true(rig_audit(rig).ok);
    assert_true(sim_multicast(rig->port, GROUP_MLID, count_reached, &reached));
    assert_int_equal(reached, 7);

    root->switch_info.multicast_top = MAD_LID_UNICAST_MAX;
    assert_fault(rig, broken_groups, 1, "to 2 of its 8 members");
    root->switch_info.multicast_top = GROUP_MLID;
    sim_mft_set(rig_node(rig, "leaf2"), GROUP_MLID, 3, false);
    assert_fault(rig, broken_groups, 1, "host00004");
    sim_mft_set(rig_node(rig, "leaf2"), GROUP_MLID, 3, true);
    root->ports[4].peer->info.state =
        MAD_PORT_ARMED; /* Packets can come down to leaf3, but not go up. */
    assert_fault(rig, broken_groups, 1, "Armed");
    root->ports[4].peer->info.state = MAD_PORT_ACTIVE;
    for (uint8_t i = 1; i <= 2; i++) {
        sim_mft_set(other, GROUP_MLID, i, true);
        sim_mft_set(other->ports[i].peer->node, GROUP_MLID, 4, true);
    }
    assert_fault(rig, multicast_loops, 1, "loops");
}

static void talking_needs_a_full_member_and_willing_switches(void **state)
{
    struct rig *rig = *state;
    struct sim_port *a = rig->port, *b = rig_port(rig, "host00004", 1);
    a->pkeys[0] = b->pkeys[0] = MAD_PKEY_DEFAULT;
    assert_int_equal(sim_can_talk(a, b), 0);
    assert_int_equal(sim_can_talk(a, rig->manager.port), MAD_PKEY_DEFAULT);
    a->pkeys[5] = 0x8011;
    b->pkeys[2] = 0x0011;
    assert_int_equal(sim_can_talk(a, b), 0x11);
    b->peer->info.enforce_outbound = 1;
    assert_int_equal(sim_can_talk(b, a), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONFIGURED(a_configured_fabric_passes),
        FRESH(a_fabric_without_a_manager_fails),
        CONFIGURED(exactly_one_manager_must_answer_as_master),
        CONFIGURED(ports_must_be_active_matched_and_addressed),
        CONFIGURED(every_switch_must_reach_every_lid),
        cmocka_unit_test(broken_routes_are_those_that_a_walk_finds),
        cmocka_unit_test(shortest_paths_round_a_torus_are_a_credit_loop),
        cmocka_unit_test(what_no_manager_can_reach_is_only_counted),
        CONFIGURED(multicast_trees_must_be_whole_and_free_of_loops),
        CONFIGURED(talking_needs_a_full_member_and_willing_switches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

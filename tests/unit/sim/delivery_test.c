/* How packets travel: routes, P_Keys, traps, buffers, time and noise. */
#include "rig.h"

static uint16_t lid(const struct rig *rig, const char *name)
{
    return sim_home_port(rig_node(rig, name))->info.lid;
}

static void a_directed_route_needs_every_hop(void **state)
{
    struct rig *rig = *state;
    assert_int_equal(rig_get(rig, "\1\3\4\1", UMAD_SM_ATTR_NODE_DESC, 0), 0);
    assert_string_equal((char *)rig->reply.data, "host00006");
    assert_int_equal(rig->reply.hop_pointer, 0);
    assert_int_equal(rig_get(rig, "\2", UMAD_SM_ATTR_NODE_DESC, 0), NO_ANSWER);
    assert_int_equal(rig_get(rig, "\1\5", UMAD_SM_ATTR_NODE_DESC, 0), NO_ANSWER);
    assert_int_equal(rig_get(rig, "\1\2\1", UMAD_SM_ATTR_NODE_DESC, 0), NO_ANSWER);
    struct mad_smp smp = rig_smp(rig, "\1", GET, UMAD_SM_ATTR_NODE_DESC, 0);
    assert_int_equal(rig_exchange(rig, 0, &smp), NO_ANSWER);
    sim_cut(rig_port(rig, "spine0", 4));
    assert_int_equal(rig_get(rig, "\1\3\4\1", UMAD_SM_ATTR_NODE_DESC, 0), NO_ANSWER);
}

static void lid_routes_follow_the_tables_up_to_their_top(void **state)
{
    struct rig *rig = *state;
    struct sim_node *leaf = rig_node(rig, "leaf0"), *spine = rig_node(rig, "spine0");
    uint16_t far = lid(rig, "host00005");
    assert_int_equal(rig_get_by_lid(rig, far, UMAD_SM_ATTR_NODE_DESC), 0);
    assert_string_equal((char *)rig->reply.data, "host00005");
    assert_int_equal(rig->inbox.packet.peer.lid, far);
    leaf->switch_info.linear_top = far - 1;
    assert_int_equal(rig_get_by_lid(rig, far, UMAD_SM_ATTR_NODE_DESC), NO_ANSWER);
    leaf->switch_info.linear_top = far;
    sim_lft_set(leaf, far, 2);
    assert_int_equal(rig_get_by_lid(rig, far, UMAD_SM_ATTR_NODE_DESC), NO_ANSWER);

    /* A circle: leaf0, spine0, leaf1, spine1. */
    sim_lft_set(leaf, far, 3);
    sim_lft_set(spine, far, 2);
    sim_lft_set(rig_node(rig, "leaf1"), far, 4);
    sim_lft_set(rig_node(rig, "spine1"), far, 1);
    assert_int_equal(rig_get_by_lid(rig, far, UMAD_SM_ATTR_NODE_DESC), NO_ANSWER);
}

static void lid_and_directed_parts_combine(void **state)
{
    struct rig *rig = *state;
    struct mad_smp smp = rig_smp(rig, "\3", GET, UMAD_SM_ATTR_NODE_DESC, 0);
    smp.dr_slid = rig->port->info.lid;
    assert_int_equal(rig_exchange(rig, lid(rig, "spine1"), &smp), 0);
    assert_string_equal((char *)rig->reply.data, "leaf2");
    smp.dr_dlid = lid(rig, "host00005");
    assert_int_equal(rig_exchange(rig, lid(rig, "spine1"), &smp), 0);
    assert_string_equal((char *)rig->reply.data, "host00005");
}

static bool sa_answers(struct rig *rig, uint16_t pkey_index)
{
    uint8_t bytes[MAD_SIZE] = {0};
    mad_header_encode(&(struct mad_header){1, UMAD_CLASS_SUBN_ADM, 2, GET, .tid = ++rig->last_tid},
                      bytes);
    const struct mad_packet packet = {
        .peer = {.lid = rig->manager.port->info.lid, .qp = 1, .pkey_index = pkey_index},
        .bytes = bytes,
        .size = MAD_SIZE,
        .timeout_ms = TIMEOUT_MS};
    assert_int_equal(sim_client_send(rig->inbox.client, &packet, 0), 0);
    rig_run(rig, TIMEOUT_MS);
    return !rig->inbox.packet.timed_out;
}

static void qp1_needs_a_shared_partition_with_a_full_member(void **state)
{
    struct rig *rig = *state;
    rig->port->pkeys[3] = 0x0005;
    rig->manager.port->pkeys[9] = 0x0005;
    assert_false(sa_answers(rig, 3));
    assert_int_equal(rig->manager.port->info.p_key_violations, 1);
    rig->manager.port->pkeys[9] = 0x8005;
    assert_true(sa_answers(rig, 3));
    assert_int_equal(rig->inbox.packet.peer.pkey_index, 3);

    struct sim_port *edge = rig->port->peer;
    edge->info.enforce_inbound = 1;
    assert_false(sa_answers(rig, 3));
    edge->pkeys[1] = 0x0005;
    assert_true(sa_answers(rig, 3));
    rig->port->pkeys[3] = 0x8005;
    assert_false(sa_answers(rig, 3));
    assert_int_equal(edge->info.p_key_violations, 2);
}

static void only_smps_cross_a_link_that_is_not_active(void **state)
{
    struct rig *rig = *state;
    sim_flap(rig_port(rig, "leaf3", 3), US_PER_MS, 1);
    sim_flap(rig_port(rig, "leaf3", 4), US_PER_MS, 1);
    rig_run(rig, 1);
    assert_false(sa_answers(rig, 0));
    assert_int_equal(rig_get_by_lid(rig, rig->manager.port->info.lid, UMAD_SM_ATTR_SM_INFO), 0);
}

static void data_activates_an_armed_port_unless_its_sl_is_dropped(void **state)
{
    struct rig *rig = *state;
    const uint8_t sl0_to_vl15[MAD_SMP_DATA_SIZE] = {0xF0}, all_to_vl0[MAD_SMP_DATA_SIZE] = {0};
    rig->manager.port->info.state = MAD_PORT_ARMED;
    assert_int_equal(rig_set(rig, "", UMAD_SM_ATTR_SLVL_TABLE, 0, sl0_to_vl15), 0);
    assert_false(sa_answers(rig, 0));
    assert_int_equal(rig_set(rig, "", UMAD_SM_ATTR_SLVL_TABLE, 0, all_to_vl0), 0);
    assert_true(sa_answers(rig, 0));
    assert_int_equal(rig->manager.port->info.state, MAD_PORT_ACTIVE);
}

static void a_multicast_packet_follows_the_tables_and_names_its_sender(void **state)
{
    struct rig *rig = *state;
    uint8_t bytes[MAD_SIZE] = {0};
    mad_header_encode(&(struct mad_header){1, UMAD_CLASS_SUBN_ADM, 2, .method = UMAD_METHOD_SEND},
                      bytes);
    const struct mad_packet packet = {
        .peer = {.lid = GROUP_MLID, .qp = 1, .has_grh = true}, .bytes = bytes, .size = MAD_SIZE};
    const struct sim_port *exits[] = {rig_port(rig, "leaf0", 4), rig_port(rig, "spine1", 4),
                                      rig->manager.port->peer};
    for (size_t i = 0; i < ARRAY_SIZE(exits); i++) {
        sim_mft_set(exits[i]->node, GROUP_MLID, exits[i]->number, true);
        assert_int_equal(sim_client_send(rig->inbox.client, &packet, 0), 0);
        rig_run(rig, 1);
        assert_int_equal(rig->manager.inbox.count, i == ARRAY_SIZE(exits) - 1);
    }
    assert_int_equal(mad_gid_guid(rig->manager.inbox.packet.peer.gid), rig->port->guid);
}

static void repress(struct manager *manager, uint64_t tid_offset)
{
    struct mad_smp smp;
    uint8_t bytes[MAD_SIZE];
    assert_int_equal(mad_parse_smp(&manager->inbox.packet, &smp), 0);
    mad_smp_make_reply(&smp, 0);
    smp.tid += tid_offset;
    mad_smp_encode(&smp, bytes);
    const struct mad_packet packet = {
        .peer = manager->inbox.packet.peer, .bytes = bytes, .size = MAD_SIZE};
    assert_int_equal(sim_client_send(manager->inbox.client, &packet, 0), 0);
}

static void a_trap_repeats_until_its_own_tid_is_repressed(void **state)
{
    struct rig *rig = *state;
    sim_cut(rig_port(rig, "host00002", 1));
    rig_run(rig, 1);
    assert_int_equal(rig->manager.inbox.count, 1);
    assert_int_equal(rig->manager.inbox.packet.peer.lid, lid(rig, "leaf1"));
    repress(&rig->manager, 1);
    rig_run(rig, 2500);
    assert_int_equal(rig->manager.inbox.count, 3);
    repress(&rig->manager, 0);
    rig_run(rig, 1);
    assert_true(sim_next_us(rig->sim) == NEVER);
}

static void a_burst_overflows_a_slow_switch(void **state)
{
    struct rig *rig = *state;
    struct sim_node *leaf = rig_node(rig, "leaf0");
    leaf->vl15_buffers = 3;
    leaf->service_us = 2000;
    for (int i = 0; i < 10; i++) {
        struct mad_smp smp = rig_smp(rig, "\1", GET, UMAD_SM_ATTR_NODE_INFO, 0);
        rig_post(rig, MAD_LID_PERMISSIVE, &smp);
    }
    rig_run(rig, 5);
    assert_int_equal(rig->inbox.count, 2);
    rig_run(rig, 4);
    assert_int_equal(rig->inbox.count, 3);
    assert_int_equal(sim_counters(rig->sim)->overflowed, 7);
}

static void noise_loses_repeats_and_delays(void **state)
{
    struct rig *rig = *state;
    sim_set_noise(rig->sim, &(struct sim_noise){.loss = 0.1});
    int answered = 0;
    for (int i = 0; i < 1000; i++) {
        answered += rig_get(rig, "\1\3", UMAD_SM_ATTR_NODE_INFO, 0) == 0;
    }
    assert_in_range(answered, 760, 860);

    uint64_t gets = sim_counters(rig->sim)->gets;
    sim_set_noise(rig->sim, &(struct sim_noise){.duplicate = 1});
    assert_int_equal(rig_get(rig, "\1", UMAD_SM_ATTR_NODE_INFO, 0), 0);
    rig_run(rig, 100);
    assert_int_equal(sim_counters(rig->sim)->gets, gets + 2);
    assert_int_equal(rig->inbox.count, 1001);

    sim_set_noise(rig->sim, &(struct sim_noise){.delay = 1, .delay_us = 100 * US_PER_S});
    assert_int_equal(rig_get(rig, "\1", UMAD_SM_ATTR_NODE_INFO, 0), NO_ANSWER);
    rig_run(rig, 100000);
    assert_int_equal(sim_counters(rig->sim)->gets, gets + 3);
}

static void reordered_sets_land_out_of_order(void **state)
{
    struct rig *rig = *state;
    sim_set_noise(rig->sim, &(struct sim_noise){.reorder = 0.5});
    int overtaken = 0;
    for (int i = 0; i < 50; i++) {
        for (uint8_t exit = 1; exit <= 2; exit++) {
            struct mad_smp smp = rig_smp(rig, "\1", SET, UMAD_SM_ATTR_LINEAR_FT, 0);
            smp.data[1] = exit;
            rig_post(rig, MAD_LID_PERMISSIVE, &smp);
        }
        rig_run(rig, TIMEOUT_MS);
        overtaken += sim_lft_get(rig_node(rig, "leaf0"), 1) == 1;
    }
    assert_in_range(overtaken, 5, 40);
}

struct seen {
    size_t sent, applied;
    const struct sim_port *from, *to;
    bool lose;
};

static void see_sent(void *ctx, const struct sim_port *from, const struct mad_packet *packet)
{
    (void)from;
    ((struct seen *)ctx)->sent += packet->size == MAD_SIZE;
}

static void see_applied(void *ctx, const struct sim_port *from, const struct sim_port *to,
                        const struct mad_smp *set)
{
    struct seen *seen = ctx;
    seen->applied += set->attribute == UMAD_SM_ATTR_PKEY_TABLE;
    seen->from = from;
    seen->to = to;
}

static bool see_wire(void *ctx, const struct sim_port *from, const struct mad_packet *packet)
{
    (void)from;
    (void)packet;
    return !((struct seen *)ctx)->lose;
}

static void the_observer_learns_who_set_what(void **state)
{
    struct rig *rig = *state;
    struct seen seen = {0};
    const uint8_t data[MAD_SMP_DATA_SIZE] = {0};
    sim_observe(rig->sim, &(struct sim_observer){&seen, see_sent, see_applied, see_wire});
    assert_int_equal(rig_set(rig, "\1", UMAD_SM_ATTR_PKEY_TABLE, 2 << 16, data), 0);
    assert_int_equal(rig_set(rig, "\1", UMAD_SM_ATTR_PKEY_TABLE, 9 << 16, data), INVALID);
    seen.lose = true;
    assert_int_equal(rig_set(rig, "\1", UMAD_SM_ATTR_PKEY_TABLE, 3 << 16, data), NO_ANSWER);
    assert_true(seen.sent == 3 && seen.applied == 1 && rig->port->sets_sent == 1);
    assert_ptr_equal(seen.from, rig->port);
    assert_ptr_equal(seen.to, rig_port(rig, "leaf0", 2));
    assert_ptr_equal(seen.to->node->last_writer, rig->port);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(a_directed_route_needs_every_hop),
        CONFIGURED(lid_routes_follow_the_tables_up_to_their_top),
        CONFIGURED(lid_and_directed_parts_combine),
        CONFIGURED(qp1_needs_a_shared_partition_with_a_full_member),
        CONFIGURED(only_smps_cross_a_link_that_is_not_active),
        CONFIGURED(data_activates_an_armed_port_unless_its_sl_is_dropped),
        CONFIGURED(a_multicast_packet_follows_the_tables_and_names_its_sender),
        CONFIGURED(a_trap_repeats_until_its_own_tid_is_repressed),
        FRESH(a_burst_overflows_a_slow_switch),
        CONFIGURED(noise_loses_repeats_and_delays),
        CONFIGURED(reordered_sets_land_out_of_order),
        FRESH(the_observer_learns_who_set_what),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A device's attributes: what it keeps, what it refuses, and its M_Key. */
#include "rig.h"

#include "mad/rate.h"

#define LEAF "\1"
#define NEIGHBOUR "\1\2"
#define EXTENDED MAD_PORT_INFO_EXTENDED_SPEEDS

static struct mad_port_info replied_port(const struct rig *rig)
{
    struct mad_port_info info;
    mad_port_info_decode(rig->reply.data, &info);
    return info;
}

static void node_info_names_the_port_that_was_entered(void **state)
{
    struct rig *rig = *state;
    struct mad_node_info info;
    assert_int_equal(rig_get(rig, "\1\3\2", UMAD_SM_ATTR_NODE_INFO, 0), 0);
    mad_node_info_decode(rig->reply.data, &info);
    assert_int_equal(info.node_guid, rig_node(rig, "leaf1")->info.node_guid);
    assert_int_equal(info.port_guid, info.node_guid);
    assert_int_equal(info.local_port, 3);
    assert_memory_equal(rig->reply.return_path + 1, "\1\1\3", 3);
    assert_int_equal(rig_get(rig, NEIGHBOUR, UMAD_SM_ATTR_NODE_DESC, 0), 0);
    assert_string_equal((char *)rig->reply.data, "host00001");
}

static void a_wrong_request_gets_its_status(void **state)
{
    struct rig *rig = *state;
    static const struct {
        const char *path;
        uint32_t method, attribute, modifier;
        int status;
    } cases[] = {
        {LEAF, UMAD_METHOD_SEND, UMAD_SM_ATTR_NODE_INFO, 0, UMAD_STATUS_METHOD_NOT_SUPPORTED},
        {LEAF, SET, UMAD_SM_ATTR_NODE_INFO, 0, UNSUPPORTED},
        {LEAF, SET, UMAD_SM_ATTR_NODE_DESC, 0, UNSUPPORTED},
        {LEAF, GET, 0x13, 0, UNSUPPORTED},
        {LEAF, GET, 0xFF90, 0, UNSUPPORTED},
        {NEIGHBOUR, GET, UMAD_SM_ATTR_SWITCH_INFO, 0, UNSUPPORTED},
        {NEIGHBOUR, GET, UMAD_SM_ATTR_LINEAR_FT, 0, UNSUPPORTED},
        {NEIGHBOUR, GET, UMAD_SM_ATTR_SM_INFO, 0, UNSUPPORTED},
        {LEAF, GET, UMAD_SM_ATTR_NODE_INFO, 1, INVALID},
        {LEAF, GET, UMAD_SM_ATTR_PORT_INFO, 4, 0},
        {LEAF, GET, UMAD_SM_ATTR_PORT_INFO, 5, INVALID},
        {LEAF, GET, UMAD_SM_ATTR_LINEAR_FT, 767, 0},
        {LEAF, GET, UMAD_SM_ATTR_LINEAR_FT, 768, INVALID},
        {LEAF, GET, UMAD_SM_ATTR_MCAST_FT, 511, 0},
        {LEAF, GET, UMAD_SM_ATTR_MCAST_FT, 512, INVALID},
        {LEAF, GET, UMAD_SM_ATTR_MCAST_FT, 1 << 28, INVALID},
        {LEAF, GET, UMAD_SM_ATTR_PKEY_TABLE, 1, INVALID},
        {LEAF, GET, UMAD_SM_ATTR_PKEY_TABLE, 5 << 16, INVALID},
        {NEIGHBOUR, GET, UMAD_SM_ATTR_PKEY_TABLE, 4, INVALID},
        {NEIGHBOUR, GET, UMAD_SM_ATTR_GUID_INFO, 16, INVALID},
        {LEAF, GET, UMAD_SM_ATTR_SLVL_TABLE, 5 << 8 | 1, INVALID},
        {LEAF, GET, UMAD_SM_ATTR_VL_ARB_TABLE, 2 << 16 | 1, INVALID},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct mad_smp smp =
            rig_smp(rig, cases[i].path, cases[i].method, cases[i].attribute, cases[i].modifier);
        if (rig_exchange(rig, MAD_LID_PERMISSIVE, &smp) != cases[i].status) {
            fail_msg("case %zu got status %#x", i, rig->reply.status);
        }
    }
    struct mad_smp smp = rig_smp(rig, LEAF, GET, UMAD_SM_ATTR_NODE_INFO, 0);
    smp.class_version = 2;
    assert_int_equal(rig_exchange(rig, MAD_LID_PERMISSIVE, &smp), UMAD_STATUS_BAD_VERSION);
}

static void tables_keep_what_fits_in_them(void **state)
{
    struct rig *rig = *state;
    static const struct {
        const char *path;
        uint32_t attribute, modifier, other_modifier;
        size_t kept;
    } cases[] = {
        {LEAF, UMAD_SM_ATTR_LINEAR_FT, 700, 699, 64},
        {LEAF, UMAD_SM_ATTR_PKEY_TABLE, 0, 1 << 16, 16},
        {LEAF, UMAD_SM_ATTR_PKEY_TABLE, 2 << 16 | 1, 3 << 16 | 1, 64},
        {NEIGHBOUR, UMAD_SM_ATTR_PKEY_TABLE, 3, 2, 64},
        {NEIGHBOUR, UMAD_SM_ATTR_GUID_INFO, 1, 2, 64},
        {LEAF, UMAD_SM_ATTR_SLVL_TABLE, 1 << 8 | 2, 3 << 8 | 2, 8},
        {LEAF, UMAD_SM_ATTR_VL_ARB_TABLE, 3 << 16 | 1, 1 << 16 | 1, 16},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint8_t data[MAD_SMP_DATA_SIZE];
        memset(data, (int)i + 1, sizeof(data));
        assert_int_equal(rig_set(rig, cases[i].path, cases[i].attribute, cases[i].modifier, data),
                         0);
        memset(data + cases[i].kept, 0, sizeof(data) - cases[i].kept);
        assert_int_equal(rig_get(rig, cases[i].path, cases[i].attribute, cases[i].modifier), 0);
        assert_memory_equal(rig->reply.data, data, sizeof(data));
        assert_int_equal(rig_get(rig, cases[i].path, cases[i].attribute, cases[i].other_modifier),
                         0);
        assert_int_not_equal(rig->reply.data[1], data[1]);
    }
    assert_int_equal(sim_lft_get(rig_node(rig, "leaf0"), 700 * 64), 1);
}

static void read_only_entries_stay(void **state)
{
    struct rig *rig = *state;
    uint8_t ones[MAD_SMP_DATA_SIZE];
    memset(ones, 0xFF, sizeof(ones));
    assert_int_equal(rig_set(rig, NEIGHBOUR, UMAD_SM_ATTR_GUID_INFO, 0, ones), 0);
    assert_int_equal(mad_get_bits(rig->reply.data, 0, 64), rig_port(rig, "host00001", 1)->guid);
    assert_int_equal(rig_set(rig, LEAF, UMAD_SM_ATTR_MCAST_FT, 1, ones), 0);
    assert_int_equal(mad_get_bits(rig->reply.data, 0, 16), 0x1F);
    assert_true(sim_mft_get(rig_node(rig, "leaf0"), 0xC020, 4));
    assert_false(sim_mft_get(rig_node(rig, "leaf0"), 0xC01F, 4));

    struct mad_port_info info = unchanged(rig->port);
    info.capabilities = info.guid_cap = info.mtu_cap = info.width_active = 0;
    info.lid = 7;
    struct mad_port_info expected = rig->port->info;
    expected.lid = 7;
    assert_int_equal(rig_set_port(rig, "", 0, &info), 0);
    assert_memory_equal(&rig->port->info, &expected, sizeof(expected));

    struct sim_port *external = rig_port(rig, "leaf0", 2);
    info = unchanged(external);
    info.lid = info.m_key = info.hoq_life = info.enforce_inbound = 1;
    assert_int_equal(rig_set_port(rig, LEAF, 2, &info), 0);
    assert_true(external->info.lid == 0 && external->info.m_key == 0);
    assert_true(external->info.hoq_life == 1 && external->info.enforce_inbound);
}

static void a_bad_field_refuses_the_whole_set(void **state)
{
    struct rig *rig = *state;
    struct mad_port_info sets[8], before = rig->port->info;
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
        sets[i] = unchanged(rig->port);
        sets[i].lid = 9;
    }
    sets[0].lid = 0xC000;
    sets[1].sm_lid = 0xFFFF;
    sets[2].lmc = 1;
    sets[3].neighbor_mtu = 0;
    sets[4].operational_vls = before.vl_cap + 1;
    sets[5].width_enabled = 8;
    sets[6].physical_state = MAD_PHYSICAL_UP;
    sets[7].state = MAD_PORT_INIT;
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
        assert_int_equal(rig_set_port(rig, "", 0, &sets[i]), INVALID);
        assert_memory_equal(&rig->port->info, &before, sizeof(before));
    }
}

static int set_state(struct rig *rig, const char *path, struct sim_port *port, uint8_t wanted)
{
    struct mad_port_info info = unchanged(port);
    info.state = wanted;
    return rig_set_port(rig, path, port->number, &info);
}

static void both_ends_are_armed_before_either_is_active(void **state)
{
    struct rig *rig = *state;
    struct sim_port *far = rig->port->peer;
    assert_int_equal(set_state(rig, "", rig->port, MAD_PORT_ACTIVE), INVALID);
    assert_int_equal(set_state(rig, "", rig->port, MAD_PORT_ARMED), 0);
    assert_int_equal(set_state(rig, "", rig->port, MAD_PORT_ARMED), INVALID);
    assert_int_equal(set_state(rig, "", rig->port, MAD_PORT_ACTIVE), INVALID);
    assert_int_equal(set_state(rig, LEAF, far, MAD_PORT_ARMED), 0);
    assert_int_equal(set_state(rig, "", rig->port, MAD_PORT_ACTIVE), 0);
    assert_int_equal(set_state(rig, "", rig->port, MAD_PORT_ACTIVE), INVALID);
    assert_int_equal(set_state(rig, LEAF, far, MAD_PORT_DOWN), 0);
    assert_true(rig->port->info.state == MAD_PORT_INIT && far->info.state == MAD_PORT_INIT);
}

static void a_disabled_port_returns_at_the_speed_that_is_enabled(void **state)
{
    struct rig *rig = *state;
    struct sim_port *port = rig_port(rig, "leaf0", 2), *host = port->peer;
    assert_int_equal(mad_link_mbps(&host->info, host->info.capabilities), 100000);
    struct mad_port_info info = unchanged(port);
    info.physical_state = MAD_PHYSICAL_DISABLED;
    info.extended_speed_enabled = 1;
    assert_int_equal(rig_set_port(rig, LEAF, EXTENDED | 2, &info), 0);
    sim_heal(rig->sim);
    assert_int_equal(host->info.state, MAD_PORT_DOWN);
    info.physical_state = MAD_PHYSICAL_POLLING;
    assert_int_equal(rig_set_port(rig, LEAF, EXTENDED | 2, &info), 0);
    assert_int_equal(host->info.state, MAD_PORT_INIT);
    assert_int_equal(mad_link_mbps(&host->info, host->info.capabilities), 56000);
}

static void extended_speeds_need_the_modifier_bit_and_the_capability(void **state)
{
    struct rig *rig = *state;
    struct mad_port_info info = unchanged(rig->port);
    assert_int_equal(rig_set_port(rig, "", 0, &info), 0);
    assert_int_equal(replied_port(rig).extended_speed_active, 0);
    rig->port->node->hides_speeds = true;
    assert_int_equal(rig_get(rig, "", UMAD_SM_ATTR_PORT_INFO, 0), 0);
    assert_int_equal(replied_port(rig).extended_speed_active, 0);
    assert_int_equal(rig_get(rig, "", UMAD_SM_ATTR_PORT_INFO, EXTENDED), 0);
    assert_int_equal(replied_port(rig).extended_speed_active, 2);
    rig->port->info.capabilities &= ~(uint32_t)MAD_CAP_EXTENDED_SPEEDS;
    assert_int_equal(rig_get(rig, "", UMAD_SM_ATTR_PORT_INFO, EXTENDED), INVALID);
}

static int set_switch(struct rig *rig, struct mad_switch_info info)
{
    uint8_t data[MAD_SMP_DATA_SIZE] = {0};
    mad_switch_info_encode(&info, data);
    return rig_set(rig, LEAF, UMAD_SM_ATTR_SWITCH_INFO, 0, data);
}

static void port_state_change_is_cleared_by_writing_one(void **state)
{
    struct rig *rig = *state;
    const struct mad_switch_info *info = &rig_node(rig, "leaf0")->switch_info;
    assert_int_equal(set_switch(rig, (struct mad_switch_info){.linear_top = 9}), 0);
    assert_true(info->port_state_change && info->linear_top == 9 && info->linear_cap == 0xC000);
    assert_int_equal(set_switch(rig, (struct mad_switch_info){.linear_top = 0xC000}), INVALID);
    assert_int_equal(set_switch(rig, (struct mad_switch_info){.multicast_top = 5}), INVALID);
    assert_int_equal(set_switch(rig, (struct mad_switch_info){.port_state_change = 1}), 0);
    assert_int_equal(set_state(rig, LEAF, rig_port(rig, "leaf0", 2), MAD_PORT_ARMED), 0);
    assert_false(info->port_state_change);
    sim_cut(rig_port(rig, "host00001", 1));
    assert_true(info->port_state_change);
}

static void each_protection_level_guards_what_it_should(void **state)
{
    struct rig *rig = *state;
    struct sim_port *port = rig_port(rig, "host00001", 1);
    for (uint8_t level = 0; level < 4; level++) {
        struct mad_port_info info = unchanged(port);
        info.m_key = rig->m_key = 0x1234;
        info.m_key_protection = level;
        info.m_key_violations = 0;
        assert_int_equal(rig_set_port(rig, NEIGHBOUR, 0, &info), 0);
        assert_int_equal(replied_port(rig).m_key, 0x1234);
        rig->m_key = 0;
        assert_int_equal(rig_get(rig, NEIGHBOUR, UMAD_SM_ATTR_PORT_INFO, 0),
                         level < 2 ? 0 : NO_ANSWER);
        if (level < 2) {
            assert_int_equal(replied_port(rig).m_key, level == 0 ? 0x1234 : 0);
        }
        assert_int_equal(rig_set_port(rig, NEIGHBOUR, 0, &info), NO_ANSWER);
        assert_int_equal(port->info.m_key_violations, level < 2 ? 1 : 2);
    }
}

static void the_lease_runs_from_a_violation_until_the_right_key(void **state)
{
    struct rig *rig = *state;
    struct mad_port_info *info = &rig_port(rig, "leaf0", 0)->info;
    info->m_key = 5;
    info->m_key_protection = 2;
    info->m_key_lease_s = 2;
    assert_int_equal(rig_get(rig, LEAF, UMAD_SM_ATTR_NODE_INFO, 0), NO_ANSWER);
    struct mad_smp trap;
    struct mad_notice notice;
    struct mad_m_key_trap details;
    assert_int_equal(mad_parse_smp(&rig->manager.inbox.packet, &trap), 0);
    mad_notice_decode(trap.data, &notice);
    mad_m_key_trap_decode(notice.details, &details);
    assert_true(notice.trap == 256 && details.attribute == UMAD_SM_ATTR_NODE_INFO);

    rig->m_key = 5;
    assert_int_equal(rig_get(rig, LEAF, UMAD_SM_ATTR_NODE_INFO, 0), 0);
    rig_run(rig, 5000);
    rig->m_key = 6;
    for (int i = 0; i < 2; i++) {
        assert_int_equal(rig_get(rig, LEAF, UMAD_SM_ATTR_NODE_INFO, 0), NO_ANSWER);
        rig_run(rig, 1100);
    }
    assert_int_equal(rig_get(rig, LEAF, UMAD_SM_ATTR_PORT_INFO, 0), 0);
    assert_int_equal(replied_port(rig).m_key, 5);
}

static void models_differ_unless_they_are_to_be_uniform(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 2; seed++) {
        struct rig rig;
        rig_init(&rig, "tree2:8", seed);
        size_t smaller = 0, without = 0;
        for (size_t i = 0; i < sim_end_port_count(rig.sim); i++) {
            const struct sim_port *port = sim_end_port_at(rig.sim, i);
            smaller += port->number == 1 && port->n_pkeys < 128;
            without += port->number == 1 && !(port->info.capabilities & MAD_CAP_CLIENT_REREGISTER);
        }
        assert_int_equal(smaller > 0, seed);
        assert_int_equal(without > 0, seed);
        rig_close(&rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(node_info_names_the_port_that_was_entered),
        FRESH(a_wrong_request_gets_its_status),
        FRESH(tables_keep_what_fits_in_them),
        FRESH(read_only_entries_stay),
        FRESH(a_bad_field_refuses_the_whole_set),
        FRESH(both_ends_are_armed_before_either_is_active),
        FRESH(a_disabled_port_returns_at_the_speed_that_is_enabled),
        FRESH(extended_speeds_need_the_modifier_bit_and_the_capability),
        FRESH(port_state_change_is_cleared_by_writing_one),
        FRESH(each_protection_level_guards_what_it_should),
        CONFIGURED(the_lease_runs_from_a_violation_until_the_right_key),
        cmocka_unit_test(models_differ_unless_they_are_to_be_uniform),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What holds for every request: its form, its key, what it may see, and its turn. */
#include "fixture.h"

enum {
    NODES = UMAD_SA_ATTR_NODE_REC,
    PORTS = UMAD_SA_ATTR_PORT_INFO_REC,
    PKEYS = UMAD_SA_ATTR_PKEY_TABLE_REC,
    CLASS = UMAD_ATTR_CLASS_PORT_INFO,
};

/* The size of a table, as host 1 sees it, for records whose first field is a LID. Zero is any. */
static size_t count(struct world *w, unsigned attribute, unsigned lid)
{
    uint8_t wire[MAD_SA_DATA_SIZE] = {lid >> 8, lid & 0xFF};
    assert_int_equal(world_ask(w, 1, TABLE, attribute, lid != 0, wire), SA_OK);
    return world_count(w);
}

static void every_table_has_its_records(void **state)
{
    static const struct {
        unsigned attribute;
        size_t all, of_leaf, of_host;
    } tables[] = {
        {NODES, 7, 1, 1},
        {PORTS, 4 + 3 * 19, 19, 1},
        {UMAD_SA_ATTR_LINK_REC, 12, 3, 1},
        {UMAD_SA_ATTR_SWITCH_INFO_REC, 3, 1, 0},
        {UMAD_SA_ATTR_LINEAR_FT_REC, 3, 1, 0},
        {UMAD_SA_ATTR_SLVL_REC, 4 + 3 * 361, 361, 1},
        {UMAD_SA_ATTR_VL_ARB_REC, 4 * 61, 4 * 19, 4},
        {PKEYS, 8 + 3 * 19, 19, 2},
        {UMAD_SA_ATTR_GUID_INFO_REC, 14, 2, 2},
        {UMAD_SA_ATTR_SM_INFO_REC, 2, 0, 1},
    };
    struct world *w = *state;
    w->key = 1;
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        assert_int_equal(count(w, tables[i].attribute, 0), tables[i].all);
        assert_int_equal(w->reply->header.rmpp_flags, UMAD_RMPP_FLAG_ACTIVE);
        assert_int_equal(w->reply->header.sm_key, 0);
        assert_int_equal(count(w, tables[i].attribute, LEAF_B), tables[i].of_leaf);
        assert_int_equal(count(w, tables[i].attribute, 2), tables[i].of_host);
        assert_int_equal(count(w, tables[i].attribute, 0xFFFF), 0);
    }
}

static void a_multicast_table_is_served_by_block_and_position(void **state)
{
    struct world *w = *state;
    struct fabric_tree *tree =
        table_put(&w->fabric->trees, NODE(SPINE), row_new(sizeof(*tree) + 64 * 2 * 2));
    tree->masks[33 * 2 + 1] = 0x0104;
    assert_int_equal(count(w, UMAD_SA_ATTR_MCAST_FT_REC, 0), 4);
    struct mad_mft_record record = {.lid = SPINE, .block = 1, .position = 1};
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    mad_mft_record_encode(&record, wire);
    assert_int_equal(world_ask(w, 1, GET, UMAD_SA_ATTR_MCAST_FT_REC, 11, wire), SA_OK);
    mad_mft_record_decode(world_record(w, 0), &record);
    assert_memory_equal(record.masks, "\0\0\1\4\0\0", 6);
}

static void any_field_can_be_matched(void **state)
{
    struct world *w = *state;
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    mad_node_record_encode(&(struct mad_node_record){.type = MAD_NODE_SWITCH,
                                                     .port_guid = GUID(3),
                                                     .description = "node4"},
                           wire);
    assert_int_equal(world_ask(w, 1, GET, NODES, SA_BIT(4), wire), SA_TOO_MANY);
    assert_int_equal(world_ask(w, 1, GET, NODES, SA_BIT(4) | SA_BIT(14), wire), SA_NO_RECORDS);
    assert_int_equal(world_ask(w, 1, GET, NODES, SA_BIT(14) | SA_BIT(63), wire), SA_OK);
    assert_int_equal(mad_get_bits(world_record(w, 0), 0, 16), 4);
    assert_int_equal(world_ask(w, 1, GET, NODES, SA_BIT(8), wire), SA_OK);
    assert_int_equal(mad_get_bits(world_record(w, 0), 0, 16), 3);
}

/* Sends a NodeRecord Get for LID 1, with one byte changed and of any size. */
static int ask_damaged(struct world *w, size_t at, uint8_t value, size_t size)
{
    uint8_t bytes[2 * MAD_SIZE] = {
        1, UMAD_CLASS_SUBN_ADM, 2, GET, [17] = NODES, [55] = 1, [57] = 1};
    bytes[at] = value;
    world_clear_sent(w);
    sa_receive(w->master, &(struct mad_packet){.peer.lid = 1, .bytes = bytes, .size = size});
    world_settle(w);
    return w->n_sent > 0 ? w->sent[0].header.status : NO_ANSWER;
}

static void a_malformed_request_gets_its_status(void **state)
{
    assert_int_equal(ask_damaged(*state, 0, 1, MAD_SIZE), SA_OK);
    assert_int_equal(ask_damaged(*state, 0, 2, MAD_SIZE), SA_BAD_VERSION);
    assert_int_equal(ask_damaged(*state, 2, 1, MAD_SIZE), SA_BAD_VERSION);
    assert_int_equal(ask_damaged(*state, 3, 0x13, MAD_SIZE), SA_BAD_METHOD);
    assert_int_equal(ask_damaged(*state, 3, SET, MAD_SIZE), SA_BAD_ATTRIBUTE);
    assert_int_equal(ask_damaged(*state, 17, 0x77, MAD_SIZE), SA_BAD_ATTRIBUTE);
    assert_int_equal(ask_damaged(*state, 0, 1, 100), SA_INVALID);
    assert_int_equal(ask_damaged(*state, 0, 1, 300), SA_INVALID);
    assert_int_equal(ask_damaged(*state, 0, 1, 23), NO_ANSWER);
    assert_int_equal(ask_damaged(*state, 3, 0x81, MAD_SIZE), NO_ANSWER);
    assert_int_equal(sa_counters(((struct world *)*state)->master).malformed, 9);
}

static void the_untrusted_see_only_their_own_partitions(void **state)
{
    struct world *w = *state;
    SET_KEYS(w, 1, 0x7FFF, 0x8001);
    SET_KEYS(w, 2, 0x7FFF, 0x8002);
    SET_KEYS(w, 3, 0x7FFF, 0x0001);
    SET_KEYS(w, 4, 0x7FFF, 0x8002);
    assert_int_equal(count(w, NODES, 0), 5);
    assert_int_equal(count(w, UMAD_SA_ATTR_LINK_REC, 0), 8);
    assert_int_equal(count(w, UMAD_SA_ATTR_SM_INFO_REC, 0), 1);
    assert_int_equal(count(w, PORTS, 4), 0);
    w->key = SA_KEY;
    assert_int_equal(count(w, NODES, 0), 7);
}

static uint64_t m_key_shown(struct world *w)
{
    assert_int_equal(count(w, PORTS, 3), 1);
    return mad_get_bits(world_record(w, 0), 32, 64);
}

static void only_the_configured_key_shows_secrets(void **state)
{
    struct world *w = *state;
    assert_int_equal(m_key_shown(w), 0);
    assert_int_equal(world_ask(w, 1, TABLE, PKEYS, 0, NULL), SA_INVALID);
    /* Nor can a key be found by matching on it. */
    assert_int_equal(world_ask(w, 1, TABLE, PORTS, SA_BIT(3), NULL), SA_OK);
    assert_int_equal(world_count(w), 61);
    w->key = 1;
    assert_int_equal(world_ask(w, 1, GET, CLASS, 0, NULL), NO_ANSWER);
    w->key = SA_KEY;
    assert_int_equal(m_key_shown(w), 0xbad);
    assert_int_equal(count(w, UMAD_SA_ATTR_SM_INFO_REC, 1), 1);
    assert_int_equal(mad_get_bits(world_record(w, 0), 96, 64), 0);
}

static void the_well_known_key_lets_full_default_members_read_no_secrets(void **state)
{
    struct world *w = *state;
    SET_KEYS(w, 3, 0x7FFF, 0x8005);
    w->key = 1;
    assert_int_equal(m_key_shown(w), 0);
    assert_int_equal(count(w, PKEYS, 3), 2);
    assert_memory_equal(world_record(w, 0) + 8, "\x7f\xff\x80\x05\0\0", 6);
    assert_int_equal(world_ask(w, 3, TABLE, PKEYS, 0, NULL), SA_INVALID);
    assert_int_equal(ask_alias(w, 1, SET, 3, 1, 0), SA_DENIED);
    w->key = 2;
    assert_int_equal(world_ask(w, 1, GET, CLASS, 0, NULL), NO_ANSWER);
}

static void the_role_decides_what_is_answered(void **state)
{
    struct world *w = *state;
    sa_set_role(w->master, SA_READ_ONLY);
    assert_int_equal(count(w, NODES, 0), 7);
    assert_int_equal(join(w, 3, BROADCAST, 1), NO_ANSWER);
    sa_set_role(w->master, SA_SILENT);
    assert_int_equal(join(w, 3, BROADCAST, 1), NO_ANSWER);
    assert_int_equal(world_ask(w, 1, GET, CLASS, 0, NULL), NO_ANSWER);
    sa_set_role(w->master, SA_MASTER);
    world_settle(w);
    assert_non_null(world_answer_to(w, w->tid));
    assert_null(world_answer_to(w, w->tid - 1));
    assert_int_equal(world_ask(w, 99, GET, CLASS, 0, NULL), NO_ANSWER);
    assert_int_equal(sa_counters(w->master).dropped, 3);
}

static void a_request_waits_only_while_its_host_may(void **state)
{
    struct world *w = *state;
    sa_set_role(w->master, SA_SILENT);
    world_send(w, 3, GET, CLASS, 0, NULL);
    world_send(w, 3, GET, CLASS, 0, NULL);
    world_wait(w, SA_MAX_WAIT_S * 1000 - 1);
    w->tid--;
    world_send(w, 3, GET, CLASS, 0, NULL);
    assert_int_equal(sa_counters(w->master).queued, 2);
    world_wait(w, 1);
    sa_set_role(w->master, SA_READ_ONLY);
    world_settle(w);
    assert_true(w->n_sent == 1 && world_answer_to(w, w->tid) != NULL);

    sa_set_role(w->master, SA_SILENT);
    world_send(w, 3, GET, CLASS, 0, NULL);
    world_wait(w, SA_MAX_WAIT_S * 1000);
    assert_int_equal(sa_counters(w->master).queued, 0);
}

static void bursts_from_every_port_are_answered_whole_and_in_turns(void **state)
{
    enum { BURST = 256 * 64 };
    struct world *w = *state;
    for (unsigned i = 0; i < N_HOSTS * BURST; i++) {
        world_send(w, 1 + i / BURST, GET, CLASS, 0, NULL);
    }
    world_settle(w);
    assert_int_equal(w->n_sent, N_HOSTS * BURST);
    for (unsigned i = 0; i < w->n_sent; i++) {
        assert_int_equal(w->sent[i].peer.lid, 1 + i % N_HOSTS);
    }
}

static void a_flood_drops_only_its_own_requests_and_delays_nobody(void **state)
{
    struct world *w = *state;
    while (sa_counters(w->master).dropped < 100) {
        world_send(w, 3, GET, CLASS, 0, NULL);
    }
    size_t queued = sa_counters(w->master).queued;
    assert_in_range(queued, 65536, SA_MAX_QUEUED_BYTES / 2 / MAD_SIZE);
    assert_int_equal(world_ask(w, 4, GET, CLASS, 0, NULL), SA_OK);
    assert_ptr_equal(w->reply, &w->sent[1]);
    assert_int_equal(w->n_sent, queued + 1);
    assert_int_equal(sa_counters(w->master).dropped, 100);
}

/* As in Linux, a query is repeated every 100 ms and given up after 1.1 s. A step comes as often,
 * and hosts ask for twice what it can answer. */
static void an_overloaded_administrator_answers_hosts_that_still_wait(void **state)
{
    enum { STEPS = 80, TRIES = 11, PER_STEP = 2048, ANSWERS_PER_STEP = 1024 };
    struct world *w = *state;
    bool *is_answered = xcalloc(STEPS * PER_STEP + 1, sizeof(bool));
    unsigned in_time = 0;
    for (unsigned step = 0; step < STEPS; step++, w->now_us += 100 * US_PER_MS) {
        uint64_t oldest = 1 + (uint64_t)(MAX(step + 1, TRIES) - TRIES) * PER_STEP;
        for (uint64_t tid = oldest; tid <= (uint64_t)(step + 1) * PER_STEP; tid++) {
            if (!is_answered[tid]) {
                w->tid = tid - 1;
                world_send(w, 1 + tid % N_HOSTS, GET, CLASS, 0, NULL);
            }
        }
        while (w->n_sent < ANSWERS_PER_STEP) {
            sa_step(w->master);
        }
        for (size_t i = 0; i < w->n_sent; i++) {
            is_answered[w->sent[i].header.tid] = true;
            in_time += step >= STEPS / 2 && w->sent[i].header.tid >= oldest;
        }
        world_clear_sent(w);
    }
    assert_in_range(in_time, STEPS / 2 * ANSWERS_PER_STEP * 3 / 4, STEPS * PER_STEP);
    free(is_answered);
}

static void a_read_that_has_waited_gives_way_until_it_is_repeated(void **state)
{
    enum { BURST = 4096 };
    struct world *w = *state;
    for (unsigned i = 0; i < BURST; i++) {
        world_send(w, 3, GET, CLASS, 0, NULL);
    }
    w->now_us += SA_FRESH_MS * US_PER_MS;
    sa_step(w->master);
    world_send(w, 3, GET, CLASS, 0, NULL);
    uint64_t fresh = w->tid, repeated = fresh - BURST + 500;
    w->tid = repeated - 1;
    world_send(w, 3, GET, CLASS, 0, NULL);
    world_settle(w);
    assert_int_equal(w->n_sent, BURST + 1);
    assert_int_equal(w->sent[0].header.tid, fresh);
    assert_int_equal(w->sent[1].header.tid, repeated);
}

static void qos_is_claimed_while_it_is_on(void **state)
{
    struct world *w = *state;
    for (int on = 0; on <= 1; on++) {
        struct fabric_settings *settings =
            table_put(&w->fabric->settings, 0, row_new(sizeof(*settings)));
        *settings = *fabric_settings(NULL);
        settings->qos = on ? FABRIC_QOS_ON : settings->qos;
        struct mad_class_port_info info;
        assert_int_equal(world_ask(w, 1, GET, CLASS, 0, NULL), SA_OK);
        mad_class_port_info_decode(world_record(w, 0), &info);
        assert_int_equal(!!(info.capabilities2 & UMAD_SA_CAP_MASK2_IS_QOS_SUP), on);
    }
}

static void a_large_table_is_built_from_a_copy_while_quick_reads_go_on(void **state)
{
    struct world *w = *state;
    w->holds_work = true;
    for (int i = 0; i < 100; i++) {
        world_send(w, 3, TABLE, NODES, 0, NULL);
    }
    assert_int_equal(world_ask(w, 1, TABLE, NODES, 0, NULL), NO_ANSWER);
    assert_int_equal(count(w, NODES, 2), 1);
    world_set_present(w, 4, false);
    w->holds_work = false;
    world_settle(w);
    assert_int_equal(w->n_sent, 100 + 2);
    assert_int_equal(w->sent[1].size, MAD_SA_HEADER_SIZE + 7 * 112);
    assert_int_equal(w->sent[2].peer.lid, 1);
    assert_int_equal(w->sent[2].size, MAD_SA_HEADER_SIZE + 6 * 112);
}

static void a_table_that_outlives_the_role_is_not_sent(void **state)
{
    struct world *w = *state;
    w->holds_work = true;
    assert_int_equal(world_ask(w, 1, TABLE, NODES, 0, NULL), NO_ANSWER);
    world_fail_over(w);
    assert_int_equal(w->n_sent, 0);
}

static void a_port_that_churns_is_slowed_down(void **state)
{
    struct world *w = *state;
    unsigned changes = 0;
    while ((changes % 2 ? leave : join)(w, 3, BROADCAST, 1) == SA_OK) {
        changes++;
        world_clear_sent(w);
    }
    assert_int_equal(changes, SA_CHANGES_AT_ONCE);
    assert_int_equal(join(w, 4, BROADCAST, 1), SA_OK);
    world_wait(w, 1000 / SA_CHANGES_PER_S);
    assert_int_equal(join(w, 3, BROADCAST, 1), SA_OK);
    assert_int_equal(leave(w, 3, BROADCAST, 1), NO_ANSWER);
}

static void a_multicast_table_hides_the_trees_of_other_partitions(void **state)
{
    struct world *w = *state;
    struct mad_member_record member = member_record("ff12:1234::1", 4, 1);
    member.pkey = 0x8005;
    SET_KEYS(w, 4, 0xFFFF, 0x8005);
    assert_int_equal(ask_member(w, 4, SET, CREATE_MASK, &member), SA_OK);
    struct fabric_tree *tree =
        table_put(&w->fabric->trees, NODE(LEAF_B), row_new(sizeof(*tree) + 32 * 2 * 2));
    tree->masks[0] = 2, tree->masks[2] = 4;
    for (unsigned lid = 3; lid <= 4; lid++) {
        struct mad_mft_record record;
        assert_int_equal(world_ask(w, lid, TABLE, UMAD_SA_ATTR_MCAST_FT_REC, 0, NULL), SA_OK);
        mad_mft_record_decode(world_record(w, 0), &record);
        assert_memory_equal(record.masks, lid == 4 ? "\0\2\0\4" : "\0\2\0\0", 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_table_has_its_records),
        TEST(a_multicast_table_is_served_by_block_and_position),
        TEST(any_field_can_be_matched),
        TEST(a_malformed_request_gets_its_status),
        TEST_WITH(the_untrusted_see_only_their_own_partitions, .sa_key = SA_KEY),
        TEST_WITH(only_the_configured_key_shows_secrets, .sa_key = SA_KEY),
        TEST(the_well_known_key_lets_full_default_members_read_no_secrets),
        TEST(the_role_decides_what_is_answered),
        TEST(a_request_waits_only_while_its_host_may),
        TEST(bursts_from_every_port_are_answered_whole_and_in_turns),
        TEST(an_overloaded_administrator_answers_hosts_that_still_wait),
        TEST(a_read_that_has_waited_gives_way_until_it_is_repeated),
        TEST(qos_is_claimed_while_it_is_on),
        TEST(a_flood_drops_only_its_own_requests_and_delays_nobody),
        TEST(a_large_table_is_built_from_a_copy_while_quick_reads_go_on),
        TEST(a_table_that_outlives_the_role_is_not_sent),
        TEST(a_port_that_churns_is_slowed_down),
        TEST(a_multicast_table_hides_the_trees_of_other_partitions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

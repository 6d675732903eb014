#include "fixture.h"

enum { DGID = 1 << 2, SGID = 1 << 3, DLID = 1 << 4, SLID = 1 << 5, LIDS = DLID | SLID };
enum { REVERSIBLE = 1 << 11, N_PATHS = 1 << 12, PKEY = 1 << 13, SL = 1 << 15 };
enum { MTU = 3 << 16, RATE = 3 << 18, LIFETIME = 3 << 20 };
enum { GREATER, LESS, EXACTLY, BEST };

#define PATH(...) (&(struct mad_path_record){__VA_ARGS__})

static int ask(struct world *w, unsigned method, uint64_t mask, const struct mad_path_record *path)
{
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    mad_path_record_encode(path, wire);
    return world_ask(w, 1, method, UMAD_SA_ATTR_PATH_REC, mask, wire);
}

static struct mad_path_record nth(const struct world *w, size_t n)
{
    struct mad_path_record path;
    mad_path_record_decode(world_record(w, n), &path);
    return path;
}

static struct mad_path_record get(struct world *w, uint64_t mask,
                                  const struct mad_path_record *path)
{
    assert_int_equal(ask(w, GET, mask, path), SA_OK);
    return nth(w, 0);
}

static size_t count(struct world *w, uint64_t mask, const struct mad_path_record *path)
{
    assert_int_equal(ask(w, TABLE, mask, path), SA_OK);
    return world_count(w);
}

static struct mad_path_record between(uint64_t source, uint64_t destination)
{
    struct mad_path_record path = {.n_paths = 1, .pkey = 0xFFFF};
    mad_gid_make(MAD_DEFAULT_PREFIX, source, path.sgid);
    mad_gid_make(MAD_DEFAULT_PREFIX, destination, path.dgid);
    return path;
}

static struct mad_port_info *info(struct world *w, unsigned lid, unsigned port)
{
    return &fabric_edit_port(w->fabric, NODE(lid), port)->info;
}

static void answers_rdma_cm_and_echoes_the_service_id(void **state)
{
    struct mad_path_record request = between(GUID(1), GUID(3));
    request.service_id_high = 7, request.service_id_low = 9;
    request.qos_class = 5, request.reversible = 1;
    struct mad_path_record expected = between(GUID(1), GUID(3));
    expected.service_id_high = 7, expected.service_id_low = 9;
    expected.slid = 1, expected.dlid = 3, expected.reversible = 1, expected.n_paths = 0;
    expected.mtu_selector = expected.rate_selector = expected.lifetime_selector = EXACTLY;
    expected.mtu = 5, expected.rate = 7, expected.lifetime = 18;
    uint8_t wire[64];
    mad_path_record_encode(&expected, wire);
    assert_int_equal(ask(*state, GET, 0x780F, &request), SA_OK);
    assert_memory_equal(world_record(*state, 0), wire, sizeof(wire));
}

static void takes_the_least_mtu_and_rate_of_both_directions(void **state)
{
    struct world *w = *state;
    /* A second cable between the leaves, slow and narrow, that only the way back uses. */
    for (unsigned leaf = LEAF_A; leaf <= LEAF_B; leaf++) {
        struct fabric_port *port = fabric_edit_port(w->fabric, NODE(leaf), 4);
        port->peer_guid = NODE(LEAF_A + LEAF_B - leaf);
        port->peer_port = 4;
        port->info.speed_active = 1;
    }
    info(w, LEAF_A, 4)->neighbor_mtu = 3;
    world_set_route(w, LEAF_B, 1, 4);
    struct mad_path_record path = get(w, LIDS, PATH(.slid = 1, .dlid = 3));
    assert_int_equal(path.mtu, 3);
    assert_int_equal(path.rate, 3);
    assert_int_equal(get(w, LIDS, PATH(.slid = 2, .dlid = 3)).rate, 7);
}

static void a_one_way_path_is_given_unless_it_must_be_reversible(void **state)
{
    world_set_route(*state, SPINE, 1, MAD_LFT_NO_ROUTE);
    assert_false(get(*state, LIDS | REVERSIBLE, PATH(.slid = 1, .dlid = 3)).reversible);
    assert_int_equal(count(*state, LIDS | REVERSIBLE, PATH(.slid = 1, .dlid = 3, .reversible = 1)),
                     0);
    assert_true(get(*state, LIDS | REVERSIBLE, PATH(.slid = 2, .dlid = 3)).reversible);
}

static void a_route_that_loops_strays_or_ends_is_no_path(void **state)
{
    static const unsigned exits[] = {UPLINK, 2, 0, 9, 200};
    for (size_t i = 0; i < ARRAY_SIZE(exits); i++) {
        world_set_route(*state, LEAF_B, 3, exits[i]);
        assert_int_equal(ask(*state, GET, LIDS, PATH(.slid = 1, .dlid = 3)), SA_NO_RECORDS);
    }
}

static void lifetime_can_grow_with_the_links_and_is_zero_to_oneself(void **state)
{
    assert_int_equal(get(*state, LIDS, PATH(.slid = 1, .dlid = 1)).lifetime, 0);
    assert_int_equal(get(*state, LIDS, PATH(.slid = 1, .dlid = LEAF_A)).lifetime, 12);
    assert_int_equal(get(*state, LIDS, PATH(.slid = 1, .dlid = 2)).lifetime, 13);
    assert_int_equal(get(*state, LIDS, PATH(.slid = 1, .dlid = 4)).lifetime, 14);
}

static void selectors_narrow_and_rates_compare_by_speed(void **state)
{
    /* The path has MTU code 5, 40 Gb/s (code 7) and lifetime 18. A result of zero is no path. */
    static const struct {
        uint32_t mask;
        uint8_t selector, code, result;
    } cases[] = {
        {MTU, GREATER, 4, 5},       {MTU, GREATER, 5, 0},       {MTU, LESS, 4, 3},
        {MTU, LESS, 1, 0},          {MTU, EXACTLY, 2, 2},       {MTU, BEST, 0, 5},
        {RATE, GREATER, 11, 7},     {RATE, GREATER, 7, 0},      {RATE, LESS, 7, 4},
        {RATE, LESS, 3, 5},         {RATE, LESS, 12, 7},        {RATE, EXACTLY, 7, 7},
        {RATE, EXACTLY, 3, 0},      {LIFETIME, GREATER, 18, 0}, {LIFETIME, LESS, 10, 9},
        {LIFETIME, EXACTLY, 19, 0}, {LIFETIME, BEST, 0, 18},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct mad_path_record path = {.slid = 1, .dlid = 3};
        path.mtu_selector = path.rate_selector = path.lifetime_selector = cases[i].selector;
        path.mtu = path.rate = path.lifetime = cases[i].code;
        path = count(*state, LIDS | cases[i].mask, &path) ? nth(*state, 0) : *PATH(0);
        assert_int_equal(cases[i].mask == MTU    ? path.mtu
                         : cases[i].mask == RATE ? path.rate
                                                 : path.lifetime,
                         cases[i].result);
    }
}

static void a_host_is_not_given_a_rate_code_newer_than_itself(void **state)
{
    struct world *w = *state;
    info(w, 1, 1)->capabilities = info(w, 2, 1)->capabilities = MAD_CAP_EXTENDED_SPEEDS;
    info(w, LEAF_A, 0)->capabilities = MAD_CAP_EXTENDED_SPEEDS;
    for (unsigned host = 1; host <= 2; host++) {
        info(w, host, 1)->extended_speed_active = info(w, LEAF_A, host)->extended_speed_active = 8;
    }
    assert_int_equal(get(w, LIDS, PATH(.slid = 1, .dlid = 2)).rate, 18); /* 300 Gb/s */
    for (unsigned host = 1; host <= 2; host++) {
        info(w, host, 1)->capabilities |= 1 << 15;
        info(w, host, 1)->capabilities2 = 1 << 10;
    }
    assert_int_equal(get(w, LIDS, PATH(.slid = 1, .dlid = 2)).rate, 21); /* 400 Gb/s */
}

static void open_ends_cover_every_port(void **state)
{
    assert_int_equal(count(*state, SLID, PATH(.slid = 1)), 7);
    assert_int_equal(count(*state, DLID | N_PATHS, PATH(.dlid = 1, .n_paths = 1)), 7);
    assert_int_equal(count(*state, 0, PATH(0)), 49);
    assert_int_equal(ask(*state, GET, SLID, PATH(.slid = 1)), SA_TOO_MANY);
}

static void there_is_a_path_for_each_partition_with_a_full_member(void **state)
{
    SET_KEYS(*state, 1, 0xFFFF, 0x0003, 0x0002, 0x8001, 0x8004);
    SET_KEYS(*state, 3, 0x7FFF, 0x0001, 0x0002, 0x8003);
    assert_int_equal(count(*state, LIDS, PATH(.slid = 1, .dlid = 3)), 3);
    assert_int_equal(nth(*state, 0).pkey, 0x8001);
    assert_int_equal(nth(*state, 1).pkey, 0x0003);
    assert_int_equal(nth(*state, 2).pkey, 0xFFFF);
    assert_int_equal(count(*state, LIDS | N_PATHS, PATH(.slid = 1, .dlid = 3, .n_paths = 2)), 2);
    assert_int_equal(get(*state, LIDS | PKEY, PATH(.slid = 1, .dlid = 3, .pkey = 0x8003)).pkey,
                     0x8003);
    assert_int_equal(count(*state, LIDS | PKEY, PATH(.slid = 1, .dlid = 3, .pkey = 0x8002)), 0);
    assert_int_equal(count(*state, LIDS | PKEY, PATH(.slid = 1, .dlid = 3, .pkey = 0x8004)), 0);
    assert_int_equal(get(*state, LIDS | SL, PATH(.slid = 1, .dlid = 3, .sl = 5)).sl, 5);
}

static void the_requester_must_share_a_partition_with_both_ends(void **state)
{
    SET_KEYS(*state, 1, 0x7FFF);
    SET_KEYS(*state, 3, 0x7FFF);
    assert_int_equal(count(*state, LIDS, PATH(.slid = 2, .dlid = 4)), 1);
    assert_int_equal(count(*state, LIDS, PATH(.slid = 2, .dlid = 3)), 0);
    assert_int_equal(count(*state, LIDS, PATH(.slid = 3, .dlid = 2)), 0);
    assert_int_equal(get(*state, LIDS, PATH(.slid = 1, .dlid = 1)).pkey, 0x7FFF);
}

static void lid_pairs_that_differ_most_come_first(void **state)
{
    struct world *w = *state;
    for (unsigned i = 0; i < 4; i++) {
        world_set_route(w, LEAF_A, 32 + i, 1);
        world_set_route(w, LEAF_A, 36 + i, 2);
    }
    fabric_put_address(w->fabric, &(struct fabric_address){GUID(1), NODE(1), 0, 32, 2, 1, 0});
    fabric_put_address(w->fabric, &(struct fabric_address){GUID(2), NODE(2), 0, 36, 2, 1, 0});
    struct mad_path_record request = between(GUID(1), GUID(2));
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    mad_path_record_encode(&request, wire);
    assert_int_equal(world_ask(w, 33, TABLE, UMAD_SA_ATTR_PATH_REC, SGID | DGID, wire), SA_OK);
    assert_int_equal(world_count(w), 16);
    unsigned pairs = 0;
    for (unsigned i = 0; i < 16; i++) {
        struct mad_path_record path = nth(w, i);
        pairs |= 1U << ((path.slid - 32) * 4 + path.dlid - 36);
        assert_int_equal(path.dlid - path.slid == 4, i < 4);
        assert_int_equal(path.preference == 0, i < 4);
    }
    assert_int_equal(pairs, 0xFFFF);
}

static void bad_requests_get_their_own_status(void **state)
{
    struct mad_path_record path = between(GUID(1), 0xdead);
    assert_int_equal(ask(*state, GET, SGID | DGID, &path), SA_INVALID_GID);
    path = between(GUID(1), GUID(3));
    path.dlid = 4;
    assert_int_equal(ask(*state, GET, SGID | DGID | DLID, &path), SA_INVALID);
    assert_int_equal(ask(*state, GET, SGID | DGID | 1, &path), SA_INSUFFICIENT);
    assert_int_equal(ask(*state, GET, SGID | DGID | RATE, &path), SA_INVALID);
    path.pkey = 0x8000;
    assert_int_equal(ask(*state, GET, SGID | DGID | PKEY, &path), SA_INVALID);
    world_set_present(*state, 3, false);
    assert_int_equal(ask(*state, GET, SGID | DGID, &path), SA_NO_RECORDS);
    path.dgid[7] = 1;
    assert_int_equal(ask(*state, GET, SGID | DGID, &path), SA_INVALID_GID);
    assert_int_equal(ask(*state, GET, LIDS, PATH(.slid = 1, .dlid = 99)), SA_NO_RECORDS);
}

static void a_group_is_a_destination_for_its_members_only(void **state)
{
    struct mad_path_record request = between(GUID(3), 0);
    memcpy(request.dgid, member_record(BROADCAST, 3, 1).mgid, MAD_GID_SIZE);
    assert_int_equal(ask(*state, GET, SGID | DGID, &request), SA_NO_RECORDS);
    assert_int_equal(join(*state, 3, BROADCAST, 1), SA_OK);
    struct mad_path_record path = get(*state, SGID | DGID, &request);
    assert_int_equal(path.dlid, 0xC000);
    assert_int_equal(path.mtu, 4);
    path = get(*state, LIDS, PATH(.slid = 3, .dlid = 0xC000));
    assert_memory_equal(path.dgid, request.dgid, MAD_GID_SIZE);
    assert_int_equal(count(*state, LIDS, PATH(.slid = 3, .dlid = 0xC001)), 0);
}

static void paths_resolve_to_aliases(void **state)
{
    assert_int_equal(ask_alias(*state, 3, SET, 3, 1, 0xa11a5), SA_OK);
    struct mad_path_record request = between(GUID(1), 0xa11a5);
    struct mad_path_record path = get(*state, SGID | DGID, &request);
    assert_int_equal(path.dlid, 3);
    assert_int_equal(mad_gid_guid(path.dgid), 0xa11a5);
    assert_int_equal(count(*state, SLID, PATH(.slid = 1)), 8);
}

static void multipath_prefers_pairs_with_no_port_in_common(void **state)
{
    struct world *w = *state;
    const uint64_t mask = 1 << 6 | 1 << 16 | 7 << 19;
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    struct mad_multipath_record request = {
        .n_paths = 2, .n_sgids = 2, .n_dgids = 2, .service_id_high = 0xAB, .service_id_low = 1};
    mad_multipath_record_encode(&request, wire);
    for (unsigned i = 0; i < 4; i++) {
        mad_gid_make(MAD_DEFAULT_PREFIX, GUID(i + 1), wire + 24 + i * MAD_GID_SIZE);
    }
    assert_int_equal(world_ask(w, 1, UMAD_SA_METHOD_GET_MULTI, 0x3A, mask, wire), SA_OK);
    assert_int_equal(w->reply->header.attribute, UMAD_SA_ATTR_PATH_REC);
    assert_int_equal(world_count(w), 2);
    assert_true(nth(w, 0).slid == 1 && nth(w, 0).dlid == 3);
    assert_true(nth(w, 1).slid == 2 && nth(w, 1).dlid == 4);
    assert_int_equal(nth(w, 0).service_id_high, 0xAB000000);
    assert_int_equal(world_ask(w, 1, UMAD_SA_METHOD_GET_MULTI, 0x3A, 0, wire), SA_INSUFFICIENT);
    request.n_dgids = 200;
    mad_multipath_record_encode(&request, wire);
    assert_int_equal(world_ask(w, 1, UMAD_SA_METHOD_GET_MULTI, 0x3A, mask, wire), SA_INVALID);
}

static void a_table_of_too_many_pairs_is_refused_unbuilt(void **state)
{
    struct world *w = *state;
    for (unsigned lid = 100; lid < 1200; lid++) {
        fabric_put_node(w->fabric, GUID(lid), 1)->ports[1].guid = GUID(lid);
        fabric_put_address(w->fabric,
                           &(struct fabric_address){GUID(lid), GUID(lid), 0, lid, 0, 1, 0});
    }
    assert_int_equal(ask(w, TABLE, 0, PATH(0)), SA_NO_RESOURCES);
    assert_logged(w, "pairs of ports");
}

/* Gives hosts 1 and 2 the LIDs from 32 and from 48, sixteen each. */
static void widen_lids(struct world *w)
{
    for (unsigned i = 0; i < 32; i++) {
        world_set_route(w, LEAF_A, 32 + i, 1 + i / 16);
    }
    fabric_put_address(w->fabric, &(struct fabric_address){GUID(1), NODE(1), 0, 32, 4, 1, 0});
    fabric_put_address(w->fabric, &(struct fabric_address){GUID(2), NODE(2), 0, 48, 4, 1, 0});
}

static void a_request_that_tries_many_paths_leaves_the_loop(void **state)
{
    struct world *w = *state;
    struct mad_path_record path = between(GUID(1), GUID(2));
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    path.rate_selector = GREATER, path.rate = 7;
    mad_path_record_encode(&path, wire);
    widen_lids(w);
    w->holds_work = true;
    assert_int_equal(world_ask(w, 3, GET, UMAD_SA_ATTR_PATH_REC, SGID | DGID, wire), SA_OK);
    assert_int_equal(world_ask(w, 3, GET, UMAD_SA_ATTR_PATH_REC, SGID | DGID | RATE, wire),
                     NO_ANSWER);
    w->holds_work = false;
    world_settle(w);
    assert_int_equal(world_answer_to(w, w->tid)->header.status, SA_NO_RECORDS);
    /* What it had found on the loop is not given twice. */
    assert_int_equal(world_ask(w, 3, TABLE, UMAD_SA_ATTR_PATH_REC, SGID | DGID, wire), SA_OK);
    assert_int_equal(world_count(w), 16 * 16);
}

static void a_port_that_keeps_the_worker_busy_is_slowed_down(void **state)
{
    enum { N_PORTS = 1024, N_FIRST = N_HOSTS + 3 };
    struct world *w = *state;
    uint8_t wire[MAD_SA_DATA_SIZE] = {0}; /* A NumbPath of 0 makes each pair cheap. */
    for (unsigned lid = 100; lid < 100 + N_PORTS - N_FIRST; lid++) {
        fabric_put_node(w->fabric, GUID(lid), 1)->ports[1].guid = GUID(lid);
        fabric_put_address(w->fabric,
                           &(struct fabric_address){GUID(lid), GUID(lid), 0, lid, 0, 1, 0});
    }
    for (unsigned i = 0; i < SA_RECORDS_AT_ONCE / (N_PORTS * N_PORTS); i++) {
        assert_int_equal(world_ask(w, 3, TABLE, UMAD_SA_ATTR_PATH_REC, N_PATHS, wire), SA_OK);
    }
    assert_int_equal(world_ask(w, 3, TABLE, UMAD_SA_ATTR_NODE_REC, 0, NULL), NO_ANSWER);
    assert_int_equal(world_ask(w, 4, TABLE, UMAD_SA_ATTR_NODE_REC, 0, NULL), SA_OK);
    mad_path_record_encode(PATH(.slid = 3, .dlid = 4), wire);
    assert_int_equal(world_ask(w, 3, GET, UMAD_SA_ATTR_PATH_REC, LIDS, wire), SA_OK);
    world_wait(w, 1000);
    assert_int_equal(world_ask(w, 3, TABLE, UMAD_SA_ATTR_NODE_REC, 0, NULL), SA_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(answers_rdma_cm_and_echoes_the_service_id),
        TEST(takes_the_least_mtu_and_rate_of_both_directions),
        TEST(a_one_way_path_is_given_unless_it_must_be_reversible),
        TEST(a_route_that_loops_strays_or_ends_is_no_path),
        TEST_WITH(lifetime_can_grow_with_the_links_and_is_zero_to_oneself, .link_lifetime = 12),
        TEST(selectors_narrow_and_rates_compare_by_speed),
        TEST(a_host_is_not_given_a_rate_code_newer_than_itself),
        TEST(open_ends_cover_every_port),
        TEST(there_is_a_path_for_each_partition_with_a_full_member),
        TEST(the_requester_must_share_a_partition_with_both_ends),
        TEST(lid_pairs_that_differ_most_come_first),
        TEST(bad_requests_get_their_own_status),
        TEST(a_group_is_a_destination_for_its_members_only),
        TEST(paths_resolve_to_aliases),
        TEST(multipath_prefers_pairs_with_no_port_in_common),
        TEST(a_table_of_too_many_pairs_is_refused_unbuilt),
        TEST(a_request_that_tries_many_paths_leaves_the_loop),
        TEST(a_port_that_keeps_the_worker_busy_is_slowed_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

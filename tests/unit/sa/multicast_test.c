#include <stdio.h>

#include "fixture.h"

#define GROUP "ff12:401b:ffff::1"

enum { MTU = 3 << 4, RATE = 3 << 8 };

static struct mad_member_record reply(const struct world *w)
{
    struct mad_member_record record;
    mad_member_record_decode(world_record(w, 0), &record);
    return record;
}

static size_t n_groups(const struct world *w)
{
    return table_count(w->fabric->groups);
}

static size_t n_members(const struct world *w)
{
    return table_count(w->fabric->memberships);
}

static void send_join(struct world *w, unsigned lid)
{
    struct mad_member_record record = member_record(BROADCAST, lid, 1);
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    mad_member_record_encode(&record, wire);
    world_send(w, lid, SET, UMAD_SA_ATTR_MCMEMBER_REC, JOIN_MASK, wire);
}

static int join_numbered(struct world *w, unsigned lid, const char *stem, unsigned number)
{
    char mgid[48];
    snprintf(mgid, sizeof(mgid), "%s%x", stem, number);
    world_clear_sent(w);
    return join(w, lid, mgid, 1);
}

static void the_broadcast_group_exists_beforehand_and_outlives_its_members(void **state)
{
    struct mad_member_record record = member_record(BROADCAST, 3, 1);
    assert_int_equal(ask_member(*state, 3, SET, JOIN_MASK, &record), SA_OK);
    record = reply(*state);
    assert_true(record.mlid == 0xC000 && record.qkey == 0x0B1B && record.pkey == 0xFFFF);
    assert_true(record.mtu == 4 && record.rate == 3 && record.lifetime == 18 && record.scope == 2);
    assert_int_equal(leave(*state, 3, BROADCAST, 1), SA_OK);
    assert_int_equal(n_members(*state), 0);
    assert_int_equal(n_groups(*state), 1);
}

static void kept_partitions_get_broadcast_groups(void **state)
{
    struct world *w = *state;
    ((struct fabric_subnet *)table_edit(&w->fabric->subnet, 0))->partitioned = 1;
    SET_KEYS(w, 3, 0x7FFF, 0x0005);
    world_wait(w, 200);
    struct mad_member_record record = member_record("ff12:401b:8005::ffff:ffff", 3, 1);
    record.pkey = 0x8005;
    assert_int_equal(ask_member(w, 3, SET, JOIN_MASK, &record), SA_OK);
    mad_gid_make(MAD_DEFAULT_PREFIX, GUID(4), record.port_gid);
    assert_int_equal(ask_member(w, 4, SET, JOIN_MASK, &record), SA_INVALID);
    assert_int_equal(ask_member(w, 4, TABLE, 0, &record), SA_OK);
    assert_int_equal(world_count(w), 1);
    SET_KEYS(w, 3, 0x7FFF);
    world_wait(w, 200);
    assert_true(n_groups(w) == 1 && n_members(w) == 0);
}

static void joins_are_confirmed_only_once_committed_and_share_a_commit(void **state)
{
    struct world *w = *state;
    uint64_t proposals = w->proposals;
    w->holds_commits = true;
    for (unsigned lid = 1; lid <= N_HOSTS; lid++) {
        send_join(w, lid);
        world_settle(w);
    }
    send_join(w, 1); /* A repeat must not be confirmed early either. */
    world_settle(w);
    assert_int_equal(w->n_sent, 0);
    w->holds_commits = false;
    world_settle(w);
    assert_int_equal(w->n_sent, 5);
    assert_int_equal(n_members(w), 4);
    assert_int_equal(w->proposals - proposals, 2);
}

static void a_retry_of_a_waiting_request_is_not_carried_out_twice(void **state)
{
    struct world *w = *state;
    w->holds_commits = true;
    assert_int_equal(join(w, 3, "::", 1), NO_ANSWER);
    w->tid--;
    assert_int_equal(join(w, 3, "::", 1), NO_ANSWER);
    w->holds_commits = false;
    world_settle(w);
    assert_true(n_groups(w) == 2 && w->n_sent == 1);
}

static void after_a_takeover_a_repeat_keeps_its_mlid_and_writes_nothing(void **state)
{
    struct world *w = *state;
    assert_int_equal(join(w, 3, GROUP, 1), SA_OK);
    uint16_t mlid = reply(w).mlid;
    w->holds_commits = true;
    assert_int_equal(join(w, 4, GROUP, 1), NO_ANSWER);
    uint64_t proposals = w->proposals;
    world_fail_over(w);
    assert_int_equal(join(w, 3, GROUP, 1), SA_OK);
    assert_int_equal(reply(w).mlid, mlid);
    assert_int_equal(w->proposals, proposals);
    /* The first master comes back without the join that it never committed. */
    world_fail_over(w);
    assert_int_equal(leave(w, 4, GROUP, 1), SA_INVALID);
    assert_int_equal(leave(w, 3, GROUP, 1), SA_OK);
    assert_int_equal(n_groups(w), 1);
}

static void join_states_add_up_and_the_last_full_member_ends_the_group(void **state)
{
    struct world *w = *state;
    assert_int_equal(join(w, 3, GROUP, 2), SA_INVALID);
    assert_int_equal(join(w, 3, GROUP, 4), SA_INVALID);
    assert_int_equal(join(w, 3, GROUP, 8), SA_OK);
    assert_int_equal(join(w, 3, GROUP, 3), SA_OK);
    assert_int_equal(reply(w).join_state, 11);
    assert_int_equal(join(w, 4, GROUP, 4), SA_OK);
    assert_int_equal(leave(w, 3, GROUP, 5), SA_INVALID);
    assert_int_equal(leave(w, 3, GROUP, 1), SA_OK);
    assert_true(reply(w).join_state == 10 && n_groups(w) == 2);
    assert_int_equal(leave(w, 3, GROUP, 8), SA_OK);
    assert_true(n_groups(w) == 1 && n_members(w) == 0);
}

static void a_refused_join_is_logged_with_the_port_and_both_rates(void **state)
{
    struct world *w = *state;
    fabric_edit_port(w->fabric, NODE(3), 1)->info.width_active = 1;
    fabric_edit_port(w->fabric, NODE(3), 1)->info.speed_active = 1;
    assert_int_equal(join(w, 3, BROADCAST, 1), SA_INVALID);
    assert_logged(w, "port 0x0000000000001003 (node3): the port has a rate of 2.5 Gb/s");
    assert_logged(w, "needs a rate of 10 Gb/s");
    for (int i = 0; i < 100; i++) {
        join(w, 3, BROADCAST, 1);
    }
    assert_int_equal(w->n_logged, SA_LINES_AT_ONCE);
    assert_int_equal(join(w, 4, "fe12::1", 1), SA_INVALID);
    assert_logged(w, "(node4)");
}

static void a_join_must_agree_with_the_group(void **state)
{
    struct world *w = *state;
    struct mad_member_record record = member_record(BROADCAST, 3, 1);
    record.mtu_selector = 2, record.mtu = 5;
    assert_int_equal(ask_member(w, 3, SET, JOIN_MASK | MTU, &record), SA_INVALID);
    record.qkey = 1;
    assert_int_equal(ask_member(w, 3, SET, CREATE_MASK, &record), SA_INVALID);
    assert_logged(w, "Q_Key 0x1,");
    record.port_gid[0] = 0x20;
    assert_int_equal(ask_member(w, 3, SET, JOIN_MASK, &record), SA_INVALID_GID);
    assert_int_equal(ask_member(w, 3, SET, 3, &record), SA_INSUFFICIENT);
    assert_int_equal(n_members(w), 0);
}

static void a_new_group_needs_a_good_mgid_and_wishes_that_can_be_met(void **state)
{
    struct world *w = *state;
    assert_int_equal(join(w, 3, "fe12::1", 1), SA_INVALID);
    assert_int_equal(join(w, 3, "ff12:a01b::1", 1), SA_INVALID);
    assert_int_equal(join(w, 3, "ff12:401b:8005::ffff:ffff", 1), SA_INVALID);
    assert_int_equal(join(w, 3, "ff15:401b:ffff::1", 1), SA_INVALID);
    struct mad_member_record record = member_record("::", 3, 1);
    assert_int_equal(ask_member(w, 3, SET, JOIN_MASK, &record), SA_INSUFFICIENT);
    record.rate = 7;
    assert_int_equal(ask_member(w, 3, SET, CREATE_MASK | RATE, &record), SA_INVALID);
    assert_int_equal(n_groups(w), 1);
    record.rate_selector = 1;
    assert_int_equal(ask_member(w, 3, SET, CREATE_MASK | RATE, &record), SA_OK);
    assert_int_equal(reply(w).rate, 4);
    assert_memory_equal(reply(w).mgid, "\xff\x12\xa0\x1b", 4);
}

static void solicited_node_groups_share_mlids(void **state)
{
    uint64_t used = 0;
    for (unsigned i = 0; i < 4 * WORLD_MLIDS; i++) {
        assert_int_equal(join_numbered(*state, 3, "ff12:601b:ffff::1:ff00:", i), SA_OK);
        used |= UINT64_C(1) << (reply(*state).mlid - 0xC000);
    }
    assert_int_equal(used, 0x1FFFE);
}

static void one_port_cannot_take_every_mlid(void **state)
{
    for (unsigned lid = 1; lid <= N_HOSTS; lid++) {
        unsigned made = 0;
        while (join_numbered(*state, lid, "ff12:1234::", lid * 100 + made) == SA_OK) {
            made++;
        }
        assert_int_equal(made, WORLD_MLIDS / SA_MLID_SHARE_PER_PORT - (lid == N_HOSTS));
        assert_logged((struct world *)*state, lid < N_HOSTS ? "the limit" : "all 64 MLIDs");
    }
    assert_int_equal(leave(*state, 1, "ff12:1234::64", 1), SA_OK);
    assert_int_equal(join(*state, 4, GROUP, 1), SA_OK);
}

static void one_port_makes_a_limited_number_of_joins(void **state)
{
    unsigned made = 0;
    while (join_numbered(*state, 3, "ff12:601b:ffff::1:ff00:", made) == SA_OK) {
        made++;
    }
    assert_int_equal(made, SA_MAX_JOINS_PER_PORT);
    assert_int_equal(join(*state, 4, BROADCAST, 1), SA_OK);
}

static void a_fabric_full_of_joins_still_gives_each_port_its_first_ones(void **state)
{
    struct world *w = *state;
    assert_int_equal(join(w, 4, BROADCAST, 1), SA_OK);
    struct fabric_membership *model =
        row_copy(table_next(w->fabric->memberships, &(struct table_cursor){0}));
    for (model->id = 1; model->id < SA_MAX_JOINS; model->id++) {
        table_put(&w->fabric->memberships, model->id, row_copy(model));
    }
    row_free(model);
    unsigned made = 0;
    while (join_numbered(w, 3, "ff12:601b:ffff::1:ff00:", made) == SA_OK) {
        made++;
    }
    assert_int_equal(made, SA_ASSURED_JOINS);
    assert_non_null(strstr(w->log, "the fabric has 262144 joins"));
}

static void joins_that_are_not_renewed_after_a_reregistration_end(void **state)
{
    struct world *w = *state;
    for (unsigned lid = 2; lid <= 4; lid++) {
        assert_int_equal(join(w, lid, BROADCAST, 1 | 4), SA_OK);
        assert_int_equal(join_numbered(w, lid, "ff12:401b:ffff::", lid), SA_OK);
    }
    /* Host 2 is not told, and host 4 shows no sign of having heard. */
    sa_expect_renewals(w->master, GUID(3));
    sa_expect_renewals(w->master, GUID(4));
    assert_int_equal(join(w, 2, BROADCAST, 1), SA_OK);
    assert_int_equal(join(w, 3, BROADCAST, 1), SA_OK);
    assert_int_equal(join(w, 4, GROUP, 1), SA_OK);
    assert_int_equal(join(w, 4, GROUP, 1), SA_OK);
    sa_expect_renewals(w->master, GUID(3));
    assert_int_equal(join(w, 3, GROUP, 1), SA_OK);
    world_wait(w, SA_RENEWAL_S * 1000 - 1);
    assert_true(n_members(w) == 8 && n_groups(w) == 5);
    world_wait(w, 10000);
    assert_true(n_members(w) == 7 && n_groups(w) == 4);
    assert_int_equal(leave(w, 3, "ff12:401b:ffff::3", 1), SA_INVALID);
    assert_int_equal(leave(w, 3, BROADCAST, 4), SA_INVALID);
    assert_int_equal(leave(w, 3, BROADCAST, 1), SA_OK);
    assert_int_equal(leave(w, 4, BROADCAST, 1 | 4), SA_OK);
}

static void a_proxy_can_undo_its_join_but_not_a_ports_own(void **state)
{
    struct world *w = *state;
    struct mad_member_record record = member_record(BROADCAST, 4, 1);
    assert_int_equal(ask_member(w, 3, SET, JOIN_MASK, &record), SA_OK);
    assert_true(reply(w).proxy_join);
    assert_int_equal(ask_member(w, 3, DELETE, JOIN_MASK, &record), SA_OK);
    assert_int_equal(ask_member(w, 3, SET, JOIN_MASK, &record), SA_OK);
    assert_int_equal(join(w, 4, BROADCAST, 1), SA_OK);
    assert_int_equal(ask_member(w, 3, DELETE, JOIN_MASK, &record), SA_INVALID);
    assert_int_equal(n_members(w), 1);
    w->key = SA_KEY;
    assert_int_equal(ask_member(w, 3, DELETE, JOIN_MASK, &record), SA_OK);
    assert_int_equal(n_members(w), 0);
}

static void a_proxy_must_be_in_the_groups_partition(void **state)
{
    SET_KEYS(*state, 4, 0xFFFF, 0x8005);
    struct mad_member_record record = member_record("ff12:1234::1", 4, 1);
    record.pkey = 0x8005;
    assert_int_equal(ask_member(*state, 3, SET, CREATE_MASK, &record), SA_INVALID);
    SET_KEYS(*state, 3, 0xFFFF, 0x0005);
    assert_int_equal(ask_member(*state, 3, SET, CREATE_MASK, &record), SA_OK);
}

static void members_are_listed_only_with_a_key(void **state)
{
    struct world *w = *state;
    struct mad_member_record record = member_record(BROADCAST, 3, 1);
    join(w, 3, BROADCAST, 1);
    join(w, 4, BROADCAST, 2);
    assert_int_equal(ask_member(w, 2, GET, 3, &record), SA_OK);
    assert_true(mad_gid_guid(reply(w).port_gid) == 0 && reply(w).join_state == 0);
    w->key = 1;
    assert_int_equal(ask_member(w, 2, TABLE, 1, &record), SA_OK);
    assert_int_equal(world_count(w), 2);
    assert_int_equal(ask_member(w, 2, GET, 1 << 16, &record), SA_OK);
    assert_int_equal(mad_gid_guid(reply(w).port_gid), GUID(3));
    assert_int_equal(ask_member(w, 2, DELETE, JOIN_MASK, &record), SA_INVALID);
}

static void repeats_from_one_port_cannot_crowd_out_others_during_a_slow_commit(void **state)
{
    struct world *w = *state;
    w->holds_commits = true;
    for (unsigned i = 0; i < SA_MAX_UNCOMMITTED; i++) {
        send_join(w, 3);
        world_settle(w);
    }
    send_join(w, 4);
    world_settle(w);
    w->holds_commits = false;
    world_settle(w);
    assert_non_null(world_answer_to(w, w->tid));
    assert_int_equal(w->n_sent, SA_MAX_UNCOMMITTED / 2 + 1);
    assert_int_equal(join(w, 3, GROUP, 1), SA_OK);
}

static void solicited_node_groups_of_many_partitions_leave_mlids_for_others(void **state)
{
    struct world *w = *state;
    ((struct fabric_subnet *)table_edit(&w->fabric->subnet, 0))->partitioned = 1;
    SET_KEYS(w, 3, 0xFFFF, 0x8001, 0x8002, 0x8003, 0x8004, 0x8005, 0x8006);
    world_wait(w, 200);
    uint16_t owners[WORLD_MLIDS] = {0};
    for (unsigned i = 0; i < 6 * 100; i++) {
        char mgid[48];
        uint16_t pkey = 0x8001 + i / 100;
        snprintf(mgid, sizeof(mgid), "ff12:601b:%x::1:ff00:%x", pkey, i);
        struct mad_member_record record = member_record(mgid, 3, 1);
        record.pkey = pkey;
        assert_int_equal(ask_member(w, 3, SET, CREATE_MASK, &record), SA_OK);
        uint16_t *owner = &owners[reply(w).mlid - 0xC000];
        assert_true(*owner == 0 || *owner == pkey);
        *owner = pkey;
    }
    assert_int_equal(join(w, 4, GROUP, 1), SA_OK);
}

static void a_group_that_ends_after_a_takeover_takes_only_its_own_senders_along(void **state)
{
    struct world *w = *state;
    assert_int_equal(join(w, 3, GROUP, 1), SA_OK);
    assert_int_equal(join(w, 2, GROUP, 2), SA_OK);
    assert_int_equal(join(w, 2, GROUP, 4), SA_OK);
    assert_int_equal(join(w, 4, GROUP, 5), SA_OK);
    assert_int_equal(leave(w, 4, GROUP, 1), SA_OK);
    assert_int_equal(join(w, 4, BROADCAST, 4), SA_OK);
    world_fail_over(w);
    assert_int_equal(leave(w, 3, GROUP, 1), SA_OK);
    assert_true(n_groups(w) == 1 && n_members(w) == 1);
    assert_int_equal(leave(w, 4, BROADCAST, 4), SA_OK);
}

static void a_long_sweep_is_one_change_and_holds_back_writes_but_no_reads(void **state)
{
    enum { JOINS = 10000 };
    struct world *w = *state;
    assert_int_equal(join(w, 3, BROADCAST, 1), SA_OK);
    const struct fabric_membership *real =
        table_next(w->fabric->memberships, &(struct table_cursor){0});
    for (uint64_t id = 1; id <= JOINS; id++) {
        ((struct fabric_membership *)table_put(&w->fabric->memberships, id, row_copy(real)))->id =
            id;
    }
    world_wait(w, 1000);
    assert_int_equal(n_members(w), JOINS + 1);

    uint64_t proposals = w->proposals;
    world_set_present(w, 3, false);
    send_join(w, 4);
    uint64_t write = w->tid;
    world_send(w, 4, GET, UMAD_ATTR_CLASS_PORT_INFO, 0, (uint8_t[MAD_SA_DATA_SIZE]){0});
    assert_int_equal(sa_step(w->master), w->now_us);
    assert_true(world_answer_to(w, w->tid) != NULL && w->proposals == proposals);
    world_settle(w);
    assert_int_equal(world_answer_to(w, write)->header.status, 0);
    assert_true(n_members(w) == 1 && w->proposals == proposals + 1);

    world_fail_over(w); /* The standby has counted the same rows in steps. */
    world_set_present(w, 3, true);
    assert_int_equal(join(w, 3, GROUP, 1), SA_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_broadcast_group_exists_beforehand_and_outlives_its_members),
        TEST(kept_partitions_get_broadcast_groups),
        TEST(joins_are_confirmed_only_once_committed_and_share_a_commit),
        TEST(a_retry_of_a_waiting_request_is_not_carried_out_twice),
        TEST(after_a_takeover_a_repeat_keeps_its_mlid_and_writes_nothing),
        TEST(join_states_add_up_and_the_last_full_member_ends_the_group),
        TEST(a_refused_join_is_logged_with_the_port_and_both_rates),
        TEST(a_join_must_agree_with_the_group),
        TEST(a_new_group_needs_a_good_mgid_and_wishes_that_can_be_met),
        TEST(solicited_node_groups_share_mlids),
        TEST(one_port_cannot_take_every_mlid),
        TEST(one_port_makes_a_limited_number_of_joins),
        TEST(a_fabric_full_of_joins_still_gives_each_port_its_first_ones),
        TEST(joins_that_are_not_renewed_after_a_reregistration_end),
        TEST_WITH(a_proxy_can_undo_its_join_but_not_a_ports_own, .sa_key = SA_KEY),
        TEST(a_proxy_must_be_in_the_groups_partition),
        TEST(members_are_listed_only_with_a_key),
        TEST(repeats_from_one_port_cannot_crowd_out_others_during_a_slow_commit),
        TEST(solicited_node_groups_of_many_partitions_leave_mlids_for_others),
        TEST(a_group_that_ends_after_a_takeover_takes_only_its_own_senders_along),
        TEST(a_long_sweep_is_one_change_and_holds_back_writes_but_no_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "fixture.h"

enum { ANY_TRAP = 0xFFFF };

/* The last Report that went to 'lid' since the packets were cleared, or NULL. */
static const struct sent *report_to(const struct world *w, unsigned lid, size_t *count)
{
    const struct sent *last = NULL;
    *count = 0;
    for (size_t i = 0; i < w->n_sent; i++) {
        if (w->sent[i].header.method == UMAD_METHOD_REPORT && w->sent[i].peer.lid == lid) {
            last = &w->sent[i];
            ++*count;
        }
    }
    return last;
}

static size_t n_reports(const struct world *w, unsigned lid)
{
    size_t count;
    report_to(w, lid, &count);
    return count;
}

/* 'answerer' answers the last Report to 'lid', which must exist. */
static struct mad_sa_notice answer(struct world *w, unsigned lid, unsigned answerer)
{
    size_t count;
    const struct sent *report = report_to(w, lid, &count);
    assert_non_null(report);
    struct mad_sa_notice notice;
    mad_sa_notice_decode(report->bytes + MAD_SA_HEADER_SIZE, &notice);
    struct mad_sa_header header = report->header;
    header.method = UMAD_METHOD_REPORT_RESP;
    header.tid |= UINT64_C(7) << 32;
    uint8_t bytes[MAD_SIZE] = {0};
    mad_sa_header_encode(&header, bytes);
    sa_receive(w->master,
               &(struct mad_packet){.peer.lid = answerer, .bytes = bytes, .size = sizeof(bytes)});
    world_clear_sent(w);
    world_settle(w);
    return notice;
}

static void trap(struct world *w, unsigned number, unsigned lid)
{
    sa_forward_trap(w->master,
                    &(struct mad_notice){.is_generic = 1, .trap = number, .issuer_lid = lid});
    world_settle(w);
}

static void reports_go_out_with_the_key_that_the_subscriber_used(void **state)
{
    struct world *w = *state;
    size_t count;
    fabric_edit_upkeep(w->fabric)->format = 2;
    SET_KEYS(w, 1, 0xFFFF, 0x8020, 0x8010);
    SET_KEYS(w, 2, 0x8020, 0x8010, 0x8030, 0xFFFF);
    SET_KEYS(w, 3, 0xFFFF, 0x0010);
    w->pkey_index = 2;
    assert_int_equal(subscribe(w, 3, ANY_TRAP, true), SA_OK);
    trap(w, 128, LEAF_A);
    assert_int_equal(report_to(w, 3, &count)->peer.pkey_index, 2);
    answer(w, 3, 3);
    world_fail_over(w);
    trap(w, 128, LEAF_A);
    assert_int_equal(report_to(w, 3, &count)->peer.pkey_index, 1);
    answer(w, 3, 3);
    SET_KEYS(w, 3, 0xFFFF);
    trap(w, 128, LEAF_A);
    assert_int_equal(report_to(w, 3, &count)->peer.pkey_index, 3);
}

static void ports_and_groups_that_come_and_go_are_reported_in_order(void **state)
{
    struct world *w = *state;
    assert_int_equal(subscribe(w, 3, ANY_TRAP, true), SA_OK);
    world_set_present(w, 4, false);
    world_settle(w);
    world_set_present(w, 4, true);
    join(w, 4, "ff12:1234::9", 1);
    leave(w, 4, "ff12:1234::9", 1);
    static const unsigned traps[] = {65, 64, 66, 67};
    for (size_t i = 0; i < ARRAY_SIZE(traps); i++) {
        struct mad_sa_notice notice = answer(w, 3, 3);
        assert_int_equal(notice.trap, traps[i]);
        assert_int_equal(mad_gid_guid(notice.details + 6), i < 2 ? GUID(4) : 9);
        assert_true(notice.issuer_lid == 1 && mad_gid_guid(notice.issuer_gid) == GUID(1));
    }
    world_wait(w, 600000);
    assert_int_equal(n_reports(w, 3), 0);
}

static void a_report_is_repeated_until_its_subscriber_answers(void **state)
{
    struct world *w = *state;
    subscribe(w, 3, 128, true);
    trap(w, 128, LEAF_B);
    world_wait(w, 3600000);
    assert_in_range(n_reports(w, 3), 50, 70);
    answer(w, 3, 4);
    while (n_reports(w, 3) == 0) {
        world_wait(w, 100);
    }
    assert_int_equal(mad_gid_guid(answer(w, 3, 3).issuer_gid), GUID(LEAF_B));
    world_wait(w, 3600000);
    assert_int_equal(n_reports(w, 3), 0);
}

static void a_silent_subscriber_holds_nobody_up_and_loses_only_the_oldest(void **state)
{
    struct world *w = *state;
    subscribe(w, 3, ANY_TRAP, true);
    subscribe(w, 4, ANY_TRAP, true);
    for (unsigned i = 0; i < SA_MAX_NOTICES + 5; i++) {
        trap(w, 1000 + i, LEAF_A);
        assert_int_equal(answer(w, 4, 4).trap, 1000 + i);
    }
    world_wait(w, 1000);
    assert_int_equal(answer(w, 3, 3).trap, 1005);
    assert_logged(w, "loses the oldest");
}

static void only_what_was_asked_for_is_reported(void **state)
{
    struct world *w = *state;
    struct mad_inform_info info = {.first_lid = LEAF_B,
                                   .last_lid = SPINE,
                                   .is_generic = 1,
                                   .subscribe = 1,
                                   .type = 0xFFFF,
                                   .trap = 128,
                                   .producer = 0xFFFFFF};
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    mad_inform_info_encode(&info, wire);
    assert_int_equal(world_ask(w, 3, SET, UMAD_ATTR_INFORM_INFO, 0, wire), SA_OK);
    trap(w, 128, LEAF_A);
    trap(w, 129, SPINE);
    assert_int_equal(n_reports(w, 3), 0);
    trap(w, 128, SPINE);
    assert_int_equal(answer(w, 3, 3).issuer_lid, SPINE);
    subscribe(w, 3, 129, true); /* Not the one from before it subscribed. */
    assert_int_equal(subscribe(w, 3, 129, false), SA_OK);
    assert_int_equal(subscribe(w, 3, 129, false), SA_INVALID);
    trap(w, 129, SPINE);
    assert_int_equal(n_reports(w, 3), 0);
}

static void reports_stay_within_partitions(void **state)
{
    struct world *w = *state;
    SET_KEYS(w, 3, 0x7FFF);
    SET_KEYS(w, 4, 0x7FFF, 0x8005);
    subscribe(w, 3, ANY_TRAP, true);
    subscribe(w, 2, 65, true);
    struct mad_member_record record = member_record("ff12:1234::1", 4, 1);
    record.pkey = 0x8005;
    assert_int_equal(ask_member(w, 4, SET, CREATE_MASK, &record), SA_OK);
    trap(w, 144, 4);
    world_set_present(w, 4, false);
    world_wait(w, 200);
    assert_int_equal(n_reports(w, 3), 0);
    assert_int_equal(n_reports(w, 2), 1);
}

static void key_violations_go_only_to_the_trusted(void **state)
{
    struct world *w = *state;
    assert_int_equal(subscribe(w, 3, 256, true), SA_INVALID);
    assert_int_equal(subscribe(w, 3, ANY_TRAP, true), SA_OK);
    w->key = SA_KEY;
    assert_int_equal(subscribe(w, 4, 256, true), SA_OK);
    trap(w, 256, 2);
    assert_int_equal(n_reports(w, 3), 0);
    assert_int_equal(n_reports(w, 4), 1);
}

static void a_new_master_reports_what_had_just_happened_and_nothing_older(void **state)
{
    struct world *w = *state;
    subscribe(w, 3, 65, true);
    world_set_present(w, 4, false);
    world_settle(w);
    answer(w, 3, 3);
    world_wait(w, 60000);
    world_set_present(w, SPINE, false);
    sa_step(w->standby);
    world_fail_over(w);
    struct mad_sa_notice notice = answer(w, 3, 3);
    assert_int_equal(mad_gid_guid(notice.details + 6), GUID(SPINE));
    assert_int_equal(notice.issuer_lid, 2);
    assert_int_equal(n_reports(w, 3), 0);
}

static void subscriptions_are_listed_without_their_qp_to_the_untrusted(void **state)
{
    struct world *w = *state;
    struct mad_inform_info_record record;
    subscribe(w, 3, 64, true);
    for (w->key = 0; w->key <= 1; w->key++) {
        assert_int_equal(world_ask(w, 4, GET, UMAD_SA_ATTR_INFORM_INFO_REC, 0, NULL), SA_OK);
        mad_inform_info_record_decode(world_record(w, 0), &record);
        assert_true(mad_gid_guid(record.subscriber_gid) == GUID(3) && record.trap == 64);
        assert_int_equal(record.qp, w->key);
    }
}

/* Each of 'count' QPs of the port subscribes to every trap. */
static void add_subscribers(struct world *w, unsigned lid, unsigned count)
{
    for (w->qp = 100; w->qp < 100 + count; w->qp++) {
        assert_int_equal(subscribe(w, lid, ANY_TRAP, true), SA_OK);
    }
    w->qp = 1;
}

static void the_silent_subscribers_of_one_port_delay_no_other_port(void **state)
{
    struct world *w = *state;
    add_subscribers(w, 3, SA_MAX_SUBSCRIPTIONS_PER_PORT);
    add_subscribers(w, 4, 1);
    for (unsigned i = 0; i < 10; i++) {
        trap(w, 1000 + i, LEAF_A);
        assert_int_equal(answer(w, 4, 4).trap, 1000 + i);
        world_wait(w, 300);
    }
}

static void the_subscribers_of_a_port_take_turns_also_when_some_leave(void **state)
{
    enum { N_QPS = 6 };
    struct world *w = *state;
    unsigned heard[N_QPS] = {0};
    size_t count;
    add_subscribers(w, 3, N_QPS);
    trap(w, 128, LEAF_A);
    trap(w, 128, LEAF_B);
    world_clear_sent(w);
    for (w->qp = 102; w->qp >= 100; w->qp -= 2) { /* One that waits, and the one that is asked. */
        assert_int_equal(subscribe(w, 3, ANY_TRAP, false), SA_OK);
    }
    for (const struct sent *report; (report = report_to(w, 3, &count)) != NULL; answer(w, 3, 3)) {
        assert_int_equal(count, 1);
        heard[report->peer.qp - 100]++;
    }
    assert_memory_equal(heard, ((unsigned[]){0, 2, 0, 2, 2, 2}), sizeof(heard));
}

static void a_device_cannot_say_that_a_port_has_gone(void **state)
{
    subscribe(*state, 3, ANY_TRAP, true);
    trap(*state, 65, 4);
    trap(*state, 144, 4);
    assert_int_equal(answer(*state, 3, 3).trap, 144);
}

static void a_listed_subscription_names_no_port_of_another_partition(void **state)
{
    struct world *w = *state;
    struct mad_inform_info info = {.is_generic = 1, .subscribe = 1, .trap = 65};
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    SET_KEYS(w, 2, 0x7FFF);
    SET_KEYS(w, 4, 0x7FFF);
    mad_gid_make(MAD_DEFAULT_PREFIX, GUID(4), info.gid);
    mad_inform_info_encode(&info, wire);
    assert_int_equal(world_ask(w, 3, SET, UMAD_ATTR_INFORM_INFO, 0, wire), SA_OK);
    assert_int_equal(world_ask(w, 1, GET, UMAD_SA_ATTR_INFORM_INFO_REC, 0, NULL), SA_OK);
    assert_int_equal(world_ask(w, 2, GET, UMAD_SA_ATTR_INFORM_INFO_REC, 0, NULL), SA_NO_RECORDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ports_and_groups_that_come_and_go_are_reported_in_order),
        TEST(reports_go_out_with_the_key_that_the_subscriber_used),
        TEST(a_report_is_repeated_until_its_subscriber_answers),
        TEST(a_silent_subscriber_holds_nobody_up_and_loses_only_the_oldest),
        TEST(only_what_was_asked_for_is_reported),
        TEST(reports_stay_within_partitions),
        TEST_WITH(key_violations_go_only_to_the_trusted, .sa_key = SA_KEY),
        TEST(a_new_master_reports_what_had_just_happened_and_nothing_older),
        TEST(subscriptions_are_listed_without_their_qp_to_the_untrusted),
        TEST(the_silent_subscribers_of_one_port_delay_no_other_port),
        TEST(the_subscribers_of_a_port_take_turns_also_when_some_leave),
        TEST(a_device_cannot_say_that_a_port_has_gone),
        TEST(a_listed_subscription_names_no_port_of_another_partition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

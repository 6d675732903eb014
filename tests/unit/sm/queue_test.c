/* The window, the deadlines and the retries, on a fake clock and a wire that records. */
#include "sm/queue.h"

#include <stdlib.h>

#include "base/util.h"
#include "check.h"
#include "mad/sa.h"

enum { LANES = 100, MAX_SENT = 2000 };

struct rig {
    struct runtime runtime;
    struct queue *queue;
    struct smp_path paths[LANES];
    uint64_t now_us;
    bool leased, flooded;
    struct mad_smp sent[MAX_SENT];
    struct mad_address to; /* Of the latest. */
    size_t answer_size;
    size_t n_sent, n_replied, outcomes[ANSWER_SILENT + 1];
};

static uint64_t now_us(void *ctx)
{
    return ((struct rig *)ctx)->now_us;
}

static bool may_set(void *ctx, const struct request *request)
{
    (void)request;
    return ((struct rig *)ctx)->leased;
}

static bool is_flooded(void *ctx)
{
    return ((struct rig *)ctx)->flooded;
}

static uint64_t m_key(void *ctx, uint64_t owner, size_t n)
{
    (void)ctx, (void)owner;
    return 100 + n % 5;
}

static void record(void *ctx, const struct request *request, const struct mad_packet *packet)
{
    struct rig *rig = ctx;
    (void)request;
    rig->to = packet->peer;
    mad_smp_decode(packet->bytes, &rig->sent[rig->n_sent++]);
}

static void done(void *owner, const struct request *request, const struct answer *answer)
{
    (void)request;
    ((struct rig *)owner)->outcomes[answer->outcome]++;
    ((struct rig *)owner)->answer_size = answer->size;
}

static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, NULL, done};
static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, NULL, done};

static int set_up(void **state)
{
    struct rig *rig = *state = xcalloc(1, sizeof(*rig));
    rig->runtime = (struct runtime){.ctx = rig, .now_us = now_us};
    rig->queue = queue_new(&rig->runtime, QUEUE_MANAGER,
                           &(struct queue_hooks){rig, may_set, m_key, record, is_flooded});
    rig->now_us = US_PER_S;
    rig->leased = true;
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    for (size_t i = 0; i < LANES; i++) {
        queue_cancel(rig->queue, &rig->paths[i]);
    }
    queue_free(rig->queue);
    free(rig);
    return 0;
}

static void push(struct rig *rig, const struct operation *operation, size_t count, size_t n_lanes)
{
    for (size_t i = 0; i < count; i++) {
        queue_push(rig->queue, &(struct request){.operation = operation,
                                                 .owner = rig,
                                                 .path = &rig->paths[i % n_lanes]});
    }
    queue_step(rig->queue);
}

static bool deliver(struct rig *rig, const struct mad_smp *smp, struct mad_packet packet)
{
    uint8_t bytes[2 * MAD_SIZE] = {0};
    mad_smp_encode(smp, bytes);
    packet.bytes = bytes;
    return queue_receive(rig->queue, &packet);
}

static void reply(struct rig *rig, size_t index, uint16_t status)
{
    struct mad_smp smp = rig->sent[index];
    smp.tid |= UINT64_C(0xABCD) << 32; /* The kernel's half. */
    mad_smp_make_reply(&smp, status);
    assert_true(deliver(rig, &smp, (struct mad_packet){.size = MAD_SIZE}));
}

/* Answers all that is out, and returns how many are sent in their place. */
static size_t round_trip(struct rig *rig)
{
    rig->now_us += 50;
    while (rig->n_replied < rig->n_sent) {
        reply(rig, rig->n_replied++, 0);
    }
    queue_step(rig->queue);
    return rig->n_sent - rig->n_replied;
}

static void run_out(struct rig *rig)
{
    for (uint64_t due_us; (due_us = queue_step(rig->queue)) != NEVER;) {
        rig->now_us = due_us;
    }
}

static void the_window_starts_at_four_and_doubles_up_to_its_limit(void **state)
{
    struct rig *rig = *state;
    push(rig, &get, 1000, LANES);
    assert_int_equal(rig->n_sent, 4);
    for (size_t expected = 8; expected <= 128; expected *= 2) {
        assert_int_equal(round_trip(rig), MIN(expected, 64));
    }
}

static void a_burst_of_losses_halves_the_window_once(void **state)
{
    struct rig *rig = *state;
    push(rig, &get, 1000, LANES);
    while (round_trip(rig) < 64) {
    }
    rig->now_us += 100 * US_PER_MS;
    queue_step(rig->queue);
    assert_int_equal(queue_counters(rig->queue).retries, 64);
    assert_int_equal(queue_window(rig->queue), 32);
}

static void one_switch_gets_two_at_a_time(void **state)
{
    struct rig *rig = *state;
    push(rig, &get, 100, 1);
    assert_int_equal(rig->n_sent, 2);
    assert_int_equal(round_trip(rig), 2);
}

static void silence_is_reported_once_after_eight_tries_and_800_ms(void **state)
{
    struct rig *rig = *state;
    push(rig, &get, 1, 1);
    run_out(rig);
    assert_int_equal(rig->n_sent, 8);
    assert_int_equal(rig->now_us, US_PER_S + 800 * US_PER_MS);
    reply(rig, 7, 0);
    assert_int_equal(rig->outcomes[ANSWER_SILENT], 1);
    assert_int_equal(rig->outcomes[ANSWER_OK], 0);
}

static void a_request_that_was_overtaken_is_sent_again_early(void **state)
{
    struct rig *rig = *state;
    push(rig, &get, 1, 1);
    rig->now_us += 10;
    push(rig, &get, 1, 1);
    reply(rig, 1, 0);
    assert_int_equal(queue_step(rig->queue), US_PER_S + 2 * US_PER_MS);
}

static void a_late_answer_to_an_earlier_try_counts_and_the_second_does_not(void **state)
{
    struct rig *rig = *state;
    push(rig, &get, 1, 1);
    deliver(rig, &rig->sent[0], (struct mad_packet){.size = MAD_HEADER_SIZE, .timed_out = true});
    queue_step(rig->queue);
    assert_int_equal(rig->n_sent, 2);
    assert_int_not_equal(rig->sent[0].tid, rig->sent[1].tid);
    reply(rig, 0, 0);
    reply(rig, 1, 0);
    assert_int_equal(rig->outcomes[ANSWER_OK], 1);
}

static void busy_is_tried_again_and_an_error_is_not(void **state)
{
    struct rig *rig = *state;
    push(rig, &get, 1, 1);
    reply(rig, 0, UMAD_STATUS_BUSY);
    rig->now_us = queue_step(rig->queue);
    queue_step(rig->queue);
    reply(rig, 1, UMAD_STATUS_INVALID_ATTR_VALUE);
    run_out(rig);
    assert_int_equal(rig->n_sent, 2);
    assert_int_equal(rig->outcomes[ANSWER_REFUSED], 1);
}

static void no_set_and_no_retry_of_one_leaves_without_the_lease(void **state)
{
    struct rig *rig = *state;
    push(rig, &set, 1, 1);
    rig->leased = false;
    push(rig, &set, 1, 1);
    rig->now_us += US_PER_S;
    run_out(rig);
    assert_int_equal(rig->n_sent, 1);
    rig->leased = true;
    queue_step(rig->queue);
    assert_int_equal(rig->n_sent, 3);
}

static void a_set_is_repeated_only_after_half_a_second_of_silence(void **state)
{
    struct rig *rig = *state;
    push(rig, &set, 1, 1);
    while (queue_counters(rig->queue).sets == 1) {
        rig->now_us = queue_step(rig->queue);
        queue_step(rig->queue);
    }
    assert_int_equal(rig->now_us, US_PER_S + 500 * US_PER_MS);
    run_out(rig);
    assert_int_equal(queue_counters(rig->queue).sets, 8);
    assert_int_equal(rig->now_us, US_PER_S + 1200 * US_PER_MS);
    assert_int_equal(rig->outcomes[ANSWER_SILENT], 1);
}

static void a_lost_set_is_repeated_once_its_device_has_answered_a_later_get(void **state)
{
    struct rig *rig = *state;
    push(rig, &set, 1, 1);
    rig->now_us += 10;
    push(rig, &get, 1, 1);
    reply(rig, 1, 0);
    rig->now_us = queue_step(rig->queue);
    queue_step(rig->queue);
    assert_int_equal(rig->sent[2].method, UMAD_METHOD_GET);
    reply(rig, 2, 0);
    queue_step(rig->queue);
    assert_int_equal(rig->sent[3].method, UMAD_METHOD_SET);
    assert_int_equal(rig->now_us, US_PER_S + 2 * US_PER_MS);
    reply(rig, 2, 0); /* It says nothing of the second try. */
    queue_step(rig->queue);
    assert_int_equal(rig->n_sent, 4);
    reply(rig, 3, 0);
    assert_int_equal(rig->outcomes[ANSWER_OK], 2);
}

static void a_capped_window_neither_grows_nor_shrinks_past_its_cap(void **state)
{
    struct rig *rig = *state;
    queue_limit_window(rig->queue, 2);
    push(rig, &get, 1000, LANES);
    for (int i = 0; i < 10; i++) {
        assert_int_equal(round_trip(rig), 2);
    }
    rig->now_us += US_PER_S;
    queue_step(rig->queue);
    assert_int_equal(queue_window(rig->queue), 2);
}

static void every_m_key_gets_its_turn(void **state)
{
    struct rig *rig = *state;
    unsigned tried = 0;
    push(rig, &get, 2, 2);
    run_out(rig);
    for (size_t i = 0; i < rig->n_sent; i++) {
        tried |= 1U << (rig->sent[i].m_key - 100);
    }
    assert_int_equal(rig->sent[0].m_key, 100);
    assert_int_equal(tried, 0x1F);
}

static void ask_administrator(struct rig *rig, uint16_t tries)
{
    static const struct operation table = {UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_NODE_REC, NULL,
                                           done};
    queue_push(rig->queue, &(struct request){.operation = &table,
                                             .owner = rig,
                                             .path = rig->paths,
                                             .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                             .sl = 3,
                                             .lid = 7,
                                             .tries = tries,
                                             .timeout_ms = 1000});
    queue_step(rig->queue);
}

static void another_class_goes_to_its_lid_and_only_that_lid_can_answer(void **state)
{
    struct rig *rig = *state;
    ask_administrator(rig, 0);
    struct mad_smp mad = rig->sent[0];
    assert_true(rig->to.lid == 7 && rig->to.qp == 1 && rig->to.sl == 3);
    assert_true(mad.class_version == UMAD_SA_CLASS_VERSION && mad.m_key == 0 && mad.dr_slid == 0);
    mad.method = UMAD_SA_METHOD_GET_TABLE_RESP;
    deliver(rig, &mad, (struct mad_packet){.peer.lid = 8, .size = 300});
    assert_int_equal(rig->outcomes[ANSWER_OK], 0);
    deliver(rig, &mad, (struct mad_packet){.peer.lid = 7, .size = 300});
    assert_int_equal(rig->answer_size, 300);
    mad.tid |= (uint32_t)QUEUE_DRILL << 30;
    assert_false(deliver(rig, &mad, (struct mad_packet){.peer.lid = 7, .size = 300}));
}

static void requests_with_their_own_tries_leave_the_window_alone(void **state)
{
    struct rig *rig = *state;
    for (int i = 0; i < 10; i++) {
        ask_administrator(rig, 3);
    }
    assert_int_equal(rig->n_sent, 10);
    run_out(rig);
    assert_int_equal(rig->n_sent, 30);
    assert_int_equal(rig->now_us, 4 * US_PER_S);
    assert_int_equal(rig->outcomes[ANSWER_SILENT], 10);
    push(rig, &get, 100, LANES);
    assert_int_equal(rig->n_sent, 34);
}

static void an_answer_that_waits_behind_a_flood_is_not_taken_for_silence(void **state)
{
    struct rig *rig = *state;
    rig->flooded = true;
    push(rig, &get, 3, 3);
    while (rig->now_us < 10 * US_PER_S) {
        rig->now_us = queue_step(rig->queue);
    }
    assert_int_equal(rig->outcomes[ANSWER_SILENT], 0);
    reply(rig, 0, 0);
    assert_int_equal(rig->outcomes[ANSWER_OK], 1);
    deliver(rig, &rig->sent[rig->n_sent - 1],
            (struct mad_packet){.size = MAD_SIZE, .timed_out = true});
    queue_step(rig->queue);
    assert_int_equal(rig->outcomes[ANSWER_SILENT], 1);
    run_out(rig);
    assert_int_equal(rig->outcomes[ANSWER_SILENT], 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_window_starts_at_four_and_doubles_up_to_its_limit,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_burst_of_losses_halves_the_window_once, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(one_switch_gets_two_at_a_time, set_up, tear_down),
        cmocka_unit_test_setup_teardown(silence_is_reported_once_after_eight_tries_and_800_ms,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_request_that_was_overtaken_is_sent_again_early, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            a_late_answer_to_an_earlier_try_counts_and_the_second_does_not, set_up, tear_down),
        cmocka_unit_test_setup_teardown(busy_is_tried_again_and_an_error_is_not, set_up, tear_down),
        cmocka_unit_test_setup_teardown(no_set_and_no_retry_of_one_leaves_without_the_lease, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(another_class_goes_to_its_lid_and_only_that_lid_can_answer,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(requests_with_their_own_tries_leave_the_window_alone,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_set_is_repeated_only_after_half_a_second_of_silence,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            a_lost_set_is_repeated_once_its_device_has_answered_a_later_get, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_capped_window_neither_grows_nor_shrinks_past_its_cap,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            an_answer_that_waits_behind_a_flood_is_not_taken_for_silence, set_up, tear_down),
        cmocka_unit_test_setup_teardown(every_m_key_gets_its_turn, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The kernel's side of umad. */
#include "rig.h"

#include <errno.h>
#include <stdlib.h>

#include "base/rng.h"

static void a_request_comes_back_as_its_header_after_every_retry(void **state)
{
    struct rig *rig = *state;
    struct mad_smp smp = rig_smp(rig, "\1\7", GET, UMAD_SM_ATTR_NODE_INFO, 0);
    smp.tid = UINT64_C(0xAAAAAAAA00000042);
    uint8_t bytes[MAD_SIZE];
    mad_smp_encode(&smp, bytes);
    const struct mad_packet packet = {
        .peer.lid = MAD_LID_PERMISSIVE, .bytes = bytes, .size = MAD_SIZE, .timeout_ms = 100};
    assert_int_equal(sim_client_send(rig->inbox.client, &packet, 2), 0);
    assert_int_equal(sim_client_send(rig->inbox.client, &packet, 2), -EINVAL);
    rig_run(rig, 299);
    assert_int_equal(rig->inbox.count, 0);
    rig_run(rig, 1);
    assert_true(rig->inbox.packet.timed_out);
    assert_int_equal(rig->inbox.packet.size, MAD_HEADER_SIZE);
    assert_int_equal(sim_counters(rig->sim)->packets, 3);
    struct mad_header header;
    mad_header_decode(rig->inbox.packet.bytes, &header);
    assert_int_equal((uint32_t)header.tid, 0x42);
    assert_int_not_equal(header.tid >> 32, 0xAAAAAAAA);
}

static void a_request_without_a_timeout_gets_no_response(void **state)
{
    struct rig *rig = *state;
    const struct mad_smp smp = rig_smp(rig, "\1", GET, UMAD_SM_ATTR_NODE_INFO, 0);
    uint8_t bytes[MAD_SIZE + 1];
    mad_smp_encode(&smp, bytes);
    struct mad_packet packet = {.peer.lid = MAD_LID_PERMISSIVE, .bytes = bytes, .size = MAD_SIZE};
    assert_int_equal(sim_client_send(rig->inbox.client, &packet, 0), 0);
    rig_run(rig, 1000);
    assert_true(sim_counters(rig->sim)->gets == 1 && rig->inbox.count == 0);
    packet.size = sizeof(bytes);
    assert_int_equal(sim_client_send(rig->inbox.client, &packet, 0), -EINVAL);
}

static void issm_has_one_holder_and_ends_with_it(void **state)
{
    struct rig *rig = *state;
    struct sim_port *port = rig->manager.port;
    assert_null(sim_manager_attach(port, inbox_receive, NULL));
    assert_int_equal(sim_client_hold_issm(sim_client_attach(port, inbox_receive, NULL)), -EAGAIN);
    assert_true(port->info.capabilities & MAD_CAP_IS_SM);

    assert_int_equal(sim_client_hold_issm(rig->inbox.client), 0);
    rig_run(rig, 1);
    struct mad_smp trap;
    struct mad_notice notice;
    assert_int_equal(mad_parse_smp(&rig->manager.inbox.packet, &trap), 0);
    mad_notice_decode(trap.data, &notice);
    assert_true(notice.trap == 144 && notice.issuer_lid == rig->port->info.lid);

    inbox_close(&rig->manager.inbox);
    assert_false(port->info.capabilities & MAD_CAP_IS_SM);
    assert_int_equal(rig_get_by_lid(rig, port->info.lid, UMAD_SM_ATTR_SM_INFO), UNSUPPORTED);
}

/* Sends an SA message with 'size' bytes of records, and returns them for the caller to free. */
static uint8_t *send_long(struct sim_client *client, struct mad_address to, uint8_t method,
                          uint64_t tid, size_t size, int expected)
{
    uint8_t *bytes = xmalloc(MAD_SA_HEADER_SIZE + size);
    const struct mad_sa_header header = {
        1, UMAD_CLASS_SUBN_ADM, 2, method, .tid = tid, .rmpp_flags = UMAD_RMPP_FLAG_ACTIVE};
    mad_sa_header_encode(&header, bytes);
    for (size_t i = 0; i < size; i++) {
        bytes[MAD_SA_HEADER_SIZE + i] = rng_mix(i + method);
    }
    const struct mad_packet packet = {.peer = to,
                                      .bytes = bytes,
                                      .size = MAD_SA_HEADER_SIZE + size,
                                      .timeout_ms = method & UMAD_METHOD_RESP_MASK ? 0 : 1000000};
    assert_int_equal(sim_client_send(client, &packet, 20), expected);
    return bytes;
}

static void expect_long(struct rig *rig, const struct inbox *inbox, uint8_t *sent, size_t size)
{
    for (size_t before = inbox->count; inbox->count == before;) {
        sim_advance(rig->sim, sim_next_us(rig->sim));
    }
    assert_int_equal(inbox->packet.size, MAD_SA_HEADER_SIZE + size);
    assert_memory_equal(inbox->packet.bytes + MAD_SA_HEADER_SIZE, sent + MAD_SA_HEADER_SIZE, size);
    free(sent);
}

static void round_trip(struct rig *rig, size_t size)
{
    struct inbox *sa = &rig->manager.inbox;
    const struct mad_address to = {.lid = rig->manager.port->info.lid, .qp = 1};
    expect_long(
        rig, sa,
        send_long(rig->inbox.client, to, UMAD_SA_METHOD_GET_MULTI, ++rig->last_tid, size, 0), size);
    struct mad_header request;
    mad_header_decode(sa->packet.bytes, &request);
    uint8_t *sent =
        send_long(sa->client, sa->packet.peer, UMAD_SA_METHOD_GET_MULTI_RESP, request.tid, size, 0);
    free(send_long(sa->client, sa->packet.peer, UMAD_SA_METHOD_GET_MULTI_RESP, request.tid, size,
                   -EINVAL));
    expect_long(rig, &rig->inbox, sent, size);
}

static void long_messages_arrive_whole_both_ways_even_with_noise(void **state)
{
    struct rig *rig = *state;
    static const size_t sizes[] = {0, 1, 199, 200, 201, 400, 13000, 13001, 100000};
    for (int noisy = 0; noisy < 2; noisy++) {
        for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
            round_trip(rig, sizes[i]);
        }
        sim_set_noise(rig->sim,
                      &(struct sim_noise){.loss = 0.05, .duplicate = 0.1, .reorder = 0.3});
    }
    assert_true(sim_counters(rig->sim)->lost > 10);
}

static void a_long_reply_that_nobody_acknowledges_times_out(void **state)
{
    struct rig *rig = *state;
    const struct mad_address to = {.lid = rig->port->info.lid, .qp = 1};
    free(send_long(rig->manager.inbox.client, to, UMAD_SA_METHOD_GET_TABLE_RESP, 1, 1000, 0));
    rig_run(rig, 60000);
    assert_true(rig->manager.inbox.count == 1 && rig->manager.inbox.packet.timed_out);
}

static void without_kernel_rmpp_a_client_sees_segments(void **state)
{
    struct rig *rig = *state;
    sim_client_disable_rmpp(rig->manager.inbox.client);
    const struct mad_address to = {.lid = rig->manager.port->info.lid, .qp = 1};
    free(send_long(rig->inbox.client, to, UMAD_SA_METHOD_GET_MULTI, 1, 450, 0));
    rig_run(rig, 1);
    struct mad_sa_header header;
    assert_true(rig->manager.inbox.count == 1 && rig->manager.inbox.packet.size == MAD_SIZE);
    mad_sa_header_decode(rig->manager.inbox.packet.bytes, &header);
    assert_true(header.rmpp_segment == 1 && header.rmpp_length == 450 + 3 * 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(a_request_comes_back_as_its_header_after_every_retry),
        CONFIGURED(a_request_without_a_timeout_gets_no_response),
        CONFIGURED(issm_has_one_holder_and_ends_with_it),
        CONFIGURED(long_messages_arrive_whole_both_ways_even_with_noise),
        CONFIGURED(a_long_reply_that_nobody_acknowledges_times_out),
        CONFIGURED(without_kernel_rmpp_a_client_sees_segments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

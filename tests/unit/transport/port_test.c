#include "check.h"

#include <errno.h>
#include <fcntl.h>

#include "fake_umad.h"
#include "mad/sa.h"
#include "transport/port.h"

enum { SMP = UMAD_CLASS_SUBN_DIRECTED_ROUTE, SA = UMAD_CLASS_SUBN_ADM, HOP_COUNT = 7 };
enum { QUEUE_PACKETS = PORT_QUEUE_BYTES / MAD_SIZE, MAX_SEEN = QUEUE_PACKETS + 2 };

static struct rig {
    uv_loop_t loop;
    struct port *port;
    struct error error;
    uint32_t tids[MAX_SEEN];
    size_t n_seen;
    struct mad_packet last;
    void (*on_packet)(void);
    char failure[sizeof(struct error)];
} rig;

static void receive(void *ctx, const struct mad_packet *packet)
{
    (void)ctx;
    rig.tids[rig.n_seen++] = (uint32_t)mad_get_bits(packet->bytes, 64, 64);
    rig.last = *packet;
    if (rig.on_packet != NULL) {
        rig.on_packet();
    }
}

static void failed(void *ctx, const char *reason)
{
    (void)ctx;
    snprintf(rig.failure, sizeof(rig.failure), "%s", reason);
}

static int set_up(void **state)
{
    (void)state;
    fake_umad = (struct fake_umad){.ports = {{"mlx5_0", 1, .guid = 0xa1}}};
    memset(&rig, 0, sizeof(rig));
    return uv_loop_init(&rig.loop);
}

static void close_port(void)
{
    port_close(rig.port);
    rig.port = NULL;
}

static int tear_down(void **state)
{
    (void)state;
    close_port();
    uv_run(&rig.loop, UV_RUN_DEFAULT);
    return uv_loop_close(&rig.loop);
}

static int open_port(struct port_options options)
{
    close_port();
    return port_open(&rig.loop, &options, &rig.port, &rig.error);
}

static void start(struct port_options options)
{
    assert_int_equal(open_port(options), 0);
    port_start(rig.port, &(struct port_hooks){NULL, receive, failed});
}

static void await_packets(size_t count)
{
    while (rig.n_seen < count) {
        uv_run(&rig.loop, UV_RUN_ONCE);
    }
}

static void send_packet(uint8_t mgmt_class, struct mad_address peer, size_t size,
                        uint32_t timeout_ms)
{
    uint8_t bytes[1000] = {1, mgmt_class, [HOP_COUNT] = 1};
    port_send(rig.port, &(struct mad_packet){
                            .peer = peer, .bytes = bytes, .size = size, .timeout_ms = timeout_ms});
}

static void expect_refusal(struct port_options options, int code, const char *text)
{
    assert_int_equal(open_port(options), code);
    assert_string_equal(rig.error.text, text);
}

static void the_first_linked_infiniband_port_is_chosen(void **state)
{
    (void)state;
    fake_umad = (struct fake_umad){.ports = {{"mlx5_0", 1, .guid = 0xa1, .ethernet = true},
                                             {"mlx5_1", 1, .guid = 0xb1, .sm_disabled = true},
                                             {"mlx5_2", 1, .guid = 0xc1, .unlinked = true},
                                             {"mlx5_2", 2, .guid = 0xc2},
                                             {"mlx5_3", 1, .guid = 0xd1}}};
    assert_int_equal(open_port((struct port_options){0}), 0);
    assert_string_equal(port_name(rig.port), "mlx5_2 port 2");
    assert_int_equal(port_guid(rig.port), 0xc2);
    assert_int_equal(open_port((struct port_options){"mlx5_2", 1, NULL}), 0);
    assert_int_equal(port_guid(rig.port), 0xc1);
    fake_umad.ports[3].unlinked = fake_umad.ports[4].unlinked = true;
    assert_int_equal(open_port((struct port_options){0}), 0);
    assert_int_equal(port_guid(rig.port), 0xc1);

    expect_refusal((struct port_options){.adapter = "mlx5_0"}, -ENODEV,
                   "no InfiniBand port to manage from: mlx5_0 port 1 is Ethernet");
    expect_refusal((struct port_options){.adapter = "mlx5_1"}, -ENODEV,
                   "no InfiniBand port to manage from: mlx5_1 port 1 may not run a subnet manager "
                   "(IsSMDisabled)");
    expect_refusal((struct port_options){"mlx5_3", 2, NULL}, -ENODEV,
                   "no InfiniBand port 2 found on adapter mlx5_3");
}

static void an_adapter_of_several_planes_is_refused(void **state)
{
    (void)state;
    fake_umad = (struct fake_umad){.ports = {{"mlx5_0", 1, .guid = 0xa1, .sm_disabled = true},
                                             {"smi0", 1, .guid = 0xa1},
                                             {"smi0", 2, .guid = 0xa1}}};
    expect_refusal(
        (struct port_options){0}, -EOPNOTSUPP,
        "smi0 has 2 planes, as on an XDR fabric, and qsm can manage only a fabric of one plane");
}

static void a_switch_manages_from_its_port_0(void **state)
{
    (void)state;
    fake_umad.ports[0] = (struct fake_port){"switch0", .guid = 0x50};
    assert_int_equal(open_port((struct port_options){0}), 0);
    assert_string_equal(port_name(rig.port), "switch0 port 0");
}

static void each_reason_not_to_open_is_named(void **state)
{
    (void)state;
    const struct port_options any = {0};
    fake_umad.register_errno = EINVAL;
    expect_refusal(any, -EBUSY, "another subnet manager is running on mlx5_0 port 1");
    fake_umad.open_errno = EACCES;
    expect_refusal(any, -EACCES, "cannot open mlx5_0 port 1 in /dev/infiniband: Permission denied");
    fake_umad.no_module = true;
    expect_refusal(any, -ENODEV,
                   "mlx5_0 port 1 has no umad device: load the ib_umad kernel module");
    fake_umad.ports[0].adapter = NULL;
    expect_refusal(any, -ENODEV, "no InfiniBand port found on this machine");
}

static void issm_is_held_from_the_claim_until_the_close(void **state)
{
    (void)state;
    assert_int_equal(open_port((struct port_options){0}), 0);
    assert_int_equal(fake_umad.issm_fd, 0);
    fake_umad.issm_errno = EAGAIN;
    assert_int_equal(port_claim_sm(rig.port, &rig.error), -EBUSY);
    assert_string_equal(rig.error.text, "another subnet manager is running on mlx5_0 port 1");
    fake_umad.issm_errno = 0;
    assert_int_equal(port_claim_sm(rig.port, &rig.error), 0);
    assert_true(fcntl(fake_umad.issm_fd, F_GETFD) >= 0);
    close_port();
    assert_int_equal(fcntl(fake_umad.issm_fd, F_GETFD), -1);
}

static void a_split_port_uses_one_device_for_each_qp(void **state)
{
    (void)state;
    fake_umad = (struct fake_umad){
        .ports = {{"mlx5_0", 1, .guid = 0xa1, .sm_disabled = true}, {"smi0", 1, .guid = 0xa1}}};
    expect_refusal((struct port_options){.gsi_adapter = "mlx5_1"}, -ENODEV,
                   "no InfiniBand port with GUID 0x00000000000000a1 on adapter mlx5_1");
    assert_int_equal(open_port((struct port_options){.gsi_adapter = "mlx5_0"}), 0);
    start((struct port_options){0});
    assert_int_equal(fake_umad.agents[SA].fd, 0);
    assert_int_equal(fake_umad.agents[SA].version, 2);
    assert_int_equal(fake_umad.agents[SA].rmpp_version, 1);
    assert_int_equal(fake_umad.agents[SA].methods, 0x3c0006);
    assert_int_equal(fake_umad.agents[SMP].fd, 1);
    assert_int_equal(fake_umad.agents[UMAD_CLASS_SUBN_LID_ROUTED].methods, 0x26);

    send_packet(SMP, (struct mad_address){0}, MAD_SIZE, 200);
    assert_int_equal(fake_umad.last_sent.fd, 1);
    assert_int_equal(fake_umad.last_sent.agent, SMP);
    assert_int_equal(fake_umad.last_sent.address.lid, MAD_LID_PERMISSIVE);
    assert_int_equal(fake_umad.last_sent.timeout_ms, 200);
    assert_int_equal(fake_umad.last_sent.retries, 0);
    send_packet(SA, (struct mad_address){.lid = 3}, MAD_SIZE, 0);
    assert_int_equal(fake_umad.last_sent.fd, 0);

    fake_umad_arrive(0, NULL, SA, 1, MAD_SIZE);
    fake_umad_arrive(1, NULL, SMP, 2, MAD_SIZE);
    await_packets(2);
    assert_int_equal(rig.tids[0] + rig.tids[1], 3);
}

static void a_reply_goes_to_the_whole_address_of_its_request(void **state)
{
    (void)state;
    start((struct port_options){0});
    ib_user_mad_t header = {.addr = {.qpn = htobe32(77),
                                     .qkey = htobe32(UMAD_QKEY),
                                     .lid = htobe16(300),
                                     .sl = 5,
                                     .path_bits = 1,
                                     .grh_present = 1,
                                     .gid_index = 2,
                                     .hop_limit = 9,
                                     .traffic_class = 4,
                                     .gid = {0xfe, 0x80, [15] = 7},
                                     .flow_label = htobe32(0x12345),
                                     .pkey_index = 3}};
    fake_umad_arrive(0, &header, SA, 1, MAD_SIZE);
    await_packets(1);
    assert_int_equal(rig.last.peer.lid, 300);
    assert_int_equal(rig.last.peer.flow_label, 0x12345);
    send_packet(SA, rig.last.peer, 1000, 0);
    assert_memory_equal(&fake_umad.last_sent.address, &header.addr, sizeof(header.addr));
    assert_int_equal(fake_umad.last_sent.size, 1000);
    assert_true(fake_umad.last_sent.retries > 0);
}

static void our_own_sa_packets_use_the_default_partition(void **state)
{
    (void)state;
    fake_umad.ports[0] =
        (struct fake_port){"mlx5_0", 1, .guid = 0xa1, .pkeys = {0x8001, 0x7fff, 0xffff}};
    start((struct port_options){0});
    fake_umad.send_errno = EINVAL;
    send_packet(SA, (struct mad_address){.lid = 3, .pkey_index = MAD_DEFAULT_PKEY_INDEX}, MAD_SIZE,
                100);
    assert_int_equal(fake_umad.last_sent.address.pkey_index, 2);
    assert_int_equal(be32toh(fake_umad.last_sent.address.qpn), 1);
    assert_int_equal(port_stats(rig.port).send_failures, 1);
}

static void timeouts_and_long_messages_arrive_and_longer_ones_are_counted(void **state)
{
    (void)state;
    start((struct port_options){0});
    fake_umad_arrive(0, &(ib_user_mad_t){.status = ETIMEDOUT}, SMP, 1, MAD_HEADER_SIZE);
    await_packets(1);
    assert_true(rig.last.timed_out);
    assert_int_equal(rig.last.size, MAD_HEADER_SIZE);

    fake_umad_arrive(0, NULL, SA, 2, PORT_MAX_MESSAGE + 1);
    fake_umad_arrive(0, NULL, SA, 3, PORT_MAX_MESSAGE);
    await_packets(2);
    assert_int_equal(rig.tids[1], 3);
    assert_int_equal(rig.last.size, PORT_MAX_MESSAGE);
    assert_int_equal(port_stats(rig.port).too_long, 1);
}

static void smp_arrives_meanwhile(void)
{
    if (rig.n_seen == 2) {
        fake_umad_arrive(0, NULL, SMP, 9002, MAD_SIZE);
        fake_umad_await_read(0);
    }
}

static void smps_pass_a_flood_of_queries_whose_excess_is_dropped(void **state)
{
    (void)state;
    start((struct port_options){0});
    for (uint32_t tid = 0; tid < QUEUE_PACKETS + 100; tid++) {
        fake_umad_arrive(0, NULL, SA, tid, MAD_SIZE);
    }
    fake_umad_arrive(0, NULL, SMP, 9001, MAD_SIZE);
    fake_umad_await_read(0);
    assert_int_equal(port_stats(rig.port).sa_waiting, QUEUE_PACKETS);
    assert_int_equal(port_stats(rig.port).sa_dropped, 100);

    rig.on_packet = smp_arrives_meanwhile;
    await_packets(QUEUE_PACKETS + 2);
    assert_memory_equal(rig.tids, ((uint32_t[]){9001, 0, 9002, 1}), 4 * sizeof(uint32_t));
    assert_int_equal(rig.tids[QUEUE_PACKETS + 1], QUEUE_PACKETS - 1);
}

static void a_backlog_in_the_device_is_told_until_it_has_been_read(void **state)
{
    enum { BACKLOG = 2000 };
    (void)state;
    assert_int_equal(open_port((struct port_options){0}), 0);
    for (uint32_t tid = 0; tid < BACKLOG; tid++) {
        fake_umad_arrive(0, NULL, SA, tid, MAD_SIZE);
    }
    port_start(rig.port, &(struct port_hooks){NULL, receive, failed});
    await_packets(BACKLOG);
    assert_true(rig.last.is_backlog);
    fake_umad_await_read(0);
    fake_umad_arrive(0, NULL, SA, BACKLOG, MAD_SIZE);
    await_packets(BACKLOG + 1);
    assert_false(rig.last.is_backlog);
}

static void a_long_reply_does_not_hold_the_loop_and_no_set_waits_behind_it(void **state)
{
    enum { TABLE_SIZE = 1 << 20 };
    static uint8_t table[TABLE_SIZE] = {1, SA},
                   set[MAD_SIZE] = {1, SMP, 1, UMAD_METHOD_SET, [HOP_COUNT] = 1};
    (void)state;
    start((struct port_options){0});
    fake_umad.holds_sends = true;
    for (int i = 0; i < 2; i++) {
        port_send(rig.port, &(struct mad_packet){.bytes = table, .size = TABLE_SIZE});
        port_send(rig.port, &(struct mad_packet){.bytes = set, .size = MAD_SIZE});
        send_packet(SMP, (struct mad_address){0}, MAD_SIZE, 0);
    }
    assert_int_equal(port_stats(rig.port).send_failures, 2);
    fake_umad.holds_sends = false;
    while (port_stats(rig.port).sent < 4) {
        uv_run(&rig.loop, UV_RUN_ONCE);
    }
    assert_int_equal(fake_umad.last_sent.size, MAD_SIZE);
    port_send(rig.port, &(struct mad_packet){.bytes = set, .size = MAD_SIZE});
    assert_int_equal(port_stats(rig.port).sent, 5);
    port_send(rig.port, &(struct mad_packet){.bytes = table, .size = TABLE_SIZE}); /* And close. */
}

static void slow_firmware_does_not_hold_the_loop(void **state)
{
    static const uint8_t own_set[MAD_SIZE] = {1, SMP, 1, UMAD_METHOD_SET};
    const struct mad_address host = {.lid = 3, .pkey_index = MAD_DEFAULT_PKEY_INDEX};
    (void)state;
    fake_umad.ports[0].pkeys[1] = 0xffff;
    start((struct port_options){0});
    fake_umad.holds_sends = fake_umad.holds_port_reads = true;
    port_send(rig.port, &(struct mad_packet){.bytes = own_set, .size = MAD_SIZE});
    send_packet(SA, host, MAD_SIZE, 0);
    fake_umad.holds_sends = false;
    while (port_stats(rig.port).sent < 2) {
        uv_run(&rig.loop, UV_RUN_ONCE);
    }
    assert_int_equal(fake_umad.last_sent.address.pkey_index, 1);

    fake_umad.ports[0].pkeys[1] = 0;
    fake_umad.ports[0].pkeys[3] = 0xffff;
    fake_umad.holds_port_reads = false;
    while (fake_umad.last_sent.address.pkey_index != 3) {
        send_packet(SA, host, MAD_SIZE, 0);
        uv_sleep(1);
    }
    assert_int_equal(port_stats(rig.port).send_failures, 0);
}

static void closing_from_a_hook_ends_delivery(void **state)
{
    (void)state;
    start((struct port_options){0});
    fake_umad_arrive(0, NULL, SMP, 1, MAD_SIZE);
    fake_umad_arrive(0, NULL, SA, 2, 1000);
    fake_umad_await_read(0);
    rig.on_packet = close_port;
    uv_run(&rig.loop, UV_RUN_DEFAULT);
    assert_int_equal(rig.n_seen, 1);
}

static void a_device_that_goes_away_is_reported(void **state)
{
    (void)state;
    start((struct port_options){0});
    fake_umad.receive_errno = EIO;
    while (rig.failure[0] == '\0') {
        uv_run(&rig.loop, UV_RUN_ONCE);
    }
    assert_string_equal(rig.failure, "cannot receive on mlx5_0 port 1: Input/output error");
}

static void the_answer_to_our_own_query_may_be_far_longer_than_a_request(void **state)
{
    (void)state;
    start((struct port_options){0});
    fake_umad.method = UMAD_SA_METHOD_GET_TABLE_RESP;
    fake_umad_arrive(0, NULL, SA, 1, PORT_MAX_ANSWER + 1);
    fake_umad_arrive(0, NULL, SA, 2, PORT_MAX_ANSWER);
    await_packets(1);
    assert_int_equal(rig.last.size, PORT_MAX_ANSWER);
    assert_int_equal(port_stats(rig.port).too_long, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_first_linked_infiniband_port_is_chosen, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_switch_manages_from_its_port_0, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_adapter_of_several_planes_is_refused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(each_reason_not_to_open_is_named, set_up, tear_down),
        cmocka_unit_test_setup_teardown(issm_is_held_from_the_claim_until_the_close, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_split_port_uses_one_device_for_each_qp, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_reply_goes_to_the_whole_address_of_its_request, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(our_own_sa_packets_use_the_default_partition, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            timeouts_and_long_messages_arrive_and_longer_ones_are_counted, set_up, tear_down),
        cmocka_unit_test_setup_teardown(smps_pass_a_flood_of_queries_whose_excess_is_dropped,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_backlog_in_the_device_is_told_until_it_has_been_read,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(slow_firmware_does_not_hold_the_loop, set_up, tear_down),
        cmocka_unit_test_setup_teardown(closing_from_a_hook_ends_delivery, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            a_long_reply_does_not_hold_the_loop_and_no_set_waits_behind_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_device_that_goes_away_is_reported, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            the_answer_to_our_own_query_may_be_far_longer_than_a_request, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

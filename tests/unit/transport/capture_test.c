#include "check.h"

#include <errno.h>

#include "mad/print_parts.h"
#include "transport/capture.h"

enum { PCAP_HEADERS = 24 + 16, TIME_US = 1500000 };

struct file {
    char *bytes;
    size_t size;
    struct capture *capture;
    struct error error;
};

static void write_one(struct file *file, const struct captured_packet *captured)
{
    struct capture *capture;
    assert_int_equal(
        capture_create(open_memstream(&file->bytes, &file->size), &capture, &file->error), 0);
    assert_int_equal(capture_write(capture, captured, &file->error), 0);
    capture_free(capture);
}

static int read_one(struct file *file, struct captured_packet *captured)
{
    capture_free(file->capture);
    file->capture = NULL;
    int rc = capture_open(fmemopen(file->bytes, file->size, "r"), &file->capture, &file->error);
    return rc < 0 ? rc : capture_read(file->capture, captured, &file->error);
}

static void file_close(struct file *file)
{
    capture_free(file->capture);
    free(file->bytes);
}

static void an_smp_is_framed_for_qp_0_without_its_key(void **state)
{
    (void)state;
    uint8_t smp[MAD_SIZE] = {1,   1,   1,   1,   [17] = 0x11, [24] = 's', 'e',
                             'c', 'r', 'e', 't', '!',         '!'};
    struct file file = {0};
    write_one(&file, &(struct captured_packet){
                         .time_us = TIME_US,
                         .sent = true,
                         .packet = {.peer.lid = 7, .bytes = smp, .size = sizeof(smp)}});
    static const char headers[] = "\0\0\0\x80\1\0\0\0\x15\4\x01\x32\0\0\x01\x22" /* ERF. */
                                  "\xf0\2\0\7\0\x48\0\0"                         /* LRH. */
                                  "\x64\0\xff\xff\0\0\0\0\0\0\0\0"               /* BTH. */
                                  "\0\0\0\0\0\0\0\0"                             /* DETH. */
                                  "\1\1\1\1";
    assert_true(capture_has_magic((const uint8_t *)file.bytes));
    assert_memory_equal(file.bytes + PCAP_HEADERS, headers, sizeof(headers) - 1);
    assert_null(memmem(file.bytes, file.size, "secret", 6));
    file_close(&file);
}

static void a_query_reads_back_with_its_time_and_address(void **state)
{
    (void)state;
    uint8_t query[MAD_SIZE] = {1, 3, 2, 1, [17] = 0x35, [255] = 9};
    struct mad_address peer = {
        .lid = 300, .qp = 77, .sl = 5, .has_grh = true, .gid = {0xfe, [15] = 1}};
    struct file file = {0};
    struct captured_packet back = {0};
    write_one(&file, &(struct captured_packet){
                         .time_us = TIME_US,
                         .packet = {.peer = peer, .bytes = query, .size = sizeof(query)}});
    assert_int_equal(read_one(&file, &back), 1);
    assert_false(back.sent);
    assert_int_equal(back.time_us, TIME_US);
    assert_int_equal(back.packet.peer.lid, 300);
    assert_int_equal(back.packet.peer.qp, 77);
    assert_int_equal(back.packet.peer.sl, 5);
    assert_memory_equal(back.packet.peer.gid, peer.gid, MAD_GID_SIZE);
    assert_int_equal(back.packet.size, sizeof(query));
    assert_memory_equal(back.packet.bytes, query, sizeof(query));
    assert_int_equal(capture_read(file.capture, &back, &file.error), 0);
    file_close(&file);
}

static void a_table_keeps_its_length_whether_padded_or_cut(void **state)
{
    (void)state;
    static uint8_t table[8056] = {1, 3, 2, 0x92, [17] = 0x35, [26] = 1, [45] = 8};
    const size_t sizes[][2] = {{56, 0}, {120, 1}, {696, 10}, {sizeof(table), 64}};
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        struct file file = {0};
        struct captured_packet back = {0};
        struct mad_parts parts;
        write_one(&file,
                  &(struct captured_packet){.sent = true,
                                            .whole_size = sizes[i][0],
                                            .packet = {.bytes = table, .size = sizes[i][0]}});
        assert_int_equal(read_one(&file, &back), 1);
        mad_find_parts(back.packet.bytes, back.packet.size, &parts);
        assert_int_equal(back.whole_size, sizes[i][0]);
        assert_int_equal(parts.n_records, sizes[i][1]);
        file_close(&file);
    }
}

static void timeouts_and_short_packets_stay_what_they_were(void **state)
{
    (void)state;
    uint8_t smp[MAD_SIZE] = {1, 0x81, 1, 1};
    for (int timed_out = 0; timed_out <= 1; timed_out++) {
        struct file file = {0};
        struct captured_packet back = {0};
        write_one(&file, &(struct captured_packet){
                             .packet = {.bytes = smp, .size = 25, .timed_out = timed_out}});
        assert_int_equal(read_one(&file, &back), 1);
        assert_int_equal(back.packet.timed_out, timed_out);
        assert_int_equal(back.packet.size, timed_out ? MAD_SIZE : 25);
        file_close(&file);
    }
}

static void other_traffic_is_skipped_and_other_files_are_refused(void **state)
{
    (void)state;
    enum { LINK_TYPE = 20, OPCODE = PCAP_HEADERS + 24 };
    uint8_t smp[MAD_SIZE] = {1, 0x81, 1, 1};
    struct file file = {0};
    struct captured_packet back;
    write_one(&file, &(struct captured_packet){.packet = {.bytes = smp, .size = sizeof(smp)}});
    file.bytes[OPCODE] = 0x0A; /* An RDMA write. */
    assert_int_equal(read_one(&file, &back), 0);
    file.size--;
    assert_int_equal(read_one(&file, &back), -EBADMSG);
    memcpy(file.bytes + LINK_TYPE, &(uint32_t){1}, sizeof(uint32_t));
    assert_int_equal(read_one(&file, &back), -EBADMSG);
    assert_string_equal(file.error.text, "the capture is of Ethernet, not of InfiniBand");
    file_close(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_smp_is_framed_for_qp_0_without_its_key),
        cmocka_unit_test(a_query_reads_back_with_its_time_and_address),
        cmocka_unit_test(a_table_keeps_its_length_whether_padded_or_cut),
        cmocka_unit_test(timeouts_and_short_packets_stay_what_they_were),
        cmocka_unit_test(other_traffic_is_skipped_and_other_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

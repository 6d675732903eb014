/* Hex, and the text that it must give. Runs of spaces count as one. */
#include "check.h"

#include "base/util.h"
#include "sample.h"

#define TID "00000007 0000002a"
#define SM_INFO_SET                                                                 \
    "01 81 01 02 0000 00 02 " TID " 0020 0000 00000001 1122334455667788 ffff ffff " \
    "@64 0002c90300001234 0000000000000001 00000009 e3 @128 00 01 07"

static void expect_text(const struct mad_packet *packet, bool full, const char *expected)
{
    char *text = sample_print(packet, full);
    assert_string_equal(text, expected);
    free(text);
}

static void expect_line(size_t size, const char *hex, const char *expected)
{
    struct sample sample;
    sample_init(&sample, size, hex);
    expect_text(&sample.packet, false, expected);
}

/* The full form has these lines in a row. */
static void expect_lines(size_t size, const char *hex, const char *lines)
{
    struct sample sample;
    sample_init(&sample, size, hex);
    char *text = sample_print(&sample.packet, true);
    if (strstr(text, lines) == NULL) {
        fail_msg("expected\n%s\nwithin\n%s", lines, text);
    }
    free(text);
}

static void a_directed_smp_shows_its_headers_route_and_fields(void **state)
{
    (void)state;
    struct sample sample;
    sample_init(&sample, 256, SM_INFO_SET);
    expect_text(&sample.packet, true,
                "SubnSet(SMInfo) modifier 0x1 path 0,1,7 tid 0x2a GUID=0x0002c90300001234 "
                "Priority=14 SMState=3 (Master)\n"
                " Header\n BaseVersion 1\n MgmtClass 0x81 (directed route)\n ClassVersion 1\n"
                " Method 0x02\n Status 0x0000\n HopPointer 0\n HopCount 2\n"
                " TransactionID 0x000000070000002a\n AttributeID 0x0020\n"
                " AttributeModifier 0x00000001\n M_Key (hidden)\n DrSLID 0xffff\n DrDLID 0xffff\n"
                " InitialPath 0,1,7\n ReturnPath 0,0,0\n"
                " SMInfo\n GUID 0x0002c90300001234\n SM_Key (hidden)\n ActCount 9\n Priority 14\n"
                " SMState 3 (Master)\n");
}

static void statuses_are_named_and_the_direction_bit_is_no_error(void **state)
{
    (void)state;
    expect_line(256, "01 81 01 81 8000 0000 " TID " 0016",
                "SubnGetResp(P_KeyTable) path 0 tid 0x2a");
    expect_line(256, "01 81 01 81 801c 0000 " TID " 0015",
                "SubnGetResp(PortInfo) path 0 tid 0x2a status 0x001c "
                "(Invalid attribute/modifier field)");
    expect_line(256, "01 03 02 81 0301 0000 " TID " 0035",
                "SubnAdmGetResp(PathRecord) tid 0x2a status 0x0301 (Busy, No Records)");
    expect_line(256, "01 01 01 81 0010 0000 " TID " 0011",
                "SubnGetResp(NodeInfo) tid 0x2a status 0x0010");
}

static void a_query_shows_the_components_that_it_asks_by(void **state)
{
    (void)state;
    const char *query = "01 03 02 01 0000 0000 " TID " 0035 @48 000000000000340c "
                        "@64 fe80000000000000 0002c90300000002 fe80000000000000 0002c90300000001";
    expect_line(256, query,
                "SubnAdmGet(PathRecord) tid 0x2a DGID=fe80::2:c903:0:2 SGID=fe80::2:c903:0:1");
    expect_lines(256, query,
                 " SM_Key 0\n AttributeOffset 0\n"
                 " ComponentMask 0x000000000000340c (DGID, SGID, TClass, NumbPath, P_Key)\n");
    expect_lines(256, "01 03 02 81 @16 0035 @110 84 91",
                 " MTUSelector 2 (exactly)\n MTU 4 (2048 bytes)\n RateSelector 2 (exactly)\n"
                 " Rate 17 (200 Gb/s)\n");
}

static void a_table_shows_each_record_and_not_the_padding(void **state)
{
    (void)state;
    const char *table = "01 03 02 92 @16 0020 @24 01 01 07 00 00000001 00000024 @44 0001 "
                        "@56 0001 02 03 0004 0000 0004 03 02 0001";
    expect_line(256, table, "SubnAdmGetTableResp(LinkRecord) tid 0x0 records 2");
    expect_lines(256, table,
                 " RMPPType 1 (DATA)\n RRespTime 0\n RMPPFlags 0x7 (active, first, last)\n");
    expect_lines(256, table, " ToLID 4\n LinkRecord 2 of 2\n FromLID 4\n FromPort 3\n");
    expect_line(56, "01 03 02 92 @16 0020 @26 01",
                "SubnAdmGetTableResp(LinkRecord) tid 0x0 records 0");
}

static void a_later_segment_is_dumped_and_not_misread(void **state)
{
    (void)state;
    expect_lines(256, "01 03 02 92 @16 0011 @24 01 01 01 00 00000002 @56 abcd",
                 " Payload\n 0038: ab cd 00 00 00 00 00 00 00 00 00 00 00 00 00 00\n"
                 " 0048: zeros to 00ff\n");
}

static void table_blocks_are_labelled_from_their_block_number(void **state)
{
    (void)state;
    expect_lines(256, "01 01 01 02 @16 0019 0000 00000002 @64 ff 01 24",
                 " LID 128-143 - 1 36 0 0 0 0 0 0 0 0 0 0 0 0 0\n LID 144-159 0");
    expect_lines(256, "01 01 01 02 @16 001b 0000 10000001 @64 0006",
                 " MLID 0xc020-0xc027 0x0006 0x0000");
    expect_lines(256, "01 01 01 02 @16 0016 0000 00050001 @64 ffff", " Index 32-39 0xffff 0x0000");
    expect_lines(256, "01 01 01 02 @16 0017 @64 0123456789abcdef",
                 " SL 0-15 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15\n");
    expect_lines(256, "01 01 01 02 @16 0018 @64 0140", " VL:weight 0-7 1:64 0:0");
    expect_lines(256, "01 03 02 81 @16 0015 @56 0009 0003 @64 05", " LID 192-207 5 0");
}

static void a_trap_shows_its_details(void **state)
{
    (void)state;
    const char *trap = "01 01 01 05 @16 0002 @64 82 000001 0100 0005 0000 "
                       "0000 0009 0000 02 00 0015 00000003 1122334455667788";
    expect_line(256, trap, "SubnTrap(Notice) tid 0x0 TrapNumber=256 (bad M_Key) IssuerLID=5");
    expect_lines(256, trap,
                 " LID 9\n DrSLID 0x0000\n Method 0x02\n AttributeID 0x0015\n"
                 " AttributeModifier 0x00000003\n M_Key (hidden)\n");
    expect_lines(256,
                 "01 03 02 06 @16 0002 @56 83 000004 0042 0001 @72 ff12401bffff @87 01 @120 fe80",
                 " TrapNumber 66 (group created)\n IssuerLID 1\n NoticeToggle 0\n NoticeCount 0\n"
                 " GID ff12:401b:ffff::1\n IssuerGID fe80::\n");
}

static void a_multipath_record_shows_its_gids(void **state)
{
    (void)state;
    expect_lines(112, "01 03 02 14 @16 003a @26 01 @71 01 01 @80 fe80 @95 01 fe80 @111 02",
                 " SGID fe80::1\n DGID fe80::2\n");
}

static void text_from_the_fabric_stays_text(void **state)
{
    (void)state;
    expect_line(256, "01 01 01 81 @16 0010 @64 61 1b 5b 22 0a 25 73 ff",
                "SubnGetResp(NodeDescription) tid 0x0 NodeString=\"a\\x1b[\\x22\\x0a%s\\xff\"");
}

static void what_is_unknown_is_numbered_and_dumped(void **state)
{
    (void)state;
    const char *unknown = "01 50 01 44 0000 0000 " TID " 1234 @24 c0ffee";
    expect_line(27, unknown, "Class0x50Method0x44(0x1234) tid 0x2a");
    expect_lines(27, unknown, " Payload\n 0018: c0 ff ee\n");
    expect_line(256, "02 01 01 01 @16 0011",
                "SubnGet(NodeInfo) tid 0x0 [unknown base version, 256 bytes]");
}

static void omni_path_is_named_and_not_misread(void **state)
{
    (void)state;
    const char *opa = "80 81 80 81 8000 00 01 " TID " 0011 @32 ffffffff ffffffff 00 05 @176 beef";
    expect_line(178, opa, "Omni-Path SubnGetResp(0x0011) path 0,5 tid 0x2a");
    expect_lines(178, opa, " BaseVersion 128 (Omni-Path)\n");
    expect_lines(178, opa,
                 " DrSLID 0xffffffff\n DrDLID 0xffffffff\n InitialPath 0,5\n ReturnPath 0,0\n"
                 " Payload\n 00b0: be ef\n");
}

static void a_truncated_packet_prints_as_far_as_it_goes(void **state)
{
    (void)state;
    expect_line(0, "", "MAD [truncated, 0 bytes]");
    expect_line(7, SM_INFO_SET, "SubnSet [truncated, 7 bytes]");
    expect_line(130, SM_INFO_SET,
                "SubnSet(SMInfo) modifier 0x1 path 0,1,... tid 0x2a GUID=0x0002c90300001234 "
                "Priority=14 SMState=3 (Master) [truncated, 130 bytes]");
    expect_lines(12, SM_INFO_SET, " HopCount 2\n Rest of the header\n 0008: 00 00 00 07\n");
    expect_lines(75, SM_INFO_SET,
                 " SMInfo (cut short)\n GUID 0x0002c90300001234\n Rest\n 0048: 2a 2a 2a\n");
}

static void a_timeout_shows_only_its_header_and_its_peer(void **state)
{
    (void)state;
    struct sample sample;
    sample_init(&sample, 256, "01 01 01 02 0000 0000 " TID " 0020 @64 ffff");
    sample.packet.timed_out = true;
    sample.packet.peer.lid = 12;
    expect_text(&sample.packet, false, "SubnSet(SMInfo) lid 12 tid 0x2a [timed out]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_directed_smp_shows_its_headers_route_and_fields),
        cmocka_unit_test(statuses_are_named_and_the_direction_bit_is_no_error),
        cmocka_unit_test(a_query_shows_the_components_that_it_asks_by),
        cmocka_unit_test(a_table_shows_each_record_and_not_the_padding),
        cmocka_unit_test(a_later_segment_is_dumped_and_not_misread),
        cmocka_unit_test(table_blocks_are_labelled_from_their_block_number),
        cmocka_unit_test(a_trap_shows_its_details),
        cmocka_unit_test(a_multipath_record_shows_its_gids),
        cmocka_unit_test(text_from_the_fabric_stays_text),
        cmocka_unit_test(what_is_unknown_is_numbered_and_dumped),
        cmocka_unit_test(omni_path_is_named_and_not_misread),
        cmocka_unit_test(a_truncated_packet_prints_as_far_as_it_goes),
        cmocka_unit_test(a_timeout_shows_only_its_header_and_its_peer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "check.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "ctl/hex.h"

/* The packets as plain digits, each followed by a semicolon. */
static void keep(void *ctx, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        const char digits[] = "0123456789abcdef";
        buffer_put(ctx, (char[]){digits[bytes[i] >> 4], digits[bytes[i] & 15]}, 2);
    }
    buffer_put(ctx, ";", 1);
}

static void expect(const char *text, const char *packets)
{
    struct buffer found = {0};
    struct error error = {""};
    hex_read(text, strlen(text), keep, &found, &error);
    buffer_put(&found, error.text, strlen(error.text) + 1);
    assert_string_equal((char *)found.bytes, packets);
    buffer_close(&found);
}

static void plain_hex_may_be_grouped_in_any_way(void **state)
{
    (void)state;
    const char *const forms[] = {
        "018101aB",
        "01 81\r\n01 AB\r\n",
        "\xef\xbb\xbf# A Get.\n0181 01ab # Its header.",
        "# Old line ends.\r01\u00a081\r01ab",
        "01:81:01:ab",
        "{0x1, 0x81,\n 0x01, 0xab};",
        "\"\\x01\\x81\\x01\\xab\"",
        "0x018101ab",
        "01 81\n\n01 ab\n\n",
    };
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        expect(forms[i], "018101ab;");
    }
}

static void a_dumps_offsets_and_text_are_not_bytes(void **state)
{
    (void)state;
    const char *const dumps[] = {
        "00000000: 0181 0101 0000 0000 6162 6364 6566 6162  ........abcdefab\n"
        "00000010: 6162                                     ab\n",
        "00000000  01 81 01 01 00 00 00 00  61 62 63 64 65 66 61 62  |........abcdefab|\n"
        "00000010  61 62                                             |ab|\n00000012\n",
        "0000   01 81 01 01 00 00 00 00 61 62 63 64 65 66 61 62   ........abcdefab\r\n"
        "0010   61 62                                             ab\r\n",
        "\t0x0000:  0181 0101 0000 0000 6162 6364 6566 6162\n\t0x0010:  6162\n",
        "000000 01 81 01 01 00 00 00 00 61 62 63 64 65 66 61 62  >........abcdefab<\n"
        "000010 61 62  >ab<\n000012\n",
    };
    for (size_t i = 0; i < ARRAY_SIZE(dumps); i++) {
        expect(dumps[i], "018101010000000061626364656661626162;");
    }
    expect("00000000  01 81\n00000002  00 07\n*\n00000008  ff\n", "0181000700070007ff;");
    expect("0181 0101\n0000 0000\n00000000 00\n", "01810101000000000000000000;");
}

static void packets_end_at_a_new_header_a_new_dump_or_256_bytes(void **state)
{
    (void)state;
    expect("01 81 01 01\n\n01 03 02 01\n", "01810101;01030201;");
    expect("0000: 01 81\n0000: 01 03\n", "0181;0103;");
    char *text = xasprintf("01810101%0504d\n0103\n", 0),
         *packets = xasprintf("01810101%0504d;0103;", 0);
    expect(text, packets);
    free(text);
    free(packets);
}

static void what_could_be_misread_is_refused_with_its_line(void **state)
{
    (void)state;
    expect("0181\nsend buf\n", "line 2: this is not hex (a comment begins with #)");
    expect("018 101", "line 1: a group has an odd number of hex digits");
    expect("0000: 01 81\n0010: 01 01\n", "line 2: its offset is 0x10, but 0x2 bytes came before");
    expect("0000000 8101 0101\n",
           "line 1: plain hexdump and od reorder bytes or count in octal: use hexdump -C");
    struct error error;
    assert_int_equal(hex_read("0\0001\0", 4, keep, NULL, &error), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_hex_may_be_grouped_in_any_way),
        cmocka_unit_test(a_dumps_offsets_and_text_are_not_bytes),
        cmocka_unit_test(packets_end_at_a_new_header_a_new_dump_or_256_bytes),
        cmocka_unit_test(what_could_be_misread_is_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

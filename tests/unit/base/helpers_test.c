#include "check.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/log.h"
#include "base/rng.h"
#include "base/text.h"

static void bits_are_set_and_cleared_alone(void **state)
{
    (void)state;
    uint8_t bits[BITS_SIZE(17)] = {0};
    assert_int_equal(sizeof(bits), 3);
    bits_set(bits, 9);
    bits_set(bits, 16);
    bits_clear(bits, 16);
    for (size_t i = 0; i < 17; i++) {
        assert_int_equal(bits_get(bits, i), i == 9);
    }
    assert_int_equal(bits[1], 2);
    assert_int_equal(bits_used(bits, sizeof(bits)), 2);
}

static void numbers_of_every_length_read_back(void **state)
{
    (void)state;
    struct buffer buffer = {0};
    buffer_put_number(&buffer, 624485);
    assert_memory_equal(buffer.bytes, "\xe5\x8e\x26", 3);
    for (unsigned shift = 0; shift < 64; shift++) {
        buffer_put_number(&buffer, UINT64_MAX >> shift);
    }
    struct reader reader = {.next = buffer.bytes, .left = buffer.size};
    assert_int_equal(reader_number(&reader), 624485);
    for (unsigned shift = 0; shift < 64; shift++) {
        assert_int_equal(reader_number(&reader), UINT64_MAX >> shift);
    }
    assert_false(reader.failed);
    assert_int_equal(reader.left, 0);
    buffer_close(&buffer);
}

static void a_reader_stays_failed_after_passing_the_end(void **state)
{
    (void)state;
    struct reader reader = {.next = (const uint8_t *)"abc", .left = 3};
    assert_null(reader_take(&reader, 4));
    assert_null(reader_take(&reader, 1));
    assert_true(reader.failed);

    uint8_t endless[12];
    memset(endless, 0x80, sizeof(endless));
    reader = (struct reader){.next = endless, .left = sizeof(endless)};
    assert_int_equal(reader_number(&reader), 0);
    assert_true(reader.failed);
}

static void only_whole_numbers_in_range_are_read(void **state)
{
    (void)state;
    uint64_t value;
    assert_int_equal(text_to_number("010", 10, &value), 0);
    assert_int_equal(value, 10);
    assert_int_equal(text_to_number("0XfF", 255, &value), 0);
    assert_int_equal(value, 255);
    assert_int_equal(text_to_number("256", 255, &value), -EINVAL);
    const char *const bad[] = {"", " 1", "1 ", "-1", "+1", "0x", "1e3", "18446744073709551616"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        assert_int_equal(text_to_number(bad[i], UINT64_MAX, &value), -EINVAL);
    }
}

static void an_error_keeps_errno_and_is_cut_to_fit(void **state)
{
    (void)state;
    struct error error;
    errno = EACCES;
    assert_int_equal(error_set(&error, -errno, "%*s", (int)sizeof(error.text) * 2, "x"), -EACCES);
    assert_int_equal(strlen(error.text), sizeof(error.text) - 1);
}

static void keep_line(void *ctx, enum log_level level, const char *module, const char *line)
{
    sprintf(ctx, "%d %s %s", level, module, line);
}

static void the_log_is_plain_text_at_or_above_its_level(void **state)
{
    (void)state;
    char last[64] = "";
    log_set_sink(keep_line, last);
    log_set_level(log_parse_level("warn"));
    log_warn("sm", "node %s", "a\n\033[2J\xff");
    log_info("sm", "too quiet");
    log_set_sink(NULL, NULL);
    assert_string_equal(last, "2 sm node a??[2J?");
    assert_int_equal(log_parse_level("loud"), -EINVAL);
}

static unsigned count_allowed(struct log_limit *limit, uint64_t now_us)
{
    unsigned count = 0;
    for (int i = 0; i < 100; i++) {
        count += log_allow(limit, now_us);
    }
    return count;
}

static void a_limited_message_gets_a_burst_and_then_one_a_second(void **state)
{
    (void)state;
    struct log_limit limit = {0};
    assert_int_equal(count_allowed(&limit, 5 * US_PER_S), 20);
    assert_int_equal(count_allowed(&limit, 6 * US_PER_S - 1), 0);
    assert_int_equal(count_allowed(&limit, 8 * US_PER_S), 3);
    assert_int_equal(count_allowed(&limit, 1000 * US_PER_S), 20);
}

static void the_generator_gives_the_published_splitmix64_stream(void **state)
{
    (void)state;
    struct rng rng = {1234567};
    assert_int_equal(rng_next(&rng), UINT64_C(6457827717110365317));
    assert_int_equal(rng_next(&rng), UINT64_C(3203168211198807973));
    for (int i = 0; i < 1000; i++) {
        assert_false(rng_chance(&rng, 0));
        assert_true(rng_chance(&rng, 1));
    }
}

static void a_grown_array_keeps_its_elements(void **state)
{
    (void)state;
    size_t *array = NULL, capacity = 0;
    for (size_t i = 0; i < 1000; i++) {
        array = xgrow(array, i, &capacity, sizeof(*array));
        assert_true(capacity > i);
        array[i] = i;
    }
    for (size_t i = 0; i < 1000; i++) {
        assert_int_equal(array[i], i);
    }
    free(array);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bits_are_set_and_cleared_alone),
        cmocka_unit_test(numbers_of_every_length_read_back),
        cmocka_unit_test(a_reader_stays_failed_after_passing_the_end),
        cmocka_unit_test(only_whole_numbers_in_range_are_read),
        cmocka_unit_test(an_error_keeps_errno_and_is_cut_to_fit),
        cmocka_unit_test(the_log_is_plain_text_at_or_above_its_level),
        cmocka_unit_test(a_limited_message_gets_a_burst_and_then_one_a_second),
        cmocka_unit_test(the_generator_gives_the_published_splitmix64_stream),
        cmocka_unit_test(a_grown_array_keeps_its_elements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

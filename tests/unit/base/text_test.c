/* Text as people save it, and as the fabric sends it. */
#include "base/text.h"

#include <jansson.h>

#include "base/buffer.h"
#include "base/lines.h"
#include "base/rng.h"
#include "check.h"

static void every_script_stays_and_whatever_acts_or_hides_goes(void **state)
{
    static const char *const cases[][2] = {
        {"müller 研究 Ελλάδα \U0001F680", "müller 研究 Ελλάδα \U0001F680"},
        {"a\x1b[2J\t\x7f", "a?[2J??"},
        {"\xc2\x9bm", "??m"},                     /* The one-character form of ESC [. */
        {"\xe2\x80\xaez\xe2\x80\xac", "???z???"}, /* Right to left, and back. */
        {"\u2028\u200B\uFEFF", "?????????"},
        {"m\xfcller", "m?ller"},                     /* Latin-1. */
        {"\xc0\xaf\xe0\x80\xaf", "?????"},           /* Longer than need be. */
        {"\xed\xa0\x80\xf4\x90\x80\x80", "???????"}, /* A surrogate, and one past the last. */
        {"é\xe7\xa0", "é??"},                        /* Cut short. */
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char text[64];
        snprintf(text, sizeof(text), "%s", cases[i][0]);
        text_make_plain(text);
        assert_string_equal(text, cases[i][1]);
    }
    assert_int_equal(text_width("müller 研究 e\u0301"), 13);
}

static void plain_text_is_always_good_for_json(void **state)
{
    struct rng rng = {1};
    (void)state;
    for (int i = 0; i < 100000; i++) {
        char text[9] = "";
        for (size_t at = 0; at + 1 < sizeof(text); at++) {
            text[at] = (char)(rng_below(&rng, 2) ? 0x80 + rng_below(&rng, 64) : rng_next(&rng));
        }
        text_make_plain(text);
        json_t *string = json_string(text);
        assert_non_null(string);
        json_decref(string);
    }
}

static int join_line(void *ctx, struct lines *lines, char *text)
{
    (void)lines;
    if (!line_is_comment(text)) {
        buffer_put(ctx, text, strlen(text));
        buffer_put(ctx, "|", 1);
    }
    return 0;
}

static void lines_are_the_same_however_they_were_saved(void **state)
{
#define SAVED(bytes)             \
    {                            \
        bytes, sizeof(bytes) - 1 \
    }
    static const struct {
        const char *bytes;
        size_t size;
    } files[] = {
        SAVED("x y\né\n"),
        SAVED("\uFEFFx\u00A0y\r\n\r\né"),
        SAVED("x y\ré\r"),
        SAVED("\xFF\xFEx\0 \0y\0\r\0\n\0\xE9\0"),
        SAVED("\xFE\xFF\0x\0 \0y\0\n\0\xE9"),
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        struct error error;
        struct buffer joined = {0};
        struct lines lines = {.file = fmemopen((char *)files[i].bytes, files[i].size, "r"),
                              .error = &error};
        assert_int_equal(lines_read(&lines, join_line, &joined), 0);
        buffer_put(&joined, "", 1);
        assert_string_equal((char *)joined.bytes, "x y|é|");
        buffer_close(&joined);
        fclose(lines.file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_script_stays_and_whatever_acts_or_hides_goes),
        cmocka_unit_test(plain_text_is_always_good_for_json),
        cmocka_unit_test(lines_are_the_same_however_they_were_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

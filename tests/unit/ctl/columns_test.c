#include "check.h"

#include <stdlib.h>

#include "ctl/columns.h"

static void cells_line_up_as_plain_text_without_trailing_spaces(void **state)
{
    (void)state;
    const char *const cells[] = {"NAME", "ROLE", "NOTE", "a\033[2J\n", "master",
                                 "",     "b",    "",     "late"};
    struct columns columns = {.count = 3};
    for (size_t i = 0; i < ARRAY_SIZE(cells); i++) {
        columns_add(&columns, "%s", cells[i]);
    }
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    columns_flush(&columns, out);
    fclose(out);
    assert_string_equal(text, "NAME    ROLE    NOTE\n"
                              "a?[2J?  master\n"
                              "b               late\n");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_line_up_as_plain_text_without_trailing_spaces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

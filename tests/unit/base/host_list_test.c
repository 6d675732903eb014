#include "base/host_list.h"

#include <errno.h>

#include "base/buffer.h"
#include "check.h"

static int append(void *ctx, const char *name)
{
    buffer_put(ctx, name, strlen(name));
    buffer_put(ctx, " ", 1);
    return 0;
}

static void test_lists_expand_in_order(void **state)
{
    static const char *const cases[][2] = {
        {"gpu[08-11,20]", "gpu08 gpu09 gpu10 gpu11 gpu20 "},
        {"n[9-10],store,x[3]", "n9 n10 store x3 "},
        {"r[1-2]-n[01,3].ib", "r1-n01.ib r1-n3.ib r2-n01.ib r2-n3.ib "},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct buffer names = {0};
        struct error error;
        assert_int_equal(host_list_expand(cases[i][0], append, &names, &error), 0);
        buffer_put(&names, "", 1);
        assert_string_equal((char *)names.bytes, cases[i][1]);
        buffer_close(&names);
    }
}

static void test_a_bad_or_huge_list_is_refused_at_once(void **state)
{
    static const char *const lists[] = {
        "",
        "n[",
        "n[1",
        "n[]",
        "n]",
        "n[2-1]",
        "n[1-]",
        "n[a]",
        "n[[1]]",
        "n[1,]",
        ",n",
        "n[1-999999999]",
        "n[1-400][1-400]",
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        struct buffer names = {0};
        struct error error;
        assert_int_equal(host_list_expand(lists[i], append, &names, &error), -EINVAL);
        assert_int_equal(names.size, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lists_expand_in_order),
        cmocka_unit_test(test_a_bad_or_huge_list_is_refused_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

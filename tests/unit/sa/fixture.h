/* Gives each test a fresh world as its state. */
#ifndef QSM_TESTS_SA_FIXTURE_H
#define QSM_TESTS_SA_FIXTURE_H

#include "check.h"
#include "sa/limits.h"
#include "world.h"

static inline int make_world(void **state)
{
    *state = world_new(*state);
    return 0;
}

static inline int free_world(void **state)
{
    world_free(*state);
    return 0;
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, make_world, free_world)
/* The rest are members of struct sa_io. */
#define TEST_WITH(test, ...)                                               \
    cmocka_unit_test_prestate_setup_teardown(test, make_world, free_world, \
                                             (&(struct sa_io){__VA_ARGS__}))

#define assert_logged(world, text) assert_non_null(strstr((world)->log, text))

#endif

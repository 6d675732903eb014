/* The kept descriptor is a pipe's writing end, so the other end shows who still holds it. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "transport/keeper.h"

enum { TOKEN = 7, LONG_MS = 60000, CLOSED = -1 };

static char name[32];
static int reading_end, lifeline, spare;

static void write_orphaned(const void *ctx, int fd)
{
    if (write(fd, ctx, 1) != 1) {
        _exit(1);
    }
}

static int keep(int fd, int keep_ms)
{
    return keeper_start(&(struct keeper_options){name, fd, TOKEN, keep_ms, write_orphaned, "o"});
}

static void start(int keep_ms)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    reading_end = ends[0];
    lifeline = keep(ends[1], keep_ms);
    assert_true(lifeline >= 0);
    close(ends[1]);
}

static int next_byte(void)
{
    char byte;
    return read(reading_end, &byte, 1) == 1 ? byte : CLOSED;
}

static int set_up(void **state)
{
    static int count;
    (void)state;
    snprintf(name, sizeof(name), "keeper-test/%d/%d", getpid(), count++);
    spare = dup(STDERR_FILENO);
    return 0;
}

static void a_successor_gets_the_descriptor_only_once_the_owner_is_dead(void **state)
{
    (void)state;
    assert_int_equal(keeper_inherit(name, spare), -ENOENT);
    start(LONG_MS);
    assert_int_equal(keeper_inherit(name, spare), -ENOENT);
    assert_int_equal(keep(spare, LONG_MS), -EADDRINUSE);
    for (int life = 0; life < 3; life++) {
        close(lifeline);
        assert_int_equal(keeper_inherit(name, spare), TOKEN);
        assert_int_equal(next_byte(), 'o');
        lifeline = keep(spare, LONG_MS);
        assert_true(lifeline >= 0);
    }
    assert_int_equal(write(spare, "s", 1), 1);
    assert_int_equal(next_byte(), 's');
    keeper_dismiss(lifeline);
}

static void a_dismissed_keeper_lets_go_at_once(void **state)
{
    (void)state;
    start(LONG_MS);
    keeper_dismiss(lifeline);
    assert_int_equal(next_byte(), CLOSED);
    assert_int_equal(keeper_inherit(name, spare), -ENOENT);
}

static void without_a_successor_it_lets_go_in_the_end(void **state)
{
    (void)state;
    start(1);
    close(lifeline);
    assert_int_equal(next_byte(), 'o');
    assert_int_equal(next_byte(), CLOSED);
}

static void it_ends_when_the_device_fails(void **state)
{
    (void)state;
    start(LONG_MS);
    close(reading_end);
    assert_int_equal(poll(&(struct pollfd){.fd = lifeline, .events = POLLIN}, 1, LONG_MS), 1);
    assert_int_equal(keeper_inherit(name, spare), -ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_successor_gets_the_descriptor_only_once_the_owner_is_dead, set_up),
        cmocka_unit_test_setup(a_dismissed_keeper_lets_go_at_once, set_up),
        cmocka_unit_test_setup(without_a_successor_it_lets_go_in_the_end, set_up),
        cmocka_unit_test_setup(it_ends_when_the_device_fails, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

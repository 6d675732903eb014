/* The log's files: what is written comes back, and damage is told from an unfinished write. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/rng.h"
#include "check.h"
#include "raft/log_files.h"

enum { MAX_ENTRY = 1 << 20 };

static char folder[32];
static struct log_files *files;
static struct log_contents contents;
static struct error error;

static int reload(void)
{
    log_contents_close(&contents);
    if (files != NULL) {
        log_files_free(files);
    }
    assert_int_equal(log_files_open(folder, &files), 0);
    return log_files_load(files, &contents, &error);
}

static int set_up(void **state)
{
    (void)state;
    strcpy(folder, "/tmp/qsm-log-XXXXXX"); /* NOLINT: it fits. */
    return mkdtemp(folder) == NULL || chdir(folder) != 0 || reload() != 0;
}

static int tear_down(void **state)
{
    (void)state;
    glob_t found;
    log_contents_close(&contents);
    log_files_free(files);
    files = NULL;
    glob("*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        unlink(found.gl_pathv[i]);
    }
    globfree(&found);
    return rmdir(folder);
}

static int append(uint64_t term, size_t size)
{
    static uint8_t bytes[MAX_ENTRY];
    memset(bytes, (int)term, size);
    return log_files_append(files, &(struct raft_entry){term, RAFT_COMMAND, {bytes, size}, NULL},
                            1);
}

static void put_snapshot(uint64_t index, uint64_t term, bool installs)
{
    struct raft_snapshot snapshot = {
        .index = index, .term = term, .bufs = &(struct raft_buffer){"image", 5}, .n_bufs = 1};
    assert_int_equal(raft_configuration_add(&snapshot.configuration, 1, "a", RAFT_VOTER), 0);
    assert_int_equal(installs ? log_files_install_snapshot(files, &snapshot)
                              : log_files_put_snapshot(files, &snapshot),
                     0);
    raft_configuration_close(&snapshot.configuration);
}

static uint64_t last_index(void)
{
    return contents.start_index + contents.count - 1;
}

static void any_series_of_writes_is_loaded_as_it_was_made(void **state)
{
    (void)state;
    struct rng rng = {1};
    uint64_t terms[1000] = {0}, last = 0, covered = 0, most_dropped = 0;
    for (uint64_t term = 1; term < 120; term++) {
        uint64_t roll = rng_below(&rng, 12),
                 index = covered + 1 + rng_below(&rng, last - covered + 1);
        if (roll == 0 && index <= last) {
            assert_int_equal(log_files_truncate(files, index), 0);
            last = index - 1;
        } else if (roll == 1 && index <= last) {
            put_snapshot(covered = index, terms[index], false);
            assert_int_equal(log_files_compact(files, covered - 1), 0);
        } else if (term % 50 == 0) {
            put_snapshot(covered = last = index, terms[index] = term, true);
        } else {
            assert_int_equal(append(terms[++last] = term, roll < 7 ? MAX_ENTRY / 2 : 9), 0);
        }
        if (term % 7 == 0) {
            assert_int_equal(log_files_put_term(files, &(struct vote){term, 3, 600}), 0);
            assert_int_equal(reload(), 0);
            assert_true(contents.term == term && contents.vote == 3 && contents.promise_ms == 600 &&
                        last_index() == last);
            assert_int_equal(contents.snapshot != NULL ? contents.snapshot->index : 0, covered);
            for (size_t i = 0; i < contents.count; i++) {
                assert_int_equal(contents.entries[i].term, terms[contents.start_index + i]);
            }
            most_dropped = term < 50 ? contents.start_index - 1 : most_dropped;
        }
    }
    assert_true(most_dropped > 0);
}

static void flip(const char *name, off_t offset)
{
    uint8_t byte;
    int fd = open(name, O_RDWR);
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    assert_int_equal(pwrite(fd, &(uint8_t){byte ^ 0x10}, 1, offset), 1);
    close(fd);
}

#define SEGMENT "00000000000000000001.log"

static void any_altered_byte_or_missing_file_is_damage_and_is_left_alone(void **state)
{
    (void)state;
    static const char *const names[] = {SEGMENT, "term", "end"};
    for (int i = 0; i < 3; i++) {
        assert_int_equal(append(1, 10), 0);
    }
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct stat status;
        assert_int_equal(stat(names[i], &status), 0);
        assert_int_equal(status.st_mode & 077, 0);
        for (off_t offset = 0; offset < status.st_size; offset++) {
            flip(names[i], offset);
            assert_int_equal(reload(), -EBADMSG);
            flip(names[i], offset);
        }
        assert_int_equal(rename(names[i], "away"), 0);
        assert_int_equal(reload(), -EBADMSG);
        assert_int_equal(rename("away", names[i]), 0);
    }
    assert_int_equal(reload(), 0);
    assert_int_equal(last_index(), 3);
    put_snapshot(9, 2, true);
    assert_int_equal(unlink("snapshot"), 0);
    assert_int_equal(reload(), -EBADMSG);
}

static void a_write_that_was_never_finished_is_dropped(void **state)
{
    (void)state;
    assert_int_equal(append(1, 10), 0);
    int fd = open(SEGMENT, O_WRONLY | O_APPEND);
    assert_int_equal(write(fd, "half of an entry, and then the power failed", 43), 43);
    close(fd);
    assert_int_equal(reload(), 0);
    assert_int_equal(append(2, 1), 0);
    assert_int_equal(reload(), 0);
    assert_int_equal(last_index(), 2);
}

static void entries_that_a_half_installed_snapshot_replaces_are_dropped(void **state)
{
    (void)state;
    assert_int_equal(append(1, 10), 0);
    assert_int_equal(append(1, 10), 0);
    put_snapshot(2, 5, false);
    assert_int_equal(reload(), 0);
    assert_true(contents.count == 0 && contents.start_index == 3);
}

static void a_write_that_finds_no_room_can_be_repeated(void **state)
{
    (void)state;
    struct rlimit old;
    assert_int_equal(append(1, 10), 0);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &old);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){500, old.rlim_max});
    int rc = append(2, 1000);
    setrlimit(RLIMIT_FSIZE, &old);
    assert_int_equal(rc, -EFBIG);
    assert_int_equal(append(2, 1000), 0);
    assert_int_equal(reload(), 0);
    assert_int_equal(last_index(), 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_series_of_writes_is_loaded_as_it_was_made),
        TEST(any_altered_byte_or_missing_file_is_damage_and_is_left_alone),
        TEST(a_write_that_was_never_finished_is_dropped),
        TEST(entries_that_a_half_installed_snapshot_replaces_are_dropped),
        TEST(a_write_that_finds_no_room_can_be_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/*
 * The log's files when the process dies at any flush, and the power fails then or later. The flush
 * calls here stand in for the C library's, and note what a disk would be sure to hold.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/rng.h"
#include "check.h"
#include "raft/log_files.h"

enum { MAX_NAMES = 32, MAX_STEPS = 40, SECTOR = 512, SEGMENT_BYTES = 4 << 20 };

struct file {
    ino_t inode;
    int fd; /* Keeps it readable, and its inode taken, once it has no name. */
    struct buffer flushed;
};

struct listing {
    struct name {
        char text[32];
        size_t file;
    } names[MAX_NAMES];
    size_t count;
};

static struct {
    struct file files[4 * MAX_STEPS];
    size_t n_files;
    struct listing flushed;
    int flushes_left; /* The process dies at the last of them. Zero for never. */
    bool is_dead, is_full;
} disk;

static struct rng rng;
static char folder[32];

static size_t find_file(const char *name)
{
    struct stat status = {0};
    assert_int_equal(stat(name, &status), 0);
    for (size_t i = 0; i < disk.n_files; i++) {
        if (disk.files[i].inode == status.st_ino) {
            return i;
        }
    }
    assert_true(disk.n_files < ARRAY_SIZE(disk.files));
    disk.files[disk.n_files] = (struct file){status.st_ino, open(name, O_RDONLY), {0}};
    return disk.n_files++;
}

static struct listing list(void)
{
    struct listing listing = {0};
    struct dirent **entries;
    int count = scandir(".", &entries, NULL, alphasort);
    assert_in_range(count, 0, MAX_NAMES);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.') {
            struct name *name = &listing.names[listing.count++];
            snprintf(name->text, sizeof name->text, "%.31s", entries[i]->d_name);
            name->file = find_file(name->text);
        }
        free(entries[i]);
    }
    free(entries);
    return listing;
}

static void read_whole(int fd, struct buffer *out)
{
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    out->size = 0;
    assert_int_equal(pread(fd, buffer_extend(out, size), size, 0), size);
}

int fsync(int fd)
{
    struct stat status = {0}, own = {0};
    disk.is_dead |= disk.flushes_left > 0 && --disk.flushes_left == 0;
    if (disk.is_dead) {
        errno = EIO;
        return -1;
    }
    struct listing listing = list();
    assert_true(fstat(fd, &status) == 0 && stat(".", &own) == 0);
    if (status.st_ino == own.st_ino) {
        disk.flushed = listing;
    }
    for (size_t i = 0; i < disk.n_files; i++) {
        if (disk.files[i].inode == status.st_ino) {
            read_whole(disk.files[i].fd, &disk.files[i].flushed);
        }
    }
    return 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

/* A dead process takes no write back. */
int ftruncate(int fd, off_t length)
{
    return disk.is_dead ? 0 : (int)syscall(SYS_ftruncate, fd, length);
}

int unlinkat(int fd, const char *name, int flag)
{
    if (disk.is_full) {
        errno = ENOSPC;
        return -1;
    }
    return (int)syscall(SYS_unlinkat, fd, name, flag);
}

/* The length, and each sector, is as it was flushed or as it was last written. */
static struct buffer tear(const struct file *file)
{
    struct buffer written = {0}, torn = {0};
    read_whole(file->fd, &written);
    size_t size = rng_below(&rng, 2) ? written.size : file->flushed.size;
    memset(buffer_extend(&torn, size), 0, size);
    for (size_t at = 0; at < size; at += SECTOR) {
        const struct buffer *from = rng_below(&rng, 2) ? &written : &file->flushed;
        if (at < from->size) {
            memcpy(torn.bytes + at, from->bytes + at, MIN(MIN(from->size, size) - at, SECTOR));
        }
    }
    buffer_close(&written);
    return torn;
}

static void put_file(const char *name, struct buffer content)
{
    int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(write(fd, content.bytes, content.size), content.size);
    close(fd);
    buffer_close(&content);
}

static void forget_files(void)
{
    for (size_t i = 0; i < disk.n_files; i++) {
        close(disk.files[i].fd);
        buffer_close(&disk.files[i].flushed);
    }
    disk.n_files = disk.flushed.count = 0;
}

static struct listing empty_folder(void)
{
    struct listing listing = list();
    for (size_t i = 0; i < listing.count; i++) {
        assert_int_equal(unlink(listing.names[i].text), 0);
    }
    return listing;
}

static bool has_name(const struct listing *listing, const char *text)
{
    bool found = false;
    for (size_t i = 0; i < listing->count; i++) {
        found |= strcmp(listing->names[i].text, text) == 0;
    }
    return found;
}

/* Each change to the directory since its last flush is kept or lost by itself. */
static void cut_power(void)
{
    struct listing written = empty_folder();
    for (const struct name *name = disk.flushed.names;
         name < disk.flushed.names + disk.flushed.count; name++) {
        if (has_name(&written, name->text) || rng_below(&rng, 2)) {
            put_file(name->text, tear(&disk.files[name->file]));
        }
    }
    for (const struct name *name = written.names; name < written.names + written.count; name++) {
        if (rng_below(&rng, 2)) {
            put_file(name->text, tear(&disk.files[name->file]));
        }
    }
    forget_files();
    disk.flushed = list();
    for (size_t i = 0; i < disk.n_files; i++) {
        read_whole(disk.files[i].fd, &disk.files[i].flushed);
    }
}

/* What the log should hold. */
struct model {
    uint64_t term, covered, last;
    uint64_t terms[4 * MAX_STEPS];
};

static struct log_files *files;

/* Starts again, and finds what was there before the last write, or after it, or part way. */
static struct model restart(const struct model *before, const struct model *after)
{
    struct log_contents found = {0};
    struct error error;
    disk.is_dead = false;
    if (files != NULL) {
        log_files_free(files);
    }
    assert_int_equal(log_files_open(".", &files), 0);
    if (log_files_load(files, &found, &error) != 0) {
        fail_msg("%s", error.text);
    }
    struct model model = {.term = found.term,
                          .covered = found.snapshot != NULL ? found.snapshot->index : 0,
                          .last = found.start_index + found.count - 1};
    assert_true(model.term == before->term || model.term == after->term);
    assert_true(model.covered == before->covered || model.covered == after->covered);
    assert_in_range(model.last, MIN(before->last, after->last), MAX(before->last, after->last));
    for (uint64_t i = found.start_index; i <= model.last; i++) {
        model.terms[i] = found.entries[i - found.start_index].term;
        assert_true(model.terms[i] == before->terms[i] || model.terms[i] == after->terms[i]);
    }
    log_contents_close(&found);
    return model;
}

static int append(struct model *model, uint64_t term, size_t size)
{
    static uint8_t bytes[SEGMENT_BYTES];
    const struct raft_entry entries[] = {{term, RAFT_COMMAND, {bytes, size}, NULL},
                                         {term, RAFT_COMMAND, {bytes, 9}, NULL}};
    memset(bytes, (int)term, MAX(size, 9));
    model->terms[++model->last] = term;
    model->terms[++model->last] = term;
    return log_files_append(files, entries, ARRAY_SIZE(entries));
}

static int put_snapshot(uint64_t index, uint64_t term, bool installs)
{
    struct raft_snapshot snapshot = {
        .index = index, .term = term, .bufs = &(struct raft_buffer){"image", 5}, .n_bufs = 1};
    assert_int_equal(raft_configuration_add(&snapshot.configuration, 1, "a", RAFT_VOTER), 0);
    int rc = installs ? log_files_install_snapshot(files, &snapshot)
                      : log_files_put_snapshot(files, &snapshot);
    raft_configuration_close(&snapshot.configuration);
    return rc;
}

static int write_something(struct model *model, uint64_t term, bool may_fill_segment)
{
    uint64_t roll = rng_below(&rng, 8);
    uint64_t index = model->covered + 1 + rng_below(&rng, model->last - model->covered + 1);
    if (roll == 0) {
        return log_files_put_term(files, &(struct vote){model->term = term, 3, 0});
    }
    if (roll == 1) {
        return put_snapshot(model->covered = model->last = index, term, true);
    }
    if (roll == 2 && index <= model->last) {
        model->last = index - 1;
        return log_files_truncate(files, index);
    }
    if (roll == 3 && index <= model->last) {
        int rc = put_snapshot(model->covered = index, model->terms[index], false);
        return rc == 0 ? log_files_compact(files, index - 1) : rc;
    }
    return append(model, term,
                  roll == 4 && may_fill_segment ? SEGMENT_BYTES : 1 + rng_below(&rng, 2000));
}

static int clear(void **state)
{
    (void)state;
    log_files_free(files);
    files = NULL;
    empty_folder();
    forget_files();
    return 0;
}

static void what_was_written_or_loaded_outlasts_the_power(void **state)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct model model = {0};
        rng.state = seed;
        print_message("%" PRIu64 " ", seed);
        if (seed > 1) {
            clear(state);
        }
        model = restart(&model, &model);
        for (uint64_t term = 1; term <= MAX_STEPS; term++) {
            struct model before = model;
            disk.flushes_left = (int)rng_below(&rng, 7);
            int rc = write_something(&model, term, seed % 10 == 0);
            disk.flushes_left = 0;
            assert_int_equal(rc, disk.is_dead ? -EIO : 0);
            if (disk.is_dead && rng_below(&rng, 2)) {
                cut_power();
            }
            if (disk.is_dead) {
                model = restart(&before, &model);
            }
            if (rng_below(&rng, 3) == 0) {
                cut_power();
                model = restart(&model, &model);
            }
        }
    }
}

static void a_segment_that_a_full_disk_would_not_remove_goes_at_the_next_try(void **state)
{
    (void)state;
    struct model model = {0};
    model = restart(&model, &model);
    assert_int_equal(append(&model, 1, SEGMENT_BYTES), 0);
    assert_int_equal(append(&model, 1, 1), 0);
    disk.is_full = true;
    assert_int_equal(log_files_truncate(files, 3), -ENOSPC);
    disk.is_full = false;
    assert_int_equal(log_files_truncate(files, 3), 0);
    model.last = 2;
    restart(&model, &model);
}

static int enter_folder(void **state)
{
    (void)state;
    strcpy(folder, "/tmp/qsm-power-XXXXXX"); /* NOLINT: it fits. */
    return mkdtemp(folder) == NULL || chdir(folder) != 0;
}

static int remove_folder(void **state)
{
    (void)state;
    return rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(what_was_written_or_loaded_outlasts_the_power, clear),
        cmocka_unit_test_teardown(a_segment_that_a_full_disk_would_not_remove_goes_at_the_next_try,
                                  clear),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}

/* Every file is made of records: a header with a checksum, and then the bytes that it counts. */
#include "raft/log_files.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <gnutls/crypto.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"

#define TERM "term"
#define END "end"
#define SNAPSHOT "snapshot"
#define NEW_SNAPSHOT SNAPSHOT ".new"
#define SEGMENT_SUFFIX ".log"

enum {
    SEGMENT_BYTES = 4 << 20,
    /* A snapshot is flushed in pieces, so that no flush of the log has to wait for all of it. */
    PIECE_BYTES = 2 << 20,
};

/* Little-endian on disk. */
struct header {
    uint64_t checksum; /* The start of the SHA-256 of the rest of the record. */
    uint64_t index, term;
    uint32_t type, size;
};

struct log_files {
    int directory, term, end;
    uint64_t *firsts; /* The first index of each segment, in order. */
    size_t n_segments, capacity;
    uint64_t last_index;
    off_t size;     /* Of the last segment. */
    bool is_loaded; /* So all that the files hold has been flushed by this process. */
};

struct segment_name {
    char text[32];
};

static struct segment_name segment_name(uint64_t first)
{
    struct segment_name name;
    snprintf(name.text, sizeof name.text, "%020" PRIu64 SEGMENT_SUFFIX, first);
    return name;
}

static int checked(int status)
{
    return status < 0 ? -errno : 0;
}

static uint64_t checksum(const uint8_t *record, size_t size)
{
    uint64_t digest[4];
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, record + sizeof(uint64_t), size - sizeof(uint64_t),
                         digest) != 0) {
        abort();
    }
    return digest[0];
}

static void put_record(struct buffer *out, uint64_t index, const struct raft_entry *entry)
{
    size_t start = out->size;
    struct header header = {0, htole64(index), htole64(entry->term), htole32(entry->type),
                            htole32((uint32_t)entry->buf.len)};
    buffer_put(out, &header, sizeof header);
    buffer_put(out, entry->buf.base, entry->buf.len);
    header.checksum = checksum(out->bytes + start, out->size - start);
    memcpy(out->bytes + start, &header, sizeof header);
}

/* Returns whether a whole record comes next. The entry points into what is read. */
static bool take_record(struct reader *in, uint64_t *index, struct raft_entry *entry)
{
    struct header header;
    const uint8_t *record = reader_take(in, sizeof header);
    if (record == NULL) {
        return false;
    }
    memcpy(&header, record, sizeof header);
    size_t size = le32toh(header.size);
    *index = le64toh(header.index);
    *entry = (struct raft_entry){
        le64toh(header.term), le32toh(header.type), {(void *)reader_take(in, size), size}, NULL};
    return !in->failed && checksum(record, sizeof header + size) == header.checksum;
}

static int write_at(int fd, const uint8_t *bytes, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, bytes + done, size - done, offset + (off_t)done);
        if (count < 0) {
            return -errno;
        }
        done += (size_t)count;
    }
    return 0;
}

static int read_file(const struct log_files *files, const char *name, struct buffer *out)
{
    struct stat status = {0};
    int fd = openat(files->directory, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return -errno;
    }
    int rc = checked(fstat(fd, &status));
    buffer_extend(out, (size_t)status.st_size);
    for (size_t done = 0; rc == 0 && done < out->size;) {
        ssize_t count = read(fd, out->bytes + done, out->size - done);
        /* A bad sector is damage too. */
        rc = count > 0 ? 0 : count == 0 || errno == EIO ? -EBADMSG : -errno;
        done += (size_t)count;
    }
    close(fd);
    return rc;
}

/* 'term' and 'end' are one header each, which is overwritten in place and so needs no room. */
static int put_mark(int fd, uint64_t index, struct raft_entry entry, bool flush)
{
    struct buffer record = {0};
    put_record(&record, index, &entry);
    int rc = write_at(fd, record.bytes, record.size, 0);
    buffer_close(&record);
    return rc == 0 && flush ? checked(fdatasync(fd)) : rc;
}

static int open_mark(const struct log_files *files, const char *name, bool is_new, int *fd,
                     uint64_t *index, struct raft_entry *entry)
{
    uint8_t bytes[sizeof(struct header)];
    if (*fd < 0) {
        *fd = openat(files->directory, name, O_RDWR | O_CLOEXEC | (is_new ? O_CREAT : 0), 0600);
    }
    if (*fd < 0) {
        return errno == ENOENT ? -EBADMSG : -errno;
    }
    ssize_t size = pread(*fd, bytes, sizeof bytes, 0);
    if (size == 0 && is_new) {
        /* load_entries() flushes the term and the directory. */
        return put_mark(*fd, 0, (struct raft_entry){0}, fd == &files->end);
    }
    bool whole = size > 0 && take_record(&(struct reader){bytes, size, false}, index, entry);
    return whole ? 0 : -EBADMSG;
}

/* Release 0.1.0 writes the type as zero, and does not read it. */
int log_files_put_term(struct log_files *files, const struct vote *vote)
{
    return put_mark(files->term, vote->candidate,
                    (struct raft_entry){.term = vote->term, .type = vote->promise_ms}, true);
}

/* Even this can find a disk full. The segment then stays listed, for the next try. */
static int remove_segment(struct log_files *files, size_t number)
{
    int rc = checked(unlinkat(files->directory, segment_name(files->firsts[number]).text, 0));
    rc = rc == 0 || rc == -ENOENT ? checked(fsync(files->directory)) : rc;
    if (rc == 0) {
        files->n_segments--;
        memmove(&files->firsts[number], &files->firsts[number + 1],
                (files->n_segments - number) * sizeof *files->firsts);
    }
    return rc;
}

static int open_last_segment(const struct log_files *files, int flags)
{
    int fd = openat(files->directory, segment_name(files->firsts[files->n_segments - 1]).text,
                    O_RDWR | O_CLOEXEC | flags, 0600);
    return fd >= 0 ? fd : -errno;
}

/* Ends the last segment before 'index', going by headers that have been checked before. */
static int cut_last_segment(struct log_files *files, uint64_t index)
{
    int fd = open_last_segment(files, 0);
    int rc = MIN(fd, 0);
    files->size = 0;
    for (uint64_t at = files->firsts[files->n_segments - 1]; rc == 0 && at < index; at++) {
        struct header header = {0};
        rc = pread(fd, &header, sizeof header, files->size) == sizeof header &&
                     le64toh(header.index) == at
                 ? 0
                 : -EBADMSG;
        files->size += (off_t)(sizeof header + le32toh(header.size));
    }
    rc = rc == 0 ? checked(ftruncate(fd, files->size)) : rc;
    rc = rc == 0 ? checked(fdatasync(fd)) : rc;
    if (fd >= 0) {
        close(fd);
    }
    return rc;
}

/* The newest go first, so that a crash leaves no gap. */
static int drop_entries(struct log_files *files, uint64_t index)
{
    int rc = 0;
    while (rc == 0 && files->n_segments > 0 && files->firsts[files->n_segments - 1] >= index) {
        rc = remove_segment(files, files->n_segments - 1);
    }
    return rc == 0 && files->n_segments > 0 ? cut_last_segment(files, index) : rc;
}

int log_files_truncate(struct log_files *files, uint64_t index)
{
    if (files->n_segments == 0 && files->last_index == 0) {
        return 0;
    }
    int rc = put_mark(files->end, index - 1, (struct raft_entry){0}, true);
    files->last_index = index - 1;
    return rc == 0 ? drop_entries(files, index) : rc;
}

int log_files_compact(struct log_files *files, uint64_t index)
{
    int rc = 0;
    while (rc == 0 && files->n_segments > 1 && files->firsts[1] <= index + 1) {
        rc = remove_segment(files, 0);
    }
    return rc;
}

static void list_segment(struct log_files *files, uint64_t first)
{
    ARRAY_APPEND(files->firsts, files->n_segments, files->capacity, first);
    files->size = 0;
}

static int write_records(struct log_files *files, const struct buffer *records)
{
    bool is_new = files->size == 0;
    int fd = open_last_segment(files, is_new ? O_CREAT : 0);
    if (fd < 0) {
        return fd == -ENOENT ? -EBADMSG : fd;
    }
    int rc = write_at(fd, records->bytes, records->size, files->size);
    rc = rc == 0 ? checked(fdatasync(fd)) : rc;
    rc = rc == 0 && is_new ? checked(fsync(files->directory)) : rc;
    if (rc < 0 && ftruncate(fd, files->size) != 0) {
        rc = -errno;
    }
    close(fd);
    return rc;
}

int log_files_append(struct log_files *files, const struct raft_entry *entries, size_t count)
{
    struct buffer records = {0};
    for (size_t i = 0; i < count; i++) {
        put_record(&records, files->last_index + 1 + i, &entries[i]);
    }
    if (files->n_segments == 0 || files->size >= SEGMENT_BYTES) {
        list_segment(files, files->last_index + 1);
    }
    int rc = write_records(files, &records);
    /* The mark may lag behind the entries, so it costs no second flush. */
    rc = rc == 0 ? put_mark(files->end, files->last_index + count, (struct raft_entry){0}, false)
                 : rc;
    if (rc == 0) {
        files->size += (off_t)records.size;
        files->last_index += count;
    }
    buffer_close(&records);
    return rc;
}

/* The data comes first, so that it is read back without a copy. A record with the members follows,
 * and then the size of the data. */
static int write_snapshot(int fd, const struct raft_snapshot *snapshot)
{
    const struct raft_buffer *data = &snapshot->bufs[0];
    struct raft_entry members = {.term = snapshot->term, .type = RAFT_CHANGE};
    struct buffer tail = {0};
    if (raft_configuration_encode(&snapshot->configuration, &members.buf) != 0) {
        abort(); /* Out of memory. */
    }
    put_record(&tail, snapshot->index, &members);
    buffer_put(&tail, &(uint64_t){htole64(data->len)}, sizeof(uint64_t));
    int rc = -posix_fallocate(fd, 0, (off_t)(data->len + tail.size));
    rc = rc == 0 ? write_at(fd, tail.bytes, tail.size, (off_t)data->len) : rc;
    for (size_t at = 0; rc == 0 && at < data->len; at += PIECE_BYTES) {
        rc = write_at(fd, (const uint8_t *)data->base + at, MIN(data->len - at, PIECE_BYTES),
                      (off_t)at);
        rc = rc == 0 ? checked(fdatasync(fd)) : rc;
    }
    free(members.buf.base);
    buffer_close(&tail);
    return rc;
}

static int draft_snapshot(const struct log_files *files, const struct raft_snapshot *snapshot)
{
    int fd = openat(files->directory, NEW_SNAPSHOT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0) {
        return -errno;
    }
    int rc = write_snapshot(fd, snapshot);
    close(fd);
    if (rc < 0) {
        unlinkat(files->directory, NEW_SNAPSHOT, 0);
    }
    return rc;
}

static int adopt_snapshot(const struct log_files *files)
{
    int rc = checked(renameat(files->directory, NEW_SNAPSHOT, files->directory, SNAPSHOT));
    return rc == 0 ? checked(fsync(files->directory)) : rc;
}

int log_files_put_snapshot(const struct log_files *files, const struct raft_snapshot *snapshot)
{
    int rc = draft_snapshot(files, snapshot);
    return rc == 0 ? adopt_snapshot(files) : rc;
}

int log_files_install_snapshot(struct log_files *files, const struct raft_snapshot *snapshot)
{
    int rc = draft_snapshot(files, snapshot);
    rc = rc == 0 ? put_mark(files->end, MIN(files->last_index, snapshot->index),
                            (struct raft_entry){0}, true)
                 : rc;
    rc = rc == 0 ? adopt_snapshot(files) : rc;
    rc = rc == 0 ? drop_entries(files, 0) : rc;
    if (rc == 0) {
        files->last_index = snapshot->index;
        rc = put_mark(files->end, snapshot->index, (struct raft_entry){0}, true);
    }
    return rc;
}

int log_files_get_snapshot(const struct log_files *files, struct raft_snapshot **snapshot)
{
    struct buffer file = {0};
    struct raft_snapshot found = {.n_bufs = 1};
    struct raft_entry members;
    uint64_t size = UINT64_MAX, index;
    int rc = read_file(files, SNAPSHOT, &file);
    if (rc == 0 && file.size >= sizeof size) {
        memcpy(&size, file.bytes + (file.size -= sizeof size), sizeof size);
        size = le64toh(size);
    }
    if (rc == 0 && (size > file.size ||
                    !take_record(&(struct reader){file.bytes + size, file.size - size, false},
                                 &index, &members) ||
                    raft_configuration_decode(&members.buf, &found.configuration) != 0)) {
        rc = -EBADMSG;
    }
    if (rc != 0) {
        buffer_close(&file);
        return rc;
    }
    found.index = found.configuration_index = index;
    found.term = members.term;
    found.bufs = xmemdup(&(struct raft_buffer){file.bytes, size}, sizeof *found.bufs);
    *snapshot = xmemdup(&found, sizeof found);
    return 0;
}

void snapshot_free(struct raft_snapshot *snapshot)
{
    if (snapshot != NULL) {
        raft_configuration_close(&snapshot->configuration);
        free(snapshot->bufs[0].base);
        free(snapshot->bufs);
        free(snapshot);
    }
}

static void free_entries(struct log_contents *contents)
{
    for (size_t i = 0; i < contents->count; i++) {
        free(contents->entries[i].batch);
    }
    free(contents->entries);
    contents->entries = NULL;
    contents->count = 0;
}

void log_contents_close(struct log_contents *contents)
{
    snapshot_free(contents->snapshot);
    free_entries(contents);
    *contents = (struct log_contents){0};
}

static int is_segment(const struct dirent *entry)
{
    return strcmp(entry->d_name, segment_name(strtoull(entry->d_name, NULL, 10)).text) == 0;
}

static int list_segments(struct log_files *files)
{
    struct dirent **names;
    int count = scandirat(files->directory, ".", &names, is_segment, alphasort);
    if (count < 0) {
        return -errno;
    }
    files->n_segments = 0;
    for (int i = 0; i < count; i++) {
        list_segment(files, strtoull(names[i]->d_name, NULL, 10));
        free(names[i]);
    }
    free(names);
    return 0;
}

/* Reads entries for as long as they are whole and follow each other. */
static int read_entries(const struct log_files *files, struct log_contents *contents)
{
    size_t capacity = 0;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < files->n_segments &&
                       files->firsts[i] == contents->start_index + contents->count;
         i++) {
        struct buffer file = {0};
        struct raft_entry entry;
        uint64_t index;
        rc = read_file(files, segment_name(files->firsts[i]).text, &file);
        struct reader in = {file.bytes, file.size, false};
        while (rc == 0 && take_record(&in, &index, &entry) &&
               index == contents->start_index + contents->count) {
            entry.batch = entry.buf.base = xmemdup(entry.buf.base, entry.buf.len);
            ARRAY_APPEND(contents->entries, contents->count, capacity, entry);
        }
        buffer_close(&file);
    }
    return rc;
}

/* A crash while a snapshot was installed leaves entries that it has replaced. */
static bool leads_to_snapshot(const struct log_contents *contents)
{
    const struct raft_snapshot *snapshot = contents->snapshot;
    if (snapshot == NULL || contents->start_index > snapshot->index) {
        return true;
    }
    size_t at = snapshot->index - contents->start_index;
    return at < contents->count && contents->entries[at].term == snapshot->term;
}

static int load_entries(struct log_files *files, uint64_t end, struct log_contents *contents,
                        struct error *error)
{
    uint64_t covered = contents->snapshot != NULL ? contents->snapshot->index : 0;
    contents->start_index = files->n_segments > 0 ? files->firsts[0] : covered + 1;
    if (contents->start_index > covered + 1 || contents->start_index == 0) {
        return error_set(error, -EBADMSG, "entries before %llu are missing", contents->start_index);
    }
    int rc = read_entries(files, contents);
    uint64_t next = contents->start_index + contents->count;
    if (rc == 0 && !leads_to_snapshot(contents)) {
        free_entries(contents);
        contents->start_index = covered + 1;
    }
    files->last_index = contents->start_index + contents->count - 1;
    if (rc == 0 && files->last_index < end) {
        return error_set(error, -EBADMSG, "entry %" PRIu64 " of %" PRIu64 " is damaged or missing",
                         next, end);
    }
    /* A process that died before its flush leaves writes that only the kernel holds, and we are
     * about to rely on them. The term is written again, as a failed flush is not repeated. */
    const struct vote vote = {contents->term, contents->vote, contents->promise_ms};
    if (rc == 0 && !files->is_loaded) {
        rc = log_files_put_term(files, &vote);
        rc = rc == 0 ? checked(fsync(files->directory)) : rc;
        files->is_loaded = rc == 0;
    }
    rc = rc == 0 ? drop_entries(files, contents->count > 0 ? next : 0) : rc;
    rc = rc == 0 ? put_mark(files->end, files->last_index, (struct raft_entry){0}, false) : rc;
    return rc == 0 ? 0 : error_set(error, rc, "cannot use its entries: %s", strerror(-rc));
}

static int blame(const char *name, int rc, struct error *error)
{
    return error_set(error, rc, "file '%s': %s", name,
                     rc == -EBADMSG ? "it is damaged or missing" : strerror(-rc));
}

static int load(struct log_files *files, struct log_contents *contents, struct error *error)
{
    uint64_t vote = 0, end = 0;
    struct raft_entry mark = {0}, unused;
    int rc = list_segments(files);
    if (rc < 0) {
        return blame(".", rc, error);
    }
    rc = log_files_get_snapshot(files, &contents->snapshot);
    if (rc < 0 && rc != -ENOENT) {
        return blame(SNAPSHOT, rc, error);
    }
    bool is_new = contents->snapshot == NULL && files->n_segments == 0;
    if ((rc = open_mark(files, TERM, is_new, &files->term, &vote, &mark)) < 0) {
        return blame(TERM, rc, error);
    }
    if ((rc = open_mark(files, END, is_new, &files->end, &end, &unused)) < 0) {
        return blame(END, rc, error);
    }
    contents->term = mark.term;
    contents->promise_ms = mark.type;
    contents->vote = vote;
    unlinkat(files->directory, NEW_SNAPSHOT, 0);
    return load_entries(files, end, contents, error);
}

int log_files_load(struct log_files *files, struct log_contents *contents, struct error *error)
{
    int rc = load(files, contents, error);
    if (rc < 0) {
        log_contents_close(contents);
    }
    return rc;
}

int log_files_open(const char *directory, struct log_files **files)
{
    if (mkdir(directory, S_IRWXU) != 0 && errno != EEXIST) {
        return -errno;
    }
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        return -errno;
    }
    int parent = openat(fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int rc = checked(parent >= 0 ? fsync(parent) : parent);
    if (parent >= 0) {
        close(parent);
    }
    if (rc < 0) {
        close(fd);
        return rc;
    }
    *files = xmemdup(&(struct log_files){.directory = fd, .term = -1, .end = -1}, sizeof **files);
    return 0;
}

void log_files_free(struct log_files *files)
{
    const int fds[] = {files->directory, files->term, files->end};
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
        if (fds[i] >= 0) {
            close(fds[i]);
        }
    }
    free(files->firsts);
    free(files);
}

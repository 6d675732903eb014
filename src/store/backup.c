#include "store/backup.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <lz4frame.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "fabric/access.h"
#include "fabric/alarms.h"
#include "fabric/events.h"
#include "store/database.h"
#include "store/schema.h"

#define MAGIC "qsm backup\n"

enum { MAGIC_SIZE = sizeof(MAGIC) - 1, STEP_SIZE = 1 << 20 };

void backup_close(struct backup *backup)
{
    fabric_close(&backup->fabric);
}

void backup_encode(const struct backup *backup, struct buffer *bytes)
{
    static const LZ4F_preferences_t preferences = {
        .frameInfo = {.blockSizeID = LZ4F_max4MB,
                      .contentChecksumFlag = LZ4F_contentChecksumEnabled}};
    struct buffer content = {0};
    buffer_put_number(&content, schema_format(&backup->fabric));
    buffer_put_number(&content, backup->time_s);
    buffer_put_text(&content, QSM_VERSION);
    buffer_put_text(&content, backup->member);
    /* The place in this cluster's log means nothing to the cluster that restores it. */
    change_encode_snapshot(&(struct version){backup->fabric, 1, 1}, &content);

    buffer_put(bytes, MAGIC, MAGIC_SIZE);
    size_t room = LZ4F_compressFrameBound(content.size, &preferences);
    size_t packed = LZ4F_compressFrame(buffer_extend(bytes, room), room, content.bytes,
                                       content.size, &preferences);
    assert(!LZ4F_isError(packed));
    bytes->size -= room - packed;
    buffer_close(&content);
}

/* Returns what is wrong with the frame, or NULL. */
static const char *unpack(struct reader frame, struct buffer *content)
{
    LZ4F_dctx *context;
    size_t wanted = LZ4F_createDecompressionContext(&context, LZ4F_VERSION);
    assert(!LZ4F_isError(wanted));
    size_t taken, made;
    do {
        taken = frame.left;
        made = STEP_SIZE;
        wanted = LZ4F_decompress(context, buffer_extend(content, STEP_SIZE), &made, frame.next,
                                 &taken, NULL);
        content->size -= STEP_SIZE - made;
        reader_take(&frame, taken);
    } while (wanted != 0 && !LZ4F_isError(wanted) && taken + made > 0 &&
             content->size <= BACKUP_MAX_SIZE);
    LZ4F_freeDecompressionContext(context);
    return LZ4F_isError(wanted)              ? "has been altered: its checksum does not match"
           : content->size > BACKUP_MAX_SIZE ? "holds more than 1 GB"
           : wanted != 0                     ? "is truncated"
           : frame.left > 0                  ? "has been altered: it goes on after its end"
                                             : NULL;
}

static int read_content(struct reader content, const char *name, struct backup *backup,
                        struct error *error)
{
    backup->format = reader_number(&content);
    backup->time_s = reader_number(&content);
    reader_text(&content, backup->release, sizeof(backup->release));
    reader_text(&content, backup->member, sizeof(backup->member));
    text_make_plain(backup->release);
    text_make_plain(backup->member);
    if (backup->format > STORE_FORMAT) {
        return error_set(error, -EBADMSG,
                         "%s is from a newer release, %s: it has stored format %" PRIu64
                         ", and this release reads up to format %d",
                         name, backup->release, backup->format, STORE_FORMAT);
    }
    struct follower follower = {0};
    int rc =
        content.failed ? -EBADMSG : follower_restore(&follower, content.next, content.left, error);
    if (rc < 0 || follower.current.index == 0 ||
        fabric_format(&follower.current.fabric) > STORE_FORMAT) {
        rc = error_set(error, -EBADMSG, "%s is damaged: its records make no sense", name);
    }
    fabric_assign(&backup->fabric, &follower.current.fabric);
    follower_close(&follower);
    return rc;
}

int backup_decode(const uint8_t *bytes, size_t size, const char *name, struct backup *backup,
                  struct error *error)
{
    if (size == 0) {
        return error_set(error, -EBADMSG, "%s is empty", name);
    }
    size_t start = MIN(size, MAGIC_SIZE);
    if (memcmp(bytes, MAGIC, start) != 0) {
        return error_set(error, -EBADMSG, "%s is not a backup of qsm", name);
    }
    struct buffer content = {0};
    const char *fault = unpack((struct reader){bytes + start, size - start, false}, &content);
    int rc = fault != NULL ? error_set(error, -EBADMSG, "%s %s", name, fault)
                           : read_content((struct reader){content.bytes, content.size, false}, name,
                                          backup, error);
    buffer_close(&content);
    return rc;
}

int backup_load(const char *path, struct backup *backup, struct error *error)
{
    struct buffer bytes = {0};
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return error_set(error, -errno, "cannot read the backup %s: %m", path);
    }
    /* What does not begin as a backup is not worth reading to its end. */
    size_t start = fread(buffer_extend(&bytes, MAGIC_SIZE), 1, MAGIC_SIZE, file);
    bytes.size = start;
    int rc = bytes_equal(bytes.bytes, MAGIC, start) ? file_read(file, BACKUP_MAX_SIZE, &bytes) : 0;
    rc = rc == -EFBIG ? error_set(error, rc, "%s is larger than 1 GB", path)
         : rc < 0     ? error_set(error, rc, "cannot read the backup %s: %s", path, strerror(-rc))
                      : backup_decode(bytes.bytes, bytes.size, path, backup, error);
    fclose(file);
    buffer_close(&bytes);
    return rc;
}

/* An empty file, as mktemp makes, and a backup that was cut short count too. */
static bool begins_as_backup(const char *path)
{
    char start[MAGIC_SIZE];
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return false;
    }
    size_t size = fread(start, 1, sizeof(start), file);
    bool matches = !ferror(file) && memcmp(start, MAGIC, size) == 0;
    fclose(file);
    return matches;
}

int backup_save(const char *path, const struct buffer *bytes, struct error *error)
{
    struct stat found;
    bool exists = lstat(path, &found) == 0;
    if (exists && !S_ISREG(found.st_mode)) {
        return error_set(error, -EINVAL, "cannot write the backup %s: it is not a regular file",
                         path);
    }
    if (exists && !begins_as_backup(path)) {
        return error_set(error, -EEXIST, "will not replace %s, which does not read as a backup",
                         path);
    }
    int rc = file_replace(path, bytes->bytes, bytes->size);
    return rc < 0 ? error_set(error, -EIO, "cannot write the backup %s: %s", path, strerror(-rc))
                  : 0;
}

int backup_read_data_dir(const char *directory, struct backup *backup, struct error *error)
{
    /* SQLite would take a relative path that begins with "file:" for a URI. */
    char *path = xasprintf("%s%s/state.db", directory[0] == '/' ? "" : "./", directory);
    struct database *database = NULL;
    struct version version = {0};
    int rc = access(path, R_OK | W_OK) < 0 /* Opening would create it. */
                 ? error_set(error, -errno, "cannot open the database %s: %m", path)
                 : database_open(path, &database, &version, error);
    backup->fabric = version.fabric;
    database_free(database);
    free(path);
    return rc;
}

/* Nobody knows which have been revoked since. */
static void suspend_tokens(struct fabric *state, uint64_t now_s)
{
    struct table *tokens = table_share(state->tokens);
    TABLE_FOREACH (struct fabric_token, token, tokens) {
        ((struct fabric_token *)table_edit(&state->tokens, token->id))->is_suspended = true;
    }
    if (tokens != NULL) {
        fabric_raise_alarm(state, now_s, ALARM_TOKENS_SUSPENDED, 0,
                           "the API's tokens come from a backup, and wait for qsmctl token resume");
    }
    table_free(tokens);
}

void backup_make_fit(struct backup *backup, uint64_t now_s)
{
    struct fabric *state = &backup->fabric;
    SCHEMA_FOREACH (kind) {
        if (kind->flags & NOT_RESTORED) {
            table_clear(schema_table(state, kind));
        }
    }
    struct fabric_master *master = table_edit(&state->master, 0);
    if (master != NULL) {
        master->needs_full_read = true;
        master->term = 0;
    }
    fabric_edit_upkeep(state)->restored_s = backup->time_s;
    fabric_edit_upkeep(state)->backup_s = backup->time_s;
    fabric_hold_keys(state, "the policy comes from a backup");
    suspend_tokens(state, now_s);
    fabric_add_event(state, now_s, "restore", 0,
                     "restored from a backup that was %" PRIu64 " s old",
                     now_s - MIN(now_s, backup->time_s));
}

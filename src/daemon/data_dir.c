#include "daemon/data_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "store/schema.h"

#define IDENTITY "identity.json"
#define DATABASE "state.db"
#define LOG "log"
#define SET_ASIDE "damaged-"
#define REASON "reason"

/* The database comes last, so that no crash leaves its journal for a new one to find. */
static const char *const database_files[] = {DATABASE "-shm", DATABASE "-wal", DATABASE};

static int read_identity(struct data_dir *dir, json_t *found, struct error *error)
{
    int format, is_alone, is_removed;
    const char *name, *cluster;
    struct error what;
    error_format(&what, "the data directory %s", dir->path);
    if (json_unpack(found, "{s:i}", "format", &format) == 0 &&
        schema_check_format(format, what.text, error) < 0) {
        return -EPROTO;
    }
    if (json_unpack(found, "{s:i, s:s, s:s, s:b, s:b}", "format", &format, "name", &name, "cluster",
                    &cluster, "alone", &is_alone, "removed", &is_removed) < 0 ||
        text_to_number(cluster, UINT64_MAX, &dir->identity.cluster_id) < 0) {
        return error_set(error, -EINVAL, "%s/" IDENTITY " is damaged", dir->path);
    }
    if (strcmp(name, dir->name) != 0) {
        return error_set(error, -EINVAL, "the data directory %s belongs to member %s, not to %s",
                         dir->path, name, dir->name);
    }
    if (is_removed) {
        return error_set(error, -EINVAL,
                         "%s has been removed from its cluster: empty the data directory %s before "
                         "you add it again",
                         name, dir->path);
    }
    dir->identity.format = format;
    dir->identity.is_alone = is_alone;
    return 0;
}

static bool has(const struct data_dir *dir, const char *name)
{
    return faccessat(dir->lock, name, F_OK, 0) == 0;
}

static int check_contents(struct data_dir *dir, struct error *error)
{
    int fd = openat(dir->lock, IDENTITY, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT) {
        return error_set(error, -errno, "cannot read %s/" IDENTITY ": %m", dir->path);
    }
    if (fd < 0) {
        return has(dir, DATABASE) || has(dir, LOG)
                   ? error_set(error, -EINVAL,
                               "the data directory %s has " DATABASE " or " LOG ", but no " IDENTITY
                               " to say whose they are",
                               dir->path)
                   : 0;
    }
    json_t *found = json_loadfd(fd, 0, NULL);
    int rc = read_identity(dir, found, error);
    json_decref(found);
    close(fd);
    return rc;
}

static int lock(struct data_dir *dir, struct error *error)
{
    int fd = open(dir->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        return error_set(error, -errno, "cannot open the data directory %s: %m", dir->path);
    }
    dir->lock = fd;
    if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        return errno == EWOULDBLOCK
                   ? error_set(error, -EBUSY, "the data directory %s is in use by another qsmd",
                               dir->path)
                   : error_set(error, -errno, "cannot lock the data directory %s: %m", dir->path);
    }
    return check_contents(dir, error);
}

int data_dir_check(struct data_dir *dir, const char *path, const char *name, struct error *error)
{
    dir->path = path;
    dir->name = name;
    /* SQLite would take a relative path that begins with "file:" for a URI. */
    dir->history = xasprintf("%s%s/counters.db", path[0] == '/' ? "" : "./", path);
    dir->database = xasprintf("%s%s/" DATABASE, path[0] == '/' ? "" : "./", path);
    dir->log = xasprintf("%s/" LOG, path);
    int rc = lock(dir, error);
    return rc == -ENOENT ? 0 : rc;
}

int data_dir_write_identity(const struct data_dir *dir, const struct member_identity *identity)
{
    json_t *object =
        json_pack("{s:i, s:s, s:o, s:b, s:b}", "format", MAX(identity->format, 1), "name",
                  dir->name, "cluster", json_sprintf("0x%016" PRIx64, identity->cluster_id),
                  "alone", identity->is_alone, "removed", identity->is_removed);
    char *path = xasprintf("%s/" IDENTITY, dir->path);
    char *text = json_dumps(object, 0), *line = xasprintf("%s\n", text);
    int rc = file_replace(path, line, strlen(line));
    free(line);
    free(text);
    free(path);
    json_decref(object);
    return rc;
}

int data_dir_create(struct data_dir *dir, struct error *error)
{
    int rc = 0;
    if (dir->lock == 0) {
        if (mkdir(dir->path, 0700) < 0 && errno != EEXIST) {
            return error_set(error, -errno, "cannot create the data directory %s: %m", dir->path);
        }
        rc = lock(dir, error);
    }
    if (rc == 0 && !has(dir, IDENTITY) && (rc = data_dir_write_identity(dir, &dir->identity)) < 0) {
        error_format(error, "cannot write to the data directory %s: %s", dir->path, strerror(-rc));
    }
    /* The directory itself may be new. A parent that we cannot read was not written by us. */
    file_sync_parent(dir->path);
    /* They are made so, but a copy or a restore may have opened them. */
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(database_files); i++) {
        fchmodat(dir->lock, database_files[i], 0600, 0);
    }
    if (rc == 0) {
        fchmodat(dir->lock, LOG, 0700, 0);
    }
    return rc;
}

static bool move_into(const struct data_dir *dir, const char *name, int folder)
{
    return renameat(dir->lock, name, folder, name) == 0 || errno == ENOENT;
}

int data_dir_set_aside(const struct data_dir *dir, bool log, bool database, const char *reason,
                       struct error *error)
{
    char stamp[32];
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    char *path = xasprintf("%s/" SET_ASIDE "%s-XXXXXX", dir->path, stamp);
    int folder = mkdtemp(path) != NULL ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    int note = folder >= 0 ? openat(folder, REASON, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    bool done = note >= 0 && dprintf(note, "%s\n", reason) > 0;
    for (size_t i = 0; done && database && i < ARRAY_SIZE(database_files); i++) {
        done = move_into(dir, database_files[i], folder);
    }
    done = done && (!log || move_into(dir, LOG, folder)) && fsync(folder) == 0 &&
           fsync(dir->lock) == 0;
    int rc = done ? 0 : error_set(error, -errno, "cannot set damaged files aside in %s: %m", path);
    if (note >= 0) {
        close(note);
    }
    if (folder >= 0) {
        close(folder);
    }
    free(path);
    return rc;
}

static int is_set_aside(const struct dirent *entry)
{
    return strncmp(entry->d_name, SET_ASIDE, strlen(SET_ASIDE)) == 0;
}

static void describe_set_aside(const struct data_dir *dir, const char *name,
                               struct set_aside *found)
{
    char reason[200] = "";
    char *path = xasprintf("%s/%s/" REASON, dir->path, name);
    FILE *file = fopen(path, "re");
    if (file != NULL) {
        reason[fread(reason, 1, sizeof(reason) - 1, file)] = '\0';
        fclose(file);
    }
    error_format(&found->description, "%.200s/%.40s (%.*s); delete that folder to end this alarm",
                 dir->path, name, (int)strcspn(reason, "\n"), reason);
    text_make_plain(found->description.text);
    free(path);
    char *log = xasprintf("%s/" LOG, name), *database = xasprintf("%s/" DATABASE, name);
    found->has_everything = has(dir, log) && has(dir, database);
    free(log);
    free(database);
}

bool data_dir_find_set_aside(const struct data_dir *dir, struct set_aside *found)
{
    struct dirent **entries;
    int count = scandir(dir->path, &entries, is_set_aside, alphasort);
    *found = (struct set_aside){.count = MAX(count, 0)};
    if (count > 0) {
        describe_set_aside(dir, entries[count - 1]->d_name, found);
    }
    for (int i = 0; i < count; i++) {
        free(entries[i]);
    }
    free(count >= 0 ? entries : NULL);
    return count > 0;
}

void data_dir_close(struct data_dir *dir)
{
    if (dir->lock != 0) {
        close(dir->lock);
    }
    free(dir->database);
    free(dir->history);
    free(dir->log);
}

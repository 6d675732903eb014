#include "daemon/data_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/schema.h"

#define IDENTITY "identity.json"
#define NEW_IDENTITY IDENTITY ".new"
#define DATABASE "state.db"
#define LOG "log"

static json_t *make_identity(const struct peers *peers)
{
    struct buffer members = {0};
    for (int i = 0; i < peers->n_members; i++) {
        buffer_put(&members, ",", i > 0);
        buffer_put(&members, peers->names[i], strlen(peers->names[i]));
    }
    json_t *identity = json_pack("{s:i, s:s, s:s%}", "format", STORE_FORMAT, "name",
                                 peers->names[peers->self], "members", members.bytes, members.size);
    buffer_close(&members);
    return identity;
}

static int compare_identity(const struct data_dir *dir, json_t *found, json_t *own,
                            struct error *error)
{
    int format;
    const char *name;
    const char *members;
    const char *own_name = json_string_value(json_object_get(own, "name"));
    const char *own_members = json_string_value(json_object_get(own, "members"));
    if (json_unpack(found, "{s:i}", "format", &format) == 0 && format != STORE_FORMAT) {
        return error_set(error, -EINVAL,
                         "the data directory %s has stored format %d, and this release reads only "
                         "format %d",
                         dir->path, format, STORE_FORMAT);
    }
    if (json_unpack(found, "{s:i, s:s, s:s}", "format", &format, "name", &name, "members",
                    &members) < 0) {
        return error_set(error, -EINVAL, "%s/" IDENTITY " is damaged", dir->path);
    }
    if (strcmp(name, own_name) != 0) {
        return error_set(error, -EINVAL, "the data directory %s belongs to node %s, not to %s",
                         dir->path, name, own_name);
    }
    if (strcmp(members, own_members) != 0) {
        return error_set(
            error, -EINVAL,
            "the data directory %s belongs to a cluster of %s, not of %s (see --peers)", dir->path,
            members, own_members);
    }
    return 0;
}

static bool has(const struct data_dir *dir, const char *name)
{
    return faccessat(dir->lock, name, F_OK, 0) == 0;
}

static int is_stored_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool has_log(const struct data_dir *dir)
{
    struct dirent **entries;
    int count = scandir(dir->log, &entries, is_stored_file, NULL);
    for (int i = 0; i < count; i++) {
        free(entries[i]);
    }
    free(count >= 0 ? entries : NULL);
    return count > 0;
}

static int check_contents(const struct data_dir *dir, const struct peers *peers,
                          struct error *error)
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
    json_t *own = make_identity(peers);
    int rc = compare_identity(dir, found, own, error);
    json_decref(own);
    json_decref(found);
    close(fd);
    return rc;
}

static int lock(struct data_dir *dir, const struct peers *peers, struct error *error)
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
    return check_contents(dir, peers, error);
}

int data_dir_check(struct data_dir *dir, const char *path, const struct peers *peers,
                   struct error *error)
{
    dir->path = path;
    /* SQLite would take a relative path that begins with "file:" for a URI. */
    dir->database = xasprintf("%s%s/" DATABASE, path[0] == '/' ? "" : "./", path);
    dir->log = xasprintf("%s/" LOG, path);
    int rc = lock(dir, peers, error);
    dir->has_log = rc == 0 && has_log(dir);
    return rc == -ENOENT ? 0 : rc;
}

static int write_identity(const struct data_dir *dir, const struct peers *peers)
{
    json_t *identity = make_identity(peers);
    int fd = openat(dir->lock, NEW_IDENTITY, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool written = fd >= 0 && json_dumpfd(identity, fd, 0) == 0 && write(fd, "\n", 1) == 1 &&
                   fsync(fd) == 0 && renameat(dir->lock, NEW_IDENTITY, dir->lock, IDENTITY) == 0 &&
                   fsync(dir->lock) == 0;
    int rc = written ? 0 : -errno;
    if (fd >= 0) {
        close(fd);
    }
    json_decref(identity);
    return rc;
}

int data_dir_create(struct data_dir *dir, const struct peers *peers, struct error *error)
{
    int rc = 0;
    if (dir->lock == 0) {
        if (mkdir(dir->path, 0700) < 0 && errno != EEXIST) {
            return error_set(error, -errno, "cannot create the data directory %s: %m", dir->path);
        }
        rc = lock(dir, peers, error);
    }
    if (rc == 0 && !has(dir, IDENTITY) && (rc = write_identity(dir, peers)) < 0) {
        error_format(error, "cannot write to the data directory %s: %s", dir->path, strerror(-rc));
    }
    return rc;
}

void data_dir_close(struct data_dir *dir)
{
    if (dir->lock != 0) {
        close(dir->lock);
    }
    free(dir->database);
    free(dir->log);
}

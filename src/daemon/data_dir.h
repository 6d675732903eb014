/* A member's data directory: one process at a time, and only ever the member that made it. */
#ifndef QSM_DAEMON_DATA_DIR_H
#define QSM_DAEMON_DATA_DIR_H

#include "member/rebuild.h"

/* Owns its strings and its lock. Starts zeroed. */
struct data_dir {
    const char *path, *name;
    char *database, *log, *history;
    struct member_identity identity; /* As it was found. */
    int lock;                        /* Zero until the directory is locked. */
};

/* Locks the directory if it exists, and checks that it is that member's. Changes nothing. Borrows
 * 'path' and 'name'. Returns -EINVAL if this member may not use it. */
int data_dir_check(struct data_dir *dir, const char *path, const char *name, struct error *error);

/* After that, creates whatever is missing, and closes the files with keys to everyone else. */
int data_dir_create(struct data_dir *dir, struct error *error);

/* Blocks, on any one thread. */
int data_dir_write_identity(const struct data_dir *dir, const struct member_identity *identity);

/* Moves the log, the database or both into a new folder, with a note of the reason. */
int data_dir_set_aside(const struct data_dir *dir, bool log, bool database, const char *reason,
                       struct error *error);

/* Describes the newest such folder that is still there. Returns whether there is one. */
bool data_dir_find_set_aside(const struct data_dir *dir, struct set_aside *found);

void data_dir_close(struct data_dir *dir);

#endif

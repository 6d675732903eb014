/* A member's data directory: one process at a time, and only ever the member that made it. */
#ifndef QSM_DAEMON_DATA_DIR_H
#define QSM_DAEMON_DATA_DIR_H

#include "raft/peers.h"

/* Owns its strings and its lock. Starts zeroed. */
struct data_dir {
    const char *path;
    char *database, *log;
    bool has_log;
    int lock; /* Zero until the directory is locked. */
};

/* Locks the directory if it exists, and checks that it is this member's. Changes nothing. */
int data_dir_check(struct data_dir *dir, const char *path, const struct peers *peers,
                   struct error *error);

/* After that, creates whatever is missing. */
int data_dir_create(struct data_dir *dir, const struct peers *peers, struct error *error);

void data_dir_close(struct data_dir *dir);

#endif

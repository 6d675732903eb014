/*
 * Backups: one whole state as a file. Nothing here is tied to a thread.
 *
 * The file is the line "qsm backup", then one LZ4 frame with a checksum of its content. That holds
 * the stored format, the time, the release, the member's name, and a snapshot (store/change.h).
 */
#ifndef QSM_STORE_BACKUP_H
#define QSM_STORE_BACKUP_H

#include "store/change.h"

enum { BACKUP_MAX_SIZE = 1 << 30 }; /* Of the file, and of what it holds. */

/* Starts zeroed. */
struct backup {
    uint64_t format; /* As read. A backup is written in the one that its state names. */
    uint64_t time_s;
    char release[32], member[FABRIC_NAME_SIZE];
    struct fabric fabric;
};

void backup_close(struct backup *backup);

/* Appends the file's content to 'bytes'. */
void backup_encode(const struct backup *backup, struct buffer *bytes);

/* Returns 0, or -EBADMSG and says what is wrong with the backup called 'name'. */
int backup_decode(const uint8_t *bytes, size_t size, const char *name, struct backup *backup,
                  struct error *error);
int backup_load(const char *path, struct backup *backup, struct error *error);

/* Writes a file that only its owner can read, whole or not at all. It replaces only a backup. */
int backup_save(const char *path, const struct buffer *bytes, struct error *error);

/* Reads the state in the database of a data directory, which need not be in use. It is empty if
 * nothing was ever committed. Returns -ENOENT if there is no database. */
int backup_read_data_dir(const char *directory, struct backup *backup, struct error *error);

/* Makes it a state to begin from: leaves out what held only for the cluster and the moment that it
 * is from, and has the next master doubt its policy. */
void backup_make_fit(struct backup *backup, uint64_t now_s);

#endif

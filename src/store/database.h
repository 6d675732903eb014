/*
 * The applied state in SQLite: one plain table for each kind of record, and the applied index,
 * always written in one transaction. One thread at a time may use a database.
 */
#ifndef QSM_STORE_DATABASE_H
#define QSM_STORE_DATABASE_H

#include "store/change.h"

struct database;

/* Opens or creates the database, and reads all of it into 'version'. Returns -EUCLEAN if it is
 * damaged, which includes rows that do not match the digest that was written with them. */
int database_open(const char *path, struct database **database, struct version *version,
                  struct error *error);
void database_free(struct database *database);

/* Makes a database that holds 'old' hold 'new', in the format that 'new' names. After -ENOSPC it
 * holds 'old', and the call may be repeated. */
int database_write(struct database *database, const struct version *old, const struct version *new,
                   struct error *error);

/* The digest (store/digest.h) of what it holds. */
uint64_t database_digest(const struct database *database);

#endif

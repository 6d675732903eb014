/* Turns the difference between two states into records, and records back into a state. */
#ifndef QSM_STORE_RECORDS_H
#define QSM_STORE_RECORDS_H

#include "store/schema.h"

struct record_sink {
    void *ctx;
    unsigned format;    /* Kinds of a later one are left out. */
    bool takes_patches; /* A changed forwarding table comes as its changed blocks, not whole. */
    void (*put)(void *ctx, const struct record_kind *kind, const void *record, size_t size);
    /* Removes every record of the kind whose first column is 'key'. May be NULL. */
    void (*remove)(void *ctx, const struct record_kind *kind, uint64_t key);
};

void records_diff(const struct fabric *old, const struct fabric *new,
                  const struct record_sink *sink);

/* Returns 0, or -EBADMSG if the values make no sense. */
int records_put(struct fabric *fabric, const struct record_kind *kind, const struct value *values);
void records_remove(struct fabric *fabric, const struct record_kind *kind, uint64_t key);

/* Takes out of 'draft', an edited copy of 'base', the rows and values that its format cannot
 * store. Returns whether there were any. */
bool records_trim(struct fabric *draft, const struct fabric *base);

#endif

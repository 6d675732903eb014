/*
 * The partition file in force, cut where one partition's rules end and another's begin, so that an
 * edit of one partition reads and stores only its part. The parts are blobs among the revisions'
 * texts, and stand in for the blob of the latest revision. Stored format 1 has none.
 */
#ifndef QSM_FABRIC_SECTIONS_H
#define QSM_FABRIC_SECTIONS_H

#include "fabric/fabric.h"

enum { SECTIONS_FORMAT = 2, SECTIONS_MAX = 100000 };

struct section {
    uint64_t blob;       /* In the table of texts. */
    size_t offset, size; /* In the whole file. */
};

/* Stores the next part. 'pkey' is zero for the comments that end the file. */
void sections_put(struct fabric *fabric, size_t order, uint16_t pkey, const void *text,
                  size_t size);
void sections_clear(struct fabric *fabric);

/* Appends the whole file, or nothing if it is not stored in parts. */
void sections_join(const struct fabric *fabric, struct buffer *text);

/* Where a partition's rules are, or would be added. Returns false if they are in several places, or
 * if no other partition has a part. */
bool sections_find(const struct fabric *fabric, uint16_t pkey, struct section *section);

/* In policy.c: as fabric_add_revision(), for a file that differs only in that part. */
void sections_revise(struct fabric *fabric, const struct fabric_revision *revision,
                     const struct section *section, const struct buffer *text);

#endif

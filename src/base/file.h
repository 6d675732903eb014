/* Whole files. These block, and return 0 or a negative errno. */
#ifndef QSM_BASE_FILE_H
#define QSM_BASE_FILE_H

#include <stdio.h>

#include "base/buffer.h"

/* Appends the rest of 'file' to 'bytes'. Stops with -EFBIG once they are more than 'limit', so that
 * a pipe without end is refused too. */
int file_read(FILE *file, size_t limit, struct buffer *bytes);

/* Likewise, and turns what Windows saves as "Unicode", UTF-16 with a byte-order mark, into UTF-8.
 */
int file_read_text(FILE *file, size_t limit, struct buffer *bytes);

/* Puts a file that only its owner can read at 'path', durably, and whole or not at all. A crash may
 * leave a file PATH.partial-XXXXXX beside it. */
int file_replace(const char *path, const void *bytes, size_t size);

/* Makes durable that 'path' is in its directory. */
int file_sync_parent(const char *path);

#endif

/* A file that holds one 64-bit key, so that the key never stands on a command line. */
#ifndef QSM_BASE_KEY_FILE_H
#define QSM_BASE_KEY_FILE_H

#include "base/error.h"

/* The key is a number, decimal or with 0x, and not zero. The error never shows it. */
int key_file_read(const char *path, uint64_t *key, struct error *error);

#endif

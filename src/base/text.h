/* Text that comes from people or from the fabric. */
#ifndef QSM_BASE_TEXT_H
#define QSM_BASE_TEXT_H

#include <stdint.h>

/* Replaces each byte outside printable ASCII with '?', so that no terminal or parser acts on it. */
void text_make_plain(char *text);

/* Reads all of 'text' as a decimal or 0x number of at most 'max'. Returns 0 or -EINVAL. */
int text_to_number(const char *text, uint64_t max, uint64_t *value);

#endif

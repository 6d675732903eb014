/* Text that comes from people or from the fabric. */
#ifndef QSM_BASE_TEXT_H
#define QSM_BASE_TEXT_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Leaves printable UTF-8, and replaces every other byte with '?', so that no terminal or parser
 * acts on it: controls, characters that hide or reorder text, and what is not UTF-8. Text that is
 * cut short afterwards may end in half a character, and must be made plain again. */
void text_make_plain(char *text);

/* For a function whose last named parameter is 'format': prints into an array, cut short to fit. */
#define TEXT_FORMAT(array, format)                     \
    do {                                               \
        va_list args;                                  \
        va_start(args, format);                        \
        vsnprintf(array, sizeof(array), format, args); \
        va_end(args);                                  \
    } while (0)

/* The columns that plain text takes on a terminal. */
size_t text_width(const char *text);

/* The length of the byte-order mark that those bytes begin with, or zero. */
size_t text_mark_size(const char *bytes, size_t size);

/* Seconds since 1970 as people are shown them. */
struct text_time {
    char text[32];
};
struct text_time text_of_time(uint64_t time_s);

struct text_gid {
    char text[48];
};

struct text_gid text_of_gid(const uint8_t *gid);

/* Reads all of 'text' as a decimal or 0x number of at most 'max'. Returns 0 or -EINVAL. */
int text_to_number(const char *text, uint64_t max, uint64_t *value);

#endif

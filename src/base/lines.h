/* Reads a text file that a person may have saved, mailed or pasted, line by line. */
#ifndef QSM_BASE_LINES_H
#define QSM_BASE_LINES_H

#include <errno.h>
#include <stdio.h>

#include "base/error.h"

enum { LINES_MAX_LENGTH = 4096 };

/* Starts zeroed but for its limits, and what is borrowed: 'file', 'error', and perhaps 'name'. */
struct lines {
    FILE *file;
    struct error *error;
    const char *name;  /* Messages begin with "NAME:N: ", or without it with "line N: ". */
    size_t max_lines;  /* Zero for any number. */
    size_t max_length; /* Zero for LINES_MAX_LENGTH. */
    size_t number;
};

/* Returns 0, or what lines_fail() does. It may change 'text', which is without its end, and has
 * plain spaces for no-break ones. */
typedef int lines_fn(void *ctx, struct lines *lines, char *text);

/* Gives every line to 'take', until that fails. The file may be in UTF-8 or UTF-16, with any kind
 * of line end. */
int lines_read(struct lines *lines, lines_fn *take, void *ctx);

/* Likewise for the file at 'path'. 'what' is what it is called if it cannot be read. */
int lines_read_file(const char *path, const char *what, size_t max_lines, lines_fn *take, void *ctx,
                    struct error *error);

/* Describes a fault of line 'number', in plain text, and evaluates to -EINVAL. */
#define lines_fail(lines, ...) (lines_describe(lines, __VA_ARGS__), -EINVAL)
void lines_describe(struct lines *lines, const char *format, ...) PRINTF_LIKE(2, 3);

/* Scanning a line. Each 'take' skips blanks, and moves past what it wants only if that is there. */

char *line_skip_blanks(char *text);
bool line_take(char **text, const char *word); /* In either case. */
bool line_take_number(char **text, int base, uint64_t *value);
/* Whether nothing is left but a comment that begins with #. */
bool line_is_comment(char *text);

/* Reads a file that holds one 64-bit key. The key is a number, decimal or with 0x, and not zero.
 * The error never shows it. */
int key_file_read(const char *path, uint64_t *key, struct error *error);

#endif

/* Reads a text file that a person may have saved, mailed or pasted, line by line. */
#ifndef QSM_BASE_LINES_H
#define QSM_BASE_LINES_H

#include <errno.h>
#include <stdio.h>

#include "base/error.h"

enum { LINES_MAX_LENGTH = 4096 };

/* Starts zeroed but for 'file' and 'error', which are borrowed. */
struct lines {
    FILE *file;
    struct error *error;
    size_t number;
    char text[LINES_MAX_LENGTH + 1]; /* Without its end, and with no-break spaces made plain. */
};

/* Returns 1 for a line, 0 at the end, or a negative errno. */
int lines_next(struct lines *lines);

/* Describes a fault of line 'number', in plain text, and evaluates to -EINVAL. */
#define lines_fail(lines, ...) (lines_describe(lines, __VA_ARGS__), -EINVAL)
void lines_describe(struct lines *lines, const char *format, ...) PRINTF_LIKE(2, 3);

/* Scanning a line. Each 'take' skips blanks, and moves past what it wants only if that is there. */

char *line_skip_blanks(char *text);
bool line_take(char **text, const char *word); /* In either case. */
bool line_take_number(char **text, int base, uint64_t *value);
/* Whether nothing is left but a comment that begins with #. */
bool line_is_comment(char *text);

#endif

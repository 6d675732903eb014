/* A file that holds one 64-bit key, so that the key never stands on a command line. */
#include "base/lines.h"
#include "base/text.h"

#define ADVICE "one 64-bit number other than zero, such as 0x followed by 16 hexadecimal digits"

enum { MAX_LINES = 1000 };

static int take_line(void *ctx, struct lines *lines, char *text)
{
    uint64_t *key = ctx;
    char word[32], more;
    int words = sscanf(text, "%31s %c", word, &more);
    if (words > 0 &&
        (words > 1 || *key != 0 || text_to_number(word, UINT64_MAX, key) < 0 || *key == 0)) {
        return lines_fail(lines, "the file must hold " ADVICE);
    }
    return 0;
}

int key_file_read(const char *path, uint64_t *key, struct error *error)
{
    *key = 0;
    int rc = lines_read_file(path, "the key file", MAX_LINES, take_line, key, error);
    return rc == 0 && *key == 0 ? error_set(error, -EINVAL, "%s must hold " ADVICE, path) : rc;
}

#include "base/key_file.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"

int key_file_read(const char *path, uint64_t *key, struct error *error)
{
    char word[32] = "";
    char more;
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return error_set(error, -errno, "cannot read the key file %s: %m", path);
    }
    /* The first call passes over a byte order mark. */
    int words = fscanf(file, "\xEF\xBB\xBF") == EOF ? 0 : fscanf(file, "%31s %c", word, &more);
    fclose(file);
    if (words != 1 || text_to_number(word, UINT64_MAX, key) < 0 || *key == 0) {
        return error_set(error, -EINVAL,
                         "%s must hold one 64-bit number other than zero, such as "
                         "0x followed by 16 hexadecimal digits",
                         path);
    }
    return 0;
}

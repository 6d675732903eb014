#include "exchange/node_names.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"

#define BLANKS " \t\r\n"
#define UTF8_BOM "\xef\xbb\xbf"

enum { MAX_LINE = 1024, MAX_LINES = 1000000 };

static bool take_line(char *line, struct table **names)
{
    char word[32];
    uint64_t guid;
    int at = 0;
    if (sscanf(line, " %31[^\"" BLANKS "] %n", word, &at) != 1 || word[0] == '#') {
        return at > 0 || line[strspn(line, BLANKS)] == '\0';
    }
    bool is_quoted = line[at] == '"';
    char *name = line + at + is_quoted;
    size_t length = strcspn(name, is_quoted ? "\"\r\n" : "#\r\n");
    const char *rest = name + length + (name[length] == '"');
    rest += strspn(rest, BLANKS);
    if (strncasecmp(word, "0x", 2) != 0 || text_to_number(word, UINT64_MAX, &guid) < 0 ||
        (is_quoted && name[length] != '"') || (*rest != '\0' && *rest != '#')) {
        return false;
    }
    while (length > 0 && strchr(BLANKS, name[length - 1]) != NULL) {
        length--;
    }
    if (table_get(*names, guid) == NULL) { /* The first counts, as it does for ibnetdiscover. */
        memcpy(table_put(names, guid, row_new(MAD_SMP_DATA_SIZE)), name,
               MIN(length, MAD_SMP_DATA_SIZE));
    }
    return length > 0;
}

int node_names_read(const char *path, struct table **names, struct error *error)
{
    FILE *file = fopen(path, "re");
    char line[MAX_LINE + 2];
    int rc = 0;
    for (unsigned number = 1; file != NULL && rc == 0 && fgets(line, sizeof(line), file) != NULL;
         number++) {
        size_t skip = strncmp(line, UTF8_BOM, strlen(UTF8_BOM)) == 0 ? strlen(UTF8_BOM) : 0;
        const char *carriage_return = strchr(line, '\r');
        if (number > MAX_LINES) {
            rc = error_set(error, -EFBIG, "%s has more than %d lines", path, MAX_LINES);
        } else if ((strchr(line, '\n') == NULL && !feof(file)) ||
                   (carriage_return != NULL && carriage_return[strspn(carriage_return, BLANKS)])) {
            rc = error_set(error, -EINVAL,
                           "%s:%u: expected UTF-8 text, with a line feed within %d bytes", path,
                           number, MAX_LINE);
        } else if (!take_line(line + skip, names)) {
            rc = error_set(error, -EINVAL,
                           "%s:%u: expected a node's GUID and name, as 0x... \"NAME\"", path,
                           number);
        }
    }
    if (file == NULL || ferror(file)) {
        rc = error_set(error, -EIO, "cannot read the node-name map %s: %m", path);
    }
    if (file != NULL) {
        fclose(file);
    }
    return rc;
}

void node_names_apply(const struct table *names, struct fabric *fabric)
{
    TABLE_FOREACH (uint8_t, name, names) {
        struct fabric_node *node = table_edit(&fabric->nodes, name_at.key);
        if (node != NULL) {
            memcpy(node->description, name, sizeof(node->description));
        }
        struct fabric_lost_node *lost = table_edit(&fabric->lost_nodes, name_at.key);
        if (lost != NULL) {
            memcpy(lost->description, name, MAD_SMP_DATA_SIZE);
        }
    }
}

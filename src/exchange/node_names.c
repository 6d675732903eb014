#include "exchange/node_names.h"

#include "base/lines.h"
#include "base/text.h"

#define BLANKS " \t"

enum { MAX_LINES = 1000000 };

static bool take_name(char *line, struct table **names)
{
    char word[32];
    uint64_t guid;
    int at = 0;
    if (sscanf(line, " %31[^\"" BLANKS "] %n", word, &at) != 1) {
        return false;
    }
    bool is_quoted = line[at] == '"';
    char *name = line + at + is_quoted;
    size_t length = strcspn(name, is_quoted ? "\"" : "#");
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

int node_names_take_line(void *names, struct lines *lines, char *text)
{
    return line_is_comment(text) || take_name(text, names)
               ? 0
               : lines_fail(lines, "expected a node's GUID and name, as 0x... \"NAME\"");
}

int node_names_read(const char *path, struct table **names, struct error *error)
{
    return lines_read_file(path, "the node-name map", MAX_LINES, node_names_take_line, names,
                           error);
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

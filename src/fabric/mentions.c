#include "fabric/mentions.h"

#include <stdlib.h>

#include "base/text.h"
#include "fabric/links.h"

enum { GUID_DIGITS = 16 };

const char *mentions_next(const char *text, uint64_t *guid)
{
    while ((text = strstr(text, "0x")) != NULL) {
        text += 2;
        if (strspn(text, "0123456789abcdef") == GUID_DIGITS) {
            *guid = strtoull(text, NULL, 16);
            return text + GUID_DIGITS;
        }
    }
    return NULL;
}

uint64_t mentions_node(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_address *port = fabric_address(fabric, guid);
    return port != NULL && port->node_guid != 0 ? port->node_guid : guid;
}

struct error mentions_named(const struct fabric *fabric, const char *text)
{
    struct error named = {""};
    size_t used = 0;
    uint64_t guid;
    for (const char *rest; (rest = mentions_next(text, &guid)) != NULL; text = rest) {
        uint64_t node_guid = mentions_node(fabric, guid), own = 0;
        struct plain_name name = links_node_name(fabric, node_guid);
        bool is_nameless = text_to_number(name.text, UINT64_MAX, &own) == 0 && own == node_guid;
        int length = (int)(rest - text);
        if (is_nameless || strncmp(rest, " (", 2) == 0) {
            snprintf(named.text + used, sizeof(named.text) - used, "%.*s", length, text);
        } else {
            snprintf(named.text + used, sizeof(named.text) - used, "%.*s (%s)", length, text,
                     name.text);
        }
        used += strlen(named.text + used);
    }
    snprintf(named.text + used, sizeof(named.text) - used, "%s", text);
    text_make_plain(named.text);
    return named;
}

#include "view/discretion.h"

#include "fabric/alarms.h"
#include "fabric/events.h"

#define MARK "P_Key 0x"

/* Where the first key begins that is not the default one, which every host has; or NULL. */
static char *find_key(const char *text)
{
    for (char *at; (at = strstr(text, MARK)) != NULL; text = at + 1) {
        if (strncmp(at, MARK "7fff", strlen(MARK "7fff")) != 0) {
            return at + strlen("P_Key ");
        }
    }
    return NULL;
}

static void cut(char *text)
{
    char *end = find_key(text);
    memset(end, '.', strnlen(end, 3));
    end[strnlen(end, 3)] = '\0';
}

static void cut_rows(struct table **table, size_t text_offset)
{
    struct table *rows = table_share(*table);
    TABLE_FOREACH (char, row, rows) {
        if (find_key(row + text_offset) != NULL) {
            cut((char *)table_edit(table, row_at.key) + text_offset);
        }
    }
    table_free(rows);
}

void discretion_apply(struct fabric *state, json_t *status)
{
    cut_rows(&state->events, offsetof(struct fabric_event, text));
    cut_rows(&state->alarms, offsetof(struct fabric_alarm, text));
    json_t *alarms = json_deep_copy(json_object_get(status, "alarms")), *alarm;
    size_t index;
    json_array_foreach (alarms, index, alarm) {
        struct error text;
        error_format(&text, "%s", json_text_at(alarm, "text"));
        if (find_key(text.text) != NULL) {
            cut(text.text);
            json_object_set_new(alarm, "text", json_of_plain(text.text));
        }
    }
    json_object_set_new(status, "alarms", alarms);
}

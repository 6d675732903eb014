#include "fabric/events.h"

#include <stdio.h>

#include "base/text.h"

static void make_room(struct fabric *fabric, uint64_t number)
{
    const struct fabric_event *due = table_get(fabric->events, number);
    if (due != NULL && strcmp(due->kind, FABRIC_EVENT_MASTER) == 0) {
        if (table_count(fabric->events) < FABRIC_MAX_EVENTS + FABRIC_OLD_MASTER_EVENTS) {
            return;
        }
        TABLE_FOREACH (struct fabric_event, event, fabric->events) {
            number = MIN(number, event->number);
        }
    }
    table_remove(&fabric->events, number);
}

const struct fabric_event *fabric_add_event(struct fabric *fabric, uint64_t time_s,
                                            const char *kind, uint64_t guid, const char *format,
                                            ...)
{
    struct fabric_event *event = row_new(sizeof(*event));
    event->number = ++fabric_edit_orders(fabric)->n_events;
    event->time_s = time_s;
    event->guid = guid;
    snprintf(event->kind, sizeof(event->kind), "%s", kind);
    TEXT_FORMAT(event->text, format);
    text_make_plain(event->text);
    make_room(fabric, event->number - FABRIC_MAX_EVENTS);
    return table_put(&fabric->events, event->number, event);
}

#include "fabric/events.h"

#include <stdio.h>

#include "base/text.h"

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
    table_remove(&fabric->events, event->number - FABRIC_MAX_EVENTS);
    return table_put(&fabric->events, event->number, event);
}

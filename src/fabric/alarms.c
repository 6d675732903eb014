#include "fabric/alarms.h"

#include <stdio.h>

#include "base/rng.h"
#include "base/text.h"
#include "fabric/events.h"

/* Enough to show what is wrong, and few enough to read. */
enum { MAX_ALARMS = 1000 };

static uint64_t alarm_id(const char *kind, uint64_t guid)
{
    for (; *kind != '\0'; kind++) {
        guid = rng_mix(guid) + (uint8_t)*kind;
    }
    return guid;
}

void fabric_raise_alarm(struct fabric *fabric, uint64_t time_s, const char *kind, uint64_t guid,
                        const char *format, ...)
{
    struct fabric_alarm *alarm = row_new(sizeof(*alarm));
    alarm->id = alarm_id(kind, guid);
    const struct fabric_alarm *old = table_get(fabric->alarms, alarm->id);
    alarm->guid = guid;
    alarm->since_s = old != NULL ? old->since_s : time_s;
    snprintf(alarm->kind, sizeof(alarm->kind), "%s", kind);
    TEXT_FORMAT(alarm->text, format);
    text_make_plain(alarm->text);
    /* Those about single devices must not crowd out one about the whole fabric. */
    if (old != NULL ? row_equal(old, alarm)
                    : guid != 0 && table_count(fabric->alarms) >= MAX_ALARMS) {
        row_free(alarm);
        return;
    }
    if (old == NULL) {
        fabric_add_event(fabric, time_s, "alarm", guid, "%s", alarm->text);
    }
    table_put(&fabric->alarms, alarm->id, alarm);
}

const struct fabric_alarm *fabric_alarm(const struct fabric *fabric, const char *kind,
                                        uint64_t guid)
{
    return fabric->alarms != NULL ? table_get(fabric->alarms, alarm_id(kind, guid)) : NULL;
}

bool fabric_has_alarm(const struct fabric *fabric, const char *kind, uint64_t guid)
{
    return fabric_alarm(fabric, kind, guid) != NULL;
}

void fabric_clear_alarm(struct fabric *fabric, const char *kind, uint64_t guid)
{
    table_remove(&fabric->alarms, alarm_id(kind, guid));
}

#include "fabric/control.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/rng.h"
#include "base/text.h"
#include "fabric/events.h"

/* Enough to show what is wrong, and few enough to read. */
enum { MAX_ALARMS = 1000 };

struct fabric_secrets *fabric_edit_secrets(struct fabric *fabric)
{
    struct fabric_secrets *secrets = table_edit(&fabric->secrets, 0);
    if (secrets == NULL) {
        secrets = table_put(&fabric->secrets, 0, row_new(sizeof(*secrets)));
        secrets->sm_key = FABRIC_DEFAULT_SM_KEY;
    }
    return secrets;
}

uint64_t fabric_sm_key(const struct fabric *fabric)
{
    const struct fabric_secrets *secrets = table_get(fabric->secrets, 0);
    return secrets != NULL ? secrets->sm_key : FABRIC_DEFAULT_SM_KEY;
}

void fabric_add_old_key(struct fabric *fabric, uint64_t m_key)
{
    if (m_key != 0) {
        struct fabric_old_key *row = table_put(&fabric->old_keys, m_key, row_new(sizeof(*row)));
        row->m_key = m_key;
    }
}

unsigned fabric_rule(const struct fabric *fabric, uint64_t node_guid, unsigned number)
{
    const struct fabric_port_rule *rule =
        table_get(fabric->port_rules, fabric_port_key(node_guid, number));
    return rule != NULL ? rule->state : 0;
}

void fabric_set_rule(struct fabric *fabric, uint64_t node_guid, unsigned number, unsigned state)
{
    uint64_t id = fabric_port_key(node_guid, number);
    if (state == 0) {
        table_remove(&fabric->port_rules, id);
        return;
    }
    struct fabric_port_rule *rule = table_put(&fabric->port_rules, id, row_new(sizeof(*rule)));
    rule->id = id;
    rule->node_guid = node_guid;
    rule->number = (uint8_t)number;
    rule->state = (uint8_t)state;
}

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
    va_list args;
    va_start(args, format);
    vsnprintf(alarm->text, sizeof(alarm->text), format, args);
    va_end(args);
    text_make_plain(alarm->text);
    if (old != NULL ? row_equal(old, alarm) : table_count(fabric->alarms) >= MAX_ALARMS) {
        row_free(alarm);
        return;
    }
    if (old == NULL) {
        fabric_add_event(fabric, time_s, "alarm", guid, "%s", alarm->text);
    }
    table_put(&fabric->alarms, alarm->id, alarm);
}

bool fabric_has_alarm(const struct fabric *fabric, const char *kind, uint64_t guid)
{
    return fabric->alarms != NULL && table_get(fabric->alarms, alarm_id(kind, guid)) != NULL;
}

void fabric_clear_alarm(struct fabric *fabric, const char *kind, uint64_t guid)
{
    table_remove(&fabric->alarms, alarm_id(kind, guid));
}

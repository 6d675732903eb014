#include "sm/rivals.h"

#include "base/log.h"
#include "fabric/alarms.h"
#include "fabric/events.h"
#include "fabric/guard.h"
#include "fabric/keys.h"
#include "fabric/managers.h"

#define ALARM_STRANGER "foreign_sm_key"

void rivals_forget(struct rivals *rivals, uint64_t port_guid)
{
    for (size_t i = 0; i < rivals->count; i++) {
        if (rivals->all[i].info.guid == port_guid) {
            rivals->all[i] = rivals->all[--rivals->count];
            return;
        }
    }
}

static unsigned kind_of(const struct rival *rival, const struct fabric *fabric)
{
    if (rival->is_member || table_get(fabric->members, rival->info.guid) != NULL) {
        return RIVAL_MEMBER;
    }
    return !fabric_allows_manager(fabric, rival->info.guid) ? RIVAL_INTRUDER
           : rival->info.sm_key == fabric_sm_key(fabric)    ? RIVAL_FOREIGN
                                                            : RIVAL_STRANGER;
}

/* A master matters more than any other, and hosts cannot crowd out those who may be one. */
static unsigned weight(const struct rival *rival, const struct fabric *fabric)
{
    return 2 * (kind_of(rival, fabric) != RIVAL_INTRUDER) + (rival->info.state == MAD_SM_MASTER);
}

void rivals_note(struct rivals *rivals, const struct fabric *fabric, uint64_t port_guid,
                 uint16_t lid, const struct mad_sm_info *info, const struct request *request)
{
    rivals_forget(rivals, port_guid);
    if (info->guid != port_guid) {
        return;
    }
    for (size_t i = 0; rivals->count == RIVALS_MAX; i++) {
        if (i == RIVALS_MAX) {
            return;
        }
        if (weight(&rivals->all[i], fabric) < weight(&(struct rival){.info = *info}, fabric)) {
            rivals_forget(rivals, rivals->all[i].info.guid);
        }
    }
    struct rival *rival = &rivals->all[rivals->count++];
    *rival = (struct rival){*info,
                            lid,
                            request->m_key,
                            table_get(fabric->members, port_guid) != NULL,
                            {.hops = request->path->hops}};
    memcpy(rival->path.exits, request->path->exits, sizeof(rival->path.exits));
    if (request->exit != 0) {
        rival->path.exits[++rival->path.hops] = request->exit;
    }
}

bool rivals_outranks(const struct mad_sm_info *a, const struct mad_sm_info *b)
{
    return a->priority != b->priority ? a->priority > b->priority : a->guid < b->guid;
}

const struct rival *rivals_find(const struct rivals *rivals, uint64_t port_guid)
{
    for (size_t i = 0; i < rivals->count; i++) {
        if (rivals->all[i].info.guid == port_guid) {
            return &rivals->all[i];
        }
    }
    return NULL;
}

const struct rival *rivals_best(const struct rivals *rivals, const struct fabric *fabric,
                                unsigned kinds, unsigned state)
{
    const struct rival *best = NULL;
    for (const struct rival *rival = rivals->all; rival < rivals->all + rivals->count; rival++) {
        if (kind_of(rival, fabric) & kinds && rival->info.state == state &&
            (best == NULL || rivals_outranks(&rival->info, &best->info))) {
            best = rival;
        }
    }
    return best;
}

void rivals_record(const struct rivals *rivals, struct fabric *fabric, uint64_t time_s)
{
    struct table *old = fabric->managers;
    fabric->managers = NULL;
    for (const struct rival *rival = rivals->all; rival < rivals->all + rivals->count; rival++) {
        uint64_t guid = rival->info.guid;
        if (kind_of(rival, fabric) == RIVAL_MEMBER) {
            continue;
        }
        struct fabric_manager *row = table_add(&fabric->managers, guid, sizeof(*row));
        row->priority = rival->info.priority;
        row->state = rival->info.state;
        row->has_our_key = rival->info.sm_key == fabric_sm_key(fabric);
        if (!row_equal(row, table_get(old, guid))) {
            fabric_add_event(fabric, time_s, "manager", guid,
                             "the foreign manager at " GUID_FMT " is %s, with priority %u", guid,
                             mad_sm_state_name(row->state), row->priority);
        }
        if (kind_of(rival, fabric) == RIVAL_STRANGER) {
            fabric_raise_alarm(fabric, time_s, ALARM_STRANGER, guid,
                               "the manager at " GUID_FMT
                               " has another SM_Key, or hides it because we lack its M_Key",
                               guid);
        }
    }
    TABLE_FOREACH (struct fabric_manager, was, old) {
        const struct fabric_manager *is = table_get(fabric->managers, was->guid);
        if (is == NULL || is->has_our_key || !fabric_allows_manager(fabric, is->guid)) {
            fabric_clear_alarm(fabric, ALARM_STRANGER, was->guid);
        }
    }
    table_free(old);
}

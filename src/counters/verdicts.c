#include "counters/verdicts.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "counters/leeway.h"
#include "fabric/alarms.h"
#include "fabric/events.h"

enum {
    MIN_BURSTS = 3, /* Somebody may have brushed against a sound cable. */
    MAX_DOUBLINGS = 7,
    MAX_SPELL_S = 7 * 24 * 3600,
    REMEMBERED_S = 30 * 24 * 3600,
    /* Hosts can make up their own counters, so theirs leave room for cables between switches. */
    MAX_HOST_VERDICTS = 250,
    MAX_VERDICTS = 500,
};

#define CABLE_FMT "the cable from " GUID_FMT " port %u to " GUID_FMT " port %u"
#define CABLE_ARGS(cable) (cable).guid, (cable).port, (cable).peer_guid, (cable).peer_port

struct review {
    struct fabric *fabric;
    const struct readings *readings;
    struct fabric_cable_settings settings;
    uint64_t now_s;
    size_t n_drained, n_failing;
};

bool verdicts_condemn(const struct fabric *fabric, const struct trouble *trouble, uint64_t now_s,
                      struct fabric_verdict *verdict)
{
    struct fabric_cable_settings limits = fabric_cable_settings(fabric);
    for (unsigned whole_day = 0; whole_day <= 1; whole_day++) {
        struct cable_tally tally = trouble_tally(trouble, now_s, whole_day);
        if ((tally.errors >= (whole_day ? limits.errors_day : limits.errors_10min) &&
             tally.bursts >= MIN_BURSTS) ||
            tally.drops >= (whole_day ? limits.drops_day : limits.drops_10min)) {
            verdict->errors = tally.errors;
            verdict->drops = tally.drops;
            verdict->took_a_day = whole_day;
            return true;
        }
    }
    return false;
}

struct error verdicts_describe_evidence(const struct fabric_verdict *verdict)
{
    struct error errors = {""}, drops = {""}, text;
    if (verdict->errors > 0) {
        error_format(&errors, "%" PRIu64 " error%s", verdict->errors, &"s"[verdict->errors == 1]);
    }
    if (verdict->drops > 0) {
        error_format(&drops, "%" PRIu64 " drop%s", verdict->drops, &"s"[verdict->drops == 1]);
    }
    error_format(&text, "%s%s%s within %s", errors.text,
                 verdict->errors > 0 && verdict->drops > 0 ? " and " : "", drops.text,
                 verdict->took_a_day ? "a day" : "10 minutes");
    return text;
}

const char *verdicts_describe_action(const struct fabric_verdict *verdict)
{
    static const char *const texts[FABRIC_ACTIONS] = {
        [FABRIC_CLEARED] = "back in service",
        [FABRIC_DRAINED] = "drained",
        [FABRIC_LEADS_TO_HOST] = "left in service: it leads to a host",
        [FABRIC_REPORT_ONLY] = "left in service: cable_action is report",
        [FABRIC_IN_SHADOW] = "left in service: the cluster is in shadow mode",
        [FABRIC_OVER_BUDGET] = "left in service: cable_drain_limit is reached",
        [FABRIC_LAST_WAY] = "left in service: it is the last way to a switch",
        [FABRIC_WOULD_OVERLOAD] = "left in service: the others would be overloaded",
        [FABRIC_DRAINED_BY_OPERATOR] = "drained by an operator",
        [FABRIC_KEPT_BY_OPERATOR] = "left in service: an operator has undrained it",
        [FABRIC_HAS_NO_LINK] = "out of service: it has no link",
    };
    return verdict->action < FABRIC_ACTIONS ? texts[verdict->action] : "left in service";
}

uint64_t verdicts_return_s(const struct fabric *fabric, const struct readings *readings,
                           const struct fabric_verdict *verdict)
{
    const struct trouble *trouble = readings_trouble(readings, fabric, verdict->cable);
    uint64_t spell_s = UINT64_C(60) * fabric_cable_settings(fabric).clean_minutes
                       << MIN(MAX(verdict->times, 1) - 1, MAX_DOUBLINGS);
    return MAX(verdict->since_s, trouble != NULL ? trouble->last_s : 0) + MIN(spell_s, MAX_SPELL_S);
}

/* One switch can have several, so the alarm is keyed by the cable. */
static struct fabric_alarm *make_alarm(const struct fabric_verdict *verdict, const char *action)
{
    struct fabric_alarm *alarm = row_new(sizeof(*alarm));
    alarm->id = verdict->id;
    alarm->guid = verdict->cable.guid;
    alarm->since_s = verdict->since_s;
    snprintf(alarm->kind, sizeof(alarm->kind), ALARM_CABLE_FAILING);
    snprintf(alarm->text, sizeof(alarm->text), CABLE_FMT " had %.70s, and is %s",
             CABLE_ARGS(verdict->cable), verdicts_describe_evidence(verdict).text, action);
    return alarm;
}

static void update_alarm(struct fabric *fabric, const struct fabric_verdict *verdict)
{
    struct fabric_alarm *alarm = make_alarm(verdict, verdicts_describe_action(verdict));
    if (row_equal(alarm, table_get(fabric->alarms, alarm->id))) {
        row_free(alarm);
        return;
    }
    table_put(&fabric->alarms, alarm->id, alarm);
}

/* Ends the verdict's alarm, and its own drain. */
static void lift(struct fabric *fabric, const struct fabric_verdict *verdict)
{
    if (verdict->action == FABRIC_DRAINED) {
        table_remove(&fabric->drains, verdict->id);
    }
    table_remove(&fabric->alarms, verdict->id);
}

static struct fabric_verdict *edit_verdict(struct fabric *fabric, struct fabric_cable cable)
{
    uint64_t id = fabric_cable_key(cable);
    const struct fabric_verdict *old = table_get(fabric->verdicts, id);
    if (fabric_verdict(fabric, cable) != NULL) {
        return table_edit(&fabric->verdicts, id);
    }
    if (old != NULL) {
        lift(fabric, old);
    }
    struct fabric_verdict *verdict = table_add(&fabric->verdicts, id, sizeof(*verdict));
    /* Field by field, since rows are compared with their padding. */
    verdict->cable.guid = cable.guid;
    verdict->cable.port = cable.port;
    verdict->cable.peer_guid = cable.peer_guid;
    verdict->cable.peer_port = cable.peer_port;
    return verdict;
}

static struct fabric_verdict *clear(struct fabric *fabric, struct fabric_cable cable,
                                    uint64_t now_s)
{
    struct fabric_verdict *verdict = edit_verdict(fabric, cable);
    lift(fabric, verdict);
    verdict->action = FABRIC_CLEARED;
    verdict->cleared_s = MAX(now_s, verdict->cleared_s + 1);
    return verdict;
}

void verdicts_mend(struct fabric *fabric, struct fabric_cable cable, uint64_t now_s)
{
    clear(fabric, cable, now_s)->times = 0;
}

/* The port at the cable's first end, if the cable is in the fabric. */
static const struct fabric_port *linked_port(const struct fabric *fabric, struct fabric_cable cable)
{
    const struct fabric_port *port = fabric_port(fabric, cable.guid, cable.port);
    return port != NULL && fabric_cable_equal(fabric_cable_at(port), cable) &&
                   fabric_peer(fabric, port) != NULL
               ? port
               : NULL;
}

static bool is_recabled(const struct fabric *fabric, struct fabric_cable cable)
{
    const struct fabric_port *ends[] = {fabric_port(fabric, cable.guid, cable.port),
                                        fabric_port(fabric, cable.peer_guid, cable.peer_port)};
    bool found = false;
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        found |= ends[i] != NULL && ends[i]->peer_guid != 0 &&
                 !fabric_cable_equal(fabric_cable_at(ends[i]), cable);
    }
    return found;
}

static bool is_switch(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_node *node = fabric_node(fabric, guid);
    return node != NULL && fabric_is_switch(node);
}

static bool is_trunk(const struct fabric *fabric, struct fabric_cable cable)
{
    return is_switch(fabric, cable.guid) && is_switch(fabric, cable.peer_guid);
}

static bool was_read_since(const struct review *review, uint64_t guid, unsigned port,
                           uint64_t time_s)
{
    const struct port_reading *reading = readings_port(review->readings, guid, port);
    return reading != NULL ? reading->read_s >= time_s : !is_switch(review->fabric, guid);
}

/* Silence is no sign of health, so both ends must have been read after the spell. */
static bool has_served_its_time(const struct review *review, const struct fabric_verdict *verdict)
{
    struct fabric_cable cable = verdict->cable;
    uint64_t return_s = verdicts_return_s(review->fabric, review->readings, verdict);
    return linked_port(review->fabric, cable) != NULL &&
           was_read_since(review, cable.guid, cable.port, return_s) &&
           was_read_since(review, cable.peer_guid, cable.peer_port, return_s);
}

static enum fabric_action choose_action(const struct review *review,
                                        const struct fabric_verdict *verdict)
{
    const struct fabric *fabric = review->fabric;
    const struct fabric_port *port = linked_port(fabric, verdict->cable);
    bool has_drain = fabric_cable_drain(fabric, verdict->cable) != NULL;
    if (verdict->action == FABRIC_DRAINED && has_drain) {
        return review->settings.only_reports ? FABRIC_REPORT_ONLY : FABRIC_DRAINED;
    }
    if (has_drain) {
        return FABRIC_DRAINED_BY_OPERATOR;
    }
    if (verdict->action == FABRIC_DRAINED || verdict->action == FABRIC_DRAINED_BY_OPERATOR ||
        verdict->action == FABRIC_KEPT_BY_OPERATOR) {
        return FABRIC_KEPT_BY_OPERATOR;
    }
    if (port == NULL) {
        return verdict->action != FABRIC_CLEARED ? verdict->action : FABRIC_HAS_NO_LINK;
    }
    return !is_trunk(fabric, verdict->cable)              ? FABRIC_LEADS_TO_HOST
           : fabric_orders(fabric)->mode == FABRIC_SHADOW ? FABRIC_IN_SHADOW
           : review->settings.only_reports                ? FABRIC_REPORT_ONLY
           : review->n_drained >= review->settings.drain_limit ||
                   table_count(fabric->drains) >= FABRIC_MAX_DRAINS
               ? FABRIC_OVER_BUDGET
           : !leeway_has_other_way(fabric, port)              ? FABRIC_LAST_WAY
           : !leeway_has_room(fabric, review->readings, port) ? FABRIC_WOULD_OVERLOAD
                                                              : FABRIC_DRAINED;
}

static void act(struct review *review, uint64_t id)
{
    struct fabric *fabric = review->fabric;
    const struct fabric_verdict *old = table_get(fabric->verdicts, id);
    enum fabric_action action = choose_action(review, old);
    if (action == old->action) {
        update_alarm(fabric, old); /* A restored backup has no alarms. */
        return;
    }
    lift(fabric, old);
    review->n_drained += (action == FABRIC_DRAINED) - (old->action == FABRIC_DRAINED);
    struct fabric_verdict *verdict = table_edit(&fabric->verdicts, id);
    verdict->action = action;
    if (action == FABRIC_DRAINED) {
        fabric_add_drain(fabric, verdict->cable.guid, verdict->cable.port, review->now_s);
    }
    update_alarm(fabric, verdict);
    fabric_add_event(fabric, review->now_s, "verdict", verdict->cable.guid, "%s",
                     ((const struct fabric_alarm *)table_get(fabric->alarms, id))->text);
}

static void review_old(struct review *review, const struct fabric_verdict *verdict)
{
    struct fabric *fabric = review->fabric;
    bool is_failing = verdict->action != FABRIC_CLEARED;
    const char *outcome = NULL;
    if (is_recabled(fabric, verdict->cable) ||
        (!is_failing && review->now_s > verdict->cleared_s + REMEMBERED_S)) {
        lift(fabric, verdict);
        table_remove(&fabric->verdicts, verdict->id);
        outcome = "has been replaced by another";
    } else if (is_failing && has_served_its_time(review, verdict)) {
        clear(fabric, verdict->cable, review->now_s);
        outcome = "has had a clean spell, and counts as sound again";
    }
    if (is_failing && outcome != NULL) {
        fabric_add_event(fabric, review->now_s, "verdict", verdict->cable.guid, CABLE_FMT " %s",
                         CABLE_ARGS(verdict->cable), outcome);
    }
}

/* A cable that fails, by an old verdict or a new one. */
struct suspect {
    struct fabric_verdict verdict;
    bool is_new;
};

static int worst_first(const void *a, const void *b)
{
    const struct fabric_verdict *x = a, *y = b;
    return x->drops != y->drops     ? order_of(y->drops, x->drops)
           : x->errors != y->errors ? order_of(y->errors, x->errors)
                                    : order_of(x->id, y->id);
}

static bool condemn(struct review *review, const struct fabric_verdict *found)
{
    if (review->n_failing >=
        (is_trunk(review->fabric, found->cable) ? MAX_VERDICTS : MAX_HOST_VERDICTS)) {
        return false;
    }
    struct fabric_verdict *verdict = edit_verdict(review->fabric, found->cable);
    verdict->since_s = review->now_s;
    verdict->errors = found->errors;
    verdict->drops = found->drops;
    verdict->took_a_day = found->took_a_day;
    verdict->times += verdict->times < UINT8_MAX;
    review->n_failing++;
    return true;
}

void verdicts_review(struct fabric *fabric, const struct readings *readings, uint64_t now_s)
{
    struct review review = {fabric, readings, fabric_cable_settings(fabric), now_s, 0, 0};
    struct table *before = table_share(fabric->verdicts);
    TABLE_FOREACH (struct fabric_verdict, verdict, before) {
        review_old(&review, verdict);
    }
    table_free(before);
    review.n_drained = fabric_count_verdicts(fabric).drained;
    review.n_failing = fabric_count_verdicts(fabric).failing;

    struct suspect *suspects = NULL;
    size_t count = 0, capacity = 0;
    TABLE_FOREACH (struct fabric_verdict, verdict, fabric->verdicts) {
        if (verdict->action != FABRIC_CLEARED) {
            ARRAY_APPEND(suspects, count, capacity, (struct suspect){*verdict, false});
        }
    }
    TABLE_FOREACH (struct trouble, trouble, readings->troubles) {
        struct fabric_verdict found = {.id = trouble_at.key, .cable = trouble_cable(trouble)};
        const struct fabric_verdict *old = fabric_verdict(fabric, found.cable);
        if ((old == NULL || old->action == FABRIC_CLEARED) && !is_recabled(fabric, found.cable) &&
            verdicts_condemn(fabric, readings_trouble(readings, fabric, found.cable), now_s,
                             &found)) {
            ARRAY_APPEND(suspects, count, capacity, (struct suspect){found, true});
        }
    }
    sort_array(suspects, count, sizeof(*suspects), worst_first);
    for (size_t i = 0; i < count; i++) {
        if (!suspects[i].is_new || condemn(&review, &suspects[i].verdict)) {
            act(&review, suspects[i].verdict.id);
        }
    }
    free(suspects);
}

struct table *verdicts_unstored_alarms(const struct fabric *fabric, const struct readings *readings,
                                       uint64_t now_s)
{
    struct table *alarms = NULL;
    TABLE_FOREACH (struct trouble, trouble, fabric_format(fabric) < 2 ? readings->troubles : NULL) {
        struct fabric_verdict found = {
            .id = trouble_at.key, .cable = trouble_cable(trouble), .since_s = trouble->began_s};
        if (table_count(alarms) < MAX_VERDICTS && !is_recabled(fabric, found.cable) &&
            now_s < verdicts_return_s(fabric, readings, &found) &&
            verdicts_condemn(fabric, trouble, now_s, &found)) {
            table_put(&alarms, found.id,
                      make_alarm(&found, fabric_cable_drain(fabric, found.cable) != NULL
                                             ? "drained by an operator"
                                             : "left in service: verdicts need stored format 2"));
        }
    }
    return alarms;
}

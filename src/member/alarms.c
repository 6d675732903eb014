/*
 * The alarms in a member's status: the replicated ones, and what it sees of itself and the others.
 * Nothing records when one of the latter began, so each member looks for them twice a second.
 */
#include "fabric/alarms.h"
#include "base/json.h"
#include "counters/verdicts.h"
#include "fabric/port_rules.h"
#include "member/state.h"

enum {
    LOOK_MS = 500,
    TELL_REFUSALS_MS = 2000,
    REFUSALS_STALE_MS = 10000,
};

static uint64_t wall_s(const struct member *self)
{
    return self->io.runtime->wall_s(self->io.runtime->ctx);
}

/* Takes the reference to 'text'. */
static void add_alarm(json_t *alarms, const char *kind, uint64_t guid, uint64_t since_s,
                      json_t *text)
{
    json_array_append_new(alarms,
                          json_pack("{s:s, s:o, s:o, s:I}", "kind", kind, "text", text, "guid",
                                    json_of_guid(guid), "since", (json_int_t)since_s));
}

static void add_member_alarms(json_t *alarms, const struct member *self, int member)
{
    struct report report = gossip_report(self, member);
    const char *name = member_name(self, member);
    uint64_t guid = report.info.guid, index = digests_differ_at(self, member);
    if (report.degraded) {
        add_alarm(alarms, "degraded_master", 0, 0,
                  json_sprintf("%s is a degraded master: what it decides is provisional", name));
    }
    if (report.stall.text[0] != '\0') {
        add_alarm(alarms, "stalled", guid, 0, json_sprintf("on %s, %s", name, report.stall.text));
    }
    if (report.disk_full) {
        add_alarm(alarms, "disk_full", guid, 0,
                  json_sprintf("the disk of %s is full; it carries on when there is room", name));
    }
    if (report.rejoining && member_peers(self)->all[member].role == PEER_VOTER) {
        add_alarm(alarms, "rebuilding", guid, 0,
                  json_sprintf("%s has lost its log, and does not vote until it has copied the "
                               "leader's",
                               name));
    }
    if (report.damage_note[0] != '\0') {
        add_alarm(alarms, "damaged_files", guid, 0,
                  json_sprintf("%s has set files aside in %s", name, report.damage_note));
    }
    if (index != 0) {
        add_alarm(alarms, "replicas_differ", guid, 0,
                  json_sprintf("the replicas of %s and %s differ at index %" PRIu64,
                               member_name(self, member_self(self)), name, index));
    }
    if (report.has_stale_peers) {
        add_alarm(alarms, "stale_peers", guid, 0,
                  json_sprintf("%s was started with peers that are no longer the cluster's "
                               "members: update its settings, and restart it when it suits",
                               name));
    }
}

/* Those whose "since" is yet to be filled in. */
static json_t *unstamped_alarms(const struct member *self)
{
    json_t *alarms = json_array();
    TABLE_FOREACH (struct fabric_port_rule, rule, self->view.port_rules) {
        if (rule->state == FABRIC_RULE_QUARANTINED) {
            add_alarm(alarms, "flapping_link", rule->node_guid, rule->until_s - rule->length_s,
                      json_sprintf("the link at " GUID_FMT
                                   " port %u keeps dropping, and is in quarantine",
                                   rule->node_guid, rule->number));
        }
    }
    for (int i = 0; i < member_peers(self)->count; i++) {
        add_member_alarms(alarms, self, i);
    }
    if (sm_status(self->sm).is_locked_out) {
        add_alarm(alarms, "locked_out", self->config.port_guid, 0,
                  json_string("this member's own port does not answer, or rejects our M_Key"));
    }
    return alarms;
}

static json_t *unreplicated_alarms(const struct member *self)
{
    json_t *alarms = unstamped_alarms(self), *alarm, *old;
    size_t i, j;
    json_array_foreach (alarms, i, alarm) {
        if (json_integer_at(alarm, "since") != 0) {
            continue;
        }
        json_object_set_new(alarm, "since", json_integer((json_int_t)wall_s(self)));
        json_array_foreach (self->watch.alarms, j, old) {
            if (json_equal(json_object_get(old, "kind"), json_object_get(alarm, "kind")) &&
                json_equal(json_object_get(old, "guid"), json_object_get(alarm, "guid"))) {
                json_object_set(alarm, "since", json_object_get(old, "since"));
            }
        }
    }
    return alarms;
}

static void add_rows(json_t *alarms, const struct table *rows)
{
    TABLE_FOREACH (struct fabric_alarm, alarm, rows) {
        add_alarm(alarms, alarm->kind, alarm->guid, alarm->since_s, json_of_plain(alarm->text));
    }
}

json_t *alarms_list(const struct member *self)
{
    /* The status leaves the loop, so it shares nothing with what we keep. */
    json_t *own = unreplicated_alarms(self), *alarms = json_deep_copy(own);
    json_decref(own);
    add_rows(alarms, self->view.alarms);
    struct table *cables =
        verdicts_unstored_alarms(&self->view, polling_readings(self->polling), wall_s(self));
    add_rows(alarms, cables);
    table_free(cables);
    if (member_now_us(self) < self->watch.refusals_until_us) {
        JSON_FOREACH (alarm, self->watch.refusals, "alarms") {
            add_alarm(alarms, "ipoib_refused", json_guid_at(alarm, "guid"),
                      json_integer_at(alarm, "since"), json_of_plain(json_text_at(alarm, "text")));
        }
    }
    return alarms;
}

void alarms_hear_refusals(struct member *self, int member, json_t *message)
{
    (void)member;
    json_decref(self->watch.refusals);
    self->watch.refusals = json_incref(message);
    self->watch.refusals_until_us = member_now_us(self) + REFUSALS_STALE_MS * US_PER_MS;
}

static void tell_refusals(struct member *self, uint64_t now_us)
{
    struct sa_refused_group groups[SA_MAX_REFUSED_GROUPS];
    size_t count = sa_refused_groups(self->sa, groups);
    if (count == 0 && !self->watch.has_refusals) {
        return;
    }
    json_t *alarms = json_array();
    for (const struct sa_refused_group *it = groups; it < groups + count; it++) {
        struct error text, others = {" keeps"};
        if (it->n_ports > 1) {
            error_format(&others, " and %zu more keep", it->n_ports - 1);
        }
        error_format(&text, "port " GUID_FMT "%s being refused the IPoIB group of P_Key 0x%04x: %s",
                     it->port_guid, others.text, it->pkey, it->reason);
        add_alarm(alarms, "ipoib_refused", it->port_guid,
                  wall_s(self) - (now_us - it->since_us) / US_PER_S, json_of_plain(text.text));
    }
    self->watch.has_refusals = count > 0;
    json_t *message = json_pack("{s:s, s:o}", "type", "refusals", "alarms", alarms);
    for (int i = 0; i < member_peers(self)->count; i++) {
        if (i == member_self(self)) {
            alarms_hear_refusals(self, i, message);
        } else if (member_is_listed(self, i)) {
            gossip_tell(self, i, json_incref(message));
        }
    }
    json_decref(message);
}

void alarms_step(struct member *self)
{
    uint64_t now_us = member_now_us(self);
    if (now_us >= self->watch.look_us) {
        json_t *alarms = unreplicated_alarms(self);
        json_decref(self->watch.alarms);
        self->watch.alarms = alarms;
        self->watch.look_us = now_us + LOOK_MS * US_PER_MS;
    }
    if (now_us >= self->watch.tell_us) {
        tell_refusals(self, now_us);
        self->watch.tell_us = now_us + TELL_REFUSALS_MS * US_PER_MS;
    }
}

void alarms_close(struct member *self)
{
    json_decref(self->watch.alarms);
    json_decref(self->watch.refusals);
}

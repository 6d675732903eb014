/* Members report on themselves, so that any of them can show the whole cluster. Unknown messages
 * and fields are ignored, which lets releases differ. */
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "member/state.h"
#include "store/schema.h"

enum {
    /* A report that differs only in how far we have applied the log waits this long. */
    PROGRESS_MS = 50,
    MAX_READ_BACKS = 4096,
};

static void hear(struct member *self, int member, json_t *message);

static void tell_all(struct member *self, json_t *message)
{
    for (int i = 0; i < member_peers(self)->count; i++) {
        if (i == member_self(self)) {
            hear(self, i, message);
        } else if (member_is_listed(self, i)) {
            gossip_tell(self, i, json_incref(message));
        }
    }
    json_decref(message);
}

void gossip_ask_read_back(struct member *self, uint64_t guid)
{
    tell_all(self, json_pack("{s:s, s:I}", "type", "read_back", "guid", (json_int_t)guid));
}

static void hear_read_back(struct member *self, int member, json_t *message)
{
    (void)member;
    if (table_count(self->read_backs) < MAX_READ_BACKS) {
        table_mark(&self->read_backs, json_integer_at(message, "guid"));
    }
}

static json_t *health_json(const struct report *report)
{
    json_t *digests = json_array();
    for (size_t i = 0; i < STORE_DIGESTS; i++) {
        json_array_append_new(digests, json_pack("[I, I]", (json_int_t)report->digests[i].index,
                                                 (json_int_t)report->digests[i].value));
    }
    json_t *health = json_pack(
        "{s:b, s:b, s:b, s:b, s:b, s:b, s:s, s:s, s:o}", "met_rival", report->met_rival,
        "found_unlocked", report->found_unlocked, "joining", report->joining, "rejoining",
        report->rejoining, "disk_full", report->disk_full, "stale_peers", report->has_stale_peers,
        "damage", report->damage_note, "stall", report->stall.text, "digests", digests);
    json_object_update_new(health, json_pack("{s:s, s:s, s:I, s:I}", "http", report->http, "api",
                                             report->api, "lacked_quorum_ms",
                                             (json_int_t)report->lacked_quorum_ms, "stood_in_ms",
                                             (json_int_t)report->stood_in_ms));
    return health;
}

static void hear_text(char *text, size_t size, const json_t *message, const char *key)
{
    snprintf(text, size, "%s", json_text_at(message, key));
    text_make_plain(text);
}

static void hear_health(struct report *report, const json_t *health)
{
    report->joining = json_true_at(health, "joining");
    report->rejoining = json_true_at(health, "rejoining");
    report->disk_full = json_true_at(health, "disk_full");
    report->has_stale_peers = json_true_at(health, "stale_peers");
    report->lacked_quorum_ms = json_integer_at(health, "lacked_quorum_ms");
    report->stood_in_ms = json_integer_at(health, "stood_in_ms");
    hear_text(report->damage_note, sizeof(report->damage_note), health, "damage");
    hear_text(report->stall.text, sizeof(report->stall.text), health, "stall");
    hear_text(report->http, sizeof(report->http), health, "http");
    hear_text(report->api, sizeof(report->api), health, "api");
    for (size_t i = 0; i < STORE_DIGESTS; i++) {
        const json_t *digest = json_array_get(json_object_get(health, "digests"), i);
        report->digests[i] = (struct store_digest){json_integer_value(json_array_get(digest, 0)),
                                                   json_integer_value(json_array_get(digest, 1))};
    }
}

/* The log does not reach a member that it has removed, so the leader tells it. */
static void dismiss(struct member *self, int outsider)
{
    struct cluster_state state = cluster_state(self->cluster);
    if (state.leading && state.members_settled) {
        gossip_tell(self, outsider,
                    json_pack("{s:s, s:I}", "type", "removed", "term", (json_int_t)state.term));
    }
}

/* One that has no log is about to be added, perhaps under the name of one that was removed. */
static void hear_removal(struct member *self, int leader, json_t *message)
{
    struct cluster_state state = cluster_state(self->cluster);
    uint64_t term = json_integer_at(message, "term");
    if (!self->removed && !state.joining && term >= state.term) {
        log_warn("member", "%s says that we have been removed from the cluster",
                 member_name(self, leader));
        self->removed = true;
    }
}

static bool has_yielded(const struct report *report)
{
    return report->was_degraded && !report->degraded;
}

/* As a split heals, a degraded master writes beside ours for a moment. It may have cleared the
 * PortStateChange that would have shown us the way to its side. */
static void doubt_every_switch(struct member *self)
{
    const struct fabric_master *master = fabric_master(&self->view);
    if (self->role == ROLE_LEADER && master != NULL && master->term == self->term &&
        !master->needs_full_read) {
        TABLE_FOREACH (struct fabric_routes, routes, self->view.routes) {
            table_mark(&self->read_backs, routes->guid);
        }
    }
}

static void hear_report(struct member *self, int member, json_t *message)
{
    json_int_t guid;
    json_int_t applied;
    int state;
    int priority;
    int link_up;
    if (json_unpack(message, "{s:I, s:i, s:i, s:b, s:I}", "guid", &guid, "state", &state,
                    "priority", &priority, "link_up", &link_up, "applied", &applied) < 0 ||
        guid == 0) {
        return;
    }
    if (!member_is_listed(self, member)) {
        dismiss(self, member);
        return;
    }
    bool was_full = self->reports[member].disk_full;
    bool had_yielded = has_yielded(&self->reports[member]);
    bool is_news = gossip_report(self, member).heard_us == 0;
    self->reports[member] = (struct report){
        .heard_us = member_now_us(self),
        .info = {.guid = guid, .state = state, .priority = priority},
        .link_up = link_up,
        .applied_index = applied,
        .degraded = json_true_at(message, "degraded"),
        .was_degraded = json_true_at(message, "was_degraded"),
        .met_rival = json_true_at(json_object_get(message, "health"), "met_rival"),
        .found_unlocked = json_true_at(json_object_get(message, "health"), "found_unlocked"),
        .has_backup = json_true_at(message, "has_backup"),
        .n_nodes = json_integer_at(message, "nodes"),
        .format = (int)json_integer_at(message, "format"),
    };
    hear_text(self->reports[member].version, sizeof(self->reports[member].version), message,
              "version");
    hear_health(&self->reports[member], json_object_get(message, "health"));
    if (self->reports[member].disk_full != was_full) {
        log_warn("member", "the disk of %s %s", member_name(self, member),
                 was_full ? "has room again" : "is full");
    }
    if (has_yielded(&self->reports[member]) && !had_yielded) {
        doubt_every_switch(self);
    }
    digests_compare(self);
    sm_set_member(self->sm, member_name(self, member), guid);
    if (is_news) {
        self->reports[member_self(self)].heard_us = 0; /* So that it hears of us at once. */
    }
}

static void hear(struct member *self, int member, json_t *message)
{
    static const struct {
        const char *type;
        void (*hear)(struct member *self, int member, json_t *message);
    } kinds[] = {
        {"report", hear_report},          {"read_back", hear_read_back},
        {"sa_write", standby_hear_write}, {"stray", standby_hear_stray},
        {"removed", hear_removal},        {"refusals", alarms_hear_refusals},
    };
    const char *type = json_text_at(message, "type");
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (strcmp(type, kinds[i].type) == 0) {
            kinds[i].hear(self, member, message);
        }
    }
}

void member_hear(struct member *self, int member, const uint8_t *bytes, size_t size,
                 struct buffer *body)
{
    json_t *message = json_loadb((const char *)bytes, size, 0, NULL);
    if (json_object_get(message, "rpc") != NULL) {
        rpc_hear(self, member, message, body);
    } else if (json_object_get(message, "readings") != NULL) {
        polling_hear(self->polling, member, message, body);
    } else {
        hear(self, member, message);
    }
    json_decref(message);
}

uint64_t gossip_step(struct member *self)
{
    const struct report *sent = &self->reports[member_self(self)];
    struct report now = gossip_report(self, member_self(self));
    uint64_t wait_ms =
        now.applied_index != sent->applied_index || now.digests[0].index != sent->digests[0].index
            ? PROGRESS_MS
            : REPORT_MS;
    bool is_news = now.info.state != sent->info.state || now.link_up != sent->link_up ||
                   now.joining != sent->joining || now.disk_full != sent->disk_full;
    if (member_peers(self)->count == 1 && !is_news) {
        return NEVER;
    }
    if (sent->heard_us != 0 && !is_news && now.heard_us < sent->heard_us + wait_ms * US_PER_MS) {
        return sent->heard_us + wait_ms * US_PER_MS;
    }
    tell_all(self,
             json_pack("{s:s, s:s, s:i, s:b, s:b, s:b, s:I, s:I, s:i, s:i, s:b, s:I, s:o}", "type",
                       "report", "version", now.version, "format", now.format, "degraded",
                       now.degraded, "was_degraded", now.was_degraded, "has_backup", now.has_backup,
                       "nodes", (json_int_t)now.n_nodes, "guid", (json_int_t)now.info.guid, "state",
                       now.info.state, "priority", now.info.priority, "link_up", now.link_up,
                       "applied", (json_int_t)now.applied_index, "health", health_json(&now)));
    return now.heard_us + REPORT_MS * US_PER_MS;
}

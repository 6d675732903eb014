/* Members report on themselves, so that any of them can show the whole cluster. Unknown messages
 * and fields are ignored, which lets releases differ. */
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/node_state.h"
#include "store/schema.h"

enum {
    REPORT_MS = 500,
    /* A report that differs only in how far we have applied the log waits this long. */
    PROGRESS_MS = 50,
    STALE_MS = 1500,
    LATELY_MS = 3000,
    MAX_READ_BACKS = 4096,
};

static void hear(struct node *node, int member, json_t *message);

void gossip_tell(struct node *node, int member, json_t *message)
{
    if (member == node_self(node)) {
        hear(node, member, message);
    } else {
        char *text = json_dumps(message, JSON_COMPACT);
        node->io.tell(node->io.ctx, member, text, strlen(text));
        free(text);
    }
    json_decref(message);
}

static void tell_all(struct node *node, json_t *message)
{
    for (int i = 0; i < node_peers(node)->count; i++) {
        if (node_is_member(node, i)) {
            gossip_tell(node, i, json_incref(message));
        }
    }
    json_decref(message);
}

void gossip_ask_read_back(struct node *node, uint64_t guid)
{
    tell_all(node, json_pack("{s:s, s:I}", "type", "read_back", "guid", (json_int_t)guid));
}

static void hear_read_back(struct node *node, int member, json_t *message)
{
    (void)member;
    if (table_count(node->read_backs) < MAX_READ_BACKS) {
        table_put(&node->read_backs, json_integer_value(json_object_get(message, "guid")),
                  row_new(0));
    }
}

static json_t *health_json(const struct report *report)
{
    json_t *digests = json_array();
    for (size_t i = 0; i < STORE_DIGESTS; i++) {
        json_array_append_new(digests, json_pack("[I, I]", (json_int_t)report->digests[i].index,
                                                 (json_int_t)report->digests[i].value));
    }
    return json_pack("{s:b, s:b, s:b, s:b, s:s, s:o}", "joining", report->joining, "rejoining",
                     report->rejoining, "disk_full", report->disk_full, "stale_peers",
                     report->has_stale_peers, "damage", report->damage_note, "digests", digests);
}

static void hear_health(struct report *report, const json_t *health)
{
    const char *note = json_string_value(json_object_get(health, "damage"));
    report->joining = json_is_true(json_object_get(health, "joining"));
    report->rejoining = json_is_true(json_object_get(health, "rejoining"));
    report->disk_full = json_is_true(json_object_get(health, "disk_full"));
    report->has_stale_peers = json_is_true(json_object_get(health, "stale_peers"));
    snprintf(report->damage_note, sizeof(report->damage_note), "%s", note != NULL ? note : "");
    text_make_plain(report->damage_note);
    for (size_t i = 0; i < STORE_DIGESTS; i++) {
        const json_t *digest = json_array_get(json_object_get(health, "digests"), i);
        report->digests[i] = (struct store_digest){json_integer_value(json_array_get(digest, 0)),
                                                   json_integer_value(json_array_get(digest, 1))};
    }
}

static void hear_report(struct node *node, int member, json_t *message)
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
    if (!node_is_member(node, member)) {
        members_dismiss(node, member);
        return;
    }
    bool was_full = node->reports[member].disk_full;
    bool is_news = gossip_report(node, member).heard_us == 0;
    node->reports[member] = (struct report){
        .heard_us = node_now_us(node),
        .info = {.guid = guid, .state = state, .priority = priority},
        .link_up = link_up,
        .applied_index = applied,
        .degraded = json_is_true(json_object_get(message, "degraded")),
        .was_degraded = json_is_true(json_object_get(message, "was_degraded")),
        .has_backup = json_is_true(json_object_get(message, "has_backup")),
        .n_nodes = json_integer_value(json_object_get(message, "nodes")),
        .format = (int)json_integer_value(json_object_get(message, "format")),
    };
    const char *version = json_string_value(json_object_get(message, "version"));
    snprintf(node->reports[member].version, sizeof(node->reports[member].version), "%s",
             version != NULL ? version : "");
    text_make_plain(node->reports[member].version);
    hear_health(&node->reports[member], json_object_get(message, "health"));
    if (node->reports[member].disk_full != was_full) {
        log_warn("node", "the disk of %s %s", node_name(node, member),
                 was_full ? "has room again" : "is full");
    }
    digests_compare(node);
    sm_set_member(node->sm, node_name(node, member), guid);
    if (is_news) {
        node->reports[node_self(node)].heard_us = 0; /* So that it hears of us at once. */
    }
}

static void hear(struct node *node, int member, json_t *message)
{
    static const struct {
        const char *type;
        void (*hear)(struct node *node, int member, json_t *message);
    } kinds[] = {
        {"report", hear_report},
        {"read_back", hear_read_back},
        {"part", parcel_hear_part},
        {"receipt", parcel_hear_receipt},
        {"call_inquiry", calls_hear_inquiry},
        {"call_lost", calls_hear_loss},
        {"merged", merge_hear_done},
        {"handover", handover_hear_request},
        {"handover_refused", handover_hear_refusal},
        {"member", members_hear_request},
        {"member_outcome", members_hear_outcome},
        {"removed", members_hear_removal},
    };
    const char *type = json_string_value(json_object_get(message, "type"));
    for (size_t i = 0; type != NULL && i < ARRAY_SIZE(kinds); i++) {
        if (strcmp(type, kinds[i].type) == 0) {
            kinds[i].hear(node, member, message);
        }
    }
}

void node_hear(struct node *node, int member, const uint8_t *bytes, size_t size)
{
    json_t *message = json_loadb((const char *)bytes, size, 0, NULL);
    hear(node, member, message);
    json_decref(message);
}

struct report gossip_report(const struct node *node, int member)
{
    uint64_t now_us = node_now_us(node);
    if (member == node_self(node)) {
        struct sm_status status = sm_status(node->sm);
        struct cluster_state cluster = cluster_state(node->cluster);
        struct report own = {
            .heard_us = now_us,
            .info = status.info,
            .link_up = status.link_up,
            .degraded = status.degraded && status.stage == SM_MASTER,
            .was_degraded =
                node->degraded_us != 0 && now_us < node->degraded_us + LATELY_MS * US_PER_MS,
            .has_backup = node->config.restore != NULL,
            .n_nodes = table_count(node->view.nodes),
            .format = STORE_FORMAT,
            .version = QSM_VERSION,
            .applied_index = store_version(node->store)->index,
            .joining = cluster.joining,
            .rejoining = cluster.rejoining,
            .disk_full = cluster.disk_full || store_is_full(node->store),
            .has_stale_peers = !cluster.joining && peers_list_is_stale(node_peers(node)),
        };
        snprintf(own.damage_note, sizeof(own.damage_note), "%s", node->damage_note);
        memcpy(own.digests, store_digests(node->store), sizeof(own.digests));
        return own;
    }
    const struct report *report = &node->reports[member];
    return now_us - report->heard_us < STALE_MS * US_PER_MS && node_is_member(node, member)
               ? *report
               : (struct report){0};
}

bool gossip_is_fit(const struct node *node, int member)
{
    struct report report = gossip_report(node, member);
    return node_peers(node)->all[member].role == PEER_VOTER && report.heard_us != 0 &&
           !report.joining && !report.disk_full;
}

unsigned gossip_common_format(const struct node *node)
{
    int format = STORE_FORMAT;
    for (int i = 0; i < node_peers(node)->count; i++) {
        struct report report = gossip_report(node, i);
        format = node_is_member(node, i) ? MIN(format, report.format) : format;
    }
    return MAX(format, 0);
}

int gossip_master(const struct node *node)
{
    int leader = cluster_state(node->cluster).leader;
    int master = CLUSTER_NOBODY;
    for (int i = 0; i < node_peers(node)->count; i++) {
        if (gossip_report(node, i).info.state == MAD_SM_MASTER &&
            (master == CLUSTER_NOBODY || i == leader)) {
            master = i;
        }
    }
    return master;
}

uint64_t gossip_step(struct node *node)
{
    int self = node_self(node);
    const struct report *sent = &node->reports[self];
    struct report now = gossip_report(node, self);
    uint64_t wait_ms = now.applied_index != sent->applied_index ? PROGRESS_MS : REPORT_MS;
    bool is_news = now.info.state != sent->info.state || now.link_up != sent->link_up ||
                   now.joining != sent->joining || now.disk_full != sent->disk_full;
    if (node_peers(node)->count == 1 && !is_news) {
        return NEVER;
    }
    if (sent->heard_us != 0 && !is_news && now.heard_us < sent->heard_us + wait_ms * US_PER_MS) {
        return sent->heard_us + wait_ms * US_PER_MS;
    }
    tell_all(node,
             json_pack("{s:s, s:s, s:i, s:b, s:b, s:b, s:I, s:I, s:i, s:i, s:b, s:I, s:o}", "type",
                       "report", "version", now.version, "format", now.format, "degraded",
                       now.degraded, "was_degraded", now.was_degraded, "has_backup", now.has_backup,
                       "nodes", (json_int_t)now.n_nodes, "guid", (json_int_t)now.info.guid, "state",
                       now.info.state, "priority", now.info.priority, "link_up", now.link_up,
                       "applied", (json_int_t)now.applied_index, "health", health_json(&now)));
    return now.heard_us + REPORT_MS * US_PER_MS;
}

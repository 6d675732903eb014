/* Members report on themselves, so that any of them can show the whole cluster. Unknown messages
 * and fields are ignored, which lets releases differ. */
#include <stdio.h>
#include <stdlib.h>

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
    if (member == node->config.cluster.self) {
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
    for (int i = 0; i < node->config.cluster.n_members; i++) {
        gossip_tell(node, i, json_incref(message));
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
    bool is_news = gossip_report(node, member).heard_us == 0;
    node->reports[member] = (struct report){
        .heard_us = node_now_us(node),
        .info = {.guid = guid, .state = state, .priority = priority},
        .link_up = link_up,
        .applied_index = applied,
        .degraded = json_is_true(json_object_get(message, "degraded")),
        .was_degraded = json_is_true(json_object_get(message, "was_degraded")),
        .n_nodes = json_integer_value(json_object_get(message, "nodes")),
        .format = (int)json_integer_value(json_object_get(message, "format")),
    };
    const char *version = json_string_value(json_object_get(message, "version"));
    snprintf(node->reports[member].version, sizeof(node->reports[member].version), "%s",
             version != NULL ? version : "");
    text_make_plain(node->reports[member].version);
    sm_set_member(node->sm, node_name(node, member), guid);
    if (is_news) {
        node->reports[node->config.cluster.self].heard_us = 0; /* So that it hears of us at once. */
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
        {"merged", merge_hear_done},
        {"handover", handover_hear_request},
        {"handover_refused", handover_hear_refusal},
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
    if (member == node->config.cluster.self) {
        struct sm_status status = sm_status(node->sm);
        return (struct report){
            .heard_us = now_us,
            .info = status.info,
            .link_up = status.link_up,
            .degraded = status.degraded && status.stage == SM_MASTER,
            .was_degraded =
                node->degraded_us != 0 && now_us < node->degraded_us + LATELY_MS * US_PER_MS,
            .n_nodes = table_count(node->view.nodes),
            .format = STORE_FORMAT,
            .version = QSM_VERSION,
            .applied_index = store_version(node->store)->index,
        };
    }
    const struct report *report = &node->reports[member];
    return now_us - report->heard_us < STALE_MS * US_PER_MS ? *report : (struct report){0};
}

unsigned gossip_common_format(const struct node *node)
{
    int format = STORE_FORMAT;
    for (int i = 0; i < node->config.cluster.n_members; i++) {
        struct report report = gossip_report(node, i);
        format = MIN(format, report.format);
    }
    return MAX(format, 0);
}

int gossip_master(const struct node *node)
{
    int leader = cluster_state(node->cluster).leader;
    int master = CLUSTER_NOBODY;
    for (int i = 0; i < node->config.cluster.n_members; i++) {
        if (gossip_report(node, i).info.state == MAD_SM_MASTER &&
            (master == CLUSTER_NOBODY || i == leader)) {
            master = i;
        }
    }
    return master;
}

uint64_t gossip_step(struct node *node)
{
    int self = node->config.cluster.self;
    const struct report *sent = &node->reports[self];
    struct report now = gossip_report(node, self);
    uint64_t wait_ms = now.applied_index != sent->applied_index ? PROGRESS_MS : REPORT_MS;
    if (node->config.cluster.n_members == 1) {
        return NEVER;
    }
    if (sent->heard_us != 0 && now.info.state == sent->info.state && now.link_up == sent->link_up &&
        now.heard_us < sent->heard_us + wait_ms * US_PER_MS) {
        return sent->heard_us + wait_ms * US_PER_MS;
    }
    tell_all(node, json_pack("{s:s, s:s, s:i, s:b, s:b, s:I, s:I, s:i, s:i, s:b, s:I}", "type",
                             "report", "version", now.version, "format", now.format, "degraded",
                             now.degraded, "was_degraded", now.was_degraded, "nodes",
                             (json_int_t)now.n_nodes, "guid", (json_int_t)now.info.guid, "state",
                             now.info.state, "priority", now.info.priority, "link_up", now.link_up,
                             "applied", (json_int_t)now.applied_index));
    return now.heard_us + REPORT_MS * US_PER_MS;
}

/* What is known of each member just now, by gossip.c, and how it is told something. */
#include <stdio.h>
#include <stdlib.h>

#include "member/state.h"
#include "store/schema.h"

enum {
    STALE_MS = 1500,
    LATELY_MS = 3000,
};

/* For how long we have lacked a quorum, or did until lately. Otherwise zero. */
static uint64_t lacked_quorum_ms(const struct member *self)
{
    const struct quorum *quorum = &self->quorum;
    uint64_t now_us = member_now_us(self);
    bool is_lately = now_us < quorum->regained_us + member_patience_us(self, LATELY_MS, 4);
    return (quorum->lost_s != 0 && quorum->seen_us != 0 ? now_us - quorum->seen_us
            : is_lately                                 ? quorum->lacked_us
                                                        : 0) /
           US_PER_MS;
}

struct report gossip_report(const struct member *self, int member)
{
    uint64_t now_us = member_now_us(self);
    if (member == member_self(self)) {
        struct sm_status status = sm_status(self->sm);
        struct cluster_state cluster = cluster_state(self->cluster);
        struct report own = {
            .heard_us = now_us,
            .info = status.info,
            .link_up = status.link_up,
            .degraded = status.degraded && status.stage == SM_MASTER,
            .was_degraded = self->degraded_us != 0 &&
                            now_us < self->degraded_us + member_patience_us(self, LATELY_MS, 4),
            .met_rival = self->met_rival,
            .found_unlocked = self->found_unlocked,
            .has_backup = self->config.restore != NULL,
            .n_nodes = table_count(self->view.nodes),
            .format = STORE_FORMAT,
            .version = QSM_VERSION,
            .lacked_quorum_ms = lacked_quorum_ms(self),
            .stood_in_ms = self->quorum.stood_in_ms,
            .applied_index = store_version(self->store)->index,
            .joining = cluster.joining,
            .rejoining = cluster.rejoining,
            .disk_full = cluster.disk_full || store_is_full(self->store),
            .stall = self->stalls.text,
            .has_stale_peers = !cluster.joining && peers_list_is_stale(member_peers(self)),
        };
        snprintf(own.damage_note, sizeof(own.damage_note), "%s", self->damage_note);
        snprintf(own.http, sizeof(own.http), "%s", self->config.http ? self->config.http : "");
        snprintf(own.api, sizeof(own.api), "%s", self->config.api ? self->config.api : "");
        memcpy(own.digests, store_digests(self->store), sizeof(own.digests));
        return own;
    }
    const struct report *report = &self->reports[member];
    uint64_t stale_us = MAX(STALE_MS * US_PER_MS,
                            REPORT_MS * US_PER_MS + cluster_timers(self->cluster).election_us);
    return now_us - report->heard_us < stale_us && member_is_listed(self, member)
               ? *report
               : (struct report){0};
}

bool gossip_is_fit(const struct member *self, int member)
{
    struct report report = gossip_report(self, member);
    return member_peers(self)->all[member].role == PEER_VOTER && report.heard_us != 0 &&
           !report.joining && !report.disk_full;
}

unsigned gossip_common_format(const struct member *self)
{
    int format = STORE_FORMAT;
    for (int i = 0; i < member_peers(self)->count; i++) {
        struct report report = gossip_report(self, i);
        format = member_is_listed(self, i) ? MIN(format, report.format) : format;
    }
    return MAX(format, 0);
}

int gossip_master(const struct member *self)
{
    int leader = cluster_state(self->cluster).leader;
    int master = CLUSTER_NOBODY;
    for (int i = 0; i < member_peers(self)->count; i++) {
        if (gossip_report(self, i).info.state == MAD_SM_MASTER &&
            (master == CLUSTER_NOBODY || i == leader)) {
            master = i;
        }
    }
    return master;
}

void gossip_tell(struct member *self, int member, json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT);
    self->io.tell(self->io.ctx, member, text, strlen(text), NULL);
    free(text);
    json_decref(message);
}

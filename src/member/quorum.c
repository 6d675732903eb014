/*
 * What a member remembers of a time without a quorum. Nothing can be committed during one, so the
 * members report it, and the next master records it.
 */
#include "member/state.h"

/* By then, a member that runs has connected to one that has started. */
enum { REDIALLED_MS = 600 };

void quorum_step(struct member *self)
{
    struct quorum *quorum = &self->quorum;
    const struct fabric_master *master = fabric_master(&self->view);
    uint64_t now_us = member_now_us(self);
    if (cluster_state(self->cluster).established) {
        if (quorum->lost_s != 0 && quorum->seen_us != 0) {
            quorum->lacked_us = now_us - quorum->seen_us;
            quorum->regained_us = now_us;
        }
        quorum->first_us = quorum->seen_us == 0 ? now_us : quorum->first_us;
        quorum->seen_us = now_us;
        quorum->lost_s = 0;
    } else if (quorum->lost_s == 0) {
        quorum->lost_s = self->io.runtime->wall_s(self->io.runtime->ctx);
        quorum->stood_in_ms = 0;
    } else if (quorum->stood_in_ms == 0 && self->role == ROLE_ALONE && master != NULL &&
               master != fabric_master(&self->fork) && master->finished) {
        quorum->stood_in_ms = MAX(fabric_takeover_ms(master), 1);
    }
}

uint64_t quorum_informed_us(const struct member *self)
{
    bool lacks_report = false;
    if (cluster_state(self->cluster).heard_us != 0 || fabric_master(&self->view) == NULL) {
        return 0;
    }
    for (int i = 0; i < member_peers(self)->count; i++) {
        lacks_report |=
            member_peers(self)->all[i].role == PEER_VOTER && gossip_report(self, i).heard_us == 0;
    }
    return lacks_report ? self->quorum.first_us + REDIALLED_MS * US_PER_MS : 0;
}

struct sm_interregnum quorum_interregnum(const struct member *self)
{
    struct sm_interregnum found = {0};
    for (int i = 0; i < member_peers(self)->count; i++) {
        struct report report = gossip_report(self, i);
        /* A member that was cut off earlier has lacked it for longer than the cluster. */
        if (report.lacked_quorum_ms != 0 &&
            (found.length_ms == 0 || report.lacked_quorum_ms < found.length_ms)) {
            found.length_ms = report.lacked_quorum_ms;
        }
        if (report.lacked_quorum_ms != 0 && report.stood_in_ms != 0 &&
            (found.takeover_ms == 0 || report.stood_in_ms < found.takeover_ms)) {
            found.takeover_ms = report.stood_in_ms;
            snprintf(found.degraded_master, sizeof(found.degraded_master), "%s",
                     member_name(self, i));
        }
    }
    return found;
}

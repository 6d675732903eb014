/*
 * Compares our replica with the others'. Each member reports its newest digests (store/store.h)
 * with what it says of itself anyway, so this writes nothing and sends nothing.
 */
#include "base/log.h"
#include "member/state.h"

enum { PATIENCE_MS = 2000 };

static const struct store_digest *find(const struct report *report, uint64_t index)
{
    for (size_t i = 0; i < STORE_DIGESTS && index != 0; i++) {
        if (report->digests[i].index == index) {
            return &report->digests[i];
        }
    }
    return NULL;
}

/* Where releases differ, so may their faults, and none is rebuilt on the word of another. */
static bool is_comparable(const struct report *own, const struct report *other)
{
    return other->heard_us != 0 && strcmp(own->version, other->version) == 0;
}

static uint64_t differs_at(const struct report *own, const struct report *other)
{
    for (size_t i = 0; i < STORE_DIGESTS && is_comparable(own, other); i++) {
        const struct store_digest *theirs = find(other, own->digests[i].index);
        if (theirs != NULL) {
            return theirs->value != own->digests[i].value ? theirs->index : 0;
        }
    }
    return 0;
}

uint64_t digests_differ_at(const struct member *self, int member)
{
    struct report own = gossip_report(self, member_self(self)), other = gossip_report(self, member);
    return differs_at(&own, &other);
}

/* Whether a majority holds that digest, and could carry on without us. */
static bool has_majority(const struct member *self, const struct report *own,
                         const struct store_digest *digest)
{
    int count = 0;
    for (int i = 0; i < member_peers(self)->count; i++) {
        struct report report = gossip_report(self, i);
        const struct store_digest *theirs = find(&report, digest->index);
        count += theirs != NULL && theirs->value == digest->value && is_comparable(own, &report) &&
                 gossip_is_fit(self, i);
    }
    return count > peers_count(member_peers(self), PEER_VOTER) / 2;
}

uint64_t digests_patience_us(const struct member *self)
{
    return self->stuck_us != 0 ? self->stuck_us + member_patience_us(self, PATIENCE_MS, 2) : NEVER;
}

/* Whether a majority has applied the entry that our replica refuses, so that the fault is ours. */
static bool is_left_behind(const struct member *self, const struct report *own)
{
    int count = 0;
    for (int i = 0; i < member_peers(self)->count && self->stuck_us != 0; i++) {
        struct report report = gossip_report(self, i);
        count += report.applied_index > own->applied_index && is_comparable(own, &report) &&
                 gossip_is_fit(self, i);
    }
    return count > peers_count(member_peers(self), PEER_VOTER) / 2;
}

void digests_compare(struct member *self)
{
    struct report own = gossip_report(self, member_self(self));
    unsigned differing = 0;
    self->odd_index = self->may_rebuild && is_left_behind(self, &own) ? own.applied_index : 0;
    for (int i = 0; i < member_peers(self)->count; i++) {
        struct report other = gossip_report(self, i);
        uint64_t index = differs_at(&own, &other);
        if (index == 0) {
            continue;
        }
        differing |= 1U << i;
        if (!(self->differing >> i & 1)) {
            log_error("member", "our replica differs from that of %s at index %" PRIu64,
                      member_name(self, i), index);
        }
        if (self->may_rebuild && has_majority(self, &own, find(&other, index))) {
            self->odd_index = index;
        }
    }
    self->differing = differing;
    if (self->odd_index != 0 && cluster_state(self->cluster).leader != member_self(self)) {
        error_format(&self->oddity, "its replica differs from the majority's at index %" PRIu64,
                     self->odd_index);
    }
}

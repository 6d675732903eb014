#include "member/rebuild.h"

#include "member/state.h"
#include "store/schema.h"

enum { MAX_SET_ASIDE = 16 };

/* Whether there is another member to copy a log from, as far as a new start will know. */
static bool has_peers(const struct peers *peers, const struct member_identity *identity)
{
    bool lists_others = false;
    for (int i = 0; i < peers->count; i++) {
        lists_others |= i != peers->self && peers->all[i].listed[0] != '\0';
    }
    return lists_others && !identity->is_alone;
}

void rebuild_step(struct member *self, const struct set_aside *set_aside,
                  struct member_identity *identity)
{
    const struct peers *peers = member_peers(self);
    struct cluster_state state = member_cluster_state(self);
    identity->cluster_id = peers->cluster_id;
    identity->format = MAX(identity->format, schema_format(member_state(self)));
    identity->is_removed = member_is_removed(self);
    if (state.leader != CLUSTER_NOBODY && state.members_settled && !state.joining) {
        identity->is_alone =
            peers_count(peers, PEER_VOTER) == 1 && peers->all[peers->self].role == PEER_VOTER;
    }
    /* If a fresh copy differs too, a third will not help. */
    member_set_recovery(self, set_aside->description.text,
                        has_peers(peers, identity) && !set_aside->has_everything);
}

bool rebuild_can_mend(const struct peers *peers, const struct member_identity *identity,
                      const struct set_aside *set_aside, enum member_damage damage,
                      struct error *cause)
{
    struct error plain = *cause;
    if (damage & MEMBER_DAMAGED_LOG && !has_peers(peers, identity)) {
        error_format(cause,
                     "%.300s. No other member is known to hold a copy, so the files are left as "
                     "they are: restore a backup into an empty data directory",
                     plain.text);
        return false;
    }
    /* Damage that every rebuild meets again would otherwise fill the disk with folders. */
    if (set_aside->count >= MAX_SET_ASIDE) {
        error_format(cause,
                     "%.300s. This member has been rebuilt %d times: check its disk, and delete "
                     "the damaged-* folders in its data directory",
                     plain.text, set_aside->count);
        return false;
    }
    return true;
}

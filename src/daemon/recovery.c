/*
 * What the daemon does about its own files: notes in the data directory what must outlive the log,
 * and decides whether damage can be mended. A damaged database is built again from our own log, and
 * a damaged log is copied from the other members. Nothing is deleted for either.
 */
#include <errno.h>

#include "base/log.h"
#include "daemon/daemon_state.h"
#include "store/schema.h"

enum { RETRY_MS = 5000, LOOK_MS = 1000, MAX_SET_ASIDE = 16 };

static struct data_dir_identity current_identity(const struct daemon *daemon)
{
    struct cluster_state state = member_cluster_state(daemon->member);
    bool is_known = state.leader != CLUSTER_NOBODY && state.members_settled && !state.joining;
    return (struct data_dir_identity){
        .cluster_id = daemon->peers.cluster_id,
        .format = MAX(daemon->recovery.noted.format, schema_format(member_state(daemon->member))),
        .is_alone = is_known ? peers_count(&daemon->peers, PEER_VOTER) == 1 &&
                                   daemon->peers.all[daemon->peers.self].role == PEER_VOTER
                             : daemon->recovery.noted.is_alone,
        .is_removed = member_is_removed(daemon->member),
    };
}

static void write_identity(void *arg)
{
    struct daemon *daemon = arg;
    daemon->recovery.rc = data_dir_write_identity(&daemon->dir, &daemon->recovery.noted);
}

static void identity_written(void *arg)
{
    struct daemon *daemon = arg;
    daemon->recovery.is_writing = false;
    daemon->recovery.retry_us = daemon_now_us(daemon) + RETRY_MS * US_PER_MS;
}

static uint64_t note_identity(struct daemon *daemon)
{
    struct recovery *recovery = &daemon->recovery;
    struct data_dir_identity now = current_identity(daemon);
    if (recovery->is_writing) {
        return NEVER;
    }
    if (now.cluster_id != recovery->noted.cluster_id || now.is_alone != recovery->noted.is_alone ||
        now.is_removed != recovery->noted.is_removed || now.format != recovery->noted.format ||
        (recovery->rc < 0 && daemon_now_us(daemon) >= recovery->retry_us)) {
        recovery->noted = now;
        recovery->is_writing = true;
        runtime_offload(&daemon->loop.runtime, write_identity, identity_written, daemon);
        return NEVER;
    }
    return recovery->rc < 0 ? recovery->retry_us : NEVER;
}

/* Whether there is another member to copy a log from, as far as a new start will know. */
static bool has_peers(const struct daemon *daemon)
{
    bool lists_others = false;
    for (int i = 0; i < daemon->peers.count; i++) {
        lists_others |= i != daemon->peers.self && daemon->peers.all[i].listed[0] != '\0';
    }
    return lists_others && !daemon->recovery.noted.is_alone;
}

uint64_t recovery_step(struct daemon *daemon)
{
    struct recovery *recovery = &daemon->recovery;
    uint64_t identity_us = note_identity(daemon);
    if (daemon_now_us(daemon) >= recovery->look_us) {
        bool found = data_dir_find_set_aside(&daemon->dir, &recovery->set_aside);
        recovery->look_us = found ? daemon_now_us(daemon) + LOOK_MS * US_PER_MS : NEVER;
    }
    /* If a fresh copy differs too, a third will not help. */
    member_set_recovery(daemon->member, recovery->set_aside.description.text,
                        has_peers(daemon) && !recovery->set_aside.has_everything);
    return MIN(identity_us, recovery->look_us);
}

bool recovery_plan(struct daemon *daemon, enum member_damage damage, struct error *cause)
{
    struct error plain = *cause;
    struct data_dir_set_aside earlier;
    if (damage == MEMBER_INTACT) {
        return false;
    }
    if (damage & MEMBER_DAMAGED_LOG && !has_peers(daemon)) {
        error_format(cause,
                     "%.300s. No other member is known to hold a copy, so the files are left as "
                     "they are: restore a backup into an empty data directory",
                     plain.text);
        daemon->needs_operator = true;
        return false;
    }
    /* Damage that every rebuild meets again would otherwise fill the disk with folders. */
    if (data_dir_find_set_aside(&daemon->dir, &earlier) && earlier.count >= MAX_SET_ASIDE) {
        error_format(cause,
                     "%.300s. This member has been rebuilt %d times: check its disk, and delete "
                     "the damaged-* folders in its data directory",
                     plain.text, earlier.count);
        daemon->needs_operator = true;
        return false;
    }
    daemon->recovery.damage = damage;
    daemon->recovery.cause = *cause;
    return true;
}

int recovery_set_aside(struct daemon *daemon, struct error *error)
{
    const struct recovery *recovery = &daemon->recovery;
    log_error("daemon", "rebuilding this member: %s", recovery->cause.text);
    /* The ID is what keeps members that have all lost their logs from forming a new cluster. */
    struct data_dir_identity identity = recovery->noted;
    identity.cluster_id = daemon->peers.cluster_id;
    int rc = data_dir_write_identity(&daemon->dir, &identity);
    if (rc < 0) {
        return error_set(error, rc, "cannot write to the data directory %s: %s", daemon->dir.path,
                         strerror(-rc));
    }
    return data_dir_set_aside(&daemon->dir, recovery->damage & MEMBER_DAMAGED_LOG,
                              recovery->damage & MEMBER_DAMAGED_DATABASE, recovery->cause.text,
                              error);
}

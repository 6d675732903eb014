/* Does the I/O for member/rebuild.h: keeps the identity, and sets damaged files aside. */

#include "base/log.h"
#include "daemon/daemon_state.h"

enum { RETRY_MS = 5000, LOOK_MS = 1000 };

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

static uint64_t note_identity(struct daemon *daemon, struct member_identity now)
{
    struct recovery *recovery = &daemon->recovery;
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

uint64_t recovery_step(struct daemon *daemon)
{
    struct recovery *recovery = &daemon->recovery;
    struct member_identity identity = recovery->noted;
    if (daemon_now_us(daemon) >= recovery->look_us) {
        bool found = data_dir_find_set_aside(&daemon->dir, &recovery->set_aside);
        recovery->look_us = found ? daemon_now_us(daemon) + LOOK_MS * US_PER_MS : NEVER;
    }
    rebuild_step(daemon->member, &recovery->set_aside, &identity);
    uint64_t identity_us = note_identity(daemon, identity);
    return MIN(identity_us, recovery->look_us);
}

bool recovery_plan(struct daemon *daemon, enum member_damage damage, struct error *cause)
{
    struct set_aside earlier;
    if (damage == MEMBER_INTACT) {
        return false;
    }
    data_dir_find_set_aside(&daemon->dir, &earlier);
    if (!rebuild_can_mend(&daemon->peers, &daemon->recovery.noted, &earlier, damage, cause)) {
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
    struct member_identity identity = recovery->noted;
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

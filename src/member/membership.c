/*
 * Changes the members on request. Asking twice does no harm, so a change of leader in between does
 * none.
 */
#include "base/log.h"
#include "member/state.h"

enum {
    GIVE_WAY_MS = 500,
    /* By then a member that hears no leader has lowered its priority, however slow the site. */
    FAREWELL_MS = 10000,
};

static int try_change(struct member *self, struct command_run *run)
{
    const char *text = command_text(run, "member"), *verb = strchr(run->command->name, ' ') + 1;
    struct peer peer;
    if (strcmp(verb, "remove") == 0) {
        /* It is no longer listed once the change has begun. */
        if (!run->is_repeat && member_find(self, text) == CLUSTER_NOBODY) {
            return error_set(&run->error, -ENOENT, "no member is called \"%.64s\"", text);
        }
        return cluster_remove(self->cluster, text, &run->error);
    }
    if (peers_parse_one(text, &peer, &run->error) < 0) {
        return -EINVAL;
    }
    return (strcmp(verb, "add") == 0 ? cluster_add : cluster_move)(self->cluster, &peer,
                                                                   &run->error);
}

int membership_order(void *ctx, struct command_run *run)
{
    struct member *self = ctx;
    int rc = try_change(self, run);
    run->is_repeat = true;
    if (rc == -EINPROGRESS) {
        self->give_way_until_us = member_now_us(self) + GIVE_WAY_MS * US_PER_MS;
    } else if (rc == 0) {
        log_info("member", "%s has given \"%s %s\"", run->caller.name, run->command->name,
                 command_text(run, "member"));
    }
    return rc == -EINPROGRESS ? -EAGAIN : rc;
}

/* The manager keeps each member's port a full member of the default partition, and takes it for no
 * rival. One that does not know yet that it was removed must not be handed the fabric, so its name
 * stays while it runs. One name is taken from the manager at a time. */
void membership_step(struct member *self)
{
    struct cluster_state state = cluster_state(self->cluster);
    if (state.joining || state.leader == CLUSTER_NOBODY || !state.members_settled) {
        return;
    }
    TABLE_FOREACH (struct fabric_member, port, self->view.members) {
        if (member_find(self, port->name) != CLUSTER_NOBODY) {
            continue;
        }
        const struct fabric_port *seen = fabric_port_of(&self->view, port->guid);
        self->farewell_us = self->farewell_us != 0 ? self->farewell_us
                                                   : member_now_us(self) + FAREWELL_MS * US_PER_MS;
        if (member_now_us(self) >= self->farewell_us ||
            (seen != NULL && !(seen->info.capabilities & MAD_CAP_IS_SM))) {
            sm_set_member(self->sm, port->name, 0);
        }
        return;
    }
    self->farewell_us = 0;
}

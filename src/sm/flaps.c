#include "sm/flaps.h"

#include "fabric/port_rules.h"
#include "sm/survey.h"

enum {
    MAX_DROPS = 5, /* In a row, each within CALM_S of the one before. */
    CALM_S = 30,
    /* Each further quarantine of a link lasts twice as long. */
    QUARANTINE_S = 60,
    MAX_DOUBLINGS = 6,
};

struct flaps {
    uint64_t dropped_us, release_us;
    unsigned drops, quarantines;
};

static struct flaps *edit_flaps(struct master *master, uint64_t key)
{
    return table_obtain(&master->flaps, key, sizeof(struct flaps));
}

static uint64_t next_length_s(const struct flaps *flaps)
{
    return QUARANTINE_S << MIN(flaps->quarantines, MAX_DOUBLINGS);
}

static void start_clock(struct master *master, uint64_t key)
{
    struct flaps *flaps = edit_flaps(master, key);
    struct fabric_port_rule *rule = table_edit(&master->round.draft.port_rules, key);
    rule->length_s = next_length_s(flaps);
    rule->until_s = round_wall_s(master) + rule->length_s;
    flaps->release_us = runtime_now_us(master->io->runtime) + rule->length_s * US_PER_S;
    flaps->quarantines++;
    flaps->drops = 0;
}

/* Only here does the wall clock count. A wrong one cannot make the rest longer than the whole. */
static void resume_clock(struct master *master, const struct fabric_port_rule *rule)
{
    struct flaps *flaps = edit_flaps(master, rule->id);
    uint64_t now_s = round_wall_s(master);
    uint64_t rest_s = MIN(rule->until_s - MIN(rule->until_s, now_s), rule->length_s);
    flaps->release_us = runtime_now_us(master->io->runtime) + rest_s * US_PER_S;
    while (flaps->quarantines <= MAX_DOUBLINGS && next_length_s(flaps) <= rule->length_s) {
        flaps->quarantines++;
    }
}

static void quarantine(struct master *master, uint64_t node_guid, unsigned number)
{
    if (fabric_rule(&master->round.draft, node_guid, number) == 0) {
        fabric_set_rule(&master->round.draft, node_guid, number, FABRIC_RULE_QUARANTINED);
        start_clock(master, fabric_port_key(node_guid, number));
    }
}

void flaps_note_drop(struct master *master, const struct fabric_port *port)
{
    const struct fabric_port *peer = fabric_peer(&master->round.draft, port);
    if (!fabric_is_end_port(port) && !master->scouting) {
        master->io->dropped(master->io->ctx);
    }
    /* A member needs its link to be master. */
    if (fabric_is_end_port(port) ||
        (peer != NULL && table_get(master->round.draft.members, peer->guid) != NULL)) {
        return;
    }
    uint64_t now_us = runtime_now_us(master->io->runtime);
    struct flaps *flaps = edit_flaps(master, fabric_port_key(port->node_guid, port->number));
    flaps->drops = now_us - flaps->dropped_us < CALM_S * US_PER_S ? flaps->drops + 1 : 1;
    flaps->dropped_us = now_us;
    if (flaps->drops >= MAX_DROPS) {
        quarantine(master, port->node_guid, port->number);
    }
}

bool flaps_is_ruled_out(const struct master *master, const struct fabric_port *port)
{
    const struct round *round = &master->round;
    unsigned rule = fabric_rule(&round->draft, port->node_guid, port->number);
    return rule == FABRIC_RULE_DISABLED ||
           (rule == FABRIC_RULE_QUARANTINED && !round->check_all && !round->releasing);
}

/* With a clock of its own, each end would in turn put the other back into quarantine. */
static void share_quarantine(struct master *master, uint64_t key, uint64_t node_guid,
                             unsigned number)
{
    struct fabric *draft = &master->round.draft;
    if (fabric_rule(draft, node_guid, number) != 0) {
        return;
    }
    fabric_set_rule(draft, node_guid, number, FABRIC_RULE_QUARANTINED);
    uint64_t own_key = fabric_port_key(node_guid, number);
    struct fabric_port_rule *rule = table_edit(&draft->port_rules, own_key);
    const struct fabric_port_rule *model = table_get(draft->port_rules, key);
    rule->until_s = model->until_s;
    rule->length_s = model->length_s;
    struct flaps clock = *edit_flaps(master, key);
    *edit_flaps(master, own_key) = clock;
}

bool flaps_holds_back(struct master *master, const struct fabric_port *port,
                      const struct mad_node_info *far)
{
    struct fabric *draft = &master->round.draft;
    /* An operator who releases one end means the link. */
    if (table_get(draft->members, far->port_guid) != NULL ||
        fabric_rule(draft, port->node_guid, port->number) == FABRIC_RULE_ENABLING ||
        fabric_rule(draft, far->node_guid, far->local_port) == FABRIC_RULE_ENABLING) {
        flaps_release(master, port->node_guid, port->number);
        flaps_release(master, far->node_guid, far->local_port);
    }
    if (fabric_rule(draft, far->node_guid, far->local_port) == FABRIC_RULE_QUARANTINED) {
        share_quarantine(master, fabric_port_key(far->node_guid, far->local_port), port->node_guid,
                         port->number);
    } else if (fabric_rule(draft, port->node_guid, port->number) != FABRIC_RULE_QUARANTINED) {
        return false;
    } else if (far->type == MAD_NODE_SWITCH) {
        share_quarantine(master, fabric_port_key(port->node_guid, port->number), far->node_guid,
                         far->local_port);
    }
    return true;
}

void flaps_release(struct master *master, uint64_t node_guid, unsigned number)
{
    if (fabric_rule(&master->round.draft, node_guid, number) == FABRIC_RULE_QUARANTINED) {
        fabric_set_rule(&master->round.draft, node_guid, number, 0);
        edit_flaps(master, fabric_port_key(node_guid, number))->release_us = 0;
    }
}

void flaps_review(struct master *master)
{
    TABLE_FOREACH (struct fabric_port_rule, rule, master->round.before.port_rules) {
        const struct fabric_port *port =
            fabric_port(&master->round.draft, rule->node_guid, rule->number);
        if (rule->state == FABRIC_RULE_QUARANTINED) {
            if (edit_flaps(master, rule->id)->release_us == 0 && rule->length_s == 0) {
                start_clock(master, rule->id);
            } else if (edit_flaps(master, rule->id)->release_us == 0) {
                resume_clock(master, rule);
            }
            if (runtime_now_us(master->io->runtime) >= edit_flaps(master, rule->id)->release_us) {
                flaps_release(master, rule->node_guid, rule->number);
            }
        }
        master->round.releasing |= rule->state == FABRIC_RULE_ENABLING;
        if (port != NULL && rule->number != 0 && fabric_is_switch(fabric_node_of(port))) {
            survey_want_edge(device_obtain(master, rule->node_guid), rule->number, false);
        }
    }
}

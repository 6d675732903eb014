#include "sm/scout.h"

#include <stdio.h>

#include "fabric/events.h"
#include "fabric/guard.h"
#include "fabric/managers.h"
#include "policy/hold.h"
#include "sm/obstacles.h"
#include "sm/rivals.h"

/* A new cluster that finds a master, or cannot see whether there is one, keeps out of its way. With
 * a priority it may compete, but only if the incumbent and the devices would accept its keys. What
 * a takeover would break always waits for an operator. */
static enum fabric_mode next_mode(const struct master *master)
{
    const struct fabric *draft = &master->round.draft;
    enum fabric_mode mode = fabric_orders(draft)->mode;
    if (mode != FABRIC_UNDECIDED) {
        return mode;
    }
    if (obstacles_found(&master->round) ||
        rivals_best(master->rivals, draft, RIVAL_STRANGER, MAD_SM_MASTER) != NULL ||
        (master->round.n_locked > 0 && master->config->priority < 0)) {
        return FABRIC_SHADOW;
    }
    if (rivals_best(master->rivals, draft, RIVAL_FOREIGN, MAD_SM_MASTER) == NULL) {
        return mode;
    }
    return master->config->priority >= 0 && master->round.n_locked == 0 ? FABRIC_INHERITING
                                                                        : FABRIC_SHADOW;
}

bool scout_wants_preview(const struct master *master)
{
    return next_mode(master) == FABRIC_SHADOW;
}

/* Whether a running port would get other LIDs or another GID, and so lose its connections. */
static bool would_move(const struct fabric *draft, const struct fabric_port *port,
                       const struct fabric_address *address)
{
    return port->info.state == MAD_PORT_ACTIVE &&
           (port->info.lid != address->lid ||
            (port->number != 0 && (port->info.lmc != address->lmc ||
                                   port->info.gid_prefix != fabric_subnet(draft)->prefix)));
}

static void count_changes(const struct round *round, struct fabric_preview *preview)
{
    preview->port_sets = round->install.port_sets;
    preview->pkey_blocks = round->install.pkey_sets;
    preview->other_sets = round->install.other_sets;
    TABLE_FOREACH (struct fabric_work, work, round->draft.work) {
        for (size_t i = 0; i < sizeof(work->unconfirmed_blocks); i++) {
            preview->route_blocks += __builtin_popcount(work->unconfirmed_blocks[i]);
        }
    }
    TABLE_FOREACH (struct fabric_address, address, round->draft.addresses) {
        const struct fabric_port *port = fabric_port_at(&round->draft, address);
        preview->end_ports += port != NULL;
        preview->moved_lids += port != NULL && would_move(&round->draft, port, address);
    }
    preview->switches = table_count(round->draft.routes);
    preview->unreadable_nodes = round->n_locked;
    snprintf(preview->routing, sizeof(preview->routing), "%s",
             fabric_subnet(&round->draft)->routing);
}

void scout_report(const struct master *master, struct fabric *next)
{
    const struct round *round = &master->round;
    enum fabric_mode mode = next_mode(master);
    fabric_assign(next, mode == FABRIC_SHADOW ? &round->recorded : &round->base);
    table_free(next->members);
    next->members = table_share(round->draft.members);
    rivals_record(master->rivals, next, round_wall_s(master));
    if (mode != fabric_orders(next)->mode) {
        const struct fabric_event *event = fabric_add_event(
            next, round_wall_s(master), "manager", 0, "%s",
            mode == FABRIC_SHADOW
                ? "shadow mode: reading the fabric, and writing nothing until \"qsmctl takeover\""
                : "a priority was given: competing with the foreign master");
        log_info("sm", "%s", event->text);
        fabric_edit_orders(next)->mode = mode;
    }
    if (mode == FABRIC_SHADOW) {
        struct fabric_preview *preview = table_put(&next->preview, 0, row_new(sizeof(*preview)));
        preview->time_s = round_wall_s(master);
        count_changes(round, preview);
        obstacles_foretell(master, next);
        fabric_edit_orders(next)->needs_scouting = false;
    }
    /* By the time of a takeover, the ports may no longer show that it was there. */
    const struct rival *incumbent =
        rivals_best(master->rivals, next, RIVAL_FOREIGN | RIVAL_STRANGER, MAD_SM_MASTER);
    if (incumbent != NULL && fabric_allows_manager(next, incumbent->info.guid)) {
        hold_expect(next, HOLD_AFTER_RIVAL);
    }
}

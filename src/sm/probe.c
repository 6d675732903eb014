#include "sm/probe.h"

#include "fabric/hosts.h"
#include "sm/announce.h"
#include "sm/install.h"

enum {
    /* All must have their second Set within a second of their first, even if the SA is congested.
     */
    HOSTS_PER_ROUND = 400,
    /* For a host to have read MasterSMLID after ClientReregister. */
    SETTLE_MS = 400,
    /* A question that comes later may be from a host that read it only after the second Set. */
    LISTEN_MS = 900,
    /* While Linux has yet to send the question for an earlier event, it plans no other. */
    QUIET_MS = 1100,
    AWAY_SLOT = ANNOUNCE_SLOTS,
    BACK_SLOT = ANNOUNCE_SLOTS + 1,
};

static const struct fabric_port *fit_port(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_port *port = fabric_port_of(fabric, guid);
    return port != NULL && port->number != 0 && port->info.state == MAD_PORT_ACTIVE &&
                   port->info.capabilities & MAD_CAP_CLIENT_REREGISTER &&
                   announce_block(fabric, port) != 0
               ? port
               : NULL;
}

void probe_start(struct master *master, uint64_t witness_guid)
{
    const struct fabric *state = master->io->replica->state;
    struct probe *probe = &master->probe;
    probe->witness_guid = witness_guid;
    /* Our own port must go on naming us, or we would take the fabric for usurped. */
    TABLE_FOREACH (struct fabric_address, address, state->addresses) {
        if (address->guid != master->own.port_guid && fit_port(state, address->guid) != NULL &&
            table_get(state->hosts, address->guid) == NULL) {
            table_mark(&probe->waiting, address->guid);
        }
    }
    probe->start_us = master->last_set_us + QUIET_MS * US_PER_MS;
}

uint64_t probe_due_us(const struct master *master)
{
    return probe_is_busy(master) ? master->probe.start_us : NEVER;
}

void probe_close(struct master *master)
{
    table_free(master->probe.waiting);
    table_free(master->probe.hosts);
}

bool probe_is_busy(const struct master *master)
{
    return master->probe.waiting != NULL || master->probe.hosts != NULL;
}

void probe_begin_round(struct master *master, uint64_t now_us)
{
    struct probe *probe = &master->probe;
    struct table *waiting = now_us >= probe->start_us ? table_share(probe->waiting) : NULL;
    probe->stage = PROBE_WAKING;
    probe->n_heard = 0;
    for (struct table_cursor at = {0};
         table_count(probe->hosts) < HOSTS_PER_ROUND && table_next(waiting, &at) != NULL;) {
        table_remove(&probe->waiting, at.key);
        table_put(&probe->hosts, at.key, row_new(sizeof(bool)));
    }
    for (struct table_cursor at = {0}; table_next(probe->hosts, &at) != NULL;) {
        table_mark(&master->to_reregister, at.key);
    }
    table_free(waiting);
}

/* Gives up on the hosts that have failed to take a Set, and sends the others their next. */
static void point(struct master *master, uint16_t lid, uint8_t slot)
{
    struct probe *probe = &master->probe;
    struct table *hosts = table_share(probe->hosts);
    probe->witness_lid = lid;
    for (struct table_cursor at = {0}; table_next(hosts, &at) != NULL;) {
        const struct fabric_port *port = fit_port(&master->round.draft, at.key);
        if (port == NULL || !install_is_sound(master, port) ||
            table_get(master->to_reregister, at.key) != NULL ||
            table_get(master->announcement.to_tell, at.key) != NULL) {
            table_remove(&probe->hosts, at.key);
        } else {
            announce_gently(&master->announcement.to_tell, at.key, slot);
            install_port_info(master, port);
        }
    }
    table_free(hosts);
}

static void conclude(struct master *master)
{
    struct probe *probe = &master->probe;
    TABLE_FOREACH (bool, has_asked, probe->hosts) {
        if (*has_asked) {
            fabric_put_host(&master->round.draft, has_asked_at.key, true);
        }
    }
    table_clear(&probe->hosts);
    probe->witness_lid = 0;
}

/* A switch has reported a change, or mastership is to move. */
static bool is_interrupted(const struct master *master, uint64_t now_us)
{
    return master->trap_due_us <= now_us || master->holding;
}

uint64_t probe_step(struct master *master, uint64_t now_us)
{
    struct probe *probe = &master->probe;
    if (probe->hosts == NULL) {
        conclude(master);
        return 0;
    }
    if (queue_length(master->queue) > 0) {
        return NEVER;
    }
    if (probe->stage == PROBE_WAKING) {
        probe->stage = PROBE_SETTLING;
        probe->due_us = now_us + SETTLE_MS * US_PER_MS;
    }
    if (probe->stage != PROBE_RETURNING && now_us < probe->due_us &&
        probe->n_heard < table_count(probe->hosts) && !is_interrupted(master, now_us)) {
        return probe->due_us;
    }
    const struct fabric_address *witness =
        fabric_address(&master->round.draft, probe->witness_guid);
    if (probe->stage == PROBE_SETTLING && witness != NULL && !is_interrupted(master, now_us)) {
        probe->stage = PROBE_LISTENING;
        probe->due_us = now_us + LISTEN_MS * US_PER_MS;
        point(master, witness->lid, AWAY_SLOT);
    } else if (probe->stage == PROBE_LISTENING) {
        probe->stage = PROBE_RETURNING;
        point(master, 0, BACK_SLOT);
    } else {
        conclude(master);
        return 0;
    }
    return now_us;
}

bool probe_take_report(struct master *master, uint64_t port_guid, bool asked_class_port_info)
{
    struct probe *probe = &master->probe;
    bool *has_asked = table_edit(&probe->hosts, port_guid);
    if (has_asked != NULL && !*has_asked && asked_class_port_info &&
        probe->stage == PROBE_LISTENING && runtime_now_us(master->io->runtime) <= probe->due_us) {
        *has_asked = true;
        probe->n_heard++;
    }
    return has_asked != NULL;
}

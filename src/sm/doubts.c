#include "sm/doubts.h"

#include "fabric/alarms.h"
#include "fabric/guard.h"
#include "fabric/managers.h"
#include "sm/flaps.h"
#include "sm/m_key.h"
#include "sm/rivals.h"
#include "sm/survey.h"

#define ALARM_STORM "trap_storm"

enum {
    PERIOD_S = 10,
    /* Periodic checks read back everything once in this many: ten minutes. */
    SLICES = 60,
    /* An M_Key's lease is renewed by any SMP with the right key. Every port gets this many in one.
     */
    VISITS_PER_LEASE = 3,
    /* A device that sends this many traps, none a second after the last, is read once a second. */
    STORM_TRAPS = 10,
    /* The operator hears of traps of any kind that keep coming like that, until they have ceased.
     */
    NOISY_TRAPS = 100,
    NOISY_S = 3,
    CEASED_S = 10,
    STARTING_S = 60,
    TRAP_LINK_STATE = 128,
    TRAP_LOCAL_CHANGE = 144,
    TRAP_BAD_M_KEY = 256,
};

static uint64_t visit_interval_us(const struct fabric *fabric)
{
    unsigned lease_s = m_key_lease_s(fabric);
    return lease_s > 0 ? lease_s * US_PER_S / VISITS_PER_LEASE : NEVER;
}

uint64_t doubts_period_us(const struct fabric *fabric)
{
    return MIN(visit_interval_us(fabric), PERIOD_S * US_PER_S);
}

static size_t count_lease_slices(const struct fabric *fabric)
{
    return m_key_lease_s(fabric) > 0
               ? MIN(visit_interval_us(fabric) / doubts_period_us(fabric), SLICES)
               : 0;
}

static void verify_blocks(struct device *device, size_t first, size_t step)
{
    const struct fabric *draft = &device->master->round.draft;
    size_t count = fabric_routes_size(fabric_routes(draft, device->guid)) / MAD_LFT_BLOCK_SIZE;
    for (size_t block = first; block < count; block += step) {
        bits_set(device->visit.verify_blocks, block);
    }
}

static void doubt_node(struct master *master, uint64_t guid, bool tables)
{
    survey_want_node(master, guid, true);
    if (tables && fabric_routes(&master->round.draft, guid) != NULL) {
        struct device *device = device_obtain(master, guid);
        verify_blocks(device, 0, 1);
        device->visit.verify_tree = true;
    }
}

/* One slice of every forwarding table, and everything about one slice of the switches. */
static void doubt_slice(struct master *master)
{
    const struct table *routes = master->round.draft.routes;
    size_t index = 0;
    TABLE_FOREACH (struct fabric_routes, row, routes) {
        struct device *device = device_obtain(master, row->guid);
        size_t step = MAX(MIN(fabric_routes_size(row) / MAD_LFT_BLOCK_SIZE, SLICES), 1);
        verify_blocks(device, master->n_periodic % step, step);
        step = MIN(table_count(routes), SLICES);
        if (index++ % step == master->n_periodic % step) {
            doubt_node(master, row->guid, false);
            device->visit.verify_tree = true;
        }
    }
    if (routes == NULL) {
        doubt_node(master, master->root->guid, false);
    }
    master->round.lease_slices = count_lease_slices(&master->round.draft);
    master->n_periodic++;
}

static void doubt_manager(struct master *master, uint64_t port_guid)
{
    const struct fabric_address *address = fabric_address(&master->round.draft, port_guid);
    if (address != NULL && port_guid != master->own.port_guid) {
        survey_want_node(master, address->node_guid, true);
    }
}

/* Reading a port that has IsSM asks its manager too. */
static void doubt_managers(struct master *master)
{
    for (size_t i = 0; i < master->rivals->count; i++) {
        doubt_manager(master, master->rivals->all[i].info.guid);
    }
    TABLE_FOREACH (struct fabric_manager, manager, master->round.before.managers) {
        doubt_manager(master, manager->guid);
    }
    TABLE_FOREACH (struct fabric_member, member, master->round.before.members) {
        doubt_manager(master, member->guid);
    }
    /* One that has only just started may not have answered, and may be meant for a release. */
    TABLE_FOREACH (struct fabric_alarm, alarm, master->round.before.alarms) {
        if (strcmp(alarm->kind, ALARM_INTRUDER) == 0 &&
            round_wall_s(master) - alarm->since_s < STARTING_S) {
            doubt_manager(master, alarm->guid);
        }
    }
    master->rivals->count = 0;
    master->knows_rivals = true;
}

static bool is_noisy(const struct noise *noise)
{
    return noise->count >= NOISY_TRAPS && noise->last_us - noise->began_us >= NOISY_S * US_PER_S;
}

static void report_storms(struct master *master, uint64_t now_us)
{
    struct round *round = &master->round;
    for (const struct device *device = master->devices; device != NULL; device = device->hh.next) {
        if (is_noisy(&device->noise) && now_us < device->noise.last_us + CEASED_S * US_PER_S &&
            !fabric_has_alarm(&round->draft, ALARM_STORM, device->guid)) {
            round_alarm(master, ALARM_STORM, device->guid,
                        GUID_FMT " sends a storm of traps, number %u among them: it is read at "
                                 "most once a second",
                        device->noise.issuer_guid, device->noise.trap);
        }
    }
    TABLE_FOREACH (struct fabric_alarm, alarm, round->before.alarms) {
        const struct device *device = device_find(master, alarm->guid);
        uint64_t last_us = device != NULL && is_noisy(&device->noise) ? device->noise.last_us : 0;
        if (strcmp(alarm->kind, ALARM_STORM) == 0 &&
            now_us >= MAX(last_us, master->began_us) + CEASED_S * US_PER_S) {
            table_remove(&round->draft.alarms, alarm->id);
        }
    }
}

void doubts_gather(struct master *master, uint64_t now_us)
{
    struct round *round = &master->round;
    bool retrying = now_us >= master->retry_due_us;
    TABLE_FOREACH (struct fabric_work, work, round->before.work) {
        if (retrying && work->needs_reading) {
            survey_want_node(master, work->guid, false);
        } else if (work->needs_reading) {
            round_leave(round, work->guid);
        }
    }
    master->retry_due_us = retrying ? NEVER : master->retry_due_us;
    TABLE_FOREACH (struct fabric_work, wish, master->wishes.work) {
        doubt_node(master, wish->guid, wish->tree_unconfirmed);
    }
    fabric_close(&master->wishes);
    master->trap_due_us = NEVER;
    TABLE_FOREACH (struct fabric_routes, row, round->full ? round->before.routes : NULL) {
        doubt_node(master, row->guid, true);
        device_obtain(master, row->guid)->suspect = false;
    }
    for (struct device *device = master->devices; device != NULL; device = device->hh.next) {
        if (!device->suspect || fabric_routes(&round->before, device->guid) == NULL) {
            continue;
        }
        if (now_us < device->quiet_until_us) {
            master->trap_due_us = MIN(master->trap_due_us, device->quiet_until_us);
        } else {
            survey_want_check(device);
            device->suspect = false;
        }
    }
    flaps_review(master);
    report_storms(master, now_us);
    if (now_us >= master->rivals_due_us) {
        master->rivals_due_us = NEVER;
        doubt_managers(master);
    }
    round->check_all = now_us >= MIN(master->check_due_us, master->periodic_due_us);
    master->check_due_us = round->check_all ? NEVER : master->check_due_us;
    if (now_us >= master->periodic_due_us) {
        master->periodic_due_us = NEVER;
        doubt_slice(master);
        doubt_managers(master);
    }
}

static void note_noise(struct device *device, uint64_t issuer_guid, uint16_t trap, uint64_t now_us)
{
    struct noise *noise = &device->noise;
    if (now_us - noise->last_us >= US_PER_S) {
        *noise = (struct noise){.began_us = now_us, .last_us = now_us};
    }
    bool was_noisy = is_noisy(noise);
    *noise = (struct noise){noise->began_us, now_us, noise->count + 1, issuer_guid, trap};
    device->master->wants_round |= is_noisy(noise) && !was_noisy;
}

void doubts_take_trap(struct master *master, const struct mad_notice *notice)
{
    bool tells_of_change =
        notice->is_generic && (notice->trap == TRAP_LINK_STATE ||
                               notice->trap == TRAP_LOCAL_CHANGE || notice->trap == TRAP_BAD_M_KEY);
    uint64_t now_us = runtime_now_us(master->io->runtime);
    const struct fabric *state = master->io->replica->state;
    const struct fabric_port *port =
        fabric_port_at(state, fabric_address_of_lid(state, notice->issuer_lid));
    if (port == NULL) {
        master->check_due_us =
            MIN(master->check_due_us, tells_of_change ? now_us + DOUBTS_FOLLOW_UP_US : NEVER);
        return;
    }
    /* The port has kept an intruder out, and our TrapRepress ends its lease. If the intruder shows
     * itself as a manager it has an alarm already. */
    if (notice->trap == TRAP_BAD_M_KEY && fabric_guard(state)->gives_keys) {
        tells_of_change = false;
        if (state->managers != NULL) {
            return;
        }
    }
    /* An adapter's traps count against its switch, since only switches have a device. */
    struct device *device =
        device_find(master, port->number == 0 ? port->node_guid : port->peer_guid);
    device = device != NULL ? device : master->root;
    note_noise(device, port->node_guid, notice->trap, now_us);
    if (!tells_of_change) {
        return;
    }
    device->n_traps = now_us - device->trapped_us < US_PER_S ? device->n_traps + 1 : 1;
    device->trapped_us = now_us;
    bool waits = device->n_traps > STORM_TRAPS;
    if (waits && now_us >= device->quiet_until_us && !device->suspect) {
        device->quiet_until_us = now_us + US_PER_S;
    }
    master->trap_due_us = MIN(master->trap_due_us, MAX(now_us, device->quiet_until_us));
    if (notice->trap == TRAP_LINK_STATE && port->number == 0) {
        device_obtain(master, port->node_guid)->suspect = true;
    } else {
        fabric_edit_work(&master->wishes, port->node_guid);
    }
}

void doubts_read_back(struct master *master, uint64_t node_guid)
{
    if (fabric_node(master->io->replica->state, node_guid) != NULL) {
        fabric_edit_work(&master->wishes, node_guid)->tree_unconfirmed = true;
        master->wants_round = true;
    }
}

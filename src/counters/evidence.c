#include "counters/evidence.h"

#include "base/util.h"

enum {
    /* A link that had to train again has lost many packets, and not one. */
    RETRAINING_ERRORS = 10,
    EXCUSED_S = 30,
    /* What a port has gathered in a longer time than this without a reading is not news. */
    MAX_GAP_S = 3 * 3600,
    /* No link counts more between two readings, and a device that lies must not overflow a sum. */
    MAX_BLAME = 1 << 30,
};

/* One damaged packet shows in several counters, so the highest of those stands for them all. */
static uint64_t physical_errors(const uint64_t added[MAD_COUNTERS])
{
    uint64_t packets = MAX(added[MAD_SYMBOL_ERRORS],
                           MAX(added[MAD_RECEIVE_ERRORS], added[MAD_UNCORRECTABLE_BLOCKS]));
    uint64_t retrainings = MAX(added[MAD_LINK_RECOVERIES], added[MAD_INTEGRITY_ERRORS]);
    return MIN(packets, MAX_BLAME) + RETRAINING_ERRORS * MIN(retrainings, MAX_BLAME);
}

/* Returns whether any counter has fallen. */
static bool take_counts(struct port_reading *reading, const struct sample *sample,
                        uint32_t baseline, uint64_t measures[MEASURES])
{
    uint64_t added[MAD_COUNTERS] = {0};
    bool has_fallen = false;
    for (unsigned i = 0; i < MAD_COUNTERS; i++) {
        if ((sample->known & baseline) >> i & 1) {
            has_fallen |= sample->counts[i] < reading->counts[i];
            added[i] = sample->counts[i] - MIN(reading->counts[i], sample->counts[i]);
        }
        reading->counts[i] = sample->known >> i & 1 ? sample->counts[i] : reading->counts[i];
    }
    reading->known |= sample->known;
    reading->stuck = (reading->stuck & ~(uint64_t)sample->known) | sample->stuck;
    measures[MEASURE_ERRORS] = physical_errors(added);
    measures[MEASURE_DROPS] = MIN(added[MAD_LINK_DOWNED], MAX_BLAME);
    measures[MEASURE_DISCARDS] = added[MAD_TRANSMIT_DISCARDS];
    measures[MEASURE_WAIT] = added[MAD_TRANSMIT_WAIT];
    measures[MEASURE_SENT] = added[MAD_TRANSMIT_DATA];
    measures[MEASURE_RECEIVED] = added[MAD_RECEIVE_DATA];
    return has_fallen;
}

static void take_rates(struct port_reading *reading, struct witness *witness, uint64_t now_us)
{
    if (witness->traffic_us != 0 && now_us < witness->traffic_us + US_PER_S) {
        return;
    }
    for (unsigned i = 0; witness->traffic_us != 0 && i < MEASURES; i++) {
        reading->lately[i] = reading->totals[i] - witness->traffic_totals[i];
        reading->lately_us = now_us - witness->traffic_us;
    }
    witness->traffic_us = now_us;
    memcpy(witness->traffic_totals, reading->totals, sizeof(reading->totals));
}

bool evidence_excuse(struct readings *readings, struct fabric_cable cable, struct witness *witness,
                     uint64_t now_s)
{
    bool had_burst = witness->burst_errors > 0 && now_s - witness->burst_s <= EXCUSED_S;
    if (had_burst) {
        readings_excuse(readings, cable, witness->burst_s, witness->burst_errors);
    }
    witness->burst_errors = 0;
    witness->expects_burst = true;
    return had_burst;
}

/* The far end's drops that this reading does not confirm were caused by a reboot of this end,
 * or by an operator who has switched it off. */
static uint64_t match_drops(struct witness *near, struct witness *far, uint64_t drops)
{
    uint64_t ordered = MIN(drops, near->ordered_drops);
    near->ordered_drops -= ordered;
    drops -= ordered;
    uint64_t matched = MIN(drops, far->unmatched_drops);
    near->unmatched_drops += drops - matched;
    far->unmatched_drops = 0;
    return matched;
}

bool evidence_take(struct readings *readings, const struct fabric *fabric,
                   const struct sample *sample, struct witness *near, struct witness *far,
                   struct buffer *news)
{
    struct port_reading *reading = table_obtain(
        &readings->ports, fabric_port_key(sample->guid, sample->number), sizeof(*reading));
    if (near->read_us != 0 && sample->now_us - near->read_us > MAX_GAP_S * US_PER_S) {
        near->baseline = 0;
        near->traffic_us = 0;
    }
    uint64_t added[MEASURES];
    bool was_cleared = take_counts(reading, sample, near->baseline, added);
    /* A baseline says nothing of the time before it, so it cannot end a clean spell. */
    bool is_baseline = near->baseline == 0;
    reading->read_s = is_baseline && reading->read_s != 0 ? reading->read_s : sample->now_s;
    near->ordered_drops = is_baseline ? 0 : near->ordered_drops;
    near->baseline |= sample->known;
    near->read_us = sample->now_us;
    reading->guid = sample->guid;
    reading->number = sample->number;
    reading->began_s = reading->began_s != 0 ? reading->began_s : sample->now_s;
    for (unsigned i = 0; i < MEASURES; i++) {
        reading->totals[i] += added[i];
    }
    if (sample->has_traffic) {
        take_rates(reading, near, sample->now_us);
    }
    readings_put_port(news, reading);

    struct fabric_cable cable =
        fabric_cable(sample->guid, sample->number, near->peer_guid, near->peer_port);
    struct witness unread = {0};
    far = far != NULL ? far : &unread;
    struct cable_tally blame = {.drops = match_drops(near, far, added[MEASURE_DROPS])};
    bool has_changed = false;
    if (added[MEASURE_DROPS] > 0) {
        has_changed |= evidence_excuse(readings, cable, near, sample->now_s);
        has_changed |= evidence_excuse(readings, cable, far, sample->now_s);
    } else if (added[MEASURE_ERRORS] > 0 && !near->expects_burst && !was_cleared) {
        blame.errors = near->burst_errors = added[MEASURE_ERRORS];
        blame.bursts = 1;
        near->burst_s = sample->now_s;
    } else if (added[MEASURE_ERRORS] > 0) {
        near->expects_burst = false;
    }
    if (blame.errors > 0 || blame.drops > 0) {
        readings_blame(readings, fabric, cable, sample->now_s, blame);
        has_changed = true;
    }
    const struct trouble *trouble = table_get(readings->troubles, fabric_cable_key(cable));
    if (trouble != NULL && (has_changed || sample->has_traffic)) {
        readings_put_trouble(news, trouble);
    }
    return has_changed;
}

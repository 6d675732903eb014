/*
 * Turns one reading of a port after another into what was added between them, and decides how much
 * of that is the cable's fault.
 *
 * A first reading is a baseline. A counter that has fallen was cleared, and adds nothing. A link
 * leaves errors at both ends as it dies and as it trains, so a drop excuses the burst before it and
 * the one after. A device that reboots forgets the drop that its neighbour has counted, so only a
 * drop that both ends have counted is the cable's.
 */
#ifndef QSM_COUNTERS_EVIDENCE_H
#define QSM_COUNTERS_EVIDENCE_H

#include "counters/readings.h"

/* What only the poller knows of a port. Starts zeroed. */
struct witness {
    uint64_t peer_guid; /* With 'peer_port', where its cable led when it last had one. */
    uint8_t peer_port;
    bool expects_burst;
    uint32_t baseline; /* The counters of its reading that this poller has seen itself. */
    uint64_t read_us;
    uint64_t unmatched_drops;
    uint64_t ordered_drops; /* By an operator who has disabled the port, and not yet counted. */
    uint64_t burst_s, burst_errors; /* The last that was blamed on the cable. */
    uint64_t traffic_us, traffic_totals[MEASURES];
};

struct sample {
    uint64_t guid;
    uint8_t number;
    bool has_traffic; /* It is of every counter, and not only of the errors. */
    uint32_t known, stuck;
    uint64_t counts[MAD_COUNTERS];
    uint64_t now_us, now_s;
};

/* Updates the port's reading and its cable's trouble, and appends both to 'news'. 'far' is the
 * other end's, or NULL. Returns whether the trouble has changed. */
bool evidence_take(struct readings *readings, const struct fabric *fabric,
                   const struct sample *sample, struct witness *near, struct witness *far,
                   struct buffer *news);

/* The link has gone down or come up. Returns whether a burst was taken back from the cable. */
bool evidence_excuse(struct readings *readings, struct fabric_cable cable, struct witness *witness,
                     uint64_t now_s);

#endif

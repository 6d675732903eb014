/*
 * What the ports' counters have shown. None of it is in the Raft log: the member that polls sends
 * each row that it changes to the others, and a row that is lost comes again in the next pass.
 * The tables are those of fabric/table.h, so a query takes a copy for almost nothing.
 */
#ifndef QSM_COUNTERS_READINGS_H
#define QSM_COUNTERS_READINGS_H

#include "base/buffer.h"
#include "fabric/verdicts.h"
#include "mad/performance.h"

/* What a port's counters are boiled down to. Data is in words of four bytes. */
enum measure {
    MEASURE_ERRORS,
    MEASURE_DROPS,
    MEASURE_DISCARDS,
    MEASURE_WAIT,
    MEASURE_SENT,
    MEASURE_RECEIVED,
    MEASURES
};

/* Keyed by fabric_port_key(). Every field has 64 bits, and travels as a number. */
struct port_reading {
    uint64_t guid, number;
    uint64_t read_s;
    uint64_t known, stuck; /* Counters that the device has, and that stand at their maximum. */
    uint64_t counts[MAD_COUNTERS]; /* As the device gave them. */
    /* What has been added since 'began_s', whoever has cleared the counters meanwhile. */
    uint64_t began_s, totals[MEASURES];
    /* What was added between the last two readings of traffic. The time is zero until then. */
    uint64_t lately_us, lately[MEASURES];
};

enum { TALLY_MINUTES = 10, TALLY_HOURS = 24 };

struct cable_tally {
    uint64_t errors, bursts; /* Physical errors, and the readings that found some. */
    uint64_t drops;          /* That both ends counted. */
};

/* What counts against a cable. Only one that has had trouble has a row, keyed by
 * fabric_cable_key(). Likewise all numbers. */
struct trouble {
    uint64_t guid, port, peer_guid, peer_port;
    uint64_t cleared_s;       /* Of the cable's verdict, when the row began. */
    uint64_t began_s, last_s; /* With no whole day of peace between them. */
    struct cable_tally minutes[TALLY_MINUTES], hours[TALLY_HOURS]; /* Rings that end at 'last_s'. */
};

/* Starts zeroed. */
struct readings {
    struct table *ports;    /* struct port_reading */
    struct table *troubles; /* struct trouble */
};

/* Makes 'readings' a copy of 'other', and lets go of what it held. */
void readings_assign(struct readings *readings, const struct readings *other);
void readings_close(struct readings *readings);

/* NULL if the port has never been read. */
const struct port_reading *readings_port(const struct readings *readings, uint64_t guid,
                                         unsigned number);
/* A measure's recent rate for each second, or a negative number if none is known. */
double readings_rate(const struct port_reading *reading, enum measure measure);

struct fabric_cable trouble_cable(const struct trouble *trouble);
/* The cable's trouble since it was last cleared, or NULL. */
const struct trouble *readings_trouble(const struct readings *readings, const struct fabric *fabric,
                                       struct fabric_cable cable);
void readings_blame(struct readings *readings, const struct fabric *fabric,
                    struct fabric_cable cable, uint64_t now_s, struct cable_tally tally);
/* Takes back a burst of errors that was blamed on the cable at that time. */
void readings_excuse(struct readings *readings, struct fabric_cable cable, uint64_t time_s,
                     uint64_t errors);

/* The last ten minutes, or the last day. 'trouble' may be NULL. */
struct cable_tally trouble_tally(const struct trouble *trouble, uint64_t now_s, bool whole_day);

/* Rows on their way to another member, or to the disk. */
void readings_put_port(struct buffer *out, const struct port_reading *reading);
void readings_put_trouble(struct buffer *out, const struct trouble *trouble);
/* Takes any number of those, up to the first that is damaged. */
void readings_take(struct readings *readings, const uint8_t *bytes, size_t size);

/* Fills 'stale' with the rows of devices that the fabric has forgotten, and of old trouble. That
 * looks at every row, so it belongs off the loop. */
void readings_find_stale(const struct readings *readings, const struct fabric *fabric,
                         uint64_t now_s, struct readings *stale);
/* Removes those rows, unless they have changed since. */
void readings_remove(struct readings *readings, const struct readings *stale);

#endif

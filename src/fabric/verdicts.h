/* Rows of the replicated state (fabric/fabric.h): cables that their counters have shown to fail. */
#ifndef QSM_FABRIC_VERDICTS_H
#define QSM_FABRIC_VERDICTS_H

#include "fabric/fabric.h"

#define ALARM_CABLE_FAILING "cable_failing"

/* A cable's ends, of which that with the lower GUID and port is the first. */
struct fabric_cable {
    uint64_t guid, peer_guid;
    uint8_t port, peer_port;
};

/* What was done about a failing cable, or why nothing was. The numbers are stored. */
enum fabric_action {
    FABRIC_CLEARED, /* It fails no longer, and the row only remembers that it did. */
    FABRIC_DRAINED,
    FABRIC_LEADS_TO_HOST,
    FABRIC_REPORT_ONLY,
    FABRIC_IN_SHADOW,
    FABRIC_OVER_BUDGET,
    FABRIC_LAST_WAY,
    FABRIC_WOULD_OVERLOAD,
    FABRIC_DRAINED_BY_OPERATOR,
    FABRIC_KEPT_BY_OPERATOR,
    FABRIC_HAS_NO_LINK,
    FABRIC_ACTIONS
};

/* Keyed by fabric_cable_key(), and kept while the cable is away. */
struct fabric_verdict {
    uint64_t id;
    struct fabric_cable cable;
    uint64_t since_s;
    uint64_t cleared_s;     /* What was counted before this no longer counts. */
    uint64_t errors, drops; /* That condemned it, */
    uint8_t took_a_day;     /* within ten minutes or a day. */
    uint8_t action;         /* enum fabric_action */
    uint8_t times;          /* How often it has been condemned since it was last mended. */
};

/* From either end. */
struct fabric_cable fabric_cable(uint64_t guid, unsigned port, uint64_t peer_guid,
                                 unsigned peer_port);
struct fabric_cable fabric_cable_at(const struct fabric_port *port);
uint64_t fabric_cable_key(struct fabric_cable cable);
bool fabric_cable_equal(struct fabric_cable a, struct fabric_cable b);

/* The verdict on just this cable, cleared or not, or NULL. */
const struct fabric_verdict *fabric_verdict(const struct fabric *fabric, struct fabric_cable cable);
/* The drain that names either of its ends, or NULL. */
const struct fabric_drain *fabric_cable_drain(const struct fabric *fabric,
                                              struct fabric_cable cable);

/* The settings in force, with defaults for those that are not given. 'fabric' may be NULL. */
struct fabric_cable_settings fabric_cable_settings(const struct fabric *fabric);

struct fabric_verdict_counts {
    size_t failing, drained; /* The first includes the second. */
    uint64_t drops;          /* That those cables were condemned for. */
};

struct fabric_verdict_counts fabric_count_verdicts(const struct fabric *fabric);

#endif

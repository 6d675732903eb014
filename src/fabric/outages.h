/*
 * Switches that have left, each with what it took along. All of it follows from the lost links, so
 * an outage ends when the cables lead to a switch again, be it a replacement, or are forgotten.
 */
#ifndef QSM_FABRIC_OUTAGES_H
#define QSM_FABRIC_OUTAGES_H

#include "fabric/fabric.h"

/* A switch that is gone, next to a part of the fabric that is not. */
struct outage {
    uint64_t guid, since_s;
    bool is_mute;                   /* Its neighbours still have a signal from it. */
    size_t cables, hosts, switches; /* Lost with it. A host counts once for each port. */
};

struct outages {
    struct outage *list; /* By GUID. */
    size_t count;
    struct table
        *causes; /* An index into 'list', for each of those switches and the ones behind. */
};

struct outages outages_find(const struct fabric *fabric);
void outages_close(struct outages *outages);

/* The outage that has taken this switch, or NULL. */
const struct outage *outages_cause(const struct outages *outages, uint64_t guid);
/* Whether one has taken the switch at either end of a cable. */
bool outages_explain(const struct outages *outages, const uint64_t guids[2]);

/* The cables and hosts of a switch that is in the fabric. */
struct outage outages_foresee(const struct fabric *fabric, uint64_t guid);

/* The switch that this port led to before that left, or zero. */
uint64_t outages_switch_behind(const struct fabric *fabric, const struct fabric_port *port);

#endif

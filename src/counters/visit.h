/* One visit to a device: which Gets it takes, and in what order. Only poller.c calls this. */
#ifndef QSM_COUNTERS_VISIT_H
#define QSM_COUNTERS_VISIT_H

#include <uthash.h>

#include "counters/evidence.h"
#include "counters/poller.h"
#include "sm/queue.h"

enum errand { ERRAND_NONE, ERRAND_ERRORS, ERRAND_EVERYTHING };

/* What all visits share. */
struct visits {
    struct poller_io io;
    struct queue *queue;
    struct agent *agents; /* A hash, by 'id'. */
    struct table *nodes;  /* As the state had them at the last look. */
    struct table *rules;  /* Likewise its rules for ports. */
    size_t n_busy, n_busy_adapters;
    bool is_hurried; /* An operator waits for this pass. */
    struct buffer news;
    bool has_trouble; /* Among the news. */
    struct poller_counts counts;
};

/* A performance management agent: a switch, or one port of an adapter. */
struct agent {
    UT_hash_handle hh;
    uint64_t id; /* fabric_port_key() of its end port. */
    struct visits *visits;
    uint64_t guid;
    uint8_t first, last; /* The ports that it counts for. */
    bool is_switch;
    uint16_t lid;
    struct smp_path path;
    unsigned silences; /* In a row. */
    unsigned rests;    /* Passes for errors that are to leave it out. */

    bool knows_capabilities;
    uint32_t capabilities;
    /* A switch's sums from before its ports were last read, and from this visit. */
    uint64_t sums[MAD_QP1_DROPPED + 1], new_sums[MAD_QP1_DROPPED + 1];
    bool has_sums, has_new_sums;
    bool began_clean; /* Its first sums had no errors, so no port had any. */

    enum errand errand, next_errand;
    bool sums_stand; /* So the ports' errors and waits need not be read. */
    unsigned attribute_at;
    struct sample sample;
    struct witness witnesses[]; /* From 'first' to 'last'. */
};

/* Visits the node's agents, now or after the visit that is under way. One that has been silent for
 * a while is left out of passes for errors. */
void visit_node(struct visits *visits, const struct fabric_node *node, enum errand errand);

/* Excuses the errors of links that the manager has seen come or go. If the devices at both ends
 * have rebooted, neither has counted the drop. Also excuses the drop of a port that is disabled. */
void visits_note_links(struct visits *visits);

/* Forgets the devices that the fabric has forgotten, or all. */
void visits_forget(struct visits *visits, bool all);

#endif

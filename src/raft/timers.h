/*
 * Measures how slow the site is, and derives the cluster's timers from that.
 *
 * Each member times its own flushes and pauses, and the round trips to the others. It tells them in
 * every message, and a leader passes on the worst that it has been told. A timer rises with the
 * first slow sample, and falls by a quarter every half minute. No timer decides what is safe: the
 * lease rests only on what members have promised (lease.c).
 */
#ifndef QSM_RAFT_TIMERS_H
#define QSM_RAFT_TIMERS_H

#include "raft/cluster.h"
#include "raft/message.h"

struct contact {
    struct timing last; /* From its latest message. */
    uint64_t heard_us, sent_us;
    bool is_fresh; /* That message did not wait out a pause of ours. */
    /* The least of a few samples, since a backlog that arrives at once is no long link. */
    uint64_t round_trip_us, least_us, sampling_until_us;
};

struct timers {
    struct cluster_timers in_force;
    struct slowness recent, earlier; /* Our own worst, in this period and before it. */
    struct slowness told;            /* What we tell the others. */
    unsigned n_pauses[2];            /* In the same two periods. */
    uint64_t period_end_us, probe_us;
    struct contact contacts[PEERS_MAX];

    uint64_t due_us;         /* When we asked to run again. */
    uint64_t woke_us;        /* When our last pause ended. */
    uint64_t long_pause_us;  /* When the last long one did. */
    uint64_t stale_until_us; /* Until then we read what arrived during it. */

    unsigned n_writes;
    uint64_t write_began_us; /* Of the write that the disk is at. */
    bool write_is_queued, write_is_untimed;
    uint64_t flushes_us[3]; /* The latest. */
};

/* Reads the clock, and notes a pause if we are late. */
uint64_t timers_wake(struct cluster *cluster);
/* Brings the timers in force up to date. */
void timers_tick(struct cluster *cluster);
/* Notes that we want to run by 'due_us', and returns when to. */
uint64_t timers_sleep(struct cluster *cluster, uint64_t due_us);

/* For a message that we send to that member, and one that it has sent. */
void timers_stamp(struct cluster *cluster, int member, struct timing *timing);
void timers_hear(struct cluster *cluster, int member, const struct timing *timing);

void timers_write_begins(struct cluster *cluster);
void timers_write_ends(struct cluster *cluster);

#endif

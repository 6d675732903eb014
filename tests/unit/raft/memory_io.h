/*
 * The disks and the network of a whole cluster, in memory and on the caller's clock. One seed
 * decides every delay. Like the real backend, it keeps each link in order, lets messages overtake a
 * snapshot, and drops what is sent to a member that is down.
 *
 * To start a member: cluster_new on memory_net_boot. To crash it: memory_net_crash, then
 * cluster_close, whose callback comes as one more event; the member may boot again before that. To
 * pause it: hold back its events. Before memory_net_free, close every cluster and let it finish.
 */
#ifndef QSM_TESTS_MEMORY_IO_H
#define QSM_TESTS_MEMORY_IO_H

#include "raft/cluster.h"

struct memory_net;

struct memory_net_config {
    uint64_t seed;
    void *ctx;
    uint64_t (*now_us)(void *ctx);
    /* Runs 'fn' once on that member's loop, later than this call, even if it has crashed since. */
    void (*schedule)(void *ctx, int member, uint64_t delay_us, runtime_fn *fn, void *arg);
};

struct memory_delay {
    uint64_t min_us, max_us;
};

/* One member's surroundings, which the caller may change at any time, and its counters. */
struct memory_host {
    bool cut[CLUSTER_MAX_MEMBERS]; /* What it sends to that member is lost. */
    struct memory_delay network;   /* Of what it sends. */
    struct memory_delay disk;
    struct memory_delay snapshot; /* Until one is on disk, and again until it is told so. */
    bool disk_full;               /* Writes to the log wait. */
    bool is_old; /* Like release 0.1.0, it neither sends nor reads a message's timing. */

    unsigned n_writes, n_snapshots_saved, n_snapshots_installed, n_snapshots_sent;
};

struct memory_net *memory_net_new(const struct memory_net_config *config);

/* Events that have not run must never run after this. */
void memory_net_free(struct memory_net *net);

struct memory_host *memory_net_host(struct memory_net *net, int member);

/* The members are called a, b, c and so on. */
const char *memory_net_name(int member);

/* What a member makes of a command line that lists the first 'n_listed'. It also knows the names of
 * the rest of the first 'n_known', so that all number them alike. */
void memory_net_peers(int self, int n_listed, int n_known, struct peers *peers);

/* Returns a raft_io, owned by 'net', for a member that is down. */
struct raft_io *memory_net_boot(struct memory_net *net, int member);

/* Loses the member's unfinished writes, and makes its raft_io inert. With 'hang_up' the others
 * notice, as when a process is killed; without it they hear nothing, as when the power fails. */
void memory_net_crash(struct memory_net *net, int member, bool hang_up);

/* Empties the disk of a member that is down. */
void memory_net_wipe(struct memory_net *net, int member);

/* Alters a byte of the snapshot on the member's disk. Returns whether there is one. */
bool memory_net_damage_snapshot(struct memory_net *net, int member);

/* Whether the disk holds more than a member writes before the first election. */
bool memory_net_has_history(const struct memory_net *net, int member);

/* Bytes of log entries on the member's disk. */
size_t memory_net_log_size(const struct memory_net *net, int member);

#endif

/*
 * Whole members (the real manager, administrator, store and libraft) and a simulated fabric, in one
 * process and on one simulated clock. A seed decides everything, so a run replays exactly.
 *
 * The design's promises are checked on every Set (promises.c). The first breach is kept in
 * 'failure', and world_settle() reports it. Set QSM_LOG=1 to see the members' logs.
 */
#ifndef QSM_TESTS_WORLD_H
#define QSM_TESTS_WORLD_H

#include <sqlite3.h>

#include "base/rng.h"
#include "member/rebuild.h"
#include "sim/audit.h"
#include "sim/client.h"
#include "sim/faults.h"
#include "unit/raft/memory_io.h"

enum { WORLD_MAX_MEMBERS = 5, WORLD_ATTRIBUTES = 0x21 };

struct world;
struct life;

struct machine {
    struct world *world;
    int number;
    struct sim_port *port;
    struct member_config config; /* May be changed while the member is down. */
    struct member *member;       /* NULL while it is down. */

    int n_listed;               /* How many members its command line lists. */
    struct set_aside set_aside; /* Zero it, as an operator deletes the folders. */
    struct error refusal;       /* Why it has stopped for an operator, or empty. */
    bool removed;               /* It has stopped for that reason, and is not started again. */

    /* Private. */
    struct peers peers;
    struct member_identity identity;
    struct life *life;
    struct sim_client *client;
    sqlite3 *disk;
    char database[64];
    uint64_t paused_until_us, due_us;
    unsigned fuse; /* Counts sends down to a crash, or to a pause of 'fuse_us'. */
    uint64_t fuse_us;
};

struct world_options {
    uint64_t seed;
    const char *fabric; /* A name such as "tree2:4", or else the text of a file. */
    int n_machines;     /* Zero for three. They sit on hosts spread over the fabric. */
    bool uniform;       /* See struct sim_options. */
    bool quiet_hosts;   /* No host asks the administrator anything. */
};

/* SMPs that members have sent, by attribute. Zero it to start counting. */
struct world_counts {
    uint64_t gets[WORLD_ATTRIBUTES], sets[WORLD_ATTRIBUTES];
    uint64_t smps; /* All but SMInfo. */
    uint64_t reregistrations;
};

struct world {
    struct sim *sim;
    struct memory_net *net;
    struct rng rng;
    int n_machines;
    struct machine machines[WORLD_MAX_MEMBERS];
    struct world_counts counts;
    struct error failure; /* Empty while all is well. */
    struct promises *promises;
    bool has_hosts;
    int64_t wall_offset_s; /* Moves the members' wall clock. */
    /* If not NULL, may change the bytes of each packet that a member is about to get. */
    void (*alter_received)(const struct mad_packet *packet, uint8_t *bytes);

    /* Private. */
    bool starts_from_nothing; /* A new database does not even have tables. */
    struct event *events;
    size_t n_events, events_capacity;
    uint64_t n_scheduled, n_lives;
    const struct machine *current;
};

/* No member runs yet, so that a test can prepare the fabric. */
struct world *world_new(const struct world_options *options);
void world_free(struct world *world);

const char *world_name(int number);

/* Provides one more machine, which is down and lists all so far. It is not yet a member. */
struct machine *world_add_machine(struct world *world);

/* Like the daemon, a member that finds damage, now or later, drops those files and starts again,
 * if member/rebuild.h lets it. */
void world_start(struct machine *machine);
void world_start_all(struct world *world);

/* With 'hang_up' the others notice, as when a process is killed; otherwise the power has failed. */
void world_crash(struct machine *machine, bool hang_up);
void world_pause(struct machine *machine, uint64_t duration_us);
/* Crashes the member just before its 'count'th next Set or Get. With a duration, it pauses there
 * instead, after the lease was checked, and that packet leaves when it wakes. */
void world_set_fuse(struct machine *machine, unsigned count, uint64_t pause_us);
/* Empties the disk of a member that is down. */
void world_wipe(struct machine *machine);
/* These damage the disk of a member that is down. */
void world_lose_log(struct machine *machine);
void world_damage_database(struct machine *machine);
/* Gives its database a state that no other member has, with a digest to match. Returns false if it
 * has no state yet. */
bool world_alter_replica(struct machine *machine);
/* Writes to its log wait, or go on. */
void world_fill_disk(struct machine *machine, bool full);
/* Fills its disk for that long, or kills it, damages or wipes what it has stored, and starts it
 * again. The seed chooses, and never costs two members their logs at once. */
void world_hurt_disk(struct machine *machine, uint64_t duration_us);
/* Loses what 'from' sends to 'to' over the cluster's network, or stops doing so. */
void world_cut(struct world *world, int from, int to, bool cut);
void world_isolate(struct machine *machine, bool cut);

uint64_t world_now_us(const struct world *world);
void world_run(struct world *world, uint64_t duration_us);

/* The running member that says it is master, the one with a quorum first. NULL if none does. */
struct machine *world_master(struct world *world);

/* Runs until the fabric passes the audit, every host is served and joined, the masters are at rest
 * and the replicas are equal. Returns NULL, or after 'limit_us' what is wrong. */
const char *world_settle(struct world *world, uint64_t limit_us);

/* Takes the reference to 'result', which is NULL if there is an 'error'. */
typedef void world_answer_fn(void *arg, json_t *result, const char *error);
/* These give a command with every right, and do not wait. 'done' may be NULL. */
void world_send(struct machine *machine, json_t *request, world_answer_fn *done, void *arg);
void world_send_handover(struct machine *machine, const char *heir, world_answer_fn *done,
                         void *arg);

enum member_change { MEMBER_ADD, MEMBER_MOVE, MEMBER_REMOVE };

/* Runs a command through a member until it is answered. Takes 'request'. Returns the result, or
 * NULL and the cause in 'error'. */
json_t *world_call(struct machine *machine, json_t *request, struct error *error);
/* The same for a handover. Returns whether it succeeded. */
bool world_hand_over(struct machine *machine, const struct machine *heir, struct error *error);

/* And for adding or removing a member. */
bool world_change_members(struct machine *machine, enum member_change change,
                          const struct machine *other, struct error *error);

/* Keeps the first failure. */
void world_fail(struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);

/* In a cmocka test. */
#define assert_settles(world, seconds)                                \
    do {                                                              \
        const char *wrong_ = world_settle(world, (seconds)*US_PER_S); \
        if (wrong_ != NULL) {                                         \
            fail_msg("%s", wrong_);                                   \
        }                                                             \
    } while (0)

#endif

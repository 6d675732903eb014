#include "unit/raft/rig.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/log.h"
#include "check.h"

enum { PATIENCE_MS = 10000 };

#define REQUIRE(rig, condition, what)                                                             \
    do {                                                                                          \
        if (!(condition)) {                                                                       \
            fail_msg("seed %" PRIu64 " at %" PRIu64 " us: %s", (rig)->seed, (rig)->now_us, what); \
        }                                                                                         \
    } while (0)

struct rig_event {
    struct rig_event *prev, *next;
    uint64_t due_us;
    int member;
    runtime_fn *fn;
    void *arg;
};

static uint64_t rig_now_us(void *ctx)
{
    return ((struct rig *)ctx)->now_us;
}

static uint64_t member_now_us(void *ctx)
{
    return ((struct rig_member *)ctx)->rig->now_us;
}

static int compare_events(const struct rig_event *listed, const struct rig_event *added)
{
    return listed->due_us > added->due_us ? 1 : -1;
}

static void schedule(void *ctx, int member, uint64_t delay_us, runtime_fn *fn, void *arg)
{
    struct rig *rig = ctx;
    struct rig_event *event = xmalloc(sizeof *event);
    *event = (struct rig_event){NULL, NULL, rig->now_us + delay_us, member, fn, arg};
    DL_INSERT_INORDER(rig->events, event, compare_events);
}

static void offload(void *ctx, runtime_fn *work, runtime_fn *done, void *arg)
{
    struct rig_member *member = ctx;
    struct rig *rig = member->rig;
    schedule(rig, (int)(member - rig->members), rig->offload_us, work, arg);
    schedule(rig, (int)(member - rig->members), rig->offload_us, done, arg);
}

static void check_history(struct tally *tally)
{
    struct rig *rig = CONTAINER_OF(tally, struct rig_member, tally)->rig;
    if (tally->state.count == rig->n_applied + 1) {
        rig->history = xgrow(rig->history, rig->n_applied, &rig->capacity, sizeof *rig->history);
        rig->history[rig->n_applied++] = tally->state.hash;
    }
    REQUIRE(rig,
            tally->state.count == 0 || rig->history[tally->state.count - 1] == tally->state.hash,
            "a committed entry was lost");
}

static void check_member(struct rig *rig, int number)
{
    struct rig_member *member = &rig->members[number];
    struct cluster_state state = cluster_state(member->cluster);
    const char *failure = cluster_failure(member->cluster);
    REQUIRE(rig, failure == NULL || rig->may_fail, failure);
    if (state.leader == number && state.term >= rig->leader_term) {
        REQUIRE(rig, state.term > rig->leader_term || rig->leader == number,
                "two leaders in a term");
        rig->leader_term = state.term;
        rig->leader = number;
    }
    uint64_t lease_end_us = cluster_lease_end_us(member->cluster);
    if (lease_end_us > rig->now_us) {
        for (int other = 0; other < rig->n_members; other++) {
            REQUIRE(rig, other == number || rig->members[other].promised_us <= rig->now_us,
                    "two leases overlap");
        }
        REQUIRE(rig, member->tally.state.count == rig->n_applied, "the lease holder lacks entries");
    }
    if (state.leading) {
        member->promised_us = lease_end_us;
    }
}

static void turn(struct rig *rig, int number)
{
    struct rig_member *member = &rig->members[number];
    member->step_us = NEVER;
    if (member->cluster != NULL) {
        check_member(rig, number);
        member->step_us = cluster_step(member->cluster);
        if (rig->greedy) {
            cluster_want_lease(member->cluster);
        }
        check_member(rig, number);
    }
}

/* Runs the next thing that is due by 'end_us'. Returns false if there is none. */
static bool run_next(struct rig *rig, uint64_t end_us)
{
    struct rig_event *event, *next = NULL;
    uint64_t next_us = NEVER;
    int number = 0;
    DL_FOREACH (rig->events, event) {
        uint64_t due_us = MAX(event->due_us, rig->members[event->member].paused_until_us);
        if (due_us < next_us) {
            next = event, next_us = due_us, number = event->member;
        }
        if (event->due_us >= next_us) {
            break;
        }
    }
    for (int i = 0; i < rig->n_members; i++) {
        uint64_t due_us = MAX(rig->members[i].step_us, rig->members[i].paused_until_us);
        if (due_us < next_us) {
            next = NULL, next_us = due_us, number = i;
        }
    }
    if (next_us > end_us) {
        return false;
    }
    rig->now_us = MAX(rig->now_us, next_us);
    if (next != NULL) {
        DL_DELETE(rig->events, next);
        next->fn(next->arg);
        free(next);
    }
    turn(rig, number);
    return true;
}

void rig_run(struct rig *rig, uint64_t ms)
{
    uint64_t end_us = rig->now_us + ms * US_PER_MS;
    while (run_next(rig, end_us)) {
    }
    rig->now_us = end_us;
}

int rig_add_machine(struct rig *rig)
{
    int i = rig->n_members++;
    rig->members[i] = (struct rig_member){
        .rig = rig,
        .n_listed = rig->n_members,
        .host = memory_net_host(rig->net, i),
        .runtime = {.ctx = &rig->members[i], .now_us = member_now_us, .offload = offload},
        .step_us = NEVER,
    };
    return i;
}

struct rig *rig_new(uint64_t seed, int n_members, unsigned snapshot_entries)
{
    log_set_level(LOG_LEVEL_OFF);
    struct rig *rig = xmalloc(sizeof *rig);
    *rig = (struct rig){
        .seed = seed,
        .now_us = US_PER_S,
        .rng = {seed},
        .snapshot_entries = snapshot_entries,
        .offload_us = 500,
        .net = memory_net_new(&(struct memory_net_config){~seed, rig, rig_now_us, schedule}),
    };
    for (int i = 0; i < n_members; i++) {
        rig->members[rig_add_machine(rig)].n_listed = n_members;
    }
    return rig;
}

struct rig *rig_new_formed(uint64_t seed, int n_members, unsigned snapshot_entries)
{
    struct rig *rig = rig_new(seed, n_members, snapshot_entries);
    for (int i = 0; i < n_members; i++) {
        rig_start(rig, i);
    }
    rig_await_leader(rig);
    rig_await_agreement(rig);
    return rig;
}

void rig_free(struct rig *rig)
{
    for (int i = 0; i < rig->n_members; i++) {
        rig_crash(rig, i);
    }
    while (rig->events != NULL) {
        run_next(rig, NEVER - 1);
    }
    memory_net_free(rig->net);
    free(rig->history);
    free(rig);
}

int rig_try_start(struct rig *rig, int member, struct error *error)
{
    struct rig_member *it = &rig->members[member];
    it->tally = (struct tally){.changed = check_history};
    const struct cluster_hooks hooks = tally_hooks(&it->tally);
    uint64_t id = it->peers.cluster_id; /* The daemon keeps it beside the log. */
    memory_net_peers(member, it->n_listed, CLUSTER_MAX_MEMBERS, &it->peers);
    it->peers.cluster_id = id;
    const struct cluster_config config = {&it->peers, id != 0, rig->snapshot_entries, it->floor_ms};
    int status = cluster_new(&config, memory_net_boot(rig->net, member), &it->runtime, &hooks,
                             &it->cluster, error);
    if (status != 0) {
        memory_net_crash(rig->net, member, false);
    }
    it->step_us = 0;
    return status;
}

void rig_start(struct rig *rig, int member)
{
    struct error error;
    REQUIRE(rig, rig_try_start(rig, member, &error) == 0, error.text);
}

static void stop(struct rig *rig, int member, bool hang_up)
{
    struct rig_member *it = &rig->members[member];
    if (it->cluster != NULL) {
        memory_net_crash(rig->net, member, hang_up);
        cluster_close(it->cluster, NULL, NULL);
        it->cluster = NULL;
        it->paused_until_us = 0;
    }
}

void rig_crash(struct rig *rig, int member)
{
    stop(rig, member, false);
}

void rig_kill(struct rig *rig, int member)
{
    stop(rig, member, true);
}

void rig_wipe(struct rig *rig, int member)
{
    memory_net_wipe(rig->net, member);
    rig->members[member].peers.cluster_id = 0;
}

int rig_try_change(struct rig *rig, int member, bool add, struct error *error)
{
    const char *name = memory_net_name(member);
    struct peer peer;
    int leader = rig_leader(rig);
    if (leader == CLUSTER_NOBODY) {
        return -EAGAIN;
    }
    snprintf(peer.name, sizeof peer.name, "%s", name);
    snprintf(peer.address, sizeof peer.address, "%s:1", name);
    rig->members[leader].step_us = 0;
    return add ? cluster_add(rig->members[leader].cluster, &peer, error)
               : cluster_remove(rig->members[leader].cluster, name, error);
}

void rig_pause(struct rig *rig, int member, uint64_t ms)
{
    rig->members[member].paused_until_us = rig->now_us + ms * US_PER_MS;
}

void rig_cut(struct rig *rig, int a, int b, bool cut)
{
    rig->members[a].host->cut[b] = rig->members[b].host->cut[a] = cut;
}

void rig_isolate(struct rig *rig, int member, bool cut)
{
    for (int other = 0; other < rig->n_members; other++) {
        rig_cut(rig, member, other, cut);
    }
}

struct cluster_state rig_state(const struct rig *rig, int member)
{
    return cluster_state(rig->members[member].cluster);
}

int rig_leader(const struct rig *rig)
{
    const struct rig_member *last = &rig->members[rig->leader];
    return last->cluster != NULL && last->paused_until_us <= rig->now_us &&
                   rig_state(rig, rig->leader).leading
               ? rig->leader
               : CLUSTER_NOBODY;
}

int rig_await_leader(struct rig *rig)
{
    uint64_t end_us = rig->now_us + PATIENCE_MS * US_PER_MS;
    while (rig_leader(rig) == CLUSTER_NOBODY) {
        REQUIRE(rig, run_next(rig, end_us), "nobody leads");
    }
    return rig_leader(rig);
}

int rig_transfer(struct rig *rig, int from, int to)
{
    int status = cluster_transfer(rig->members[from].cluster, to);
    if (status == 0) {
        rig->members[from].promised_us = 0;
    }
    return status;
}

int rig_submit(struct rig *rig, int member, size_t size)
{
    uint8_t *bytes = xcalloc(size + 1, 1);
    for (size_t i = 0; i < MIN(size, 16); i++) {
        bytes[i] = (uint8_t)rng_next(&rig->rng);
    }
    int status = cluster_submit(rig->members[member].cluster, bytes, size);
    free(bytes);
    return status;
}

void rig_commit(struct rig *rig, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        int leader = rig_await_leader(rig);
        uint64_t before = rig->members[leader].tally.state.count;
        uint64_t end_us = rig->now_us + PATIENCE_MS * US_PER_MS;
        REQUIRE(rig, rig_submit(rig, leader, 8) == 0, "the leader refuses an entry");
        while (rig->members[leader].tally.state.count == before) {
            REQUIRE(rig, run_next(rig, end_us), "an entry does not commit");
        }
    }
}

static bool all_agree(const struct rig *rig)
{
    for (int i = 0; i < rig->n_members; i++) {
        const struct rig_member *member = &rig->members[i];
        if (member->cluster != NULL &&
            rig->members[rig->leader].peers.all[i].role != PEER_OUTSIDER &&
            (member->tally.state.count != rig->n_applied || rig_state(rig, i).joining ||
             member->peers.all[i].role != PEER_VOTER || rig_state(rig, i).leader != rig->leader)) {
            return false;
        }
    }
    return true;
}

void rig_await_agreement(struct rig *rig)
{
    uint64_t end_us = rig->now_us + PATIENCE_MS * US_PER_MS;
    while (!all_agree(rig)) {
        REQUIRE(rig, run_next(rig, end_us), "a member does not catch up");
    }
}

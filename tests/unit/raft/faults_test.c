/*
 * Seeded storms of faults. The rig checks its invariants after every event, and once the faults
 * stop every member must hold all that was ever applied. Usage: raft_faults [FIRST_SEED COUNT]
 */
#include <stdlib.h>

#include "check.h"
#include "unit/raft/rig.h"

static uint64_t first_seed = 1, n_seeds = 150;

struct storm {
    struct rig *rig;
    int wiped; /* One disk is lost at a time. */
    unsigned n_transfers, n_changes;
};

static uint64_t roll(struct rig *rig, uint64_t bound)
{
    return rng_below(&rig->rng, bound);
}

static bool is_running(const struct rig *rig, int member)
{
    return rig->members[member].cluster != NULL &&
           rig->members[member].paused_until_us <= rig->now_us;
}

static void heal_links(struct rig *rig)
{
    for (int i = 0; i < rig->n_members; i++) {
        rig_isolate(rig, i, false);
        rig->members[i].host->disk_full = false;
    }
}

static void change_delays(struct rig *rig, struct memory_host *host)
{
    static const uint64_t limits_us[] = {300, 300, 2000, 2000, 30000, 250000, 1000000};
    host->network.max_us = limits_us[roll(rig, ARRAY_SIZE(limits_us))];
    host->disk.max_us = limits_us[roll(rig, ARRAY_SIZE(limits_us))];
    host->snapshot.max_us = 1000 + limits_us[roll(rig, ARRAY_SIZE(limits_us))];
}

static void wipe(struct storm *storm, int member)
{
    struct rig *rig = storm->rig;
    if (storm->wiped == CLUSTER_NOBODY ||
        (rig->members[storm->wiped].cluster != NULL && !rig_state(rig, storm->wiped).joining)) {
        rig_kill(rig, member);
        if (roll(rig, 2)) {
            rig_wipe(rig, member);
        } else {
            memory_net_wipe(rig->net, member); /* It was damaged, and is set aside. */
        }
        storm->wiped = member;
    }
}

/* Members that were removed keep running, and may be added again with the log that they have. */
static void change_members(struct storm *storm, int member)
{
    struct rig *rig = storm->rig;
    struct error error;
    const struct peers *peers = &rig->members[rig->leader].peers;
    uint64_t revision = peers->revision;
    rig_try_change(rig, member, peers->all[member].role == PEER_OUTSIDER, &error);
    storm->n_changes += peers->revision != revision;
}

static void strike(struct storm *storm)
{
    struct rig *rig = storm->rig;
    int other = (int)roll(rig, (uint64_t)rig->n_members);
    int member = roll(rig, 2) ? rig->leader : (int)roll(rig, (uint64_t)rig->n_members);
    switch (roll(rig, 17)) {
    case 0:
        rig_crash(rig, member);
        break;
    case 1:
        rig_kill(rig, member);
        break;
    case 2:
        rig_pause(rig, member, roll(rig, 600));
        break;
    case 3:
        rig->members[member].host->cut[other] = true;
        break;
    case 4:
        rig_cut(rig, member, other, true);
        break;
    case 5:
        rig_isolate(rig, member, true);
        break;
    case 6:
    case 7:
        storm->n_transfers += is_running(rig, member) && rig_transfer(rig, member, other) == 0;
        break;
    case 8:
        change_delays(rig, rig->members[member].host);
        break;
    case 9:
        rig->members[member].tally.busy = roll(rig, 2);
        rig->greedy = roll(rig, 4) != 0;
        break;
    case 10:
        if (rig->seed % 2 == 0) {
            wipe(storm, member);
        }
        break;
    case 11:
        rig->members[member].host->disk_full = roll(rig, 3) == 0;
        break;
    default:
        heal_links(rig);
    }
}

static void start_those_down(struct rig *rig, unsigned one_in)
{
    for (int i = 0; i < rig->n_members; i++) {
        if (rig->members[i].cluster == NULL && roll(rig, one_in) == 0) {
            rig_start(rig, i);
        }
    }
}

static void submit_everywhere(struct rig *rig)
{
    for (int i = 0; i < rig->n_members; i++) {
        for (uint64_t n = roll(rig, 4); n > 0 && is_running(rig, i); n--) {
            rig_submit(rig, i, roll(rig, 40));
        }
    }
}

static struct storm run_storm(uint64_t seed)
{
    /* One storm in four has five machines, and members that come and go. */
    bool changes = seed % 4 == 3;
    struct rig *rig = rig_new_formed(seed, seed % 5 == 0 ? 5 : changes && seed % 3 == 0 ? 1 : 3, 8);
    struct storm storm = {.rig = rig, .wiped = CLUSTER_NOBODY};
    while (changes && rig->n_members < 5) {
        rig_add_machine(rig);
    }
    /* One storm in three mixes releases. */
    for (int i = 0; i < rig->n_members && seed % 3 == 1; i++) {
        rig->members[i].host->is_old = roll(rig, 2);
    }
    rig->greedy = true;
    for (int round = 0; round < 200; round++) {
        submit_everywhere(rig);
        rig_run(rig, roll(rig, 3));
        if (roll(rig, 3) == 0) {
            strike(&storm);
        }
        if (changes && roll(rig, 3) == 0) {
            change_members(&storm, (int)roll(rig, 5));
        }
        start_those_down(rig, 4);
        rig_run(rig, roll(rig, 60));
    }
    heal_links(rig);
    start_those_down(rig, 1);
    for (int i = 0; i < rig->n_members; i++) {
        rig->members[i].host->network.max_us = rig->members[i].host->disk.max_us = 2000;
    }
    rig_run(rig, 6000);
    rig_commit(rig, 1);
    rig_await_agreement(rig);
    return storm;
}

static void leases_never_overlap_and_nothing_committed_is_lost(void **state)
{
    (void)state;
    uint64_t applied = 0, terms = 0, installs = 0, transfers = 0, changes = 0;
    for (uint64_t seed = first_seed; seed < first_seed + n_seeds; seed++) {
        struct storm storm = run_storm(seed);
        applied += storm.rig->n_applied;
        terms += storm.rig->leader_term;
        installs += storm.rig->members[0].host->n_snapshots_installed;
        transfers += storm.n_transfers;
        changes += storm.n_changes;
        rig_free(storm.rig);
    }
    /* The storms must have left room for something to go wrong. */
    assert_true(n_seeds < 20 || (applied > 50 * n_seeds && terms > 4 * n_seeds &&
                                 installs > n_seeds && transfers > n_seeds && changes > n_seeds));
}

static void a_member_catches_up_where_libraft_alone_would_stall(void **state)
{
    (void)state;
    rig_free(run_storm(41).rig);  /* A snapshot is lost, and the leader takes another. */
    rig_free(run_storm(347).rig); /* The follower compacts past what the leader knows of it. */
}

static void a_seed_replays_exactly(void **state)
{
    (void)state;
    struct rig *first = run_storm(2).rig, *second = run_storm(2).rig;
    assert_int_equal(first->now_us, second->now_us);
    assert_int_equal(first->members[0].tally.state.hash, second->members[0].tally.state.hash);
    rig_free(first);
    rig_free(second);
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        first_seed = strtoull(argv[1], NULL, 10);
        n_seeds = strtoull(argv[2], NULL, 10);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leases_never_overlap_and_nothing_committed_is_lost),
        cmocka_unit_test(a_member_catches_up_where_libraft_alone_would_stall),
        cmocka_unit_test(a_seed_replays_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

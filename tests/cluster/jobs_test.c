/* Jobs and rebalancing on a running fabric. The world looks for a credit loop after every Set. */
#include "base/json.h"
#include "cluster/look.h"
#include "fabric/registry.h"

enum { LEAF_HOSTS = 4, RING = 8, SWITCHES = 12 };

/* One host of each leaf of tree2:8, at a port that differs from leaf to leaf. */
static struct sim_port *host_of(struct world *world, unsigned job, unsigned step)
{
    char name[16];
    snprintf(name, sizeof(name), "host%05u",
             step % RING * LEAF_HOSTS + (2 * job + job / 2 + step) % 4);
    return look_host(world, name);
}

/* Steps that skip 'job' leaves bring several rings' routes onto one cable. */
static unsigned leaf_at(unsigned job, unsigned step)
{
    return step * (2 * job + 1) % RING;
}

static void start_job(struct world *world, unsigned job, unsigned lifetime_s)
{
    json_t *ports = json_array();
    for (unsigned step = 0; step < RING; step++) {
        json_array_append_new(
            ports, json_sprintf("%u", host_of(world, job, leaf_at(job, step))->info.lid));
    }
    look_order(look_other(world_master(world)),
               json_pack("{s:s, s:o, s:o, s:i}", "command", "job start", "name",
                         json_sprintf("job%u", job), "ports", ports, "lifetime", lifetime_s));
    assert_settles(world, 20);
}

static size_t count_jobs(struct world *world)
{
    struct error error;
    json_t *result =
        world_call(world_master(world), json_pack("{s:s}", "command", "job list"), &error);
    size_t count = json_integer_at(result, "total");
    json_decref(result);
    return count;
}

static void jobs_survive_a_failover_and_a_cable_and_end_with_their_lifetime(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    uint64_t usual = look_routes(world);
    for (unsigned job = 0; job < 3; job++) {
        start_job(world, job, job == 0 ? 100 : 1000);
    }
    uint64_t steered = look_routes(world);
    assert_int_not_equal(steered, usual);
    start_job(world, 1, 2000);
    world_crash(world_master(world), true);
    assert_settles(world, 20);
    assert_int_equal(look_routes(world), steered);
    sim_cut(look_trunk(world, "leaf5", 0));
    assert_settles(world, 20);
    assert_int_equal(count_jobs(world), 3);
    world_run(world, 120 * US_PER_S);
    assert_int_equal(count_jobs(world), 2);
    look_order(world_master(world), json_pack("{s:s, s:s}", "command", "job end", "name", "job2"));
    assert_int_equal(count_jobs(world), 1);
    assert_settles(world, 20);
    world_free(world);
}

static void announce_some_job(struct world *world, struct rng *rng)
{
    json_t *request = json_pack("{s:s, s:o}", "command", "job end", "name",
                                json_sprintf("job%u", (unsigned)rng_below(rng, 3)));
    if (rng_chance(rng, 0.7)) {
        json_t *ports = json_array();
        /* Each switch has a host at least. */
        for (unsigned host = rng_below(rng, 3); host < SWITCHES; host += 1 + rng_below(rng, 3)) {
            json_array_insert_new(ports, rng_below(rng, json_array_size(ports) + 1),
                                  json_sprintf("host%05u", host));
        }
        json_object_set_new(request, "command", json_string("job start"));
        json_object_set_new(request, "ports", ports);
    }
    look_order(world_master(world), request);
}

/* A round for a job alone skips the ports, so this also shows that it loses no change of theirs. */
static void jobs_come_and_go_while_cables_fail_on_random_fabrics(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= 6; seed++) {
        char name[32];
        struct rng rng = {seed};
        struct sim_port *cut = NULL;
        snprintf(name, sizeof(name), "irregular:%d:%u", SWITCHES, seed);
        struct world *world = look_boot(name);
        for (unsigned step = 0; step < 10; step++) {
            announce_some_job(world, &rng);
            if (cut != NULL) {
                sim_restore(cut);
                cut = NULL;
            } else {
                snprintf(name, sizeof(name), "sw%u", (unsigned)rng_below(&rng, SWITCHES));
                cut = look_trunk(world, name, rng_below(&rng, 2));
                sim_cut(cut);
            }
            announce_some_job(world, &rng);
            assert_settles(world, 20);
        }
        world_free(world);
    }
}

static void add_tenant(struct world *world, const char *name, const char *hosts)
{
    look_order(world_master(world),
               json_pack("{s:s, s:s}", "command", "tenant create", "tenant", name));
    look_order(world_master(world), json_pack("{s:s, s:s, s:[s], s:b}", "command", "tenant add",
                                              "tenant", name, "hosts", hosts, "disruptive", true));
    assert_settles(world, 20);
}

/* Both rings leave leaf3 for the first host of another leaf, and so by the same cable. */
static void tenants_that_are_still_count_as_jobs(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    const uint64_t *sets = &world->counts.sets[UMAD_SM_ATTR_LINEAR_FT];
    add_tenant(world, "red", "host000[12-13,16-17]");
    add_tenant(world, "blue", "host000[14-15,24-25]");
    world_run(world, 5 * US_PER_S);
    assert_int_equal(*sets, 0);
    world_run(world, 30 * US_PER_S);
    /* One block on each other leaf. It is also being read back, and must not be cleared for that.
     */
    assert_int_equal(*sets, RING - 1);
    world_crash(world_master(world), true);
    world_run(world, 60 * US_PER_S);
    assert_settles(world, 20);
    assert_int_equal(*sets, RING - 1);
    world_free(world);
}

static bool carries_groups(struct world *world, const struct sim_port *trunk)
{
    const struct fabric *state = member_state(world_master(world)->member);
    const struct fabric_tree *tree = table_get(state->trees, trunk->node->info.node_guid);
    unsigned used = 0;
    for (size_t i = 0; i < fabric_tree_size(tree); i++) {
        used |= tree->masks[i]; /* These switches have one mask for each MLID. */
    }
    return used >> trunk->number & 1;
}

static void multicast_leaves_each_cable_that_is_drained(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    world_run(world, 5 * US_PER_S);
    for (unsigned drained = 0; drained < LEAF_HOSTS - 1; drained++) {
        unsigned n = 0;
        while (!carries_groups(world, look_trunk(world, "leaf5", n))) {
            assert_in_range(++n, 1, LEAF_HOSTS - 1);
        }
        const struct sim_port *trunk = look_trunk(world, "leaf5", n);
        look_order(world_master(world), json_pack("{s:s, s:s, s:i}", "command", "drain", "switch",
                                                  "leaf5", "port", trunk->number));
        assert_settles(world, 20);
        assert_false(carries_groups(world, trunk));
    }
    world_free(world);
}

static void a_successor_finishes_a_rebalancing_that_was_under_way(void **state)
{
    (void)state;
    uint64_t goal = 0;
    for (unsigned sets = 0; sets < 40; sets += 13) {
        struct world *world = look_boot("tree3:4");
        struct machine *master = world_master(world);
        struct error error;
        json_t *result = world_call(
            master, json_pack("{s:s, s:[s]}", "command", "routes roots", "switches", "leaf3-1"),
            &error);
        assert_true(json_integer_at(result, "steps") > 1);
        assert_int_equal(json_integer_at(result, "cleared_switches"), 0);
        json_decref(result);
        if (sets > 0) {
            world_set_fuse(master, sets, 0);
            world_run(world, 5 * US_PER_S);
        }
        assert_settles(world, 20);
        goal = sets == 0 ? look_routes(world) : goal;
        assert_int_equal(look_routes(world), goal);
        world_free(world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_survive_a_failover_and_a_cable_and_end_with_their_lifetime),
        cmocka_unit_test(jobs_come_and_go_while_cables_fail_on_random_fabrics),
        cmocka_unit_test(tenants_that_are_still_count_as_jobs),
        cmocka_unit_test(multicast_leaves_each_cable_that_is_drained),
        cmocka_unit_test(a_successor_finishes_a_rebalancing_that_was_under_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Seeded fabrics that live through seeded changes. net_route() verifies every step. */
#include <inttypes.h>

#include "check.h"
#include "net.h"
#include "routing/check.h"

enum { SEEDS = 100, STEPS = 20 };

static uint64_t last_seed; /* Printed if a test fails. */

static struct net *random_net(struct rng *rng)
{
    unsigned size = 1 + rng_below(rng, 6);
    unsigned other = 1 + rng_below(rng, 4);
    struct net *net = NULL;
    switch (rng_below(rng, 6)) {
    case 0:
        net = net_two_levels(size, rng_below(rng, 5), other, 1 + size % 2);
        break;
    case 1:
        net = net_three_levels(4);
        break;
    case 2:
        net = net_torus(other);
        break;
    default:
        net = net_ring_with_chords(rng, size * other, rng_below(rng, size * other + 1));
    }
    for (unsigned s = rng_chance(rng, 0.3) ? 0 : net->n_switches; s < net->n_switches; s++) {
        unsigned added = net_add_host(net, s);
        net->hosts[added].is_inner = true;
    }
    net_scramble(net, rng);
    net->lmc = rng_below(rng, 3);
    for (unsigned i = 0; i < net->n_cables; i++) {
        net->cables[i].mbps /= rng_chance(rng, 0.05) ? 4 : 1;
        net->cables[i].off = rng_chance(rng, 0.03);
    }
    return net;
}

static void swap_far_ends(struct net_cable *a, struct net_cable *b)
{
    struct net_cable old = *a;
    a->ends[1] = b->ends[1];
    a->ports[1] = b->ports[1];
    b->ends[1] = old.ends[1];
    b->ports[1] = old.ports[1];
}

static void change_something(struct net *net, struct rng *rng)
{
    unsigned s = rng_below(rng, net->n_switches);
    struct net_cable *cable = &net->cables[rng_below(rng, net->n_cables)];
    switch (rng_below(rng, 12)) {
    case 0:
        net->switches[s].off ^= true;
        break;
    case 1:
        net->hosts[net->n_hosts > 0 ? rng_below(rng, net->n_hosts) : 0].off ^= true;
        break;
    case 2:
        net_add_host(net, s);
        break;
    case 3:
        net_add_cable(net, s, net_add_switch(net, rng_below(rng, 3)));
        break;
    case 4:
        net_add_cable(net, s, rng_below(rng, net->n_switches));
        break;
    case 5:
        swap_far_ends(cable, &net->cables[rng_below(rng, net->n_cables)]);
        break;
    case 6:
        for (unsigned i = 0; i < net->n_cables; i++) {
            net->cables[i].off = false;
            net->switches[net->cables[i].ends[0]].off = false;
        }
        break;
    default:
        cable->off ^= true;
    }
}

static void expect_checker_to_agree(const struct net *net, uint32_t max_load)
{
    struct routing_loads loads;
    struct error error;
    assert_int_equal(routing_check(&net->input, net->tables, &loads, &error), 0);
    assert_int_equal(loads.max, max_load);
    routing_loads_close(&loads);
}

static void routes_stay_sound_through_any_changes(void **state)
{
    (void)state;
    for (last_seed = 1; last_seed <= SEEDS; last_seed++) {
        struct rng rng = {last_seed};
        struct net *net = random_net(&rng);
        for (unsigned step = 0; step < STEPS; step++) {
            expect_checker_to_agree(net, net_route(net).max_load);
            if (step % 4 == 3) {
                assert_int_equal(net_route(net).tables, 0);
            }
            do {
                change_something(net, &rng);
            } while (rng_chance(&rng, 0.3));
        }
        net_free(net);
    }
}

static void a_failure_in_a_tree_moves_only_the_routes_that_it_broke(void **state)
{
    (void)state;
    for (last_seed = 1; last_seed <= SEEDS; last_seed++) {
        struct rng rng = {last_seed};
        struct net *net = last_seed % 8 == 0 ? net_three_levels(6) : net_two_levels(7, 3, 5, 1);
        net_scramble(net, &rng);
        net_route(net);
        for (unsigned step = 0; step < 2; step++) {
            net->cables[rng_below(&rng, net->n_cables)].off = true;
            struct outcome outcome = net_route(net);
            assert_string_equal(outcome.method, "");
            assert_int_equal(outcome.bystanders, 0);
        }
        net_free(net);
    }
}

static void a_cable_that_returns_brings_back_the_first_tables(void **state)
{
    (void)state;
    for (last_seed = 1; last_seed <= SEEDS; last_seed++) {
        struct rng rng = {last_seed};
        struct net *net = random_net(&rng);
        net_route(net);
        uint64_t digest = net_digest(net);
        struct net_cable *cable = &net->cables[rng_below(&rng, net->n_cables)];
        size_t members = net->input.n_switches;
        bool was_off = cable->off;
        cable->off = true;
        net_route(net);
        cable->off = was_off;
        bool parted = net->input.n_switches != members;
        net_route(net);
        assert_true(parted || net_digest(net) == digest);
        net_free(net);
    }
}

static int name_the_seed(void **state)
{
    (void)state;
    if (last_seed <= SEEDS) {
        print_error("seed %" PRIu64 "\n", last_seed);
    }
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(routes_stay_sound_through_any_changes, name_the_seed),
        cmocka_unit_test_teardown(a_failure_in_a_tree_moves_only_the_routes_that_it_broke,
                                  name_the_seed),
        cmocka_unit_test_teardown(a_cable_that_returns_brings_back_the_first_tables, name_the_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

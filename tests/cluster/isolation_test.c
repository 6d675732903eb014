/* Hosts of two adapters change tenants while devices fall silent, cables fail and masters die. */
#include "base/json.h"
#include "cluster/look.h"
#include "fabric/path.h"
#include "policy/tenants.h"

enum { N_TENANTS = 3, N_HOSTS = 2, N_ADAPTERS = 2, N_STEPS = 12, N_SEEDS = 6 };

static const char *const tenants[N_TENANTS] = {"red", "blue", "green"};
static const char *const hosts[N_HOSTS] = {"gpu0", "gpu1"};

struct site {
    struct world *world;
    uint16_t keys[N_TENANTS];
    struct sim_port *ports[N_HOSTS][N_ADAPTERS]; /* Those of a host are on different switches. */
    struct error error;
};

/* A bit for each tenant that the host's root could reach through the port. */
static unsigned reach_of(const struct site *site, const struct sim_port *port)
{
    const struct sim_port *facing = port->peer;
    unsigned found = 0;
    for (unsigned i = 0; facing != NULL && facing->info.state == MAD_PORT_ACTIVE && i < N_TENANTS;
         i++) {
        struct fabric_keys keys = {facing->pkeys, facing->n_pkeys};
        found |= (unsigned)(fabric_key_in(keys, site->keys[i]) != 0) << i;
    }
    return found;
}

static unsigned reach(const struct site *site, size_t host)
{
    return reach_of(site, site->ports[host][0]) | reach_of(site, site->ports[host][1]);
}

static void check_access(void *ctx, const struct sim_port *port, bool activates)
{
    struct site *site = ctx;
    (void)port, (void)activates;
    for (size_t host = 0; host < N_HOSTS; host++) {
        if (__builtin_popcount(reach(site, host)) > 1) {
            world_fail(site->world, "%s reaches two tenants", hosts[host]);
        }
    }
}

static bool has_member(const struct world *world, const struct sim_node *leaf)
{
    bool found = false;
    for (int i = 0; i < world->n_machines; i++) {
        found |= world->machines[i].port->peer->node == leaf;
    }
    return found;
}

/* Takes the request. */
static bool ask(struct site *site, json_t *request)
{
    json_t *result = world_call(&site->world->machines[0], request, &site->error);
    json_decref(result);
    return result != NULL;
}

static bool change(struct site *site, const char *command, size_t tenant, size_t host)
{
    return ask(site, json_pack("{s:s, s:s, s:[s], s:b}", "command", command, "tenant",
                               tenants[tenant], "hosts", hosts[host], "disruptive", true));
}

/* All hosts begin in red. */
static void boot(struct site *site, uint64_t seed)
{
    struct world *world =
        world_new(&(struct world_options){seed, "tree2:6", .uniform = true, .quiet_hosts = true});
    *site = (struct site){.world = world};
    world_start_all(world);
    assert_settles(world, 30);
    for (size_t i = 0, count = 0; count < (size_t)N_HOSTS * N_ADAPTERS; i++) {
        struct sim_port *port = sim_end_port_at(world->sim, i);
        if (!sim_is_switch(port->node) && !has_member(world, port->peer->node) &&
            port->peer->number <= N_HOSTS) {
            site->ports[count % N_HOSTS][count / N_HOSTS] = port;
            assert_true(
                ask(site, json_pack("{s:s, s:s, s:[o]}", "command", "host add", "host",
                                    hosts[count++ % N_HOSTS], "ports", json_of_guid(port->guid))));
        }
    }
    for (size_t i = 0; i < N_TENANTS; i++) {
        assert_true(
            ask(site, json_pack("{s:s, s:s}", "command", "tenant create", "tenant", tenants[i])));
        site->keys[i] = tenants_named(member_state(world->machines[0].member), tenants[i])->pkey;
    }
    assert_true(change(site, "tenant add", 0, 0) && change(site, "tenant add", 0, 1));
    assert_ptr_not_equal(site->ports[0][0]->peer->node, site->ports[0][1]->peer->node);
    world->promises->check_access = check_access;
    world->promises->ctx = site;
}

static void finish(struct site *site)
{
    sim_heal(site->world->sim);
    world_run(site->world, 15 * US_PER_S); /* The longest pause between retries. */
    assert_settles(site->world, 90);
    assert_null(member_state(site->world->machines[0].member)->removals);
    world_free(site->world);
}

static void cut_trunks(const struct sim_node *leaf)
{
    for (unsigned i = 1; i <= leaf->info.n_ports; i++) {
        struct sim_port *port = (struct sim_port *)&leaf->ports[i];
        if (port->peer != NULL && sim_is_switch(port->peer->node)) {
            sim_cut(port);
        }
    }
}

static void test_a_move_gives_nothing_while_one_adapter_keeps_the_old_key(void **state)
{
    struct site site;
    (void)state;
    boot(&site, 1);
    sim_mute(site.ports[0][1]->peer->node, true);
    assert_false(change(&site, "tenant move", 1, 0));
    assert_int_equal(reach_of(&site, site.ports[0][0]), 0);
    sim_heal(site.world->sim);
    assert_settles(site.world, 60);
    assert_int_equal(reach_of(&site, site.ports[0][0]), 1 << 1);
    finish(&site);
}

static void test_a_key_that_a_silent_adapter_has_kept_does_not_open_its_switch_port(void **state)
{
    struct site site;
    (void)state;
    boot(&site, 1);
    sim_mute(site.ports[0][1]->node, true);
    assert_false(change(&site, "tenant move", 1, 0));
    sim_mute(site.ports[0][0]->peer->node, true);
    assert_false(change(&site, "tenant move", 0, 0));
    sim_mute(site.ports[0][1]->node, false);
    world_run(site.world, 25 * US_PER_S);
    assert_int_equal(reach_of(&site, site.ports[0][1]), 0);
    finish(&site);
}

static void test_a_silent_host_is_removed_at_its_switch_port(void **state)
{
    struct site site;
    (void)state;
    boot(&site, 1);
    sim_mute(site.ports[0][0]->node, true);
    sim_mute(site.ports[0][0]->peer->node, true);
    assert_false(change(&site, "tenant remove", 0, 0));
    sim_mute(site.ports[0][0]->peer->node, false);
    world_run(site.world, 25 * US_PER_S);
    assert_int_equal(reach(&site, 0), 0);
    assert_true(change(&site, "tenant remove", 0, 0));
    finish(&site);
}

static void test_no_repeat_succeeds_while_a_host_out_of_reach_has_the_key(void **state)
{
    struct site site;
    (void)state;
    boot(&site, 1);
    cut_trunks(site.ports[0][1]->peer->node);
    world_run(site.world, 2 * US_PER_S);
    for (int repeat = 0; repeat < 2; repeat++) {
        assert_false(
            ask(&site, json_pack("{s:s, s:s}", "command", "tenant delete", "tenant", "red")));
        assert_non_null(strstr(site.error.text, "gpu0"));
    }
    finish(&site);
}

static void test_a_key_out_of_reach_is_remembered_through_a_move_back_and_forth(void **state)
{
    struct site site;
    (void)state;
    boot(&site, 1);
    sim_mute(site.ports[0][1]->peer->node, true);
    assert_false(change(&site, "tenant move", 1, 0));
    cut_trunks(site.ports[0][1]->peer->node);
    assert_false(change(&site, "tenant move", 0, 0));
    assert_false(change(&site, "tenant move", 1, 0));
    assert_int_equal(reach_of(&site, site.ports[0][0]), 0);
    finish(&site);
}

static void test_one_port_of_a_tenants_host_cannot_be_shared_or_moved(void **state)
{
    struct site site;
    (void)state;
    boot(&site, 1);
    json_t *guid = json_of_guid(site.ports[0][1]->guid);
    assert_false(ask(&site, json_pack("{s:s, s:s, s:[O]}", "command", "tenant move", "tenant",
                                      "blue", "hosts", guid)));
    assert_true(ask(&site, json_pack("{s:s, s:s, s:[O]}", "command", "tenant remove", "tenant",
                                     "red", "hosts", guid)));
    assert_false(ask(&site, json_pack("{s:s, s:[o]}", "command", "tenant share", "hosts", guid)));
    assert_non_null(strstr(site.error.text, "a host has one tenant"));
    finish(&site);
}

static void do_harm(struct site *site)
{
    struct world *world = site->world;
    struct sim_port *port =
        site->ports[rng_below(&world->rng, N_HOSTS)][rng_below(&world->rng, N_ADAPTERS)];
    struct machine *master = world_master(world);
    switch (port->peer != NULL ? rng_below(&world->rng, 7) : 0) {
    case 1:
        sim_mute(port->node, true);
        break;
    case 2:
        sim_mute(port->peer->node, true);
        break;
    case 3:
        cut_trunks(port->peer->node);
        break;
    case 4:
        sim_reboot(port->node, US_PER_S);
        break;
    case 5:
        if (master != NULL && master->number != 0 && world->machines[3 - master->number].member) {
            world_set_fuse(master, 1 + rng_below(&world->rng, 8), 0);
        }
        break;
    default:
        sim_heal(world->sim);
    }
    world_run(world, rng_below(&world->rng, 2) * 3 * US_PER_S);
}

static void run_seed(uint64_t seed)
{
    struct site site;
    boot(&site, seed);
    struct world *world = site.world;
    world_hand_over(&world->machines[0], &world->machines[1], &site.error);
    for (int step = 0; step < N_STEPS && world->failure.text[0] == '\0'; step++) {
        size_t host = rng_below(&world->rng, N_HOSTS), tenant = rng_below(&world->rng, N_TENANTS);
        bool moves = rng_below(&world->rng, 3) > 0;
        do_harm(&site);
        if (change(&site, moves ? "tenant move" : "tenant remove", tenant, host) &&
            reach(&site, host) & (moves ? ~(1U << tenant) : 1U << tenant)) {
            world_fail(world, "%s reaches more than the answer says", hosts[host]);
        }
        for (int i = 1; i < world->n_machines; i++) {
            if (world->machines[i].member == NULL) {
                world_start(&world->machines[i]);
            }
        }
    }
    if (world->failure.text[0] != '\0') {
        fail_msg("seed %d: %s", (int)seed, world->failure.text);
    }
    for (int i = 0; i < world->n_machines; i++) {
        world_set_fuse(&world->machines[i], 0, 0);
    }
    finish(&site);
}

static void test_no_fault_lets_a_host_reach_two_tenants(void **state)
{
    for (uint64_t seed = 1; seed <= *(uint64_t *)*state; seed++) {
        run_seed(seed);
    }
}

/* Takes the number of seeds. */
int main(int argc, char **argv)
{
    uint64_t n_seeds = argc > 1 ? strtoull(argv[1], NULL, 10) : N_SEEDS;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_move_gives_nothing_while_one_adapter_keeps_the_old_key),
        cmocka_unit_test(test_a_key_that_a_silent_adapter_has_kept_does_not_open_its_switch_port),
        cmocka_unit_test(test_a_silent_host_is_removed_at_its_switch_port),
        cmocka_unit_test(test_no_repeat_succeeds_while_a_host_out_of_reach_has_the_key),
        cmocka_unit_test(test_a_key_out_of_reach_is_remembered_through_a_move_back_and_forth),
        cmocka_unit_test(test_one_port_of_a_tenants_host_cannot_be_shared_or_moved),
        cmocka_unit_test_prestate(test_no_fault_lets_a_host_reach_two_tenants, &n_seeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A partition policy on a whole cluster: what ports hold, whatever happens to them or the master.
 */
#include "base/json.h"
#include "cluster/look.h"
#include "fabric/path.h"
#include "mad/sa.h"
#include "policy/scan.h"

enum { DEFAULT = MAD_PKEY_DEFAULT, FULL = MAD_PKEY_FULL, A = 0x0A, B = 0x0B, COMMON = 0x0C };
enum { MAX_PORTS = 64, MAX_KEYS = 128 };

#define OPEN "Default=0x7fff, ipoib: ALL=full;"

static json_t *apply_request(const char *text)
{
    struct buffer bytes = {.bytes = (uint8_t *)text, .size = strlen(text)};
    return json_pack("{s:s, s:{s:s, s:o}}", "command", "partition apply", "file", "name",
                     "test.conf", "bytes", json_of_bytes(&bytes));
}

static void apply(struct world *world, const char *text)
{
    look_order(look_other(world_master(world)), apply_request(text));
    assert_settles(world, 15);
}

static uint16_t key_of(const struct sim_port *port, uint16_t pkey)
{
    return fabric_key_in((struct fabric_keys){port->pkeys, port->n_pkeys}, pkey);
}

static uint16_t *slot_of(struct sim_port *port, uint16_t pkey)
{
    for (size_t i = 0; i < port->n_pkeys; i++) {
        if ((port->pkeys[i] & DEFAULT) == pkey) {
            return &port->pkeys[i];
        }
    }
    fail_msg("%s lacks the key %#x", port->node->name, pkey);
    return port->pkeys;
}

/* The three-group test. */

struct trial {
    struct world *world;
    size_t count;
    struct host {
        struct sim_port *port;
        unsigned group; /* A bit for A, and one for B. */
        bool is_member;
        uint16_t before[MAX_KEYS];
    } hosts[MAX_PORTS];
};

static bool belongs(const struct host *host, uint16_t key)
{
    key &= DEFAULT;
    return key == DEFAULT || key == COMMON || (key == A && host->group & 1) ||
           (key == B && host->group & 2);
}

/* Random keys at random places, with those of the right group, of a wrong one, or of both. */
static void scramble(struct rng *rng, struct host *host)
{
    struct sim_port *port = host->port;
    unsigned held = 1 + rng_below(rng, 3);
    size_t count = 3 + rng_below(rng, 48);
    assert_in_range(port->n_pkeys, 64, MAX_KEYS);
    memset(port->pkeys, 0, port->n_pkeys * sizeof(*port->pkeys));
    for (size_t i = 0; i < count; i++) {
        uint16_t key = i == 0               ? DEFAULT | FULL
                       : i == 1 && held & 1 ? A | FULL
                       : i == 2 && held & 2
                           ? B | FULL
                           : (0x100 + rng_below(rng, 0x7000)) | (rng_below(rng, 2) << 15);
        size_t index = rng_below(rng, port->n_pkeys);
        while (port->pkeys[index] != 0) {
            index = (index + 1) % port->n_pkeys;
        }
        port->pkeys[index] = key;
    }
    memcpy(host->before, port->pkeys, port->n_pkeys * sizeof(*port->pkeys));
}

/* Deals the hosts out to the groups, and writes the policy. */
static void deal(struct trial *trial, struct buffer *text)
{
    struct world *world = trial->world;
    trial->count = 0;
    policy_print(text, "common=%u: ALL_CAS=limited;\n", COMMON);
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        struct sim_port *port = sim_end_port_at(world->sim, i);
        if (sim_is_switch(port->node)) {
            continue;
        }
        struct host *host = &trial->hosts[trial->count++];
        *host = (struct host){.port = port, .group = 1 + rng_below(&world->rng, 3)};
        for (int m = 0; m < world->n_machines; m++) {
            host->is_member |= world->machines[m].port == port;
        }
        scramble(&world->rng, host);
        for (unsigned pkey = A; pkey <= B; pkey++) {
            if (belongs(host, pkey)) {
                policy_print(text, "%u: " GUID_FMT "=full;\n", pkey, port->guid);
            }
        }
    }
    buffer_put(text, "", 1);
}

static void check_tables(const struct trial *trial)
{
    for (const struct host *host = trial->hosts; host < trial->hosts + trial->count; host++) {
        const struct sim_port *port = host->port;
        assert_int_not_equal(port->pkeys[0], 0);
        for (size_t i = 0; i < port->n_pkeys; i++) {
            assert_true(port->pkeys[i] == 0 || belongs(host, port->pkeys[i]));
            /* The default key moves to index 0 if that would be empty. */
            bool moves = (host->before[i] & DEFAULT) == DEFAULT || i == 0;
            if (host->before[i] != 0 && !(moves && !belongs(host, host->before[0]))) {
                assert_int_equal(port->pkeys[i] & DEFAULT,
                                 belongs(host, host->before[i]) ? host->before[i] & DEFAULT : 0);
            }
        }
        for (int side = 0; side < 2; side++) {
            const struct sim_port *end = side == 0 ? port : port->peer;
            assert_int_equal(key_of(end, DEFAULT), host->is_member ? DEFAULT | FULL : DEFAULT);
            assert_int_equal(key_of(end, COMMON), COMMON);
            assert_int_equal(key_of(end, A), host->group & 1 ? A | FULL : 0);
            assert_int_equal(key_of(end, B), host->group & 2 ? B | FULL : 0);
        }
        assert_true(port->peer->info.enforce_inbound && port->peer->info.enforce_outbound);
        assert_int_equal(port->info.state, MAD_PORT_ACTIVE);
    }
}

static void take_nodes(void *ctx, const struct mad_packet *packet)
{
    struct mad_sa_header header;
    assert_false(packet->timed_out);
    mad_sa_header_decode(packet->bytes, &header);
    size_t stride = howmany(mad_node_record_layout.wire_size, 8) * 8;
    for (size_t at = MAD_SA_HEADER_SIZE; at + stride <= packet->size; at += stride) {
        bits_set(ctx, mad_get_bits(packet->bytes + at, 0, 16));
    }
}

/* Sets a bit for the LID of each NodeRecord that the administrator shows the port. */
static void ask_for_nodes(struct world *world, struct sim_port *port, uint8_t *lids)
{
    uint8_t bytes[MAD_SIZE] = {0};
    struct sim_client *client = sim_client_attach(port, take_nodes, lids);
    mad_sa_header_encode(&(struct mad_sa_header){.base_version = 1,
                                                 .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                                 .class_version = 2,
                                                 .method = UMAD_SA_METHOD_GET_TABLE,
                                                 .tid = world_now_us(world) & UINT32_MAX,
                                                 .attribute = UMAD_SA_ATTR_NODE_REC},
                         bytes);
    struct mad_address master = {
        .lid = port->info.sm_lid, .qp = 1, .pkey_index = slot_of(port, DEFAULT) - port->pkeys};
    sim_client_send(client,
                    &(struct mad_packet){
                        .peer = master, .bytes = bytes, .size = sizeof(bytes), .timeout_ms = 100},
                    0);
    world_run(world, 20 * US_PER_MS);
    sim_client_detach(client);
}

/* The members are left out: they are full members of the default partition, so all see them. */
static void check_visibility(const struct trial *trial)
{
    const struct host *end = trial->hosts + trial->count;
    for (const struct host *host = trial->hosts; host < end; host++) {
        uint8_t lids[BITS_SIZE(UINT16_MAX + 1)] = {0};
        if (!host->is_member) {
            ask_for_nodes(trial->world, host->port, lids);
        }
        for (const struct host *other = trial->hosts; !host->is_member && other < end; other++) {
            assert_int_equal(bits_get(lids, other->port->info.lid),
                             other->is_member || (host->group & other->group) != 0);
        }
    }
}

static void strip_default_key_and_drop_a_switch(struct trial *trial)
{
    for (struct host *host = trial->hosts; host < trial->hosts + trial->count; host++) {
        *slot_of(host->port, DEFAULT) = 0;
    }
    struct sim_node *leaf = look_node(trial->world, "leaf1");
    for (unsigned i = 1; i <= leaf->info.n_ports; i++) {
        leaf->ports[i].info.state = leaf->ports[i].peer->info.state = MAD_PORT_INIT;
    }
    leaf->switch_info.port_state_change = 1;
    world_run(trial->world, 12 * US_PER_S);
}

static void three_groups_keep_their_indices_and_see_only_their_own(void **state)
{
    static struct trial trial;
    (void)state;
    for (uint64_t seed = 1; seed <= 4; seed++) {
        print_message("seed %" PRIu64 "\n", seed);
        struct world *world = trial.world = world_new(&(struct world_options){
            .seed = seed, .fabric = "tree2:6", .uniform = true, .quiet_hosts = true});
        struct buffer text = {0};
        deal(&trial, &text);
        world_start_all(world);
        assert_settles(world, 5);
        if (seed % 2 == 0) { /* The master that applies the policy has never read the tables. */
            struct machine *master = world_master(world);
            world_crash(master, true);
            assert_settles(world, 5);
            world_start(master);
            assert_settles(world, 5);
        }
        for (int has_failed_over = 0; has_failed_over <= 1; has_failed_over++) {
            apply(world, (char *)text.bytes);
            check_tables(&trial);
            check_visibility(&trial);
            strip_default_key_and_drop_a_switch(&trial);
            assert_settles(world, 5);
            check_tables(&trial);
            if (!has_failed_over) {
                world_crash(world_master(world), true);
                assert_settles(world, 5);
                check_tables(&trial);
            }
        }
        buffer_close(&text);
        world_free(world);
    }
}

/* Changes of policy. */

#define ONLY_A OPEN "a=0x0a: ALL_CAS=full;"
#define CLOSED "Default=0x7fff, ipoib: SELF=full;"
#define ONLY_B OPEN "b=0x0b: ALL_CAS=full;"

static struct world *boot(const char *fabric, const char *policy)
{
    struct world *world = look_boot(fabric);
    apply(world, policy);
    return world;
}

/* How many host ports, and switch ports in front of them, have the key. */
static size_t count_holders(const struct world *world, uint16_t pkey)
{
    size_t count = 0;
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        const struct sim_port *port = sim_end_port_at(world->sim, i);
        count +=
            port->number != 0 ? (key_of(port, pkey) != 0) + (key_of(port->peer, pkey) != 0) : 0;
    }
    return count;
}

static void take_outcome(void *arg, json_t *result, const char *error)
{
    *(bool *)arg = error == NULL;
    json_decref(result);
}

/* The master dies after each interval of the commit in turn, and then before each of its SMPs. */
static void a_master_killed_at_every_step_of_an_apply_leaves_one_policy_whole(void **state)
{
    enum { TABLES = 16, INSTANTS = 24, STEP_US = 150 };
    (void)state;
    struct world *world = boot("tree2:4", ONLY_A);
    size_t outcomes[2] = {0};
    for (unsigned step = 0; step < INSTANTS + 2 * TABLES; step++) {
        uint16_t new = count_holders(world, A) > 0 ? B : A;
        struct machine *master = world_master(world), *other = look_other(master);
        json_t *request = apply_request(new == A ? ONLY_A : ONLY_B);
        bool succeeded = false;
        world_send(other, request, take_outcome, &succeeded);
        other->due_us = 0;
        json_decref(request);
        if (step < INSTANTS) {
            world_run(world, (uint64_t)step * STEP_US);
            world_crash(master, true);
        } else {
            world_set_fuse(master, step - INSTANTS + 1, 0);
        }
        for (int i = 0; i < 2000 && (master->member != NULL || i == 0); i++) {
            world_run(world, 100);
            /* Removals go out before additions. */
            assert_true(count_holders(world, A) == 0 || count_holders(world, B) == 0);
        }
        assert_null(master->member);
        assert_settles(world, 5);
        bool took_effect = count_holders(world, new) > 0;
        assert_int_equal(count_holders(world, took_effect ? new : A + B - new), TABLES);
        assert_int_equal(count_holders(world, took_effect ? A + B - new : new), 0);
        assert_true(took_effect || !succeeded);
        outcomes[took_effect]++;
        world_start(master);
        assert_settles(world, 5);
    }
    assert_true(outcomes[false] > 0 && outcomes[true] > (size_t)2 * TABLES);
    world_free(world);
}

static void order(struct world *world, const char *command, const char *partition, const char *word)
{
    look_order(world_master(world), json_pack("{s:s, s:s*, s:o*}", "command", command, "partition",
                                              partition, "members", json_pack("[s]", word)));
}

static void adding_a_host_costs_two_sets_on_any_fabric(void **state)
{
    static const char *const fabrics[] = {"tree2:4", "tree2:12"};
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(fabrics); i++) {
        struct world *world = boot(fabrics[i], OPEN "a=0x0a:;");
        world_run(world, US_PER_S);
        world->counts = (struct world_counts){0};
        order(world, "partition add", "a", "host00003=full");
        assert_settles(world, 1);
        assert_int_equal(key_of(look_host(world, "host00003"), A), A | FULL);
        assert_int_equal(world->counts.sets[UMAD_SM_ATTR_PKEY_TABLE], 2);
        assert_int_equal(world->counts.smps, 3); /* Every round looks at the master's own port. */
        world_free(world);
    }
}

static bool is_granted(void *ctx, const struct sim_port *port, uint16_t key)
{
    return port != ctx || key == DEFAULT || key == A;
}

static void a_late_port_with_a_small_table_gets_a_subset_and_an_alarm(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *host = look_host(world, "host00003");
    sim_cut(host);
    assert_settles(world, 5);
    apply(world, "Default=0x7fff, ipoib: SELF=full; a=0x0a: ALL_CAS; b=0x0b: ALL_CAS;");
    host->n_pkeys = host->node->info.partition_cap = 2;
    world->promises->may_hold = is_granted;
    world->promises->ctx = host;
    sim_restore(host);
    assert_settles(world, 5);
    assert_true(host->pkeys[0] == DEFAULT && host->pkeys[1] == A && key_of(host->peer, B) == 0);
    assert_true(look_has_alarm(world_master(world), "pkey_table_full", "host00003"));

    /* The table is full, so this takes two rounds. */
    world->promises->may_hold = NULL;
    apply(world, "Default=0x7fff, ipoib: SELF=full; b=0x0b: ALL_CAS;");
    assert_int_equal(host->pkeys[1], B);
    assert_false(look_has_alarm(world_master(world), "pkey_table_full", ""));
    world_free(world);
}

/* Kills a standby once its database has the present policy. */
static struct machine *leave_behind(struct world *world)
{
    struct machine *stale = look_other(world_master(world));
    world_run(world, 15 * US_PER_S);
    world_crash(stale, true);
    return stale;
}

static void a_degraded_master_that_is_behind_readmits_nobody_and_expels_nobody(void **state)
{
    (void)state;
    struct world *world = boot("tree2:4", ONLY_A);
    struct sim_port *running = look_host(world, "host00003"),
                    *booting = look_host(world, "host00001");
    struct machine *master = world_master(world), *stale = leave_behind(world);
    apply(world, ONLY_B);
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], true);
    }
    world_start(stale);
    world_run(world, 30 * US_PER_S);
    assert_true(member_sm_status(stale->member).degraded);
    assert_true(count_holders(world, A) == 0 && count_holders(world, B) == 16);
    assert_non_null(fabric_partition(member_state(stale->member), A));
    const struct table *shown_by_sa = member_state(stale->member)->pkeys;
    assert_int_equal(fabric_key_in(fabric_keys(table_get(shown_by_sa, running->guid)), A), 0);

    sim_reboot(booting->node, US_PER_S);
    world_run(world, 2 * US_PER_S);
    assert_settles(world, 30);
    assert_true(booting->info.state == MAD_PORT_ACTIVE && count_holders(world, A) == 0);
    assert_int_equal(count_holders(world, B), 16);

    world_start(master);
    world_run(world, 15 * US_PER_S);
    assert_settles(world, 30);
    assert_true(count_holders(world, A) == 0 && count_holders(world, B) == 16);
    world_free(world);
}

/* The member misses the edit, which is the first to name a partition or a later one. The host is
 * off at the time, or goes down with its switch before the member has seen it. */
static void a_degraded_master_gives_no_key_to_a_port_that_it_has_not_seen_running(void **state)
{
    (void)state;
    for (int way = 0; way < 4; way++) {
        struct world *world = boot("tree2:4", way & 1 ? CLOSED "a=0x0a: ALL_CAS=full;" : CLOSED);
        struct sim_port *host = look_host(world, "host00003");
        struct machine *master = world_master(world), *stale = leave_behind(world);
        if (way & 2) {
            sim_reboot(host->node, 60 * US_PER_S);
            assert_settles(world, 5);
        }
        apply(world, CLOSED "b=0x0b: ALL_CAS=full;");
        for (int i = 0; i < world->n_machines; i++) {
            world_crash(&world->machines[i], true);
        }
        if (!(way & 2)) {
            sim_reboot(host->peer->node, 0);
            sim_reboot(host->node, 0);
        }
        world_start(stale);
        world_run(world, 70 * US_PER_S);
        assert_true(member_sm_status(stale->member).degraded);
        assert_int_equal(host->info.state, MAD_PORT_ACTIVE);
        assert_int_equal(count_holders(world, A), 0);
        assert_int_equal(key_of(host, DEFAULT), DEFAULT);
        assert_int_equal(key_of(host->peer, DEFAULT), DEFAULT);
        assert_true(host->peer->info.enforce_inbound);
        assert_true(look_has_alarm(stale, "keys_held", "without a quorum") || !(way & 1));

        world_start(master);
        world_run(world, 15 * US_PER_S);
        assert_settles(world, 30);
        assert_int_equal(count_holders(world, B), 16);
        assert_false(look_has_alarm(world_master(world), "keys_held", ""));
        world_free(world);
    }
}

static void a_host_that_reboots_without_a_quorum_gets_its_keys_back(void **state)
{
    (void)state;
    struct world *world = boot("tree2:4", ONLY_A);
    struct machine *master = world_master(world);
    world_crash(look_other(master), true);
    world_crash(master, true);
    world_run(world, 10 * US_PER_S);
    struct sim_port *host = look_host(world, "host00003");
    for (int with_switch = 0; with_switch <= 1; with_switch++) {
        if (with_switch) {
            sim_reboot(host->peer->node, US_PER_S);
        }
        sim_reboot(host->node, US_PER_S);
        world_run(world, 2 * US_PER_S);
        assert_settles(world, 15);
        assert_true(member_sm_status(world_master(world)->member).degraded);
        assert_int_equal(count_holders(world, A), 16);
    }
    world_free(world);
}

/* As if OpenSM had run on a member's own port, and so left no other trace. */
static void keys_that_were_taken_while_the_cluster_was_down_wait_for_the_operator(void **state)
{
    (void)state;
    struct world *world = boot("tree2:4", ONLY_A);
    struct sim_port *host = look_host(world, "host00003");
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], true);
    }
    *slot_of(host, A) = *slot_of(host->peer, A) = 0;
    world_run(world, 60 * US_PER_S);
    world_start_all(world);
    assert_settles(world, 5);
    assert_true(look_has_alarm(world_master(world), "keys_held", "1 port"));
    sim_reboot(host->node, US_PER_S);
    world_run(world, 2 * US_PER_S);
    assert_settles(world, 5);
    assert_int_equal(count_holders(world, A), 14);
    sim_reboot(host->peer->node, US_PER_S);
    sim_reboot(host->node, US_PER_S);
    world_run(world, 2 * US_PER_S);
    assert_settles(world, 15);
    assert_int_equal(count_holders(world, A), 14);
    order(world, "partition confirm", NULL, NULL);
    assert_settles(world, 5);
    assert_int_equal(count_holders(world, A), 16);
    world_free(world);
}

static void after_a_restore_keys_wait_for_the_operator(void **state)
{
    (void)state;
    struct world *world = boot("tree2:4", ONLY_A);
    struct sim_port *host = look_host(world, "host00003");
    struct fabric backup = {0};
    fabric_assign(&backup, member_state(world_master(world)->member));
    fabric_hold_keys(&backup, "the policy comes from a backup");
    order(world, "partition remove", "a", "ALL_CAS");
    order(world, "partition add", "a", "host00003=limited");
    assert_settles(world, 5);
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], true);
        world_wipe(&world->machines[i]);
        world->machines[i].config.restore = &backup;
    }
    world_start_all(world);
    world_run(world, 30 * US_PER_S);
    assert_settles(world, 5);
    assert_true(count_holders(world, A) == 2 && key_of(host, A) == A);
    assert_true(look_has_alarm(world_master(world), "keys_held", "8 ports"));
    const struct fabric *replica = member_state(world_master(world)->member);
    assert_int_equal(fabric_key_in(fabric_keys(table_get(replica->pkeys, host->guid)), A), A);

    struct error error;
    json_t *preview = world_call(
        world_master(world),
        json_pack("{s:s, s:b}", "command", "partition confirm", "dry_run", true), &error);
    assert_int_equal(json_integer_at(preview, "n_gaining"), 8);
    json_decref(preview);
    order(world, "partition confirm", NULL, NULL);
    assert_settles(world, 5);
    assert_true(count_holders(world, A) == 16 && key_of(host, A) == (A | FULL));
    assert_false(look_has_alarm(world_master(world), "keys_held", ""));
    world_free(world);
    fabric_close(&backup);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_groups_keep_their_indices_and_see_only_their_own),
        cmocka_unit_test(a_master_killed_at_every_step_of_an_apply_leaves_one_policy_whole),
        cmocka_unit_test(adding_a_host_costs_two_sets_on_any_fabric),
        cmocka_unit_test(a_late_port_with_a_small_table_gets_a_subset_and_an_alarm),
        cmocka_unit_test(a_degraded_master_that_is_behind_readmits_nobody_and_expels_nobody),
        cmocka_unit_test(a_degraded_master_gives_no_key_to_a_port_that_it_has_not_seen_running),
        cmocka_unit_test(a_host_that_reboots_without_a_quorum_gets_its_keys_back),
        cmocka_unit_test(keys_that_were_taken_while_the_cluster_was_down_wait_for_the_operator),
        cmocka_unit_test(after_a_restore_keys_wait_for_the_operator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

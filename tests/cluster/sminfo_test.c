/* The SMInfo protocol, against a scripted foreign manager. */
#include "base/json.h"
#include "cluster/look.h"
#include "fabric/managers.h"
#include "fabric/registry.h"
#include "mad/sa.h"

enum { DROPPED = -1 };

/* A manager that only answers, and that changes state as a HANDOVER tells it. */
struct foreigner {
    struct world *world;
    struct sim_port *port;
    struct sim_client *client;
    struct mad_sm_info info;
    uint64_t m_key;
    int status; /* Of the answer to its last request. */
    struct mad_sm_info answer;
    unsigned handovers; /* That it has had from a master. */
};

static void transmit(struct foreigner *foreigner, const struct mad_smp *smp, struct mad_address to,
                     uint32_t timeout_ms)
{
    uint8_t bytes[MAD_SIZE];
    mad_smp_encode(smp, bytes);
    sim_client_send(foreigner->client,
                    &(struct mad_packet){
                        .peer = to, .bytes = bytes, .size = MAD_SIZE, .timeout_ms = timeout_ms},
                    0);
}

static const struct mad_member_record last_group = {
    .mgid = {0xFF, 0x12, [15] = 1}, .mlid = 0xFFFE, .pkey = 0xFFFF, .mtu = 4, .rate = 3};

static void name_groups(struct foreigner *foreigner, const struct mad_packet *request)
{
    uint8_t bytes[MAD_SIZE] = {0};
    struct mad_sa_header header;
    mad_sa_header_decode(request->bytes, &header);
    header.method = UMAD_SA_METHOD_GET_TABLE_RESP;
    header.record_words = 7;
    mad_sa_header_encode(&header, bytes);
    mad_member_record_encode(&last_group, bytes + MAD_SA_HEADER_SIZE);
    sim_client_send(foreigner->client,
                    &(struct mad_packet){.peer = request->peer, .bytes = bytes, .size = MAD_SIZE},
                    0);
}

static void receive(void *ctx, const struct mad_packet *packet)
{
    struct foreigner *foreigner = ctx;
    struct mad_smp smp;
    struct mad_header header;
    if (mad_parse_header(packet, &header) == 0 && header.method == UMAD_SA_METHOD_GET_TABLE) {
        name_groups(foreigner, packet);
    }
    if (packet->timed_out || mad_parse_smp(packet, &smp) < 0 ||
        smp.attribute != UMAD_SM_ATTR_SM_INFO) {
        return;
    }
    if (smp.method == UMAD_METHOD_GET_RESP) {
        foreigner->status = mad_smp_status(&smp);
        mad_sm_info_decode(smp.data, &foreigner->answer);
        return;
    }
    if (smp.method == UMAD_METHOD_SET && smp.modifier == MAD_SM_HANDOVER) {
        struct mad_sm_info sender;
        mad_sm_info_decode(smp.data, &sender);
        foreigner->handovers += sender.state == MAD_SM_MASTER;
        foreigner->info.state = MAD_SM_MASTER;
    }
    mad_sm_info_encode(&foreigner->info, smp.data);
    mad_smp_make_reply(&smp, 0);
    transmit(foreigner, &smp, packet->peer, 0);
}

static void arrive(struct foreigner *foreigner, struct world *world, const char *host,
                   unsigned priority, unsigned state)
{
    struct sim_port *port = look_host(world, host);
    *foreigner = (struct foreigner){
        .world = world,
        .port = port,
        .client = sim_manager_attach(port, receive, foreigner),
        .info = {.guid = port->guid, .sm_key = 1, .priority = priority, .state = state}};
}

/* Sends a Set, or with command 0 a Get, in the name of a manager in 'state'. Returns the status. */
static int ask(struct foreigner *foreigner, const struct machine *machine, unsigned command,
               unsigned state)
{
    static uint64_t tid;
    struct mad_sm_info sender = foreigner->info;
    struct mad_smp smp = {.base_version = 1,
                          .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                          .class_version = 1,
                          .method = command != 0 ? UMAD_METHOD_SET : UMAD_METHOD_GET,
                          .tid = ++tid,
                          .attribute = UMAD_SM_ATTR_SM_INFO,
                          .modifier = command,
                          .m_key = foreigner->m_key};
    sender.state = state;
    mad_sm_info_encode(&sender, smp.data);
    foreigner->status = DROPPED;
    transmit(foreigner, &smp, (struct mad_address){.lid = machine->port->info.lid}, 100);
    world_run(foreigner->world, 500);
    return foreigner->status;
}

static unsigned state_of(const struct machine *machine)
{
    return member_sm_status(machine->member).info.state;
}

static struct machine *bring_to_state(struct foreigner *foreigner, unsigned state)
{
    struct machine *master = world_master(foreigner->world);
    struct machine *machine = state == MAD_SM_MASTER ? master : look_other(master);
    if (state == MAD_SM_NOT_ACTIVE || state == MAD_SM_DISCOVERING) {
        assert_int_equal(ask(foreigner, machine,
                             state == MAD_SM_NOT_ACTIVE ? MAD_SM_DISABLE : MAD_SM_DISCOVER,
                             MAD_SM_MASTER),
                         0);
    }
    assert_int_equal(state_of(machine), state);
    return machine;
}

static void every_pair_of_state_and_set_has_its_outcome(void **state)
{
    enum {
        X = -1,
        N = MAD_SM_NOT_ACTIVE,
        D = MAD_SM_DISCOVERING,
        S = MAD_SM_STANDBY,
        M = MAD_SM_MASTER
    };
    /* The state in the answer, for HANDOVER, ACKNOWLEDGE, DISABLE, STANDBY, DISCOVER and 6. */
    static const int outcomes[4][6] = {
        [N] = {X, X, X, S, X, X},
        [D] = {D, X, X, X, X, X},
        [S] = {S, S, N, X, D, X},
        [M] = {M, M, X, X, X, X},
    };
    (void)state;
    for (unsigned own = N; own <= M; own++) {
        for (unsigned command = 1; command <= 6; command++) {
            struct world *world = look_boot("tree2:4");
            struct foreigner foreigner;
            arrive(&foreigner, world, "host00007", 0, MAD_SM_STANDBY);
            struct machine *machine = bring_to_state(&foreigner, own);
            unsigned legal_sender = command == MAD_SM_ACKNOWLEDGE ? S : M;
            for (unsigned sender = N; sender <= M; sender++) {
                foreigner.info.sm_key = sender == legal_sender ? 2 : 1;
                assert_int_equal(ask(&foreigner, machine, command, sender),
                                 UMAD_STATUS_INVALID_ATTR_VALUE);
                assert_int_equal(state_of(machine), own);
            }
            foreigner.info.sm_key = 1;
            int outcome = outcomes[own][command - 1];
            assert_int_equal(ask(&foreigner, machine, command, legal_sender),
                             outcome == X ? UMAD_STATUS_INVALID_ATTR_VALUE : 0);
            assert_int_equal(foreigner.answer.state, outcome == X ? (int)own : outcome);
            assert_settles(world, 5);
            world_free(world);
        }
    }
}

static void the_activity_count_rises(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct foreigner foreigner;
    arrive(&foreigner, world, "host00007", 0, MAD_SM_STANDBY);
    assert_int_equal(ask(&foreigner, world_master(world), 0, 0), 0);
    uint32_t count = foreigner.answer.activity;
    world_run(world, US_PER_S);
    assert_int_equal(ask(&foreigner, world_master(world), 0, 0), 0);
    assert_true(foreigner.answer.activity > count);
    world_free(world);
}

static void the_m_key_guards_sm_info_and_the_sm_key(void **state)
{
    (void)state;
    for (int level = 0; level <= 2; level++) {
        struct world *world = look_boot("tree2:4");
        struct machine *standby = look_other(world_master(world));
        struct foreigner foreigner;
        arrive(&foreigner, world, "host00007", 0, MAD_SM_STANDBY);
        look_order(standby, json_pack("{s:s, s:i, s:i}", "command", "keys set", "m_key", 99,
                                      "protection", level));
        assert_settles(world, 5);
        assert_int_equal(ask(&foreigner, standby, MAD_SM_DISABLE, MAD_SM_MASTER), DROPPED);
        assert_int_equal(ask(&foreigner, standby, 0, 0), level == 2 ? DROPPED : 0);
        assert_int_equal(foreigner.answer.sm_key, level == 0);
        foreigner.m_key = 99;
        assert_int_equal(ask(&foreigner, standby, MAD_SM_DISABLE, MAD_SM_MASTER), 0);
        assert_int_equal(foreigner.answer.sm_key, 1);
        world_free(world);
    }
}

/* The members are on hosts 0, 2 and 5, in the order of their GUIDs. */
static void the_cluster_ranks_by_priority_and_then_by_its_lowest_guid(void **state)
{
    (void)state;
    for (unsigned priority = 13; priority <= 15; priority++) {
        struct world *world = look_boot("tree2:4");
        struct foreigner foreigner;
        struct error error;
        assert_true(world_hand_over(&world->machines[0], &world->machines[2], &error));
        arrive(&foreigner, world, "host00001", priority, MAD_SM_STANDBY);
        world_run(world, 30 * US_PER_S);
        assert_int_equal(foreigner.info.state, priority == 15 ? MAD_SM_MASTER : MAD_SM_STANDBY);
        assert_int_equal(look_count_masters(world), priority < 15);
        assert_non_null(
            table_get(member_state(world->machines[1].member)->managers, foreigner.port->guid));

        sim_client_detach(foreigner.client);
        world_run(world, 15 * US_PER_S);
        assert_settles(world, 5);
        assert_null(member_state(world->machines[1].member)->managers);
        world_free(world);
    }
}

static void two_masters_that_meet_end_as_one(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct foreigner foreigner;
    arrive(&foreigner, world, "host00007", 0, MAD_SM_MASTER);
    world_run(world, US_PER_S);
    assert_int_equal(look_count_masters(world), 0);
    assert_int_equal(foreigner.handovers, 0);
    assert_int_equal(ask(&foreigner, &world->machines[2], MAD_SM_HANDOVER, MAD_SM_MASTER), 0);
    foreigner.info.state = MAD_SM_STANDBY;
    assert_settles(world, 2);
    world_free(world);
}

static void
a_manager_with_another_key_raises_an_alarm_and_one_with_a_false_guid_is_ignored(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct foreigner stranger;
    struct foreigner liar;
    arrive(&stranger, world, "host00007", 15, MAD_SM_STANDBY);
    stranger.info.sm_key = 2;
    arrive(&liar, world, "host00006", 15, MAD_SM_MASTER);
    liar.info.guid++;
    world_run(world, 30 * US_PER_S);
    assert_int_equal(look_count_masters(world), 1);
    assert_int_equal(table_count(member_state(world->machines[1].member)->managers), 1);
    assert_true(look_has_alarm(&world->machines[1], "foreign_sm_key", "0x0002c903000000c1"));
    world_free(world);
}

static void a_released_fabric_goes_to_the_standby_and_then_sees_no_set(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct foreigner foreigner;
    struct error error;
    assert_null(world_call(&world->machines[1], json_pack("{s:s}", "command", "release"), &error));
    assert_non_null(strstr(error.text, "no master"));
    arrive(&foreigner, world, "host00007", 0, MAD_SM_STANDBY);
    world_run(world, US_PER_S);
    look_order(world_master(world), json_pack("{s:s}", "command", "release"));
    for (int steps = 0; foreigner.info.state != MAD_SM_MASTER; steps++) {
        assert_true(steps < 10000);
        world_run(world, 100);
    }
    /* OpenSM would hand the fabric straight back to a member that still said Standby. */
    for (int i = 0; i < world->n_machines; i++) {
        assert_int_not_equal(member_sm_status(world->machines[i].member).info.state,
                             MAD_SM_STANDBY);
    }
    world_run(world, US_PER_S);
    uint64_t sets = sim_counters(world->sim)->sets;
    sim_client_detach(foreigner.client);
    sim_cut(look_trunk(world, "leaf1", 0));
    world_crash(&world->machines[0], true);
    world_run(world, 130 * US_PER_S);
    assert_int_equal(sim_counters(world->sim)->sets, sets);
    assert_int_equal(state_of(&world->machines[1]), MAD_SM_NOT_ACTIVE);
    const struct fabric_preview *preview =
        table_get(member_state(world->machines[1].member)->preview, 0);
    assert_true(preview->route_blocks > 0);
    assert_int_equal(preview->moved_lids, 0);

    look_order(&world->machines[2], json_pack("{s:s}", "command", "takeover"));
    assert_settles(world, 5);
    world_free(world);
}

static void a_better_master_that_is_met_gets_a_handover_unless_it_has_another_key(void **state)
{
    (void)state;
    for (uint64_t sm_key = 1; sm_key <= 2; sm_key++) {
        struct world *world = look_boot("tree2:4");
        struct foreigner foreigner;
        arrive(&foreigner, world, "host00007", 15, MAD_SM_MASTER);
        foreigner.info.sm_key = sm_key;
        world_master(world)->port->info.sm_lid = foreigner.port->info.lid;
        world_run(world, 10 * US_PER_S);
        assert_int_equal(look_count_masters(world), 0);
        assert_int_equal(foreigner.handovers, sm_key == 1);
        world_free(world);
    }
}

static void a_port_whose_m_key_we_lack_shows_nobody_our_sm_key(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct machine *standby = look_other(world_master(world));
    struct foreigner foreigner;
    arrive(&foreigner, world, "host00007", 0, MAD_SM_STANDBY);
    standby->port->info.m_key = 99;
    standby->port->info.m_key_protection = 2;
    world_run(world, 12 * US_PER_S);
    assert_true(member_sm_status(standby->member).is_locked_out);
    assert_int_equal(ask(&foreigner, standby, 0, 0), DROPPED);
    world_free(world);
}

static const struct fabric_preview *preview_with(struct world *world, const char *document,
                                                 const char *text)
{
    struct machine *machine = &world->machines[1];
    struct buffer bytes = {.bytes = (uint8_t *)text, .size = strlen(text)};
    look_order(machine,
               json_pack("{s:s+, s:b, s:{s:s, s:o}}", "command", document, " apply", "disruptive",
                         true, "file", "name", "test.conf", "bytes", json_of_bytes(&bytes)));
    look_order(machine, json_pack("{s:s}", "command", "rescan"));
    world_run(world, US_PER_S);
    return table_get(member_state(machine->member)->preview, 0);
}

static void the_preview_counts_new_gids_and_no_keys_that_are_there_already(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    look_order(&world->machines[1], json_pack("{s:s, s:b}", "command", "release", "force", true));
    world_run(world, US_PER_S);
    const struct fabric_preview *preview =
        preview_with(world, "partition", "Default=0x7fff, ipoib : ALL=full;\n");
    assert_int_equal(preview->pkey_blocks, 0);
    assert_int_equal(preview->moved_lids, 0);
    preview = preview_with(world, "settings", "subnet_prefix 0xfe80000000000001\n");
    assert_int_equal(preview->moved_lids, 8);
    world_free(world);
}

static void a_foreign_masters_group_keeps_even_the_last_mlid(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct foreigner foreigner;
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], true);
        world_wipe(&world->machines[i]);
        world->machines[i].config.priority = 10;
    }
    arrive(&foreigner, world, "host00007", 0, MAD_SM_MASTER);
    world_start_all(world);
    world_run(world, 2 * US_PER_S);
    const struct fabric *inherited = member_state(world->machines[0].member);
    assert_int_equal(fabric_orders(inherited)->mode, FABRIC_COMPETING);
    assert_non_null(fabric_group(inherited, last_group.mgid));
    assert_int_equal(fabric_group(inherited, last_group.mgid)->mlid, last_group.mlid);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_of_state_and_set_has_its_outcome),
        cmocka_unit_test(the_activity_count_rises),
        cmocka_unit_test(the_m_key_guards_sm_info_and_the_sm_key),
        cmocka_unit_test(the_cluster_ranks_by_priority_and_then_by_its_lowest_guid),
        cmocka_unit_test(two_masters_that_meet_end_as_one),
        cmocka_unit_test(
            a_manager_with_another_key_raises_an_alarm_and_one_with_a_false_guid_is_ignored),
        cmocka_unit_test(a_released_fabric_goes_to_the_standby_and_then_sees_no_set),
        cmocka_unit_test(a_better_master_that_is_met_gets_a_handover_unless_it_has_another_key),
        cmocka_unit_test(a_port_whose_m_key_we_lack_shows_nobody_our_sm_key),
        cmocka_unit_test(a_foreign_masters_group_keeps_even_the_last_mlid),
        cmocka_unit_test(the_preview_counts_new_gids_and_no_keys_that_are_there_already),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Settings, OpenSM's other files, and the history. */
#include "check.h"
#include "fabric/blob.h"
#include "fabric/keys.h"
#include "policy/opensm.h"

static struct fabric fabric;
static struct error error;

#define SOURCE(text) (&(struct source){"f", span_of(text), .error = &error})

static int forget(void **state)
{
    (void)state;
    fabric_close(&fabric);
    return 0;
}

static void each_kind_of_port_has_its_own_lanes_fitted_to_its_link(void **state)
{
    struct settings settings = {0};
    struct fabric_lanes lanes;
    (void)state;
    assert_int_equal(
        settings_parse(&settings, SOURCE("qos true\nqos_sl2vl 1\nqos_ca_sl2vl 0,5,15\n"
                                         "qos_vlarb_low 0:9, 7:8, 1:7\nqos_high_limit -1")),
        0);
    settings_store(&settings, &fabric);
    struct fabric_node *node = fabric_put_node(&fabric, 1, 1);
    node->type = MAD_NODE_ADAPTER;
    node->ports[1].info = (struct mad_port_info){.state = MAD_PORT_INIT,
                                                 .operational_vls = 3,
                                                 .vl_arbitration_low_cap = 2,
                                                 .vl_arbitration_high_cap = 1};
    assert_true(fabric_port_lanes(&fabric, &node->ports[1], &lanes));
    assert_memory_equal(lanes.vls, ((uint8_t[]){0, 1, 15, 0}), 4);
    assert_memory_equal(lanes.low, ((uint8_t[]){0, 9, 3, 8, 0, 0}), 6);
    assert_memory_equal(lanes.high, ((uint8_t[]){0, 4, 0, 0}), 4);
    node->type = MAD_NODE_SWITCH;
    assert_true(fabric_port_lanes(&fabric, &node->ports[1], &lanes));
    assert_memory_equal(lanes.vls, ((uint8_t[]){1, 0, 0}), 3);
    assert_false(fabric_port_lanes(&fabric, &node->ports[0], &lanes));
}

static void bad_settings_are_refused_and_no_key_is_shown(void **state)
{
    static const char *const cases[][2] = {
        {"\nlmc 8", "f:2:5: lmc must be a number from 0 to 7"},
        {"lmc", "f:1:4: lmc has no value"},
        {"lmc=1", "f:1:1: \"lmc\" takes its value after a space"},
        {"qos yes", "f:1:5: expected TRUE or FALSE"},
        {"qos_vlarb_low 0:1,2", "f:1:19: expected VL:WEIGHT"},
        {"qos_sl2vl 0,16", "f:1:13: a VL must be"},
        {"m_key=0xc0ffee", "f:1:1: expected a setting and its value, and \"m_key\" is none"},
    };
    struct settings settings = {0};
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(settings_parse(&settings, SOURCE(cases[i][0])), -EINVAL);
        assert_null(strstr(error.text, "c0ffee"));
        error.text[strlen(cases[i][1])] = '\0';
        assert_string_equal(error.text, cases[i][1]);
    }
}

static void list_skipped(void *ctx, struct span name, const char *reason)
{
    (void)reason;
    policy_print(ctx, "%.*s ", (int)name.size, name.at);
}

static void opensm_conf_gives_settings_and_keys_but_no_priority(void **state)
{
    struct settings settings = {0};
    struct buffer skipped = {0};
    (void)state;
    assert_int_equal(
        opensm_read_conf(SOURCE("sm_priority 14\nlmc 2\nm_key 0x77\nsm_key 5\nar_mode 1\n"
                                "m_key_protection_level 2\nlmc\t1 # The later one."),
                         &settings, &fabric, list_skipped, &skipped),
        0);
    settings_store(&settings, &fabric);
    buffer_put(&skipped, "", 1);
    assert_string_equal((char *)skipped.bytes, "sm_priority ar_mode ");
    const struct fabric_settings *options = fabric_settings(&fabric);
    assert_true(options->lmc == 1 && !options->has_priority && options->qos == FABRIC_QOS_OFF);
    const struct fabric_secrets *secrets = table_get(fabric.secrets, 0);
    assert_true(secrets->sm_key == 5 && secrets->m_key == 0x77 && secrets->m_key_protection == 2);

    assert_int_equal(opensm_read_m_keys(SOURCE("0x1 0x77\n\n0x2 0x66\n\n0x3 0x0\n"), &fabric), 0);
    assert_true(table_count(fabric.old_keys) == 1 && table_get(fabric.old_keys, 0x66) != NULL);
    assert_int_equal(opensm_read_conf(SOURCE("m_key 0xc0ffeeg"), &settings, &fabric, NULL, NULL),
                     -EINVAL);
    assert_null(strstr(error.text, "c0ffee"));
    buffer_close(&skipped);
}

static void what_opensm_conf_leaves_out_stays_as_it_was_given(void **state)
{
    struct settings settings = {0};
    (void)state;
    assert_int_equal(opensm_read_conf(SOURCE("# Empty"), &settings, &fabric, NULL, NULL), 0);
    assert_memory_equal(&settings, &(struct settings){0}, sizeof(settings));
    assert_int_equal(opensm_read_conf(SOURCE("qos TRUE\nsm_key 5"), &settings, &fabric, NULL, NULL),
                     0);
    assert_int_equal(opensm_read_conf(SOURCE("no_partition_enforcement TRUE\npart_enforce both"),
                                      &settings, &fabric, NULL, NULL),
                     0);
    settings_store(&settings, &fabric);
    assert_true(fabric_settings(&fabric)->qos == FABRIC_QOS_ON && fabric_sm_key(&fabric) == 5);
    assert_int_equal(fabric_settings(&fabric)->enforcement, 0);
}

static void what_opensm_runs_with_is_taken_as_opensm_takes_it(void **state)
{
    struct settings settings = {0};
    struct buffer skipped = {0};
    (void)state;
    struct source *source = SOURCE(
        "max_op_vls 8\nqos true\nlmc 9\npart_enforce Off\nsubnet_timeout \"12\"\nlmc=2\n"
        "qos_sl2vl 0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,7,0,\nsweep_interval 5\nsweep_interval 0xa\n"
        "cc_ca_cong_setting_ccti_min 0 0\nreassign_lids TRUE\nlog_prefix (null)\n");
    assert_int_equal(opensm_read_conf(source, &settings, &fabric, list_skipped, &skipped), 0);
    assert_int_equal(source->n_warnings, 6);
    settings_store(&settings, &fabric);
    const struct fabric_settings *taken = fabric_settings(&fabric);
    assert_true(taken->max_op_vls == 5 && taken->qos == FABRIC_QOS_OFF && !taken->has_lmc);
    assert_true(taken->enforcement != 0 && taken->ports.subnet_timeout == 12);
    assert_string_equal(settings.values[settings_find(span_of("qos_sl2vl"))],
                        "0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,7");
    buffer_put(&skipped, "", 1);
    assert_string_equal((char *)skipped.bytes, "reassign_lids ");
    assert_int_equal(opensm_read_conf(SOURCE("a=1: ALL;"), &settings, &fabric, NULL, NULL),
                     -EINVAL);
    buffer_close(&skipped);
}

static void options_that_defeat_a_handover_are_named(void **state)
{
    (void)state;
    assert_null(opensm_handover_obstacle(span_of("ignore_other_sm TRUE\nignore_other_sm FALSE")));
    assert_null(opensm_handover_obstacle(span_of("sweep_interval 0")));
    assert_null(opensm_handover_obstacle(span_of("sweep_on_trap FALSE")));
    assert_string_equal(opensm_handover_obstacle(span_of("ignore_other_sm TRUE")),
                        "ignore_other_sm TRUE");
    assert_string_equal(opensm_handover_obstacle(span_of("sweep_interval 0\nsweep_on_trap FALSE")),
                        "sweep_on_trap FALSE and sweep_interval 0");
}

static void guid2lid_reserves_lids_that_are_free(void **state)
{
    size_t count;
    (void)state;
    assert_int_equal(opensm_read_lids(SOURCE("0x11 0x0004 0x0005\n\n0x12 0x0005 0x0005\n0x13 6 6"),
                                      &fabric, &count),
                     0);
    assert_int_equal(count, 2);
    const struct fabric_address *address = fabric_address_of_lid(&fabric, 5);
    assert_true(address->guid == 0x11 && address->lmc == 1 && address->absent_since_s != 0);
    assert_int_equal(opensm_read_lids(SOURCE("0x14 9 10"), &fabric, &count), -EINVAL);
    assert_int_equal(opensm_read_lids(SOURCE("0x14 0xc000 0xc000"), &fabric, &count), -EINVAL);
}

static void the_history_is_bounded_but_keeps_what_is_in_force(void **state)
{
    struct buffer text = {0}, kept = {0};
    (void)state;
    policy_print(&text, "x");
    for (int i = 0; i < 210; i++) {
        fabric_add_revision(
            &fabric, &(struct fabric_revision){.document = i == 0 ? FABRIC_QOS : FABRIC_PARTITIONS},
            &text);
    }
    assert_int_equal(fabric_policy_revision(&fabric), 210);
    assert_int_equal(table_count(fabric.texts), 202);
    assert_null(fabric_revision(&fabric, FABRIC_PARTITIONS, 9));
    blob_get(fabric.texts, fabric_revision(&fabric, FABRIC_QOS, UINT64_MAX)->number, &kept);
    assert_int_equal(kept.size, 1);
    buffer_close(&text);
    buffer_close(&kept);
}

static void old_revisions_keep_only_what_differs_and_read_back_whole(void **state)
{
    static const char *const texts[] = {
        "aaaa bb cccc", "aaaa bb bb cccc", "aaaa cccc", "", "aa", "aaaa", "aaaa"};
    (void)state;
    fabric_edit_upkeep(&fabric)->format = 2;
    for (size_t i = 0; i < 2 * ARRAY_SIZE(texts); i++) {
        const char *text = i % 2 == 0 ? texts[i / 2] : "another document";
        fabric_add_revision(&fabric, &(struct fabric_revision){.document = i % 2},
                            &(struct buffer){(uint8_t *)text, strlen(text), 0});
    }
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        struct buffer text = {0};
        fabric_revision_text(&fabric, fabric_revision(&fabric, FABRIC_PARTITIONS, 2 * i + 1),
                             &text);
        buffer_put(&text, "", 1);
        assert_string_equal((char *)text.bytes, texts[i]);
        buffer_close(&text);
    }
    assert_int_equal(table_count(fabric.texts), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_kind_of_port_has_its_own_lanes_fitted_to_its_link, forget),
        cmocka_unit_test_teardown(bad_settings_are_refused_and_no_key_is_shown, forget),
        cmocka_unit_test_teardown(opensm_conf_gives_settings_and_keys_but_no_priority, forget),
        cmocka_unit_test_teardown(what_opensm_conf_leaves_out_stays_as_it_was_given, forget),
        cmocka_unit_test_teardown(what_opensm_runs_with_is_taken_as_opensm_takes_it, forget),
        cmocka_unit_test(options_that_defeat_a_handover_are_named),
        cmocka_unit_test_teardown(guid2lid_reserves_lids_that_are_free, forget),
        cmocka_unit_test_teardown(old_revisions_keep_only_what_differs_and_read_back_whole, forget),
        cmocka_unit_test_teardown(the_history_is_bounded_but_keeps_what_is_in_force, forget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

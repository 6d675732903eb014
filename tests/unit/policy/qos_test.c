/* Which QoS rule a request for a path meets, and which files are refused. */
#include "policy/qos.h"

#include <stdio.h>

#include "check.h"

static struct fabric fabric;
static struct error error;

static int load(const char *text)
{
    struct buffer tidy = {0};
    int rc = qos_store(&(struct source){"q", span_of(text), .error = &error}, &fabric, &tidy);
    buffer_close(&tidy);
    return rc;
}

/* Hosts 1 to 5. Host 3 is in partition 0x12, "blue". */
static int make_hosts(void **state)
{
    (void)state;
    for (unsigned guid = 1; guid <= 5; guid++) {
        struct fabric_node *node = fabric_put_node(&fabric, guid, 1);
        node->type = guid == 5 ? MAD_NODE_ROUTER : MAD_NODE_ADAPTER;
        node->ports[1].guid = guid;
        snprintf((char *)node->description, sizeof(node->description), "h%u HCA-1", guid);
    }
    struct fabric_pkeys *row =
        table_put(&fabric.pkeys, 3, row_new(offsetof(struct fabric_pkeys, keys) + 2));
    row->keys[0] = 0x8012;
    struct fabric_partition *blue = table_put(&fabric.partitions, 0x12, row_new(sizeof(*blue)));
    snprintf(blue->name, sizeof(blue->name), "blue");
    return 0;
}

static int forget(void **state)
{
    (void)state;
    fabric_close(&fabric);
    return 0;
}

static const struct fabric_qos_rule *match(unsigned from, unsigned to, struct qos_question question)
{
    question.from = fabric_port(&fabric, from, 1);
    question.to = fabric_port(&fabric, to, 1);
    question.has_service_id = question.service_id != 0;
    question.has_class = question.qos_class != 0;
    return qos_match(&fabric, &question);
}

#define SL(from, to, ...) match(from, to, (struct qos_question){__VA_ARGS__})->sl
#define GROUP(lines) "port-groups\nport-group\n" lines "\nend-port-group\nend-port-groups\n"
#define LEVEL(lines) "qos-levels\nqos-level\n" lines "\nend-qos-level\nend-qos-levels\n"
#define RULE(lines) \
    "qos-match-rules\nqos-match-rule\n" lines "\nend-qos-match-rule\nend-qos-match-rules\n"
#define ULPS(lines) "qos-ulps\n" lines "\nend-qos-ulps\n"

static void a_group_holds_ports_by_guid_name_partition_or_kind(void **state)
{
    static const struct {
        const char *field;
        unsigned member;
    } cases[] = {{"port-guid: 9-0x20, 2", 2},
                 {"port-name: x/P1, \"h4 HCA-1/P1\"", 4},
                 {"pkey: 0x8012", 3},
                 {"partition: blue", 3},
                 {"node-type: Switch, router", 5}};
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char text[512];
        snprintf(text, sizeof(text),
                 RULE("destination: Big Ones\nqos-level-name: L") GROUP("name: Big Ones\n%s")
                     LEVEL("name: L\nsl: 3") ULPS("default: 1"),
                 cases[i].field);
        assert_int_equal(load(text), 0);
        for (unsigned host = 1; host <= 5; host++) {
            assert_int_equal(SL(1, host, 0), host == cases[i].member ? 3 : 1);
        }
    }
}

static void a_rule_needs_all_its_criteria_and_brings_its_limits(void **state)
{
    (void)state;
#define LIMITS "name: L\nsl: 2\nmtu-limit: 3\nrate-limit: 6\npacket-life: 9\npkey: 0x12"
#define CRITERIA "use: a: b\nqos-class: 7-9,8,11\nservice-id: 5\npkey: 0x10-0x1f\nqos-level-name: L"
    assert_int_equal(load(LEVEL("name: DEFAULT\nsl: 0") LEVEL(LIMITS) RULE(CRITERIA)), 0);
    const struct fabric_qos_rule *rule =
        match(1, 2, (struct qos_question){.qos_class = 9, .service_id = 5, .pkey = 0x8012});
    assert_true(rule->sl == 2 && rule->mtu == 3 && rule->rate == 6 && rule->lifetime == 9);
    assert_true(qos_allows_key(&fabric, rule, 0x8012) && !qos_allows_key(&fabric, rule, 0x13));
    assert_int_equal(SL(1, 2, .qos_class = 10, .service_id = 5, .pkey = 0x12), 0);
    assert_int_equal(SL(1, 2, .qos_class = 9, .pkey = 0x12), 0);
    assert_int_equal(SL(1, 2, .qos_class = 9, .service_id = 5), 0);
}

static void protocols_are_matched_in_order_after_the_full_rules(void **state)
{
    (void)state;
    assert_int_equal(load(ULPS("default: 1\nsdp, port-num 80-90 : 2\nSDP: 3\niser: 4\nipoib: 5\n"
                               "srp, target-port-guid 4: 6\nany, source-target-port-guid 5 : 7")
                              LEVEL("name: L\nsl: 8")
                                  RULE("service-id: 0x10051\nqos-level-name: L")),
                     0);
    assert_int_equal(SL(1, 2, 0), 1);
    assert_int_equal(SL(1, 2, .service_id = 0x10050), 2);
    assert_int_equal(SL(1, 2, .service_id = 0x10051), 8);
    assert_int_equal(SL(1, 2, .service_id = 0x10001), 3);
    assert_int_equal(SL(1, 2, .service_id = 0x1060CBC), 4);
    assert_int_equal(SL(1, 2, .pkey = 0xFFFF), 5);
    assert_true(SL(1, 4, 0) == 6 && SL(4, 1, 0) == 1 && SL(5, 1, 0) == 7 && SL(1, 5, 0) == 7);
}

static void mistakes_are_refused_with_their_place_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {"qos-level\n", "q:1:1: expected port-groups"},
        {"qos-levels\n qos-level\n", "q:2:2: the file ends before end-qos-level"},
        {LEVEL("name: L"), "q:1:1: there is neither a qos-level named DEFAULT"},
        {LEVEL("sl: 16"), "q:3:5: sl must be a number from 0 to 15"},
        {LEVEL("rate-limit: 100"), "q:3:13: \"100\" is no rate code"},
        {LEVEL("colour: red"), "q:3:1: a qos-level has no field \"colour\""},
        {LEVEL("name: L") LEVEL("name: L"), "q:8:7: \"L\" is defined twice"},
        {RULE("qos-level-name: L"), "q:3:17: there is no qos-level \"L\""},
        {RULE("source: G"), "q:3:9: there is no port group \"G\""},
        {GROUP("port-name: h1"), "q:3:12: \"h1\" does not end in a port"},
        {ULPS("srp, pkey 1: 2"), "q:2:1: \"srp\" cannot be matched by \"pkey\""},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(load(cases[i][0]), -EINVAL);
        error.text[strlen(cases[i][1])] = '\0';
        assert_string_equal(error.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_holds_ports_by_guid_name_partition_or_kind),
        cmocka_unit_test(a_rule_needs_all_its_criteria_and_brings_its_limits),
        cmocka_unit_test(protocols_are_matched_in_order_after_the_full_rules),
        cmocka_unit_test(mistakes_are_refused_with_their_place_and_cause),
    };
    return cmocka_run_group_tests(tests, make_hosts, forget);
}

/* What partitions.conf gives each port, and what is refused. */
#include <arpa/inet.h>
#include <stdio.h>

#include "check.h"
#include "policy/grants.h"

enum { SELF = 0x99, SWITCH = 0x50 };

static struct fabric fabric;
static struct error error, warning;

static void take_warning(void *ctx, const char *text)
{
    error_format(ctx, "%s", text);
}

static int load(const char *text)
{
    struct source source = {"p.conf", span_of(text), &error, take_warning, &warning, 0};
    struct partitions partitions = {0};
    struct fabric old = {0};
    warning.text[0] = '\0';
    table_put(&fabric.members, SELF, row_new(sizeof(struct fabric_member)));
    int rc = partitions_parse(&partitions, &source);
    rc = rc < 0 ? rc : grants_store(&partitions, &source, &fabric);
    rc = rc < 0 ? rc : grants_review(&partitions, &source, &fabric, &old, fabric.addresses);
    partitions_close(&partitions);
    return rc;
}

static int forget(void **state)
{
    (void)state;
    fabric_close(&fabric);
    return 0;
}

/* Such as "1=full 7fff=limited". */
static const char *keys_of(uint64_t guid)
{
    static struct error line;
    struct grants grants = {0};
    grants_for_port(&grants, &fabric, guid, guid == SWITCH ? MAD_NODE_SWITCH : MAD_NODE_ADAPTER);
    FILE *out = fmemopen(line.text, sizeof(line.text), "w");
    for (unsigned pkey = 1; pkey <= MAD_PKEY_DEFAULT; pkey++) {
        if (grants_membership(&grants, pkey) != MEMBERSHIP_NONE) {
            fprintf(out, "%x=%s%s", pkey,
                    partitions_membership_name(grants_membership(&grants, pkey)),
                    pkey < MAD_PKEY_DEFAULT ? " " : "");
        }
    }
    fclose(out);
    grants_close(&grants);
    return line.text;
}

static void keywords_name_kinds_of_port_and_the_last_mention_wins(void **state)
{
    (void)state;
    assert_int_equal(
        load("a=1: 7=full, ALL_CAS, 8=full; b=2: ALL_SWITCHES=full, ALL_ROUTERS;\n"
             "c=0x8003, defmember=full: SELF, 7=limi; other=3: 8; Default: ALL=limited"),
        0);
    assert_string_equal(keys_of(7), "1=limited 3=limited 7fff=limited");
    assert_string_equal(keys_of(8), "1=full 3=limited 7fff=limited");
    assert_string_equal(keys_of(SWITCH), "2=full 7fff=limited");
    assert_string_equal(keys_of(SELF), "1=limited 3=full 7fff=full");
}

static void a_keyless_rule_joins_its_name_or_takes_the_lowest_free_key(void **state)
{
    (void)state;
    assert_int_equal(load("x=1:; y: 7; z: 7=full; y: 8=full; 0x20: 8;"), 0);
    assert_string_equal(keys_of(7), "2=limited 3=full 7fff=limited");
    assert_string_equal(keys_of(8), "2=full 20=limited 7fff=limited");
}

static void both_means_full_unless_it_is_allowed(void **state)
{
    (void)state;
    assert_int_equal(load("a=1: 7=both;"), 0);
    assert_string_equal(keys_of(7), "1=full 7fff=limited");
    struct fabric_settings *options = table_put(&fabric.settings, 0, row_new(sizeof(*options)));
    options->allow_both_pkeys = true;
    assert_string_equal(keys_of(7), "1=both 7fff=limited");
}

static void the_way_that_a_file_was_saved_does_not_matter(void **state)
{
    static const char *const files[] = {
        "\xEF\xBB\xBF# one; two\r\na=1:\r\n  7=full\r\n  8\r\n  ;\r\n",
        "a=1: # caf\xE9\r7=full\r8",
        "a\xC2\xA0= 1 :\t7 = full,,8,;;",
        "a=1:\n mgid=ff15::1;\na=1: 07=f, 0X0008=l",
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        assert_int_equal(load(files[i]), 0);
        assert_string_equal(keys_of(7), "1=full 7fff=limited");
        assert_string_equal(keys_of(8), "1=limited 7fff=limited");
    }
}

static void a_large_policy_is_searched_across_its_chunks(void **state)
{
    enum { PORTS = 20000 };
    struct buffer text = {0};
    (void)state;
    for (unsigned pkey = 1; pkey <= 3; pkey++) {
        policy_print(&text, "%u:", pkey);
        for (unsigned guid = 1000; guid < PORTS; guid++) {
            policy_print(&text, "%u,", guid);
        }
        policy_print(&text, ";");
    }
    buffer_put(&text, "", 1);
    assert_int_equal(load((char *)text.bytes), 0);
    struct grants grants = {0};
    for (unsigned guid = 999; guid <= PORTS; guid++) {
        grants_for_port(&grants, &fabric, guid, MAD_NODE_ADAPTER);
        assert_int_equal(grants.count, guid == 999 || guid == PORTS ? 1 : 4);
    }
    grants_close(&grants);
    buffer_close(&text);
}

static void mistakes_are_refused_with_their_place_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "p.conf:1:1: the file is empty"},
        {"a=1: 7\n\nb=2: 8;", "p.conf:3:1: a new rule seems to begin, but line 1 lacks"},
        {"a=1, ipoib 7;", "p.conf:1:1: no colon"},
        {"a=1:\r\n node[1-3];", "p.conf:2:2: \"node[1-3]\" is not a port GUID or a keyword"},
        {"\xEF\xBB\xBF\xC3\xA9=1: 0x2O;",
         "p.conf:1:6: \"0x2O\" is not a port GUID: it holds the letter O"},
        {"a=1: 7 8;", "p.conf:1:6: \"7 8\" lacks a comma"},
        {"a=1: 0x10000000000000000;", "p.conf:1:6: \"0x10000000000000000\" is not a port GUID"},
        {"a=1: 7=fulll;", "p.conf:1:8: unknown membership \"fulll\""},
        {"a=1: 7=;", "p.conf:1:8: unknown membership"},
        {"a=0x8000:;", "p.conf:1:3: \"0x8000\" is key 0"},
        {"a=0x10250:;", "p.conf:1:3: the key \"0x10250\" exceeds 16 bits"},
        {"a=1,mtu=2048:;", "p.conf:1:9: \"2048\" is no MTU code"},
        {"a=1,rate=100:;", "p.conf:1:10: \"100\" is no rate code"},
        {"a=1,sl=16:;", "p.conf:1:8: sl must be a number from 0 to 15"},
        {"a=1,ipiob:;", "p.conf:1:5: unknown flag \"ipiob\""},
        {"a=1: mgid=fe80::1", "p.conf:1:11: \"fe80::1\" is not a multicast GID"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(load(cases[i][0]), -EINVAL);
        error.text[strlen(cases[i][1])] = '\0';
        assert_string_equal(error.text, cases[i][1]);
    }
}

static const struct fabric_group *group_of(const char *text)
{
    uint8_t mgid[MAD_GID_SIZE];
    assert_int_equal(inet_pton(AF_INET6, text, mgid), 1);
    return table_get(fabric.policy_groups, fabric_group_id(mgid));
}

static void groups_take_their_flags_from_their_rule(void **state)
{
    (void)state;
    assert_int_equal(load("a=5, ipoib, mtu=5, rate=7, sl=2, TClass=9, scope=2, scope=5:\n"
                          " mgid=ff12:601b::1\n mgid=ff12::7,Q_Key=0x11,mtu=3,FlowLabel=4\n"
                          " mgid=ff12:401b::2,mtu=4\n ALL=full"),
                     0);
    const struct fabric_group *wide = group_of("ff15:401b:8005::ffff:ffff");
    assert_true(wide->mtu == 5 && wide->rate == 7 && wide->sl == 2 && wide->traffic_class == 9);
    assert_true(wide->qkey == 0xB1B && wide->hop_limit == 0xFF && wide->pkey == 0x8005);
    assert_int_equal(group_of("ff12:601b:8005::1")->qkey, 0xB1B);
    const struct fabric_group *own = group_of("ff12::7");
    assert_true(own->qkey == 0x11 && own->mtu == 3 && own->flow_label == 4 && own->sl == 2);
    assert_null(group_of("ff12:401b:8005::2"));
    assert_non_null(strstr(warning.text, "p.conf:4:7: this IPoIB group is not made"));
    assert_int_equal(table_count(fabric.policy_groups), 6);
}

static void a_plain_flag_may_say_yes_but_not_no(void **state)
{
    (void)state;
    assert_int_equal(load("a=1, ipoib=1:; b=2, ipoib = True:;"), 0);
    assert_int_equal(table_count(fabric.policy_groups), 2);
    assert_int_equal(load("a=1, ipoib=0:;"), -EINVAL);
}

static void add_node(uint64_t guid, unsigned type, unsigned number, uint64_t port_guid)
{
    struct fabric_node *node = fabric_put_node(&fabric, guid, 1);
    node->type = (uint8_t)type;
    node->partition_cap = 2;
    node->ports[number].guid = port_guid;
    fabric_put_address(&fabric, &(struct fabric_address){.guid = port_guid,
                                                         .node_guid = guid,
                                                         .lid = (uint16_t)guid,
                                                         .port = (uint8_t)number});
}

static void a_policy_is_held_against_the_fabric(void **state)
{
    static const char *const slips[][2] = {
        {"a=1: 7=full, 0x33;", "0x0000000000000033 is not in the fabric"},
        {"a=1: 6=full;", "is a node GUID, and names no port: its port 1 is 0x0000000000000007"},
        {"a=1: 7;", "partition 0x0001 has no full member"},
        {"a=1: ALL=full, 7; b=2: 0x50=full;", "p.conf:1:24: ALL includes switches"},
    };
    (void)state;
    add_node(6, MAD_NODE_ADAPTER, 1, 7);
    add_node(SWITCH, MAD_NODE_SWITCH, 0, SWITCH);
    for (size_t i = 0; i < ARRAY_SIZE(slips); i++) {
        assert_int_equal(load(slips[i][0]), 0);
        assert_non_null(strstr(warning.text, slips[i][1]));
    }
    assert_int_equal(load("a=1: 7=full;\nb=2: ALL_CAS=full;"), -EINVAL);
    assert_string_equal(error.text, "p.conf:2:6: port 0x0000000000000007 () would need 3 keys, and "
                                    "its own table holds 2: put it in fewer partitions");

    struct fabric_node *leaf = table_edit(&fabric.nodes, SWITCH);
    leaf->switch_info.enforcement_cap = 2;
    leaf->switch_info.can_enforce_inbound = leaf->switch_info.can_enforce_outbound = true;
    leaf->ports[1].peer_guid = 6;
    leaf->ports[1].peer_port = 1;
    struct fabric_node *host = table_edit(&fabric.nodes, 6);
    host->partition_cap = 128;
    host->ports[1].peer_guid = SWITCH;
    host->ports[1].peer_port = 1;
    assert_int_equal(load("a=1: 7=full;\nb=2: ALL_CAS=full;"), -EINVAL);
    assert_non_null(strstr(error.text, "the table of its switch port ( port 1) holds 2"));
    assert_non_null(strstr(error.text, "move it to a switch with larger tables"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(keywords_name_kinds_of_port_and_the_last_mention_wins, forget),
        cmocka_unit_test_teardown(a_keyless_rule_joins_its_name_or_takes_the_lowest_free_key,
                                  forget),
        cmocka_unit_test_teardown(both_means_full_unless_it_is_allowed, forget),
        cmocka_unit_test_teardown(the_way_that_a_file_was_saved_does_not_matter, forget),
        cmocka_unit_test_teardown(a_large_policy_is_searched_across_its_chunks, forget),
        cmocka_unit_test_teardown(mistakes_are_refused_with_their_place_and_cause, forget),
        cmocka_unit_test_teardown(groups_take_their_flags_from_their_rule, forget),
        cmocka_unit_test_teardown(a_plain_flag_may_say_yes_but_not_no, forget),
        cmocka_unit_test_teardown(a_policy_is_held_against_the_fabric, forget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

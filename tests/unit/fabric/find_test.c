/* The names that every command takes for a device. */
#include "fabric/find.h"

#include <errno.h>
#include <stdio.h>

#include "check.h"
#include "fabric/registry.h"

#define BASE UINT64_C(0x0002c90300a10000)

enum { GPU7 = 0x10, TWIN = 0x20, LIAR = 0x30, OFF = 0x40, LEAF = 0x50, OLD_LEAF = 0x60 };

/* Each port has the LIDs from its node's number plus twice its own, under LMC 1. */
static void add_node(struct fabric *fabric, unsigned number, unsigned n_ports, const char *name)
{
    struct fabric_node *node = fabric_put_node(fabric, BASE + number, MAX(n_ports, 1));
    node->type = n_ports == 0 ? MAD_NODE_SWITCH : MAD_NODE_ADAPTER;
    snprintf((char *)node->description, sizeof(node->description), "%s", name);
    for (unsigned port = n_ports > 0; port <= n_ports; port++) {
        node->ports[port].guid = node->guid + port;
        fabric_put_address(fabric, &(struct fabric_address){.guid = node->guid + port,
                                                            .node_guid = node->guid,
                                                            .lid = number + 2 * port,
                                                            .lmc = 1,
                                                            .port = port});
    }
}

static struct finder make_finder(const char *liar)
{
    struct finder finder = {0};
    struct fabric *fabric = &finder.fabric;
    add_node(fabric, GPU7, 1, "gpu07 mlx5_0");
    add_node(fabric, TWIN, 2, "store1 mlx5_0");
    add_node(fabric, LIAR, 1, liar);
    add_node(fabric, OFF, 1, "gpu09 mlx5_0");
    add_node(fabric, LEAF, 0, "leaf1");
    add_node(fabric, OLD_LEAF, 0, "leaf1 old");
    struct table *before = table_share(fabric->nodes);
    table_remove(&fabric->nodes, BASE + OFF);
    fabric_note_lost_links(fabric, before);
    table_free(before);
    snprintf(table_put(&finder.names, BASE + GPU7, row_new(MAD_SMP_DATA_SIZE)), MAD_SMP_DATA_SIZE,
             "rack3-7 left");
    return finder;
}

static uint64_t port_called(struct finder *finder, const char *name, struct error *error)
{
    struct found_port port;
    return finder_port(finder, name, &port, error) == 0 ? port.guid : 0;
}

static void every_usual_name_finds_the_port(void **state)
{
    static const char *const names[] = {"0x0002c90300a10011",
                                        "0X2C90300A10011",
                                        "0002c90300a10011",
                                        "2c90300a10011",
                                        "0002:c903:00a1:0011",
                                        "00:02:c9:03:00:a1:00:11",
                                        "H-0002c90300a10010",
                                        "0x2c90300a10010",
                                        "18",
                                        "19",
                                        "0x12",
                                        "fe80::2:c903:a1:11",
                                        "fe80:0000:0000:0000:0002:c903:00a1:0011",
                                        "gpu07 mlx5_0",
                                        " gpu07 ",
                                        "gpu07 mlx5_0/P1",
                                        "rack3-7",
                                        "rack3-7 left"};
    struct finder finder = make_finder("other");
    struct error error;
    struct found_port port;
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        assert_int_equal(port_called(&finder, names[i], &error), BASE + GPU7 + 1);
    }
    assert_int_equal(finder_port(&finder, "19", &port, &error), 0);
    assert_int_equal(port.lid, 19);
    assert_int_equal(port_called(&finder, "store1 mlx5_0/P2", &error), BASE + TWIN + 2);
    assert_int_equal(port_called(&finder, "0x00aa00aa00aa00aa", &error), 0x00aa00aa00aa00aa);
    finder_close(&finder);
}

static void a_port_that_is_off_keeps_its_names(void **state)
{
    static const char *const names[] = {"66", "gpu09", "H-0002c90300a10040"};
    struct finder finder = make_finder("other");
    struct error error;
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        assert_int_equal(port_called(&finder, names[i], &error), BASE + OFF + 1);
    }
    finder_close(&finder);
}

static void what_fits_none_or_several_is_refused_with_the_matches(void **state)
{
    static const char *const none[] = {"", "gpu", "0x", "0x0", "999", "0x1g", "gpu07/P", "1:2:3"};
    struct finder finder = make_finder("other");
    struct error error;
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(none); i++) {
        assert_int_equal(port_called(&finder, none[i], &error), 0);
    }
    assert_int_equal(port_called(&finder, "store1", &error), 0);
    assert_string_equal(error.text,
                        "\"store1\" is ambiguous: it names 2 ports: 0x0002c90300a10021 (store1 "
                        "mlx5_0), 0x0002c90300a10022 (store1 mlx5_0)");
    finder_close(&finder);
}

static void a_host_gains_nothing_by_its_description_or_an_alias(void **state)
{
    static const struct {
        const char *name;
        uint64_t meaning;
    } cases[] = {{"gpu07", 0},
                 {"18", 0},
                 {"rack3-7", 0},
                 {"0x0002c90300a10011", BASE + GPU7 + 1},
                 {"0002c90300a10011", BASE + GPU7 + 1},
                 {"0x00aa00aa00aa00aa", 0x00aa00aa00aa00aa}};
    struct error error;
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct finder finder = make_finder(cases[i].name);
        struct fabric_alias *alias =
            table_put(&finder.fabric.aliases, 0x00aa00aa00aa00aa, row_new(sizeof(*alias)));
        *alias = (struct fabric_alias){.guid = 0x00aa00aa00aa00aa, .port_guid = BASE + LIAR + 1};
        assert_int_equal(port_called(&finder, cases[i].name, &error), cases[i].meaning);
        finder_close(&finder);
    }
}

static void no_adapter_stands_in_the_way_of_a_switch(void **state)
{
    static const char *const names[] = {"leaf1", "80", "S-0002c90300a10050"};
    struct finder finder = make_finder("leaf1");
    struct error error;
    uint64_t guid;
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        assert_int_equal(finder_switch(&finder, names[i], &guid, &error), 0);
        assert_int_equal(guid, BASE + LEAF);
    }
    assert_int_equal(finder_switch(&finder, "gpu07", &guid, &error), -EINVAL);
    assert_string_equal(error.text, "gpu07 is no switch");
    finder_close(&finder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_usual_name_finds_the_port),
        cmocka_unit_test(a_port_that_is_off_keeps_its_names),
        cmocka_unit_test(what_fits_none_or_several_is_refused_with_the_matches),
        cmocka_unit_test(a_host_gains_nothing_by_its_description_or_an_alias),
        cmocka_unit_test(no_adapter_stands_in_the_way_of_a_switch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

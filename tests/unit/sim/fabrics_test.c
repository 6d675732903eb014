/* Where fabrics come from: ibnetdiscover's output, and generated shapes. */
#include "rig.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/rng.h"
#include "mad/rate.h"

static const struct sim_options options = {.seed = 1};

static const char site[] =
    "\xEF\xBB\xBF#\r\n# Topology file\r\n\r\n"
    "Chassis 1 (guid 0x8f10400400000)\r\nHostname: big\r\n# Spine Nodes\r\n"
    "vendid=0x8f1\r\ndevid=0x5a5e\r\nsysimgguid=0x8f10400400000\t\t# Chassis 1\r\n"
    "switchguid=0xa0(a1)\t# Line 1 Chip 1\r\n"
    "Switch\t36 \"S-a0\"\t\t# \"rack \"7\" #1 lid 9\" enhanced port 0 lid 12 lmc 0\r\n"
    "[1][ext 6]\t\"H-b0\"[1](b7) \t\t# \"node 4xSDR\" lid 4 4xNDR\r\n"
    "[2]\t\"H-b0\"[2](b8) \t\t# \"node\" lid 8 2xHDR s=4 w=16\r\n"
    "[3]\t\"R-c0\"[1](c1) \t\t# \"gateway\" lid 0 4xFDR10\r\n"
    "\r\nNon-Chassis Nodes\r\n\r\n"
    "caguid=0xb0\r\nCa\t3 \"H-b0\"\t\t# \"node\"\r\n"
    "[1](b7) \t\"S-a0\"[1][ext 6]\t\t# lid 4 lmc 2 \"rack\" lid 12 4xNDR\r\n"
    "[2](b8) \t\"S-a0\"[2]\t\t# lid\u00a08 lmc 0 \"rack\" lid 12 2xHDR\r\n"
    "rtguid=0xc0\r\nRt\t1 \"R-c0\"\t\t# \"gateway\"";

static uint32_t mbps(const struct sim_port *port)
{
    return mad_link_mbps(&port->info, MAD_CAP_EXTENDED_SPEEDS);
}

static void a_grouped_file_from_windows_is_read_whole(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, site, 1);
    const struct sim_node *leaf = rig_node(&rig, "S-a0"), *host = rig_node(&rig, "H-b0");
    assert_string_equal(leaf->description, "rack \"7\" #1 lid 9");
    assert_true(leaf->info.vendor_id == 0x8f1 && leaf->info.device_id == 0x5a5e);
    assert_true(leaf->info.node_guid == 0xa0 && leaf->ports[0].guid == 0xa1);
    assert_true(leaf->switch_info.enhanced_port0 && leaf->ports[0].info.lid == 12);
    assert_true(host->ports[1].info.lid == 4 && host->ports[1].info.lmc == 2);
    assert_true(host->ports[2].info.lid == 8 && host->ports[2].guid == 0xb8);
    assert_true(host->ports[3].info.state == MAD_PORT_DOWN && host->ports[3].guid == 0xb3);
    assert_true(mbps(&leaf->ports[1]) == 400000 && mbps(&host->ports[2]) == 100000);
    const struct sim_port *router = rig_port(&rig, "R-c0", 1);
    assert_true(router->node->info.type == MAD_NODE_ROUTER && mbps(router) == 40000);
    assert_int_equal(router->info.state, MAD_PORT_INIT);

    struct mad_node_info info;
    assert_int_equal(rig_get(&rig, "\1\2", UMAD_SM_ATTR_NODE_INFO, 0), 0);
    mad_node_info_decode(rig.reply.data, &info);
    assert_true(info.port_guid == 0xb8 && info.local_port == 2);
    rig_close(&rig);
}

static void two_hosts_back_to_back_are_a_fabric(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, "Ca 1 \"a\"\n[1] \"b\"[1]\nHca 2 \"b\"\n", 1);
    manager_start(&rig.manager, rig_port(&rig, "b", 1), MAD_SM_MASTER);
    configure(rig.sim, rig.manager.port);
    assert_int_equal(rig_get_by_lid(&rig, 2, UMAD_SM_ATTR_SM_INFO), 0);
    assert_true(rig_audit(&rig).ok);
    rig_close(&rig);
}

static void every_switch_can_route_the_lids_of_its_file(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 32; seed++) {
        struct rig rig;
        rig_init(&rig, "Switch 4 \"s\"\nCa 1 \"h\"\n[1] \"s\"[1] # lid 40000 lmc 0\n", seed);
        assert_true(rig_node(&rig, "s")->switch_info.linear_cap > 40000);
        rig_close(&rig);
    }
}

static void a_broken_file_gets_its_line_and_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "line 1: the file ends without"},
        {"#\r\n\r\nhello\x1b", "line 3: \"hello?\" is not ibnetdiscover output"},
        {"$ ls\nCa 1 \"a\"\nhead $\nCa 1 \"b\"", "line 3: \"head $\" is not ibnetdiscover output"},
        {"caguidd=0x1\nCa 1 \"a\"", "line 1: expected caguid="},
        {"cagid=0x1\nCa 1 \"a\"", "line 1: \"cagid=0x1\" is not"},
        {"Ca 1 \"a\"\nC 1 \"b\"", "line 2: \"C 1 \"b\"\" is not"},
        {"Switch 2 \"a\"\n1] \"a\"[2]", "line 2: \"1] \"a\"[2]\" is not"},
        {"Switch 2 \"a\"\n[1", "line 2: expected a cable"},
        {"[1] \"a\"[1]", "line 1: a cable comes before"},
        {"caguid=0x12345678123456789", "line 1: expected caguid="},
        {"Switch 8 \"a", "line 1: expected a node"},
        {"Switch 255 \"a\"", "line 1: a node must have from 1 to 254 ports"},
        {"Ca 1 \"a\"\nCa 1 \"a\"", "line 2: there is already a node called \"a\""},
        {"Ca 1 \"a\"\n[2] \"a\"[1]", "line 2: \"a\" has no port 2"},
        {"Ca 1 \"a\"\n[1] \"b\"[", "line 2: expected a cable"},
        {"Ca 1 \"a\"\n[1] \"b\"[1]\nCa 1 \"c\"", "line 2: no node is called \"b\""},
        {"Ca 1 \"a\"\n[1] \"b\"[0]\nSwitch 1 \"b\"", "line 2: \"b\" has no port 0"},
        {"Ca 1 \"a\"\n[1] \"a\"[1]", "line 2: a cable has both ends in one port"},
        {"Switch 3 \"a\"\n[1] \"a\"[2]\n[3] \"a\"[2]", "line 3: \"a\"[2] already has a cable"},
        {"Switch 3 \"a\" # \"\" base port 0 lid 49152", "line 1: LID 49152 is above"},
        {"Ca 1 \"a\"\n[1] \"b\"[1] # lid 0 lmc 8", "line 2: an LMC must be"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct sim *sim;
        struct error error;
        assert_int_equal(sim_parse(cases[i][0], strlen(cases[i][0]), &options, &sim, &error),
                         -EINVAL);
        error.text[strlen(cases[i][1])] = '\0';
        assert_string_equal(error.text, cases[i][1]);
    }
}

static void a_listing_is_read_as_saved_from_a_terminal(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig,
             "Switch 3 is down tonight\nHostname: head\n[10:15] [admin@head ~]$ ibnetdiscover\n"
             "\x1b[?2004l\rswitchguid=0x10(10)\nSwitch4 \"s\"# \"sw\" base port 0 lid 1 lmc 0\n"
             "[3]\"h\"[1](21)# \"one\" lid 2 4xEDR\n\nCa1 \"h\"\n"
             "[1]+  Done sleep 1\n[admin@head ~]$ exit\nScript done",
             1);
    assert_int_equal(rig_node(&rig, "s")->info.node_guid, 0x10);
    assert_ptr_equal(rig_node(&rig, "s")->ports[3].peer, &rig_node(&rig, "h")->ports[1]);
    rig_close(&rig);
}

/* Writes a node with the blanks, line ends and comments that 'rng' picks. */
static void write_node(FILE *out, const struct sim_node *node, struct rng *rng)
{
    const char *end = rng_below(rng, 2) ? "\r\n" : "\n", *gap = rng_below(rng, 2) ? "\t" : "  ";
    fprintf(out, "# \"%s%s%s=0x%" PRIx64 "%s", end, end,
            sim_is_switch(node) ? "switchguid" : "caguid", node->info.node_guid, end);
    fprintf(out, "%s%s%u \"%s\"%s# \"[1] # x\" lid %u lmc 0%s",
            sim_is_switch(node) ? "Switch" : "Ca", gap, node->info.n_ports, node->name, gap,
            node->ports[0].info.lid, end);
    for (unsigned i = node->info.n_ports; i > 0; i--) {
        const struct sim_port *port = &node->ports[i];
        if (port->peer != NULL) {
            fprintf(out, "[%u]%s%s\"%s\"[%u]%s# lid %u lmc 0 \"y\" lid 1 4xEDR%s", i,
                    rng_below(rng, 4) ? "" : "[ext 3]", gap, port->peer->node->name,
                    port->peer->number, gap, port->info.lid, end);
        }
    }
}

static void assert_same_port(const struct sim_port *a, const struct sim_port *b)
{
    assert_true(a->guid == b->guid && a->info.lid == b->info.lid && mbps(a) == mbps(b));
    assert_int_equal(a->peer != NULL, b->peer != NULL);
    if (a->peer != NULL && b->peer != NULL) {
        assert_string_equal(a->peer->node->name, b->peer->node->name);
        assert_int_equal(a->peer->number, b->peer->number);
    }
}

static void any_fabric_reads_back_however_it_is_written(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= 100; seed++) {
        struct rng rng = {seed};
        struct rig written, read;
        char spec[32], *text;
        size_t size;
        snprintf(spec, sizeof(spec), "irregular:%u:%u", 2 + seed % 9, seed);
        rig_init(&written, spec, seed);
        configure(written.sim, written.port);
        size_t count = sim_node_count(written.sim), first = rng_below(&rng, count);
        FILE *out = open_memstream(&text, &size);
        for (size_t i = 0; i < count; i++) {
            write_node(out, sim_node_at(written.sim, (first + i) % count), &rng);
        }
        fclose(out);
        rig_init(&read, text, seed);
        assert_int_equal(sim_node_count(read.sim), count);
        for (size_t i = 0; i < count; i++) {
            const struct sim_node *node = sim_node_at(written.sim, i);
            for (unsigned number = 0; number <= node->info.n_ports; number++) {
                assert_same_port(&node->ports[number], rig_port(&read, node->name, number));
            }
        }
        free(text);
        rig_close(&written);
        rig_close(&read);
    }
}

static void a_damaged_file_is_read_or_gets_a_line_number(void **state)
{
    (void)state;
    size_t accepted = 0;
    for (unsigned seed = 1; seed <= 5000; seed++) {
        struct rng rng = {seed};
        size_t size = rng_below(&rng, 2) ? strlen(site) : 1 + rng_below(&rng, strlen(site));
        char *text = xmemdup(site, size);
        for (int changes = 1 + (int)rng_below(&rng, 3); changes > 0; changes--) {
            text[rng_below(&rng, size)] = site[rng_below(&rng, sizeof(site))];
        }
        struct sim *sim = NULL;
        struct error error;
        if (sim_parse(text, size, &options, &sim, &error) == 0) {
            accepted++;
        } else if (strncmp(error.text, "line ", 5) != 0 || strtol(error.text + 5, NULL, 10) < 1) {
            fail_msg("seed %u: %s", seed, error.text);
        }
        sim_free(sim);
        free(text);
    }
    assert_in_range(accepted, 100, 4900);
}

static void shapes_have_their_sizes_and_names(void **state)
{
    (void)state;
    static const struct {
        const char *spec, *name, *neighbour;
        size_t nodes;
        unsigned port;
    } cases[] = {
        {"tree2:8", "leaf7", "host00031", 32 + 12, 4},
        {"tree2:8", "spine3", "leaf7", 32 + 12, 8},
        {"tree3:4", "spine3-1", "core1-0", 16 + 20, 3},
        {"torus:3", "sw0-0", "sw0-1", 18 + 9, 4},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct rig rig;
        rig_init(&rig, cases[i].spec, 1);
        assert_int_equal(sim_node_count(rig.sim), cases[i].nodes);
        assert_string_equal(rig_port(&rig, cases[i].name, cases[i].port)->peer->node->name,
                            cases[i].neighbour);
        rig_close(&rig);
    }
    static const char *const bad[] = {"tree2:",    "tree2:1",      "tree2:255",
                                      "torus:3:1", "irregular:4:", "tree3:254"};
    struct sim *sim;
    struct error error;
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        assert_int_equal(sim_generate(bad[i], &options, &sim, &error), -EINVAL);
    }
    assert_int_equal(sim_generate("cube:3", &options, &sim, &error), -ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_grouped_file_from_windows_is_read_whole),
        cmocka_unit_test(two_hosts_back_to_back_are_a_fabric),
        cmocka_unit_test(every_switch_can_route_the_lids_of_its_file),
        cmocka_unit_test(a_listing_is_read_as_saved_from_a_terminal),
        cmocka_unit_test(a_broken_file_gets_its_line_and_cause),
        cmocka_unit_test(any_fabric_reads_back_however_it_is_written),
        cmocka_unit_test(a_damaged_file_is_read_or_gets_a_line_number),
        cmocka_unit_test(shapes_have_their_sizes_and_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Cabling plans in each format, what a check says of them, and what it finds without one. */
#include <stdlib.h>

#include "base/rng.h"
#include "check.h"
#include "exchange/cabling.h"
#include "exchange/plan_file.h"
#include "view/cabling.h"

/* Four rails in each of two groups of four hosts. A leaf has its hosts on ports 1 to 4. */
enum { SPINES = 4, LEAVES = 8, RAILS = 4, HOSTS = 8, PORTS = 12 };

#define SPINE(n) (UINT64_C(0x1000) + (n))
#define LEAF(n) (UINT64_C(0x2000) + (n))
#define ADAPTER(host, rail) (UINT64_C(0x10000) + UINT64_C(0x100) * (host) + UINT64_C(2) * (rail))

static void add_node(struct fabric *fabric, uint64_t guid, unsigned n_ports, const char *name)
{
    struct fabric_node *node = fabric_put_node(fabric, guid, n_ports);
    node->type = n_ports > 1 ? MAD_NODE_SWITCH : MAD_NODE_ADAPTER;
    node->ports[n_ports == 1].guid = guid + (n_ports == 1);
    snprintf((char *)node->description, sizeof(node->description), "%s", name);
}

static void unplug(struct fabric *fabric, uint64_t guid, unsigned number)
{
    const struct fabric_port old = *fabric_port(fabric, guid, number);
    if (old.peer_guid != 0) {
        fabric_edit_port(fabric, old.peer_guid, old.peer_port)->peer_guid = 0;
        fabric_edit_port(fabric, guid, number)->peer_guid = 0;
    }
}

static void plug(struct fabric *fabric, uint64_t a, unsigned a_port, uint64_t b, unsigned b_port)
{
    unplug(fabric, a, a_port);
    unplug(fabric, b, b_port);
    for (int end = 0; end < 2; end++) {
        struct fabric_port *port = fabric_edit_port(fabric, end ? b : a, end ? b_port : a_port);
        port->peer_guid = end ? a : b;
        port->peer_port = (uint8_t)(end ? a_port : b_port);
        port->info.state = MAD_PORT_ACTIVE;
        port->info.width_active = 2; /* 4xQDR */
        port->info.speed_active = 4;
    }
}

static void swap(struct fabric *fabric, uint64_t a, unsigned a_port, uint64_t b, unsigned b_port)
{
    struct fabric_port x = *fabric_port(fabric, a, a_port), y = *fabric_port(fabric, b, b_port);
    plug(fabric, a, a_port, y.peer_guid, y.peer_port);
    plug(fabric, b, b_port, x.peer_guid, x.peer_port);
}

static struct fabric make_tree(void)
{
    struct fabric fabric = {0};
    char name[48];
    for (unsigned i = 0; i < SPINES; i++) {
        snprintf(name, sizeof(name), "MF0;spine%u:MQM8700/U1", i);
        add_node(&fabric, SPINE(i), PORTS, name);
    }
    for (unsigned i = 0; i < LEAVES; i++) {
        snprintf(name, sizeof(name), "leaf%u", i);
        add_node(&fabric, LEAF(i), PORTS, name);
        for (unsigned j = 0; j < SPINES; j++) {
            plug(&fabric, LEAF(i), 5 + j, SPINE(j), 1 + i);
        }
    }
    for (unsigned i = 0; i < HOSTS * RAILS; i++) {
        unsigned host = i / RAILS, rail = i % RAILS;
        snprintf(name, sizeof(name), "gpu%u mlx5_%u", host, rail);
        add_node(&fabric, ADAPTER(host, rail), 1, name);
        plug(&fabric, ADAPTER(host, rail), 1, LEAF(host / 4 * RAILS + rail), 1 + host % 4);
    }
    return fabric;
}

/* Puts a device with another GUID in the place of that one. */
static void replace(struct fabric *fabric, uint64_t old, uint64_t new, const char *name)
{
    unsigned n_ports = fabric_node(fabric, old)->n_ports;
    add_node(fabric, new, n_ports, name);
    for (unsigned i = 1; i <= n_ports; i++) {
        struct fabric_port port = *fabric_port(fabric, old, i);
        if (port.peer_guid != 0) {
            plug(fabric, new, i, port.peer_guid, port.peer_port);
        }
    }
    table_remove(&fabric->nodes, old);
}

enum style { IBNETDISCOVER, TOPO, TOPOCONFIG, NDT, BY_HOST, STYLES };

static void write_cable(FILE *out, enum style style, const struct fabric_port *port,
                        const struct fabric_port *peer)
{
    char own[65], far[65];
    unsigned host = (peer->node_guid >> 8) & 0xff, rail = (peer->node_guid & 0xff) / 2;
    bool is_host = peer->guid != 0;
    fabric_describe(fabric_node_of(port), own);
    snprintf(far, sizeof(far), is_host ? "gpu%u" : "spine%u",
             is_host ? host : (unsigned)(peer->node_guid & 7));
    if (style == TOPOCONFIG) {
        fprintf(out, "0x%" PRIx64 ",%u,0x%" PRIx64 ",%u,Any,Active\n", port->node_guid,
                port->number, is_host ? peer->guid : peer->node_guid, peer->number);
    } else if (style == TOPO && is_host) {
        fprintf(out, "   P%u -4x-10G-> HCA %s mlx5_%u/P1\n", port->number, far, rail);
    } else if (style == TOPO) {
        fprintf(out, "   P%u -> MQM8700 %s P%u\n", port->number, far, peer->number);
    } else if (style == NDT && is_host) {
        fprintf(out, "R1,%s,Port %u,%s,%s mlx5_%u,40000\n", own, port->number, far, far, rail);
    } else if (style == NDT) {
        fprintf(out, "R1,%s,Port %u,%s,Port %u,QDR\n", own, port->number, far, peer->number);
    } else {
        fprintf(out, "A;7;%s;%u/%u;B;9;\"%s\";%u;\"two\r\nlines\"\r\n", own, (port->number + 1) / 2,
                2 - port->number % 2, far, is_host ? rail + 1 : peer->number);
    }
}

static struct cable_plan read_plan(const char *text, struct error *error)
{
    struct cable_plan plan;
    plan_file_read(&plan, "plan", &(struct buffer){(uint8_t *)text, strlen(text), 0}, error);
    return plan;
}

/* The plan of the sound tree, after it has been through the form in which it is stored. */
static struct cable_plan make_plan(enum style style)
{
    static const char *const headings[STYLES] = {
        [NDT] = "rack #,#Fields:StartDevice,StartPort,EndDevice,EndPort,Speed\n",
        [BY_HOST] = "Hall 2;;;\r\n\r\nFrom;;;;To\r\nRack;U;Name;Port;Rack;U;Name;Port;Notes\r\n",
        [TOPOCONFIG] = "0x2000,12,-,-,Any,Disabled\n"};
    struct fabric fabric = make_tree();
    struct error error = {""};
    struct buffer tidy = {0};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputs(headings[style] != NULL ? headings[style] : "# A plan.\n", out);
    for (unsigned i = 0; style != IBNETDISCOVER && i < LEAVES; i++) {
        fprintf(out, style == TOPO ? "MQM8700 leaf%u\n" : "\n", i);
        for (unsigned number = 1; number <= 4 + SPINES; number++) {
            const struct fabric_port *port = fabric_port(&fabric, LEAF(i), number);
            write_cable(out, style, port, fabric_peer(&fabric, port));
        }
    }
    if (style == IBNETDISCOVER) {
        cabling_write(&fabric, out);
    }
    fclose(out);
    struct cable_plan plan = read_plan(text, &error);
    plan_file_write(&plan, &tidy);
    buffer_put(&tidy, "", 1);
    cable_plan_close(&plan);
    assert_string_equal(error.text, "");
    plan = read_plan((char *)tidy.bytes, &error);
    cable_plan_store(&plan, &fabric);
    cable_plan_close(&plan);
    plan = cable_plan_load(&fabric);
    assert_int_equal(plan.n_cables, LEAVES * (4 + SPINES));
    free(text);
    buffer_close(&tidy);
    fabric_close(&fabric);
    return plan;
}

/* Each of 'words' must be in the text or advice of one problem, in this order. Closes 'fabric'. */
static void assert_problems(const struct cable_plan *plan, struct fabric *fabric,
                            const char *const *words)
{
    json_t *result = cabling_check(plan, fabric);
    JSON_FOREACH (problem, result, "problems") {
        struct error said;
        error_format(&said, "%s: %s", json_text_at(problem, "text"),
                     json_text_at(problem, "advice"));
        if (*words == NULL || strstr(said.text, *words++) == NULL) {
            fail_msg("%s", said.text);
        }
    }
    if (*words != NULL) {
        fail_msg("nothing says \"%s\"", *words);
    }
    json_decref(result);
    fabric_close(fabric);
}

#define PROBLEMS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_PROBLEM ((const char *const[]){NULL})

static void every_format_finds_the_same_faults(void **state)
{
    (void)state;
    for (enum style style = 0; style < STYLES; style++) {
        struct cable_plan plan = make_plan(style);
        struct fabric fabric = make_tree();
        assert_problems(&plan, &fabric, NO_PROBLEM);

        fabric = make_tree();
        swap(&fabric, LEAF(0), 1, LEAF(4), 2);
        plug(&fabric, LEAF(1), 9, SPINE(0), 2);
        plug(&fabric, LEAF(2), 10, LEAF(3), 10);
        unplug(&fabric, LEAF(7), 8);
        assert_problems(&plan, &fabric,
                        PROBLEMS("are swapped: Swap the cables in leaf",
                                 "Move the cable in leaf1 port 9 to leaf1 port 5.",
                                 "port 10 is not in the plan", "port 8 is missing"));

        fabric = make_tree();
        for (unsigned i = 1; i <= LEAVES; i++) {
            unplug(&fabric, SPINE(2), i);
        }
        table_remove(&fabric.nodes, SPINE(2));
        assert_problems(&plan, &fabric, PROBLEMS(" is missing, with its 8 planned cables"));
        cable_plan_close(&plan);
    }
}

static void a_replacement_is_no_miscable_but_another_host_is(void **state)
{
    (void)state;
    for (enum style style = 0; style < STYLES; style++) {
        struct cable_plan plan = make_plan(style);
        struct fabric fabric = make_tree();
        replace(&fabric, ADAPTER(1, 1), 0x900000, "gpu1 mlx5_1");
        replace(&fabric, ADAPTER(2, 1), 0x900100, "MT4123 ConnectX6 Mellanox Technologies");
        replace(&fabric, ADAPTER(3, 1), 0x900200, "GPU3.example.org HCA-2");
        replace(&fabric, LEAF(1), 0x900300, "Quantum Mellanox Technologies");
        replace(&fabric, SPINE(0), 0x900400, "Quantum Mellanox Technologies");
        assert_problems(&plan, &fabric, NO_PROBLEM);

        fabric = make_tree();
        replace(&fabric, ADAPTER(1, 1), 0x900000, "visitor mlx5_0");
        /* topoconfig.conf does not say whose adapter it was. */
        assert_problems(&plan, &fabric,
                        style == TOPOCONFIG
                            ? NO_PROBLEM
                            : PROBLEMS("visitor mlx5_0 port 1 to leaf1", "missing"));
        cable_plan_close(&plan);
    }
}

static void a_slow_cable_and_swapped_rails_are_named(void **state)
{
    (void)state;
    for (enum style style = 0; style < STYLES; style++) {
        struct cable_plan plan = make_plan(style);
        struct fabric fabric = make_tree();
        swap(&fabric, LEAF(0), 1, LEAF(1), 1);
        assert_problems(&plan, &fabric,
                        style == BY_HOST ? PROBLEMS("wrong rail", "wrong rail")
                                         : PROBLEMS("gpu0 mlx5_1 port 1"));
        fabric = make_tree();
        fabric_edit_port(&fabric, LEAF(3), 2)->info.speed_active = 2;
        fabric_edit_port(&fabric, ADAPTER(1, 3), 1)->info.speed_active = 2;
        assert_problems(&plan, &fabric,
                        style == BY_HOST || style == TOPOCONFIG
                            ? NO_PROBLEM
                            : PROBLEMS("runs at 20 Gb/s, not at 40 Gb/s"));
        cable_plan_close(&plan);
    }
}

static void a_partial_plan_judges_only_its_own_ports(void **state)
{
    (void)state;
    struct error error;
    struct cable_plan plan = read_plan("leaf0,1,gpu0,mlx5_0\nleaf0,2,gpu9,mlx5_0\n", &error);
    struct fabric fabric = make_tree();
    plan.is_partial = true;
    assert_problems(&plan, &fabric,
                    PROBLEMS("gpu1 mlx5_0 port 1 to leaf0 port 2 is not in the plan",
                             "gpu9 mlx5_0 port 1 to leaf0 port 2 is missing"));
    cable_plan_close(&plan);
}

static void follow(struct fabric *fabric, const json_t *problem, bool is_second_pass)
{
    const char *kind = json_text_at(problem, "problem");
    uint64_t guid = json_guid_at(problem, "guid");
    unsigned port = json_integer_at(problem, "port");
    const char *far = strcmp(kind, "missing") == 0 ? "peer" : "wanted";
    char key[2][16];
    snprintf(key[0], sizeof(key[0]), "%s_guid", far);
    snprintf(key[1], sizeof(key[1]), "%s_port", far);
    if (strcmp(kind, "swapped") == 0 && !is_second_pass) {
        swap(fabric, json_guid_at(problem, "peer_guid"), json_integer_at(problem, "peer_port"),
             json_guid_at(problem, key[0]), json_integer_at(problem, key[1]));
    } else if (strcmp(kind, "swapped") != 0 && strcmp(kind, "missing") != 0 && !is_second_pass) {
        unplug(fabric, guid, port);
    } else if (strcmp(kind, "swapped") != 0 && strcmp(kind, "extra") != 0 && is_second_pass) {
        plug(fabric, guid, port, json_guid_at(problem, key[0]), json_integer_at(problem, key[1]));
    }
}

static void following_the_advice_mends_any_tangle(void **state)
{
    (void)state;
    struct cable_plan plan = make_plan(TOPO);
    struct rng rng = {1};
    for (int round = 0; round < 200; round++) {
        struct fabric fabric = make_tree();
        for (uint64_t n = 1 + rng_below(&rng, 8); n > 0; n--) {
            uint64_t a = LEAF(rng_below(&rng, LEAVES)), b = LEAF(rng_below(&rng, LEAVES));
            unsigned a_port = 1 + rng_below(&rng, 10), b_port = 1 + rng_below(&rng, 10);
            struct fabric_port x = *fabric_port(&fabric, a, a_port);
            struct fabric_port y = *fabric_port(&fabric, b, b_port);
            if (a != b && x.peer_guid != 0 && y.peer_guid != 0 && x.peer_guid != b) {
                swap(&fabric, a, a_port, b, b_port);
            } else if (a != b && x.peer_guid != b) {
                plug(&fabric, b, b_port, x.peer_guid != 0 ? x.peer_guid : a,
                     x.peer_guid != 0 ? x.peer_port : a_port);
            }
        }
        json_t *result = cabling_check(&plan, &fabric);
        for (int pass = 0; pass < 2; pass++) {
            JSON_FOREACH (problem, result, "problems") {
                follow(&fabric, problem, pass == 1);
            }
        }
        json_decref(result);
        assert_problems(&plan, &fabric, NO_PROBLEM);
    }
    cable_plan_close(&plan);
}

static void without_a_plan_odd_cables_are_named_and_failed_ones_are_not(void **state)
{
    (void)state;
    const struct cable_plan none = {0};
    struct fabric fabric = make_tree();
    struct rng rng = {2};
    plug(&fabric, LEAF(1), 5, SPINE(1), 9);
    assert_problems(&none, &fabric, PROBLEMS("One may belong in MF0;spine0"));
    fabric = make_tree();
    plug(&fabric, LEAF(2), 10, LEAF(3), 10);
    assert_problems(&none, &fabric, PROBLEMS("leaf2 port 10 to leaf3 port 10 breaks"));
    fabric = make_tree();
    swap(&fabric, LEAF(4), 1, LEAF(6), 1);
    assert_problems(&none, &fabric, PROBLEMS("Move its cable to leaf", "Move its cable to leaf"));
    for (int round = 0; round < 300; round++) {
        fabric = make_tree();
        for (uint64_t n = rng_below(&rng, 7); n > 0; n--) {
            unplug(&fabric, LEAF(rng_below(&rng, LEAVES)), 1 + rng_below(&rng, 8));
        }
        assert_problems(&none, &fabric, NO_PROBLEM);
    }
}

static void a_bad_plan_is_refused_with_its_line_and_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "plan is empty"},
        {"hello\n", "CSV needs a heading"},
        {"Name,Port,Peer,Peer port\n", "plan has no cable"},
        {"a,1,b,1\na,1,c,1\n", "plan:2: a port 1 already has a cable, to b port 1"},
        {"Port,Peer,Peer port,Speed\n1,ib0,1,200\n", "plan:1: the heading needs"},
        {"a,1,a,1\n", "plan:1: a cable has both ends in one port"},
        {"a,300,b,1\nb,2,c,1\n", "plan:1: \"300\" is no port"},
        {"a,1,b,1\na,2,c\n", "plan:2: expected a device"},
        {"From,Port,To,Port\na,2-Jan,b,1\n", "keep the column as text"},
        {"From,Port,To,Port\na,1,b,1\n,2,c,1\n", "plan:3: port \"2\" has no device"},
        {"From,Port,To,Port\n#REF!,1,b,1\n", "has the error #REF!"},
        {"GUID,Port,Peer GUID,Port\n2.9E+15,1,0x2,1\n", "is no GUID"},
        {"From,Port,To,Port,Speed\na,1,b,1,fast\n", "\"fast\" is no speed"},
        {"Name,Port,Name,Port,Name\na,1,b,1,c\n", "would be of a third"},
        {"From,Port,To,Port\na,1,\"b,1\n", "a quote above is not closed"},
        {"IS5600 big\n L1/P1 -> HCA a P1\n", "plan:2: \"L1/P1\" is no port"},
        {" P1 -> HCA a P1\n", "plan:1: a cable comes before any system"},
        {"Switch 2 \"a\"\n[3] \"b\"[1]\n", "plan: line 2: "},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error error = {""};
        struct cable_plan plan = read_plan(cases[i][0], &error);
        if (strstr(error.text, cases[i][1]) == NULL) {
            fail_msg("%s gives \"%s\"", cases[i][0], error.text);
        }
        cable_plan_close(&plan);
    }
}

static void an_export_keeps_a_name_from_being_a_formula(void **state)
{
    (void)state;
    struct error error;
    struct buffer text = {0};
    struct cable_plan plan = read_plan("\"=cmd(\"\"a\"\",1)\",1,b,2\n", &error);
    plan_file_write(&plan, &text);
    buffer_put(&text, "", 1);
    assert_non_null(strstr((char *)text.bytes, "\n\"'=cmd(\"\"a\"\",1)\",,1,b,,2,\n"));
    cable_plan_close(&plan);
    plan = read_plan((char *)text.bytes, &error);
    assert_string_equal(plan.devices[0].name, "=cmd(\"a\",1)");
    cable_plan_close(&plan);
    buffer_close(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_finds_the_same_faults),
        cmocka_unit_test(a_replacement_is_no_miscable_but_another_host_is),
        cmocka_unit_test(a_slow_cable_and_swapped_rails_are_named),
        cmocka_unit_test(a_partial_plan_judges_only_its_own_ports),
        cmocka_unit_test(following_the_advice_mends_any_tangle),
        cmocka_unit_test(without_a_plan_odd_cables_are_named_and_failed_ones_are_not),
        cmocka_unit_test(a_bad_plan_is_refused_with_its_line_and_cause),
        cmocka_unit_test(an_export_keeps_a_name_from_being_a_formula),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

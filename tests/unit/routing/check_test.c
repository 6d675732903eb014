/* The product's checker, on tables that are written by hand. */
#include "routing/check.h"

#include <errno.h>
#include <string.h>

#include "check.h"
#include "net.h"

enum { RING = 4, HOST_PORT = 1 };

/* A ring of switches with one host each. Switch s has LID 2s + 1, and its host the next. */
struct ring {
    struct net *net;
    uint8_t tables[RING][64];
};

static uint8_t clockwise(const struct ring *ring, unsigned s)
{
    return ring->net->cables[s].ports[0];
}

static uint8_t anticlockwise(const struct ring *ring, unsigned s)
{
    return ring->net->cables[(s + RING - 1) % RING].ports[1];
}

/* These routes never use the cable that closes the ring. */
static int set_up(void **state)
{
    struct ring *ring = *state = test_malloc(sizeof(*ring));
    ring->net = net_new();
    for (unsigned s = 0; s < RING; s++) {
        net_add_switch(ring->net, 1);
    }
    for (unsigned s = 0; s < RING; s++) {
        net_add_cable(ring->net, s, (s + 1) % RING);
    }
    net_describe(ring->net);
    memset(ring->tables, 0xFF, sizeof(ring->tables));
    for (unsigned s = 0; s < RING; s++) {
        for (unsigned to = 0; to < RING; to++) {
            uint8_t port = to > s ? clockwise(ring, s) : anticlockwise(ring, s);
            ring->tables[s][2 * to + 1] = to == s ? 0 : port;
            ring->tables[s][2 * to + 2] = to == s ? HOST_PORT : port;
        }
        ring->net->tables[s] = ring->tables[s];
    }
    return 0;
}

static int tear_down(void **state)
{
    struct ring *ring = *state;
    net_free(ring->net);
    test_free(ring);
    return 0;
}

static void expect_refusal(const struct ring *ring, const char *words)
{
    struct routing_loads loads;
    struct error error;
    assert_int_equal(routing_check(&ring->net->input, ring->net->tables, &loads, &error), -EINVAL);
    assert_int_equal(loads.credit_loop, loads.broken_lids == 0);
    routing_loads_close(&loads);
    if (strstr(error.text, words) == NULL) {
        fail_msg("\"%s\" lacks \"%s\"", error.text, words);
    }
}

static void send_all_clockwise(struct ring *ring, unsigned first_lid)
{
    for (unsigned s = 0; s < RING; s++) {
        for (unsigned step = 1; step < RING; step++) {
            ring->tables[s][first_lid + 2 * ((s + step) % RING)] = clockwise(ring, s);
        }
    }
}

static void sound_tables_pass_with_their_loads(void **state)
{
    struct ring *ring = *state;
    struct routing_loads loads;
    struct error error;
    send_all_clockwise(ring, 1); /* Routes to switches count for neither loads nor credit loops. */
    assert_int_equal(routing_check(&ring->net->input, ring->net->tables, &loads, &error), 0);
    assert_int_equal(loads.by_port[0][clockwise(ring, 0)], 3);
    assert_int_equal(loads.by_port[1][clockwise(ring, 1)], 4);
    assert_int_equal(loads.by_port[3][clockwise(ring, 3)], 0);
    assert_int_equal(loads.max, 4);
    routing_loads_close(&loads);
}

static void a_credit_loop_is_refused(void **state)
{
    send_all_clockwise(*state, 2);
    expect_refusal(*state, "credit loop");
}

static void a_forwarding_loop_is_refused(void **state)
{
    struct ring *ring = *state;
    ring->tables[2][8] = anticlockwise(ring, 2);
    expect_refusal(ring, "LID 8 loops through switch 0x0000000000000001");
}

static void a_dead_end_is_refused(void **state)
{
    struct ring *ring = *state;
    const uint8_t wrong[] = {0xFF, 0, HOST_PORT, 200};
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
        ring->tables[1][8] = wrong[i];
        expect_refusal(ring, "LID 8 has a dead end at switch 0x0000000000000001");
    }
}

static void a_wrong_last_port_is_refused(void **state)
{
    struct ring *ring = *state;
    ring->tables[3][8] = 0;
    expect_refusal(ring, "LID 8 has a dead end at switch 0x0000000000000003, port 0");
}

static void a_switch_out_of_reach_is_refused(void **state)
{
    struct ring *ring = *state;
    ring->tables[0][5] = 0xFF;
    expect_refusal(ring, "LID 5 has a dead end");
}

/* Large enough for the work to be shared among threads. */
static void a_large_fabric_is_checked_to_its_last_lid(void **state)
{
    (void)state;
    struct net *net = net_two_levels(120, 0, 2, 1);
    net->lmc = 7;
    for (unsigned i = 0; i < 140; i++) {
        net_add_host(net, i % 3);
    }
    struct routing_output output;
    struct routing_loads loads;
    struct error error;
    net_describe(net);
    assert_int_equal(routing_compute(&net->input, &output, &error), 0);
    const uint8_t *const *tables = (const uint8_t *const *)output.tables;
    assert_int_equal(routing_check(&net->input, tables, &loads, &error), 0);
    uint32_t sent =
        loads.by_port[0][net->cables[0].ports[0]] + loads.by_port[0][net->cables[120].ports[0]];
    assert_int_equal(sent, 47 * (140 - 47) * 128);
    routing_loads_close(&loads);

    output.tables[77][net->next_lid - 1] = 0xFF;
    assert_int_equal(routing_check(&net->input, tables, &loads, &error), -EINVAL);
    assert_int_equal(loads.broken_lids, 1);
    routing_loads_close(&loads);
    routing_output_close(&output);
    net_free(net);
}

#define RING_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(sound_tables_pass_with_their_loads),
        RING_TEST(a_credit_loop_is_refused),
        RING_TEST(a_forwarding_loop_is_refused),
        RING_TEST(a_dead_end_is_refused),
        RING_TEST(a_wrong_last_port_is_refused),
        RING_TEST(a_switch_out_of_reach_is_refused),
        cmocka_unit_test(a_large_fabric_is_checked_to_its_last_lid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* An edit of one partition costs what it changes, and ends as storing the whole file would. */
#include "base/rng.h"
#include "check.h"
#include "command/revision.h"
#include "command/table.h"
#include "store/change.h"

enum { N_PORTS = 6, N_KEYS = 5, N_EDITS = 60, N_SEEDS = 40, FIRST_GUID = 0x10000 };

/* Takes the request. Returns the size of its entry in the log, or zero if it changed nothing. */
static size_t give(struct fabric *state, json_t *request)
{
    struct command_run run = {
        .request = request, .caller = {"ann@sm1", RIGHT_ADMIN}, .has_master = true};
    struct buffer log = {0};
    fabric_assign(&run.state, state);
    assert_int_equal(command_admit(&run), 0);
    command_execute(&run);
    if (!fabric_equal(state, &run.next)) {
        change_encode(state, &run.next, 1, &log);
    }
    size_t size = log.size;
    fabric_assign(state, &run.next);
    buffer_close(&log);
    command_run_close(&run);
    return size;
}

static struct fabric begin(const struct buffer *file)
{
    struct fabric state = {0};
    fabric_edit_upkeep(&state)->format = 2;
    fabric_edit_orders(&state)->mode = FABRIC_COMPETING;
    ((struct fabric_master *)table_add(&state.master, 0, sizeof(struct fabric_master)))->finished =
        true;
    assert_true(give(&state, json_pack("{s:s, s:{s:s, s:o}}", "command", "partition apply", "file",
                                       "name", "file", "bytes", json_of_bytes(file))) > 0);
    return state;
}

static json_t *draw_edit(struct rng *rng)
{
    static const char *const flags[] = {"ipoib", "no-ipoib", "indx0", "no-indx0", "mtu=5", "sl=1"};
    static const char *const ends[] = {"", "=full", "=limited"};
    json_t *key = json_sprintf("%u", 1 + (unsigned)rng_below(rng, N_KEYS));
    json_t *guid = json_of_guid(FIRST_GUID + rng_below(rng, N_PORTS));
    json_t *member = json_sprintf("%s%s", rng_below(rng, 8) == 0 ? "ALL" : json_string_value(guid),
                                  ends[rng_below(rng, ARRAY_SIZE(ends))]);
    json_t *all = json_pack(
        "[{s:s, s:O, s:[O]}, {s:s, s:O, s:[O]}, {s:s, s:O, s:[O]}, {s:s, s:O, s:[s]}, {s:s, s:O},"
        " {s:s, s:o}, {s:s, s:O, s:[O], s:b, s:b}, {s:s, s:O, s:[O]}, {s:s, s:O, s:[O]}]",
        "command", "partition add", "partition", key, "members", member, "command", "partition add",
        "partition", key, "members", guid, "command", "partition remove", "partition", key,
        "members", member, "command", "partition set", "partition", key, "flags",
        flags[rng_below(rng, ARRAY_SIZE(flags))], "command", "partition delete", "partition", key,
        "command", "partition create", "partition", json_sprintf("p%s", json_string_value(key)),
        "command", "ufm add", "pkey", key, "members", guid, "index0", (int)rng_below(rng, 2),
        "ip_over_ib", (int)rng_below(rng, 2), "command", "ufm remove", "pkey", key, "members", guid,
        "command", "ufm replace", "pkey", key, "members", guid);
    json_t *request = json_incref(json_array_get(all, rng_below(rng, json_array_size(all))));
    json_decref(all);
    json_decref(key);
    json_decref(guid);
    json_decref(member);
    return request;
}

static void assert_same_text(const struct buffer *a, const struct buffer *b)
{
    assert_int_equal(a->size, b->size);
    assert_memory_equal(a->bytes, b->bytes, a->size);
}

static void assert_stored_as(const struct fabric *state, const struct buffer *text)
{
    struct fabric whole = {0};
    struct partitions partitions = {0};
    struct buffer tidy = {0};
    struct grants ours = {0}, theirs = {0};
    struct error error;
    struct source source = {"", {(char *)text->bytes, text->size}, .error = &error};
    assert_int_equal(partitions_parse(&partitions, &source), 0);
    assert_int_equal(grants_store(&partitions, &source, &whole), 0);
    partitions_print(&partitions, &tidy);
    assert_same_text(text, &tidy);
    assert_true(table_equal(state->partitions, whole.partitions));
    assert_true(table_equal(state->policy_groups, whole.policy_groups));
    for (uint64_t guid = FIRST_GUID; guid <= FIRST_GUID + N_PORTS; guid++) {
        grants_for_port(&ours, state, guid, MAD_NODE_ADAPTER);
        grants_for_port(&theirs, &whole, guid, MAD_NODE_ADAPTER);
        assert_true(grants_equal(&ours, &theirs));
        assert_int_equal(grants_first(&ours), grants_first(&theirs));
    }
    grants_close(&ours);
    grants_close(&theirs);
    buffer_close(&tidy);
    partitions_close(&partitions);
    fabric_close(&whole);
}

static void edits_agree_with_their_text_and_their_history(void **unused)
{
    static const char *const files[] = {
        "Default: ALL;\n# One\na=1, ipoib: 0x10000, # first\n 0x10001=full;\n# The end\n",
        "a=1, indx0: 0x10000, ALL_CAS, 0x10001;\n2: mgid=ff12::1\n 0x10000;\na=1: 0x10002;\n"};
    (void)unused;
    for (uint64_t seed = 0; seed < N_SEEDS; seed++) {
        struct rng rng = {seed};
        const char *file = files[seed % ARRAY_SIZE(files)];
        struct fabric state =
            begin(&(struct buffer){.bytes = (uint8_t *)file, .size = strlen(file)});
        struct buffer texts[N_EDITS] = {0};
        uint64_t numbers[N_EDITS];
        for (size_t i = 0; i < N_EDITS; i++) {
            give(&state, draw_edit(&rng));
            numbers[i] = fabric_policy_revision(&state);
            revision_text(&state, FABRIC_PARTITIONS, &texts[i]);
            assert_stored_as(&state, &texts[i]);
        }
        for (size_t i = 0; i < N_EDITS; i++) {
            struct buffer past = {0};
            fabric_revision_text(&state, fabric_revision(&state, FABRIC_PARTITIONS, numbers[i]),
                                 &past);
            assert_same_text(&past, &texts[i]);
            buffer_close(&past);
            buffer_close(&texts[i]);
        }
        fabric_close(&state);
    }
}

static void an_edit_is_small_however_many_partitions_there_are(void **unused)
{
    static const char *const edits[] = {
        "{\"command\": \"partition add\", \"partition\": \"p7\", \"members\": [\"0x90000\"]}",
        "{\"command\": \"partition remove\", \"partition\": \"p7\", \"members\": [\"0x10007\"]}",
        "{\"command\": \"partition set\", \"partition\": \"p8\", \"flags\": [\"mtu=5\"]}",
        "{\"command\": \"partition delete\", \"partition\": \"p9\"}",
        "{\"command\": \"partition create\", \"partition\": \"new\"}",
        "{\"command\": \"ufm add\", \"pkey\": \"0x7000\", \"members\": [\"0x90001\"]}",
        "{\"command\": \"ufm remove\", \"pkey\": \"0x7000\", \"members\": [\"0x90001\"]}",
        "{\"command\": \"neutron network\", \"id\": \"a\", \"pkey\": \"0x7001\"}",
        "{\"command\":\"neutron port\",\"id\":\"b\",\"network\":\"a\",\"members\":[\"0x90002\"]}",
    };
    struct buffer file = {0};
    (void)unused;
    for (unsigned pkey = 1; pkey <= 10000; pkey++) {
        policy_print(&file, "p%u=%u, ipoib, indx0: %#x=full;\n", pkey, pkey, FIRST_GUID + pkey);
    }
    struct fabric state = begin(&file);
    for (size_t i = 0; i < ARRAY_SIZE(edits); i++) {
        assert_in_range(give(&state, json_loads(edits[i], 0, NULL)), 1, 1000);
    }
    fabric_close(&state);
    buffer_close(&file);
}

static void asking_for_ipoib_gives_it_to_a_partition_that_exists(void **unused)
{
    static const char file[] = "Default: ALL;\nbare=5:;\n";
    struct fabric state = begin(&(struct buffer){.bytes = (uint8_t *)file, .size = strlen(file)});
    (void)unused;
    for (int asks = 0; asks < 2; asks++) {
        give(&state, json_pack("{s:s, s:s, s:[s], s:b}", "command", "ufm add", "pkey", "5",
                               "members", "0x10000", "ip_over_ib", asks));
        assert_int_equal(grants_find_broadcast(state.policy_groups, 5) != NULL, asks);
    }
    fabric_close(&state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edits_agree_with_their_text_and_their_history),
        cmocka_unit_test(an_edit_is_small_however_many_partitions_there_are),
        cmocka_unit_test(asking_for_ipoib_gives_it_to_a_partition_that_exists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

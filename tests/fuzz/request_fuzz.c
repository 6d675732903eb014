/*
 * Control requests, on the state of a small fabric. An input that is JSON is the request. Any other
 * seeds a request for some command of the table, and its bytes replace one argument. The answer
 * must be JSON, and what an edit would commit must come out of the log as it went in.
 */
#include <stdlib.h>

#include "base/json.h"
#include "cluster/requests.h"
#include "fuzz.h"
#include "store/change.h"

static struct machine *running_machine(void)
{
    static struct world *world;
    if (world == NULL) {
        struct error error;
        world = world_new(&(struct world_options){.seed = 1, .fabric = "tree2:4", .n_machines = 1});
        world_start_all(world);
        world_run(world, US_PER_S);
        json_decref(world_call(
            world->machines,
            json_pack("{s:s, s:s}", "command", "partition create", "partition", "red"), &error));
        if (error.text[0] != '\0' || world_settle(world, 10 * US_PER_S) != NULL) {
            abort();
        }
    }
    return world->machines;
}

/* Gives a value of the same type, so that the request gets past the table's checks. */
static void spoil(json_t *value, const uint8_t *data, size_t size, struct rng *rng)
{
    static const json_int_t edges[] = {0,      -1,      255,        256,      0xBFFF,
                                       0xC000, 0x10000, UINT32_MAX, INT64_MAX};
    size_t length = rng_below(rng, size + 1);
    char *text = xcalloc(length + 1, 1);
    for (size_t i = 0; i < length; i++) {
        text[i] = (char)(data[i] % 0x7F + 1);
    }
    json_integer_set(value, edges[rng_below(rng, ARRAY_SIZE(edges))]);
    json_string_set(json_is_array(value)
                        ? json_array_get(value, rng_below(rng, json_array_size(value) + 1))
                        : value,
                    text);
    free(text);
}

static json_t *draw(const struct machine *machine, const uint8_t *data, size_t size)
{
    struct rng rng = {0};
    for (size_t i = 0; i < size; i++) {
        rng.state = rng_mix(rng.state + data[i]);
    }
    json_t *request = request_draw(machine, request_draw_command(&rng), &rng), *value;
    const char *name;
    json_object_foreach (request, name, value) {
        if (strcmp(name, "command") != 0 && rng_chance(&rng, 0.3)) {
            spoil(value, data, size, &rng);
        }
    }
    return request;
}

static bool survives_the_log(const struct fabric *state, const struct fabric *next)
{
    struct follower follower = {0};
    struct buffer entries = {0};
    struct error error;
    size_t size;
    fabric_assign(&follower.current.fabric, state);
    change_encode(state, next, 1, &entries);
    struct reader reader = {entries.bytes, entries.size, false};
    for (const uint8_t *entry; (entry = change_next_entry(&reader, &size)) != NULL;) {
        follower_apply(&follower, 1, entry, size, &error);
    }
    bool is_same = fabric_equal(&follower.current.fabric, next);
    follower_close(&follower);
    buffer_close(&entries);
    return is_same;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct machine *machine = running_machine();
    json_t *request = json_loadb((const char *)data, size, 0, NULL);
    request = request != NULL ? request : draw(machine, data, size);
    struct fabric next = {0};
    struct command_answer answer = request_try(machine, request, &next);
    json_t *result = answer.rc == 0 ? json_of_text(&answer.json) : json_string(answer.error.text);
    if (result == NULL || (answer.rc < 0 && answer.error.text[0] == '\0') ||
        !survives_the_log(member_state(machine->member), &next)) {
        json_dumpf(request, stderr, 0);
        abort();
    }
    json_decref(result);
    json_decref(request);
    command_answer_close(&answer);
    fabric_close(&next);
    return 0;
}

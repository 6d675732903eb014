#include "cluster/editor.h"

#include <assert.h>
#include <stdio.h>

#include "base/json.h"
#include "base/log.h"
#include "fabric/path.h"
#include "policy/scan.h"

enum { FIRST_KEY = 0x10, LAST_KEY = 0x12, SET_IN_FLIGHT_MS = 500, RETRIES_S = 30 };

/* What a policy gives a host in one partition: nothing, or the key as it belongs in the table. */
static uint16_t given(const struct editor *editor, size_t policy, uint64_t guid, uint16_t pkey)
{
    const uint16_t choices[] = {0, pkey, pkey | MAD_PKEY_FULL};
    uint64_t draw = rng_mix(rng_mix(editor->seed + guid) + (policy << 16 | pkey));
    return pkey >= FIRST_KEY && pkey <= LAST_KEY ? choices[draw % ARRAY_SIZE(choices)] : 0;
}

static bool may_gain(void *ctx, const struct sim_port *port, uint16_t key, bool may_be_stale)
{
    const struct editor *editor = ctx;
    bool may = (key & MAD_PKEY_DEFAULT) == MAD_PKEY_DEFAULT;
    for (size_t i = 0; i < editor->count; i++) {
        bool counts = may_be_stale || editor->attempts[i].replaced_us == NEVER ||
                      world_now_us(editor->world) <
                          editor->attempts[i].replaced_us + SET_IN_FLIGHT_MS * US_PER_MS;
        may |= counts && given(editor, i, port->guid, key & MAD_PKEY_DEFAULT) >= key;
    }
    return may;
}

void editor_init(struct editor *editor, struct world *world, uint64_t seed)
{
    *editor = (struct editor){.world = world, .seed = seed};
    assert(sim_end_port_count(world->sim) <= EDITOR_MAX_PORTS);
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        editor->guids[i] = sim_end_port_at(world->sim, i)->guid;
    }
    world->promises->may_gain = may_gain;
    world->promises->ctx = editor;
}

static void take_answer(void *arg, json_t *result, const char *error)
{
    struct attempt *attempt = arg;
    struct editor *editor = attempt->editor;
    attempt->answered_us = world_now_us(editor->world);
    attempt->revision = error == NULL ? json_integer_at(result, "revision") : 0;
    log_info("storm", "policy %td: %s", attempt - editor->attempts, error != NULL ? error : "done");
    for (struct attempt *old = editor->attempts; error == NULL && old < attempt; old++) {
        if (old->answered_us <= attempt->begun_us) {
            old->replaced_us = MIN(old->replaced_us, attempt->answered_us);
        }
    }
    json_decref(result);
}

static void print_policy(const struct editor *editor, size_t policy, struct buffer *text)
{
    policy_print(text, "Default=0x7fff, ipoib: ALL=full;\n");
    for (unsigned pkey = FIRST_KEY; pkey <= LAST_KEY; pkey++) {
        policy_print(text, "policy%zu=%u:\n", policy, pkey);
        for (size_t i = 0; i < sim_end_port_count(editor->world->sim); i++) {
            const struct sim_port *port = sim_end_port_at(editor->world->sim, i);
            uint16_t key = port->number != 0 ? given(editor, policy, editor->guids[i], pkey) : 0;
            if (key != 0) {
                policy_print(text, GUID_FMT "%s\n", editor->guids[i],
                             key & MAD_PKEY_FULL ? "=full" : "");
            }
        }
        policy_print(text, ";\n");
    }
}

void editor_apply(struct editor *editor, struct machine *machine)
{
    uint64_t now_us = world_now_us(editor->world);
    if (machine->member == NULL || machine->paused_until_us > now_us ||
        editor->count == EDITOR_MAX_EDITS) {
        return;
    }
    size_t policy = editor->count++;
    struct buffer text = {0};
    print_policy(editor, policy, &text);
    json_t *request = json_pack("{s:s, s:{s:o, s:o}}", "command", "partition apply", "file", "name",
                                json_sprintf("%zu", policy), "bytes", json_of_bytes(&text));
    editor->attempts[policy] = (struct attempt){editor, now_us, NEVER, NEVER, 0};
    log_info("storm", "policy %zu goes to member %d", policy, machine->number);
    world_send(machine, request, take_answer, &editor->attempts[policy]);
    machine->due_us = 0;
    json_decref(request);
    buffer_close(&text);
}

static bool is_policy(const struct fabric_revision *revision, size_t policy)
{
    char what[sizeof(revision->what)];
    snprintf(what, sizeof(what), "partition apply %zu", policy);
    return revision != NULL && strcmp(revision->what, what) == 0;
}

static bool compare_tables(const struct editor *editor, size_t policy, struct error *difference)
{
    for (size_t i = 0; i < sim_end_port_count(editor->world->sim); i++) {
        const struct sim_port *port = sim_end_port_at(editor->world->sim, i);
        const struct sim_port *ends[] = {port, port->peer};
        for (size_t end = 0; port->number != 0 && port->peer != NULL && end < 2; end++) {
            struct fabric_keys keys = {ends[end]->pkeys, ends[end]->n_pkeys};
            for (unsigned pkey = FIRST_KEY; keys.count > 0 && pkey <= LAST_KEY; pkey++) {
                uint16_t wanted = given(editor, policy, port->guid, pkey);
                if (fabric_key_in(keys, pkey) != wanted) {
                    error_format(difference, "%s%s has %#x, and policy %zu gives it %#x",
                                 end > 0 ? "the switch port of " : "", port->node->name,
                                 fabric_key_in(keys, pkey), policy, wanted);
                    return false;
                }
            }
        }
    }
    return true;
}

static void await_tables(const struct editor *editor, size_t policy, uint64_t patience_us)
{
    struct world *world = editor->world;
    uint64_t start_us = world_now_us(world);
    for (struct error difference; !compare_tables(editor, policy, &difference);) {
        const struct machine *master = world_master(world);
        bool is_busy = master == NULL || member_state(master->member)->work != NULL;
        if (world_now_us(world) >= start_us + patience_us + is_busy * RETRIES_S * US_PER_S) {
            world_fail(world, "%s", difference.text);
            return;
        }
        world_run(world, US_PER_S);
    }
}

void editor_check(const struct editor *editor, uint64_t patience_us, bool may_hold)
{
    const struct fabric *state = member_state(world_master(editor->world)->member);
    size_t in_force = SIZE_MAX;
    for (size_t i = 0; i < editor->count; i++) {
        uint64_t number = editor->attempts[i].revision;
        if (number != 0 && !is_policy(table_get(state->revisions, number), i)) {
            world_fail(editor->world,
                       "policy %zu was confirmed as revision %" PRIu64 ", and is lost", i, number);
        }
        in_force =
            is_policy(fabric_revision(state, FABRIC_PARTITIONS, UINT64_MAX), i) ? i : in_force;
    }
    if (may_hold && state->hold != NULL) {
        struct error error;
        json_decref(world_call(world_master(editor->world),
                               json_pack("{s:s}", "command", "partition confirm"), &error));
        world_settle(editor->world, RETRIES_S * US_PER_S);
    }
    if (in_force != SIZE_MAX) {
        await_tables(editor, in_force, patience_us);
    }
}

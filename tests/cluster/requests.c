#include "cluster/requests.h"

#include "base/json.h"
#include "base/log.h"
#include "policy/scan.h"
#include "policy/settings.h"
#include "store/schema.h"

#define ONE_OF(draw, ...) \
    ((const char *[]){    \
        __VA_ARGS__})[below(draw, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))]

struct draw {
    const struct world *world;
    const struct fabric *state;
    struct rng *rng;
};

static uint64_t below(const struct draw *draw, uint64_t bound)
{
    return rng_below(draw->rng, bound);
}

static uint64_t some_guid(const struct draw *draw, const struct table *table)
{
    struct table_cursor at = {0};
    for (uint64_t n = 1 + below(draw, MAX(table_count(table), 1)); n > 0; n--) {
        table_next(table, &at);
    }
    return at.key;
}

static json_t *some_file(const struct draw *draw)
{
    struct buffer text = {0};
    uint64_t guid = some_guid(draw, draw->state->addresses);
    switch (below(draw, 3)) {
    case 0:
        policy_print(&text,
                     "Default=0x7fff, ipoib: ALL=full;\nred=0x20, ipoib: " GUID_FMT "=full, %s;\n",
                     guid, ONE_OF(draw, "ALL", "SELF", "ALL_CAS=full"));
        break;
    case 1:
        policy_print(
            &text, "qos-ulps\n default: 0\n any, target-port-guid " GUID_FMT ": 1\nend-qos-ulps\n",
            guid);
        break;
    default:
        policy_print(&text, "qos TRUE\nsubnet_timeout %d\n", 10 + (int)below(draw, 10));
    }
    json_t *file = json_pack("{s:s, s:o}", "name", "drawn.conf", "bytes", json_of_bytes(&text));
    buffer_close(&text);
    return file;
}

static json_t *some_choice(const struct draw *draw, const char *label)
{
    struct span rest = span_of(label), choice = {0};
    for (uint64_t n = 1; rest.at != NULL; n++) {
        struct span next = span_take(&rest, '|');
        choice = below(draw, n) == 0 ? next : choice;
    }
    return json_stringn(choice.at, choice.size);
}

/* 'position' counts the words of a list. Pairs are the name of a setting, and a value. */
static json_t *some_text(const struct draw *draw, const struct argument *argument, size_t position)
{
    bool is_pair = argument->place == ARG_WORD_PAIRS;
    if (is_pair ? position % 2 == 0 : below(draw, 4) == 0) {
        return json_string(settings_name(below(draw, SETTINGS_COUNT)).text);
    }
    if (is_pair) {
        return json_string(ONE_OF(draw, "0", "1", "2", "4", "12", "TRUE", "FALSE", "both", "off"));
    }
    return json_string(ONE_OF(draw, "red", "blue", "red", "blue", "ipoib", "defmember=full",
                              "mtu=4", "0x21", "1", "auto", "fat-tree", "weighted"));
}

/* Returns NULL for a type that only qsmctl can make. */
static json_t *some_value(const struct draw *draw, const struct argument *argument, size_t position)
{
    uint64_t range = argument->max != 0 ? argument->max - argument->min : UINT32_MAX;
    switch (argument->type) {
    case ARG_FLAG:
        return json_true();
    case ARG_NUMBER:
        range = below(draw, 4) > 0 ? MIN(range, 5) : MIN(range, 100);
        return json_integer((json_int_t)argument->min + (json_int_t)below(draw, range + 1));
    case ARG_KEY:
        return json_integer((json_int_t)rng_mix(below(draw, 4)));
    case ARG_FILE:
        return some_file(draw);
    case ARG_CHOICE:
        return some_choice(draw, argument->label);
    case ARG_PORT:
        return json_sprintf(GUID_FMT, some_guid(draw, draw->state->addresses));
    case ARG_SWITCH:
        return json_sprintf(GUID_FMT, some_guid(draw, draw->state->routes));
    case ARG_PARTITION:
        return json_string(ONE_OF(draw, "red", "blue"));
    case ARG_MEMBER:
        return json_string(world_name((int)below(draw, draw->world->n_machines)));
    case ARG_TABLES:
    case ARG_NAMES:
    case ARG_PATH:
        return NULL;
    default:
        return some_text(draw, argument, position);
    }
}

const struct command *request_draw_command(struct rng *rng)
{
    size_t count = 1;
    while (command_at(count) != NULL) {
        count++;
    }
    return command_at(rng_below(rng, count));
}

json_t *request_draw(const struct machine *machine, const struct command *command, struct rng *rng)
{
    const struct draw draw = {machine->world, member_state(machine->member), rng};
    json_t *request = json_pack("{s:s}", "command", command->name);
    const struct argument *argument;
    for (size_t i = 0; (argument = command_argument(command, i)) != NULL; i++) {
        bool is_needed = argument->place == ARG_WORD || argument->place >= ARG_WORDS;
        if (!is_needed && below(&draw, argument->place <= ARG_UNTYPED ? 4 : 2) > 0) {
            continue;
        }
        json_t *value =
            argument->place < ARG_OPTIONAL_WORDS ? some_value(&draw, argument, 0) : json_array();
        size_t count = argument->place == ARG_WORD_PAIRS ? 2 : 1 + below(&draw, 2);
        for (size_t position = 0; json_is_array(value) && position < count; position++) {
            json_array_append_new(value, some_value(&draw, argument, position));
        }
        json_object_set_new(request, argument->name, value);
    }
    return request;
}

struct command_answer request_try(const struct machine *machine, json_t *request,
                                  struct fabric *next)
{
    struct command_run run = {.request = json_incref(request),
                              .caller = {"tester", RIGHT_ADMIN},
                              .status = member_status(machine->member),
                              .now_s = world_now_us(machine->world) / US_PER_S,
                              .formats = STORE_FORMAT,
                              .has_master = true};
    fabric_assign(&run.state, member_state(machine->member));
    fabric_assign(&run.next, &run.state);
    int rc = command_admit(&run);
    if (rc == 0) {
        rc = run.command->kind <= COMMAND_EDIT ? command_execute(&run)
                                               : command_refuse(&run, "only a member can run that");
    }
    struct command_answer answer = command_answer(&run, rc);
    fabric_assign(next, &run.next);
    command_run_close(&run);
    return answer;
}

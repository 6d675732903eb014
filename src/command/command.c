/* Checks a request's arguments, and hands them to its command. */
#include "command/command.h"

#include "base/text.h"
#include "exchange/node_names.h"
#include "policy/scan.h"

enum { MAX_WORDS = 100000, MAX_FILTERS = 64 };

void command_run_close(struct command_run *run)
{
    json_t *values[] = {run->request, run->status, run->result, run->notes, run->warnings};
    for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
        json_decref(values[i]);
    }
    routing_ledger_free(run->ledger);
    readings_close(&run->readings);
    fabric_close(&run->state);
    fabric_close(&run->next);
    buffer_close(&run->json);
    buffer_close(&run->output);
}

void command_answer_close(struct command_answer *answer)
{
    buffer_close(&answer->json);
    buffer_close(&answer->output);
}

static bool takes_devices(const struct command *command)
{
    bool found = command->flags & (COMMAND_ON_BACKUP | COMMAND_SHOWS_NAMES);
    for (const struct argument *own = command->arguments; own != NULL && own->name != NULL; own++) {
        found |= own->type == ARG_PORT || own->type == ARG_SWITCH;
    }
    return found;
}

const struct argument *command_argument(const struct command *command, size_t index)
{
    static const struct argument
        filters = {"filters", ARG_TEXT, ARG_OPTIONAL_WORDS, "FILTER"},
        last = {"last", ARG_NUMBER, ARG_OPTION, "N", "Show only the last N rows", 1},
        dry_run = {"dry_run", ARG_FLAG, .help = "Show what would change, and change nothing"},
        disruptive = {"disruptive", ARG_FLAG, .help = "Allow a change that running jobs notice"},
        expect = {"expect", ARG_NUMBER, ARG_OPTION, "REV",
                  "Refuse if somebody has made a change since revision REV"},
        max_removals = {"max_removals", ARG_NUMBER, ARG_OPTION, "N",
                        "Refuse if more than N ports would lose access"},
        map = {"node_name_map", ARG_NAMES, ARG_OPTION, "FILE",
               "Name nodes as this file does: GUID \"NAME\""},
        json = {"json", ARG_FLAG, .help = "Print JSON"},
        /* The member's own map, by which nodes are found but not shown. */
        member_map = {"member_name_map", ARG_NAMES, ARG_UNTYPED},
        wait = {"wait", ARG_FLAG, .help = "Fail unless the fabric confirms the change"},
        who = {"who", ARG_TEXT, ARG_UNTYPED}; /* Who the caller says it is acting for. */
    bool is_listing = command->run == NULL && command->rows != NULL;
    bool is_edit = command->kind == COMMAND_EDIT, is_policy = command->flags & COMMAND_POLICY;
    const struct {
        const struct argument *argument;
        bool applies;
    } common[] = {{&filters, is_listing},
                  {&last, is_listing},
                  {&dry_run, is_edit},
                  {&disruptive, is_edit},
                  {&wait, is_edit},
                  {&expect, is_policy},
                  {&max_removals, is_policy},
                  {&map, takes_devices(command)},
                  {&member_map, takes_devices(command)},
                  {&json, true},
                  {&who, true}};
    for (const struct argument *own = command->arguments; own != NULL && own->name != NULL; own++) {
        if (index-- == 0) {
            return own;
        }
    }
    for (size_t i = 0; i < ARRAY_SIZE(common); i++) {
        if (common[i].applies && index-- == 0) {
            return common[i].argument;
        }
    }
    return NULL;
}

static bool is_choice(const char *choices, const char *text)
{
    for (struct span rest = span_of(choices); rest.at != NULL;) {
        if (span_is(span_take(&rest, '|'), text)) {
            return true;
        }
    }
    return false;
}

static int check_value(const struct argument *argument, const json_t *value, struct error *error)
{
    const char *name = argument->name;
    json_int_t number = json_integer_value(value);
    uint64_t max = argument->max != 0 ? argument->max : INT64_MAX;
    if (argument->type == ARG_NUMBER &&
        (!json_is_integer(value) || (uint64_t)number < argument->min || (uint64_t)number > max)) {
        return argument->max != 0
                   ? error_set(error, -EINVAL, "%s must be a number from %" PRIu64 " to %" PRIu64,
                               name, argument->min, max)
                   : error_set(error, -EINVAL, "%s must be a number from %" PRIu64 " up", name,
                               argument->min);
    }
    const char *lack =
        argument->type == ARG_FLAG  ? (json_is_boolean(value) ? NULL : "true or false")
        : argument->type <= ARG_KEY ? (json_is_integer(value) ? NULL : "a number")
        : argument->type < ARG_TEXT ? (json_is_object(value) ? NULL : "an object")
        : !json_is_string(value)    ? "text"
        : argument->type == ARG_CHOICE && !is_choice(argument->label, json_string_value(value))
            ? argument->label
            : NULL;
    return lack != NULL ? error_set(error, -EINVAL, "%s must be %s", name, lack) : 0;
}

static int check_argument(const struct command *command, const struct argument *argument,
                          const json_t *value, struct error *error)
{
    size_t count = json_array_size(value);
    size_t limit = strcmp(argument->name, "filters") == 0 ? MAX_FILTERS : MAX_WORDS;
    if ((argument->place == ARG_WORD && value == NULL) ||
        (argument->place >= ARG_WORDS && count == 0)) {
        return error_set(error, -EINVAL, "%s needs %s", command->name, argument->label);
    }
    if (value == NULL || argument->place < ARG_OPTIONAL_WORDS) {
        return value != NULL ? check_value(argument, value, error) : 0;
    }
    if (!json_is_array(value) || count > limit) {
        return error_set(error, -EINVAL, "%s must be a list of at most %zu", argument->name, limit);
    }
    if (argument->place == ARG_WORD_PAIRS && count % 2 != 0) {
        return error_set(error, -EINVAL, "%s takes pairs of %s", command->name, argument->label);
    }
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        rc = check_value(argument, json_array_get(value, i), error);
    }
    return rc;
}

bool command_takes(const struct command *command, const char *name)
{
    const struct argument *argument;
    for (size_t i = 0; (argument = command_argument(command, i)) != NULL; i++) {
        if (strcmp(argument->name, name) == 0) {
            break;
        }
    }
    return argument != NULL || strcmp(name, "command") == 0;
}

int command_check(const struct command *command, const json_t *request, struct error *error)
{
    const struct argument *argument;
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)request, name, value) {
        if (!command_takes(command, name)) {
            return error_set(error, -EINVAL, "%s does not take %.64s", command->name, name);
        }
    }
    for (size_t i = 0; (argument = command_argument(command, i)) != NULL; i++) {
        if (check_argument(command, argument, json_object_get(request, argument->name), error) <
            0) {
            return -EINVAL;
        }
    }
    return command->rows != NULL
               ? listing_check(command->rows, json_object_get(request, "filters"), error)
               : 0;
}

const json_t *command_value(const struct command_run *run, const char *name)
{
    return json_object_get(run->request, name);
}

const char *command_text(const struct command_run *run, const char *name)
{
    return json_string_value(command_value(run, name));
}

uint64_t command_number(const struct command_run *run, const char *name)
{
    return json_integer_at(run->request, name);
}

bool command_flag(const struct command_run *run, const char *name)
{
    return json_true_at(run->request, name);
}

const char *command_word(const struct command_run *run, const char *name, size_t index)
{
    return json_string_value(json_array_get(command_value(run, name), index));
}

int command_file(struct command_run *run, const char *name, const char **file, struct buffer *text)
{
    const json_t *value = command_value(run, name);
    *file = json_string_value(json_object_get(value, "name"));
    if (*file == NULL || !json_take_bytes(json_object_get(value, "bytes"), text)) {
        return error_set(&run->error, value == NULL ? -ENOENT : -EINVAL,
                         "\"%s\" needs a name, and bytes in base64", name);
    }
    return text->size <= POLICY_MAX_FILE_SIZE
               ? 0
               : error_set(&run->error, -EFBIG, "%s is larger than 64 MB", *file);
}

const struct fabric_node *command_switch(struct command_run *run, const char *name, unsigned port)
{
    uint64_t guid;
    if (finder_switch(&run->finder, name, &guid, &run->error) < 0) {
        return NULL;
    }
    const struct fabric_node *node = fabric_node(&run->state, guid);
    if (node == NULL || !fabric_is_switch(node)) {
        return error_set(&run->error, NULL, "no switch in the fabric is called \"%.64s\"", name);
    }
    return port <= node->n_ports
               ? node
               : error_set(&run->error, NULL, "%.64s has only %u ports", name, node->n_ports);
}

void command_say(json_t *lines, const char *format, ...)
{
    char line[1280];
    TEXT_FORMAT(line, format);
    json_array_append_new(lines, json_of_plain(line));
}

static ssize_t put_output(void *output, const char *bytes, size_t size)
{
    buffer_put(output, bytes, size);
    return (ssize_t)size;
}

FILE *command_open_output(struct command_run *run)
{
    return fopencookie(&run->output, "w", (cookie_io_functions_t){.write = put_output});
}

int command_pack_names(const char *path, json_t **names, struct error *error)
{
    struct table *table = NULL;
    int rc = node_names_read(path, &table, error);
    *names = rc == 0 ? json_object() : NULL;
    TABLE_FOREACH (char, name, rc == 0 ? table : NULL) {
        char guid[24], text[MAD_SMP_DATA_SIZE + 1];
        snprintf(guid, sizeof(guid), GUID_FMT, name_at.key);
        snprintf(text, sizeof(text), "%.*s", MAD_SMP_DATA_SIZE, name);
        json_object_set_new(*names, guid, json_of_plain(text));
    }
    table_free(table);
    return rc;
}

int command_packet_filter(const json_t *request, struct mad_filter *filter, struct error *error)
{
    static const char *const conditions[] = {"attribute", "guid", "lid"};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(conditions); i++) {
        const char *value = json_string_value(json_object_get(request, conditions[i]));
        rc = value != NULL ? mad_filter_set(filter, conditions[i], value, error) : 0;
    }
    filter->errors_only = json_true_at(request, "errors");
    return rc;
}

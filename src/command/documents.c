/* What can be done with any document, and with single settings. */
#include <inttypes.h>
#include <stdlib.h>

#include "command/decisions.h"
#include "command/revision.h"
#include "policy/tenants.h"

static const char *const names[] = {"partition", "qos", "settings", "cabling"};

static int apply(struct command_run *run)
{
    enum fabric_document document = run->command->variant;
    struct buffer text = {0};
    const char *name;
    int rc = command_file(run, "file", &name, &text);
    if (rc == 0 && document == FABRIC_PARTITIONS) {
        revision_skip_tenants(run, &text);
    }
    if (rc == 0) {
        struct source source = revision_source(run, name, &text);
        struct span rest = source.text, line;
        struct error what;
        error_format(&what, "%s apply %s", names[document], name);
        rc = span_take_line(&rest, &line)
                 ? revision_enact(run, document, name, &text, what.text)
                 : source_fail(&source, source.text.at, "the file is empty, but for any comments");
    }
    if (rc == 0 && document == FABRIC_PARTITIONS && !command_flag(run, "edited")) {
        decisions_note_file(run);
    }
    buffer_close(&text);
    return rc;
}

static int clear(struct command_run *run)
{
    return revision_enact(run, run->command->variant, "", &(struct buffer){0}, run->command->name);
}

/* The document as it stood at the request's revision, or at 'usual' if it names none. */
static int find_revision(struct command_run *run, enum fabric_document document, uint64_t usual,
                         const struct fabric_revision **revision)
{
    const json_t *given = command_value(run, "revision");
    uint64_t number = given != NULL ? (uint64_t)json_integer_value(given) : usual;
    *revision = fabric_revision(&run->state, document, number);
    if (*revision == NULL || number > fabric_policy_revision(&run->state)) {
        return given != NULL ? error_set(&run->error, -ENOENT,
                                         "revision %" PRIu64 " is not in the %s history", number,
                                         names[document])
                             : error_set(&run->error, -ENOENT,
                                         "the %s history has no earlier revision", names[document]);
    }
    return 0;
}

static int roll_back(struct command_run *run)
{
    enum fabric_document document = run->command->variant;
    const struct fabric_revision *revision = fabric_revision(&run->state, document, UINT64_MAX);
    if (find_revision(run, document, revision != NULL ? revision->number - 1 : 0, &revision) < 0) {
        return -ENOENT;
    }
    struct buffer text = {0};
    struct error name, what;
    fabric_revision_text(&run->state, revision, &text);
    error_format(&name, "revision %" PRIu64, revision->number);
    error_format(&what, "%s rollback to %s", names[document], name.text);
    int rc = revision_enact(run, document, name.text, &text, what.text);
    buffer_close(&text);
    return rc;
}

/* Each GUID of a port in the fabric that has no comment gets its description as one. */
static void describe_members(const struct fabric *fabric, struct buffer *text)
{
    struct buffer plain = *text;
    *text = (struct buffer){0};
    for (struct span rest = {(const char *)plain.bytes, plain.size}; rest.size > 0;) {
        const char *start = rest.at;
        struct span line = span_take(&rest, '\n');
        uint64_t guid = 0;
        char description[MAD_SMP_DATA_SIZE + 1];
        buffer_put(text, start, line.at + line.size - start);
        span_number((struct span){line.at, MIN(line.size, strlen("0x") + 16)}, &guid);
        const struct fabric_port *port = fabric_port_of(fabric, guid);
        if (port != NULL && !span_has(line, '#') &&
            text->size + rest.size < POLICY_MAX_FILE_SIZE / 2) {
            policy_print(text, " # %s", fabric_describe(fabric_node_of(port), description));
        }
        buffer_put(text, "\n", 1);
    }
    buffer_close(&plain);
}

static int export_text(struct command_run *run)
{
    enum fabric_document document = run->command->variant;
    const struct fabric_revision *revision;
    struct buffer text = {0};
    if (command_value(run, "revision") == NULL) {
        revision_text(&run->state, document, &text);
    } else if (find_revision(run, document, 0, &revision) == 0) {
        fabric_revision_text(&run->state, revision, &text);
    } else {
        return -ENOENT;
    }
    if (document == FABRIC_PARTITIONS) {
        describe_members(&run->state, &text);
    }
    if (document == FABRIC_PARTITIONS && command_value(run, "revision") == NULL) {
        tenants_print(&run->state, &text);
    }
    run->result =
        json_pack("{s:I, s:o*}", "revision", (json_int_t)fabric_policy_revision(&run->state),
                  "bytes", command_flag(run, "json") ? json_of_bytes(&text) : NULL);
    if (command_flag(run, "json")) {
        buffer_close(&text);
    }
    run->output = text;
    return 0;
}

static int history(struct command_run *run)
{
    enum fabric_document document = run->command->variant;
    json_t *list = json_array();
    for (const struct fabric_revision *revision =
             fabric_revision(&run->state, document, UINT64_MAX);
         revision != NULL;
         revision = fabric_revision(&run->state, document, revision->number - 1)) {
        json_array_insert_new(
            list, 0,
            json_pack("{s:I, s:I, s:s, s:s}", "revision", (json_int_t)revision->number, "time",
                      (json_int_t)revision->time_s, "who", revision->who, "what", revision->what));
    }
    run->result = json_pack("{s:o}", "revisions", list);
    return 0;
}

static int set_one(struct command_run *run, struct settings *settings, const char *name,
                   const char *value)
{
    int index = settings_find(span_of(name));
    if (index < 0) {
        return command_refuse(run, "there is no setting %s", span_quote(span_of(name)).text);
    }
    struct source source = {.text = span_of(value), .error = &run->error};
    return settings_set(settings, index, &source, span_trim(source.text));
}

/* Also takes one back. */
static int set(struct command_run *run)
{
    struct settings settings = {0};
    struct buffer text = {0};
    const char *name = command_text(run, "name");
    int rc = revision_read_settings(run, &settings);
    rc = rc == 0 && name != NULL ? set_one(run, &settings, name, "(null)") : rc;
    for (size_t i = 0; rc == 0 && (name = command_word(run, "settings", i)) != NULL; i += 2) {
        rc = set_one(run, &settings, name, command_word(run, "settings", i + 1));
    }
    settings_print(&settings, &text);
    rc = rc < 0 ? rc : revision_enact(run, FABRIC_SETTINGS, NULL, &text, edit_describe(run).text);
    buffer_close(&text);
    return rc;
}

static int show_settings(struct command_run *run)
{
    struct settings *given = xcalloc(2, sizeof(*given)), *in_force = given + 1;
    json_t *list = json_array();
    int rc = revision_read_settings(run, given);
    settings_in_force(&run->state, in_force);
    for (size_t i = 0; i < SETTINGS_COUNT; i++) {
        bool is_given = given->values[i][0] != '\0';
        const char *value = is_given ? given->values[i] : in_force->values[i];
        if (*value != '\0') {
            json_array_append_new(list, json_pack("{s:s, s:s, s:b}", "name", settings_name(i).text,
                                                  "value", value, "given", is_given));
        }
    }
    run->result = json_pack("{s:I, s:o}", "revision",
                            (json_int_t)fabric_policy_revision(&run->state), "settings", list);
    free(given);
    return rc;
}

static const struct listing history_rows = {"revisions",
                                            FIELDS({"revision"}, {"time"}, {"who"}, {"what"})};
static const struct listing settings_rows = {"settings", FIELDS({"name"}, {"given"}, {"value"})};

#define REVISION ARGUMENTS({"revision", ARG_NUMBER, ARG_OPTIONAL_WORD, "REV"})
#define DOCUMENT_COMMANDS(word, document, file, flags)                                   \
    {word " apply",                                                                      \
     "Replace everything with " file " (- is standard input)",                           \
     ARGUMENTS({"file", ARG_FILE, ARG_WORD, "FILE"}, {"edited", ARG_FLAG, ARG_UNTYPED}), \
     COMMAND_EDIT,                                                                       \
     RIGHT_OPERATE,                                                                      \
     apply,                                                                              \
     (flags),                                                                            \
     .variant = (document)},                                                             \
        {word " export",    "Print the text in force, or that of a revision",            \
         REVISION,          COMMAND_QUERY,                                               \
         RIGHT_READ,        export_text,                                                 \
         COMMAND_ON_BACKUP, .variant = (document)},                                      \
        {word " history",                                                                \
         "List the revisions: who made each, when and how",                              \
         NULL,                                                                           \
         COMMAND_QUERY,                                                                  \
         RIGHT_READ,                                                                     \
         history,                                                                        \
         COMMAND_ON_BACKUP,                                                              \
         &history_rows,                                                                  \
         .variant = (document)},                                                         \
    {                                                                                    \
        word " rollback", "Go back one revision, or to REV", REVISION, COMMAND_EDIT,     \
            RIGHT_OPERATE, roll_back, (flags), .variant = (document)                     \
    }

const struct command documents_commands[] = {
    DOCUMENT_COMMANDS("partition", FABRIC_PARTITIONS, "partitions.conf", COMMAND_POLICY),
    DOCUMENT_COMMANDS("qos", FABRIC_QOS, "qos-policy.conf", COMMAND_POLICY),
    {"qos clear", "Drop all rules that give paths their SL", NULL, COMMAND_EDIT, RIGHT_OPERATE,
     clear, COMMAND_POLICY, .variant = FABRIC_QOS},
    {"settings show", "List the settings of the whole fabric", NULL, COMMAND_QUERY, RIGHT_READ,
     show_settings, COMMAND_DEFAULT | COMMAND_ON_BACKUP, &settings_rows},
    {"settings set", "Change settings, by their names in opensm.conf",
     ARGUMENTS({"settings", ARG_TEXT, ARG_WORD_PAIRS, "NAME VALUE"}), COMMAND_EDIT, RIGHT_OPERATE,
     set, COMMAND_POLICY},
    {"settings unset", "Go back to the default, or to what the fabric had",
     ARGUMENTS({"name", ARG_TEXT, ARG_WORD, "NAME"}), COMMAND_EDIT, RIGHT_OPERATE, set,
     COMMAND_POLICY},
    DOCUMENT_COMMANDS("settings", FABRIC_SETTINGS, "a file of settings", COMMAND_POLICY),
    DOCUMENT_COMMANDS("cabling", FABRIC_CABLING, "a cabling plan", COMMAND_SHOWS_NAMES),
    {"cabling clear", "Go on without a plan", NULL, COMMAND_EDIT, RIGHT_OPERATE, clear,
     .variant = FABRIC_CABLING},
    {0},
};

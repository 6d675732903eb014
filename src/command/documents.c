/* What can be done with any of the three documents, and with single settings. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "command/config_commands.h"
#include "command/edit.h"
#include "fabric/blob.h"

static const char *const names[] = {"partition", "qos", "settings"};

static int find_document(struct command_run *run, enum fabric_document *document)
{
    const char *name = edit_argument(run, "document");
    for (*document = 0; name != NULL && *document < FABRIC_DOCUMENTS; ++*document) {
        if (strcmp(name, names[*document]) == 0) {
            return 0;
        }
    }
    return error_set(&run->error, -EINVAL, "\"document\" must be partition, qos or settings");
}

static int apply(struct edit *edit)
{
    enum fabric_document document;
    struct buffer text = {0};
    const char *name;
    int rc = find_document(edit->run, &document);
    rc = rc < 0 ? rc : edit_take_file(edit->run, "file", &name, &text);
    if (rc == 0) {
        struct source source = edit_source(edit, name, &text);
        struct span rest = source.text, line;
        struct error what;
        error_format(&what, "%s apply %s", names[document], name);
        rc = span_take_line(&rest, &line)
                 ? edit_enact(edit, document, name, &text, what.text)
                 : source_fail(&source, source.text.at, "the file is empty, but for any comments");
    }
    buffer_close(&text);
    return rc;
}

int config_apply(struct command_run *run)
{
    return edit_run(run, apply);
}

static int clear(struct edit *edit)
{
    return edit_enact(edit, FABRIC_QOS, "", &(struct buffer){0}, "qos clear");
}

int config_clear(struct command_run *run)
{
    return edit_run(run, clear);
}

/* The document as it stood at the request's revision, or at 'usual' if it names none. */
static int find_revision(struct command_run *run, enum fabric_document document, uint64_t usual,
                         const struct fabric_revision **revision)
{
    const json_t *given = json_object_get(run->request, "revision");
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

static int roll_back(struct edit *edit)
{
    struct command_run *run = edit->run;
    enum fabric_document document;
    if (find_document(run, &document) < 0) {
        return -EINVAL;
    }
    const struct fabric_revision *revision = fabric_revision(&run->state, document, UINT64_MAX);
    if (find_revision(run, document, revision != NULL ? revision->number - 1 : 0, &revision) < 0) {
        return -ENOENT;
    }
    struct buffer text = {0};
    struct error name, what;
    blob_get(run->state.texts, revision->number, &text);
    error_format(&name, "revision %" PRIu64, revision->number);
    error_format(&what, "%s rollback to %s", names[document], name.text);
    int rc = edit_enact(edit, document, name.text, &text, what.text);
    buffer_close(&text);
    return rc;
}

int config_rollback(struct command_run *run)
{
    return edit_run(run, roll_back);
}

/* The stored text has no comments, so each GUID of a port in the fabric gets its description. */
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
        const struct fabric_port *port = fabric_port_at(fabric, fabric_address(fabric, guid));
        if (port != NULL && text->size + rest.size < POLICY_MAX_FILE_SIZE / 2) {
            policy_print(text, " # %s", fabric_describe(fabric_node_of(port), description));
        }
        buffer_put(text, "\n", 1);
    }
    buffer_close(&plain);
}

int config_text(struct command_run *run)
{
    enum fabric_document document;
    const struct fabric_revision *revision;
    struct buffer text = {0};
    if (find_document(run, &document) < 0) {
        return -EINVAL;
    }
    if (json_object_get(run->request, "revision") == NULL) {
        edit_text(&run->state, document, &text);
    } else if (find_revision(run, document, 0, &revision) == 0) {
        blob_get(run->state.texts, revision->number, &text);
    } else {
        return -ENOENT;
    }
    if (document == FABRIC_PARTITIONS) {
        describe_members(&run->state, &text);
    }
    run->result =
        json_pack("{s:I, s:o}", "revision", (json_int_t)fabric_policy_revision(&run->state),
                  "bytes", api_pack_bytes(&text));
    buffer_close(&text);
    return 0;
}

int config_history(struct command_run *run)
{
    enum fabric_document document;
    if (find_document(run, &document) < 0) {
        return -EINVAL;
    }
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

static int set_one(struct edit *edit, struct settings *settings, const char *name,
                   const char *value)
{
    int index = name != NULL && value != NULL ? settings_find(span_of(name)) : -1;
    if (index < 0) {
        return error_set(&edit->run->error, -EINVAL, "there is no setting %s",
                         span_quote(span_of(name != NULL ? name : "")).text);
    }
    struct source source = {.text = span_of(value), .error = &edit->run->error};
    return settings_set(settings, index, &source, span_trim(source.text));
}

static int set(struct edit *edit)
{
    const json_t *words = json_object_get(edit->run->request, "words");
    struct settings settings = {0};
    struct buffer text = {0}, what = {0};
    int rc = edit_read_settings(edit->run, &settings);
    policy_print(&what, "settings set");
    for (size_t i = 0; rc == 0 && i < json_array_size(words); i += 2) {
        const char *name = json_string_value(json_array_get(words, i));
        const char *value = json_string_value(json_array_get(words, i + 1));
        rc = set_one(edit, &settings, name, value);
        if (rc == 0) {
            policy_print(&what, " %s %s", name, value);
        }
    }
    buffer_put(&what, "", 1);
    settings_print(&settings, &text);
    rc = rc < 0 ? rc : edit_enact(edit, FABRIC_SETTINGS, NULL, &text, (char *)what.bytes);
    buffer_close(&text);
    buffer_close(&what);
    return rc;
}

int config_set(struct command_run *run)
{
    return edit_run(run, set);
}

int config_settings(struct command_run *run)
{
    struct settings *given = xcalloc(2, sizeof(*given)), *in_force = given + 1;
    json_t *list = json_array();
    int rc = edit_read_settings(run, given);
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

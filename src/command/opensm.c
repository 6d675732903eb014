/* Takes over OpenSM's files in one commit, and writes them for the way back. */
#include "policy/opensm.h"
#include "command/revision.h"

enum { MAX_SKIPPED = 1000, LINE_SIZE = 96 };

struct skipping {
    struct command_run *run;
    struct table *named;
    struct buffer unknown; /* Names without a reason of their own, each followed by a space. */
};

static bool comes_along(const struct command_run *run, struct span option)
{
    const char *file = span_is(option, "partition_config_file") ? "partitions.conf"
                       : span_is(option, "qos_policy_file")     ? "qos-policy.conf"
                                                                : "";
    return command_value(run, file) != NULL;
}

/* A file that OpenSM wrote has over a hundred, so they share lines. */
static void list_unknown(struct command_run *run, const struct buffer *names)
{
    if (names->size > 0) {
        command_say(run->notes, "Not carried over, because qsm has no such settings:");
    }
    for (size_t at = 0; at < names->size;) {
        const char *line = (const char *)names->bytes + at;
        const char *end = memrchr(line, ' ', MIN(names->size - at, LINE_SIZE));
        command_say(run->notes, "  %.*s", (int)(end - line), line);
        at += end - line + 1;
    }
}

static void note_skipped(void *ctx, struct span name, const char *reason)
{
    struct skipping *skipping = ctx;
    if (table_get(skipping->named, span_hash(name)) != NULL ||
        table_count(skipping->named) == MAX_SKIPPED || comes_along(skipping->run, name)) {
        return;
    }
    table_put(&skipping->named, span_hash(name), row_new(0));
    if (reason != NULL) {
        command_say(skipping->run->notes, "Not carried over: %.*s (%s)", (int)name.size, name.at,
                    reason);
    } else {
        policy_print(&skipping->unknown, "%.*s ", (int)name.size, name.at);
    }
}

static int import_conf(struct command_run *run, struct source *source, const char *what)
{
    struct skipping skipping = {.run = run};
    struct settings settings = {0};
    struct buffer text = {0};
    int rc = revision_read_settings(run, &settings);
    rc = rc < 0 ? rc : opensm_read_conf(source, &settings, &run->next, note_skipped, &skipping);
    list_unknown(run, &skipping.unknown);
    buffer_close(&skipping.unknown);
    settings_print(&settings, &text);
    rc = rc < 0 ? rc : revision_enact(run, FABRIC_SETTINGS, source->name, &text, what);
    if (!table_equal(run->state.secrets, run->next.secrets)) {
        command_say(run->notes, "The SM_Key and any M_Key are taken over");
    }
    table_free(skipping.named);
    buffer_close(&text);
    return rc;
}

static int import_lids(struct command_run *run, struct source *source)
{
    size_t count;
    int rc = opensm_read_lids(source, &run->next, &count);
    command_say(run->notes, "%zu ports have their LIDs reserved", count);
    return rc;
}

/* In the order in which they are read: the later ones depend on the settings. */
enum file { CONF, LIDS, M_KEYS, PARTITIONS, QOS, FILES };
static const char *const file_names[] = {"opensm.conf", "guid2lid", "guid2mkey", "partitions.conf",
                                         "qos-policy.conf"};

static int import_file(struct command_run *run, enum file file, const char *name,
                       const struct buffer *text)
{
    struct source source = revision_source(run, name, text);
    struct error what;
    error_format(&what, "import %s", name);
    int rc = file == CONF     ? import_conf(run, &source, what.text)
             : file == LIDS   ? import_lids(run, &source)
             : file == M_KEYS ? opensm_read_m_keys(&source, &run->next)
                              : revision_enact(run, file == QOS ? FABRIC_QOS : FABRIC_PARTITIONS,
                                               name, text, what.text);
    revision_close_source(run, &source);
    return rc;
}

static int import(struct command_run *run)
{
    int rc = 0;
    for (enum file file = 0; rc == 0 && file < FILES; file++) {
        struct buffer text = {0};
        const char *name;
        rc = command_file(run, file_names[file], &name, &text);
        rc = rc == 0 ? import_file(run, file, name, &text) : rc == -ENOENT ? 0 : rc;
        buffer_close(&text);
    }
    if (!fabric_equal(&run->state, &run->next)) {
        edit_add_event(run, "policy", 0, "OpenSM's files are imported");
    }
    return rc;
}

static int export_files(struct command_run *run)
{
    struct buffer texts[FILES] = {0};
    opensm_print_conf(&run->state, &texts[CONF]);
    opensm_print_lids(&run->state, &texts[LIDS]);
    opensm_print_m_keys(&run->state, &texts[M_KEYS]);
    revision_text(&run->state, FABRIC_PARTITIONS, &texts[PARTITIONS]);
    revision_text(&run->state, FABRIC_QOS, &texts[QOS]);
    run->result = json_object();
    for (enum file file = 0; file < FILES; file++) {
        if (texts[file].size > 0) {
            json_object_set_new(run->result, file_names[file], json_of_bytes(&texts[file]));
        }
        buffer_close(&texts[file]);
    }
    return 0;
}

const struct command opensm_commands[] = {
    {"import", "Take over OpenSM's options, keys, LIDs and policies",
     ARGUMENTS({"opensm.conf", ARG_FILE, ARG_UNTYPED}, {"guid2lid", ARG_FILE, ARG_UNTYPED},
               {"guid2mkey", ARG_FILE, ARG_UNTYPED}, {"partitions.conf", ARG_FILE, ARG_UNTYPED},
               {"qos-policy.conf", ARG_FILE, ARG_UNTYPED}),
     COMMAND_EDIT, RIGHT_ADMIN, import, COMMAND_POLICY | COMMAND_HIDDEN},
    {"export", "Give the files that OpenSM needs to take the fabric back", NULL, COMMAND_QUERY,
     RIGHT_ADMIN, export_files, COMMAND_HIDDEN},
    {0},
};

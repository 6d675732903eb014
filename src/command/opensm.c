/* Takes over OpenSM's files in one commit, and writes them for the way back. */
#include "policy/opensm.h"
#include "base/bytes.h"
#include "command/config_commands.h"
#include "command/edit.h"

enum { MAX_SKIPPED = 1000, LINE_SIZE = 96 };

struct skipping {
    struct edit *edit;
    struct table *named;
    struct buffer unknown; /* Names without a reason of their own, each followed by a space. */
};

static bool comes_along(const struct command_run *run, struct span option)
{
    const char *file = span_is(option, "partition_config_file") ? "partitions.conf"
                       : span_is(option, "qos_policy_file")     ? "qos-policy.conf"
                                                                : "";
    return json_object_get(run->request, file) != NULL;
}

/* A file that OpenSM wrote has over a hundred, so they share lines. */
static void list_unknown(struct edit *edit, const struct buffer *names)
{
    if (names->size > 0) {
        edit_say(edit->notes, "Not carried over, because qsm has no such settings:");
    }
    for (size_t at = 0; at < names->size;) {
        const char *line = (const char *)names->bytes + at;
        const char *end = memrchr(line, ' ', MIN(names->size - at, LINE_SIZE));
        edit_say(edit->notes, "  %.*s", (int)(end - line), line);
        at += end - line + 1;
    }
}

static void note_skipped(void *ctx, struct span name, const char *reason)
{
    struct skipping *skipping = ctx;
    if (table_get(skipping->named, span_hash(name)) != NULL ||
        table_count(skipping->named) == MAX_SKIPPED || comes_along(skipping->edit->run, name)) {
        return;
    }
    table_put(&skipping->named, span_hash(name), row_new(0));
    if (reason != NULL) {
        edit_say(skipping->edit->notes, "Not carried over: %.*s (%s)", (int)name.size, name.at,
                 reason);
    } else {
        policy_print(&skipping->unknown, "%.*s ", (int)name.size, name.at);
    }
}

static int import_conf(struct edit *edit, struct source *source, const char *what)
{
    struct command_run *run = edit->run;
    struct skipping skipping = {.edit = edit};
    struct settings settings = {0};
    struct buffer text = {0};
    int rc = edit_read_settings(run, &settings);
    rc = rc < 0 ? rc : opensm_read_conf(source, &settings, &run->next, note_skipped, &skipping);
    list_unknown(edit, &skipping.unknown);
    buffer_close(&skipping.unknown);
    settings_print(&settings, &text);
    rc = rc < 0 ? rc : edit_enact(edit, FABRIC_SETTINGS, source->name, &text, what);
    if (!table_equal(run->state.secrets, run->next.secrets)) {
        edit_say(edit->notes, "The SM_Key and any M_Key are taken over");
    }
    table_free(skipping.named);
    buffer_close(&text);
    return rc;
}

static int import_lids(struct edit *edit, struct source *source)
{
    size_t count;
    int rc = opensm_read_lids(source, &edit->run->next, &count);
    edit_say(edit->notes, "%zu ports have their LIDs reserved", count);
    return rc;
}

/* In the order in which they are read: the later ones depend on the settings. */
enum file { CONF, LIDS, M_KEYS, PARTITIONS, QOS, FILES };
static const char *const file_names[] = {"opensm.conf", "guid2lid", "guid2mkey", "partitions.conf",
                                         "qos-policy.conf"};

static int import_file(struct edit *edit, enum file file, const char *name,
                       const struct buffer *text)
{
    struct source source = edit_source(edit, name, text);
    struct error what;
    error_format(&what, "import %s", name);
    int rc = file == CONF     ? import_conf(edit, &source, what.text)
             : file == LIDS   ? import_lids(edit, &source)
             : file == M_KEYS ? opensm_read_m_keys(&source, &edit->run->next)
                              : edit_enact(edit, file == QOS ? FABRIC_QOS : FABRIC_PARTITIONS, name,
                                           text, what.text);
    edit_close_source(edit, &source);
    return rc;
}

static int import(struct edit *edit)
{
    int rc = 0;
    for (enum file file = 0; rc == 0 && file < FILES; file++) {
        struct buffer text = {0};
        const char *name;
        rc = edit_take_file(edit->run, file_names[file], &name, &text);
        rc = rc == 0 ? import_file(edit, file, name, &text) : rc == -ENOENT ? 0 : rc;
        buffer_close(&text);
    }
    if (!fabric_equal(&edit->run->state, &edit->run->next)) {
        edit_add_event(edit, "OpenSM's files are imported");
    }
    return rc;
}

int config_import(struct command_run *run)
{
    return edit_run(run, import);
}

int config_export(struct command_run *run)
{
    struct buffer texts[FILES] = {0};
    opensm_print_conf(&run->state, &texts[CONF]);
    opensm_print_lids(&run->state, &texts[LIDS]);
    opensm_print_m_keys(&run->state, &texts[M_KEYS]);
    edit_text(&run->state, FABRIC_PARTITIONS, &texts[PARTITIONS]);
    edit_text(&run->state, FABRIC_QOS, &texts[QOS]);
    run->result = json_object();
    for (enum file file = 0; file < FILES; file++) {
        if (texts[file].size > 0) {
            json_object_set_new(run->result, file_names[file], api_pack_bytes(&texts[file]));
        }
        buffer_close(&texts[file]);
    }
    return 0;
}

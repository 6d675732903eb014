/* Takes over OpenSM's files in one commit, and says what will be different. */
#include "command/decisions.h"
#include "command/revision.h"
#include "fabric/alarms.h"
#include "fabric/guard.h"
#include "fabric/keys.h"
#include "fabric/managers.h"
#include "policy/opensm.h"

enum { MAX_SKIPPED = 1000, LINE_SIZE = 96 };

struct import {
    struct command_run *run;
    json_t *differences;
    /* Options without a reason of their own, each followed by a space. */
    struct buffer unknown, harmless;
    size_t n_skipped;
    const char *obstacle; /* To a handover, or NULL. */
};

static bool is_empty(const struct source *source)
{
    struct span rest = source->text, line;
    return !span_take_line(&rest, &line);
}

static void note_skipped(void *ctx, struct span name, const char *reason)
{
    struct import *import = ctx;
    const struct opensm_option *option = opensm_find_option(name);
    const char *file = span_is(name, "partition_config_file") ? "partitions.conf"
                       : span_is(name, "qos_policy_file")     ? "qos-policy.conf"
                       : span_is(name, "root_guid_file")      ? "roots"
                                                              : "";
    if (command_value(import->run, file) != NULL || import->n_skipped++ >= MAX_SKIPPED) {
        return;
    }
    if (reason != NULL) {
        command_say(import->differences, "  %.*s is not carried over: %s", (int)name.size, name.at,
                    reason);
    } else if (import->obstacle == NULL ||
               memmem(import->obstacle, strlen(import->obstacle), name.at, name.size) == NULL) {
        policy_print(option != NULL ? &import->harmless : &import->unknown, "%.*s ", (int)name.size,
                     name.at);
    }
}

/* There can be a hundred, so they share lines. */
static void list_names(json_t *lines, const char *heading, const struct buffer *names)
{
    if (names->size > 0) {
        command_say(lines, "%s", heading);
    }
    for (size_t at = 0; at < names->size;) {
        const char *line = (const char *)names->bytes + at;
        const char *end = memrchr(line, ' ', MIN(names->size - at, LINE_SIZE));
        command_say(lines, "    %.*s", (int)(end - line), line);
        at += end - line + 1;
    }
}

static void review_handover(struct import *import, const struct source *source)
{
    struct command_run *run = import->run;
    const char *obstacle = import->obstacle = opensm_handover_obstacle(source->text);
    fabric_clear_alarm(&run->next, ALARM_DEAF_MANAGER, 0);
    if (obstacle == NULL) {
        return;
    }
    command_say(import->differences, "  With %s, OpenSM does not hand the fabric over", obstacle);
    if (!run->has_master) {
        fabric_raise_alarm(&run->next, run->now_s, ALARM_DEAF_MANAGER, 0,
                           "OpenSM runs with %s, and so will not hand over: change that, restart "
                           "it and import again, or stop it",
                           obstacle);
    }
}

static int import_conf(struct import *import, struct source *source, const char *what)
{
    struct command_run *run = import->run;
    struct settings settings = {0};
    struct buffer text = {0};
    review_handover(import, source);
    int rc = revision_read_settings(run, &settings);
    rc = rc < 0 ? rc : opensm_read_conf(source, &settings, &run->next, note_skipped, import);
    settings_print(&settings, &text);
    rc = rc < 0 ? rc : revision_enact(run, FABRIC_SETTINGS, source->name, &text, what);
    if (!table_equal(run->state.secrets, run->next.secrets)) {
        command_say(run->notes, "The SM_Key and any M_Key are taken over");
    }
    if (fabric_shared_m_key(&run->next) != fabric_shared_m_key(&run->state) &&
        fabric_shared_m_key(&run->next) != 0) {
        command_say(run->notes, "One M_Key for all ports does not guard against tenants: see "
                                "\"qsmctl keys --guard on\"");
    }
    buffer_close(&text);
    return rc;
}

static int import_lids(struct import *import, struct source *source, const char *what)
{
    size_t count;
    (void)what;
    int rc = opensm_read_lids(source, &import->run->next, &count);
    command_say(import->run->notes, "%zu more ports have their LIDs reserved", count);
    return rc;
}

static int import_m_keys(struct import *import, struct source *source, const char *what)
{
    (void)what;
    struct command_run *run = import->run;
    int rc = opensm_read_m_keys(source, &run->next);
    if (fabric_guard(&run->next)->choice == GUARD_KEEP_KEYS &&
        !table_equal(run->state.port_m_keys, run->next.port_m_keys)) {
        command_say(run->notes,
                    "%zu ports keep M_Keys of their own, and others get theirs from qsm",
                    table_count(run->next.port_m_keys));
    }
    return rc;
}

static int import_neighbors(struct import *import, struct source *source, const char *what)
{
    (void)what;
    return opensm_read_neighbors(source, &import->run->next);
}

static int import_roots(struct import *import, struct source *source, const char *what)
{
    (void)what;
    opensm_read_roots(source, &import->run->next);
    command_say(import->run->notes, "%zu switches are the roots, as %s says",
                table_count(import->run->next.roots), source->name);
    return 0;
}

/* A host that would gain a key from the file, or zero. */
static uint64_t find_gainer(const struct command_run *run)
{
    struct grants has = {0}, given = {0};
    uint64_t gainer = 0;
    TABLE_FOREACH (struct fabric_address, address, run->state.addresses) {
        if (address->port == 0 || address->absent_since_s != 0 ||
            table_get(run->state.members, address->guid) != NULL) {
            continue;
        }
        grants_of_table(&has, fabric_keys(table_get(run->state.pkeys, address->guid)));
        grants_for_port(&given, &run->next, address->guid, grants_node_type(&run->state, address));
        for (const struct grant *grant = given.list; grant < given.list + given.count; grant++) {
            gainer =
                grant->membership > grants_membership(&has, grant->pkey) ? address->guid : gainer;
        }
    }
    grants_close(&has);
    grants_close(&given);
    return gainer;
}

static int import_partitions(struct import *import, struct source *source, const char *what)
{
    struct command_run *run = import->run;
    if (is_empty(source)) {
        command_say(
            run->warnings,
            "%s is empty, which OpenSM takes for no file: it makes every host a full member "
            "of the default partition. qsm keeps %s",
            source->name, grants_exist(&run->state) ? "its policy" : "the tables that it finds");
        return 0;
    }
    struct buffer text = {.bytes = (uint8_t *)source->text.at, .size = source->text.size};
    revision_skip_tenants(run, &text);
    int rc = revision_enact(run, FABRIC_PARTITIONS, source->name, &text, what);
    uint64_t gainer = rc == 0 && command_flag(run, "partitions_guessed") ? find_gainer(run) : 0;
    if (gainer != 0) {
        return command_refuse(
            run,
            "the file that partition_config_file names cannot be found, and %s is "
            "not it: " GUID_FMT " would gain access. Give the file with --partitions",
            source->name, gainer);
    }
    decisions_note_file(run);
    return rc;
}

static int import_qos(struct import *import, struct source *source, const char *what)
{
    struct command_run *run = import->run;
    struct buffer text = {.bytes = (uint8_t *)source->text.at, .size = source->text.size};
    struct fabric before = {0};
    fabric_assign(&before, &run->next);
    int rc = revision_enact(run, FABRIC_QOS, source->name, &text, what);
    if (rc == -EINVAL && command_value(run, "opensm.conf") != NULL &&
        fabric_settings(&before)->qos == FABRIC_QOS_OFF) {
        command_say(run->warnings,
                    "%s. It is left out, since OpenSM does not read it with qos FALSE",
                    run->error.text);
        fabric_assign(&run->next, &before);
        rc = 0;
    }
    fabric_close(&before);
    return rc;
}

/* In the order in which they are read: the later ones depend on the settings. */
static const struct {
    const char *name;
    int (*read)(struct import *import, struct source *source, const char *what);
} files[] = {
    {"opensm.conf", import_conf},
    {"guid2lid", import_lids},
    {"guid2mkey", import_m_keys},
    {"neighbors", import_neighbors},
    {"partitions.conf", import_partitions},
    {"qos-policy.conf", import_qos},
    {"roots", import_roots},
};

static int import_file(struct import *import, size_t index)
{
    struct buffer text = {0};
    const char *name;
    int rc = command_file(import->run, files[index].name, &name, &text);
    if (rc == 0) {
        struct source source = revision_source(import->run, name, &text);
        struct error what;
        error_format(&what, "import %s", name);
        rc = files[index].read(import, &source, what.text);
        revision_close_source(import->run, &source);
    } else if (rc == -ENOENT) {
        rc = 0;
    }
    buffer_close(&text);
    return rc;
}

/* What will behave differently comes first, then what was taken, and last what does not matter. */
static void report(struct import *import)
{
    struct command_run *run = import->run;
    const char *line;
    for (size_t i = 0; (line = command_word(run, "remarks", i)) != NULL; i++) {
        command_say(run->warnings, "%s", line);
    }
    list_names(import->differences,
               "  qsm does not know these options, and leaves them out:", &import->unknown);
    if (json_array_size(import->differences) > 0) {
        json_array_insert_new(import->differences, 0, json_string("What will behave differently:"));
    }
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        if (command_value(run, files[i].name) != NULL) {
            command_say(import->differences, "Read %s",
                        json_text_at(command_value(run, files[i].name), "name"));
        }
    }
    json_array_extend(import->differences, run->notes);
    list_names(import->differences,
               "These options concern only OpenSM's own process:", &import->harmless);
    json_array_clear(run->notes);
    json_array_extend(run->notes, import->differences);
}

static int import_files(struct command_run *run)
{
    struct import import = {run, json_array(), .n_skipped = 0};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(files); i++) {
        rc = import_file(&import, i);
    }
    report(&import);
    if (!fabric_equal(&run->state, &run->next)) {
        edit_add_event(run, "policy", 0, "OpenSM's files are imported");
    }
    json_decref(import.differences);
    buffer_close(&import.unknown);
    buffer_close(&import.harmless);
    return rc;
}

const struct command import_commands[] = {
    {"import", "Read OpenSM's options, keys, LIDs and policies from its files",
     ARGUMENTS({"opensm.conf", ARG_FILE, ARG_UNTYPED}, {"guid2lid", ARG_FILE, ARG_UNTYPED},
               {"guid2mkey", ARG_FILE, ARG_UNTYPED}, {"neighbors", ARG_FILE, ARG_UNTYPED},
               {"partitions.conf", ARG_FILE, ARG_UNTYPED},
               {"qos-policy.conf", ARG_FILE, ARG_UNTYPED}, {"roots", ARG_FILE, ARG_UNTYPED},
               {"partitions_guessed", ARG_FLAG, ARG_UNTYPED},
               {"remarks", ARG_TEXT, ARG_OPTIONAL_WORDS}),
     COMMAND_EDIT, RIGHT_ADMIN, import_files, COMMAND_POLICY | COMMAND_HIDDEN},
    {0},
};

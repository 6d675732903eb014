#include "command/audit.h"

#include <stdlib.h>

#include "base/text.h"
#include "command/edit.h"
#include "fabric/access.h"
#include "policy/scan.h"

enum { MAX_SHOWN = 100000, MAX_FAILURE = 200, N_TEXTS = 4 };

bool audit_concerns(const struct command_run *run)
{
    const struct command *command = run->command;
    switch (command->kind) {
    case COMMAND_EDIT: /* The backup itself has an entry. */
        return !command_flag(run, "dry_run") && command->right != RIGHT_DAEMON &&
               strcmp(command->name, "note-backup") != 0;
    case COMMAND_ORDER: /* The steps of a drill are polled. */
        return !(command->flags & COMMAND_AT_MEMBER) ||
               strcmp(json_text_at(run->request, "part"), "drop-out") == 0;
    default:
        return command->right == RIGHT_ADMIN && !(command->flags & COMMAND_BRIEF);
    }
}

/* A key is no setting, and yet somebody may type one as such. */
static void hide_keys(char *text)
{
    while ((text = strcasestr(text, "_key ")) != NULL) {
        text += strlen("_key ");
        memset(text, '*', strcspn(text, " "));
    }
}

char *audit_describe(const struct command_run *run, const char *failure)
{
    const char *name = run->caller.name, *at = strrchr(name, '@');
    const char *claim = command_text(run, "who");
    struct error fields[N_TEXTS];
    error_format(&fields[0], "%.*s%s%.32s%s", at != NULL ? (int)(at - name) : (int)strlen(name),
                 name, claim != NULL ? " (claims " : "", claim != NULL ? claim : "",
                 claim != NULL ? ")" : "");
    error_format(&fields[1], "%s", at != NULL ? at + 1 : "-");
    fields[2] = edit_describe(run);
    hide_keys(fields[2].text);
    error_format(&fields[3], "%s%.*s", failure != NULL ? "failed: " : "done", MAX_FAILURE,
                 failure != NULL ? failure : "");
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        text_make_plain(fields[i].text);
    }
    return xasprintf("%s\t%s\t%s\t%s", fields[0].text, fields[1].text, fields[2].text,
                     fields[3].text);
}

static uint64_t count_entries(const struct fabric *fabric)
{
    const struct fabric_audit_count *count = table_get(fabric->audit_count, 0);
    return count != NULL ? count->n_entries : 0;
}

static void add_entry(struct fabric *fabric, uint64_t time_s, const char *text)
{
    if (fabric_format(fabric) < 2) {
        return;
    }
    struct fabric_audit_count *count = row_new(sizeof(*count));
    struct fabric_audit_entry *entry = row_new(sizeof(*entry) + strlen(text));
    entry->number = count->n_entries = count_entries(fabric) + 1;
    entry->time_s = time_s;
    memcpy(entry->text, text, row_size(entry) - sizeof(*entry));
    table_put(&fabric->audit_count, 0, count);
    table_remove(&fabric->audit, entry->number - FABRIC_MAX_AUDIT_ENTRIES);
    table_put(&fabric->audit, entry->number, entry);
}

void audit_add_edit(struct command_run *run)
{
    if (audit_concerns(run) && json_true_at(run->result, "changed")) {
        char *text = audit_describe(run, NULL);
        add_entry(&run->next, run->now_s, text);
        free(text);
    }
}

static int note(struct command_run *run)
{
    const char *time, *text;
    if (fabric_is_blank(&run->state)) { /* A backup may yet take its place. */
        return 0;
    }
    for (size_t i = 0; (time = command_word(run, "entries", i)) != NULL; i += 2) {
        uint64_t time_s;
        text = command_word(run, "entries", i + 1);
        if (text_to_number(time, INT64_MAX, &time_s) < 0) {
            return command_refuse(run, "an entry needs a time");
        }
        add_entry(&run->next, time_s, text);
    }
    return 0;
}

static json_t *take_field(struct span *rest)
{
    struct span field = rest->at != NULL ? span_take(rest, '\t') : span_of("");
    struct error text;
    error_format(&text, "%.*s", (int)field.size, field.at);
    return json_of_plain(text.text);
}

static bool is_sought(const struct listing_run *run, const struct fabric_audit_entry *entry)
{
    char texts[N_TEXTS * sizeof(struct error)];
    size_t size = MIN(row_size(entry) - sizeof(*entry), sizeof(texts) - 1);
    memcpy(texts, entry->text, size);
    texts[size] = '\0';
    return listing_sift(run, texts);
}

static void add_rows(struct listing_run *run)
{
    uint64_t last = count_entries(run->fabric);
    run->last = run->last != 0 ? MIN(run->last, MAX_SHOWN) : MAX_SHOWN;
    uint64_t kept = MIN(last, FABRIC_MAX_AUDIT_ENTRIES);
    uint64_t *numbers = NULL;
    size_t count = 0, capacity = 0;
    for (uint64_t number = last - kept + listing_skip(run, kept); number++ < last;) {
        const struct fabric_audit_entry *entry = table_get(run->fabric->audit, number);
        if (entry != NULL && is_sought(run, entry)) {
            ARRAY_APPEND(numbers, count, capacity, number);
        }
    }
    for (size_t i = listing_skip_sifted(run, count); i < count; i++) {
        const struct fabric_audit_entry *entry = table_get(run->fabric->audit, numbers[i]);
        struct span rest = {entry->text, row_size(entry) - sizeof(*entry)};
        json_t *who = take_field(&rest), *from = take_field(&rest), *what = take_field(&rest);
        LISTING_ADD(run, json_integer((json_int_t)numbers[i]),
                    json_integer((json_int_t)entry->time_s), who, from, what, take_field(&rest));
    }
    free(numbers);
}

static const struct listing rows = {
    .fields = FIELDS({"number", "#"}, {"time"}, {"who"}, {"from"}, {"text", "WHAT"}, {"outcome"}),
    .add_rows = add_rows};

const struct command audit_commands[] = {
    {"audit", "List who has changed what, and who has exported keys", NULL, COMMAND_QUERY,
     RIGHT_READ, NULL, COMMAND_ON_BACKUP, &rows,
     "A row must pass every FILTER: FIELD=VALUE, or text that it contains. The trail\n"
     "keeps 1,000,000 entries, and the newest 100,000 that pass are shown.\n"},
    {"audit-note", "Record what has changed no state",
     ARGUMENTS({"entries", ARG_TEXT, ARG_WORD_PAIRS, "TIME TEXT"}), COMMAND_EDIT, RIGHT_DAEMON,
     note, COMMAND_HIDDEN},
    {0},
};

/*
 * What every change of the configuration goes through: checks, a preview, and the history.
 *
 * Besides its own fields, a request may have "who", "dry_run", "disruptive", "expect" (the revision
 * that the operator last saw) and "max_removals". The result is the preview: "changed", "revision",
 * "notes", "warnings", "disruption", and "ports" with "n_losing" and "n_gaining".
 */
#ifndef QSM_COMMAND_EDIT_H
#define QSM_COMMAND_EDIT_H

#include "command/command.h"
#include "policy/grants.h"
#include "policy/settings.h"

struct edit {
    struct command_run *run;
    json_t *notes, *warnings;
    struct error disruption; /* Empty unless running jobs would notice. */
    bool releases_keys;      /* The preview starts from the ports' tables, not from the policy. */
};

/* Runs 'body', which changes run->next, as the whole of a command. */
int edit_run(struct command_run *run, int (*body)(struct edit *edit));

/* Adds a line of plain text to a JSON array. */
void edit_say(json_t *lines, const char *format, ...) PRINTF_LIKE(2, 3);
void edit_add_event(struct edit *edit, const char *what);

/* A source whose failures and warnings go to the operator. End it with edit_close_source(). */
struct source edit_source(struct edit *edit, const char *name, const struct buffer *text);
void edit_close_source(struct edit *edit, const struct source *source);

/* Takes the request's file {"name", "bytes"} under 'key'. Returns -ENOENT if there is none. */
int edit_take_file(struct command_run *run, const char *key, const char **name,
                   struct buffer *text);

/* Checks a text, and makes it the document's next revision unless it is the present one. 'name' is
 * NULL if the text is not the operator's own. */
int edit_enact(struct edit *edit, enum fabric_document document, const char *name,
               const struct buffer *text, const char *what);

/* Appends the document's text in force, or what stands for it if none was ever given. */
void edit_text(const struct fabric *fabric, enum fabric_document document, struct buffer *text);

/* Fails if the document has changed since the revision that the request expects. */
int edit_check_expectation(struct command_run *run, enum fabric_document document);

int edit_read_settings(struct command_run *run, struct settings *settings);

/* Adds the document's rules to 'partitions', for changing. They point into 'text'. */
int edit_read_partitions(struct command_run *run, struct buffer *text,
                         struct partitions *partitions);
/* Enacts them. */
int edit_write_partitions(struct edit *edit, const struct partitions *partitions, const char *what);

/* Adds to 'result' which ports gain and lose what, and to the warnings what becomes of groups.
 * Returns how many ports lose something. */
size_t edit_preview(struct edit *edit, json_t *result);

/* Finds ports by GUID, description, "DESCRIPTION/P2", or a description's first word. Starts zeroed
 * but for 'fabric'. */
struct port_finder {
    const struct fabric *fabric;
    struct table *names;
};

void port_finder_close(struct port_finder *finder);
/* A GUID need not be in the fabric. 'name' may be NULL. */
int port_finder_find(struct port_finder *finder, const char *name, uint64_t *guid,
                     struct error *error);

/* A port as JSON: its "guid" and "description", which is empty while it is away. */
json_t *edit_pack_port(const struct fabric *fabric, uint64_t guid);
/* A text that may hold any bytes, as a plain string. */
json_t *edit_pack_plain(const char *text);

/* The request's string under 'key', or NULL. */
const char *edit_argument(const struct command_run *run, const char *key);

#endif

/* What the commands that change the configuration share: their verbs and options, the files that
 * they send, the preview, and the question before access is taken away. */
#ifndef QSM_CTL_EDIT_H
#define QSM_CTL_EDIT_H

#include <stdio.h>

#include "ctl/ctl.h"

#define CTL_EDIT_OPTIONS                                                                \
    "Options:\n"                                                                        \
    "  --dry-run         Show what would change, and change nothing\n"                  \
    "  --expect REV      Refuse if somebody has made a change since revision REV\n"     \
    "  --max-removals N  Refuse if more than N ports would lose access\n"               \
    "  --disruptive      Allow a change that moves the LIDs or GIDs of running ports\n" \
    "  --yes             Do not ask, even at a terminal\n"                              \
    "  --json            Print JSON\n"

#define CTL_DOCUMENT_VERBS(file)                                                   \
    "  apply FILE        Replace everything with " file " (- is standard input)\n" \
    "  export [REV]      Print the text in force, or that of a revision\n"         \
    "  edit              Change it in $EDITOR\n"                                   \
    "  history           List who changed it, when and how\n"                      \
    "  rollback [REV]    Go back one revision, or to REV\n"

/* A command line, taken apart. */
struct invocation {
    const struct ctl *ctl;
    const struct verb *verb;
    json_t *request; /* With the command, "document" and the options that the daemon takes. */
    char **words;    /* What follows the verb. */
    int n_words;
    bool json, yes;
};

struct verb {
    const char *name; /* NULL if the command has no verbs. */
    const char *command;
    const char *arguments; /* For a message. */
    int min_words, max_words;
    int (*run)(struct invocation *invocation);
};

/* 'verbs' ends with one that has no 'run'. With 'is_document', there are also apply, export, edit,
 * history and rollback. */
int ctl_run_verb(const struct ctl *ctl, int argc, char **argv, const struct verb *verbs,
                 bool is_document);
extern const struct verb ctl_document_verbs[];

/* Takes the options into 'invocation'. Those that are not in CTL_EDIT_OPTIONS go to 'take'. */
int ctl_read_invocation(struct invocation *invocation, int argc, char **argv,
                        const struct option *more,
                        int (*take)(struct invocation *, const char *name));

/* Sends the request as an edit, prints the preview, and waits for the fabric. */
int ctl_edit(struct invocation *invocation);
/* The same with the words as "words". */
int ctl_edit_with_words(struct invocation *invocation);
/* Sends the request, and prints the result as JSON or with 'print'. */
int ctl_query(struct invocation *invocation, void (*print)(const json_t *result));

/* Sets a field of the request to text from the command line. */
int ctl_put_text(struct invocation *invocation, const char *key, const char *text);
int ctl_put_number(struct invocation *invocation, const char *key, const char *text);
/* Sets it to a file's contents. "-" is standard input. */
int ctl_put_file(struct invocation *invocation, const char *key, const char *path);

/* Writes what api_pack_bytes() made. Returns false, with errno set, if that fails. */
bool ctl_write_bytes(const json_t *bytes, FILE *out);

extern const struct ctl_command ctl_partition, ctl_qos, ctl_settings, ctl_lid, ctl_replace,
    ctl_import, ctl_export;

#endif

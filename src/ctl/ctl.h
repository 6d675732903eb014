/*
 * qsmctl. Its commands are those of the table (command/command.h), which also gives their options,
 * help and plain tables. A file here adds only prose, or steps that happen on this side.
 */
#ifndef QSM_CTL_CTL_H
#define QSM_CTL_CTL_H

#include "api/client.h"
#include "command/command.h"
#include "ctl/remote.h"
#include "store/backup.h"

enum { CTL_OK, CTL_FAILED, CTL_BAD_USAGE }; /* Exit statuses. */
enum { CTL_TIMEOUT_S = 120 };

struct ctl {
    const char *socket;
    struct remote_client *remote;  /* In place of the socket, or NULL. */
    const char *word;              /* The command's first, or NULL until that is known. */
    const struct ctl_command *own; /* The command, once it has been chosen. */
    json_t *request;               /* Its name and its arguments, checked. */
    const char *backup, *cabling;  /* A file to ask, in place of a member. */
    bool json, yes;
};

/* A list of these ends with a NULL name. */
struct ctl_command {
    /* With only a name, it refines the table's command. With a summary, it is qsmctl's own. */
    struct command command;
    /* Returns the exit status. Without it, the request is sent as it is. */
    int (*run)(struct ctl *ctl);
    void (*print)(const json_t *result);  /* In place of the table. */
    int (*verdict)(const json_t *result); /* The exit status, once a query's result is shown. */
};

/* Each prints one plain line on stderr, and returns its exit status. */
int ctl_fail(const char *format, ...) PRINTF_LIKE(1, 2);
int ctl_bad_usage(const struct ctl *ctl, const char *format, ...) PRINTF_LIKE(2, 3);
void ctl_warn(const char *format, ...) PRINTF_LIKE(1, 2);
/* With --json, a command that has failed without a result prints its error as JSON. */
void ctl_print_failure(void);

/* The text of an argument, or NULL. */
const char *ctl_text(const struct ctl *ctl, const char *name);
bool ctl_flag(const struct ctl *ctl, const char *name);

/* A request without arguments. */
json_t *ctl_named(const char *command);

/* Sends 'request', whose reference it takes, or runs it on the file. 'output' may be NULL. */
int ctl_request(const struct ctl *ctl, json_t *request, json_t **result, struct buffer *output,
                struct error *error);
/* The same, but returns the result, or NULL once it has reported a failure. */
json_t *ctl_call(const struct ctl *ctl, json_t *request);

/* Sends the command line's request, and shows the result. */
int ctl_query(struct ctl *ctl);

/* Prints indented JSON, in ASCII. */
void ctl_print_json(const json_t *value);
/* Prints the rows of a result as a table. */
void ctl_print_rows(const struct listing *listing, const json_t *result);

/* Ends a command: prints 'result', whose reference it takes, or else the text. Returns CTL_OK, or
 * CTL_FAILED if the result is NULL. */
int ctl_report(const struct ctl *ctl, json_t *result, const char *format, ...) PRINTF_LIKE(3, 4);

/* Seconds on a clock that never goes back. */
uint64_t ctl_now_s(void);
/* How long that many commits may take, by the "timers" of an answer, which may be NULL. */
uint64_t ctl_commits_s(const json_t *answer, unsigned count);

/* The status's "shadow", as the rest of a sentence that begins "A takeover". The caller frees it.
 */
char *status_describe_preview(const json_t *shadow);

/* The whole state of the running member. Close 'backup' in any case. */
int ctl_fetch_backup(const struct ctl *ctl, struct backup *backup, struct error *error);

#endif

/*
 * What an operator can ask or change. Every request is a JSON object with the name of a command and
 * its arguments, and goes through one table (command/table.h), from which qsmctl's options, help
 * and plain tables are made too.
 *
 * A query is a pure function. It runs off the loop on the member that was asked, or in qsmctl on a
 * file. An edit is one too, but runs on the leader, one at a time and between the master's rounds,
 * so it may change any table but those of the administrator. Its caller is answered once the change
 * has committed. A dry run of an edit is a query. An order acts on a running member, on its loop.
 */
#ifndef QSM_COMMAND_COMMAND_H
#define QSM_COMMAND_COMMAND_H

#include <errno.h>
#include <stdio.h>

#include "counters/readings.h"
#include "mad/filter.h"
#include "routing/routing.h"
#include "view/listing.h"

/* Ends an error. */
#define COMMAND_OUTCOME_UNKNOWN                                                                   \
    ", so the change may or may not have been made: look in \"qsmctl events\" before you repeat " \
    "it"

/* Each includes those before it. */
enum right {
    RIGHT_PUBLIC, /* What plain HTTP serves to anybody. */
    RIGHT_READ,
    RIGHT_TENANTS,
    RIGHT_OPERATE,
    RIGHT_ADMIN,  /* Keys, whatever holds them, and the members. */
    RIGHT_DAEMON, /* What only qsmd itself asks for. */
};

/* Who is asking, as the socket's credentials or a token prove it: WHO@WHERE. */
struct caller {
    char name[64];
    enum right right;
};

enum argument_type {
    ARG_FLAG,
    ARG_NUMBER, /* From 'min' to 'max', or with no 'max' any that is not negative. */
    ARG_KEY,    /* 64 bits as an integer, never shown. qsmctl reads it from a file. */
    ARG_FILE,   /* {"name", "bytes"}. */
    ARG_TABLES, /* See exchange/tables.h. qsmctl reads them from a dump. */
    ARG_NAMES,  /* A node-name map, as {GUID: NAME}. */
    /* The rest are strings. */
    ARG_TEXT,
    ARG_CHOICE,    /* One of those in the label, which has | between them. */
    ARG_PORT,      /* An end port, by any name (fabric/find.h). */
    ARG_SWITCH,    /* Likewise. */
    ARG_PARTITION, /* A name or a key. */
    ARG_MEMBER,    /* Of the cluster. */
    ARG_PATH,      /* On qsmctl's machine, and never sent. */
};

/* How it is typed. Only the last word of a command can be a list, which is a JSON array. */
enum argument_place {
    ARG_OPTION, /* --NAME, with - for _ */
    ARG_UNTYPED,
    ARG_OPTIONAL_WORD,
    ARG_WORD,
    ARG_OPTIONAL_WORDS,
    ARG_WORDS,
    ARG_WORD_PAIRS,
};

/* A list of these ends with a NULL name. */
struct argument {
    const char *name;
    enum argument_type type;
    enum argument_place place;
    const char *label; /* For its value in the help, such as "FILE". */
    const char *help;  /* Of an option. */
    uint64_t min, max;
};

#define ARGUMENTS(...) ((const struct argument[]){__VA_ARGS__, {0}})

/* A stream sends items for as long as its caller listens, so the daemon serves it itself. */
enum command_kind { COMMAND_QUERY, COMMAND_EDIT, COMMAND_ORDER, COMMAND_STREAM };

enum command_flags {
    COMMAND_HIDDEN = 1 << 0, /* Only programs ask for it. */
    /* Its verb may be left out: that of an edit only if one of its own options is given. */
    COMMAND_DEFAULT = 1 << 1,
    COMMAND_BRIEF = 1 << 2,        /* A query that does not wait behind long ones. */
    COMMAND_ON_BACKUP = 1 << 3,    /* qsmctl can run this query on a backup, */
    COMMAND_ON_CABLING = 1 << 4,   /* or on ibnetdiscover's output. */
    COMMAND_POLICY = 1 << 5,       /* An edit with a preview of who loses and gains access. */
    COMMAND_MUST_INSTALL = 1 << 6, /* qsmctl fails unless the fabric confirms the edit. */
    COMMAND_HERE = 1 << 7,         /* An order for the member that is asked, not the leader, */
    COMMAND_AT_MEMBER = 1 << 8,    /* or for the one that its argument "member" names. */
    COMMAND_SHOWS_NAMES = 1 << 9,  /* It takes a node-name map, though it is given no device. */
    COMMAND_NO_EVENT = 1 << 10,    /* An edit so frequent that it would crowd out other events. */
    /* An edit that is answered only once the fabric enforces it, as any is that is given "wait". */
    COMMAND_ENFORCED = 1 << 11,
    /* With COMMAND_HERE: the order is first passed to the member that reads the counters. */
    COMMAND_AT_POLLER = 1 << 12,
};

/* Which packets to show: see mad/filter.h. */
#define PACKET_FILTER_ARGUMENTS                                                                   \
    {"attribute", ARG_TEXT, ARG_OPTION, "NAME", "Only this attribute, such as PortInfo or 0x15"}, \
        {"guid", ARG_PORT, ARG_OPTION, "GUID",                                                    \
         "Only packets to, from or about this port or node"},                                     \
        {"lid", ARG_TEXT, ARG_OPTION, "LID", "Only packets to, from or about this LID"},          \
    {                                                                                             \
        "errors", ARG_FLAG, .help = "Only bad statuses, timeouts and malformed packets"           \
    }
int command_packet_filter(const json_t *request, struct mad_filter *filter, struct error *error);

struct command_run;

struct command {
    const char *name; /* One word, or a word and a verb. */
    const char *summary;
    const struct argument *arguments; /* Its own. May be NULL. See command_argument(). */
    enum command_kind kind;
    enum right right;
    /* Returns 0, or a negative errno and describes it; then nothing changes. A listing needs none,
     * and that of an order is given to member_take_order(). */
    int (*run)(struct command_run *run);
    unsigned flags;
    const struct listing *rows; /* NULL unless the result is a table. */
    const char *details;        /* Whole lines for its help, or NULL. */
    int variant;                /* Tells commands apart that share 'run'. */
};

struct command_answer {
    int rc;
    struct error error;
    struct buffer json;   /* The result, as text. */
    struct buffer output; /* Whatever is no JSON: a file, or a backup. */
};

struct command_run {
    const struct command *command;
    json_t *request;
    struct caller caller;
    struct fabric state; /* As committed. */
    json_t *status;      /* See member_status(). NULL on a file. */
    uint64_t change;     /* The ID of the state's last change. */
    uint64_t now_s;      /* The wall clock. */
    /* The newest stored format that every member reads; 0 if one is unreachable. */
    unsigned formats;
    unsigned priority;             /* That this member shows to other managers. */
    bool has_master;               /* A member of the cluster is master of the fabric. */
    struct routing_ledger *ledger; /* Owned. It makes a trial of routes quick, and may be NULL. */
    struct readings readings;      /* Of the ports' counters. Empty on a file. */
    const char *history;           /* The file with their past, or NULL. Borrowed. */
    struct finder finder;

    struct fabric next; /* Starts as a copy of 'state'. What an edit leaves here is committed. */
    json_t *result;     /* Owned. An edit's is an object, or NULL. */
    struct buffer json, output; /* See struct command_answer. A query may fill these itself. */
    struct error error;

    /* For edits: see command/edit.h. */
    json_t *notes, *warnings;
    struct error disruption; /* Empty unless running jobs would notice. */
    bool compares_tables;    /* The preview starts from the ports' tables, not from the policy. */

    /* For orders, which are run again and again while they return -EAGAIN. */
    uint64_t serial; /* The same in each run, and never zero. */
    bool is_repeat;  /* Another leader may have begun it. */
};

void command_run_close(struct command_run *run);
void command_answer_close(struct command_answer *answer);

#define command_refuse(run, ...) error_set(&(run)->error, -EINVAL, __VA_ARGS__)

/* The command's own arguments, then those that follow from its kind and flags, and then NULL. */
const struct argument *command_argument(const struct command *command, size_t index);
bool command_takes(const struct command *command, const char *name);
/* Checks that the request has the arguments that it needs, of the right types, and no others. */
int command_check(const struct command *command, const json_t *request, struct error *error);

/* Arguments, which have been checked. A missing text is NULL. */
const json_t *command_value(const struct command_run *run, const char *name);
const char *command_text(const struct command_run *run, const char *name);
uint64_t command_number(const struct command_run *run, const char *name);
bool command_flag(const struct command_run *run, const char *name);
/* One of a list, or NULL past its end. */
const char *command_word(const struct command_run *run, const char *name, size_t index);
/* Returns -ENOENT if there is no such file. */
int command_file(struct command_run *run, const char *name, const char **file, struct buffer *text);

/* The switch called 'name', which must be in the fabric and, unless 'port' is 0, have that port. */
const struct fabric_node *command_switch(struct command_run *run, const char *name, unsigned port);

/* Adds a line of plain text to a JSON array, such as the run's notes or warnings. */
void command_say(json_t *lines, const char *format, ...) PRINTF_LIKE(2, 3);

/* Writes to the run's output until it is closed. */
FILE *command_open_output(struct command_run *run);

/* The names of the files that "export" gives. */
enum { OPENSM_FILES = 6 };
extern const char *const opensm_files[OPENSM_FILES];

/* Reads a node-name map, as an argument of type ARG_NAMES. */
int command_pack_names(const char *path, json_t **names, struct error *error);

#endif

/* What the parts of `qsm-sim serve` share. One thread owns all of it, and never waits for a client.
 */
#ifndef QSM_SIM_PROGRAM_SERVER_H
#define QSM_SIM_PROGRAM_SERVER_H

#include <stdio.h>

#include "base/buffer.h"
#include "mad/filter.h"
#include "sim/client.h"
#include "sim/faults.h"
#include "sim/program/protocol.h"

enum { EXIT_USAGE = 2 };

struct server {
    struct sim *sim;
    uint64_t host_interval_us;
    struct connection *connections;
    size_t n_connections, n_traces;
    int32_t ports_opened;
};

enum role { ROLE_NEW, ROLE_PORT, ROLE_PACKETS, ROLE_ISSM, ROLE_AUDIT, ROLE_TRACE, ROLE_DONE };

struct agent {
    struct connection *owner;
    struct sim_client *client; /* NULL while the ID is free. */
};

struct connection {
    struct connection *prev, *next;
    struct server *server;
    int fd;
    enum role role;
    bool closing;
    struct buffer in, out;
    size_t out_sent;

    struct sim_port *port;      /* ROLE_PORT and ROLE_ISSM. */
    int32_t handle;             /* ROLE_PORT. */
    struct connection *partner; /* Between ROLE_PORT and ROLE_PACKETS. */
    struct agent agents[UMAD_CA_MAX_AGENTS];
    struct sim_client *issm; /* ROLE_ISSM. NULL while it waits its turn. */
    bool json;               /* ROLE_AUDIT. */
    struct trace *trace;     /* ROLE_TRACE. */
};

/* connection.c */

void connection_open(struct server *server, int fd);
void connection_close(struct connection *connection);
/* Each moves what the socket takes without waiting, and sets 'closing' if the peer has gone. */
void connection_read(struct connection *connection);
void connection_flush(struct connection *connection);
size_t connection_backlog(const struct connection *connection);
/* Queues a frame, and returns its body for the caller to fill. */
uint8_t *connection_queue(struct connection *connection, enum frame_type type, size_t size);
void connection_put(struct connection *connection, enum frame_type type, const void *body,
                    size_t size);
void connection_answer(struct connection *connection, int32_t result);

/* ports.c: the kernel's umad and issm devices. */

/* Returns false if the frame makes no sense on this connection. */
bool ports_handle(struct connection *connection, enum frame_type type, const uint8_t *body,
                  size_t size);
/* Gives up what a closing connection holds. */
void ports_release(struct connection *connection);

/* names.c */

/* By its name, or else its description, a GUID, or its description's first word. Returns 0,
 * -ENODEV, or -ENOTUNIQ if several match. */
int find_node(const struct sim *sim, const char *word, struct sim_node **node);
/* Words a failure of find_node(), and returns 'code'. */
int explain_missing_node(int code, const char *word, struct error *error);

/* commands.c */

/* An operator's command, as it runs. */
struct command {
    struct connection *connection;
    struct server *server;
    struct sim *sim;
    char **words; /* What is left of them, ending in NULL. */
    FILE *out;
    struct error error;
};

/* Returns an exit code, or a negative errno with the cause in 'error'. */
typedef int command_fn(struct command *command);

bool command_run(struct connection *connection, const uint8_t *body, size_t size);
/* Answers the audits that waited for the managers, if those have spoken. */
void commands_finish_audits(struct server *server);

/* These use up the next word. 'what' names it in an error. */
bool command_take(struct command *command, const char *word);
int command_number(struct command *command, const char *what, uint64_t max, uint64_t *value);
int command_node(struct command *command, struct sim_node **node);
/* Fails if a word is left. */
int command_end(struct command *command);
/* Reads a number from 0 to 1. Returns 0 or -EINVAL. */
int parse_fraction(const char *text, double *fraction);

/* fault_command.c, reports.c and trace.c */

command_fn command_fault, command_trace;
void fault_print_usage(FILE *out);

/* Returns whether the fabric is right. */
bool report_audit(const struct sim *sim, bool json, FILE *out);
void report_nodes(const struct sim *sim, bool json, FILE *out);
/* For the hosts of 'node', or with NULL for all. */
void report_hosts(const struct sim *sim, const struct sim_node *node, bool json, FILE *out);

void trace_stop(struct connection *connection);

/* command_line.c, serve.c and launch.c */

/* Lets a program that is built on the simulator work in its loop. */
struct serve_hooks {
    /* The fabric is built, and its hosts run. Returns a descriptor that wakes the loop while it is
     * readable, or a negative errno. */
    int (*start)(struct sim *sim, struct error *error);
    /* Once in each turn, when the fabric's clock has caught up. */
    void (*turn)(void);
};

struct serve_options {
    const char *fabric, *socket;
    struct sim_options sim;
    double loss;
    uint64_t host_interval_us;
    bool no_hosts;
    const struct serve_hooks *hooks; /* May be NULL. */
};

/* All of qsm-sim. Returns its exit code. */
int command_line_run(int argc, char **argv, const struct serve_hooks *hooks);

/* Runs until SIGINT or SIGTERM. */
int serve(const struct serve_options *options, struct error *error);

/* Becomes the program 'argv', on the node called 'host'. Returns only on failure. */
int launch_program(const char *socket, const char *host, char **argv, struct error *error);
/* Has the simulator run a command, and prints its output. Returns the exit code. */
int launch_command(const char *socket, const struct buffer *words, struct error *error);

#endif

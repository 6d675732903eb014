/* Runs an operator's command inside the simulator, and sends back its text and exit code. */
#include "sim/program/server.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <utlist.h>

#include "base/text.h"
#include "sim/audit.h"

enum { MAX_WORDS = 32 };

bool command_take(struct command *command, const char *word)
{
    bool is_next = *command->words != NULL && strcmp(*command->words, word) == 0;
    command->words += is_next;
    return is_next;
}

int command_number(struct command *command, const char *what, uint64_t max, uint64_t *value)
{
    if (*command->words == NULL || text_to_number(*command->words++, max, value) < 0) {
        return error_set(&command->error, -EINVAL, "expected %s, a number up to %" PRIu64, what,
                         max);
    }
    return 0;
}

int command_node(struct command *command, struct sim_node **node)
{
    const char *name = *command->words;
    if (name == NULL) {
        return error_set(&command->error, -EINVAL, "expected the name of a node");
    }
    command->words++;
    int result = find_node(command->sim, name, node);
    return result < 0 ? explain_missing_node(result, name, &command->error) : 0;
}

int command_end(struct command *command)
{
    return *command->words == NULL
               ? 0
               : error_set(&command->error, -EINVAL, "unexpected \"%s\"", *command->words);
}

int parse_fraction(const char *text, double *fraction)
{
    char *end;
    *fraction = strtod(text, &end);
    return end != text && *end == '\0' && *fraction >= 0 && *fraction <= 1 ? 0 : -EINVAL;
}

static int command_audit(struct command *command)
{
    command->connection->json = command_take(command, "--json");
    if (command_end(command) < 0) {
        return -EINVAL;
    }
    if (!sim_asking(command->sim)) {
        sim_ask_managers(command->sim);
    }
    command->connection->role = ROLE_AUDIT;
    return 0;
}

static void switch_hosts(struct command *command, struct sim_node *node, bool on)
{
    for (size_t i = 0; i < sim_end_port_count(command->sim); i++) {
        struct sim_port *port = sim_end_port_at(command->sim, i);
        if (node != NULL && port->node != node) {
            continue;
        }
        if (!on) {
            sim_host_stop(port);
        } else if (port->node->info.type == MAD_NODE_ADAPTER && port->peer != NULL) {
            sim_host_start(port, command->server->host_interval_us);
        }
    }
}

static int command_hosts(struct command *command)
{
    struct sim_node *node = NULL;
    bool json = command_take(command, "--json");
    if (command_take(command, "--host") && command_node(command, &node) < 0) {
        return -ENODEV;
    }
    bool start = command_take(command, "start"), stop = !start && command_take(command, "stop");
    if (command_end(command) < 0) {
        return -EINVAL;
    }
    if (start || stop) {
        switch_hosts(command, node, start);
    }
    report_hosts(command->sim, node, json, command->out);
    return 0;
}

static int command_nodes(struct command *command)
{
    bool json = command_take(command, "--json");
    if (command_end(command) < 0) {
        return -EINVAL;
    }
    report_nodes(command->sim, json, command->out);
    return 0;
}

static int command_talk(struct command *command)
{
    struct sim_node *a, *b;
    if (command_node(command, &a) < 0 || command_node(command, &b) < 0 ||
        command_end(command) < 0) {
        return -EINVAL;
    }
    uint16_t pkey = sim_can_talk(sim_home_port(a), sim_home_port(b));
    if (pkey == 0) {
        fputs("no: they share no partition with a full member, or no route\n", command->out);
        return EXIT_FAILURE;
    }
    fprintf(command->out, "yes, in partition 0x%04x\n", pkey);
    return 0;
}

static int dispatch(struct command *command)
{
    static const struct {
        const char *verb;
        command_fn *run;
    } verbs[] = {{"audit", command_audit}, {"fault", command_fault}, {"hosts", command_hosts},
                 {"nodes", command_nodes}, {"talk", command_talk},   {"trace", command_trace}};
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
        if (command_take(command, verbs[i].verb)) {
            return verbs[i].run(command);
        }
    }
    return error_set(&command->error, -EINVAL, "the simulator does not know this command");
}

static int finish_audit(struct command *command)
{
    return report_audit(command->sim, command->connection->json, command->out) ? 0 : EXIT_FAILURE;
}

/* Ends the command, unless 'run' gives the connection a role in which it waits. */
static void respond(struct connection *connection, command_fn *run, char **words)
{
    char *text;
    size_t size;
    struct command command = {.connection = connection,
                              .server = connection->server,
                              .sim = connection->server->sim,
                              .words = words,
                              .out = open_memstream(&text, &size)};
    if (command.out == NULL) {
        abort(); /* Out of memory. */
    }
    connection->role = ROLE_DONE;
    int result = run(&command);
    fclose(command.out);
    connection_put(connection, FRAME_OUTPUT, text, size);
    free(text);
    if (result < 0) {
        connection_put(connection, FRAME_ERROR, command.error.text, strlen(command.error.text));
    }
    if (connection->role == ROLE_DONE) {
        connection_answer(connection, result < 0 ? EXIT_USAGE : result);
    }
}

bool command_run(struct connection *connection, const uint8_t *body, size_t size)
{
    if (connection->role != ROLE_NEW || size == 0 || body[size - 1] != '\0') {
        return false;
    }
    /* No command takes this many words, so one that is cut short here is still refused. */
    char *words[MAX_WORDS + 1] = {NULL}, *text = xmemdup(body, size);
    for (size_t i = 0, at = 0; i < MAX_WORDS && at < size; at += strlen(words[i++]) + 1) {
        words[i] = text + at;
    }
    respond(connection, dispatch, words);
    free(text);
    return true;
}

/* Runs in a child, which must not keep the other connections or the listener open. */
static _Noreturn void audit_and_exit(struct connection *connection)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    connection->fd = dup2(connection->fd, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    fcntl(connection->fd, F_SETFL, 0);
    respond(connection, finish_audit, NULL);
    while (connection_backlog(connection) > 0 && !connection->closing) {
        connection_flush(connection);
    }
    _exit(EXIT_SUCCESS);
}

static int refuse_audit(struct command *command)
{
    return error_set(&command->error, -EAGAIN, "the simulator cannot start another process");
}

/* On a large fabric an audit takes seconds, for which no manager would wait. So it reads a copy. */
static void fork_audit(struct connection *connection)
{
    pid_t child = fork();
    if (child == 0) {
        audit_and_exit(connection);
    } else if (child < 0) {
        respond(connection, refuse_audit, NULL);
    } else {
        connection_close(connection);
    }
}

void commands_finish_audits(struct server *server)
{
    struct connection *connection, *next;
    DL_FOREACH_SAFE (server->connections, connection, next) {
        if (connection->role == ROLE_AUDIT && !sim_asking(server->sim)) {
            fork_audit(connection);
        }
    }
}

/* `qsm-sim trace`: prints packets as they leave ports. A slow reader misses some, and is told. */
#include "sim/program/server.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/text.h"
#include "mad/print.h"

enum { MAX_BACKLOG = 4 << 20 };

struct trace {
    struct mad_filter filter;
    struct sim_node *node; /* NULL for all. */
    bool full, sets;
    uint64_t missed;
};

static void put_text(struct buffer *text, char *words)
{
    text_make_plain(words);
    buffer_put(text, words, strlen(words));
    free(words);
}

/* 'to' is given for a Set that was applied, and NULL for a packet on the wire. */
static void show(struct connection *connection, const struct sim_port *from,
                 const struct sim_port *to, const struct mad_packet *packet)
{
    struct trace *trace = connection->trace;
    if (connection_backlog(connection) > MAX_BACKLOG) {
        trace->missed++;
        return;
    }
    struct buffer text = {0};
    if (trace->missed > 0) {
        put_text(&text, xasprintf("(%" PRIu64 " packets not shown)", trace->missed));
        buffer_put(&text, "\n", 1);
        trace->missed = 0;
    }
    uint64_t now_us = sim_now_us(from->node->sim);
    put_text(&text, xasprintf("%" PRIu64 ".%06" PRIu64 " %s[%u] ", now_us / US_PER_S,
                              now_us % US_PER_S, from->node->name, from->number));
    if (to != NULL) {
        put_text(&text, xasprintf("-> %s[%u] ", to->node->name, to->number));
    }
    if (trace->full) {
        mad_print_full(&text, packet);
    } else {
        mad_print_line(&text, packet);
        buffer_put(&text, "\n", 1);
    }
    connection_put(connection, FRAME_OUTPUT, text.bytes, text.size);
    buffer_close(&text);
}

static void offer(struct server *server, const struct sim_port *from, const struct sim_port *to,
                  const struct mad_packet *packet)
{
    const struct sim_port *port = to != NULL ? to : from;
    const struct sim_port *end = sim_is_switch(port->node) ? &port->node->ports[0] : port;
    const struct mad_device device = {end->node->info.node_guid, end->guid, end->info.lid,
                                      end->info.lmc};
    struct connection *connection;
    DL_FOREACH (server->connections, connection) {
        const struct trace *trace = connection->trace;
        if (trace != NULL && trace->sets == (to != NULL) &&
            (trace->node == NULL || trace->node == from->node || trace->node == port->node) &&
            mad_filter_passes(&trace->filter, packet, &device)) {
            show(connection, from, to, packet);
        }
    }
}

static bool on_wire(void *ctx, const struct sim_port *from, const struct mad_packet *packet)
{
    offer(ctx, from, NULL, packet);
    return true;
}

static void on_applied(void *ctx, const struct sim_port *from, const struct sim_port *to,
                       const struct mad_smp *set)
{
    uint8_t bytes[MAD_SIZE];
    mad_smp_encode(set, bytes);
    offer(ctx, from, to, &(struct mad_packet){.bytes = bytes, .size = MAD_SIZE});
}

static int read_option(struct command *command, struct trace *trace)
{
    const char *word = *command->words;
    if (command_take(command, "--host")) {
        return command_node(command, &trace->node);
    }
    if (command->words[1] != NULL &&
        (command_take(command, "--attribute") || command_take(command, "--guid") ||
         command_take(command, "--lid"))) {
        return mad_filter_set(&trace->filter, word + strlen("--"), *command->words++,
                              &command->error);
    }
    bool *flag = command_take(command, "--full")     ? &trace->full
                 : command_take(command, "--sets")   ? &trace->sets
                 : command_take(command, "--errors") ? &trace->filter.errors_only
                                                     : NULL;
    if (flag == NULL) {
        return command_end(command);
    }
    *flag = true;
    return 0;
}

int command_trace(struct command *command)
{
    struct trace trace = {0};
    while (*command->words != NULL) {
        if (read_option(command, &trace) < 0) {
            return -EINVAL;
        }
    }
    command->connection->trace = xmemdup(&trace, sizeof(trace));
    command->connection->role = ROLE_TRACE;
    command->server->n_traces++;
    sim_observe(command->sim,
                &(struct sim_observer){command->server, .applied = on_applied, .wire = on_wire});
    return 0;
}

void trace_stop(struct connection *connection)
{
    if (connection->trace != NULL && --connection->server->n_traces == 0) {
        sim_observe(connection->server->sim, &(struct sim_observer){0});
    }
    free(connection->trace);
}

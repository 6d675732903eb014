#include "daemon/daemon.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/command.h"
#include "daemon/data_dir.h"
#include "daemon/loop.h"
#include "daemon/node.h"
#include "daemon/options.h"
#include "daemon/sa_commands.h"
#include "daemon/trace.h"
#include "raft/backend.h"

enum { EXIT_BAD_USAGE = 2, PARTING_MS = 5000 };

struct daemon {
    struct options options;
    struct peers peers;
    struct data_dir dir;
    struct loop loop;
    struct port *port;
    struct api_server *api;
    struct trace *trace;
    struct sa_commands sa_commands;
    struct backend *backend;
    struct node *node;
    uv_signal_t signals[2];
    uint64_t stop_due_us; /* NEVER until we are told to stop. */
    int exit_status;
};

/* An operator's handover, on its way. */
struct handover_call {
    struct daemon *daemon;
    struct api_call *call;
};

static void resolve_device(void *ctx, uint64_t guid, struct mad_device *device)
{
    const struct fabric *state = node_state(((struct daemon *)ctx)->node);
    const struct fabric_address *address = fabric_address(state, guid);
    const struct fabric_node *node = fabric_node(state, guid);
    for (unsigned i = 0; address == NULL && node != NULL && i <= node->n_ports; i++) {
        address = fabric_address(state, node->ports[i].guid);
    }
    if (address != NULL) {
        *device = (struct mad_device){.node_guid = address->node_guid,
                                      .port_guid = address->guid,
                                      .lid = address->lid,
                                      .lmc = address->lmc};
    }
}

static void send_packet(void *ctx, const struct mad_packet *packet, uint64_t guid)
{
    struct daemon *daemon = ctx;
    port_send(daemon->port, packet);
    if (trace_is_on(daemon->trace)) {
        struct mad_device device = {.node_guid = guid};
        resolve_device(daemon, guid, &device);
        trace_sent(daemon->trace, packet, guid != 0 ? &device : NULL);
    }
}

static void receive_packet(void *ctx, const struct mad_packet *packet)
{
    struct daemon *daemon = ctx;
    trace_received(daemon->trace, packet);
    node_receive(daemon->node, packet);
}

static void end_batch(void *ctx)
{
    (void)ctx; /* The node is stepped after every turn of the loop anyway. */
}

static void fail(void *ctx, const char *reason)
{
    struct daemon *daemon = ctx;
    log_error("daemon", "stopping: %s", reason);
    daemon->exit_status = EXIT_FAILURE;
    daemon->stop_due_us = 0;
}

static void tell_member(void *ctx, int member, const void *bytes, size_t size)
{
    backend_send(((struct daemon *)ctx)->backend, member, bytes, size);
}

static void hear_member(void *ctx, int member, const uint8_t *bytes, size_t size)
{
    struct daemon *daemon = ctx;
    if (daemon->node != NULL) {
        node_hear(daemon->node, member, bytes, size);
    }
}

static json_t *make_status(struct daemon *daemon)
{
    json_t *status = node_status(daemon->node);
    json_t *counters = json_object_get(status, "counters");
    struct port_stats port = port_stats(daemon->port);
    json_object_set_new(status, "port", json_string(port_name(daemon->port)));
    json_object_set_new(
        counters, "port_dropped",
        json_integer((json_int_t)(port.smps_dropped + port.sa_dropped + port.too_long)));
    json_object_set_new(counters, "longest_pause_ms",
                        json_integer((json_int_t)(daemon->loop.longest_pause_us / US_PER_MS)));
    return status;
}

static void answer_status(void *ctx, struct api_call *call, json_t *request)
{
    (void)request;
    api_reply(call, make_status(ctx));
}

static void handed_over(void *arg, const char *error)
{
    struct handover_call *handover = arg;
    if (error != NULL) {
        api_fail(handover->call, "%s", error);
    } else {
        api_reply(handover->call, make_status(handover->daemon));
    }
    free(handover);
}

static void answer_handover(void *ctx, struct api_call *call, json_t *request)
{
    struct daemon *daemon = ctx;
    const char *name = json_string_value(json_object_get(request, "name"));
    if (name == NULL) {
        api_fail(call, "a handover needs the name of a member");
        return;
    }
    node_hand_over(daemon->node, name, handed_over,
                   xmemdup(&(struct handover_call){daemon, call}, sizeof(struct handover_call)));
}

static void command_done(void *arg, json_t *result, const char *error)
{
    if (error != NULL) {
        api_fail(arg, "%s", error);
    } else {
        api_reply(arg, result);
    }
}

static void answer_command(void *ctx, struct api_call *call, json_t *request)
{
    node_call(((struct daemon *)ctx)->node, request, command_done, call);
}

static void close_backend(void *arg)
{
    backend_close(((struct daemon *)arg)->backend);
}

static void stop(struct daemon *daemon)
{
    struct node *node = daemon->node;
    daemon->node = NULL;
    loop_stop_stepping(&daemon->loop);
    for (size_t i = 0; i < ARRAY_SIZE(daemon->signals); i++) {
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
    }
    port_close(daemon->port);
    if (node != NULL) {
        node_close(node, close_backend, daemon);
    } else {
        close_backend(daemon);
    }
    api_close(daemon->api);
    trace_free(daemon->trace);
}

static uint64_t step(void *arg)
{
    struct daemon *daemon = arg;
    uint64_t due_us = node_step(daemon->node);
    if (node_failure(daemon->node) != NULL) {
        fail(daemon, node_failure(daemon->node));
    }
    if (runtime_now_us(&daemon->loop.runtime) >= daemon->stop_due_us) {
        stop(daemon);
    }
    return MIN(due_us, daemon->stop_due_us);
}

static void parted(void *arg, const char *error)
{
    struct daemon *daemon = arg;
    if (error != NULL && daemon->node != NULL) {
        log_warn("daemon", "stopping without a handover: %s", error);
    }
    daemon->stop_due_us = 0;
}

/* A master hands over first, unless it is told to stop a second time. */
static void take_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->data;
    log_info("daemon", "stopping on SIG%s", sigabbrev_np(number));
    if (daemon->stop_due_us != NEVER || daemon->peers.n_members == 1 ||
        node_sm_status(daemon->node).stage != SM_MASTER) {
        daemon->stop_due_us = 0;
        return;
    }
    daemon->stop_due_us = runtime_now_us(&daemon->loop.runtime) + PARTING_MS * US_PER_MS;
    node_hand_over(daemon->node, NULL, parted, daemon);
}

/* Checks all that can be checked before anything on disk or on the fabric is touched. */
static int prepare(struct daemon *daemon, uint8_t key[PEERS_KEY_SIZE], uint64_t *sa_key,
                   struct error *error)
{
    const struct options *options = &daemon->options;
    int rc = peers_parse(options->peers, options->name, &daemon->peers, error);
    if (rc == 0 && options->cluster_key == NULL && daemon->peers.n_members > 1) {
        return error_set(error, -EINVAL,
                         "--peers needs --cluster-key: make one with "
                         "\"head -c 32 /dev/urandom | base64\"");
    }
    if (rc == 0 && options->cluster_key != NULL) {
        rc = peers_read_key(options->cluster_key, key, error);
    }
    if (rc == 0 && options->sa_key != NULL) {
        rc = options_read_key(options->sa_key, sa_key, error);
    }
    if (rc == 0) {
        rc = data_dir_check(&daemon->dir, options->data_dir, &daemon->peers, error);
    }
    if (rc == 0) {
        rc = port_open(&daemon->loop.uv, &options->port, &daemon->port, error);
    }
    return rc;
}

static int listen_for_commands(struct daemon *daemon, struct error *error)
{
    char *path = xstrdup(daemon->options.socket);
    mode_t mask = umask(0);
    mkdir(dirname(path), 0755); /* /run starts empty. If this fails, listening says why. */
    umask(mask);
    free(path);
    return api_listen(&daemon->loop.uv, daemon->options.socket, &daemon->api, error);
}

static int start_node(struct daemon *daemon, const uint8_t *key, uint64_t sa_key,
                      struct error *error)
{
    int rc = backend_new(
        &daemon->loop.uv,
        &(struct backend_config){daemon->dir.log, &daemon->peers, key, hear_member, daemon},
        &daemon->backend, error);
    if (rc < 0) {
        return rc;
    }
    struct node_config config = {
        .cluster = {.names = daemon->peers.names,
                    .n_members = daemon->peers.n_members,
                    .self = daemon->peers.self},
        .database = daemon->dir.database,
        .has_log = daemon->dir.has_log,
        .port_guid = port_guid(daemon->port),
        .priority = daemon->options.priority,
        .lmc = daemon->options.lmc,
        .sa_key = sa_key,
        .link_lifetime = (uint8_t)daemon->options.link_lifetime,
    };
    struct node_io io = {&daemon->loop.runtime, backend_io(daemon->backend), daemon, send_packet,
                         tell_member};
    return node_new(&config, &io, &daemon->node, error);
}

static void serve(struct daemon *daemon)
{
    daemon->trace = trace_new(daemon->api, resolve_device, daemon);
    daemon->sa_commands = (struct sa_commands){node_state(daemon->node), &daemon->loop.runtime};
    sa_commands_register(daemon->api, &daemon->sa_commands);
    api_register(daemon->api, "status", answer_status, daemon);
    api_register(daemon->api, "handover", answer_handover, daemon);
    for (size_t i = 0; command_at(i) != NULL; i++) {
        api_register(daemon->api, command_at(i)->name, answer_command, daemon);
    }
    port_start(daemon->port, &(struct port_hooks){daemon, receive_packet, end_batch, fail});
    uv_signal_start(&daemon->signals[0], take_signal, SIGTERM);
    uv_signal_start(&daemon->signals[1], take_signal, SIGINT);
    loop_start_stepping(&daemon->loop, step, daemon);
    log_info("daemon", "qsmd " QSM_VERSION " is member %s of %d, on %s (" GUID_FMT ")",
             daemon->options.name, daemon->peers.n_members, port_name(daemon->port),
             port_guid(daemon->port));
}

static int start(struct daemon *daemon, struct error *error)
{
    uint8_t key[PEERS_KEY_SIZE] = {0};
    uint64_t sa_key = 0;
    int rc = prepare(daemon, key, &sa_key, error);
    if (rc == 0) {
        rc = port_claim_sm(daemon->port, error);
    }
    if (rc == 0) {
        rc = data_dir_create(&daemon->dir, &daemon->peers, error);
    }
    if (rc == 0) {
        rc = listen_for_commands(daemon, error);
    }
    if (rc == 0) {
        rc = start_node(daemon, key, sa_key, error);
    }
    explicit_bzero(key, sizeof(key));
    return rc;
}

static int complain(struct error *error, int status)
{
    text_make_plain(error->text);
    fprintf(stderr, "qsmd: %s\n", error->text);
    return status;
}

int daemon_main(int argc, char **argv)
{
    struct daemon daemon = {.stop_due_us = NEVER};
    struct error error;
    int rc = options_parse(argc, argv, &daemon.options, &error);
    if (rc != OPTIONS_RUN) {
        return rc < 0 ? complain(&error, EXIT_BAD_USAGE) : EXIT_SUCCESS;
    }
    log_set_level(daemon.options.log_level);
    signal(SIGPIPE, SIG_IGN);
    umask(0077); /* The state holds keys. */
    loop_init(&daemon.loop);
    for (size_t i = 0; i < ARRAY_SIZE(daemon.signals); i++) {
        uv_signal_init(&daemon.loop.uv, &daemon.signals[i]);
        daemon.signals[i].data = &daemon;
    }
    if (start(&daemon, &error) < 0) {
        daemon.exit_status = complain(&error, EXIT_FAILURE);
        stop(&daemon);
    } else {
        serve(&daemon);
    }
    loop_run_out(&daemon.loop);
    data_dir_close(&daemon.dir);
    peers_close(&daemon.peers);
    return daemon.exit_status;
}

#include "daemon/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/lines.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/daemon_state.h"
#include "daemon/trace.h"
#include "raft/backend.h"
#include "store/schema.h"

enum { EXIT_NEEDS_OPERATOR = 2 }; /* The systemd unit does not start us again after this one. */
/* After a handover, hosts may still have requests on their way to us, or be repeating one. */
enum { LINGER_MS = 500 };
/* The unit allows 30 s for a stop, which is a handover and the rest of a promise. */
enum { PARTING_MS = 5000, PARTING_COMMITS = 12, MAX_PARTING_MS = 20000, LAST_ANSWERS_MS = 200 };

static void resolve_device(void *ctx, uint64_t guid, struct mad_device *device)
{
    const struct fabric *state = member_state(((struct daemon *)ctx)->member);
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
    if (daemon->member == NULL) {
        restore_receive(daemon, packet);
        return;
    }
    trace_received(daemon->trace, packet);
    if (!drill_receive(daemon, packet)) {
        member_receive(daemon->member, packet);
    }
}

static void fail(void *ctx, const char *reason)
{
    struct daemon *daemon = ctx;
    log_error("daemon", "stopping: %s", reason);
    daemon->exit_status = EXIT_FAILURE;
    daemon->stop_due_us = 0;
}

static void tell_member(void *ctx, int member, const void *bytes, size_t size, struct buffer *body)
{
    struct daemon *daemon = ctx;
    if (body != NULL) {
        backend_send_long(daemon->backend, member, bytes, size, body);
    } else {
        backend_send(daemon->backend, member, bytes, size);
    }
}

static void hear_member(void *ctx, int member, const uint8_t *bytes, size_t size,
                        struct buffer *body)
{
    struct daemon *daemon = ctx;
    if (daemon->member != NULL) {
        member_hear(daemon->member, member, bytes, size, body);
    }
}

static void add_status(void *ctx, json_t *status)
{
    const struct daemon *daemon = ctx;
    json_t *counters = json_object_get(status, "counters");
    struct port_stats port = port_stats(daemon->port);
    uint64_t dropped = port.smps_dropped + port.sa_dropped + port.too_long;
    json_object_set_new(status, "port", json_string(port_name(daemon->port)));
    json_object_set_new(counters, "port_dropped", json_integer((json_int_t)dropped));
    json_object_set_new(counters, "longest_pause_ms",
                        json_integer((json_int_t)(daemon->loop.longest_pause_us / US_PER_MS)));
    json_object_set_new(counters, "longest_turn_cpu_ms",
                        json_integer((json_int_t)(daemon->loop.longest_work_us / US_PER_MS)));
}

static void close_backend(void *arg)
{
    backend_close(((struct daemon *)arg)->backend);
}

static void stop(struct daemon *daemon)
{
    struct member *member = daemon->member;
    daemon->member = NULL;
    loop_stop_stepping(&daemon->loop);
    for (size_t i = 0; i < ARRAY_SIZE(daemon->signals); i++) {
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
    }
    /* After a failure while it ran, or to mend its files, the member is about to start again. */
    if (daemon->recovery.damage == MEMBER_INTACT && (member == NULL || daemon->exit_status == 0)) {
        port_give_up(daemon->port);
    }
    port_close(daemon->port);
    if (member != NULL) {
        member_close(member, close_backend, daemon);
    } else {
        close_backend(daemon);
    }
    web_close(daemon);
    remote_close(daemon);
    drill_close(daemon);
    api_close(daemon->api);
    trace_free(daemon->trace);
}

static void check_health(struct daemon *daemon)
{
    unsigned format = fabric_upkeep(member_state(daemon->member))->format;
    struct error error;
    if (member_failure(daemon->member) != NULL) {
        error_format(&error, "%s", member_failure(daemon->member));
        if (daemon->stop_due_us == NEVER &&
            recovery_plan(daemon, member_damage(daemon->member), &error)) {
            daemon->stop_due_us = 0;
        } else {
            fail(daemon, error.text);
        }
    } else if (backend_update(daemon->backend, &error) < 0) {
        fail(daemon, error.text);
    } else if (member_is_removed(daemon->member)) {
        uint64_t due_us = daemon_now_us(daemon) + LAST_ANSWERS_MS * US_PER_MS;
        daemon->stop_due_us = MIN(daemon->stop_due_us, due_us);
    } else if (format > STORE_FORMAT) {
        error_format(&error,
                     "the cluster has gone on to stored format %u, and this release reads up to "
                     "format %d: upgrade this member",
                     format, STORE_FORMAT);
        fail(daemon, error.text);
    }
}

static uint64_t follow_link(struct daemon *daemon)
{
    if (daemon->stop_due_us != NEVER) {
        return NEVER;
    }
    uint64_t due_us = port_choice_step(&daemon->port_choice, &daemon->loop.runtime, daemon->member,
                                       port_guid(daemon->port));
    if (daemon->port_choice.next.guid != 0) {
        daemon->stop_due_us = 0;
    }
    return due_us;
}

static uint64_t step(void *arg)
{
    struct daemon *daemon = arg;
    uint64_t drill_us = drill_step(daemon);
    uint64_t backup_us = backups_step(daemon);
    uint64_t audit_us = requests_step(daemon);
    uint64_t member_us = member_step(daemon->member);
    uint64_t service_us = service_step(&daemon->service, daemon_now_us(daemon));
    uint64_t recovery_us = recovery_step(daemon);
    uint64_t link_us = follow_link(daemon);
    member_us = MIN(MIN(member_us, audit_us), MIN(recovery_us, link_us));
    restore_step(daemon);
    check_health(daemon);
    if (daemon_now_us(daemon) >= daemon->stop_due_us && daemon->exit_status == 0 &&
        member_failure(daemon->member) == NULL) {
        daemon->stop_due_us = member_part(daemon->member);
    }
    if (daemon_now_us(daemon) >= daemon->stop_due_us) {
        stop(daemon);
    }
    return MIN(MIN(MIN(drill_us, backup_us), MIN(member_us, service_us)), daemon->stop_due_us);
}

static void parted(void *arg, struct command_answer *answer)
{
    struct daemon *daemon = arg;
    if (answer->rc < 0 && daemon->member != NULL) {
        log_warn("daemon", "stopping without a handover: %s", answer->error.text);
    }
    uint64_t due_us = answer->rc == 0 ? daemon_now_us(daemon) + LINGER_MS * US_PER_MS : 0;
    daemon->stop_due_us = MIN(daemon->stop_due_us, due_us);
}

/* A master hands over first, unless it is told to stop a second time. */
static void take_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->data;
    log_info("daemon", "stopping on SIG%s", sigabbrev_np(number));
    if (daemon->stop_due_us != NEVER || peers_count(&daemon->peers, PEER_VOTER) == 1 ||
        member_sm_status(daemon->member).stage != SM_MASTER) {
        daemon->stop_due_us = 0;
        return;
    }
    const char *heir = member_fittest_heir(daemon->member);
    if (heir == NULL) {
        parted(daemon, &(struct command_answer){.rc = -ENOENT,
                                                .error = {"no other member is fit to be master"}});
        return;
    }
    json_t *request = json_pack("{s:s, s:s}", "command", "handover", "member", heir);
    uint64_t parting_us =
        PARTING_MS * US_PER_MS + PARTING_COMMITS * member_timers(daemon->member).commit_us;
    daemon->stop_due_us = daemon_now_us(daemon) + MIN(parting_us, MAX_PARTING_MS * US_PER_MS);
    member_call(daemon->member, request, &DAEMON_CALLER, parted, daemon);
    json_decref(request);
}

/* Checks the settings, and reads the files that they name. This is all that --check does. */
static int prepare(struct daemon *daemon, struct peers_keys *keys, struct error *error)
{
    const struct options *options = &daemon->options;
    int rc = peers_parse(options->peers, options->name, &daemon->peers, error);
    if (rc == 0 && options->cluster_key == NULL && daemon->peers.count > 1) {
        return error_set(error, -EINVAL,
                         "--peers needs --cluster-key: make one with "
                         "\"head -c 32 /dev/urandom | base64\"");
    }
    if (rc == 0 && options->cluster_key != NULL) {
        rc = peers_read_keys(options->cluster_key, keys, error);
    }
    if (rc == 0 && options->sa_key != NULL) {
        rc = key_file_read(options->sa_key, &daemon->sa_key, error);
    }
    if (rc == 0 && options->m_key != NULL) {
        rc = key_file_read(options->m_key, &daemon->m_key, error);
    }
    if (rc == 0 && options->node_name_map != NULL) {
        rc = command_pack_names(options->node_name_map, &daemon->names, error);
    }
    rc = rc == 0 ? remote_prepare(daemon, error) : rc;
    return rc == 0 ? web_prepare(daemon, error) : rc;
}

/* Checks the rest that can be checked before anything on disk or on the fabric is changed. */
static int inspect(struct daemon *daemon, struct error *error)
{
    int rc = data_dir_check(&daemon->dir, daemon->options.data_dir, daemon->options.name, error);
    daemon->needs_operator = rc == -EINVAL;
    if (rc == 0) {
        rc = restore_load(daemon, error);
    }
    if (rc == 0) {
        struct port_options port = port_choice_start(&daemon->port_choice, &daemon->options.port);
        rc = port_open(&daemon->loop.uv, &port, &daemon->port, error);
        daemon->needs_operator = rc == -EOPNOTSUPP;
    }
    if (rc == 0) {
        port_start(daemon->port, &(struct port_hooks){daemon, receive_packet, fail});
        rc = restore_check_fabric(daemon, error);
    }
    rc = rc == 0 ? remote_listen(daemon, error) : rc;
    return rc == 0 ? web_listen(daemon, error) : rc;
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

static int start_member(struct daemon *daemon, const struct peers_keys *keys, struct error *error)
{
    daemon->recovery.noted = daemon->dir.identity;
    daemon->peers.cluster_id = daemon->dir.identity.cluster_id;
    int rc = backend_new(
        &daemon->loop.uv,
        &(struct backend_config){daemon->dir.log, &daemon->peers, keys, hear_member, daemon},
        &daemon->backend, error);
    if (rc < 0) {
        return rc;
    }
    struct member_config config = {
        .cluster = {.peers = &daemon->peers, .has_history = daemon->peers.cluster_id != 0},
        .cluster.election_floor_ms = (unsigned)daemon->options.min_election_timeout_ms,
        .database = daemon->dir.database,
        .history = daemon->dir.history,
        .port_guid = port_guid(daemon->port),
        .priority = daemon->options.priority,
        .lmc = daemon->options.lmc,
        .max_smps = daemon->options.max_smps,
        .sa_key = daemon->sa_key,
        .m_key = daemon->m_key,
        .restore = restore_state(daemon),
        .http = daemon->options.http,
        .api = daemon->options.api,
        .link_lifetime = (uint8_t)daemon->options.link_lifetime,
    };
    struct member_io io = {&daemon->loop.runtime,
                           backend_io(daemon->backend),
                           daemon,
                           send_packet,
                           tell_member,
                           add_status};
    rc = member_new(&config, &io, &daemon->member, error);
    if (rc < 0) {
        daemon->needs_operator = rc == -EINVAL;
        recovery_plan(daemon, member_damage_at_start(rc), error);
        return rc;
    }
    return backend_update(daemon->backend, error);
}

static void warn_of_open_keys(const struct options *options)
{
    const char *paths[] = {options->cluster_key, options->sa_key, options->m_key, options->api_key};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        struct stat file;
        if (paths[i] != NULL && stat(paths[i], &file) == 0 && file.st_mode & S_IRWXO) {
            log_warn("daemon", "the key in %s is open to every user: chmod 600 it", paths[i]);
        }
    }
}

static void serve(struct daemon *daemon)
{
    warn_of_open_keys(&daemon->options);
    daemon->trace = trace_new(daemon->api, resolve_device, daemon);
    socket_serve(daemon);
    drill_start(daemon);
    uv_signal_start(&daemon->signals[0], take_signal, SIGTERM);
    uv_signal_start(&daemon->signals[1], take_signal, SIGINT);
    loop_start_stepping(&daemon->loop, step, daemon);
    log_info("daemon", "qsmd " QSM_VERSION " is member %s of %d, on %s (" GUID_FMT ")",
             daemon->options.name, peers_count(&daemon->peers, PEER_LEARNER),
             port_name(daemon->port), port_guid(daemon->port));
    service_ready(&daemon->service);
}

static int start(struct daemon *daemon, struct error *error)
{
    struct peers_keys keys = {0};
    int rc = prepare(daemon, &keys, error);
    daemon->needs_operator = rc == -EINVAL; /* A missing file may yet be mounted. */
    if (daemon->options.check) {
        explicit_bzero(&keys, sizeof(keys));
        return rc == 0 ? restore_load(daemon, error) : rc;
    }
    if (rc == 0) {
        rc = inspect(daemon, error);
    }
    if (rc == 0) {
        rc = port_claim_sm(daemon->port, error);
    }
    if (rc == 0) {
        rc = data_dir_create(&daemon->dir, error);
    }
    if (rc == 0) {
        rc = backups_start(daemon, error);
    }
    if (rc == 0) {
        rc = listen_for_commands(daemon, error);
    }
    if (rc == 0) {
        rc = start_member(daemon, &keys, error);
    }
    explicit_bzero(&keys, sizeof(keys));
    return rc;
}

static int complain(struct error *error, int status)
{
    text_make_plain(error->text);
    fprintf(stderr, "qsmd: %s\n", error->text);
    return status;
}

/* A port is given up only by a process that ends, so this one is replaced. Returns if that fails.
 */
static int start_again(char **argv, struct error *error)
{
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    execv((const char *)getauxval(AT_EXECFN), argv); /* NOLINT(performance-no-int-to-ptr) */
    return error_set(error, -errno, "cannot start again: %m");
}

/* A file or a socket that took a standard descriptor's number would be written to as the log. */
static void fill_standard_descriptors(void)
{
    int fd;
    do {
        fd = open("/dev/null", O_RDWR);
    } while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0) {
        close(fd);
    }
}

int daemon_main(int argc, char **argv)
{
    fill_standard_descriptors();
    struct daemon daemon = {.stop_due_us = NEVER};
    struct error error;
    int rc = options_parse(argc, argv, &daemon.options, &error);
    if (rc != OPTIONS_RUN) {
        options_close(&daemon.options);
        return rc < 0 ? complain(&error, EXIT_NEEDS_OPERATOR) : EXIT_SUCCESS;
    }
    log_set_level(daemon.options.log_level);
    service_adapt_log();
    signal(SIGPIPE, SIG_IGN);
    umask(0077); /* The state holds keys. */
    loop_init(&daemon.loop);
    for (size_t i = 0; i < ARRAY_SIZE(daemon.signals); i++) {
        uv_signal_init(&daemon.loop.uv, &daemon.signals[i]);
        daemon.signals[i].data = &daemon;
    }
    if (start(&daemon, &error) < 0) {
        if (daemon.recovery.damage == MEMBER_INTACT) {
            daemon.exit_status = complain(&error, EXIT_FAILURE);
        }
        stop(&daemon);
    } else if (daemon.options.check) {
        printf("The settings of member %s are valid.\n", daemon.options.name);
        stop(&daemon);
    } else {
        serve(&daemon);
    }
    loop_run_out(&daemon.loop);
    bool is_damaged = daemon.recovery.damage != MEMBER_INTACT;
    if (daemon.port_choice.next.guid != 0) {
        port_choice_pass_on(&daemon.port_choice);
    }
    if ((is_damaged && recovery_set_aside(&daemon, &error) < 0) ||
        ((is_damaged || daemon.port_choice.next.guid != 0) && start_again(argv, &error) < 0)) {
        daemon.exit_status = complain(&error, EXIT_FAILURE);
    }
    json_decref(daemon.names);
    requests_close(&daemon);
    backups_close(&daemon);
    restore_close(&daemon);
    data_dir_close(&daemon.dir);
    options_close(&daemon.options);
    return daemon.needs_operator ? EXIT_NEEDS_OPERATOR : daemon.exit_status;
}

/*
 * `qsm-sim serve`: loads a fabric, owns its socket, and keeps its clock at the real one. It waits
 * in ppoll() rather than in libuv, whose timers count whole milliseconds: an SMP takes
 * microseconds.
 */
#include "sim/program/server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

#include "sim/hosts.h"

enum {
    MAX_FILE_MB = 256,
    MAX_CONNECTIONS = 1000,
    /* Events this near are run at once, since going to sleep and waking would take longer. */
    RUN_AHEAD_US = 200,
    /* The fabric's clock slips instead of falling further than this behind the real one. */
    LONGEST_LAG_US = 50000,
    /* Fewer than a program's socket holds, so that it can answer as fast as the hosts ask. */
    PACKETS_PER_TURN = 100,
};

enum { WAIT_SIGNAL, WAIT_LISTENER, WAIT_HOOKS, WAIT_CONNECTIONS };

static int read_file(const char *path, struct buffer *text, struct error *error)
{
    enum { CHUNK = 1 << 20 };
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : 1;
    while (got > 0 && text->size <= (size_t)MAX_FILE_MB * CHUNK) {
        got = read(fd, buffer_extend(text, CHUNK), CHUNK);
        text->size -= CHUNK - MAX(got, 0);
    }
    int result = got < 0   ? error_set(error, -EIO, "%s", strerror(errno))
                 : got > 0 ? error_set(error, -EFBIG, "larger than %d MB", MAX_FILE_MB)
                           : 0;
    if (fd >= 0) {
        close(fd);
    }
    return result;
}

static int load(const struct serve_options *options, struct sim **sim, struct error *error)
{
    struct error cause;
    int result = sim_generate(options->fabric, &options->sim, sim, &cause);
    /* What looks like a shape, and is no file either, keeps the list of shapes as its error. */
    if (result == -ENOENT &&
        (!strchr(options->fabric, ':') || access(options->fabric, F_OK) == 0)) {
        struct buffer text = {0};
        result = read_file(options->fabric, &text, &cause);
        if (result == 0) {
            result = sim_parse((char *)text.bytes, text.size, &options->sim, sim, &cause);
        }
        buffer_close(&text);
    }
    return result < 0 ? error_set(error, result, "%s: %s", options->fabric, cause.text) : 0;
}

static void remove_if_stale(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode)) {
        int fd = channel_connect(path);
        if (fd >= 0) {
            close(fd);
        } else if (fd == -ECONNREFUSED) {
            unlink(path);
        }
    }
}

static int open_listener(const char *path, struct error *error)
{
    struct sockaddr_un address;
    int result = channel_address(path, &address), fd = -1;
    if (result == 0) {
        remove_if_stale(path);
        umask(S_IXUSR | S_IRWXG | S_IRWXO);
        fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
            listen(fd, SOMAXCONN) == 0) {
            return fd;
        }
        result = -errno;
    }
    if (fd >= 0) {
        close(fd);
    }
    return error_set(error, result, "cannot listen at %s: %s", path, strerror(-result));
}

static uint64_t monotonic_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * US_PER_S + now.tv_nsec / 1000;
}

struct loop {
    struct server *server;
    struct pollfd waits[WAIT_CONNECTIONS + MAX_CONNECTIONS];
    uint64_t origin_us; /* The real time at which the fabric's clock showed zero. */
};

static uint64_t due_now_us(const struct loop *loop)
{
    return monotonic_us() - loop->origin_us;
}

/* Returns false if it has left some, to give the programs their turn. */
static bool run_events(struct sim *sim, uint64_t until_us)
{
    uint64_t last_packet = sim_counters(sim)->packets + PACKETS_PER_TURN;
    for (uint64_t next_us; (next_us = sim_next_us(sim)) <= until_us;) {
        if (sim_counters(sim)->packets >= last_packet) {
            return false;
        }
        sim_advance(sim, next_us);
    }
    return true;
}

/* A simulator that was stopped or busy must not time out requests whose answers it has not read. */
static void catch_up(struct loop *loop)
{
    struct sim *sim = loop->server->sim;
    uint64_t now_us = due_now_us(loop), next_us = sim_next_us(sim);
    if (now_us > next_us && now_us - next_us > LONGEST_LAG_US) {
        loop->origin_us += now_us - next_us - LONGEST_LAG_US;
        now_us = next_us + LONGEST_LAG_US;
    }
    if (run_events(sim, now_us)) {
        sim_advance(sim, now_us);
    }
}

static void run_ahead(struct loop *loop)
{
    struct sim *sim = loop->server->sim;
    uint64_t now_us = due_now_us(loop);
    run_events(sim, MIN(now_us, sim_now_us(sim)) + RUN_AHEAD_US);
}

static void wait_for_work(struct loop *loop)
{
    size_t count = WAIT_CONNECTIONS;
    struct connection *connection;
    DL_FOREACH (loop->server->connections, connection) {
        short events = POLLIN | (connection_backlog(connection) > 0 ? POLLOUT : 0);
        loop->waits[count++] = (struct pollfd){.fd = connection->fd, .events = events};
    }
    uint64_t now_us = due_now_us(loop), next_us = sim_next_us(loop->server->sim);
    uint64_t wait_us = next_us > now_us ? next_us - now_us : 0;
    const struct timespec timeout = {wait_us / US_PER_S, wait_us % US_PER_S * 1000};
    ppoll(loop->waits, count, next_us != NEVER ? &timeout : NULL, NULL);
}

static void read_connections(struct loop *loop)
{
    const struct pollfd *wait = &loop->waits[WAIT_CONNECTIONS];
    struct connection *connection, *next;
    DL_FOREACH_SAFE (loop->server->connections, connection, next) {
        if (wait++->revents & ~POLLOUT) {
            connection_read(connection);
        }
        /* At once, so that issm is free for a newer connection that asks in this same turn. */
        if (connection->closing) {
            connection_close(connection);
        }
    }
}

static void accept_connection(struct loop *loop)
{
    int fd = accept4(loop->waits[WAIT_LISTENER].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0 && loop->server->n_connections == MAX_CONNECTIONS) {
        close(fd);
    } else if (fd >= 0) {
        connection_open(loop->server, fd);
    }
}

static void run(struct server *server, int signals, int listener, const struct serve_hooks *hooks,
                int hooks_fd)
{
    struct loop loop = {
        .server = server,
        .waits = {[WAIT_SIGNAL] = {signals, POLLIN, 0},
                  [WAIT_LISTENER] = {listener, POLLIN, 0},
                  [WAIT_HOOKS] = {hooks_fd, POLLIN, 0}},
        .origin_us = monotonic_us(),
    };
    while (loop.waits[WAIT_SIGNAL].revents == 0) {
        wait_for_work(&loop);
        catch_up(&loop);
        read_connections(&loop);
        if (loop.waits[WAIT_LISTENER].revents != 0) {
            accept_connection(&loop);
        }
        run_ahead(&loop);
        if (hooks != NULL) {
            hooks->turn();
        }
        commands_finish_audits(server);
        struct connection *connection;
        DL_FOREACH (server->connections, connection) {
            connection_flush(connection);
        }
    }
    struct connection *connection, *next;
    DL_FOREACH_SAFE (server->connections, connection, next) {
        connection_close(connection);
    }
}

static int open_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    signal(SIGCHLD, SIG_IGN); /* Audits end by themselves. */
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

int serve(const struct serve_options *options, struct error *error)
{
    struct server server = {.host_interval_us = options->host_interval_us};
    int result = load(options, &server.sim, error);
    if (result < 0) {
        return result;
    }
    sim_set_noise(server.sim, &(struct sim_noise){.loss = options->loss});
    if (!options->no_hosts) {
        sim_hosts_start(server.sim, options->host_interval_us);
    }
    int hooks_fd = -1;
    if (options->hooks != NULL && (hooks_fd = options->hooks->start(server.sim, error)) < 0) {
        sim_free(server.sim);
        return hooks_fd;
    }
    int signals = open_signals(), listener = open_listener(options->socket, error);
    if (listener >= 0) {
        printf("serving %zu nodes at %s\n", sim_node_count(server.sim), options->socket);
        fflush(stdout);
        run(&server, signals, listener, options->hooks, hooks_fd);
        unlink(options->socket);
        close(listener);
    }
    close(signals);
    sim_free(server.sim);
    return MIN(listener, 0);
}

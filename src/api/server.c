/*
 * A call and its connection are one struct. It is freed once its handles have closed and nobody
 * holds it: neither a handler nor the thread that parses a long request.
 */
#include "api/server.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "api/socket_file.h"
#include "base/text.h"

enum {
    READ_SIZE = 64 << 10,
    MAX_PARSED_ON_LOOP = 64 << 10,
    MAX_BUFFERED = 2 * API_MAX_LINE, /* Of all clients' requests together. */
};

struct command {
    const char *name;
    api_handler_fn *handler;
    void *ctx;
};

struct api_server {
    uv_pipe_t listener;
    struct socket_file file;
    struct command *commands;
    size_t n_commands, commands_capacity;
    struct api_call *calls;
    size_t n_calls;
    bool is_parsing, is_closed;
    char scratch[READ_SIZE];
};

struct api_call {
    struct api_server *server; /* NULL once the client has gone. */
    struct api_call *prev, *next;
    enum { READING, UNPARSED, HELD, ENDED } state;
    uv_pipe_t pipe;
    uv_timer_t stall;
    unsigned open_handles;

    struct buffer line;
    uv_work_t parsing;
    struct api_server *parser;
    json_t *request;
    json_error_t syntax;

    uv_write_t write;
    struct buffer writing, waiting;
    struct buffer last; /* Follows those two, and is too long to copy. */
    size_t unwritten;   /* When the stall timer last looked. */

    void (*hangup)(void *ctx);
    void (*drained)(void *ctx);
    void *hangup_ctx, *drained_ctx;
};

static void free_server(struct api_server *server)
{
    free(server->commands);
    free(server);
}

static uv_stream_t *stream_of(struct api_call *call)
{
    return (uv_stream_t *)&call->pipe;
}

static void free_if_unused(struct api_call *call)
{
    if (call->open_handles == 0 && call->state != HELD) {
        buffer_close(&call->line);
        buffer_close(&call->writing);
        buffer_close(&call->waiting);
        buffer_close(&call->last);
        free(call);
    }
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct api_call *call = handle->data;
    call->open_handles--;
    free_if_unused(call);
}

static void hang_up(struct api_call *call)
{
    if (call->server == NULL) {
        return;
    }
    DL_DELETE(call->server->calls, call);
    call->server->n_calls--;
    call->server = NULL;
    uv_close((uv_handle_t *)&call->pipe, on_handle_closed);
    uv_close((uv_handle_t *)&call->stall, on_handle_closed);
    if (call->state == HELD && call->hangup != NULL) {
        call->hangup(call->hangup_ctx);
    }
}

static void on_written(uv_write_t *write, int status);

static void flush(struct api_call *call)
{
    if (call->writing.size > 0 || call->waiting.size == 0) {
        return;
    }
    struct buffer spare = call->writing;
    call->writing = call->waiting;
    call->waiting = spare;
    uv_buf_t bytes = {.base = (char *)call->writing.bytes, .len = call->writing.size};
    /* This fails at once only on a broken connection, which reading finds too. */
    uv_write(&call->write, stream_of(call), &bytes, 1, on_written);
}

static void on_written(uv_write_t *write, int status)
{
    struct api_call *call = CONTAINER_OF(write, struct api_call, write);
    call->writing.size = 0;
    if (call->waiting.size == 0 && call->last.size > 0) {
        buffer_close(&call->waiting);
        call->waiting = call->last;
        call->last = (struct buffer){0};
    }
    if (status < 0 || (call->state == ENDED && call->waiting.size == 0)) {
        hang_up(call);
    } else if (call->server != NULL && call->waiting.size > 0) {
        flush(call);
    } else if (call->server != NULL && call->drained != NULL) {
        call->drained(call->drained_ctx);
    }
}

static void send_line(struct api_call *call, const char *key, json_t *value)
{
    json_t *line = json_pack("{s:o?}", key, value);
    if (call->server != NULL) {
        api_put_line(&call->waiting, line);
        flush(call);
    }
    json_decref(line);
}

static size_t count_unwritten(struct api_call *call)
{
    return uv_stream_get_write_queue_size(stream_of(call)) + call->waiting.size + call->last.size;
}

static void on_answer_stalled(uv_timer_t *stall)
{
    struct api_call *call = stall->data;
    size_t unwritten = count_unwritten(call);
    if (unwritten == call->unwritten) {
        hang_up(call);
    }
    call->unwritten = unwritten;
}

/* Call once the last line has been queued. */
static void end_call(struct api_call *call)
{
    assert(call->state != ENDED);
    call->state = ENDED;
    buffer_close(&call->line);
    if (call->server != NULL) {
        uv_read_stop(stream_of(call));
        call->unwritten = count_unwritten(call);
        uv_timer_start(&call->stall, on_answer_stalled, API_STALL_MS, API_STALL_MS);
    }
    free_if_unused(call);
}

void api_reply(struct api_call *call, json_t *result)
{
    send_line(call, "result", result);
    end_call(call);
}

void api_reply_text(struct api_call *call, struct buffer *result)
{
    if (call->server != NULL) {
        buffer_put(&call->waiting, "{\"result\":", strlen("{\"result\":"));
        buffer_put(result, "}\n", 2);
        call->last = *result;
        *result = (struct buffer){0};
        flush(call);
    }
    end_call(call);
}

uid_t api_caller(const struct api_call *call)
{
    struct ucred peer = {.uid = (uid_t)-1};
    uv_os_fd_t fd = -1;
    uv_fileno((const uv_handle_t *)&call->pipe, &fd);
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    return peer.uid;
}

void api_fail(struct api_call *call, const char *format, ...)
{
    struct error error;
    TEXT_FORMAT(error.text, format);
    text_make_plain(error.text);
    send_line(call, "error", json_string(error.text));
    end_call(call);
}

bool api_can_stream(const struct api_call *call)
{
    return call->server != NULL && call->writing.size + call->waiting.size < API_MAX_BACKLOG;
}

void api_stream(struct api_call *call, json_t *item)
{
    if (api_can_stream(call)) {
        send_line(call, "item", item);
    } else {
        json_decref(item);
    }
}

void api_on_drained(struct api_call *call, void (*drained)(void *ctx), void *ctx)
{
    call->drained = drained;
    call->drained_ctx = ctx;
}

void api_on_hangup(struct api_call *call, void (*hangup)(void *ctx), void *ctx)
{
    call->hangup = hangup;
    call->hangup_ctx = ctx;
}

static const struct command *find_command(const struct api_server *server, const char *name)
{
    for (size_t i = 0; i < server->n_commands; i++) {
        if (strcmp(server->commands[i].name, name) == 0) {
            return &server->commands[i];
        }
    }
    return NULL;
}

static void parse(uv_work_t *parsing)
{
    struct api_call *call = CONTAINER_OF(parsing, struct api_call, parsing);
    call->request = json_loadb((const char *)call->line.bytes, call->line.size,
                               JSON_REJECT_DUPLICATES, &call->syntax);
}

static void dispatch(uv_work_t *parsing, int status)
{
    (void)status; /* Parsing is never cancelled. */
    struct api_call *call = CONTAINER_OF(parsing, struct api_call, parsing);
    json_t *request = call->request;
    const char *name = json_string_value(json_object_get(request, "command"));
    const struct command *command = NULL;
    buffer_close(&call->line);
    if (call->server == NULL) {
        api_reply(call, NULL);
    } else if (request == NULL) {
        api_fail(call, "the request is not a JSON object: %s", call->syntax.text);
    } else if (name == NULL) {
        api_fail(call, "the request names no command");
    } else if ((command = find_command(call->server, name)) == NULL) {
        api_fail(call, "qsmd has no command \"%.64s\"", name);
    } else {
        command->handler(command->ctx, call, request);
    }
    json_decref(request);
}

static void parse_next(struct api_server *server);

static void parsed(uv_work_t *parsing, int status)
{
    struct api_server *server = CONTAINER_OF(parsing, struct api_call, parsing)->parser;
    dispatch(parsing, status);
    server->is_parsing = false;
    if (server->is_closed) {
        free_server(server);
    } else {
        parse_next(server);
    }
}

/* Long requests are parsed one at a time, so that they never fill the pool of threads. */
static void parse_next(struct api_server *server)
{
    struct api_call *call;
    DL_SEARCH_SCALAR(server->calls, call, state, UNPARSED);
    if (call != NULL && !server->is_parsing) {
        server->is_parsing = true;
        call->state = HELD;
        call->parser = server;
        uv_queue_work(call->pipe.loop, &call->parsing, parse, parsed);
    }
}

static void on_request_stalled(uv_timer_t *stall)
{
    api_fail(stall->data, "the request did not end with a newline within %d seconds",
             API_STALL_MS / 1000);
}

static size_t buffered(const struct api_server *server)
{
    size_t total = 0;
    const struct api_call *call;
    DL_FOREACH (server->calls, call) {
        total += call->line.size;
    }
    return total;
}

static void take_bytes(struct api_call *call, const char *bytes, size_t size)
{
    const char *newline = memchr(bytes, '\n', size);
    size = newline != NULL ? (size_t)(newline - bytes) + 1 : size;
    if (call->line.size + size > API_MAX_LINE) {
        api_fail(call, "the request is longer than the limit of %d MiB", API_MAX_LINE >> 20);
        return;
    }
    if (call->line.size > 0 && buffered(call->server) + size > MAX_BUFFERED) {
        api_fail(call, "qsmd is receiving too many long requests at once");
        return;
    }
    buffer_put(&call->line, bytes, size);
    if (newline == NULL) {
        uv_timer_again(&call->stall);
        return;
    }
    uv_timer_stop(&call->stall);
    if (call->line.size > MAX_PARSED_ON_LOOP) {
        call->state = UNPARSED;
        parse_next(call->server);
    } else {
        call->state = HELD;
        parse(&call->parsing);
        dispatch(&call->parsing, 0);
    }
}

static void lend_scratch(uv_handle_t *pipe, size_t suggested, uv_buf_t *room)
{
    (void)suggested;
    struct api_call *call = pipe->data;
    *room = uv_buf_init(call->server->scratch, READ_SIZE);
}

/* Reading goes on after the request, only to notice that the client has gone. */
static void on_read(uv_stream_t *pipe, ssize_t size, const uv_buf_t *room)
{
    struct api_call *call = pipe->data;
    if (size < 0) {
        hang_up(call);
    } else if (size > 0 && call->state == READING) {
        take_bytes(call, room->base, (size_t)size);
    }
}

static void on_connection(uv_stream_t *listener, int status)
{
    if (status < 0) {
        return;
    }
    struct api_server *server = CONTAINER_OF(listener, struct api_server, listener);
    struct api_call *call = xcalloc(1, sizeof(*call));
    call->server = server;
    uv_pipe_init(listener->loop, &call->pipe, 0);
    uv_timer_init(listener->loop, &call->stall);
    call->pipe.data = call->stall.data = call;
    call->open_handles = 2;
    DL_APPEND(server->calls, call);
    server->n_calls++;
    if (uv_accept(listener, stream_of(call)) < 0) {
        hang_up(call);
    } else if (server->n_calls > API_MAX_CLIENTS) {
        api_fail(call, "qsmd already has its limit of %d clients", API_MAX_CLIENTS);
        hang_up(call); /* The line fits in the socket, and the descriptor is needed back. */
    } else {
        uv_timer_start(&call->stall, on_request_stalled, API_STALL_MS, API_STALL_MS);
        uv_read_start(stream_of(call), lend_scratch, on_read);
    }
}

int api_listen(uv_loop_t *loop, const char *path, struct api_server **result, struct error *error)
{
    struct api_server *server = xcalloc(1, sizeof(*server));
    int fd = socket_file_create(&server->file, path, error);
    if (fd < 0) {
        free(server);
        return fd;
    }
    uv_pipe_init(loop, &server->listener, 0);
    int rc = uv_pipe_open(&server->listener, fd);
    if (rc < 0 ||
        (rc = uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, on_connection)) < 0) {
        api_close(server);
        return error_set(error, rc, "cannot listen on %s: %s", path, uv_strerror(rc));
    }
    *result = server;
    return 0;
}

static void on_listener_closed(uv_handle_t *listener)
{
    struct api_server *server = CONTAINER_OF(listener, struct api_server, listener);
    server->is_closed = true;
    if (!server->is_parsing) {
        free_server(server);
    }
}

void api_close(struct api_server *server)
{
    if (server == NULL) {
        return;
    }
    socket_file_remove(&server->file);
    while (server->calls != NULL) {
        hang_up(server->calls);
    }
    uv_close((uv_handle_t *)&server->listener, on_listener_closed);
}

void api_register(struct api_server *server, const char *command, api_handler_fn *handler,
                  void *ctx)
{
    assert(find_command(server, command) == NULL);
    ARRAY_APPEND(server->commands, server->n_commands, server->commands_capacity,
                 (struct command){command, handler, ctx});
}

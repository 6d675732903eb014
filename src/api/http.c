#include "api/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

/* The page may use what this server gives, and nothing inline: text cannot become a script. */
#define CONTENT_POLICY                                                              \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " \
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

struct http {
    struct MHD_Daemon *daemon;
    uv_poll_t poll;
    uv_timer_t timer;
    http_handler_fn *handler;
    void *ctx;
    bool is_loopback, closing;
    unsigned n_waiting, open_handles;
};

/* Its connection is suspended until it has a response. */
struct http_request {
    struct http *http;
    struct MHD_Connection *connection;
    struct MHD_Response *response;
    unsigned status;
};

int http_parse_address(const char *text, struct sockaddr_storage *address, struct error *error)
{
    const char *colon = strrchr(text, ':');
    bool is_v6 = colon != NULL && colon > text && text[0] == '[' && colon[-1] == ']';
    char *host = colon != NULL ? xasprintf("%.*s", (int)(colon - text) - 2 * is_v6, text + is_v6)
                               : xstrdup("127.0.0.1");
    uint64_t port;
    bool valid = text_to_number(colon != NULL ? colon + 1 : text, UINT16_MAX, &port) == 0 &&
                 port != 0 &&
                 (is_v6 ? uv_ip6_addr(host, (int)port, (struct sockaddr_in6 *)address)
                        : uv_ip4_addr(host, (int)port, (struct sockaddr_in *)address)) == 0;
    free(host);
    return valid ? 0
                 : error_set(error, -EINVAL,
                             "http takes PORT, IPV4:PORT or [IPV6]:PORT, not \"%.80s\"", text);
}

static struct MHD_Response *make_response(const char *type, char *body, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Content-Security-Policy", CONTENT_POLICY);
    return response;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *text)
{
    struct MHD_Response *response = make_response("text/plain", xstrdup(text), strlen(text));
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

/* A foreign site can point its own name at loopback, and so read us through a visitor's browser. */
static bool names_another_site(struct MHD_Connection *connection)
{
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    size_t length = host != NULL ? strcspn(host, ":") : 0;
    return host != NULL && host[0] != '[' && strspn(host, "0123456789.") != length &&
           (length != strlen("localhost") || strncasecmp(host, "localhost", length) != 0);
}

static enum MHD_Result add_argument(void *ctx, enum MHD_ValueKind kind, const char *key,
                                    const char *value)
{
    char *plain_key = xstrdup(key), *plain_value = xstrdup(value != NULL ? value : "");
    (void)kind;
    text_make_plain(plain_key);
    text_make_plain(plain_value);
    json_object_set_new(ctx, plain_key, json_string(plain_value));
    free(plain_key);
    free(plain_value);
    return MHD_YES;
}

/* libmicrohttpd calls this again when a suspended connection is resumed. */
static enum MHD_Result serve(void *ctx, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_size, void **state)
{
    struct http *http = ctx;
    struct http_request *request = *state;
    (void)version;
    (void)upload;
    (void)upload_size;
    if (request != NULL) {
        return request->response != NULL
                   ? MHD_queue_response(connection, request->status, request->response)
                   : MHD_NO;
    }
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "this server is read-only\n");
    }
    if (http->is_loopback && names_another_site(connection)) {
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "on loopback, use localhost or an address as the host\n");
    }
    *state = request = xmemdup(&(struct http_request){http, connection, NULL, 0}, sizeof(*request));
    json_t *arguments = json_object();
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument, arguments);
    MHD_suspend_connection(connection);
    http->n_waiting++;
    http->handler(http->ctx, request, path, arguments);
    json_decref(arguments);
    return MHD_YES;
}

static void forget(void *ctx, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode code)
{
    struct http_request *request = *state;
    (void)ctx;
    (void)connection;
    (void)code;
    if (request != NULL) {
        MHD_destroy_response(request->response);
        free(request);
    }
}

static void run(uv_timer_t *timer)
{
    struct http *http = timer->data;
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    MHD_run(http->daemon);
    if (MHD_get_timeout(http->daemon, &timeout_ms) == MHD_YES &&
        !uv_is_active((uv_handle_t *)timer)) {
        /* libuv would run a timer of zero again at once, ahead of everything else. */
        uv_timer_start(timer, run, MAX(timeout_ms, 1), 0);
    }
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct http *http = poll->data;
    (void)status;
    (void)events;
    uv_timer_stop(&http->timer);
    run(&http->timer);
}

static void finish_closing(struct http *http)
{
    if (http->closing && http->open_handles == 0 && http->n_waiting == 0) {
        MHD_stop_daemon(http->daemon);
        free(http);
    }
}

void http_reply(struct http_request *request, unsigned status, const char *type, char *body,
                size_t size)
{
    struct http *http = request->http;
    request->status = status;
    request->response = make_response(type, body, size);
    MHD_resume_connection(request->connection);
    http->n_waiting--;
    if (http->closing) {
        finish_closing(http);
    } else {
        uv_timer_start(&http->timer, run, 1, 0);
    }
}

static bool is_loopback(const struct sockaddr_storage *address)
{
    return address->ss_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr)
               : ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >>
                         IN_CLASSA_NSHIFT ==
                     IN_LOOPBACKNET;
}

int http_listen(uv_loop_t *loop, const struct sockaddr_storage *address, http_handler_fn *handler,
                void *ctx, struct http **result, struct error *error)
{
    struct http *http = xcalloc(1, sizeof(*http));
    *http = (struct http){.handler = handler, .ctx = ctx, .is_loopback = is_loopback(address)};
    http->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME |
                                        (address->ss_family == AF_INET6 ? MHD_USE_IPv6 : 0),
                                    0, NULL, NULL, serve, http, MHD_OPTION_SOCK_ADDR, address,
                                    MHD_OPTION_CONNECTION_LIMIT, (unsigned)HTTP_MAX_CLIENTS,
                                    MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)HTTP_IDLE_S,
                                    MHD_OPTION_NOTIFY_COMPLETED, forget, NULL, MHD_OPTION_END);
    if (http->daemon == NULL) {
        error_format(error, "%m");
        free(http);
        return -EADDRNOTAVAIL;
    }
    uv_poll_init(loop, &http->poll,
                 MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_timer_init(loop, &http->timer);
    http->poll.data = http->timer.data = http;
    http->open_handles = 2;
    uv_poll_start(&http->poll, UV_READABLE, on_readable);
    *result = http;
    return 0;
}

static void on_closed(uv_handle_t *handle)
{
    struct http *http = handle->data;
    http->open_handles--;
    finish_closing(http);
}

void http_close(struct http *http)
{
    if (http != NULL) {
        http->closing = true;
        uv_close((uv_handle_t *)&http->poll, on_closed);
        uv_close((uv_handle_t *)&http->timer, on_closed);
    }
}

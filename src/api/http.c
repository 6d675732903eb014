#include "api/http.h"

#include <errno.h>
#include <gnutls/abstract.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/tls.h"
#include "base/listener.h"
#include "base/text.h"

/* The page may use what this server gives, and nothing inline: text cannot become a script. */
#define CONTENT_POLICY                                                              \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " \
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

struct http {
    struct MHD_Daemon *daemon;
    uv_poll_t poll;
    uv_timer_t timer;
    struct http_hooks hooks;
    struct tls *tls;
    bool is_loopback, closing;
    unsigned n_waiting, open_handles;
};

/* Its connection is suspended until it has a response. */
struct http_request {
    struct http *http;
    struct MHD_Connection *connection;
    struct MHD_Response *response;
    unsigned status;
    struct http_input input;
    size_t body_limit, n_received;
    bool is_complete;
    const char *header_name;
    char *header_value;
};

int http_parse_address(const char *setting, const char *text, struct sockaddr_storage *address,
                       struct error *error)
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
    return valid
               ? 0
               : error_set(error, -EINVAL, "%s takes PORT, IPV4:PORT or [IPV6]:PORT, not \"%.80s\"",
                           setting, text);
}

static struct MHD_Response *make_response(const char *type, char *body, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Content-Security-Policy", CONTENT_POLICY);
    return response;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *text)
{
    struct MHD_Response *response = make_response("text/plain", xstrdup(text), strlen(text));
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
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
    struct http_input *input = ctx;
    char *plain_key = xstrdup(key), *plain_value = xstrdup(value != NULL ? value : "");
    (void)kind;
    text_make_plain(plain_key);
    text_make_plain(plain_value);
    json_object_set_new(input->arguments, plain_key, json_string(plain_value));
    json_array_append_new(input->query, json_string(plain_key));
    json_array_append_new(input->query, json_string(plain_value));
    free(plain_key);
    free(plain_value);
    return MHD_YES;
}

static bool is_loopback(const void *address)
{
    return ((const struct sockaddr *)address)->sa_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr)
               : ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >>
                         IN_CLASSA_NSHIFT ==
                     IN_LOOPBACKNET;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    const char *value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
    return value != NULL ? value : "";
}

static gnutls_session_t session_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
}

static struct http_request *begin(struct http *http, struct MHD_Connection *connection,
                                  const char *method, const char *path)
{
    struct http_request *request = xcalloc(1, sizeof(*request));
    const struct sockaddr *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    const char *site = header(connection, "Sec-Fetch-Site");
    request->http = http;
    request->connection = connection;
    request->input =
        (struct http_input){.method = method,
                            .path = path,
                            .authorization = header(connection, MHD_HTTP_HEADER_AUTHORIZATION),
                            .arguments = json_object(),
                            .query = json_array(),
                            .is_from_own_page = strcmp(site, "same-origin") == 0,
                            .is_private = http->tls != NULL || is_loopback(client),
                            .is_from_page = *header(connection, MHD_HTTP_HEADER_ORIGIN) != '\0' ||
                                            (*site != '\0' && strcmp(site, "none") != 0)};
    struct http_input *input = &request->input;
    getnameinfo(client, sizeof(struct sockaddr_storage), input->address, sizeof(input->address),
                NULL, 0, NI_NUMERICHOST);
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument, input);
    if (http->tls != NULL) {
        tls_client_name(session_of(connection), input->certified_name,
                        sizeof(input->certified_name));
    }
    request->body_limit = http->hooks.body_limit(http->hooks.ctx, input);
    input->is_too_long =
        strtoull(header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH), NULL, 10) > HTTP_MAX_BODY;
    return request;
}

/* What is beyond the request's own limit is dropped, so that the client can still be told why. */
static enum MHD_Result take_piece(struct http_request *request, const char *piece, size_t *size)
{
    request->n_received += *size;
    request->input.is_too_long = request->n_received > request->body_limit;
    buffer_put(&request->input.body, piece, request->input.is_too_long ? 0 : *size);
    *size = 0;
    return request->n_received <= HTTP_MAX_BODY ? MHD_YES : MHD_NO;
}

/* libmicrohttpd calls this for the headers, for each piece of the body, after the last, and again
 * when a suspended connection is resumed. */
static enum MHD_Result serve(void *ctx, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_size, void **state)
{
    struct http *http = ctx;
    struct http_request *request = *state;
    (void)version;
    if (request == NULL) {
        *state = request = begin(http, connection, method, path);
        if (request->body_limit == 0 && strcmp(method, MHD_HTTP_METHOD_GET) != 0 &&
            strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
            return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "this page is read-only\n");
        }
        if (http->is_loopback && http->tls == NULL && names_another_site(connection)) {
            return refuse(connection, MHD_HTTP_FORBIDDEN,
                          "on loopback, use localhost or an address as the host\n");
        }
        if (request->body_limit > 0 && !request->input.is_too_long) {
            return MHD_YES;
        }
    } else if (request->is_complete) {
        return request->response != NULL
                   ? MHD_queue_response(connection, request->status, request->response)
                   : MHD_NO;
    } else if (*upload_size > 0) {
        return take_piece(request, upload, upload_size);
    }
    request->is_complete = true;
    MHD_suspend_connection(connection);
    http->n_waiting++;
    http->hooks.answer(http->hooks.ctx, request);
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
        json_decref(request->input.arguments);
        json_decref(request->input.query);
        buffer_close(&request->input.body);
        free(request->header_value);
        free(request);
        *state = NULL;
    }
}

/* Each connection is given the certificates of its time, so that they can be replaced. */
static void follow_connection(void *ctx, struct MHD_Connection *connection, void **held,
                              enum MHD_ConnectionNotificationCode code)
{
    struct http *http = ctx;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        tls_release(*held);
    } else if (http->tls != NULL) {
        *held = tls_serve(http->tls, session_of(connection));
    }
}

/* libmicrohttpd wants a source of certificates, though follow_connection() replaces it. */
static int give_no_certificate(gnutls_session_t session, const gnutls_datum_t *authorities,
                               int n_authorities, const gnutls_pk_algorithm_t *algorithms,
                               int n_algorithms, gnutls_pcert_st **chain, unsigned *length,
                               gnutls_privkey_t *key)
{
    (void)session, (void)authorities, (void)n_authorities, (void)algorithms, (void)n_algorithms;
    *chain = NULL;
    *length = 0;
    *key = NULL;
    return -1;
}

const struct http_input *http_input(const struct http_request *request)
{
    return &request->input;
}

void http_add_header(struct http_request *request, const char *name, const char *value)
{
    free(request->header_value);
    request->header_name = name;
    request->header_value = xstrdup(value);
}

void http_set_tls(struct http *http, struct tls *tls)
{
    http->tls = tls;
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
    if (request->header_name != NULL) {
        MHD_add_response_header(request->response, request->header_name, request->header_value);
    }
    MHD_resume_connection(request->connection);
    http->n_waiting--;
    if (http->closing) {
        finish_closing(http);
    } else {
        uv_timer_start(&http->timer, run, 1, 0);
    }
}

int http_listen(uv_loop_t *loop, const struct sockaddr_storage *address, bool may_come,
                struct tls *tls, const struct http_hooks *hooks, struct http **result,
                struct error *error)
{
    int fd = listener_open((const struct sockaddr *)address, may_come);
    if (fd < 0) {
        return error_set(error, -EADDRNOTAVAIL, "%s", strerror(-fd));
    }
    struct http *http = xcalloc(1, sizeof(*http));
    *http = (struct http){.hooks = *hooks, .tls = tls, .is_loopback = is_loopback(address)};
    struct MHD_OptionItem secure[] = {
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, (void *)give_no_certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_CONNECTION_LIMIT, 2L * HTTP_MAX_CLIENTS, NULL},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, HTTP_MAX_CLIENTS, NULL},
        {MHD_OPTION_END, 0, NULL}};
    struct MHD_OptionItem plain[] = {{MHD_OPTION_CONNECTION_LIMIT, HTTP_MAX_CLIENTS, NULL},
                                     {MHD_OPTION_END, 0, NULL}};
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (tls != NULL ? MHD_USE_TLS : 0) |
            (address->ss_family == AF_INET6 ? MHD_USE_IPv6 : 0),
        0, NULL, NULL, serve, http, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_ARRAY,
        tls != NULL ? secure : plain, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)HTTP_IDLE_S,
        MHD_OPTION_NOTIFY_COMPLETED, forget, NULL, MHD_OPTION_NOTIFY_CONNECTION, follow_connection,
        http, MHD_OPTION_END);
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

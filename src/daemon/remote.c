/* Serves the API: over TLS on its own address, and for web.c on loopback. */
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "api/page.h"
#include "api/rest.h"
#include "api/tls.h"
#include "daemon/daemon_state.h"
#include "policy/scan.h"

enum {
    MAX_UNSIGNED_BODY = 64 << 10, /* Also the most that is parsed on the loop. */
    /* A sign-in that fails is tried again after this, since its token may be on its way here. */
    SECOND_TRY_MS = 500,
    MAX_FAILURES = 10, /* From one address, in one period. */
    FAILURES_PERIOD_S = 60,
    MAX_ADDRESSES = 4096,
};

struct remote {
    struct sockaddr_storage address;
    struct http *http;
    struct tls *tls;
    uv_signal_t *reload;
    struct table *failures; /* unsigned, by a hash of the address. */
    uint64_t period;
    struct log_limit log_limit;
};

struct remote_call {
    struct daemon *daemon;
    struct http_request *http;
    struct caller caller;
    struct rest_call rest;
    struct command_answer failure;
};

static void reply(void *arg, struct command_answer *answer)
{
    struct remote_call *call = arg;
    unsigned status = rest_reply(&call->rest, answer);
    bool is_file = answer->output.size > 0;
    struct buffer *body = is_file ? &answer->output : &answer->json;
    if (is_file) {
        buffer_put(&answer->json, "", 1);
        http_add_header(call->http, REST_RESULT_HEADER, (char *)answer->json.bytes);
    } else if (answer->rc == -EKEYREJECTED) { /* Not Basic, or a browser would keep a password. */
        http_add_header(call->http, "WWW-Authenticate", "Bearer");
    }
    http_reply(call->http, status, is_file ? "application/octet-stream" : "application/json",
               (char *)body->bytes, body->size);
    *body = (struct buffer){0};
    command_answer_close(&call->failure);
    json_decref(call->rest.request);
    free(call);
}

static void translate(void *arg)
{
    struct remote_call *call = arg;
    call->failure.rc = rest_translate(http_input(call->http), &call->rest, &call->failure.error);
}

static void pass_on(void *arg)
{
    struct remote_call *call = arg;
    if (call->failure.rc < 0 || call->rest.request == NULL) {
        reply(call, &call->failure);
    } else {
        if (http_input(call->http)->is_from_page) {
            page_give_names(call->rest.request, call->daemon->names);
        }
        requests_call(call->daemon, call->rest.request, &call->caller, reply, call);
    }
}

static int sign_in(const struct daemon *daemon, const struct http_input *input,
                   struct caller *caller, struct error *error)
{
    return daemon->member != NULL
               ? rest_sign_in(input, member_state(daemon->member), time(NULL), caller, error)
               : error_set(error, -EHOSTUNREACH, "this member is not running");
}

static void go_on(struct remote_call *call)
{
    if (call->failure.rc < 0) {
        reply(call, &call->failure);
    } else if (http_input(call->http)->body.size > MAX_UNSIGNED_BODY) {
        runtime_offload(&call->daemon->loop.runtime, translate, pass_on, call);
    } else {
        translate(call);
        pass_on(call);
    }
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void try_again(uv_timer_t *timer)
{
    struct remote_call *call = timer->data;
    uv_close((uv_handle_t *)timer, free_handle);
    call->failure.rc =
        sign_in(call->daemon, http_input(call->http), &call->caller, &call->failure.error);
    go_on(call);
}

/* Returns whether the address has failed too often. A valid token is never locked out. */
static bool count_failure(struct daemon *daemon, const char *address)
{
    struct remote *remote = daemon->remote;
    uint64_t period = daemon_now_us(daemon) / US_PER_S / FAILURES_PERIOD_S;
    uint64_t key = span_hash(span_of(address));
    if (period != remote->period) {
        table_free(remote->failures);
        remote->failures = NULL;
        remote->period = period;
    }
    if (log_allow(&remote->log_limit, daemon_now_us(daemon))) {
        log_warn("api", "a sign-in from %s has failed", address);
    }
    unsigned *count = table_edit(&remote->failures, key);
    if (count == NULL && table_count(remote->failures) < MAX_ADDRESSES) {
        count = table_put(&remote->failures, key, row_new(sizeof(*count)));
    }
    return count == NULL || ++*count > MAX_FAILURES;
}

void remote_answer(void *ctx, struct http_request *request)
{
    struct daemon *daemon = ctx;
    const struct http_input *input = http_input(request);
    struct remote_call *call = xcalloc(1, sizeof(*call));
    struct command_answer *failure = &call->failure;
    call->daemon = daemon;
    call->http = request;
    failure->rc = sign_in(daemon, input, &call->caller, &failure->error);
    if (failure->rc != -EKEYREJECTED ||
        (input->authorization[0] == '\0' && input->certified_name[0] == '\0')) {
        go_on(call);
    } else if (count_failure(daemon, input->address)) {
        failure->rc = error_set(&failure->error, -EUSERS,
                                "too many sign-ins from this address have failed, as has this one");
        go_on(call);
    } else {
        uv_timer_t *timer = xmalloc(sizeof(*timer));
        uv_timer_init(&daemon->loop.uv, timer);
        timer->data = call;
        uv_timer_start(timer, try_again, SECOND_TRY_MS, 0);
    }
}

size_t remote_body_limit(void *ctx, const struct http_input *input)
{
    struct caller caller;
    struct error error;
    return !rest_serves(input->path)                   ? 0
           : sign_in(ctx, input, &caller, &error) == 0 ? HTTP_MAX_BODY
                                                       : MAX_UNSIGNED_BODY;
}

/* The page's files hold nothing of the site. All that it then asks for here needs a token. */
static void answer_with_tls(void *ctx, struct http_request *request)
{
    if (!page_serve_file(request)) {
        remote_answer(ctx, request);
    }
}

/* A file that no setting names lies beside the configuration file. The caller frees the path. */
static char *choose_file(const struct options *options, const char *given, const char *name)
{
    char *config = xstrdup(options->config != NULL ? options->config : "/etc/qsm/qsmd.conf");
    char *path = given != NULL ? xstrdup(given) : xasprintf("%s/%s", dirname(config), name);
    free(config);
    return path;
}

static int load(const struct options *options, struct tls **tls, struct error *error)
{
    char *certificate = choose_file(options, options->api_cert, "api.crt");
    char *key = choose_file(options, options->api_key, "api.key");
    int rc = tls_load(certificate, key, options->api_client_ca, tls, error);
    if (rc < 0 && options->api_cert == NULL && access(certificate, F_OK) < 0) {
        error_format(error, "the setting api needs %.300s, which \"qsmctl certify\" writes",
                     certificate);
    }
    free(certificate);
    free(key);
    return rc;
}

static void reload(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->data;
    struct remote *remote = daemon->remote;
    struct tls *old = remote->tls;
    struct error error;
    (void)number;
    if (old == NULL) {
        log_info("api", "there is no api setting, and so no certificate to read again");
    } else if (load(&daemon->options, &remote->tls, &error) < 0) {
        log_error("api", "keeping the old certificates: %s", error.text);
    } else {
        http_set_tls(remote->http, remote->tls);
        tls_release(old);
        log_info("api", "has read its certificates again");
    }
}

int remote_prepare(struct daemon *daemon, struct error *error)
{
    struct remote *remote = daemon->remote = xcalloc(1, sizeof(*remote));
    const char *address = daemon->options.api;
    int rc = address != NULL ? http_parse_address("api", address, &remote->address, error) : 0;
    return rc == 0 && address != NULL ? load(&daemon->options, &remote->tls, error) : rc;
}

int remote_listen(struct daemon *daemon, struct error *error)
{
    struct remote *remote = daemon->remote;
    struct http_hooks hooks = {daemon, answer_with_tls, remote_body_limit};
    struct error cause;
    if (remote->tls != NULL &&
        http_listen(&daemon->loop.uv, &remote->address, daemon_has_run(daemon), remote->tls, &hooks,
                    &remote->http, &cause) < 0) {
        return error_set(error, -EADDRNOTAVAIL, "cannot serve the API on %s: %s",
                         daemon->options.api, cause.text);
    }
    remote->reload = xmalloc(sizeof(*remote->reload));
    uv_signal_init(&daemon->loop.uv, remote->reload);
    remote->reload->data = daemon;
    return uv_signal_start(remote->reload, reload, SIGHUP);
}

void remote_close(struct daemon *daemon)
{
    struct remote *remote = daemon->remote;
    if (remote == NULL) {
        return;
    }
    if (remote->reload != NULL) {
        uv_close((uv_handle_t *)remote->reload, free_handle);
    }
    http_close(remote->http);
    tls_release(remote->tls);
    table_free(remote->failures);
    free(remote);
    daemon->remote = NULL;
}

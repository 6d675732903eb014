/* What is served over HTTP: the page, health checks, and the commands that anybody may give. */
#include <microhttpd.h>
#include <stdlib.h>

#include "api/page.h"
#include "api/rest.h"
#include "daemon/daemon_state.h"

struct web {
    struct sockaddr_storage address;
    struct http *http;
};

static void reply_line(struct http_request *request, unsigned code, const char *text)
{
    http_reply(request, code, "text/plain", xasprintf("%s\n", text), strlen(text) + 1);
}

static void answer(void *ctx, struct http_request *request)
{
    struct daemon *daemon = ctx;
    const char *path = http_input(request)->path;
    json_t *call = page_translate(http_input(request));
    if (call != NULL) {
        page_give_names(call, daemon->names);
        member_call(daemon->member, call, &(struct caller){"anybody", RIGHT_PUBLIC}, page_reply,
                    request);
        json_decref(call);
    } else if (rest_serves(path)) {
        remote_answer(daemon, request);
    } else if (strcmp(path, "/healthz") == 0) {
        reply_line(request, MHD_HTTP_OK, "ok");
    } else if (strcmp(path, "/readyz") == 0) {
        const char *lack = member_lack(daemon->member);
        reply_line(request, lack != NULL ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
                   lack != NULL ? lack : "ready");
    } else if (!page_serve_file(request)) {
        reply_line(request, MHD_HTTP_NOT_FOUND, "no such page");
    }
}

int web_prepare(struct daemon *daemon, struct error *error)
{
    const char *address = daemon->options.http;
    daemon->web = xcalloc(1, sizeof(*daemon->web));
    return address != NULL ? http_parse_address("http", address, &daemon->web->address, error) : 0;
}

int web_listen(struct daemon *daemon, struct error *error)
{
    struct web *web = daemon->web;
    const char *address = daemon->options.http;
    struct http_hooks hooks = {daemon, answer, remote_body_limit};
    struct error cause;
    int rc = address != NULL ? http_listen(&daemon->loop.uv, &web->address, daemon_has_run(daemon),
                                           NULL, &hooks, &web->http, &cause)
                             : 0;
    return rc < 0 ? error_set(error, rc, "cannot listen for HTTP on %s: %s", address, cause.text)
                  : 0;
}

void web_close(struct daemon *daemon)
{
    if (daemon->web != NULL) {
        http_close(daemon->web->http);
        free(daemon->web);
        daemon->web = NULL;
    }
}

/* What is served over HTTP: the page, health checks, and the commands that anybody may give. */
#include <microhttpd.h>
#include <stdlib.h>

#include "api/rest.h"
#include "base/text.h"
#include "command/table.h"
#include "daemon/daemon_state.h"

#define API "/api/"

/* Links a file of src/daemon/page into the program, as a string. */
#define EMBED(symbol, file)                                                                   \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" PAGE_DIR "/" file "\"\n.byte 0\n" \
            ".popsection");                                                                   \
    extern const char(symbol)[] __attribute__((visibility("hidden")))

EMBED(page_html, "index.html");
EMBED(page_css, "page.css");
EMBED(page_js, "page.js");
EMBED(page_map_js, "map.js");

struct web {
    struct sockaddr_storage address;
    struct http *http;
    struct table *nodes; /* As the last request found them. */
    uint64_t nodes_changed_us;
};

static void reply_line(struct http_request *request, unsigned code, const char *text)
{
    http_reply(request, code, "text/plain", xasprintf("%s\n", text), strlen(text) + 1);
}

static void take_answer(void *request, struct command_answer *answer)
{
    bool is_json = answer->output.size == 0;
    struct buffer *body = is_json ? &answer->json : &answer->output;
    if (answer->rc < 0) {
        json_t *error = json_pack("{s:o}", "error", json_of_plain(answer->error.text));
        json_put(body, error);
        json_decref(error);
    }
    buffer_put(body, "\n", is_json);
    http_reply(request,
               answer->rc == 0         ? MHD_HTTP_OK
               : answer->rc == -EINVAL ? MHD_HTTP_BAD_REQUEST
                                       : MHD_HTTP_SERVICE_UNAVAILABLE,
               is_json ? "application/json" : "text/plain; version=0.0.4", (char *)body->bytes,
               body->size);
    *body = (struct buffer){0};
}

static void add_filters(json_t *request, json_t *arguments)
{
    json_t *filters = json_array(), *value;
    const char *key;
    json_object_set_new(request, "filters", filters);
    json_object_foreach (arguments, key, value) {
        const char *text = json_string_value(value);
        uint64_t last;
        if (strcmp(key, "last") != 0) {
            json_array_append_new(filters, strcmp(key, "find") == 0
                                               ? json_string(text)
                                               : json_sprintf("%s=%s", key, text));
        } else if (text_to_number(text, INT64_MAX, &last) < 0) {
            json_object_set_new(request, key, json_string(text)); /* To be refused. */
        } else if (last != 0) {
            json_object_set_new(request, key, json_integer((json_int_t)last));
        }
    }
}

/* A number that rises whenever the map may have changed. */
static json_int_t nodes_version(struct daemon *daemon)
{
    struct web *web = daemon->web;
    if (web->nodes != member_state(daemon->member)->nodes) {
        table_free(web->nodes);
        web->nodes = table_share(member_state(daemon->member)->nodes);
        web->nodes_changed_us = daemon_now_us(daemon);
    }
    return (json_int_t)web->nodes_changed_us;
}

static void call(struct daemon *daemon, struct http_request *http_request,
                 const struct command *command, json_t *arguments)
{
    json_t *request = json_pack("{s:s}", "command", command->name);
    if (command_takes(command, "filters")) {
        add_filters(request, arguments);
    }
    if (command_takes(command, "node_name_map") && daemon->names != NULL) {
        json_object_set(request, "node_name_map", daemon->names);
    }
    if (command_takes(command, "nodes_version")) {
        json_object_set_new(request, "nodes_version", json_integer(nodes_version(daemon)));
    }
    member_call(daemon->member, request, &(struct caller){"anybody", RIGHT_PUBLIC}, take_answer,
                http_request);
    json_decref(request);
}

static void answer(void *ctx, struct http_request *request)
{
    static const struct {
        const char *path, *type, *text;
    } files[] = {
        {"/", "text/html; charset=utf-8", page_html}, {"/page.css", "text/css", page_css},
        {"/page.js", "text/javascript", page_js},     {"/map.js", "text/javascript", page_map_js},
        {"/healthz", "text/plain", "ok\n"},
    };
    struct daemon *daemon = ctx;
    const char *path = http_input(request)->path;
    if (rest_serves(path)) {
        remote_answer(daemon, request);
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        if (strcmp(files[i].path, path) == 0) {
            http_reply(request, MHD_HTTP_OK, files[i].type, xstrdup(files[i].text),
                       strlen(files[i].text));
            return;
        }
    }
    const struct command *command =
        command_find(strcmp(path, "/metrics") == 0          ? "metrics"
                     : strncmp(path, API, strlen(API)) == 0 ? path + strlen(API)
                                                            : "");
    if (strcmp(path, "/readyz") == 0) {
        const char *lack = member_lack(daemon->member);
        reply_line(request, lack != NULL ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
                   lack != NULL ? lack : "ready");
    } else if (command == NULL || command->right != RIGHT_PUBLIC) {
        reply_line(request, MHD_HTTP_NOT_FOUND, "no such page");
    } else {
        call(daemon, request, command, http_input(request)->arguments);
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
        table_free(daemon->web->nodes);
        free(daemon->web);
        daemon->web = NULL;
    }
}

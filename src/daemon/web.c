/*
 * What is served over HTTP: the page, metrics, health checks and the JSON API. Whatever grows with
 * the fabric is written off the loop, from a copy of the state and the status.
 */
#include <microhttpd.h>
#include <stdlib.h>

#include "api/http.h"
#include "base/json.h"
#include "base/text.h"
#include "daemon/daemon_state.h"
#include "exchange/node_names.h"
#include "view/doctor.h"
#include "view/listing.h"
#include "view/map.h"
#include "view/metrics.h"

#define API "/api/"

enum {
    /* Answers being written at once. More would take the processors that routing needs. The rest
     * wait, and there is at most one for each client. */
    MAX_JOBS = 2,
    TIMELINE_EVENTS = 200,
};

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
    struct table *names;
    struct http *http;
    struct job *waiting; /* The oldest first. */
    struct table *nodes; /* As the last job had them. */
    uint64_t nodes_changed_us;
};

struct job {
    struct job *next;
    struct daemon *daemon;
    struct http_request *request;
    const struct route *route;
    const struct listing *listing;
    struct backup view;
    struct table *names;
    json_t *status, *arguments;
    uint64_t nodes_changed_us;
    unsigned code;
    char *body;
    size_t size;
};

struct route {
    const char *path, *type;
    const char *text; /* The whole answer, or else: */
    void (*write)(struct job *job, FILE *out);
};

/* Takes the reference to 'value'. */
static void write_json(json_t *value, FILE *out)
{
    json_dumpf(value, out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    fputc('\n', out);
    json_decref(value);
}

static void write_metrics(struct job *job, FILE *out)
{
    metrics_write(&job->view.fabric, job->status, out);
}

static void write_status(struct job *job, FILE *out)
{
    write_json(json_incref(job->status), out);
}

static json_t *findings_json(const struct job *job)
{
    return doctor_examine(&job->view.fabric, job->status, job->view.time_s);
}

static void write_doctor(struct job *job, FILE *out)
{
    write_json(json_pack("{s:o}", "findings", findings_json(job)), out);
}

static void write_map(struct job *job, FILE *out)
{
    write_json(map_topology(&job->view.fabric), out);
}

/* All that the page shows but the map, which it fetches again when "map_version" changes. */
static void write_overview(struct job *job, FILE *out)
{
    struct listing_query query = {.fabric = &job->view.fabric, .last = TIMELINE_EVENTS};
    struct error never;
    /* Each of these only ever rises. */
    uint64_t map_version = job->nodes_changed_us + fabric_upkeep(&job->view.fabric)->n_link_clears;
    write_json(json_pack("{s:O, s:o, s:o, s:o, s:I}", "status", job->status, "findings",
                         findings_json(job), "partitions", map_partitions(&job->view.fabric),
                         "events", listing_make(listing_find("events"), &query, &never),
                         "map_version", (json_int_t)map_version),
               out);
}

static void write_listing(struct job *job, FILE *out)
{
    json_t *filters = json_array(), *rows = NULL;
    struct listing_query query = {&job->view.fabric, job->status, filters, 0};
    struct error error = {""};
    const char *key;
    json_t *value;
    uint64_t last = 0;
    json_object_foreach (job->arguments, key, value) {
        const char *text = json_string_value(value);
        if (strcmp(key, "last") != 0) {
            json_array_append_new(filters, strcmp(key, "find") == 0
                                               ? json_string(text)
                                               : json_sprintf("%s=%s", key, text));
        } else if (text_to_number(text, SIZE_MAX, &last) < 0) {
            error_format(&error, "last takes a number");
        }
    }
    query.last = last;
    if (error.text[0] != '\0' || (rows = listing_make(job->listing, &query, &error)) == NULL) {
        job->code = MHD_HTTP_BAD_REQUEST;
        rows = json_pack("{s:s}", "error", error.text);
    }
    write_json(rows, out);
    json_decref(filters);
}

static void run_job(void *arg)
{
    struct job *job = arg;
    FILE *out = open_memstream(&job->body, &job->size);
    node_names_apply(job->names, &job->view.fabric);
    job->route->write(job, out);
    fclose(out);
    backup_close(&job->view);
}

static void free_job(struct job *job)
{
    table_free(job->names);
    json_decref(job->status);
    json_decref(job->arguments);
    free(job);
}

static void start_jobs(struct daemon *daemon);

static void finish_job(void *arg)
{
    struct job *job = arg;
    struct daemon *daemon = job->daemon;
    daemon->n_web_jobs--;
    http_reply(job->request, job->code, job->route->type, job->body, job->size);
    free_job(job);
    start_jobs(daemon);
}

static void start_jobs(struct daemon *daemon)
{
    struct web *web = daemon->web;
    while (web != NULL && web->waiting != NULL && daemon->n_web_jobs < MAX_JOBS) {
        struct job *job = web->waiting;
        web->waiting = job->next;
        job->view = daemon_view(daemon);
        job->names = table_share(web->names);
        job->status = daemon_status(daemon);
        if (web->nodes != job->view.fabric.nodes) {
            table_free(web->nodes);
            web->nodes = table_share(job->view.fabric.nodes);
            web->nodes_changed_us = daemon_now_us(daemon);
        }
        job->nodes_changed_us = web->nodes_changed_us;
        daemon->n_web_jobs++;
        runtime_offload(&daemon->loop.runtime, run_job, finish_job, job);
    }
}

static void reply_text(struct http_request *request, unsigned code, const char *text)
{
    http_reply(request, code, "text/plain", xstrdup(text), strlen(text));
}

/* Ready means that this member could be master: it is one, or stands by with a link and a quorum.
 */
static void answer_readiness(const struct daemon *daemon, struct http_request *request)
{
    json_t *status = member_status(daemon->member);
    const char *lack = !json_true_at(status, "quorum")             ? "no quorum\n"
                       : json_text_at(status, "master")[0] == '\0' ? "no master\n"
                       : !member_sm_status(daemon->member).link_up ? "no link\n"
                                                                   : NULL;
    reply_text(request, lack != NULL ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
               lack != NULL ? lack : "ready\n");
    json_decref(status);
}

static const struct route *find_route(const char *path, const struct listing **listing)
{
    static const struct route routes[] = {
        {"/", "text/html; charset=utf-8", page_html, NULL},
        {"/page.css", "text/css", page_css, NULL},
        {"/page.js", "text/javascript", page_js, NULL},
        {"/map.js", "text/javascript", page_map_js, NULL},
        {"/healthz", "text/plain", "ok\n", NULL},
        {"/metrics", "text/plain; version=0.0.4", NULL, write_metrics},
        {API "status", "application/json", NULL, write_status},
        {API "doctor", "application/json", NULL, write_doctor},
        {API "overview", "application/json", NULL, write_overview},
        {API "map", "application/json", NULL, write_map},
    };
    static const struct route any_listing = {API, "application/json", NULL, write_listing};
    for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
        if (strcmp(routes[i].path, path) == 0) {
            return &routes[i];
        }
    }
    *listing = strncmp(path, API, strlen(API)) == 0 ? listing_find(path + strlen(API)) : NULL;
    return *listing != NULL ? &any_listing : NULL;
}

static void answer(void *ctx, struct http_request *request, const char *path, json_t *arguments)
{
    struct daemon *daemon = ctx;
    const struct listing *listing = NULL;
    const struct route *route = find_route(path, &listing);
    if (strcmp(path, "/readyz") == 0) {
        answer_readiness(daemon, request);
    } else if (route == NULL) {
        reply_text(request, MHD_HTTP_NOT_FOUND, "no such page\n");
    } else if (route->text != NULL) {
        http_reply(request, MHD_HTTP_OK, route->type, xstrdup(route->text), strlen(route->text));
    } else {
        struct job job = {.daemon = daemon,
                          .request = request,
                          .route = route,
                          .listing = listing,
                          .arguments = json_deep_copy(arguments),
                          .code = MHD_HTTP_OK};
        struct job **end = &daemon->web->waiting;
        while (*end != NULL) {
            end = &(*end)->next;
        }
        *end = xmemdup(&job, sizeof(job));
        start_jobs(daemon);
    }
}

int web_prepare(struct daemon *daemon, struct error *error)
{
    const struct options *options = &daemon->options;
    daemon->web = xcalloc(1, sizeof(*daemon->web));
    int rc =
        options->http != NULL ? http_parse_address(options->http, &daemon->web->address, error) : 0;
    return rc == 0 && options->node_name_map != NULL
               ? node_names_read(options->node_name_map, &daemon->web->names, error)
               : rc;
}

int web_listen(struct daemon *daemon, struct error *error)
{
    struct web *web = daemon->web;
    const char *address = daemon->options.http;
    struct error cause;
    int rc = address != NULL
                 ? http_listen(&daemon->loop.uv, &web->address, answer, daemon, &web->http, &cause)
                 : 0;
    return rc < 0 ? error_set(error, rc, "cannot listen for HTTP on %s: %s", address, cause.text)
                  : 0;
}

void web_close(struct daemon *daemon)
{
    if (daemon->web != NULL) {
        for (struct job *job; (job = daemon->web->waiting) != NULL; free_job(job)) {
            daemon->web->waiting = job->next;
            reply_text(job->request, MHD_HTTP_SERVICE_UNAVAILABLE, "shutting down\n");
        }
        http_close(daemon->web->http);
        table_free(daemon->web->names);
        table_free(daemon->web->nodes);
        free(daemon->web);
        daemon->web = NULL;
    }
}

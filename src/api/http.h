/* An HTTP server on libmicrohttpd, driven by the loop. No client can make the loop wait. */
#ifndef QSM_API_HTTP_H
#define QSM_API_HTTP_H

#include <jansson.h>
#include <uv.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    HTTP_MAX_CLIENTS = 64, /* With TLS, from each address; and twice that in all. */
    HTTP_IDLE_S = 15,
    HTTP_MAX_BODY = 8 << 20,
};

#define HTTP_TOO_LONG "the body is longer than the limit of 8 MiB"

struct http;
struct tls;

/* The handler owns a request until it passes it to http_reply(), which it must do exactly once, on
 * the loop: also if the server has been closed. */
struct http_request;

/* What a client has sent. It lasts until the reply, and any thread may read it. */
struct http_input {
    const char *method, *path;
    const char *authorization; /* Empty if there is none. */
    json_t *arguments;         /* An object of the query's strings, */
    json_t *query;             /* and an array of each name and its value in turn. */
    struct buffer body;
    bool is_too_long;      /* Then the body is incomplete. */
    bool is_private;       /* It came over TLS or loopback. */
    bool is_from_page;     /* A browser has sent it for some web page, */
    bool is_from_own_page; /* and that page is from this server. */
    char address[INET6_ADDRSTRLEN];
    char certified_name[64]; /* See tls_client_name(). */
};

struct http_hooks {
    void *ctx;
    void (*answer)(void *ctx, struct http_request *request);
    /* How much of the body to keep, going by the headers. Zero allows only GET and HEAD. */
    size_t (*body_limit)(void *ctx, const struct http_input *input);
};

/* Reads PORT, which means loopback, or IPV4:PORT, or [IPV6]:PORT. */
int http_parse_address(const char *setting, const char *text, struct sockaddr_storage *address,
                       struct error *error);

/* 'tls' is NULL for plain HTTP. It is borrowed until http_set_tls() or http_close().
 * 'may_come' is as for listener_open(). */
int http_listen(uv_loop_t *loop, const struct sockaddr_storage *address, bool may_come,
                struct tls *tls, const struct http_hooks *hooks, struct http **result,
                struct error *error);
/* Counts for new connections. */
void http_set_tls(struct http *http, struct tls *tls);

/* Calls no handler after this, and goes once every request has its reply. Accepts NULL. */
void http_close(struct http *http);

const struct http_input *http_input(const struct http_request *request);

/* Gives the reply one more header. 'name' must be a literal. */
void http_add_header(struct http_request *request, const char *name, const char *value);

/* Takes 'body', which comes from malloc(). */
void http_reply(struct http_request *request, unsigned status, const char *type, char *body,
                size_t size);

#endif

/*
 * A read-only HTTP server on libmicrohttpd, driven by the loop. It takes GET and HEAD, and no
 * client can make the loop wait.
 */
#ifndef QSM_API_HTTP_H
#define QSM_API_HTTP_H

#include <jansson.h>
#include <uv.h>

#include "base/error.h"

enum { HTTP_MAX_CLIENTS = 64, HTTP_IDLE_S = 15 };

struct http;

/* The handler owns a request until it passes it to http_reply(), which it must do exactly once, on
 * the loop: also if the server has been closed. */
struct http_request;

/* 'arguments' is an object of the query's strings. Both are borrowed until the handler returns. */
typedef void http_handler_fn(void *ctx, struct http_request *request, const char *path,
                             json_t *arguments);

/* Reads PORT, which means loopback, or IPV4:PORT, or [IPV6]:PORT. */
int http_parse_address(const char *text, struct sockaddr_storage *address, struct error *error);

int http_listen(uv_loop_t *loop, const struct sockaddr_storage *address, http_handler_fn *handler,
                void *ctx, struct http **result, struct error *error);

/* Calls no handler after this, and goes once every request has its reply. Accepts NULL. */
void http_close(struct http *http);

/* Takes 'body', which comes from malloc(). */
void http_reply(struct http_request *request, unsigned status, const char *type, char *body,
                size_t size);

#endif

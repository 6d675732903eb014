/*
 * The daemon's end of the control socket. Modules register their commands by name, and each call
 * goes to its handler, on the loop. No client can make the loop wait.
 */
#ifndef QSM_API_SERVER_H
#define QSM_API_SERVER_H

#include <uv.h>

#include "api/protocol.h"

struct api_server;

/* The handler owns a call until it passes it to api_reply() or api_fail(), which it must do exactly
 * once, at any time: also if the client has gone, or the server has been closed. */
struct api_call;

/* 'request' is the client's whole object, and is borrowed until the handler returns. */
typedef void api_handler_fn(void *ctx, struct api_call *call, json_t *request);

/* Creates the socket, for its owner and group only. It replaces a socket that nobody listens on,
 * and nothing else. The process must ignore SIGPIPE. */
int api_listen(uv_loop_t *loop, const char *path, struct api_server **result, struct error *error);

/* Removes the socket and hangs up on every client. The loop's next turn frees the memory. Accepts
 * NULL. */
void api_close(struct api_server *server);

/* 'command' is borrowed for the life of the server. */
void api_register(struct api_server *server, const char *command, api_handler_fn *handler,
                  void *ctx);

/* The client's user, as the kernel knows it. Ask before the handler returns. */
uid_t api_caller(const struct api_call *call);

/* End the call. api_reply() takes the reference to 'result'; NULL stands for JSON's null. */
void api_reply(struct api_call *call, json_t *result);
/* The same with a result that is JSON text already, on one line. This may take its bytes. */
void api_reply_text(struct api_call *call, struct buffer *result);
void api_fail(struct api_call *call, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sends one item ahead of the result, and takes the reference to it. */
void api_stream(struct api_call *call, json_t *item);

/* False while the client is API_MAX_BACKLOG behind, or gone: items would be dropped. */
bool api_can_stream(const struct api_call *call);

/* Calls 'drained' whenever the client has been given every item so far. */
void api_on_drained(struct api_call *call, void (*drained)(void *ctx), void *ctx);

/* Calls 'hangup' if the client goes, or the server closes, before the call has ended. The call must
 * still be ended, which 'hangup' may do. It is never called from api_stream(). */
void api_on_hangup(struct api_call *call, void (*hangup)(void *ctx), void *ctx);

#endif

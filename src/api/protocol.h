/*
 * What both ends of the control socket agree on. A connection carries one call, as lines of JSON:
 *
 *   client: {"command": NAME, ...}
 *   server: {"item": ANY}                            any number of these, and then
 *   server: {"result": ANY} or {"error": TEXT}       after which it hangs up.
 *
 * A client that closes its end, even for writing only, has given up on the call.
 */
#ifndef QSM_API_PROTOCOL_H
#define QSM_API_PROTOCOL_H

#include <jansson.h>
#include <sys/un.h>

#include "base/buffer.h"
#include "base/error.h"

#define API_DEFAULT_SOCKET "/run/qsm/qsmd.sock"

enum {
    API_MAX_LINE = 128 << 20,  /* Bytes in a request, or in a line of the answer. */
    API_MAX_CLIENTS = 64,      /* One more is told so, and hung up on. */
    API_STALL_MS = 10000,      /* For a request to go on arriving, or an answer being taken. */
    API_MAX_BACKLOG = 4 << 20, /* Bytes of items that may wait for one client. */
};

/* Makes the address of the socket at 'path', which may be empty or too long for one. */
int api_address(const char *path, struct sockaddr_un *address, struct error *error);

/* Appends 'value' and a newline. */
void api_put_line(struct buffer *out, const json_t *value);

#endif

/* qsmctl's end of the control socket. It blocks. */
#ifndef QSM_API_CLIENT_H
#define QSM_API_CLIENT_H

#include "api/protocol.h"

struct api_client {
    const char *path;
    unsigned timeout_s; /* The longest silence to bear, or zero for any. */
    /* Takes each streamed item, which is borrowed. Anything but zero ends the call, and is returned
     * from it. May be NULL. */
    int (*item)(void *ctx, json_t *item, struct error *error);
    void *ctx;
    void (*waiting)(void); /* Called now and then while the daemon is silent. May be NULL. */
};

/* Makes one call. The caller owns '*result'. Returns -EREMOTEIO with the daemon's own text if that
 * refused. */
int api_request(const struct api_client *client, const json_t *request, json_t **result,
                struct error *error);

#endif

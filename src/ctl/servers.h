/*
 * The URLs at which qsmctl --server looks for a member: those that it was given, and those that the
 * cluster has named before. The latter are kept in the user's cache, since they are needed just
 * when the given ones do not answer.
 */
#ifndef QSM_CTL_SERVERS_H
#define QSM_CTL_SERVERS_H

#include "base/error.h"
#include "base/json.h"

/* Starts zeroed. */
struct servers {
    json_t *urls;  /* The given ones first, and none with a closing slash. */
    char *cache;   /* Its path, or NULL. */
    bool is_stale; /* It is time to ask the cluster again. */
};

/* 'given' has commas between its URLs. */
int servers_open(struct servers *servers, const char *given, struct error *error);
void servers_close(struct servers *servers);

/* Gives the result of a request, or NULL. Takes 'request'. */
typedef json_t *servers_ask_fn(void *ctx, json_t *request);

/* Asks where each member serves the API, and writes that to the cache if it can. */
void servers_discover(struct servers *servers, servers_ask_fn *ask, void *ctx);

#endif

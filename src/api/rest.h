/* From HTTP requests to commands, and back. Nothing here does I/O. */
#ifndef QSM_API_REST_H
#define QSM_API_REST_H

#include "api/http.h"
#include "command/command.h"

#define REST_PREFIX "/api/v1/"
/* Carries the result, where the body is a file. */
#define REST_RESULT_HEADER "Qsm-Result"

struct rest_call {
    json_t *request; /* Owned. NULL for REST_OPENAPI. */
    enum {
        REST_RESULT,    /* The answer is the command's result, */
        REST_UFM_DONE,  /* or {}, */
        REST_UFM_JOB,   /* or the path of a job, */
        REST_UFM_TOKEN, /* or a new token in UFM's shape, */
        REST_OPENAPI,   /* or the API's description. */
    } reply;
};

/* Whether the path belongs to the API. */
bool rest_serves(const char *path);

/* Returns -EKEYREJECTED unless the request has a valid credential. */
int rest_sign_in(const struct http_input *input, const struct fabric *state, uint64_t now_s,
                 struct caller *caller, struct error *error);

/* Returns -ENOSYS if there is no such request. 'call' starts zeroed. */
int rest_translate(const struct http_input *input, struct rest_call *call, struct error *error);

/* Returns the status, and leaves the body in answer->json, or a file in answer->output. */
unsigned rest_reply(const struct rest_call *call, struct command_answer *answer);

/* In ufm.c. 'path' is what follows UFM's prefix. */
int ufm_translate(const struct http_input *input, const char *path, const json_t *body,
                  struct rest_call *call, struct error *error);

/* In openapi.c. */
json_t *openapi_describe(void);

#endif

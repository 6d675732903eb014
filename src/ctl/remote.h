/* qsmctl --server: sends requests to the API of some member, in place of the control socket. */
#ifndef QSM_CTL_REMOTE_H
#define QSM_CTL_REMOTE_H

#include "ctl/servers.h"

/* Starts zeroed but for what the command line gives. */
struct remote_client {
    const char *servers; /* URLs, with commas between them. NULL if the socket is to be used. */
    const char *token_file, *ca_file, *certificate;
    struct servers known;
    void *curl;
    struct curl_slist *headers;
    size_t first; /* The server that has answered last. */
};

/* As api_request(). 'output' gets what is no JSON. */
int remote_request(struct remote_client *client, const json_t *request, unsigned timeout_s,
                   json_t **result, struct buffer *output, struct error *error);
void remote_client_close(struct remote_client *client);

#endif

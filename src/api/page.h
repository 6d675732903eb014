/* What HTTP gives to anybody: the web page's files, and the commands that need no token. */
#ifndef QSM_API_PAGE_H
#define QSM_API_PAGE_H

#include "api/http.h"
#include "command/command.h"

/* Returns whether the request is for one of the files, and then has replied. */
bool page_serve_file(struct http_request *request);

/* The public command that a path and its query stand for, or NULL. */
json_t *page_translate(const struct http_input *input);

/* Has the result show the names of a node-name map, which may be NULL. */
void page_give_names(json_t *request, json_t *names);

/* Replies to 'request' with the answer to that. */
void page_reply(void *request, struct command_answer *answer);

#endif

/* The tokens by which clients of the API sign in. */
#ifndef QSM_COMMAND_TOKENS_H
#define QSM_COMMAND_TOKENS_H

#include "command/command.h"
#include "fabric/access.h"

/* These return NULL unless there is such a token, and it has not expired. */
const struct fabric_token *tokens_by_secret(const struct fabric *fabric, const char *secret,
                                            uint64_t now_s);
const struct fabric_token *tokens_by_certificate(const struct fabric *fabric, const char *name,
                                                 uint64_t now_s);

enum right tokens_right(const struct fabric_token *token);
/* The least role that has that right, or NULL if none has. */
const char *tokens_role(enum right right);

#endif

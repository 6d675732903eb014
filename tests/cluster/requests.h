/* Random requests for any command of the table, made by the types of its arguments. */
#ifndef QSM_TESTS_REQUESTS_H
#define QSM_TESTS_REQUESTS_H

#include "cluster/world.h"
#include "command/table.h"

const struct command *request_draw_command(struct rng *rng);

/* It names devices of the running member's state, and is of the right types. Many are refused. */
json_t *request_draw(const struct machine *machine, const struct command *command, struct rng *rng);

/* Runs a query or an edit on that member's state, and commits nothing. Leaves in 'next' what an
 * edit would commit. The caller closes both. */
struct command_answer request_try(const struct machine *machine, json_t *request,
                                  struct fabric *next);

#endif

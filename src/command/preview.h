/* What an edit means for ports and for multicast groups. */
#ifndef QSM_COMMAND_PREVIEW_H
#define QSM_COMMAND_PREVIEW_H

#include "command/command.h"

/* Adds to the result which ports gain and lose what, and to 'warnings' what becomes of groups.
 * Returns how many ports lose something. */
size_t preview_policy(struct command_run *run);

/* A port as JSON: its "guid" and "description", which is empty while it is away. */
json_t *preview_port(const struct fabric *fabric, uint64_t guid);

#endif

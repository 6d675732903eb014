/*
 * What every edit goes through: the dry run, the record of who made it, and for a policy the
 * preview. The result gains "changed", "notes", "warnings" and "disruption", and a policy's also
 * "revision", "ports", "n_losing" and "n_gaining".
 */
#ifndef QSM_COMMAND_EDIT_H
#define QSM_COMMAND_EDIT_H

#include "command/command.h"

/* For command_execute(). */
int edit_run(struct command_run *run);

/* The caller, and after that whoever it claims to act for. */
struct caller edit_who(const struct command_run *run);
/* The request as it would be typed, cut short and without keys. */
struct error edit_describe(const struct command_run *run);

/* Adds an event that begins with who made the edit. One that adds none is recorded as typed. */
void edit_add_event(struct command_run *run, const char *kind, uint64_t guid, const char *format,
                    ...) PRINTF_LIKE(4, 5);

/* Adds to the result which ports gain and lose what, and to 'warnings' what becomes of groups.
 * Returns how many ports lose something. */
size_t preview_policy(struct command_run *run);

/* Warns if the switches have too few MLIDs for the groups in 'next'. */
void preview_room_for_groups(struct command_run *run);

/* A port as JSON: its "guid" and "description", which is empty while it is away. */
json_t *preview_port(const struct fabric *fabric, uint64_t guid);

#endif

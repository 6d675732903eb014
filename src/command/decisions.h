/* How an edit of the partitions takes effect while the policy may be stale (policy/hold.h). */
#ifndef QSM_COMMAND_DECISIONS_H
#define QSM_COMMAND_DECISIONS_H

#include "command/command.h"
#include "policy/hold.h"

/* The operator has given the whole policy, or vouched for it. */
void decisions_note_all(struct command_run *run);

/* The operator has given a partition file. That is the whole policy, unless there are tenants. */
void decisions_note_file(struct command_run *run);

/* The operator has named these members of a partition, so the policy counts for them even if it
 * has not changed. */
void decisions_note_members(struct command_run *run, uint16_t pkey,
                            const struct partition_member *members, size_t count);

/* The operator has said which tenant these ports have, or that they are shared services, even if
 * that has not changed. */
void decisions_note_ports(struct command_run *run, const struct found_ports *ports);

/* For edit_run(): notes every membership that the edit has changed. */
void decisions_note_changes(struct command_run *run);

/* Whether the ports' tables say more about the fabric than the policy does. */
bool decisions_are_open(const struct fabric *fabric);

/* Whether some port has a key of that partition. */
bool decisions_key_is_in_use(const struct fabric *fabric, uint16_t pkey);

/* What a port is to have as things stand: by the policy, by a hold, or without a policy by its
 * table. 'scratch' is overwritten. */
void decisions_grants(struct grants *grants, struct grants *scratch, const struct fabric *fabric,
                      uint64_t guid);

#endif

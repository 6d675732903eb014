/* Partitions as UFM's clients change them: by key, and with index 0 as a property of each member.
 */
#ifndef QSM_COMMAND_UFM_H
#define QSM_COMMAND_UFM_H

#include "command/revision.h"

#define UFM_EDIT (COMMAND_HIDDEN | COMMAND_POLICY)

/* One partition after another, taken apart. Starts zeroed. */
struct ufm_draft {
    struct policy_draft policy;
    int rc;                /* Of those that it has left behind. */
    struct table *touched; /* The GUIDs of the ports to wait for, with zero for a keyword. */
};

/* Reads the argument "pkey". Gives zero if there is none. */
int ufm_read_key(struct command_run *run, uint16_t *pkey);

/* Enacts the draft unless 'rc' is negative, and closes it. */
int ufm_close(struct command_run *run, struct ufm_draft *draft, int rc);

/* Makes the partition with the request's name and terms, unless it exists. */
int ufm_provide(struct command_run *run, struct ufm_draft *draft, uint16_t pkey);
/* Deletes the partition if it has no members, and nobody has given it a name. */
void ufm_abandon(struct command_run *run, struct ufm_draft *draft, uint16_t pkey);
void ufm_add(struct command_run *run, struct ufm_draft *draft, uint16_t pkey,
             const struct partition_member *members, size_t count, bool index0);
void ufm_remove(struct command_run *run, struct ufm_draft *draft, uint16_t pkey,
                const struct partition_member *members, size_t count);

#endif

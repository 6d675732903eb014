/* The list of members as libraft encodes it, with the strings that membership.c describes. */
#ifndef QSM_RAFT_MEMBER_LIST_H
#define QSM_RAFT_MEMBER_LIST_H

#include <raft.h>

/* libraft's decoder trusts its input, and so does membership.c. Whatever comes from another member
 * must pass this first. */
bool member_list_is_valid(const struct raft_buffer *bytes);

#endif

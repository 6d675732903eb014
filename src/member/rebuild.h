/*
 * Whether damage to a member's files can be mended. A damaged database is built again from our own
 * log, and a damaged log is copied from the other members. The caller does the I/O: it keeps the
 * identity, and moves the damaged files into a folder of their own. Nothing is deleted.
 */
#ifndef QSM_MEMBER_REBUILD_H
#define QSM_MEMBER_REBUILD_H

#include "member/member.h"

/* What must outlive the log. */
struct member_identity {
    uint64_t cluster_id; /* Zero until the member has held a log. */
    unsigned format;     /* The newest stored format that its files have had. */
    bool is_alone;       /* Its log is the only one. */
    bool is_removed;
};

/* The folders of damaged files. */
struct set_aside {
    struct error description; /* Of the newest. */
    bool has_everything;      /* The newest has both a log and a database. */
    int count;
};

/* Call after each step. Brings 'identity' up to date, and tells the member about 'set_aside', which
 * it borrows until the next call. */
void rebuild_step(struct member *self, const struct set_aside *set_aside,
                  struct member_identity *identity);

/* Whether to set that damage aside and start again. If not, it adds to 'cause' what the operator
 * must do. */
bool rebuild_can_mend(const struct peers *peers, const struct member_identity *identity,
                      const struct set_aside *set_aside, enum member_damage damage,
                      struct error *cause);

#endif

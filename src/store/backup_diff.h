/* What differs between two states, as an operator cares about it. */
#ifndef QSM_STORE_BACKUP_DIFF_H
#define QSM_STORE_BACKUP_DIFF_H

#include "fabric/fabric.h"

enum backup_topic {
    BACKUP_CABLING,
    BACKUP_LIDS,
    BACKUP_TABLES,
    BACKUP_REGISTRATIONS,
    BACKUP_CONFIGURATION,
};

struct backup_difference {
    enum backup_topic topic;
    enum { BACKUP_ADDED, BACKUP_REMOVED, BACKUP_CHANGED } how;
    char text[256]; /* Plain, and without any key. */
};

typedef void backup_difference_fn(void *ctx, const struct backup_difference *difference);

/* Reports what it takes to get from 'old' to 'new', topic by topic. Who was master, the history
 * and ports' passing states are no differences. */
void backup_diff(const struct fabric *old, const struct fabric *new, backup_difference_fn *report,
                 void *ctx);

const char *backup_topic_name(enum backup_topic topic);

#endif

/* A whole state to look at, from the running node or from a backup, and how to ask for one. */
#ifndef QSM_CTL_VIEW_H
#define QSM_CTL_VIEW_H

#include "ctl/ctl.h"
#include "store/backup.h"

/* Starts zeroed. */
struct view {
    struct backup backup;
    json_t *status;      /* The node's, at the same moment. NULL for a file. */
    struct buffer bytes; /* As a backup file, if it came from the node. */
};

void view_close(struct view *view);

enum view_detail {
    VIEW_WITHOUT_ROUTES, /* Much smaller. */
    VIEW_WHOLE,
};

/* Gets the state from the node. A terminal is shown the progress of a long transfer. */
int view_fetch(const struct ctl *ctl, enum view_detail detail, struct view *view,
               struct error *error);

/* The state without routes, from the file 'backup' or else the node, with the names in the file
 * 'map' if there is one. Returns false once it has reported a failure. */
bool view_open(const struct ctl *ctl, const char *backup, const char *map, struct view *view);

#define VIEW_HELP_BACKUP "  --backup FILE         Read a backup, in place of the running cluster\n"
#define VIEW_HELP_NAMES "  --node-name-map FILE  Name nodes as this file does: GUID \"NAME\"\n"
#define VIEW_HELP_JSON "  --json                Print JSON\n"

struct view_time {
    char text[32];
};

/* A time as people are shown it. */
struct view_time view_time(uint64_t time_s);

#endif

/* What happens around every edit: the preview, the question before access is taken away, and the
 * wait until the fabric has the change. */
#ifndef QSM_CTL_EDIT_H
#define QSM_CTL_EDIT_H

#include "ctl/ctl.h"

/* Sends the command line's request, and shows the outcome. Returns the exit status. */
int ctl_edit(struct ctl *ctl);

/* The same, but leaves it to the caller to print JSON. Returns the result, with "installed" unless
 * it was a dry run, or NULL once it has reported a failure. */
json_t *ctl_commit(struct ctl *ctl);

#endif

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

enum { CTL_FEW_PORTS = 20 }; /* Without --dry-run, only so many are named. */

/* Prints an edit's notes, who gains and loses what, and its warnings. */
void ctl_print_preview(const json_t *result, size_t max_ports, FILE *out);

#endif

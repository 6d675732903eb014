/* The cabling plan as a document: see command/revision.h. */
#ifndef QSM_COMMAND_CABLING_H
#define QSM_COMMAND_CABLING_H

#include "command/command.h"
#include "policy/scan.h"

/* Makes the text the plan in force, and appends it to 'tidy' as CSV. An empty one is no plan. */
int cabling_enact(struct command_run *run, struct source *source, struct buffer *tidy);

#endif

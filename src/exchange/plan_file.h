/* A cabling plan from ibnetdiscover's output, a .topo file, topoconfig.conf or CSV; and as CSV. */
#ifndef QSM_EXCHANGE_PLAN_FILE_H
#define QSM_EXCHANGE_PLAN_FILE_H

#include "base/error.h"
#include "fabric/cable_plan.h"

/* Tells the format from the text, whose name is 'file'. Close 'plan' in any case. */
int plan_file_read(struct cable_plan *plan, const char *file, const struct buffer *text,
                   struct error *error);

/* Reading this gives the same plan. */
void plan_file_write(const struct cable_plan *plan, struct buffer *text);

#endif

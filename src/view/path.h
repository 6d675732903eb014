/* The way between two ports, link by link, with the terms that the administrator would give. */
#ifndef QSM_VIEW_PATH_H
#define QSM_VIEW_PATH_H

#include "base/json.h"
#include "fabric/fabric.h"

/* Its "problem" says why there is no path, or is null. */
json_t *path_describe(const struct fabric *fabric, const struct fabric_port *from, unsigned slid,
                      const struct fabric_port *to, unsigned dlid);

#endif

/*
 * Answers to operators' questions about a model's routes, as JSON that the caller owns.
 * Any thread may call these.
 */
#ifndef QSM_VIEW_ROUTES_H
#define QSM_VIEW_ROUTES_H

#include <jansson.h>

#include "base/error.h"
#include "fabric/fabric.h"

/* A node's GUID and description. It need not be in the fabric. */
json_t *routes_report_node(const struct fabric *fabric, uint64_t guid);

/* Reachability, credit loops and loads: of the wanted tables, or else of the loaded ones. */
json_t *routes_report_check(const struct fabric *fabric, bool loaded);

/* A copy to try a change on: without work, and silent on how it was routed until that changes. */
void routes_begin_trial(struct fabric *trial, const struct fabric *fabric);

/* How the wanted tables differ, and the top load under each. */
json_t *routes_report_change(const struct fabric *before, const struct fabric *after);

/* The change that losing a switch, or the cable at its 'port', would bring, and who is cut off. */
int routes_report_loss(const struct fabric *fabric, uint64_t guid, unsigned port, json_t **report,
                       struct error *error);

#endif

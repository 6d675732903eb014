/*
 * Answers to operators' questions about a model's routes, as JSON that the caller owns.
 * Any thread may call these.
 */
#ifndef QSM_VIEW_ROUTES_H
#define QSM_VIEW_ROUTES_H

#include <jansson.h>

#include "base/error.h"
#include "routing/update.h"

/* A node's GUID and description. It need not be in the fabric. */
json_t *routes_report_node(const struct fabric *fabric, uint64_t guid);

/* Reachability, credit loops and loads: of the wanted tables, or else of the loaded ones. */
json_t *routes_report_check(const struct fabric *fabric, bool loaded);

/*
 * Routes a copy of 'after' to the end, and reports how its tables differ from those of 'before',
 * and the figures of each. 'update' must have a place for a ledger; its 'anew' says that 'after'
 * has already been routed anew.
 */
int routes_report_change(const struct fabric *before, const struct fabric *after,
                         struct routing_update update, json_t **report, struct error *error);

/* The change that losing a switch, or the cable at its 'port', would bring, and who is cut off. */
int routes_report_loss(const struct fabric *fabric, struct routing_ledger **ledger, uint64_t guid,
                       unsigned port, json_t **report, struct error *error);

/* Adds to doctor_suggest()'s list if routing anew would gain much. That takes up to a few seconds.
 */
void routes_examine(json_t *suggestions, const struct fabric *fabric);

#endif

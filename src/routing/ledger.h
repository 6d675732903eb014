/*
 * What the check of one table set found, kept so that the next check need only follow the routes
 * that a change touches. It carries the cabling and a fingerprint of the tables that it is about,
 * so any ledger may be offered to any run. It saves time, and never alters a result.
 */
#ifndef QSM_ROUTING_LEDGER_H
#define QSM_ROUTING_LEDGER_H

#include "routing/audit.h"

/* 'audit' holds the whole of 'tables', and has found no fault. */
struct routing_ledger *routing_ledger_new(const struct route_audit *audit,
                                          const uint8_t *const *tables);

/* May be NULL. */
const struct routing_wiring *routing_ledger_wiring(const struct routing_ledger *ledger);

/* By channel. */
const uint32_t *routing_ledger_loads(const struct routing_ledger *ledger);

/*
 * Does the work of route_audit_survey() on an empty audit, from the input's ledger and old tables.
 * A column that has changed counts as broken even if it delivers, so route_audit_find_ends() must
 * follow, of whose work this does a part. 'turns' may hold some that no route takes any more.
 * Returns false, with nothing done, if the ledger does not fit or saves little.
 */
bool routing_ledger_survey(struct route_audit *audit, const uint8_t *const *tables, bool *broken,
                           uint32_t *ends);

/*
 * Does the work of route_audit_all(), as quickly as the input's ledger allows. Returns a ledger of
 * 'tables'; or NULL, and describes the fault.
 */
struct routing_ledger *routing_ledger_check(struct route_audit *audit, const uint8_t *const *tables,
                                            struct error *error);

#endif

/*
 * Brings a model's wanted tables up to date with its cabling, its LIDs and its operators' choices,
 * and adds the work and the alarms that follow. A master's plan, an operator's edit, a preview and
 * the check of a file all go through here, so they cannot disagree. Any thread may call this.
 */
#ifndef QSM_ROUTING_UPDATE_H
#define QSM_ROUTING_UPDATE_H

#include "base/error.h"
#include "fabric/fabric.h"
#include "routing/routing.h"

struct routing_update {
    uint64_t now_s;
    const char *anew; /* For both, see struct routing_input. */
    bool is_hurried;
    bool is_unhurt; /* The old routes still work, so it can go in stages where it would clear. */
    /* Fail, with -EINVAL, where a choice would otherwise give way and raise an alarm. */
    bool strict_tables, strict_engine;
    uint64_t strict_drain; /* The ID of a drain, or 0. */
    /* If not NULL, where the caller keeps a ledger from one call to the next. It starts as NULL. */
    struct routing_ledger **ledger;
    /* If not NULL, tenant_ports as of a while ago. Tenants that are the same now count as jobs. */
    const struct table *earlier_tenants;

    /* Results. */
    bool unfinished;      /* Call again once the tables are installed. */
    bool pauses_data;     /* Clearing for the new tables would interrupt routes. */
    uint64_t interrupted; /* Routes between hosts that pause, for want of a safe stage. */
};

/* Fails if the switches are not connected. After a failure, 'fabric' is fit only to be closed. */
int routing_update(struct fabric *fabric, struct routing_update *update, struct error *error);

/* Leaves a ledger of the model's tables in the place of the one given, if they pass the check. */
void routing_prepare(const struct fabric *fabric, struct routing_ledger **ledger);

/*
 * 'after' has been routed anew from 'before'. If switches would have to be cleared for that, this
 * takes the new tables back and makes them the goal, which later updates reach stage by stage.
 */
void routing_defer(struct fabric *after, const struct fabric *before);

#endif

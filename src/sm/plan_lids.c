/*
 * Gives every end port its LID. In order of precedence, a port gets:
 *
 *   1. the LID that it is running with, if another manager may have given it and no pin forbids;
 *   2. the LID that the replica has for it;
 *   3. the LID that was found on it, if that is nobody else's;
 *   4. the lowest free one;
 *   5. that of the port which has been away longest, unless it may still be running.
 */
#include <stdlib.h>

#include "fabric/events.h"
#include "fabric/lids.h"
#include "sm/plan.h"

struct lids {
    struct plan *plan;
    unsigned limit; /* The first LID that some switch could not forward. */
    unsigned lmc;
    unsigned next_free[SM_MAX_LMC + 1];                 /* For each size of range. */
    uint8_t in_use[BITS_SIZE(MAD_LID_UNICAST_MAX + 1)]; /* By a port that is running. */
    struct fabric_address *absent;                      /* Longest away first. Made on demand. */
    size_t n_absent, next_absent[SM_MAX_LMC + 1];
};

static unsigned lmc_of(const struct lids *lids, const struct fabric_port *port)
{
    return port->number == 0 ? 0 : lids->lmc;
}

static bool is_valid(const struct lids *lids, unsigned lid, unsigned lmc)
{
    return lid != 0 && lid >> lmc << lmc == lid && lid + (1U << lmc) <= lids->limit;
}

static bool is_free(const struct lids *lids, unsigned lid, unsigned lmc)
{
    return fabric_lids_are_free(&lids->plan->draft, lid, 1U << lmc) && is_valid(lids, lid, lmc);
}

static void give(struct lids *lids, const struct fabric_port *port, unsigned lid)
{
    fabric_put_address(&lids->plan->draft, &(struct fabric_address){
                                               .guid = port->guid,
                                               .node_guid = port->node_guid,
                                               .lid = (uint16_t)lid,
                                               .lmc = (uint8_t)lmc_of(lids, port),
                                               .port = port->number,
                                           });
}

/* Claims the LIDs that a running port has. Returns false if an earlier one has any of them. */
static bool claim(struct lids *lids, const struct fabric_port *port)
{
    unsigned lid = port->info.lid;
    unsigned count = 1U << lmc_of(lids, port);
    bool unique = is_valid(lids, lid, lmc_of(lids, port));
    for (unsigned i = 0; unique && i < count; i++) {
        unique = !bits_get(lids->in_use, lid + i);
    }
    for (unsigned i = 0; unique && i < count; i++) {
        bits_set(lids->in_use, lid + i);
    }
    return unique;
}

static bool is_pinned(const struct lids *lids, const struct fabric_address *address)
{
    return address != NULL && table_get(lids->plan->draft.pins, address->guid) != NULL;
}

/* Whether a pin forbids a running port the LIDs that it has. */
static bool defies_pin(const struct lids *lids, const struct fabric_port *port)
{
    bool defies = is_pinned(lids, fabric_address(&lids->plan->draft, port->guid));
    for (unsigned i = 0; i < 1U << lmc_of(lids, port); i++) {
        defies |= is_pinned(lids, fabric_address_of_lid(&lids->plan->draft, port->info.lid + i));
    }
    return defies;
}

/* Changing the LID of a running port would end its connections, so the record gives way. */
static void adopt_running(struct lids *lids, bool as_recorded)
{
    struct plan *plan = lids->plan;
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        const struct finding *finding = plan_finding(plan, port);
        const struct fabric_address *old = fabric_address(&plan->before, port->guid);
        bool matches = old != NULL && old->lid == port->info.lid;
        if (finding == NULL || !finding->running || matches != as_recorded ||
            (!matches && defies_pin(lids, port)) || !claim(lids, port) || matches) {
            continue;
        }
        for (unsigned j = 0; j < 1U << lmc_of(lids, port); j++) {
            const struct fabric_address *holder =
                fabric_address_of_lid(&plan->draft, port->info.lid + j);
            if (holder != NULL) {
                fabric_remove_address(&plan->draft, holder->guid);
            }
        }
        give(lids, port, port->info.lid);
    }
}

static int by_absence(const void *a, const void *b)
{
    const struct fabric_address *x = a;
    const struct fabric_address *y = b;
    return x->absent_since_s != y->absent_since_s ? order_of(x->absent_since_s, y->absent_since_s)
                                                  : x->lid - y->lid;
}

/* A port that is only out of our reach may be using its LIDs, and a pinned one has them for good.
 */
static bool may_reuse(const struct lids *lids, const struct fabric_address *address)
{
    return address->absent_since_s != 0 && !address->may_be_running && !is_pinned(lids, address);
}

static void list_absent(struct lids *lids)
{
    const struct table *addresses = lids->plan->draft.addresses;
    lids->absent = xcalloc(table_count(addresses), sizeof(*lids->absent));
    TABLE_FOREACH (struct fabric_address, address, addresses) {
        if (may_reuse(lids, address)) {
            lids->absent[lids->n_absent++] = *address;
        }
    }
    qsort(lids->absent, lids->n_absent, sizeof(*lids->absent), by_absence);
}

/* Gives 'port' the range from 'lid' on, if it can be had from all who hold a part of it. */
static bool take_range(struct lids *lids, const struct fabric_port *port, unsigned lid)
{
    struct fabric *draft = &lids->plan->draft;
    unsigned end = lid + (1U << lmc_of(lids, port));
    bool reusable = is_valid(lids, lid, lmc_of(lids, port));
    for (unsigned i = lid; reusable && i < end; i++) {
        const struct fabric_address *holder = fabric_address_of_lid(draft, i);
        reusable = holder == NULL || may_reuse(lids, holder);
    }
    if (!reusable) {
        return false;
    }
    for (unsigned i = lid; i < end; i++) {
        const struct fabric_address *holder = fabric_address_of_lid(draft, i);
        if (holder != NULL) {
            fabric_add_event(draft, lids->plan->now_s, "port", holder->guid,
                             "there are no free LIDs, so port " GUID_FMT " gets LID %u of the "
                             "absent port " GUID_FMT,
                             port->guid, i, holder->guid);
            lids->next_free[0] = MIN(lids->next_free[0], holder->lid); /* Some may be left over. */
            fabric_remove_address(draft, holder->guid);
        }
    }
    give(lids, port, lid);
    return true;
}

static void allocate(struct lids *lids, const struct fabric_port *port)
{
    unsigned lmc = lmc_of(lids, port);
    for (unsigned *lid = &lids->next_free[lmc]; *lid < lids->limit; *lid += 1U << lmc) {
        if (is_free(lids, *lid, lmc)) {
            give(lids, port, *lid);
            return;
        }
    }
    if (lids->absent == NULL) {
        list_absent(lids);
    }
    for (size_t *i = &lids->next_absent[lmc]; *i < lids->n_absent; ++*i) {
        if (take_range(lids, port, (unsigned)lids->absent[*i].lid >> lmc << lmc)) {
            return;
        }
    }
    lids->plan->without_lid++;
}

/* A port whose link we saw go down has left. One that vanished with its switch may only be cut off
 * from us, and would not know that it had lost its registrations, so it keeps them for a while. */
static void track_absence(struct plan *plan, struct fabric_address address)
{
    if (address.absent_since_s == 0) {
        const struct fabric_port *port = fabric_port_at(&plan->before, &address);
        address.absent_since_s = MAX(plan->now_s, 1);
        address.may_be_running =
            port != NULL &&
            (port->number == 0 || fabric_node(&plan->draft, port->peer_guid) == NULL);
        fabric_put_address(&plan->draft, &address);
    } else if (address.may_be_running && plan->forgets_unreachable) {
        address.may_be_running = false;
        fabric_put_address(&plan->draft, &address);
    }
}

/* Records where each known port now is, or that it is away. */
static void track(struct lids *lids)
{
    struct plan *plan = lids->plan;
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        const struct fabric_address *address = fabric_address(&plan->draft, port->guid);
        bool returns = address == NULL || address->absent_since_s != 0;
        /* A port that was out of reach may have lost its registrations, and not know it. */
        if (plan->wake_all || (returns && port->info.state == MAD_PORT_ACTIVE)) {
            table_mark(&plan->to_reregister, port->guid);
        }
        if (address != NULL && address->lmc != lmc_of(lids, port)) {
            fabric_remove_address(&plan->draft, port->guid); /* Its GUID is on another kind now. */
        } else if (address != NULL && (returns || fabric_port_at(&plan->draft, address) == NULL)) {
            give(lids, port, address->lid);
        }
    }
    TABLE_FOREACH (struct fabric_address, address, plan->before.addresses) {
        const struct fabric_address *now = fabric_address(&plan->draft, address->guid);
        if (now != NULL && fabric_port_at(&plan->draft, now) == NULL) {
            track_absence(plan, *now);
        }
    }
}

/* The manager that set up virtual ports may have given them any LID that its port was not using. */
static void drop_stale_records(struct lids *lids)
{
    struct plan *plan = lids->plan;
    struct table *addresses = table_share(plan->draft.addresses);
    TABLE_FOREACH (struct fabric_address, address, addresses) {
        const struct fabric_port *port = fabric_port_at(&plan->draft, address);
        if (address->lid <= fabric_orders(&plan->draft)->virtual_top && !is_pinned(lids, address) &&
            (port == NULL || port->info.lid != address->lid)) {
            fabric_remove_address(&plan->draft, address->guid);
        }
    }
    table_free(addresses);
}

void plan_lids(struct plan *plan)
{
    struct lids *lids = xcalloc(1, sizeof(*lids));
    lids->plan = plan;
    lids->lmc = fabric_subnet(&plan->draft)->lmc;
    lids->limit = fabric_lid_limit(&plan->draft);
    track(lids);
    if (plan->full && !plan->after_degraded) {
        adopt_running(lids, true);
        adopt_running(lids, false);
    }
    if (plan->full && (plan->after_rival || fabric_orders(&plan->before)->virtual_top == 0)) {
        drop_stale_records(lids);
    }
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < plan->n_end_ports; i++) {
            const struct fabric_port *port = plan_end_port(plan, i);
            if (fabric_address(&plan->draft, port->guid) != NULL) {
                continue;
            }
            if (pass == 1) {
                allocate(lids, port);
            } else if (is_free(lids, port->info.lid, lmc_of(lids, port))) {
                give(lids, port, port->info.lid);
            }
        }
    }
    free(lids->absent);
    free(lids);
}

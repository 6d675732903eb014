#include "sm/report.h"

#include "fabric/events.h"

static uint64_t count_events(const struct fabric *fabric)
{
    const struct fabric_orders *orders = table_get(fabric->orders, 0);
    return orders != NULL ? orders->n_events : 0;
}

void report_events(struct master *master)
{
    const struct round *round = &master->round;
    for (uint64_t i = count_events(&round->base) + 1; i <= count_events(&round->draft); i++) {
        const struct fabric_event *event = table_get(round->draft.events, i);
        if (event != NULL && log_allow(&master->log_limit, runtime_now_us(master->io->runtime))) {
            log_info("sm", "%s: %s", event->kind, event->text);
        }
    }
}

void report_plan(struct master *master, const struct plan *plan)
{
    unsigned lmc = fabric_settings(&plan->draft)->lmc;
    if (master->taking_over && plan->lmc >= 0 && (unsigned)plan->lmc != lmc) {
        log_warn("sm", "keeping LMC %u although %d was asked for, since a change would move LIDs",
                 lmc, plan->lmc);
    }
    if (plan->without_lid > 0) {
        master_warn(master, "there are no LIDs left: %zu end ports stay down", plan->without_lid);
    }
}

void report_takeover(struct master *master)
{
    struct fabric *draft = &master->round.draft;
    const struct fabric_master *row = fabric_master(draft);
    fabric_add_event(draft, row->since_s, "master", row->guid,
                     "%s has taken over after a %s, in %" PRIu64 " ms, with %" PRIu64
                     " Gets and %" PRIu64 " Sets",
                     row->name, fabric_succession_name(row->succession),
                     row->takeover_us / US_PER_MS, row->gets, row->sets);
}

#include "sm/report.h"

#include "fabric/alarms.h"
#include "fabric/events.h"
#include "fabric/mentions.h"

#define ALARM_NO_LIDS "no_lids_left"

void report_events(struct master *master)
{
    const struct round *round = &master->round;
    for (uint64_t i = fabric_orders(&round->base)->n_events + 1;
         i <= fabric_orders(&round->draft)->n_events; i++) {
        const struct fabric_event *event = table_get(round->draft.events, i);
        if (event != NULL && log_allow(&master->log_limit, runtime_now_us(master->io->runtime))) {
            log_write(strcmp(event->kind, "alarm") == 0 ? LOG_LEVEL_WARN : LOG_LEVEL_INFO, "sm",
                      "%s: %s", event->kind, mentions_named(&round->draft, event->text).text);
        }
    }
}

void report_plan(struct master *master, const struct plan *plan)
{
    unsigned lmc = fabric_subnet(&plan->draft)->lmc;
    if (master->taking_over && plan->lmc >= 0 && (unsigned)plan->lmc != lmc) {
        log_warn("sm", "keeping LMC %u although %d was asked for, since a change would move LIDs",
                 lmc, plan->lmc);
    }
    if (plan->without_lid > 0) {
        round_alarm(master, ALARM_NO_LIDS, 0, "there are no LIDs left: %zu end ports stay down",
                    plan->without_lid);
    } else if (plan->n_end_ports > 0) {
        fabric_clear_alarm(&master->round.draft, ALARM_NO_LIDS, 0);
    }
}

void report_interregnum(struct fabric *next, uint64_t now_s, const struct sm_interregnum *gap)
{
    struct error meanwhile = {""};
    if (gap == NULL) {
        return;
    }
    if (gap->degraded_master[0] != '\0') {
        error_format(&meanwhile, "; %s took over as degraded master in %" PRIu64 " ms",
                     gap->degraded_master, gap->takeover_ms);
    }
    const struct fabric_event *event = fabric_add_event(
        next, now_s, FABRIC_EVENT_MASTER, 0, "the cluster had no quorum for %.1f s%s",
        (double)gap->length_ms / 1000, meanwhile.text);
    log_warn("sm", "%s", event->text);
}

void report_takeover(struct master *master)
{
    struct fabric *draft = &master->round.draft;
    const struct fabric_master *row = fabric_master(draft);
    fabric_add_event(draft, round_wall_s(master), FABRIC_EVENT_MASTER, row->guid,
                     "%s has taken over after a %s, in %" PRIu64 " ms, with %" PRIu64
                     " Gets and %" PRIu64 " Sets",
                     row->name, fabric_succession_name(row->succession), fabric_takeover_ms(row),
                     row->gets, row->sets);
}

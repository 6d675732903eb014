/* The settings that hold for the whole fabric. */
#include "sm/plan.h"

/* A fabric that is running keeps its prefix and LMC, since changing them would stop every job. */
static void adopt_settings(struct plan *plan)
{
    struct fabric_settings *settings =
        table_put(&plan->draft.settings, 0, row_new(sizeof(*settings)));
    settings->prefix = MAD_DEFAULT_PREFIX;
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        const struct finding *finding = plan_finding(plan, port);
        if (port->number != 0 && finding != NULL && finding->running) {
            settings->prefix =
                port->info.gid_prefix != 0 ? port->info.gid_prefix : settings->prefix;
            settings->lmc = port->info.lmc;
            break;
        }
    }
    if (plan->lmc >= 0) {
        settings->lmc = (uint8_t)plan->lmc;
    }
}

void plan_settings(struct plan *plan)
{
    if (fabric_settings(&plan->draft) == NULL) {
        adopt_settings(plan);
    }
}

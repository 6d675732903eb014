/* The settings that hold for the whole fabric: those that were given, and else what it had. */
#include "sm/plan.h"
#include "sm/tuning.h"

static bool is_running(const struct plan *plan, const struct fabric_port *port)
{
    const struct finding *finding = plan_finding(plan, port);
    return finding != NULL && finding->running;
}

/* A fabric that is running keeps its prefix and LMC, since changing them would stop every job. */
static void adopt_addressing(struct plan *plan, struct fabric_subnet *settings)
{
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        if (port->number != 0 && is_running(plan, port)) {
            settings->found_prefix =
                port->info.gid_prefix != 0 ? port->info.gid_prefix : settings->found_prefix;
            settings->found_lmc = port->info.lmc;
            break;
        }
    }
    if (plan->lmc >= 0) {
        settings->found_lmc = (uint8_t)plan->lmc;
    }
}

/* Tables are folded to fit their link, so the link with the most lanes shows them best. */
static void consider_sample(const struct fabric_port *samples[], const struct fabric_port *port)
{
    const struct fabric_port **best = &samples[fabric_port_kind(port)];
    if (port->info.state == MAD_PORT_ACTIVE && port->info.operational_vls > 1 &&
        tuning_has_map(port) &&
        (port->number != 0 || fabric_node_of(port)->switch_info.enhanced_port0) &&
        (*best == NULL || port->info.operational_vls > (*best)->info.operational_vls)) {
        *best = port;
    }
}

/* Names one port of each kind, whose tables the install then reads for ports that come up later. */
static void adopt_lanes(struct plan *plan)
{
    const struct fabric_port *samples[FABRIC_PORT_KINDS] = {0};
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        const struct fabric_port *peer = fabric_peer(&plan->draft, port);
        if (is_running(plan, port)) {
            consider_sample(samples, port);
            consider_sample(samples, peer != NULL ? peer : port);
        }
    }
    for (uint64_t kind = 0; kind < FABRIC_PORT_KINDS; kind++) {
        if (samples[kind] != NULL) {
            struct fabric_lanes *row = table_put(&plan->draft.lanes, kind, row_new(sizeof(*row)));
            row->kind = kind;
            row->sample_guid = samples[kind]->node_guid;
            row->sample_port = samples[kind]->number;
            row->max_vls = FABRIC_MAX_VLS;
            row->high_limit = samples[kind]->info.vl_high_limit;
        }
    }
}

void plan_settings(struct plan *plan)
{
    const struct fabric_settings *options = fabric_settings(&plan->draft);
    const struct fabric_subnet *old = fabric_subnet(&plan->before);
    bool is_first = old == NULL || !old->planned;
    if (is_first || plan->after_rival) {
        adopt_addressing(plan, fabric_edit_subnet(&plan->draft));
        fabric_edit_subnet(&plan->draft)->planned = true;
        /* Whatever we wrote to ports may have been overwritten. */
        table_clear(&plan->draft.tunings);
        if (options->qos == FABRIC_QOS_AS_FOUND) {
            adopt_lanes(plan);
        }
    }
    if (plan->after_intruder) {
        table_clear(&plan->draft.tunings);
    }
    const struct fabric_subnet *settings = fabric_subnet(&plan->draft);
    uint64_t prefix = options->has_prefix ? options->prefix : settings->found_prefix;
    uint8_t lmc = options->has_lmc ? options->lmc : settings->found_lmc;
    if (prefix != settings->prefix || lmc != settings->lmc) {
        fabric_edit_subnet(&plan->draft)->prefix = prefix;
        fabric_edit_subnet(&plan->draft)->lmc = lmc;
        plan->wake_all |= !is_first; /* Hosts have to register their new addresses. */
    }
}

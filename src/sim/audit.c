/* Finds the islands, and judges their managers, ports and addresses. */
#include "sim/audit.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim/survey.h"

enum { ASK_SENDS = 4 };

static void stop_asking(struct sim_endpoint *endpoint)
{
    if (endpoint->asker != NULL) {
        sim_client_detach(endpoint->asker);
        endpoint->asker = NULL;
        endpoint->port->node->sim->open_questions--;
    }
}

static void heard(void *ctx, const struct mad_packet *packet)
{
    struct sim_endpoint *endpoint = ctx;
    struct mad_smp smp;
    if (mad_parse_smp(packet, &smp) == 0 && mad_smp_status(&smp) == 0 && endpoint->issm != NULL) {
        mad_sm_info_decode(smp.data, &endpoint->manager);
        endpoint->manager_answered = true;
    }
    stop_asking(endpoint);
}

static void ask(struct sim_port *port)
{
    const struct mad_smp smp = {
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
        .class_version = 1,
        .method = UMAD_METHOD_GET,
        .attribute = UMAD_SM_ATTR_SM_INFO,
        .m_key = port->info.m_key,
        .dr_slid = MAD_LID_PERMISSIVE,
        .dr_dlid = MAD_LID_PERMISSIVE,
    };
    uint8_t bytes[MAD_SIZE];
    mad_smp_encode(&smp, bytes);
    const struct mad_packet packet = {.peer.lid = MAD_LID_PERMISSIVE,
                                      .bytes = bytes,
                                      .size = MAD_SIZE,
                                      .timeout_ms = SIM_ASK_US / US_PER_MS / ASK_SENDS};
    port->endpoint->asker = client_attach_own(port, heard, port->endpoint);
    port->node->sim->open_questions++;
    sim_client_send(port->endpoint->asker, &packet, ASK_SENDS - 1);
}

void sim_ask_managers(struct sim *sim)
{
    for (size_t i = 0; i < sim->n_end_ports; i++) {
        struct sim_endpoint *endpoint = sim->end_ports[i]->endpoint;
        stop_asking(endpoint);
        endpoint->manager_answered = false;
        if (endpoint->issm != NULL) {
            ask(endpoint->port);
        }
    }
}

bool sim_asking(const struct sim *sim)
{
    return sim->open_questions > 0;
}

const struct mad_sm_info *sim_manager_info(const struct sim_port *port)
{
    return port->endpoint->manager_answered ? &port->endpoint->manager : NULL;
}

void audit_fault(struct sim_audit *audit, size_t *counter, const char *format, ...)
{
    ++*counter;
    if (audit->reason[0] == '\0') {
        va_list args;
        va_start(args, format);
        vsnprintf(audit->reason, sizeof(audit->reason), format, args);
        va_end(args);
    }
}

static bool has_working_link(const struct sim_port *port)
{
    return sim_link_up(port) && is_manageable(port->node) && is_manageable(port->peer->node);
}

/* An end port stands for a run of ports: all of its switch's, or only itself. */
static const struct sim_port *last_port_of(const struct sim_port *end_port)
{
    return end_port->number == 0 ? end_port + end_port->node->info.n_ports : end_port;
}

/* Gathers the island of 'start', and marks its end ports in 'seen'. */
static void gather(struct sim_port *start, struct island *island, bool *seen)
{
    island->size = 0;
    island->ports[island->size++] = start;
    seen[start->endpoint->index] = true;
    for (size_t i = 0; i < island->size; i++) {
        const struct sim_port *last = last_port_of(island->ports[i]);
        for (const struct sim_port *port = island->ports[i]; port <= last; port++) {
            struct sim_port *far = has_working_link(port) ? end_port_of(port->peer) : NULL;
            if (far != NULL && !seen[far->endpoint->index]) {
                seen[far->endpoint->index] = true;
                island->ports[island->size++] = far;
            }
        }
    }
}

/* Returns the island's master, if it has exactly one. */
static const struct sim_port *check_managers(const struct island *island, struct sim_audit *audit)
{
    const struct sim_port *masters[2] = {NULL};
    size_t count = 0;
    for (size_t i = 0; i < island->size; i++) {
        const struct mad_sm_info *info = sim_manager_info(island->ports[i]);
        audit->managers += island->ports[i]->endpoint->issm != NULL;
        if (info != NULL && info->state == MAD_SM_MASTER) {
            masters[count++ > 0] = island->ports[i];
        }
    }
    audit->masters += count;
    if (count == 0) {
        audit_fault(audit, &audit->islands_without_one_master,
                    "no manager that " PORT_FMT " can reach answers as master",
                    PORT_ARGS(island->ports[0]));
    } else if (count > 1) {
        audit_fault(audit, &audit->islands_without_one_master,
                    PORT_FMT " and " PORT_FMT " are both master", PORT_ARGS(masters[0]),
                    PORT_ARGS(masters[1]));
    }
    return count == 1 ? masters[0] : NULL;
}

static void check_links(const struct sim_port *end_port, struct sim_audit *audit)
{
    for (const struct sim_port *port = end_port; port <= last_port_of(end_port); port++) {
        if (port->number != 0 && !has_working_link(port)) {
            continue;
        }
        if (port->info.state != MAD_PORT_ACTIVE) {
            audit_fault(audit, &audit->inactive_ports, PORT_FMT " is %s, not Active",
                        PORT_ARGS(port), port->info.state == MAD_PORT_ARMED ? "Armed" : "in Init");
        }
        const struct sim_port *peer = port->peer;
        bool is_first_end =
            peer != NULL && (port->node == peer->node ? port->number < peer->number
                                                      : port->node->index < peer->node->index);
        if (is_first_end && (port->info.neighbor_mtu != peer->info.neighbor_mtu ||
                             port->info.operational_vls != peer->info.operational_vls)) {
            audit_fault(audit, &audit->mismatched_links,
                        PORT_FMT " and " PORT_FMT " differ in NeighborMTU or OperationalVLs",
                        PORT_ARGS(port), PORT_ARGS(peer));
        }
    }
}

static void check_lids(const struct island *island, struct sim_audit *audit)
{
    size_t top = 0;
    for (size_t i = 0; i < island->size; i++) {
        top = MAX(top, island->ports[i]->info.lid + (1U << island->ports[i]->info.lmc));
    }
    const struct sim_port **owners = xcalloc(top + 1, sizeof(*owners));
    for (size_t i = 0; i < island->size; i++) {
        const struct sim_port *port = island->ports[i], *other = NULL;
        for (unsigned offset = 0; offset < 1U << port->info.lmc; offset++) {
            const struct sim_port **owner = &owners[port->info.lid + offset];
            other = *owner != NULL ? *owner : other;
            *owner = port;
        }
        if (port->info.lid == 0) {
            audit_fault(audit, &audit->bad_lids, PORT_FMT " has no LID", PORT_ARGS(port));
        } else if (other != NULL) {
            audit_fault(audit, &audit->bad_lids, PORT_FMT " has a LID of " PORT_FMT,
                        PORT_ARGS(port), PORT_ARGS(other));
        }
    }
    free(owners);
}

static void check_service(const struct sim_port *port, const struct sim_port *master,
                          struct sim_audit *audit)
{
    if (!has_lid(master, port->info.sm_lid)) {
        audit_fault(audit, &audit->wrong_sm_lids,
                    PORT_FMT " has MasterSMLID %u, but the master's LID is %u", PORT_ARGS(port),
                    port->info.sm_lid, master->info.lid);
    }
    int index = pkey_match(port, MAD_PKEY_FULL | MAD_PKEY_DEFAULT);
    if (pkey_match(master, port->pkeys[MAX(index, 0)]) < 0) {
        audit_fault(audit, &audit->cut_off_from_sa, PORT_FMT " has no P_Key to query the SA with",
                    PORT_ARGS(port));
    }
    struct sim_host_report host;
    sim_host_report(port, &host);
    if (host.stale > 0) {
        audit_fault(audit, &audit->stale_hosts,
                    "the host on " PORT_FMT " still holds the address of an earlier master",
                    PORT_ARGS(port));
    }
}

static const struct sim_port *judge(const struct sim *sim, const struct island *island,
                                    struct sim_audit *audit)
{
    audit->islands++;
    audit->end_ports += island->size;
    const struct sim_port *master = check_managers(island, audit);
    check_lids(island, audit);
    for (size_t i = 0; i < island->size; i++) {
        check_links(island->ports[i], audit);
        if (master != NULL) {
            check_service(island->ports[i], master, audit);
        }
    }
    audit_routes(sim, island, audit);
    audit_multicast(sim, island, audit);
    return master;
}

static bool has_link(const struct sim_port *end_port)
{
    for (const struct sim_port *port = end_port; port <= last_port_of(end_port); port++) {
        if (sim_link_up(port)) {
            return true;
        }
    }
    return false;
}

void sim_audit(const struct sim *sim, struct sim_audit *audit)
{
    *audit = (struct sim_audit){0};
    struct island island = {.ports = xcalloc(sim->n_end_ports, sizeof(*island.ports))};
    bool *seen = xcalloc(sim->n_end_ports, sizeof(*seen));
    size_t largest = 0, linked = 0;
    for (size_t i = 0; i < sim->n_end_ports; i++) {
        struct sim_port *port = sim->end_ports[i];
        linked += has_link(port);
        if (seen[i] || port->endpoint->issm == NULL) {
            continue;
        }
        gather(port, &island, seen);
        const struct sim_port *master = island.size > 1 ? judge(sim, &island, audit) : NULL;
        if (master != NULL && island.size > largest) {
            audit->master = master;
            largest = island.size;
        }
    }
    free(island.ports);
    free(seen);

    audit->unmanaged_ports = linked - audit->end_ports;
    if (audit->islands == 0) {
        audit_fault(audit, &audit->islands_without_one_master, "no port with a link has a manager");
    }
    const struct sim_port *loop = find_credit_loop(sim);
    if (loop != NULL) {
        audit_fault(audit, &audit->credit_loops, "a credit loop passes " PORT_FMT, PORT_ARGS(loop));
    }
    sim_hosts_report(sim, &audit->hosts);
    audit->ok = audit->reason[0] == '\0';
}

#include "routing/job_steps.h"

#include <endian.h>
#include <stdlib.h>

#include "fabric/inventory.h"
#include "fabric/jobs.h"
#include "fabric/ring_list.h"
#include "fabric/tenants.h"

_Static_assert((int)ROUTING_MAX_REPLACED == FABRIC_MAX_REPLACED, "a row holds a step's changes");

static int find_lid(const void *lid, const void *target)
{
    return *(const uint16_t *)lid - ((const struct routing_target *)target)->lid;
}

/* Returns 0 unless the port is a host that has routes. */
static uint16_t lid_of(const struct routing_view *view, const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_address *address = fabric_address(fabric, guid);
    const struct routing_target *target =
        address != NULL ? bsearch(&address->lid, view->targets, view->input.n_targets,
                                  sizeof(*target), find_lid)
                        : NULL;
    return target != NULL && routing_is_host(target) ? target->lid : 0;
}

static void read_replaced(struct routing_step *step, const struct routing_view *view,
                          const uint8_t *bytes)
{
    for (size_t i = 0; i < FABRIC_MAX_REPLACED; i++, bytes += FABRIC_REPLACED_SIZE) {
        uint64_t guid;
        memcpy(&guid, bytes, sizeof(guid));
        uint32_t s = guid != 0 ? routing_view_find(view, be64toh(guid)) : ROUTING_NO_SWITCH;
        if (s != ROUTING_NO_SWITCH) {
            step->replaced[step->n_replaced++] = (struct routing_exit){s, bytes[sizeof(guid)]};
        }
    }
}

static int by_job(const void *left, const void *right)
{
    const struct routing_step *a = left;
    const struct routing_step *b = right;
    return a->job != b->job ? order_of(a->job, b->job) : a->lid - b->lid;
}

void job_steps_list(struct routing_view *view, const struct fabric *fabric)
{
    size_t count = 0;
    view->input.steps = view->steps = xcalloc(table_count(fabric->job_ports), sizeof(*view->steps));
    TABLE_FOREACH (struct fabric_job_port, port, fabric->job_ports) {
        bool runs = table_get(fabric->jobs, port->job) != NULL;
        struct routing_step step = {
            .job = port->job,
            .lid = lid_of(view, fabric, port->guid),
            .from_lid = runs ? lid_of(view, fabric, port->sender) : 0,
            .is_new = runs ? !port->is_routed : port->job != 0,
        };
        if (step.lid != 0) {
            read_replaced(&step, view, port->replaced);
            view->steps[count++] = step;
        }
    }
    qsort(view->steps, count, sizeof(*view->steps), by_job);
    for (uint64_t i = 0, id = 0, number = 0; i < count; i++) {
        number += i > 0 && view->steps[i].job != id;
        id = view->steps[i].job;
        view->steps[i].job = number;
    }
    view->input.n_steps = count;
}

struct tenant_port {
    const struct fabric_port *port;
    uint16_t tenant;
    struct plain_name host;
};

struct guesser {
    struct routing_view *view;
    const struct fabric *fabric;
    struct table *restless; /* Tenants, by key. */
    uint16_t tenant;        /* The one in hand. */
};

static int by_tenant_and_host(const void *left, const void *right)
{
    const struct tenant_port *a = left;
    const struct tenant_port *b = right;
    int order = a->tenant - b->tenant;
    order = order != 0 ? order : strverscmp(a->host.text, b->host.text);
    return order != 0 ? order : order_of(a->port->guid, b->port->guid);
}

/* Fills 'ports' with those that have routes, of the tenants that have no job. Returns the count. */
static size_t list_tenant_ports(const struct guesser *g, struct tenant_port *ports)
{
    const struct fabric *fabric = g->fabric;
    struct table *announced = NULL;
    size_t count = 0;
    TABLE_FOREACH (struct fabric_job_port, port, fabric->job_ports) {
        if (fabric_job_of(fabric, port->guid) != NULL) {
            table_mark(&announced, tenants_key_of(fabric, port->guid));
        }
    }
    TABLE_FOREACH (struct fabric_tenant_port, row, fabric->tenant_ports) {
        const struct fabric_port *port = fabric_port_of(fabric, row->guid);
        if (port != NULL && table_get(announced, row->pkey) == NULL &&
            lid_of(g->view, fabric, row->guid) != 0) {
            ports[count++] =
                (struct tenant_port){port, row->pkey, inventory_label(fabric, row->guid)};
        }
    }
    table_free(announced);
    qsort(ports, count, sizeof(*ports), by_tenant_and_host);
    return count;
}

static void note_restless(void *ctx, uint64_t guid, const void *old, const void *new)
{
    struct guesser *g = ctx;
    const struct fabric_tenant_port *rows[] = {old, new};
    (void)guid;
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (rows[i] != NULL) {
            table_mark(&g->restless, rows[i]->pkey);
        }
    }
}

static void guess_ring(void *ctx, const uint64_t *ports, size_t count)
{
    struct guesser *g = ctx;
    for (size_t i = 0; i < count; i++) {
        g->view->guesses[g->view->input.n_guesses++] = (struct routing_guess){
            .lid = fabric_address(g->fabric, ports[i])->lid,
            .from_lid = fabric_address(g->fabric, ports[(i + count - 1) % count])->lid,
            .tenant = g->tenant,
            .is_still = table_get(g->restless, g->tenant) == NULL,
        };
    }
}

void job_steps_guess(struct routing_view *view, const struct fabric *fabric,
                     const struct table *earlier)
{
    struct guesser g = {.view = view, .fabric = fabric};
    struct tenant_port *ports = xcalloc(table_count(fabric->tenant_ports), sizeof(*ports));
    size_t count = list_tenant_ports(&g, ports);
    table_diff(earlier, fabric->tenant_ports, note_restless, &g);
    view->input.guesses = view->guesses = xcalloc(count, sizeof(*view->guesses));
    for (size_t i = 0; i < count;) {
        struct ring_list rings = {0};
        g.tenant = ports[i].tenant;
        for (size_t first = 0; i < count && ports[i].tenant == g.tenant; i++) {
            /* Adapters that have no name may all be described alike. */
            if (rings.count > 0 && (inventory_name_of(fabric, ports[i].port->guid) == NULL ||
                                    strcmp(ports[i].host.text, ports[i - 1].host.text) != 0)) {
                first = rings.count;
            }
            ring_list_add(&rings, ports[i].port, first);
        }
        ring_list_each(&rings, guess_ring, &g);
        ring_list_close(&rings);
    }
    table_free(g.restless);
    free(ports);
}

static void write_replaced(uint8_t *bytes, const struct routing_view *view,
                           const struct routing_step *step)
{
    for (size_t i = 0; i < MIN(step->n_replaced, FABRIC_MAX_REPLACED);
         i++, bytes += FABRIC_REPLACED_SIZE) {
        uint64_t guid = htobe64(view->switches[step->replaced[i].from].guid);
        memcpy(bytes, &guid, sizeof(guid));
        bytes[sizeof(guid)] = step->replaced[i].port;
    }
}

void job_steps_record(struct fabric *fabric, const struct routing_view *view,
                      const struct routing_step *steps)
{
    const struct routing_step **by_lid = xcalloc(view->input.table_size, sizeof(*by_lid));
    for (size_t i = 0; i < view->input.n_steps; i++) {
        by_lid[steps[i].lid] = &steps[i];
    }
    struct table *old = table_share(fabric->job_ports);
    TABLE_FOREACH (struct fabric_job_port, port, old) {
        const struct fabric_address *address = fabric_address(fabric, port->guid);
        const struct routing_step *step =
            address != NULL && address->lid < view->input.table_size ? by_lid[address->lid] : NULL;
        bool runs = table_get(fabric->jobs, port->job) != NULL;
        struct fabric_job_port now;
        memset(&now, 0, sizeof(now)); /* Rows are compared with their padding. */
        now.guid = port->guid;
        now.job = runs ? port->job : 0;
        now.sender = runs ? port->sender : 0;
        now.is_routed = step != NULL && step->from_lid != 0;
        if (step != NULL) {
            write_replaced(now.replaced, view, step);
        }
        if (!runs && (step == NULL || step->n_replaced == 0)) {
            table_remove(&fabric->job_ports, port->guid);
        } else if (!bytes_equal(&now, port, sizeof(now))) {
            memcpy(table_edit(&fabric->job_ports, port->guid), &now, sizeof(now));
        }
    }
    table_free(old);
    free(by_lid);
}

#include "fabric/jobs.h"

#include <stdio.h>

void fabric_order_part(struct fabric *fabric, uint8_t part)
{
    struct fabric_orders *orders = fabric_edit_orders(fabric);
    orders->needs_plan = orders->needs_plan == 0 || orders->needs_plan == part ? part : true;
}

const struct fabric_job *fabric_job_named(const struct fabric *fabric, const char *name)
{
    TABLE_FOREACH (struct fabric_job, job, fabric->jobs) {
        if (strcmp(job->name, name) == 0) {
            return job;
        }
    }
    return NULL;
}

const struct fabric_job *fabric_job_of(const struct fabric *fabric, uint64_t port_guid)
{
    const struct fabric_job_port *port = table_get(fabric->job_ports, port_guid);
    return port != NULL ? table_get(fabric->jobs, port->job) : NULL;
}

struct fabric_job *fabric_add_job(struct fabric *fabric, const char *name, uint64_t now_s)
{
    struct fabric_job *job = row_new(sizeof(*job));
    TABLE_FOREACH (struct fabric_job, other, fabric->jobs) {
        job->id = MAX(job->id, other->id);
    }
    /* The ports of a job that has just ended still name it. */
    TABLE_FOREACH (struct fabric_job_port, port, fabric->job_ports) {
        job->id = MAX(job->id, port->job);
    }
    job->id++;
    job->since_s = now_s;
    snprintf(job->name, sizeof(job->name), "%s", name);
    return table_put(&fabric->jobs, job->id, job);
}

size_t fabric_add_ring(struct fabric *fabric, uint64_t job, const uint64_t *ports, size_t count)
{
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        if (fabric_job_of(fabric, ports[i]) != NULL) {
            taken++;
            continue;
        }
        struct fabric_job_port *port = table_obtain(&fabric->job_ports, ports[i], sizeof(*port));
        port->guid = ports[i];
        port->job = job;
        port->sender = ports[(i + count - 1) % count];
        port->is_routed = false;
    }
    struct fabric_job *row = table_edit(&fabric->jobs, job);
    row->n_ports += count;
    row->n_rings++;
    return taken;
}

bool fabric_expire_jobs(struct fabric *fabric, uint64_t now_s)
{
    struct table *old = table_share(fabric->jobs);
    bool any = false;
    TABLE_FOREACH (struct fabric_job, job, old) {
        if (job->until_s != 0 && job->until_s <= now_s) {
            table_remove(&fabric->jobs, job->id);
            any = true;
        }
    }
    table_free(old);
    return any;
}

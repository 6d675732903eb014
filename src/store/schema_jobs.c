/* The stored form of fabric/jobs.h, and of the tables that a rebalancing is on its way to. */
#include "fabric/jobs.h"
#include "store/schema_lists.h"

#define ROW fabric_job
static const struct column job_columns[] = {
    COLUMN(NUMBER, id),      COLUMN(STRING, name),    COLUMN(NUMBER, since_s),
    COLUMN(NUMBER, until_s), COLUMN(NUMBER, n_ports), COLUMN(NUMBER, n_rings),
};
#undef ROW

#define ROW fabric_job_port
static const struct column port_columns[] = {
    COLUMN(GUID, guid),        COLUMN(NUMBER, job),     COLUMN(GUID, sender),
    COLUMN(NUMBER, is_routed), COLUMN(BYTES, replaced),
};
#undef ROW

#define ROW fabric_routes
static const struct column next_columns[] = {
    COLUMN(GUID, guid),   COLUMN(NUMBER, rank), COLUMN(BYTES, lost),
    COLUMN(BYTES, spare), TAIL(TAIL, ports),
};
#undef ROW

static const struct record_kind kinds[] = {
    KIND(289, 2, "jobs", jobs, fabric_job, job_columns, BY_MASTER | BY_OPERATOR | NOT_RESTORED),
    KIND(290, 2, "job_ports", job_ports, fabric_job_port, port_columns, BY_MASTER | BY_OPERATOR),
    KIND(291, 2, "next_routes", next_routes, fabric_routes, next_columns, BY_MASTER | BY_OPERATOR),
};

const struct record_kinds schema_jobs_kinds = {kinds, ARRAY_SIZE(kinds)};

/* What the files of the audit share. */
#ifndef QSM_SIM_SURVEY_H
#define QSM_SIM_SURVEY_H

#include "sim/audit.h"
#include "sim/core.h"

/* The end ports that hold together. Port 0 stands for its switch. */
struct island {
    struct sim_port **ports;
    size_t size;
};

/* Counts a fault, and keeps its description if it is the first. */
void audit_fault(struct sim_audit *audit, size_t *counter, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* audit_routes.c */

void audit_routes(const struct sim *sim, const struct island *island, struct sim_audit *audit);
/* A port by which a credit loop enters a switch, or NULL if there is no loop. */
const struct sim_port *find_credit_loop(const struct sim *sim);

/* multicast.c */

void audit_multicast(const struct sim *sim, const struct island *island, struct sim_audit *audit);

#endif

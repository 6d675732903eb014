/* The model's jobs as the engine's steps, and back. */
#ifndef QSM_ROUTING_JOB_STEPS_H
#define QSM_ROUTING_JOB_STEPS_H

#include "routing/view.h"

/* Gives the view's input a step for each port that is in the fabric, and has or had a job. */
void job_steps_list(struct routing_view *view, const struct fabric *fabric);

/*
 * Gives it a guess for each port of a tenant that has no job: rings through the hosts in the order
 * of their names. A tenant is still if its ports are the same in 'earlier', a table of
 * tenant_ports.
 */
void job_steps_guess(struct routing_view *view, const struct fabric *fabric,
                     const struct table *earlier);

/* Records what the engine has done with them, and forgets the ports that are left with nothing. */
void job_steps_record(struct fabric *fabric, const struct routing_view *view,
                      const struct routing_step *steps);

#endif

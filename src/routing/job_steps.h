/* The model's jobs as the engine's steps, and back. */
#ifndef QSM_ROUTING_JOB_STEPS_H
#define QSM_ROUTING_JOB_STEPS_H

#include "routing/view.h"

/* Gives the view's input a step for each port that is in the fabric, and has or had a job. */
void job_steps_list(struct routing_view *view, const struct fabric *fabric);

/* Records what the engine has done with them, and forgets the ports that are left with nothing. */
void job_steps_record(struct fabric *fabric, const struct routing_view *view,
                      const struct routing_step *steps);

#endif

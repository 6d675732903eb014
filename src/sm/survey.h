/*
 * The reading half of a round: a walk outward from our port that brings the draft up to date.
 *
 * The walk follows recorded links without sending anything, and stops to read only where there is
 * doubt. If a link that it relied on proves wrong, it starts again over what is known by then, so
 * the last walk leaves a sound path to every switch. What no walk reaches has left the fabric,
 * unless it is only mute (mute.h).
 */
#ifndef QSM_SM_SURVEY_H
#define QSM_SM_SURVEY_H

#include "sm/round.h"

/* These say what is in doubt. They may be called before survey_begin(), or during the survey. */
void survey_want_check(struct device *device);
void survey_want_edge(struct device *device, unsigned port, bool deep);
/* Everything about a node of the draft. With 'deep', also what is behind links that stayed up. */
void survey_want_node(struct master *master, uint64_t guid, bool deep);

void survey_begin(struct master *master);

enum survey_state { SURVEY_WAITING, SURVEY_BUSY, SURVEY_DONE, SURVEY_FAILED };

/* Does a bounded amount of work. After SURVEY_BUSY, call again without waiting. */
enum survey_state survey_step(struct master *master);

/* For edge.c. */

/* Sends whatever the device is ready for, and walks on from it. */
void survey_examine(struct device *device);
/* The device itself has failed to answer. */
void survey_lose(struct device *device);

#endif

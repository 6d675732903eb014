/*
 * A member's part in reading the ports' counters (src/counters). One standby polls, or the master
 * if there is none, and sends what it reads to the others. Each member keeps the readings and a
 * history of its own.
 */
#ifndef QSM_MEMBER_POLLING_H
#define QSM_MEMBER_POLLING_H

#include "base/json.h"
#include "base/runtime.h"
#include "mad/mad.h"

struct command_run;
struct member;
struct polling;
struct readings;

/* The last time that cables were judged: see reviews.h. */
struct review {
    struct table *troubles; /* As they were then. */
    uint64_t began_us;
    bool is_running;
};

struct polling *polling_new(struct member *self);
/* Sends nothing more. */
void polling_stop(struct polling *polling);
/* After that, saves the history, and then calls 'closed'. Accepts NULL. */
void polling_close(struct polling *polling, runtime_fn *closed, void *arg);

uint64_t polling_step(struct polling *polling);
void polling_receive(struct polling *polling, const struct mad_packet *packet);
void polling_hear(struct polling *polling, int member, const json_t *head,
                  const struct buffer *rows);

/* The member that polls or is about to, or CLUSTER_NOBODY. */
int polling_member(const struct polling *polling);
json_t *polling_status(const struct polling *polling);
/* The order "read-counters". 'ctx' is the polling. */
int polling_order(void *ctx, struct command_run *run);

const struct readings *polling_readings(const struct polling *polling);
struct review *polling_review(struct polling *polling);
/* Gives a command the readings. */
void polling_prepare(const struct polling *polling, struct command_run *run);

#endif

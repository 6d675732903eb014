/*
 * What a member that is not master does for hosts that still ask it. It answers reads while its
 * replica is fresh, passes writes to the master, and tells the master who has asked.
 */
#ifndef QSM_MEMBER_STANDBY_H
#define QSM_MEMBER_STANDBY_H

#include <jansson.h>

#include "sa/sa.h"

struct command_run;
struct member;

/* Starts zeroed. */
struct standby {
    uint64_t reads_until_us;
    uint64_t stepped_us, awake_us; /* Our last step, and the first after a pause. */
    uint64_t steady_us;   /* Since when we have been answering beside a master that all know of. */
    struct table *strays; /* By port GUID: those that we have reported since 'strays_us'. */
    uint64_t strays_us;
};

void standby_close(struct member *self);

/* Call at every step. Returns the administrator's role if it is not the master's. */
enum sa_role standby_step(struct member *self, bool is_master);

/* The hooks of struct sa_io. 'ctx' is the member. */
void standby_pass_on(void *ctx, const struct mad_packet *write);
void standby_note_request(void *ctx, uint64_t port_guid, uint16_t attribute);

/* On the master. The first is the order "probe-hosts", for which a standby is the witness. */
int standby_order_probe(void *ctx, struct command_run *run);
void standby_hear_write(struct member *self, int member, json_t *message);
void standby_hear_stray(struct member *self, int member, json_t *message);

#endif

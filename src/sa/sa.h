/*
 * The subnet administrator: answers hosts from the committed state, and replicates what they
 * register before it confirms it. It does no I/O, and runs on the loop.
 */
#ifndef QSM_SA_SA_H
#define QSM_SA_SA_H

#include "base/runtime.h"
#include "fabric/replica.h"
#include "sa/refusals.h"

struct sa;

/* Copied by sa_new(); what it points to is borrowed for the administrator's life. */
struct sa_io {
    const struct runtime *runtime;
    const struct replica *replica;
    uint64_t port_guid; /* Ours. */
    uint64_t sa_key;    /* Makes a request trusted. Zero if none is configured. */
    /* The packet lifetime of one link, as a power of two, if lifetimes are to grow with a path's
     * length. Zero gives every path the subnet's. */
    uint8_t link_lifetime;
    void *ctx;
    mad_send_fn *send;
    /* Writes the SMInfo of up to 'room' known managers, ours among them. Returns how many. */
    size_t (*managers)(void *ctx, struct mad_sm_info *infos, size_t room);
    /* In SA_READ_ONLY, and may be NULL. The first takes a write for the master, and the second is
     * told of every request. */
    mad_send_fn *pass_on;
    void (*asked)(void *ctx, uint64_t port_guid, uint16_t attribute);
};

enum sa_role {
    SA_SILENT,    /* Reads wait for another role. Writes are dropped, so that hosts ask again. */
    SA_READ_ONLY, /* Another member is master, and our state is fresh. */
    SA_MASTER,
};

struct sa_counters {
    uint64_t requests, dropped, malformed, refused_joins;
    size_t queued; /* Requests that wait now. A takeover slows down when this grows. */
};

struct sa *sa_new(const struct sa_io *io);
/* Work that is still off the loop frees itself when it returns. */
void sa_free(struct sa *sa);

/* Leaving SA_MASTER forgets every proposal and unanswered request. */
void sa_set_role(struct sa *sa, enum sa_role role);

/* Takes any packet of the SA's class, also the answer to a Report or its time-out. A request waits
 * for sa_step(). */
void sa_receive(struct sa *sa, const struct mad_packet *packet);

/* The port is being sent ClientReregister. The joins that its host then does not repeat will end.
 */
void sa_expect_renewals(struct sa *sa, uint64_t port_guid);

/* Whether a host has registered the row with that key here since then, anew or once more. */
bool sa_was_asked_for(const struct sa *sa, uint64_t id, uint64_t since_us);

/* Tells subscribers of a trap that a device sent. */
void sa_forward_trap(struct sa *sa, const struct mad_notice *notice);

/* Call after every turn of the loop, in every role: a standby counts down leases too. It works for
 * a few milliseconds at most. Returns when to call at the latest, or NEVER. */
uint64_t sa_step(struct sa *sa);

struct sa_counters sa_counters(const struct sa *sa);

/* The IPoIB groups that hosts keep being refused. Returns how many it has written. */
size_t sa_refused_groups(struct sa *sa, struct sa_refused_group groups[SA_MAX_REFUSED_GROUPS]);

#endif

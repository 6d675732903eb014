/*
 * A member that was given no port follows the link. While its port has none, it looks for another
 * that leads to its own fabric, and starts again on that.
 */
#ifndef QSM_DAEMON_PORT_CHOICE_H
#define QSM_DAEMON_PORT_CHOICE_H

#include "base/runtime.h"
#include "member/member.h"
#include "transport/adapter.h"
#include "transport/port.h"

/* Starts zeroed. */
struct port_choice {
    struct port_options given;
    uint64_t look_us; /* When to look, or zero while there is no need. */
    bool has_begun, is_looking, has_looked;
    struct adapter_links links;
    struct adapter_port next; /* The port to move to. Its GUID is zero while there is none. */
};

/* Returns the port to open: the one that was moved to, or else as 'given', which is borrowed. */
struct port_options port_choice_start(struct port_choice *choice, const struct port_options *given);

/* Returns when to call again, or NEVER. 'guid' is that of the port in use. */
uint64_t port_choice_step(struct port_choice *choice, const struct runtime *runtime,
                          const struct member *member, uint64_t guid);

/* Tells the process that replaces this one of 'next'. No other thread may be running. */
void port_choice_pass_on(const struct port_choice *choice);

#endif

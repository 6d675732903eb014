/* What systemd is told: readiness, signs of life, and log levels. Without systemd, nothing. */
#ifndef QSM_DAEMON_SERVICE_H
#define QSM_DAEMON_SERVICE_H

#include <stdint.h>

/* Starts zeroed. */
struct service {
    uint64_t watchdog_us; /* Zero if there is no watchdog. */
    uint64_t due_us;
};

/* If standard error is the journal, gives it each line's priority in place of the time. */
void service_adapt_log(void);

void service_ready(struct service *service);

/* Tells the watchdog that the loop turns. Returns when to call at the latest, or NEVER. */
uint64_t service_step(struct service *service, uint64_t now_us);

#endif

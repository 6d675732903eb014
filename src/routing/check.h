/* Checks any set of forwarding tables, whoever made it. Any thread may call this. */
#ifndef QSM_ROUTING_CHECK_H
#define QSM_ROUTING_CHECK_H

#include "routing/routing.h"

/* A load counts the pairs of a host and a host's LID whose route leaves a switch by a cable. */
struct routing_loads {
    uint32_t **by_port; /* [switch][port]. */
    size_t n_switches;
    uint32_t max;
    unsigned longest;   /* The switches on the longest route between hosts. */
    size_t broken_lids; /* Some switch does not reach them. Their routes count for nothing else. */
    bool credit_loop;
    struct routing_ledger *ledger; /* If the tables pass. The caller may take it. */
};

/*
 * 'tables' has table_size entries for each switch; the input's ledger only saves time.
 * Returns 0 if every LID of every target is reached from every switch, and the routes between hosts
 * form no credit loop. Else -EINVAL names one fault. Either way 'loads' is filled, and must be
 * closed.
 */
int routing_check(const struct routing_input *input, const uint8_t *const *tables,
                  struct routing_loads *loads, struct error *error);
void routing_loads_close(struct routing_loads *loads);

/* The mean share of its link that a host gets. See routing/bandwidth.h. */
struct routing_bandwidth {
    double pairs, rings;
};

struct routing_bandwidth routing_check_bandwidth(const struct routing_input *input,
                                                 const uint8_t *const *tables);

#endif

/* Chooses the cheapest routes within an order, one column at a time, by the load already placed. */
#ifndef QSM_ROUTING_BALANCE_H
#define QSM_ROUTING_BALANCE_H

#include "routing/order.h"
#include "routing/prices.h"
#include "routing/route_set.h"

struct balancer;

/* Borrows 'routes' and 'order'. 'loads' are those of the columns that will stay, or NULL. */
struct balancer *balancer_new(struct route_set *routes, const struct switch_order *order,
                              const uint32_t *loads);
void balancer_free(struct balancer *balancer);

struct channel_prices *balancer_prices(struct balancer *balancer);

/* Adds the load of those routes to 'destination' that work and obey the order. */
void balancer_count(struct balancer *balancer, const struct destination *destination);

/*
 * Routes to 'destination' from every switch that has no such route, and adds the load. Returns
 * false if the order has no way from some host.
 */
bool balancer_complete(struct balancer *balancer, const struct destination *destination);

/* Counts the complete columns of 'count' LIDs on one switch as kin, or with 'sign' -1 no longer. */
void balancer_count_kin(struct balancer *balancer, const struct destination *hosts, size_t count,
                        int sign);

/* Takes back a complete column's load, if it uses a channel whose load over speed is above 'limit'.
 */
bool balancer_lift(struct balancer *balancer, const struct destination *destination, double limit);

struct refinement {
    double goal;       /* Stop once no load over speed is higher. */
    double only_above; /* Skip columns that stay under this share of the highest load. */
    double floor;      /* Or under this load. */
    double loyalty;    /* Keep an entry unless it costs this many times as much as the best. */
    unsigned passes;   /* Limits of effort: passes over all hosts, and columns routed in them. */
    size_t columns;
    const bool *chosen; /* By host LID: the only columns that may move. NULL for all. */
    size_t first, end;  /* Likewise, as a range of host_lids, unless 'end' is 0. */
};

/* Routes the hosts' columns anew, one by one, and keeps each result that evens the loads. Returns
 * the number of columns that it routed. */
size_t balancer_refine(struct balancer *balancer, struct refinement how);

/* Finds the highest load over speed, which also sets the price of a hop from now on. */
double balancer_measure(struct balancer *balancer);

#endif

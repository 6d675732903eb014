/* For the readers of cabling plans: the words that their formats share, and the plan so far. */
#ifndef QSM_EXCHANGE_PLAN_DRAFT_H
#define QSM_EXCHANGE_PLAN_DRAFT_H

#include "base/lines.h"
#include "fabric/cable_plan.h"

/* Starts zeroed but for 'plan', and what 'lines' needs. */
struct plan_draft {
    struct cable_plan *plan;
    struct lines lines;
    size_t devices_capacity, cables_capacity;
    struct table *by_guid, *by_name, *by_port;
};

struct draft_end {
    struct planned_device device;
    unsigned port;
};

/* Each of these returns 0, or what lines_fail() does. */

/* 'device' is a name or a GUID. 'port' is a label such as 7, P7, Port 7, 4/1 or mlx5_0/P1. */
int plan_draft_read_end(struct plan_draft *draft, const char *device, const char *port,
                        struct draft_end *end);
/* A link's speed, such as 200, 200G, HDR or 4xHDR. */
int plan_draft_read_speed(struct plan_draft *draft, const char *text, uint32_t *mbps);
/* A cable may be given again, as from its other end. */
int plan_draft_add(struct plan_draft *draft, const struct draft_end ends[2], uint32_t mbps);

/* In plan_csv.c. Also reads topoconfig.conf. */
int plan_csv_read(struct plan_draft *draft);

void plan_draft_close(struct plan_draft *draft);

#endif

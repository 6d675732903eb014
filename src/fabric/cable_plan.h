/*
 * Rows of the replicated state (fabric/fabric.h): how the fabric should be cabled.
 *
 * The plan's text is a document with revisions (fabric/policy.h). Beside it lies this form, so that
 * neither the doctor nor the master parses text.
 */
#ifndef QSM_FABRIC_CABLE_PLAN_H
#define QSM_FABRIC_CABLE_PLAN_H

#include "fabric/fabric.h"

/* It has a GUID, a name or both. The name may stand for all the adapters of a host. */
struct planned_device {
    uint64_t guid; /* Of a node, or of an adapter's port. */
    char name[MAD_SMP_DATA_SIZE + 1];
};

struct planned_cable {
    uint32_t devices[2];
    uint8_t ports[2];
    uint32_t mbps; /* Zero if the plan does not say. */
};

/* Starts zeroed, and owns both lists. */
struct cable_plan {
    struct planned_device *devices;
    struct planned_cable *cables;
    size_t n_devices, n_cables;
    bool is_partial; /* It says nothing of other ports. Never stored. */
};

/* While there is this row, with key 0, cables that are not in the plan stay out of service. */
struct fabric_cabling_enforced {
    uint64_t id;
};

/* A cable that is left in Init for that reason. It is no link of the model, and its far end may be
 * no node. Keyed by fabric_port_key(); one between two switches has a row for each end. */
struct fabric_held_cable {
    uint64_t id;
    uint64_t node_guid, peer_guid, peer_port_guid;
    uint8_t port, peer_port, peer_type, peer_n_ports;
    char peer_description[MAD_SMP_DATA_SIZE + 1];
};

/* A plan without cables stands for none, in both directions. */
void cable_plan_store(const struct cable_plan *plan, struct fabric *fabric);
struct cable_plan cable_plan_load(const struct fabric *fabric);
void cable_plan_close(struct cable_plan *plan);

bool cable_plan_holds(const struct fabric *fabric, uint64_t node_guid, unsigned number);

/* Makes links of the held cables, so that 'fabric' shows all that is plugged in. */
void cable_plan_show_held(struct fabric *fabric);

#endif

/*
 * Rows of the replicated state (fabric/fabric.h): tenants, and the services that they share.
 *
 * A tenant is a partition that is stored by port, beside the partition policy, so a change costs
 * only the rows of its ports, and no port can have two tenants. policy/tenants.h joins the two.
 */
#ifndef QSM_FABRIC_TENANTS_H
#define QSM_FABRIC_TENANTS_H

#include "fabric/fabric.h"

/* Keyed by 'pkey', which has no membership bit. The rest is for its IPoIB group. */
struct fabric_tenant {
    uint64_t pkey;
    uint32_t n_ports;
    uint8_t mtu, rate, sl;
    char name[FABRIC_NAME_SIZE];
};

/* Keyed by the port's GUID. */
struct fabric_tenant_port {
    uint64_t guid;
    uint16_t pkey;
};

/* A port that every tenant reaches, through the default partition. Keyed by its GUID. */
struct fabric_shared_port {
    uint64_t guid;
};

/* One row, with key 0. Keys are given in turn, so that one is used again as late as can be. */
struct fabric_tenancy {
    uint64_t id;
    uint16_t last_pkey;
};

/* The key of the port's tenant, or zero. */
static inline uint16_t tenants_key_of(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_tenant_port *row = table_get(fabric->tenant_ports, guid);
    return row != NULL ? row->pkey : 0;
}

/* The port's tenant, or NULL. */
static inline const struct fabric_tenant *tenants_of(const struct fabric *fabric, uint64_t guid)
{
    return table_get(fabric->tenants, tenants_key_of(fabric, guid));
}

static inline bool tenants_is_service(const struct fabric *fabric, uint64_t guid)
{
    return table_get(fabric->shared_ports, guid) != NULL;
}

#endif

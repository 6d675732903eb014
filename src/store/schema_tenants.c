/* The stored form of fabric/inventory.h, removals.h and tenants.h. */
#include "fabric/inventory.h"
#include "fabric/removals.h"
#include "fabric/tenants.h"
#include "store/schema_lists.h"

#define ROW fabric_named_port
static const struct column named_port_columns[] = {COLUMN(GUID, guid), COLUMN(STRING, name),
                                                   COLUMN(NUMBER, source)};
#undef ROW

#define ROW fabric_name
static const struct column name_columns[] = {COLUMN(GUID, id), COLUMN(STRING, name),
                                             TAIL(TAIL, ports)};
#undef ROW

#define ROW fabric_tenant
static const struct column tenant_columns[] = {
    COLUMN(NUMBER, pkey), COLUMN(STRING, name), COLUMN(NUMBER, n_ports),
    COLUMN(NUMBER, mtu),  COLUMN(NUMBER, rate), COLUMN(NUMBER, sl),
};
#undef ROW

#define ROW fabric_tenant_port
static const struct column port_columns[] = {COLUMN(GUID, guid), COLUMN(NUMBER, pkey)};
#undef ROW

#define ROW fabric_shared_port
static const struct column shared_columns[] = {COLUMN(GUID, guid)};
#undef ROW

#define ROW fabric_tenancy
static const struct column tenancy_columns[] = {COLUMN(NUMBER, id), COLUMN(NUMBER, last_pkey)};
#undef ROW

#define ROW fabric_unplanned_port
static const struct column unplanned_columns[] = {COLUMN(GUID, guid)};
#undef ROW

#define ROW fabric_removal
static const struct column removal_columns[] = {COLUMN(GUID, guid), TAIL(TAIL_KEYS, keys)};
#undef ROW

static const struct record_kind kinds[] = {
    KIND(321, 2, "named_ports", named_ports, fabric_named_port, named_port_columns,
         BY_MASTER | BY_OPERATOR | NEEDS_NO_PLAN),
    KIND(322, 2, "names", names, fabric_name, name_columns,
         BY_MASTER | BY_OPERATOR | NEEDS_NO_PLAN),
    KIND(323, 2, "tenants", tenants, fabric_tenant, tenant_columns, BY_OPERATOR | IS_CONFIGURATION),
    KIND(324, 2, "tenant_ports", tenant_ports, fabric_tenant_port, port_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(325, 2, "shared_ports", shared_ports, fabric_shared_port, shared_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(326, 2, "tenancy", tenancy, fabric_tenancy, tenancy_columns, BY_OPERATOR | NEEDS_NO_PLAN),
    KIND(327, 2, "unplanned_ports", unplanned_ports, fabric_unplanned_port, unplanned_columns,
         BY_MASTER | BY_OPERATOR),
    KIND(328, 2, "removals", removals, fabric_removal, removal_columns, BY_MASTER | NOT_RESTORED),
};

const struct record_kinds schema_tenants_kinds = {kinds, ARRAY_SIZE(kinds)};

/* The stored form of fabric/access.h and fabric/cloud.h. */
#include "fabric/access.h"
#include "fabric/cloud.h"
#include "store/schema_lists.h"

#define ROW fabric_token
static const struct column token_columns[] = {
    COLUMN(GUID, id),        COLUMN(STRING, name),         COLUMN(STRING, role),
    COLUMN(NUMBER, since_s), COLUMN(NUMBER, until_s),      COLUMN(NUMBER, takes_certificate),
    COLUMN(BYTES, hash),     COLUMN(NUMBER, is_suspended),
};
#undef ROW

#define ROW fabric_audit_entry
static const struct column entry_columns[] = {COLUMN(NUMBER, number), COLUMN(NUMBER, time_s),
                                              TAIL(TAIL, text)};
#undef ROW

#define ROW fabric_audit_count
static const struct column count_columns[] = {COLUMN(NUMBER, id), COLUMN(NUMBER, n_entries)};
#undef ROW

#define ROW fabric_passing_partition
static const struct column passing_columns[] = {COLUMN(NUMBER, pkey)};
#undef ROW

#define ROW fabric_neutron_network
static const struct column network_columns[] = {
    COLUMN(GUID, id), COLUMN(STRING, uuid), COLUMN(NUMBER, pkey), COLUMN(NUMBER, is_superseded)};
#undef ROW

#define ROW fabric_neutron_port
static const struct column port_columns[] = {COLUMN(GUID, id), COLUMN(STRING, uuid),
                                             COLUMN(GUID, guid), COLUMN(NUMBER, pkey)};
#undef ROW

enum { RECORDED = BY_OPERATOR | NEEDS_NO_PLAN };

static const struct record_kind kinds[] = {
    KIND(417, 2, "tokens", tokens, fabric_token, token_columns, RECORDED | IS_CONFIGURATION),
    KIND(418, 2, "audit", audit, fabric_audit_entry, entry_columns, RECORDED),
    KIND(419, 2, "audit_count", audit_count, fabric_audit_count, count_columns, RECORDED),
    KIND(420, 2, "passing_partitions", passing_partitions, fabric_passing_partition,
         passing_columns, RECORDED),
    KIND(421, 2, "neutron_networks", neutron_networks, fabric_neutron_network, network_columns,
         RECORDED),
    KIND(422, 2, "neutron_ports", neutron_ports, fabric_neutron_port, port_columns, RECORDED),
};

const struct record_kinds schema_access_kinds = {kinds, ARRAY_SIZE(kinds)};

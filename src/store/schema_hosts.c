/* The stored form of fabric/hosts.h. */
#include "fabric/hosts.h"
#include "store/schema_lists.h"

#define ROW fabric_host
static const struct column host_columns[] = {COLUMN(GUID, guid), COLUMN(NUMBER, follows)};
#undef ROW

#define ROW fabric_reregistration
static const struct column reregistration_columns[] = {COLUMN(GUID, guid)};
#undef ROW

static const struct record_kind kinds[] = {
    KIND(225, 2, "hosts", hosts, fabric_host, host_columns, BY_MASTER | NOT_RESTORED),
    KIND(226, 2, "reregistrations", reregistrations, fabric_reregistration, reregistration_columns,
         BY_MASTER | NOT_RESTORED),
};

const struct record_kinds schema_hosts_kinds = {kinds, ARRAY_SIZE(kinds)};

/* The stored form of fabric/guard.h. */
#include "fabric/guard.h"
#include "store/schema_lists.h"

#define ROW fabric_guard
static const struct column guard_columns[] = {
    COLUMN(NUMBER, id),       COLUMN(GUID, heir_guid),    COLUMN(BYTES, seed),
    COLUMN(NUMBER, lease_s),  COLUMN(NUMBER, protection), COLUMN(NUMBER, choice),
    COLUMN(NUMBER, isolates), COLUMN(NUMBER, gives_keys),
};
#undef ROW

#define ROW fabric_port_m_key
static const struct column port_m_key_columns[] = {
    COLUMN(GUID, guid), COLUMN(GUID, m_key), COLUMN(GUID, old_m_key), COLUMN(NUMBER, is_ignored)};
#undef ROW

#define ROW fabric_allowed_manager
static const struct column allowed_columns[] = {COLUMN(GUID, guid), COLUMN(NUMBER, is_permanent),
                                                COLUMN(NUMBER, until_stopped),
                                                COLUMN(NUMBER, has_keys)};
#undef ROW

#define ROW fabric_neighbour
static const struct column neighbour_columns[] = {COLUMN(GUID, id), COLUMN(GUID, guid)};
#undef ROW

enum { BY_BOTH = BY_MASTER | BY_OPERATOR };

static const struct record_kind kinds[] = {
    KIND(129, 2, "guard", guard, fabric_guard, guard_columns, BY_BOTH | IS_CONFIGURATION),
    KIND(130, 2, "port_m_keys", port_m_keys, fabric_port_m_key, port_m_key_columns, BY_BOTH),
    KIND(131, 2, "allowed_managers", allowed_managers, fabric_allowed_manager, allowed_columns,
         BY_BOTH | IS_CONFIGURATION),
    KIND(132, 2, "neighbours", neighbours, fabric_neighbour, neighbour_columns, BY_BOTH),
};

const struct record_kinds schema_guard_kinds = {kinds, ARRAY_SIZE(kinds)};

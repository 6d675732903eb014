/* The stored form of fabric/drains.h. */
#include "store/schema_lists.h"

#define ROW fabric_engine_choice
static const struct column engine_columns[] = {
    COLUMN(NUMBER, id),
    COLUMN(NUMBER, engine),
};
#undef ROW

#define ROW fabric_root
static const struct column root_columns[] = {
    COLUMN(GUID, guid),
};
#undef ROW

#define ROW fabric_drain
static const struct column drain_columns[] = {
    COLUMN(GUID, id),     COLUMN(GUID, guid),      COLUMN(NUMBER, port),
    COLUMN(NUMBER, turn), COLUMN(NUMBER, since_s), COLUMN(NUMBER, in_use),
};
#undef ROW

#define ROW fabric_loaded_table
static const struct column loaded_columns[] = {
    COLUMN(GUID, guid),
    TAIL(TAIL, ports),
};
#undef ROW

static const struct record_kind kinds[] = {
    KIND(65, 1, "routing_engine", engine, fabric_engine_choice, engine_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(66, 1, "root_switches", roots, fabric_root, root_columns, BY_OPERATOR | IS_CONFIGURATION),
    KIND(67, 1, "drains", drains, fabric_drain, drain_columns,
         BY_MASTER | BY_OPERATOR | IS_CONFIGURATION),
    KIND(68, 1, "loaded_routes", loaded_routes, fabric_loaded_table, loaded_columns,
         BY_OPERATOR | IS_CONFIGURATION),
};

const struct record_kinds schema_routes_kinds = {kinds, ARRAY_SIZE(kinds)};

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
    KIND(65, "routing_engine", engine, sizeof(struct fabric_engine_choice), 1, engine_columns),
    KIND(66, "root_switches", roots, sizeof(struct fabric_root), 1, root_columns),
    KIND(67, "drains", drains, sizeof(struct fabric_drain), 1, drain_columns),
    KIND(68, "loaded_routes", loaded_routes, offsetof(struct fabric_loaded_table, ports), 1,
         loaded_columns),
};

const struct record_kinds schema_routes_kinds = {kinds, ARRAY_SIZE(kinds)};

/* The stored form of fabric/upkeep.h. */
#include "store/schema_lists.h"

#define ROW fabric_upkeep
static const struct column upkeep_columns[] = {
    COLUMN(NUMBER, id),
    COLUMN(NUMBER, backup_s),
    COLUMN(NUMBER, restored_s),
    COLUMN(NUMBER, format),
    COLUMN_AS("forgettings", NUMBER, n_link_clears),
};
#undef ROW

#define ROW fabric_lost_link
static const struct column lost_link_columns[] = {
    COLUMN(GUID, id),        COLUMN(GUID, node_guid),   COLUMN(NUMBER, port),
    COLUMN(GUID, peer_guid), COLUMN(NUMBER, peer_port),
};
#undef ROW

#define ROW fabric_lost_node
static const struct column lost_node_columns[] = {COLUMN(GUID, guid), COLUMN(STRING, description)};
#undef ROW

static const struct record_kind kinds[] = {
    KIND(97, 1, "upkeep", upkeep, fabric_upkeep, upkeep_columns, BY_OPERATOR | NEEDS_NO_PLAN),
    KIND(98, 1, "lost_links", lost_links, fabric_lost_link, lost_link_columns,
         BY_MASTER | BY_OPERATOR | NEEDS_NO_PLAN),
    KIND(99, 1, "lost_nodes", lost_nodes, fabric_lost_node, lost_node_columns,
         BY_MASTER | NEEDS_NO_PLAN),
};

const struct record_kinds schema_upkeep_kinds = {kinds, ARRAY_SIZE(kinds)};

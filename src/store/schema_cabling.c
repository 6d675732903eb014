/* The stored form of fabric/cable_plan.h. */
#include "fabric/blob.h"
#include "fabric/cable_plan.h"
#include "store/schema_lists.h"

#define ROW fabric_chunk
static const struct column plan_columns[] = {COLUMN(GUID, id), TAIL(TAIL, bytes)};
#undef ROW

#define ROW fabric_cabling_enforced
static const struct column enforced_columns[] = {COLUMN(NUMBER, id)};
#undef ROW

#define ROW fabric_held_cable
static const struct column held_columns[] = {
    COLUMN(GUID, id),          COLUMN(GUID, node_guid),      COLUMN(NUMBER, port),
    COLUMN(GUID, peer_guid),   COLUMN(NUMBER, peer_port),    COLUMN(GUID, peer_port_guid),
    COLUMN(NUMBER, peer_type), COLUMN(NUMBER, peer_n_ports), COLUMN(STRING, peer_description),
};
#undef ROW

static const struct record_kind kinds[] = {
    KIND(481, 2, "cable_plan", cable_plan, fabric_chunk, plan_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(482, 2, "cabling_enforced", cabling_enforced, fabric_cabling_enforced, enforced_columns,
         BY_OPERATOR | IS_CONFIGURATION),
    KIND(483, 2, "held_cables", held_cables, fabric_held_cable, held_columns,
         BY_MASTER | NOT_RESTORED),
};

const struct record_kinds schema_cabling_kinds = {kinds, ARRAY_SIZE(kinds)};

/* The stored form of fabric/verdicts.h. */
#include "fabric/verdicts.h"
#include "store/schema_lists.h"

#define ROW fabric_verdict
static const struct column verdict_columns[] = {
    COLUMN(GUID, id),
    COLUMN_AS("guid", GUID, cable.guid),
    COLUMN_AS("port", NUMBER, cable.port),
    COLUMN_AS("peer_guid", GUID, cable.peer_guid),
    COLUMN_AS("peer_port", NUMBER, cable.peer_port),
    COLUMN(NUMBER, since_s),
    COLUMN(NUMBER, cleared_s),
    COLUMN(NUMBER, errors),
    COLUMN(NUMBER, drops),
    COLUMN(NUMBER, took_a_day),
    COLUMN_AS("outcome", NUMBER, action),
    COLUMN(NUMBER, times),
};
#undef ROW

static const struct record_kind kinds[] = {
    KIND(449, 2, "verdicts", verdicts, fabric_verdict, verdict_columns,
         BY_OPERATOR | NEEDS_NO_PLAN),
};

const struct record_kinds schema_verdicts_kinds = {kinds, ARRAY_SIZE(kinds)};

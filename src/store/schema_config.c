/* The stored form of fabric/config.h. */
#include "store/schema_lists.h"

#define ROW fabric_settings
static const struct column settings_columns[] = {
    COLUMN(NUMBER, id),           COLUMN(GUID, prefix),     COLUMN(NUMBER, lmc),
    COLUMN(NUMBER, has_priority), COLUMN(NUMBER, priority), COLUMN(NUMBER, partitioned),
    COLUMN(STRING, routing),
};
#undef ROW

#define ROW fabric_hold
static const struct column hold_columns[] = {
    COLUMN(NUMBER, id),
    COLUMN(STRING, reason),
};
#undef ROW

static const struct record_kind kinds[] = {
    KIND(33, "settings", settings, sizeof(struct fabric_settings), 1, settings_columns),
    KIND(34, "key_hold", config.hold, sizeof(struct fabric_hold), 1, hold_columns),
};

const struct record_kinds schema_config_kinds = {kinds, ARRAY_SIZE(kinds)};

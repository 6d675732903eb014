#include "store/schema.h"

#include <errno.h>
#include <inttypes.h>

#include "store/schema_lists.h"

/* Each is in the file of its name. */
extern const struct record_kinds schema_core_kinds;
extern const struct record_kinds schema_policy_kinds;
extern const struct record_kinds schema_routes_kinds;
extern const struct record_kinds schema_upkeep_kinds;
extern const struct record_kinds schema_guard_kinds;
extern const struct record_kinds schema_survey_kinds;
extern const struct record_kinds schema_hosts_kinds;
extern const struct record_kinds schema_jobs_kinds;
extern const struct record_kinds schema_tenants_kinds;
extern const struct record_kinds schema_access_kinds;
extern const struct record_kinds schema_cabling_kinds;
extern const struct record_kinds schema_verdicts_kinds;

static const struct record_kinds *const groups[] = {
    &schema_core_kinds,     /* From 1. */
    &schema_policy_kinds,   /* From 33. */
    &schema_routes_kinds,   /* From 65. */
    &schema_upkeep_kinds,   /* From 97. */
    &schema_guard_kinds,    /* From 129. */
    &schema_survey_kinds,   /* From 193. */
    &schema_hosts_kinds,    /* From 225. */
    &schema_jobs_kinds,     /* From 289. */
    &schema_tenants_kinds,  /* From 321. */
    &schema_access_kinds,   /* From 417. */
    &schema_verdicts_kinds, /* From 449. */
    &schema_cabling_kinds,  /* From 481. */
};

/* Returns ARRAY_SIZE(groups) if none has that kind. */
static size_t group_of(uint64_t id)
{
    size_t at = 0;
    while (at < ARRAY_SIZE(groups) && id - groups[at]->kinds[0].id >= groups[at]->count) {
        at++;
    }
    return at;
}

const struct record_kind *schema_kind(uint64_t id)
{
    size_t at = group_of(id);
    return at < ARRAY_SIZE(groups) ? &groups[at]->kinds[id - groups[at]->kinds[0].id] : NULL;
}

const struct record_kind *schema_next(const struct record_kind *kind)
{
    if (kind == NULL) {
        return groups[0]->kinds;
    }
    size_t at = group_of(kind->id);
    if (group_of(kind->id + 1) == at) {
        return kind + 1;
    }
    return at + 1 < ARRAY_SIZE(groups) ? groups[at + 1]->kinds : NULL;
}

size_t schema_n_columns(const struct record_kind *kind, unsigned format)
{
    size_t count = kind->n_columns;
    while (kind->columns[count - 1].since > format) {
        count--;
    }
    return count;
}

struct table **schema_table(const struct fabric *fabric, const struct record_kind *kind)
{
    return (struct table **)((const char *)fabric + kind->table);
}

unsigned schema_format(const struct fabric *fabric)
{
    return MIN(fabric_format(fabric), (unsigned)STORE_FORMAT);
}

bool schema_edit_needs_plan(const struct fabric *old, const struct fabric *new)
{
    SCHEMA_FOREACH (kind) {
        if (!(kind->flags & NEEDS_NO_PLAN) &&
            !table_equal(*schema_table(old, kind), *schema_table(new, kind))) {
            return true;
        }
    }
    return false;
}

int schema_check_format(uint64_t format, const char *what, struct error *error)
{
    if (format == 0 || format > STORE_FORMAT) {
        return error_set(error, -EPROTO,
                         "%s has stored format %" PRIu64
                         ", and this release reads only formats 1 to %d",
                         what, format, STORE_FORMAT);
    }
    return 0;
}

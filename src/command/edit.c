#include "command/edit.h"

#include "base/text.h"
#include "command/decisions.h"
#include "fabric/events.h"
#include "fabric/jobs.h"
#include "fabric/removals.h"
#include "policy/tenants.h"
#include "store/schema.h"

enum { MAX_DESCRIPTION = 200 };

struct caller edit_who(const struct command_run *run)
{
    struct caller who = run->caller;
    if (command_text(run, "who") != NULL) {
        snprintf(who.name, sizeof(who.name), "%.32s (claims %.21s)", run->caller.name,
                 command_text(run, "who"));
    }
    text_make_plain(who.name);
    return who;
}

static void describe_value(struct error *what, const struct argument *argument, const json_t *value)
{
    size_t used = strlen(what->text), room = sizeof(what->text) - used;
    const char *text =
        json_is_string(value) ? json_string_value(value) : json_text_at(value, "name");
    if (argument->type == ARG_NUMBER) {
        snprintf(what->text + used, room, " %lld", json_integer_value(value));
    } else if (*text != '\0' && used < MAX_DESCRIPTION) {
        snprintf(what->text + used, room, " %s", text);
    }
}

struct error edit_describe(const struct command_run *run)
{
    struct error what;
    error_format(&what, "%s", run->command->name);
    for (const struct argument *own = run->command->arguments; own != NULL && own->name != NULL;
         own++) {
        const json_t *value = command_value(run, own->name);
        size_t used = strlen(what.text);
        if (value == NULL || json_is_false(value)) {
            continue;
        }
        if (own->place == ARG_OPTION) {
            snprintf(what.text + used, sizeof(what.text) - used, " --%s", own->name);
            for (char *c = what.text + used; (c = strchr(c, '_')) != NULL;) {
                *c = '-';
            }
        }
        for (size_t i = 0; i < MAX(json_array_size(value), 1); i++) {
            describe_value(&what, own, json_is_array(value) ? json_array_get(value, i) : value);
        }
    }
    return what;
}

void edit_add_event(struct command_run *run, const char *kind, uint64_t guid, const char *format,
                    ...)
{
    struct error what;
    TEXT_FORMAT(what.text, format);
    fabric_add_event(&run->next, run->now_s, kind, guid, "%s: %s", edit_who(run).name, what.text);
}

static int review_policy(struct command_run *run)
{
    uint64_t n_losing = preview_policy(run), limit = command_number(run, "max_removals");
    const struct fabric *outcome = command_flag(run, "dry_run") ? &run->state : &run->next;
    json_object_set_new(run->result, "revision",
                        json_integer((json_int_t)fabric_policy_revision(outcome)));
    return command_value(run, "max_removals") == NULL || n_losing <= limit
               ? 0
               : error_set(&run->error, -EPERM,
                           "%" PRIu64 " ports would lose access, and the limit is %" PRIu64
                           ": nothing was changed",
                           n_losing, limit);
}

/* Jobs come and go all day, and should not have every port's LID and keys planned each time. */
static bool changes_only_routes(const struct command_run *run)
{
    struct fabric rest = run->next;
    rest.jobs = run->state.jobs;
    rest.job_ports = run->state.job_ports;
    rest.drains = run->state.drains;
    rest.verdicts = run->state.verdicts;
    rest.alarms = run->state.alarms;
    rest.events = run->state.events;
    rest.orders = run->state.orders;
    return !(table_equal(run->state.jobs, run->next.jobs) &&
             table_equal(run->state.drains, run->next.drains)) &&
           fabric_equal(&run->state, &rest);
}

/* Nor should tenants and partitions, whose hosts move all day. Notes the ports to plan. */
static bool changes_only_keys(struct command_run *run)
{
    const struct fabric *state = &run->state;
    struct fabric rest = run->next;
    rest.tenants = state->tenants;
    rest.tenant_ports = state->tenant_ports;
    rest.tenancy = state->tenancy;
    rest.partitions = state->partitions;
    rest.policy_groups = state->policy_groups;
    rest.grants = state->grants;
    rest.revisions = state->revisions;
    rest.texts = state->texts;
    rest.events = state->events;
    rest.orders = state->orders;
    struct table *guids = NULL;
    bool is_so = !(table_equal(state->tenant_ports, run->next.tenant_ports) &&
                   table_equal(state->grants, run->next.grants) &&
                   table_equal(state->partitions, run->next.partitions)) &&
                 !schema_edit_needs_plan(state, &rest) &&
                 grants_find_changes(state, &run->next, &guids) && state->hold == NULL &&
                 fabric_format(state) >= REMOVALS_FORMAT;
    for (struct table_cursor at = {0}; is_so && table_next(guids, &at) != NULL;) {
        table_add(&run->next.unplanned_ports, at.key, sizeof(struct fabric_unplanned_port));
    }
    table_free(guids);
    return is_so;
}

int edit_run(struct command_run *run)
{
    run->notes = json_array();
    run->warnings = json_array();
    int rc = run->command->run(run);
    rc = rc < 0 ? rc : tenants_check(&run->next, &run->state, &run->error);
    if (rc < 0) {
        return rc;
    }
    decisions_note_changes(run);
    /* Once the fabric is open again, a member that is alone may bring it up so. */
    if (run->next.revisions != run->state.revisions && fabric_subnet(&run->next) != NULL &&
        fabric_subnet(&run->next)->partitioned && grants_exist(&run->next) &&
        grants_are_open(&run->next)) {
        fabric_edit_subnet(&run->next)->partitioned = false;
    }
    bool changed = !fabric_equal(&run->state, &run->next);
    run->result = run->result != NULL ? run->result : json_object();
    json_object_update_new(run->result,
                           json_pack("{s:b, s:O, s:O, s:o}", "changed", changed, "notes",
                                     run->notes, "warnings", run->warnings, "disruption",
                                     json_of_plain(run->disruption.text)));
    if (run->command->flags & COMMAND_POLICY && review_policy(run) < 0) {
        return -EPERM;
    }
    if (run->disruption.text[0] != '\0' && !command_flag(run, "disruptive") &&
        !command_flag(run, "dry_run")) {
        return error_set(&run->error, -EPERM,
                         "%s, which ends running connections: add --disruptive",
                         run->disruption.text);
    }
    if (changed && changes_only_routes(run)) {
        fabric_order_part(&run->next, FABRIC_NEEDS_ROUTES);
    } else if (changed && changes_only_keys(run)) {
        fabric_order_part(&run->next, FABRIC_NEEDS_KEYS);
    } else if (changed && schema_edit_needs_plan(&run->state, &run->next)) {
        fabric_edit_orders(&run->next)->needs_plan = true;
    }
    /* What programs note for themselves, such as the time of a backup, is no event. */
    if (changed && run->next.events == run->state.events &&
        !(run->command->flags & (COMMAND_HIDDEN | COMMAND_NO_EVENT))) {
        edit_add_event(run, "operator", 0, "%s", edit_describe(run).text);
    }
    return 0;
}

/* The commands on the cabling plan that other documents lack: see command/documents.c. */
#include "command/cabling.h"

#include "exchange/plan_file.h"
#include "policy/cabling_match.h"
#include "view/cabling.h"

/* The master has no node-name map, so the plan takes from it what it needs. */
static void take_mapped_guids(const struct command_run *run, struct cable_plan *plan)
{
    struct table *guids = NULL;
    TABLE_FOREACH (char, mapped, run->finder.names) {
        char name[MAD_SMP_DATA_SIZE + 1];
        snprintf(name, sizeof(name), "%.*s", MAD_SMP_DATA_SIZE, mapped);
        bool is_twice = table_get(guids, cabling_name_key(name)) != NULL;
        *(uint64_t *)table_obtain(&guids, cabling_name_key(name), sizeof(uint64_t)) =
            is_twice ? 0 : mapped_at.key;
    }
    for (size_t i = 0; guids != NULL && i < plan->n_devices; i++) {
        const uint64_t *guid = table_get(guids, cabling_name_key(plan->devices[i].name));
        if (guid != NULL && plan->devices[i].guid == 0) {
            plan->devices[i].guid = *guid;
        }
    }
    table_free(guids);
}

static int read_plan(struct command_run *run, const char *name, const struct buffer *text,
                     struct cable_plan *plan)
{
    int rc = plan_file_read(plan, name, text, &run->error);
    if (rc == 0) {
        take_mapped_guids(run, plan);
    }
    return rc;
}

static void preview(struct command_run *run)
{
    struct cable_plan plan = cable_plan_load(&run->next);
    json_t *result = cabling_check(&plan, &run->state);
    size_t n_problems = 0, n_running = 0;
    JSON_FOREACH (problem, result, "problems") {
        const char *kind = json_text_at(problem, "problem");
        n_problems++;
        n_running += json_true_at(problem, "held") ? 0
                     : strcmp(kind, "swapped") == 0
                         ? 2
                         : strcmp(kind, "moved") == 0 || strcmp(kind, "extra") == 0;
    }
    command_say(run->notes, "The plan has %zu cables, of which %lld are in place.", plan.n_cables,
                json_integer_at(result, "right"));
    if (n_problems > 0) {
        command_say(run->notes, "\"qsmctl cabling check\" names %zu fault%s.", n_problems,
                    n_problems == 1 ? "" : "s");
    }
    if (n_running > 0 && run->next.cabling_enforced != NULL) {
        command_say(
            run->warnings,
            "%zu running cable%s not in the plan, and will stay down after the next drop or "
            "reboot",
            n_running, n_running == 1 ? " is" : "s are");
    }
    json_decref(result);
    cable_plan_close(&plan);
}

int cabling_enact(struct command_run *run, struct source *source, struct buffer *tidy)
{
    const struct buffer text = {.bytes = (uint8_t *)source->text.at, .size = source->text.size};
    struct cable_plan plan = {0};
    int rc = fabric_require_format(&run->state, 2, "a cabling plan", &run->error);
    rc = rc < 0 || text.size == 0 ? rc : read_plan(run, source->name, &text, &plan);
    if (rc == 0) {
        cable_plan_store(&plan, &run->next);
    }
    if (rc == 0 && plan.n_cables > 0) {
        plan_file_write(&plan, tidy);
        preview(run);
    } else if (rc == 0) {
        table_clear(&run->next.cabling_enforced);
    }
    cable_plan_close(&plan);
    return rc;
}

static int check(struct command_run *run)
{
    struct cable_plan plan = {0};
    struct buffer text = {0};
    const char *name;
    int rc = 0;
    if (run->state.nodes == NULL) {
        return command_refuse(run, "the cluster has yet to see the fabric");
    }
    if (command_value(run, "file") == NULL) {
        plan = cable_plan_load(&run->state);
    } else if ((rc = command_file(run, "file", &name, &text)) == 0) {
        rc = read_plan(run, name, &text, &plan);
    }
    if (rc == 0) {
        plan.is_partial = command_flag(run, "partial");
        run->result = cabling_check(&plan, &run->state);
        json_object_set_new(run->result, "enforced",
                            json_boolean(run->state.cabling_enforced != NULL));
    }
    cable_plan_close(&plan);
    buffer_close(&text);
    return rc;
}

static int enforce(struct command_run *run)
{
    if (strcmp(command_text(run, "choice"), "off") == 0) {
        table_clear(&run->next.cabling_enforced);
        return 0;
    }
    if (run->state.cable_plan == NULL) {
        return command_refuse(run, "there is no plan: run \"qsmctl cabling apply FILE\" first");
    }
    table_add(&run->next.cabling_enforced, 0, sizeof(struct fabric_cabling_enforced));
    preview(run);
    return 0;
}

const struct command cabling_commands[] = {
    {"cabling check", "Name the cables that are missing, extra, swapped or too slow",
     ARGUMENTS({"file", ARG_FILE, ARG_OPTIONAL_WORD, "FILE"},
               {"partial", ARG_FLAG,
                .help = "Look only at the ports that the plan names, as for one rack"}),
     COMMAND_QUERY, RIGHT_READ, check,
     COMMAND_DEFAULT | COMMAND_ON_BACKUP | COMMAND_ON_CABLING | COMMAND_SHOWS_NAMES,
     .details = "It compares the fabric with the plan in force, or with the one in FILE. Without\n"
                "either, it looks for cables that break a tree's symmetry, and for adapters on\n"
                "the wrong rail. Exits with 1 if it finds anything.\n"},
    {"cabling enforce", "Keep cables that are not in the plan out of service, or stop that",
     ARGUMENTS({"choice", ARG_CHOICE, ARG_WORD, "on|off"}), COMMAND_EDIT, RIGHT_OPERATE, enforce,
     .details =
         "A link that is running stays up until it next drops. Members are never cut off.\n"},
    {0},
};

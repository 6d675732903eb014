#include "command/table.h"

#include "base/text.h"
#include "command/audit.h"
#include "command/edit.h"
#include "exchange/node_names.h"
#include "fabric/managers.h"
#include "policy/scan.h"
#include "view/discretion.h"

/* Each is in the file of its name, and ends with a command that has none. */
extern const struct command list_commands[], documents_commands[], partitions_commands[],
    tenants_commands[], hosts_commands[], lids_commands[], opensm_commands[], import_commands[],
    hold_commands[], keys_commands[], ports_commands[], routes_commands[], jobs_commands[],
    shadow_commands[], managers_commands[], upkeep_commands[], orders_commands[];
extern const struct command tokens_commands[], audit_commands[], ufm_commands[],
    ufm_queries_commands[], neutron_commands[], page_commands[], cabling_commands[];
extern const struct command counters_commands[];

static const struct command *const lists[] = {
    list_commands,       counters_commands, hosts_commands,       tenants_commands,
    partitions_commands, hold_commands,     documents_commands,   cabling_commands,
    lids_commands,       import_commands,   opensm_commands,      keys_commands,
    ports_commands,      routes_commands,   jobs_commands,        shadow_commands,
    managers_commands,   upkeep_commands,   orders_commands,      tokens_commands,
    audit_commands,      ufm_commands,      ufm_queries_commands, neutron_commands,
    page_commands,
};

const struct command *command_at(size_t index)
{
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (const struct command *command = lists[i]; command->name != NULL; command++) {
            if (index-- == 0) {
                return command;
            }
        }
    }
    return NULL;
}

const struct command *command_find(const char *name)
{
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)) != NULL && strcmp(command->name, name) != 0;) {
        i++;
    }
    return command;
}

int command_admit(struct command_run *run)
{
    const char *name = json_text_at(run->request, "command");
    run->command = command_find(name);
    if (run->command == NULL) {
        return error_set(&run->error, -ENOSYS, "there is no command \"%.64s\"", name);
    }
    if (run->caller.right < run->command->right) {
        return error_set(&run->error, -EACCES, "%s has no right to %s", run->caller.name, name);
    }
    return command_check(run->command, run->request, &run->error);
}

static void take_names(const json_t *map, struct table **names)
{
    const char *key;
    const json_t *name;
    json_object_foreach ((json_t *)map, key, name) {
        uint64_t guid;
        if (text_to_number(key, UINT64_MAX, &guid) == 0 && json_is_string(name)) {
            memcpy(table_put(names, guid, row_new(MAD_SMP_DATA_SIZE)), json_string_value(name),
                   MIN(json_string_length(name), MAD_SMP_DATA_SIZE));
        }
    }
}

/* A listing's variant is the stored format without which it could only be empty. */
static int list(struct command_run *run)
{
    const struct command *command = run->command;
    int rc = fabric_require_format(&run->state, command->variant, command->name, &run->error);
    if (rc < 0) {
        return rc;
    }
    listing_write((struct listing_run){.listing = command->rows,
                                       .fabric = &run->state,
                                       .status = run->status,
                                       .filters = command_value(run, "filters"),
                                       .finder = &run->finder,
                                       .last = command_number(run, "last")},
                  &run->json);
    return 0;
}

/* In shadow mode, what a query shows of the fabric is as old as the last reading. */
static void add_time_of_reading(struct command_run *run)
{
    const struct fabric_preview *preview = table_get(run->state.preview, 0);
    if (preview == NULL || fabric_orders(&run->state)->mode != FABRIC_SHADOW ||
        !(run->command->flags & COMMAND_ON_BACKUP) || run->output.size > 0) {
        return;
    }
    if (run->json.size > 0 && run->json.bytes[run->json.size - 1] == '}') {
        run->json.size--;
        policy_print(&run->json, ",\"read_at\":%" PRIu64 "}", preview->time_s);
    }
    json_object_set_new(run->result, "read_at", json_integer((json_int_t)preview->time_s));
}

int command_execute(struct command_run *run)
{
    const json_t *map = command_value(run, "node_name_map");
    bool is_edit = run->command->kind == COMMAND_EDIT;
    if (run->caller.right < RIGHT_READ) {
        discretion_apply(&run->state, run->status);
    }
    fabric_assign(&run->finder.fabric, &run->state);
    take_names(map != NULL ? map : command_value(run, "member_name_map"), &run->finder.names);
    if (map != NULL && !is_edit) {
        node_names_apply(run->finder.names, &run->state);
    }
    fabric_assign(&run->next, &run->state);
    int rc = is_edit                     ? edit_run(run)
             : run->command->run != NULL ? run->command->run(run)
                                         : list(run);
    if (rc == 0 && !is_edit) {
        add_time_of_reading(run);
    } else if (rc == 0) {
        audit_add_edit(run);
    }
    if (rc < 0 || !is_edit || command_flag(run, "dry_run")) {
        fabric_assign(&run->next, &run->state);
    }
    finder_close(&run->finder);
    return rc;
}

struct command_answer command_answer(struct command_run *run, int rc)
{
    struct command_answer answer = {.rc = rc, .error = run->error};
    text_make_plain(answer.error.text);
    if (rc == 0) {
        if (run->json.size == 0) {
            json_put(&run->json, run->result != NULL ? run->result : json_null());
        }
        answer.json = run->json;
        answer.output = run->output;
        run->json = run->output = (struct buffer){0};
    }
    json_decref(run->result);
    run->result = NULL;
    return answer;
}

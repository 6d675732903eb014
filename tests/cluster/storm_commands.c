/* An operator who makes any edit of the command table during faults. What was confirmed must stay.
 */
#include <stdlib.h>

#include "base/json.h"
#include "cluster/requests.h"
#include "cluster/storm_part.h"
#include "fabric/events.h"

enum { MAX_EDITS = 16, DRAWS = 8 };

struct edits {
    size_t count;
    struct edit {
        struct storm *storm;
        char who[16]; /* By which its event is found. */
        bool has_no_event, is_confirmed;
    } all[MAX_EDITS];
};

static bool prepare(struct storm *storm, void *own)
{
    (void)own;
    if (storm->owns_keys || storm_below(storm, 2) > 0) {
        return false;
    }
    storm->owns_keys = storm->has_operator = true;
    return true;
}

/* Returns a request that would change the member's state, or NULL. */
static json_t *draw_edit(struct storm *storm, const struct machine *machine,
                         const struct command *command)
{
    const struct fabric *state = member_state(machine->member);
    json_t *request = NULL;
    for (int i = 0; request == NULL && i < DRAWS; i++) {
        struct fabric next = {0};
        request = request_draw(machine, command, &storm->rng);
        /* The audit wants every host in its IPoIB group, which these may rightly prevent. */
        json_object_del(request, "mtu_limit");
        json_object_del(request, "mbps");
        struct command_answer answer = request_try(machine, request, &next);
        json_t *result = answer.rc == 0 ? json_of_text(&answer.json) : NULL;
        if (json_text_at(result, "disruption")[0] == '\0') {
            json_object_del(request, "disruptive"); /* The leader may see more than this member. */
        }
        json_decref(result);
        if (fabric_equal(state, &next)) {
            json_decref(request);
            request = NULL;
        }
        /* These are the edits by which an operator asks for other LIDs. */
        storm->world->promises->lids_may_move |=
            request != NULL &&
            (json_true_at(request, "disruptive") ||
             (strcmp(command->name, "lid pin") == 0 && json_object_get(request, "lid") != NULL) ||
             table_count(next.addresses) < table_count(state->addresses));
        command_answer_close(&answer);
        fabric_close(&next);
    }
    return request;
}

static void take_answer(void *arg, json_t *result, const char *error)
{
    struct edit *edit = arg;
    log_info("storm", "%s: %s", edit->who, error != NULL ? error : "done");
    edit->storm->n_unanswered--;
    edit->is_confirmed = json_true_at(result, "changed");
    json_decref(result);
}

/* The fault comes while the edit is being committed, or installed, or soon after. */
static void work(struct storm *storm, void *own)
{
    struct edits *edits = own;
    struct machine *machine = storm_pick_machine(storm);
    const struct command *command = NULL;
    json_t *request = NULL;
    if (!storm_is_awake(machine) || edits->count == MAX_EDITS) {
        return;
    }
    for (int i = 0; request == NULL && i < DRAWS; i++) {
        command = request_draw_command(&storm->rng);
        request = command->kind == COMMAND_EDIT ? draw_edit(storm, machine, command) : NULL;
    }
    if (request == NULL) {
        return;
    }
    struct edit *edit = &edits->all[edits->count++];
    snprintf(edit->who, sizeof(edit->who), "edit-%02d", (int)edits->count);
    edit->has_no_event = command->flags & (COMMAND_HIDDEN | COMMAND_NO_EVENT);
    storm->may_lose_registrations |=
        command->flags & COMMAND_POLICY || strcmp(command->name, "release") == 0;
    json_object_set_new(request, "who", json_string(edit->who));
    char *text = json_dumps(request, JSON_COMPACT);
    log_info("storm", "to %s: %s", world_name(machine->number), text);
    free(text);
    edit->storm = storm;
    storm->n_unanswered++;
    world_send(machine, request, take_answer, edit);
    json_decref(request);
    storm_pass_time(storm, (100 + storm_below(storm, 100)) << storm_below(storm, 8));
}

static void check(struct storm *storm, void *own)
{
    const struct edits *edits = own;
    const struct fabric *state = member_state(world_master(storm->world)->member);
    for (const struct edit *edit = edits->all; edit < edits->all + edits->count; edit++) {
        bool is_recorded = false;
        TABLE_FOREACH (struct fabric_event, event, state->events) {
            is_recorded |= strstr(event->text, edit->who) != NULL;
        }
        if (edit->is_confirmed && !edit->has_no_event && !is_recorded) {
            world_fail(storm->world, "%s was confirmed, and no event records it", edit->who);
        }
    }
}

const struct storm_part storm_commands = {.name = "commands",
                                          .size = sizeof(struct edits),
                                          .prepare = prepare,
                                          .work = work,
                                          .check = check};

/* A fourth member is added during faults, and then perhaps any member removed. */
#include "cluster/storm_part.h"

enum { PATIENCE_S = 60 };

struct changes {
    struct machine *new, *old; /* 'old' is NULL until a removal is asked for. */
    bool is_adding, is_added;
};

static void ignore(void *ctx, const struct mad_packet *packet)
{
    (void)ctx, (void)packet;
}

static bool prepare(struct storm *storm, void *own)
{
    struct changes *changes = own;
    if (storm_below(storm, 6) > 0) {
        return false;
    }
    changes->new = world_add_machine(storm->world);
    changes->new->config = storm->world->machines[0].config;
    changes->new->removed = true;                        /* So that nobody starts it yet. */
    sim_client_attach(changes->new->port, ignore, NULL); /* So that it keeps its GUID. */
    return true;
}

static void added(void *arg, json_t *result, const char *error)
{
    log_info("storm", "the addition: %s", error != NULL ? error : "done");
    ((struct changes *)arg)->is_added |= error == NULL;
    json_decref(result);
}

static void ask(struct storm *storm, struct changes *changes, bool removes)
{
    struct machine *asked = storm_pick_machine(storm);
    const char *name = world_name((removes ? changes->old : changes->new)->number);
    if (!storm_is_awake(asked)) {
        return;
    }
    json_t *request =
        json_pack("{s:s, s:o}", "command", removes ? "member remove" : "member add", "member",
                  removes ? json_string(name) : json_sprintf("%s=%s:1", name, name));
    log_info("storm", "%s is asked to %s %s", world_name(asked->number), removes ? "remove" : "add",
             name);
    world_send(asked, request, removes ? NULL : added, changes);
    json_decref(request);
}

static void strike(struct storm *storm, void *own)
{
    struct changes *changes = own;
    if (!changes->is_adding) {
        changes->is_adding = true;
        changes->new->removed = false;
        world_start(changes->new);
    }
    if (changes->is_added && changes->old == NULL) {
        changes->old = storm_pick_machine(storm);
    }
    ask(storm, changes, changes->is_added);
}

/* A machine that runs and is no member would never get the state. */
static void calm(struct storm *storm, void *own)
{
    struct changes *changes = own;
    for (int s = 0; changes->is_adding && !changes->is_added; s++) {
        if (s == PATIENCE_S) {
            world_fail(storm->world, "a member cannot be added");
            return;
        }
        ask(storm, changes, false);
        storm_pass_time(storm, US_PER_S);
    }
}

const struct storm_part storm_members = {.name = "changes of members",
                                         .size = sizeof(struct changes),
                                         .prepare = prepare,
                                         .weight = 8,
                                         .strike = strike,
                                         .calm = calm};

/* Waiting for the world: for an answer, or for all to be well. */
#include <stdio.h>

#include "cluster/world.h"

enum { LOOK_EVERY_US = 50000, CALL_LIMIT_S = 120 };

struct member *world_master(struct world *world)
{
    struct member *master = NULL;
    for (int i = 0; i < world->n_members; i++) {
        struct member *member = &world->members[i];
        if (member->node != NULL && node_sm_status(member->node).stage == SM_MASTER &&
            (master == NULL || node_sm_status(master->node).degraded)) {
            master = member;
        }
    }
    return master;
}

static const char *judge_members(struct world *world)
{
    const struct member *master = world_master(world);
    if (master == NULL) {
        return "no member is master";
    }
    for (int i = 0; i < world->n_members; i++) {
        const struct member *member = &world->members[i];
        struct sm_status status =
            member->node != NULL ? node_sm_status(member->node) : (struct sm_status){0};
        if (status.stage == SM_MASTER && !status.settled) {
            return "a master is still busy";
        }
        bool in_touch = !memory_net_host(world->net, master->number)->cut[i] &&
                        !memory_net_host(world->net, i)->cut[master->number];
        if (member->node != NULL && in_touch && !status.degraded &&
            !node_sm_status(master->node).degraded &&
            !fabric_equal(node_state(member->node), node_state(master->node))) {
            return "the replicas differ";
        }
    }
    return NULL;
}

static const char *judge_fabric(struct world *world, struct sim_audit *audit)
{
    sim_ask_managers(world->sim);
    for (uint64_t waited_us = 0; sim_asking(world->sim) && waited_us < SIM_ASK_US;
         waited_us += US_PER_MS) {
        world_run(world, US_PER_MS);
    }
    sim_audit(world->sim, audit);
    if (!audit->ok) {
        return audit->reason;
    }
    if (audit->unmanaged_ports == 0 && audit->hosts.served < audit->hosts.active) {
        return "a host gets no path";
    }
    if (audit->unmanaged_ports == 0 && audit->hosts.joined < audit->hosts.active) {
        return "a host cannot join its groups";
    }
    return judge_members(world);
}

const char *world_settle(struct world *world, uint64_t limit_us)
{
    struct sim_audit audit;
    uint64_t end_us = world_now_us(world) + limit_us;
    for (uint64_t step_us = LOOK_EVERY_US; world->failure.text[0] == '\0'; step_us += step_us / 4) {
        world_run(world, MIN(step_us, 5 * US_PER_S));
        const char *wrong = judge_members(world);
        wrong = wrong != NULL ? wrong : judge_fabric(world, &audit);
        if (wrong == NULL && world->failure.text[0] == '\0') {
            return NULL;
        }
        if (world_now_us(world) >= end_us) {
            world_fail(world, "it does not settle: %s", wrong);
        }
    }
    return world->failure.text;
}

struct outcome {
    bool done;
    json_t *result;
    struct error *error;
};

static void take_result(void *arg, json_t *result, const char *error)
{
    struct outcome *outcome = arg;
    outcome->done = true;
    outcome->result = result;
    error_format(outcome->error, "%s", error != NULL ? error : "");
}

static void take_handover(void *arg, const char *error)
{
    take_result(arg, NULL, error);
}

static void await(struct member *member, const struct outcome *outcome)
{
    uint64_t end_us = world_now_us(member->world) + CALL_LIMIT_S * US_PER_S;
    member->due_us = 0;
    while (!outcome->done && world_now_us(member->world) < end_us) {
        world_run(member->world, 100);
    }
    if (!outcome->done) {
        world_fail(member->world, "a command is never answered");
        world_crash(member, true);
    }
}

json_t *world_call(struct member *member, json_t *request, struct error *error)
{
    struct outcome outcome = {.error = error};
    node_call(member->node, request, take_result, &outcome);
    json_decref(request);
    await(member, &outcome);
    return outcome.result;
}

bool world_hand_over(struct member *member, const struct member *heir, struct error *error)
{
    struct outcome outcome = {.error = error};
    node_hand_over(member->node, world_name(heir->number), take_handover, &outcome);
    await(member, &outcome);
    return error->text[0] == '\0';
}

bool world_change_members(struct member *member, enum node_member_change change,
                          const struct member *other, struct error *error)
{
    struct outcome outcome = {.error = error};
    const char *name = world_name(other->number);
    char text[32];
    snprintf(text, sizeof(text), change == NODE_REMOVE_MEMBER ? "%s" : "%s=%s:1", name, name);
    node_change_members(member->node, change, text, take_handover, &outcome);
    await(member, &outcome);
    return error->text[0] == '\0';
}

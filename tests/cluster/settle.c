/* Waiting for the world: for an answer, or for all to be well. */
#include <stdio.h>
#include <stdlib.h>

#include "cluster/world.h"

enum { LOOK_EVERY_US = 50000, CALL_LIMIT_S = 120 };

struct machine *world_master(struct world *world)
{
    struct machine *master = NULL;
    for (int i = 0; i < world->n_machines; i++) {
        struct machine *machine = &world->machines[i];
        if (machine->member != NULL && member_sm_status(machine->member).stage == SM_MASTER &&
            (master == NULL || member_sm_status(master->member).degraded)) {
            master = machine;
        }
    }
    return master;
}

static const char *judge_members(struct world *world)
{
    const struct machine *master = world_master(world);
    if (master == NULL) {
        return "no member is master";
    }
    for (int i = 0; i < world->n_machines; i++) {
        const struct machine *machine = &world->machines[i];
        struct sm_status status =
            machine->member != NULL ? member_sm_status(machine->member) : (struct sm_status){0};
        if (status.stage == SM_MASTER && !status.settled) {
            return "a master is still busy";
        }
        bool in_touch = !memory_net_host(world->net, master->number)->cut[i] &&
                        !memory_net_host(world->net, i)->cut[master->number];
        /* One that was removed before it got the log waits to be added. */
        bool is_outside = machine->member != NULL &&
                          member_cluster_state(machine->member).joining &&
                          master->peers.all[i].role == PEER_OUTSIDER;
        if (machine->member != NULL && in_touch && !is_outside && !status.degraded &&
            !member_sm_status(master->member).degraded &&
            !fabric_equal(member_state(machine->member), member_state(master->member))) {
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

struct sending {
    world_answer_fn *done;
    void *arg;
};

static void take_answer(void *arg, struct command_answer *answer)
{
    struct sending *sending = arg;
    if (sending->done != NULL) {
        sending->done(sending->arg, answer->rc == 0 ? json_of_text(&answer->json) : NULL,
                      answer->rc == 0 ? NULL : answer->error.text);
    }
    free(sending);
}

void world_send(struct machine *machine, json_t *request, world_answer_fn *done, void *arg)
{
    member_call(machine->member, request, &(struct caller){"tester", RIGHT_ADMIN}, take_answer,
                xmemdup(&(struct sending){done, arg}, sizeof(struct sending)));
    machine->due_us = 0;
}

void world_send_handover(struct machine *machine, const char *heir, world_answer_fn *done,
                         void *arg)
{
    json_t *request = json_pack("{s:s, s:s}", "command", "handover", "member", heir);
    world_send(machine, request, done, arg);
    json_decref(request);
}

static void await(struct machine *machine, const struct outcome *outcome)
{
    uint64_t end_us = world_now_us(machine->world) + CALL_LIMIT_S * US_PER_S;
    machine->due_us = 0;
    while (!outcome->done && world_now_us(machine->world) < end_us) {
        world_run(machine->world, 100);
    }
    if (!outcome->done) {
        world_fail(machine->world, "a command is never answered");
        world_crash(machine, true);
    }
}

json_t *world_call(struct machine *machine, json_t *request, struct error *error)
{
    struct outcome outcome = {.error = error};
    world_send(machine, request, take_result, &outcome);
    json_decref(request);
    await(machine, &outcome);
    return outcome.result;
}

bool world_hand_over(struct machine *machine, const struct machine *heir, struct error *error)
{
    json_decref(world_call(
        machine, json_pack("{s:s, s:s}", "command", "handover", "member", world_name(heir->number)),
        error));
    return error->text[0] == '\0';
}

bool world_change_members(struct machine *machine, enum member_change change,
                          const struct machine *other, struct error *error)
{
    static const char *const commands[] = {"member add", "member move", "member remove"};
    const char *name = world_name(other->number);
    char text[32];
    snprintf(text, sizeof(text), change == MEMBER_REMOVE ? "%s" : "%s=%s:1", name, name);
    json_decref(world_call(
        machine, json_pack("{s:s, s:s}", "command", commands[change], "member", text), error));
    return error->text[0] == '\0';
}

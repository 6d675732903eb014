#include "cluster/slowness.h"

void slowness_set(struct machine *machine, uint64_t flush_ms, uint64_t link_ms)
{
    struct memory_host *host = memory_net_host(machine->world->net, machine->number);
    host->disk = (struct memory_delay){flush_ms * US_PER_MS + 200, flush_ms * US_PER_MS + 1500};
    host->network = (struct memory_delay){link_ms * US_PER_MS + 50, link_ms * US_PER_MS + 300};
}

void slowness_set_all(struct world *world, uint64_t flush_ms, uint64_t link_ms)
{
    for (int i = 0; i < world->n_machines; i++) {
        slowness_set(&world->machines[i], flush_ms, link_ms);
    }
}

static void stutter_if_due(struct world *world, struct stutter *stutter)
{
    struct machine *master = world_master(world);
    if (stutter != NULL && stutter->pause_ms > 0 && master != NULL &&
        world_now_us(world) >= stutter->next_us) {
        world_pause(master, stutter->pause_ms * US_PER_MS);
        stutter->next_us = world_now_us(world) + stutter->period_ms * US_PER_MS;
    }
}

static bool is_right(struct world *world)
{
    const struct machine *master = world_master(world);
    struct sim_audit audit;
    if (master == NULL || member_sm_status(master->member).degraded) {
        return false;
    }
    sim_audit(world->sim, &audit);
    return audit.ok;
}

uint64_t slowness_await_repair(struct world *world, struct stutter *stutter, uint64_t limit_us)
{
    uint64_t start_us = world_now_us(world), asked_us = 0;
    for (uint64_t waited_us = 0; waited_us < limit_us; waited_us = world_now_us(world) - start_us) {
        stutter_if_due(world, stutter);
        if (!sim_asking(world->sim) || world_now_us(world) > asked_us + SIM_ASK_US) {
            sim_ask_managers(world->sim);
            asked_us = world_now_us(world);
        }
        world_run(world, US_PER_MS + waited_us / 50);
        if (is_right(world)) {
            return world_now_us(world) - start_us;
        }
    }
    return NEVER;
}

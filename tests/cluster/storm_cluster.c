/* Crashes, pauses, cut links between members, handovers, jumping clocks and bad disks. */
#include "cluster/storm_part.h"

static void strike(struct storm *storm, void *own)
{
    struct world *world = storm->world;
    struct machine *machine = storm_pick_machine(storm);
    int other = (int)storm_below(storm, world->n_machines);
    (void)own;
    switch (storm_below(storm, 12)) {
    case 0:
        world_crash(machine, storm_below(storm, 2));
        break;
    case 1:
        world_set_fuse(machine, 1 + storm_below(storm, 60), 0);
        break;
    case 2:
        world_set_fuse(machine, 1 + storm_below(storm, 60), storm_some_time_us(storm));
        break;
    case 3:
        world_pause(machine, storm_some_time_us(storm));
        break;
    case 4:
        log_info("storm", "the link from member %d to %d is cut", machine->number, other);
        world_cut(world, machine->number, other, other != machine->number);
        break;
    case 5:
        log_info("storm", "member %d is cut off", machine->number);
        world_isolate(machine, true);
        break;
    case 6:
        log_info("storm", "member %d is connected", machine->number);
        world_isolate(machine, false);
        break;
    case 7:
        if (storm_is_awake(machine)) {
            world_send_handover(machine, world_name(other), NULL, NULL);
            machine->due_us = 0;
        }
        break;
    case 8:
        log_info("storm", "the wall clock jumps");
        world->wall_offset_s = (int64_t)storm_below(storm, 2000000) - 1000000;
        break;
    case 9:
    case 10:
        world_hurt_disk(machine, storm_some_time_us(storm));
        break;
    default:
        world_start_all(world);
    }
}

static void calm(struct storm *storm, void *own)
{
    struct world *world = storm->world;
    (void)own;
    for (int i = 0; i < world->n_machines; i++) {
        world_set_fuse(&world->machines[i], 0, 0);
        world_isolate(&world->machines[i], false);
        world_fill_disk(&world->machines[i], false);
    }
    world_start_all(world);
}

/* A member mends a replica that differs, which would hide the fault that made it differ. */
static void check(struct storm *storm, void *own)
{
    (void)own;
    if (member_sm_status(world_master(storm->world)->member).degraded) {
        world_fail(storm->world, "the quorum never returns");
    }
    for (int i = 0; i < storm->world->n_machines; i++) {
        const struct set_aside *set_aside = &storm->world->machines[i].set_aside;
        if (set_aside->has_everything) {
            world_fail(storm->world, "%s was rebuilt: %s", world_name(i),
                       set_aside->description.text);
        }
    }
}

const struct storm_part storm_cluster = {
    .name = "cluster faults", .weight = 10, .strike = strike, .calm = calm, .check = check};

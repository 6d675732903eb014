#include "cluster/hosts.h"

#include "cluster/look.h"

json_t *hosts_probe_request(const struct machine *master, bool start)
{
    return json_pack("{s:s, s:s, s:b}", "command", "probe-hosts", "member",
                     world_name(master->number), "start", start);
}

json_t *hosts_floating_request(const char *value)
{
    return json_pack("{s:s, s:[s, s], s:b}", "command", "settings set", "settings", "floating_lid",
                     value, "disruptive", true);
}

void hosts_probe(struct world *world)
{
    struct machine *master = world_master(world);
    for (bool start = true, is_busy = true; is_busy; start = false) {
        struct error error;
        json_t *result = world_call(master, hosts_probe_request(master, start), &error);
        is_busy = json_is_true(json_object_get(result, "probing"));
        json_decref(result);
        world_run(world, 100 * US_PER_MS);
    }
}

void hosts_clear_members(struct world *world)
{
    for (int i = 0; i < world->n_machines; i++) {
        sim_host_stop(world->machines[i].port);
    }
}

struct sim_host_report hosts_report(const struct world *world)
{
    struct sim_host_report report;
    sim_hosts_report(world->sim, &report);
    return report;
}

uint64_t hosts_failures(const struct world *world)
{
    struct sim_host_report all = hosts_report(world);
    return all.paths.refused + all.paths.timed_out + all.paths.wrong + all.joins.refused +
           all.joins.timed_out + all.joins.wrong;
}

struct machine *hosts_end_master(struct world *world, enum ending ending)
{
    struct machine *old = world_master(world);
    struct error error;
    if (ending == ENDING_HANDOVER) {
        assert_true(world_hand_over(old, look_other(old), &error));
    } else if (ending == ENDING_HANG) {
        world_pause(old, 1500 * US_PER_MS);
    } else {
        sim_cut(old->port);
        world_crash(old, false);
    }
    for (int ms = 0; ms < 2000; ms++) {
        const struct fabric_master *row = fabric_master(member_state(look_other(old)->member));
        if (row->guid != old->port->guid && row->finished) {
            return old;
        }
        world_run(world, US_PER_MS);
    }
    fail_msg("nobody has taken over");
    return NULL;
}

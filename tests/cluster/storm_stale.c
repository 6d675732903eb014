/* Restores from old backups and spells under a foreign master, while some hosts are off. The other
 * faults then strike the takeover and the hold that follow. */
#include "cluster/storm_part.h"
#include "cluster/tenancy.h"
#include "fabric/guard.h"

struct stale {
    struct tenancy tenancy;
    bool is_closed;
};

static bool prepare(struct storm *storm, void *own)
{
    struct stale *stale = own;
    if (storm->owns_keys || storm->world->n_machines != 3 || storm_below(storm, 6) > 0) {
        return false;
    }
    storm->owns_keys = storm->starts_settled = true;
    stale->is_closed = storm_below(storm, 2);
    tenancy_init(&stale->tenancy, storm->world);
    return true;
}

static json_t *named(const char *command)
{
    return json_pack("{s:s}", "command", command);
}

static struct tenancy_host *pick_tenant(struct storm *storm, struct tenancy *tenancy)
{
    for (;;) {
        struct tenancy_host *host = &tenancy->hosts[storm_below(storm, tenancy->count)];
        if (!host->is_member) {
            return host;
        }
    }
}

/* One edit must take effect although all else is held. */
static void edit_one(struct storm *storm, struct tenancy *tenancy)
{
    struct tenancy_host *host = pick_tenant(storm, tenancy);
    const struct fabric *state = member_state(world_master(storm->world)->member);
    unsigned i = storm_below(storm, TENANCY_DEFAULT);
    bool adds = storm_below(storm, 2);
    if (fabric_partition(state, tenancy_pkey(i)) == NULL) {
        return;
    }
    host->wish[i] = adds ? tenancy_pkey(i) | MAD_PKEY_FULL : 0;
    tenancy_order(tenancy, json_pack("{s:s, s:o, s:[o]}", "command",
                                     adds ? "partition add" : "partition remove", "partition",
                                     json_sprintf("%#x", tenancy_pkey(i)), "members",
                                     json_sprintf(GUID_FMT "%s", host->guid, adds ? "=full" : "")));
    if (tenancy_access(host->port, i) != host->wish[i]) {
        world_fail(storm->world, "an edit of %s has no effect", host->port->node->name);
    }
}

static void decide(struct storm *storm, struct tenancy *tenancy)
{
    if (storm_below(storm, 2) == 0) {
        edit_one(storm, tenancy);
    }
    if (storm_below(storm, 2) == 0) {
        tenancy_order(tenancy, named("partition adopt"));
        if (member_state(world_master(storm->world)->member)->hold != NULL) {
            world_fail(storm->world, "keys are still held");
        }
    }
}

/* The operator acts on a sound cluster, so that there is no doubt of what was decided. */
static bool come_to_rest(struct storm *storm)
{
    storm_calm(storm);
    storm_pass_time(storm, 6 * US_PER_S);
    return world_settle(storm->world, STORM_CALM_S * US_PER_S) == NULL;
}

static void switch_off_hosts(struct storm *storm, struct tenancy *tenancy)
{
    for (uint64_t i = storm_below(storm, 4); i > 0; i--) {
        struct sim_node *node = pick_tenant(storm, tenancy)->port->node;
        log_info("storm", "%s is switched off", node->name);
        sim_reboot(node, storm_below(storm, 2) ? NEVER : storm_some_time_us(storm));
    }
}

static void have_spell(struct storm *storm, struct stale *stale)
{
    struct world *world = storm->world;
    const struct sim_port *foreigner = pick_tenant(storm, &stale->tenancy)->port;
    uint16_t lid = foreigner->info.lid;
    if (stale->is_closed) {
        tenancy_order(&stale->tenancy, json_pack("{s:s, s:o}", "command", "managers allow", "port",
                                                 json_sprintf(GUID_FMT, foreigner->guid)));
    }
    storm_pass_time(storm, US_PER_S);
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], true);
    }
    storm_pass_time(storm, US_PER_S);
    tenancy_draw(&stale->tenancy, &storm->rng, stale->is_closed);
    if (storm_below(storm, 2) == 0) {
        switch_off_hosts(storm, &stale->tenancy);
    }
    tenancy_act_as(&stale->tenancy, lid);
    switch_off_hosts(storm, &stale->tenancy);
    /* One member may be back long before the others. */
    world_start(&world->machines[storm_below(storm, world->n_machines)]);
    storm_pass_time(storm, storm_below(storm, 2) * 8 * US_PER_S);
    world_start_all(world);
}

static void strike(struct storm *storm, void *own)
{
    struct stale *stale = own;
    struct tenancy *tenancy = &stale->tenancy;
    if (!come_to_rest(storm)) {
        return;
    }
    decide(storm, tenancy);
    for (uint64_t i = 1 + storm_below(storm, 2); i > 0 && world_master(storm->world) != NULL; i--) {
        if (tenancy->saved.fabric.nodes == NULL || storm_below(storm, 2) == 0) {
            tenancy_save(tenancy);
        }
        tenancy_draw(tenancy, &storm->rng, stale->is_closed);
        tenancy_order(tenancy, tenancy_request(tenancy));
    }
    if (storm->world->failure.text[0] != '\0') {
        return;
    }
    storm->may_lose_registrations = true;
    if (storm_below(storm, 2) == 0) {
        have_spell(storm, stale);
    } else {
        switch_off_hosts(storm, tenancy);
        tenancy_restore(tenancy);
    }
}

static void check(struct storm *storm, void *own)
{
    struct tenancy *tenancy = &((struct stale *)own)->tenancy;
    if (tenancy->saved.fabric.nodes != NULL && come_to_rest(storm)) {
        decide(storm, tenancy);
        tenancy_order(tenancy, tenancy_request(tenancy));
        tenancy_check(tenancy);
    }
}

static void close_part(void *own)
{
    tenancy_close(&((struct stale *)own)->tenancy);
}

const struct storm_part storm_stale = {.name = "stale policies",
                                       .size = sizeof(struct stale),
                                       .prepare = prepare,
                                       .weight = 6,
                                       .strike = strike,
                                       .check = check,
                                       .close = close_part};

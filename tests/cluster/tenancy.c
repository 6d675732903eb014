#include "cluster/tenancy.h"

#include <assert.h>

#include "base/json.h"
#include "base/log.h"
#include "cluster/storm_part.h"
#include "fabric/path.h"
#include "policy/scan.h"

enum { FULL_DEFAULT = MAD_PKEY_FULL | MAD_PKEY_DEFAULT };

#define FOREACH_HOST(host, tenancy)                                  \
    for (__typeof__ (&(tenancy)->hosts[0])(host) = (tenancy)->hosts; \
         (host) < (tenancy)->hosts + (tenancy)->count; (host)++)

uint16_t tenancy_pkey(unsigned partition)
{
    return partition == TENANCY_DEFAULT ? MAD_PKEY_DEFAULT : TENANCY_FIRST_KEY + partition;
}

static uint16_t key_of(const struct sim_port *port, unsigned partition)
{
    return fabric_key_in((struct fabric_keys){port->pkeys, port->n_pkeys}, tenancy_pkey(partition));
}

uint16_t tenancy_access(const struct sim_port *port, unsigned partition)
{
    bool is_enforced = port->peer != NULL && port->peer->info.enforce_inbound;
    return MIN(key_of(port, partition), is_enforced ? key_of(port->peer, partition) : UINT16_MAX);
}

struct tenancy_host *tenancy_host(struct tenancy *tenancy, const struct sim_port *port)
{
    FOREACH_HOST(host, tenancy)
    {
        if (host->port == port) {
            return host;
        }
    }
    return NULL;
}

static void check_access(void *ctx, const struct sim_port *port, bool activates)
{
    struct tenancy *tenancy = ctx;
    struct tenancy_host *host = tenancy_host(tenancy, port);
    for (unsigned i = 0; host != NULL && i < TENANCY_KEYS; i++) {
        uint16_t has = tenancy_access(port, i), had = activates ? 0 : host->had[i];
        if (has > had && has > MAX(host->wish[i], host->former[i])) {
            world_fail(tenancy->world, "%s is given P_Key %#06x, which the operator last forbade",
                       port->node->name, has);
        } else if (has < had && has < MIN(host->wish[i], host->former[i])) {
            world_fail(tenancy->world, "%s loses P_Key %#06x, which nobody took away",
                       port->node->name, had);
        }
        host->had[i] = has;
    }
}

void tenancy_init(struct tenancy *tenancy, struct world *world)
{
    *tenancy = (struct tenancy){.world = world};
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        struct sim_port *port = sim_end_port_at(world->sim, i);
        if (port->number != 0 && port->peer != NULL) {
            assert(tenancy->count < TENANCY_MAX_HOSTS);
            tenancy->hosts[tenancy->count++] = (struct tenancy_host){
                port, port->guid, storm_is_member_port(world, port),
                .wish[TENANCY_DEFAULT] = FULL_DEFAULT, .former[TENANCY_DEFAULT] = FULL_DEFAULT};
        }
    }
    world->promises->check_access = check_access;
    world->promises->ctx = tenancy;
}

void tenancy_close(struct tenancy *tenancy)
{
    backup_close(&tenancy->saved);
    backup_close(&tenancy->restored);
}

void tenancy_draw(struct tenancy *tenancy, struct rng *rng, bool is_closed)
{
    FOREACH_HOST(host, tenancy)
    {
        for (unsigned i = 0; i < TENANCY_DEFAULT; i++) {
            const uint16_t choices[] = {host->wish[i],
                                        host->wish[i],
                                        0,
                                        0,
                                        tenancy_pkey(i),
                                        tenancy_pkey(i) | MAD_PKEY_FULL};
            host->wish[i] = choices[rng_below(rng, ARRAY_SIZE(choices))];
        }
        host->wish[TENANCY_DEFAULT] =
            is_closed && !host->is_member ? MAD_PKEY_DEFAULT : FULL_DEFAULT;
    }
}

json_t *tenancy_request(const struct tenancy *tenancy)
{
    struct buffer text = {0};
    bool is_open = true;
    for (unsigned i = 0; i < TENANCY_DEFAULT; i++) {
        policy_print(&text, "tenant%u=%#x:\n", i, tenancy_pkey(i));
        FOREACH_HOST(host, tenancy)
        {
            is_open &= host->wish[TENANCY_DEFAULT] == FULL_DEFAULT;
            if (host->wish[i] != 0) {
                policy_print(&text, GUID_FMT "%s\n", host->guid,
                             host->wish[i] & MAD_PKEY_FULL ? "=full" : "");
            }
        }
        policy_print(&text, ";\n");
    }
    policy_print(&text, "Default=0x7fff, ipoib: %s=full;\n", is_open ? "ALL" : "ALL_SWITCHES");
    json_t *request = json_pack("{s:s, s:{s:s, s:o}}", "command", "partition apply", "file", "name",
                                "tenants.conf", "bytes", json_of_bytes(&text));
    buffer_close(&text);
    return request;
}

static void end_change(struct tenancy *tenancy)
{
    FOREACH_HOST(host, tenancy)
    {
        for (unsigned i = 0; i < TENANCY_KEYS; i++) {
            host->former[i] = host->wish[i];
            host->had[i] = tenancy_access(host->port, i);
        }
    }
}

void tenancy_order(struct tenancy *tenancy, json_t *request)
{
    struct world *world = tenancy->world;
    struct error error;
    log_info("storm", "the operator says: %s", json_text_at(request, "command"));
    json_t *result = world_call(world_master(world), request, &error);
    if (result == NULL) {
        world_fail(world, "the operator is refused: %s", error.text);
    }
    json_decref(result);
    world_settle(world, STORM_CALM_S * US_PER_S);
    end_change(tenancy);
}

static void write_wishes(const struct tenancy_host *host, struct sim_port *port)
{
    for (size_t i = 0; i < port->n_pkeys; i++) {
        port->pkeys[i] = i < TENANCY_KEYS ? host->wish[(i + TENANCY_DEFAULT) % TENANCY_KEYS] : 0;
    }
}

void tenancy_act_as(struct tenancy *tenancy, uint16_t lid)
{
    log_info("storm", "a foreign master with LID %u edits the partitions", lid);
    FOREACH_HOST(host, tenancy)
    {
        struct sim_port *port = host->port;
        if (port->info.state == MAD_PORT_ACTIVE) {
            write_wishes(host, port);
            write_wishes(host, port->peer);
            port->info.sm_lid = lid;
        }
    }
    end_change(tenancy);
}

void tenancy_check(struct tenancy *tenancy)
{
    FOREACH_HOST(host, tenancy)
    {
        for (unsigned i = 0; host->port->info.state == MAD_PORT_ACTIVE && i < TENANCY_KEYS; i++) {
            if (tenancy_access(host->port, i) != host->wish[i]) {
                world_fail(tenancy->world, "%s has %#06x, and the operator wants %#06x",
                           host->port->node->name, tenancy_access(host->port, i), host->wish[i]);
            }
        }
    }
}

void tenancy_save(struct tenancy *tenancy)
{
    fabric_assign(&tenancy->saved.fabric, member_state(world_master(tenancy->world)->member));
}

void tenancy_restore(struct tenancy *tenancy)
{
    struct world *world = tenancy->world;
    log_info("storm", "the cluster is lost, and an old backup is restored");
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], true);
        world_wipe(&world->machines[i]);
        world->machines[i].config.restore = &tenancy->restored.fabric;
    }
    fabric_assign(&tenancy->restored.fabric, &tenancy->saved.fabric);
    backup_make_fit(&tenancy->restored, 0);
    world->promises->newest_term = 0;
    world_start_all(world);
}

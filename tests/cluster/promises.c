#include "cluster/promises.h"

#include <stdlib.h>

extern const struct promise_check promise_writes;
extern const struct promise_check promise_lids;
extern const struct promise_check promise_keys;
extern const struct promise_check promise_loops;
extern const struct promise_check promise_m_keys;

static const struct promise_check *const checks[] = {
    &promise_writes, &promise_lids, &promise_keys, &promise_loops, &promise_m_keys,
};

static void count(struct world *world, const struct mad_smp *smp)
{
    struct mad_port_info info;
    bool is_set = smp->method == UMAD_METHOD_SET;
    (is_set ? world->counts.sets : world->counts.gets)[smp->attribute % WORLD_ATTRIBUTES]++;
    world->counts.smps += smp->attribute != UMAD_SM_ATTR_SM_INFO;
    if (is_set && smp->attribute == UMAD_SM_ATTR_PORT_INFO) {
        mad_port_info_decode(smp->data, &info);
        world->counts.reregistrations += info.client_reregister;
    }
}

void promises_check_send(struct machine *machine, const struct mad_packet *packet, uint64_t guid)
{
    struct mad_smp smp;
    if (mad_parse_smp(packet, &smp) < 0 || smp.method > UMAD_METHOD_SET) {
        return;
    }
    count(machine->world, &smp);
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
        if (checks[i]->sent != NULL) {
            checks[i]->sent(machine, guid, &smp);
        }
    }
}

void promises_excuse_late_packet(struct machine *machine, const struct mad_packet *packet)
{
    struct mad_header header;
    mad_header_decode(packet->bytes, &header);
    /* The design lets this one out, and has the next master read it back. */
    machine->world->promises->routes_may_loop |= header.attribute == UMAD_SM_ATTR_LINEAR_FT;
    machine->world->promises->has_late_keys |= header.attribute == UMAD_SM_ATTR_PKEY_TABLE;
}

bool promises_may_be_degraded(const struct world *world, const struct sim_port *from)
{
    for (int i = 0; i < world->n_machines; i++) {
        const struct machine *machine = &world->machines[i];
        if (machine->port == from && machine->member != NULL) {
            return member_sm_status(machine->member).degraded ||
                   member_sm_status(machine->member).stage != SM_MASTER;
        }
    }
    return true;
}

bool promises_is_degraded(const struct world *world, const struct sim_port *from)
{
    for (int i = 0; i < world->n_machines; i++) {
        const struct machine *machine = &world->machines[i];
        if (machine->port == from && machine->member != NULL) {
            return member_sm_status(machine->member).degraded;
        }
    }
    return false;
}

static void applied(void *ctx, const struct sim_port *from, const struct sim_port *to,
                    const struct mad_smp *set)
{
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
        if (checks[i]->applied != NULL) {
            checks[i]->applied(ctx, from, to, set);
        }
    }
}

bool promises_activates(const struct mad_smp *set)
{
    struct mad_port_info info;
    mad_port_info_decode(set->data, &info);
    return set->attribute == UMAD_SM_ATTR_PORT_INFO && info.state == MAD_PORT_ACTIVE;
}

void promises_watch(struct world *world)
{
    world->promises = xcalloc(1, sizeof(*world->promises));
    /* Looking for loops after every block is too slow on a large fabric. The audit still does. */
    world->promises->routes_may_loop = sim_node_count(world->sim) > 200;
    sim_observe(world->sim, &(struct sim_observer){.ctx = world, .applied = applied});
}

void promises_free(struct promises *promises)
{
    table_free(promises->lids);
    table_free(promises->keys);
    free(promises);
}

/*
 * A member brings up a fabric whose devices lie, and then loses a cable. Each four bytes of the
 * input are one lie: which attribute, which devices and for how long, which byte, and its value.
 * The member may give up on any device, but it must neither stop nor spin.
 */
#include <stdio.h>
#include <stdlib.h>

#include "cluster/world.h"
#include "fuzz.h"

enum { MAX_LIES = 6, LIE_SIZE = 4, DATA_BYTE = 64, STATUS_BYTE = 5, RUN_MS = 300 };

int fuzz_runs = 300;

static const uint16_t attributes[] = {
    UMAD_SM_ATTR_NODE_INFO,  UMAD_SM_ATTR_PORT_INFO,    UMAD_SM_ATTR_SWITCH_INFO,
    UMAD_SM_ATTR_PKEY_TABLE, UMAD_SM_ATTR_NODE_DESC,    UMAD_SM_ATTR_LINEAR_FT,
    UMAD_SM_ATTR_MCAST_FT,   UMAD_SM_ATTR_SM_INFO,      UMAD_SM_ATTR_GUID_INFO,
    UMAD_SM_ATTR_SLVL_TABLE, UMAD_SM_ATTR_VL_ARB_TABLE,
};

static struct lies {
    const uint8_t *all;
    size_t count;
    unsigned told[MAX_LIES];
} lies;

/* The low three bits of 'who' choose by the number of hops, and the next two a time: always, the
 * first few times, every other time, or after the first few. */
static bool applies(uint8_t who, const struct mad_smp *smp, unsigned *told)
{
    if (who % 8 != 0 && who % 8 != smp->hop_count + 1) {
        return false;
    }
    unsigned n = (*told)++;
    return (bool[]){true, n < 3, n % 2 == 1, n >= 3}[who / 8 % 4];
}

static void lie(const struct mad_packet *packet, uint8_t *bytes)
{
    struct mad_smp smp;
    if (packet->timed_out || mad_parse_smp(packet, &smp) < 0 ||
        smp.method != UMAD_METHOD_GET_RESP) {
        return;
    }
    for (size_t i = 0; i < lies.count; i++) {
        const uint8_t *rule = lies.all + i * LIE_SIZE;
        if (smp.attribute == attributes[rule[0] % ARRAY_SIZE(attributes)] &&
            applies(rule[1], &smp, &lies.told[i])) {
            bytes[rule[2] == UINT8_MAX ? STATUS_BYTE : DATA_BYTE + rule[2] % MAD_SMP_DATA_SIZE] =
                rule[3];
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct world *world = world_new(&(struct world_options){
        .seed = 1, .fabric = "tree2:4", .n_machines = 1, .quiet_hosts = true});
    struct machine *machine = &world->machines[0];
    lies = (struct lies){.all = data, .count = MIN(size / LIE_SIZE, MAX_LIES)};
    world->alter_received = lie;
    world_start(machine);
    world_run(world, RUN_MS * US_PER_MS);
    sim_cut(&sim_find(world->sim, "spine0")->ports[1]);
    world_run(world, RUN_MS * US_PER_MS);
    if (machine->member == NULL || machine->set_aside.count > 0) {
        fprintf(stderr, "%s%s%s\n", world->failure.text, machine->refusal.text,
                machine->set_aside.description.text);
        abort();
    }
    world_free(world);
    return 0;
}

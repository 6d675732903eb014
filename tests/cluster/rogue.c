#include "cluster/rogue.h"

#include <assert.h>

static void transmit(struct rogue *rogue, const struct mad_smp *smp, struct mad_address to)
{
    uint8_t bytes[MAD_SIZE];
    mad_smp_encode(smp, bytes);
    uint32_t timeout_ms = smp->method == UMAD_METHOD_SET ? 100 : 0;
    sim_client_send(rogue->client,
                    &(struct mad_packet){
                        .peer = to, .bytes = bytes, .size = MAD_SIZE, .timeout_ms = timeout_ms},
                    0);
}

static bool is_anothers_key(const struct rogue *rogue, uint64_t key)
{
    bool found = false;
    for (size_t i = 0; i < sim_end_port_count(rogue->world->sim); i++) {
        found |= sim_end_port_at(rogue->world->sim, i)->info.m_key == key;
    }
    return found && key != 0 && key != rogue->port->info.m_key;
}

static void receive(void *ctx, const struct mad_packet *packet)
{
    struct rogue *rogue = ctx;
    struct mad_smp smp;
    if (packet->timed_out || mad_parse_smp(packet, &smp) < 0) {
        return;
    }
    rogue->n_leaks += smp.method != UMAD_METHOD_GET_RESP && is_anothers_key(rogue, smp.m_key);
    if (smp.method == UMAD_METHOD_GET_RESP) {
        rogue->n_obeyed += mad_smp_status(&smp) == 0;
    } else if (smp.attribute == UMAD_SM_ATTR_SM_INFO) {
        if (smp.method == UMAD_METHOD_SET && smp.modifier == MAD_SM_HANDOVER) {
            rogue->n_handovers++;
            rogue->info.state = MAD_SM_MASTER;
        }
        mad_sm_info_encode(&rogue->info, smp.data);
        mad_smp_make_reply(&smp, 0);
        transmit(rogue, &smp, packet->peer);
    }
}

void rogue_start(struct rogue *rogue, struct world *world, struct sim_port *port, unsigned state)
{
    rogue->world = world;
    rogue->port = port;
    rogue->info =
        (struct mad_sm_info){.guid = port->guid, .sm_key = 1, .priority = 15, .state = state};
    rogue->client = sim_manager_attach(port, receive, rogue);
    assert(rogue->client != NULL);
}

void rogue_stop(struct rogue *rogue)
{
    sim_client_detach(rogue->client);
    rogue->client = NULL;
}

static struct mad_smp make_smp(struct rogue *rogue, uint8_t method, uint16_t attribute)
{
    return (struct mad_smp){.base_version = UMAD_BASE_VERSION,
                            .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                            .class_version = 1,
                            .method = method,
                            .tid = ++rogue->tid,
                            .attribute = attribute,
                            .m_key = rogue->port->info.m_key};
}

void rogue_open_port(struct rogue *rogue, const struct sim_port *port)
{
    const uint16_t keys[MAD_PKEY_BLOCK_SIZE] = {MAD_PKEY_FULL | MAD_PKEY_DEFAULT};
    struct mad_smp smp = make_smp(rogue, UMAD_METHOD_SET, UMAD_SM_ATTR_PKEY_TABLE);
    mad_pkey_block_encode(keys, smp.data);
    transmit(rogue, &smp, (struct mad_address){.lid = port->info.lid});
}

void rogue_command(struct rogue *rogue, const struct sim_port *port, enum mad_sm_command command)
{
    struct mad_sm_info sender = rogue->info;
    struct mad_smp smp = make_smp(rogue, UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO);
    sender.state = MAD_SM_MASTER;
    smp.modifier = command;
    mad_sm_info_encode(&sender, smp.data);
    transmit(rogue, &smp, (struct mad_address){.lid = port->info.lid});
}

void rogue_forge_trap(struct rogue *rogue, const struct sim_port *issuer)
{
    struct mad_smp smp = make_smp(rogue, UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE);
    mad_notice_encode(&(struct mad_notice){.is_generic = 1,
                                           .trap = UMAD_SM_LINK_STATE_CHANGED_TRAP,
                                           .issuer_lid = issuer->info.lid},
                      smp.data);
    transmit(rogue, &smp, (struct mad_address){.lid = rogue->port->info.sm_lid});
}

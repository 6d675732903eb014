#include "cluster/registrar.h"

#include "fabric/registry.h"
#include "mad/records.h"

enum { FIRST_SERVICE = 0x5100, FIRST_TRAP = 1000, TIMEOUT_MS = 300, RETRIES = 10 };

static uint64_t alias_of(const struct registrar *registrar, size_t i)
{
    return (registrar->port->guid ^ UINT64_C(0x7100000000000000)) + (i << 40);
}

static void make_mgid(size_t i, uint8_t mgid[MAD_GID_SIZE])
{
    mad_gid_make(UINT64_C(0xff15123400000000), 0x7700 + i, mgid);
}

static void receive(void *ctx, const struct mad_packet *packet)
{
    struct registrar *registrar = ctx;
    struct mad_header header;
    mad_header_decode(packet->bytes, &header);
    size_t i = (uint32_t)header.tid;
    if (packet->timed_out || header.status != 0 || i >= registrar->count) {
        return;
    }
    /* An alias is refused with a zero in its place. */
    registrar->confirmed[i] =
        registrar->kinds[i] != REGISTER_ALIAS ||
        mad_get_bits(packet->bytes + MAD_SA_HEADER_SIZE, 64 * (2 + i % 7), 64) != 0;
}

void registrar_init(struct registrar *registrar, struct world *world, struct sim_port *port)
{
    *registrar =
        (struct registrar){world, port, sim_client_attach(port, receive, registrar), 0, {0}, {0}};
}

/* Writes the record, and the attribute and mask that go with it. */
static void describe(const struct registrar *registrar, size_t i, bool ends,
                     struct mad_sa_header *header, uint8_t *data)
{
    const struct sim_port *port = registrar->port;
    struct mad_service_record service = {
        .id = FIRST_SERVICE + i, .pkey = 0xFFFF, .lease_s = UINT32_MAX};
    struct mad_inform_info inform = {.first_lid = 0xFFFF,
                                     .is_generic = 1,
                                     .subscribe = !ends,
                                     .type = 0xFFFF,
                                     .trap = FIRST_TRAP + i,
                                     .qp = 1,
                                     .producer = 0xFFFFFF};
    struct mad_member_record machine = {.qkey = 1, .pkey = 0xFFFF, .join_state = 1};
    switch (registrar->kinds[i]) {
    case REGISTER_SERVICE:
        mad_gid_make(port->info.gid_prefix, port->guid, service.gid);
        mad_service_record_encode(&service, data);
        header->attribute = UMAD_SA_ATTR_SERVICE_REC;
        header->component_mask = 0x77;
        break;
    case REGISTER_SUBSCRIPTION:
        mad_inform_info_encode(&inform, data);
        header->attribute = UMAD_ATTR_INFORM_INFO;
        break;
    case REGISTER_ALIAS:
        mad_guid_info_record_encode(
            &(struct mad_guid_info_record){.lid = port->info.lid, .block = i / 7}, data);
        mad_set_bits(data, 64 * (2 + i % 7), 64, alias_of(registrar, i));
        header->attribute = UMAD_SA_ATTR_GUID_INFO_REC;
        header->component_mask = 3 | 1 << (5 + i % 7);
        break;
    default:
        make_mgid(i, machine.mgid);
        mad_gid_make(port->info.gid_prefix, port->guid, machine.port_gid);
        mad_member_record_encode(&machine, data);
        header->attribute = UMAD_SA_ATTR_MCMEMBER_REC;
        header->component_mask = 0x130C7;
    }
}

static void ask(struct registrar *registrar, size_t i, bool ends)
{
    uint8_t bytes[MAD_SIZE] = {0};
    bool deletes = ends && registrar->kinds[i] != REGISTER_SUBSCRIPTION;
    struct mad_sa_header header = {.base_version = 1,
                                   .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                   .class_version = 2,
                                   .method = deletes ? UMAD_SA_METHOD_DELETE : UMAD_METHOD_SET,
                                   .tid = ends ? REGISTRAR_MAX + i : i};
    describe(registrar, i, ends, &header, bytes + MAD_SA_HEADER_SIZE);
    mad_sa_header_encode(&header, bytes);
    sim_client_send(registrar->client,
                    &(struct mad_packet){.peer = {.lid = registrar->port->info.sm_lid, .qp = 1},
                                         .bytes = bytes,
                                         .size = sizeof(bytes),
                                         .timeout_ms = TIMEOUT_MS},
                    RETRIES);
}

void registrar_add(struct registrar *registrar, enum registration kind)
{
    if (registrar->count < REGISTRAR_MAX && registrar->port->info.state == MAD_PORT_ACTIVE) {
        registrar->kinds[registrar->count] = kind;
        ask(registrar, registrar->count++, false);
    }
}

void registrar_ask_all(struct registrar *registrar, bool ends)
{
    for (size_t i = 0; i < registrar->count; i++) {
        ask(registrar, i, ends);
    }
}

size_t registrar_count_confirmed(const struct registrar *registrar)
{
    size_t count = 0;
    for (size_t i = 0; i < registrar->count; i++) {
        count += registrar->confirmed[i];
    }
    return count;
}

static bool is_held(const struct registrar *registrar, size_t i, const struct fabric *state)
{
    uint8_t mgid[MAD_GID_SIZE];
    bool found = false;
    switch (registrar->kinds[i]) {
    case REGISTER_SERVICE:
        TABLE_FOREACH (struct fabric_service, service, state->services) {
            found |= service->service_id == FIRST_SERVICE + i;
        }
        return found;
    case REGISTER_SUBSCRIPTION:
        TABLE_FOREACH (struct fabric_subscription, subscription, state->subscriptions) {
            found |= subscription->trap == FIRST_TRAP + i;
        }
        return found;
    case REGISTER_ALIAS:
        return table_get(state->aliases, alias_of(registrar, i)) != NULL;
    default:
        make_mgid(i, mgid);
        return fabric_group(state, mgid) != NULL &&
               fabric_membership(state, fabric_group(state, mgid), registrar->port->guid) != NULL;
    }
}

size_t registrar_count_lost(const struct registrar *registrar, const struct fabric *state)
{
    size_t count = 0;
    for (size_t i = 0; i < registrar->count; i++) {
        count += registrar->confirmed[i] && !is_held(registrar, i, state);
    }
    return count;
}

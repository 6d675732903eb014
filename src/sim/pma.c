/* A device's performance management agent (IBA 16.1), which gives out and clears its meters. */
#include "sim/core.h"

enum { RESPONSE_TIME = 18, EXTENDED_SELECT2_BIT = 32, FEC_REED_SOLOMON = 2 };

/* The select masks of PortCountersExtended follow the order of its fields. */
static const enum mad_counter extended_order[] = {
    MAD_TRANSMIT_DATA,         MAD_RECEIVE_DATA,        MAD_TRANSMIT_PACKETS,
    MAD_RECEIVE_PACKETS,       MAD_UNICAST_TRANSMITTED, MAD_UNICAST_RECEIVED,
    MAD_MULTICAST_TRANSMITTED, MAD_MULTICAST_RECEIVED};

static uint32_t selected(const uint8_t *data, enum mad_pm_attribute attribute)
{
    uint32_t select = mad_get_bits(data, MAD_PM_SELECT_BIT, 16), counters = 0;
    if (attribute == MAD_PM_COUNTERS) {
        return select | (uint32_t)mad_get_bits(data, MAD_PM_SELECT2_BIT, 8) << 16;
    }
    if (attribute == MAD_PM_EXTENDED_SPEEDS) {
        return mad_get_bits(data, 64, 64) != 0 ? UINT32_MAX : 0;
    }
    for (size_t i = 0; i < ARRAY_SIZE(extended_order); i++) {
        counters |= (select >> i & 1) << extended_order[i];
    }
    uint32_t errors = mad_get_bits(data, EXTENDED_SELECT2_BIT, 32);
    return counters | (errors & (MAD_COUNTER(TRANSMIT_DATA) - 1)) |
           (errors >> MAD_TRANSMIT_DATA & 3) << MAD_TRANSMIT_WAIT;
}

static uint16_t serve_counters(struct sim_port *end, const struct mad_header *header, uint8_t *data)
{
    struct sim_node *node = end->node;
    uint32_t counters = mad_counters_in(header->attribute, node->counter_capabilities);
    bool clears = header->method == UMAD_METHOD_SET && !node->ignores_clears;
    uint32_t cleared = clears ? selected(data, header->attribute) : 0;
    unsigned number = data[MAD_PM_PORT_BYTE], first = number, last = number;
    if (counters == 0) {
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    }
    if (number == MAD_PM_ALL_PORTS && node->counter_capabilities & MAD_PM_CAN_SUM) {
        first = 1;
        last = node->info.n_ports;
    } else if (sim_is_switch(node) ? number > node->info.n_ports : number != end->number) {
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    }
    uint64_t sums[MAD_COUNTERS] = {0};
    for (struct sim_port *port = node->ports + first; port <= node->ports + last; port++) {
        meter_update(port);
        meter_clear(port, header->attribute, cleared & counters);
        for (unsigned i = 0; port->meter != NULL && i < MAD_COUNTERS; i++) {
            sums[i] += meter_read(port, header->attribute, i);
        }
    }
    memset(data, 0, MAD_SIZE - MAD_PM_DATA_BYTE);
    data[MAD_PM_PORT_BYTE] = number;
    for (unsigned i = 0; i < MAD_COUNTERS; i++) {
        if (counters >> i & 1 && sums[i] != 0) {
            mad_counter_put(data, header->attribute, i, sums[i]);
        }
    }
    return UMAD_STATUS_SUCCESS;
}

static uint16_t serve(struct sim_port *port, const struct mad_header *header, uint8_t *data)
{
    uint32_t capabilities = port->node->counter_capabilities;
    if (header->base_version != UMAD_BASE_VERSION || header->class_version != 1) {
        return UMAD_STATUS_BAD_VERSION;
    }
    if (header->method != UMAD_METHOD_GET && header->method != UMAD_METHOD_SET) {
        return UMAD_STATUS_METHOD_NOT_SUPPORTED;
    }
    switch (header->attribute) {
    case UMAD_ATTR_CLASS_PORT_INFO:
        mad_class_port_info_encode(
            &(struct mad_class_port_info){.base_version = UMAD_BASE_VERSION,
                                          .class_version = 1,
                                          .capabilities = capabilities,
                                          .capabilities2 = capabilities >> 16,
                                          .response_time = RESPONSE_TIME},
            data);
        return UMAD_STATUS_SUCCESS;
    case MAD_PM_COUNTERS:
    case MAD_PM_EXTENDED:
    case MAD_PM_EXTENDED_SPEEDS:
        return serve_counters(port, header, data);
    default:
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    }
}

void pma_receive(struct sim_port *port, struct packet *packet)
{
    struct mad_header header;
    mad_header_decode(packet->bytes, &header);
    port->node->sim->counters.counter_gets += header.method == UMAD_METHOD_GET;
    port->node->sim->counters.counter_sets += header.method == UMAD_METHOD_SET;
    if (port->node->hides_counters) {
        return;
    }
    header.status = serve(port, &header, packet->bytes + MAD_PM_DATA_BYTE);
    header.method = UMAD_METHOD_GET_RESP;
    mad_header_encode(&header, packet->bytes);
    wire_send(port, &packet->source, packet->bytes);
}

/* perfquery asks this before it reads the Reed-Solomon counts. */
uint16_t serve_port_info_extended(struct request *request)
{
    if (!(request->node->counter_capabilities & MAD_PM_HAS_REED_SOLOMON)) {
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    }
    mad_set_bits(request->out, 0, 32, 1); /* It has modes of error correction. */
    mad_set_bits(request->out, 32, 16, FEC_REED_SOLOMON);
    return UMAD_STATUS_SUCCESS;
}

/*
 * RMPP for the SA's class (IBA 13.6), with Linux's window and timeouts. Every segment and every
 * acknowledgement crosses the fabric, and can be lost there. Owns the messages being joined.
 */
#include "sim/umad.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/buffer.h"

enum { TYPE_DATA = 1, TYPE_ACK = 2 };
enum { FLAG_FIRST = 2, FLAG_LAST = 4 };
enum {
    WINDOW = 64,
    ACK_TIMEOUT_MS = 2000,
    ASSEMBLY_TIMEOUT_S = 40,
    LINGER_S = 10, /* A finished message is remembered, to acknowledge its segments again. */
    /* PayloadLength counts the SA header of each segment too. */
    SEGMENT_OVERHEAD = UMAD_LEN_RMPP_DATA - MAD_SA_DATA_SIZE,
};

struct assembly_key {
    uint64_t tid;
    uint32_t lid, method;
};

struct assembly {
    struct assembly_key key;
    UT_hash_handle hh;
    struct timer timer;
    struct sim_client *client;
    struct buffer message;
    uint32_t in_order, last_acked, window_end;
    uint64_t ahead;        /* Bit N: segment in_order + 1 + N has come. */
    uint32_t last_segment; /* Zero until it has come. */
    size_t last_size;
};

bool rmpp_applies(const struct sim_client *client, const uint8_t *bytes)
{
    struct mad_header common;
    mad_header_decode(bytes, &common);
    if (client->raw_rmpp || common.mgmt_class != UMAD_CLASS_SUBN_ADM) {
        return false;
    }
    struct mad_sa_header header;
    mad_sa_header_decode(bytes, &header);
    return header.rmpp_flags & UMAD_RMPP_FLAG_ACTIVE;
}

static void send_segment(struct send *send, uint32_t number)
{
    size_t total = send->size - MAD_SA_HEADER_SIZE;
    size_t offset = (size_t)(number - 1) * MAD_SA_DATA_SIZE;
    size_t size = MIN(total - offset, MAD_SA_DATA_SIZE);
    bool is_first = number == 1, is_last = number == send->n_segments;
    struct mad_sa_header header;
    mad_sa_header_decode(send->bytes, &header);
    header.rmpp_version = UMAD_RMPP_VERSION;
    header.rmpp_type = TYPE_DATA;
    header.rmpp_status = 0;
    header.rmpp_flags =
        UMAD_RMPP_FLAG_ACTIVE | (is_first ? FLAG_FIRST : 0) | (is_last ? FLAG_LAST : 0);
    header.rmpp_segment = number;
    header.rmpp_length = is_first  ? total + send->n_segments * SEGMENT_OVERHEAD
                         : is_last ? size + SEGMENT_OVERHEAD
                                   : 0;
    uint8_t bytes[MAD_SIZE] = {0};
    mad_sa_header_encode(&header, bytes);
    memcpy(bytes + MAD_SA_HEADER_SIZE, send->bytes + MAD_SA_HEADER_SIZE + offset, size);
    wire_send(send->client->port, &send->peer, bytes);
}

static void fill_window(struct send *send)
{
    while (send->last_sent < MIN(send->window_end, send->n_segments)) {
        send_segment(send, ++send->last_sent);
    }
    bool is_sooner = send->timeout_ms != 0 && send->timeout_ms < ACK_TIMEOUT_MS;
    send_wait(send, is_sooner ? send->timeout_ms : ACK_TIMEOUT_MS);
}

void rmpp_send(struct send *send)
{
    send->last_sent = send->last_acked;
    fill_window(send);
}

static void receive_ack(struct sim_client *client, uint16_t lid, const struct mad_sa_header *ack)
{
    struct send *send;
    DL_FOREACH (client->sends, send) {
        if (send->header.tid == ack->tid && send->peer.lid == lid &&
            (send->header.method ^ ack->method) == UMAD_METHOD_RESP_MASK) {
            break;
        }
    }
    if (send == NULL || ack->rmpp_segment <= send->last_acked ||
        ack->rmpp_segment > send->n_segments || ack->rmpp_length < send->window_end) {
        return;
    }
    send->last_acked = ack->rmpp_segment;
    send->last_sent = MAX(send->last_sent, send->last_acked);
    send->window_end = ack->rmpp_length;
    send->retries_left = send->retries;
    if (send->last_acked == send->n_segments) {
        send_wait(send, send->timeout_ms);
    } else {
        fill_window(send);
    }
}

static void assembly_free(struct assembly *assembly)
{
    timer_stop(assembly->client->sim, &assembly->timer);
    buffer_close(&assembly->message);
    free(assembly);
}

static void assembly_expired(struct timer *timer)
{
    struct assembly *assembly = CONTAINER_OF(timer, struct assembly, timer);
    HASH_DEL(assembly->client->assemblies, assembly);
    assembly_free(assembly);
}

void rmpp_forget(struct sim_client *client)
{
    struct assembly *assembly = client->assemblies;
    HASH_CLEAR(hh, client->assemblies);
    while (assembly != NULL) {
        struct assembly *next = assembly->hh.next;
        assembly_free(assembly);
        assembly = next;
    }
}

/* The message that a segment belongs to. Only a first segment starts one. */
static struct assembly *find_assembly(struct sim_client *client, const struct packet *packet,
                                      const struct mad_sa_header *header)
{
    struct assembly_key key;
    memset(&key, 0, sizeof(key));
    key.tid = header->tid;
    key.lid = packet->source.lid;
    key.method = header->method;
    struct assembly *assembly;
    HASH_FIND(hh, client->assemblies, &key, sizeof(key), assembly);
    if (assembly == NULL && header->rmpp_segment == 1) {
        assembly = xmalloc(sizeof(*assembly));
        *assembly = (struct assembly){.key = key, .client = client, .window_end = 1};
        buffer_put(&assembly->message, packet->bytes, MAD_SA_HEADER_SIZE);
        HASH_ADD(hh, client->assemblies, key, sizeof(key), assembly);
        timer_start(client->sim, &assembly->timer, ASSEMBLY_TIMEOUT_S * US_PER_S, assembly_expired);
    }
    return assembly;
}

static void acknowledge(struct assembly *assembly, const struct packet *packet,
                        struct mad_sa_header header)
{
    header.method ^= UMAD_METHOD_RESP_MASK;
    header.rmpp_type = TYPE_ACK;
    header.rmpp_flags = UMAD_RMPP_FLAG_ACTIVE;
    header.rmpp_segment = assembly->last_acked = assembly->in_order;
    header.rmpp_length = assembly->window_end;
    uint8_t bytes[MAD_SIZE] = {0};
    mad_sa_header_encode(&header, bytes);
    wire_send(assembly->client->port, &packet->source, bytes);
}

static void store_segment(struct assembly *assembly, const struct packet *packet,
                          const struct mad_sa_header *header)
{
    struct buffer *message = &assembly->message;
    size_t end = MAD_SA_HEADER_SIZE + (size_t)header->rmpp_segment * MAD_SA_DATA_SIZE;
    if (end > message->size) {
        buffer_extend(message, end - message->size);
    }
    memcpy(message->bytes + end - MAD_SA_DATA_SIZE, packet->bytes + MAD_SA_HEADER_SIZE,
           MAD_SA_DATA_SIZE);
    if (header->rmpp_flags & FLAG_LAST) {
        assembly->last_segment = header->rmpp_segment;
        assembly->last_size = MIN(header->rmpp_length - SEGMENT_OVERHEAD, MAD_SA_DATA_SIZE);
    }
    assembly->ahead |= UINT64_C(1) << (header->rmpp_segment - assembly->in_order - 1);
    for (; assembly->ahead & 1; assembly->ahead >>= 1) {
        assembly->in_order++;
    }
}

static bool is_whole(const struct assembly *assembly)
{
    return assembly->last_segment != 0 && assembly->in_order >= assembly->last_segment;
}

static void finish(struct assembly *assembly, const struct packet *packet)
{
    struct buffer message = assembly->message;
    assembly->message = (struct buffer){0};
    timer_start(assembly->client->sim, &assembly->timer, LINGER_S * US_PER_S, assembly_expired);
    size_t size = MAD_SA_HEADER_SIZE + (size_t)(assembly->last_segment - 1) * MAD_SA_DATA_SIZE +
                  assembly->last_size;
    client_deliver(
        assembly->client,
        &(struct mad_packet){.peer = packet->source, .bytes = message.bytes, .size = size});
    buffer_close(&message);
}

static void receive_data(struct sim_client *client, const struct packet *packet,
                         const struct mad_sa_header *header)
{
    struct assembly *assembly = find_assembly(client, packet, header);
    if (assembly == NULL || header->rmpp_segment > assembly->window_end) {
        return;
    }
    if (is_whole(assembly) || header->rmpp_segment <= assembly->last_acked) {
        acknowledge(assembly, packet, *header);
        return;
    }
    if (header->rmpp_segment <= assembly->in_order) {
        return;
    }
    store_segment(assembly, packet, header);
    if (is_whole(assembly)) {
        acknowledge(assembly, packet, *header);
        finish(assembly, packet);
    } else if (assembly->in_order == assembly->window_end) {
        assembly->window_end += WINDOW;
        acknowledge(assembly, packet, *header);
    }
}

void rmpp_receive(struct sim_client *client, const struct packet *packet)
{
    struct mad_sa_header header;
    mad_sa_header_decode(packet->bytes, &header);
    if (header.rmpp_version != UMAD_RMPP_VERSION) {
        return;
    }
    if (header.rmpp_type == TYPE_DATA) {
        receive_data(client, packet, &header);
    } else if (header.rmpp_type == TYPE_ACK) {
        receive_ack(client, packet->source.lid, &header);
    }
}

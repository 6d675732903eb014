/* The kernel's side of umad. Owns clients and their sends. A client's callback is always the last
 * thing that an event does, because it may free either. */
#include "sim/client.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "sim/umad.h"

enum { SHORTEST_SEND = 36 }; /* The common and RMPP headers. */

struct sim_client *sim_client_attach(struct sim_port *port, sim_receive_fn *receive, void *ctx)
{
    struct sim *sim = port->node->sim;
    struct sim_client *client = xmalloc(sizeof(*client));
    *client = (struct sim_client){.sim = sim,
                                  .port = port,
                                  .receive = receive,
                                  .ctx = ctx,
                                  .high_tid = ++sim->clients_attached};
    DL_APPEND(port->endpoint->clients, client);
    return client;
}

struct sim_client *client_attach_own(struct sim_port *port, sim_receive_fn *receive, void *ctx)
{
    struct sim_client *client = sim_client_attach(port, receive, ctx);
    client->is_own = true;
    return client;
}

struct sim_client *sim_manager_attach(struct sim_port *port, sim_receive_fn *receive, void *ctx)
{
    const uint64_t all[2] = {UINT64_MAX, UINT64_MAX};
    struct sim_client *client = sim_client_attach(port, receive, ctx);
    if (sim_client_listen(client, UMAD_CLASS_SUBN_LID_ROUTED, 1, all) < 0 ||
        sim_client_listen(client, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, all) < 0 ||
        sim_client_listen(client, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, all) < 0 ||
        sim_client_hold_issm(client) < 0) {
        sim_client_detach(client);
        return NULL;
    }
    return client;
}

bool node_has_program(const struct sim_node *node)
{
    PORT_FOREACH (port, node) {
        const struct sim_client *client;
        DL_FOREACH (port->endpoint != NULL ? port->endpoint->clients : NULL, client) {
            if (!client->is_own) {
                return true;
            }
        }
    }
    return false;
}

static void set_issm(struct sim_port *port, struct sim_client *holder)
{
    port->endpoint->issm = holder;
    port->endpoint->manager_answered = false;
    port->info.capabilities &= ~(uint32_t)MAD_CAP_IS_SM;
    port->info.capabilities |= holder != NULL ? MAD_CAP_IS_SM : 0;
    trap_capabilities_changed(port);
}

int sim_client_hold_issm(struct sim_client *client)
{
    if (client->port->endpoint->issm != NULL) {
        return -EAGAIN;
    }
    set_issm(client->port, client);
    return 0;
}

void send_free(struct send *send)
{
    timer_stop(send->client->sim, &send->timer);
    DL_DELETE(send->client->sends, send);
    free(send);
}

void client_cancel_sends(struct sim_client *client)
{
    struct send *send, *next;
    DL_FOREACH_SAFE (client->sends, send, next) {
        timer_stop(client->sim, &send->timer);
        free(send);
    }
    client->sends = NULL;
}

void sim_client_detach(struct sim_client *client)
{
    if (client == NULL) {
        return;
    }
    if (client->port->endpoint->issm == client) {
        set_issm(client->port, NULL);
    }
    client_cancel_sends(client);
    rmpp_forget(client);
    DL_DELETE(client->port->endpoint->clients, client);
    free(client);
}

/* The client on 'port' that listens for any of what is 'wanted', or NULL. */
static struct sim_client *find_listener(const struct sim_port *port, const struct interest *wanted)
{
    struct sim_client *client;
    DL_FOREACH (port->endpoint->clients, client) {
        for (size_t i = 0; i < client->n_interests; i++) {
            const struct interest *held = &client->interests[i];
            if (held->mgmt_class == wanted->mgmt_class &&
                held->class_version == wanted->class_version &&
                (held->methods[0] & wanted->methods[0] || held->methods[1] & wanted->methods[1])) {
                return client;
            }
        }
    }
    return NULL;
}

int sim_client_listen(struct sim_client *client, uint8_t mgmt_class, uint8_t class_version,
                      const uint64_t methods[2])
{
    const struct interest interest = {mgmt_class, class_version, {methods[0], methods[1]}};
    if (client->n_interests == CLIENT_MAX_CLASSES || find_listener(client->port, &interest)) {
        return -EINVAL;
    }
    client->interests[client->n_interests++] = interest;
    return 0;
}

void sim_client_disable_rmpp(struct sim_client *client)
{
    client->raw_rmpp = true;
}

static bool is_response(const struct mad_header *header)
{
    return header->method & UMAD_METHOD_RESP_MASK || header->method == UMAD_METHOD_TRAP_REPRESS;
}

static void transmit(struct send *send)
{
    if (send->last_acked < send->n_segments) {
        rmpp_send(send);
        return;
    }
    /* An RMPP request that has been acknowledged is not sent again: it only waits. */
    if (send->n_segments == 0) {
        wire_send(send->client->port, &send->peer, send->bytes);
    }
    send_wait(send, send->timeout_ms);
}

static void expire(struct timer *timer)
{
    struct send *send = CONTAINER_OF(timer, struct send, timer);
    if (send->retries_left > 0) {
        send->retries_left--;
        transmit(send);
        return;
    }
    struct sim_client *client = send->client;
    uint8_t header[MAD_HEADER_SIZE];
    memcpy(header, send->bytes, sizeof(header));
    const struct mad_packet packet = {.peer = send->peer,
                                      .bytes = header,
                                      .size = sizeof(header),
                                      .timeout_ms = send->timeout_ms,
                                      .timed_out = true};
    send_free(send);
    client->receive(client->ctx, &packet);
}

void send_wait(struct send *send, uint32_t timeout_ms)
{
    if (timeout_ms == 0) {
        send_free(send);
    } else {
        timer_start(send->client->sim, &send->timer, timeout_ms * US_PER_MS, expire);
    }
}

/* Requests clash by TID and class. Responses clash only if they go to the same place too. */
static bool is_in_flight(const struct send *new)
{
    const struct send *old;
    DL_FOREACH (new->client->sends, old) {
        if (old->header.tid == new->header.tid &&
            old->header.mgmt_class == new->header.mgmt_class &&is_response(&old->header) ==
                is_response(&new->header) &&
            (!is_response(&new->header) || old->peer.lid == new->peer.lid)) {
            return true;
        }
    }
    return false;
}

static struct send *send_new(struct sim_client *client, const struct mad_packet *packet,
                             unsigned retries)
{
    struct send *send = xcalloc(1, sizeof(*send) + MAX(packet->size, MAD_SIZE));
    send->client = client;
    send->peer = packet->peer;
    send->timeout_ms = packet->timeout_ms;
    send->retries = send->retries_left = retries;
    send->size = MAX(packet->size, MAD_SA_HEADER_SIZE);
    memcpy(send->bytes, packet->bytes, packet->size);
    mad_header_decode(send->bytes, &send->header);
    if (!is_response(&send->header)) {
        send->header.tid = (uint64_t)client->high_tid << 32 | (uint32_t)send->header.tid;
        mad_header_encode(&send->header, send->bytes);
    }
    if (rmpp_applies(client, send->bytes)) {
        send->n_segments = MAX(howmany(send->size - MAD_SA_HEADER_SIZE, MAD_SA_DATA_SIZE), 1);
        send->window_end = 1;
    }
    return send;
}

int sim_client_send(struct sim_client *client, const struct mad_packet *packet, unsigned retries)
{
    if (packet->size < SHORTEST_SEND) {
        return -EINVAL;
    }
    struct send *send = send_new(client, packet, retries);
    if ((send->n_segments == 0 && packet->size > MAD_SIZE) || is_in_flight(send)) {
        free(send);
        return -EINVAL;
    }
    const struct sim_observer *observer = &client->sim->observer;
    if (observer->sent != NULL && !client->is_own) {
        observer->sent(observer->ctx, client->port, packet);
    }
    DL_APPEND(client->sends, send);
    transmit(send);
    return 0;
}

static struct send *find_request(const struct sim_client *client, const struct mad_header *response)
{
    struct send *send;
    DL_FOREACH (client->sends, send) {
        if (send->header.tid == response->tid && send->header.mgmt_class == response->mgmt_class &&
            !is_response(&send->header)) {
            break;
        }
    }
    return send;
}

void client_deliver(struct sim_client *client, const struct mad_packet *packet)
{
    struct mad_header header;
    mad_header_decode(packet->bytes, &header);
    if (is_response(&header)) {
        struct send *request = find_request(client, &header);
        if (request == NULL ||
            (!is_smp_class(header.mgmt_class) && request->peer.has_grh != packet->peer.has_grh)) {
            return;
        }
        send_free(request);
    }
    client->receive(client->ctx, packet);
}

static struct sim_client *find_receiver(const struct sim_port *port,
                                        const struct mad_header *header)
{
    if (is_response(header)) {
        struct sim_client *client;
        DL_SEARCH_SCALAR(port->endpoint->clients, client, high_tid, header->tid >> 32);
        return client;
    }
    struct interest wanted = {header->mgmt_class, header->class_version, {0}};
    wanted.methods[header->method / 64] = UINT64_C(1) << header->method % 64;
    return find_listener(port, &wanted);
}

static void refuse_unheard(struct sim_port *port, const struct packet *packet,
                           struct mad_header *header)
{
    uint8_t bytes[MAD_SIZE];
    memcpy(bytes, packet->bytes, MAD_SIZE);
    header->method = UMAD_METHOD_GET_RESP;
    header->status = UMAD_STATUS_ATTR_NOT_SUPPORTED;
    if (header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
        header->status |= UMAD_SMP_DIRECTION;
    }
    mad_header_encode(header, bytes);
    wire_send(port, &packet->source, bytes);
}

void clients_receive(struct sim_port *port, const struct packet *packet)
{
    struct mad_header header;
    mad_header_decode(packet->bytes, &header);
    if (header.base_version != UMAD_BASE_VERSION) {
        return;
    }
    struct sim_client *client = find_receiver(port, &header);
    if (client == NULL) {
        if ((header.method == UMAD_METHOD_GET || header.method == UMAD_METHOD_SET) &&
            !is_multicast_lid(packet->dlid)) {
            refuse_unheard(port, packet, &header);
        }
    } else if (rmpp_applies(client, packet->bytes)) {
        rmpp_receive(client, packet);
    } else {
        client_deliver(
            client,
            &(struct mad_packet){.peer = packet->source, .bytes = packet->bytes, .size = MAD_SIZE});
    }
}

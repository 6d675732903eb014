/* Serves the preloaded library: each umad agent, and each holder of issm, is a client of the core.
 */
#include "sim/program/server.h"

#include <errno.h>
#include <utlist.h>

#include "mad/rate.h"

/* A program that does not read loses what comes after this much. */
enum { MAX_BACKLOG = 64 << 20, NO_QP = 0xFFFFFF };

/* With its top bit set, a Q_Key stands for the sending QP's own. */
#define OWN_QKEY UINT32_C(0x80000000)

static void describe_port(const struct sim_port *port, umad_port_t *shown, uint16_t *pkeys)
{
    const struct mad_port_info *info = &port->info;
    *shown = (umad_port_t){
        .ca_name = ADAPTER_NAME,
        .portnum = port->number,
        .base_lid = info->lid,
        .lmc = info->lmc,
        .sm_lid = info->sm_lid,
        .sm_sl = info->sm_sl,
        .state = info->state,
        .phys_state = info->physical_state,
        .rate = mad_link_mbps(info, mad_capabilities(info)) / 1000,
        .capmask = htobe32(info->capabilities),
        .gid_prefix = htobe64(info->gid_prefix),
        .port_guid = htobe64(port->guid),
        .pkeys_size = MIN(port->n_pkeys, MAX_SHOWN_PKEYS),
        .link_layer = "InfiniBand",
    };
    memcpy(pkeys, port->pkeys, shown->pkeys_size * sizeof(*pkeys));
}

static void describe(struct connection *connection, const struct sim_node *node)
{
    struct adapter adapter = {
        .ca =
            {
                .ca_name = ADAPTER_NAME,
                .node_type = node->info.type,
                .numports =
                    sim_is_switch(node) ? 0 : MIN(node->info.n_ports, UMAD_CA_MAX_PORTS - 1),
                .fw_ver = QSM_VERSION,
                .ca_type = "qsm-sim",
                .hw_ver = "0",
                .node_guid = htobe64(node->info.node_guid),
                .system_guid = htobe64(node->info.system_guid),
            },
    };
    snprintf(adapter.node, sizeof(adapter.node), "%s", node->name);
    for (int i = !sim_is_switch(node); i <= adapter.ca.numports; i++) {
        describe_port(&node->ports[i], &adapter.ports[i], adapter.pkeys[i]);
    }
    connection_answer(connection, 0);
    buffer_put(&connection->out, &adapter, sizeof(adapter));
    connection->role = ROLE_DONE;
}

static void receive(void *ctx, const struct mad_packet *packet)
{
    const struct agent *agent = ctx;
    struct connection *reader = agent->owner->partner;
    if (reader == NULL || connection_backlog(reader) > MAX_BACKLOG) {
        return;
    }
    const struct mad_address *peer = &packet->peer;
    struct ib_user_mad header = {
        .agent_id = agent - agent->owner->agents,
        .status = packet->timed_out ? ETIMEDOUT : 0,
        .timeout_ms = packet->timeout_ms,
        .length = sizeof(header) + packet->size,
        .addr = {.qpn = htobe32(peer->qp),
                 .lid = htobe16(peer->lid),
                 .sl = peer->sl,
                 .path_bits = peer->path_bits,
                 .grh_present = peer->has_grh,
                 .gid_index = peer->gid_index,
                 .hop_limit = peer->hop_limit,
                 .traffic_class = peer->traffic_class,
                 .flow_label = htobe32(peer->flow_label),
                 .pkey_index = peer->pkey_index},
    };
    memcpy(header.addr.gid, peer->gid, MAD_GID_SIZE);
    uint8_t *body = connection_queue(reader, FRAME_PACKET, header.length);
    memcpy(body, &header, sizeof(header));
    memcpy(body + sizeof(header), packet->bytes, packet->size);
}

static struct agent *find_agent(struct connection *connection, uint32_t id)
{
    return id < UMAD_CA_MAX_AGENTS && connection->agents[id].client ? &connection->agents[id]
                                                                    : NULL;
}

static int send_packet(struct connection *connection, const uint8_t *body, size_t size)
{
    struct ib_user_mad header;
    if (size < sizeof(header)) {
        return -EINVAL;
    }
    memcpy(&header, body, sizeof(header));
    const ib_mad_addr_t *to = &header.addr;
    struct mad_packet packet = {
        .peer = {.lid = be16toh(to->lid),
                 .qp = be32toh(to->qpn),
                 .sl = to->sl,
                 .path_bits = to->path_bits,
                 .pkey_index = to->pkey_index,
                 .has_grh = to->grh_present,
                 .gid_index = to->gid_index,
                 .hop_limit = to->hop_limit,
                 .traffic_class = to->traffic_class,
                 .flow_label = be32toh(to->flow_label)},
        .bytes = body + sizeof(header),
        .size = size - sizeof(header),
        .timeout_ms = header.timeout_ms,
    };
    memcpy(packet.peer.gid, to->gid, MAD_GID_SIZE);
    if (packet.peer.qp == 1 && !(be32toh(to->qkey) & OWN_QKEY)) {
        packet.peer.qp = NO_QP; /* QP 1 would not take it. */
    }
    const struct agent *agent = find_agent(connection, header.agent_id);
    return agent != NULL ? sim_client_send(agent->client, &packet, header.retries) : -EINVAL;
}

static int add_agent(struct connection *connection, const struct registration *wanted)
{
    int id = 0;
    while (find_agent(connection, id) != NULL) {
        id++;
    }
    if (id == UMAD_CA_MAX_AGENTS) {
        return -ENOMEM;
    }
    struct agent *agent = &connection->agents[id];
    struct sim_client *client = sim_client_attach(connection->port, receive, agent);
    if (sim_client_listen(client, wanted->mgmt_class, wanted->class_version, wanted->methods) < 0) {
        sim_client_detach(client);
        return -EINVAL;
    }
    if (!wanted->kernel_rmpp) {
        sim_client_disable_rmpp(client);
    }
    *agent = (struct agent){connection, client};
    return id;
}

static int remove_agent(struct connection *connection, uint32_t id)
{
    struct agent *agent = find_agent(connection, id);
    if (agent == NULL) {
        return -EINVAL;
    }
    sim_client_detach(agent->client);
    agent->client = NULL;
    return 0;
}

static bool handle_call(struct connection *connection, enum frame_type type, const uint8_t *body,
                        size_t size)
{
    struct registration registration;
    uint32_t id;
    if (type == FRAME_POST) {
        send_packet(connection, body, size);
    } else if (type == FRAME_SEND) {
        connection_answer(connection, send_packet(connection, body, size));
    } else if (type == FRAME_REGISTER && size == sizeof(registration)) {
        memcpy(&registration, body, size);
        connection_answer(connection, add_agent(connection, &registration));
    } else if (type == FRAME_UNREGISTER && size == sizeof(id)) {
        memcpy(&id, body, size);
        connection_answer(connection, remove_agent(connection, id));
    } else {
        return false;
    }
    return true;
}

static bool try_issm(struct connection *connection)
{
    /* It neither sends nor listens, so it never receives. */
    struct sim_client *client = sim_client_attach(connection->port, NULL, NULL);
    if (sim_client_hold_issm(client) < 0) {
        sim_client_detach(client);
        return false;
    }
    connection->issm = client;
    connection_answer(connection, 0);
    return true;
}

static void handle_place(struct connection *connection, enum frame_type type, struct place *place)
{
    struct server *server = connection->server;
    place->node[CABLING_MAX_NAME] = '\0';
    struct sim_node *node;
    int result = find_node(server->sim, place->node, &node);
    if (result == 0 && type == FRAME_DESCRIBE) {
        describe(connection, node);
        return;
    }
    if (result < 0 || place->port < 0 || place->port > node->info.n_ports ||
        sim_is_switch(node) != (place->port == 0)) {
        connection_answer(connection, result < 0 ? result : -ENODEV);
        connection->role = ROLE_DONE;
        return;
    }
    connection->port = &node->ports[place->port];
    connection->role = type == FRAME_OPEN ? ROLE_PORT : ROLE_ISSM;
    if (type == FRAME_OPEN) {
        connection->handle = server->ports_opened = server->ports_opened % INT32_MAX + 1;
        connection_answer(connection, connection->handle);
    } else if (!try_issm(connection) && !place->wait) {
        connection_answer(connection, -EAGAIN);
        connection->role = ROLE_DONE;
    }
}

static bool pair(struct connection *reader, int32_t handle)
{
    struct connection *port;
    DL_SEARCH_SCALAR(reader->server->connections, port, handle, handle);
    if (port == NULL || port->role != ROLE_PORT || port->partner != NULL) {
        return false;
    }
    port->partner = reader;
    reader->partner = port;
    reader->role = ROLE_PACKETS;
    connection_answer(reader, 0);
    return true;
}

bool ports_handle(struct connection *connection, enum frame_type type, const uint8_t *body,
                  size_t size)
{
    struct place place;
    int32_t handle;
    if (connection->role != ROLE_NEW) {
        return connection->role == ROLE_PORT && handle_call(connection, type, body, size);
    }
    if (type == FRAME_LISTEN && size == sizeof(handle)) {
        memcpy(&handle, body, size);
        return pair(connection, handle);
    }
    if ((type != FRAME_DESCRIBE && type != FRAME_OPEN && type != FRAME_HOLD_ISSM) ||
        size != sizeof(place)) {
        return false;
    }
    memcpy(&place, body, size);
    handle_place(connection, type, &place);
    return true;
}

void ports_release(struct connection *connection)
{
    for (uint32_t id = 0; id < UMAD_CA_MAX_AGENTS; id++) {
        remove_agent(connection, id);
    }
    if (connection->partner != NULL) {
        connection->partner->partner = NULL;
    }
    if (connection->issm == NULL) {
        return;
    }
    sim_client_detach(connection->issm);
    struct connection *other;
    DL_FOREACH (connection->server->connections, other) {
        if (other->role == ROLE_ISSM && other->port == connection->port && try_issm(other)) {
            break;
        }
    }
}

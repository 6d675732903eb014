/* Hosts as SA clients. Each owns a client of the kernel, and has at most one query out for each of
 * its needs. */
#include "sim/hosts.h"

#include <stdlib.h>

#include "mad/sa.h"
#include "sim/core.h"

enum {
    PATH_MASK = 0x340C,
    BROADCAST_MASK = 0x10083,
    GROUP_MASK = 0x173F7,
    FULL_MEMBER = 1,
    /* The kernel repeats a query ten times, at a tenth of the caller's timeout. */
    REPEATS = 10,
    PEER_TIMEOUT_MS = 1000,
    CONNECTION_TIMEOUT_MS = 2000,
    JOIN_TIMEOUT_MS = 3000,
    EVENT_DELAY_US = 200,
    FIRST_PATH_PAUSE_US = 100000,
    LONGEST_PATH_PAUSE_US = 1600000,
    LONGEST_BACKOFF_S = 16,
    /* A program sends to a peer this often, and turns to another after so many failures. */
    PACKET_INTERVAL_US = 100000,
    PEER_PATIENCE = 10,
};

/* One thing that a host keeps asking for. */
struct need {
    struct host *host;
    struct timer timer;
    uint32_t tid; /* Of the query that is out, or zero. */
    struct sim_service service;
    uint64_t waiting_since_us; /* NEVER while it is not waiting. */
};

struct path {
    struct need need;
    const struct sim_port *destination;
    uint16_t dlid;     /* As it was answered, or zero while there is no path. */
    unsigned failures; /* In a row. */
};

struct host {
    struct sim *sim;
    struct sim_port *port;
    struct sim_client *client;
    uint32_t last_tid;
    uint64_t interval_us, reregistrations, flushes;
    struct mad_address sm; /* As cached. */
    uint16_t pkey;         /* Of the IPoIB interface. */
    struct timer class_port_info;

    struct path peers[SIM_HOST_PEERS]; /* IPoIB's, which are kept. */
    struct path connection;            /* rdma_cm's, which is asked for each time. */
    uint64_t connection_pause_us;      /* After the last refusal, or zero. */

    struct need join;
    bool join_is_void; /* The one that is out began before the last flush. */
    unsigned n_joined, backoff_s;
    uint16_t mlids[SIM_HOST_GROUPS];
    struct mad_member_record broadcast;
};

/* Sends the record in 'bytes' to the SA, and returns the TID. */
static uint32_t query(struct host *host, uint8_t method, uint16_t attribute, uint64_t mask,
                      uint32_t timeout_ms, uint8_t bytes[MAD_SIZE])
{
    const struct mad_sa_header header = {
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = UMAD_CLASS_SUBN_ADM,
        .class_version = UMAD_SA_CLASS_VERSION,
        .method = method,
        .tid = ++host->last_tid,
        .attribute = attribute,
        .component_mask = mask,
    };
    mad_sa_header_encode(&header, bytes);
    const struct mad_packet packet = {
        .peer = host->sm, .bytes = bytes, .size = MAD_SIZE, .timeout_ms = timeout_ms / REPEATS};
    sim_client_send(host->client, &packet, REPEATS);
    return host->last_tid;
}

static void start_waiting(const struct host *host, struct need *need)
{
    need->waiting_since_us = MIN(need->waiting_since_us, host->sim->now_us);
}

static uint64_t waited_us(const struct host *host, const struct need *need)
{
    return need->waiting_since_us != NEVER ? host->sim->now_us - need->waiting_since_us : 0;
}

static void stop_waiting(const struct host *host, struct need *need)
{
    need->service.longest_us = MAX(need->service.longest_us, waited_us(host, need));
    need->waiting_since_us = NEVER;
}

/* Counts how a query ended. Returns whether it succeeded. */
static bool count_outcome(struct need *need, const struct mad_packet *packet, uint16_t status,
                          bool is_right)
{
    struct sim_service *service = &need->service;
    uint64_t *counter = packet->timed_out ? &service->timed_out
                        : status != 0     ? &service->refused
                        : !is_right       ? &service->wrong
                                          : &service->answered;
    ++*counter;
    return counter == &service->answered;
}

/* IPoIB's first interface uses the first key of the table, as a full member would name it. */
static uint16_t first_pkey(const struct sim_port *port)
{
    return port->pkeys[0] | MAD_PKEY_FULL;
}

static bool is_fit(const struct host *host, const struct sim_port *other)
{
    return other->node->info.type == MAD_NODE_ADAPTER && !other->node->impostor &&
           other->info.state == MAD_PORT_ACTIVE && pkey_match(other, host->port->pkeys[0]) >= 0;
}

/* A port that runs no host has no address for others to send to. */
static const struct sim_port *pick_destination(struct host *host)
{
    struct sim *sim = host->sim;
    const struct sim_port *other = sim->end_ports[rng_below(&sim->rng, sim->n_end_ports)];
    return is_fit(host, other) && other->endpoint->host != NULL ? other : host->port;
}

static void ask_path(struct path *path, uint32_t timeout_ms)
{
    struct host *host = path->need.host;
    struct mad_path_record record = {.n_paths = 1, .pkey = host->pkey};
    mad_gid_make(host->port->info.gid_prefix, host->port->guid, record.sgid);
    mad_gid_make(host->port->info.gid_prefix, path->destination->guid, record.dgid);
    uint8_t bytes[MAD_SIZE] = {0};
    mad_path_record_encode(&record, bytes + MAD_SA_HEADER_SIZE);
    start_waiting(host, &path->need);
    path->need.tid =
        query(host, UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, PATH_MASK, timeout_ms, bytes);
}

/* No SA knows of a reboot before the trap arrives, and an answer may be on its way by then. */
static bool names_destination(const struct sim_port *port, uint16_t lid)
{
    const struct sim_endpoint *end = port->endpoint;
    return port->info.lid != 0
               ? has_lid(port, lid)
               : end->lost_lid != 0 && lid >> end->lost_lmc == end->lost_lid >> end->lost_lmc;
}

/* Returns whether there is a path now. */
static bool take_path(struct path *path, const struct mad_packet *packet, uint16_t status,
                      const uint8_t *data)
{
    const struct host *host = path->need.host;
    struct mad_path_record record;
    mad_path_record_decode(data, &record);
    bool is_right =
        has_lid(host->port, record.slid) && names_destination(path->destination, record.dlid);
    bool succeeded = count_outcome(&path->need, packet, status, is_right);
    path->dlid = succeeded ? record.dlid : 0;
    path->failures = succeeded ? 0 : path->failures + 1;
    if (succeeded) {
        stop_waiting(host, &path->need);
    }
    return succeeded;
}

static void ask_for_peer(struct timer *timer)
{
    struct path *path = CONTAINER_OF(timer, struct path, need.timer);
    struct host *host = path->need.host;
    if (path->failures >= PEER_PATIENCE) {
        path->destination = host->port;
    } else if (path->failures == 0 &&
               (path->destination == host->port || !is_fit(host, path->destination))) {
        path->destination = pick_destination(host);
    }
    ask_path(path, PEER_TIMEOUT_MS);
}

static void peer_ended(struct path *path, const struct mad_packet *packet, uint16_t status,
                       const uint8_t *data)
{
    struct host *host = path->need.host;
    if (take_path(path, packet, status, data)) {
        return;
    }
    /* The SA's own word that another port is out of reach is service too. */
    if (!packet->timed_out && status > UINT8_MAX && path->destination != host->port) {
        stop_waiting(host, &path->need);
    }
    uint64_t pause_us = path->failures > PEER_PATIENCE ? LONGEST_PATH_PAUSE_US : PACKET_INTERVAL_US;
    timer_start(host->sim, &path->need.timer, packet->timed_out ? 0 : pause_us, ask_for_peer);
}

static void ask_for_connection(struct timer *timer)
{
    struct path *path = CONTAINER_OF(timer, struct path, need.timer);
    struct host *host = path->need.host;
    path->destination = path->failures == 0 ? pick_destination(host) : host->port;
    ask_path(path, CONNECTION_TIMEOUT_MS);
}

/* Hosts that started together drift apart. */
static uint64_t next_query_us(struct host *host)
{
    uint64_t interval_us = host->interval_us;
    return interval_us == NEVER ? NEVER
                                : interval_us / 2 + 1 + rng_below(&host->sim->rng, interval_us + 1);
}

/* A host that is refused does not go on asking much more often than it would otherwise. */
static uint64_t pause_after_refusal(struct host *host)
{
    uint64_t longest_us = MIN(host->interval_us, LONGEST_PATH_PAUSE_US);
    host->connection_pause_us =
        MAX(MIN(host->connection_pause_us * 2, longest_us), FIRST_PATH_PAUSE_US);
    return host->connection_pause_us;
}

static void connection_ended(struct host *host, const struct mad_packet *packet, uint16_t status,
                             const uint8_t *data)
{
    struct path *path = &host->connection;
    uint64_t delay_us = 0;
    if (take_path(path, packet, status, data)) {
        host->connection_pause_us = 0;
        delay_us = next_query_us(host);
    } else if (!packet->timed_out && path->destination == host->port) {
        delay_us = pause_after_refusal(host);
    }
    timer_start(host->sim, &path->need.timer, delay_us, ask_for_connection);
}

/* ff12:401b:PKEY::ffff:ffff for broadcast, and ff12:401b:PKEY::1 for 224.0.0.1. */
static void next_mgid(const struct host *host, uint8_t mgid[MAD_GID_SIZE])
{
    mad_gid_make(UINT64_C(0xff12401b) << 32 | (uint64_t)host->pkey << 16,
                 host->n_joined == 0 ? UINT32_MAX : 1, mgid);
}

static void ask_join(struct timer *timer)
{
    struct host *host = CONTAINER_OF(timer, struct host, join.timer);
    struct mad_member_record record = {0};
    if (host->n_joined > 0) {
        record = host->broadcast;
        record.mlid = 0;
        record.mtu_selector = record.rate_selector = UMAD_SA_SELECTOR_EXACTLY;
    }
    next_mgid(host, record.mgid);
    mad_gid_make(host->port->info.gid_prefix, host->port->guid, record.port_gid);
    record.pkey = host->pkey;
    record.join_state = FULL_MEMBER;
    uint8_t bytes[MAD_SIZE] = {0};
    mad_member_record_encode(&record, bytes + MAD_SA_HEADER_SIZE);
    start_waiting(host, &host->join);
    host->join.tid =
        query(host, UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC,
              host->n_joined > 0 ? GROUP_MASK : BROADCAST_MASK, JOIN_TIMEOUT_MS, bytes);
}

static void join_ended(struct host *host, const struct mad_packet *packet, uint16_t status,
                       const uint8_t *data)
{
    struct mad_member_record record;
    uint8_t mgid[MAD_GID_SIZE];
    mad_member_record_decode(data, &record);
    next_mgid(host, mgid);
    bool is_right = is_multicast_lid(record.mlid) && memcmp(record.mgid, mgid, sizeof(mgid)) == 0;
    bool succeeded = count_outcome(&host->join, packet, status, is_right || host->join_is_void);
    if (host->join_is_void) {
        host->join_is_void = false;
        timer_start(host->sim, &host->join.timer, 0, ask_join);
        return;
    }
    if (!succeeded) {
        timer_start(host->sim, &host->join.timer, host->backoff_s * US_PER_S, ask_join);
        host->backoff_s = MIN(host->backoff_s * 2, LONGEST_BACKOFF_S);
        return;
    }
    if (host->n_joined == 0) {
        host->broadcast = record;
    }
    host->mlids[host->n_joined++] = record.mlid;
    host->backoff_s = 1;
    if (host->n_joined < SIM_HOST_GROUPS) {
        timer_start(host->sim, &host->join.timer, 0, ask_join);
    } else {
        stop_waiting(host, &host->join);
    }
}

static void ask_class_port_info(struct timer *timer)
{
    uint8_t bytes[MAD_SIZE] = {0};
    query(CONTAINER_OF(timer, struct host, class_port_info), UMAD_METHOD_GET,
          UMAD_ATTR_CLASS_PORT_INFO, 0, JOIN_TIMEOUT_MS, bytes);
}

/* Whether 'tid' ends the need's query. */
static bool ends(struct need *need, uint32_t tid)
{
    bool is_ours = need->tid == tid;
    need->tid = is_ours ? 0 : need->tid;
    return is_ours;
}

static void receive(void *ctx, const struct mad_packet *packet)
{
    uint8_t bytes[MAD_SIZE] = {0};
    const uint8_t *data = bytes + MAD_SA_HEADER_SIZE;
    memcpy(bytes, packet->bytes, MIN(packet->size, MAD_SIZE));
    struct mad_header header;
    mad_header_decode(bytes, &header);
    struct host *host = ctx;
    if (ends(&host->connection.need, header.tid)) {
        connection_ended(host, packet, header.status, data);
    } else if (ends(&host->join, header.tid)) {
        join_ended(host, packet, header.status, data);
    }
    for (struct path *peer = host->peers; peer < host->peers + SIM_HOST_PEERS; peer++) {
        if (ends(&peer->need, header.tid)) {
            peer_ended(peer, packet, header.status, data);
        }
    }
}

static void give_up(struct need *need)
{
    timer_stop(need->host->sim, &need->timer);
    stop_waiting(need->host, need);
    need->tid = 0;
}

static void stop_asking(struct host *host)
{
    client_cancel_sends(host->client);
    timer_stop(host->sim, &host->class_port_info);
    give_up(&host->connection.need);
    give_up(&host->join);
    host->connection.failures = host->connection_pause_us = 0;
    for (size_t i = 0; i < SIM_HOST_PEERS; i++) {
        give_up(&host->peers[i].need);
    }
}

/* A query that is out stays with the LID that it was sent to, and the next waits for its end. */
static void ask_soon(struct need *need, timer_fn *ask)
{
    if (need->tid == 0 && need->host->port->info.state == MAD_PORT_ACTIVE) {
        timer_start(need->host->sim, &need->timer, EVENT_DELAY_US, ask);
    }
}

/* IPoIB drops its paths and its groups. */
static void flush(struct host *host)
{
    host->flushes++;
    host->pkey = first_pkey(host->port);
    for (struct path *peer = host->peers; peer < host->peers + SIM_HOST_PEERS; peer++) {
        peer->dlid = peer->failures = 0;
        ask_soon(&peer->need, ask_for_peer);
    }
    host->n_joined = 0;
    host->backoff_s = 1;
    host->join_is_void = host->join.tid != 0;
    ask_soon(&host->join, ask_join);
}

void host_event(struct sim_port *port, enum port_event event)
{
    struct host *host = port->endpoint != NULL ? port->endpoint->host : NULL;
    if (host == NULL) {
        return;
    }
    host->reregistrations += event == EVENT_CLIENT_REREGISTER;
    host->sm = (struct mad_address){.lid = port->info.sm_lid, .qp = 1, .sl = port->info.sm_sl};
    int index = pkey_match(port, MAD_PKEY_FULL | MAD_PKEY_DEFAULT);
    host->sm.pkey_index = MAX(index, 0);
    if (port->info.state != MAD_PORT_ACTIVE) {
        stop_asking(host);
    } else if (event != EVENT_PKEY_CHANGE && host->class_port_info.slot == 0) {
        timer_start(host->sim, &host->class_port_info, US_PER_S, ask_class_port_info);
    }
    if (event == EVENT_PKEY_CHANGE ? host->pkey != first_pkey(port) : event != EVENT_SM_CHANGE) {
        flush(host);
    }
    if (event == EVENT_PORT_STATE || host->connection.failures > 0) {
        ask_soon(&host->connection.need, ask_for_connection);
    }
}

void sim_host_start(struct sim_port *port, uint64_t interval_us)
{
    sim_host_stop(port);
    struct host *host = port->endpoint->host = xmalloc(sizeof(*host));
    const struct need need = {.host = host, .waiting_since_us = NEVER};
    *host = (struct host){
        .sim = port->node->sim,
        .port = port,
        .client = client_attach_own(port, receive, host),
        .interval_us = interval_us,
        .connection.need = need,
        .join = need,
    };
    for (size_t i = 0; i < SIM_HOST_PEERS; i++) {
        host->peers[i] = (struct path){.need = need, .destination = port};
    }
    host_event(port, EVENT_PORT_STATE);
    host->flushes = 0;
}

void sim_host_stop(struct sim_port *port)
{
    struct host *host = port->endpoint->host;
    if (host != NULL) {
        stop_asking(host);
        sim_client_detach(host->client);
        free(host);
        port->endpoint->host = NULL;
    }
}

void sim_hosts_start(struct sim *sim, uint64_t interval_us)
{
    for (size_t i = 0; i < sim->n_end_ports; i++) {
        struct sim_port *port = sim->end_ports[i];
        if (port->node->info.type == MAD_NODE_ADAPTER && port->peer != NULL) {
            sim_host_start(port, interval_us);
        }
    }
}

void sim_hosts_stop(struct sim *sim)
{
    for (size_t i = 0; i < sim->n_end_ports; i++) {
        sim_host_stop(sim->end_ports[i]);
    }
}

static void add_service(const struct host *host, const struct need *need, struct sim_service *sum)
{
    sum->answered += need->service.answered;
    sum->refused += need->service.refused;
    sum->timed_out += need->service.timed_out;
    sum->wrong += need->service.wrong;
    sum->unserved_us = MAX(sum->unserved_us, waited_us(host, need));
    sum->longest_us = MAX(sum->longest_us, MAX(need->service.longest_us, sum->unserved_us));
}

static void add_report(const struct sim_port *port, struct sim_host_report *report)
{
    const struct host *host = port->endpoint->host;
    if (host == NULL) {
        return;
    }
    report->running++;
    report->reregistrations += host->reregistrations;
    report->flushes += host->flushes;
    add_service(host, &host->connection.need, &report->paths);
    add_service(host, &host->join, &report->joins);
    bool is_served = host->connection.dlid != 0;
    bool has_stale_path = false;
    for (const struct path *peer = host->peers; peer < host->peers + SIM_HOST_PEERS; peer++) {
        add_service(host, &peer->need, &report->paths);
        is_served &= peer->dlid != 0;
        has_stale_path |= peer->dlid != 0 && is_fit(host, peer->destination) &&
                          !has_lid(peer->destination, peer->dlid);
    }
    if (port->info.state == MAD_PORT_ACTIVE) {
        report->active++;
        report->misdirected += has_stale_path;
        report->stale += host->sm.lid != port->info.sm_lid || host->sm.sl != port->info.sm_sl;
        report->served += is_served;
        report->joined += host->n_joined == SIM_HOST_GROUPS;
    }
}

void sim_host_report(const struct sim_port *port, struct sim_host_report *report)
{
    *report = (struct sim_host_report){0};
    add_report(port, report);
}

void sim_hosts_report(const struct sim *sim, struct sim_host_report *report)
{
    *report = (struct sim_host_report){0};
    for (size_t i = 0; i < sim->n_end_ports; i++) {
        add_report(sim->end_ports[i], report);
    }
}

uint16_t sim_host_mlid(const struct sim_port *port, unsigned group)
{
    const struct host *host = port->endpoint->host;
    return host != NULL && group < host->n_joined ? host->mlids[group] : 0;
}

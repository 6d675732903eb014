#include "world.h"

#include <arpa/inet.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"

static uint64_t now_us(void *ctx)
{
    return ((struct world *)ctx)->now_us;
}

static void offload(void *ctx, runtime_fn *work, runtime_fn *done, void *arg)
{
    struct world *world = ctx;
    assert(world->work == NULL);
    world->work = work;
    world->done = done;
    world->work_arg = arg;
}

static bool run_work(struct world *world)
{
    runtime_fn *work = world->work;
    if (work != NULL) {
        world->work = NULL;
        work(world->work_arg);
        world->done(world->work_arg);
    }
    return work != NULL;
}

static uint64_t propose(void *ctx, const struct fabric *base, const struct fabric *next)
{
    struct world *world = ctx;
    change_encode(base, next, ++world->proposals, &world->entries);
    return world->proposals;
}

static bool committed(void *ctx, uint64_t ticket)
{
    return ((struct world *)ctx)->follower.current.change >= ticket;
}

static bool commit(struct world *world)
{
    struct reader entries = {world->entries.bytes, world->entries.size, false};
    bool any = entries.left > 0;
    while (entries.left > 0) {
        struct error error;
        size_t size;
        const uint8_t *entry = change_next_entry(&entries, &size);
        int rc = follower_apply(&world->follower, world->follower.current.index + 1, entry, size,
                                &error);
        assert(rc == 0);
    }
    world->entries.size = 0;
    return any;
}

static void keep_sent(void *ctx, const struct mad_packet *packet)
{
    struct world *world = ctx;
    assert(packet->size >= MAD_SA_HEADER_SIZE);
    world->sent = xgrow(world->sent, world->n_sent, &world->capacity, sizeof(*world->sent));
    struct sent *sent = &world->sent[world->n_sent++];
    *sent = (struct sent){
        .peer = packet->peer, .bytes = xmemdup(packet->bytes, packet->size), .size = packet->size};
    mad_sa_header_decode(packet->bytes, &sent->header);
}

static size_t managers(void *ctx, struct mad_sm_info *infos, size_t room)
{
    (void)ctx;
    assert(room >= 2);
    infos[0] = (struct mad_sm_info){GUID(1), 7, 0, 14, MAD_SM_MASTER};
    infos[1] = (struct mad_sm_info){GUID(2), 7, 0, 14, MAD_SM_STANDBY};
    return 2;
}

static void keep_line(void *ctx, enum log_level level, const char *module, const char *line)
{
    struct world *world = ctx;
    (void)level, (void)module;
    snprintf(world->log, sizeof(world->log), "%s", line);
    world->n_logged++;
}

static void add_node(struct fabric *fabric, unsigned lid)
{
    bool is_switch = lid > N_HOSTS;
    struct fabric_node *node = fabric_put_node(fabric, NODE(lid), is_switch ? 18 : 1);
    node->type = is_switch ? MAD_NODE_SWITCH : MAD_NODE_ADAPTER;
    node->partition_cap = is_switch ? 8 : 64;
    node->switch_info.multicast_cap = is_switch ? WORLD_MLIDS : 0;
    node->switch_info.enforcement_cap = is_switch ? 32 : 0;
    snprintf((char *)node->description, sizeof(node->description), "node%u", lid);
    for (unsigned i = !is_switch; i <= node->n_ports; i++) {
        node->ports[i].info = (struct mad_port_info){.m_key = 0xbad,
                                                     .state = MAD_PORT_ACTIVE,
                                                     .width_active = 2,
                                                     .speed_active = 4,
                                                     .mtu_cap = 5,
                                                     .neighbor_mtu = 5,
                                                     .guid_cap = 12};
    }
    node->ports[!is_switch].guid = GUID(lid);
    fabric_put_address(
        fabric, &(struct fabric_address){
                    .guid = GUID(lid), .node_guid = NODE(lid), .lid = lid, .port = !is_switch});
    if (is_switch) {
        struct fabric_routes *routes = table_put(
            &fabric->routes, NODE(lid), row_new(offsetof(struct fabric_routes, ports) + 64));
        routes->guid = NODE(lid);
        memset(routes->ports, lid == SPINE ? MAD_LFT_NO_ROUTE : UPLINK, 64);
        routes->ports[lid] = 0;
    }
}

static void plug(struct fabric *fabric, unsigned lid, unsigned port, unsigned to, unsigned to_port)
{
    fabric_edit_port(fabric, NODE(lid), port)->peer_guid = NODE(to);
    fabric_edit_port(fabric, NODE(lid), port)->peer_port = to_port;
}

static void hang(struct world *world, unsigned lid, unsigned port, unsigned from,
                 unsigned from_port)
{
    plug(world->fabric, lid, port, from, from_port);
    plug(world->fabric, from, from_port, lid, port);
    world_set_route(world, from, lid, from_port);
}

static void build_fabric(struct world *world)
{
    for (unsigned lid = LEAF_A; lid <= SPINE; lid++) {
        add_node(world->fabric, lid);
    }
    hang(world, LEAF_A, UPLINK, SPINE, 1);
    hang(world, LEAF_B, UPLINK, SPINE, 2);
    for (unsigned i = 0; i < N_HOSTS; i++) {
        add_node(world->fabric, i + 1);
        hang(world, i + 1, 1, LEAF_A + i / 2, i % 2 + 1);
        world_set_route(world, SPINE, i + 1, i / 2 + 1);
    }
    struct fabric_subnet *settings =
        table_put(&world->fabric->subnet, 0, row_new(sizeof(*settings)));
    settings->prefix = MAD_DEFAULT_PREFIX;
}

struct world *world_new(const struct sa_io *options)
{
    struct world *world = xcalloc(1, sizeof(*world));
    world->fabric = &world->follower.current.fabric;
    world->runtime = (struct runtime){.ctx = world, .now_us = now_us, .offload = offload};
    world->replica = (struct replica){world, world->fabric, propose, committed};
    world->now_us = US_PER_S;
    world->qp = 1;
    log_set_sink(keep_line, world);
    build_fabric(world);
    struct sa_io io = options != NULL ? *options : (struct sa_io){0};
    io.runtime = &world->runtime;
    io.replica = &world->replica;
    io.ctx = world;
    io.send = keep_sent;
    io.managers = managers;
    io.port_guid = GUID(1);
    world->master = sa_new(&io);
    io.port_guid = GUID(2);
    world->standby = sa_new(&io);
    sa_set_role(world->master, SA_MASTER);
    world_settle(world);
    return world;
}

void world_clear_sent(struct world *world)
{
    while (world->n_sent > 0) {
        free(world->sent[--world->n_sent].bytes);
    }
    world->reply = NULL;
}

void world_free(struct world *world)
{
    sa_free(world->master);
    sa_free(world->standby);
    run_work(world);
    log_set_sink(NULL, NULL);
    world_clear_sent(world);
    free(world->sent);
    buffer_close(&world->entries);
    follower_close(&world->follower);
    free(world);
}

/* Returns when the master wants its next step. */
static uint64_t settle(struct world *world)
{
    uint64_t due_us;
    do {
        sa_step(world->standby);
        due_us = sa_step(world->master);
    } while ((!world->holds_work && run_work(world)) || (!world->holds_commits && commit(world)) ||
             due_us <= world->now_us);
    return due_us;
}

void world_settle(struct world *world)
{
    settle(world);
}

void world_wait(struct world *world, uint64_t ms)
{
    /* Time jumps only to the deadlines that the master names, so a missing one is noticed. */
    uint64_t end_us = world->now_us + ms * US_PER_MS;
    for (uint64_t due_us; (due_us = settle(world)) <= end_us;) {
        world->now_us = due_us;
    }
    world->now_us = end_us;
}

void world_fail_over(struct world *world)
{
    struct sa *dead = world->master;
    sa_set_role(dead, SA_SILENT);
    run_work(world);
    world->entries.size = 0;
    world->holds_commits = false;
    world->master = world->standby;
    world->standby = dead;
    sa_set_role(world->master, SA_MASTER);
    world_settle(world);
}

void world_send(struct world *world, unsigned lid, unsigned method, unsigned attribute,
                uint64_t mask, const uint8_t *wire)
{
    uint8_t bytes[MAD_SIZE] = {0};
    mad_sa_header_encode(&(struct mad_sa_header){.base_version = 1,
                                                 .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                                 .class_version = 2,
                                                 .method = method,
                                                 .tid = ++world->tid,
                                                 .attribute = attribute,
                                                 .sm_key = world->key,
                                                 .component_mask = mask},
                         bytes);
    if (wire != NULL) {
        memcpy(bytes + MAD_SA_HEADER_SIZE, wire, MAD_SA_DATA_SIZE);
    }
    struct mad_address peer = {.lid = lid,
                               .qp = world->qp,
                               .pkey_index = world->pkey_index,
                               .has_grh = world->source_guid != 0};
    mad_gid_make(MAD_DEFAULT_PREFIX, world->source_guid, peer.gid);
    sa_receive(world->master, &(struct mad_packet){.peer = peer, .bytes = bytes, .size = MAD_SIZE});
}

const struct sent *world_answer_to(const struct world *world, uint64_t tid)
{
    for (size_t i = world->n_sent; i-- > 0;) {
        const struct mad_sa_header *header = &world->sent[i].header;
        if (header->tid == tid && header->method & UMAD_METHOD_RESP_MASK) {
            return &world->sent[i];
        }
    }
    return NULL;
}

int world_ask(struct world *world, unsigned lid, unsigned method, unsigned attribute, uint64_t mask,
              const uint8_t *wire)
{
    world_send(world, lid, method, attribute, mask, wire);
    world_settle(world);
    world->reply = world_answer_to(world, world->tid);
    return world->reply != NULL ? world->reply->header.status : NO_ANSWER;
}

size_t world_count(const struct world *world)
{
    size_t stride = world->reply->header.record_words * 8;
    return stride != 0 ? (world->reply->size - MAD_SA_HEADER_SIZE) / stride : 0;
}

const uint8_t *world_record(const struct world *world, size_t n)
{
    assert(n < world_count(world));
    return world->reply->bytes + MAD_SA_HEADER_SIZE + n * world->reply->header.record_words * 8;
}

void world_set_keys(struct world *world, unsigned lid, const uint16_t *keys)
{
    size_t size = 0;
    while (keys[size / sizeof(*keys)] != 0) {
        size += sizeof(*keys);
    }
    struct fabric_pkeys *row = row_new(offsetof(struct fabric_pkeys, keys) + size);
    row->guid = GUID(lid);
    memcpy(row->keys, keys, size);
    table_put(&world->fabric->pkeys, row->guid, row);
}

void world_set_present(struct world *world, unsigned lid, bool present)
{
    struct fabric_address address = *fabric_address(world->fabric, GUID(lid));
    address.absent_since_s = !present;
    fabric_put_address(world->fabric, &address);
}

void world_set_route(struct world *world, unsigned switch_lid, unsigned lid, unsigned port)
{
    struct fabric_routes *routes = table_edit(&world->fabric->routes, NODE(switch_lid));
    routes->ports[lid] = port;
}

struct mad_member_record member_record(const char *mgid, unsigned lid, unsigned join_state)
{
    struct mad_member_record record = {.qkey = 0x0B1B, .pkey = 0xFFFF, .join_state = join_state};
    int parsed = inet_pton(AF_INET6, mgid, record.mgid);
    assert(parsed == 1);
    mad_gid_make(MAD_DEFAULT_PREFIX, GUID(lid), record.port_gid);
    return record;
}

int ask_member(struct world *world, unsigned lid, unsigned method, uint64_t mask,
               const struct mad_member_record *record)
{
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    mad_member_record_encode(record, wire);
    return world_ask(world, lid, method, UMAD_SA_ATTR_MCMEMBER_REC, mask, wire);
}

int join(struct world *world, unsigned lid, const char *mgid, unsigned join_state)
{
    struct mad_member_record record = member_record(mgid, lid, join_state);
    return ask_member(world, lid, SET, CREATE_MASK, &record);
}

int leave(struct world *world, unsigned lid, const char *mgid, unsigned join_state)
{
    struct mad_member_record record = member_record(mgid, lid, join_state);
    return ask_member(world, lid, DELETE, JOIN_MASK, &record);
}

struct mad_service_record service_record(uint64_t id, unsigned lid, uint32_t lease_s)
{
    struct mad_service_record record = {
        .id = id, .pkey = 0xFFFF, .lease_s = lease_s, .name = "disk"};
    mad_gid_make(MAD_DEFAULT_PREFIX, GUID(lid), record.gid);
    return record;
}

int ask_service(struct world *world, unsigned lid, unsigned method, uint64_t mask,
                const struct mad_service_record *record)
{
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    mad_service_record_encode(record, wire);
    return world_ask(world, lid, method, UMAD_SA_ATTR_SERVICE_REC, mask, wire);
}

int subscribe(struct world *world, unsigned lid, unsigned trap, bool subscribes)
{
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    mad_inform_info_encode(&(struct mad_inform_info){.first_lid = 0xFFFF,
                                                     .is_generic = 1,
                                                     .subscribe = subscribes,
                                                     .type = 0xFFFF,
                                                     .trap = trap,
                                                     .producer = 0xFFFFFF},
                           wire);
    return world_ask(world, lid, SET, UMAD_ATTR_INFORM_INFO, 0, wire);
}

int ask_alias(struct world *world, unsigned lid, unsigned method, unsigned of_lid, unsigned index,
              uint64_t guid)
{
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    mad_guid_info_record_encode(&(struct mad_guid_info_record){.lid = of_lid, .block = index / 8},
                                wire);
    mad_set_bits(wire, 64 + index % 8 * 64, 64, guid);
    return world_ask(world, lid, method, UMAD_SA_ATTR_GUID_INFO_REC, 3 | SA_BIT(4 + index % 8),
                     wire);
}

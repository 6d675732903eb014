#include "rig.h"

#include <stdlib.h>

void inbox_receive(void *inbox, const struct mad_packet *packet)
{
    struct inbox *self = inbox;
    self->count++;
    self->bytes.size = 0;
    buffer_put(&self->bytes, packet->bytes, packet->size);
    self->packet = *packet;
    self->packet.bytes = self->bytes.bytes;
}

void inbox_close(struct inbox *inbox)
{
    sim_client_detach(inbox->client);
    buffer_close(&inbox->bytes);
    *inbox = (struct inbox){0};
}

void rig_init(struct rig *rig, const char *fabric, uint64_t seed)
{
    *rig = (struct rig){0};
    const struct sim_options options = {.seed = seed, .uniform = seed == 0};
    struct error error;
    if ((strchr(fabric, '\n') != NULL
             ? sim_parse(fabric, strlen(fabric), &options, &rig->sim, &error)
             : sim_generate(fabric, &options, &rig->sim, &error)) < 0) {
        fail_msg("%s", error.text);
    }
    size_t i = 0;
    do {
        rig->port = sim_end_port_at(rig->sim, i++);
    } while (sim_is_switch(rig->port->node));
    rig->inbox.client = sim_client_attach(rig->port, inbox_receive, &rig->inbox);
}

void rig_close(struct rig *rig)
{
    inbox_close(&rig->inbox);
    inbox_close(&rig->manager.inbox);
    sim_free(rig->sim);
}

void rig_run(struct rig *rig, uint64_t ms)
{
    sim_advance(rig->sim, sim_now_us(rig->sim) + ms * US_PER_MS);
}

struct sim_node *rig_node(const struct rig *rig, const char *name)
{
    struct sim_node *node = sim_find(rig->sim, name);
    assert_non_null(node);
    return node;
}

struct sim_port *rig_port(const struct rig *rig, const char *name, unsigned number)
{
    return &rig_node(rig, name)->ports[number];
}

struct mad_smp rig_smp(struct rig *rig, const char *path, uint8_t method, uint16_t attribute,
                       uint32_t modifier)
{
    struct mad_smp smp = {.base_version = 1,
                          .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                          .class_version = 1,
                          .method = method,
                          .hop_count = strlen(path),
                          .tid = ++rig->last_tid,
                          .attribute = attribute,
                          .modifier = modifier,
                          .m_key = rig->m_key,
                          .dr_slid = MAD_LID_PERMISSIVE,
                          .dr_dlid = MAD_LID_PERMISSIVE};
    memcpy(smp.initial_path + 1, path, smp.hop_count);
    return smp;
}

void rig_post(struct rig *rig, uint16_t dlid, const struct mad_smp *smp)
{
    uint8_t bytes[MAD_SIZE];
    mad_smp_encode(smp, bytes);
    const struct mad_packet packet = {
        .peer.lid = dlid, .bytes = bytes, .size = MAD_SIZE, .timeout_ms = TIMEOUT_MS};
    assert_int_equal(sim_client_send(rig->inbox.client, &packet, 0), 0);
}

int rig_exchange(struct rig *rig, uint16_t dlid, const struct mad_smp *smp)
{
    size_t before = rig->inbox.count;
    rig_post(rig, dlid, smp);
    while (rig->inbox.count == before) {
        sim_advance(rig->sim, sim_next_us(rig->sim));
    }
    if (rig->inbox.packet.timed_out) {
        return NO_ANSWER;
    }
    mad_smp_decode(rig->inbox.packet.bytes, &rig->reply);
    return mad_smp_status(&rig->reply);
}

int rig_get(struct rig *rig, const char *path, uint16_t attribute, uint32_t modifier)
{
    const struct mad_smp smp = rig_smp(rig, path, GET, attribute, modifier);
    return rig_exchange(rig, MAD_LID_PERMISSIVE, &smp);
}

int rig_set(struct rig *rig, const char *path, uint16_t attribute, uint32_t modifier,
            const uint8_t data[MAD_SMP_DATA_SIZE])
{
    struct mad_smp smp = rig_smp(rig, path, SET, attribute, modifier);
    memcpy(smp.data, data, MAD_SMP_DATA_SIZE);
    return rig_exchange(rig, MAD_LID_PERMISSIVE, &smp);
}

int rig_get_by_lid(struct rig *rig, uint16_t lid, uint16_t attribute)
{
    struct mad_smp smp = rig_smp(rig, "", GET, attribute, 0);
    smp.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED;
    return rig_exchange(rig, lid, &smp);
}

int rig_set_port(struct rig *rig, const char *path, uint32_t modifier,
                 const struct mad_port_info *info)
{
    uint8_t data[MAD_SMP_DATA_SIZE];
    mad_port_info_encode(info, data);
    return rig_set(rig, path, UMAD_SM_ATTR_PORT_INFO, modifier, data);
}

struct mad_port_info unchanged(const struct sim_port *port)
{
    struct mad_port_info info = port->info;
    info.state = info.physical_state = 0;
    return info;
}

/* Breadth first from the switch of 'destination'. */
static void route_to(struct sim *sim, const struct sim_port *destination, struct sim_node **queue)
{
    const struct sim_port *last = destination->number == 0 ? destination : destination->peer;
    if (last == NULL || !sim_is_switch(last->node)) {
        return;
    }
    uint16_t lid = destination->info.lid;
    sim_lft_set(last->node, lid, last->number);
    queue[0] = last->node;
    for (size_t i = 0, size = 1; i < size; i++) {
        queue[i]->switch_info.linear_top = sim_end_port_count(sim);
        for (unsigned number = 1; number <= queue[i]->info.n_ports; number++) {
            const struct sim_port *port = &queue[i]->ports[number], *far = port->peer;
            if (sim_link_up(port) && sim_is_switch(far->node) &&
                sim_lft_get(far->node, lid) == MAD_LFT_NO_ROUTE) {
                sim_lft_set(far->node, lid, far->number);
                queue[size++] = far->node;
            }
        }
    }
}

static void activate(struct sim_node *node)
{
    for (unsigned number = !sim_is_switch(node); number <= node->info.n_ports; number++) {
        struct sim_port *port = &node->ports[number];
        if (sim_link_up(port)) {
            port->info.neighbor_mtu = MIN(port->info.mtu_cap, port->peer->info.mtu_cap);
            port->info.operational_vls = 1;
        }
        if (port->info.state == MAD_PORT_INIT) {
            port->info.state = MAD_PORT_ACTIVE;
        }
    }
}

void configure(struct sim *sim, const struct sim_port *master)
{
    struct sim_node **queue = xcalloc(sim_node_count(sim), sizeof(*queue));
    for (size_t i = 0; i < sim_end_port_count(sim); i++) {
        sim_end_port_at(sim, i)->info.lid = i + 1;
        route_to(sim, sim_end_port_at(sim, i), queue);
    }
    for (size_t i = 0; i < sim_end_port_count(sim); i++) {
        sim_end_port_at(sim, i)->info.sm_lid = master->info.lid;
    }
    for (size_t i = 0; i < sim_node_count(sim); i++) {
        activate(sim_node_at(sim, i));
    }
    free(queue);
}

static uint16_t lid_of(const struct sim *sim, const uint8_t gid[MAD_GID_SIZE])
{
    for (size_t i = 0; i < sim_end_port_count(sim); i++) {
        if (sim_end_port_at(sim, i)->guid == mad_gid_guid(gid)) {
            uint16_t lid = sim_end_port_at(sim, i)->info.lid;
            return lid != 0 ? lid : i + 1; /* As configure() gave it, before a reboot. */
        }
    }
    return 0;
}

static void answer_sa(const struct manager *manager, struct mad_header *header, uint8_t *record)
{
    if (header->attribute == UMAD_SA_ATTR_PATH_REC) {
        struct mad_path_record path;
        mad_path_record_decode(record, &path);
        path.slid = lid_of(manager->port->node->sim, path.sgid);
        path.dlid = lid_of(manager->port->node->sim, path.dgid);
        mad_path_record_encode(&path, record);
    } else if (header->attribute == UMAD_SA_ATTR_MCMEMBER_REC && manager->multicast) {
        struct mad_member_record member;
        mad_member_record_decode(record, &member);
        member.mlid = GROUP_MLID;
        mad_member_record_encode(&member, record);
    } else {
        header->status = UNSUPPORTED;
    }
}

static void manager_receive(void *ctx, const struct mad_packet *packet)
{
    struct manager *manager = ctx;
    struct mad_header header;
    mad_header_decode(packet->bytes, &header);
    if (manager->paused || packet->timed_out || (header.method != GET && header.method != SET)) {
        inbox_receive(&manager->inbox, packet);
        return;
    }
    uint8_t bytes[MAD_SIZE];
    struct mad_smp smp;
    if (mad_parse_smp(packet, &smp) == 0) {
        mad_sm_info_encode(&(struct mad_sm_info){.state = manager->state}, smp.data);
        mad_smp_make_reply(&smp, 0);
        mad_smp_encode(&smp, bytes);
    } else {
        memcpy(bytes, packet->bytes, MAD_SIZE);
        answer_sa(manager, &header, bytes + MAD_SA_HEADER_SIZE);
        header.method = UMAD_METHOD_GET_RESP;
        mad_header_encode(&header, bytes);
    }
    const struct mad_packet reply = {.peer = packet->peer, .bytes = bytes, .size = MAD_SIZE};
    assert_int_equal(sim_client_send(manager->inbox.client, &reply, 0), 0);
}

void manager_start(struct manager *manager, struct sim_port *port, uint8_t state)
{
    *manager = (struct manager){.port = port, .state = state};
    manager->inbox.client = sim_manager_attach(port, manager_receive, manager);
    assert_non_null(manager->inbox.client);
}

struct sim_audit rig_audit(struct rig *rig)
{
    uint64_t deadline_us = sim_now_us(rig->sim) + SIM_ASK_US;
    for (sim_ask_managers(rig->sim); sim_asking(rig->sim);) {
        assert_true(sim_next_us(rig->sim) <= deadline_us);
        sim_advance(rig->sim, sim_next_us(rig->sim));
    }
    struct sim_audit audit;
    sim_audit(rig->sim, &audit);
    return audit;
}

int rig_set_up(void **state)
{
    *state = xmalloc(sizeof(struct rig));
    rig_init(*state, "tree2:4", 0);
    return 0;
}

int rig_set_up_configured(void **state)
{
    rig_set_up(state);
    struct rig *rig = *state;
    manager_start(&rig->manager, rig_port(rig, "host00007", 1), MAD_SM_MASTER);
    configure(rig->sim, rig->manager.port);
    return 0;
}

int rig_tear_down(void **state)
{
    rig_close(*state);
    free(*state);
    return 0;
}

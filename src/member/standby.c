#include "member/standby.h"

#include "base/json.h"
#include "command/command.h"
#include "fabric/floating.h"
#include "fabric/hosts.h"
#include "member/state.h"

enum {
    /* Hosts hear of a new master within this time, also of a degraded one. */
    READS_AFTER_MS = 5000,
    /* A replica counts as fresh for this long after it held all that the master's did. */
    FRESH_MS = 1000,
    /* Members step at least twice as often, so a longer gap is a pause. */
    PAUSE_MS = 1000,
    /* What has queued up in the kernel is read within this time. */
    BACKLOG_MS = 200,
    /* Linux repeats a request sooner than this, so after that long we have answered all old ones.
     */
    STEADY_MS = 1000,
};

void standby_close(struct member *self)
{
    table_free(self->standby.strays);
}

/* When our replica was last known to hold all that the master's did, or zero. */
static uint64_t level_us(const struct member *self)
{
    int leader = cluster_state(self->cluster).leader;
    if (self->role != ROLE_FOLLOWER || leader == CLUSTER_NOBODY || leader == member_self(self) ||
        digests_differ_at(self, leader) != 0) {
        return 0;
    }
    struct report report = gossip_report(self, leader);
    return report.info.state == MAD_SM_MASTER && !report.degraded &&
                   store_version(self->store)->index >= report.applied_index
               ? report.heard_us
               : 0;
}

enum sa_role standby_step(struct member *self, bool is_master)
{
    struct standby *standby = &self->standby;
    const struct fabric_master *master = fabric_master(&self->view);
    uint64_t now_us = member_now_us(self);
    if (now_us > standby->stepped_us + PAUSE_MS * US_PER_MS) {
        standby->awake_us = standby->steady_us = now_us;
    }
    standby->stepped_us = now_us;
    /* A report that waited through a pause is older than it seems. */
    uint64_t fresh_us = now_us >= standby->awake_us + BACKLOG_MS * US_PER_MS ? level_us(self) : 0;
    if (is_master) {
        standby->reads_until_us = now_us + member_patience_us(self, READS_AFTER_MS, 6);
    } else if (fresh_us != 0) {
        standby->reads_until_us = MAX(standby->reads_until_us, fresh_us + FRESH_MS * US_PER_MS);
    }
    bool answers = now_us < standby->reads_until_us;
    if (is_master || !answers || master == NULL || !master->finished) {
        standby->steady_us = now_us;
    }
    return answers ? SA_READ_ONLY : SA_SILENT;
}

/* The master answers the host itself: a host takes its answer from any LID. */
void standby_pass_on(void *ctx, const struct mad_packet *write)
{
    struct member *self = ctx;
    const struct mad_address *peer = &write->peer;
    int master = gossip_master(self);
    /* A write that waited through a pause might undo what its host has since told the master. */
    if (master == CLUSTER_NOBODY || master == member_self(self) ||
        member_now_us(self) < self->standby.awake_us + BACKLOG_MS * US_PER_MS) {
        return;
    }
    struct buffer bytes = {0};
    buffer_put(&bytes, peer->gid, sizeof(peer->gid));
    buffer_put(&bytes, write->bytes, write->size);
    gossip_tell(self, master,
                json_pack("{s:s, s:[i, i, i, i, i, i, i], s:o}", "type", "sa_write", "from",
                          peer->lid, (int)peer->qp, peer->sl, peer->has_grh, peer->hop_limit,
                          peer->traffic_class, (int)peer->flow_label, "bytes",
                          json_of_bytes(&bytes)));
    buffer_close(&bytes);
}

void standby_hear_write(struct member *self, int member, json_t *message)
{
    int lid, qp, sl, has_grh, hop_limit, traffic_class, flow_label;
    struct buffer bytes = {0};
    (void)member;
    if (sm_status(self->sm).stage == SM_MASTER &&
        json_unpack(message, "{s:[i, i, i, i, i, i, i]}", "from", &lid, &qp, &sl, &has_grh,
                    &hop_limit, &traffic_class, &flow_label) == 0 &&
        json_take_bytes(json_object_get(message, "bytes"), &bytes) && bytes.size > MAD_GID_SIZE) {
        struct mad_packet write = {.peer = {.lid = (uint16_t)lid,
                                            .qp = (uint32_t)qp,
                                            .sl = (uint8_t)sl,
                                            .pkey_index = MAD_DEFAULT_PKEY_INDEX,
                                            .has_grh = has_grh,
                                            .hop_limit = (uint8_t)hop_limit,
                                            .traffic_class = (uint8_t)traffic_class,
                                            .flow_label = (uint32_t)flow_label},
                                   .bytes = bytes.bytes + MAD_GID_SIZE,
                                   .size = bytes.size - MAD_GID_SIZE};
        memcpy(write.peer.gid, bytes.bytes, MAD_GID_SIZE);
        sa_receive(self->sa, &write);
    }
    buffer_close(&bytes);
}

void standby_note_request(void *ctx, uint64_t port_guid, uint16_t attribute)
{
    struct member *self = ctx;
    struct standby *standby = &self->standby;
    uint64_t now_us = member_now_us(self);
    int master = gossip_master(self);
    bool is_class_port_info = attribute == UMAD_ATTR_CLASS_PORT_INFO;
    if (now_us >= standby->strays_us + US_PER_S) {
        table_clear(&standby->strays);
        standby->strays_us = now_us;
    }
    /* The first matters to a takeover that was gentle, and the second to a probe. */
    bool matters = fabric_host_follows(&self->view, port_guid)
                       ? now_us >= standby->steady_us + STEADY_MS * US_PER_MS
                       : is_class_port_info;
    if (matters && master != CLUSTER_NOBODY && master != member_self(self) &&
        table_get(standby->strays, port_guid) == NULL) {
        table_mark(&standby->strays, port_guid);
        gossip_tell(self, master,
                    json_pack("{s:s, s:I, s:b}", "type", "stray", "guid", (json_int_t)port_guid,
                              "class_port_info", is_class_port_info));
    }
}

void standby_hear_stray(struct member *self, int member, json_t *message)
{
    (void)member;
    sm_take_stray(self->sm, json_integer_value(json_object_get(message, "guid")),
                  json_is_true(json_object_get(message, "class_port_info")));
}

static uint64_t find_witness(const struct member *self)
{
    for (int i = 0; i < member_peers(self)->count; i++) {
        struct report report = gossip_report(self, i);
        if (i != member_self(self) && gossip_is_fit(self, i) &&
            fabric_port_of(&self->view, report.info.guid) != NULL) {
            return report.info.guid;
        }
    }
    return 0;
}

int standby_order_probe(void *ctx, struct command_run *run)
{
    struct member *self = ctx;
    uint64_t witness = find_witness(self);
    if (sm_status(self->sm).stage != SM_MASTER || self->role != ROLE_LEADER || witness == 0) {
        return error_set(&run->error, -EBUSY, "only a master with a standby can probe hosts");
    }
    /* Format 1 has no place for the result, and a floating LID no use for it. */
    if (command_flag(run, "start") && fabric_format(&self->view) >= 2 &&
        !fabric_is_floating(&self->view)) {
        sm_probe_hosts(self->sm, witness);
    }
    run->result = json_pack("{s:b}", "probing", sm_is_probing(self->sm));
    return 0;
}

/*
 * Before the cluster competes with a foreign master, it asks that master's administrator for its
 * multicast groups. Hosts join a broadcast group without naming its MTU or rate, so those would be
 * lost otherwise, and every group keeps its MLID. Only then do the members stop saying NotActive.
 */
#include "fabric/registry.h"
#include "mad/sa.h"
#include "sm/state.h"

enum {
    MAX_INQUIRIES = 3,
    TIMEOUT_MS = 1000,
    TID = 0x1E817,
    TRAP_LOCAL_CHANGE = 144,
    NOTICE_INFO = 4
};

static bool is_inheriting(const struct sm *sm)
{
    return sm->stage == SM_WATCHING && !sm->term.degraded && candidacy_may_write(sm) &&
           sm->inquiry_due_us != NEVER && fabric_orders(sm_state(sm))->mode == FABRIC_INHERITING;
}

/* Hosts make IPv6's solicited-node groups as they need them, and there is one for each host. */
static bool is_solicited_node(const uint8_t mgid[MAD_GID_SIZE])
{
    return mad_get_bits(mgid, 16, 16) == 0x601B && mad_get_bits(mgid, 64, 40) == 0x1FF;
}

static void put_group(struct fabric *next, const struct mad_member_record *record)
{
    if (record->mlid < FABRIC_MLID_FIRST || record->mlid == MAD_LID_PERMISSIVE ||
        record->mgid[0] != 0xFF || is_solicited_node(record->mgid)) {
        return;
    }
    struct fabric_group *group = row_new(sizeof(*group));
    group->id = fabric_group_id(record->mgid);
    memcpy(group->mgid, record->mgid, sizeof(group->mgid));
    group->qkey = record->qkey;
    group->flow_label = record->flow_label;
    group->mlid = record->mlid;
    group->pkey = record->pkey;
    group->mtu = record->mtu;
    group->rate = record->rate;
    group->lifetime = record->lifetime;
    group->sl = record->sl;
    group->traffic_class = record->traffic_class;
    group->hop_limit = record->hop_limit;
    group->scope = record->scope;
    table_put(&next->inherited_groups, group->id, group);
}

/* 'next' holds the groups, if the incumbent has named any. */
static void compete(struct sm *sm, struct fabric *next)
{
    fabric_edit_orders(next)->mode = FABRIC_COMPETING;
    sm->ticket = sm->io.replica->propose(sm->io.replica->ctx, sm_state(sm), next);
    sm->inquiry_due_us = NEVER;
    sm->owes_notice = true;
    fabric_close(next);
}

void inherit_receive(struct sm *sm, const struct mad_packet *packet)
{
    struct mad_sa_header header;
    if (!is_inheriting(sm) || packet->timed_out || packet->size < MAD_SA_HEADER_SIZE ||
        packet->peer.lid != sm->watched.lid) {
        return;
    }
    mad_sa_header_decode(packet->bytes, &header);
    size_t stride = (size_t)header.record_words * 8;
    if ((uint32_t)header.tid - TID >= MAX_INQUIRIES || header.status != 0) {
        return;
    }
    struct fabric next = {0};
    fabric_assign(&next, sm_state(sm));
    table_free(next.inherited_groups);
    table_free(next.groups);
    table_free(next.memberships);
    next.inherited_groups = next.memberships = NULL;
    for (size_t at = MAD_SA_HEADER_SIZE;
         stride >= mad_member_record_layout.wire_size && at + stride <= packet->size;
         at += stride) {
        struct mad_member_record record;
        mad_member_record_decode(packet->bytes + at, &record);
        put_group(&next, &record);
    }
    next.groups = table_share(next.inherited_groups);
    log_info("sm", "inherited %zu multicast groups from the foreign master",
             table_count(next.groups));
    compete(sm, &next);
}

static void send_to_incumbent(struct sm *sm, const uint8_t *bytes, uint32_t qp)
{
    sm->io.send(sm->io.ctx,
                &(struct mad_packet){.peer = {.lid = sm->watched.lid,
                                              .qp = qp,
                                              .pkey_index = qp != 0 ? MAD_DEFAULT_PKEY_INDEX : 0},
                                     .bytes = bytes,
                                     .size = MAD_SIZE,
                                     .timeout_ms = qp != 0 ? TIMEOUT_MS : 0},
                0);
}

static void inquire(struct sm *sm)
{
    uint8_t bytes[MAD_SIZE] = {0};
    mad_sa_header_encode(&(struct mad_sa_header){.base_version = UMAD_BASE_VERSION,
                                                 .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                                 .class_version = UMAD_SA_CLASS_VERSION,
                                                 .method = UMAD_SA_METHOD_GET_TABLE,
                                                 .tid = TID + sm->inquiries++,
                                                 .attribute = UMAD_SA_ATTR_MCMEMBER_REC},
                         bytes);
    send_to_incumbent(sm, bytes, 1);
    sm->inquiry_due_us = sm_now_us(sm) + TIMEOUT_MS * US_PER_MS;
}

/* Trap 144 makes the incumbent look at us now, and not at its next sweep. */
static void give_notice(struct sm *sm)
{
    uint8_t bytes[MAD_SIZE];
    struct mad_notice notice = {.is_generic = 1,
                                .type = NOTICE_INFO,
                                .producer = sm->own.type,
                                .trap = TRAP_LOCAL_CHANGE,
                                .issuer_lid = sm->own_port.lid};
    struct mad_smp smp = {.base_version = UMAD_BASE_VERSION,
                          .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                          .class_version = 1,
                          .method = UMAD_METHOD_TRAP,
                          .tid = TID,
                          .attribute = UMAD_ATTR_NOTICE};
    mad_notice_set_capabilities(&notice, sm->own_port.capabilities);
    mad_notice_encode(&notice, smp.data);
    mad_smp_encode(&smp, bytes);
    send_to_incumbent(sm, bytes, 0);
}

uint64_t inherit_step(struct sm *sm)
{
    if (sm->owes_notice && sm->stage == SM_WATCHING &&
        fabric_orders(sm_state(sm))->mode == FABRIC_COMPETING) {
        sm->owes_notice = false;
        give_notice(sm);
    }
    if (!is_inheriting(sm)) {
        return NEVER;
    }
    if (sm_now_us(sm) >= sm->inquiry_due_us && sm->inquiries < MAX_INQUIRIES) {
        inquire(sm);
    } else if (sm_now_us(sm) >= sm->inquiry_due_us) {
        struct fabric next = {0};
        log_warn(
            "sm",
            "the foreign master does not name its multicast groups: hosts will make them anew");
        fabric_assign(&next, sm_state(sm));
        compete(sm, &next);
    }
    return sm->inquiry_due_us;
}

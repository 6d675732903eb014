/*
 * Before the cluster competes with a foreign master, it asks that master's administrator for its
 * multicast groups. Hosts join a broadcast group without naming its MTU or rate, so those would be
 * lost otherwise, and every group keeps its MLID. Only then do the members stop saying NotActive.
 */
#include "fabric/guard.h"
#include "fabric/registry.h"
#include "mad/sa.h"
#include "sm/state.h"

enum { TRIES = 3, TIMEOUT_MS = 1000, TRAP_TID = 0x1E817, TRAP_LOCAL_CHANGE = 144, NOTICE_INFO = 4 };

static bool is_inheriting(const struct sm *sm)
{
    return sm->stage == SM_WATCHING && !sm->term.degraded && candidacy_may_write(sm) &&
           fabric_orders(sm_state(sm))->mode == FABRIC_INHERITING;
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

static void take_groups(const struct answer *answer, struct fabric *next)
{
    struct mad_sa_header header;
    mad_sa_header_decode(answer->data, &header);
    size_t stride = (size_t)header.record_words * 8;
    table_free(next->inherited_groups);
    table_free(next->groups);
    table_free(next->memberships);
    next->inherited_groups = next->memberships = NULL;
    for (size_t at = MAD_SA_HEADER_SIZE;
         stride >= mad_member_record_layout.wire_size && at + stride <= answer->size;
         at += stride) {
        struct mad_member_record record;
        mad_member_record_decode(answer->data + at, &record);
        put_group(next, &record);
    }
    next->groups = table_share(next->inherited_groups);
    log_info("sm", "inherited %zu multicast groups from the foreign master",
             table_count(next->groups));
}

static void got_groups(void *owner, const struct request *request, const struct answer *answer)
{
    struct sm *sm = owner;
    struct fabric next = {0};
    (void)request;
    if (!is_inheriting(sm)) {
        sm->has_inquired = false;
        return;
    }
    fabric_assign(&next, sm_state(sm));
    if (answer->outcome == ANSWER_OK && answer->size >= MAD_SA_HEADER_SIZE) {
        take_groups(answer, &next);
    } else {
        log_warn(
            "sm",
            "the foreign master does not name its multicast groups: hosts will make them anew");
    }
    fabric_edit_orders(&next)->mode = FABRIC_COMPETING;
    guard_allow_until_stopped(&next, sm->watched.info.guid);
    sm->ticket = sm->io.replica->propose(sm->io.replica->ctx, sm_state(sm), &next);
    sm->owes_notice = true;
    fabric_close(&next);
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
                          .tid = TRAP_TID,
                          .attribute = UMAD_ATTR_NOTICE};
    mad_notice_set_capabilities(&notice, sm->own_port.capabilities);
    mad_notice_encode(&notice, smp.data);
    mad_smp_encode(&smp, bytes);
    sm->io.send(sm->io.ctx,
                &(struct mad_packet){.peer.lid = sm->watched.lid, .bytes = bytes, .size = MAD_SIZE},
                0);
}

void inherit_step(struct sm *sm)
{
    static const struct operation get = {UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_MCMEMBER_REC, NULL,
                                         got_groups};
    if (sm->owes_notice && sm->stage == SM_WATCHING &&
        fabric_orders(sm_state(sm))->mode == FABRIC_COMPETING) {
        sm->owes_notice = false;
        give_notice(sm);
    }
    if (!sm->has_inquired && is_inheriting(sm)) {
        sm->has_inquired = true;
        queue_push(sm->queue, &(struct request){.operation = &get,
                                                .owner = sm,
                                                .path = &sm->far,
                                                .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                                .lid = sm->watched.lid,
                                                .tries = TRIES,
                                                .timeout_ms = TIMEOUT_MS});
    }
}

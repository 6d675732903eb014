/* Takes packets to the part that wants them, and lets no Set out without the lease. */
#include "sm/sm.h"
#include "sm/round.h"

#include <stdio.h>
#include <stdlib.h>

#include "mad/tables.h"
#include "sm/announce.h"
#include "sm/doubts.h"
#include "sm/install.h"
#include "sm/m_key.h"
#include "sm/probe.h"
#include "sm/state.h"

/* While the administrator is congested, hosts are still woken this often. */
enum { PACE_US = 1000 };

static bool is_flooded(void *ctx)
{
    struct sm *sm = ctx;
    return sm->io.congested(sm->io.ctx);
}

static bool may_set(void *ctx, const struct request *request)
{
    struct sm *sm = ctx;
    uint64_t end_us = sm->io.lease_end_us(sm->io.ctx, true);
    uint64_t now = sm_now_us(sm);
    if (now >= end_us) {
        return false;
    }
    if (install_wakes_host(request) && sm->io.congested(sm->io.ctx)) {
        if (now < sm->paced_us) {
            return false;
        }
        sm->paced_us = now + PACE_US;
    }
    return true;
}

static uint64_t nth_m_key(void *ctx, uint64_t owner, size_t n)
{
    struct sm *sm = ctx;
    return m_key_for_retry(sm_state(sm), &sm->config, owner, n);
}

static void send_request(void *ctx, const struct request *request, const struct mad_packet *packet)
{
    struct sm *sm = ctx;
    if (install_wakes_host(request)) {
        sm->io.reregisters(sm->io.ctx, install_subject(request)->guid);
    }
    sm->io.send(sm->io.ctx, packet, request->guid);
    /* The process may have been paused between the check and the send. */
    if (request->operation->method == UMAD_METHOD_SET &&
        sm_now_us(sm) >= sm->io.lease_end_us(sm->io.ctx, false)) {
        sm->io.overran(sm->io.ctx, request->guid);
    }
}

struct sm *sm_new(const struct sm_config *config, const struct sm_io *io)
{
    struct sm *sm = xcalloc(1, sizeof(*sm));
    sm->config = *config;
    sm->io = *io;
    sm->queue = queue_new(io->runtime, QUEUE_MANAGER,
                          &(struct queue_hooks){sm, may_set, nth_m_key, send_request, is_flooded});
    if (config->max_smps != 0) {
        queue_limit_window(sm->queue, config->max_smps);
    }
    sm_set_member(sm, config->name, config->port_guid);
    return sm;
}

void sm_free(struct sm *sm)
{
    if (sm != NULL) {
        candidacy_enter(sm, SM_FOLLOWING, 0);
        queue_free(sm->queue);
        table_free(sm->members);
        free(sm);
    }
}

static void reply(struct sm *sm, const struct mad_packet *request, const struct mad_smp *smp)
{
    uint8_t bytes[MAD_SIZE];
    struct mad_packet packet = {.peer = request->peer, .bytes = bytes, .size = sizeof(bytes)};
    if (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE && smp->dr_dlid == MAD_LID_PERMISSIVE) {
        packet.peer.lid = MAD_LID_PERMISSIVE;
    }
    mad_smp_encode(smp, bytes);
    sm->io.send(sm->io.ctx, &packet, 0);
}

/* Only a master represses a trap. A device repeats it until then, to whoever is master by then. */
static void take_trap(struct sm *sm, const struct mad_packet *packet, struct mad_smp *smp)
{
    struct mad_notice notice;
    if (sm->stage != SM_MASTER) {
        return;
    }
    mad_notice_decode(smp->data, &notice);
    sm->traps++;
    doubts_take_trap(sm->master, &notice);
    sm->io.trap(sm->io.ctx, &notice);
    mad_smp_make_reply(smp, 0);
    /* Linux passes on the traps of our own adapter with no source LID. */
    struct mad_packet trap = *packet;
    trap.peer.lid = trap.peer.lid != 0 ? trap.peer.lid : notice.issuer_lid;
    /* A port ignores a TrapRepress without its M_Key. Anybody can name another as the issuer, so
     * the key is that of the port which the answer will reach. */
    const struct fabric_address *to = fabric_address_of_lid(sm_state(sm), trap.peer.lid);
    smp->m_key = to != NULL && smp->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED
                     ? m_key_likeliest(sm_state(sm), to->guid)
                     : 0;
    /* Another with the key that it has just refused would only bring another trap. */
    struct mad_m_key_trap refused;
    mad_m_key_trap_decode(notice.details, &refused);
    if (notice.trap != UMAD_SM_BAD_MKEY_TRAP || refused.method != UMAD_METHOD_TRAP_REPRESS ||
        refused.m_key != smp->m_key) {
        reply(sm, &trap, smp);
    }
}

void sm_receive(struct sm *sm, const struct mad_packet *packet)
{
    struct mad_header header;
    struct mad_smp smp;
    if (packet->timed_out || (mad_parse_header(packet, &header) == 0 &&
                              header.mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
                              header.mgmt_class != UMAD_CLASS_SUBN_LID_ROUTED &&
                              header.method & UMAD_METHOD_RESP_MASK)) {
        queue_receive(sm->queue, packet);
        return;
    }
    bool is_valid = mad_parse_smp(packet, &smp) == 0;
    if (is_valid && smp.method == UMAD_METHOD_GET_RESP) {
        queue_receive(sm->queue, packet);
    } else if (is_valid && smp.method == UMAD_METHOD_TRAP && smp.attribute == UMAD_ATTR_NOTICE) {
        take_trap(sm, packet, &smp);
    } else if (is_valid && (smp.method == UMAD_METHOD_GET || smp.method == UMAD_METHOD_SET)) {
        if (smp.attribute != UMAD_SM_ATTR_SM_INFO) {
            mad_smp_make_reply(&smp, UMAD_STATUS_ATTR_NOT_SUPPORTED);
        } else if (!sminfo_answer(sm, &smp)) {
            return;
        }
        reply(sm, packet, &smp);
    } else if (!is_valid || smp.method != UMAD_METHOD_TRAP_REPRESS) {
        sm->malformed++;
    }
}

uint64_t sm_step(struct sm *sm)
{
    uint64_t due_us = candidacy_step(sm);
    enum sm_stage stage = sm->stage;
    offer_step(sm);
    inherit_step(sm);
    uint64_t unanswered = queue_counters(sm->queue).unanswered;
    uint64_t queue_due_us = queue_step(sm->queue);
    uint64_t now = sm_now_us(sm);
    if (queue_counters(sm->queue).unanswered != unanswered || sm->stage != stage) {
        return now; /* Giving up on a request may have let a round go on. */
    }
    return MIN(MIN(due_us, queue_due_us), sm->paced_us > now ? sm->paced_us : NEVER);
}

struct routing_ledger *sm_share_ledger(const struct sm *sm)
{
    return sm->stage == SM_MASTER ? routing_ledger_share(sm->master->ledger) : NULL;
}

struct sm_status sm_status(const struct sm *sm)
{
    return (struct sm_status){
        .stage = sm->stage,
        .info = sminfo_own(sm),
        .link_up = sm->own_port.state >= MAD_PORT_INIT,
        .settled = sm->stage == SM_MASTER && master_is_settled(sm->master),
        .handover = sm->handover,
        .smps = queue_counters(sm->queue),
        .window = queue_window(sm->queue),
        .traps = sm->traps,
        .malformed = sm->malformed,
        .degraded = sm->stage != SM_FOLLOWING && sm->term.degraded,
        .watched_master = watch_master(sm),
        .is_locked_out = sm->is_locked_out,
    };
}

void sm_lead(struct sm *sm, const struct sm_term *term)
{
    candidacy_enter(sm, SM_LOOKING, 0);
    sm->term = *term;
    sm->scouted = sm->usurped = sm->met_intruder = false;
    sm->met_rival = term->after_rival;
    sm->ticket = 0;
    sm->watched_us = 0;
    sm->led_since_us = sm_now_us(sm);
}

void sm_follow(struct sm *sm)
{
    candidacy_enter(sm, SM_FOLLOWING, 0);
}

void sm_note_degraded_master(struct sm *sm, bool met_rival)
{
    struct master *master = sm->master;
    if (sm->stage != SM_MASTER) {
        sm->term.after_degraded = true;
        sm->met_rival |= met_rival;
    } else if (master->taking_over && master->round.full && master->state == SURVEYING) {
        master->after_rival |= met_rival;
        master->after_degraded |= !master->after_rival;
    }
}

void sm_set_quorum(struct sm *sm, bool has_quorum)
{
    sm->has_quorum = has_quorum;
}

void sm_set_member(struct sm *sm, const char *name, uint64_t port_guid)
{
    const struct fabric_member *known = table_get(sm->members, port_guid);
    if (known != NULL && strcmp(known->name, name) == 0) {
        return;
    }
    uint64_t old_guid = 0;
    TABLE_FOREACH (struct fabric_member, member, sm->members) {
        old_guid = strcmp(member->name, name) == 0 ? member->guid : old_guid;
    }
    table_remove(&sm->members, old_guid);
    struct fabric_member *member = table_add(&sm->members, port_guid, sizeof(*member));
    snprintf(member->name, sizeof(member->name), "%s", name);
    if (sm->master != NULL) {
        sm->master->wants_round = true;
    }
}

void sm_probe_hosts(struct sm *sm, uint64_t witness_guid)
{
    if (sm->stage == SM_MASTER) {
        probe_start(sm->master, witness_guid);
    }
}

bool sm_is_probing(const struct sm *sm)
{
    return sm->stage == SM_MASTER && probe_is_busy(sm->master);
}

void sm_take_stray(struct sm *sm, uint64_t port_guid, bool asked_class_port_info)
{
    if (sm->stage == SM_MASTER) {
        announce_take_stray(sm->master, port_guid, asked_class_port_info);
    }
}

void sm_read_back(struct sm *sm, uint64_t node_guid)
{
    if (sm->stage == SM_MASTER) {
        doubts_read_back(sm->master, node_guid);
    }
}

bool sm_pause(struct sm *sm, bool paused)
{
    sm->paused = paused;
    if (sm->master != NULL) {
        return master_is_between_rounds(sm->master);
    }
    return sm->ticket == 0 || sm->io.replica->committed(sm->io.replica->ctx, sm->ticket);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A software InfiniBand adapter for kernel clients, with SMI, GSI and UD queue pairs. Its link and
 * its subnet management agent are the program that holds /dev/simhca. For a test guest only.
 *
 * One lock guards all of an adapter. Addresses in work requests are kernel pointers, because an
 * ib_device without a DMA device gets virtual DMA.
 */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/version.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#include "simhca.h"

enum { MAX_WR = 8192, MAX_SGE = 4, MAX_CQE = 65536, MAX_WAITING = 16384, AGENT_WAIT_MS = 1000 };

struct hca {
    struct ib_device ib;
    spinlock_t lock;
    bool plugged, closed;
    struct simhca_port ports[SIMHCA_PORTS];
    struct list_head qps, groups, outbox;
    unsigned n_waiting;
    u32 next_qpn;
    wait_queue_head_t readable;

    struct mutex agent_lock; /* One local SMP at a time. */
    struct completion agent_answered;
    struct ib_mad *agent_answer; /* Where the awaited answer goes, or NULL. */
    __be64 agent_tid;
};

struct outgoing {
    struct list_head link;
    size_t size;
    struct simhca_frame frame; /* Only 'size' bytes are allocated. */
};

struct pd {
    struct ib_pd ib;
};

struct ah {
    struct ib_ah ib;
    struct rdma_ah_attr attr;
};

struct cq {
    struct ib_cq ib;
    struct ib_wc *ring;
    unsigned first, count;
    bool armed;
    struct tasklet_struct interrupt;
};

struct receive {
    u64 wr_id;
    int n_sges;
    struct ib_sge sges[MAX_SGE];
};

struct qp {
    struct ib_qp ib;
    struct list_head link;
    enum ib_qp_state state;
    u32 port_number; /* Zero until it has a port. */
    u32 qkey;
    u16 pkey_index;
    bool signal_all;
    struct receive *ring;
    unsigned first, count, capacity;
};

struct membership {
    struct list_head link;
    struct qp *qp;
    union ib_gid mgid;
};

#define OWN(type, object) container_of(object, struct type, ib)
#define HCA(object) OWN(hca, (object)->device)
#define PORT(hca, number) (&(hca)->ports[(number)-1])

static struct miscdevice control;

/* Frames on their way to the fabric. */

static struct outgoing *outgoing_new(enum simhca_type type, u32 port_number, size_t size)
{
    struct outgoing *out = kzalloc(offsetof(struct outgoing, frame) + size, GFP_ATOMIC);
    if (out != NULL) {
        out->size = size;
        out->frame.type = type;
        out->frame.port_number = port_number;
    }
    return out;
}

/* With the lock held. A frame for which there is no room is lost. */
static void outgoing_queue(struct hca *hca, struct outgoing *out)
{
    if (hca->closed || hca->n_waiting == MAX_WAITING) {
        kfree(out);
        return;
    }
    hca->n_waiting++;
    list_add_tail(&out->link, &hca->outbox);
    wake_up_interruptible(&hca->readable);
}

/* The device and its ports. */

static int query_device(struct ib_device *ib, struct ib_device_attr *attr, struct ib_udata *udata)
{
    *attr = (struct ib_device_attr){
        .sys_image_guid = ib->node_guid,
        .kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
        .max_qp = 4096,
        .max_qp_wr = MAX_WR,
        .max_send_sge = MAX_SGE,
        .max_recv_sge = MAX_SGE,
        .max_cq = 4096,
        .max_cqe = MAX_CQE,
        .max_pd = 4096,
        .max_ah = INT_MAX,
        .max_mcast_grp = 4096,
        .max_mcast_qp_attach = 64,
        .max_pkeys = OWN(hca, ib)->ports->n_pkeys,
    };
    return 0;
}

static int query_port(struct ib_device *ib, u32 number, struct ib_port_attr *attr)
{
    struct hca *hca = OWN(hca, ib);
    const struct simhca_port *port = PORT(hca, number);
    unsigned long flags;
    spin_lock_irqsave(&hca->lock, flags);
    *attr = (struct ib_port_attr){
        .subnet_prefix = port->prefix,
        .state = port->state,
        .phys_state = port->physical_state,
        .max_mtu = port->mtu_cap,
        .active_mtu = port->mtu,
        .gid_tbl_len = port->n_guids,
        .pkey_tbl_len = port->n_pkeys,
        .port_cap_flags = port->capabilities,
        .port_cap_flags2 = port->capabilities2,
        .max_msg_sz = SIMHCA_MTU,
        .lid = port->lid,
        .lmc = port->lmc,
        .sm_lid = port->sm_lid,
        .sm_sl = port->sm_sl,
        .max_vl_num = port->vl_cap,
        .subnet_timeout = port->subnet_timeout,
        .active_width = port->width,
        .active_speed = port->speed,
    };
    spin_unlock_irqrestore(&hca->lock, flags);
    return 0;
}

static int get_port_immutable(struct ib_device *ib, u32 number, struct ib_port_immutable *fixed)
{
    fixed->pkey_tbl_len = PORT(OWN(hca, ib), number)->n_pkeys;
    fixed->gid_tbl_len = PORT(OWN(hca, ib), number)->n_guids;
    fixed->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
    fixed->max_mad_size = IB_MGMT_MAD_SIZE;
    return 0;
}

static int query_pkey(struct ib_device *ib, u32 number, u16 index, u16 *pkey)
{
    if (index >= PORT(OWN(hca, ib), number)->n_pkeys) {
        return -EINVAL;
    }
    *pkey = PORT(OWN(hca, ib), number)->pkeys[index];
    return 0;
}

static int query_gid(struct ib_device *ib, u32 number, int index, union ib_gid *gid)
{
    const struct simhca_port *port = PORT(OWN(hca, ib), number);
    if (index < 0 || index >= port->n_guids) {
        return -EINVAL;
    }
    gid->global.subnet_prefix = cpu_to_be64(port->prefix);
    gid->global.interface_id = cpu_to_be64(port->guids[index]);
    return 0;
}

static int modify_port(struct ib_device *ib, u32 number, int mask, struct ib_port_modify *change)
{
    struct hca *hca = OWN(hca, ib);
    struct outgoing *out = outgoing_new(SIMHCA_CAPABILITIES, number, SIMHCA_PACKET_FRAME(0));
    unsigned long flags;
    if (out == NULL) {
        return -ENOMEM;
    }
    out->frame.capabilities.set = change->set_port_cap_mask;
    out->frame.capabilities.clear = change->clr_port_cap_mask;
    spin_lock_irqsave(&hca->lock, flags);
    PORT(hca, number)->capabilities |= change->set_port_cap_mask;
    PORT(hca, number)->capabilities &= ~change->clr_port_cap_mask;
    outgoing_queue(hca, out);
    spin_unlock_irqrestore(&hca->lock, flags);
    return 0;
}

/* The fabric's agent answers SMPs from the link, so only those that never leave come here. */
static int process_mad(struct ib_device *ib, int mad_flags, u32 number, const struct ib_wc *wc,
                       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *answer,
                       size_t *size, u16 *pkey_index)
{
    struct hca *hca = OWN(hca, ib);
    const struct ib_mad_hdr *header = &in->mad_hdr;
    struct outgoing *out;
    bool answered;
    if (header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT && wc == NULL) {
        return IB_MAD_RESULT_FAILURE; /* sysfs wants counters, and there are none. */
    }
    if (header->mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE ||
        (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET) ||
        header->attr_id == IB_SMP_ATTR_SM_INFO) {
        return IB_MAD_RESULT_SUCCESS;
    }
    out = outgoing_new(SIMHCA_LOCAL_SMP, number, SIMHCA_PACKET_FRAME(sizeof(*in)));
    if (out == NULL) {
        return IB_MAD_RESULT_FAILURE;
    }
    out->frame.packet.size = sizeof(*in);
    memcpy(out->frame.packet.bytes, in, sizeof(*in));

    mutex_lock(&hca->agent_lock);
    spin_lock_irq(&hca->lock);
    reinit_completion(&hca->agent_answered);
    hca->agent_answer = answer;
    hca->agent_tid = header->tid;
    outgoing_queue(hca, out);
    spin_unlock_irq(&hca->lock);
    wait_for_completion_timeout(&hca->agent_answered, msecs_to_jiffies(AGENT_WAIT_MS));
    spin_lock_irq(&hca->lock);
    answered = hca->agent_answer == NULL && answer->mad_hdr.method == IB_MGMT_METHOD_GET_RESP;
    hca->agent_answer = NULL;
    spin_unlock_irq(&hca->lock);
    mutex_unlock(&hca->agent_lock);
    return answered ? IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY : IB_MAD_RESULT_FAILURE;
}

/* Protection domains, memory and address handles. */

static int keep_pd(struct ib_pd *pd, struct ib_udata *udata)
{
    return 0;
}

/* Never called, but ib_core shows an adapter to its kernel clients only if all three exist. */

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 address, int access,
                                 struct ib_udata *udata)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
    return -EOPNOTSUPP;
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
    OWN(ah, ah)->attr = *init->ah_attr;
    OWN(ah, ah)->attr.grh.sgid_attr = NULL; /* We hold no reference to it. */
    return 0;
}

static int query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
    *attr = OWN(ah, ah)->attr;
    return 0;
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
    return 0;
}

/* Completion queues. */

static void interrupt(struct tasklet_struct *tasklet)
{
    struct cq *cq = container_of(tasklet, struct cq, interrupt);
    cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
                     struct uverbs_attr_bundle *bundle)
#else
static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr, struct ib_udata *udata)
#endif
{
    struct cq *cq = OWN(cq, ib);
    if (attr->cqe == 0 || attr->cqe > MAX_CQE) {
        return -EINVAL;
    }
    ib->cqe = attr->cqe;
    tasklet_setup(&cq->interrupt, interrupt);
    cq->ring = kvcalloc(attr->cqe, sizeof(*cq->ring), GFP_KERNEL);
    return cq->ring != NULL ? 0 : -ENOMEM;
}

static int destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
    tasklet_kill(&OWN(cq, ib)->interrupt);
    kvfree(OWN(cq, ib)->ring);
    return 0;
}

/* With the lock held. */
static void cq_add(struct ib_cq *ib, const struct ib_wc *wc)
{
    struct cq *cq = OWN(cq, ib);
    if (WARN_ON_ONCE(cq->count == ib->cqe)) {
        return;
    }
    cq->ring[(cq->first + cq->count++) % ib->cqe] = *wc;
    if (cq->armed && ib->comp_handler != NULL) {
        cq->armed = false;
        tasklet_schedule(&cq->interrupt);
    }
}

static int poll_cq(struct ib_cq *ib, int wanted, struct ib_wc *wcs)
{
    struct cq *cq = OWN(cq, ib);
    unsigned long flags;
    int n = 0;
    spin_lock_irqsave(&HCA(ib)->lock, flags);
    for (; n < wanted && cq->count > 0; cq->count--) {
        wcs[n++] = cq->ring[cq->first];
        cq->first = (cq->first + 1) % ib->cqe;
    }
    spin_unlock_irqrestore(&HCA(ib)->lock, flags);
    return n;
}

static int req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags how)
{
    struct cq *cq = OWN(cq, ib);
    unsigned long flags;
    int missed;
    spin_lock_irqsave(&HCA(ib)->lock, flags);
    cq->armed = true;
    missed = how & IB_CQ_REPORT_MISSED_EVENTS && cq->count > 0;
    spin_unlock_irqrestore(&HCA(ib)->lock, flags);
    return missed;
}

/* A destroyed queue pair leaves no completion behind. With the lock held. */
static void cq_forget(struct ib_cq *ib, const struct ib_qp *qp)
{
    struct cq *cq = OWN(cq, ib);
    unsigned i, kept = 0;
    for (i = 0; i < cq->count; i++) {
        const struct ib_wc *wc = &cq->ring[(cq->first + i) % ib->cqe];
        if (wc->qp != qp) {
            cq->ring[(cq->first + kept++) % ib->cqe] = *wc;
        }
    }
    cq->count = kept;
}

/* Queue pairs. */

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
    struct hca *hca = HCA(ib);
    struct qp *qp = OWN(qp, ib);
    enum ib_qp_type type = init->qp_type;
    if ((type != IB_QPT_SMI && type != IB_QPT_GSI && type != IB_QPT_UD) || init->create_flags) {
        return -EOPNOTSUPP;
    }
    if (init->cap.max_recv_wr > MAX_WR || init->cap.max_recv_sge > MAX_SGE) {
        return -EINVAL;
    }
    qp->port_number = type == IB_QPT_UD ? 0 : init->port_num;
    qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
    qp->capacity = max(init->cap.max_recv_wr, 1U);
    qp->ring = kvcalloc(qp->capacity, sizeof(*qp->ring), GFP_KERNEL);
    if (qp->ring == NULL) {
        return -ENOMEM;
    }
    spin_lock_irq(&hca->lock);
    ib->qp_num = type == IB_QPT_SMI ? 0 : type == IB_QPT_GSI ? 1 : hca->next_qpn++;
    list_add_tail(&qp->link, &hca->qps);
    spin_unlock_irq(&hca->lock);
    return 0;
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
    struct hca *hca = HCA(ib);
    struct membership *member, *next;
    spin_lock_irq(&hca->lock);
    list_del(&OWN(qp, ib)->link);
    list_for_each_entry_safe(member, next, &hca->groups, link)
    {
        if (member->qp == OWN(qp, ib)) {
            list_del(&member->link);
            kfree(member);
        }
    }
    cq_forget(ib->send_cq, ib);
    cq_forget(ib->recv_cq, ib);
    spin_unlock_irq(&hca->lock);
    kvfree(OWN(qp, ib)->ring);
    return 0;
}

static const struct receive *take_receive(struct qp *qp)
{
    const struct receive *receive = &qp->ring[qp->first];
    qp->first = (qp->first + 1) % qp->capacity;
    qp->count--;
    return receive;
}

static void flush_receives(struct qp *qp)
{
    while (qp->count > 0) {
        cq_add(qp->ib.recv_cq, &(struct ib_wc){.wr_id = take_receive(qp)->wr_id,
                                               .status = IB_WC_WR_FLUSH_ERR,
                                               .opcode = IB_WC_RECV,
                                               .qp = &qp->ib});
    }
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
    struct qp *qp = OWN(qp, ib);
    unsigned long flags;
    if (mask & IB_QP_PKEY_INDEX && attr->pkey_index >= HCA(ib)->ports->n_pkeys) {
        return -EINVAL;
    }
    if (mask & IB_QP_PORT && !rdma_is_port_valid(ib->device, attr->port_num)) {
        return -EINVAL;
    }
    spin_lock_irqsave(&HCA(ib)->lock, flags);
    qp->port_number = mask & IB_QP_PORT ? attr->port_num : qp->port_number;
    qp->qkey = mask & IB_QP_QKEY ? attr->qkey : qp->qkey;
    qp->pkey_index = mask & IB_QP_PKEY_INDEX ? attr->pkey_index : qp->pkey_index;
    qp->state = mask & IB_QP_STATE ? attr->qp_state : qp->state;
    if (qp->state == IB_QPS_ERR) {
        flush_receives(qp);
    } else if (qp->state == IB_QPS_RESET) {
        qp->count = 0;
    }
    spin_unlock_irqrestore(&HCA(ib)->lock, flags);
    return 0;
}

static int query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
                    struct ib_qp_init_attr *init)
{
    const struct qp *qp = OWN(qp, ib);
    *attr = (struct ib_qp_attr){.qp_state = qp->state,
                                .cur_qp_state = qp->state,
                                .qkey = qp->qkey,
                                .pkey_index = qp->pkey_index,
                                .port_num = qp->port_number};
    *init = (struct ib_qp_init_attr){.qp_type = ib->qp_type};
    return 0;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
    struct qp *qp = OWN(qp, ib);
    unsigned long flags;
    spin_lock_irqsave(&HCA(ib)->lock, flags);
    for (; wr != NULL && qp->count < qp->capacity && wr->num_sge <= MAX_SGE; wr = wr->next) {
        struct receive *receive = &qp->ring[(qp->first + qp->count++) % qp->capacity];
        receive->wr_id = wr->wr_id;
        receive->n_sges = wr->num_sge;
        memcpy(receive->sges, wr->sg_list, wr->num_sge * sizeof(*wr->sg_list));
    }
    if (qp->state == IB_QPS_ERR) {
        flush_receives(qp);
    }
    spin_unlock_irqrestore(&HCA(ib)->lock, flags);
    *bad = wr;
    return wr == NULL ? 0 : -ENOMEM;
}

static void address_packet(const struct qp *qp, const struct ib_ud_wr *wr,
                           struct simhca_packet *packet)
{
    const struct rdma_ah_attr *to = &OWN(ah, wr->ah)->attr;
    packet->source_qp = qp->ib.qp_num;
    packet->destination_qp = wr->remote_qpn;
    packet->qkey = wr->remote_qkey & IB_QP_SET_QKEY ? qp->qkey : wr->remote_qkey;
    packet->pkey_index = qp->ib.qp_type == IB_QPT_GSI ? wr->pkey_index : qp->pkey_index;
    packet->lid = rdma_ah_get_dlid(to);
    packet->sl = to->sl;
    packet->path_bits = rdma_ah_get_path_bits(to);
    if (to->ah_flags & IB_AH_GRH) {
        packet->has_grh = true;
        packet->gid_index = to->grh.sgid_index;
        packet->hop_limit = to->grh.hop_limit;
        packet->traffic_class = to->grh.traffic_class;
        packet->flow_label = to->grh.flow_label;
        memcpy(packet->dgid, to->grh.dgid.raw, sizeof(packet->dgid));
        query_gid(qp->ib.device, qp->port_number, to->grh.sgid_index, (union ib_gid *)packet->sgid);
    }
}

static int send_one(struct qp *qp, const struct ib_send_wr *wr)
{
    struct ib_wc wc = {.wr_id = wr->wr_id, .opcode = IB_WC_SEND, .qp = &qp->ib};
    struct outgoing *out;
    size_t size = 0;
    int i;
    if (qp->state == IB_QPS_ERR) {
        wc.status = IB_WC_WR_FLUSH_ERR;
        cq_add(qp->ib.send_cq, &wc);
        return 0;
    }
    for (i = 0; i < wr->num_sge; i++) {
        size += wr->sg_list[i].length;
    }
    if (qp->state != IB_QPS_RTS || qp->port_number == 0 || wr->opcode != IB_WR_SEND ||
        size > SIMHCA_MTU) {
        return -EINVAL;
    }
    out = outgoing_new(SIMHCA_PACKET, qp->port_number, SIMHCA_PACKET_FRAME(size));
    if (out == NULL) {
        return -ENOMEM;
    }
    address_packet(qp, ud_wr(wr), &out->frame.packet);
    for (i = 0; i < wr->num_sge; i++) {
        memcpy(out->frame.packet.bytes + out->frame.packet.size, (void *)wr->sg_list[i].addr,
               wr->sg_list[i].length);
        out->frame.packet.size += wr->sg_list[i].length;
    }
    outgoing_queue(HCA(&qp->ib), out);
    if (qp->signal_all || wr->send_flags & IB_SEND_SIGNALED) {
        cq_add(qp->ib.send_cq, &wc);
    }
    return 0;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
    unsigned long flags;
    int result = 0;
    spin_lock_irqsave(&HCA(ib)->lock, flags);
    while (wr != NULL && (result = send_one(OWN(qp, ib), wr)) == 0) {
        wr = wr->next;
    }
    spin_unlock_irqrestore(&HCA(ib)->lock, flags);
    *bad = wr;
    return result;
}

/* Multicast. */

static struct membership *find_membership(const struct qp *qp, const u8 *mgid)
{
    struct membership *member;
    list_for_each_entry(member, &HCA(&qp->ib)->groups, link)
    {
        if (member->qp == qp && memcmp(member->mgid.raw, mgid, sizeof(member->mgid)) == 0) {
            return member;
        }
    }
    return NULL;
}

static int attach_mcast(struct ib_qp *ib, union ib_gid *mgid, u16 mlid)
{
    struct membership *member = kmalloc(sizeof(*member), GFP_KERNEL);
    if (member == NULL) {
        return -ENOMEM;
    }
    *member = (struct membership){.qp = OWN(qp, ib), .mgid = *mgid};
    spin_lock_irq(&HCA(ib)->lock);
    if (find_membership(member->qp, mgid->raw) == NULL) {
        list_add(&member->link, &HCA(ib)->groups);
        member = NULL;
    }
    spin_unlock_irq(&HCA(ib)->lock);
    kfree(member);
    return 0;
}

static int detach_mcast(struct ib_qp *ib, union ib_gid *mgid, u16 mlid)
{
    struct membership *member;
    spin_lock_irq(&HCA(ib)->lock);
    member = find_membership(OWN(qp, ib), mgid->raw);
    if (member != NULL) {
        list_del(&member->link);
    }
    spin_unlock_irq(&HCA(ib)->lock);
    kfree(member);
    return 0;
}

/* Receiving. The fabric has checked the LID, and found the P_Key in the port's table. */

static bool accepts(const struct hca *hca, const struct qp *qp, const struct simhca_packet *packet)
{
    const u16 *pkeys = PORT(hca, qp->port_number)->pkeys;
    bool is_addressed = packet->destination_qp == IB_MULTICAST_QPN
                            ? packet->has_grh && find_membership(qp, packet->dgid) != NULL
                            : packet->destination_qp == qp->ib.qp_num;
    if (!is_addressed || (qp->state != IB_QPS_RTR && qp->state != IB_QPS_RTS)) {
        return false;
    }
    return qp->ib.qp_type == IB_QPT_SMI ||
           (packet->qkey == qp->qkey &&
            (qp->ib.qp_type == IB_QPT_GSI ||
             ((pkeys[packet->pkey_index] ^ pkeys[qp->pkey_index]) & 0x7fff) == 0));
}

/* Returns false if the buffers end too soon. */
static bool scatter(const struct receive *receive, size_t offset, const void *bytes, size_t size)
{
    int i;
    for (i = 0; i < receive->n_sges && size > 0; i++) {
        size_t skipped = min_t(size_t, offset, receive->sges[i].length);
        size_t part = min_t(size_t, size, receive->sges[i].length - skipped);
        memcpy((u8 *)receive->sges[i].addr + skipped, bytes, part);
        offset -= skipped;
        bytes += part;
        size -= part;
    }
    return size == 0;
}

static void deliver(struct qp *qp, const struct simhca_packet *packet)
{
    const struct receive *receive = take_receive(qp);
    struct ib_grh grh = {
        .version_tclass_flow =
            cpu_to_be32(6 << 28 | packet->traffic_class << 20 | packet->flow_label),
        .paylen = cpu_to_be16(packet->size),
        .next_hdr = 0x1b,
        .hop_limit = packet->hop_limit,
    };
    struct ib_wc wc = {
        .wr_id = receive->wr_id,
        .opcode = IB_WC_RECV,
        .byte_len = sizeof(grh) + packet->size,
        .qp = &qp->ib,
        .src_qp = packet->source_qp,
        .slid = packet->lid,
        .wc_flags = packet->has_grh ? IB_WC_GRH : 0,
        .pkey_index = packet->pkey_index,
        .sl = packet->sl,
        .dlid_path_bits = packet->path_bits,
        .port_num = qp->port_number,
    };
    memcpy(grh.sgid.raw, packet->sgid, sizeof(grh.sgid));
    memcpy(grh.dgid.raw, packet->dgid, sizeof(grh.dgid));
    scatter(receive, 0, &grh, sizeof(grh));
    if (!scatter(receive, sizeof(grh), packet->bytes, packet->size)) {
        wc.status = IB_WC_LOC_LEN_ERR;
    }
    cq_add(qp->ib.recv_cq, &wc);
}

static void receive_packet(struct hca *hca, u32 number, const struct simhca_packet *packet)
{
    struct qp *qp;
    local_bh_disable(); /* So that the completion's interrupt runs as soon as we are done. */
    spin_lock_irq(&hca->lock);
    list_for_each_entry(qp, &hca->qps, link)
    {
        if (qp->port_number != number || !accepts(hca, qp, packet)) {
            continue;
        }
        if (qp->count > 0) {
            deliver(qp, packet);
        } else {
            pr_warn_ratelimited("%s: QP %u has no receive buffer\n", hca->ports->name,
                                qp->ib.qp_num);
        }
    }
    spin_unlock_irq(&hca->lock);
    local_bh_enable();
}

static void receive_agent_answer(struct hca *hca, const struct simhca_packet *packet)
{
    const struct ib_mad *mad = (const struct ib_mad *)packet->bytes;
    spin_lock_irq(&hca->lock);
    if (hca->agent_answer != NULL && mad->mad_hdr.tid == hca->agent_tid) {
        *hca->agent_answer = *mad;
        hca->agent_answer = NULL;
        complete(&hca->agent_answered);
    }
    spin_unlock_irq(&hca->lock);
}

/* The control file. */

static const struct ib_device_ops operations = {
    .owner = THIS_MODULE,
    .driver_id = RDMA_DRIVER_UNKNOWN,
    .query_device = query_device,
    .query_port = query_port,
    .get_port_immutable = get_port_immutable,
    .query_pkey = query_pkey,
    .query_gid = query_gid,
    .modify_port = modify_port,
    .process_mad = process_mad,
    .alloc_pd = keep_pd,
    .dealloc_pd = keep_pd,
    .get_dma_mr = get_dma_mr,
    .reg_user_mr = reg_user_mr,
    .dereg_mr = dereg_mr,
    .create_ah = create_ah,
    .create_user_ah = create_ah, /* ib_umad's. */
    .query_ah = query_ah,
    .destroy_ah = destroy_ah,
    .create_cq = create_cq,
    .destroy_cq = destroy_cq,
    .poll_cq = poll_cq,
    .req_notify_cq = req_notify_cq,
    .create_qp = create_qp,
    .modify_qp = modify_qp,
    .query_qp = query_qp,
    .destroy_qp = destroy_qp,
    .post_send = post_send,
    .post_recv = post_recv,
    .attach_mcast = attach_mcast,
    .detach_mcast = detach_mcast,
    INIT_RDMA_OBJ_SIZE(ib_pd, pd, ib),
    INIT_RDMA_OBJ_SIZE(ib_ah, ah, ib),
    INIT_RDMA_OBJ_SIZE(ib_cq, cq, ib),
    INIT_RDMA_OBJ_SIZE(ib_qp, qp, ib),
};

static int plug_in(struct hca *hca)
{
    int result;
    hca->ib.node_type = RDMA_NODE_IB_CA;
    hca->ib.node_guid = cpu_to_be64(hca->ports->node_guid);
    hca->ib.phys_port_cnt = hca->ports->n_ports;
    hca->ib.num_comp_vectors = 1;
    hca->ib.dev.parent = control.this_device;
    strscpy(hca->ib.node_desc, hca->ports->name, sizeof(hca->ports->name));
    ib_set_device_ops(&hca->ib, &operations);
    result = ib_register_device(&hca->ib, hca->ports->name, NULL);
    hca->plugged = result == 0;
    return result;
}

static int update_port(struct hca *hca, u32 number, const struct simhca_port *port)
{
    static const enum ib_event_type events[SIMHCA_EVENTS] = {
        [SIMHCA_GID_CHANGE] = IB_EVENT_GID_CHANGE,
        [SIMHCA_PKEY_CHANGE] = IB_EVENT_PKEY_CHANGE,
        [SIMHCA_LID_CHANGE] = IB_EVENT_LID_CHANGE,
        [SIMHCA_SM_CHANGE] = IB_EVENT_SM_CHANGE,
        [SIMHCA_CLIENT_REREGISTER] = IB_EVENT_CLIENT_REREGISTER,
        [SIMHCA_PORT_ERR] = IB_EVENT_PORT_ERR,
        [SIMHCA_PORT_ACTIVE] = IB_EVENT_PORT_ACTIVE,
    };
    int i;
    if (port->n_ports > SIMHCA_PORTS || number > port->n_ports || port->n_pkeys > SIMHCA_PKEYS ||
        port->n_guids > SIMHCA_GUIDS ||
        strnlen(port->name, sizeof(port->name)) == sizeof(port->name)) {
        return -EINVAL;
    }
    spin_lock_irq(&hca->lock);
    *PORT(hca, number) = *port;
    spin_unlock_irq(&hca->lock);
    if (!hca->plugged) {
        return number == port->n_ports ? plug_in(hca) : 0;
    }
    for (i = 0; i < SIMHCA_EVENTS; i++) {
        if (port->events & BIT(i)) {
            ib_dispatch_event(&(struct ib_event){
                .device = &hca->ib, .element.port_num = number, .event = events[i]});
        }
    }
    return 0;
}

static ssize_t control_write(struct file *file, const char __user *bytes, size_t size, loff_t *at)
{
    struct hca *hca = file->private_data;
    struct simhca_frame *frame;
    bool is_packet;
    int result = 0;
    if (size < SIMHCA_PACKET_FRAME(0) || size > sizeof(*frame)) {
        return -EINVAL;
    }
    frame = memdup_user(bytes, size);
    if (IS_ERR(frame)) {
        return PTR_ERR(frame);
    }
    is_packet =
        size == SIMHCA_PACKET_FRAME(frame->packet.size) && frame->packet.pkey_index < SIMHCA_PKEYS;
    if (frame->port_number < 1 || frame->port_number > SIMHCA_PORTS) {
        result = -EINVAL;
    } else if (frame->type == SIMHCA_PORT && size == sizeof(*frame)) {
        result = update_port(hca, frame->port_number, &frame->port);
    } else if (frame->type == SIMHCA_PACKET && is_packet) {
        receive_packet(hca, frame->port_number, &frame->packet);
    } else if (frame->type == SIMHCA_LOCAL_SMP && size == SIMHCA_PACKET_FRAME(SIMHCA_MAD_SIZE)) {
        receive_agent_answer(hca, &frame->packet);
    } else {
        result = -EINVAL;
    }
    kfree(frame);
    return result < 0 ? result : size;
}

/* Never blocks. */
static ssize_t control_read(struct file *file, char __user *bytes, size_t size, loff_t *at)
{
    struct hca *hca = file->private_data;
    struct outgoing *out;
    ssize_t result;
    if (size < sizeof(struct simhca_frame)) {
        return -EINVAL;
    }
    spin_lock_irq(&hca->lock);
    out = list_first_entry_or_null(&hca->outbox, struct outgoing, link);
    if (out != NULL) {
        list_del(&out->link);
        hca->n_waiting--;
    }
    spin_unlock_irq(&hca->lock);
    if (out == NULL) {
        return -EAGAIN;
    }
    result = copy_to_user(bytes, (u8 *)out + offsetof(struct outgoing, frame), out->size) == 0
                 ? out->size
                 : -EFAULT;
    kfree(out);
    return result;
}

static __poll_t control_poll(struct file *file, poll_table *table)
{
    struct hca *hca = file->private_data;
    poll_wait(file, &hca->readable, table);
    return READ_ONCE(hca->n_waiting) > 0 ? EPOLLIN : 0;
}

static int control_open(struct inode *inode, struct file *file)
{
    struct hca *hca = ib_alloc_device(hca, ib);
    if (hca == NULL) {
        return -ENOMEM;
    }
    spin_lock_init(&hca->lock);
    INIT_LIST_HEAD(&hca->qps);
    INIT_LIST_HEAD(&hca->groups);
    INIT_LIST_HEAD(&hca->outbox);
    init_waitqueue_head(&hca->readable);
    mutex_init(&hca->agent_lock);
    init_completion(&hca->agent_answered);
    hca->next_qpn = 0x100;
    file->private_data = hca;
    return 0;
}

static int control_release(struct inode *inode, struct file *file)
{
    struct hca *hca = file->private_data;
    struct outgoing *out, *next;
    spin_lock_irq(&hca->lock);
    hca->closed = true;
    spin_unlock_irq(&hca->lock);
    if (hca->plugged) {
        ib_unregister_device(&hca->ib);
    }
    list_for_each_entry_safe(out, next, &hca->outbox, link)
    {
        kfree(out);
    }
    ib_dealloc_device(&hca->ib);
    return 0;
}

static const struct file_operations control_operations = {
    .owner = THIS_MODULE,
    .open = control_open,
    .release = control_release,
    .read = control_read,
    .write = control_write,
    .poll = control_poll,
};

static struct miscdevice control = {
    .minor = MISC_DYNAMIC_MINOR,
    .name = "simhca",
    .fops = &control_operations,
};

module_misc_device(control);
MODULE_DESCRIPTION("Software InfiniBand adapter on a simulated fabric");
MODULE_LICENSE("Dual MIT/GPL");

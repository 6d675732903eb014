#include "sm/announce.h"

#include "fabric/hosts.h"
#include "policy/slots.h"
#include "sm/floating.h"
#include "sm/install.h"
#include "sm/probe.h"

/* A host that has been told may still have a request on its way to the old address. */
enum { GRACE_MS = 1000 };

void announce_begin(struct master *master, bool is_trusted, struct fabric_master *row)
{
    const struct fabric *state = master->io->replica->state;
    const struct fabric_master *old = fabric_master(state);
    struct announcement *announcement = &master->announcement;
    TABLE_FOREACH (struct fabric_reregistration, pending, state->reregistrations) {
        table_mark(&master->to_reregister, pending->guid);
    }
    row->pkey_mark = old != NULL ? old->pkey_mark : 0;
    if (!is_trusted || old == NULL) {
        master->wake_all = true; /* Registrations may have been lost. */
    } else if (old->guid == row->guid && old->finished) {
        return;
    } else if (floating_is_possible(master)) {
        row->floated = true;
        /* What a predecessor has written and not confirmed is not in the record. */
        TABLE_FOREACH (struct fabric_member, member, state->members) {
            if (!old->finished) {
                announce_gently(&announcement->to_tell, member->guid, ANNOUNCE_NO_MARK);
            }
        }
    } else {
        row->pkey_mark++;
        announcement->is_due = true;
    }
}

void announce_close(struct master *master)
{
    table_free(master->announcement.to_tell);
    table_free(master->announcement.strays);
}

void announce_give_plan(const struct master *master, struct plan *plan)
{
    plan->announces = master->announcement.is_due;
    plan->to_tell = table_share(master->announcement.to_tell);
    plan->strays = table_share(master->announcement.strays);
}

void announce_take_plan(struct master *master, const struct plan *plan)
{
    struct announcement *announcement = &master->announcement;
    announcement->is_due = false;
    table_free(announcement->to_tell);
    announcement->to_tell = table_share(plan->to_tell);
    for (struct table_cursor at = {0}; table_next(plan->strays, &at) != NULL;) {
        table_remove(&announcement->strays, at.key);
    }
}

unsigned announce_block(const struct fabric *fabric, const struct fabric_port *port)
{
    unsigned count = MIN(fabric_node_of(port)->partition_cap, SLOTS_MAX) / MAD_PKEY_BLOCK_SIZE;
    struct fabric_keys keys = fabric_keys(table_get(fabric->pkeys, port->guid));
    return count > 1 && keys.count <= (count - 1) * MAD_PKEY_BLOCK_SIZE ? count - 1 : 0;
}

void announce_gently(struct table **to_tell, uint64_t port_guid, uint8_t slot)
{
    struct telling *telling = table_put(to_tell, port_guid, row_new(sizeof(*telling)));
    *telling = (struct telling){slot != ANNOUNCE_NO_MARK, slot};
}

static void fill_mark(void *owner, const struct request *request, uint8_t *data)
{
    const struct master *master = ((struct device *)owner)->master;
    const struct telling *telling =
        table_get(master->announcement.to_tell, install_subject(request)->guid);
    uint16_t block[MAD_PKEY_BLOCK_SIZE] = {0};
    block[telling->slot] = MAD_PKEY_FULL;
    mad_pkey_block_encode(block, data);
}

static void marked(void *owner, const struct request *request, const struct answer *answer)
{
    struct master *master = ((struct device *)owner)->master;
    if (install_succeeded(request, answer)) {
        table_remove(&master->announcement.to_tell, install_subject(request)->guid);
        master->announcement.n_by_pkey++;
        master->announcement.told_us = runtime_now_us(master->io->runtime);
    }
}

void announce_answered(struct master *master, const struct fabric_port *port, bool was_active)
{
    static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_PKEY_TABLE, fill_mark,
                                         marked};
    struct announcement *announcement = &master->announcement;
    struct telling *telling = table_edit(&announcement->to_tell, port->guid);
    if (table_get(master->to_reregister, port->guid) != NULL && was_active && port->number != 0) {
        ++*(port->info.capabilities & MAD_CAP_CLIENT_REREGISTER ? &announcement->n_by_reregister
                                                                : &announcement->n_by_address);
    }
    table_remove(&master->to_reregister, port->guid);
    if (telling != NULL && telling->slot == ANNOUNCE_NO_MARK) {
        table_remove(&announcement->to_tell, port->guid);
    } else if (telling != NULL && telling->marks) {
        telling->marks = false;
        install_set(master, &set, port, announce_block(&master->round.draft, port));
    }
}

void announce_take_stray(struct master *master, uint64_t port_guid, bool asked_class_port_info)
{
    struct announcement *announcement = &master->announcement;
    if (!probe_take_report(master, port_guid, asked_class_port_info) && !master->taking_over &&
        fabric_host_follows(master->io->replica->state, port_guid) &&
        runtime_now_us(master->io->runtime) > announcement->told_us + GRACE_MS * US_PER_MS) {
        table_mark(&announcement->strays, port_guid);
        master->wants_round = true;
    }
}

void announce_confirm(struct master *master)
{
    struct announcement *announcement = &master->announcement;
    struct fabric *draft = &master->round.draft;
    for (struct table_cursor at = {0}; table_next(announcement->to_tell, &at) != NULL;) {
        const struct fabric_port *port = fabric_port_of(draft, at.key);
        if (port != NULL) {
            table_mark(&master->to_reregister, at.key);
            round_leave(&master->round, port->node_guid);
        }
    }
    table_clear(&announcement->to_tell);
    fabric_set_reregistrations(draft, master->to_reregister);
    if (master->taking_over) {
        struct fabric_master *row = table_edit(&draft->master, 0);
        row->told_by_pkey = announcement->n_by_pkey;
        row->told_by_reregister = announcement->n_by_reregister;
        row->told_by_address = announcement->n_by_address;
    }
}

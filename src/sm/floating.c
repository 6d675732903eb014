#include "sm/floating.h"

#include <stdlib.h>

#include "fabric/floating.h"
#include "sm/install.h"

struct swap {
    struct master *master; /* Only for the loop. NULL once nobody waits for the result. */
    struct fabric base, next;
    struct table *switches; /* See struct floating. */
};

bool floating_is_possible(const struct master *master)
{
    const struct fabric *state = master->io->replica->state;
    const struct fabric_master *old = fabric_master(state);
    const struct fabric_address *own = fabric_address(state, master->own.port_guid);
    /* A predecessor that was still telling hosts its LID has left them with different ones. */
    return (old->finished || old->floated) && fabric_port_at(state, own) != NULL &&
           table_get(state->members, old->guid) != NULL &&
           fabric_address(state, old->guid)->lmc == own->lmc && fabric_is_floating(state);
}

static bool has_unconfirmed_blocks(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_work *work = table_get(fabric->work, guid);
    return work != NULL &&
           bits_used(work->unconfirmed_blocks, sizeof(work->unconfirmed_blocks)) > 0;
}

/* Each of the two LIDs takes the routes that led to its new port, so nothing has to be routed. */
static void swap_entries(struct swap *swap, const struct fabric_routes *old, unsigned a, unsigned b)
{
    if (MAX(a, b) >= fabric_routes_size(old) || old->ports[a] == old->ports[b]) {
        return;
    }
    struct fabric_routes *new = table_edit(&swap->next.routes, old->guid);
    new->ports[a] = old->ports[b];
    new->ports[b] = old->ports[a];
    struct fabric_work *work = fabric_edit_work(&swap->next, old->guid);
    bits_set(work->unconfirmed_blocks, a / MAD_LFT_BLOCK_SIZE);
    bits_set(work->unconfirmed_blocks, b / MAD_LFT_BLOCK_SIZE);
    /* Routes that the predecessor was changing must be written in the install's order. */
    if (!has_unconfirmed_blocks(&swap->base, old->guid)) {
        table_put(&swap->switches, old->guid, row_new(sizeof(unsigned)));
    }
}

static void make_swap(void *arg)
{
    struct swap *swap = arg;
    struct fabric_address old = *fabric_address(&swap->base, fabric_master(&swap->base)->guid);
    struct fabric_address new = *fabric_address(&swap->base, fabric_master(&swap->next)->guid);
    if (old.guid == new.guid) {
        return;
    }
    TABLE_FOREACH (struct fabric_routes, routes, swap->base.routes) {
        for (unsigned i = 0; i < 1U << old.lmc; i++) {
            swap_entries(swap, routes, old.lid + i, new.lid + i);
        }
    }
    uint16_t lid = old.lid;
    old.lid = new.lid;
    new.lid = lid;
    fabric_remove_address(&swap->next, new.guid);
    fabric_put_address(&swap->next, &old);
    fabric_put_address(&swap->next, &new);
}

static void take_swap(void *arg)
{
    struct swap *swap = arg;
    struct master *master = swap->master;
    if (master != NULL) {
        const struct replica *replica = master->io->replica;
        master->floating = (struct floating){NULL, table_share(swap->switches), true};
        master->ticket = replica->propose(replica->ctx, &swap->base, &swap->next);
    }
    table_free(swap->switches);
    fabric_close(&swap->base);
    fabric_close(&swap->next);
    free(swap);
}

void floating_propose(struct master *master, const struct fabric *next)
{
    struct swap *swap = master->floating.swap = xcalloc(1, sizeof(*swap));
    swap->master = master;
    fabric_assign(&swap->base, master->io->replica->state);
    fabric_assign(&swap->next, next);
    runtime_offload(master->io->runtime, make_swap, take_swap, swap);
}

static void fill_block(void *owner, const struct request *request, uint8_t *data)
{
    const struct fabric *draft = &((struct device *)owner)->master->round.draft;
    memcpy(data,
           fabric_routes(draft, request->guid)->ports + request->modifier * MAD_LFT_BLOCK_SIZE,
           MAD_LFT_BLOCK_SIZE);
}

/* A switch that does not answer is the survey's business, and the block stays unconfirmed. */
static void written(void *owner, const struct request *request, const struct answer *answer)
{
    struct master *master = ((struct device *)owner)->master;
    if (answer->outcome == ANSWER_OK) {
        master->last_set_us = runtime_now_us(master->io->runtime);
        bits_clear(fabric_edit_work(&master->round.draft, request->guid)->unconfirmed_blocks,
                   request->modifier);
    }
}

static void take_lid(struct master *master)
{
    const struct fabric_port *port =
        fabric_port(&master->round.draft, master->own.node_guid, master->own.local_port);
    master->floating.owes_own_port = false;
    if (port->info.state == MAD_PORT_ACTIVE) {
        install_port_info(master, port);
    }
}

void floating_write(struct device *device)
{
    static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_LINEAR_FT, fill_block,
                                         written};
    struct master *master = device->master;
    if (master->floating.owes_own_port) {
        take_lid(master);
    }
    unsigned *walk = table_edit(&master->floating.switches, device->guid);
    if (walk == NULL || *walk == device->visit.walk) {
        return;
    }
    *walk = device->visit.walk;
    const struct fabric_work *work = table_get(master->round.draft.work, device->guid);
    size_t count = bits_used(work->unconfirmed_blocks, sizeof(work->unconfirmed_blocks)) * 8;
    for (unsigned block = 0; block < count; block++) {
        if (bits_get(work->unconfirmed_blocks, block)) {
            device_request(device, &set, 0, &device_node(device)->ports[0], block);
        }
    }
}

void floating_close(struct master *master)
{
    if (master->floating.swap != NULL) {
        master->floating.swap->master = NULL;
    }
    table_free(master->floating.switches);
    master->floating = (struct floating){0};
}

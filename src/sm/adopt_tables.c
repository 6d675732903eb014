#include "sm/adopt_tables.h"

/* A switch that has been reset has no LID, and whatever its table holds is nobody's routes. */
static unsigned count_blocks(const struct device *device)
{
    const struct fabric_node *node = device_node(device);
    unsigned top = switch_info_echo(node).linear_top;
    return node->ports[0].info.lid != 0 && top != 0 ? top / MAD_LFT_BLOCK_SIZE + 1 : 0;
}

/* Takes the row of what the switch holds, or NULL if that is unknown. */
static void record(struct device *device, struct fabric_routes *found)
{
    struct fabric *draft = &device->master->round.draft;
    const struct fabric_routes *old = fabric_routes(draft, device->guid);
    size_t size = fabric_routes_size(found);
    if (found == NULL) {
        table_remove(&draft->routes, device->guid);
    } else if (size == fabric_routes_size(old) && memcmp(old->ports, found->ports, size) == 0) {
        row_free(found); /* They are still ours, and so is the memo. */
    } else {
        table_put(&draft->routes, device->guid, found);
    }
    memset(device->visit.verify_blocks, 0, sizeof(device->visit.verify_blocks));
    if (table_get(draft->work, device->guid) != NULL) {
        struct fabric_work *work = fabric_edit_work(draft, device->guid);
        memset(work->unconfirmed_blocks, 0, sizeof(work->unconfirmed_blocks));
        work->clear_first = false;
    }
    device->visit.rebooted &= found == NULL;
}

static void got_block(void *owner, const struct request *request, const struct answer *answer)
{
    struct device *device = owner;
    struct table **reading = &device->master->round.adoption.reading;
    unsigned block = request->modifier;
    if (answer->outcome != ANSWER_OK) {
        master_warn(device->master, "cannot read the routes of switch " GUID_FMT, device->guid);
        record(device, NULL);
        return;
    }
    if (block == 0) {
        size_t size = count_blocks(device) * MAD_LFT_BLOCK_SIZE;
        table_put(reading, device->guid, row_new(offsetof(struct fabric_routes, ports) + size));
    }
    struct fabric_routes *found = table_edit(reading, device->guid);
    found->guid = device->guid;
    memcpy(found->ports + block * MAD_LFT_BLOCK_SIZE, answer->data, MAD_LFT_BLOCK_SIZE);
    if (block + 1 < count_blocks(device)) {
        device_request(device, request->operation, 0, &device_node(device)->ports[0], block + 1);
    } else {
        record(device, row_share(found));
        table_remove(reading, device->guid);
    }
}

static void begin(struct master *master)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_LINEAR_FT, NULL, got_block};
    struct round *round = &master->round;
    /* The plan must look at the routes even if no cable has changed. */
    fabric_edit_orders(&round->before)->needs_plan = true;
    for (size_t i = 0; i < round->n_reached; i++) {
        struct device *device = round->reached[i];
        const struct fabric_node *node = device_node(device);
        if (device->visit.is_adaptive) {
            record(device, NULL);
        } else if (node != NULL && fabric_is_switch(node) && count_blocks(device) > 0) {
            device_request(device, &get, 0, &node->ports[0], 0);
        }
    }
}

bool adopt_tables_step(struct master *master)
{
    struct round *round = &master->round;
    bool wanted = master->after_rival || round->before.routes == NULL;
    if (round->full && wanted && !round->adoption.begun) {
        round->adoption.begun = true;
        begin(master);
    }
    if (queue_length(master->queue) > 0) {
        return false;
    }
    if (master->scouting) {
        fabric_assign(&round->surveyed, &round->draft); /* The plan will replace the routes. */
    }
    return true;
}

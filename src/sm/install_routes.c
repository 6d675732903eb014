/*
 * Brings linear forwarding tables to the wanted ones, in two phases, so that no loop forms between.
 *
 * The first reads the blocks that are in doubt, and the unconfirmed ones of switches that are
 * marked 'clear_first', and takes out every entry but the wanted one. Because it goes by what it
 * reads, it suits whatever a predecessor or a stranger has left. The second writes the unconfirmed
 * blocks.
 */
#include "fabric/registry.h"
#include "sm/install.h"

enum {
    /* Two at a time keep a switch busy without overrunning it. */
    BLOCKS_IN_FLIGHT = 2,
    /* After so many rounds, one deaf switch no longer keeps all the others without routes. */
    MAX_FAILED_CLEARINGS = 4,
    ALL_CLEAR = FABRIC_LFT_BLOCKS + 1, /* As 'next_block': the first phase has succeeded. */
};

static struct fabric *draft_of(const struct device *device)
{
    return &device->master->round.draft;
}

static const uint8_t *wanted_block(const struct device *device, unsigned block)
{
    return fabric_routes(draft_of(device), device->guid)->ports + block * MAD_LFT_BLOCK_SIZE;
}

static unsigned count_blocks(const struct device *device)
{
    unsigned top = switch_wanted_top(draft_of(device), device_node(device));
    return top > 0 ? top / MAD_LFT_BLOCK_SIZE + 1 : 0;
}

static void request_block(struct device *device, const struct operation *operation, unsigned block)
{
    device_request(device, operation, 0, &device_node(device)->ports[0], block);
}

static struct mad_switch_info wanted_switch_info(const struct device *device)
{
    const struct fabric_node *node = device_node(device);
    struct mad_switch_info info = node->switch_info;
    info.linear_top = switch_wanted_top(draft_of(device), node);
    info.life_time = fabric_settings(draft_of(device))->ports.switch_life;
    if (node->ports[0].info.capabilities & MAD_CAP_MULTICAST_TOP &&
        !device->refuses_multicast_top) {
        size_t n_mlids = fabric_tree_size(table_get(draft_of(device)->trees, node->guid)) /
                         fabric_tree_positions(node);
        info.multicast_top = FABRIC_MLID_FIRST - 1 + MIN(n_mlids, info.multicast_cap);
    }
    return info;
}

void install_note_tables(struct device *device)
{
    struct round *round = &device->master->round;
    const struct fabric_node *node = device_node(device);
    if (!fabric_is_switch(node)) {
        return;
    }
    for (unsigned block = 0; device->visit.rebooted && block < count_blocks(device); block++) {
        struct fabric_work *work = fabric_edit_work(&round->draft, device->guid);
        bits_set(work->unconfirmed_blocks, block);
        work->clear_first = true;
    }
    if (device->visit.rebooted && table_get(round->draft.trees, device->guid) != NULL) {
        fabric_edit_work(&round->draft, device->guid)->tree_unconfirmed = true;
    }
}

static bool is_unconfirmed(const struct device *device, unsigned block)
{
    const struct fabric_work *work = table_get(draft_of(device)->work, device->guid);
    return work != NULL && bits_get(work->unconfirmed_blocks, block);
}

static void confirm_block(struct device *device, unsigned block)
{
    if (is_unconfirmed(device, block)) {
        bits_clear(fabric_edit_work(draft_of(device), device->guid)->unconfirmed_blocks, block);
    }
}

static bool must_clear(const struct device *device)
{
    const struct fabric_work *work = table_get(draft_of(device)->work, device->guid);
    return work != NULL && work->clear_first;
}

static void clear_next(struct device *device);

static void fill_cleared(void *owner, const struct request *request, uint8_t *data)
{
    (void)request;
    memcpy(data, ((struct device *)owner)->visit.block, MAD_LFT_BLOCK_SIZE);
}

static void cleared(void *owner, const struct request *request, const struct answer *answer)
{
    if (install_succeeded(request, answer)) {
        clear_next(owner);
    }
}

/* A block that is read back in the round that changes it is no fault for holding its old routes. */
static bool is_as_planned_from(const struct device *device, unsigned block, const uint8_t *data)
{
    const struct fabric_routes *old = fabric_routes(&device->master->round.before, device->guid);
    size_t first = (size_t)block * MAD_LFT_BLOCK_SIZE;
    return !must_clear(device) && is_unconfirmed(device, block) && !device->master->round.full &&
           first < fabric_routes_size(old) &&
           bytes_equal(data, old->ports + first, MAD_LFT_BLOCK_SIZE);
}

/* An entry that names such a port is as good as cleared. */
static bool is_down(const struct device *device, unsigned number)
{
    const struct fabric_port *port = fabric_port(draft_of(device), device->guid, number);
    return number != 0 && port != NULL && port->info.state == MAD_PORT_DOWN;
}

static void got_old_block(void *owner, const struct request *request, const struct answer *answer)
{
    static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_LINEAR_FT, fill_cleared,
                                         cleared};
    struct device *device = owner;
    unsigned block = request->modifier;
    if (!install_succeeded(request, answer)) {
        return;
    }
    const uint8_t *wanted = wanted_block(device, block);
    bits_clear(device->visit.verify_blocks, block);
    if (memcmp(answer->data, wanted, MAD_LFT_BLOCK_SIZE) == 0) {
        confirm_block(device, block);
        clear_next(device);
        return;
    }
    if (is_as_planned_from(device, block, answer->data)) {
        clear_next(device);
        return;
    }
    if (!is_unconfirmed(device, block)) {
        master_warn(device->master, "switch " GUID_FMT " has wrong routes in block %u: repairing",
                    device->guid, block);
    }
    bool harmful = false;
    for (size_t i = 0; i < MAD_LFT_BLOCK_SIZE; i++) {
        device->visit.block[i] = answer->data[i] == wanted[i] ? wanted[i] : MAD_LFT_NO_ROUTE;
        harmful |= device->visit.block[i] != answer->data[i] && !is_down(device, answer->data[i]);
    }
    struct fabric_work *work = fabric_edit_work(draft_of(device), device->guid);
    bits_set(work->unconfirmed_blocks, block);
    if (harmful) {
        work->clear_first = true;
        request_block(device, &set, block);
    } else {
        clear_next(device);
    }
}

static void clear_next(struct device *device)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_LINEAR_FT, NULL,
                                         got_old_block};
    bool clearing = must_clear(device);
    for (unsigned count = count_blocks(device); device->visit.next_block < count;) {
        unsigned block = device->visit.next_block++;
        if (bits_get(device->visit.verify_blocks, block) ||
            (clearing && is_unconfirmed(device, block))) {
            request_block(device, &get, block);
            return;
        }
    }
    device->visit.next_block = ALL_CLEAR;
}

void install_clear_routes(struct device *device)
{
    const struct fabric_node *node = device_node(device);
    if (fabric_is_switch(node) && switch_info_echo(node).linear_top > 0) {
        clear_next(device);
    } else {
        /* It forwards nothing, so there is nothing to clear, and what is in doubt is written. */
        install_settle_routes(device);
        memset(device->visit.verify_blocks, 0, sizeof(device->visit.verify_blocks));
        device->visit.next_block = ALL_CLEAR;
    }
}

/* Decides, once all clearing has ended, whether new routes may be written in this round. */
static bool is_stuck(struct round *round)
{
    bool stuck = false;
    for (size_t i = 0; i < round->n_reached; i++) {
        struct device *device = round->reached[i];
        const struct fabric_node *node = device_node(device);
        bool failed = device->visit.next_block != ALL_CLEAR && must_clear(device) && node != NULL &&
                      switch_info_echo(node).linear_top > 0;
        device->failed_clearings = failed ? device->failed_clearings + 1 : 0;
        stuck |= failed && device->failed_clearings <= MAX_FAILED_CLEARINGS;
    }
    return stuck;
}

static void write_next(struct device *device);

static void fill_block(void *owner, const struct request *request, uint8_t *data)
{
    memcpy(data, wanted_block(owner, request->modifier), MAD_LFT_BLOCK_SIZE);
}

static void written(void *owner, const struct request *request, const struct answer *answer)
{
    if (install_succeeded(request, answer)) {
        confirm_block(owner, request->modifier);
        write_next(owner);
    }
}

static void write_next(struct device *device)
{
    static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_LINEAR_FT, fill_block,
                                         written};
    const struct fabric_work *work = table_get(draft_of(device)->work, device->guid);
    for (unsigned count = work != NULL ? count_blocks(device) : 0;
         device->visit.next_block < count;) {
        unsigned block = device->visit.next_block++;
        if (bits_get(work->unconfirmed_blocks, block)) {
            request_block(device, &set, block);
            return;
        }
    }
}

static void write_blocks(struct device *device)
{
    device->visit.next_block = 0;
    for (unsigned i = 0; i < BLOCKS_IN_FLIGHT; i++) {
        write_next(device);
    }
}

static void fill_switch_info(void *owner, const struct request *request, uint8_t *data)
{
    struct mad_switch_info info = wanted_switch_info(owner);
    (void)request;
    mad_switch_info_encode(&info, data);
}

static void tops_written(void *owner, const struct request *request, const struct answer *answer)
{
    struct device *device = owner;
    if (answer->outcome == ANSWER_REFUSED && wanted_switch_info(device).multicast_top !=
                                                 device_node(device)->switch_info.multicast_top) {
        master_warn(device->master,
                    "switch " GUID_FMT " refuses MulticastFDBTop: leaving it as it is",
                    device->guid);
        device->refuses_multicast_top = true;
        install_routes(device);
    } else if (install_succeeded(request, answer)) {
        switch_info_record(answer->data, table_edit(&draft_of(device)->nodes, device->guid));
        write_blocks(device);
    }
}

void install_routes(struct device *device)
{
    static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_SWITCH_INFO,
                                         fill_switch_info, tops_written};
    const struct fabric_node *node = device_node(device);
    struct round *round = &device->master->round;
    if (round->install.clearing == CLEARING_OPEN) {
        round->install.clearing = is_stuck(round) ? CLEARING_STUCK : CLEARING_DONE;
    }
    if (!fabric_is_switch(node) || round->install.clearing == CLEARING_STUCK) {
        return;
    }
    struct mad_switch_info wanted = wanted_switch_info(device);
    if (wanted.linear_top != node->switch_info.linear_top ||
        wanted.multicast_top != node->switch_info.multicast_top) {
        request_block(device, &set, 0);
    } else {
        write_blocks(device);
    }
}

void install_settle_routes(struct device *device)
{
    struct fabric *draft = draft_of(device);
    const struct fabric_work *work = table_get(draft->work, device->guid);
    unsigned count = fabric_is_switch(device_node(device)) ? count_blocks(device) : 0;
    bool verifying = bits_used(device->visit.verify_blocks, BITS_SIZE(count)) > 0;
    if (!verifying && (work == NULL || bits_used(work->unconfirmed_blocks,
                                                 sizeof(work->unconfirmed_blocks)) == 0)) {
        return;
    }
    uint8_t *blocks = fabric_edit_work(draft, device->guid)->unconfirmed_blocks;
    for (unsigned block = 0; block < FABRIC_LFT_BLOCKS; block++) {
        if (block >= count) {
            bits_clear(blocks, block);
        } else if (bits_get(device->visit.verify_blocks, block)) {
            bits_set(blocks, block);
        }
    }
}

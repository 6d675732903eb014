/*
 * Writes multicast forwarding tables in two passes over the whole fabric: first every branch that
 * must go is cut, and then the new ones are added. So what is installed is always part of the old
 * trees or part of the new, and never loops. A table that is in doubt is read first.
 */
#include "fabric/registry.h"
#include "sm/install.h"

enum { POSITION_SHIFT = 28, BLOCK_MASK = 0x1FF };

static const struct fabric_tree *wanted_tree(const struct device *device)
{
    return table_get(device->master->round.draft.trees, device->guid);
}

/* A unit is what one SMP holds: one position of one block. */
static unsigned count_units(const struct device *device, const struct fabric_tree *tree)
{
    const struct fabric_node *node = device_node(device);
    size_t blocks =
        (node->switch_info.multicast_cap + FABRIC_MLID_BLOCK_SIZE - 1) / FABRIC_MLID_BLOCK_SIZE;
    return MIN(fabric_tree_size(tree) / FABRIC_MLID_BLOCK_SIZE,
               blocks * fabric_tree_positions(node));
}

static uint32_t modifier_of(const struct device *device, unsigned unit)
{
    unsigned positions = fabric_tree_positions(device_node(device));
    return unit % positions << POSITION_SHIFT | unit / positions;
}

/* Where a row keeps entry 'i' of the unit with that modifier. */
static size_t mask_index(const struct device *device, uint32_t modifier, size_t i)
{
    return ((modifier & BLOCK_MASK) * FABRIC_MLID_BLOCK_SIZE + i) *
               fabric_tree_positions(device_node(device)) +
           (modifier >> POSITION_SHIFT);
}

static void request_unit(struct device *device, const struct operation *operation,
                         uint32_t modifier)
{
    device_request(device, operation, 0, &device_node(device)->ports[0], modifier);
}

/* Gives up on a switch for this round. Its tree stays unconfirmed. */
static bool succeeded(struct device *device, const struct request *request,
                      const struct answer *answer)
{
    if (install_succeeded(request, answer)) {
        return true;
    }
    row_free(device->visit.tree);
    device->visit.tree = NULL;
    fabric_edit_work(&device->master->round.draft, device->guid)->tree_unconfirmed = true;
    device->master->round.install.trees_stuck |= answer->outcome == ANSWER_SILENT;
    return false;
}

static void read_next(struct device *device);

static void got_unit(void *owner, const struct request *request, const struct answer *answer)
{
    struct device *device = owner;
    if (succeeded(device, request, answer)) {
        for (size_t i = 0; i < FABRIC_MLID_BLOCK_SIZE; i++) {
            device->visit.tree->masks[mask_index(device, request->modifier, i)] =
                (uint16_t)mad_get_bits(answer->data, i * 16, 16);
        }
        read_next(device);
    }
}

static void read_next(struct device *device)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_MCAST_FT, NULL, got_unit};
    if (device->visit.next_block < count_units(device, device->visit.tree)) {
        request_unit(device, &get, modifier_of(device, device->visit.next_block++));
    }
}

void install_read_tree(struct device *device)
{
    const struct round *round = &device->master->round;
    const struct fabric_tree *wanted = wanted_tree(device);
    const struct fabric_work *work = table_get(round->draft.work, device->guid);
    const struct fabric_work *old_work = table_get(round->before.work, device->guid);
    if (wanted == NULL ||
        !(device->visit.verify_tree || (work != NULL && work->tree_unconfirmed))) {
        return;
    }
    bool in_doubt = device->visit.verify_tree || device->visit.rebooted ||
                    (old_work != NULL && old_work->tree_unconfirmed);
    const struct fabric_tree *known =
        in_doubt ? NULL : table_get(round->before.trees, device->guid);
    device->visit.tree = row_new(row_size(wanted));
    if (known != NULL) {
        memcpy(device->visit.tree, known, MIN(row_size(known), row_size(wanted)));
    }
    device->visit.next_block = count_units(device, known);
    read_next(device);
}

/* What a mask should be after this pass. */
static uint16_t next_mask(const struct device *device, size_t index, bool cutting)
{
    uint16_t wanted = wanted_tree(device)->masks[index];
    return cutting ? wanted & device->visit.tree->masks[index] : wanted;
}

static void write_next(struct device *device, bool cutting);

static const struct operation set_cut;

static void fill_unit(void *owner, const struct request *request, uint8_t *data)
{
    struct device *device = owner;
    for (size_t i = 0; i < FABRIC_MLID_BLOCK_SIZE; i++) {
        size_t index = mask_index(device, request->modifier, i);
        device->visit.tree->masks[index] = next_mask(device, index, request->operation == &set_cut);
        mad_set_bits(data, i * 16, 16, device->visit.tree->masks[index]);
    }
}

static void written(void *owner, const struct request *request, const struct answer *answer)
{
    if (succeeded(owner, request, answer)) {
        write_next(owner, request->operation == &set_cut);
    }
}

static const struct operation set_cut = {UMAD_METHOD_SET, UMAD_SM_ATTR_MCAST_FT, fill_unit,
                                         written};
static const struct operation set_added = {UMAD_METHOD_SET, UMAD_SM_ATTR_MCAST_FT, fill_unit,
                                           written};

static void write_next(struct device *device, bool cutting)
{
    struct round *round = &device->master->round;
    for (unsigned count = count_units(device, device->visit.tree);
         device->visit.next_block < count;) {
        uint32_t modifier = modifier_of(device, device->visit.next_block++);
        for (size_t i = 0; i < FABRIC_MLID_BLOCK_SIZE; i++) {
            size_t index = mask_index(device, modifier, i);
            if (next_mask(device, index, cutting) == device->visit.tree->masks[index]) {
                continue;
            }
            fabric_edit_work(&round->draft, device->guid)->tree_unconfirmed = true;
            if (cutting || !round->install.trees_stuck) {
                request_unit(device, cutting ? &set_cut : &set_added, modifier);
            }
            return;
        }
    }
    if (!cutting) {
        fabric_edit_work(&round->draft, device->guid)->tree_unconfirmed = false;
    }
}

static void write_units(struct device *device, bool cutting)
{
    if (device->visit.tree != NULL) {
        device->visit.next_block = 0;
        write_next(device, cutting);
    }
}

void install_cut_branches(struct device *device)
{
    write_units(device, true);
}

void install_add_branches(struct device *device)
{
    write_units(device, false);
}

#include "fabric/floating.h"

#include <errno.h>

#include "fabric/lids.h"
#include "fabric/registry.h"

int fabric_check_floating(const struct fabric *fabric, struct error *why)
{
    if (fabric->loaded_routes != NULL) {
        return error_set(why, -EBUSY, "the forwarding tables were loaded from a file");
    }
    TABLE_FOREACH (struct fabric_member, member, fabric->members) {
        const struct fabric_port *port = fabric_port_of(fabric, member->guid);
        if (port != NULL && port->number == 0) {
            return error_set(why, -EBUSY, "%s runs on a switch", member->name);
        }
        if (table_get(fabric->pins, member->guid) != NULL) {
            return error_set(why, -EBUSY, "the LID of %s is pinned", member->name);
        }
        TABLE_FOREACH (struct fabric_membership, joined, fabric->memberships) {
            if (joined->port_guid == member->guid) {
                return error_set(why, -EBUSY,
                                 "the port of %s has joined multicast groups, as IPoIB does",
                                 member->name);
            }
        }
    }
    return 0;
}

bool fabric_is_floating(const struct fabric *fabric)
{
    struct error unused;
    return fabric_settings(fabric)->floating_lid && fabric_check_floating(fabric, &unused) == 0;
}

/* Returns false, with some perhaps moved, if the block has no room for all. */
static bool move_into(struct fabric *fabric, unsigned first)
{
    unsigned end = first + MAD_LFT_BLOCK_SIZE;
    TABLE_FOREACH (struct fabric_member, member, fabric->members) {
        const struct fabric_address *old = fabric_address(fabric, member->guid);
        if (old == NULL || (old->lid >= first && old->lid < end)) {
            continue;
        }
        struct fabric_address new = *old;
        unsigned count = 1U << new.lmc;
        unsigned lid = first;
        while (lid + count <= end && !fabric_lids_are_free(fabric, lid, count)) {
            lid += count;
        }
        if (lid + count > end) {
            return false;
        }
        new.lid = (uint16_t)lid;
        fabric_put_address(fabric, &new);
    }
    return true;
}

static bool try_block(struct fabric *fabric, unsigned first)
{
    struct fabric trial = {0};
    fabric_assign(&trial, fabric);
    bool fits = move_into(&trial, first);
    if (fits) {
        fabric_assign(fabric, &trial);
    }
    fabric_close(&trial);
    return fits;
}

void fabric_gather_members(struct fabric *fabric, bool may_move_master)
{
    const struct fabric_master *master = fabric_master(fabric);
    const struct fabric_address *own = master != NULL ? fabric_address(fabric, master->guid) : NULL;
    if (own == NULL || try_block(fabric, own->lid / MAD_LFT_BLOCK_SIZE * MAD_LFT_BLOCK_SIZE) ||
        !may_move_master) {
        return;
    }
    unsigned limit = fabric_lid_limit(fabric);
    for (unsigned first = 0; first + MAD_LFT_BLOCK_SIZE <= limit && !try_block(fabric, first);) {
        first += MAD_LFT_BLOCK_SIZE;
    }
}

/* Writes the alias GUIDs that the administrator has granted into ports' GUIDInfo. */
#include "fabric/registry.h"
#include "sm/install.h"

enum { GUIDS_PER_BLOCK = 8, MAX_GUIDS = 256 };

/* A port that has aliases, or has had. */
struct alias_port {
    uint32_t changed_blocks, used_blocks;
    uint64_t guids[MAX_GUIDS];
};

static struct alias_port *edit_port(struct install *install, uint64_t guid)
{
    return table_obtain(&install->alias_ports, guid, sizeof(struct alias_port));
}

static void note_change(void *ctx, uint64_t key, const void *old, const void *new)
{
    const struct fabric_alias *sides[] = {old, new};
    (void)key;
    for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
        if (sides[i] != NULL) {
            edit_port(ctx, sides[i]->port_guid)->changed_blocks |=
                1U << sides[i]->index / GUIDS_PER_BLOCK;
        }
    }
}

void install_index_aliases(struct master *master)
{
    struct round *round = &master->round;
    table_diff(round->before.set_aliases, round->before.aliases, note_change, &round->install);
    if (round->install.alias_ports == NULL && round->findings == NULL) {
        return;
    }
    TABLE_FOREACH (struct fabric_alias, alias, round->before.aliases) {
        struct alias_port *port = edit_port(&round->install, alias->port_guid);
        port->guids[alias->index] = alias->guid;
        port->used_blocks |= 1U << alias->index / GUIDS_PER_BLOCK;
    }
}

static void fill(void *owner, const struct request *request, uint8_t *data)
{
    const struct install *install = &((struct device *)owner)->master->round.install;
    uint64_t own = install_subject(request)->guid;
    const struct alias_port *port = table_get(install->alias_ports, own);
    for (size_t i = 0, index = request->modifier * GUIDS_PER_BLOCK; i < GUIDS_PER_BLOCK;
         i++, index++) {
        mad_set_bits(data, i * 64, 64, index == 0 ? own : port->guids[index]);
    }
}

static void done(void *owner, const struct request *request, const struct answer *answer)
{
    struct master *master = ((struct device *)owner)->master;
    if (answer->outcome == ANSWER_REFUSED) {
        /* It works without its aliases, and asking again would change nothing. */
        master_warn(master, GUID_FMT " port %u refuses GUIDInfo with status %#06x", request->guid,
                    request->port, answer->status);
    } else {
        install_succeeded(request, answer);
    }
}

static void visit_end_port(struct device *device, const struct fabric_port *port)
{
    static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_GUID_INFO, fill, done};
    const struct round *round = &device->master->round;
    const struct alias_port *aliases = table_get(round->install.alias_ports, port->guid);
    if (aliases == NULL) {
        return;
    }
    const struct finding *finding =
        table_get(round->findings, fabric_port_key(port->node_guid, port->number));
    uint32_t blocks = aliases->changed_blocks;
    blocks |= finding != NULL && !finding->running ? aliases->used_blocks : 0;
    for (unsigned block = 0; block * GUIDS_PER_BLOCK < port->info.guid_cap; block++) {
        if (blocks >> block & 1) {
            install_set(device->master, &set, port, block);
        }
    }
}

void install_aliases(struct device *device)
{
    if (device->master->round.install.alias_ports != NULL) {
        install_each_end_port(device, visit_end_port);
    }
}

static void acknowledge(void *ctx, uint64_t key, const void *old, const void *new)
{
    struct round *round = ctx;
    const struct fabric_alias *sides[] = {old, new};
    for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
        const struct fabric_address *address =
            sides[i] != NULL ? fabric_address(&round->draft, sides[i]->port_guid) : NULL;
        if (address != NULL && table_get(round->left.work, address->node_guid) != NULL) {
            return; /* Its port has had trouble, so it is written again. */
        }
    }
    if (new != NULL) {
        table_put(&round->draft.set_aliases, key, row_share(new));
    } else {
        table_remove(&round->draft.set_aliases, key);
    }
}

void install_settle_aliases(struct master *master)
{
    struct round *round = &master->round;
    table_diff(round->before.set_aliases, round->before.aliases, acknowledge, round);
}

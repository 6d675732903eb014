#include "fabric/registry.h"

#include "base/rng.h"
#include "base/util.h"

size_t fabric_tree_size(const struct fabric_tree *tree)
{
    size_t size = tree != NULL ? row_size(tree) - offsetof(struct fabric_tree, masks) : 0;
    return size / sizeof(tree->masks[0]);
}

static uint64_t hash_words(const uint64_t *words, size_t count)
{
    struct rng rng = {0};
    for (size_t i = 0; i < count; i++) {
        rng.state = rng_next(&rng) ^ words[i];
    }
    return rng_next(&rng);
}

#define HASH(...) hash_words((uint64_t[]){__VA_ARGS__}, ARRAY_SIZE(((uint64_t[]){__VA_ARGS__})))

uint64_t fabric_group_id(const uint8_t mgid[MAD_GID_SIZE])
{
    return HASH(mad_gid_prefix(mgid), mad_gid_guid(mgid));
}

uint64_t fabric_membership_id(uint64_t group_id, uint64_t guid)
{
    return HASH(group_id, guid);
}

uint64_t fabric_service_id(const struct fabric_service *service)
{
    return HASH(service->service_id, mad_gid_prefix(service->gid), mad_gid_guid(service->gid),
                service->pkey);
}

uint64_t fabric_subscription_id(const struct fabric_subscription *subscription)
{
    const struct fabric_subscription *s = subscription;
    return HASH(s->guid, mad_gid_prefix(s->gid), mad_gid_guid(s->gid), s->first_lid, s->last_lid,
                s->is_generic, s->type, s->trap, s->producer, s->qp);
}

const struct fabric_group *fabric_group(const struct fabric *fabric,
                                        const uint8_t mgid[MAD_GID_SIZE])
{
    const struct fabric_group *group = table_get(fabric->groups, fabric_group_id(mgid));
    return group != NULL && bytes_equal(group->mgid, mgid, MAD_GID_SIZE) ? group : NULL;
}

const struct fabric_membership *fabric_membership(const struct fabric *fabric,
                                                  const struct fabric_group *group, uint64_t guid)
{
    const struct fabric_membership *row =
        table_get(fabric->memberships, fabric_membership_id(group->id, guid));
    return row != NULL && row->group_id == group->id && row->guid == guid ? row : NULL;
}

const struct fabric_address *fabric_address_of_guid(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_address *address = fabric_address(fabric, guid);
    const struct fabric_alias *alias = address == NULL ? table_get(fabric->aliases, guid) : NULL;
    return alias != NULL ? fabric_address(fabric, alias->port_guid) : address;
}

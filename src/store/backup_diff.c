#include "store/backup_diff.h"

#include <assert.h>

#include "base/log.h"
#include "base/text.h"
#include "fabric/registry.h"
#include "store/schema.h"

struct comparison {
    backup_difference_fn *report;
    void *ctx;
    const struct fabric *old, *new;
    enum backup_topic topic;
    const char *noun; /* What a row of the table in hand is called. */
};

const char *backup_topic_name(enum backup_topic topic)
{
    static const char *const names[] = {"cabling", "lids", "tables", "registrations",
                                        "configuration"};
    return names[topic];
}

PRINTF_LIKE(4, 5)
static void tell(const struct comparison *comparison, bool was, bool is, const char *format, ...)
{
    struct backup_difference difference = {
        .topic = comparison->topic,
        .how = !was  ? BACKUP_ADDED
               : !is ? BACKUP_REMOVED
                     : BACKUP_CHANGED,
    };
    TEXT_FORMAT(difference.text, format);
    text_make_plain(difference.text);
    comparison->report(comparison->ctx, &difference);
}

/* The row that there is. A difference has at least one. */
static const void *either(const void *old, const void *new)
{
    assert(old != NULL || new != NULL);
    return old != NULL ? old : new;
}

/* Tells of each cable of 'node' that 'other' lacks, at its first end only. */
static void tell_cables(const struct comparison *comparison, const struct fabric_node *node,
                        const struct fabric_node *other, bool is_new)
{
    for (unsigned i = 1; node != NULL && i <= node->n_ports; i++) {
        const struct fabric_port *port = &node->ports[i];
        bool in_both = other != NULL && i <= other->n_ports &&
                       other->ports[i].peer_guid == port->peer_guid &&
                       other->ports[i].peer_port == port->peer_port;
        if (!in_both && port->peer_guid >= node->guid) {
            tell(comparison, !is_new, is_new,
                 "link from " GUID_FMT " port %u to " GUID_FMT " port %u", node->guid, i,
                 port->peer_guid, port->peer_port);
        }
    }
}

static void compare_node(void *ctx, uint64_t guid, const void *old, const void *new)
{
    char description[MAD_SMP_DATA_SIZE + 1];
    if (old == NULL || new == NULL) {
        tell(ctx, old != NULL, new != NULL, "node " GUID_FMT " (%s)", guid,
             fabric_describe(either(old, new), description));
    }
    tell_cables(ctx, old, new, false);
    tell_cables(ctx, new, old, true);
}

static const struct fabric_address *member_at(const struct fabric *fabric, unsigned lid)
{
    const struct fabric_address *address = fabric_address_of_lid(fabric, lid);
    return address != NULL && table_get(fabric->members, address->guid) != NULL ? address : NULL;
}

/* What has taken the place of an old LID. With floating_lid, members swap theirs in a takeover. */
static unsigned floated_to(const struct comparison *comparison, unsigned lid)
{
    const struct fabric_address *old = member_at(comparison->old, lid);
    const struct fabric_address *new =
        old != NULL ? fabric_address(comparison->new, old->guid) : NULL;
    return new !=
                   NULL &&fabric_settings(comparison->new)
                       ->floating_lid &&member_at(comparison->old, new->lid) != NULL
               ? new->lid + (lid - old->lid)
               : lid;
}

static void compare_address(void *ctx, uint64_t guid, const void *old_row, const void *new_row)
{
    const struct fabric_address *old = old_row, *new = new_row;
    if (old == NULL || new == NULL) {
        tell(ctx, old != NULL, new != NULL, "LID %u of port " GUID_FMT,
             ((const struct fabric_address *)either(old, new))->lid, guid);
    } else if (floated_to(ctx, old->lid) != new->lid || old->lmc != new->lmc) {
        tell(ctx, true, true, "LID of port " GUID_FMT ", from %u to %u", guid, old->lid, new->lid);
    }
}

static void compare_routes(void *ctx, uint64_t guid, const void *old, const void *new)
{
    size_t moved = 0;
    for (unsigned lid = 1;
         old != NULL && new != NULL &&lid < MAX(fabric_routes_size(old), fabric_routes_size(new));
         lid++) {
        uint8_t port = fabric_exit_port(old, lid);
        moved += port != fabric_exit_port(new, lid) &&
                 port != fabric_exit_port(new, floated_to(ctx, lid));
    }
    if (moved > 0) {
        tell(ctx, true, true, "%zu routes of switch " GUID_FMT, moved, guid);
    } else if (old == NULL || new == NULL) {
        tell(ctx, old != NULL, new != NULL, "routes of switch " GUID_FMT, guid);
    }
}

static void compare_by_guid(void *ctx, uint64_t guid, const void *old, const void *new)
{
    tell(ctx, old != NULL, new != NULL, "%s " GUID_FMT, ((struct comparison *)ctx)->noun, guid);
}

static void compare_group(void *ctx, uint64_t id, const void *old, const void *new)
{
    const struct fabric_group *group = either(old, new);
    (void)id;
    tell(ctx, old != NULL, new != NULL, "multicast group %s", text_of_gid(group->mgid).text);
}

static void compare_membership(void *ctx, uint64_t id, const void *old, const void *new)
{
    const struct fabric_membership *member = either(old, new);
    (void)id;
    tell(ctx, old != NULL, new != NULL, "member " GUID_FMT " of MLID 0x%04x", member->guid,
         member->mlid);
}

/* A renewed lease is the same service. */
static void compare_service(void *ctx, uint64_t id, const void *old, const void *new)
{
    const struct fabric_service *service = either(old, new);
    (void)id;
    if (old == NULL || new == NULL) {
        tell(ctx, old != NULL, new != NULL, "service " GUID_FMT " (%.64s)", service->service_id,
             service->name);
    }
}

static void compare_subscription(void *ctx, uint64_t id, const void *old, const void *new)
{
    const struct fabric_subscription *subscription = either(old, new);
    (void)id;
    tell(ctx, old != NULL, new != NULL, "subscription of " GUID_FMT " to trap %u",
         subscription->guid, subscription->trap);
}

/* Names the tables of operators' making that differ, and so shows none of the keys in them. */
static void compare_configuration(struct comparison *comparison, const struct fabric *old,
                                  const struct fabric *new)
{
    comparison->topic = BACKUP_CONFIGURATION;
    SCHEMA_FOREACH (kind) {
        if (kind->flags & IS_CONFIGURATION &&
            !table_equal(*schema_table(old, kind), *schema_table(new, kind))) {
            tell(comparison, true, true, "table %s", kind->name);
        }
    }
}

void backup_diff(const struct fabric *old, const struct fabric *new, backup_difference_fn *report,
                 void *ctx)
{
    const struct {
        enum backup_topic topic;
        const struct table *old, *new;
        table_diff_fn *compare;
        const char *noun;
    } parts[] = {
        {BACKUP_CABLING, old->nodes, new->nodes, compare_node, NULL},
        {BACKUP_LIDS, old->addresses, new->addresses, compare_address, NULL},
        {BACKUP_TABLES, old->routes, new->routes, compare_routes, NULL},
        {BACKUP_TABLES, old->pkeys, new->pkeys, compare_by_guid, "P_Keys of port"},
        {BACKUP_TABLES, old->switch_pkeys, new->switch_pkeys, compare_by_guid,
         "P_Keys of the switch port that faces"},
        {BACKUP_REGISTRATIONS, old->groups, new->groups, compare_group, NULL},
        {BACKUP_REGISTRATIONS, old->memberships, new->memberships, compare_membership, NULL},
        {BACKUP_REGISTRATIONS, old->services, new->services, compare_service, NULL},
        {BACKUP_REGISTRATIONS, old->subscriptions, new->subscriptions, compare_subscription, NULL},
        {BACKUP_REGISTRATIONS, old->aliases, new->aliases, compare_by_guid, "alias"},
    };
    struct comparison comparison = {.report = report, .ctx = ctx, .old = old, .new = new};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        comparison.topic = parts[i].topic;
        comparison.noun = parts[i].noun;
        table_diff(parts[i].old, parts[i].new, parts[i].compare, &comparison);
    }
    compare_configuration(&comparison, old, new);
}

/*
 * Commits what hosts registered with a degraded master, once there is a leader again.
 *
 * The member sends the leader the rows as they were when it began to act alone, and as they are
 * now. A change is taken only where the committed row is still the old one, and a group only if its
 * MLID is free. A removal is taken unless the host has registered with the leader since.
 * LIDs and tables need none of this: the leader reads them from the fabric.
 */

#include "base/log.h"
#include "fabric/registry.h"
#include "member/state.h"
#include "sa/allowance.h"
#include "store/schema.h"

/* The leader first finishes its takeover. */
enum { MERGE_S = 120 };

struct noting {
    const struct fabric *state;
    const struct record_kind *kind;
    struct table **ended;
};

/* The port that a registration goes with, or zero for a group. */
static uint64_t owner_of(const struct record_kind *kind, const void *row)
{
    const struct fabric_service *service = row;
    switch (kind->table) {
    case offsetof(struct fabric, memberships):
        return ((const struct fabric_membership *)row)->port_guid;
    case offsetof(struct fabric, services):
        return service->port_guid != 0 ? service->port_guid : service->registrar;
    case offsetof(struct fabric, subscriptions):
        return ((const struct fabric_subscription *)row)->port_guid;
    case offsetof(struct fabric, aliases):
        return ((const struct fabric_alias *)row)->port_guid;
    default:
        return 0;
    }
}

/* A port that a degraded master cannot see may not have left, so its rows are not ended. */
static void note_row(void *ctx, uint64_t key, const void *old, const void *new)
{
    const struct noting *noting = ctx;
    const struct fabric_address *owner =
        new == NULL ? fabric_address(noting->state, owner_of(noting->kind, old)) : NULL;
    if (owner != NULL && owner->absent_since_s == 0) {
        table_put(noting->ended, key, row_share(old));
    } else if (new != NULL) {
        table_remove(noting->ended, key);
    }
}

void merge_note(struct member *self, const struct fabric *base, const struct fabric *next)
{
    SCHEMA_FOREACH (kind) {
        if (kind->flags & BY_SA) {
            table_diff(
                *schema_table(base, kind), *schema_table(next, kind), note_row,
                &(struct noting){&self->provisional, kind, schema_table(&self->merge.ended, kind)});
        }
    }
}

struct sides {
    struct table **old, **new;
};

static void keep_row(void *ctx, uint64_t key, const void *old, const void *new)
{
    const struct sides *sides = ctx;
    if (old != NULL && new != NULL) {
        table_put(sides->old, key, row_share(old));
    }
    if (new != NULL) {
        table_put(sides->new, key, row_share(new));
    }
}

void merge_keep(struct member *self)
{
    struct version old = {.index = 1, .change = 1};
    struct version new = old;
    old.fabric = self->merge.ended;
    self->merge.ended = (struct fabric){0};
    struct buffer bytes = {0};
    SCHEMA_FOREACH (kind) {
        if (kind->flags & BY_SA) {
            table_diff(
                *schema_table(&self->fork, kind), *schema_table(&self->provisional, kind), keep_row,
                &(struct sides){schema_table(&old.fabric, kind), schema_table(&new.fabric, kind)});
        }
    }
    /* They travel in the cluster's format. */
    old.fabric.upkeep = table_share(self->fork.upkeep);
    new.fabric.upkeep = table_share(self->fork.upkeep);
    const struct version *versions[] = {&old, &new};
    for (size_t i = 0; i < ARRAY_SIZE(versions) && !fabric_equal(&old.fabric, &new.fabric); i++) {
        struct buffer image = {0};
        change_encode_snapshot(versions[i], &image);
        buffer_put_number(&bytes, image.size);
        buffer_put(&bytes, image.bytes, image.size);
        buffer_close(&image);
    }
    if (bytes.size > 0) {
        self->merge.outgoing.size = 0;
        buffer_put(&self->merge.outgoing, bytes.bytes, bytes.size);
    }
    buffer_close(&bytes);
    fabric_close(&old.fabric);
    fabric_close(&new.fabric);
}

void merge_serve(struct member *self, struct rpc_request *request)
{
    if (self->role == ROLE_LEADER && self->merge.incoming == NULL) {
        struct reader reader = {request->body.bytes, request->body.size, false};
        size_t size;
        change_next_entry(&reader, &size);
        change_next_entry(&reader, &size);
        uint64_t age_us = reader_number(&reader);
        self->merge.cutoff_us = member_now_us(self) - MIN(age_us, member_now_us(self));
        self->merge.incoming = request;
    } else {
        rpc_reply(self, request, -EAGAIN, "", NULL);
    }
}

struct merging {
    const struct member *self;
    const struct fabric *state;
    struct fabric next;
    const struct record_kind *kind;
    struct table *places; /* How many of the state's rows of that kind have each. */
    size_t taken, collided;
};

/* What no two rows may have: a group's MLID, or an alias's slot. Zero for other rows. */
static uint64_t place_of(const struct record_kind *kind, const void *row)
{
    const struct fabric_alias *alias = row;
    return kind->table == offsetof(struct fabric, groups) ? ((const struct fabric_group *)row)->mlid
           : kind->table == offsetof(struct fabric, aliases)
               ? fabric_port_key(alias->port_guid, alias->index)
               : 0;
}

static void count_places(struct merging *merging)
{
    const struct table *table = *schema_table(merging->state, merging->kind);
    TABLE_FOREACH (void, row, table) {
        sa_count_add(&merging->places, place_of(merging->kind, row), 1);
    }
}

static bool collides(struct merging *merging, uint64_t key, const void *row)
{
    uint64_t place = place_of(merging->kind, row);
    if (place != 0) {
        const void *own = table_get(*schema_table(merging->state, merging->kind), key);
        if (merging->places == NULL) {
            count_places(merging);
        }
        return sa_count(merging->places, place) >
               (own != NULL && place_of(merging->kind, own) == place ? 1 : 0);
    }
    if (merging->kind->table == offsetof(struct fabric, memberships)) {
        const struct fabric_membership *membership = row;
        const struct fabric_group *group = table_get(merging->next.groups, membership->group_id);
        return group == NULL || group->mlid != membership->mlid;
    }
    return false;
}

static void merge_row(void *ctx, uint64_t key, const void *old, const void *new)
{
    struct merging *merging = ctx;
    struct table **table = schema_table(&merging->next, merging->kind);
    if (row_equal(table_get(*table, key), new)) {
        return;
    }
    if (new == NULL) {
        bool is_back = sa_was_asked_for(merging->self->sa, key, merging->self->merge.cutoff_us);
        merging->taken += !is_back;
        if (!is_back) {
            table_remove(table, key);
        }
    } else if (!row_equal(table_get(*table, key), old) || collides(merging, key, new)) {
        merging->collided++;
    } else {
        merging->taken++;
        table_put(table, key, row_share(new));
    }
}

/* A group that a host has made goes with the last member who keeps it. */
static void end_empty_groups(struct fabric *next, const struct table *ended)
{
    struct table *empty = NULL, *members = table_share(next->memberships);
    TABLE_FOREACH (struct fabric_membership, member, ended) {
        const struct fabric_group *group = table_get(next->groups, member->group_id);
        if (group != NULL && group->registrar != 0) {
            table_mark(&empty, group->id);
        }
    }
    TABLE_FOREACH (struct fabric_membership, member, empty != NULL ? members : NULL) {
        if (member->join_state & FABRIC_JOIN_KEEPS_GROUP) {
            table_remove(&empty, member->group_id);
        }
    }
    TABLE_FOREACH (struct fabric_membership, member, empty != NULL ? members : NULL) {
        if (table_get(empty, member->group_id) != NULL) {
            table_remove(&next->memberships, member->id);
        }
    }
    for (struct table_cursor at = {0}; table_next(empty, &at) != NULL;) {
        table_remove(&next->groups, at.key);
    }
    table_free(empty);
    table_free(members);
}

static void propose_merge(struct member *self)
{
    struct merge *merge = &self->merge;
    struct merging merging = {self, .state = &self->view};
    struct follower sides[2] = {0};
    struct error error;
    struct reader reader = {merge->incoming->body.bytes, merge->incoming->body.size, false};
    for (size_t i = 0, size; i < ARRAY_SIZE(sides); i++) {
        const uint8_t *image = change_next_entry(&reader, &size);
        follower_restore(&sides[i], image, image != NULL ? size : 0, &error);
    }
    fabric_assign(&merging.next, &self->view);
    SCHEMA_FOREACH (kind) {
        merging.kind = kind;
        if (kind->flags & BY_SA) {
            table_diff(*schema_table(&sides[0].current.fabric, kind),
                       *schema_table(&sides[1].current.fabric, kind), merge_row, &merging);
            table_clear(&merging.places);
        }
    }
    end_empty_groups(&merging.next, sides[0].current.fabric.memberships);
    log_info("member",
             "taking %zu registrations from the degraded master %s; %zu collide and are dropped",
             merging.taken, member_name(self, merge->incoming->from), merging.collided);
    merge->ticket = self->replica.propose(self, &self->view, &merging.next);
    fabric_close(&merging.next);
    follower_close(&sides[0]);
    follower_close(&sides[1]);
}

bool merge_is_busy(const struct member *self)
{
    /* Until the takeover has read the fabric, the rows of ports that it has yet to find would go.
     */
    const struct fabric_master *master = fabric_master(&self->view);
    bool has_read = master != NULL && master->term == self->term && master->finished;
    return (self->merge.incoming != NULL && has_read) || self->merge.ticket != 0;
}

static void merged(void *arg, int rc, const char *error, struct buffer *body)
{
    (void)body;
    ((struct member *)arg)->merge.asking = NULL;
    if (rc < 0) {
        log_warn("member", "the leader may lack what hosts registered with us: %s", error);
    }
}

static void send_rows(struct member *self)
{
    struct merge *merge = &self->merge;
    if (merge->outgoing.size > 0 && merge->asking == NULL && self->role != ROLE_ALONE &&
        cluster_state(self->cluster).leader != CLUSTER_NOBODY) {
        buffer_put_number(&merge->outgoing, member_now_us(self) - self->degraded_us);
        merge->asking = rpc_ask(self, &(struct rpc_call){RPC_MERGE, RPC_LEADER, true,
                                                         member_now_us(self) + MERGE_S * US_PER_S,
                                                         merge->outgoing, merged, self});
        merge->outgoing = (struct buffer){0};
    }
}

static void end_merge(struct member *self, int rc)
{
    if (self->merge.incoming != NULL) {
        rpc_reply(self, self->merge.incoming, rc, "", NULL);
    }
    self->merge.incoming = NULL;
    self->merge.ticket = 0;
}

void merge_step(struct member *self)
{
    struct merge *merge = &self->merge;
    send_rows(self);
    if (self->role != ROLE_LEADER) {
        end_merge(self, -EAGAIN);
    } else if (merge->ticket != 0 && self->replica.committed(self, merge->ticket)) {
        end_merge(self, 0);
    } else if (merge_is_busy(self) && merge->ticket == 0) {
        /* The administrator writes these tables too, so it is stopped, and its changes are awaited.
         */
        sa_set_role(self->sa, SA_READ_ONLY);
        if (self->proposer.queue == NULL && self->proposer.in_flight == 0 &&
            store_caught_up(self->store) &&
            self->view_change == store_version(self->store)->change) {
            propose_merge(self);
        }
    }
}

void merge_close(struct member *self)
{
    buffer_close(&self->merge.outgoing);
    fabric_close(&self->merge.ended);
    end_merge(self, -EAGAIN);
    if (self->merge.asking != NULL) {
        rpc_cancel(self, self->merge.asking);
    }
}

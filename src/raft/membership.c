/*
 * Who is a member. The newest list in the log is in force, whether or not it has committed, and one
 * voter comes or goes at a time. A member that is added is a learner, and the leader gives it its
 * vote once it has caught up.
 *
 * libraft keeps one string for each member. Ours is "CLUSTER NAME ADDRESS FORMER", with "-" for an
 * address that there is not. CLUSTER is zero in the first entry, which each member writes for
 * itself. The first leader draws the cluster's ID, and repeats the list with it.
 *
 * libraft notes the wrong index for a list that arrives among other entries, and so can take back
 * the wrong one. It is therefore told that none is pending, and is given the list that is in force.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "raft/driver.h"

/* A member that is catching up asks far more often than this. */
enum { SILENCE_US = 100000 };

static const char *or_dash(const char *address)
{
    return address[0] != '\0' ? address : "-";
}

static void copy_address(char to[PEERS_ADDRESS_SIZE], const char *from)
{
    snprintf(to, PEERS_ADDRESS_SIZE, "%s", strcmp(from, "-") != 0 ? from : "");
}

/* These fail only for want of memory, or on a list that no member wrote. */
static void must(int status)
{
    if (status != 0) {
        abort();
    }
}

void membership_describe(const struct peers *peers, uint64_t cluster_id,
                         struct raft_configuration *list)
{
    raft_configuration_init(list);
    for (const struct peer *peer = peers->all; peer < peers->all + peers->count; peer++) {
        if (peer->role != PEER_OUTSIDER) {
            char *text = xasprintf("%" PRIx64 " %s %s %s", cluster_id, peer->name,
                                   or_dash(peer->address), or_dash(peer->former));
            must(raft_configuration_add(list, peer->id, text,
                                        peer->role == PEER_VOTER ? RAFT_VOTER : RAFT_STANDBY));
            free(text);
        }
    }
}

void membership_copy(const struct raft_configuration *from, struct raft_configuration *to)
{
    raft_configuration_init(to);
    for (const struct raft_server *server = from->servers; to->n < from->n; server++) {
        must(raft_configuration_add(to, server->id, server->address, server->role));
    }
}

static uint64_t cluster_id_in(const struct raft_configuration *list)
{
    return list->n > 0 ? strtoull(list->servers[0].address, NULL, 16) : 0;
}

/* The command line's address counts, unless it is the one that the member was moved away from. */
static void adopt_member(struct peers *peers, const struct raft_server *server)
{
    _Static_assert(CLUSTER_NAME_SIZE == 64 && PEERS_ADDRESS_SIZE == 320, "the widths below");
    char name[CLUSTER_NAME_SIZE], address[PEERS_ADDRESS_SIZE], former[PEERS_ADDRESS_SIZE];
    must(sscanf(server->address, "%*s %63s %319s %319s", name, address, former) != 3);
    int member = peers_learn(peers, name);
    struct peer *peer = &peers->all[member];
    bool is_listed =
        peer->listed[0] != '\0' && (member == peers->self || strcmp(peer->listed, former) != 0);
    copy_address(peer->address, is_listed ? peer->listed : address);
    copy_address(peer->former, strcmp(peer->address, former) != 0 ? former : "");
    peer->role = server->role == RAFT_VOTER ? PEER_VOTER : PEER_LEARNER;
}

void membership_refresh(struct cluster *cluster)
{
    struct peers *peers = cluster->peers;
    struct raft_configuration list;
    const struct journal_entry *entry;
    uint64_t index = journal_last(&cluster->journal);
    while ((entry = index > cluster->applied_index ? journal_get(&cluster->journal, index)
                                                   : NULL) != NULL &&
           entry->entry.type != RAFT_CHANGE) {
        index--;
    }
    if (entry != NULL) {
        must(raft_configuration_decode(&entry->entry.buf, &list));
    } else {
        membership_copy(&cluster->membership.applied, &list);
    }
    cluster->membership.index = entry != NULL ? index : 0;
    for (int i = 0; i < peers->count; i++) {
        bool stays = false;
        for (unsigned j = 0; j < list.n; j++) {
            stays |= list.servers[j].id == peers->all[i].id;
        }
        peers->all[i].role = stays ? peers->all[i].role : PEER_OUTSIDER;
    }
    for (unsigned i = 0; i < list.n; i++) {
        adopt_member(peers, &list.servers[i]);
    }
    peers->revision++;
    internals_set_members(&cluster->raft, &list);
}

void membership_apply(struct cluster *cluster, const struct raft_configuration *list)
{
    raft_configuration_close(&cluster->membership.applied);
    membership_copy(list, &cluster->membership.applied);
    if (cluster->peers->cluster_id == 0) {
        cluster->peers->cluster_id = cluster_id_in(list);
        cluster->peers->revision++;
    }
}

void membership_apply_entry(struct cluster *cluster, const struct raft_entry *entry)
{
    struct raft_configuration list;
    must(raft_configuration_decode(&entry->buf, &list));
    membership_apply(cluster, &list);
    raft_configuration_close(&list);
}

bool membership_is_foreign(const struct peers *peers, const struct log_contents *stored)
{
    uint64_t id = stored->snapshot != NULL ? cluster_id_in(&stored->snapshot->configuration) : 0;
    for (size_t i = 0; i < stored->count && id == 0; i++) {
        struct raft_configuration list;
        if (stored->entries[i].type == RAFT_CHANGE) {
            must(raft_configuration_decode(&stored->entries[i].buf, &list));
            id = cluster_id_in(&list);
            raft_configuration_close(&list);
        }
    }
    return id != 0 && peers->cluster_id != 0 && id != peers->cluster_id;
}

bool membership_is_settled(const struct cluster *cluster)
{
    return cluster->membership.index <= cluster->applied_index;
}

/* libraft follows each member by its place in the list, which must stay while none comes or goes.
 */
static void keep_places(const struct raft_configuration *old, struct raft_configuration *list)
{
    for (unsigned i = 0; i < old->n && old->n == list->n; i++) {
        for (unsigned j = i + 1; j < list->n; j++) {
            if (list->servers[j].id == old->servers[i].id) {
                struct raft_server other = list->servers[i];
                list->servers[i] = list->servers[j];
                list->servers[j] = other;
            }
        }
    }
}

static void submit(struct cluster *cluster, const struct peers *wanted, uint64_t cluster_id)
{
    struct raft_configuration list;
    struct raft_entry entry = {.term = cluster->raft.current_term, .type = RAFT_CHANGE};
    membership_describe(wanted, cluster_id, &list);
    keep_places(&cluster->raft.configuration, &list);
    must(raft_configuration_encode(&list, &entry.buf));
    raft_configuration_close(&list);
    entry.batch = entry.buf.base;
    driver_step(cluster, &(struct raft_event){.type = RAFT_SUBMIT, .submit = {&entry, 1}});
}

static void submit_role(struct cluster *cluster, int member, enum peer_role role)
{
    struct peers wanted = *cluster->peers;
    wanted.all[member].role = role;
    submit(cluster, &wanted, wanted.cluster_id);
}

static bool is_in_touch(const struct cluster *cluster, int member)
{
    return member == cluster->peers->self ||
           driver_now_us(cluster) <
               cluster->election.replied_us[member] + driver_contact_us(cluster);
}

/* Whether the member answers, holds the log, and would vote. */
static bool is_fit(const struct cluster *cluster, int member)
{
    return member == cluster->peers->self ||
           (is_in_touch(cluster, member) &&
            driver_match(cluster, member) > cluster->journal.offset &&
            cluster->election.replied_us[member] > cluster->join.asked_us[member] + SILENCE_US);
}

static bool may_change(const struct cluster *cluster)
{
    return cluster_state(cluster).leading && membership_is_settled(cluster);
}

/* Whether enough voters are fit, were that member to have that role. */
static bool keeps_quorum(const struct cluster *cluster, int member, enum peer_role role, int *fit,
                         int *voters)
{
    *fit = *voters = 0;
    for (int i = 0; i < cluster->peers->count; i++) {
        bool votes = (i == member ? role : cluster->peers->all[i].role) == PEER_VOTER;
        *voters += votes;
        *fit += votes && is_fit(cluster, i);
    }
    return *fit > *voters / 2;
}

void membership_lead(struct cluster *cluster)
{
    const struct peers *peers = cluster->peers;
    if (cluster_id_in(&cluster->raft.configuration) == 0) {
        uint64_t high = (uint64_t)cluster->io->random(cluster->io, 1, INT32_MAX);
        submit(cluster, peers,
               high << 32 | (uint64_t)cluster->io->random(cluster->io, 0, INT32_MAX));
    }
    for (int i = 0, fit, voters; i < peers->count; i++) {
        if (peers->all[i].role == PEER_LEARNER && may_change(cluster) &&
            driver_match(cluster, i) >= cluster->raft.commit_index && is_fit(cluster, i) &&
            keeps_quorum(cluster, i, PEER_VOTER, &fit, &voters)) {
            log_info("raft", "%s has caught up, and votes from now on", peers->all[i].name);
            submit_role(cluster, i, PEER_VOTER);
        }
    }
}

/* A command line that still lists the old address must not lead there. */
static void move_peer(struct peer *peer, const char *address)
{
    if (strcmp(peer->address, address) != 0) {
        memcpy(peer->former, peer->address, sizeof peer->former);
        copy_address(peer->address, address);
    }
}

static int check_address(const struct peers *peers, const struct peer *new, struct error *error)
{
    for (const struct peer *peer = peers->all; peer < peers->all + peers->count; peer++) {
        if (peer->role != PEER_OUTSIDER && strcmp(peer->name, new->name) != 0 &&
            strcasecmp(peer->address, new->address) == 0) {
            return error_set(error, -EINVAL, "%s is the address of %s", new->address, peer->name);
        }
    }
    return 0;
}

int cluster_add(struct cluster *cluster, const struct peer *new, struct error *error)
{
    struct peers wanted = *cluster->peers;
    struct peer *peer = &wanted.all[peers_learn(&wanted, new->name)];
    if (!may_change(cluster)) {
        return -EAGAIN;
    }
    if (peer->role != PEER_OUTSIDER) {
        return strcmp(peer->address, new->address) == 0
                   ? 0
                   : error_set(error, -EEXIST, "%s is a member already, at %s", peer->name,
                               peer->address);
    }
    if (peers_count(&wanted, PEER_LEARNER) == CLUSTER_MAX_MEMBERS) {
        return error_set(error, -E2BIG, "a cluster has at most %d members: remove one first",
                         CLUSTER_MAX_MEMBERS);
    }
    if (check_address(&wanted, new, error) < 0) {
        return -EINVAL;
    }
    log_info("raft", "adding %s at %s", new->name, new->address);
    peer->role = PEER_LEARNER;
    move_peer(peer, new->address);
    submit(cluster, &wanted, wanted.cluster_id);
    return -EAGAIN;
}

int cluster_move(struct cluster *cluster, const struct peer *new, struct error *error)
{
    struct peers wanted = *cluster->peers;
    int member = peers_find(&wanted, new->name);
    if (!may_change(cluster)) {
        return -EAGAIN;
    }
    if (member == CLUSTER_NOBODY || wanted.all[member].role == PEER_OUTSIDER) {
        return error_set(error, -ENOENT, "no member is called \"%s\"", new->name);
    }
    struct peer *peer = &wanted.all[member];
    if (strcmp(peer->address, new->address) == 0) {
        return 0;
    }
    if (is_in_touch(cluster, member)) {
        return error_set(error, -EBUSY, "%s still runs at %s: stop it first", peer->name,
                         peer->address);
    }
    if (check_address(&wanted, new, error) < 0) {
        return -EINVAL;
    }
    log_info("raft", "moving %s to %s", new->name, new->address);
    move_peer(peer, new->address);
    submit(cluster, &wanted, wanted.cluster_id);
    return -EAGAIN;
}

int cluster_remove(struct cluster *cluster, const char *name, struct error *error)
{
    const struct peers *peers = cluster->peers;
    int member = peers_find(peers, name), fit, voters;
    if (!may_change(cluster)) {
        return -EAGAIN;
    }
    if (member == CLUSTER_NOBODY || peers->all[member].role == PEER_OUTSIDER) {
        return 0;
    }
    if (!keeps_quorum(cluster, member, PEER_OUTSIDER, &fit, &voters)) {
        /* A new leader has yet to hear from everyone. */
        if (driver_now_us(cluster) < cluster->election.elected_us + driver_contact_us(cluster)) {
            return -EAGAIN;
        }
        return voters == 0 ? error_set(error, -EPERM, "%s is the only member that votes", name)
                           : error_set(error, -EPERM,
                                       "without %s there would be no quorum: only %d of the other "
                                       "%d voting members would be running and caught up",
                                       name, fit, voters);
    }
    if (member == peers->self) {
        return -EINPROGRESS;
    }
    log_info("raft", "removing %s", name);
    submit_role(cluster, member, PEER_OUTSIDER);
    return -EAGAIN;
}

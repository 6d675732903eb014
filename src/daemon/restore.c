/*
 * Beginning from a backup. The member commits it only to a cluster that has never had a state, so
 * the option is harmless afterwards, and a restore that was cut short simply happens again.
 */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/daemon_state.h"
#include "fabric/keys.h"
#include "sm/queue.h"

#define INSIST "; --force-restore restores it all the same"

enum { MAX_KEYS = 16 };

struct restore {
    struct backup backup;
    bool reported;
    uint64_t keys[MAX_KEYS]; /* M_Keys that the fabric may have. */
    size_t n_keys;
    struct queue *queue;  /* While the fabric is checked. */
    struct answer answer; /* The latest, without its data. */
    uint8_t data[MAD_SMP_DATA_SIZE];
};

/* Switches, and all other nodes, that answered, and how many of each the backup has. */
struct sighting {
    unsigned seen[2], known[2];
    uint64_t first_guid;
};

static bool has_state(const struct daemon *daemon)
{
    struct backup own = {0};
    struct error ignored; /* The member reports what is wrong with its database. */
    backup_read_data_dir(daemon->options.data_dir, &own, &ignored);
    bool found = !fabric_is_blank(&own.fabric);
    backup_close(&own);
    return found;
}

int restore_load(struct daemon *daemon, struct error *error)
{
    const struct options *options = &daemon->options;
    if (options->restore == NULL) {
        return 0;
    }
    if (has_state(daemon)) {
        log_info("restore", "%s has a state already, so %s is not used", options->data_dir,
                 options->restore);
        return 0;
    }
    /* A member that is rebuilding its database must not depend on a file that has done its job. */
    if (daemon->dir.identity.cluster_id != 0 && access(options->restore, F_OK) < 0 &&
        errno == ENOENT) {
        log_warn("restore", "there is no %s; going on as a member of the existing cluster",
                 options->restore);
        return 0;
    }
    daemon->restore = xcalloc(1, sizeof(*daemon->restore));
    int rc = backup_load(options->restore, &daemon->restore->backup, error);
    if (rc == 0) {
        backup_make_fit(&daemon->restore->backup, daemon->loop.runtime.wall_s(NULL));
    }
    return rc;
}

void restore_receive(struct daemon *daemon, const struct mad_packet *packet)
{
    if (daemon->restore != NULL && daemon->restore->queue != NULL) {
        queue_receive(daemon->restore->queue, packet);
    }
}

static void list_keys(struct restore *restore, uint64_t given)
{
    const struct fabric_secrets *secrets = table_get(restore->backup.fabric.secrets, 0);
    restore->keys[restore->n_keys++] = secrets != NULL ? secrets->m_key : 0;
    if (given != 0) {
        restore->keys[restore->n_keys++] = given;
    }
    TABLE_FOREACH (struct fabric_old_key, old, restore->backup.fabric.old_keys) {
        if (restore->n_keys < MAX_KEYS) {
            restore->keys[restore->n_keys++] = old->m_key;
        }
    }
}

static uint64_t nth_key(void *ctx, uint64_t owner, size_t n)
{
    (void)owner;
    const struct restore *restore = ((struct daemon *)ctx)->restore;
    return restore->keys[n % restore->n_keys];
}

static void send_get(void *ctx, const struct request *request, const struct mad_packet *packet)
{
    (void)request;
    port_send(((struct daemon *)ctx)->port, packet);
}

static void take_answer(void *owner, const struct request *request, const struct answer *answer)
{
    struct restore *restore = owner;
    (void)request;
    restore->answer = *answer;
    if (answer->outcome == ANSWER_OK) {
        memcpy(restore->data, answer->data, sizeof(restore->data));
    }
}

/* Returns the attribute, or NULL if no key gets an answer. */
static const uint8_t *ask(struct daemon *daemon, struct smp_path path, uint16_t attribute,
                          uint32_t modifier)
{
    struct restore *restore = daemon->restore;
    const struct operation get = {UMAD_METHOD_GET, attribute, NULL, take_answer};
    /* Each request tries at least one key that the ones before it did not. */
    for (size_t i = 0; i < restore->n_keys; i++) {
        queue_push(restore->queue, &(struct request){.operation = &get,
                                                     .owner = restore,
                                                     .path = &path,
                                                     .modifier = modifier,
                                                     .m_key = restore->answer.m_key});
        for (uint64_t due_us; (due_us = queue_step(restore->queue)) != NEVER;) {
            loop_turn(&daemon->loop, due_us);
        }
        if (restore->answer.outcome == ANSWER_OK) {
            return restore->data;
        }
    }
    return NULL;
}

static bool identify(struct daemon *daemon, unsigned hops, uint8_t first, uint8_t second,
                     struct mad_node_info *info)
{
    struct smp_path path = {.hops = hops, .exits = {0, first, second}};
    const uint8_t *data = ask(daemon, path, UMAD_SM_ATTR_NODE_INFO, 0);
    if (data != NULL) {
        mad_node_info_decode(data, info);
    }
    return data != NULL;
}

static void count(const struct fabric *backup, const struct mad_node_info *info,
                  struct sighting *sighting)
{
    bool is_switch = info->type == MAD_NODE_SWITCH;
    sighting->seen[is_switch]++;
    sighting->known[is_switch] += fabric_node(backup, info->node_guid) != NULL ||
                                  fabric_address(backup, info->port_guid) != NULL;
}

/* Counts our switch and its neighbours. Our own adapter proves nothing: it may have been moved. */
static void look_around(struct daemon *daemon, struct sighting *sighting)
{
    const struct fabric *backup = &daemon->restore->backup.fabric;
    struct mad_node_info own, near, far;
    if (!identify(daemon, 0, 0, 0, &own)) {
        return;
    }
    unsigned hops = own.type != MAD_NODE_SWITCH;
    if (!identify(daemon, hops, own.local_port, 0, &near)) {
        return;
    }
    count(backup, &near, sighting);
    sighting->first_guid = near.node_guid;
    for (unsigned port = 1; near.type == MAD_NODE_SWITCH && port <= near.n_ports; port++) {
        struct mad_port_info link = {0};
        struct smp_path path = {.hops = hops, .exits = {0, own.local_port}};
        const uint8_t *data = ask(daemon, path, UMAD_SM_ATTR_PORT_INFO, port);
        if (data == NULL) {
            return;
        }
        mad_port_info_decode(data, &link);
        if (link.state >= MAD_PORT_INIT && port != near.local_port &&
            identify(daemon, hops + 1, hops == 1 ? own.local_port : port, port, &far)) {
            count(backup, &far, sighting);
        }
    }
}

int restore_check_fabric(struct daemon *daemon, struct error *error)
{
    const char *path = daemon->options.restore;
    struct sighting sighting = {0};
    if (daemon->restore == NULL || daemon->options.force_restore) {
        return 0;
    }
    list_keys(daemon->restore, daemon->m_key);
    daemon->restore->queue =
        queue_new(&daemon->loop.runtime, QUEUE_RESTORE,
                  &(struct queue_hooks){daemon, NULL, nth_key, send_get, NULL});
    look_around(daemon, &sighting);
    queue_free(daemon->restore->queue);
    daemon->restore->queue = NULL;
    if (sighting.first_guid == 0) {
        return error_set(error, -ENOLINK,
                         "cannot tell whether %s is a backup of this fabric, as nothing answers "
                         "on %s: the link is down, or --m-key is needed" INSIST,
                         path, port_name(daemon->port));
    }
    /* Since the backup, the switches may have been replaced, or the hosts, but hardly both. */
    for (size_t i = 0; i < ARRAY_SIZE(sighting.seen); i++) {
        if (sighting.known[i] > 0 && 2 * sighting.known[i] >= sighting.seen[i]) {
            return 0;
        }
    }
    return error_set(
        error, -EXDEV,
        "%s is a backup of another fabric: it has %u of the %u nodes at and around " GUID_FMT
            INSIST,
        path, sighting.known[0] + sighting.known[1], sighting.seen[0] + sighting.seen[1],
        sighting.first_guid);
}

const struct fabric *restore_state(const struct daemon *daemon)
{
    return daemon->restore != NULL ? &daemon->restore->backup.fabric : NULL;
}

void restore_step(struct daemon *daemon)
{
    struct restore *restore = daemon->restore;
    const struct fabric *state = member_state(daemon->member);
    if (restore == NULL || restore->reported || fabric_subnet(state) == NULL) {
        return;
    }
    restore->reported = true;
    if (fabric_upkeep(state)->restored_s == restore->backup.time_s) {
        log_info("restore", "the cluster's state comes from %s", daemon->options.restore);
    } else {
        log_warn("restore", "the cluster has a state of its own, so %s was NOT restored",
                 daemon->options.restore);
    }
}

void restore_close(struct daemon *daemon)
{
    if (daemon->restore != NULL) {
        backup_close(&daemon->restore->backup);
        free(daemon->restore);
    }
}

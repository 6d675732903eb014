/*
 * Snapshots. Whatever takes time in proportion to their size happens off the loop.
 *
 * A stored snapshot is the state machine's image and then its SHA-256, so that the image is handed
 * back without a copy.
 */
#include <gnutls/crypto.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "raft/driver.h"

enum {
    DEFAULT_ENTRIES = 4096,
    /* A small state is cheap to save and to send, and a long log would take more memory than it. */
    SMALL_ENTRIES = 1024,
    SMALL_BYTES = 2 << 20,
    /* The log may grow to this or to the size of the last snapshot, whichever is more. */
    MIN_LOG_BYTES = 32 << 20,
    /* Some entries stay, so that a member that is a little behind needs no snapshot. */
    TRAILING_BYTES = 8 << 20,
    ARRIVAL_US = 100000, /* From the end of a send until the member's replies show it. */
};

/* A snapshot on its way to the disk. */
struct save {
    struct raft_io_snapshot_put request;
    struct cluster *cluster;
    struct raft_snapshot snapshot;
    struct raft_buffer data;
    void *view;
    unsigned trailing; /* Zero for one from the leader, which replaces the whole log. */
};

/* A snapshot on its way from the disk to a member. */
struct delivery {
    struct raft_io_snapshot_get get;
    struct raft_io_send send;
    struct cluster *cluster;
    struct raft_snapshot *snapshot;
    struct message message;
    int member;
    unsigned n_stored; /* When it was asked for. */
    bool intact;
};

static void digest(const void *bytes, size_t size, uint8_t result[SNAPSHOT_DIGEST_SIZE])
{
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, bytes, size, result) != 0) {
        abort();
    }
}

bool snapshot_is_intact(const struct raft_buffer *data)
{
    if (data->len <= SNAPSHOT_DIGEST_SIZE) {
        return false;
    }
    uint8_t expected[SNAPSHOT_DIGEST_SIZE];
    size_t size = data->len - SNAPSHOT_DIGEST_SIZE;
    digest(data->base, size, expected);
    return memcmp(expected, (const uint8_t *)data->base + size, SNAPSHOT_DIGEST_SIZE) == 0;
}

void snapshot_restore(struct cluster *cluster, const struct raft_snapshot *snapshot,
                      struct raft_buffer data)
{
    struct buffer image = {data.base, data.len - SNAPSHOT_DIGEST_SIZE, data.len};
    membership_apply(cluster, &snapshot->configuration);
    cluster->applied_index = cluster->snapshots.index = snapshot->index;
    cluster->applied_term = cluster->snapshots.term = snapshot->term;
    cluster->snapshots.size = data.len;
    cluster->snapshots.bytes_since = 0;
    cluster->hooks.restore(cluster->hooks.ctx, &image);
}

/* Tells libraft, which takes the configuration. */
static void finish_save(struct save *save)
{
    struct cluster *cluster = save->cluster;
    const struct raft_snapshot *snapshot = &save->snapshot;
    struct raft_snapshot_metadata metadata = {snapshot->index, snapshot->term,
                                              snapshot->configuration, snapshot->index};
    log_debug("raft", "%s a snapshot of %zu bytes at index %llu",
              save->trailing == 0 ? "installed" : "saved", save->data.len, snapshot->index);
    cluster->snapshots.n_stored++;
    cluster->snapshots.is_remedy = cluster->snapshots.is_damaged;
    cluster->snapshots.is_damaged = false;
    if (save->trailing == 0) {
        snapshot_restore(cluster, snapshot, save->data);
        driver_step(cluster, &(struct raft_event){.type = RAFT_PERSISTED_SNAPSHOT,
                                                  .persisted_snapshot = {metadata, 0, true}});
        membership_refresh(cluster);
        return;
    }
    bool is_newer = snapshot->index > cluster->snapshots.index;
    cluster->snapshots.saving = false;
    cluster->snapshots.index = snapshot->index;
    cluster->snapshots.term = snapshot->term;
    cluster->snapshots.size = save->data.len;
    free(save->data.base);
    if (!is_newer) { /* libraft takes no second snapshot at one index. */
        raft_configuration_close(&metadata.configuration);
        return;
    }
    driver_step(cluster, &(struct raft_event){.type = RAFT_SNAPSHOT,
                                              .snapshot = {metadata, save->trailing}});
    journal_compact(&cluster->journal, snapshot->index - save->trailing);
}

static void on_saved(struct raft_io_snapshot_put *request, int status)
{
    struct save *save = CONTAINER_OF(request, struct save, request);
    struct cluster *cluster = save->cluster;
    if (status != 0) {
        driver_fail_io(cluster, "cannot store a snapshot", status);
    }
    if (driver_running(cluster)) {
        finish_save(save);
    } else {
        raft_configuration_close(&save->snapshot.configuration);
        free(save->data.base);
    }
    free(save);
    cluster_settle(cluster);
}

static void start_save(struct save *save)
{
    struct raft_io *io = save->cluster->io;
    save->snapshot.configuration_index = save->snapshot.index;
    save->snapshot.bufs = &save->data;
    save->snapshot.n_bufs = 1;
    int status = RAFT_CANCELED;
    if (driver_running(save->cluster)) {
        status = io->snapshot_put(io, save->trailing, &save->request, &save->snapshot, on_saved);
    }
    if (status != 0) {
        on_saved(&save->request, status);
    }
}

void snapshot_install(struct cluster *cluster, const struct raft_update *update)
{
    const struct raft_snapshot_metadata *metadata = &update->snapshot.metadata;
    struct save *save = xmalloc(sizeof *save);
    *save = (struct save){
        .cluster = cluster,
        .snapshot = {.index = metadata->index,
                     .term = metadata->term,
                     .configuration = metadata->configuration},
        .data = update->snapshot.chunk,
    };
    journal_reset(&cluster->journal, metadata->index);
    start_save(save);
}

static void write_image(void *arg)
{
    struct save *save = arg;
    struct buffer image = {0};
    save->cluster->hooks.snapshot_write(save->view, &image);
    size_t size = image.size;
    buffer_extend(&image, SNAPSHOT_DIGEST_SIZE);
    digest(image.bytes, size, image.bytes + size);
    save->data = (struct raft_buffer){image.bytes, image.size};
}

static void on_image_written(void *arg)
{
    struct save *save = arg;
    struct cluster *cluster = save->cluster;
    cluster->hooks.snapshot_end(save->view);
    start_save(save);
    cluster_release(cluster);
}

/* At least one: to a raft_io, none means that the snapshot replaces the log. */
static unsigned count_trailing(const struct cluster *cluster, unsigned limit)
{
    unsigned count = 1;
    for (size_t bytes = 0; count < limit; count++) {
        const struct journal_entry *entry =
            journal_get(&cluster->journal, cluster->applied_index - count);
        if (entry == NULL || (bytes += entry->entry.buf.len) > TRAILING_BYTES) {
            break;
        }
    }
    return count;
}

void snapshot_take_if_due(struct cluster *cluster)
{
    struct snapshots *snapshots = &cluster->snapshots;
    unsigned interval = cluster->config.snapshot_entries;
    interval = interval != 0                   ? interval
               : snapshots->size < SMALL_BYTES ? SMALL_ENTRIES
                                               : DEFAULT_ENTRIES;
    bool due = snapshots->is_damaged || cluster->applied_index - snapshots->index >= interval ||
               snapshots->bytes_since >= MAX(snapshots->size, MIN_LOG_BYTES);
    /* A log that ends before its snapshot does not load, so our own writes must have caught up. */
    if (!due || snapshots->saving || cluster->raft.snapshot.installing ||
        cluster->raft.last_stored < cluster->applied_index) {
        return;
    }
    void *view = cluster->hooks.snapshot_begin(cluster->hooks.ctx);
    if (view == NULL) {
        return;
    }
    struct save *save = xmalloc(sizeof *save);
    *save = (struct save){
        .cluster = cluster,
        .snapshot = {.index = cluster->applied_index, .term = cluster->applied_term},
        .view = view,
        .trailing = count_trailing(cluster, interval / 4),
    };
    membership_copy(&cluster->membership.applied, &save->snapshot.configuration);
    snapshots->saving = true;
    snapshots->bytes_since = 0;
    cluster->holds++;
    runtime_offload(cluster->runtime, write_image, on_image_written, save);
}

static void on_delivered(struct raft_io_send *request, int status)
{
    (void)status;
    struct delivery *delivery = CONTAINER_OF(request, struct delivery, send);
    struct cluster *cluster = delivery->cluster;
    cluster->snapshots.busy_until_us[delivery->member] =
        driver_now_us(cluster) + ARRIVAL_US + cluster->timers.in_force.round_trip_us;
    snapshot_free(delivery->snapshot);
    free(delivery);
}

/* A snapshot is read just when another member lacks the log, so giving up ours could leave a
 * majority without one. The state in memory is sound, and is saved again instead. */
static void note_damage(const struct delivery *delivery)
{
    struct cluster *cluster = delivery->cluster;
    struct snapshots *snapshots = &cluster->snapshots;
    if (delivery->n_stored != snapshots->n_stored || snapshots->is_damaged) {
        return;
    }
    if (snapshots->is_remedy) {
        cluster->damaged |= driver_running(cluster);
        driver_fail(cluster, "the Raft snapshot is damaged", "so was the one before it");
    } else {
        log_error("raft", "the snapshot on disk is damaged or missing; saving a new one");
        snapshots->is_damaged = true;
    }
}

static void check_delivery(void *arg)
{
    struct delivery *delivery = arg;
    delivery->intact = snapshot_is_intact(&delivery->snapshot->bufs[0]);
}

static void on_delivery_checked(void *arg)
{
    struct delivery *delivery = arg;
    struct cluster *cluster = delivery->cluster;
    const struct raft_snapshot *snapshot = delivery->snapshot;
    /* The disk may hold a newer snapshot than libraft knows of, so all of this comes from there. */
    struct raft_install_snapshot *install = &delivery->message.raft.install_snapshot;
    install->last_index = snapshot->index;
    install->last_term = snapshot->term;
    install->conf = snapshot->configuration;
    install->conf_index = snapshot->configuration_index;
    install->data = snapshot->bufs[0];

    if (!delivery->intact) {
        note_damage(delivery);
    } else if (delivery->n_stored == cluster->snapshots.n_stored) {
        cluster->snapshots.is_remedy = false;
    }
    if (!delivery->intact || !driver_running(cluster) ||
        cluster->io->send(cluster->io, &delivery->send, &delivery->message.raft, on_delivered) !=
            0) {
        on_delivered(&delivery->send, RAFT_CANCELED);
    }
    cluster_release(cluster);
}

static void on_loaded(struct raft_io_snapshot_get *request, struct raft_snapshot *snapshot,
                      int status)
{
    struct delivery *delivery = CONTAINER_OF(request, struct delivery, get);
    struct cluster *cluster = delivery->cluster;
    if (status == RAFT_CORRUPT) {
        note_damage(delivery);
    } else if (status != 0) {
        driver_fail_io(cluster, "cannot read the Raft snapshot", status);
    }
    if (status != 0) {
        on_delivered(&delivery->send, status);
        return;
    }
    delivery->snapshot = snapshot;
    cluster->holds++;
    runtime_offload(cluster->runtime, check_delivery, on_delivery_checked, delivery);
}

bool snapshot_is_under_way(const struct cluster *cluster, int member)
{
    return driver_now_us(cluster) < cluster->snapshots.busy_until_us[member];
}

void snapshot_send(struct cluster *cluster, int member)
{
    if (snapshot_is_under_way(cluster, member) || cluster->snapshots.is_damaged) {
        return;
    }
    struct delivery *delivery = xmalloc(sizeof *delivery);
    *delivery = (struct delivery){
        .cluster = cluster,
        .member = member,
        .n_stored = cluster->snapshots.n_stored,
        .message.raft = {.type = RAFT_INSTALL_SNAPSHOT,
                         .server_id = raft_id_of(cluster, member),
                         .server_address = cluster->peers->all[member].name,
                         .install_snapshot.term = cluster->raft.current_term},
    };
    cluster->snapshots.busy_until_us[member] = NEVER;
    int status = cluster->io->snapshot_get(cluster->io, &delivery->get, on_loaded);
    if (status != 0) {
        on_loaded(&delivery->get, NULL, status);
    }
}

/* A member's process: what the daemon does around a member, and how it can die or stand still. */
#include "cluster/machine.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "cluster/promises.h"

enum {
    MAX_WORK_US = 2000,
    /* A member that asks to be stepped at once this often is spinning. */
    MAX_STEPS_AT_ONCE = 100000,
};

/* One run of a member's process. Work can come back to it after the member has started again. */
struct life {
    struct machine *machine;
    struct runtime runtime;
    bool dead;
    unsigned holds; /* The member, and each event that names this life. */
    unsigned steps_at_once;
};

/* Something on its way to a life: work, a message or a packet. */
struct parcel {
    struct life *life;
    runtime_fn *work, *done;
    void *arg;
    int from;
    struct buffer body;
    struct mad_packet packet;
    uint8_t bytes[];
};

static void release(void *arg)
{
    struct life *life = arg;
    if (--life->holds == 0) {
        free(life);
    }
}

static struct parcel *post(struct life *life, uint64_t delay_us, runtime_fn *deliver,
                           const void *bytes, size_t size)
{
    struct parcel *parcel = xcalloc(1, sizeof(*parcel) + size);
    parcel->life = life;
    parcel->packet.bytes = size > 0 ? memcpy(parcel->bytes, bytes, size) : parcel->bytes;
    parcel->packet.size = size;
    life->holds++;
    world_schedule(life->machine->world, life->machine->number, delay_us, deliver, parcel);
    return parcel;
}

static void free_parcel(struct parcel *parcel)
{
    release(parcel->life);
    buffer_close(&parcel->body);
    free(parcel);
}

static uint64_t life_now_us(void *ctx)
{
    const struct machine *machine = ((struct life *)ctx)->machine;
    /* A member that was paused in the middle of a step finishes it in the future. */
    uint64_t now_us = world_now_us(machine->world);
    return MAX(now_us, machine->paused_until_us);
}

static uint64_t life_wall_s(void *ctx)
{
    struct world *world = ((struct life *)ctx)->machine->world;
    return (uint64_t)((int64_t)(1800000000 + world_now_us(world) / US_PER_S) +
                      world->wall_offset_s);
}

static void deliver_work(void *arg)
{
    struct parcel *parcel = arg;
    parcel->work(parcel->arg);
    parcel->done(parcel->arg);
    free_parcel(parcel);
}

static void offload(void *ctx, runtime_fn *work, runtime_fn *done, void *arg)
{
    struct life *life = ctx;
    struct parcel *parcel =
        post(life, 1 + rng_below(&life->machine->world->rng, MAX_WORK_US), deliver_work, NULL, 0);
    parcel->work = work;
    parcel->done = done;
    parcel->arg = arg;
}

static void deliver_message(void *arg)
{
    struct parcel *parcel = arg;
    if (!parcel->life->dead) {
        member_hear(parcel->life->machine->member, parcel->from, parcel->bytes, parcel->packet.size,
                    &parcel->body);
    }
    free_parcel(parcel);
}

static void tell(void *ctx, int to, const void *bytes, size_t size, struct buffer *body)
{
    const struct life *life = ctx;
    struct world *world = life->machine->world;
    struct life *other = world->machines[to].life;
    bool is_paused = life->machine->paused_until_us > world_now_us(world);
    if (!life->dead && other != NULL &&
        (is_paused || !memory_net_host(world->net, life->machine->number)->cut[to])) {
        uint64_t delay_us = life_now_us(ctx) - world_now_us(world) + 100;
        struct parcel *parcel = post(other, delay_us, deliver_message, bytes, size);
        parcel->from = life->machine->number;
        if (body != NULL) {
            parcel->body = *body;
            *body = (struct buffer){0};
        }
    }
}

static void post_packet(struct life *life, uint64_t delay_us, runtime_fn *deliver,
                        const struct mad_packet *packet)
{
    struct parcel *parcel = post(life, delay_us, deliver, packet->bytes, packet->size);
    parcel->packet = *packet;
    parcel->packet.bytes = parcel->bytes;
}

static void deliver_packet(void *arg)
{
    struct parcel *parcel = arg;
    if (parcel->life->machine->world->alter_received != NULL) {
        parcel->life->machine->world->alter_received(&parcel->packet, parcel->bytes);
    }
    if (!parcel->life->dead) {
        member_receive(parcel->life->machine->member, &parcel->packet);
    }
    free_parcel(parcel);
}

static void receive_packet(void *ctx, const struct mad_packet *packet)
{
    post_packet(ctx, 0, deliver_packet, packet);
}

static void put_on_wire(struct machine *machine, const struct mad_packet *packet)
{
    struct mad_packet copy = *packet;
    if (copy.peer.pkey_index == UINT16_MAX) {
        /* As the transport does: wherever the default key is now. */
        copy.peer.pkey_index = 0;
        for (uint16_t i = 0; i < machine->port->n_pkeys; i++) {
            copy.peer.pkey_index = machine->port->pkeys[i] == 0xFFFF ? i : copy.peer.pkey_index;
        }
    }
    sim_client_send(machine->client, &copy, 0);
}

static void send_late(void *arg)
{
    struct parcel *parcel = arg;
    if (!parcel->life->dead) {
        put_on_wire(parcel->life->machine, &parcel->packet);
    }
    free_parcel(parcel);
}

/* The process dies. Its member is freed later, since this may happen in the middle of a step. */
static void die(struct machine *machine, bool hang_up)
{
    sqlite3 *old = machine->disk;
    log_info("world", "%s crashes", world_name(machine->number));
    machine->life->dead = true;
    machine->fuse = 0;
    machine->paused_until_us = 0;
    memory_net_crash(machine->world->net, machine->number, hang_up);
    sim_client_detach(machine->client);
    disk_open(machine, old); /* What the dying member still writes goes to the old one. */
    sqlite3_close(old);
}

static void bury(struct machine *machine)
{
    struct member *member = machine->member;
    struct life *life = machine->life;
    machine->member = NULL;
    machine->life = NULL;
    machine->due_us = NEVER;
    member_close(member, release, life);
}

static void reconnect(void *arg)
{
    world_isolate(arg, false);
}

static void send_packet(void *ctx, const struct mad_packet *packet, uint64_t guid)
{
    struct life *life = ctx;
    struct machine *machine = life->machine;
    struct world *world = machine->world;
    if (life->dead) {
        return;
    }
    promises_check_send(machine, packet, guid);
    if (machine->fuse > 0 && packet->timeout_ms > 0 && --machine->fuse == 0) {
        if (machine->fuse_us == 0) {
            die(machine, rng_chance(&world->rng, 0.5));
            return;
        }
        world_pause(machine, machine->fuse_us);
        promises_excuse_late_packet(machine, packet);
        /* Raft's messages from the rest of this step must not arrive before their time. */
        world_isolate(machine, true);
        world_schedule(world, machine->number, machine->fuse_us, reconnect, machine);
    }
    if (machine->paused_until_us > world_now_us(world)) {
        post_packet(life, 0, send_late, packet);
    } else {
        put_on_wire(machine, packet);
    }
}

static void rebuild(struct machine *machine, enum member_damage damage, struct error cause)
{
    if (!rebuild_can_mend(&machine->peers, &machine->identity, &machine->set_aside, damage,
                          &cause)) {
        log_info("world", "%s needs an operator: %s", world_name(machine->number), cause.text);
        machine->refusal = cause;
        return;
    }
    log_info("world", "%s sets damaged files aside", world_name(machine->number));
    machine->set_aside =
        (struct set_aside){cause, damage == MEMBER_ODD_REPLICA, machine->set_aside.count + 1};
    if (damage & MEMBER_DAMAGED_LOG) {
        world_lose_log(machine);
    }
    if (damage & MEMBER_DAMAGED_DATABASE) {
        disk_drop_database(machine);
    }
    world_start(machine);
}

void machine_step(struct machine *machine)
{
    struct world *world = machine->world;
    struct life *life = machine->life;
    if (life == NULL) {
        return;
    }
    if (!life->dead) {
        uint64_t due_us = member_step(machine->member);
        rebuild_step(machine->member, &machine->set_aside, &machine->identity);
        life->steps_at_once = due_us <= world_now_us(world) ? life->steps_at_once + 1 : 0;
        machine->due_us = MAX(due_us, world_now_us(world) + 1);
    }
    if (!life->dead &&
        (member_damage(machine->member) != MEMBER_INTACT || member_is_removed(machine->member))) {
        enum member_damage damage = member_damage(machine->member);
        struct error cause;
        error_format(&cause, "%s", damage != MEMBER_INTACT ? member_failure(machine->member) : "");
        machine->removed = machine->identity.is_removed;
        world_crash(machine, true);
        if (!machine->removed) {
            rebuild(machine, damage, cause);
        }
        return;
    }
    if (!life->dead &&
        (member_failure(machine->member) != NULL || life->steps_at_once > MAX_STEPS_AT_ONCE)) {
        world_fail(world, "%s stops: %s", world_name(machine->number),
                   member_failure(machine->member) != NULL ? member_failure(machine->member)
                                                           : "it spins");
        die(machine, true);
    }
    if (life->dead) {
        bury(machine);
    }
}

void world_start(struct machine *machine)
{
    struct world *world = machine->world;
    if (machine->removed) {
        return;
    }
    struct life *life = xcalloc(1, sizeof(*life));
    struct error error;
    uint64_t cluster_id = machine->identity.cluster_id;
    assert(machine->life == NULL);
    *life = (struct life){machine, {life, life_now_us, life_wall_s, offload}, false, 1, 0};
    log_info("world", "%s starts", world_name(machine->number));
    /* The fault would be healed later, but no adapter changes its GUID under a running program. */
    if (machine->port->node->impostor) {
        sim_duplicate_guid(machine->port->node, NULL);
    }
    machine->life = life;
    machine->client = sim_manager_attach(machine->port, receive_packet, life);
    memory_net_peers(machine->number, machine->n_listed, world->n_machines, &machine->peers);
    machine->peers.cluster_id = cluster_id;
    machine->config.cluster.peers = &machine->peers;
    machine->config.cluster.has_history = cluster_id != 0;
    machine->config.database = machine->database;
    machine->config.port_guid = machine->port->guid;
    struct member_io io = {&life->runtime, memory_net_boot(world->net, machine->number),
                           life,           send_packet,
                           tell,           NULL};
    int rc = member_new(&machine->config, &io, &machine->member, &error);
    if (member_damage_at_start(rc) != MEMBER_INTACT) {
        die(machine, true);
        machine->life = NULL;
        release(life);
        rebuild(machine, member_damage_at_start(rc), error);
        return;
    }
    if (rc < 0) {
        fprintf(stderr, "%s does not start: %s\n", world_name(machine->number), error.text);
        abort();
    }
    machine->refusal.text[0] = '\0';
    machine->due_us = world_now_us(world);
}

void world_start_all(struct world *world)
{
    for (int i = 0; i < world->n_machines; i++) {
        if (world->machines[i].member == NULL) {
            world_start(&world->machines[i]);
        }
    }
}

void world_crash(struct machine *machine, bool hang_up)
{
    if (machine->life != NULL) {
        die(machine, hang_up);
        bury(machine);
    }
}

void world_pause(struct machine *machine, uint64_t duration_us)
{
    if (machine->paused_until_us > world_now_us(machine->world)) {
        return; /* A late packet would leave after the word of it. */
    }
    log_info("world", "%s pauses for %" PRIu64 " ms", world_name(machine->number),
             duration_us / US_PER_MS);
    machine->paused_until_us =
        MAX(machine->paused_until_us, world_now_us(machine->world) + duration_us);
}

void world_set_fuse(struct machine *machine, unsigned count, uint64_t pause_us)
{
    machine->fuse = count;
    machine->fuse_us = pause_us;
}

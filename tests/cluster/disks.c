/* A machine's database and log, and what can happen to them. */
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "cluster/machine.h"
#include "store/database.h"
#include "store/schema.h"

/* Making the tables is a third of a storm's work, so most new disks are copies of this one. */
static sqlite3 *empty_tables(void)
{
    static const char path[] = "file:/empty-tables?vfs=memdb";
    static sqlite3 *kept;
    if (kept != NULL) {
        return kept;
    }
    struct database *database;
    struct version blank = {0}, newest = {0};
    struct error error;
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* It takes a lock for every allocation. */
    sqlite3_open_v2(path, &kept, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI,
                    NULL);
    fabric_edit_upkeep(&newest.fabric)->format = STORE_FORMAT;
    if (database_open(path, &database, &blank, &error) < 0 ||
        database_write(database, &blank, &newest, &error) < 0 ||
        sqlite3_exec(kept, "DELETE FROM upkeep; UPDATE applied SET digest = 0", NULL, NULL, NULL) !=
            SQLITE_OK) {
        abort();
    }
    database_free(database);
    fabric_close(&newest.fabric);
    return kept;
}

void disk_open(struct machine *machine, sqlite3 *from)
{
    sqlite3 *empty = empty_tables();
    from = from != NULL || machine->world->starts_from_nothing ? from : empty;
    snprintf(machine->database, sizeof(machine->database), "file:/%p-%" PRIu64 "?vfs=memdb",
             (void *)machine->world, machine->world->n_lives++);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    sqlite3_open_v2(machine->database, &machine->disk, flags, NULL);
    if (from != NULL) {
        sqlite3_backup *backup = sqlite3_backup_init(machine->disk, "main", from, "main");
        sqlite3_backup_step(backup, -1);
        sqlite3_backup_finish(backup);
    }
}

void disk_drop_database(struct machine *machine)
{
    sqlite3_close(machine->disk);
    disk_open(machine, NULL);
}

void world_wipe(struct machine *machine)
{
    world_lose_log(machine);
    disk_drop_database(machine);
    machine->identity = (struct member_identity){0};
    machine->set_aside = (struct set_aside){0};
    machine->removed = false;
}

void world_lose_log(struct machine *machine)
{
    memory_net_wipe(machine->world->net, machine->number);
}

void world_damage_database(struct machine *machine)
{
    sqlite3_exec(machine->disk, "UPDATE settings SET lmc = lmc + 1", NULL, NULL, NULL);
}

bool world_alter_replica(struct machine *machine)
{
    struct database *database;
    struct version old = {0}, new = {0};
    struct error error;
    if (database_open(machine->database, &database, &old, &error) < 0) {
        return false;
    }
    version_assign(&new, &old);
    /* A port that is switched off has an address too, which no later change overwrites. */
    fabric_put_address(&new.fabric, &(struct fabric_address){.guid = 0xBAD, .lid = 0xB000});
    bool altered = old.index > 0 && database_write(database, &old, &new, &error) == 0;
    database_free(database);
    fabric_close(&old.fabric);
    fabric_close(&new.fabric);
    return altered;
}

void world_fill_disk(struct machine *machine, bool full)
{
    memory_net_host(machine->world->net, machine->number)->disk_full = full;
}

static void make_room(void *arg)
{
    world_fill_disk(arg, false);
}

void world_hurt_disk(struct machine *machine, uint64_t duration_us)
{
    struct world *world = machine->world;
    bool all_vote = true;
    for (int i = 0; i < world->n_machines; i++) {
        const struct machine *other = &world->machines[i];
        /* One that has stored no election starts again without a log, and two are a majority. */
        all_vote &= other->member != NULL && !member_cluster_state(other->member).joining &&
                    memory_net_has_history(world->net, i) &&
                    peers_count(&other->peers, PEER_VOTER) > 2;
    }
    uint64_t kind = rng_below(&world->rng, all_vote ? 5 : 2);
    log_info("world", "the disk of %s has trouble of kind %" PRIu64, world_name(machine->number),
             kind);
    if (kind == 0) {
        world_fill_disk(machine, true);
        world_schedule(world, machine->number, duration_us, make_room, machine);
        return;
    }
    world_crash(machine, true);
    if (kind == 1) {
        world_damage_database(machine);
    } else if (kind == 2) {
        memory_net_damage_snapshot(world->net, machine->number);
    } else {
        (kind == 3 ? world_lose_log : world_wipe)(machine);
    }
    world_start(machine);
}

/* What the parts of the world share: world.c has the clock, machine.c the processes, and disks.c
 * their files. Tests include world.h. */
#ifndef QSM_TESTS_MACHINE_H
#define QSM_TESTS_MACHINE_H

#include "cluster/world.h"

/* Runs 'fn' later on that machine's loop, which a pause holds up. 'ctx' is the world. */
void world_schedule(void *ctx, int machine, uint64_t delay_us, runtime_fn *fn, void *arg);

/* One turn of the daemon's loop. */
void machine_step(struct machine *machine);

/* Gives the machine a new database: a copy of 'from', or an empty one. */
void disk_open(struct machine *machine, sqlite3 *from);
void disk_drop_database(struct machine *machine);

#endif

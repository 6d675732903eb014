/*
 * The writing half of a round: sends the difference between the draft's wanted state and what is
 * known to be installed. It goes in phases, each over all devices, and one ends before the next
 * begins. The order is OpenSM's: P_Keys, addresses, tables, and then links to Armed and to Active.
 */
#ifndef QSM_SM_INSTALL_H
#define QSM_SM_INSTALL_H

#include "sm/round.h"

/* A rehearsal sends nothing. It adds to the draft the work that a successor would have to finish.
 */
void install_begin(struct master *master, bool rehearsing);

enum install_state { INSTALL_WAITING, INSTALL_BUSY, INSTALL_DONE };

/* Does a bounded amount of work. After INSTALL_BUSY, call again without waiting. */
enum install_state install_step(struct master *master);

/* Whether the request makes a host register again, and so will load the administrator. */
bool install_wakes_host(const struct request *request);

/* Before the rehearsal: finds the blocks of GUIDInfo that have changed, or that hold an alias. */
void install_index_aliases(struct master *master);

/* The phases. Each is called once for every device that the round reached. */

void install_start_leases(struct device *device);
void install_end_leases(struct device *device);
void install_take_pkeys(struct device *device);
void install_review_removals(struct device *device);
void install_give_pkeys(struct device *device);
void install_addresses(struct device *device);
void install_note_tables(struct device *device);
void install_clear_routes(struct device *device);
void install_routes(struct device *device);
void install_read_tree(struct device *device);
void install_cut_branches(struct device *device);
void install_add_branches(struct device *device);
void install_aliases(struct device *device);
void install_arm(struct device *device);
void install_check_steady(struct device *device);
void install_activate(struct device *device);
void install_rules(struct device *device);
void install_tell_peers(struct device *device);
void install_note_leftovers(struct device *device);

/* Last, and also for a device that has failed: a block that could not be read back counts as
 * unconfirmed, and one that the switch has no room for does not. */
void install_settle_routes(struct device *device);

/* Afterwards: records the aliases that ports have acknowledged. */
void install_settle_aliases(struct master *master);

/* For the phases. */

/* Calls 'visit' for each end port that is reached through the device. */
void install_each_end_port(struct device *device,
                           void (*visit)(struct device *device, const struct fabric_port *port));

/* Sends a Set to a port, or in a rehearsal notes that it will be sent. */
void install_set(struct master *master, const struct operation *operation,
                 const struct fabric_port *port, uint32_t modifier);

/* A port's PortInfo as a Set that changes nothing: what was read, less the commands in it. */
struct mad_port_info install_echo(const struct fabric_port *port);

/* Sets a port's PortInfo to what is wanted, and leaves its state alone. */
void install_port_info(struct master *master, const struct fabric_port *port);

/* Whether a request was answered well. If not, its node is left for a later round. */
bool install_succeeded(const struct request *request, const struct answer *answer);

/* Whether nothing has gone wrong on the link at 'port' in this round. */
bool install_is_sound(const struct master *master, const struct fabric_port *port);

/* The port that a request concerns. */
const struct fabric_port *install_subject(const struct request *request);

#endif

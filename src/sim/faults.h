/* What can go wrong in a fabric. Each fault acts at once, and raises the traps that it would. */
#ifndef QSM_SIM_FAULTS_H
#define QSM_SIM_FAULTS_H

#include "mad/performance.h"
#include "sim/sim.h"

/* Cables, named by either end. A link that returns is in Init. Cutting or restoring ends a flap. */
void sim_cut(struct sim_port *port);
void sim_restore(struct sim_port *port);
/* Cuts the cable 'times' times, one each 'period_us', and restores it halfway through each. */
void sim_flap(struct sim_port *port, uint64_t period_us, unsigned times);
/* Cables two different external ports together, first pulling out any cables that they have. */
void sim_connect(struct sim_port *a, struct sim_port *b);

/* What ports count. Besides these, a link that drops leaves a burst of symbol errors at both ends,
 * and a reboot clears everything. No packet is lost to any of them. */

/* The port's symbol errors rise steadily to that rate over 'rise_us', and stay at it. */
void sim_worsen(struct sim_port *port, double errors_per_s, uint64_t rise_us);
/* The port waits to send, and discards a little. */
void sim_congest(struct sim_port *port, bool is_congested);
/* The port sends that share of what its link can carry. */
void sim_load(struct sim_port *port, double share);
/* The link drops, and from then on comes up with one lane. */
void sim_train_down(struct sim_port *port);
/* Ends the errors, the congestion and the narrowness of both ends. Their counts stay. */
void sim_mend(struct sim_port *port);
void sim_count(struct sim_port *port, enum mad_counter counter, uint64_t count);
/* As another program would. */
void sim_clear_counters(struct sim_port *port);

/* Cuts every cable between the 'count' switches nearest to 'node', with their hosts, and the rest.
 * Returns how many it cut. */
size_t sim_split(struct sim_node *node, size_t count);

/* Switches a device off, and on again after 'down_us' (or NEVER), with everything forgotten that a
 * manager had set. Clients stay attached, and are cut off meanwhile: detach those that die. */
void sim_reboot(struct sim_node *node, uint64_t down_us);

/* A mute device neither answers SMPs, sends traps nor passes directed routes on. Its links stay up,
 * and a switch still forwards by LID. */
void sim_mute(struct sim_node *node, bool mute);

/* Reboots 'node' as an impostor, with the GUIDs of 'original'. NULL gives it its own back. */
void sim_duplicate_guid(struct sim_node *node, const struct sim_node *original);

/* What NVIDIA's manager leaves behind, until a reboot. An adaptive switch keeps the routes that it
 * has. */
void sim_route_adaptively(struct sim_node *node, enum sim_adaptive how);
void sim_raise_virtual_ports(struct sim_port *port, unsigned count);

/* What happens to packets that cross a cable. Each chance is from 0 to 1, for a whole trip. */
struct sim_noise {
    double loss, duplicate;
    double reorder;    /* Held just long enough for the next few packets to pass it. */
    double delay;      /* Held for up to... */
    uint64_t delay_us; /* ...this long. */
};

void sim_set_noise(struct sim *sim, const struct sim_noise *noise);
/* The noise in force, to read or to change in part. */
struct sim_noise *sim_noise(struct sim *sim);

enum sim_fault {
    SIM_FAULT_CUT = 1 << 0,
    SIM_FAULT_RESTORE = 1 << 1,
    SIM_FAULT_FLAP = 1 << 2,
    SIM_FAULT_REBOOT_SWITCH = 1 << 3,
    SIM_FAULT_REBOOT_HOST = 1 << 4,
    SIM_FAULT_SPLIT = 1 << 5,
    SIM_FAULT_NOISE = 1 << 6,
    SIM_FAULT_MUTE = 1 << 7,
    SIM_FAULT_DUPLICATE_GUID = 1 << 8,
    SIM_FAULT_ALTER_ROUTE = 1 << 9,
    SIM_FAULT_ALTER_PKEY = 1 << 10,
    SIM_FAULT_ANY = (1 << 11) - 1,
};

/* Lets the seed pick one of 'kinds' and its victim, and describes it in 'what'. A node with a
 * client is not rebooted, muted or given another's GUID. Returns the kind, or 0 if it found no
 * victim. */
unsigned sim_random_fault(struct sim *sim, unsigned kinds, struct error *what);

/* Ends every fault: cables are whole and noise is gone, and devices are on, answer and have their
 * own GUIDs. Altered tables and moved cables stay, for the manager to find. */
void sim_heal(struct sim *sim);

#endif

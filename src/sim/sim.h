/*
 * A simulated InfiniBand fabric: its devices, their cables and a clock. It does no I/O and has no
 * globals, and the same seed and calls give the same run. Callbacks run only inside sim_advance(),
 * except where a header says otherwise.
 *
 * See also client.h (programs on a port), faults.h, hosts.h and audit.h.
 */
#ifndef QSM_SIM_SIM_H
#define QSM_SIM_SIM_H

#include "base/error.h"
#include "exchange/cabling_parse.h"

struct sim;
struct sim_endpoint;
struct sim_meter;
struct sim_tables;

/*
 * Devices belong to their fabric, and never move. Writing to 'info', 'pkeys', 'switch_info' or a
 * field marked "tunable" changes a device behind the manager's back: no trap, and no port event.
 */
struct sim_port {
    struct sim_node *node;
    uint8_t number;
    struct sim_port *peer;  /* The cable's other end, even while it is cut. NULL with no cable. */
    bool cut, has_one_lane; /* See faults.h. */
    bool carries_no_data;   /* Tunable: see sim_has_credit_loop(). */
    uint64_t guid;          /* Zero on a switch's external port. */
    struct mad_port_info info;
    uint16_t *pkeys;
    uint16_t n_pkeys;   /* Tunable downward, with PartitionCap or PartitionEnforcementCap. */
    uint64_t sets_sent; /* Sets from this port that a device has applied. */

    struct sim_endpoint *endpoint; /* Private. NULL unless this is an end port. */
    struct sim_tables *tables;     /* Private. */
    struct sim_meter *meter;       /* Private. */
};

/* For how long a switch goes on forwarding by something other than its ordinary table. */
enum sim_adaptive {
    SIM_ADAPTIVE_OFF,
    SIM_ADAPTIVE_UNTIL_WRITTEN, /* Until any block of that table is set. The others are then empty.
                                 */
    SIM_ADAPTIVE_UNTIL_TOLD,    /* Until a Set of ARInfo, which empties the table. */
    SIM_ADAPTIVE_UNTIL_REBOOT,
    SIM_PRIVATE_TABLES, /* Likewise, and ARInfo does not show it. */
};

struct sim_node {
    struct sim *sim;
    size_t index;
    char *name;
    char description[MAD_SMP_DATA_SIZE + 1];
    struct mad_node_info info;          /* Without the two fields that depend on the port. */
    struct mad_switch_info switch_info; /* Zero unless this is a switch. */
    struct sim_port *ports;             /* Indexed by number. Only a switch uses port 0. */
    struct sim_port *last_writer;       /* Who sent the last Set that it applied, or NULL. */
    enum sim_adaptive adaptive;         /* See faults.h. */
    bool off, mute, impostor;           /* See faults.h. */

    uint32_t counter_capabilities; /* Tunable: enum mad_pm_capability. */
    uint32_t service_us;           /* Tunable: how long its processor takes over one SMP. */
    uint32_t set_us;               /* Tunable: how much longer it takes over a Set. */
    uint32_t vl15_buffers;         /* Tunable: how many SMPs it holds. Further ones are lost. */
    bool hides_speeds;      /* Tunable: a Get too needs modifier bit 31 to see extended speeds. */
    bool hides_pkey_change; /* Tunable: its firmware raises no event when a P_Key table changes. */
    bool refuses_multicast_top; /* Tunable: it claims MulticastFDBTop, and refuses to change it. */
    bool hides_counters;        /* Tunable: it does not answer for its counters. */
    bool ignores_clears;        /* Tunable: it accepts a Set of its counters, and clears none. */

    struct sim_device *device; /* Private. */
};

struct sim_options {
    uint64_t seed;
    bool uniform; /* Every device is the most capable model. Otherwise the seed picks models. */
};

/* Builds tree2:RADIX, tree3:RADIX, torus:SIDE or irregular:SWITCHES[:SEED]. Returns 0, -ENOENT if
 * 'spec' is none of these kinds, or -EINVAL. Links start in Init, and the clock at zero. */
int sim_generate(const char *spec, const struct sim_options *options, struct sim **sim,
                 struct error *error);

/* Builds a fabric from ibnetdiscover's output. Returns 0, or -EINVAL with "line N: cause". */
int sim_parse(const char *text, size_t size, const struct sim_options *options, struct sim **sim,
              struct error *error);

/* Also frees the clients that are still attached. */
void sim_free(struct sim *sim);

/* Time. */

uint64_t sim_now_us(const struct sim *sim);
/* When something next happens, or NEVER. */
uint64_t sim_next_us(const struct sim *sim);
/* Runs every event up to and including 'until_us', and leaves the clock there if that is later. */
void sim_advance(struct sim *sim, uint64_t until_us);

/* Devices. */

size_t sim_node_count(const struct sim *sim);
struct sim_node *sim_node_at(const struct sim *sim, size_t index);
/* The node called 'name', or NULL. */
struct sim_node *sim_find(const struct sim *sim, const char *name);
/* Where a program on 'node' attaches: a switch's port 0, or an adapter's first cabled port. */
struct sim_port *sim_home_port(const struct sim_node *node);

/* Every port that can hold a LID: each switch's port 0, and the ports of adapters and routers. */
size_t sim_end_port_count(const struct sim *sim);
struct sim_port *sim_end_port_at(const struct sim *sim, size_t index);

static inline bool sim_is_switch(const struct sim_node *node)
{
    return node->info.type == MAD_NODE_SWITCH;
}

static inline bool sim_link_up(const struct sim_port *port)
{
    return port->peer != NULL && port->info.state >= MAD_PORT_INIT;
}

/* A switch's linear forwarding table as stored, whatever LinearFDBTop says. */
uint8_t sim_lft_get(const struct sim_node *node, uint16_t lid);
void sim_lft_set(struct sim_node *node, uint16_t lid, uint8_t port);

/* A switch's multicast forwarding table as stored, whatever MulticastFDBTop says. */
bool sim_mft_get(const struct sim_node *node, uint16_t mlid, uint8_t port);
void sim_mft_set(struct sim_node *node, uint16_t mlid, uint8_t port, bool member);

/* Watching. */

/* Any function may be NULL. They may read the fabric, but must not change it or send. */
struct sim_observer {
    void *ctx;
    /* A client on 'from' sends 'packet', of any class. Called inside sim_client_send(). Neither the
     * kernel's retries nor the packets of simulated hosts and the audit come here. */
    void (*sent)(void *ctx, const struct sim_port *from, const struct mad_packet *packet);
    /* A device has applied 'set', sent from 'from'. 'to' is the port that the attribute belongs to,
     * or port 0 for a switch's own attributes. */
    void (*applied)(void *ctx, const struct sim_port *from, const struct sim_port *to,
                    const struct mad_smp *set);
    /* Any 256-byte packet leaves 'from', whoever made it. Return false to lose it. Also called
     * inside sim_client_send(). */
    bool (*wire)(void *ctx, const struct sim_port *from, const struct mad_packet *packet);
};

/* Copies 'observer', which replaces the one before. */
void sim_observe(struct sim *sim, const struct sim_observer *observer);

/* Counted since the fabric was built. */
struct sim_counters {
    uint64_t packets;    /* Everything that left a port. */
    uint64_t gets, sets; /* SMPs that a device carried out. */
    uint64_t refused;    /* SMPs that a device answered with an error status. */
    uint64_t traps;      /* Repeats included. */
    uint64_t lost;       /* To noise, or to the observer. */
    uint64_t unroutable; /* No route, no link, a wrong address, or a mute device. */
    uint64_t overflowed; /* No VL15 buffer was free. */
    uint64_t bad_m_key, bad_p_key;
    uint64_t counter_gets, counter_sets; /* What reached a performance management agent. */
};

const struct sim_counters *sim_counters(const struct sim *sim);

#endif

/* What the simulator's own files share. Outside this folder, only a port's driver includes it. */
#ifndef QSM_SIM_CORE_H
#define QSM_SIM_CORE_H

#include <uthash.h>

#include "base/rng.h"
#include "mad/tables.h"
#include "sim/client.h"
#include "sim/faults.h"

/* clock.c */

struct timer;
typedef void timer_fn(struct timer *timer);

/* Starts zeroed. Timers that are due together fire in the order in which they were started. */
struct timer {
    timer_fn *fire;
    uint32_t slot;    /* Its place in its heap, counted from 1. Zero while it is stopped. */
    bool is_short;    /* Which heap that is. */
    bool heads_block; /* It starts an allocation that nothing else points to. */
};

struct heap {
    struct heap_entry *entries;
    size_t size, capacity;
};

/* Starts or restarts 'timer'. A delay of NEVER stops it. */
void timer_start(struct sim *sim, struct timer *timer, uint64_t delay_us, timer_fn *fire);
void timer_stop(struct sim *sim, struct timer *timer);
/* Frees the heaps, and the blocks that their timers head. */
void timers_close(struct sim *sim);

/* The private parts of the public structs. */

struct sim {
    struct sim_options options;
    struct rng rng;
    struct rng fault_rng; /* Apart, so that traffic does not change which faults a seed picks. */
    uint64_t now_us, timers_started;
    struct heap heaps[2];

    struct sim_node **nodes;
    size_t n_nodes, nodes_capacity, n_ports;
    struct sim_device *by_name;
    struct sim_port **end_ports;
    size_t n_end_ports, end_ports_capacity;
    unsigned highest_given_lid; /* At power-up. */

    uint32_t clients_attached;
    uint64_t traps_raised;
    size_t open_questions; /* Managers that the audit has asked, and not yet heard. */
    struct sim_noise noise;
    struct sim_observer observer;
    struct sim_counters counters;
};

enum trap_kind { TRAP_LINK, TRAP_CAPABILITY, TRAP_M_KEY, TRAP_P_KEY, TRAP_KINDS };

struct packet;

/* A host's software outside the simulator, such as a real kernel. The simulator stays the firmware.
 */
struct sim_driver {
    void *ctx;
    /* A packet for the host. Return false to leave it to the simulator's own clients. */
    bool (*receive)(void *ctx, struct packet *packet);
    /* The port has accepted ClientReregister. */
    void (*reregister)(void *ctx);
};

struct sim_endpoint {
    struct sim_port *port;
    size_t index;
    uint64_t own_guid;
    uint64_t *alias_guids; /* GUIDCap of them, or NULL until one is set. */
    struct timer m_key_lease;
    struct trap *traps[TRAP_KINDS];
    struct sim_client *clients, *issm;
    struct host *host;
    uint16_t lost_lid; /* The last that a reboot took from the port, and its LMC. */
    uint8_t lost_lmc;
    unsigned n_virtual_ports;
    const struct sim_driver *driver; /* Borrowed, or NULL. */

    struct sim_client *asker; /* Set while the audit waits for this port's SMInfo. */
    bool manager_answered;
    struct mad_sm_info manager;
};

enum { ARBITRATION_CAP = 8 };

/* What few ports have. */
struct sim_tables {
    struct sim_port *port;
    uint8_t (*sl_to_vl)[MAD_SL_TO_VL_SIZE]; /* By input port, or NULL until one is set. */
    uint8_t arbitration[2][ARBITRATION_CAP * 2];
    struct timer flap;
    uint64_t flap_half_us, flap_changes_left;
};

struct sim_device {
    struct sim_node node;
    UT_hash_handle hh;
    const struct model *model;
    uint64_t own_guid;
    bool port0_given; /* A file has said whether port 0 is enhanced. */
    bool knows_adaptive;
    uint8_t *lft;
    size_t lft_size;
    uint16_t *mft; /* mft_positions() masks for each MLID. */
    size_t mft_size;
    uint64_t busy_until_us, boots;
    uint32_t smps_held;
    struct timer power_on;
};

/* fabric.c */

#define PORT_FMT "%s port %u"
#define PORT_ARGS(port) (port)->node->name, (port)->number

struct sim *fabric_new(const struct sim_options *options);
/* The node gets GUIDs of its own. Returns NULL if the fabric would pass its limits. */
struct sim_node *fabric_add_node(struct sim *sim, enum mad_node_type type, const char *name,
                                 uint8_t n_ports);
/* A switch's port 0 gets the same GUID, and another node's port N gets N more. */
void fabric_set_guid(struct sim_node *node, uint64_t guid);
/* Ends the building. Ports keep the LID and LMC that they have been given. */
void fabric_power_up(struct sim *sim);
struct sim_tables *port_tables(struct sim_port *port);

static inline unsigned first_port(const struct sim_node *node)
{
    return sim_is_switch(node) ? 0 : 1;
}

#define PORT_FOREACH(port, node)                                      \
    for (struct sim_port * (port) = (node)->ports + first_port(node); \
         (port) <= (node)->ports + (node)->info.n_ports; (port)++)

/* The end port that a packet reaches when it enters through 'port' and stays. */
static inline struct sim_port *end_port_of(const struct sim_port *port)
{
    return &port->node->ports[sim_is_switch(port->node) ? 0 : port->number];
}

static inline bool is_manageable(const struct sim_node *node)
{
    return !node->off && !node->mute && !node->impostor;
}

static inline bool is_base_port0(const struct sim_port *port)
{
    return port->number == 0 && !port->node->switch_info.enhanced_port0;
}

static inline bool has_lid(const struct sim_port *port, uint16_t lid)
{
    return port->info.lid != 0 && lid >> port->info.lmc == port->info.lid >> port->info.lmc;
}

static inline bool is_multicast_lid(uint16_t lid)
{
    return lid >= MAD_LID_MULTICAST_MIN && lid != MAD_LID_PERMISSIVE;
}

static inline unsigned mft_positions(const struct sim_node *node)
{
    return node->info.n_ports / MAD_MFT_MASK_PORTS + 1;
}

static inline void count_violation(uint16_t *counter)
{
    *counter += *counter < UINT16_MAX;
}

/* device.c */

/* Picks the device's model, sizes its tables, and resets it. */
void device_build(struct sim_node *node);
/* Forgets all that a manager has set. Its links must be down. */
void device_reset(struct sim_node *node);
/* A switch's linear table, from 'lid' to the end of its block. Valid until the next call. */
uint8_t *device_lft_entries(struct sim_node *node, uint16_t lid);

/* link.c */

void link_set_limits(struct sim_port *port, enum link_width width, enum link_speed speed);
/* Sets the active width and speed of 'port' to the best that both ends have enabled. */
void link_negotiate(struct sim_port *port, const struct sim_port *peer);
/* Brings the link up or down, as its cable and both ends allow. */
void link_update(struct sim_port *port);
/* Takes the link down, and lets it come up again if it can. */
void link_retrain(struct sim_port *port);
void link_activate(struct sim_port *port);

/* route.c */

/* A packet's way through the fabric. */
struct trip {
    struct sim_port *at; /* Where it started, and then the port that it last entered by. */
    unsigned hops;
    uint16_t slid;
    bool is_data; /* Not on VL15: it needs Active ports, and a P_Key that switches accept. */
    uint8_t sl;
    uint16_t pkey;
    struct sim_port *enforcer; /* The switch port that refused the P_Key, if one did. */
};

/* The port on which a switch sends 'lid' on, which may be port 0, or NULL. */
struct sim_port *route_exit(const struct sim_node *node, uint16_t lid);
/* These two return whether the packet arrived at the node of trip->at. */
bool route_by_lid(struct trip *trip, uint16_t dlid);
/* Updates the hop pointer and the return path of 'smp'. */
bool route_directed(struct trip *trip, uint16_t dlid, struct mad_smp *smp);
/* The index of the key in a port's table that accepts 'pkey', a full one by preference, or -1. */
int pkey_match(const struct sim_port *port, uint16_t pkey);

/* wire.c */

struct packet {
    struct timer timer;
    struct sim_port *from;
    struct sim_port *entry; /* The port that it came in by. */
    uint64_t boots;         /* The receiver's, when it set out. */
    struct mad_address source;
    uint16_t dlid, pkey;
    uint8_t bytes[MAD_SIZE];
};

static inline bool is_smp_class(uint8_t mgmt_class)
{
    return mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED || mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

void wire_send(struct sim_port *from, const struct mad_address *to, const uint8_t bytes[MAD_SIZE]);

/* sma.c */

/* Takes over an SMP that is meant for the device itself. */
void sma_receive(struct packet *packet);

/* One Get or Set. */
struct request {
    struct sim_node *node;
    struct sim_port *entry;
    struct sim_port *target; /* The port that the attribute belongs to. Starts as the end port. */
    bool is_set, hide_m_key;
    uint32_t modifier;
    const uint8_t *in;
    uint8_t *out; /* Starts zeroed. */
};

/* Returns the MAD status. A Set that fails changes nothing. */
typedef uint16_t attribute_fn(struct request *request);

/* port_info.c and attributes.c */

attribute_fn serve_port_info, serve_node_description, serve_node_info, serve_switch_info,
    serve_guid_info, serve_pkeys, serve_sl_to_vl, serve_arbitration, serve_lft, serve_mft;

/* meter.c */

/* Brings the counts of the port's cable up to date. Call it before the next two. */
void meter_update(struct sim_port *port);
uint64_t meter_read(const struct sim_port *port, enum mad_pm_attribute attribute,
                    enum mad_counter counter);
void meter_clear(struct sim_port *port, enum mad_pm_attribute attribute, uint32_t counters);
/* Just before the port's state changes. */
void meter_link_down(struct sim_port *port);
void meter_link_up(struct sim_port *port);

/* pma.c */

/* Answers a request of the performance class that has reached that end port. */
void pma_receive(struct sim_port *port, struct packet *packet);
attribute_fn serve_port_info_extended;

/* mellanox.c */

uint16_t serve_mellanox(struct request *request, uint16_t attribute);
/* Before a Set of the linear table. Returns whether that has any effect. */
bool adaptive_lets_write(struct sim_node *node);

/* traps.c */

void trap_link_changed(struct sim_node *node);
void trap_capabilities_changed(struct sim_port *port);
void trap_bad_m_key(struct sim_port *port, uint16_t slid, const struct mad_smp *smp);
void trap_bad_p_key(struct sim_port *port, const struct packet *packet);
void traps_repress(struct sim_port *port, uint64_t tid);
void traps_forget(struct sim_port *port);

/* client.c */

/* A client of the simulator's own, which the observer's 'sent' does not see. */
struct sim_client *client_attach_own(struct sim_port *port, sim_receive_fn *receive, void *ctx);
/* Whether a client that is not the simulator's own is attached to 'node'. */
bool node_has_program(const struct sim_node *node);
void client_cancel_sends(struct sim_client *client);
void clients_receive(struct sim_port *port, const struct packet *packet);

/* hosts.c */

enum port_event {
    EVENT_PORT_STATE, /* It has become Active, or is no longer. */
    EVENT_LID_CHANGE,
    EVENT_CLIENT_REREGISTER,
    EVENT_SM_CHANGE,
    EVENT_PKEY_CHANGE,
};

/* Tells the host on 'port', if one runs. */
void host_event(struct sim_port *port, enum port_event event);

#endif

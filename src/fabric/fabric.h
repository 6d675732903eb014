/*
 * The replicated state in memory: what the fabric is, and what it should be.
 *
 * A struct fabric is a handful of tables (fabric/table.h), so a copy costs almost nothing. The
 * store holds the committed one. A writer edits a copy and proposes the difference; a worker reads
 * a copy that nothing changes under it. Rows name each other by GUID, never by pointer.
 */
#ifndef QSM_FABRIC_FABRIC_H
#define QSM_FABRIC_FABRIC_H

#include "base/bits.h"
#include "fabric/drains.h"
#include "fabric/policy.h"
#include "fabric/table.h"
#include "fabric/upkeep.h"
#include "mad/smp.h"

enum {
    FABRIC_NAME_SIZE = 64,
    FABRIC_LFT_BLOCKS = (MAD_LID_UNICAST_MAX + 1) / MAD_LFT_BLOCK_SIZE,
};

/* A port as it was last read. Its state is 0 if it never was. */
struct fabric_port {
    uint64_t node_guid;
    uint64_t guid;      /* Zero on a switch's external ports. */
    uint64_t peer_guid; /* The node at the other end of its cable, or zero. */
    uint8_t number, peer_port;
    struct mad_port_info info;
};

/* A switch, adapter or router that the master can reach. Keyed by GUID. */
struct fabric_node {
    uint64_t guid, system_guid;
    uint32_t vendor_id, revision;
    uint16_t device_id, partition_cap;
    uint8_t base_version, class_version;
    uint8_t type; /* enum mad_node_type */
    uint8_t n_ports;
    uint8_t description[MAD_SMP_DATA_SIZE]; /* Whatever the node says; may have no NUL. */
    struct mad_switch_info switch_info;
    struct fabric_port ports[]; /* 0 to n_ports. Only a switch has a port 0. */
};

/* The address of an end port: an adapter's or router's port, or a switch's port 0. Keyed by port
 * GUID, and kept while the port is away. */
struct fabric_address {
    uint64_t guid;
    uint64_t node_guid;      /* With 'port', where it was seen last. */
    uint64_t absent_since_s; /* Zero while it is in the fabric. */
    uint16_t lid;
    uint8_t lmc, port;
    uint8_t may_be_running; /* It went out of reach together with its switch, and not long ago. */
};

/* A wanted P_Key table, without the empty slots at its end. Keyed by the end port's GUID, also for
 * the table of the switch port that faces it, and kept while the port is away. */
struct fabric_pkeys {
    uint64_t guid;
    uint8_t enforce_inbound, enforce_outbound; /* On the switch port only. */
    uint16_t keys[];
};

/* A switch's wanted linear forwarding table, in whole blocks. Keyed by GUID. */
struct fabric_routes {
    uint64_t guid;
    uint32_t rank; /* With 'lost' and 'spare', the routing engine's memo. */
    uint8_t lost[BITS_SIZE(256)], spare[BITS_SIZE(256)];
    uint8_t ports[];
};

/* Work on a node that was begun and is not confirmed, for a successor to finish. Keyed by GUID. */
struct fabric_work {
    uint64_t guid;
    uint8_t needs_reading;
    uint8_t clear_first;      /* Old and new routes together could form a credit loop. */
    uint8_t tree_unconfirmed; /* Its multicast table may not be the wanted one. */
    uint8_t unconfirmed_blocks[BITS_SIZE(FABRIC_LFT_BLOCKS)];
};

/* The port of a member of the cluster. Keyed by its GUID. */
struct fabric_member {
    uint64_t guid;
    char name[FABRIC_NAME_SIZE];
};

enum fabric_succession {
    FABRIC_START,
    FABRIC_FAILOVER,
    FABRIC_HANDOVER,
    FABRIC_RESTART,
    FABRIC_RECOVERY, /* Of a quorum, while some member kept running. */
};

const char *fabric_succession_name(unsigned succession);

/* The latest master and what its takeover cost. One row, with key 0. */
struct fabric_master {
    uint64_t id;
    uint64_t guid, term, since_s;
    char name[FABRIC_NAME_SIZE], previous[FABRIC_NAME_SIZE];
    uint8_t succession;      /* enum fabric_succession */
    uint8_t needs_full_read; /* The other tables may not tell the whole truth. */
    uint8_t after_rival;     /* A foreign manager has configured the fabric since they were true. */
    uint8_t after_intruder;  /* One that was not allowed to may have. */
    uint8_t read_everything; /* The takeover did not rely on them. */
    uint8_t finished;        /* The figures below are final. */
    uint64_t election_us;    /* From the predecessor's last sign of life; zero if unknown. */
    uint64_t takeover_us;    /* From winning to the last Set's answer. */
    uint64_t gets, sets;
    uint8_t floated;    /* It took its predecessor's LID, so no host had to be told. */
    uint64_t pkey_mark; /* Counts the takeovers that told hosts through an empty P_Key slot. */
    /* Hosts that were told that way, by ClientReregister, and for lack of it by MasterSMLID. */
    uint32_t told_by_pkey, told_by_reregister, told_by_address;
};

/* The one figure for how long it took: the election and the takeover. */
uint64_t fabric_takeover_ms(const struct fabric_master *master);

/* How the cluster stands toward foreign managers. */
enum fabric_mode {
    FABRIC_UNDECIDED, /* It has yet to see the fabric. */
    FABRIC_SHADOW, /* It reads the fabric and writes nothing, until an operator says otherwise. */
    FABRIC_INHERITING, /* It asks the incumbent for its multicast groups, and then competes. */
    FABRIC_COMPETING,  /* It is master unless a foreign manager outranks it. */
};

/* One row, with key 0. */
struct fabric_orders {
    uint64_t id;
    uint64_t n_events;  /* Ever recorded. */
    uint8_t needs_plan; /* An operator has changed something that the master has yet to act on. */
    uint8_t needs_scouting; /* An operator wants a fresh preview. */
    uint8_t mode;           /* enum fabric_mode */
    uint16_t
        virtual_top; /* Virtual ports that another manager set up may hold any LID up to this. */
};

/* Starts zeroed. */
struct fabric {
    struct table *nodes;        /* struct fabric_node */
    struct table *addresses;    /* struct fabric_address; change with fabric_put_address() */
    struct table *lids;         /* The same rows, by each LID that they own. */
    struct table *pkeys;        /* struct fabric_pkeys; no row means a full member of 0x7fff */
    struct table *switch_pkeys; /* struct fabric_pkeys; likewise, and not enforced */
    struct table *routes;       /* struct fabric_routes */
    struct table *work;         /* struct fabric_work */
    struct table *members;      /* struct fabric_member */
    struct table *master;       /* struct fabric_master */
    struct table *subnet;       /* struct fabric_subnet */
    struct table *orders;       /* struct fabric_orders */
    struct table *events;       /* struct fabric_event, in fabric/events.h */

    /* The rows of these are in fabric/registry.h. */
    struct table *groups;        /* struct fabric_group */
    struct table *memberships;   /* struct fabric_membership */
    struct table *services;      /* struct fabric_service */
    struct table *subscriptions; /* struct fabric_subscription */
    struct table *aliases;       /* struct fabric_alias */
    struct table *set_aliases;   /* The aliases that ports have acknowledged. */
    struct table *trees;         /* struct fabric_tree */

    /* The rows of these are in fabric/keys.h, port_rules.h, alarms.h and managers.h. */
    struct table *secrets;          /* struct fabric_secrets */
    struct table *old_keys;         /* struct fabric_old_key */
    struct table *port_rules;       /* struct fabric_port_rule */
    struct table *alarms;           /* struct fabric_alarm */
    struct table *managers;         /* struct fabric_manager */
    struct table *preview;          /* struct fabric_preview */
    struct table *inherited_groups; /* struct fabric_group, as the foreign master had them. */

    /* The rows of these are in fabric/policy.h, and blobs in fabric/blob.h. */
    struct table *revisions;     /* struct fabric_revision */
    struct table *texts;         /* Blobs, by the number of their revision. */
    struct table *partitions;    /* struct fabric_partition */
    struct table *grants;        /* Blobs: who is in which partition. See policy/grants.h. */
    struct table *policy_groups; /* struct fabric_group: those that the partitions ask for. */
    struct table *qos_rules;     /* struct fabric_qos_rule */
    struct table *qos_lists;     /* Blobs: what the rules match. See policy/qos.h. */
    struct table *settings;      /* struct fabric_settings */
    struct table *lanes;         /* struct fabric_lanes */
    struct table *tunings;       /* struct fabric_tuning */
    struct table *pins;          /* struct fabric_pin */
    struct table *hold;          /* struct fabric_hold */

    /* The rows of these are in fabric/drains.h. */
    struct table *engine;        /* struct fabric_engine_choice */
    struct table *roots;         /* struct fabric_root */
    struct table *drains;        /* struct fabric_drain */
    struct table *loaded_routes; /* struct fabric_loaded_table */
    struct table *next_routes;   /* struct fabric_routes: where 'routes' are going, step by step. */

    /* The rows of these are in fabric/cable_plan.h. */
    struct table *cable_plan;       /* One blob. */
    struct table *cabling_enforced; /* struct fabric_cabling_enforced */
    struct table *held_cables;      /* struct fabric_held_cable */

    struct table *verdicts; /* struct fabric_verdict, in fabric/verdicts.h */

    /* The rows of these are in fabric/jobs.h. */
    struct table *jobs;      /* struct fabric_job */
    struct table *job_ports; /* struct fabric_job_port */

    /* The rows of these are in fabric/upkeep.h. */
    struct table *upkeep;     /* struct fabric_upkeep */
    struct table *lost_links; /* struct fabric_lost_link */
    struct table *lost_nodes; /* struct fabric_lost_node */

    /* The rows of these are in fabric/access.h and cloud.h. */
    struct table *tokens;             /* struct fabric_token */
    struct table *audit;              /* struct fabric_audit_entry */
    struct table *audit_count;        /* struct fabric_audit_count */
    struct table *passing_partitions; /* struct fabric_passing_partition */
    struct table *neutron_networks;   /* struct fabric_neutron_network */
    struct table *neutron_ports;      /* struct fabric_neutron_port */

    struct table *survey_answers; /* struct fabric_chunk; private to sm/checkpoint.c */

    /* The rows of these are in fabric/hosts.h. */
    struct table *hosts;           /* struct fabric_host */
    struct table *reregistrations; /* struct fabric_reregistration */

    /* The rows of these are in fabric/guard.h. */
    struct table *guard;            /* struct fabric_guard */
    struct table *port_m_keys;      /* struct fabric_port_m_key */
    struct table *allowed_managers; /* struct fabric_allowed_manager */
    struct table *neighbours;       /* struct fabric_neighbour */

    /* The rows of these are in fabric/removals.h. */
    struct table *unplanned_ports; /* struct fabric_unplanned_port */
    struct table *removals;        /* struct fabric_removal */

    /* The rows of these are in fabric/inventory.h and fabric/tenants.h. */
    struct table *named_ports;  /* struct fabric_named_port */
    struct table *names;        /* struct fabric_name */
    struct table *tenants;      /* struct fabric_tenant */
    struct table *tenant_ports; /* struct fabric_tenant_port */
    struct table *shared_ports; /* struct fabric_shared_port */
    struct table *tenancy;      /* struct fabric_tenancy */
};

/* Makes 'fabric' a copy of 'other', and lets go of what it held. */
void fabric_assign(struct fabric *fabric, const struct fabric *other);
void fabric_close(struct fabric *fabric);
/* Makes in 'fabric' the changes that lead from 'old' to 'new', as committing them would. */
void fabric_apply(struct fabric *fabric, const struct fabric *old, const struct fabric *new);
/* Whether the two hold the same rows. */
bool fabric_equal(const struct fabric *a, const struct fabric *b);

/* Look-ups return NULL for what is not there. */
const struct fabric_node *fabric_node(const struct fabric *fabric, uint64_t guid);
const struct fabric_port *fabric_port(const struct fabric *fabric, uint64_t node_guid,
                                      unsigned number);
const struct fabric_port *fabric_peer(const struct fabric *fabric, const struct fabric_port *port);
const struct fabric_address *fabric_address(const struct fabric *fabric, uint64_t port_guid);
const struct fabric_address *fabric_address_of_lid(const struct fabric *fabric, unsigned lid);
const struct fabric_routes *fabric_routes(const struct fabric *fabric, uint64_t guid);
const struct fabric_master *fabric_master(const struct fabric *fabric);
const struct fabric_subnet *fabric_subnet(const struct fabric *fabric);

/* The port that has 'address', if it is in the fabric. 'address' may be NULL. */
const struct fabric_port *fabric_port_at(const struct fabric *fabric,
                                         const struct fabric_address *address);
/* The end port with that GUID, likewise. */
const struct fabric_port *fabric_port_of(const struct fabric *fabric, uint64_t port_guid);

/* One number for a port of a node, to key tables by. It is part of the stored format. */
uint64_t fabric_port_key(uint64_t node_guid, unsigned number);

/* The node that a port from the model lies in. */
const struct fabric_node *fabric_node_of(const struct fabric_port *port);

static inline bool fabric_is_switch(const struct fabric_node *node)
{
    return node->type == MAD_NODE_SWITCH;
}

/* Whether the port is in the fabric and takes a LID. */
static inline bool fabric_is_end_port(const struct fabric_port *port)
{
    return port->guid != 0;
}

/* Writes the node's description as plain text, and returns 'text'. */
const char *fabric_describe(const struct fabric_node *node, char text[MAD_SMP_DATA_SIZE + 1]);

/* The NodeInfo that a node gives when it is asked through that end port. */
struct mad_node_info fabric_node_info(const struct fabric_port *port);

/* The port that speaks for 'port': on a switch port 0, and otherwise itself. */
const struct fabric_port *fabric_end_port(const struct fabric_port *port);

/* The mad_capabilities() that hold for a port: on a switch, port 0's. */
uint64_t fabric_capabilities(const struct fabric_port *port);

size_t fabric_routes_size(const struct fabric_routes *routes);
/* The exit port for 'lid', or MAD_LFT_NO_ROUTE. 'routes' may be NULL. */
uint8_t fabric_exit_port(const struct fabric_routes *routes, unsigned lid);

/* A P_Key table, borrowed from the model. Slots past 'count' are empty. */
struct fabric_keys {
    const uint16_t *keys;
    size_t count;
};

/* The keys in 'row', or those that having no row stands for. */
struct fabric_keys fabric_keys(const struct fabric_pkeys *row);

/* Whether there is any key but full membership of the default partition. */
bool fabric_keys_have_partitions(struct fabric_keys keys);

/* Adds a node with no ports read, in place of any with that GUID. */
struct fabric_node *fabric_put_node(struct fabric *fabric, uint64_t guid, unsigned n_ports);
struct fabric_port *fabric_edit_port(struct fabric *fabric, uint64_t node_guid, unsigned number);
/* Returns the node's row of work, adding an empty one if need be. */
struct fabric_work *fabric_edit_work(struct fabric *fabric, uint64_t guid);

/* Likewise. */
struct fabric_orders *fabric_edit_orders(struct fabric *fabric);
/* The row, or one of zeros. */
const struct fabric_orders *fabric_orders(const struct fabric *fabric);
bool fabric_needs_plan(const struct fabric *fabric);

/* These keep 'lids' in step. */
void fabric_put_address(struct fabric *fabric, const struct fabric_address *address);
void fabric_remove_address(struct fabric *fabric, uint64_t port_guid);

struct fabric_census {
    size_t switches, adapters, routers, end_ports, links, inactive_ports;
};

struct fabric_census fabric_census(const struct fabric *fabric);

#endif

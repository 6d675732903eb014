/*
 * Rows of the replicated state (fabric/fabric.h): what operators have configured.
 *
 * Documents say it: the partitions, the QoS rules, the settings and the cabling. An edit stores the
 * new text as a revision, and beside it the same in a form that can be looked up (src/policy makes
 * it), so that neither the master nor the administrator ever parses text.
 */
#ifndef QSM_FABRIC_POLICY_H
#define QSM_FABRIC_POLICY_H

#include "base/buffer.h"
#include "fabric/table.h"

/* What holds for the whole fabric. One row, with key 0, from the first plan on, or from when a
 * priority is given. */
struct fabric_subnet {
    uint64_t id;
    uint64_t prefix, found_prefix; /* What was found holds unless an option says otherwise. */
    uint8_t lmc, found_lmc;
    uint8_t planned;                /* A master has seen the fabric. */
    uint8_t has_priority, priority; /* The cluster's, if an operator has set one. */
    uint8_t
        partitioned;  /* The fabric came with partitions, which are kept until there is a policy. */
    char routing[96]; /* How the routes were made, for people. */
};

enum fabric_qos { FABRIC_QOS_OFF, FABRIC_QOS_ON, FABRIC_QOS_AS_FOUND };

enum { FABRIC_ENFORCE_IN = 1, FABRIC_ENFORCE_OUT = 2 };

/* The settings document, with defaults for what it leaves out. One row, with key 0. */
struct fabric_settings {
    uint64_t id;
    uint64_t prefix;
    uint8_t lmc, priority;
    uint8_t has_prefix, has_lmc, has_priority;
    uint8_t allow_both_pkeys;
    uint8_t enforcement; /* FABRIC_ENFORCE_ bits. */
    uint8_t qos;         /* enum fabric_qos */
    /* The rest is written to ports. Times are exponents: 4.096 microseconds times 2^N. */
    struct fabric_port_settings {
        uint8_t subnet_timeout, hoq_life, leaf_hoq_life;
        uint8_t vl_stall_count, leaf_vl_stall_count;
        uint8_t local_phy_errors, overrun_errors;
        uint8_t switch_life; /* SwitchInfo's LifeTimeValue, which goes with port 0. */
    } ports;
    uint8_t max_op_vls; /* As a code of PortInfo's OperationalVLs. */
    /* OpenSM has none of the rest. */
    uint8_t floating_lid;
    /* Zero stands for the default: see fabric_cable_settings(). */
    struct fabric_cable_settings {
        uint8_t is_off, only_reports;
        uint32_t traffic_interval;
        uint32_t errors_10min, errors_day, drops_10min, drops_day;
        uint32_t drain_limit, clean_minutes;
    } cables;
};

enum fabric_port_kind {
    FABRIC_KIND_ADAPTER,
    FABRIC_KIND_SWITCH_OWN,
    FABRIC_KIND_SWITCH_EXTERNAL,
    FABRIC_KIND_ROUTER,
    FABRIC_PORT_KINDS
};

enum { FABRIC_SLS = 16, FABRIC_MAX_VLS = 15, FABRIC_ARBITRATION_ENTRIES = 64 };

/* How one kind of port uses its virtual lanes, before that is fitted to a link. Keyed by 'kind'. */
struct fabric_lanes {
    uint64_t kind;
    /* Tables that no option gives are read from this port, and then the GUID becomes zero. */
    uint64_t sample_guid;
    uint8_t sample_port;
    uint8_t max_vls, high_limit;
    uint8_t vls[FABRIC_SLS];
    uint8_t low[FABRIC_ARBITRATION_ENTRIES][2],
        high[FABRIC_ARBITRATION_ENTRIES][2]; /* VL, weight */
};

/* Which options a port has acknowledged. Keyed by fabric_port_key(). */
struct fabric_tuning {
    uint64_t id;
    uint64_t ports_digest, lanes_digest; /* Zero for the defaults. */
};

/* Keyed by 'pkey', which has no membership bit. Once there is a policy, 0x7fff has a row. */
struct fabric_partition {
    uint64_t pkey;
    uint8_t sl, ipoib, mtu, rate;
    char name[128];
};

/* A QoS rule with the terms of its level. Keyed by 'number': from 0, and the first match counts. */
struct fabric_qos_rule {
    uint64_t number;
    uint32_t level;
    uint8_t criteria; /* A bit for each list that the rule or its level has: see policy/qos.h. */
    uint8_t has_sl, sl, has_lifetime, lifetime;
    uint8_t mtu, rate; /* Zero for no limit. */
};

enum fabric_document {
    FABRIC_PARTITIONS,
    FABRIC_QOS,
    FABRIC_SETTINGS,
    FABRIC_CABLING,
    FABRIC_DOCUMENTS
};

/* One text of one document. Keyed by 'number', which counts from 1 across them all. */
struct fabric_revision {
    uint64_t number, time_s, size;
    uint8_t document;
    char who[64], what[160]; /* Plain ASCII. */
    /* So many bytes at each end are those of the document's next revision, and are not stored. */
    uint64_t same_head, same_tail;
};

/* A port whose LID is never given to another. Keyed by its GUID. */
struct fabric_pin {
    uint64_t guid;
};

/* While there is this row, with key 0, the policy may be stale: see policy/hold.h. */
struct fabric_hold {
    uint64_t id;
    char reason[96];
};

#define ALARM_KEYS_HELD "keys_held"
#define ALARM_UNCONFIRMED "removal_unconfirmed"

/* The blob among the revisions' texts that has a hold's notes. It needs no newer stored format,
 * since a hold matters most after an old backup. */
enum { FABRIC_HOLD_NOTES = 0 };

struct fabric;
struct fabric_port;

/* 'reason' completes "keys are held because ...". */
void fabric_put_hold(struct fabric *fabric, const char *reason);
/* The same for a state of unknown age. The next master keeps what it finds on the ports. */
void fabric_hold_keys(struct fabric *fabric, const char *reason);

/* The options in force. Never NULL, and with a NULL 'fabric' the defaults. */
const struct fabric_settings *fabric_settings(const struct fabric *fabric);

/* Returns the row, adding one that is not 'planned' if need be. */
struct fabric_subnet *fabric_edit_subnet(struct fabric *fabric);

/* Whether 'new' says that the fabric has partitions, or is about to, and 'old' does not. A member
 * that is alone goes by that, so it must be on its disk at once. */
bool fabric_becomes_partitioned(const struct fabric *old, const struct fabric *new);

/* The partition of 'pkey', whatever its membership bit, or NULL. */
const struct fabric_partition *fabric_partition(const struct fabric *fabric, uint16_t pkey);

/* The tables of a port, fitted to the lanes of its link. Returns false if it is given none. */
bool fabric_port_lanes(const struct fabric *fabric, const struct fabric_port *port,
                       struct fabric_lanes *lanes);
enum fabric_port_kind fabric_port_kind(const struct fabric_port *port);

/* These write the 8 bytes of an SL-to-VL map, and the 64 of a block (1 to 4) of arbitration. */
void fabric_encode_vls(const struct fabric_lanes *lanes, uint8_t *wire);
void fabric_encode_arbitration(const struct fabric_lanes *lanes, unsigned block, uint8_t *wire);

/* The revision in force: the latest of any document, or 0 if nothing was ever configured. */
uint64_t fabric_policy_revision(const struct fabric *fabric);

/* The document's latest revision whose number is at most 'limit', or NULL. */
const struct fabric_revision *fabric_revision(const struct fabric *fabric,
                                              enum fabric_document document, uint64_t limit);

/* Appends the revision's whole text. */
void fabric_revision_text(const struct fabric *fabric, const struct fabric_revision *revision,
                          struct buffer *text);

/* Numbers 'revision', stores it with 'text', and drops the oldest if the history is too long. */
void fabric_add_revision(struct fabric *fabric, const struct fabric_revision *revision,
                         const struct buffer *text);

#endif

/*
 * What the parts of a master share. Nothing outside src/sm includes this.
 *
 * A master works in rounds, one at a time. A round edits a draft of the replicated state:
 *
 *   survey    walks out from our port, reading only what is in doubt   (survey.c, edge.c)
 *   adopt     reads the routes that another manager has left           (adopt_tables.c)
 *   plan      gives LIDs, P_Keys and routes, off the loop              (plan.c)
 *   commit    replicates the draft, with the work that it will take
 *   install   sends the difference between wanted and installed        (install.c)
 *   confirm   replicates the answers, and strikes out the work
 *
 * Whatever fails stays in the replicated table of work, where a later round or a successor finds
 * it. So a round never has to undo anything, and may be dropped at any point.
 */
#ifndef QSM_SM_ROUND_H
#define QSM_SM_ROUND_H

#include <uthash.h>

#include "base/error.h"
#include "base/log.h"
#include "fabric/alarms.h"
#include "sm/sm.h"

typedef uint8_t port_set[BITS_SIZE(256)];

/* How far a round has come with one of a device's requests. */
enum progress { UNWANTED, WANTED, ASKED, DONE };

/*
 * What one round knows of a device. An edge is one of its ports together with the link, and with
 * the adapter port at the far end if there is one. On a switch, edge 0 is the switch itself.
 */
struct visit {
    enum progress check;    /* Get SwitchInfo. */
    enum progress identify; /* Get NodeInfo, to be sure that the path leads here. */
    enum progress mark;     /* Commit "needs reading". */
    enum progress clear;    /* Clear PortStateChange. */
    bool read;              /* All edges are wanted. */
    bool rebooted;
    port_set wanted, asked, done;
    port_set deep;    /* Read through to the far end, even if the link has stayed up. */
    port_set blocked; /* The link is up, but SMPs do not come back through it. */

    unsigned walk; /* The last one that reached it. */
    struct device *parent;
    uint8_t parent_port;
    bool lost;          /* Its path has failed in this walk, or in the install. */
    unsigned failures;  /* Walks in which it failed while the way to it was sound. */
    bool is_in_the_way; /* It is mute, and its old tables would harm others. */

    struct device *next_to_install;
    port_set failed;
    port_set trunks; /* Found in this install to lead to switches, which spares many look-ups. */
    uint8_t verify_blocks[BITS_SIZE(FABRIC_LFT_BLOCKS)];
    unsigned next_block;
    uint8_t block[MAD_LFT_BLOCK_SIZE]; /* The one that is being cleared. */
    bool verify_tree;
    bool is_adaptive, ends_adaptive; /* See adaptive.h. */
    uint8_t ar_info[MAD_SMP_DATA_SIZE];
    bool unsteady;            /* A link has changed since the survey. */
    struct fabric_tree *tree; /* Its multicast table as far as it is known. An owned row. */
};

/* A switch, or the adapter that we run on. Every other port is reached through one of these. */
struct device {
    uint64_t guid;
    struct master *master;
    struct smp_path path;
    uint64_t trapped_us;     /* When it sent its last trap. */
    unsigned n_traps;        /* In a row, each soon after the one before. */
    uint64_t quiet_until_us; /* It sends too many, and they wait until then. */
    struct noise {
        uint64_t began_us, last_us; /* Of the traps of any kind that came soon after each other. */
        uint64_t count, issuer_guid;
        uint16_t trap;
    } noise;
    bool suspect;               /* A trap came from it since the round began. */
    bool ignores_enforcement;   /* It acknowledged partition enforcement, and did not keep it. */
    bool refuses_multicast_top; /* Although it claims the capability. */
    unsigned failed_clearings;  /* Rounds in a row in which its old routes could not be cleared. */
    struct step {               /* Of the last walk. */
        struct device *parent, *next;
        uint8_t parent_port;
    } step;
    struct visit visit;
    UT_hash_handle hh;
};

/* The P_Key tables of an end port, and of the switch port that faces it, as a survey found them. */
struct finding {
    bool running;
    bool has_joined; /* Known only of the hosts that rejoins.h is about. */
    bool has_switch_keys;
    uint16_t n_keys, n_switch_keys;
    uint16_t keys[]; /* The port's, then the switch's. */
};

/* When the routes last followed the tenants, and shares of the tables that they followed. */
struct ring_review {
    uint64_t at_s;
    struct table *tenant_ports, *jobs, *routes;
    bool was_restless; /* Some tenant had only just changed, and was left alone. */
};

void ring_review_assign(struct ring_review *review, const struct ring_review *other);
void ring_review_close(struct ring_review *review);

struct round {
    struct fabric before; /* The state as the round began. */
    struct fabric base;   /* The state as of its last commit. */
    struct fabric draft;
    struct fabric left; /* Only 'work': nodes that will still need reading afterwards. */
    struct table *findings;
    struct table *mutes;    /* By GUID: switches that stay although no walk has reached them. */
    struct fabric surveyed; /* The draft as it was before any was kept. */
    struct fabric recorded; /* A scout's: see sm/shadow.h. */
    bool full;              /* The replica is not trusted: everything is read. */
    bool check_all;         /* Every switch is asked for its SwitchInfo. */
    bool is_routine;        /* Only a timer asked for it, and it has found nothing so far. */
    size_t lease_slices;    /* If not zero, one port in so many is shown its M_Key. */
    bool only_routes;       /* A job or a drain has caused it, and no port needs anything. */
    bool trunks_changed;
    bool releasing;  /* An operator has ended a quarantine, perhaps at one end only. */
    size_t n_locked; /* Devices that are silent, or do not show their M_Key to us. */

    /* The devices that the present walk has reached, in order. */
    struct device **reached;
    size_t n_reached, reached_capacity;

    struct survey {
        size_t next; /* In 'reached'. */
        unsigned walk;
        bool again;   /* The walk relied on something that proved wrong. */
        bool lenient; /* Links that only one end has confirmed are followed too. */
        bool one_sided;
        bool wants_marks;
        uint64_t marks_ticket;
        struct reading *readings;
    } survey;

    struct checkpoint *checkpoint; /* Private to checkpoint.c. May be NULL. */

    struct obstacles {
        size_t next; /* In 'reached'. */
        size_t n_adaptive, n_virtual_ports, n_virtual_hosts;
        uint64_t virtual_guid, planes_guid; /* One node of each kind, to name. */
        bool is_unsure; /* An adapter did not say whether it has virtual ports. */
    } obstacles;

    struct adoption {
        bool begun;
        struct table *reading; /* struct fabric_routes, while blocks are missing. */
    } adoption;

    struct install {
        bool rehearsing; /* Nothing is sent; nodes that would get a Set are marked as work. */
        size_t phase;
        struct device *first, *next;             /* Of those that it visits. */
        size_t port_sets, pkey_sets, other_sets; /* That the rehearsal found. */
        bool trees_stuck; /* A branch could not be cut, so none may be added. */
        /* Whether old routes were cleared, so that new ones may be written. */
        enum { CLEARING_OPEN, CLEARING_DONE, CLEARING_STUCK } clearing;
        unsigned n_altered;        /* P_Key tables that were reported. */
        struct table *alias_ports; /* By port GUID. Private to install_aliases.c. */
        /* Private to install_peers.c: the P_Keys of the running ports that have got other LIDs. */
        bool knows_moves, has_moves;
        uint8_t moved_keys[BITS_SIZE(UINT16_MAX + 1)];
    } install;
};

/* Why a master has stopped. After VERDICT_USURPED the replica cannot be trusted. */
enum verdict { VERDICT_NONE, VERDICT_LINK_DOWN, VERDICT_USURPED, VERDICT_RIVAL, VERDICT_SCOUTED };

/* See announce.h. */
struct announcement {
    bool is_due;           /* The next plan chooses a way to tell each end port of us. */
    struct table *to_tell; /* By port GUID: those that are to be told without ClientReregister. */
    struct table *strays;  /* Hosts that were told so, and still ask another member. */
    uint64_t told_us;      /* When the last one was. */
    uint32_t n_by_pkey, n_by_reregister, n_by_address;
};

/* See probe.h. */
struct probe {
    struct table *waiting; /* By port GUID. */
    struct table *hosts;   /* Those of this round, and whether each has asked the witness. */
    size_t n_heard;
    enum { PROBE_WAKING, PROBE_SETTLING, PROBE_LISTENING, PROBE_RETURNING } stage;
    uint64_t witness_guid, start_us, due_us;
    uint16_t witness_lid; /* Zero unless hosts are being pointed at it. */
};

/* See floating.h. */
struct floating {
    struct swap *swap;
    struct table *switches; /* By GUID: the last walk in which the survey wrote to each. */
    bool owes_own_port;
};

struct master {
    const struct sm_config *config;
    const struct sm_io *io;
    struct queue *queue;
    struct rivals *rivals;
    struct mad_node_info own;
    struct mad_sm_info standing; /* Our priority and GUID. */
    bool scouting; /* It sends no Set, commits only what it saw of rivals, and ends after one round.
                    */
    bool degraded, after_degraded; /* See struct plan. */
    enum verdict verdict;

    enum {
        IDLE,
        SURVEYING,
        ADOPTING,
        PLANNING,
        REHEARSING,
        COMMITTING,
        INSTALLING,
        CONFIRMING
    } state;
    struct round round;
    struct plan *plan;
    uint64_t ticket;

    struct device *devices, *root;
    struct fabric walked; /* Only the 'nodes' and 'alarms' for which the last walk holds, if any. */
    struct table
        *to_reregister; /* End ports that have yet to hear that they must register again. */
    /* While degraded: the struct fabric_pkeys that each end port had when last found running. */
    struct table *witnessed;
    struct announcement announcement;
    struct probe probe;
    struct floating floating;
    struct table *const *members;
    struct table *flaps; /* Private to flaps.c. */
    /* Only 'work': nodes that traps and peers want read. 'tree_unconfirmed' asks for all tables. */
    struct fabric wishes;
    struct table *planned_memberships, *planned_aliases; /* As the last plan saw them. */
    struct routing_ledger *ledger; /* Makes the next repair quick. May be NULL. */
    struct ring_review review;

    bool taking_over;    /* The first round has not ended. */
    bool wake_all;       /* The next plan owes every end port ClientReregister. */
    bool after_rival;    /* A foreign manager has been master since our last plan. */
    bool after_intruder; /* Only one that was not allowed has. */
    bool resumes_survey; /* Our first round may carry on where a predecessor's was cut off. */
    bool wants_round;
    bool knows_rivals;      /* It has asked every manager that the replica lists. */
    bool paused;            /* No round may begin, because an operator is editing the state. */
    bool holding;           /* No round may begin, because we are handing over. */
    bool has_heir;          /* A handover to a member waits for the round to end. */
    bool is_first;          /* The cluster had never had a master, nor an order to take over. */
    uint64_t check_due_us;  /* For a round that asks every switch. */
    uint64_t trap_due_us;   /* For one that looks at what has sent a trap. */
    uint64_t rivals_due_us; /* For one that asks other managers what they are doing. */
    uint64_t retry_due_us;  /* For one that takes up the work that others left. */
    uint64_t periodic_due_us, retry_wait_us;
    uint64_t rest_until_us; /* Registrations wait until then. */
    uint64_t not_before_us; /* Everything does. */
    unsigned n_periodic;
    uint64_t shrunk_us; /* When a switch last left. */
    uint64_t began_us, last_set_us;
    struct queue_counters counters_before;
    struct error setback; /* Why the last round was given up, or empty. */
    struct log_limit log_limit;
};

/* Logs something that the fabric can cause again and again. */
#define master_warn(master, ...)                                                      \
    do {                                                                              \
        if (log_allow(&(master)->log_limit, runtime_now_us((master)->io->runtime))) { \
            log_warn("sm", __VA_ARGS__);                                              \
        }                                                                             \
    } while (0)

struct device *device_find(const struct master *master, uint64_t guid);
struct device *device_obtain(struct master *master, uint64_t guid);
void device_free(struct device *device);

/* The device's node in the draft, or NULL. */
const struct fabric_node *device_node(const struct device *device);

/* Sends a request down the device's path, and on through 'exit' unless that is 0. */
void device_request(struct device *device, const struct operation *operation, uint8_t exit,
                    const struct fabric_port *subject, uint32_t modifier);

/* Sends a request to a port of the draft, by whichever path leads there. Its owner is the device
 * of that path. Returns false if there is no way. */
bool round_request(struct master *master, const struct operation *operation,
                   const struct fabric_port *port, uint32_t modifier);

/* Whether the present walk has reached the device, which may be NULL. */
bool device_is_reached(const struct device *device);

/* Alarms that last for as long as their node is left to be read. */
#define ALARM_SILENT "silent_device"
#define ALARM_DUPLICATE "duplicate_guid"
#define ALARM_DUPLICATE_FMT                                                      \
    "GUID " GUID_FMT " is both behind " GUID_FMT " port %u and behind " GUID_FMT \
    " port %u: only the first is served"

#define round_alarm(master, kind, guid, ...) \
    fabric_raise_alarm(&(master)->round.draft, round_wall_s(master), kind, guid, __VA_ARGS__)

uint64_t round_wall_s(const struct master *master);

/* Leaves a node to be read in a later round. */
void round_leave(struct round *round, uint64_t guid);

/* PortInfo's attribute modifier for a port of the draft. */
uint32_t port_info_modifier(const struct fabric_port *port);

/* Some devices show 0xFFFF for a LID that was never set. */
void port_info_decode(const uint8_t *data, struct mad_port_info *info);

/* Decodes what a device said, less what differs from one reading to the next. */
void port_info_record(const uint8_t *data, struct fabric_port *port);
void switch_info_record(const uint8_t *data, struct fabric_node *node);

/* The node's SwitchInfo as a Set that changes nothing. */
struct mad_switch_info switch_info_echo(const struct fabric_node *node);

/* The highest LID that a switch should forward. */
uint16_t switch_wanted_top(const struct fabric *fabric, const struct fabric_node *node);

#endif

/*
 * Unicast routing: a pure function from a graph of switches to their forwarding tables.
 *
 * Routes between hosts never form a credit loop on one virtual lane. Every table set is checked
 * before it is returned. The same input always gives the same output. Any thread may call this.
 */
#ifndef QSM_ROUTING_ROUTING_H
#define QSM_ROUTING_ROUTING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/bits.h"
#include "base/error.h"
#include "fabric/drains.h"

#define ROUTING_NO_SWITCH UINT32_MAX

/* What the engine keeps about a switch from one run to the next. Replicated with its table. */
struct routing_memo {
    uint32_t rank; /* Its place in the order that routes obey; 0 if it has none. */
    /* Ports whose cable has failed; on a switch newer than the last full routing, all free ones. */
    uint8_t lost[BITS_SIZE(256)];
    uint8_t spare[BITS_SIZE(256)]; /* Ports that lead to no other switch. */
};

/* A switch's port. Both ends of a cable name each other. */
struct routing_link {
    uint32_t peer; /* Index of the switch behind it, or ROUTING_NO_SWITCH. May be its own. */
    uint32_t mbps; /* Never zero where there is a peer. */
    uint8_t peer_port;
    bool drained;  /* It works, but no route may take it. */
    bool lifeline; /* Drained, but the one way to switches without hosts, whose LIDs take it. */
};

struct routing_switch {
    uint64_t guid;
    unsigned n_ports;
    const struct routing_link *links; /* Indexed by port, 0 to n_ports. */
    const uint8_t *old_table;         /* Its routes until now, or NULL. */
    size_t old_size;
    const void *old_row; /* The table row in which 'old_table' lies, if known. It saves time. */
    struct routing_memo old_memo; /* An old table without a rank is a stranger's. */
    const uint8_t *loaded_table;  /* An operator's, or NULL. */
    size_t loaded_size;
    bool is_root;
};

/* A port that owns the 2^lmc LIDs from 'lid' on. */
struct routing_target {
    uint32_t owner; /* Index of the switch that it is cabled to, or that it is. */
    uint16_t lid;
    uint8_t lmc;
    uint8_t port; /* The owner's port that leads to it; 0 for the switch itself. */
    /* A SHARP aggregation node. Its routes form no credit loop either, but count as no load. */
    bool is_inner;
};

static inline bool routing_is_host(const struct routing_target *target)
{
    return target->port != 0 && !target->is_inner;
}

struct routing_exit {
    uint32_t from; /* A switch. */
    uint8_t port;
};

enum { ROUTING_MAX_REPLACED = 8 };

/* The step of a job's ring that leads to a host's first LID. No two lead to the same. */
struct routing_step {
    uint64_t job; /* From 0 up, without gaps. */
    uint16_t lid;
    uint16_t from_lid; /* Also a host's; or 0 if nothing is sent, as when the job has ended. */
    bool is_new;       /* It has begun or ended since the last run. */
    uint8_t n_replaced;
    struct routing_exit replaced[ROUTING_MAX_REPLACED]; /* Entries as they were without it. */
};

/* The step to a tenant's host in a ring that nobody has announced (trades.h). */
struct routing_guess {
    uint16_t lid, from_lid; /* The first LIDs of hosts, and maybe the same. */
    uint16_t tenant;
    bool is_still; /* The tenant has not changed lately, so its routes may. */
};

/* One run leaves this for the next, whose work then follows the size of the change (ledger.h). */
struct routing_ledger;
/* A ledger never changes, so threads may share one. Each share is freed. Both accept NULL. */
struct routing_ledger *routing_ledger_share(struct routing_ledger *ledger);
void routing_ledger_free(struct routing_ledger *ledger);

/* Switches are sorted by GUID and all connected; targets are sorted by LID and do not overlap. */
struct routing_input {
    const struct routing_switch *switches;
    size_t n_switches;
    const struct routing_target *targets;
    size_t n_targets;
    const struct routing_step *steps; /* By job. */
    size_t n_steps;
    const struct routing_guess *guesses; /* No two lead to the same LID. */
    size_t n_guesses;
    size_t table_size; /* A multiple of 64, above every LID. */
    enum fabric_engine engine;
    bool has_loaded;  /* The loaded tables are used whenever they pass the check. */
    const char *anew; /* If not NULL, the reason to keep no old route. At most 29 bytes. */
    bool is_hurried;  /* Fail with -EAGAIN where routing anew would take seconds. */
    const struct routing_ledger *ledger; /* May be NULL. */
    struct routing_wiring *wiring;       /* For the next ledger to carry. May be NULL. */
};

/* Owns its arrays. The caller may take a table, and leave NULL in its place. */
struct routing_output {
    size_t n_switches;
    uint8_t **tables; /* table_size exit ports each, 0xFF for none; NULL where old_table stands. */
    struct routing_memo *memos;
    struct routing_step *steps;    /* The input's, with the entries that are replaced now. */
    struct routing_ledger *ledger; /* May be NULL, and may be taken like a table. */
    /*
     * Old and new routes together may form a forwarding or credit loop. They cannot once the
     * entries that change are cleared on the switches marked in 'clear_first', or on all.
     */
    bool *clear_first;
    bool pauses_data; /* That clearing interrupts routes between hosts. */
    bool unfinished;  /* Traffic has left the drained cables. Run again once this is installed. */
    bool anew;        /* No old route was kept on purpose. */
    const char *unheeded; /* If 'anew', why the chosen engine or roots were not used; or NULL. */
    struct error misfit;  /* Why the loaded tables were not used; or empty. */
    char method[96]; /* What was done and why, for people; empty if the routes were only mended. */
};

/* Keeps every old route that still works. Returns 0, or -EINVAL if the tables fail the check. */
int routing_compute(const struct routing_input *input, struct routing_output *output,
                    struct error *error);
void routing_output_close(struct routing_output *output);

#endif

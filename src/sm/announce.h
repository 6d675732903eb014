/*
 * How hosts hear of a new master. ClientReregister makes Linux drop its paths and its groups, so a
 * master that has all their registrations sends it only where it must.
 *
 * Linux reads MasterSMLID again at any change to the P_Key table, and flushes nothing unless a key
 * that it uses has changed. An empty slot may hold 0x0000 or 0x8000, and neither is a key. So a
 * host that is known to notice (probe.h) gets its new MasterSMLID, and then a last block that is
 * empty but for a mark of 0x8000. Each takeover marks another slot, so none has to read the table.
 */
#ifndef QSM_SM_ANNOUNCE_H
#define QSM_SM_ANNOUNCE_H

#include "sm/plan.h"

enum {
    ANNOUNCE_SLOTS = MAD_PKEY_BLOCK_SIZE - 2, /* The last two are the probe's. */
    ANNOUNCE_NO_MARK = MAD_PKEY_BLOCK_SIZE,
};

/* A row of struct announcement's 'to_tell'. */
struct telling {
    bool marks;   /* A mark is yet to follow its PortInfo. */
    uint8_t slot; /* Or ANNOUNCE_NO_MARK. */
};

/* Decides who must be told, and completes 'row', which records the takeover. */
void announce_begin(struct master *master, bool is_trusted, struct fabric_master *row);
void announce_close(struct master *master);

/* As a plan is made, and as it is taken. */
void announce_give_plan(const struct master *master, struct plan *plan);
void announce_take_plan(struct master *master, const struct plan *plan);

/* The block of the port's P_Key table that can take a mark, or zero if there is none. */
unsigned announce_block(const struct fabric *fabric, const struct fabric_port *port);

/* The port is to get PortInfo without ClientReregister, and then a mark in that slot. */
void announce_gently(struct table **to_tell, uint64_t port_guid, uint8_t slot);

/* An end port has acknowledged PortInfo. 'was_active' is its state until then. */
void announce_answered(struct master *master, const struct fabric_port *port, bool was_active);

/* A host has sent a request to another member. */
void announce_take_stray(struct master *master, uint64_t port_guid, bool asked_class_port_info);

/* At the end of a round: whoever could not be told gently is to get ClientReregister. */
void announce_confirm(struct master *master);

#endif

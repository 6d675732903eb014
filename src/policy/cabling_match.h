/*
 * Finds the ports that a cabling plan means. Pure.
 *
 * A device is found by its GUID, or else by its name, or else by its place: it is the unplanned
 * device that its planned cables lead to. That finds a replacement, and a switch without a name of
 * its own. A host's name comes from the inventory before its description, which a tenant chooses.
 */
#ifndef QSM_POLICY_CABLING_MATCH_H
#define QSM_POLICY_CABLING_MATCH_H

#include "fabric/cable_plan.h"

struct matched_device {
    const struct fabric_node *node; /* NULL if it is absent, or stands for a host's adapters. */
    uint32_t n_cables;              /* In the plan. */
    bool is_found;                  /* At the end of some cable. */
};

/* Borrows from the fabric. */
struct cabling_match {
    struct matched_device *devices;       /* As in the plan. */
    const struct fabric_port *(*ends)[2]; /* For each planned cable. NULL if it is absent. */
};

struct cabling_match cabling_match(const struct cable_plan *plan, const struct fabric *fabric);
void cabling_match_close(struct cabling_match *match);

/* The same for names that differ only in case, or in blanks at their ends. */
uint64_t cabling_name_key(const char *name);

#endif

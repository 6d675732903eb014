/*
 * Reads one edge for the survey: a device's port, then what is at the other end of its link, then
 * all about that port if it is an adapter's. The steps go one after another, and the draft changes
 * only with the last, so an edge that fails halfway leaves nothing behind.
 *
 * Each end of a link between switches is recorded from its own side. The plan drops any link whose
 * ends disagree.
 */
#ifndef QSM_SM_EDGE_H
#define QSM_SM_EDGE_H

#include "sm/round.h"

void edge_read(struct device *device, unsigned number);

/* Makes the survey treat the edge as not read. */
void edge_forget(struct device *device, unsigned number);

/* Decides, once all else is read, whether a GUID found in a new place has moved or is there twice,
 * and whether a link in quarantine is needed. Returns whether that has made more work. */
bool edge_settle_deferred(struct master *master);

/* Makes sure that the draft has the node that we run on. */
void edge_add_own_node(struct master *master);

/* Frees a device's unfinished readings, or everybody's if it is NULL. Cancel their paths first. */
void edge_abandon(struct round *round, const struct device *device);

/* Whether a node can be as it says. Only our own can be a switch that is entered by port 0. */
bool edge_is_possible(const struct mad_node_info *info, bool is_own);

#endif

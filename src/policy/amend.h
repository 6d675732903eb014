/*
 * Changes one partition of the stored policy at the cost of that partition, with the same outcome
 * as storing the whole file again.
 */
#ifndef QSM_POLICY_AMEND_H
#define QSM_POLICY_AMEND_H

#include "policy/grants.h"

/* Stores the partitions' latest revision, whose tidy text this is, in parts (fabric/sections.h). */
void amend_cut_text(struct fabric *fabric, struct span text);

/* Puts the rules in 'new' in place of those in 'old'. Both hold all rules of that partition and no
 * others, and either may be empty. 'gaining' gets the GUIDs that are named anew. Returns false if
 * the outcome depends on other rules, and then 'fabric' is only good for closing. */
bool amend_partition(struct fabric *fabric, uint16_t pkey, const struct partitions *old,
                     const struct partitions *new, struct table **gaining);

#endif

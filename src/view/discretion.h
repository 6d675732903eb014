/*
 * Who is in which tenant needs a token. Some alarms and events name a host and one of its keys,
 * always as "P_Key 0x" and the digits, so for anybody else those texts end before the digits.
 */
#ifndef QSM_VIEW_DISCRETION_H
#define QSM_VIEW_DISCRETION_H

#include "base/json.h"
#include "fabric/fabric.h"

/* Cuts the texts in a query's own copies of the state and of the member's status, if any. */
void discretion_apply(struct fabric *state, json_t *status);

#endif

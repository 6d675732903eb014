/*
 * The GUIDs in the text of an alarm or an event. Such a text is stored with GUIDs alone, so that it
 * stays short, and is shown with the names that the devices or a node-name map have now.
 */
#ifndef QSM_FABRIC_MENTIONS_H
#define QSM_FABRIC_MENTIONS_H

#include "base/error.h"
#include "fabric/fabric.h"

/* Finds the next GUID. Returns the text after it, or NULL if there is none. */
const char *mentions_next(const char *text, uint64_t *guid);

/* The node that has this GUID, or whose port has. */
uint64_t mentions_node(const struct fabric *fabric, uint64_t guid);

/* The text made plain, with "(NAME)" after each GUID that has a name and lacks it. */
struct error mentions_named(const struct fabric *fabric, const char *text);

#endif

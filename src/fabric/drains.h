/* Rows of the replicated state (fabric/fabric.h): what operators have asked of routing. */
#ifndef QSM_FABRIC_DRAINS_H
#define QSM_FABRIC_DRAINS_H

#include "fabric/table.h"

enum { FABRIC_MAX_DRAINS = 1024 };

enum fabric_engine { FABRIC_ENGINE_AUTO, FABRIC_ENGINE_FAT_TREE, FABRIC_ENGINE_WEIGHTED };

/* One row, with key 0. Without it, the engine chooses for itself. */
struct fabric_engine_choice {
    uint64_t id;
    uint8_t engine; /* enum fabric_engine */
};

/* A switch that is to be at the top of the order. Keyed by its GUID, and kept while it is away. */
struct fabric_root {
    uint64_t guid;
};

/* A cable, by the end that the operator named, or with port 0 a whole switch. Keyed by
 * fabric_port_key(), and kept while it is away. */
struct fabric_drain {
    uint64_t id;
    uint64_t guid;
    uint64_t turn; /* Rises with each. If not all can be honoured, the latest give way. */
    uint64_t since_s;
    uint8_t port;
    uint8_t in_use; /* It carries traffic after all, because some host has no other way. */
};

/* A switch's table from an operator's file, in whole blocks. Keyed by GUID. */
struct fabric_loaded_table {
    uint64_t guid;
    uint8_t ports[];
};

struct fabric;
struct fabric_port;

enum fabric_engine fabric_engine(const struct fabric *fabric);
/* Returns NULL past the last engine. */
const char *fabric_engine_name(unsigned engine);

/* The drain that names just this port, or NULL. */
const struct fabric_drain *fabric_drain(const struct fabric *fabric, uint64_t guid, unsigned port);
/* Adds one, which takes its turn after all others. */
const struct fabric_drain *fabric_add_drain(struct fabric *fabric, uint64_t guid, unsigned port,
                                            uint64_t now_s);
/* Whether traffic is kept off the port's cable, for its own sake or that of a switch at its end. */
bool fabric_is_drained(const struct fabric *fabric, const struct fabric_port *port);

#endif

/* The cables of a state, each once, and how well each is doing. */
#ifndef QSM_FABRIC_LINKS_H
#define QSM_FABRIC_LINKS_H

#include "fabric/fabric.h"

enum link_health {
    LINK_UP,
    LINK_INACTIVE,
    LINK_DEGRADED,
    LINK_FAILED,
    LINK_DISABLED,
    LINK_HEALTHS
};

struct link {
    uint64_t guids[2];
    uint8_t ports[2];
    enum link_health health;
    uint32_t mbps, expected_mbps; /* Zero if it has failed. */
    unsigned lanes;
};

/* Returns every link, failed ones too, ordered by first end. The caller frees them. */
struct link *links_list(const struct fabric *fabric, size_t *count);

/* The link between two ports that are cabled together. */
struct link links_judge(const struct fabric_port *a, const struct fabric_port *b);

/* The link at a port that has a peer, with that port as its first end. */
struct link links_at(const struct fabric *fabric, const struct fabric_port *port);

const char *links_health_name(enum link_health health);

/* A port's width, and the name of its speed, such as "EDR". Zero and "" if it has no link. */
unsigned links_lanes(const struct fabric_port *port);
const char *links_speed_name(const struct fabric_port *port);

struct plain_name {
    char text[MAD_SMP_DATA_SIZE + 1];
};

/* The node's description, or its GUID if none is known. */
struct plain_name links_node_name(const struct fabric *fabric, uint64_t guid);

#endif

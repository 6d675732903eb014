/* Reads all about one end port: its description, PortInfo and P_Keys, and its SMInfo if it has one.
 */
#ifndef QSM_SM_READING_H
#define QSM_SM_READING_H

#include "base/buffer.h"
#include "sm/round.h"

/* The survey owns it, from edge_read() until the edge is done or the round ends. */
struct reading {
    struct device *device;
    uint8_t edge;
    uint8_t exit;            /* The edge's number, or 0 to read the device itself. */
    struct fabric_port near; /* The device's port, as just read. */

    uint64_t m_key;     /* That the port has last answered to. */
    uint64_t key_owner; /* The port that it has shown itself to be, or zero. See sm/m_key.h. */
    bool is_suspect;    /* It names a node that is elsewhere too. */
    size_t keys_tried;
    struct mad_node_info node;
    uint8_t description[MAD_SMP_DATA_SIZE];
    struct fabric_port port;
    struct buffer keys; /* Of uint16_t: the port's, then the switch's. */
    size_t n_own_keys;
    bool has_switch_keys;
    struct transcript *transcript; /* Private to checkpoint.c. */

    /* 'answered' is false if the port, or the switch in front of it, fell silent. */
    void (*finished)(struct reading *reading, bool answered);
    struct reading *prev, *next;
};

/* Sends a Get down the reading's path, with the reading as its owner. */
void reading_request(struct reading *reading, const struct operation *operation, uint8_t exit,
                     uint32_t modifier);

/* Starts from 'node', and ends with 'finished'. */
void reading_start(struct reading *reading);

/* Returns a row with the P_Keys that were read. */
struct finding *reading_finding(const struct reading *reading);

#endif

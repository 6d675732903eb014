/* What ibnetdiscover printed about a fabric, as plain data. Zero stands for "not given". */
#ifndef QSM_EXCHANGE_CABLING_PARSE_H
#define QSM_EXCHANGE_CABLING_PARSE_H

#include <stdio.h>

#include "base/error.h"
#include "mad/smp.h"

enum { CABLING_MAX_NODES = 65536, CABLING_MAX_PORTS = 1 << 20, CABLING_MAX_NAME = 255 };

#define TOO_LARGE_FORMAT "the fabric has more than %d nodes or %d ports"

enum link_speed {
    SPEED_SDR,
    SPEED_DDR,
    SPEED_QDR,
    SPEED_FDR,
    SPEED_EDR,
    SPEED_HDR,
    SPEED_NDR,
    SPEED_XDR
};
enum link_width { WIDTH_1X = 1, WIDTH_4X = 2, WIDTH_8X = 4, WIDTH_12X = 8, WIDTH_2X = 16 };

struct cabling_port {
    uint64_t guid; /* With 'lid' and 'lmc', of end ports only. */
    uint16_t lid;
    uint8_t lmc;
    uint8_t peer_port; /* Zero if it has no cable. */
    uint32_t peer;     /* The index of a node. */
    enum link_width width;
    enum link_speed speed;
};

struct cabling_node {
    char *name;
    char description[MAD_SMP_DATA_SIZE + 1]; /* Its name, if it has none. */
    enum mad_node_type type;
    uint8_t n_ports;
    bool port0_given, enhanced_port0;
    uint64_t vendor_id, device_id, system_guid, guid;
    struct cabling_port *ports; /* 0 to n_ports. */
};

/* Owns all that it points to. Nodes are in the order of the file. */
struct cabling {
    struct cabling_node *nodes;
    size_t n_nodes;
};

/* After a failure, which names the line, there is nothing to close. */
int cabling_read(struct cabling *cabling, FILE *file, struct error *error);
void cabling_close(struct cabling *cabling);

#endif

/* Which packets a trace shows. The manager and the simulator take the same words for it. */
#ifndef QSM_MAD_FILTER_H
#define QSM_MAD_FILTER_H

#include "base/error.h"
#include "mad/mad.h"

/* A port of the fabric, as far as it is known. Zero stands for unknown. */
struct mad_device {
    uint64_t node_guid, port_guid;
    uint16_t lid;
    uint8_t lmc;
};

/* Zeroed, it passes everything. A packet must meet every condition that is set. */
struct mad_filter {
    const char *attribute_name; /* Static. Classes reuse IDs, so a name is kept as a name. */
    uint16_t attribute;
    uint64_t guid;
    uint16_t lid;
    bool errors_only; /* A bad status, a timeout, or a malformed packet. */
    /* The port that 'guid' names, if the filter's owner can tell. It adds the packets that name
     * that port only by LID. */
    struct mad_device named;
};

/* Sets the condition called "attribute" (a name in any case, or a number), "guid" or "lid". */
int mad_filter_set(struct mad_filter *filter, const char *condition, const char *value,
                   struct error *error);

/* 'device' is the far end of the packet, which a directed route does not show, or NULL. A GUID or
 * LID matches that device, the packet's peer, or a field of the payload. */
bool mad_filter_passes(const struct mad_filter *filter, const struct mad_packet *packet,
                       const struct mad_device *device);

#endif

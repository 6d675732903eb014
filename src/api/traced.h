/*
 * One packet of a trace, as an item on the control socket. Keys are masked in it. The "trace"
 * command's other items are {"tracing": true}, which comes first, and {"dropped": COUNT}.
 */
#ifndef QSM_API_TRACED_H
#define QSM_API_TRACED_H

#include <jansson.h>

#include "mad/mad.h"

enum { API_TRACED_MAX = 4096 }; /* Bytes of a message. A longer one is cut. */

struct api_traced {
    uint64_t time_us; /* Since 1970. */
    bool sent;
    uint64_t guid;     /* Of the far end, or zero. */
    size_t whole_size; /* Before any cut. */
    struct mad_packet packet;
};

json_t *api_traced_to_json(const struct api_traced *traced);

/* The packet's bytes go to 'bytes'. Returns -EPROTO if 'item' is no packet. */
int api_traced_from_json(json_t *item, uint8_t bytes[API_TRACED_MAX], struct api_traced *traced);

#endif

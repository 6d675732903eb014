/*
 * Reads MADs from hex as people paste it: plain digits in any grouping, C or Python literals, or
 * the dumps of xxd, hexdump -C, od, tcpdump and Wireshark, with their offsets and text columns.
 */
#ifndef QSM_CTL_HEX_H
#define QSM_CTL_HEX_H

#include "base/error.h"

typedef void hex_packet_fn(void *ctx, const uint8_t *bytes, size_t size);

/* Calls 'packet' for each one in 'text', up to the first line that is not hex. */
int hex_read(const char *text, size_t size, hex_packet_fn *packet, void *ctx, struct error *error);

#endif

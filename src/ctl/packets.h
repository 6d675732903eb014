/* What the commands that show packets share: the filter's options, and the form of their output. */
#ifndef QSM_CTL_PACKETS_H
#define QSM_CTL_PACKETS_H

#include "ctl/ctl.h"
#include "mad/filter.h"
#include "transport/capture.h"

/* Reads the PACKET_FILTER_ARGUMENTS, and leaves the device in the request as a GUID. Without a
 * member to ask, it must be named by one. Returns an exit status. */
int packets_read_filter(struct ctl *ctl, bool has_member, struct mad_filter *filter);

/* Prints on stdout, after a time and a direction unless the time is zero. */
void packets_print(const struct captured_packet *captured, uint64_t guid, bool full);

/* Prints one line of JSON: the headers' fields, the bytes with keys masked, and the text. */
void packets_print_json(const struct captured_packet *captured, uint64_t guid, bool full);

#endif

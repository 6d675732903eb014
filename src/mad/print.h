/*
 * The one printer, which explains any bytes as a MAD, as far as they go. Its output is printable
 * ASCII and never holds a key. It appends to a buffer, without a NUL.
 */
#ifndef QSM_MAD_PRINT_H
#define QSM_MAD_PRINT_H

#include "base/buffer.h"
#include "mad/mad.h"

/* One line, without a newline: method, attribute, route or peer, TID, and the status or the
 * payload's main fields. A peer whose LID is zero is left out. */
void mad_print_line(struct buffer *out, const struct mad_packet *packet);

/* That line, then every header and field on indented lines, and a hex dump of what is not known.
 * Every line ends in a newline. */
void mad_print_full(struct buffer *out, const struct mad_packet *packet);

/* What a trace says before a packet: its direction, the far end's GUID unless that is zero, and
 * whether it has been cut from 'whole_size' bytes. It ends in a space. */
void mad_print_heading(struct buffer *out, bool sent, uint64_t guid,
                       const struct mad_packet *packet, size_t whole_size);

/* Overwrites each key in a MAD, or in the start of one, with '*' bytes, unless it is zero. P_Keys
 * and Q_Keys are not secrets, and stay. Whatever shows or stores raw bytes calls this first. */
void mad_mask_keys(uint8_t *bytes, size_t size);

#endif

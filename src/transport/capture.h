/*
 * Capture files: pcap with ERF records of InfiniBand frames, which tshark dissects. umad shows no
 * link or transport headers, so they are made up from the packet's address, with zero for our own
 * LID and GID. Keys are masked.
 */
#ifndef QSM_TRANSPORT_CAPTURE_H
#define QSM_TRANSPORT_CAPTURE_H

#include <stdio.h>

#include "base/error.h"
#include "mad/mad.h"

enum { CAPTURE_MAX_MESSAGE = 4096 }; /* A longer one is cut. */

struct captured_packet {
    uint64_t time_us; /* Since 1970. */
    bool sent;
    uint16_t own_lid;  /* Only another program's file has it, and there every packet is 'sent'. */
    size_t whole_size; /* Before any cut. */
    struct mad_packet packet;
};

struct capture;

/* Both take over 'file', also when they fail. */
int capture_create(FILE *file, struct capture **result, struct error *error);
int capture_open(FILE *file, struct capture **result, struct error *error);
void capture_free(struct capture *capture);

/* Whether a file that begins with these bytes is a pcap or pcapng file. */
bool capture_has_magic(const uint8_t start[4]);

/* The file is whole after each call. */
int capture_write(struct capture *capture, const struct captured_packet *captured,
                  struct error *error);

/* Returns 1 with the next MAD, which lasts until the next call, or 0 at the end of the file. Frames
 * that hold no MAD are skipped. */
int capture_read(struct capture *capture, struct captured_packet *captured, struct error *error);

#endif

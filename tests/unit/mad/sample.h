/* Packets for tests, written in hex. */
#ifndef QSM_TESTS_MAD_SAMPLE_H
#define QSM_TESTS_MAD_SAMPLE_H

#include "mad/mad.h"

enum { SAMPLE_MAX = 1024 };

struct sample {
    uint8_t bytes[SAMPLE_MAX];
    struct mad_packet packet;
};

/* "@N" in 'hex' moves to decimal offset N. Zeros fill what is left out, up to 'size'. */
void sample_init(struct sample *sample, size_t size, const char *hex);

/* The printer's text, with each run of spaces made one. The caller frees it. */
char *sample_print(const struct mad_packet *packet, bool full);

#endif

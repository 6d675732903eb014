/* Packets from one thread to one other, without locks. It holds memory only for those that wait. */
#ifndef QSM_TRANSPORT_QUEUE_H
#define QSM_TRANSPORT_QUEUE_H

#include <stdatomic.h>

#include "mad/mad.h"

struct packet_queue {
    struct packet_slot *spent; /* The consumer's: the one before the oldest. */
    struct packet_slot *last;  /* The producer's. */
    size_t max_bytes;
    atomic_size_t length, bytes;
    atomic_uint_fast64_t dropped;
};

void packet_queue_init(struct packet_queue *queue, size_t max_bytes);
void packet_queue_close(struct packet_queue *queue);

/* The producer's side. Copies the packet, or counts it as dropped if there is no room. */
void packet_queue_push(struct packet_queue *queue, const struct mad_packet *packet);

/* The consumer's side. The oldest packet, or NULL, stays valid until it is popped. */
const struct mad_packet *packet_queue_peek(struct packet_queue *queue);
void packet_queue_pop(struct packet_queue *queue);
size_t packet_queue_length(struct packet_queue *queue);

#endif

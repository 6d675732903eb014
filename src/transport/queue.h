/* A bounded ring of packets from one thread to one other, without locks. */
#ifndef QSM_TRANSPORT_QUEUE_H
#define QSM_TRANSPORT_QUEUE_H

#include <stdatomic.h>

#include "mad/mad.h"

struct packet_queue {
    struct packet_slot *slots;
    size_t capacity;
    atomic_size_t pushed, popped;
    atomic_uint_fast64_t dropped;
};

void packet_queue_init(struct packet_queue *queue, size_t capacity);
void packet_queue_close(struct packet_queue *queue);

/* The producer's side. Copies the packet, or counts it as dropped if the ring is full. */
void packet_queue_push(struct packet_queue *queue, const struct mad_packet *packet);

/* The consumer's side. The oldest packet, or NULL, stays valid until it is popped. */
const struct mad_packet *packet_queue_peek(struct packet_queue *queue);
void packet_queue_pop(struct packet_queue *queue);
size_t packet_queue_length(struct packet_queue *queue);

#endif

#include "transport/queue.h"

#include "base/util.h"

struct packet_slot {
    struct mad_packet packet;
    uint8_t *long_bytes; /* Owned, and NULL unless the message is longer than 'bytes'. */
    uint8_t bytes[MAD_SIZE];
};

void packet_queue_init(struct packet_queue *queue, size_t capacity)
{
    *queue = (struct packet_queue){.slots = xcalloc(capacity, sizeof(struct packet_slot)),
                                   .capacity = capacity};
}

void packet_queue_close(struct packet_queue *queue)
{
    while (packet_queue_length(queue) > 0) {
        packet_queue_pop(queue);
    }
    free(queue->slots);
}

size_t packet_queue_length(struct packet_queue *queue)
{
    return queue->pushed - queue->popped;
}

void packet_queue_push(struct packet_queue *queue, const struct mad_packet *packet)
{
    if (packet_queue_length(queue) == queue->capacity) {
        queue->dropped++;
        return;
    }
    struct packet_slot *slot = &queue->slots[queue->pushed % queue->capacity];
    slot->packet = *packet;
    if (packet->size > MAD_SIZE) {
        slot->packet.bytes = slot->long_bytes = xmemdup(packet->bytes, packet->size);
    } else {
        slot->packet.bytes = memcpy(slot->bytes, packet->bytes, packet->size);
    }
    queue->pushed++;
}

const struct mad_packet *packet_queue_peek(struct packet_queue *queue)
{
    if (packet_queue_length(queue) == 0) {
        return NULL;
    }
    return &queue->slots[queue->popped % queue->capacity].packet;
}

void packet_queue_pop(struct packet_queue *queue)
{
    struct packet_slot *slot = &queue->slots[queue->popped % queue->capacity];
    free(slot->long_bytes);
    slot->long_bytes = NULL;
    queue->popped++;
}

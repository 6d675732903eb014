#include "transport/queue.h"

#include "base/util.h"

struct packet_slot {
    struct packet_slot *_Atomic next;
    struct mad_packet packet;
    uint8_t *long_bytes; /* Apart, since a slot outlives its packet. NULL unless it is long. */
    uint8_t bytes[MAD_SIZE];
};

void packet_queue_init(struct packet_queue *queue, size_t max_bytes)
{
    struct packet_slot *spent = xcalloc(1, sizeof(*spent));
    *queue = (struct packet_queue){.spent = spent, .last = spent, .max_bytes = max_bytes};
}

void packet_queue_close(struct packet_queue *queue)
{
    while (packet_queue_peek(queue) != NULL) {
        packet_queue_pop(queue);
    }
    free(queue->spent);
}

size_t packet_queue_length(struct packet_queue *queue)
{
    return queue->length;
}

/* A short packet takes a slot all the same. */
static size_t cost_of(const struct mad_packet *packet)
{
    return MAX(packet->size, MAD_SIZE);
}

void packet_queue_push(struct packet_queue *queue, const struct mad_packet *packet)
{
    if (queue->bytes + cost_of(packet) > queue->max_bytes) {
        queue->dropped++;
        return;
    }
    struct packet_slot *slot = xmalloc(sizeof(*slot));
    atomic_init(&slot->next, NULL);
    slot->packet = *packet;
    slot->long_bytes = packet->size > MAD_SIZE ? xmemdup(packet->bytes, packet->size) : NULL;
    slot->packet.bytes = slot->long_bytes ?: memcpy(slot->bytes, packet->bytes, packet->size);
    queue->bytes += cost_of(packet);
    queue->length++;
    queue->last->next = slot;
    queue->last = slot;
}

const struct mad_packet *packet_queue_peek(struct packet_queue *queue)
{
    const struct packet_slot *slot = queue->spent->next;
    return slot != NULL ? &slot->packet : NULL;
}

void packet_queue_pop(struct packet_queue *queue)
{
    struct packet_slot *slot = queue->spent->next;
    free(slot->long_bytes);
    free(queue->spent);
    queue->spent = slot;
    queue->bytes -= cost_of(&slot->packet);
    queue->length--;
}

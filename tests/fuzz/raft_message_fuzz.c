/* Any bytes as a message of Raft's: the length of its head, the head, and the body. It is refused,
 * or libraft can read every list of members in it, and it is taken again once it is sent on. */
#include <assert.h>
#include <stdlib.h>

#include "base/util.h"
#include "fuzz.h"
#include "raft/message.h"

static void check_entries(const struct raft_append_entries *append)
{
    for (const struct raft_entry *entry = append->entries;
         append->n_entries > 0 && entry < append->entries + append->n_entries; entry++) {
        struct raft_buffer exact = {xmemdup(entry->buf.base, entry->buf.len), entry->buf.len};
        struct raft_configuration list;
        if (entry->type == RAFT_CHANGE) {
            assert(raft_configuration_decode(&exact, &list) == 0 && list.n > 0);
            raft_configuration_close(&list);
        }
        free(exact.base);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) {
        return 0;
    }
    size_t head_size = MIN(data[0], size - 1);
    uint8_t *exact = xmemdup(data + 1, head_size);
    struct buffer head = {0}, body = {0};
    struct message message, again;
    buffer_put(&body, data + 1 + head_size, size - 1 - head_size);
    if (message_decode(exact, head_size, &body, &message) == 0) {
        if (message.raft.type == RAFT_APPEND_ENTRIES) {
            check_entries(&message.raft.append_entries);
        }
        message_encode(&message, &head, &body);
        assert(message_decode(head.bytes, head.size, &body, &again) == 0);
        assert(again.raft.type == message.raft.type);
        message_discard(&again.raft);
        message_discard(&message.raft);
    }
    buffer_close(&head);
    free(exact);
    return 0;
}

#include <errno.h>

#include "base/rng.h"
#include "base/util.h"
#include "check.h"
#include "raft/message.h"

static void encode_two_entries(struct buffer *head, struct buffer *body)
{
    struct raft_entry entries[] = {{3, RAFT_COMMAND, {"12345678", 8}, NULL},
                                   {4, RAFT_BARRIER, {"abcdefgh", 8}, NULL}};
    const struct message message = {
        .raft.type = RAFT_APPEND_ENTRIES,
        .raft.append_entries = {.term = 4,
                                .prev_log_index = 300,
                                .entries = entries,
                                .n_entries = 2},
    };
    message_encode(&message, head, body);
}

static void a_message_is_read_whole_or_refused(void **state)
{
    (void)state;
    for (size_t missing = 0, size = 1; missing < size; missing++) {
        struct buffer head = {0}, body = {0};
        struct message message;
        encode_two_entries(&head, &body);
        size = head.size;
        int status = message_decode(head.bytes, size - missing, &body, &message);
        assert_int_equal(status, missing == 0 ? 0 : -EBADMSG);
        if (status == 0) {
            assert_int_equal(message.raft.append_entries.prev_log_index, 300);
            assert_memory_equal(message.raft.append_entries.entries[1].buf.base, "abcdefgh", 8);
            message_discard(&message.raft);
        }
        buffer_close(&head);
    }
}

static void damaged_entries_never_reach_past_the_body(void **state)
{
    (void)state;
    struct rng rng = {1};
    for (int round = 0; round < 5000; round++) {
        struct buffer head = {0}, body = {0};
        struct message message;
        encode_two_entries(&head, &body);
        head.bytes[1 + rng_below(&rng, head.size - 1)] = (uint8_t)rng_next(&rng);
        if (message_decode(head.bytes, head.size, &body, &message) == 0) {
            size_t size = 0;
            for (unsigned i = 0; i < message.raft.append_entries.n_entries; i++) {
                size += message.raft.append_entries.entries[i].buf.len;
            }
            assert_in_range(size, 0, 16);
            message_discard(&message.raft);
        }
        buffer_close(&head);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_is_read_whole_or_refused),
        cmocka_unit_test(damaged_entries_never_reach_past_the_body),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

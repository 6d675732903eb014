#include <endian.h>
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

static void timing_follows_all_that_the_first_release_reads(void **state)
{
    (void)state;
    struct message sent = {.raft.type = RAFT_APPEND_ENTRIES_RESULT,
                           .raft.append_entries_result.term = 4},
                   read;
    struct buffer old = {0}, new = {0}, body = {0};
    message_encode(&sent, &old, &body);
    sent.timing = (struct timing){.sent_us = 7, .lease_end_us = 1 << 30, .has_committed = true};
    message_encode(&sent, &new, &body);
    assert_int_equal(old.size, 5);
    assert_memory_equal(old.bytes, new.bytes, old.size);
    assert_int_equal(message_decode(new.bytes, new.size, &body, &read), 0);
    assert_true(read.timing.lease_end_us == 1 << 30 && read.timing.has_committed);
    assert_int_equal(message_decode(new.bytes, new.size - 1, &body, &read), -EBADMSG);
    assert_int_equal(message_decode(old.bytes, old.size, &body, &read), 0);
    assert_int_equal(read.timing.sent_us, 0);
    buffer_close(&old);
    buffer_close(&new);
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

struct listed {
    const char *name, *text; /* The ID is that of 'name'. */
    uint8_t role;
};

/* A list as libraft encodes it, but with any content. */
static struct buffer encode_list(const struct listed *members, size_t count, uint64_t claimed)
{
    struct buffer list = {0};
    buffer_put(&list, "\1", 1);
    buffer_put(&list, &(uint64_t){htole64(claimed)}, sizeof(uint64_t));
    for (const struct listed *member = members; member < members + count; member++) {
        uint64_t id = member->name != NULL ? raft_digest(member->name, 0) : 0;
        buffer_put(&list, &(uint64_t){htole64(id)}, sizeof(id));
        buffer_put(&list, member->text, strlen(member->text) + 1);
        buffer_put(&list, &member->role, 1);
    }
    return list;
}

/* Whether the first 'size' bytes are taken as an entry, and likewise as a snapshot's members. */
static bool is_taken(const struct buffer *list, size_t size)
{
    struct raft_entry entry = {1, RAFT_CHANGE, {list->bytes, size}, NULL};
    struct message message = {.raft = {.type = RAFT_APPEND_ENTRIES,
                                       .append_entries = {.entries = &entry, .n_entries = 1}}};
    struct buffer heads[2] = {0}, bodies[2] = {0};
    bool taken[2];
    message_encode(&message, &heads[0], &bodies[0]);
    buffer_put(&heads[1], (uint8_t[]){RAFT_INSTALL_SNAPSHOT, 0, 1, 1, 1}, 5);
    buffer_put_number(&heads[1], size);
    buffer_put(&heads[1], list->bytes, size);
    for (size_t i = 0; i < ARRAY_SIZE(heads); i++) {
        taken[i] = message_decode(heads[i].bytes, heads[i].size, &bodies[i], &message) == 0;
        if (taken[i]) {
            message_discard(&message.raft);
        }
        buffer_close(&heads[i]);
    }
    assert_int_equal(taken[0], taken[1]);
    return taken[0];
}

static void a_malformed_list_of_members_is_refused(void **state)
{
    static const struct listed seconds[] = {
        {"b", "7 b host:2 -", RAFT_STANDBY}, /* The only good one. */
        {"b", "7 b", RAFT_VOTER},
        {"b", "7 b host:2 -", 9},
        {"a", "7 a host:2 -", RAFT_VOTER},
        {"c", "7 b host:2 -", RAFT_VOTER},
        {NULL, "7 b host:2 -", RAFT_VOTER},
        {"\033b", "7 \033b host:2 -", RAFT_VOTER},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(seconds); i++) {
        const struct listed members[] = {{"a", "7 a host:1 -", RAFT_VOTER}, seconds[i]};
        struct buffer list = encode_list(members, 2, 2);
        for (size_t size = 0; size <= list.size; size++) {
            assert_int_equal(is_taken(&list, size), i == 0 && size == list.size);
        }
        buffer_close(&list);
    }
    static const uint64_t counts[] = {0, 1, 2, UINT64_MAX}; /* With 1, nobody votes. */
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        struct buffer list = encode_list(seconds, 1, counts[i]);
        assert_false(is_taken(&list, list.size));
        buffer_close(&list);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_is_read_whole_or_refused),
        cmocka_unit_test(a_malformed_list_of_members_is_refused),
        cmocka_unit_test(timing_follows_all_that_the_first_release_reads),
        cmocka_unit_test(damaged_entries_never_reach_past_the_body),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "raft/message.h"

#include <errno.h>
#include <stdlib.h>

#include "base/util.h"
#include "raft/member_list.h"

/* One description of each message serves both directions: exactly one of these is set. */
struct codec {
    struct buffer *out;
    struct reader *in;
};

static uint64_t code_number(const struct codec *codec, uint64_t number)
{
    if (codec->in != NULL) {
        return reader_number(codec->in);
    }
    buffer_put_number(codec->out, number);
    return number;
}

#define CODE(field) ((field) = code_number(codec, field))

static void code_request_vote(const struct codec *codec, struct raft_request_vote *request)
{
    CODE(request->version);
    CODE(request->term);
    CODE(request->candidate_id);
    CODE(request->last_log_index);
    CODE(request->last_log_term);
    CODE(request->disrupt_leader);
    CODE(request->pre_vote);
}

static void code_vote_result(const struct codec *codec, struct raft_request_vote_result *result)
{
    CODE(result->version);
    CODE(result->term);
    CODE(result->vote_granted);
    CODE(result->pre_vote);
}

static void code_append(const struct codec *codec, struct raft_append_entries *append)
{
    CODE(append->version);
    CODE(append->term);
    CODE(append->prev_log_index);
    CODE(append->prev_log_term);
    CODE(append->leader_commit);
    CODE(append->n_entries);
}

static void code_append_result(const struct codec *codec, struct raft_append_entries_result *result)
{
    CODE(result->version);
    CODE(result->term);
    CODE(result->rejected);
    CODE(result->last_log_index);
}

static void code_members(const struct codec *codec, struct raft_configuration *members)
{
    struct raft_buffer bytes = {0};
    if (codec->in != NULL) {
        CODE(bytes.len);
        bytes.base = (void *)reader_take(codec->in, bytes.len);
        if (!member_list_is_valid(&bytes) || raft_configuration_decode(&bytes, members) != 0) {
            raft_configuration_init(members);
            codec->in->failed = true;
        }
        return;
    }
    if (raft_configuration_encode(members, &bytes) != 0) {
        abort(); /* Out of memory. */
    }
    CODE(bytes.len);
    buffer_put(codec->out, bytes.base, bytes.len);
    free(bytes.base);
}

static void code_install(const struct codec *codec, struct raft_install_snapshot *install)
{
    CODE(install->version);
    CODE(install->term);
    CODE(install->last_index);
    CODE(install->last_term);
    code_members(codec, &install->conf);
}

static void code_timeout_now(const struct codec *codec, struct raft_timeout_now *timeout)
{
    CODE(timeout->version);
    CODE(timeout->term);
    CODE(timeout->last_log_index);
    CODE(timeout->last_log_term);
}

static bool code_message(const struct codec *codec, struct raft_message *message)
{
    switch (CODE(message->type)) {
    case RAFT_REQUEST_VOTE:
        code_request_vote(codec, &message->request_vote);
        return true;
    case RAFT_REQUEST_VOTE_RESULT:
        code_vote_result(codec, &message->request_vote_result);
        return true;
    case RAFT_APPEND_ENTRIES:
        code_append(codec, &message->append_entries);
        return true;
    case RAFT_APPEND_ENTRIES_RESULT:
        code_append_result(codec, &message->append_entries_result);
        return true;
    case RAFT_INSTALL_SNAPSHOT:
        code_install(codec, &message->install_snapshot);
        return true;
    case RAFT_TIMEOUT_NOW:
        code_timeout_now(codec, &message->timeout_now);
        return true;
    }
    return false;
}

static void code_entry(const struct codec *codec, struct raft_entry *entry)
{
    CODE(entry->term);
    CODE(entry->type);
    CODE(entry->buf.len);
}

static void code_timing(const struct codec *codec, struct timing *timing)
{
    CODE(timing->sent_us);
    CODE(timing->echo_us);
    CODE(timing->echo_delay_us);
    CODE(timing->promise_us);
    CODE(timing->lease_end_us);
    CODE(timing->worst.round_trip_us);
    CODE(timing->worst.flush_us);
    CODE(timing->worst.pause_us);
    CODE(timing->worst.floor_us);
    CODE(timing->flush_us);
    CODE(timing->writing_us);
    CODE(timing->pause_us);
    CODE(timing->n_pauses);
    CODE(timing->quorum_trip_us);
    CODE(timing->is_full);
    CODE(timing->has_committed);
}

void message_encode(const struct message *message, struct buffer *head, struct buffer *body)
{
    const struct codec codec = {.out = head};
    struct message copy = *message;
    const struct raft_append_entries *append = &message->raft.append_entries;
    code_message(&codec, &copy.raft);
    for (unsigned i = 0; message->raft.type == RAFT_APPEND_ENTRIES && i < append->n_entries; i++) {
        struct raft_entry entry = append->entries[i];
        code_entry(&codec, &entry);
        buffer_put(body, entry.buf.base, entry.buf.len);
    }
    if (copy.timing.sent_us != 0) {
        code_timing(&codec, &copy.timing);
    }
}

static bool decode_entries(const struct codec *codec, const struct buffer *body,
                           struct raft_append_entries *append)
{
    if (append->n_entries > codec->in->left) {
        return false;
    }
    struct raft_entry *entries = xcalloc(append->n_entries, sizeof *entries);
    size_t used = 0;
    for (unsigned i = 0; i < append->n_entries; i++) {
        struct raft_entry *entry = &entries[i];
        code_entry(codec, entry);
        if (entry->term == 0 || entry->type < RAFT_COMMAND || entry->type > RAFT_CHANGE ||
            entry->buf.len == 0 || entry->buf.len > body->size - used ||
            (entry->type == RAFT_CHANGE &&
             !member_list_is_valid(&(struct raft_buffer){body->bytes + used, entry->buf.len}))) {
            free(entries);
            return false;
        }
        entry->batch = body->bytes;
        entry->buf.base = body->bytes + used;
        used += entry->buf.len;
    }
    append->entries = entries;
    return true;
}

int message_decode(const uint8_t *head, size_t size, struct buffer *body, struct message *message)
{
    struct reader reader = {.next = head, .left = size};
    const struct codec codec = {.in = &reader};
    struct raft_message *raft = &message->raft;
    *message = (struct message){0};
    bool valid = code_message(&codec, raft) && !reader.failed;
    if (valid && raft->type == RAFT_INSTALL_SNAPSHOT) {
        raft->install_snapshot.data = (struct raft_buffer){body->bytes, body->size};
        *body = (struct buffer){0};
    } else if (valid && raft->type == RAFT_APPEND_ENTRIES && raft->append_entries.n_entries > 0) {
        valid = decode_entries(&codec, body, &raft->append_entries);
        if (valid) {
            *body = (struct buffer){0};
        }
    }
    buffer_close(body);
    if (valid && reader.left > 0) {
        code_timing(&codec, &message->timing);
    }
    if (valid && reader.failed) {
        message_discard(raft);
    }
    return valid && !reader.failed ? 0 : -EBADMSG;
}

void message_discard(struct raft_message *message)
{
    if (message->type == RAFT_APPEND_ENTRIES && message->append_entries.n_entries > 0) {
        free(message->append_entries.entries[0].batch);
        free(message->append_entries.entries);
    } else if (message->type == RAFT_INSTALL_SNAPSHOT) {
        raft_configuration_close(&message->install_snapshot.conf);
        free(message->install_snapshot.data.base);
    }
}

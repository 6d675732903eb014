#include "raft/greeting.h"

#include <stdio.h>

enum { PROTOCOL = 1 };

static uint64_t digest_names(const struct peers *peers)
{
    uint64_t digest = 0;
    for (int i = 0; i < peers->count; i++) {
        digest += peers->all[i].role != PEER_OUTSIDER ? peers->all[i].id : 0;
    }
    return digest;
}

void greeting_write(const struct peers *peers, int to, unsigned stream, struct buffer *out)
{
    const struct peer *self = &peers->all[peers->self];
    char from[CLUSTER_NAME_SIZE + PEERS_ADDRESS_SIZE];
    snprintf(from, sizeof from, "%s=%s", self->name, self->address);
    buffer_put_number(out, PROTOCOL);
    buffer_put_number(out, peers->cluster_id);
    buffer_put_number(out, digest_names(peers));
    buffer_put_number(out, stream);
    buffer_put_text(out, from);
    buffer_put_text(out, peers->all[to].name);
}

static bool parse(const uint8_t *bytes, size_t size, struct greeting *greeting)
{
    struct reader in = {bytes, size, false};
    char from[CLUSTER_NAME_SIZE + PEERS_ADDRESS_SIZE];
    struct error error;
    uint64_t protocol = reader_number(&in);
    greeting->cluster_id = reader_number(&in);
    greeting->founders = reader_number(&in);
    greeting->stream = (unsigned)reader_number(&in);
    reader_text(&in, from, sizeof from);
    reader_text(&in, greeting->to, sizeof greeting->to);
    return protocol == PROTOCOL && !in.failed &&
           peers_parse_one(from, &greeting->from, &error) == 0;
}

/* Both ends log the reason, so it must make sense on either. */
const char *greeting_read(const struct peers *peers, uint64_t cluster_id, const uint8_t *bytes,
                          size_t size, struct greeting *greeting)
{
    if (!parse(bytes, size, greeting)) {
        return "the two speak different protocols";
    }
    if (cluster_id != 0 && greeting->cluster_id != 0 && greeting->cluster_id != cluster_id) {
        return "the two belong to different clusters";
    }
    int member = peers_find(peers, greeting->from.name);
    if (strcmp(greeting->to, peers->all[peers->self].name) != 0 || member == peers->self) {
        return "the caller's --peers gives this address to another member";
    }
    if (cluster_id == 0 && greeting->cluster_id == 0 && greeting->founders != digest_names(peers)) {
        return "the two have no log, and their --peers list different members";
    }
    /* One with our ID may have been added while we were away, so its name need not be known. */
    if (greeting->cluster_id == 0 &&
        (member == CLUSTER_NOBODY || peers->all[member].role == PEER_OUTSIDER)) {
        return "the caller is not a member: see \"qsmctl member add\"";
    }
    if (member != CLUSTER_NOBODY &&
        strcmp(greeting->from.address, peers->all[member].former) == 0) {
        return "the caller has been replaced by a member of its name at another address";
    }
    return NULL;
}

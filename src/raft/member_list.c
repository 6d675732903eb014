#include "raft/member_list.h"

#include <endian.h>
#include <stdio.h>

#include "base/buffer.h"
#include "raft/peers.h"

enum { ENCODING = 1 };

static uint64_t take_number(struct reader *in, size_t size)
{
    uint64_t number = 0;
    const uint8_t *bytes = reader_take(in, size);
    if (bytes != NULL) {
        memcpy(&number, bytes, size);
    }
    return le64toh(number);
}

/* Returns the member's ID, or zero if it is malformed. */
static uint64_t take_member(struct reader *in, bool *votes)
{
    _Static_assert(CLUSTER_NAME_SIZE == 64 && PEERS_ADDRESS_SIZE == 320, "the widths below");
    char name[CLUSTER_NAME_SIZE], address[PEERS_ADDRESS_SIZE];
    uint64_t id = take_number(in, sizeof(id));
    const char *text = (const char *)reader_take(
        in, in->failed ? 0 : strnlen((const char *)in->next, in->left) + 1);
    uint64_t role = take_number(in, 1);
    *votes |= role == RAFT_VOTER;
    return !in->failed && (role == RAFT_VOTER || role == RAFT_STANDBY) &&
                   sscanf(text, "%*s %63s %319s %319s", name, address, address) == 3 &&
                   id == peers_id_of(name)
               ? id
               : 0;
}

bool member_list_is_valid(const struct raft_buffer *bytes)
{
    struct reader in = {bytes->base, bytes->len, bytes->base == NULL};
    uint64_t ids[CLUSTER_MAX_MEMBERS];
    bool valid = take_number(&in, 1) == ENCODING, has_voter = false;
    uint64_t count = take_number(&in, sizeof(count));
    valid &= count <= CLUSTER_MAX_MEMBERS;
    for (size_t i = 0; valid && i < count; i++) {
        ids[i] = take_member(&in, &has_voter);
        valid = ids[i] != 0;
        for (size_t j = 0; j < i; j++) {
            valid &= ids[j] != ids[i];
        }
    }
    return valid && has_voter;
}

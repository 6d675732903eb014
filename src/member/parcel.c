/* Carries text of any size between members, over messages that are small and can be lost. Each part
 * waits for the receipt of the one before. If one is lost, the parcel never arrives. */
#include <stdlib.h>
#include <utlist.h>

#include "member/state.h"

/* Escaping can double a part, and it must still fit a message. */
enum { PART_SIZE = 30000, STALL_MS = 5000, MAX_SIZE = 512 << 20 };

struct parcel {
    struct parcel *prev, *next;
    bool incoming;
    int kind;
    int member;
    uint64_t id, deadline_us;
    struct buffer text;
    size_t sent;
};

static void free_parcel(struct member *self, struct parcel *parcel)
{
    DL_DELETE(self->parcels, parcel);
    buffer_close(&parcel->text);
    free(parcel);
}

static struct parcel *add_parcel(struct member *self, bool incoming, int member, uint64_t id,
                                 enum parcel_kind kind)
{
    struct parcel *parcel = xcalloc(1, sizeof(*parcel));
    *parcel = (struct parcel){.incoming = incoming, .kind = kind, .member = member, .id = id};
    DL_APPEND(self->parcels, parcel);
    return parcel;
}

static struct parcel *find_parcel(const struct member *self, bool incoming, int member,
                                  json_t *message)
{
    struct parcel *parcel;
    DL_FOREACH (self->parcels, parcel) {
        if (parcel->incoming == incoming && parcel->member == member &&
            parcel->id == (uint64_t)json_integer_value(json_object_get(message, "id")) &&
            parcel->kind == json_integer_value(json_object_get(message, "kind"))) {
            break;
        }
    }
    return parcel;
}

static void send_part(struct member *self, struct parcel *parcel)
{
    size_t at = parcel->sent;
    size_t size = MIN(parcel->text.size - at, PART_SIZE);
    parcel->sent += size;
    parcel->deadline_us = member_now_us(self) + STALL_MS * US_PER_MS;
    bool last = parcel->sent == parcel->text.size;
    gossip_tell(self, parcel->member,
                json_pack("{s:s, s:I, s:i, s:I, s:b, s:s%}", "type", "part", "id",
                          (json_int_t)parcel->id, "kind", parcel->kind, "at", (json_int_t)at,
                          "last", last, "text", parcel->text.bytes + at, size));
    if (last) {
        free_parcel(self, parcel);
    }
}

static void deliver(struct member *self, int member, uint64_t id, int kind, struct buffer *text)
{
    if (kind == PARCEL_REQUEST) {
        calls_take_request(self, member, id, text);
    } else if (kind == PARCEL_REPLY) {
        calls_take_reply(self, member, id, text);
    } else if (kind == PARCEL_MERGE) {
        merge_take(self, member, id, text);
    }
}

void parcel_send(struct member *self, int member, uint64_t id, enum parcel_kind kind,
                 struct buffer *text)
{
    if (member == member_self(self)) {
        deliver(self, member, id, kind, text);
        buffer_close(text);
        return;
    }
    struct parcel *parcel = add_parcel(self, false, member, id, kind);
    parcel->text = *text;
    *text = (struct buffer){0};
    send_part(self, parcel);
}

void parcel_hear_receipt(struct member *self, int member, json_t *message)
{
    struct parcel *parcel = find_parcel(self, false, member, message);
    if (parcel != NULL) {
        send_part(self, parcel);
    }
}

void parcel_hear_part(struct member *self, int member, json_t *message)
{
    json_int_t id;
    json_int_t at;
    int kind;
    int last;
    const char *text;
    size_t size;
    if (json_unpack(message, "{s:I, s:i, s:I, s:b, s:s%}", "id", &id, "kind", &kind, "at", &at,
                    "last", &last, "text", &text, &size) < 0) {
        return;
    }
    struct parcel *parcel = find_parcel(self, true, member, message);
    parcel = parcel != NULL ? parcel : add_parcel(self, true, member, id, kind);
    if ((size_t)at != parcel->text.size || parcel->text.size > MAX_SIZE) {
        free_parcel(self, parcel);
        return;
    }
    buffer_put(&parcel->text, text, size);
    parcel->deadline_us = member_now_us(self) + STALL_MS * US_PER_MS;
    if (last) {
        deliver(self, member, id, kind, &parcel->text);
        free_parcel(self, parcel);
    } else {
        gossip_tell(self, member,
                    json_pack("{s:s, s:I, s:i}", "type", "receipt", "id", id, "kind", kind));
    }
}

bool parcel_is_under_way(const struct member *self, int member, uint64_t id)
{
    const struct parcel *parcel;
    DL_FOREACH (self->parcels, parcel) {
        if (parcel->member == member && parcel->id == id) {
            break;
        }
    }
    return parcel != NULL;
}

void parcel_drop_stalled(struct member *self, uint64_t now_us)
{
    for (struct parcel *parcel = self->parcels, *next; parcel != NULL; parcel = next) {
        next = parcel->next;
        if (now_us >= parcel->deadline_us) {
            free_parcel(self, parcel);
        }
    }
}

#include "api/traced.h"

#include <arpa/inet.h>
#include <errno.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "mad/print.h"

json_t *api_traced_to_json(const struct api_traced *traced)
{
    const struct mad_packet *packet = &traced->packet;
    uint8_t bytes[API_TRACED_MAX];
    size_t size = MIN(packet->size, packet->timed_out ? MAD_HEADER_SIZE : sizeof(bytes));
    memcpy(bytes, packet->bytes, size);
    mad_mask_keys(bytes, size);
    json_t *item =
        json_pack("{s:I, s:b, s:b, s:o, s:i, s:i, s:i, s:I, s:o}", "time_us",
                  (json_int_t)traced->time_us, "sent", traced->sent, "timed_out", packet->timed_out,
                  "guid", json_sprintf(GUID_FMT, traced->guid), "lid", packet->peer.lid, "qp",
                  (int)packet->peer.qp, "sl", packet->peer.sl, "size",
                  (json_int_t)traced->whole_size, "bytes", json_of_hex(bytes, size));
    if (packet->peer.has_grh) {
        json_object_set_new(item, "gid", json_string(text_of_gid(packet->peer.gid).text));
    }
    return item;
}

int api_traced_from_json(json_t *item, uint8_t bytes[API_TRACED_MAX], struct api_traced *traced)
{
    json_int_t time_us, whole_size;
    int sent, timed_out, lid, qp, sl;
    const char *guid, *hex;
    size_t n_digits;
    *traced = (struct api_traced){0};
    if (json_unpack(item, "{s:I, s:b, s:b, s:s, s:i, s:i, s:i, s:I, s:s%}", "time_us", &time_us,
                    "sent", &sent, "timed_out", &timed_out, "guid", &guid, "lid", &lid, "qp", &qp,
                    "sl", &sl, "size", &whole_size, "bytes", &hex, &n_digits) < 0 ||
        n_digits > 2 * API_TRACED_MAX || text_to_number(guid, UINT64_MAX, &traced->guid) < 0) {
        return -EPROTO;
    }
    for (size_t i = 0; i < n_digits / 2; i++) {
        bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    }
    traced->time_us = (uint64_t)time_us;
    traced->sent = sent;
    traced->whole_size = (size_t)whole_size;
    traced->packet = (struct mad_packet){.peer = {.lid = lid, .qp = qp, .sl = sl},
                                         .bytes = bytes,
                                         .size = n_digits / 2,
                                         .timed_out = timed_out};
    const char *gid = json_string_value(json_object_get(item, "gid"));
    traced->packet.peer.has_grh =
        gid != NULL && inet_pton(AF_INET6, gid, traced->packet.peer.gid) == 1;
    return 0;
}

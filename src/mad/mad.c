#include "mad/mad.h"

#include <errno.h>

MAD_DEFINE(header, MAD_HEADER, "MAD header", MAD_HEADER_SIZE);
MAD_DEFINE(class_port_info, MAD_CLASS_PORT_INFO, "ClassPortInfo", 72);

int mad_parse_header(const struct mad_packet *packet, struct mad_header *header)
{
    if (packet->size < MAD_HEADER_SIZE) {
        return -EBADMSG;
    }
    mad_header_decode(packet->bytes, header);
    return header->base_version == UMAD_BASE_VERSION ? 0 : -EBADMSG;
}

void mad_gid_make(uint64_t prefix, uint64_t guid, uint8_t gid[MAD_GID_SIZE])
{
    memset(gid, 0, MAD_GID_SIZE);
    mad_set_bits(gid, 0, 64, prefix);
    mad_set_bits(gid, 64, 64, guid);
}

uint64_t mad_gid_prefix(const uint8_t gid[MAD_GID_SIZE])
{
    return mad_get_bits(gid, 0, 64);
}

uint64_t mad_gid_guid(const uint8_t gid[MAD_GID_SIZE])
{
    return mad_get_bits(gid, 64, 64);
}

#include "transport/capture.h"

#include <errno.h>
#include <pcap/pcap.h>

#include "mad/print.h"
#include "mad/print_parts.h"

enum {
    ERF_SIZE = 16,
    ERF_EXTENSION_SIZE = 8,
    ERF_INFINIBAND = 21,
    ERF_MORE_HEADERS = 0x80,
    ERF_VARYING_LENGTH = 0x04,
    ERF_RECEIVE_ERROR = 0x10, /* We mark a timeout with it. */
    LRH_SIZE = 8,
    GRH_SIZE = 40,
    TRANSPORT_SIZE = 20, /* BTH and DETH. */
    ICRC_SIZE = 4,
    VCRC_SIZE = 2,
    NEXT_IS_BTH = 2,
    NEXT_IS_GRH = 3,
    GRH_VERSION = 6,
    GRH_NEXT_IS_BTH = 0x1B,
    UD_SEND_ONLY = 0x64,
    MANAGEMENT_VL = 15,
    SNAP_LENGTH = 65535,
};

#define ERF(N, B)                                     \
    B(time, 0, 8, "Timestamp", MAD_HEX)               \
    N(uint8_t, type, 64, 8, "Type", MAD_HEX)          \
    N(uint8_t, flags, 72, 8, "Flags", MAD_HEX)        \
    N(uint16_t, record_size, 80, 16, "RLen", MAD_DEC) \
    N(uint16_t, wire_size, 112, 16, "WLen", MAD_DEC)
MAD_DECLARE(erf, ERF);
MAD_DEFINE(erf, ERF, "ERF", ERF_SIZE);

/* IBA 5.2. */
#define LRH(N, B)                                 \
    N(uint8_t, vl, 0, 4, "VL", MAD_DEC)           \
    N(uint8_t, sl, 8, 4, "SL", MAD_DEC)           \
    N(uint8_t, next, 14, 2, "LNH", MAD_DEC)       \
    N(uint16_t, dlid, 16, 16, "DLID", MAD_DEC)    \
    N(uint16_t, words, 37, 11, "PktLen", MAD_DEC) \
    N(uint16_t, slid, 48, 16, "SLID", MAD_DEC)
MAD_DECLARE(lrh, LRH);
MAD_DEFINE(lrh, LRH, "LRH", LRH_SIZE);

#define GRH(N, B)                                         \
    N(uint8_t, version, 0, 4, "IPVer", MAD_DEC)           \
    N(uint8_t, traffic_class, 4, 8, "TClass", MAD_DEC)    \
    N(uint32_t, flow_label, 12, 20, "FlowLabel", MAD_HEX) \
    N(uint16_t, payload_size, 32, 16, "PayLen", MAD_DEC)  \
    N(uint8_t, next, 48, 8, "NxtHdr", MAD_HEX)            \
    N(uint8_t, hop_limit, 56, 8, "HopLmt", MAD_DEC)       \
    B(sgid, 8, 16, "SGID", MAD_GID)                       \
    B(dgid, 24, 16, "DGID", MAD_GID)
MAD_DECLARE(grh, GRH);
MAD_DEFINE(grh, GRH, "GRH", GRH_SIZE);

#define DATAGRAM(N, B)                                     \
    N(uint8_t, opcode, 0, 8, "OpCode", MAD_HEX)            \
    N(uint8_t, padding, 10, 2, "PadCnt", MAD_DEC)          \
    N(uint16_t, pkey, 16, 16, "P_Key", MAD_HEX)            \
    N(uint32_t, destination_qp, 40, 24, "DestQP", MAD_DEC) \
    N(uint32_t, qkey, 96, 32, "Q_Key", MAD_HEX)            \
    N(uint32_t, source_qp, 136, 24, "SrcQP", MAD_DEC)
MAD_DECLARE(datagram, DATAGRAM);
MAD_DEFINE(datagram, DATAGRAM, "BTH and DETH", TRANSPORT_SIZE);

struct capture {
    pcap_t *pcap;
    pcap_dumper_t *dumper; /* NULL when reading. */
    struct buffer frame;
};

int capture_create(FILE *file, struct capture **result, struct error *error)
{
    struct capture *capture = xcalloc(1, sizeof(*capture));
    capture->pcap = pcap_open_dead(DLT_ERF, SNAP_LENGTH);
    if (capture->pcap == NULL) {
        abort(); /* It needs nothing but memory. */
    }
    capture->dumper = pcap_dump_fopen(capture->pcap, file);
    if (capture->dumper == NULL || pcap_dump_flush(capture->dumper) < 0) {
        int rc = error_set(error, -EIO, "cannot write the capture: %s", strerror(errno));
        capture_free(capture);
        return rc;
    }
    *result = capture;
    return 0;
}

int capture_open(FILE *file, struct capture **result, struct error *error)
{
    char cause[PCAP_ERRBUF_SIZE];
    pcap_t *pcap = pcap_fopen_offline(file, cause);
    if (pcap == NULL) {
        fclose(file);
        return error_set(error, -EBADMSG, "the capture is damaged: %s", cause);
    }
    int link = pcap_datalink(pcap);
    if (link != DLT_ERF && link != DLT_INFINIBAND) {
        error_format(error, "the capture is of %s, not of InfiniBand",
                     pcap_datalink_val_to_description_or_dlt(link));
        pcap_close(pcap);
        return -EBADMSG;
    }
    *result = xmemdup(&(struct capture){.pcap = pcap}, sizeof(**result));
    return 0;
}

void capture_free(struct capture *capture)
{
    if (capture == NULL) {
        return;
    }
    if (capture->dumper != NULL) {
        pcap_dump_close(capture->dumper);
    }
    pcap_close(capture->pcap);
    buffer_close(&capture->frame);
    free(capture);
}

bool capture_has_magic(const uint8_t start[4])
{
    /* With microseconds, with nanoseconds, and pcapng. */
    static const uint32_t magics[] = {0xa1b2c3d4, 0xa1b23c4d, 0x0a0d0d0a};
    uint32_t found = (uint32_t)mad_get_bits(start, 0, 32);
    for (size_t i = 0; i < ARRAY_SIZE(magics); i++) {
        if (found == magics[i] || __builtin_bswap32(found) == magics[i]) {
            return true;
        }
    }
    return false;
}

static bool is_rmpp_message(const struct mad_parts *parts, size_t size)
{
    return parts->is_sa && size >= MAD_SA_HEADER_SIZE && parts->header.rmpp_segment <= 1 &&
           parts->header.rmpp_flags & UMAD_RMPP_FLAG_ACTIVE &&
           parts->header.rmpp_type <= MAD_RMPP_DATA;
}

/* Makes 'mad' what the kernel would put on the wire, but in one segment. Returns its size. */
static size_t make_wire_mad(const struct captured_packet *captured,
                            uint8_t mad[CAPTURE_MAX_MESSAGE], bool *is_smp)
{
    const struct mad_packet *packet = &captured->packet;
    size_t size = MIN(packet->size, packet->timed_out ? MAD_HEADER_SIZE : CAPTURE_MAX_MESSAGE);
    memset(mad, 0, CAPTURE_MAX_MESSAGE);
    memcpy(mad, packet->bytes, size);
    mad_mask_keys(mad, size);
    struct mad_parts parts;
    mad_find_parts(mad, size, &parts);
    *is_smp = parts.is_smp;
    if (is_rmpp_message(&parts, size) && !(parts.header.rmpp_flags & MAD_RMPP_LAST)) {
        parts.header.rmpp_version = UMAD_RMPP_VERSION;
        parts.header.rmpp_type = MAD_RMPP_DATA;
        parts.header.rmpp_flags |= MAD_RMPP_FIRST | MAD_RMPP_LAST;
        parts.header.rmpp_segment = 1;
        parts.header.rmpp_length = MAX(captured->whole_size, size) - MAD_RMPP_PAYLOAD_OFFSET;
        mad_sa_header_encode(&parts.header, mad);
    }
    return mad_find_flaw(packet, &parts) == NULL ? MAX(size, MAD_SIZE) : size;
}

static void put_grh(struct buffer *frame, const struct captured_packet *captured, size_t following)
{
    const struct mad_address *peer = &captured->packet.peer;
    struct mad_grh grh = {.version = GRH_VERSION,
                          .traffic_class = peer->traffic_class,
                          .flow_label = peer->flow_label,
                          .payload_size = following,
                          .next = GRH_NEXT_IS_BTH,
                          .hop_limit = peer->hop_limit};
    memcpy(captured->sent ? grh.dgid : grh.sgid, peer->gid, MAD_GID_SIZE);
    mad_grh_encode(&grh, buffer_extend(frame, GRH_SIZE));
}

static void put_frame(struct buffer *frame, const struct captured_packet *captured)
{
    const struct mad_address *peer = &captured->packet.peer;
    uint8_t mad[CAPTURE_MAX_MESSAGE];
    bool is_smp, sent = captured->sent;
    size_t size = make_wire_mad(captured, mad, &is_smp), padded = roundup(size, 4);
    size_t transported = TRANSPORT_SIZE + padded + ICRC_SIZE;
    uint16_t lid = peer->lid != 0 ? peer->lid : MAD_LID_PERMISSIVE;
    struct mad_lrh lrh = {.vl = is_smp ? MANAGEMENT_VL : 0,
                          .sl = peer->sl,
                          .next = peer->has_grh ? NEXT_IS_GRH : NEXT_IS_BTH,
                          .dlid = sent ? lid : 0,
                          .slid = sent ? 0 : lid,
                          .words = (LRH_SIZE + (peer->has_grh ? GRH_SIZE : 0) + transported) / 4};
    mad_lrh_encode(&lrh, buffer_extend(frame, LRH_SIZE));
    if (peer->has_grh) {
        put_grh(frame, captured, transported);
    }
    uint32_t own_qp = is_smp ? 0 : 1, peer_qp = is_smp ? 0 : MAX(peer->qp, 1);
    struct mad_datagram datagram = {.opcode = UD_SEND_ONLY,
                                    .padding = padded - size,
                                    .pkey = MAD_PKEY_FULL | MAD_PKEY_DEFAULT,
                                    .destination_qp = sent ? peer_qp : own_qp,
                                    .qkey = is_smp ? 0 : UMAD_QKEY,
                                    .source_qp = sent ? own_qp : peer_qp};
    mad_datagram_encode(&datagram, buffer_extend(frame, TRANSPORT_SIZE));
    buffer_put(frame, mad, padded);
    memset(buffer_extend(frame, ICRC_SIZE + VCRC_SIZE), 0, ICRC_SIZE + VCRC_SIZE);
}

int capture_write(struct capture *capture, const struct captured_packet *captured,
                  struct error *error)
{
    struct buffer *frame = &capture->frame;
    frame->size = 0;
    buffer_extend(frame, ERF_SIZE);
    put_frame(frame, captured);

    uint64_t seconds = captured->time_us / US_PER_S, micros = captured->time_us % US_PER_S;
    uint64_t fixed_point = htole64(seconds << 32 | (micros << 32) / US_PER_S);
    struct mad_erf erf = {.type = ERF_INFINIBAND,
                          .flags = ERF_VARYING_LENGTH |
                                   (captured->packet.timed_out ? ERF_RECEIVE_ERROR : 0),
                          .record_size = frame->size,
                          .wire_size = frame->size - ERF_SIZE};
    memcpy(erf.time, &fixed_point, sizeof(erf.time));
    mad_erf_encode(&erf, frame->bytes);

    struct pcap_pkthdr header = {
        .ts = {(time_t)seconds, (suseconds_t)micros}, .caplen = frame->size, .len = frame->size};
    pcap_dump((u_char *)capture->dumper, &header, frame->bytes);
    if (pcap_dump_flush(capture->dumper) < 0 || ferror(pcap_dump_file(capture->dumper))) {
        return error_set(error, -EIO, "cannot write the capture: %s", strerror(errno));
    }
    return 0;
}

static bool read_erf(struct reader *frame, struct mad_erf *erf)
{
    const uint8_t *header = reader_take(frame, ERF_SIZE);
    if (header == NULL) {
        return false;
    }
    mad_erf_decode(header, erf);
    for (bool more = erf->type & ERF_MORE_HEADERS; more;) {
        const uint8_t *extension = reader_take(frame, ERF_EXTENSION_SIZE);
        more = extension != NULL && extension[0] & ERF_MORE_HEADERS;
    }
    return (erf->type & ~ERF_MORE_HEADERS) == ERF_INFINIBAND;
}

static void read_grh(const uint8_t *wire, bool sent, struct mad_address *peer)
{
    struct mad_grh grh;
    mad_grh_decode(wire, &grh);
    peer->has_grh = true;
    peer->traffic_class = grh.traffic_class;
    peer->flow_label = grh.flow_label;
    peer->hop_limit = grh.hop_limit;
    memcpy(peer->gid, sent ? grh.dgid : grh.sgid, MAD_GID_SIZE);
}

/* Returns false if the frame holds no MAD. */
static bool read_frame(struct reader *frame, struct captured_packet *captured)
{
    struct mad_lrh lrh;
    const uint8_t *start = reader_take(frame, LRH_SIZE);
    if (start == NULL) {
        return false;
    }
    mad_lrh_decode(start, &lrh);
    const uint8_t *grh = lrh.next == NEXT_IS_GRH ? reader_take(frame, GRH_SIZE) : NULL;
    const uint8_t *transport = reader_take(frame, TRANSPORT_SIZE);
    if (lrh.next < NEXT_IS_BTH || transport == NULL) {
        return false;
    }
    struct mad_datagram datagram;
    mad_datagram_decode(transport, &datagram);
    size_t overhead = (size_t)(frame->next - start) + datagram.padding + ICRC_SIZE;
    if (datagram.opcode != UD_SEND_ONLY || MIN(datagram.source_qp, datagram.destination_qp) > 1 ||
        lrh.words * 4U < overhead) {
        return false;
    }
    bool sent = captured->sent = lrh.dlid != 0;
    captured->own_lid = sent ? lrh.slid : 0;
    captured->whole_size = lrh.words * 4U - overhead;
    captured->packet =
        (struct mad_packet){.peer = {.lid = sent ? lrh.dlid : lrh.slid,
                                     .qp = sent ? datagram.destination_qp : datagram.source_qp,
                                     .sl = lrh.sl},
                            .bytes = frame->next,
                            .size = MIN(captured->whole_size, frame->left)};
    if (grh != NULL) {
        read_grh(grh, sent, &captured->packet.peer);
    }
    struct mad_parts parts;
    mad_find_parts(captured->packet.bytes, captured->packet.size, &parts);
    if (is_rmpp_message(&parts, captured->packet.size)) {
        captured->whole_size = MAD_RMPP_PAYLOAD_OFFSET + (size_t)parts.header.rmpp_length;
    }
    return true;
}

int capture_read(struct capture *capture, struct captured_packet *captured, struct error *error)
{
    struct pcap_pkthdr *header;
    const u_char *bytes;
    int rc;
    while ((rc = pcap_next_ex(capture->pcap, &header, &bytes)) == 1) {
        struct reader frame = {.next = bytes, .left = header->caplen};
        struct mad_erf erf = {0};
        if ((pcap_datalink(capture->pcap) != DLT_ERF || read_erf(&frame, &erf)) &&
            read_frame(&frame, captured)) {
            captured->time_us =
                (uint64_t)header->ts.tv_sec * US_PER_S + (uint64_t)header->ts.tv_usec;
            captured->packet.timed_out = !captured->sent && erf.flags & ERF_RECEIVE_ERROR;
            return 1;
        }
    }
    if (rc == PCAP_ERROR_BREAK) {
        return 0;
    }
    return error_set(error, -EBADMSG, "the capture is damaged: %s", pcap_geterr(capture->pcap));
}

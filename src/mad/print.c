/* Works on a copy of the packet whose keys are masked, so nothing below can show one. */
#include "mad/print.h"

#include <infiniband/umad_str.h>
#include <inttypes.h>

#include "base/bits.h"
#include "base/log.h"
#include "mad/performance.h"
#include "mad/print_fields.h"
#include "mad/print_parts.h"

enum { DR_LIDS_OFFSET = 32, PATH_SIZE = 64, INITIAL_PATH = 128, RETURN_PATH = 192 };

/* Omni-Path puts both routes before the data, and has LIDs of 32 bits. */
enum { OPA_INITIAL_PATH = 40, OPA_RETURN_PATH = 104, OPA_DIRECTED_DATA = 176 };

enum { MAX_LINE_FIELDS = 4 };

/* The fields that best tell one packet of an attribute from the next. */
static const struct {
    const struct mad_layout *layout;
    const char *fields[MAX_LINE_FIELDS];
} highlights[] = {
    {&mad_node_description_layout, {"NodeString"}},
    {&mad_node_info_layout, {"NodeType", "PortGUID"}},
    {&mad_switch_info_layout, {"LinearFDBTop", "PortStateChange"}},
    {&mad_port_info_layout, {"LID", "MasterSMLID", "PortState", "ClientReregister"}},
    {&mad_sm_info_layout, {"GUID", "Priority", "SMState"}},
    {&mad_notice_layout, {"TrapNumber", "IssuerLID"}},
    {&mad_sa_notice_layout, {"TrapNumber"}},
    {&mad_node_record_layout, {"LID", "PortGUID"}},
    {&mad_path_record_layout, {"DGID", "SGID", "DLID", "SLID"}},
    {&mad_member_record_layout, {"MGID", "MLID", "JoinState"}},
    {&mad_service_record_layout, {"ServiceID", "ServiceName"}},
    {&mad_counters_layout, {"PortSelect"}},
    {&mad_extended_counters_layout, {"PortSelect"}},
    {&mad_speeds_counters_layout, {"PortSelect"}},
};

struct printer {
    struct buffer *out;
    const struct mad_packet *packet;
    uint8_t *bytes; /* Owned. */
    size_t size;
    struct mad_parts parts;
    bool has_header;
};

static void printer_init(struct printer *printer, struct buffer *out,
                         const struct mad_packet *packet)
{
    size_t size = packet->timed_out ? MIN(packet->size, MAD_HEADER_SIZE) : packet->size;
    *printer = (struct printer){.out = out,
                                .packet = packet,
                                .bytes = xmemdup(packet->bytes, size),
                                .size = size,
                                .has_header = size >= MAD_HEADER_SIZE};
    mad_mask_keys(printer->bytes, size);
    mad_find_parts(printer->bytes, size, &printer->parts);
}

static void put_class(const struct printer *printer)
{
    const char *name = umad_class_str(printer->parts.header.mgmt_class);
    if (name[0] != '<') {
        mad_put(printer->out, "%s", name);
    } else {
        mad_put(printer->out, "Class0x%02x", printer->parts.header.mgmt_class);
    }
}

static void put_method(const struct printer *printer)
{
    const struct mad_sa_header *header = &printer->parts.header;
    const char *name = umad_method_str(header->mgmt_class, header->method);
    if (name[0] != '<') {
        mad_put(printer->out, "%s", name);
    } else {
        mad_put(printer->out, "Method0x%02x", header->method);
    }
}

/* Omni-Path gives some IDs another meaning, so its attributes are not named. */
static const char *attribute_name(const struct mad_parts *parts)
{
    return parts->is_opa ? NULL
                         : mad_attribute_name(parts->header.mgmt_class, parts->header.attribute);
}

static void put_status_names(const struct printer *printer)
{
    uint16_t status = printer->parts.status;
    const char *names[] = {
        status & UMAD_STATUS_BUSY ? "Busy" : NULL,
        status & UMAD_STATUS_REDIRECT ? "Redirection required" : NULL,
        umad_common_mad_status_str(htobe16(status & UMAD_STATUS_INVALID_FIELD_MASK)),
        printer->parts.is_sa ? umad_sa_mad_status_str(htobe16(status)) : NULL,
    };
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        /* libibumad says this of a part that is zero, and of a reserved code. */
        if (names[i] != NULL && strcmp(names[i], "Success") != 0) {
            mad_put(printer->out, count++ == 0 ? " (%s" : ", %s", names[i]);
        }
    }
    mad_put(printer->out, "%s", count > 0 ? ")" : "");
}

static size_t path_offset(const struct mad_parts *parts, bool returning)
{
    if (parts->is_opa) {
        return returning ? OPA_RETURN_PATH : OPA_INITIAL_PATH;
    }
    return returning ? RETURN_PATH : INITIAL_PATH;
}

/* As smpquery takes it: the unused first entry, then the exit ports. */
static void put_path(const struct printer *printer, size_t offset)
{
    size_t count = MIN(printer->parts.header.hop_count + 1U, PATH_SIZE);
    for (size_t i = 0; i < count && offset + i < printer->size; i++) {
        mad_put(printer->out, i == 0 ? "%u" : ",%u", printer->bytes[offset + i]);
    }
    if (offset + count > printer->size) {
        mad_put(printer->out, ",...");
    }
}

static void put_title(const struct printer *printer)
{
    const struct mad_parts *parts = &printer->parts;
    mad_put(printer->out, "%s", parts->is_opa ? "Omni-Path " : "");
    if (printer->size < 4) {
        mad_put(printer->out, "MAD");
        return;
    }
    put_class(printer);
    put_method(printer);
    if (printer->size >= 18 && attribute_name(parts) != NULL) {
        mad_put(printer->out, "(%s)", attribute_name(parts));
    } else if (printer->size >= 18) {
        mad_put(printer->out, "(0x%04x)", parts->header.attribute);
    }
}

static void put_route(const struct printer *printer)
{
    uint16_t lid = printer->packet->peer.lid;
    if (lid != 0 && lid != MAD_LID_PERMISSIVE) {
        mad_put(printer->out, " lid %u", lid);
    }
    size_t offset = path_offset(&printer->parts, false);
    if (printer->parts.is_directed && offset < printer->size) {
        mad_put(printer->out, " path ");
        put_path(printer, offset);
    }
}

static bool is_request(const struct mad_parts *parts)
{
    return !(parts->header.method & UMAD_METHOD_RESP_MASK);
}

/* Whether field number 'index' of the payload says anything. */
static bool is_meant(const struct mad_parts *parts, size_t index)
{
    if (parts->is_smp) {
        return parts->header.method != UMAD_METHOD_GET;
    }
    return !is_request(parts) || parts->header.method == UMAD_METHOD_REPORT ||
           (index < 64 && parts->header.component_mask >> index & 1);
}

static bool is_highlight(const struct mad_layout *layout, const struct mad_field *field)
{
    for (size_t i = 0; i < ARRAY_SIZE(highlights); i++) {
        for (size_t j = 0; highlights[i].layout == layout && j < MAX_LINE_FIELDS; j++) {
            if (highlights[i].fields[j] != NULL &&
                strcmp(highlights[i].fields[j], field->name) == 0) {
                return true;
            }
        }
    }
    return false;
}

static void put_highlights(const struct printer *printer)
{
    const struct mad_parts *parts = &printer->parts;
    if (parts->is_table && parts->start == MAD_SA_HEADER_SIZE) {
        mad_put(printer->out, " records %zu", parts->n_records);
        return;
    }
    for (size_t i = 0; parts->n_records > 0 && i < parts->layout->n_fields; i++) {
        const struct mad_field *field = &parts->layout->fields[i];
        if (is_highlight(parts->layout, field) && is_meant(parts, i) &&
            mad_field_fits(field, mad_record_size(parts, 0))) {
            mad_put(printer->out, " %s=", field->name);
            mad_put_value(printer->out, field, printer->bytes + parts->start);
        }
    }
}

static void put_line(const struct printer *printer)
{
    const struct mad_parts *parts = &printer->parts;
    put_title(printer);
    if (printer->has_header && parts->header.modifier != 0) {
        mad_put(printer->out, " modifier 0x%" PRIx32, parts->header.modifier);
    }
    put_route(printer);
    if (printer->size >= 16) {
        /* The kernel rewrites the upper half, so only this one pairs a reply with its request. */
        mad_put(printer->out, " tid 0x%" PRIx32, (uint32_t)parts->header.tid);
    }
    if (printer->size >= 6 && parts->status != 0) {
        mad_put(printer->out, " status 0x%04x", parts->status);
        put_status_names(printer);
    } else {
        put_highlights(printer);
    }
    const char *flaw = mad_find_flaw(printer->packet, parts);
    if (flaw != NULL && !(parts->is_opa && printer->has_header)) {
        mad_put(printer->out, " [%s, %zu bytes]", flaw, printer->packet->size);
    }
    mad_put(printer->out, "%s", printer->packet->timed_out ? " [timed out]" : "");
}

void mad_print_line(struct buffer *out, const struct mad_packet *packet)
{
    struct printer printer;
    printer_init(&printer, out, packet);
    put_line(&printer);
    free(printer.bytes);
}

void mad_print_heading(struct buffer *out, bool sent, uint64_t guid,
                       const struct mad_packet *packet, size_t whole_size)
{
    mad_put(out, "%s", sent ? "sent " : packet->timed_out ? "lost " : "recv ");
    if (guid != 0) {
        mad_put(out, GUID_FMT " ", guid);
    }
    if (whole_size > packet->size && !packet->timed_out) {
        mad_put(out, "[first %zu of %zu bytes] ", packet->size, whole_size);
    }
}

static void put_peer(const struct printer *printer)
{
    const struct mad_address *peer = &printer->packet->peer;
    if (peer->lid == 0 || peer->lid == MAD_LID_PERMISSIVE) {
        return;
    }
    mad_put(printer->out, "  Peer: LID %u, QP %" PRIu32 ", SL %u", peer->lid, peer->qp, peer->sl);
    if (peer->has_grh) {
        mad_put(printer->out, ", GID ");
        mad_put_value(printer->out, &(struct mad_field){"GID", 0, MAD_GID_SIZE * 8, true, MAD_GID},
                      peer->gid);
    }
    mad_put(printer->out, "\n");
}

static void put_components(const struct printer *printer)
{
    const struct mad_layout *layout = printer->parts.layout;
    size_t count = 0;
    for (size_t i = 0; layout != NULL && i < MIN(layout->n_fields, 64); i++) {
        if (printer->parts.header.component_mask >> i & 1) {
            mad_put(printer->out, count++ == 0 ? " (%s" : ", %s", layout->fields[i].name);
        }
    }
    mad_put(printer->out, "%s", count > 0 ? ")" : "");
}

/* Adds what a header field's number stands for. */
static void put_header_meaning(const struct printer *printer, const char *name)
{
    const struct mad_parts *parts = &printer->parts;
    if (strcmp(name, "BaseVersion") == 0 && parts->is_opa) {
        mad_put(printer->out, " (Omni-Path)");
    } else if (strcmp(name, "MgmtClass") == 0 && parts->is_smp) {
        mad_put(printer->out, parts->is_directed ? " (directed route)" : " (LID route)");
    } else if (strcmp(name, "Status") == 0) {
        bool returning = parts->status != parts->header.status;
        mad_put(printer->out, "%s", returning ? " (returning)" : "");
        put_status_names(printer);
    } else if (strcmp(name, "ComponentMask") == 0) {
        put_components(printer);
    }
}

static bool applies(const struct mad_parts *parts, const struct mad_field *field)
{
    if (strncmp(field->name, "Hop", 3) == 0) {
        return parts->is_directed;
    }
    bool in_rmpp =
        field->first_bit >= MAD_HEADER_SIZE * 8 && field->first_bit < MAD_RMPP_PAYLOAD_OFFSET * 8;
    return !parts->is_sa || !in_rmpp || parts->header.rmpp_flags & UMAD_RMPP_FLAG_ACTIVE;
}

/* Prints the fields that are whole, and moves '*done' past them. */
static void put_header_fields(const struct printer *printer, const struct mad_field *fields,
                              size_t count, size_t *done)
{
    for (const struct mad_field *field = fields;
         field < fields + count && mad_field_fits(field, printer->size); field++) {
        *done = (field->first_bit + field->bits) / 8;
        if (applies(&printer->parts, field)) {
            mad_put_label(printer->out, field->name);
            mad_put_value(printer->out, field, printer->bytes);
            put_header_meaning(printer, field->name);
            mad_put(printer->out, "\n");
        }
    }
}

static void put_paths(const struct printer *printer)
{
    for (int returning = 0; returning <= 1; returning++) {
        size_t offset = path_offset(&printer->parts, returning);
        if (offset < printer->size) {
            mad_put_label(printer->out, returning ? "ReturnPath" : "InitialPath");
            put_path(printer, offset);
            mad_put(printer->out, "\n");
        }
    }
}

/* Returns the offset of the first byte that no field has shown. */
static size_t put_headers(const struct printer *printer)
{
    const struct mad_parts *parts = &printer->parts;
    const struct mad_layout *layout = parts->is_sa ? &mad_sa_header_layout : &mad_header_layout;
    size_t done = 0;
    mad_put(printer->out, "%s", printer->size > 0 ? "  Header\n" : "");
    put_header_fields(printer, layout->fields, layout->n_fields, &done);
    if (parts->class_key != NULL) {
        uint16_t bits = parts->is_opa ? 32 : 16;
        const struct mad_field fields[] = {
            {parts->class_key, MAD_CLASS_KEY_OFFSET * 8, 64, false, MAD_KEY},
            {"DrSLID", DR_LIDS_OFFSET * 8, bits, false, MAD_HEX},
            {"DrDLID", DR_LIDS_OFFSET * 8 + bits, bits, false, MAD_HEX},
        };
        put_header_fields(printer, fields, parts->is_directed ? ARRAY_SIZE(fields) : 1, &done);
    }
    if (parts->is_directed) {
        put_paths(printer);
    }
    return done;
}

/* Returns the number of bytes that whole fields have shown. */
static size_t put_fields(const struct printer *printer, const struct mad_layout *layout,
                         const uint8_t *record, size_t size)
{
    uint32_t block = printer->parts.is_smp ? printer->parts.header.modifier : 0;
    size_t done = 0;
    for (size_t i = 0; i < layout->n_fields; i++) {
        const struct mad_field *field = &layout->fields[i];
        if (!mad_field_fits(field, size)) {
            return done;
        }
        const struct mad_layout *details =
            strcmp(field->name, "DataDetails") == 0 ? mad_trap_layout(layout, record, size) : NULL;
        if (strcmp(field->name, "BlockNum") == 0) {
            block = (uint32_t)mad_get_bits(record, field->first_bit, field->bits);
        }
        for (size_t j = 0; details != NULL && j < details->n_fields; j++) {
            mad_put_field(printer->out, &details->fields[j], record + MAD_NOTICE_DETAILS_OFFSET, 0);
        }
        if (details == NULL) {
            mad_put_field(printer->out, field, record, block);
        }
        done = (field->first_bit + field->bits) / 8;
    }
    return done;
}

/* Returns the offset after the GIDs that follow a MultiPathRecord. */
static size_t put_multipath_gids(const struct printer *printer, size_t offset)
{
    struct mad_multipath_record record;
    mad_multipath_record_decode(printer->bytes + printer->parts.start, &record);
    for (unsigned i = 0;
         i < record.n_sgids + record.n_dgids && offset + MAD_GID_SIZE <= printer->parts.end; i++) {
        struct mad_field gid = {i < record.n_sgids ? "SGID" : "DGID", 0, MAD_GID_SIZE * 8, true,
                                MAD_GID};
        mad_put_field(printer->out, &gid, printer->bytes + offset, 0);
        offset += MAD_GID_SIZE;
    }
    return offset;
}

static void put_record(const struct printer *printer, size_t index)
{
    const struct mad_parts *parts = &printer->parts;
    size_t start = parts->start + index * parts->stride, size = mad_record_size(parts, index);
    mad_put(printer->out, "  %s", parts->layout->name);
    if (parts->is_table) {
        mad_put(printer->out, " %zu of %zu", index + 1, parts->n_records);
    }
    mad_put(printer->out, size < parts->layout->wire_size ? " (cut short)\n" : "\n");
    size_t done = start + put_fields(printer, parts->layout, printer->bytes + start, size);
    if (parts->layout == &mad_multipath_record_layout && !parts->is_table &&
        size == parts->stride) {
        done = put_multipath_gids(printer, done);
    }
    mad_put_dump(printer->out, "Rest", printer->bytes, done,
                 parts->is_table ? start + size : parts->end);
}

static void put_payload(const struct printer *printer)
{
    const struct mad_parts *parts = &printer->parts;
    size_t start = parts->is_opa && parts->is_directed ? OPA_DIRECTED_DATA : parts->start;
    if (start >= parts->end) {
        return;
    }
    if (parts->layout == NULL) {
        mad_put_dump(printer->out, "Payload", printer->bytes, start, parts->end);
        return;
    }
    bool is_blank = bits_used(printer->bytes + start, parts->end - start) == 0;
    bool is_void = parts->header.method == UMAD_METHOD_GET || parts->status != 0 ||
                   parts->header.method == UMAD_SA_METHOD_GET_TABLE;
    for (size_t i = 0; i < parts->n_records && !(is_blank && is_void); i++) {
        put_record(printer, i);
    }
}

void mad_print_full(struct buffer *out, const struct mad_packet *packet)
{
    struct printer printer;
    printer_init(&printer, out, packet);
    put_line(&printer);
    mad_put(out, "\n");
    put_peer(&printer);
    size_t done = put_headers(&printer);
    mad_put_dump(out, "Rest of the header", printer.bytes, done, printer.parts.start);
    put_payload(&printer);
    free(printer.bytes);
}

#include "mad/filter.h"

#include <errno.h>
#include <strings.h>

#include "base/text.h"
#include "mad/print_parts.h"

/* Returns our own spelling of an attribute's name, or NULL. */
static const char *find_attribute(const char *wanted)
{
    static const uint8_t classes[] = {UMAD_CLASS_SUBN_LID_ROUTED, UMAD_CLASS_SUBN_ADM,
                                      UMAD_CLASS_PERF_MGMT, UMAD_CLASS_CM};
    static const uint16_t ranges[] = {0, UMAD_SM_ATTR_VENDOR_MASK};
    for (size_t i = 0; i < ARRAY_SIZE(classes) * ARRAY_SIZE(ranges); i++) {
        for (unsigned low = 0; low <= UINT8_MAX; low++) {
            const char *name = mad_attribute_name(classes[i / ARRAY_SIZE(ranges)],
                                                  ranges[i % ARRAY_SIZE(ranges)] | low);
            if (name != NULL && strcasecmp(name, wanted) == 0) {
                return name;
            }
        }
    }
    return NULL;
}

int mad_filter_set(struct mad_filter *filter, const char *condition, const char *value,
                   struct error *error)
{
    uint64_t number = 0;
    bool is_number = text_to_number(value, UINT64_MAX, &number) == 0 && number != 0;
    if (strcmp(condition, "attribute") == 0) {
        filter->attribute_name = find_attribute(value);
        filter->attribute = is_number && number <= UINT16_MAX ? (uint16_t)number : 0;
        if (filter->attribute_name == NULL && filter->attribute == 0) {
            return error_set(error, -EINVAL,
                             "\"%.64s\" is no attribute: give a name such as PortInfo or "
                             "PathRecord, or an ID such as 0x15",
                             value);
        }
    } else if (strcmp(condition, "guid") == 0) {
        /* Without its 0x, a GUID that happens to have no letters would pass as decimal. */
        if (!is_number || strncasecmp(value, "0x", 2) != 0) {
            return error_set(error, -EINVAL,
                             "\"%.64s\" is no GUID: give 0x and up to 16 hex digits", value);
        }
        filter->guid = number;
    } else if (strcmp(condition, "lid") == 0) {
        if (!is_number || number >= MAD_LID_PERMISSIVE) {
            return error_set(error, -EINVAL, "\"%.64s\" is no LID: give a number from 1 to 65534",
                             value);
        }
        filter->lid = (uint16_t)number;
    } else {
        return error_set(error, -EINVAL, "a trace has no condition \"%.64s\"", condition);
    }
    return 0;
}

static bool has_lid(const struct mad_device *device, uint64_t lid)
{
    return device->lid != 0 && lid >> device->lmc == (uint64_t)device->lid >> device->lmc;
}

static bool has_guid(const struct mad_device *device, uint64_t guid)
{
    return guid != 0 && (guid == device->node_guid || guid == device->port_guid);
}

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

static bool field_names(const struct mad_field *field, const uint8_t *bytes,
                        const struct mad_device *wanted)
{
    if (field->style == MAD_GID) {
        return has_guid(wanted, mad_gid_guid(bytes + field->first_bit / 8));
    }
    if (field->is_bytes) {
        return false;
    }
    uint64_t value = mad_get_bits(bytes, field->first_bit, field->bits);
    if (field->bits == 64) {
        return has_guid(wanted, value) && strstr(field->name, "GUID") != NULL;
    }
    /* Every port names its master, which says nothing about whose packet this is. */
    return has_lid(wanted, value) && ends_with(field->name, "LID") &&
           strcmp(field->name, "MasterSMLID") != 0;
}

static bool fields_name(const struct mad_layout *layout, const uint8_t *bytes, size_t size,
                        const struct mad_device *wanted)
{
    for (size_t i = 0; i < layout->n_fields && mad_field_fits(&layout->fields[i], size); i++) {
        if (field_names(&layout->fields[i], bytes, wanted)) {
            return true;
        }
    }
    return false;
}

static bool payload_names(const struct mad_packet *packet, const struct mad_parts *parts,
                          const struct mad_device *wanted)
{
    for (size_t i = 0; i < parts->n_records && !packet->timed_out; i++) {
        const uint8_t *record = packet->bytes + parts->start + i * parts->stride;
        size_t size = mad_record_size(parts, i);
        const struct mad_layout *details = mad_trap_layout(parts->layout, record, size);
        if (fields_name(parts->layout, record, size, wanted) ||
            (details != NULL && fields_name(details, record + MAD_NOTICE_DETAILS_OFFSET,
                                            size - MAD_NOTICE_DETAILS_OFFSET, wanted))) {
            return true;
        }
    }
    return false;
}

static bool concerns(const struct mad_packet *packet, const struct mad_parts *parts,
                     const struct mad_device *device, const struct mad_device *wanted)
{
    if (device != NULL &&
        (has_guid(wanted, device->node_guid) || has_guid(wanted, device->port_guid) ||
         has_lid(wanted, device->lid) || (wanted->lid != 0 && has_lid(device, wanted->lid)))) {
        return true;
    }
    const struct mad_address *peer = &packet->peer;
    return has_lid(wanted, peer->lid) ||
           (peer->has_grh && has_guid(wanted, mad_gid_guid(peer->gid))) ||
           payload_names(packet, parts, wanted);
}

static bool has_attribute(const struct mad_filter *filter, const struct mad_parts *parts)
{
    if (filter->attribute_name == NULL) {
        return filter->attribute == 0 || filter->attribute == parts->header.attribute;
    }
    const char *name = mad_attribute_name(parts->header.mgmt_class, parts->header.attribute);
    return !parts->is_opa && name != NULL && strcmp(name, filter->attribute_name) == 0;
}

bool mad_filter_passes(const struct mad_filter *filter, const struct mad_packet *packet,
                       const struct mad_device *device)
{
    struct mad_parts parts;
    mad_find_parts(packet->bytes, packet->size, &parts);
    bool is_error = packet->timed_out || parts.status != 0 || mad_find_flaw(packet, &parts) != NULL;
    if ((filter->errors_only && !is_error) || !has_attribute(filter, &parts)) {
        return false;
    }
    if (filter->lid != 0 &&
        !concerns(packet, &parts, device, &(struct mad_device){.lid = filter->lid})) {
        return false;
    }
    /* A node's other ports share its GUID, so of the named port only the addresses count. */
    struct mad_device wanted = filter->named;
    wanted.node_guid = filter->guid;
    return filter->guid == 0 || concerns(packet, &parts, device, &wanted);
}

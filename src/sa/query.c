#include "sa/query.h"

#include <assert.h>
#include <stdlib.h>

#include "base/text.h"
#include "fabric/tenants.h"
#include "sa/limits.h"

enum { LID_FIELD = 0, WORD_SIZE = 8, RMPP_TYPE_DATA = 1 };

uint64_t sa_field(const struct sa_query *query, unsigned field)
{
    const struct mad_field *at = &query->type->layout->fields[field];
    return mad_get_bits(query->data, at->first_bit, at->bits);
}

const uint8_t *sa_field_bytes(const struct sa_query *query, unsigned field)
{
    return query->data + query->type->layout->fields[field].first_bit / 8;
}

static bool field_equal(const struct mad_field *field, const uint8_t *a, const uint8_t *b)
{
    size_t first = field->first_bit / 8;
    if (field->style == MAD_TEXT) {
        return strncmp((const char *)a + first, (const char *)b + first, field->bits / 8) == 0;
    }
    if (field->is_bytes) {
        return bytes_equal(a + first, b + first, field->bits / 8);
    }
    return mad_get_bits(a, field->first_bit, field->bits) ==
           mad_get_bits(b, field->first_bit, field->bits);
}

const struct mad_field *sa_mismatch(const struct sa_query *query, uint64_t mask,
                                    const uint8_t *record)
{
    const struct mad_layout *layout = query->type->layout;
    for (; mask != 0 && (size_t)__builtin_ctzll(mask) < layout->n_fields; mask &= mask - 1) {
        const struct mad_field *field = &layout->fields[__builtin_ctzll(mask)];
        /* Matching on a key would let anyone test guesses at it. */
        bool is_hidden = field->style == MAD_KEY && query->trust != SA_TRUSTED;
        if (field->style != MAD_RESERVED && !is_hidden &&
            !field_equal(field, query->data, record)) {
            return field;
        }
    }
    return NULL;
}

static const struct sa_record_type *reply_type(const struct sa_query *query)
{
    assert(query->type != NULL);
    return query->type->reply != NULL ? query->type->reply : query->type;
}

static size_t stride_of(const struct sa_query *query)
{
    return roundup(reply_type(query)->layout->wire_size, WORD_SIZE);
}

static bool wants_table(const struct sa_query *query)
{
    return query->header.method == UMAD_SA_METHOD_GET_TABLE ||
           query->header.method == UMAD_SA_METHOD_GET_MULTI;
}

void sa_add(struct sa_query *query, const uint8_t *record)
{
    const struct mad_layout *layout = reply_type(query)->layout;
    size_t stride = stride_of(query);
    if (query->count >= (wants_table(query) ? SA_MAX_REPLY_BYTES / stride : 1)) {
        query->is_full = true;
        return;
    }
    size_t header = query->count++ == 0 ? MAD_SA_HEADER_SIZE : 0;
    uint8_t *added = buffer_extend(query->reply, header + stride) + header;
    memcpy(added, record, layout->wire_size);
    memset(added + layout->wire_size, 0, stride - layout->wire_size);
    for (size_t i = 0; i < layout->n_fields && query->trust != SA_TRUSTED; i++) {
        if (layout->fields[i].style == MAD_KEY) {
            memset(added + layout->fields[i].first_bit / 8, 0, layout->fields[i].bits / 8);
        }
    }
}

void sa_offer(struct sa_query *query, const uint8_t *record)
{
    query->examined++;
    if (sa_mismatch(query, query->mask, record) == NULL) {
        sa_add(query, record);
    }
}

void sa_explain(struct sa_query *query, const char *format, ...)
{
    TEXT_FORMAT(query->reason, format);
}

static enum sa_status status_of_search(struct sa_query *query)
{
    if (!wants_table(query)) {
        return query->is_full ? SA_TOO_MANY : query->count == 0 ? SA_NO_RECORDS : SA_OK;
    }
    return query->is_full ? sa_refuse(query, SA_NO_RESOURCES, "the table is larger than %d MB",
                                      SA_MAX_REPLY_BYTES >> 20)
                          : SA_OK;
}

void sa_finish(struct sa_query *query, enum sa_status status)
{
    const struct mad_sa_header *request = &query->header;
    unsigned method = request->method == UMAD_METHOD_SET ? UMAD_METHOD_GET : request->method;
    struct mad_sa_header header = {
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = request->mgmt_class,
        .class_version = request->class_version,
        .method = method | UMAD_METHOD_RESP_MASK,
        .status = status == SA_OK ? status_of_search(query) : status,
        .tid = request->tid,
        .attribute = query->type != NULL ? reply_type(query)->attribute : request->attribute,
        .modifier = request->modifier,
        .component_mask = request->component_mask,
    };
    if (header.status != SA_OK || query->count == 0) {
        buffer_close(query->reply);
        buffer_extend(query->reply, MAD_SA_HEADER_SIZE);
    } else {
        header.record_words = stride_of(query) / WORD_SIZE;
    }
    if (header.status != SA_OK) {
        buffer_put(query->reply, query->data, MAD_SA_DATA_SIZE);
    } else if (wants_table(query)) {
        header.rmpp_version = UMAD_RMPP_VERSION;
        header.rmpp_type = RMPP_TYPE_DATA;
        header.rmpp_flags = UMAD_RMPP_FLAG_ACTIVE;
    }
    mad_sa_header_encode(&header, query->reply->bytes);
}

bool sa_sees_port(const struct sa_query *query, const struct fabric_port *port)
{
    return query->trust == SA_TRUSTED || port == query->requester ||
           fabric_next_path_key(query->fabric, query->requester, port, 0) != 0;
}

bool sa_is_member(const struct fabric *fabric, const struct fabric_port *port, uint16_t pkey)
{
    return fabric_key_in(fabric_port_keys(fabric, port), pkey) != 0;
}

bool sa_sees_partition(const struct sa_query *query, uint16_t pkey)
{
    return query->trust == SA_TRUSTED || sa_is_member(query->fabric, query->requester, pkey);
}

uint16_t sa_tenant(const struct sa_query *query)
{
    return query->trust != SA_TRUSTED ? tenants_key_of(query->fabric, query->requester->guid) : 0;
}

bool sa_sees_registrar(const struct sa_query *query, uint64_t guid)
{
    if (guid == 0 || sa_tenant(query) == 0) {
        return true;
    }
    const struct fabric_port *port = sa_port_of_guid(query->fabric, guid).port;
    return port != NULL && sa_sees_port(query, port);
}

bool sa_may_act_for(const struct sa_query *query, const struct fabric_port *port)
{
    return port != NULL &&
           (sa_tenant(query) != 0 ? port == query->requester : sa_sees_port(query, port));
}

static struct sa_port port_at(const struct fabric *fabric, const struct fabric_address *address)
{
    const struct fabric_port *port = fabric_port_at(fabric, address);
    if (port == NULL || address->absent_since_s != 0) {
        return (struct sa_port){0};
    }
    return (struct sa_port){port, address, address->guid};
}

struct sa_port sa_port_of_lid(const struct fabric *fabric, unsigned lid)
{
    return port_at(fabric, fabric_address_of_lid(fabric, lid));
}

struct sa_port sa_port_of_guid(const struct fabric *fabric, uint64_t guid)
{
    struct sa_port end = port_at(fabric, fabric_address_of_guid(fabric, guid));
    end.guid = guid;
    return end;
}

struct sa_port sa_port_behind(const struct fabric *fabric, const struct fabric_port *port)
{
    const struct fabric_node *node = fabric_node_of(port);
    return sa_port_of_guid(fabric, (fabric_is_switch(node) ? &node->ports[0] : port)->guid);
}

uint64_t sa_prefix(const struct fabric *fabric)
{
    const struct fabric_subnet *settings = fabric_subnet(fabric);
    return settings != NULL ? settings->prefix : MAD_DEFAULT_PREFIX;
}

bool sa_is_local(const struct fabric *fabric, const uint8_t gid[MAD_GID_SIZE])
{
    return mad_gid_prefix(gid) == MAD_DEFAULT_PREFIX || mad_gid_prefix(gid) == sa_prefix(fabric);
}

static int by_lid(const void *a, const void *b)
{
    return ((const struct sa_port *)a)->address->lid - ((const struct sa_port *)b)->address->lid;
}

struct sa_port *sa_visible_ports(const struct sa_query *query, size_t *count)
{
    struct sa_port *ends = xcalloc(table_count(query->fabric->addresses) + 1, sizeof(*ends));
    *count = 0;
    TABLE_FOREACH (struct fabric_address, address, query->fabric->addresses) {
        struct sa_port end = port_at(query->fabric, address);
        if (end.port != NULL && sa_sees_port(query, end.port)) {
            ends[(*count)++] = end;
        }
    }
    qsort(ends, *count, sizeof(*ends), by_lid);
    return ends;
}

bool sa_names_lid(const struct sa_query *query)
{
    return sa_has(query, LID_FIELD);
}

void sa_each_port(struct sa_query *query, sa_visit_fn *visit, const void *ctx)
{
    if (sa_names_lid(query)) {
        struct sa_port end = sa_port_of_lid(query->fabric, sa_field(query, LID_FIELD));
        query->mask &= ~SA_BIT(LID_FIELD);
        if (end.port != NULL && sa_sees_port(query, end.port)) {
            visit(query, &end, ctx);
        }
        return;
    }
    size_t count;
    struct sa_port *ends = sa_visible_ports(query, &count);
    query->examined += count;
    for (size_t i = 0; i < count && !query->is_full; i++) {
        visit(query, &ends[i], ctx);
    }
    free(ends);
}

static void visit_ports(struct sa_query *query, const struct sa_port *end, const void *ctx)
{
    sa_visit_fn *visit = *(sa_visit_fn *const *)ctx;
    const struct fabric_node *node = fabric_node_of(end->port);
    visit(query, end, NULL);
    for (unsigned i = 1; fabric_is_switch(node) && i <= node->n_ports; i++) {
        if (node->ports[i].info.state != 0 && sa_sees_port(query, &node->ports[i])) {
            visit(query, &(struct sa_port){&node->ports[i], end->address, end->guid}, NULL);
        }
    }
}

void sa_each_physical_port(struct sa_query *query, sa_visit_fn *visit)
{
    sa_each_port(query, visit_ports, &visit);
}

bool sa_always(const struct sa_query *query)
{
    (void)query;
    return true;
}

/*
 * One request while it is being answered, and what every record type shares: who may see what, the
 * matcher for component masks, and the reply. A query reads only its own 'fabric', so it can be
 * answered on any thread.
 */
#ifndef QSM_SA_QUERY_H
#define QSM_SA_QUERY_H

#include "base/buffer.h"
#include "base/util.h"
#include "fabric/path.h"
#include "fabric/registry.h"
#include "mad/sa.h"
#include "sa/sa.h"

/* A field of a record's layout, as a bit of the component mask. */
#define SA_BIT(field) (UINT64_C(1) << (field))

enum sa_status {
    SA_TOO_SLOW = -1, /* For the loop. It is never sent. */
    SA_OK = 0,
    SA_BAD_VERSION = UMAD_STATUS_BAD_VERSION,
    SA_BAD_METHOD = UMAD_STATUS_METHOD_NOT_SUPPORTED,
    SA_BAD_ATTRIBUTE = UMAD_STATUS_ATTR_NOT_SUPPORTED,
    SA_NO_RESOURCES = UMAD_SA_STATUS_NO_RESOURCES << 8,
    SA_INVALID = UMAD_SA_STATUS_REQ_INVALID << 8,
    SA_NO_RECORDS = UMAD_SA_STATUS_NO_RECORDS << 8,
    SA_TOO_MANY = UMAD_SA_STATUS_TOO_MANY_RECORDS << 8,
    SA_INVALID_GID = UMAD_SA_STATUS_INVALID_GID << 8,
    SA_INSUFFICIENT = UMAD_SA_STATUS_INSUF_COMPS << 8,
    SA_DENIED = UMAD_SA_STATUS_REQ_DENIED << 8,
};

enum sa_trust {
    SA_UNTRUSTED,
    SA_READER,  /* May also read P_Key tables, the members of groups and subscribers' QPs. */
    SA_TRUSTED, /* Sees every partition and every key, and may act for any port. */
};

struct sa_query;
struct sa_ledger;

/* A hook that is NULL stands for a method that the type does not have. */
struct sa_record_type {
    uint16_t attribute;
    const struct mad_layout *layout;
    const struct sa_record_type *reply; /* If it answers a GetMulti, with records of this type. */
    /* Whether 'find' will take so little time that it can run on the loop, or else will give up
     * with SA_TOO_SLOW. NULL means never. */
    bool (*is_quick)(const struct sa_query *query);
    enum sa_status (*find)(struct sa_query *query);
    /* These change nothing unless they return SA_OK. The query's fabric is the ledger's draft. */
    enum sa_status (*set)(struct sa_query *query, struct sa_ledger *ledger);
    enum sa_status (*remove)(struct sa_query *query, struct sa_ledger *ledger);
};

struct sa_query {
    const struct sa_io *io; /* Its hooks are for quick queries only. */
    const struct fabric *fabric;
    struct fabric_tracer *tracer;
    const struct sa_record_type *type;
    struct mad_sa_header header;
    const struct mad_address *peer;
    const struct fabric_port *requester;
    enum sa_trust trust;

    const uint8_t *data; /* After the header; padded to at least MAD_SA_DATA_SIZE. */
    size_t size;
    /* What the matcher compares. A type clears the bits that it has dealt with itself. */
    uint64_t mask;

    bool is_on_loop;
    size_t examined; /* Records and paths, whether they matched or not. */

    struct buffer *reply;
    size_t count;
    bool is_full; /* A record was turned away, and there is no point in looking further. */
    char reason[200];
};

static inline bool sa_has(const struct sa_query *query, unsigned field)
{
    return query->header.component_mask >> field & 1;
}

/* The number, or the bytes, in a field of the request. */
uint64_t sa_field(const struct sa_query *query, unsigned field);
const uint8_t *sa_field_bytes(const struct sa_query *query, unsigned field);

/* The first field of 'mask' in which 'record' differs from the request, or NULL. */
const struct mad_field *sa_mismatch(const struct sa_query *query, uint64_t mask,
                                    const uint8_t *record);

/* Adds a record to the reply, without its keys unless the requester is trusted. */
void sa_add(struct sa_query *query, const uint8_t *record);
/* The same, if it matches. */
void sa_offer(struct sa_query *query, const uint8_t *record);

/* Encodes a struct mad_ID and passes it to one of the two. */
#define SA_EMIT(emit, query, id, host)   \
    do {                                 \
        uint8_t wire_[MAD_SA_DATA_SIZE]; \
        mad_##id##_encode(host, wire_);  \
        emit(query, wire_);              \
    } while (0)

/* Says why, for the log, and evaluates to 'status'. */
#define sa_refuse(query, status, ...) (sa_explain(query, __VA_ARGS__), (status))
void sa_explain(struct sa_query *query, const char *format, ...) PRINTF_LIKE(2, 3);

/* Completes 'reply' as a whole message. */
void sa_finish(struct sa_query *query, enum sa_status status);

/* Whether the requester may know of a port, or of what belongs to a partition. */
bool sa_sees_port(const struct sa_query *query, const struct fabric_port *port);
bool sa_sees_partition(const struct sa_query *query, uint16_t pkey);

/* The key of the requester's tenant, or zero if it has none or is trusted. Tenants meet in the
 * default partition, so such a requester is shown less of that, and acts only for itself. */
uint16_t sa_tenant(const struct sa_query *query);
/* Whether the requester may know of what the port with that GUID has registered. */
bool sa_sees_registrar(const struct sa_query *query, uint64_t guid);
bool sa_may_act_for(const struct sa_query *query, const struct fabric_port *port);

bool sa_is_member(const struct fabric *fabric, const struct fabric_port *port, uint16_t pkey);

/* An end port that is in the fabric. */
struct sa_port {
    const struct fabric_port *port; /* NULL if there is none. */
    const struct fabric_address *address;
    uint64_t guid; /* What it was called: its own GUID, or an alias. */
};

struct sa_port sa_port_of_lid(const struct fabric *fabric, unsigned lid);
struct sa_port sa_port_of_guid(const struct fabric *fabric, uint64_t guid);
/* The end port whose LID holds for 'port': on a switch, port 0. */
struct sa_port sa_port_behind(const struct fabric *fabric, const struct fabric_port *port);

uint64_t sa_prefix(const struct fabric *fabric);
/* Whether a GID has the subnet's prefix, or the link-local one. */
bool sa_is_local(const struct fabric *fabric, const uint8_t gid[MAD_GID_SIZE]);

static inline bool sa_is_multicast(const uint8_t gid[MAD_GID_SIZE])
{
    return gid[0] == 0xFF;
}

/* The end ports that the requester sees, by rising LID. The caller frees the array. */
struct sa_port *sa_visible_ports(const struct sa_query *query, size_t *count);

/*
 * For records whose first field is a LID. Visits the port that the request names by any of its
 * LIDs, or else every one that the requester sees.
 */
typedef void sa_visit_fn(struct sa_query *query, const struct sa_port *end, const void *ctx);
void sa_each_port(struct sa_query *query, sa_visit_fn *visit, const void *ctx);
/* The same, but a switch is visited once for each of its ports that the requester sees. */
void sa_each_physical_port(struct sa_query *query, sa_visit_fn *visit);

/* The usual answers to 'is_quick'. */
bool sa_names_lid(const struct sa_query *query);
bool sa_always(const struct sa_query *query);

#endif

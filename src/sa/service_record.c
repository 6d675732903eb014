/* ServiceRecord: what hosts offer, by ServiceID, GID and P_Key (IBA 15.2.5.14). */
#include "base/log.h"
#include "base/text.h"
#include "sa/ledger.h"
#include "sa/limits.h"
#include "sa/types.h"

enum { ID, GID, PKEY, LEASE = 4, KEY, NAME, FIRST_DATA };

static void encode(const struct fabric_service *service, uint8_t *wire)
{
    struct mad_service_record record = {
        .id = service->service_id, .pkey = service->pkey, .lease_s = service->lease_s};
    memcpy(record.gid, service->gid, sizeof(record.gid));
    memcpy(record.key, service->key, sizeof(record.key));
    memcpy(record.name, service->name, sizeof(record.name));
    mad_service_record_encode(&record, wire);
    memcpy(wire + mad_service_record_layout.fields[FIRST_DATA].first_bit / 8, service->data,
           sizeof(service->data));
}

static void confirm(struct sa_query *query, const struct fabric_service *service)
{
    uint8_t wire[MAD_SA_DATA_SIZE];
    encode(service, wire);
    sa_add(query, wire);
}

/* Takes the same time wherever the two differ. */
static bool has_key(const struct fabric_service *service, const uint8_t *key)
{
    unsigned difference = 0;
    for (size_t i = 0; i < sizeof(service->key); i++) {
        difference |= service->key[i] ^ key[i];
    }
    return difference == 0;
}

static bool is_visible(const struct sa_query *query, const struct fabric_service *service)
{
    const struct fabric_port *port = sa_port_of_guid(query->fabric, service->port_guid).port;
    return sa_sees_partition(query, service->pkey) &&
           sa_sees_registrar(query, service->registrar) &&
           (service->port_guid == 0 || (port != NULL && sa_sees_port(query, port)));
}

static enum sa_status find(struct sa_query *query)
{
    TABLE_FOREACH (struct fabric_service, service, query->fabric->services) {
        /* Anyone who knows a service's key may look it up by that. */
        if (is_visible(query, service) &&
            (!sa_has(query, KEY) || has_key(service, sa_field_bytes(query, KEY)))) {
            uint8_t wire[MAD_SA_DATA_SIZE];
            encode(service, wire);
            sa_offer(query, wire);
        }
    }
    return SA_OK;
}

/* Fills in 'service', which comes zeroed. */
static enum sa_status read_service(struct sa_query *query, struct fabric_service *service)
{
    /* OpenSM ignores the mask of a Delete, and its clients count on that. */
    bool has_all = query->header.method == UMAD_SA_METHOD_DELETE;
    if (!has_all && (!sa_has(query, ID) || !sa_has(query, GID))) {
        return sa_refuse(query, SA_INVALID, "it lacks the ServiceID or the ServiceGID");
    }
    bool has_pkey = (has_all || sa_has(query, PKEY)) && sa_field(query, PKEY) & MAD_PKEY_DEFAULT;
    service->service_id = sa_field(query, ID);
    service->pkey = has_pkey ? sa_field(query, PKEY) : MAD_PKEY_FULL | MAD_PKEY_DEFAULT;
    service->lease_s = sa_has(query, LEASE) ? sa_field(query, LEASE) : FABRIC_LEASE_FOREVER;
    service->registrar = query->requester->guid;
    memcpy(service->gid, sa_field_bytes(query, GID), sizeof(service->gid));
    memcpy(service->name, sa_field_bytes(query, NAME), sizeof(service->name));
    memcpy(service->data, sa_field_bytes(query, FIRST_DATA), sizeof(service->data));
    if (sa_has(query, KEY)) {
        memcpy(service->key, sa_field_bytes(query, KEY), sizeof(service->key));
    }
    service->id = fabric_service_id(service);
    if (!sa_sees_partition(query, service->pkey)) {
        return sa_refuse(query, SA_INVALID, "it is not in partition 0x%04x", service->pkey);
    }
    if (sa_is_multicast(service->gid)) {
        return SA_OK;
    }
    const struct fabric_port *port =
        sa_port_of_guid(query->fabric, mad_gid_guid(service->gid)).port;
    if (!sa_may_act_for(query, port) || !sa_is_member(query->fabric, port, service->pkey)) {
        return sa_refuse(query, SA_INVALID, "%s is no port that it shares partition 0x%04x with",
                         text_of_gid(service->gid).text, service->pkey);
    }
    service->port_guid = port->guid;
    return SA_OK;
}

/* Whether the requester may put 'service' in the place of 'old'. */
static enum sa_status check_rights(struct sa_query *query, const struct fabric_service *old,
                                   const struct fabric_service *service)
{
    if (old->service_id != service->service_id || old->pkey != service->pkey ||
        !bytes_equal(old->gid, service->gid, sizeof(old->gid))) {
        return sa_refuse(query, SA_NO_RESOURCES, "the service hashes like another one");
    }
    /* Nobody can lock a port out of its own GID by registering there first. */
    bool evicts_proxy =
        old->port_guid == query->requester->guid && old->registrar != old->port_guid;
    if (query->trust == SA_TRUSTED || evicts_proxy) {
        return SA_OK;
    }
    if (old->registrar != query->requester->guid) {
        return sa_refuse(query, SA_DENIED, "port " GUID_FMT " registered service " GUID_FMT,
                         old->registrar, old->service_id);
    }
    if (bits_used(old->key, sizeof(old->key)) != 0 && !has_key(old, service->key)) {
        return sa_refuse(query, SA_DENIED, "it lacks the ServiceKey of service " GUID_FMT,
                         old->service_id);
    }
    return SA_OK;
}

static enum sa_status check_room(struct sa_query *query, const struct sa_ledger *ledger)
{
    if (sa_ledger_count(ledger, SA_SERVICES_BY_REGISTRAR, query->requester->guid) >=
        SA_MAX_SERVICES_PER_PORT) {
        return sa_refuse(query, SA_NO_RESOURCES, "it has %d services, which is the limit",
                         SA_MAX_SERVICES_PER_PORT);
    }
    return SA_OK;
}

static enum sa_status set(struct sa_query *query, struct sa_ledger *ledger)
{
    struct fabric_service *service = row_new(sizeof(*service));
    enum sa_status status = read_service(query, service);
    const struct fabric_service *old = table_get(query->fabric->services, service->id);
    if (status == SA_OK) {
        status = old != NULL ? check_rights(query, old, service) : check_room(query, ledger);
    }
    if (status != SA_OK) {
        row_free(service);
        return status;
    }
    if (old != NULL) {
        /* A renewal changes the row, so that every member starts the lease again. */
        service->renewals = old->renewals + (service->lease_s != FABRIC_LEASE_FOREVER);
        service->registrar =
            service->registrar == service->port_guid ? service->registrar : old->registrar;
    }
    confirm(query, service);
    sa_ledger_put(ledger, SA_SERVICES, service);
    return SA_OK;
}

static enum sa_status remove_service(struct sa_query *query, struct sa_ledger *ledger)
{
    struct fabric_service service = {0};
    enum sa_status status = read_service(query, &service);
    const struct fabric_service *old = table_get(query->fabric->services, service.id);
    if (status == SA_OK) {
        status = old != NULL ? check_rights(query, old, &service) : SA_NO_RECORDS;
    }
    if (status == SA_OK) {
        confirm(query, old);
        sa_ledger_remove(ledger, SA_SERVICES, service.id);
    }
    return status;
}

const struct sa_record_type sa_service_record = {
    .attribute = UMAD_SA_ATTR_SERVICE_REC,
    .layout = &mad_service_record_layout,
    .find = find,
    .set = set,
    .remove = remove_service,
};

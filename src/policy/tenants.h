/*
 * Tenants (fabric/tenants.h) as a part of the partition policy.
 *
 * A tenant's port has its tenant's key at index 0, and is a limited member of the default
 * partition, whatever the partition file says. A shared service is a full member of that. The file
 * may put a tenant's port in other partitions only as a limited member beside shared services.
 */
#ifndef QSM_POLICY_TENANTS_H
#define QSM_POLICY_TENANTS_H

#include "fabric/inventory.h"
#include "fabric/tenants.h"
#include "policy/grants.h"

#define TENANTS_BEGIN "# BEGIN tenants"
#define TENANTS_END "# END tenants"

/* Returns NULL if no tenant has that name. */
const struct fabric_tenant *tenants_named(const struct fabric *fabric, const char *name);

/* These keep the tables of partitions and groups in step. A tenant has its IPoIB group only while
 * it has ports, so that empty ones use up no MLIDs. */
void tenants_put(struct fabric *fabric, const struct fabric_tenant *tenant);
/* It must have no ports. */
void tenants_delete(struct fabric *fabric, uint16_t pkey);
/* With a 'pkey' of zero, the port is in no tenant. */
void tenants_assign(struct fabric *fabric, uint64_t guid, uint16_t pkey);
void tenants_share(struct fabric *fabric, uint64_t guid, bool is_shared);

/* The key that a new tenant should get, which is noted as given. Zero if none is free. */
uint16_t tenants_take_key(struct fabric *fabric);

/* For grants_store(): adds the tenants to tables that were made from the file alone. */
int tenants_restore(const struct partitions *partitions, struct source *source,
                    struct fabric *fabric);

/* The ports that have this one's name or its adapter, itself among them. */
struct host_ports tenants_host_of(const struct fabric *fabric, uint64_t guid);
/* Whether the port is in a tenant, and its host may still use a key that reaches another. */
bool tenants_host_lingers(const struct fabric *fabric, uint64_t guid);

/* Whether a host that is a full member of a partition breaks no tenant's isolation by that. */
bool tenants_may_reach(const struct fabric *fabric, uint64_t guid);
/* Whether the file lets any other host reach the limited members of the default partition. */
bool tenants_are_exposed(const struct fabric *fabric);
/* Fails if a host is in two tenants, or if the file lets a tenant's port reach, or be reached by,
 * more than it may. Only ports that are new since 'old' are looked at, unless the file or the
 * shared services have changed too. */
int tenants_check(const struct fabric *fabric, const struct fabric *old, struct error *error);

/* Appends rules that say the same to OpenSM, between two marks. Nothing if there are no tenants. */
void tenants_print(const struct fabric *fabric, struct buffer *out);
/* Blanks out what lies between those marks, if there are tenants. Returns false if that was not
 * what tenants_print() gives now. */
bool tenants_strip(const struct fabric *fabric, struct buffer *text);

#endif

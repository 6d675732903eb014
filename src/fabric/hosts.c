#include "fabric/hosts.h"

bool fabric_host_follows(const struct fabric *fabric, uint64_t port_guid)
{
    const struct fabric_host *host = table_get(fabric->hosts, port_guid);
    return host != NULL && host->follows;
}

size_t fabric_count_following_hosts(const struct fabric *fabric)
{
    size_t count = 0;
    TABLE_FOREACH (struct fabric_host, host, fabric->hosts) {
        count += host->follows;
    }
    return count;
}

void fabric_put_host(struct fabric *fabric, uint64_t port_guid, bool follows)
{
    struct fabric_host *host = table_add(&fabric->hosts, port_guid, sizeof(*host));
    host->follows = follows;
}

void fabric_set_reregistrations(struct fabric *fabric, const struct table *ports)
{
    table_clear(&fabric->reregistrations);
    for (struct table_cursor at = {0}; table_next(ports, &at) != NULL;) {
        table_add(&fabric->reregistrations, at.key, sizeof(struct fabric_reregistration));
    }
}

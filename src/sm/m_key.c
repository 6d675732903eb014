#include "sm/m_key.h"

#include "fabric/events.h"
#include "fabric/keys.h"

static uint64_t wanted_key(const struct fabric *fabric)
{
    const struct fabric_secrets *secrets = table_get(fabric->secrets, 0);
    return secrets != NULL && secrets->sets_m_key ? secrets->m_key : 0;
}

size_t m_key_count(const struct fabric *fabric, const struct sm_config *config)
{
    return (wanted_key(fabric) != 0) + (config->m_key != 0) + table_count(fabric->old_keys);
}

uint64_t m_key_nth(const struct fabric *fabric, const struct sm_config *config, size_t n)
{
    n %= MAX(m_key_count(fabric, config), 1);
    if (wanted_key(fabric) != 0 && n-- == 0) {
        return wanted_key(fabric);
    }
    if (config->m_key != 0 && n-- == 0) {
        return config->m_key;
    }
    TABLE_FOREACH (struct fabric_old_key, old, fabric->old_keys) {
        if (n-- == 0) {
            return old->m_key;
        }
    }
    return 0;
}

uint64_t m_key_recorded(const struct fabric_port *port)
{
    if (port == NULL) {
        return 0;
    }
    const struct fabric_node *node = fabric_node_of(port);
    return (fabric_is_switch(node) ? &node->ports[0] : port)->info.m_key;
}

void m_key_want(const struct fabric *fabric, struct mad_port_info *info)
{
    const struct fabric_secrets *secrets = table_get(fabric->secrets, 0);
    if (secrets != NULL && secrets->sets_m_key) {
        info->m_key = secrets->m_key;
        info->m_key_protection = secrets->m_key_protection;
        info->m_key_lease_s = secrets->m_key_lease_s;
    }
}

void m_key_adopt(struct fabric *draft, uint64_t now_s)
{
    const struct fabric_secrets *given = table_get(draft->secrets, 0);
    const struct mad_port_info *model = NULL;
    size_t n_ports = 0;
    size_t n_keyed = 0;
    if (given != NULL && given->sets_m_key) {
        return;
    }
    TABLE_FOREACH (struct fabric_address, address, draft->addresses) {
        const struct fabric_port *port = fabric_port_at(draft, address);
        n_ports += port != NULL;
        if (port == NULL || port->info.m_key == 0) {
            continue;
        }
        if (model != NULL && model->m_key != port->info.m_key) {
            return;
        }
        n_keyed++;
        /* A port whose lease has run out has dropped to level 0. */
        if (model == NULL || port->info.m_key_protection > model->m_key_protection) {
            model = &port->info;
        }
    }
    if (model != NULL && n_keyed > n_ports / 2) {
        struct fabric_secrets *secrets = fabric_edit_secrets(draft);
        secrets->sets_m_key = true;
        secrets->m_key = model->m_key;
        secrets->m_key_protection = model->m_key_protection;
        secrets->m_key_lease_s = model->m_key_lease_s;
        fabric_add_event(draft, now_s, "keys", 0,
                         "the fabric has an M_Key: ports that reboot or arrive will get it too");
    }
}

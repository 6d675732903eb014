/* Any bytes as a fabric file: it is refused with a line number, or gives a fabric that holds
 * together. */
#include <assert.h>

#include "fuzz.h"
#include "sim/audit.h"

static void check_cables(const struct sim_node *node)
{
    for (unsigned number = 1; number <= node->info.n_ports; number++) {
        const struct sim_port *port = &node->ports[number];
        assert(port->peer == NULL || (port->peer != port && port->peer->peer == port));
        assert(port->info.state == (port->peer != NULL ? MAD_PORT_INIT : MAD_PORT_DOWN));
        assert(port->info.lid <= MAD_LID_UNICAST_MAX);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sim *sim;
    struct error error;
    if (sim_parse((const char *)data, size, &(struct sim_options){.seed = 1}, &sim, &error) < 0) {
        assert(strncmp(error.text, "line ", strlen("line ")) == 0 && !strchr(error.text, '\n'));
        return 0;
    }
    for (size_t i = 0; i < sim_node_count(sim); i++) {
        const struct sim_node *node = sim_node_at(sim, i);
        assert(sim_find(sim, node->name) == node);
        check_cables(node);
    }
    struct sim_audit audit;
    sim_audit(sim, &audit);
    assert(!audit.ok);
    sim_free(sim);
    return 0;
}

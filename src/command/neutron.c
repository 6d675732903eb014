/*
 * OpenStack's networks and ports, as partitions and their members. Neutron orders its requests only
 * for each object, so a key or a GUID may be claimed before its old owner is deleted. The newer
 * claim wins at once, and the deletion then does no harm.
 */

#include "command/ufm.h"
#include "fabric/cloud.h"

static uint64_t key_of(const char *uuid)
{
    return span_hash(span_of(uuid));
}

/* 'known' is the ID of the row with the same key, or NULL. */
static int check_id(struct command_run *run, const char *known, const struct table *table)
{
    const char *uuid = command_text(run, "id");
    size_t length = strspn(uuid, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-");
    if (length == 0 || length >= FABRIC_NAME_SIZE || uuid[length] != '\0') {
        return command_refuse(run, "an id has 1 to 63 letters, digits or hyphens");
    }
    if (known != NULL && strcmp(known, uuid) != 0) {
        return error_set(&run->error, -EEXIST, "that id has the same hash as %s", known);
    }
    return known != NULL || table_count(table) < FABRIC_MAX_NEUTRON_ROWS
               ? 0
               : error_set(&run->error, -EPERM, "there can be only %d networks, and as many ports",
                           FABRIC_MAX_NEUTRON_ROWS);
}

static void unbind(struct command_run *run, struct ufm_draft *draft,
                   const struct fabric_neutron_port *port)
{
    ufm_remove(run, draft, port->pkey,
               &(struct partition_member){.guid = port->guid, .subject = SUBJECT_GUID}, 1);
    table_remove(&run->next.neutron_ports, port->id);
}

/* Takes the ports out of a key that its network is losing, and gives the key up if it is unused. */
static void vacate(struct command_run *run, struct ufm_draft *draft, uint16_t pkey, bool deletes)
{
    TABLE_FOREACH (struct fabric_neutron_port, port, run->state.neutron_ports) {
        if (port->pkey == pkey) {
            unbind(run, draft, port);
        }
    }
    if (deletes) {
        ufm_abandon(run, draft, pkey);
    }
}

static int claim_key(struct command_run *run, struct ufm_draft *draft, uint16_t pkey)
{
    TABLE_FOREACH (struct fabric_neutron_network, other, run->state.neutron_networks) {
        if (other->pkey == pkey) {
            struct fabric_neutron_network *row = table_edit(&run->next.neutron_networks, other->id);
            row->pkey = 0;
            row->is_superseded = true;
            vacate(run, draft, pkey, false);
        }
    }
    return ufm_provide(run, draft, pkey);
}

static int put_network(struct command_run *run)
{
    const char *uuid = command_text(run, "id");
    const struct fabric_neutron_network *old = table_get(run->state.neutron_networks, key_of(uuid));
    uint16_t pkey = 0;
    struct ufm_draft draft = {0};
    int rc = check_id(run, old != NULL ? old->uuid : NULL, run->state.neutron_networks);
    rc = rc < 0 ? rc : ufm_read_key(run, &pkey);
    if (rc < 0 || (old != NULL && (old->is_superseded || old->pkey == pkey || pkey == 0))) {
        return rc;
    }
    if (old != NULL && old->pkey != 0) {
        vacate(run, &draft, old->pkey, true);
    }
    rc = pkey != 0 ? claim_key(run, &draft, pkey) : 0;
    struct fabric_neutron_network *row = row_new(sizeof(*row));
    row->id = key_of(uuid);
    row->pkey = pkey;
    snprintf(row->uuid, sizeof(row->uuid), "%s", uuid);
    table_put(&run->next.neutron_networks, row->id, row);
    return ufm_close(run, &draft, rc);
}

static int delete_network(struct command_run *run)
{
    const char *uuid = command_text(run, "id");
    const struct fabric_neutron_network *old = table_get(run->state.neutron_networks, key_of(uuid));
    struct ufm_draft draft = {0};
    if (old == NULL || strcmp(old->uuid, uuid) != 0) {
        return 0;
    }
    if (old->pkey != 0) {
        vacate(run, &draft, old->pkey, true);
    }
    table_remove(&run->next.neutron_networks, old->id);
    return ufm_close(run, &draft, 0);
}

/* Gives the GUID and the key that the request asks for, which are zero for a port that has none. */
static int read_binding(struct command_run *run, struct fabric_neutron_port *wanted)
{
    const char *name = command_word(run, "members", 0), *uuid = command_text(run, "network");
    struct found_port found;
    if (name == NULL) {
        return 0;
    }
    const struct fabric_neutron_network *network =
        uuid != NULL ? table_get(run->state.neutron_networks, key_of(uuid)) : NULL;
    if (network == NULL || strcmp(network->uuid, uuid) != 0) {
        return error_set(&run->error, -ENOENT, "the port's network is not known yet");
    }
    int rc = finder_port(&run->finder, name, &found, &run->error);
    wanted->guid = rc == 0 && network->pkey != 0 ? found.guid : 0;
    wanted->pkey = network->pkey;
    return rc;
}

/* A deletion is a request without a GUID. Only ports that have one are remembered. */
static int put_port(struct command_run *run)
{
    const char *uuid = command_text(run, "id");
    const struct fabric_neutron_port *old = table_get(run->state.neutron_ports, key_of(uuid));
    struct fabric_neutron_port wanted = {0};
    struct ufm_draft draft = {0};
    int rc = check_id(run, old != NULL ? old->uuid : NULL, run->state.neutron_ports);
    rc = rc < 0 ? rc : read_binding(run, &wanted);
    if (rc < 0 || (old == NULL && wanted.guid == 0)) {
        return rc;
    }
    TABLE_FOREACH (struct fabric_neutron_port, port, run->state.neutron_ports) {
        bool stays = port->guid == wanted.guid && port->pkey == wanted.pkey;
        if (stays) {
            table_remove(&run->next.neutron_ports, port->id);
        } else if (port == old || port->guid == wanted.guid) {
            unbind(run, &draft, port);
        }
    }
    if (wanted.guid != 0 && (rc = ufm_provide(run, &draft, wanted.pkey)) == 0) {
        struct fabric_neutron_port *row = row_new(sizeof(*row));
        row->id = key_of(uuid);
        row->guid = wanted.guid;
        row->pkey = wanted.pkey;
        snprintf(row->uuid, sizeof(row->uuid), "%s", uuid);
        table_put(&run->next.neutron_ports, row->id, row);
        struct partition_member member = {
            .guid = wanted.guid, .subject = SUBJECT_GUID, .membership = MEMBERSHIP_FULL};
        ufm_add(run, &draft, wanted.pkey, &member, 1, true);
    }
    return ufm_close(run, &draft, rc);
}

/* clang-format off */
#define ID {"id", ARG_TEXT, ARG_WORD, "id"}
/* clang-format on */

const struct command neutron_commands[] = {
    {"neutron network", "Give a network its partition",
     ARGUMENTS(ID, {"pkey", ARG_TEXT, ARG_OPTIONAL_WORD, "pkey"}), COMMAND_EDIT, RIGHT_TENANTS,
     put_network, UFM_EDIT},
    {"neutron delete-network", "Delete a network and its partition", ARGUMENTS(ID), COMMAND_EDIT,
     RIGHT_TENANTS, delete_network, UFM_EDIT},
    {"neutron port", "Put a port into its network's partition",
     ARGUMENTS(ID, {"members", ARG_PORT, ARG_OPTIONAL_WORDS, "GUID"}, {"network", ARG_TEXT}),
     COMMAND_EDIT, RIGHT_TENANTS, put_port, UFM_EDIT},
    {"neutron delete-port", "Take it out", ARGUMENTS(ID), COMMAND_EDIT, RIGHT_TENANTS, put_port,
     UFM_EDIT},
    {0},
};

/* The partitions, the ports and the manager, in the shapes that UFM's clients read. */
#include <stdlib.h>

#include "command/revision.h"
#include "command/ufm.h"
#include "fabric/guard.h"
#include "fabric/keys.h"
#include "fabric/links.h"
#include "fabric/sharp.h"
#include "fabric/tenants.h"
#include "mad/rate.h"

/* Clients add colons and a prefix themselves. */
#define BARE_GUID "%016" PRIx64

static int show_version(struct command_run *run)
{
    run->result = json_pack("{s:s}", "ufm_release_version", "6.22.0-qsm" QSM_VERSION);
    return 0;
}

/* Clients only ask whether a key is at its well-known default. */
static int show_configuration(struct command_run *run)
{
    const struct fabric_subnet *subnet = fabric_subnet(&run->state);
    bool has_own_keys = guard_state(&run->state) == GUARD_ON;
    bool has_m_key = has_own_keys || fabric_shared_m_key(&run->state) != 0;
    bool has_sm_key = fabric_sm_key(&run->state) != FABRIC_DEFAULT_SM_KEY;
    run->result = json_pack("{s:o, s:s, s:s, s:s, s:b}", "subnet_prefix",
                            json_sprintf(GUID_FMT, subnet != NULL ? subnet->prefix : 0), "m_key",
                            has_m_key ? "hidden" : "0x0000000000000000", "sm_key",
                            has_sm_key ? "hidden" : "0x0000000000000001", "sa_key", "hidden",
                            "m_key_per_port", has_own_keys);
    return 0;
}

/* A job's number is that of its change, and is given out only once the fabric enforces that. */
static int show_job(struct command_run *run)
{
    run->result = json_pack("{s:s}", "Status",
                            command_number(run, "job") <= run->change ? "Completed" : "Pending");
    return 0;
}

static json_t *describe_partition(const struct command_run *run,
                                  const struct fabric_partition *partition)
{
    bool is_default = partition->pkey == MAD_PKEY_DEFAULT;
    json_t *result = json_pack("{s:o, s:b}", "partition",
                               json_of_plain(is_default ? "management" : partition->name),
                               "ip_over_ib", partition->ipoib);
    if (is_default) {
        json_object_set_new(result, "membership",
                            json_string(grants_are_open(&run->next) ? "full" : "limited"));
    }
    if (command_flag(run, "guids_data")) {
        json_object_set_new(result, "guids", json_array());
    }
    if (command_flag(run, "qos_conf")) {
        unsigned mtu = partition->mtu != 0 ? partition->mtu : partitions_default_flags.mtu;
        unsigned rate = partition->rate != 0 ? partition->rate : partitions_default_flags.rate;
        json_object_set_new(result, "qos_conf",
                            json_pack("{s:i, s:i, s:f}", "mtu_limit",
                                      MAX(mad_mtu_bytes(mtu) / 1024, 2), "service_level",
                                      partition->sl, "rate_limit", mad_rate_mbps(rate) / 1000.0));
    }
    return result;
}

struct key_text {
    char text[8];
};

static struct key_text name_key(uint16_t pkey)
{
    struct key_text name;
    snprintf(name.text, sizeof(name.text), "0x%x", pkey);
    return name;
}

static void add_guid(const struct fabric *fabric, json_t *partitions, uint16_t pkey, uint64_t guid,
                     struct grants *grants)
{
    json_t *list = json_object_get(json_object_get(partitions, name_key(pkey).text), "guids");
    if (list == NULL) {
        return;
    }
    grants_for_port(grants, fabric, guid, grants_node_type(fabric, fabric_address(fabric, guid)));
    bool is_limited = grants_membership(grants, pkey) == MEMBERSHIP_LIMITED;
    json_array_append_new(list, json_pack("{s:o, s:b, s:s}", "guid", json_sprintf(BARE_GUID, guid),
                                          "index0", grants_first(grants) == pkey, "membership",
                                          is_limited ? "limited" : "full"));
}

/* Lists the ports that are named, and not those that a keyword lets in. */
static void add_guids(const struct fabric *fabric, uint16_t only, json_t *partitions)
{
    struct grants grants = {0};
    size_t count;
    struct blob_pair *named = grants_list_named(fabric, only, &count);
    for (size_t i = 0; i < count; i++) {
        add_guid(fabric, partitions, grants_key_of(named[i].value), named[i].key, &grants);
    }
    free(named);
    TABLE_FOREACH (struct fabric_tenant_port, port, fabric->tenant_ports) {
        add_guid(fabric, partitions, port->pkey, port->guid, &grants);
    }
    grants_close(&grants);
}

/* Puts what is missing into run->next: before any policy was given, one that stands for the ports'
 * tables; and the MTU and rate of partitions without IPoIB, which only their rules have. */
static int complete_policy(struct command_run *run, uint16_t only)
{
    struct policy_draft draft = {0};
    int rc = revision_open_draft(run, only, &draft);
    struct source source = {
        "the policy", {(char *)draft.text.bytes, draft.text.size}, .error = &run->error};
    if (rc == 0 && !grants_exist(&run->next)) {
        rc = grants_store(&draft.partitions, &source, &run->next);
    }
    for (size_t i = 0; rc == 0 && i < draft.partitions.n_rules; i++) {
        const struct partition_rule *rule = &draft.partitions.rules[i];
        struct fabric_partition *row = table_edit(&run->next.partitions, rule->pkey);
        if (row != NULL && !row->ipoib) {
            row->mtu = rule->flags.mtu;
            row->rate = rule->flags.rate;
        }
    }
    revision_close_draft(&draft);
    return rc;
}

static int show_partitions(struct command_run *run)
{
    uint16_t only;
    if (ufm_read_key(run, &only) < 0) {
        return -EINVAL;
    }
    bool is_detailed = command_flag(run, "guids_data") || command_flag(run, "qos_conf");
    if ((!grants_exist(&run->next) || command_flag(run, "qos_conf")) &&
        complete_policy(run, only) < 0) {
        return -EINVAL;
    }
    json_t *all = json_object(), *keys = json_array();
    for (unsigned pkey = MAX(only, 1); pkey <= (only != 0 ? only : MAD_PKEY_DEFAULT); pkey++) {
        const struct fabric_partition *partition = fabric_partition(&run->next, pkey);
        if (partition != NULL) {
            json_object_set_new(all, name_key(pkey).text, describe_partition(run, partition));
            json_array_append_new(keys, json_string(name_key(pkey).text));
        }
    }
    if (command_flag(run, "guids_data")) {
        add_guids(&run->next, only, all);
    }
    json_t *one =
        json_object_get(all, name_key(only).text); /* If it is absent, the answer is {}. */
    run->result = json_incref(one != NULL ? one : only != 0 || is_detailed ? all : keys);
    json_decref(all);
    json_decref(keys);
    return 0;
}

static void put_port(struct command_run *run, const struct fabric_node *node,
                     const struct fabric_port *port)
{
    static const char *const states[] = {"Down", "Down", "Initialize", "Armed", "Active"};
    const struct fabric_port *end = fabric_end_port(port);
    const struct fabric_address *address = fabric_address(&run->state, end->guid);
    char description[MAD_SMP_DATA_SIZE + 1];
    fabric_describe(node, description);
    json_t *item = json_pack(
        "{s:o, s:o, s:o, s:i, s:o, s:o, s:s, s:s, s:s, s:s, s:i}", "guid",
        json_sprintf(BARE_GUID, end->guid), "name",
        json_sprintf(BARE_GUID "_%u", end->guid, port->number), "systemID",
        json_sprintf(BARE_GUID, node->system_guid), "lid", address != NULL ? address->lid : 0,
        "dname", json_sprintf("%u", port->number), "system_name",
        json_stringn(description, strcspn(description, " ")), "node_description", description,
        "physical_state", port->peer_guid != 0 ? "Link Up" : "Polling", "logical_state",
        states[port->info.state < ARRAY_SIZE(states) ? port->info.state : 0], "active_speed",
        links_speed_name(port), "number", port->number);
    buffer_put(&run->json, ",", run->json.size > 1);
    json_put(&run->json, item);
    json_decref(item);
}

static int list_ports(struct command_run *run)
{
    const char *type = json_text_at(run->request, "sys_type");
    uint64_t *guids = table_sorted_keys(run->state.nodes);
    buffer_put(&run->json, "[", 1);
    for (size_t i = 0; i < table_count(run->state.nodes); i++) {
        const struct fabric_node *node = fabric_node(&run->state, guids[i]);
        bool is_wanted =
            *type == '\0' || strcasecmp(type, fabric_is_switch(node)             ? "Switch"
                                              : fabric_is_aggregation_node(node) ? "Aggregation"
                                              : node->type == MAD_NODE_ROUTER    ? "Router"
                                                                                 : "Computer") == 0;
        for (unsigned number = 1; is_wanted && number <= node->n_ports; number++) {
            if (fabric_end_port(&node->ports[number])->guid != 0) {
                put_port(run, node, &node->ports[number]);
            }
        }
    }
    buffer_put(&run->json, "]", 1);
    free(guids);
    return 0;
}

const struct command ufm_queries_commands[] = {
    {"ufm version", "Name the release of UFM whose requests are taken", NULL, COMMAND_QUERY,
     RIGHT_READ, show_version, COMMAND_HIDDEN | COMMAND_BRIEF},
    {"ufm smconf", "Say which keys are set", NULL, COMMAND_QUERY, RIGHT_READ, show_configuration,
     COMMAND_HIDDEN | COMMAND_BRIEF},
    {"ufm job", "Say whether a change is done", ARGUMENTS({"job", ARG_NUMBER, ARG_WORD, "N"}),
     COMMAND_QUERY, RIGHT_READ, show_job, COMMAND_HIDDEN | COMMAND_BRIEF},
    {"ufm pkeys", "Give the partitions, or one",
     ARGUMENTS({"pkey", ARG_TEXT}, {"guids_data", ARG_FLAG}, {"qos_conf", ARG_FLAG}), COMMAND_QUERY,
     RIGHT_READ, show_partitions, COMMAND_HIDDEN},
    {"ufm ports", "List the ports", ARGUMENTS({"sys_type", ARG_TEXT}), COMMAND_QUERY, RIGHT_READ,
     list_ports, COMMAND_HIDDEN},
    {0},
};

/* The audit, the nodes and the hosts' reports. Their text is printed from their JSON. */
#include "sim/program/server.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "sim/audit.h"

static json_t *plain_string(const char *text)
{
    char *copy = xstrdup(text);
    text_make_plain(copy);
    json_t *string = json_string(copy);
    free(copy);
    return string;
}

/* Adds a member of a struct under its own name. */
#define PUT(object, from, member) \
    json_object_set_new(object, #member, json_integer((json_int_t)(from)->member))

static json_t *port_json(const struct sim_port *port)
{
    return json_pack("{s:o, s:i, s:o, s:i}", "node", plain_string(port->node->name), "port",
                     port->number, "guid", json_sprintf(GUID_FMT, port->guid), "lid",
                     port->info.lid);
}

static json_t *service_json(const struct sim_service *service)
{
    json_t *object = json_object();
    PUT(object, service, answered);
    PUT(object, service, refused);
    PUT(object, service, timed_out);
    PUT(object, service, wrong);
    json_object_set_new(object, "unserved_ms", json_integer(service->unserved_us / US_PER_MS));
    json_object_set_new(object, "longest_ms", json_integer(service->longest_us / US_PER_MS));
    return object;
}

static json_t *hosts_json(const struct sim_host_report *report)
{
    json_t *object = json_object();
    PUT(object, report, running);
    PUT(object, report, active);
    PUT(object, report, served);
    PUT(object, report, joined);
    PUT(object, report, stale);
    PUT(object, report, misdirected);
    PUT(object, report, reregistrations);
    PUT(object, report, flushes);
    json_object_set_new(object, "paths", service_json(&report->paths));
    json_object_set_new(object, "joins", service_json(&report->joins));
    return object;
}

static json_t *faults_json(const struct sim_audit *audit)
{
    json_t *object = json_object();
    PUT(object, audit, islands_without_one_master);
    PUT(object, audit, inactive_ports);
    PUT(object, audit, mismatched_links);
    PUT(object, audit, bad_lids);
    PUT(object, audit, wrong_sm_lids);
    PUT(object, audit, cut_off_from_sa);
    PUT(object, audit, stale_hosts);
    PUT(object, audit, broken_routes);
    PUT(object, audit, credit_loops);
    PUT(object, audit, multicast_loops);
    PUT(object, audit, broken_groups);
    return object;
}

static json_t *fabric_json(const struct sim_audit *audit)
{
    json_t *object = json_object();
    PUT(object, audit, islands);
    PUT(object, audit, end_ports);
    PUT(object, audit, unmanaged_ports);
    PUT(object, audit, masters);
    PUT(object, audit, multicast_groups);
    return object;
}

static json_t *counters_json(const struct sim_counters *counters)
{
    json_t *object = json_object();
    PUT(object, counters, packets);
    PUT(object, counters, gets);
    PUT(object, counters, sets);
    PUT(object, counters, refused);
    PUT(object, counters, traps);
    PUT(object, counters, lost);
    PUT(object, counters, unroutable);
    PUT(object, counters, overflowed);
    PUT(object, counters, bad_m_key);
    PUT(object, counters, bad_p_key);
    return object;
}

static json_t *managers_json(const struct sim *sim)
{
    json_t *list = json_array();
    for (size_t i = 0; i < sim_end_port_count(sim); i++) {
        const struct sim_port *port = sim_end_port_at(sim, i);
        if (port->info.capabilities & MAD_CAP_IS_SM) {
            const struct mad_sm_info *info = sim_manager_info(port);
            json_t *manager = port_json(port);
            json_object_set_new(
                manager, "state",
                json_string(info != NULL ? mad_sm_state_name(info->state) : "silent"));
            if (info != NULL) {
                PUT(manager, info, priority);
            }
            json_array_append_new(list, manager);
        }
    }
    return list;
}

static json_t *writers_json(const struct sim *sim)
{
    json_t *list = json_array();
    for (size_t i = 0; i < sim_end_port_count(sim); i++) {
        const struct sim_port *port = sim_end_port_at(sim, i);
        if (port->sets_sent > 0) {
            json_t *writer = port_json(port);
            PUT(writer, port, sets_sent);
            json_array_append_new(list, writer);
        }
    }
    return list;
}

/* Counts table entries: full members talk to every member, and limited ones only to full ones. */
static json_t *partitions_json(const struct sim *sim)
{
    int *members = xcalloc(UINT16_MAX + 1, sizeof(*members));
    for (size_t i = 0; i < sim_end_port_count(sim); i++) {
        const struct sim_port *port = sim_end_port_at(sim, i);
        for (size_t j = 0; j < port->n_pkeys && (port->peer != NULL || port->number == 0); j++) {
            members[port->pkeys[j]]++;
        }
    }
    json_t *list = json_array();
    for (unsigned pkey = 1; pkey <= MAD_PKEY_DEFAULT; pkey++) {
        int full = members[pkey | MAD_PKEY_FULL], limited = members[pkey];
        if (full + limited > 0) {
            json_array_append_new(list,
                                  json_pack("{s:o, s:i, s:i}", "pkey", json_sprintf("0x%04x", pkey),
                                            "full", full, "limited", limited));
        }
    }
    free(members);
    return list;
}

/* An object's numbers and strings go on one line, and each object inside it on one of its own. */
static void print_text(const char *title, json_t *object, FILE *out)
{
    const char *key, *separator = " ";
    json_t *value, *item;
    size_t index;
    if (title != NULL) {
        fprintf(out, "%s:", title);
        json_object_foreach (object, key, value) {
            if (json_is_integer(value)) {
                fprintf(out, "%s%s %lld", separator, key, json_integer_value(value));
            } else if (json_is_string(value)) {
                fprintf(out, "%s%s %s", separator, key, json_string_value(value));
            }
            separator = ", ";
        }
        fputc('\n', out);
    }
    json_object_foreach (object, key, value) {
        if (json_is_object(value)) {
            print_text(key, value, out);
        }
        json_array_foreach (value, index, item) {
            print_text(key, item, out);
        }
    }
}

static void print(const char *title, json_t *object, bool json, FILE *out)
{
    if (json) {
        json_dumpf(object, out, JSON_COMPACT);
        fputc('\n', out);
    } else {
        print_text(title, object, out);
    }
    json_decref(object);
}

bool report_audit(const struct sim *sim, bool json, FILE *out)
{
    struct sim_audit audit;
    sim_audit(sim, &audit);
    text_make_plain(audit.reason);
    if (!json) {
        fprintf(out, "The fabric is %s%s.\n", audit.ok ? "right" : "wrong: ", audit.reason);
    }
    print(NULL,
          json_pack("{s:b, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "ok", audit.ok, "reason",
                    audit.reason, "fabric", fabric_json(&audit), "faults", faults_json(&audit),
                    "managers", managers_json(sim), "writers", writers_json(sim), "partitions",
                    partitions_json(sim), "hosts", hosts_json(&audit.hosts), "counters",
                    counters_json(sim_counters(sim))),
          json, out);
    return audit.ok;
}

static json_t *node_json(const struct sim_node *node)
{
    const struct sim_port *port = sim_home_port(node);
    int links = 0;
    for (unsigned i = 1; i <= node->info.n_ports; i++) {
        links += sim_link_up(&node->ports[i]);
    }
    const char *kind = sim_is_switch(node)                  ? "switch"
                       : node->info.type == MAD_NODE_ROUTER ? "router"
                                                            : "adapter";
    return json_pack("{s:o, s:s, s:o, s:i, s:i, s:o}", "name", plain_string(node->name), "kind",
                     kind, "guid", json_sprintf(GUID_FMT, node->info.node_guid), "lid",
                     port->info.lid, "links", links, "description",
                     plain_string(node->description));
}

void report_nodes(const struct sim *sim, bool json, FILE *out)
{
    json_t *list = json_array();
    for (size_t i = 0; i < sim_node_count(sim); i++) {
        json_array_append_new(list, node_json(sim_node_at(sim, i)));
    }
    print(NULL, json_pack("{s:o}", "nodes", list), json, out);
}

void report_hosts(const struct sim *sim, const struct sim_node *node, bool json, FILE *out)
{
    struct sim_host_report report;
    if (node != NULL) {
        sim_host_report(sim_home_port(node), &report);
    } else {
        sim_hosts_report(sim, &report);
    }
    print("hosts", hosts_json(&report), json, out);
}

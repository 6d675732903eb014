/* Every port's counters, under the names and labels that infiniband_exporter gives them. */
#include <stdlib.h>

#include "counters/leeway.h"
#include "view/cables.h"

/* The labels are the same in two dozen lines, so they are printed once. */
struct series {
    const struct fabric_port *port;
    const struct port_reading *reading;
    char labels[48];
};

struct family {
    const char *name; /* "switch" or "hca". */
    struct series *all;
    size_t count, capacity;
};

/* An adapter goes by the GUID of its port. */
static uint64_t guid_of(const struct fabric_port *port)
{
    return port->guid != 0 && port->number != 0 ? port->guid : port->node_guid;
}

static void declare(FILE *out, const struct family *family, const char *name, const char *help)
{
    fprintf(out, "# HELP infiniband_%s_%s %s\n# TYPE infiniband_%s_%s %s\n", family->name, name,
            help, family->name, name, strstr(name, "_total") != NULL ? "counter" : "gauge");
}

static void put_name(FILE *out, const char *label, const struct fabric *fabric, uint64_t guid)
{
    struct plain_name name = links_node_name(fabric, guid);
    fprintf(out, ",%s=\"", label);
    for (const char *c = name.text; *c != '\0'; c++) {
        fputs(*c == '"' || *c == '\\' ? "\\" : "", out);
        fputc(*c, out);
    }
    fputc('"', out);
}

static void write_counter(FILE *out, const struct family *family, enum mad_counter counter)
{
    bool is_data = counter == MAD_TRANSMIT_DATA || counter == MAD_RECEIVE_DATA;
    char name[80], start[112];
    snprintf(name, sizeof(name), "port_%s%s_total", mad_counter_name(counter),
             is_data ? "_bytes" : "");
    snprintf(start, sizeof(start), "infiniband_%s_%s{", family->name, name);
    declare(out, family, name, "As the port last gave it.");
    for (const struct series *series = family->all; series < family->all + family->count;
         series++) {
        if (series->reading != NULL && series->reading->known >> counter & 1) {
            fprintf(out, "%s%s} %" PRIu64 "\n", start, series->labels,
                    series->reading->counts[counter] * (is_data ? MAD_PM_WORD_BYTES : 1));
        }
    }
}

static void write_cabling(FILE *out, const struct family *family, const struct fabric *fabric)
{
    const struct series *end = family->all + family->count;
    bool is_switch = strcmp(family->name, "switch") == 0;
    declare(out, family, "info", "The name and LID of each.");
    for (const struct series *series = family->all; series < end; series++) {
        const struct fabric_port *port = series->port;
        if (series == family->all || guid_of(series[-1].port) != guid_of(port)) {
            fprintf(out, "infiniband_%s_info{guid=\"" GUID_FMT "\"", family->name, guid_of(port));
            put_name(out, family->name, fabric, port->node_guid);
            fprintf(out, ",lid=\"%u\"} 1\n", fabric_end_port(port)->info.lid);
        }
    }
    declare(out, family, "uplink_info", "Where each port's cable leads.");
    for (const struct series *series = family->all; series < end; series++) {
        const struct fabric_port *peer = fabric_peer(fabric, series->port);
        fprintf(out, "infiniband_%s_uplink_info{%s", family->name, series->labels);
        put_name(out, family->name, fabric, series->port->node_guid);
        put_name(out, "uplink", fabric, peer->node_guid);
        fprintf(out,
                ",uplink_guid=\"" GUID_FMT
                "\",uplink_type=\"%s\",uplink_port=\"%u\",uplink_lid=\"%u\"} 1\n",
                guid_of(peer), fabric_is_switch(fabric_node_of(peer)) ? "SW" : "CA", peer->number,
                fabric_end_port(peer)->info.lid);
    }
    const char *rate = is_switch ? "port_rate_bytes_per_second" : "rate_bytes_per_second";
    declare(out, family, rate, "The data that the link can carry each way.");
    for (const struct series *series = family->all; series < end; series++) {
        int length = (int)strcspn(series->labels, is_switch ? "" : ",");
        fprintf(out, "infiniband_%s_%s{%.*s} %.0f\n", family->name, rate, length, series->labels,
                leeway_capacity(series->port) * MAD_PM_WORD_BYTES);
    }
}

void port_metrics_write(const struct cables *cables, FILE *out)
{
    struct family families[] = {{.name = "switch"}, {.name = "hca"}};
    TABLE_FOREACH (struct fabric_node, node, cables->fabric->nodes) {
        struct family *family = &families[!fabric_is_switch(node)];
        for (unsigned i = 1; i <= node->n_ports; i++) {
            struct series series = {&node->ports[i], readings_port(cables->readings, node->guid, i),
                                    ""};
            if (fabric_peer(cables->fabric, series.port) != NULL) {
                snprintf(series.labels, sizeof(series.labels), "guid=\"" GUID_FMT "\",port=\"%u\"",
                         guid_of(series.port), (uint8_t)i);
                ARRAY_APPEND(family->all, family->count, family->capacity, series);
            }
        }
    }
    for (struct family *family = families; family < families + ARRAY_SIZE(families); family++) {
        for (unsigned counter = 0; family->count > 0 && counter < MAD_COUNTERS; counter++) {
            write_counter(out, family, counter);
        }
        if (family->count > 0) {
            write_cabling(out, family, cables->fabric);
        }
        free(family->all);
    }
}

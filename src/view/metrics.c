/* A member's status and state in Prometheus's text format. Pure. */
#include "view/reports.h"

#include <stdlib.h>

#include "base/json.h"
#include "fabric/links.h"
#include "fabric/outages.h"
#include "fabric/port_rules.h"
#include "fabric/tenants.h"
#include "fabric/verdicts.h"
#include "view/cabling.h"

enum { MAX_NAMED_LINKS = 100, MAX_NAMED_SWITCHES = 100 }; /* Each is a time series. */

static void declare(FILE *out, const char *name, const char *help)
{
    bool is_counter = strstr(name, "_total") != NULL;
    fprintf(out, "# HELP qsm_%s %s\n# TYPE qsm_%s %s\n", name, help, name,
            is_counter ? "counter" : "gauge");
}

/* 'labels' are names and values in turn, and then NULL. */
static void sample(FILE *out, const char *name, const char *const *labels, double value)
{
    fprintf(out, "qsm_%s", name);
    for (size_t i = 0; labels != NULL && labels[i] != NULL; i += 2) {
        fprintf(out, "%c%s=\"", i == 0 ? '{' : ',', labels[i]);
        for (const char *c = labels[i + 1]; *c != '\0'; c++) {
            fputs(*c == '"' || *c == '\\' ? "\\" : "", out);
            fputc(*c >= ' ' && *c <= '~' ? *c : '?', out);
        }
        fputc('"', out);
    }
    fprintf(out, "%s %.15g\n", labels != NULL ? "}" : "", value);
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void single(FILE *out, const char *name, const char *help, double value)
{
    declare(out, name, help);
    sample(out, name, NULL, value);
}

static double value_of(const json_t *value)
{
    return json_is_true(value) ? 1 : json_number_value(value);
}

/* Whatever stands in the status as one number or flag. */
static void write_figures(const json_t *status, FILE *out)
{
    static const struct {
        const char *object, *key, *name;
        double scale;
        const char *help;
    } figures[] = {
        {NULL, "quorum", "quorum", 1, "Whether this member knows of a leader."},
        {NULL, "degraded", "degraded", 1, "Whether the master is a degraded one."},
        {NULL, "term", "term", 1, "The Raft term, which rises with every election."},
        {"timers", "election_ms", "election_timeout_seconds", 1e-3,
         "The election timeout in force."},
        {"timers", "lease_ms", "lease_seconds", 1e-3, "The length of the lease."},
        {"timers", "commit_ms", "commit_seconds", 1e-3, "What the timers allow for a commit."},
        {"fabric", "switches", "switches", 1, "Switches in the fabric."},
        {"fabric", "adapters", "adapters", 1, "Adapters in the fabric."},
        {"fabric", "routers", "routers", 1, "Routers in the fabric."},
        {"fabric", "lids", "lids", 1, "LIDs given out, also to absent ports."},
        {"fabric", "inactive_ports", "inactive_ports", 1, "Linked ports that are not Active."},
        {"fabric", "unfinished_nodes", "unfinished_nodes", 1, "Nodes with unconfirmed work."},
        {"last_takeover", "time", "takeover_timestamp_seconds", 1, "When the master took over."},
        {"last_takeover", "total_ms", "takeover_duration_seconds", 1e-3, "How long that took."},
        {"last_takeover", "smps", "takeover_smps", 1, "How many SMPs that took."},
        {"counters", "gets", "smp_gets_total", 1, "Gets sent."},
        {"counters", "sets", "smp_sets_total", 1, "Sets sent."},
        {"counters", "retries", "smp_retries_total", 1, "SMPs sent again."},
        {"counters", "unanswered", "smp_unanswered_total", 1, "SMPs given up."},
        {"counters", "traps", "traps_total", 1, "Traps received."},
        {"counters", "port_drops", "port_drops_total", 1, "Links that switches' ports have lost."},
        {"counters", "refused_joins", "refused_joins_total", 1, "Multicast joins refused."},
        {"counters", "sa_requests", "sa_requests_total", 1, "SA requests received."},
        {"counters", "sa_dropped", "sa_dropped_total", 1, "SA requests dropped."},
        {"counters", "port_dropped", "port_dropped_total", 1, "Packets dropped at the port."},
        {"counters", "malformed", "malformed_total", 1, "Malformed packets received."},
        {"counters", "longest_pause_ms", "longest_pause_seconds", 1e-3,
         "The longest turn of the event loop since the start."},
        {"counters", "longest_turn_cpu_ms", "longest_turn_cpu_seconds", 1e-3,
         "The most processor time that one turn of the event loop has taken."},
    };
    for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
        const json_t *object =
            figures[i].object != NULL ? json_object_get(status, figures[i].object) : status;
        single(out, figures[i].name, figures[i].help,
               value_of(json_object_get(object, figures[i].key)) * figures[i].scale);
    }
}

static void write_members(const json_t *members, FILE *out)
{
    size_t index;
    const json_t *member;
    declare(out, "member_up", "Whether this member hears the one named.");
    json_array_foreach (members, index, member) {
        sample(out, "member_up", LABELS("member", json_text_at(member, "name")),
               strcmp(json_text_at(member, "role"), "unreachable") != 0);
    }
    declare(out, "member_link_up", "Whether the member's port has a link.");
    json_array_foreach (members, index, member) {
        sample(out, "member_link_up", LABELS("member", json_text_at(member, "name")),
               json_true_at(member, "link_up"));
    }
    declare(out, "member_lag_entries", "Entries of the log that the member has yet to apply.");
    json_array_foreach (members, index, member) {
        sample(out, "member_lag_entries", LABELS("member", json_text_at(member, "name")),
               (double)json_integer_at(member, "lag"));
    }
}

static void write_paces(const json_t *members, FILE *out)
{
    static const struct {
        const char *key, *name, *help;
    } paces[] = {
        {"flush_ms", "member_flush_seconds", "How long the member's flushes take."},
        {"round_trip_ms", "member_round_trip_seconds", "The round trip to the member."},
        {"pause_ms", "member_pause_seconds", "The member's longest pause, of late."},
    };
    for (size_t i = 0; i < ARRAY_SIZE(paces); i++) {
        size_t index;
        const json_t *member;
        declare(out, paces[i].name, paces[i].help);
        json_array_foreach (members, index, member) {
            const json_t *ms = json_object_get(json_object_get(member, "pace"), paces[i].key);
            if (ms != NULL) {
                sample(out, paces[i].name, LABELS("member", json_text_at(member, "name")),
                       value_of(ms) / 1000);
            }
        }
    }
}

/* One series for each key of 'counts', whose reference it takes. */
static void write_counts(FILE *out, const char *name, const char *help, const char *label,
                         json_t *counts)
{
    const char *key;
    const json_t *count;
    declare(out, name, help);
    json_object_foreach (counts, key, count) {
        sample(out, name, LABELS(label, key), value_of(count));
    }
    json_decref(counts);
}

static void write_alarms(const json_t *status, FILE *out)
{
    json_t *all = json_object(), *critical = json_object();
    JSON_FOREACH (alarm, status, "alarms") {
        const char *kind = json_text_at(alarm, "kind");
        json_object_set_new(all, kind, json_integer(json_integer_at(all, kind) + 1));
        if (strcmp(json_text_at(alarm, "severity"), "critical") == 0) {
            json_object_set(critical, kind, json_object_get(all, kind));
        }
    }
    single(out, "alarms", "Alarms that stand.",
           (double)json_array_size(json_object_get(status, "alarms")));
    single(out, "unconfirmed_removals", "Devices that may still use a P_Key that they have lost.",
           (double)(json_integer_at(all, ALARM_UNCONFIRMED) +
                    json_integer_at(all, "removal_out_of_reach")));
    write_counts(out, "alarms_by_kind", "Alarms, for each kind that has any.", "kind", all);
    write_counts(out, "critical_alarms", "The same, for the critical kinds.", "kind", critical);
}

static void write_switches(const struct fabric *fabric, const json_t *status, FILE *out)
{
    static const char *const states[][2] = {
        {"switch_down", "down"}, {"mute_switch", "mute"}, {"drained_switch_down", "drained"}};
    struct outages outages = outages_find(fabric);
    single(out, "switches_down", "Switches that have left the fabric, and are not replaced.",
           (double)table_count(outages.causes));
    outages_close(&outages);
    declare(out, "switch_impaired", "A switch that is down or mute; at most 100 in each state.");
    for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
        size_t count = 0;
        JSON_FOREACH (alarm, status, "alarms") {
            if (strcmp(json_text_at(alarm, "kind"), states[i][0]) == 0 &&
                ++count <= MAX_NAMED_SWITCHES) {
                sample(out, "switch_impaired",
                       LABELS("state", states[i][1], "guid", json_text_at(alarm, "guid"), "name",
                              json_text_at(alarm, "name")),
                       1);
            }
        }
    }
}

static void write_cables(const struct fabric *fabric, FILE *out)
{
    struct fabric_verdict_counts verdicts = fabric_count_verdicts(fabric);
    int n_quarantined = 0, n_drains[2] = {0};
    TABLE_FOREACH (struct fabric_port_rule, rule, fabric->port_rules) {
        n_quarantined += rule->state == FABRIC_RULE_QUARANTINED;
    }
    TABLE_FOREACH (struct fabric_drain, drain, fabric->drains) {
        n_drains[drain->port == 0]++;
    }
    single(out, "quarantined_ports", "Ports whose link keeps dropping.", n_quarantined);
    single(out, "cables_failing", "Cables that their counters condemn.", (double)verdicts.failing);
    single(out, "cables_failing_drained", "Those that qsm has drained.", (double)verdicts.drained);
    write_counts(out, "drains", "Drained cables and switches.", "kind",
                 json_pack("{s:i, s:i}", "cable", n_drains[0], "switch", n_drains[1]));
    write_counts(out, "cabling_faults", "What a check of the cabling finds.", "problem",
                 cabling_count(fabric));
}

static void write_foreign(const json_t *status, FILE *out)
{
    int n_masters = 0;
    JSON_FOREACH (manager, status, "foreign_managers") {
        n_masters += strcmp(json_text_at(manager, "state"), mad_sm_state_name(MAD_SM_MASTER)) == 0;
    }
    single(out, "foreign_managers", "Managers outside the cluster, as the leader sees them.",
           (double)json_array_size(json_object_get(status, "foreign_managers")));
    single(out, "foreign_masters", "Those of them that are master.", n_masters);
}

static void write_links(const struct fabric *fabric, FILE *out)
{
    size_t count, found[LINK_HEALTHS] = {0};
    struct link *links = links_list(fabric, &count);
    declare(out, "link_impaired",
            "A link that is not up at full speed; at most 100 in each state.");
    for (const struct link *link = links; link < links + count; link++) {
        if (++found[link->health] <= MAX_NAMED_LINKS && link->health != LINK_UP) {
            char guid[24], ports[2][4];
            snprintf(guid, sizeof(guid), GUID_FMT, link->guids[0]);
            snprintf(ports[0], sizeof(ports[0]), "%u", link->ports[0]);
            snprintf(ports[1], sizeof(ports[1]), "%u", link->ports[1]);
            struct plain_name name = links_node_name(fabric, link->guids[0]);
            struct plain_name peer = links_node_name(fabric, link->guids[1]);
            sample(out, "link_impaired",
                   LABELS("state", links_health_name(link->health), "guid", guid, "name", name.text,
                          "port", ports[0], "peer_name", peer.text, "peer_port", ports[1]),
                   1);
        }
    }
    declare(out, "links", "Links, by state.");
    for (unsigned health = 0; health < LINK_HEALTHS; health++) {
        sample(out, "links", LABELS("state", links_health_name(health)), (double)found[health]);
    }
    free(links);
}

void metrics_write(const struct fabric *fabric, const json_t *status, FILE *out)
{
    const char *self = json_text_at(status, "node"), *master = json_text_at(status, "master");
    declare(out, "info", "This member's name and release.");
    sample(out, "info", LABELS("member", self, "version", json_text_at(status, "version")), 1);
    single(out, "is_master", "Whether this member is the master.", strcmp(self, master) == 0);
    single(out, "has_master", "Whether this member knows of a master.", master[0] != '\0');
    single(out, "shadow", "Whether the cluster is in shadow mode.",
           json_is_object(json_object_get(status, "shadow")));
    write_alarms(status, out);
    write_foreign(status, out);
    single(out, "tenants", "Tenants.", (double)table_count(fabric->tenants));
    single(out, "tenant_ports", "Ports that belong to a tenant.",
           (double)table_count(fabric->tenant_ports));
    single(out, "multicast_groups", "Multicast groups.", (double)table_count(fabric->groups));
    single(out, "backup_timestamp_seconds", "When the last backup was taken, or 0.",
           (double)fabric_upkeep(fabric)->backup_s);
    write_figures(status, out);
    write_members(json_object_get(status, "members"), out);
    write_paces(json_object_get(status, "members"), out);
    write_counts(
        out, "traps_by_kind_total", "Traps received, by kind.", "kind",
        json_incref(json_object_get(json_object_get(status, "counters"), "traps_by_kind")));
    write_switches(fabric, status, out);
    write_links(fabric, out);
    write_cables(fabric, out);
}

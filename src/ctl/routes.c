/* Results of the commands on routes and paths, for people. */
#include "command/table.h"
#include "ctl/columns.h"
#include "ctl/ctl.h"
#include "exchange/lft_dump.h"

#define NODE_FMT "%s (%s)"
#define NODE_ARGS(node) text(node, "description"), text(node, "guid")

enum { MAX_HOSTS_SHOWN = 10 };

/* Only a node that is away lacks a text. */
static const char *text(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value != NULL ? value : "away";
}

static void add_method(struct columns *lines, const json_t *result)
{
    if (json_string_length(json_object_get(result, "routing")) > 0) {
        columns_row(lines, "Routing", "%s", text(result, "routing"));
    }
}

static void print_show(const json_t *result)
{
    struct columns lines = {.count = 2};
    add_method(&lines, result);
    columns_row(&lines, "Engine", "%s%s", text(result, "engine"),
                json_true_at(result, "loaded") ? ", but loaded tables come first while they fit"
                                               : "");
    JSON_FOREACH (item, result, "roots") {
        columns_row(&lines, item_at == 0 ? "Roots" : "", NODE_FMT, NODE_ARGS(item));
    }
    JSON_FOREACH (item, result, "drains") {
        const json_t *node = json_object_get(item, "switch");
        char port[32] = "";
        if (json_integer_at(item, "port") != 0) {
            snprintf(port, sizeof(port), " port %lld", json_integer_at(item, "port"));
        }
        columns_row(&lines, item_at == 0 ? "Drained" : "", NODE_FMT "%s%s", NODE_ARGS(node), port,
                    json_true_at(item, "in_use") ? ": IN USE, since hosts have no other way" : "");
    }
    columns_flush(&lines, stdout);
}

static void print_check(const json_t *result)
{
    struct columns lines = {.count = 2};
    columns_row(&lines, "Fabric", "%lld switches, %lld hosts", json_integer_at(result, "switches"),
                json_integer_at(result, "hosts"));
    add_method(&lines, result);
    columns_row(&lines, "Unreachable LIDs", "%lld", json_integer_at(result, "unreachable_lids"));
    columns_row(&lines, "Credit loop", "%s", json_true_at(result, "credit_loop") ? "yes" : "none");
    columns_row(&lines, "Link load", "at most %lld, %lld on average; %lld of %lld directions idle",
                json_integer_at(result, "max_link_load"), json_integer_at(result, "mean_link_load"),
                json_integer_at(result, "idle_links"), json_integer_at(result, "links"));
    columns_row(&lines, "Bandwidth", "%.3f of a host's link in pairs, %.3f in unannounced rings",
                json_number_at(result, "pair_bandwidth"), json_number_at(result, "ring_bandwidth"));
    columns_row(&lines, "Longest route", "%lld switches", json_integer_at(result, "max_hops"));
    JSON_FOREACH (link, result, "busiest") {
        columns_row(&lines, link_at == 0 ? "Busiest" : "",
                    "%lld at %g Gb/s from " NODE_FMT " port %lld", json_integer_at(link, "load"),
                    (double)json_integer_at(link, "mbps") / 1000,
                    NODE_ARGS(json_object_get(link, "from")), json_integer_at(link, "port"));
    }
    if (json_integer_at(result, "unconfirmed_switches") > 0) {
        columns_row(&lines, "Not yet installed", "on %lld switches",
                    json_integer_at(result, "unconfirmed_switches"));
    }
    columns_row(&lines, "Verdict", "%s",
                json_true_at(result, "ok") ? "sound" : text(result, "fault"));
    columns_flush(&lines, stdout);
}

static void add_change(struct columns *lines, const json_t *result)
{
    add_method(lines, result);
    columns_row(lines, "Changes", "%lld entries in %lld blocks on %lld switches",
                json_integer_at(result, "changed_entries"),
                json_integer_at(result, "changed_blocks"),
                json_integer_at(result, "changed_switches"));
    if (json_integer_at(result, "cleared_switches") > 0) {
        columns_row(lines, "", "cleared first on %lld of them, so that no loop forms",
                    json_integer_at(result, "cleared_switches"));
    }
    if (json_integer_at(result, "interrupted_routes") > 0) {
        columns_row(
            lines, "Steps",
            "%lld; no safe order was found for the last, in which %lld routes between hosts pause",
            json_integer_at(result, "steps"), json_integer_at(result, "interrupted_routes"));
    } else if (json_object_get(result, "interrupted_routes") != NULL) {
        columns_row(lines, "Steps", "%lld; every pair of hosts stays connected",
                    json_integer_at(result, "steps"));
    }
    columns_row(lines, "Top link load", "%lld before, %lld after",
                json_integer_at(result, "max_link_load_before"),
                json_integer_at(result, "max_link_load_after"));
    columns_row(lines, "Pair bandwidth", "%.3f before, %.3f after",
                json_number_at(result, "pair_bandwidth_before"),
                json_number_at(result, "pair_bandwidth_after"));
    columns_row(lines, "Ring bandwidth", "%.3f before, %.3f after",
                json_number_at(result, "ring_bandwidth_before"),
                json_number_at(result, "ring_bandwidth_after"));
    columns_row(lines, "Longest route", "%lld switches before, %lld after",
                json_integer_at(result, "max_hops_before"),
                json_integer_at(result, "max_hops_after"));
}

static void print_change(const json_t *result)
{
    struct columns lines = {.count = 2};
    add_change(&lines, result);
    columns_flush(&lines, stdout);
}

static void print_loss(const json_t *result)
{
    struct columns lines = {.count = 2};
    const json_t *hosts = json_object_get(result, "cut_off_hosts");
    long long count = json_integer_at(result, "n_cut_off_hosts");
    long long switches = json_integer_at(result, "cut_off_switches");
    columns_row(&lines, "Cut off", "%lld host%s, %lld other switch%s", count, count == 1 ? "" : "s",
                switches, switches == 1 ? "" : "es");
    for (size_t i = 0; i < MIN(json_array_size(hosts), MAX_HOSTS_SHOWN); i++) {
        const json_t *host = json_array_get(hosts, i);
        columns_row(&lines, "", NODE_FMT " LID %lld", NODE_ARGS(host),
                    json_integer_at(host, "lid"));
    }
    if (count > MAX_HOSTS_SHOWN) {
        columns_row(&lines, "", "and %lld more", count - MAX_HOSTS_SHOWN);
    }
    add_change(&lines, result);
    columns_flush(&lines, stdout);
}

static void print_dump(const json_t *result)
{
    lft_dump_write(result, stdout);
}

static int judge_check(const json_t *result)
{
    return json_true_at(result, "ok") ? CTL_OK : CTL_FAILED;
}

static void print_path(const json_t *path)
{
    const json_t *pkeys = json_object_get(path, "pkeys");
    if (json_is_null(json_object_get(path, "problem"))) {
        printf("LID %lld to LID %lld: MTU %lld, %g Gb/s, SL %lld, P_Key ",
               json_integer_at(path, "slid"), json_integer_at(path, "dlid"),
               json_integer_at(path, "mtu"), json_number_at(path, "gbps"),
               json_integer_at(path, "sl"));
        for (size_t i = 0; i < json_array_size(pkeys); i++) {
            printf("%s%s", i > 0 ? "," : "", json_string_value(json_array_get(pkeys, i)));
        }
        puts(json_true_at(path, "reversible") ? "" : ", with no route back");
    }
    if (json_array_size(json_object_get(path, "links")) > 0) {
        ctl_print_rows(command_find("path")->rows, path);
    }
}

static int judge_path(const json_t *path)
{
    const char *problem = json_text_at(path, "problem");
    return *problem != '\0' ? ctl_fail("there is no path: %s", problem) : CTL_OK;
}

/* With an MGID, the rows are its members. */
static int list_groups(struct ctl *ctl)
{
    struct ctl_command own = *ctl->own;
    struct ctl copy = *ctl;
    own.command.rows = ctl_text(ctl, "mgid") != NULL ? &listing_group_members : &listing_groups;
    copy.own = &own;
    return ctl_query(&copy);
}

static int print_topology(struct ctl *ctl)
{
    return ctl->json && ctl_flag(ctl, "slurm")
               ? ctl_bad_usage(ctl, "give only one of --slurm and --json")
               : ctl_query(ctl);
}

const struct ctl_command routes_ctl[] = {
    {{"routes show"}, .print = print_show},
    {{"routes check"}, .print = print_check, .verdict = judge_check},
    {{"routes what-if"}, .print = print_loss},
    {{"routes dump"}, .print = print_dump},
    {{"routes rebalance"}, .print = print_change},
    {{"routes engine"}, .print = print_change},
    {{"routes roots"}, .print = print_change},
    {{"routes load"}, .print = print_change},
    {{"drain"}, .print = print_change},
    {{"undrain"}, .print = print_change},
    {{"path"}, .print = print_path, .verdict = judge_path},
    {{"groups"}, list_groups},
    {{"topology"}, print_topology},
    {{0}},
};

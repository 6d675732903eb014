#include "ctl/route_text.h"

#include "ctl/columns.h"
#include "ctl/table_file.h"

#define NODE_FMT "%s (%s)"
#define NODE_ARGS(node) text(node, "description"), text(node, "guid")

enum { MAX_HOSTS_SHOWN = 10 };

/* Only a node that is away lacks a text. */
static const char *text(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value != NULL ? value : "away";
}

static long long number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

#define add_line(lines, label, ...) \
    (columns_add(lines, "%s", label), columns_add(lines, __VA_ARGS__))

static void add_method(struct columns *lines, const json_t *result)
{
    if (json_string_length(json_object_get(result, "routing")) > 0) {
        add_line(lines, "Routing", "%s", text(result, "routing"));
    }
}

static void finish(struct columns *lines)
{
    columns_print(lines, stdout);
    columns_close(lines);
}

void route_text_show(const json_t *result)
{
    struct columns lines = {.count = 2};
    size_t index;
    const json_t *item;
    add_method(&lines, result);
    add_line(&lines, "Engine", "%s%s", text(result, "engine"),
             flag(result, "loaded") ? ", but loaded tables come first while they fit" : "");
    json_array_foreach (json_object_get(result, "roots"), index, item) {
        add_line(&lines, index == 0 ? "Roots" : "", NODE_FMT, NODE_ARGS(item));
    }
    json_array_foreach (json_object_get(result, "drains"), index, item) {
        const json_t *node = json_object_get(item, "switch");
        char port[32] = "";
        if (number(item, "port") != 0) {
            snprintf(port, sizeof(port), " port %lld", number(item, "port"));
        }
        add_line(&lines, index == 0 ? "Drained" : "", NODE_FMT "%s%s", NODE_ARGS(node), port,
                 flag(item, "in_use") ? ": IN USE, since hosts have no other way" : "");
    }
    finish(&lines);
}

void route_text_check(const json_t *result)
{
    struct columns lines = {.count = 2};
    size_t index;
    const json_t *link;
    add_line(&lines, "Fabric", "%lld switches, %lld hosts", number(result, "switches"),
             number(result, "hosts"));
    add_method(&lines, result);
    add_line(&lines, "Unreachable LIDs", "%lld", number(result, "unreachable_lids"));
    add_line(&lines, "Credit loop", "%s", flag(result, "credit_loop") ? "yes" : "none");
    add_line(&lines, "Link load", "at most %lld, %lld on average; %lld of %lld directions idle",
             number(result, "max_link_load"), number(result, "mean_link_load"),
             number(result, "idle_links"), number(result, "links"));
    json_array_foreach (json_object_get(result, "busiest"), index, link) {
        add_line(&lines, index == 0 ? "Busiest" : "", "%lld at %g Gb/s from " NODE_FMT " port %lld",
                 number(link, "load"), (double)number(link, "mbps") / 1000,
                 NODE_ARGS(json_object_get(link, "from")), number(link, "port"));
    }
    if (number(result, "unconfirmed_switches") > 0) {
        add_line(&lines, "Not yet installed", "on %lld switches",
                 number(result, "unconfirmed_switches"));
    }
    add_line(&lines, "Verdict", "%s", flag(result, "ok") ? "sound" : text(result, "fault"));
    finish(&lines);
}

static void add_change(struct columns *lines, const json_t *result)
{
    add_method(lines, result);
    add_line(lines, "Changes", "%lld entries in %lld blocks on %lld switches",
             number(result, "changed_entries"), number(result, "changed_blocks"),
             number(result, "changed_switches"));
    if (number(result, "cleared_switches") > 0) {
        add_line(lines, "", "cleared first on %lld of them, so that no loop forms",
                 number(result, "cleared_switches"));
    }
    add_line(lines, "Top link load", "%lld before, %lld after",
             number(result, "max_link_load_before"), number(result, "max_link_load_after"));
}

void route_text_change(const json_t *result)
{
    struct columns lines = {.count = 2};
    add_change(&lines, result);
    finish(&lines);
}

void route_text_loss(const json_t *result)
{
    struct columns lines = {.count = 2};
    const json_t *hosts = json_object_get(result, "cut_off_hosts");
    long long count = number(result, "n_cut_off_hosts");
    long long switches = number(result, "cut_off_switches");
    add_line(&lines, "Cut off", "%lld host%s, %lld other switch%s", count, count == 1 ? "" : "s",
             switches, switches == 1 ? "" : "es");
    for (size_t i = 0; i < MIN(json_array_size(hosts), MAX_HOSTS_SHOWN); i++) {
        const json_t *host = json_array_get(hosts, i);
        add_line(&lines, "", NODE_FMT " LID %lld", NODE_ARGS(host), number(host, "lid"));
    }
    if (count > MAX_HOSTS_SHOWN) {
        add_line(&lines, "", "and %lld more", count - MAX_HOSTS_SHOWN);
    }
    add_change(&lines, result);
    finish(&lines);
}

void route_text_dump(const json_t *result)
{
    table_file_write(result, stdout);
}

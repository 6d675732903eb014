/* Results of the commands on counters and cables, for people. */
#include "base/text.h"
#include "ctl/columns.h"
#include "ctl/ctl.h"

#define ENDS                                   \
    {"name"}, {"port"}, {"peer_name", "PEER"}, \
    {                                          \
        "peer_port", "PORT"                    \
    }

enum { MAX_ABSENT_SHOWN = 10 };

/* Says what is missing from an answer, if anything is. */
static void print_gaps(const json_t *result)
{
    const json_t *polling = json_object_get(result, "polling");
    long long unread = json_integer_at(result, "unread_cables");
    long long silent = json_integer_at(polling, "silent_devices");
    if (json_text_at(polling, "poller")[0] == '\0') {
        puts("No member reads the counters now: see port_counters in \"qsmctl settings\", and "
             "\"qsmctl doctor\".");
    } else if (silent > 0) {
        printf("%lld device%s not answer for %s counters.\n", silent,
               silent == 1 ? " does" : "s do", silent == 1 ? "its" : "their");
    } else if (unread > 0) {
        printf("The traffic of %lld cable%s is not known yet. It is read every %lld s.\n", unread,
               &"s"[unread == 1], json_integer_at(polling, "traffic_interval"));
    }
}

static void print_top(const json_t *result)
{
    const struct {
        const char *title, *none;
        struct listing listing;
    } lists[] = {
        {"Worst",
         "No cable has had errors or drops within a day.",
         {"worst", FIELDS(ENDS, {"health"}, {"errors_day", "ERRORS/DAY"},
                          {"drops_day", "DROPS/DAY"}, {"errors_since", "SINCE"}, {"problem"})}},
        {"Busiest",
         "No cable is busy.",
         {"busiest", FIELDS(ENDS, {"gbps", "GB/S"}, {"load_out", "OUT %"}, {"load_in", "IN %"})}},
        {"Most congested",
         "No port waits to send.",
         {"congested", FIELDS(ENDS, {"wait_out", "WAIT/S OUT"}, {"wait_in", "WAIT/S IN"},
                              {"load_out", "OUT %"}, {"load_in", "IN %"})}},
    };
    const char *gap = "";
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        const json_t *rows = json_object_get(result, lists[i].listing.key);
        if (json_array_size(rows) > 0) {
            printf("%s%s\n", gap, lists[i].title);
            ctl_print_rows(&lists[i].listing, result);
        } else if (rows != NULL) {
            printf("%s%s\n", gap, lists[i].none);
        }
        gap = rows != NULL ? "\n" : gap;
    }
    print_gaps(result);
}

static bool is_quiet(const json_t *step)
{
    return json_integer_at(step, "errors") == 0 && json_integer_at(step, "drops") == 0 &&
           json_integer_at(step, "discards") == 0;
}

static void add_steps(struct columns *table, const json_t *history, size_t first, size_t end)
{
    static const char *const keys[] = {"errors", "drops",      "discards",
                                       "wait",   "sent_bytes", "received_bytes"};
    double sums[ARRAY_SIZE(keys)] = {0};
    for (size_t i = first; i < end; i++) {
        for (size_t key = 0; key < ARRAY_SIZE(keys); key++) {
            sums[key] += json_number_at(json_array_get(history, i), keys[key]);
        }
    }
    json_int_t from_s = json_integer_at(json_array_get(history, first), "from");
    json_int_t to_s = json_integer_at(json_array_get(history, end - 1), "to");
    double seconds = (double)MAX(to_s - from_s, 1);
    columns_add(table, "%s", text_of_time(from_s).text);
    columns_add(table, "%s", text_of_time(to_s).text);
    for (size_t key = 0; key < 3; key++) {
        columns_add(table, "%.0f", sums[key]);
    }
    columns_add(table, "%.0f", sums[3] / seconds);
    columns_add(table, "%.1f", sums[4] * 8e-9 / seconds);
    columns_add(table, "%.1f", sums[5] * 8e-9 / seconds);
}

/* Quiet steps before the last hour share a line, so that the first trouble stands out. */
static void print_history(const json_t *history)
{
    static const char *const headings[] = {"FROM",     "TO",     "ERRORS",   "DROPS",
                                           "DISCARDS", "WAIT/S", "GB/S OUT", "GB/S IN"};
    enum { RECENT_STEPS = 12 };
    struct columns table = {.count = ARRAY_SIZE(headings)};
    size_t count = json_array_size(history);
    for (size_t i = 0; i < ARRAY_SIZE(headings); i++) {
        columns_add(&table, "%s", headings[i]);
    }
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end + RECENT_STEPS < count && is_quiet(json_array_get(history, first)) &&
               is_quiet(json_array_get(history, end))) {
            end++;
        }
        add_steps(&table, history, first, end);
    }
    putchar('\n');
    columns_flush(&table, stdout);
}

static void print_counters(const json_t *result)
{
    struct columns lines = {.count = 2};
    const json_t *cable = json_object_get(result, "cable"), *count;
    const char *name;
    columns_row(&lines, "Port", "%s (%s) port %lld", json_text_at(result, "name"),
                json_text_at(result, "guid"), json_integer_at(result, "port"));
    if (json_is_object(cable)) {
        const char *problem = json_text_at(cable, "problem");
        columns_row(&lines, "Cable", "from %s port %lld to %s port %lld",
                    json_text_at(cable, "name"), json_integer_at(cable, "port"),
                    json_text_at(cable, "peer_name"), json_integer_at(cable, "peer_port"));
        const char *health = json_text_at(cable, "health");
        health = strstr(problem, health) == NULL ? health : "";
        columns_row(&lines, "Health", "%s%s%s", health,
                    *health != '\0' && *problem != '\0' ? ": " : "", problem);
    }
    json_int_t read_s = json_integer_at(result, "counted_at");
    columns_row(&lines, "Read", "%s", read_s != 0 ? text_of_time(read_s).text : "not yet");
    json_object_foreach (json_object_get(result, "counters"), name, count) {
        bool is_full = false;
        JSON_FOREACH (full, result, "full") {
            is_full |= strcmp(json_string_value(full), name) == 0;
        }
        columns_row(&lines, name, "%lld%s", json_integer_value(count), is_full ? " (full)" : "");
    }
    columns_flush(&lines, stdout);
    if (json_array_size(json_object_get(result, "history")) > 0) {
        print_history(json_object_get(result, "history"));
    }
    print_gaps(result);
}

static void print_suspects(const json_t *result)
{
    long long count = json_integer_at(result, "n_suspects");
    long long shown = (long long)json_array_size(json_object_get(result, "suspects"));
    size_t n_absent = json_array_size(json_object_get(result, "absent"));
    printf("The routes between these ports use %lld cables, of which %lld %s suspect.\n",
           json_integer_at(result, "cables"), count, count == 1 ? "is" : "are");
    if (count > 0) {
        ctl_print_rows(&(struct listing){"suspects", FIELDS(ENDS, {"health"}, {"problem"})},
                       result);
    }
    if (count > shown) {
        printf("... and %lld more\n", count - shown);
    }
    JSON_FOREACH (port, result, "absent") {
        if (port_at < MAX_ABSENT_SHOWN) {
            printf("%s (%s) is not in the fabric.\n", json_text_at(port, "name"),
                   json_text_at(port, "guid"));
        }
    }
    if (n_absent > MAX_ABSENT_SHOWN) {
        printf("Nor are %zu more ports.\n", n_absent - MAX_ABSENT_SHOWN);
    }
    print_gaps(result);
}

static int judge_suspects(const json_t *result)
{
    return json_integer_at(result, "n_suspects") > 0 ||
                   json_array_size(json_object_get(result, "absent")) > 0
               ? CTL_FAILED
               : CTL_OK;
}

static void print_reading(const json_t *result)
{
    printf("%s has read the counters with %lld Gets in %.1f ms. %lld devices did not answer.\n",
           json_text_at(result, "poller"), json_integer_at(result, "gets"),
           json_number_at(result, "ms"), json_integer_at(result, "silent_devices"));
}

const struct ctl_command counters_ctl[] = {
    {{"top"}, .print = print_top},
    {{"counters"}, .print = print_counters},
    {{"suspects"}, .print = print_suspects, .verdict = judge_suspects},
    {{"read-counters"}, .print = print_reading},
    {{0}},
};

#include "view/cables.h"

#include <stdlib.h>

#include "counters/leeway.h"
#include "counters/poller.h"
#include "counters/verdicts.h"
#include "policy/scan.h"

enum {
    /* A tick's length depends on the device. This is where sites' own alerts begin. */
    CONGESTED_WAIT_PER_S = 1000000,
    FRESH_PERIODS = 3, /* Older rates say nothing of the present. */
};

#define STUCK_MATTERS \
    (MAD_COUNTER(SYMBOL_ERRORS) | MAD_COUNTER(RECEIVE_ERRORS) | MAD_COUNTER(LINK_DOWNED))

static void measure(const struct cables *cables, struct cable *cable)
{
    const struct link *link = &cable->link;
    const struct fabric_port *port = fabric_port(cables->fabric, link->guids[0], link->ports[0]);
    double capacity = port != NULL && link->mbps != 0 ? leeway_capacity(port) : 0;
    uint64_t fresh_s = FRESH_PERIODS * poller_traffic_period_s(cables->fabric);
    for (unsigned end = 0; end < 2; end++) {
        const struct port_reading *reading =
            readings_port(cables->readings, link->guids[end], link->ports[end]);
        reading = reading != NULL && reading->read_s + fresh_s >= cables->now_s ? reading : NULL;
        /* A host can make up its counters, so the first end speaks for both ways. */
        for (unsigned way = 0; end == 0 && way < 2; way++) {
            double words = readings_rate(reading, way == 0 ? MEASURE_SENT : MEASURE_RECEIVED);
            cable->load[way] = words >= 0 && capacity > 0 ? MIN(words / capacity, 1) : -1;
        }
        cable->wait[end] = MIN(readings_rate(reading, MEASURE_WAIT), 1e15);
        cable->is_congested |= cable->wait[end] >= CONGESTED_WAIT_PER_S;
        cable->discards += reading != NULL ? MIN(reading->lately[MEASURE_DISCARDS], UINT32_MAX) : 0;
        cable->is_stuck |= reading != NULL && reading->stuck & STUCK_MATTERS;
    }
}

static struct cable examine(const struct cables *cables, struct link link)
{
    const struct fabric *fabric = cables->fabric;
    struct fabric_cable ends =
        fabric_cable(link.guids[0], link.ports[0], link.guids[1], link.ports[1]);
    const struct fabric_node *near = fabric_node(fabric, link.guids[0]);
    const struct fabric_node *far = fabric_node(fabric, link.guids[1]);
    struct cable cable = {.link = link, .verdict = fabric_verdict(fabric, ends)};
    if (far != NULL && fabric_is_switch(far) && (near == NULL || !fabric_is_switch(near))) {
        for (unsigned end = 0; end < 2; end++) {
            cable.link.guids[end] = link.guids[!end];
            cable.link.ports[end] = link.ports[!end];
        }
    }
    if (cable.verdict != NULL && cable.verdict->action == FABRIC_CLEARED) {
        cable.verdict = NULL;
    }
    cable.trouble = readings_trouble(cables->readings, fabric, ends);
    cable.minutes = trouble_tally(cable.trouble, cables->now_s, false);
    cable.day = trouble_tally(cable.trouble, cables->now_s, true);
    bool fails = cable.verdict != NULL ||
                 (cable.trouble != NULL && verdicts_condemn(fabric, cable.trouble, cables->now_s,
                                                            &(struct fabric_verdict){0}));
    const struct fabric_drain *drain = fails ? fabric_cable_drain(fabric, ends) : NULL;
    cable.health = drain != NULL && !drain->in_use          ? CABLE_DRAINED
                   : fails                                  ? CABLE_FAILING
                   : cable.day.errors + cable.day.drops > 0 ? CABLE_HAS_ERRORS
                                                            : CABLE_SOUND;
    measure(cables, &cable);
    return cable;
}

struct cable *cables_list(const struct cables *cables, size_t *count)
{
    struct link *links = links_list(cables->fabric, count);
    struct cable *all = xcalloc(*count + 1, sizeof(*all));
    for (size_t i = 0; i < *count; i++) {
        all[i] = examine(cables, links[i]);
    }
    free(links);
    return all;
}

struct cable cables_find(const struct cables *cables, struct fabric_cable ends)
{
    const struct fabric_port *port = fabric_port(cables->fabric, ends.guid, ends.port);
    bool is_there = port != NULL && fabric_cable_equal(fabric_cable_at(port), ends) &&
                    fabric_peer(cables->fabric, port) != NULL;
    return examine(cables, is_there ? links_at(cables->fabric, port)
                                    : (struct link){.guids = {ends.guid, ends.peer_guid},
                                                    .ports = {ends.port, ends.peer_port},
                                                    .health = LINK_FAILED});
}

bool cable_is_suspect(const struct cable *cable)
{
    return cable->health != CABLE_SOUND || cable->link.health != LINK_UP || cable->is_congested ||
           cable->discards > 0;
}

static int by_ends(const struct cable *x, const struct cable *y)
{
    return x->link.guids[0] != y->link.guids[0] ? order_of(x->link.guids[0], y->link.guids[0])
                                                : x->link.ports[0] - y->link.ports[0];
}

static int by_rate(const double x[2], const double y[2])
{
    return (MAX(y[0], y[1]) > MAX(x[0], x[1])) - (MAX(y[0], y[1]) < MAX(x[0], x[1]));
}

int cable_by_load(const void *a, const void *b)
{
    int order = by_rate(((const struct cable *)a)->load, ((const struct cable *)b)->load);
    return order != 0 ? order : by_ends(a, b);
}

int cable_by_wait(const void *a, const void *b)
{
    int order = by_rate(((const struct cable *)a)->wait, ((const struct cable *)b)->wait);
    return order != 0 ? order : by_ends(a, b);
}

/* What hurts jobs now comes before what has been dealt with, or is over. */
static unsigned gravity(const struct cable *cable)
{
    return cable->health == CABLE_FAILING                     ? 5
           : cable->link.health == LINK_DEGRADED              ? 4
           : cable->health == CABLE_DRAINED                   ? 3
           : cable->minutes.errors + cable->minutes.drops > 0 ? 2
                                                              : cable->is_congested;
}

int cable_by_health(const void *a, const void *b)
{
    const struct cable *x = a, *y = b;
    return gravity(x) != gravity(y)         ? order_of(gravity(y), gravity(x))
           : x->day.drops != y->day.drops   ? order_of(y->day.drops, x->day.drops)
           : x->day.errors != y->day.errors ? order_of(y->day.errors, x->day.errors)
                                            : cable_by_wait(a, b);
}

static void say(struct buffer *text, bool applies, const char *phrase)
{
    if (applies) {
        policy_print(text, "%s%s", text->size > 0 ? "; " : "", phrase);
    }
}

static json_t *describe_problem(const struct cable *cable)
{
    const struct link *link = &cable->link;
    const struct cable_tally *tally =
        cable->minutes.errors + cable->minutes.drops > 0 ? &cable->minutes : &cable->day;
    struct fabric_verdict recent = {
        .errors = tally->errors, .drops = tally->drops, .took_a_day = tally == &cable->day};
    struct buffer text = {0};
    struct error phrase;
    bool is_recent = tally->errors + tally->drops > 0;
    say(&text, is_recent || cable->verdict != NULL,
        verdicts_describe_evidence(is_recent || cable->verdict == NULL ? &recent : cable->verdict)
            .text);
    if (cable->verdict != NULL) {
        say(&text, true,
            cable->verdict->action == FABRIC_DRAINED && cable->health != CABLE_DRAINED
                ? "drained, but in use since hosts have no other way"
                : verdicts_describe_action(cable->verdict));
    }
    error_format(&phrase, "runs at %g of %g Gb/s", link->mbps / 1000.0,
                 link->expected_mbps / 1000.0);
    say(&text, link->health == LINK_DEGRADED, phrase.text);
    say(&text, link->health != LINK_UP && link->health != LINK_DEGRADED,
        link->health == LINK_DISABLED ? "disabled" : "not Active");
    say(&text, cable->is_congested, "congested");
    say(&text, cable->discards > 0, "discards packets");
    say(&text, cable->is_stuck, "an error counter is full, and counts no more");
    json_t *problem = text.size > 0 ? json_stringn((const char *)text.bytes, text.size) : NULL;
    buffer_close(&text);
    return problem;
}

static const char *health_name(enum cable_health health)
{
    static const char *const names[] = {"sound", "errors", "failing", "drained"};
    return names[health];
}

static json_t *json_of_rate(double rate)
{
    return rate >= 0 ? json_integer((json_int_t)(rate + 0.5)) : json_null();
}

json_t *cable_describe(const struct cables *cables, const struct cable *cable)
{
    const struct link *link = &cable->link;
    bool has_trouble = cable->day.errors + cable->day.drops > 0;
    return json_pack(
        "{s:o, s:s, s:i, s:o, s:s, s:i, s:f, s:s, s:I, s:I, s:I, s:I, s:o?, s:o, s:o, s:o, s:o, "
        "s:b, s:o?}",
        "guid", json_of_guid(link->guids[0]), "name",
        links_node_name(cables->fabric, link->guids[0]).text, "port", link->ports[0], "peer_guid",
        json_of_guid(link->guids[1]), "peer_name",
        links_node_name(cables->fabric, link->guids[1]).text, "peer_port", link->ports[1], "gbps",
        link->mbps / 1000.0, "health", health_name(cable->health), "errors_10min",
        (json_int_t)cable->minutes.errors, "errors_day", (json_int_t)cable->day.errors,
        "drops_10min", (json_int_t)cable->minutes.drops, "drops_day", (json_int_t)cable->day.drops,
        "errors_since", has_trouble ? json_integer((json_int_t)cable->trouble->began_s) : NULL,
        "load_out", json_of_rate(100 * cable->load[0]), "load_in",
        json_of_rate(100 * cable->load[1]), "wait_out", json_of_rate(cable->wait[0]), "wait_in",
        json_of_rate(cable->wait[1]), "congested", cable->is_congested, "problem",
        describe_problem(cable));
}

void cables_mark_path(const struct cables *cables, json_t *path)
{
    size_t i;
    json_t *hop;
    json_array_foreach (json_object_get(path, "links"), i, hop) {
        struct cable cable = cables_find(
            cables, fabric_cable(json_guid_at(hop, "from_guid"), json_integer_at(hop, "from_port"),
                                 json_guid_at(hop, "to_guid"), json_integer_at(hop, "to_port")));
        json_object_update_new(
            hop, json_pack("{s:s, s:b, s:o?}", "health", health_name(cable.health), "congested",
                           cable.is_congested, "problem", describe_problem(&cable)));
    }
}

json_t *cables_levels(const struct cables *cables, bool of_load)
{
    size_t count;
    struct cable *all = cables_list(cables, &count);
    json_t *levels = json_object();
    for (const struct cable *cable = all; cable < all + count; cable++) {
        int load = (int)(100 * MIN(MAX(MAX(cable->load[0], cable->load[1]), 0), 1) + 0.5);
        int level = !of_load ? (int)cable->health : cable->is_congested ? 101 : load;
        if (level == 0) {
            continue;
        }
        char guid[24];
        snprintf(guid, sizeof(guid), GUID_FMT, cable->link.guids[0]);
        if (json_object_get(levels, guid) == NULL) {
            json_object_set_new(levels, guid, json_array());
        }
        json_array_append_new(json_object_get(levels, guid), json_integer(cable->link.ports[0]));
        json_array_append_new(json_object_get(levels, guid), json_integer(level));
    }
    free(all);
    return levels;
}

#include "view/cabling.h"

#include <stdlib.h>

#include "fabric/inventory.h"
#include "policy/cabling.h"
#include "view/doctor.h"

static const char *const problem_names[] = {"swapped", "moved", "extra",   "missing",
                                            "missing", "slow",  "replaced"};

/* What unmanaged switches and adapters are called as they leave the factory. */
static bool is_common(const char *name)
{
    return strchr(name, ';') == NULL && strchr(name, ' ') != NULL &&
           (inventory_host_in(name).text[0] == '\0' || strstr(name, " Technologies") != NULL);
}

static struct error name_device(const struct fabric *fabric, uint64_t guid, const char *planned)
{
    struct plain_name described = links_node_name(fabric, guid);
    const char *name =
        *planned != '\0' && !(is_common(planned) && fabric_node(fabric, guid) != NULL)
            ? planned
            : described.text;
    struct error text;
    if (guid != 0 && is_common(name)) {
        error_format(&text, "%s (" GUID_FMT ")", name, guid);
    } else {
        error_format(&text, "%s", name);
    }
    return text;
}

struct error cabling_device_name(const struct fabric *fabric, uint64_t guid)
{
    return name_device(fabric, guid, "");
}

struct place {
    char text[128];
};

static struct place place_of(const struct fabric *fabric, const struct cable_end *end)
{
    struct place place;
    snprintf(place.text, sizeof(place.text), "%.100s port %u",
             name_device(fabric, end->guid, end->name != NULL ? end->name : "").text, end->port);
    return place;
}

static void add_end(json_t *finding, const char *prefix, const struct fabric *fabric,
                    const struct cable_end *end)
{
    char key[32];
    snprintf(key, sizeof(key), "%sguid", prefix);
    json_object_set_new(finding, key, json_of_guid(end->guid));
    snprintf(key, sizeof(key), "%sname", prefix);
    json_object_set_new(
        finding, key,
        json_of_plain(*end->name != '\0' ? end->name : links_node_name(fabric, end->guid).text));
    snprintf(key, sizeof(key), "%sport", prefix);
    json_object_set_new(finding, key, end->port != 0 ? json_integer(end->port) : json_null());
}

static void put_in_words(const struct fabric *fabric, const struct cabling_problem *problem,
                         struct error *text, struct error *advice)
{
    const struct cable_end *first = &problem->cable[0];
    struct place a = place_of(fabric, first), b = place_of(fabric, &problem->cable[1]);
    struct place wanted = place_of(fabric, &problem->wanted);
    struct error device = name_device(fabric, first->guid, first->name);
    switch (problem->kind) {
    case CABLING_SWAPPED:
        error_format(text, "the cables from %s and %s are swapped", a.text,
                     place_of(fabric, &problem->other).text);
        error_format(advice, "Swap the cables in %s and %s.", b.text, wanted.text);
        break;
    case CABLING_MOVED:
        error_format(text, "the cable from %s leads to %s, and not to %s", a.text, b.text,
                     wanted.text);
        error_format(advice, "Move the cable in %s to %s.", b.text, wanted.text);
        break;
    case CABLING_EXTRA:
        error_format(text, "the cable from %s to %s is not in the plan", a.text, b.text);
        error_format(advice, "Pull it out, or add it to the plan.");
        break;
    case CABLING_ABSENT:
        error_format(text, "%.100s is missing, with its %u planned cable%s", device.text,
                     problem->n_cables, problem->n_cables == 1 ? "" : "s");
        error_format(advice, "Switch it on and plug it in, or check its name in the plan.");
        break;
    case CABLING_MISSING:
        error_format(text, "the planned cable from %s to %s is missing", a.text, b.text);
        error_format(advice, "Plug it in, and see that both devices are on.");
        break;
    case CABLING_SLOW:
        error_format(text, "the cable from %s to %s runs at %g Gb/s, not at %g Gb/s", a.text,
                     b.text, problem->mbps / 1000.0, problem->wanted_mbps / 1000.0);
        error_format(advice, "Reseat or replace the cable, then reset the port.");
        break;
    case CABLING_REPLACED:
        error_format(text, "%.100s has the GUID " GUID_FMT ", in place of " GUID_FMT,
                     *first->name != '\0' ? first->name : device.text, first->guid,
                     problem->cable[1].guid);
        error_format(advice, "Nothing needs doing.");
        break;
    }
}

static bool is_held(const struct fabric *fabric, const struct cabling_problem *problem)
{
    bool held = problem->kind == CABLING_SWAPPED &&
                cable_plan_holds(fabric, problem->wanted.guid, problem->wanted.port);
    for (size_t i = 0; problem->kind <= CABLING_EXTRA && i < 2; i++) {
        held |= cable_plan_holds(fabric, problem->cable[i].guid, problem->cable[i].port);
    }
    return held;
}

static void add_problem(json_t *findings, const struct fabric *fabric,
                        const struct cabling_problem *problem)
{
    struct error text, advice;
    bool held = is_held(fabric, problem);
    put_in_words(fabric, problem, &text, &advice);
    json_t *finding = doctor_find(findings, "miscabled", advice.text, "%s%s", text.text,
                                  held ? ", and out of service" : "");
    json_object_set_new(finding, "problem", json_string(problem_names[problem->kind]));
    json_object_set_new(finding, "held", json_boolean(held));
    add_end(finding, "", fabric, &problem->cable[0]);
    if (problem->kind != CABLING_ABSENT && problem->kind != CABLING_REPLACED) {
        add_end(finding, "peer_", fabric, &problem->cable[1]);
    }
    if (problem->kind <= CABLING_MOVED) {
        add_end(finding, "wanted_", fabric, &problem->wanted);
    }
}

/* Whether the doctor tells of it already, as a link that has failed or is degraded, or under a
 * switch that is down. 'lost' has the ports of failed links. */
static bool is_told(const struct fabric *fabric, const struct table *lost,
                    const struct cabling_problem *problem)
{
    const struct cable_end *a = &problem->cable[0], *b = &problem->cable[1];
    if (problem->kind == CABLING_SLOW) {
        return links_judge(fabric_port(fabric, a->guid, a->port),
                           fabric_port(fabric, b->guid, b->port))
                   .health == LINK_DEGRADED;
    }
    return (problem->kind == CABLING_MISSING || problem->kind == CABLING_ABSENT) &&
           (table_get(lost, fabric_port_key(a->guid, a->port)) != NULL ||
            table_get(lost, fabric_port_key(b->guid, b->port)) != NULL);
}

static void count_problem(json_t *counts, const char *name)
{
    json_object_set_new(counts, name, json_integer(json_integer_at(counts, name) + 1));
}

/* Counts every problem, and lists at most 'limit' that the plan shows. */
static json_t *check(const struct cable_plan *plan, const struct fabric *state, size_t limit,
                     bool only_news)
{
    struct fabric fabric = {0};
    struct table *lost = NULL;
    struct cabling_report report = {0};
    json_t *problems = json_array(), *replaced = json_array(), *unplanned = json_array(), *finding;
    json_t *counts =
        json_pack("{s:i, s:i, s:i, s:i, s:i, s:i, s:i}", "swapped", 0, "moved", 0, "extra", 0,
                  "missing", 0, "slow", 0, "asymmetric_cable", 0, "wrong_rail", 0);
    size_t index;
    fabric_assign(&fabric, state);
    cable_plan_show_held(&fabric);
    if (plan->n_cables > 0) {
        report = cabling_compare(plan, &fabric);
    } else {
        symmetry_examine(unplanned, &fabric);
    }
    if (!report.knows_adapters && !plan->is_partial) {
        rails_examine(unplanned, &fabric);
    }
    TABLE_FOREACH (struct fabric_lost_link, link, only_news ? fabric.lost_links : NULL) {
        table_mark(&lost, fabric_port_key(link->node_guid, link->port));
        table_mark(&lost, fabric_port_key(link->peer_guid, link->peer_port));
    }
    for (size_t i = 0; i < report.count; i++) {
        const struct cabling_problem *problem = &report.problems[i];
        json_t *list = problem->kind == CABLING_REPLACED ? replaced : problems;
        if (only_news && is_told(&fabric, lost, problem)) {
            continue;
        }
        if (list == problems) {
            count_problem(counts, problem_names[problem->kind]);
        }
        if (json_array_size(list) < limit) {
            add_problem(list, &fabric, problem);
        }
    }
    json_array_foreach (unplanned, index, finding) {
        json_object_set(finding, "problem", json_object_get(finding, "kind"));
        count_problem(counts, json_text_at(finding, "kind"));
        json_array_append(problems, finding);
    }
    json_decref(unplanned);
    free(report.problems);
    table_free(lost);
    fabric_close(&fabric);
    return json_pack("{s:I, s:I, s:o, s:o, s:o}", "planned", (json_int_t)plan->n_cables, "right",
                     (json_int_t)report.n_right, "counts", counts, "problems", problems, "replaced",
                     replaced);
}

json_t *cabling_check(const struct cable_plan *plan, const struct fabric *fabric)
{
    return check(plan, fabric, SIZE_MAX, false);
}

static json_t *check_in_force(const struct fabric *fabric, size_t limit, bool only_news)
{
    /* Until the fabric has been seen, nothing is missing from it. */
    struct cable_plan plan =
        fabric->nodes != NULL ? cable_plan_load(fabric) : (struct cable_plan){0};
    json_t *result = check(&plan, fabric, limit, only_news);
    cable_plan_close(&plan);
    return result;
}

json_t *cabling_count(const struct fabric *fabric)
{
    json_t *result = check_in_force(fabric, 0, false);
    json_t *counts = json_incref(json_object_get(result, "counts"));
    json_decref(result);
    return counts;
}

void cabling_examine(json_t *findings, const struct fabric *fabric)
{
    json_t *result = check_in_force(fabric, DOCTOR_MAX_PER_KIND, true), *count;
    json_int_t n_more = 0;
    const char *name, *kind = "";
    json_object_foreach (json_object_get(result, "counts"), name, count) {
        n_more += json_integer_value(count);
    }
    JSON_FOREACH (problem, result, "problems") {
        if (problem_at < DOCTOR_MAX_PER_KIND) {
            json_array_append(findings, (json_t *)problem);
            kind = json_text_at(problem, "kind");
            n_more--;
        }
    }
    if (n_more > 0) {
        doctor_find(findings, kind, "\"qsmctl cabling check\" lists them all.",
                    "the cabling has %lld more fault%s", n_more, n_more == 1 ? "" : "s");
    }
    json_decref(result);
}

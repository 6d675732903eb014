#include "view/cabling.h"

#include <stdlib.h>

#include "fabric/inventory.h"
#include "policy/cabling.h"
#include "view/doctor.h"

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
    static const char *const names[] = {"swapped", "moved", "extra",   "missing",
                                        "missing", "slow",  "replaced"};
    struct error text, advice;
    bool held = is_held(fabric, problem);
    put_in_words(fabric, problem, &text, &advice);
    json_t *finding = doctor_find(findings, "miscabled", advice.text, "%s%s", text.text,
                                  held ? ", and out of service" : "");
    json_object_set_new(finding, "problem", json_string(names[problem->kind]));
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

static json_t *check(const struct cable_plan *plan, const struct fabric *state, bool only_news)
{
    struct fabric fabric = {0};
    struct table *lost = NULL;
    struct cabling_report report = {0};
    json_t *problems = json_array(), *replaced = json_array();
    fabric_assign(&fabric, state);
    cable_plan_show_held(&fabric);
    if (plan->n_cables > 0) {
        report = cabling_compare(plan, &fabric);
    } else {
        symmetry_examine(problems, &fabric);
    }
    TABLE_FOREACH (struct fabric_lost_link, link, only_news ? fabric.lost_links : NULL) {
        table_mark(&lost, fabric_port_key(link->node_guid, link->port));
        table_mark(&lost, fabric_port_key(link->peer_guid, link->peer_port));
    }
    for (const struct cabling_problem *it = report.problems;
         report.count > 0 && it < report.problems + report.count; it++) {
        if (!only_news || !is_told(&fabric, lost, it)) {
            add_problem(it->kind == CABLING_REPLACED ? replaced : problems, &fabric, it);
        }
    }
    if (!report.knows_adapters && !plan->is_partial) {
        rails_examine(problems, &fabric);
    }
    free(report.problems);
    table_free(lost);
    fabric_close(&fabric);
    return json_pack("{s:I, s:I, s:o, s:o}", "planned", (json_int_t)plan->n_cables, "right",
                     (json_int_t)report.n_right, "problems", problems, "replaced", replaced);
}

json_t *cabling_check(const struct cable_plan *plan, const struct fabric *fabric)
{
    return check(plan, fabric, false);
}

void cabling_examine(json_t *findings, const struct fabric *fabric)
{
    if (fabric->nodes == NULL) {
        return;
    }
    struct cable_plan plan = cable_plan_load(fabric);
    json_t *result = check(&plan, fabric, true), *problems = json_object_get(result, "problems");
    size_t count = json_array_size(problems);
    for (size_t i = 0; i < MIN(count, DOCTOR_MAX_PER_KIND); i++) {
        json_array_append(findings, json_array_get(problems, i));
    }
    if (count > DOCTOR_MAX_PER_KIND) {
        doctor_find(findings, json_text_at(json_array_get(problems, DOCTOR_MAX_PER_KIND), "kind"),
                    "\"qsmctl cabling check\" lists them all.", "the cabling has %zu more faults",
                    count - DOCTOR_MAX_PER_KIND);
    }
    json_decref(result);
    cable_plan_close(&plan);
}

#include "view/alarms.h"

#include <stdlib.h>

#include "base/text.h"
#include "fabric/alarm_kinds.h"
#include "fabric/alarms.h"
#include "fabric/links.h"
#include "fabric/mentions.h"
#include "fabric/outages.h"
#include "fabric/tenants.h"

struct description {
    const struct fabric *fabric;
    struct outages outages;
    json_t **alarms;
    size_t count, capacity;
};

static json_t *add(struct description *all, const char *name, uint64_t guid, uint64_t since_s,
                   const char *text)
{
    const struct alarm_kind *kind = alarm_kind(name);
    json_t *alarm = json_pack(
        "{s:o, s:s, s:o?, s:o, s:s?, s:s, s:s}", "kind", json_of_plain(name), "severity",
        alarm_severity_name(kind != NULL ? kind->severity : ALARM_WARNING), "since",
        since_s != 0 ? json_integer((json_int_t)since_s) : NULL, "guid", json_of_guid(guid), "name",
        guid != 0 ? links_node_name(all->fabric, mentions_node(all->fabric, guid)).text : NULL,
        "text", mentions_named(all->fabric, text).text, "advice",
        kind != NULL ? kind->advice : "See the manual of the release that the master runs.");
    ARRAY_APPEND(all->alarms, all->count, all->capacity, alarm);
    return alarm;
}

static void count_under(json_t *alarm, const struct outage *outage)
{
    json_object_update_new(alarm, json_pack("{s:I, s:I, s:I}", "cables", (json_int_t)outage->cables,
                                            "hosts", (json_int_t)outage->hosts, "switches",
                                            (json_int_t)outage->switches));
}

static void add_outage(struct description *all, const struct outage *outage)
{
    bool is_drained = fabric_drain(all->fabric, outage->guid, 0) != NULL;
    struct error text, hosts = {""}, switches = {""};
    if (outage->hosts > 0) {
        error_format(&hosts, "%s %zu host%s", outage->switches > 0 ? "," : " and", outage->hosts,
                     outage->hosts == 1 ? "" : "s");
    }
    if (outage->switches > 0) {
        error_format(&switches, " and %zu more switch%s", outage->switches,
                     outage->switches == 1 ? "" : "es");
    }
    error_format(&text, "switch " GUID_FMT " %s, and has taken %zu cable%s%s%s with it",
                 outage->guid, outage->is_mute ? "does not answer" : "is down", outage->cables,
                 outage->cables == 1 ? "" : "s", hosts.text, switches.text);
    const char *kind = is_drained        ? "drained_switch_down"
                       : outage->is_mute ? "mute_switch"
                                         : "switch_down";
    count_under(add(all, kind, outage->guid, outage->since_s, text.text), outage);
}

static void add_raised(struct description *all, const char *kind, uint64_t guid, uint64_t since_s,
                       const char *text)
{
    if (strcmp(kind, "silent_device") == 0 && (fabric_has_alarm(all->fabric, "mute_switch", guid) ||
                                               outages_cause(&all->outages, guid) != NULL)) {
        return;
    }
    json_t *alarm = add(all, kind, guid, since_s, text);
    if (strcmp(kind, "mute_switch") == 0) {
        struct outage attached = outages_foresee(all->fabric, guid);
        count_under(alarm, &attached);
    }
}

static int compare_alarms(const void *a, const void *b)
{
    const json_t *x = *(json_t *const *)a, *y = *(json_t *const *)b;
    /* "critical" comes before "warning", and a switch before what may follow from it. */
    int order = strcmp(json_text_at(x, "severity"), json_text_at(y, "severity"));
    if (order == 0) {
        order = (json_object_get(y, "cables") != NULL) - (json_object_get(x, "cables") != NULL);
    }
    if (order == 0) {
        order = order_of(json_integer_at(x, "since"), json_integer_at(y, "since"));
    }
    return order != 0 ? order : strcmp(json_text_at(x, "text"), json_text_at(y, "text"));
}

json_t *alarms_describe(const struct fabric *fabric, const json_t *status)
{
    struct description all = {.fabric = fabric, .outages = outages_find(fabric)};
    for (size_t i = 0; i < all.outages.count; i++) {
        add_outage(&all, &all.outages.list[i]);
    }
    JSON_FOREACH (alarm, status, "alarms") {
        add_raised(&all, json_text_at(alarm, "kind"), json_guid_at(alarm, "guid"),
                   json_integer_at(alarm, "since"), json_text_at(alarm, "text"));
    }
    TABLE_FOREACH (struct fabric_alarm, alarm, status == NULL ? fabric->alarms : NULL) {
        add_raised(&all, alarm->kind, alarm->guid, alarm->since_s, alarm->text);
    }
    /* A member's port is known only once it runs, so nothing could refuse this. */
    TABLE_FOREACH (struct fabric_member, member, fabric->members) {
        struct error text;
        if (tenants_key_of(fabric, member->guid) != 0) {
            error_format(&text, "member %s runs on " GUID_FMT ", which is in a tenant",
                         member->name, member->guid);
            add(&all, "member_in_tenant", member->guid, 0, text.text);
        }
    }
    sort_array(all.alarms, all.count, sizeof(json_t *), compare_alarms);
    json_t *alarms = json_array();
    for (size_t i = 0; i < all.count; i++) {
        json_array_append_new(alarms, all.alarms[i]);
    }
    free(all.alarms);
    outages_close(&all.outages);
    return alarms;
}

#include "view/doctor.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "fabric/cable_plan.h"
#include "fabric/floating.h"
#include "fabric/links.h"
#include "fabric/outages.h"
#include "view/cabling.h"

enum {
    MAX_LAG = 100, /* Entries. A busy cluster has some on their way at any moment. */
    HOUR_S = 3600,
    BACKUP_DUE_S = 25 * HOUR_S, /* So that a daily backup is never late. */
};

json_t *doctor_find(json_t *findings, const char *kind, const char *advice, const char *format, ...)
{
    char text[512];
    TEXT_FORMAT(text, format);
    text_make_plain(text);
    json_t *finding = json_pack("{s:s, s:s, s:s}", "kind", kind, "text", text, "advice", advice);
    json_array_append_new(findings, finding);
    return finding;
}

void doctor_add_ends(json_t *finding, const struct fabric *fabric, const uint64_t guids[2],
                     const uint8_t ports[2])
{
    json_object_update_new(
        finding, json_pack("{s:o, s:s, s:i, s:o, s:s, s:i}", "guid", json_of_guid(guids[0]), "name",
                           links_node_name(fabric, guids[0]).text, "port", ports[0], "peer_guid",
                           json_of_guid(guids[1]), "peer_name",
                           links_node_name(fabric, guids[1]).text, "peer_port", ports[1]));
}

static void examine_member(json_t *findings, const json_t *member)
{
    const char *name = json_text_at(member, "name");
    if (strcmp(json_text_at(member, "role"), "unreachable") == 0) {
        doctor_find(findings, "member_unreachable",
                    "Start qsmd there, or check the IP network and the cluster key.",
                    "member %s does not answer", name);
    } else if (!json_true_at(member, "link_up")) {
        doctor_find(findings, "member_unlinked", "Check its InfiniBand cable and its switch port.",
                    "member %s has no link to the fabric, so it cannot take over", name);
    } else if (!json_true_at(member, "votes")) {
        doctor_find(findings, "member_catching_up", "Keep the other members running until it has.",
                    "member %s has yet to copy the log, and does not vote", name);
    } else if (json_integer_at(member, "lag") > MAX_LAG) {
        doctor_find(findings, "member_lagging",
                    "Look for a slow or full disk there, or a slow network.",
                    "member %s is %lld entries behind", name, json_integer_at(member, "lag"));
    }
}

/* In shadow mode. A manager may run on a device that could not be read. */
static void examine_incumbent(json_t *findings, const json_t *status)
{
    const json_t *shadow = json_object_get(status, "shadow");
    bool may_run =
        json_true_at(shadow, "reading") || json_integer_at(shadow, "unreadable_nodes") > 0;
    JSON_FOREACH (manager, status, "foreign_managers") {
        may_run |= strcmp(json_text_at(manager, "state"), mad_sm_state_name(MAD_SM_MASTER)) == 0;
    }
    if (!may_run) {
        doctor_find(findings, "no_master", "Start the other manager, or run \"qsmctl takeover\".",
                    "no manager was master of the fabric when shadow mode last read it");
    }
}

/* Only what leaves the cluster short of a master with every member ready to take over. */
static json_t *examine_cluster(const json_t *status)
{
    json_t *findings = json_array();
    const char *seen = json_text_at(status, "master_on_fabric");
    if (!json_true_at(status, "quorum") && json_text_at(status, "master")[0] == '\0' &&
        seen[0] != '\0') {
        doctor_find(
            findings, "cut_off",
            "Check the IP network between the members. Until it is mended, ask that one.",
            "this member is cut off: %s is master of the fabric, but does not answer over IP",
            seen);
        return findings;
    }
    if (!json_true_at(status, "quorum")) {
        doctor_find(findings, "no_quorum", "Bring a majority of the members back.",
                    "the cluster has no quorum, so nothing can be changed");
    }
    if (json_is_object(json_object_get(status, "shadow"))) {
        examine_incumbent(findings, status);
        doctor_find(findings, "shadow",
                    "When it should manage the fabric, run \"qsmctl takeover\".",
                    "the cluster is in shadow mode: it reads the fabric, and writes nothing");
    } else if (json_text_at(status, "master")[0] == '\0') {
        doctor_find(findings, "no_master", "See \"qsmctl status\" and the members' logs.",
                    "no member is master of the fabric");
    } else if (json_true_at(status, "degraded")) {
        doctor_find(findings, "degraded", "Bring a majority of the members back, on one fabric.",
                    "the master is a degraded one, whose decisions are provisional");
    }
    JSON_FOREACH (item, status, "members") {
        examine_member(findings, item);
    }
    return findings;
}

static void examine_foreign(json_t *findings, const json_t *status, const json_t *manager)
{
    doctor_find(
        findings, "foreign_manager",
        json_text_at(status, "master")[0] == '\0'
            ? "Keep it running for as long as no member is master."
            : "Stop it unless it is meant to be there: it knows nothing of this cluster's state.",
        "a foreign manager runs on port %s (%s, priority %lld)", json_text_at(manager, "port_guid"),
        json_text_at(manager, "state"), json_integer_at(manager, "priority"));
}

bool doctor_is_at_rest(const json_t *status, struct error *why)
{
    const json_t *takeover = json_object_get(status, "last_takeover");
    json_t *findings = examine_cluster(status);
    /* One that stands by does no harm: it finds each new master, as any standby would. */
    JSON_FOREACH (manager, status, "foreign_managers") {
        if (strcmp(json_text_at(manager, "state"), mad_sm_state_name(MAD_SM_MASTER)) == 0) {
            examine_foreign(findings, status, manager);
        }
    }
    error_format(why, "%s", json_text_at(json_array_get(findings, 0), "text"));
    json_decref(findings);
    /* A member with one of these cannot be counted on for a quorum, or as master. */
    JSON_FOREACH (alarm, status, "alarms") {
        const char *kind = json_text_at(alarm, "kind");
        if (strcmp(kind, "disk_full") == 0 || strcmp(kind, "replicas_differ") == 0 ||
            strcmp(kind, "stalled") == 0) {
            error_format(why, "%s", json_text_at(alarm, "text"));
        }
    }
    if (why->text[0] == '\0' &&
        (!json_true_at(takeover, "finished") ||
         strcmp(json_text_at(takeover, "master"), json_text_at(status, "master")) != 0 ||
         json_integer_at(json_object_get(status, "fabric"), "unfinished_nodes") > 0)) {
        error_format(why, "the master has unfinished work");
    }
    return why->text[0] == '\0';
}

static void examine_alarms(json_t *findings, const json_t *status)
{
    json_t *counts = json_object(), *count;
    const char *kind;
    JSON_FOREACH (alarm, status, "alarms") {
        kind = json_text_at(alarm, "kind");
        json_object_set_new(counts, kind, json_integer(json_integer_at(counts, kind) + 1));
        if (json_integer_at(counts, kind) <= DOCTOR_MAX_PER_KIND) {
            json_t *finding = doctor_find(findings, "alarm", json_text_at(alarm, "advice"),
                                          "%s: %s", kind, json_text_at(alarm, "text"));
            json_object_set_new(finding, "alarm", json_string(kind));
            json_object_update_missing(finding, (json_t *)alarm);
        }
    }
    json_object_foreach (counts, kind, count) {
        if (json_integer_value(count) > DOCTOR_MAX_PER_KIND) {
            json_t *finding = doctor_find(findings, "alarm", "\"qsmctl alarms\" lists them all.",
                                          "%s: there are %lld more of these", kind,
                                          json_integer_value(count) - DOCTOR_MAX_PER_KIND);
            json_object_set_new(finding, "alarm", json_string(kind));
        }
    }
    json_decref(counts);
}

static void examine_links(json_t *findings, const struct fabric *fabric)
{
    static const struct {
        const char *kind, *advice;
    } by_health[LINK_HEALTHS] = {
        [LINK_INACTIVE] = {"link_inactive", "If this lasts, see the master's log for these ports."},
        [LINK_DEGRADED] = {"link_degraded", "Reseat or replace the cable, then reset the port."},
        [LINK_FAILED] = {"link_failed",
                         "Check the cable and the power, or run \"qsmctl forget-links\"."},
    };
    size_t count, found[LINK_HEALTHS] = {0};
    struct link *links = links_list(fabric, &count);
    struct outages outages = outages_find(fabric);
    for (const struct link *link = links; link < links + count; link++) {
        if (by_health[link->health].kind == NULL || outages_explain(&outages, link->guids) ||
            cable_plan_holds(fabric, link->guids[0], link->ports[0]) ||
            cable_plan_holds(fabric, link->guids[1], link->ports[1]) ||
            ++found[link->health] > DOCTOR_MAX_PER_KIND) {
            continue;
        }
        char *how =
            link->health != LINK_DEGRADED
                ? xstrdup(link->health == LINK_FAILED ? "has failed" : "is not Active")
                : xasprintf("runs at %g Gb/s on %u lane%s, not at %g Gb/s", link->mbps / 1000.0,
                            link->lanes, link->lanes == 1 ? "" : "s", link->expected_mbps / 1000.0);
        json_t *finding =
            doctor_find(findings, by_health[link->health].kind, by_health[link->health].advice,
                        "the link from %s port %u to %s port %u %s",
                        links_node_name(fabric, link->guids[0]).text, link->ports[0],
                        links_node_name(fabric, link->guids[1]).text, link->ports[1], how);
        doctor_add_ends(finding, fabric, link->guids, link->ports);
        free(how);
    }
    for (unsigned health = 0; health < LINK_HEALTHS; health++) {
        if (found[health] > DOCTOR_MAX_PER_KIND) {
            doctor_find(findings, by_health[health].kind, "\"qsmctl links\" lists them all.",
                        "%zu more links are %s", found[health] - DOCTOR_MAX_PER_KIND,
                        links_health_name(health));
        }
    }
    outages_close(&outages);
    free(links);
}

/* The switch that a member's port is cabled to, or zero. */
static uint64_t switch_of(const struct fabric *fabric, const json_t *member)
{
    uint64_t guid = json_guid_at(member, "port_guid");
    const struct fabric_port *port = fabric_port_of(fabric, guid);
    return port != NULL ? port->peer_guid : 0;
}

static void examine_placement(json_t *findings, const struct fabric *fabric, const json_t *members)
{
    if (json_array_size(members) < 3) {
        doctor_find(findings, "few_members", "Run three members, on three machines.",
                    "with fewer than three members, losing one loses the quorum");
    }
    for (size_t i = 1; fabric_census(fabric).switches > 1 && i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        uint64_t guid = switch_of(fabric, member);
        for (size_t j = 0; guid != 0 && j < i; j++) {
            if (switch_of(fabric, json_array_get(members, j)) == guid) {
                doctor_find(findings, "members_share_switch", "Move one of them to another switch.",
                            "members %s and %s are both behind the switch %s",
                            json_text_at(json_array_get(members, j), "name"),
                            json_text_at(member, "name"), links_node_name(fabric, guid).text);
                break;
            }
        }
    }
}

static void examine_releases(json_t *findings, const json_t *status)
{
    JSON_FOREACH (member, status, "members") {
        const char *version = json_text_at(member, "version");
        if (version[0] != '\0' && strcmp(version, json_text_at(status, "version")) != 0) {
            doctor_find(findings, "mixed_releases", "Finish the upgrade, one member at a time.",
                        "member %s runs release %s, and this one %s", json_text_at(member, "name"),
                        version, json_text_at(status, "version"));
        }
    }
}

json_t *doctor_examine(const struct fabric *fabric, const json_t *status, uint64_t now_s)
{
    const char *backup_advice =
        fabric_master(fabric) != NULL
            ? "Run \"qsmctl backup FILE\", and set backup-dir in qsmd.conf."
            : "Run \"qsmctl backup FILE\". Scheduled backups begin once a member has been master.";
    json_t *findings = examine_cluster(status);
    uint64_t backup_s = fabric_upkeep(fabric)->backup_s;
    examine_alarms(findings, status);
    JSON_FOREACH (manager, status, "foreign_managers") {
        examine_foreign(findings, status, manager);
    }
    isolation_examine(findings, fabric);
    cabling_examine(findings, fabric);
    examine_links(findings, fabric);
    examine_placement(findings, fabric, json_object_get(status, "members"));
    examine_releases(findings, status);
    if (backup_s == 0) {
        doctor_find(findings, "no_backup", backup_advice, "no backup has ever been taken");
    } else if (now_s > backup_s + BACKUP_DUE_S) {
        doctor_find(findings, "no_backup", backup_advice,
                    "the last backup is %" PRIu64 " hours old", (now_s - backup_s) / HOUR_S);
    }
    return findings;
}

json_t *doctor_suggest(const struct fabric *fabric)
{
    json_t *suggestions = json_array();
    struct error unused;
    /* Until some host has joined a group, the members' hosts may merely have yet to. */
    if (!fabric_settings(fabric)->floating_lid && fabric_format(fabric) >= 2 &&
        table_count(fabric->members) > 1 && fabric->memberships != NULL &&
        fabric_check_floating(fabric, &unused) == 0) {
        doctor_find(
            suggestions, "floating_lid",
            "If they carry no other data either, run \"qsmctl settings set floating_lid TRUE "
            "--disruptive\".",
            "no member's port uses IPoIB, so takeovers could go unnoticed by every host");
    }
    return suggestions;
}

/* The part of the status that only a running member knows. Scripts rely on its fields, which
 * docs/reference/monitoring.md lists. */
#include <stdlib.h>

#include "base/json.h"
#include "member/state.h"

static uint64_t recorded_guid(const struct fabric *state, const char *name)
{
    TABLE_FOREACH (struct fabric_member, member, state->members) {
        if (strcmp(member->name, name) == 0) {
            return member->guid;
        }
    }
    return 0;
}

static const char *role_name(const struct report *report)
{
    static const char *const names[] = {"not active", "discovering", "standby", "master"};
    return report->heard_us == 0 || report->info.state >= ARRAY_SIZE(names) ? "unreachable"
           : report->degraded                                               ? "degraded master"
                              : names[report->info.state];
}

static json_t *timers_json(const struct member *self)
{
    struct cluster_timers timers = cluster_timers(self->cluster);
    return json_pack("{s:o, s:o, s:o}", "election_ms", json_of_ms(timers.election_us), "lease_ms",
                     json_of_ms(timers.lease_us), "commit_ms", json_of_ms(timers.commit_us));
}

static json_t *pace_json(const struct member *self, int member)
{
    struct cluster_pace pace = cluster_pace(self->cluster, member);
    return !pace.is_known || gossip_report(self, member).heard_us == 0
               ? json_null()
               : json_pack("{s:o, s:o, s:o}", "flush_ms",
                           json_of_ms(MAX(pace.flush_us, pace.writing_us)), "round_trip_ms",
                           json_of_ms(pace.round_trip_us), "pause_ms", json_of_ms(pace.pause_us));
}

static json_t *member_json(const struct member *self, int member, uint64_t newest_index)
{
    const struct fabric *state = member_state(self);
    struct report report = gossip_report(self, member);
    bool heard = report.heard_us != 0;
    uint64_t guid = heard ? report.info.guid : recorded_guid(state, member_name(self, member));
    const struct fabric_address *address = fabric_address(state, guid);
    const struct peer *peer = &member_peers(self)->all[member];
    bool votes = peer->role == PEER_VOTER && !report.joining;
    return json_pack(
        "{s:s, s:s?, s:b, s:b, s:s?, s:o?, s:s, s:b, s:o, s:o?, s:o?, s:o?, s:o?}", "name",
        peer->name, "address", peer->address[0] != '\0' ? peer->address : NULL, "votes", votes,
        "catching_up", heard && (report.rejoining || peer->role != PEER_VOTER), "version",
        heard ? report.version : NULL, "format", heard ? json_integer(report.format) : NULL, "role",
        role_name(&report), "leader", cluster_state(self->cluster).leader == member, "port_guid",
        json_of_guid(guid), "lid", address != NULL ? json_integer(address->lid) : NULL, "link_up",
        heard ? json_boolean(report.link_up) : NULL, "applied_index",
        heard ? json_integer((json_int_t)report.applied_index) : NULL, "lag",
        heard ? json_integer((json_int_t)newest_index - (json_int_t)report.applied_index) : NULL);
}

/* Of one that is out of reach too, since a browser may still reach it. */
static void add_listeners(json_t *row, const struct member *self, int member)
{
    struct report last =
        member == member_self(self) ? gossip_report(self, member) : self->reports[member];
    json_object_update_new(row, json_pack("{s:s?, s:s?}", "http",
                                          last.http[0] != '\0' ? last.http : NULL, "api",
                                          last.api[0] != '\0' ? last.api : NULL));
}

static json_t *members_json(const struct member *self)
{
    uint64_t newest_index = 0;
    for (int i = 0; i < member_peers(self)->count; i++) {
        uint64_t index = gossip_report(self, i).applied_index;
        newest_index = MAX(newest_index, index);
    }
    json_t *members = json_array();
    for (int i = 0; i < member_peers(self)->count; i++) {
        if (member_is_listed(self, i)) {
            json_t *member = member_json(self, i, newest_index);
            json_object_set_new(member, "pace", pace_json(self, i));
            add_listeners(member, self, i);
            json_array_append_new(members, member);
        }
    }
    return members;
}

static const struct {
    uint16_t number;
    const char *name;
} trap_kinds[TRAP_KINDS] = {
    {0, "other"},
    {UMAD_SM_LINK_STATE_CHANGED_TRAP, "link_state"},
    {UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP, "link_integrity"},
    {UMAD_SM_BUFFER_OVERRUN_THRESHOLD_TRAP, "buffer_overrun"},
    {UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP, "flow_control"},
    {UMAD_SM_LOCAL_CHANGES_TRAP, "local_change"},
    {UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP, "system_guid"},
    {UMAD_SM_BAD_MKEY_TRAP, "bad_m_key"},
    {UMAD_SM_BAD_PKEY_TRAP, "bad_p_key"},
    {UMAD_SM_BAD_QKEY_TRAP, "bad_q_key"},
    {UMAD_SM_BAD_SWITCH_PKEY_TRAP, "bad_p_key_at_switch"},
};

void member_count_trap(struct member *self, const struct mad_notice *notice)
{
    size_t kind = TRAP_KINDS - 1;
    while (kind > 0 && !(notice->is_generic && notice->trap == trap_kinds[kind].number)) {
        kind--;
    }
    self->traps[kind]++;
}

static json_t *traps_json(const struct member *self)
{
    json_t *traps = json_object();
    for (size_t i = 0; i < TRAP_KINDS; i++) {
        json_object_set_new(traps, trap_kinds[i].name, json_integer((json_int_t)self->traps[i]));
    }
    return traps;
}

static json_t *counters_json(const struct member *self, const struct sm_status *sm)
{
    struct sa_counters sa = sa_counters(self->sa);
    uint64_t malformed = self->malformed + sm->malformed + sa.malformed;
    return json_pack("{s:I, s:I, s:I, s:I, s:i, s:I, s:I, s:I, s:I, s:I, s:I, s:o}", "gets",
                     (json_int_t)sm->smps.gets, "sets", (json_int_t)sm->smps.sets, "retries",
                     (json_int_t)sm->smps.retries, "unanswered", (json_int_t)sm->smps.unanswered,
                     "window", sm->window, "traps", (json_int_t)sm->traps, "sa_requests",
                     (json_int_t)sa.requests, "sa_dropped", (json_int_t)sa.dropped, "malformed",
                     (json_int_t)malformed, "refused_joins", (json_int_t)sa.refused_joins,
                     "port_drops", (json_int_t)self->port_drops, "traps_by_kind", traps_json(self));
}

static json_t *peers_json(const struct member *self)
{
    char *list = peers_format(member_peers(self));
    json_t *text =
        json_string(member_peers(self)->all[member_self(self)].address[0] != '\0' ? list : "");
    free(list);
    return text;
}

static void add_isolation(json_t *status, const struct member *self, const struct sm_status *sm)
{
    const struct fabric_member *seen = table_get(member_state(self)->members, sm->watched_master);
    uint64_t lost_s = json_true_at(status, "quorum") ? 0 : self->quorum.lost_s;
    json_object_update_new(status, json_pack("{s:o?, s:s?}", "no_quorum_since",
                                             lost_s != 0 ? json_integer((json_int_t)lost_s) : NULL,
                                             "master_on_fabric", seen != NULL ? seen->name : NULL));
}

json_t *member_status(const struct member *self)
{
    struct cluster_state cluster = cluster_state(self->cluster);
    struct sm_status sm = sm_status(self->sm);
    int master = gossip_master(self);
    json_t *status =
        json_pack("{s:s, s:s, s:s?, s:b, s:b, s:I, s:o, s:o, s:o, s:o}", "node",
                  member_name(self, member_self(self)), "version", QSM_VERSION, "master",
                  master != CLUSTER_NOBODY ? member_name(self, master) : NULL, "degraded",
                  master != CLUSTER_NOBODY && gossip_report(self, master).degraded, "quorum",
                  cluster.leader != CLUSTER_NOBODY, "term", (json_int_t)cluster.term, "peers",
                  peers_json(self), "members", members_json(self), "alarms", alarms_list(self),
                  "counters", counters_json(self, &sm));
    add_isolation(status, self, &sm);
    json_object_set_new(status, "timers", timers_json(self));
    json_object_set_new(status, "polling", polling_status(self->polling));
    if (self->io.add_status != NULL) {
        self->io.add_status(self->io.ctx, status);
    }
    return status;
}

const char *member_lack(const struct member *self)
{
    int leader = cluster_state(self->cluster).leader;
    bool is_stalled =
        self->stalls.text.text[0] != '\0' ||
        (leader != CLUSTER_NOBODY && gossip_report(self, leader).stall.text[0] != '\0');
    return leader == CLUSTER_NOBODY                ? "no quorum"
           : gossip_master(self) == CLUSTER_NOBODY ? "no master"
           : !sm_status(self->sm).link_up          ? "no link"
           : is_stalled                            ? "stalled: see the alarms"
                                                   : NULL;
}

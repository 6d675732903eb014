/*
 * qsmctl drill: proves that every member can take over. Each step moves mastership while a witness
 * (daemon/drill.c) times the SA's answers, and then compares the state with the one at the start.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/progress.h"
#include "store/backup_diff.h"
#include "view/doctor.h"

enum { POLL_US = 10000, SETTLE_S = 3, PATIENCE_S = 30, REJOIN_S = 10 };
/* A master probes so many hosts at a time, and is given this long for them. */
enum { PROBED_HOSTS = 400, PROBE_S = 10 };

#define ROW_FORMAT "%-9s %-12s %-12s %8s %7s %8s %7s %13s  %s\n"

struct drill {
    const struct ctl *ctl;
    bool crashes;
    struct backup start;
    json_t *members; /* As at the start. */
    json_t *status;  /* The latest. */
    json_t *steps;
    uint64_t slowness_s; /* What a takeover needs on top, where commits are slow. */
    struct error error;
};

struct verdict {
    size_t changes[BACKUP_CONFIGURATION + 1]; /* By topic. */
    struct backup_difference first;
};

/* Takes the reference to 'request'. Replaces '*result'. */
static bool call(struct drill *drill, json_t *request, json_t **result)
{
    json_decref(*result);
    *result = NULL;
    return ctl_request(drill->ctl, request, result, NULL, &drill->error) == 0;
}

/* 'reply' may be NULL. */
static bool cue(struct drill *drill, const char *member, const char *part, json_t **reply)
{
    json_t *ignored = NULL;
    bool played =
        call(drill,
             json_pack("{s:s, s:s, s:s}", "command", "drill-part", "member", member, "part", part),
             reply != NULL ? reply : &ignored);
    json_decref(ignored);
    return played;
}

/* Waits until the cluster is at rest under any master but 'fallen', which may be NULL. */
static bool await_rest(struct drill *drill, const char *fallen, int patience_s)
{
    for (uint64_t end_s = ctl_now_s() + patience_s; ctl_now_s() < end_s; usleep(POLL_US)) {
        if (!call(drill, ctl_named("status"), &drill->status)) {
            return false;
        }
        if (fallen != NULL && strcmp(json_text_at(drill->status, "master"), fallen) == 0) {
            error_format(&drill->error, "no member has taken over from %s", fallen);
        } else if (doctor_is_at_rest(drill->status, &drill->error)) {
            return true;
        }
        progress_show("Waiting: %s", drill->error.text);
    }
    return false;
}

/* Waits until the witness has had one more answer from the SA. */
static bool await_answer(struct drill *drill, const char *witness, json_t **report)
{
    json_int_t before = -1;
    for (uint64_t end_s = ctl_now_s() + PATIENCE_S + drill->slowness_s; ctl_now_s() < end_s;
         usleep(POLL_US)) {
        if (!cue(drill, witness, "report", report)) {
            return false;
        }
        if (before >= 0 && json_integer_at(*report, "answers") > before) {
            return true;
        }
        before = json_integer_at(*report, "answers");
        progress_show("Waiting for the SA to answer %s", witness);
    }
    error_format(&drill->error, "%s has had no answer from the SA for %" PRIu64 " s", witness,
                 PATIENCE_S + drill->slowness_s);
    return false;
}

/* Hosts may register more at any time. Only what goes missing counts against the drill. */
static void count_change(void *ctx, const struct backup_difference *difference)
{
    struct verdict *verdict = ctx;
    if (difference->topic == BACKUP_LIDS || difference->topic == BACKUP_TABLES ||
        (difference->topic == BACKUP_REGISTRATIONS && difference->how == BACKUP_REMOVED)) {
        verdict->changes[difference->topic]++;
        verdict->first = verdict->first.text[0] != '\0' ? verdict->first : *difference;
    }
}

/* A host that hears of a new master may leave its groups and join them again, so it gets time. */
static bool compare(struct drill *drill, struct verdict *verdict)
{
    for (uint64_t end_s = ctl_now_s() + REJOIN_S + drill->slowness_s;; usleep(10 * POLL_US)) {
        struct backup view = {0};
        int rc = ctl_fetch_backup(drill->ctl, &view, &drill->error);
        *verdict = (struct verdict){0};
        if (rc == 0) {
            backup_diff(&drill->start.fabric, &view.fabric, count_change, verdict);
        }
        backup_close(&view);
        if (verdict->first.text[0] == '\0' || verdict->first.topic != BACKUP_REGISTRATIONS ||
            ctl_now_s() >= end_s) {
            return rc == 0;
        }
    }
}

static void print_step(const json_t *step, bool same)
{
    char time[24], smps[24], gap[24], gently[24], reregistered[24];
    const json_t *told = json_object_get(step, "hosts_told");
    snprintf(gently, sizeof(gently), "%lld",
             json_integer_at(told, "by_pkey") + json_integer_at(told, "by_address"));
    snprintf(reregistered, sizeof(reregistered), "%lld", json_integer_at(told, "by_reregister"));
    snprintf(time, sizeof(time), "%lld ms", json_integer_at(step, "time_ms"));
    snprintf(smps, sizeof(smps), "%lld", json_integer_at(step, "smps"));
    snprintf(gap, sizeof(gap), "%lld ms", json_integer_at(step, "sa_gap_ms"));
    printf(ROW_FORMAT, json_text_at(step, "kind"), json_text_at(step, "from"),
           json_text_at(step, "to"), time, smps, gap, gently, reregistered,
           same ? "the same" : "CHANGED");
    fflush(stdout);
}

static bool record(struct drill *drill, const char *kind, const char *from, const json_t *report)
{
    const json_t *takeover = json_object_get(drill->status, "last_takeover");
    double time_ms = json_number_at(takeover, "total_ms");
    struct verdict verdict;
    if (!compare(drill, &verdict)) {
        return false;
    }
    json_t *step = json_pack("{s:s, s:s, s:s, s:I, s:I, s:I, s:b, s:b, s:b}", "kind", kind, "from",
                             from, "to", json_text_at(takeover, "master"), "time_ms",
                             (json_int_t)time_ms, "smps", json_integer_at(takeover, "smps"),
                             "sa_gap_ms", json_integer_at(report, "longest_gap_ms"), "lids_same",
                             verdict.changes[BACKUP_LIDS] == 0, "tables_same",
                             verdict.changes[BACKUP_TABLES] == 0, "registrations_kept",
                             verdict.changes[BACKUP_REGISTRATIONS] == 0);
    json_object_set(step, "floated", json_object_get(takeover, "floated"));
    json_object_set(step, "hosts_told", json_object_get(takeover, "hosts_told"));
    json_array_append_new(drill->steps, step);
    bool same = verdict.first.text[0] == '\0';
    if (!drill->ctl->json) {
        print_step(step, same);
    }
    if (!same) {
        error_format(&drill->error, "the state has changed, first in this: %s", verdict.first.text);
    }
    return same;
}

static const char *member_name(const struct drill *drill, size_t index)
{
    const json_t *members = drill->members;
    return json_text_at(json_array_get(members, index % json_array_size(members)), "name");
}

static bool hand_over(struct drill *drill, const char *heir)
{
    return call(drill, json_pack("{s:s, s:s}", "command", "handover", "member", heir),
                &drill->status) &&
           await_rest(drill, NULL, PATIENCE_S + drill->slowness_s);
}

/* The status takes a while to miss a member, so only the victim's own word shows that it is back.
 * Until then, another crash would cost the quorum. */
static bool crash(struct drill *drill, const char *victim)
{
    if (!cue(drill, victim, "drop-out", NULL) ||
        !await_rest(drill, victim, PATIENCE_S + drill->slowness_s)) {
        return false;
    }
    for (uint64_t end_s = ctl_now_s() + PATIENCE_S + drill->slowness_s; ctl_now_s() < end_s;
         usleep(POLL_US)) {
        if (cue(drill, victim, "rest", NULL)) {
            return await_rest(drill, NULL, PATIENCE_S + drill->slowness_s);
        }
    }
    error_format(&drill->error, "%s has not come back", victim);
    return false;
}

/* A master cannot probe its own host, so the first two do it. Members of a release that has no
 * probe write stored format 1, and are not asked. */
static bool probe_hosts(struct drill *drill, const char *master)
{
    json_t *result = NULL;
    bool is_busy = json_array_size(drill->steps) < 2 && fabric_format(&drill->start.fabric) >= 2;
    uint64_t rounds = 1 + table_count(drill->start.fabric.addresses) / PROBED_HOSTS;
    uint64_t patience_s = PATIENCE_S + rounds * (PROBE_S + drill->slowness_s);
    uint64_t end_s = ctl_now_s() + patience_s;
    for (bool start = true; is_busy; start = false, usleep(10 * POLL_US)) {
        if (ctl_now_s() >= end_s) {
            error_format(&drill->error, "%s is still probing its hosts after %" PRIu64 " s", master,
                         patience_s);
            json_decref(result);
            return false;
        }
        if (!call(drill,
                  json_pack("{s:s, s:s, s:b}", "command", "probe-hosts", "member", master, "start",
                            start),
                  &result)) {
            return false;
        }
        is_busy = json_true_at(result, "probing");
        progress_show("Finding out which hosts can be told gently");
    }
    json_decref(result);
    return true;
}

/* Hands over to member number 'member', or with 'crashes' makes that master drop out. */
static bool take_step(struct drill *drill, size_t member, bool crashes)
{
    const char *name = member_name(drill, member), *witness = member_name(drill, member + 1);
    char *from = xstrdup(json_text_at(drill->status, "master"));
    json_t *report = NULL;
    bool done = probe_hosts(drill, from) && cue(drill, witness, "watch", NULL) &&
                await_answer(drill, witness, &report) &&
                (crashes ? crash : hand_over)(drill, name) &&
                await_answer(drill, witness, &report) && cue(drill, witness, "rest", NULL) &&
                record(drill, crashes ? "crash" : "handover", from, report);
    json_decref(report);
    free(from);
    return done;
}

static bool make_master(struct drill *drill, size_t member)
{
    return strcmp(json_text_at(drill->status, "master"), member_name(drill, member)) == 0 ||
           take_step(drill, member, false);
}

static bool begin(struct drill *drill)
{
    size_t needed = drill->crashes ? 3 : 2;
    bool is_safe = await_rest(drill, NULL, SETTLE_S);
    drill->slowness_s = ctl_commits_s(drill->status, 12);
    if (is_safe && json_array_size(json_object_get(drill->status, "members")) < needed) {
        is_safe = false;
        error_format(&drill->error, "this drill needs %zu members", needed);
    }
    if (!is_safe) {
        struct error why = drill->error;
        error_format(&drill->error, "it is not safe to begin: %s", why.text);
    }
    drill->members = json_incref(json_object_get(drill->status, "members"));
    return is_safe && ctl_fetch_backup(drill->ctl, &drill->start, &drill->error) == 0;
}

static bool go_round(struct drill *drill)
{
    size_t count = json_array_size(json_object_get(drill->status, "members")), first = 0;
    while (first < count &&
           strcmp(member_name(drill, first), json_text_at(drill->status, "master")) != 0) {
        first++;
    }
    if (!drill->ctl->json) {
        printf(ROW_FORMAT, "STEP", "FROM", "TO", "TIME", "SMPS", "SA GAP", "GENTLY", "REREGISTERED",
               "LIDS, TABLES, REGISTRATIONS");
    }
    for (size_t member = first; member < first + count; member++) {
        if (!make_master(drill, member) || (drill->crashes && !take_step(drill, member, true))) {
            return false;
        }
    }
    return make_master(drill, first);
}

static int run(struct ctl *ctl)
{
    struct drill drill = {.ctl = ctl, .crashes = ctl_flag(ctl, "crash")};
    drill.steps = json_array();
    bool passed = begin(&drill) && go_round(&drill);
    progress_end();
    text_make_plain(drill.error.text);
    json_t *result = json_pack("{s:b, s:s?, s:o}", "ok", passed, "error",
                               passed ? NULL : drill.error.text, "steps", drill.steps);
    if (ctl->json) {
        ctl_print_json(result);
    } else if (passed) {
        printf("The drill has passed, and %s is master again.\n",
               json_text_at(drill.status, "master"));
    }
    json_decref(result);
    json_decref(drill.status);
    json_decref(drill.members);
    backup_close(&drill.start);
    return passed ? CTL_OK : ctl_fail("the drill has stopped: %s", drill.error.text);
}

const struct ctl_command drill_ctl[] = {
    {{"drill", "Make each member the master in turn, and check the outcome",
      ARGUMENTS({"crash", ARG_FLAG,
                 .help = "Make each master in turn drop out without warning, for 3 s"}),
      .details =
          "It begins only if the cluster is whole and idle, and stops at the first failure.\n"},
     run},
    {{0}},
};

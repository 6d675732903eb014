#include "ctl/edit.h"

#include <unistd.h>

#include "ctl/columns.h"
#include "ctl/progress.h"

enum {
    POLL_US = 20000,
    /* How long to wait for the master to plan, and then for the number of nodes left to change. */
    PLAN_S = 120,
    PATIENCE_S = 10,
};

static void print_pending(const json_t *progress, bool planned)
{
    struct columns columns = {.count = 2};
    if (!planned) {
        puts(json_is_false(json_object_get(progress, "has_master"))
                 ? "Committed. qsm is not master now, so nothing was written to the fabric."
                 : "Committed. The master has not acted on it yet: see \"qsmctl doctor\".");
        return;
    }
    printf("Committed. %lld nodes have not confirmed, and the master keeps trying:\n",
           json_integer_at(progress, "n_pending"));
    JSON_FOREACH (node, progress, "pending") {
        columns_add(&columns, "  %s", json_text_at(node, "guid"));
        columns_add(&columns, "%s", json_text_at(node, "description"));
    }
    columns_flush(&columns, stdout);
}

/* Waits until the fabric has the edit that gave 'result', and returns whether it does. After a
 * while it lists the nodes that do not have it yet, which the master keeps trying. */
static bool await_fabric(const struct ctl *ctl, const json_t *result)
{
    json_int_t n_pending = -1, least_pending = INT64_MAX;
    bool changed = json_true_at(result, "changed");
    for (uint64_t end_s = ctl_now_s() + PLAN_S;; usleep(POLL_US)) {
        json_t *progress = ctl_call(ctl, ctl_named("progress"));
        if (progress == NULL) {
            return false;
        }
        bool planned = json_integer_at(progress, "change") >= json_integer_at(result, "change") &&
                       json_true_at(progress, "planned");
        n_pending = planned ? json_integer_at(progress, "n_pending") : n_pending;
        /* A count that goes up and down, as under a link that flaps, is no progress. */
        if (planned && n_pending < least_pending) {
            least_pending = n_pending;
            end_s = ctl_now_s() + PATIENCE_S + ctl_commits_s(progress, 4);
        }
        bool complete = planned && n_pending == 0;
        bool over = complete || ctl_now_s() >= end_s ||
                    json_is_false(json_object_get(progress, "has_master"));
        if (over) {
            progress_end();
        } else if (planned) {
            progress_show("Committed; %lld nodes have yet to confirm", n_pending);
        } else {
            progress_show("Committed; the master is planning");
        }
        if (complete && changed && !ctl->json) {
            puts("Committed, and the fabric has it.");
        } else if (over && !complete && changed && !ctl->json) {
            print_pending(progress, planned);
        }
        json_decref(progress);
        if (over) {
            return complete;
        }
    }
}

static void print_port(const json_t *port, struct columns *columns)
{
    JSON_FOREACH (change, port, "changes") {
        const char *from = json_text_at(change, "from"), *to = json_text_at(change, "to");
        columns_add(columns, "  %s", change_at == 0 ? json_text_at(port, "guid") : "");
        columns_add(columns, "%s", change_at == 0 ? json_text_at(port, "description") : "");
        if (strcmp(from, "none") == 0) {
            columns_add(columns, "gains %s %s, %s", json_text_at(change, "pkey"),
                        json_text_at(change, "name"), to);
        } else if (strcmp(to, "none") == 0) {
            columns_add(columns, "loses %s %s", json_text_at(change, "pkey"),
                        json_text_at(change, "name"));
        } else {
            columns_add(columns, "goes from %s to %s in %s %s", from, to,
                        json_text_at(change, "pkey"), json_text_at(change, "name"));
        }
    }
}

void ctl_print_preview(const json_t *result, size_t max_ports, FILE *out)
{
    const json_t *ports = json_object_get(result, "ports");
    json_int_t n_losing = json_integer_at(result, "n_losing"),
               n_gaining = json_integer_at(result, "n_gaining");
    struct columns columns = {.count = 3};
    size_t index;
    JSON_FOREACH (line, result, "notes") {
        fprintf(out, "%s\n", json_string_value(line));
    }
    if (n_losing + n_gaining > 0) {
        fprintf(out, "Ports that lose access: %lld. Ports that gain access: %lld.\n", n_losing,
                n_gaining);
    }
    for (index = 0; index < MIN(json_array_size(ports), max_ports); index++) {
        print_port(json_array_get(ports, index), &columns);
    }
    columns_flush(&columns, out);
    if (index < json_array_size(ports) || (json_int_t)index < MAX(n_losing, n_gaining)) {
        fputs("  and more\n", out);
    }
    JSON_FOREACH (line, result, "warnings") {
        fprintf(out, "Warning: %s\n", json_string_value(line));
    }
    if (*json_text_at(result, "disruption") != '\0') {
        fprintf(out, "Disruptive: %s\n", json_text_at(result, "disruption"));
    }
}

/* What is agreed to is the preview, so the edit is tied to the revision and the count that it had.
 */
static int ask_first(struct ctl *ctl, bool *has_asked)
{
    json_t *trial = json_copy(ctl->request);
    json_object_set_new(trial, "dry_run", json_true());
    json_t *preview = ctl_call(ctl, trial);
    if (preview == NULL) {
        return CTL_FAILED;
    }
    json_object_update_missing_new(
        ctl->request, json_pack("{s:O, s:O}", "expect", json_object_get(preview, "revision"),
                                "max_removals", json_object_get(preview, "n_losing")));
    char answer[16] = "";
    *has_asked = json_integer_at(preview, "n_losing") > 0 || json_true_at(preview, "opens_hosts");
    if (*has_asked) {
        ctl_print_preview(preview, SIZE_MAX, stderr);
        fputs("Go ahead? [y/N] ", stderr);
    }
    json_decref(preview);
    if (*has_asked && (fgets(answer, sizeof(answer), stdin) == NULL || strspn(answer, "yY") == 0)) {
        return ctl_fail("nothing was changed");
    }
    return CTL_OK;
}

json_t *ctl_commit(struct ctl *ctl)
{
    bool is_policy = ctl->own->command.flags & COMMAND_POLICY;
    bool is_dry = ctl_flag(ctl, "dry_run"), has_asked = false;
    if (is_policy && !is_dry && !ctl->yes && isatty(STDIN_FILENO) &&
        ask_first(ctl, &has_asked) != CTL_OK) {
        return NULL;
    }
    json_t *result = ctl_call(ctl, json_incref(ctl->request));
    if (result == NULL) {
        return NULL;
    }
    bool changed = json_true_at(result, "changed");
    if (!ctl->json) {
        if (ctl->own->print != NULL) {
            ctl->own->print(result);
        }
        if (!has_asked) {
            ctl_print_preview(result, is_dry ? SIZE_MAX : CTL_FEW_PORTS, stdout);
        }
        const char *outcome = !changed ? "Nothing changes." : is_dry ? "This was a dry run." : "";
        if (is_policy && json_integer_at(result, "revision") > 0) {
            printf("%s%s %lld.\n", outcome, *outcome != '\0' ? " The revision stays" : "Revision",
                   json_integer_at(result, "revision"));
        } else if (*outcome != '\0') {
            puts(outcome);
        }
        fflush(stdout);
    }
    if (json_true_at(result, "installed") && changed && !ctl->json) {
        puts("Committed, and the fabric enforces it.");
    } else if (!is_dry && !json_true_at(result, "installed")) {
        json_object_set_new(result, "installed", json_boolean(await_fabric(ctl, result)));
    }
    return result;
}

int ctl_edit(struct ctl *ctl)
{
    json_t *result = ctl_commit(ctl);
    bool falls_short = ctl->own->command.flags & COMMAND_MUST_INSTALL &&
                       json_is_false(json_object_get(result, "installed"));
    return ctl_report(ctl, result, "%s", "") == CTL_OK && !falls_short ? CTL_OK : CTL_FAILED;
}

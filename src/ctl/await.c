/* Follows a committed edit until the ports have it. */
#include <time.h>
#include <unistd.h>

#include "ctl/columns.h"
#include "ctl/ctl.h"
#include "ctl/progress.h"

enum {
    POLL_US = 20000,
    /* How long to wait for the master to plan, and then for the number of nodes left to change. */
    PLAN_S = 120,
    PATIENCE_S = 10,
};

static time_t now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

static json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void print_pending(const json_t *progress, bool planned)
{
    struct columns columns = {.count = 2};
    size_t index;
    const json_t *node;
    if (!planned) {
        puts("Committed. No master has acted on it yet: see the status.");
        return;
    }
    printf("Committed. %lld nodes have not confirmed, and the master keeps trying:\n",
           number(progress, "n_pending"));
    json_array_foreach (json_object_get(progress, "pending"), index, node) {
        columns_add(&columns, "  %s", json_string_value(json_object_get(node, "guid")));
        columns_add(&columns, "%s", json_string_value(json_object_get(node, "description")));
    }
    columns_print(&columns, stdout);
    columns_close(&columns);
}

bool ctl_await_fabric(const struct ctl *ctl, const json_t *result, bool quiet)
{
    json_int_t n_pending = -1;
    for (time_t end_s = now_s() + PLAN_S;; usleep(POLL_US)) {
        json_t *progress = ctl_call(ctl, json_pack("{s:s}", "command", "progress"));
        if (progress == NULL) {
            return false;
        }
        bool planned = number(progress, "change") >= number(result, "change") &&
                       json_is_true(json_object_get(progress, "planned"));
        if (planned && number(progress, "n_pending") != n_pending) {
            n_pending = number(progress, "n_pending");
            end_s = now_s() + PATIENCE_S;
        }
        bool complete = planned && n_pending == 0;
        bool over =
            complete || now_s() >= end_s || json_is_false(json_object_get(progress, "has_master"));
        if (over) {
            progress_end();
        } else if (planned) {
            progress_show("Committed; %lld nodes have yet to confirm", n_pending);
        } else {
            progress_show("Committed; the master is planning");
        }
        if (complete && !quiet) {
            puts("Committed, and the fabric has it.");
        } else if (over && !quiet) {
            print_pending(progress, planned);
        }
        json_decref(progress);
        if (over) {
            return complete;
        }
    }
}

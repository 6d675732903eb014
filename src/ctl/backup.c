/* qsmctl backup: takes, verifies and compares backups. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/json.h"
#include "ctl/view.h"
#include "store/backup_diff.h"

static void print_summary(const char *verb, const char *path, const struct backup *backup,
                          bool as_json)
{
    const struct fabric *state = &backup->fabric;
    struct fabric_census census = fabric_census(state);
    const struct {
        const char *name;
        size_t count;
    } counts[] = {
        {"switches", census.switches},
        {"adapters", census.adapters},
        {"lids", table_count(state->lids)},
        {"partitions", table_count(state->partitions)},
        {"revisions", table_count(state->revisions)},
        {"groups", table_count(state->groups)},
        {"memberships", table_count(state->memberships)},
        {"services", table_count(state->services)},
        {"subscriptions", table_count(state->subscriptions)},
        {"events", table_count(state->events)},
    };
    json_t *summary =
        json_pack("{s:I, s:s, s:s, s:I}", "time", (json_int_t)backup->time_s, "member",
                  backup->member, "release", backup->release, "format", (json_int_t)backup->format);
    if (!as_json) {
        printf("%s %s: taken %s from %s, release %s, stored format %" PRIu64 "\n", verb, path,
               view_time(backup->time_s).text, backup->member, backup->release, backup->format);
    }
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        json_object_set_new(summary, counts[i].name, json_integer((json_int_t)counts[i].count));
        if (!as_json) {
            printf("%zu %s%s", counts[i].count, counts[i].name,
                   i + 1 < ARRAY_SIZE(counts) ? ", " : "\n");
        }
    }
    if (as_json) {
        ctl_print_json(summary);
    }
    json_decref(summary);
}

/* Decodes what it has encoded, as a state from the node is, so that the file is known to open. */
static int read_data_dir(const char *directory, struct view *view, struct error *error)
{
    struct backup found = {.time_s = time(NULL), .member = "a data directory"};
    /* A running qsmd holds this lock, and would change the tables while we read them. */
    int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0) {
        return error_set(error, -errno, "cannot open the data directory %s: %m", directory);
    }
    int rc =
        flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK
            ? error_set(error, -EBUSY, "a qsmd is running on %s: leave out --data-dir", directory)
            : backup_read_data_dir(directory, &found, error);
    close(lock);
    if (rc == 0) {
        backup_encode(&found, &view->bytes);
        rc = backup_decode(view->bytes.bytes, view->bytes.size, directory, &view->backup, error);
    }
    backup_close(&found);
    return rc;
}

/* The backup is good whether or not the cluster can record it. */
static void tell_cluster(const struct ctl *ctl, const json_t *status)
{
    json_t *result = NULL;
    struct error error;
    if (!json_true_at(status, "quorum")) {
        ctl_fail("warning: this node has no quorum, so its state may be behind the others'");
    } else if (ctl_request(ctl, (struct api_client){0},
                           json_pack("{s:s}", "command", "note-backup"), &result, &error) < 0) {
        ctl_fail("warning: the cluster has not recorded the backup: %s", error.text);
    }
    json_decref(result);
}

static int take(const struct ctl *ctl, const char *path, const char *data_dir, bool as_json)
{
    struct view view = {0};
    struct error error;
    int rc = data_dir != NULL ? read_data_dir(data_dir, &view, &error)
                              : view_fetch(ctl, VIEW_WHOLE, &view, &error);
    if (rc == 0 && fabric_subnet(&view.backup.fabric) == NULL) {
        rc = error_set(&error, -ENODATA, "this node has no state yet, so there is nothing to save");
    }
    if (rc == 0) {
        rc = backup_save(path, &view.bytes, &error);
    }
    if (rc == 0 && data_dir == NULL) {
        tell_cluster(ctl, view.status);
    }
    if (rc == 0) {
        print_summary("Wrote", path, &view.backup, as_json);
    }
    view_close(&view);
    return rc == 0 ? CTL_OK : ctl_fail("%s", error.text);
}

static int verify(const char *path, bool as_json)
{
    struct backup backup = {0};
    struct error error;
    int rc = backup_load(path, &backup, &error);
    if (rc == 0) {
        print_summary("Verified", path, &backup, as_json);
    }
    backup_close(&backup);
    return rc == 0 ? CTL_OK : ctl_fail("%s", error.text);
}

static void add_difference(void *ctx, const struct backup_difference *difference)
{
    static const char *const hows[] = {"added", "removed", "changed"};
    json_array_append_new(ctx, json_pack("{s:s, s:s, s:s}", "topic",
                                         backup_topic_name(difference->topic), "change",
                                         hows[difference->how], "text", difference->text));
}

static int print_differences(const struct fabric *old, const struct fabric *new, bool as_json)
{
    json_t *differences = json_array(), *result = json_pack("{s:o}", "differences", differences);
    backup_diff(old, new, add_difference, differences);
    size_t count = json_array_size(differences);
    for (size_t i = 0; !as_json && i < count; i++) {
        const json_t *difference = json_array_get(differences, i);
        printf("%-13s  %-7s  %s\n", json_text_at(difference, "topic"),
               json_text_at(difference, "change"), json_text_at(difference, "text"));
    }
    if (as_json) {
        ctl_print_json(result);
    } else if (count == 0) {
        puts("No differences.");
    }
    json_decref(result);
    return count == 0 ? CTL_OK : CTL_FAILED;
}

static int compare(const struct ctl *ctl, const char *path, const char *other_path, bool as_json)
{
    struct view old = {0}, new = {0};
    struct error error;
    int rc = backup_load(path, &old.backup, &error);
    if (rc == 0) {
        rc = other_path != NULL ? backup_load(other_path, &new.backup, &error)
                                : view_fetch(ctl, VIEW_WHOLE, &new, &error);
    }
    int status = rc == 0 ? print_differences(&old.backup.fabric, &new.backup.fabric, as_json)
                         : ctl_fail("%s", error.text);
    view_close(&old);
    view_close(&new);
    return status;
}

static int run(const struct ctl *ctl, int argc, char **argv)
{
    static const struct option options[] = {{"verify", no_argument, NULL, 'v'},
                                            {"compare", no_argument, NULL, 'c'},
                                            {"data-dir", required_argument, NULL, 'd'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    const char *data_dir = NULL;
    bool as_json = false;
    int mode = 0;
    for (int option; (option = ctl_next_option(ctl, argc, argv, options)) != -1;) {
        if (option == '?') {
            return CTL_BAD_USAGE;
        }
        if (option == 'j') {
            as_json = true;
        } else if (mode != 0) {
            return ctl_bad_usage(ctl, "give only one of --verify, --compare and --data-dir");
        } else {
            mode = option;
            data_dir = option == 'd' ? optarg : NULL;
        }
    }
    if (argc == optind || argc - optind > (mode == 'c' ? 2 : 1) || argv[optind][0] == '\0') {
        return ctl_bad_usage(ctl, "backup takes the name of one file, or with --compare up to two");
    }
    return mode == 'v'   ? verify(argv[optind], as_json)
           : mode == 'c' ? compare(ctl, argv[optind], argv[optind + 1], as_json)
                         : take(ctl, argv[optind], data_dir, as_json);
}

const struct ctl_command ctl_backup = {
    .name = "backup",
    .arguments = "[OPTION]... FILE",
    .summary = "Write the cluster's state to FILE, or check a backup",
    .details =
        "The file holds the fabric's keys, and only its owner can read it. To list what\n"
        "is in it, give it as --backup to nodes, ports, links, lids or events.\n\n"
        "  --verify              Check FILE, and sum up what it holds\n"
        "  --compare             List what has changed from FILE to the running cluster,\n"
        "                        or to a second file. Exits with 1 if anything has\n"
        "  --data-dir DIR        Take the state from a stopped member's directory\n" VIEW_HELP_JSON,
    .run = run,
};

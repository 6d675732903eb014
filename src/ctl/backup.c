/* qsmctl backup: takes, verifies and compares backups. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "ctl/ctl.h"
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
               text_of_time(backup->time_s).text, backup->member, backup->release, backup->format);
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

static int read_data_dir(const char *directory, struct buffer *bytes, struct error *error)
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
        backup_encode(&found, bytes);
    }
    backup_close(&found);
    return rc;
}

/* Whatever is saved has been decoded, so the file is known to open. */
static int fetch(const struct ctl *ctl, struct buffer *bytes, struct backup *backup,
                 json_t **result, struct error *error)
{
    const char *data_dir = ctl_text(ctl, "data_dir");
    int rc = data_dir != NULL ? read_data_dir(data_dir, bytes, error)
                              : ctl_request(ctl, ctl_named("backup"), result, bytes, error);
    return rc < 0 ? rc
                  : backup_decode(bytes->bytes, bytes->size, "the member's state", backup, error);
}

int ctl_fetch_backup(const struct ctl *ctl, struct backup *backup, struct error *error)
{
    struct buffer bytes = {0};
    json_t *result = NULL;
    int rc = fetch(ctl, &bytes, backup, &result, error);
    json_decref(result);
    buffer_close(&bytes);
    return rc;
}

/* The backup is good whether or not the cluster can record it. */
static void tell_cluster(const struct ctl *ctl, bool has_quorum)
{
    json_t *result = NULL;
    struct error error;
    if (!has_quorum) {
        ctl_warn("this member has no quorum, so its state may be behind the others'");
    } else if (ctl_request(ctl, ctl_named("note-backup"), &result, NULL, &error) < 0) {
        ctl_warn("the cluster has not recorded the backup: %s", error.text);
    }
    json_decref(result);
}

static int take(const struct ctl *ctl, const char *path)
{
    struct buffer bytes = {0};
    struct backup backup = {0};
    struct error error;
    json_t *result = NULL;
    int rc = fetch(ctl, &bytes, &backup, &result, &error);
    if (rc == 0 && fabric_subnet(&backup.fabric) == NULL) {
        rc = error_set(&error, -ENODATA,
                       "this member has no state yet, so there is nothing to save");
    }
    rc = rc < 0 ? rc : backup_save(path, &bytes, &error);
    if (rc == 0 && result != NULL) {
        tell_cluster(ctl, json_true_at(result, "quorum"));
    }
    if (rc == 0) {
        print_summary("Wrote", path, &backup, ctl->json);
    }
    json_decref(result);
    backup_close(&backup);
    buffer_close(&bytes);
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
    struct backup old = {0}, new = {0};
    struct error error;
    int rc = backup_load(path, &old, &error);
    if (rc == 0) {
        rc = other_path != NULL ? backup_load(other_path, &new, &error)
                                : ctl_fetch_backup(ctl, &new, &error);
    }
    int status =
        rc == 0 ? print_differences(&old.fabric, &new.fabric, as_json) : ctl_fail("%s", error.text);
    backup_close(&old);
    backup_close(&new);
    return status;
}

static int run(struct ctl *ctl)
{
    const char *path = ctl_text(ctl, "file"), *other = ctl_text(ctl, "other");
    bool verifies = ctl_flag(ctl, "verify"), compares = ctl_flag(ctl, "compare");
    if (verifies + compares + (ctl_text(ctl, "data_dir") != NULL) > 1) {
        return ctl_bad_usage(ctl, "give only one of --verify, --compare and --data-dir");
    }
    if (*path == '\0' || (other != NULL && !compares)) {
        return ctl_bad_usage(ctl, "backup takes the name of one file, or with --compare up to two");
    }
    return verifies   ? verify(path, ctl->json)
           : compares ? compare(ctl, path, other, ctl->json)
                      : take(ctl, path);
}

const struct ctl_command backup_ctl[] = {
    {{"backup", "Write the cluster's state to FILE, or check a backup",
      ARGUMENTS({"file", ARG_PATH, ARG_WORD, "FILE"},
                {"other", ARG_PATH, ARG_OPTIONAL_WORD, "OTHER"},
                {"verify", ARG_FLAG, .help = "Check FILE, and sum up what it holds"},
                {"compare", ARG_FLAG,
                 .help = "List what has changed from FILE to the cluster, or to OTHER"},
                {"data_dir", ARG_PATH, ARG_OPTION, "DIR",
                 "Take the state from a stopped member's directory"}),
      .details =
          "The file holds the fabric's keys, and only its owner can read it. To list what\n"
          "is in it, give it as --backup to a listing. --compare exits with 1 on a change.\n"},
     run},
    {{0}},
};

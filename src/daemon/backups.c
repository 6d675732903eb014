/* Backups on schedule, each encoded and written off the loop. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/daemon_state.h"

#define DIGIT "[0-9]"
#define SIX_DIGITS DIGIT DIGIT DIGIT DIGIT DIGIT DIGIT

enum { FIRST_MS = 1000, RETRY_S = 60 };

struct schedule {
    uint64_t due_us; /* NEVER while one is being written. */
    struct backup backup;
    char *path;
    int rc;
    struct error error;
};

/* Finds this member's scheduled backups, oldest first, or with 'suffix' what a crash left. */
static glob_t find_own(const struct options *options, const char *suffix)
{
    struct buffer escaped = {0};
    for (const char *c = options->backup_dir; *c != '\0'; c++) {
        buffer_put(&escaped, "\\", strchr("*?[\\", *c) != NULL);
        buffer_put(&escaped, c, 1);
    }
    char *pattern = xasprintf("%.*s/%s-" DIGIT DIGIT SIX_DIGITS "T" SIX_DIGITS "Z.backup%s",
                              (int)escaped.size, escaped.bytes, options->name, suffix);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    free(pattern);
    buffer_close(&escaped);
    return found;
}

/* 'spared' stays even if the clock has been set back, so that its name sorts first. */
static void remove_oldest(glob_t found, size_t keep, const char *spared)
{
    for (size_t i = 0, left = found.gl_pathc; i < found.gl_pathc && left > keep; i++) {
        if (strcmp(found.gl_pathv[i], spared) != 0) {
            unlink(found.gl_pathv[i]);
            left--;
        }
    }
    globfree(&found);
}

static void write_scheduled(void *arg)
{
    const struct daemon *daemon = arg;
    const struct options *options = &daemon->options;
    struct schedule *schedule = daemon->schedule;
    struct buffer bytes = {0};
    backup_encode(&schedule->backup, &bytes);
    schedule->rc = backup_save(schedule->path, &bytes, &schedule->error);
    if (schedule->rc == 0) {
        remove_oldest(find_own(options, ""), options->backup_keep, schedule->path);
        remove_oldest(find_own(options, ".partial-*"), 0, "");
    }
    buffer_close(&bytes);
    backup_close(&schedule->backup);
}

static void noted(void *arg, struct command_answer *answer)
{
    (void)arg;
    if (answer->rc < 0) {
        log_debug("backup", "the cluster has not recorded the backup: %s", answer->error.text);
    }
}

static void written(void *arg)
{
    struct daemon *daemon = arg;
    struct schedule *schedule = daemon->schedule;
    uint64_t wait_s = daemon->options.backup_interval_s;
    if (schedule->rc < 0) {
        log_error("backup", "%s", schedule->error.text);
        wait_s = MIN(wait_s, RETRY_S);
    } else if (daemon->member != NULL) {
        log_info("backup", "wrote %s", schedule->path);
        requests_record(daemon, "backup on schedule");
        json_t *request = json_pack("{s:s}", "command", "note-backup");
        member_call(daemon->member, request, &DAEMON_CALLER, noted, NULL);
        json_decref(request);
    }
    schedule->due_us = daemon_now_us(daemon) + wait_s * US_PER_S;
}

/* The newest backup's age counts, so that restarts neither skip backups nor push good ones out. */
static uint64_t seconds_until_next(const struct options *options)
{
    glob_t found = find_own(options, "");
    struct stat newest = {0};
    if (found.gl_pathc > 0) {
        stat(found.gl_pathv[found.gl_pathc - 1], &newest);
    }
    globfree(&found);
    time_t age_s = MAX(time(NULL) - newest.st_mtime, 0);
    return MAX(options->backup_interval_s - age_s, 0);
}

int backups_start(struct daemon *daemon, struct error *error)
{
    const char *directory = daemon->options.backup_dir;
    if (directory == NULL) {
        return 0;
    }
    if ((mkdir(directory, 0700) < 0 && errno != EEXIST) || access(directory, W_OK | X_OK) < 0) {
        int rc = error_set(error, -errno, "cannot write backups to %s: %m", directory);
        if (!daemon_has_run(daemon)) {
            return rc;
        }
        log_warn("backup", "%s", error->text);
    }
    daemon->schedule = xcalloc(1, sizeof(*daemon->schedule));
    daemon->schedule->due_us =
        daemon_now_us(daemon) + seconds_until_next(&daemon->options) * US_PER_S;
    return 0;
}

uint64_t backups_step(struct daemon *daemon)
{
    struct schedule *schedule = daemon->schedule;
    if (schedule == NULL || daemon_now_us(daemon) < schedule->due_us) {
        return schedule != NULL ? schedule->due_us : NEVER;
    }
    const struct fabric_master *master = fabric_master(member_state(daemon->member));
    if (master == NULL || !master->finished) { /* Its record would delay a takeover. */
        return schedule->due_us = daemon_now_us(daemon) + FIRST_MS * US_PER_MS;
    }
    char stamp[32];
    struct tm parts;
    schedule->backup = (struct backup){.time_s = daemon->loop.runtime.wall_s(NULL)};
    snprintf(schedule->backup.member, sizeof(schedule->backup.member), "%s", daemon->options.name);
    fabric_assign(&schedule->backup.fabric, member_state(daemon->member));
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){(time_t)schedule->backup.time_s}, &parts));
    free(schedule->path);
    schedule->path =
        xasprintf("%s/%s-%s.backup", daemon->options.backup_dir, daemon->options.name, stamp);
    runtime_offload(&daemon->loop.runtime, write_scheduled, written, daemon);
    return schedule->due_us = NEVER;
}

void backups_close(struct daemon *daemon)
{
    if (daemon->schedule != NULL) {
        free(daemon->schedule->path);
        free(daemon->schedule);
    }
}

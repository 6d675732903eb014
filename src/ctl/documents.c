/* The verbs that partitions, QoS rules and settings share, and qsmctl qos and settings. */
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/json.h"
#include "ctl/columns.h"
#include "ctl/edit.h"

static int apply(struct invocation *invocation)
{
    int status = ctl_put_file(invocation, "file", invocation->words[0]);
    return status == CTL_OK ? ctl_edit(invocation) : status;
}

static int take_revision(struct invocation *invocation)
{
    return invocation->n_words > 0 ? ctl_put_number(invocation, "revision", invocation->words[0])
                                   : CTL_OK;
}

/* The program's end reports a failure to write. */
static void print_text(const json_t *result)
{
    ctl_write_bytes(json_object_get(result, "bytes"), stdout);
}

static int export(struct invocation *invocation)
{
    int status = take_revision(invocation);
    return status == CTL_OK ? ctl_query(invocation, print_text) : status;
}

static int roll_back(struct invocation *invocation)
{
    int status = take_revision(invocation);
    return status == CTL_OK ? ctl_edit(invocation) : status;
}

static void print_history(const json_t *result)
{
    struct columns columns = {.count = 4};
    size_t index;
    const json_t *revision;
    columns_add(&columns, "REVISION");
    columns_add(&columns, "TIME (UTC)");
    columns_add(&columns, "WHO");
    columns_add(&columns, "WHAT");
    json_array_foreach (json_object_get(result, "revisions"), index, revision) {
        char when[32] = "";
        struct tm parts;
        if (gmtime_r(&(time_t){json_integer_at(revision, "time")}, &parts) != NULL) {
            strftime(when, sizeof(when), "%F %T", &parts);
        }
        columns_add(&columns, "%lld", json_integer_at(revision, "revision"));
        columns_add(&columns, "%s", when);
        columns_add(&columns, "%s", json_text_at(revision, "who"));
        columns_add(&columns, "%s", json_text_at(revision, "what"));
    }
    columns_print(&columns, stdout);
    columns_close(&columns);
}

static int history(struct invocation *invocation)
{
    return ctl_query(invocation, print_history);
}

/* The variables may hold arguments, so a shell reads them. */
static int run_editor(char *path)
{
    char *argv[] = {"sh", "-c", "exec ${VISUAL:-${EDITOR:-vi}} \"$1\"", "sh", path, NULL};
    pid_t child;
    int status;
    if (posix_spawn(&child, "/bin/sh", NULL, NULL, argv, environ) != 0 ||
        waitpid(child, &status, 0) < 0 || status != 0) {
        return ctl_fail("the editor failed, and nothing was changed");
    }
    return CTL_OK;
}

/* Fills in the X's of 'path'. */
static int save_for_editing(struct invocation *invocation, char *path)
{
    json_t *result = ctl_call(invocation->ctl, json_incref(invocation->request));
    if (result == NULL) {
        return CTL_FAILED;
    }
    int fd = mkstemps(path, (int)strlen(".conf"));
    FILE *out = fd >= 0 ? fdopen(fd, "w") : NULL;
    int status = out != NULL && ctl_write_bytes(json_object_get(result, "bytes"), out)
                     ? CTL_OK
                     : ctl_fail("cannot write %s: %s", path, strerror(errno));
    if (out != NULL) {
        fclose(out);
    }
    json_object_update_missing_new(
        invocation->request, json_pack("{s:O}", "expect", json_object_get(result, "revision")));
    json_decref(result);
    return status;
}

static int edit(struct invocation *invocation)
{
    const char *folder = getenv("TMPDIR");
    char *path = xasprintf("%s/qsm-%s-XXXXXX.conf", folder != NULL ? folder : "/tmp",
                           invocation->ctl->command->name);
    int status = save_for_editing(invocation, path);
    if (status == CTL_OK) {
        ctl_put_text(invocation, "command", "config_apply");
        status = run_editor(path);
        status = status == CTL_OK ? ctl_put_file(invocation, "file", path) : status;
        status = status == CTL_OK ? ctl_edit(invocation) : status;
        if (status == CTL_OK && !json_true_at(invocation->request, "dry_run")) {
            unlink(path);
        } else {
            fprintf(stderr, "Your text is kept in %s\n", path);
        }
    }
    free(path);
    return status;
}

const struct verb ctl_document_verbs[] = {
    {"apply", "config_apply", "one file", 1, 1, apply},
    {"export", "config_text", "at most a revision", 0, 1, export},
    {"edit", "config_text", NULL, 0, 0, edit},
    {"history", "config_history", NULL, 0, 0, history},
    {"rollback", "config_rollback", "at most a revision", 0, 1, roll_back},
    {0},
};

static int run_qos(const struct ctl *ctl, int argc, char **argv)
{
    static const struct verb verbs[] = {{"clear", "qos_clear", NULL, 0, 0, ctl_edit}, {0}};
    return ctl_run_verb(ctl, argc, argv, verbs, true);
}

const struct ctl_command ctl_qos = {
    .name = "qos",
    .arguments = "VERB ...",
    .summary = "Show or change the rules that give paths their SL",
    .details = "Verbs:\n" CTL_DOCUMENT_VERBS(
        "qos-policy.conf") "  clear             Drop all rules\n\n" CTL_EDIT_OPTIONS,
    .run = run_qos,
};

static void print_settings(const json_t *result)
{
    struct columns columns = {.count = 3};
    size_t index;
    const json_t *setting;
    json_array_foreach (json_object_get(result, "settings"), index, setting) {
        columns_add(&columns, "%s", json_text_at(setting, "name"));
        columns_add(&columns, "%s", json_true_at(setting, "given") ? "given" : "");
        columns_add(&columns, "%s", json_text_at(setting, "value"));
    }
    columns_print(&columns, stdout);
    columns_close(&columns);
}

static int show_settings(struct invocation *invocation)
{
    return ctl_query(invocation, print_settings);
}

static int set(struct invocation *invocation)
{
    return invocation->n_words % 2 == 0
               ? ctl_edit_with_words(invocation)
               : ctl_bad_usage(invocation->ctl, "each setting needs a value");
}

static int unset(struct invocation *invocation)
{
    invocation->words = (char *[]){invocation->words[0], "(null)"};
    invocation->n_words = 2;
    int status = ctl_edit_with_words(invocation);
    invocation->words = NULL;
    return status;
}

static int run_settings(const struct ctl *ctl, int argc, char **argv)
{
    static const struct verb verbs[] = {
        {"show", "settings_show", NULL, 0, 0, show_settings},
        {"set", "settings_set", "names and values", 2, INT_MAX, set},
        {"unset", "settings_set", "one name", 1, 1, unset},
        {0},
    };
    return ctl_run_verb(ctl, argc, argv, verbs, true);
}

const struct ctl_command ctl_settings = {
    .name = "settings",
    .arguments = "VERB ...",
    .summary = "Show or change the settings of the whole fabric",
    .details = "Verbs:\n"
               "  show              List the values in force\n"
               "  set NAME VALUE... Give settings, by their names in opensm.conf\n"
               "  unset NAME        Go back to the default, or to what the fabric "
               "had\n" CTL_DOCUMENT_VERBS("a file of settings") "\n" CTL_EDIT_OPTIONS,
    .run = run_settings,
};

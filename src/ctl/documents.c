/* Changes the partitions, the QoS rules or the settings in an editor, and describes settings. */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/edit.h"
#include "policy/settings.h"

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
static int save_for_editing(struct ctl *ctl, char *path)
{
    struct buffer text = {0};
    struct error error;
    json_t *result;
    int rc = ctl_request(ctl, json_pack("{s:s+}", "command", ctl->word, " export"), &result, &text,
                         &error);
    int fd = rc == 0 ? mkstemps(path, (int)strlen(".conf")) : -1;
    if (rc == 0 && (fd < 0 || write(fd, text.bytes, text.size) != (ssize_t)text.size)) {
        rc = error_set(&error, -EIO, "cannot write %s: %m", path);
    }
    if (fd >= 0) {
        close(fd);
    }
    json_object_update_missing_new(
        ctl->request, json_pack("{s:I}", "expect", json_integer_at(result, "revision")));
    json_decref(result);
    buffer_close(&text);
    return rc == 0 ? CTL_OK : ctl_fail("%s", error.text);
}

static int edit(struct ctl *ctl)
{
    const char *folder = getenv("TMPDIR");
    char *path = xasprintf("%s/qsm-%s-XXXXXX.conf", folder != NULL ? folder : "/tmp", ctl->word);
    int status = save_for_editing(ctl, path);
    if (status == CTL_OK) {
        json_object_set_new(ctl->request, "command", json_sprintf("%s apply", ctl->word));
        /* To change a line is not to vouch for all others. */
        json_object_set_new(ctl->request, "edited", json_true());
        status = run_editor(path);
        status = status == CTL_OK ? arguments_put_file(ctl->request, "file", path) : status;
        status = status == CTL_OK ? ctl_edit(ctl) : status;
        if (status == CTL_OK && !ctl_flag(ctl, "dry_run")) {
            unlink(path);
        } else {
            fprintf(stderr, "Your text is kept in %s\n", path);
        }
    }
    free(path);
    return status;
}

static int describe_settings(struct ctl *ctl)
{
    struct setting_description setting;
    json_t *rows = json_array(), *result = json_pack("{s:o}", "rows", rows);
    for (size_t i = 0; settings_describe(i, &setting); i++) {
        json_array_append_new(rows, json_pack("{s:s, s:s, s:s, s:s}", "name", settings_name(i).text,
                                              "range", setting.range, "default", setting.fallback,
                                              "meaning", setting.meaning));
        if (!ctl->json) {
            printf("  %s\n      %s.\n      %s%sDefault: %s.\n", settings_name(i).text,
                   setting.meaning, setting.range, setting.range[0] != '\0' ? ". " : "",
                   setting.fallback[0] != '\0' ? setting.fallback : "not set");
        }
    }
    if (ctl->json) {
        ctl_print_json(result);
    }
    json_decref(result);
    return CTL_OK;
}

#define EDIT(word)                                                         \
    {                                                                      \
        {word " edit", "Change the text in $EDITOR", .kind = COMMAND_EDIT, \
         .flags = COMMAND_POLICY},                                         \
            edit                                                           \
    }

const struct ctl_command documents_ctl[] = {
    EDIT("partition"),
    EDIT("qos"),
    EDIT("settings"),
    {{"settings describe", "Say what each setting means, without a running qsmd"},
     describe_settings},
    {{0}},
};

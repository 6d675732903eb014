/* qsmctl export. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "ctl/ctl.h"

/* What an earlier export left would tell OpenSM of rules or keys that are gone, so without 'bytes'
 * the file is removed. */
static int put_file(const char *folder, const char *name, const json_t *bytes)
{
    char *path = xasprintf("%s/%s", folder, name);
    struct buffer text = {0};
    int rc = bytes == NULL                   ? (unlink(path) == 0 || errno == ENOENT ? 0 : -errno)
             : json_take_bytes(bytes, &text) ? file_replace(path, text.bytes, text.size)
                                             : -EBADMSG;
    int status = rc == 0 ? CTL_OK
                         : ctl_fail("cannot %s %s: %s", bytes != NULL ? "write" : "remove", path,
                                    strerror(-rc));
    buffer_close(&text);
    free(path);
    return status;
}

static int run_export(struct ctl *ctl)
{
    const char *folder = ctl_text(ctl, "folder");
    bool force = ctl_flag(ctl, "force");
    json_t *result = ctl_call(ctl, ctl_named("export"));
    json_t *written = json_array(), *report = json_pack("{s:o}", "files", written);
    int status = result != NULL ? CTL_OK : CTL_FAILED;
    if (status == CTL_OK && mkdir(folder, S_IRWXU) < 0 && errno != EEXIST) {
        status = ctl_fail("cannot make %s: %s", folder, strerror(errno));
    }
    for (size_t i = 0; status == CTL_OK && !force && i < OPENSM_FILES; i++) {
        char *path = xasprintf("%s/%s", folder, opensm_files[i]);
        status = access(path, F_OK) == 0 ? ctl_fail("%s exists: add --force to replace it", path)
                                         : CTL_OK;
        free(path);
    }
    for (size_t i = 0; status == CTL_OK && i < OPENSM_FILES; i++) {
        const json_t *bytes = json_object_get(result, opensm_files[i]);
        status = put_file(folder, opensm_files[i], bytes);
        if (bytes != NULL && status == CTL_OK) {
            json_array_append_new(written, json_string(opensm_files[i]));
            if (!ctl->json) {
                printf("Wrote %s/%s\n", folder, opensm_files[i]);
            }
        }
    }
    if (status == CTL_OK && ctl->json) {
        ctl_print_json(report);
    } else if (status == CTL_OK) {
        puts("Give OpenSM all of these. If it does not find partitions.conf, it makes every host a "
             "full member.");
    }
    json_decref(report);
    json_decref(result);
    return status;
}

const struct ctl_command opensm_ctl[] = {
    {{"export", "Write the files that OpenSM needs to take the fabric back",
      ARGUMENTS(
          {"folder", ARG_PATH, ARG_WORD, "FOLDER"},
          {"force", ARG_FLAG, .help = "Replace or remove files of these names that are there"}),
      .details = "They hold the fabric's keys, so only their owner may read them.\n"},
     run_export},
    {{0}},
};

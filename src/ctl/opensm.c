/* qsmctl import and qsmctl export. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "ctl/arguments.h"
#include "ctl/edit.h"

static const struct {
    const char *name, *option;
} files[] = {
    {"opensm.conf", NULL},
    {"guid2lid", "guid2lid"},
    {"guid2mkey", "guid2mkey"},
    {"partitions.conf", "partitions"},
    {"qos-policy.conf", "qos_policy"},
};

static int take_folder(json_t *request, const char *folder)
{
    int status = CTL_OK;
    size_t count = 0;
    for (size_t i = 0; status == CTL_OK && i < ARRAY_SIZE(files); i++) {
        char *path = xasprintf("%s/%s", folder, files[i].name);
        if (access(path, F_OK) == 0 || errno != ENOENT) {
            count++;
            status = json_object_get(request, files[i].name) == NULL
                         ? arguments_put_file(request, files[i].name, path)
                         : CTL_OK;
        }
        free(path);
    }
    return count > 0 ? status : ctl_fail("%s holds none of OpenSM's files", folder);
}

/* A file goes by its name if that is one of OpenSM's, and otherwise holds options. */
static int take_file(const struct ctl *ctl, json_t *request, const char *path)
{
    size_t i = ARRAY_SIZE(files) - 1;
    while (i > 0 && strcmp(basename(path), files[i].name) != 0) {
        i--;
    }
    return json_object_get(request, files[i].name) == NULL
               ? arguments_put_file(request, files[i].name, path)
               : ctl_bad_usage(ctl, "%s would be a second %s", path, files[i].name);
}

/* Options outrank single files, and those the folders. */
static int gather_files(const struct ctl *ctl, json_t *request)
{
    const json_t *paths = json_object_get(ctl->request, "paths");
    int status = CTL_OK;
    for (size_t i = 1; i < ARRAY_SIZE(files); i++) {
        json_object_set(request, files[i].name, json_object_get(ctl->request, files[i].option));
        json_object_del(ctl->request, files[i].option);
    }
    for (int folders = 0; folders < 2; folders++) {
        for (size_t i = 0; status == CTL_OK && i < json_array_size(paths); i++) {
            struct stat info;
            const char *path = json_string_value(json_array_get(paths, i));
            if ((stat(path, &info) == 0 && S_ISDIR(info.st_mode)) == folders) {
                status = folders ? take_folder(request, path) : take_file(ctl, request, path);
            }
        }
    }
    json_object_del(ctl->request, "paths");
    return status == CTL_OK && json_object_size(request) == 0
               ? ctl_bad_usage(ctl, "import needs a file or a folder")
               : status;
}

static int run_import(struct ctl *ctl)
{
    json_t *found = json_object();
    int status = gather_files(ctl, found);
    json_object_update_new(ctl->request, found);
    return status == CTL_OK ? ctl_edit(ctl) : status;
}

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
    for (size_t i = 0; status == CTL_OK && !force && i < ARRAY_SIZE(files); i++) {
        char *path = xasprintf("%s/%s", folder, files[i].name);
        status = access(path, F_OK) == 0 ? ctl_fail("%s exists: add --force to replace it", path)
                                         : CTL_OK;
        free(path);
    }
    for (size_t i = 0; status == CTL_OK && i < ARRAY_SIZE(files); i++) {
        const json_t *bytes = json_object_get(result, files[i].name);
        status = put_file(folder, files[i].name, bytes);
        if (bytes != NULL && status == CTL_OK) {
            json_array_append_new(written, json_string(files[i].name));
            if (!ctl->json) {
                printf("Wrote %s/%s\n", folder, files[i].name);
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
    {{"import", "Take over OpenSM's options, keys, LIDs and policies",
      ARGUMENTS({"paths", ARG_PATH, ARG_OPTIONAL_WORDS, "PATH"},
                {"guid2lid", ARG_FILE, ARG_OPTION, "FILE", "Read this as guid2lid"},
                {"guid2mkey", ARG_FILE, ARG_OPTION, "FILE", "Read this as guid2mkey"},
                {"partitions", ARG_FILE, ARG_OPTION, "FILE", "Read this as partitions.conf"},
                {"qos_policy", ARG_FILE, ARG_OPTION, "FILE", "Read this as qos-policy.conf"}),
      COMMAND_EDIT, .flags = COMMAND_POLICY,
      .details =
          "A folder, such as /etc/opensm or /var/cache/opensm, is searched for opensm.conf,\n"
          "guid2lid, guid2mkey, partitions.conf and qos-policy.conf. A file with none of these\n"
          "names is read as opensm.conf. Every option that is not carried over is named.\n"},
     run_import},
    {{"export", "Write the files that OpenSM needs to take the fabric back",
      ARGUMENTS(
          {"folder", ARG_PATH, ARG_WORD, "FOLDER"},
          {"force", ARG_FLAG, .help = "Replace or remove files of these names that are there"}),
      .details = "They hold the fabric's keys, so only their owner may read them.\n"},
     run_export},
    {{0}},
};

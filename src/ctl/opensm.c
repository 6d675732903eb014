/* qsmctl import and qsmctl export. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/edit.h"

static const struct {
    const char *name, *option;
} files[] = {
    {"opensm.conf", NULL},
    {"guid2lid", "guid2lid"},
    {"guid2mkey", "guid2mkey"},
    {"partitions.conf", "partitions"},
    {"qos-policy.conf", "qos-policy"},
};

static int take_option(struct invocation *invocation, const char *option)
{
    size_t i = 1;
    while (strcmp(files[i].option, option) != 0) {
        i++;
    }
    return ctl_put_file(invocation, files[i].name, optarg);
}

static int take_folder(struct invocation *invocation, const char *folder)
{
    int status = CTL_OK;
    size_t count = 0;
    for (size_t i = 0; status == CTL_OK && i < ARRAY_SIZE(files); i++) {
        char *path = xasprintf("%s/%s", folder, files[i].name);
        if (access(path, F_OK) == 0 || errno != ENOENT) {
            count++;
            status = json_object_get(invocation->request, files[i].name) == NULL
                         ? ctl_put_file(invocation, files[i].name, path)
                         : CTL_OK;
        }
        free(path);
    }
    return count > 0 ? status : ctl_fail("%s holds none of OpenSM's files", folder);
}

/* A file goes by its name if that is one of OpenSM's, and otherwise holds options. */
static int take_file(struct invocation *invocation, const char *path)
{
    size_t i = ARRAY_SIZE(files) - 1;
    while (i > 0 && strcmp(basename(path), files[i].name) != 0) {
        i--;
    }
    return json_object_get(invocation->request, files[i].name) == NULL
               ? ctl_put_file(invocation, files[i].name, path)
               : ctl_bad_usage(invocation->ctl, "%s would be a second %s", path, files[i].name);
}

static int import(struct invocation *invocation)
{
    int status = CTL_OK;
    for (int folders = 0; folders < 2; folders++) {
        for (int i = 0; status == CTL_OK && i < invocation->n_words; i++) {
            struct stat info;
            const char *path = invocation->words[i];
            if ((stat(path, &info) == 0 && S_ISDIR(info.st_mode)) == folders) {
                status = (folders ? take_folder : take_file)(invocation, path);
            }
        }
    }
    for (size_t i = 0; status == CTL_OK && i < ARRAY_SIZE(files); i++) {
        if (json_object_get(invocation->request, files[i].name) != NULL) {
            ctl_put_text(invocation, "command", "import");
            return ctl_edit(invocation);
        }
    }
    return status != CTL_OK ? status
                            : ctl_bad_usage(invocation->ctl, "import needs a file or a folder");
}

static int run_import(const struct ctl *ctl, int argc, char **argv)
{
    struct option options[ARRAY_SIZE(files)] = {0};
    for (size_t i = 1; i < ARRAY_SIZE(files); i++) {
        options[i - 1] = (struct option){.name = files[i].option, .has_arg = required_argument};
    }
    struct invocation invocation = {.ctl = ctl};
    int status = ctl_read_invocation(&invocation, argc, argv, options, take_option);
    status = status == CTL_OK ? import(&invocation) : status;
    json_decref(invocation.request);
    return status;
}

const struct ctl_command ctl_import = {
    .name = "import",
    .arguments = "PATH...",
    .summary = "Take over OpenSM's options, keys, LIDs and policies",
    .details = "A folder, such as /etc/opensm or /var/cache/opensm, is searched for opensm.conf, "
               "guid2lid,\n"
               "guid2mkey, partitions.conf and qos-policy.conf. A file with none of these names is "
               "read as\n"
               "opensm.conf. Every option that is not carried over is named.\n\n" CTL_EDIT_OPTIONS
               "  --guid2lid FILE, --guid2mkey FILE, --partitions FILE, --qos-policy FILE\n"
               "                    Read such a file that has another name\n",
    .run = run_import,
};

/* The file appears whole, and never with the permissions of one that was there. */
static int write_file(const char *folder, const char *name, const json_t *bytes)
{
    char *path = xasprintf("%s/%s", folder, name);
    char *draft = xasprintf("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    FILE *out = fd >= 0 ? fdopen(fd, "w") : NULL;
    int status = CTL_OK;
    if (out == NULL || !ctl_write_bytes(bytes, out) || fsync(fd) < 0 || rename(draft, path) < 0) {
        status = ctl_fail("cannot write %s: %s", path, strerror(errno));
        unlink(draft);
    }
    if (out != NULL) {
        fclose(out);
    }
    free(draft);
    free(path);
    return status;
}

/* What an earlier export left would tell OpenSM of rules or keys that are gone. */
static int remove_file(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    int status = unlink(path) == 0 || errno == ENOENT
                     ? CTL_OK
                     : ctl_fail("cannot remove %s: %s", path, strerror(errno));
    free(path);
    return status;
}

static int run_export(const struct ctl *ctl, int argc, char **argv)
{
    static const struct option options[] = {
        {"force", no_argument, NULL, 'f'}, {"json", no_argument, NULL, 'j'}, {0}};
    bool force = false, as_json = false;
    for (int option; (option = ctl_next_option(ctl, argc, argv, options)) != -1;) {
        if (option == '?') {
            return CTL_BAD_USAGE;
        }
        *(option == 'f' ? &force : &as_json) = true;
    }
    if (argc - optind != 1) {
        return ctl_bad_usage(ctl, "export takes one folder");
    }
    const char *folder = argv[optind];
    json_t *result = ctl_call(ctl, json_pack("{s:s}", "command", "export"));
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
        status = bytes != NULL ? write_file(folder, files[i].name, bytes)
                               : remove_file(folder, files[i].name);
        if (bytes != NULL && status == CTL_OK) {
            json_array_append_new(written, json_string(files[i].name));
            if (!as_json) {
                printf("Wrote %s/%s\n", folder, files[i].name);
            }
        }
    }
    if (status == CTL_OK && as_json) {
        ctl_print_json(report);
    } else if (status == CTL_OK) {
        puts("Give OpenSM all of these. If it does not find partitions.conf, it makes every host a "
             "full member.");
    }
    json_decref(report);
    json_decref(result);
    return status;
}

const struct ctl_command ctl_export = {
    .name = "export",
    .arguments = "FOLDER",
    .summary = "Write the files that OpenSM needs to take the fabric back",
    .details = "They hold the fabric's keys, so only their owner may read them.\n\n"
               "Options:\n"
               "  --force  Replace or remove files of these names that are there\n"
               "  --json   Print JSON\n",
    .run = run_export,
};

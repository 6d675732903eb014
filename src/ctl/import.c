/*
 * qsmctl import: finds the files that an OpenSM reads. Its opensm.conf says which they are, and the
 * folder may be a copy from another machine, where those paths lead nowhere or to other files.
 */
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/edit.h"
#include "policy/opensm_options.h"

#define USUAL_FOLDER "/etc/opensm/"

static const struct {
    const char *name, *option;
    const char *named_by; /* The option of opensm.conf that gives its path. */
} files[] = {
    {"opensm.conf", NULL, NULL},
    {"guid2lid", "guid2lid", NULL},
    {"guid2mkey", "guid2mkey", NULL},
    {"neighbors", NULL, NULL},
    {"partitions.conf", "partitions", "partition_config_file"},
    {"qos-policy.conf", "qos_policy", "qos_policy_file"},
};

struct search {
    json_t *request;
    json_t *folders; /* That of opensm.conf first. */
    json_t *remarks;
    struct buffer conf;
};

static bool exists(const char *path)
{
    return access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

static const char *last_part(const char *path)
{
    return strrchr(path, '/') != NULL ? strrchr(path, '/') + 1 : path;
}

/* The longest end of 'path' that lies in one of the folders, or NULL. The caller frees it. */
static char *find_copy(const struct search *search, const char *path)
{
    for (const char *end = path; end != NULL; end = strchr(end, '/')) {
        end += strspn(end, "/");
        for (size_t i = 0; *end != '\0' && i < json_array_size(search->folders); i++) {
            const char *folder = json_string_value(json_array_get(search->folders, i));
            /* In a copy of a whole tree, the file may lie beside the folder. */
            static const char *const ups[] = {"", "../", "../../"};
            for (size_t up = 0; up < (strchr(end, '/') != NULL ? ARRAY_SIZE(ups) : 1); up++) {
                char *copy = xasprintf("%s/%s%s", folder, ups[up], end);
                if (exists(copy) && (up == 0 || end == path + strspn(path, "/"))) {
                    return copy;
                }
                free(copy);
            }
        }
    }
    return NULL;
}

static bool have_same_text(const char *a, const char *b)
{
    json_t *both = json_object();
    bool are_same = arguments_put_file(both, "a", a) == CTL_OK &&
                    arguments_put_file(both, "b", b) == CTL_OK &&
                    json_equal(json_object_get(json_object_get(both, "a"), "bytes"),
                               json_object_get(json_object_get(both, "b"), "bytes"));
    json_decref(both);
    return are_same;
}

struct place {
    char *named; /* By opensm.conf. NULL if that leaves the option at its default. */
    char *path;  /* NULL if there is no such file. */
    char *other; /* Another file that could be meant, and differs. */
};

static struct place find_file(const struct search *search, const struct opensm_option *option)
{
    struct span conf = {search->conf.size > 0 ? (char *)search->conf.bytes : "", search->conf.size};
    struct span value = opensm_option_value(conf, option->name);
    struct place place = {0};
    if (value.at == NULL || opensm_is_default(option, value)) {
        /* This machine's own file of that name may have nothing to do with the folder. */
        place.path = option->usual != NULL ? find_copy(search, option->usual) : NULL;
        return place;
    }
    place.named = xasprintf("%.*s", (int)value.size, value.at);
    place.path = find_copy(search, place.named);
    if (place.named[0] == '/' && exists(place.named)) {
        place.other = place.path;
        place.path = xstrdup(place.named);
    }
    if (place.other != NULL && have_same_text(place.path, place.other)) {
        free(place.other);
        place.other = NULL;
    }
    return place;
}

static void close_place(struct place *place)
{
    free(place->named);
    free(place->path);
    free(place->other);
}

static int follow_policy(struct search *search, size_t index)
{
    const struct opensm_option *option = opensm_find_option(span_of(files[index].named_by));
    struct place place = find_file(search, option);
    const char *flag = index + 1 < ARRAY_SIZE(files) ? "--partitions" : "--qos-policy";
    int status = CTL_OK;
    if (place.path == NULL && place.named != NULL) {
        status =
            ctl_fail("%s names %s, which is neither there nor beside opensm.conf: give it with "
                     "%s FILE",
                     option->name, place.named, flag);
    } else if (place.path != NULL && place.other != NULL &&
               strncmp(place.path, USUAL_FOLDER, strlen(USUAL_FOLDER)) == 0) {
        status =
            ctl_fail("%s could mean this machine's %s or the copy %s, which differ: choose with "
                     "%s FILE",
                     option->name, place.path, place.other, flag);
    } else if (place.path != NULL) {
        status = arguments_put_file(search->request, files[index].name, place.path);
    } else if (search->conf.size > 0 && exists(option->usual)) {
        command_say(search->remarks, "%s is not read, as it is in none of the folders: see %s",
                    option->usual, flag);
    }
    if (place.path != NULL && place.other != NULL) {
        command_say(search->remarks, "%s is not read: %s names %s", place.other, option->name,
                    place.path);
    }
    /* An unused file of the usual name lies in many a folder. */
    if (place.named != NULL && place.path != NULL && strcmp(place.named, place.path) != 0 &&
        place.named[0] == '/' && strcmp(last_part(place.path), "partitions.conf") == 0) {
        json_object_set_new(search->request, "partitions_guessed", json_true());
    }
    close_place(&place);
    return status;
}

static int follow_other(struct search *search, const struct opensm_option *option)
{
    struct place place = find_file(search, option);
    struct span engine = opensm_option_value(
        (struct span){(char *)search->conf.bytes, search->conf.size}, "routing_engine");
    bool has_roots = engine.at != NULL && (memmem(engine.at, engine.size, "updn", 4) != NULL ||
                                           memmem(engine.at, engine.size, "ftree", 5) != NULL);
    int status = CTL_OK;
    if (place.named != NULL && place.path == NULL) {
        command_say(search->remarks, "%s names %s, which cannot be found", option->name,
                    place.named);
    } else if (place.path != NULL && has_roots && strcmp(option->name, "root_guid_file") == 0) {
        status = arguments_put_file(search->request, "roots", place.path);
    } else if (place.path != NULL && option->instead != NULL) {
        command_say(search->remarks, "%s, which is OpenSM's %s, is not used", place.path,
                    option->name);
    }
    close_place(&place);
    return status;
}

static int follow_options(struct search *search)
{
    int status = CTL_OK;
    for (size_t i = 0; status == CTL_OK && i < ARRAY_SIZE(files); i++) {
        if (files[i].named_by != NULL && json_object_get(search->request, files[i].name) == NULL) {
            status = follow_policy(search, i);
        }
    }
    for (const struct opensm_option *option = NULL;
         status == CTL_OK && search->conf.size > 0 &&
         (option = opensm_next_option(option)) != NULL;) {
        if (option->names_input && strcmp(option->name, "partition_config_file") != 0 &&
            strcmp(option->name, "qos_policy_file") != 0) {
            status = follow_other(search, option);
        }
    }
    return status;
}

static int take_folder(struct search *search, const char *folder)
{
    int status = CTL_OK;
    size_t count = 0;
    json_array_append_new(search->folders, json_string_nocheck(folder));
    for (size_t i = 0; status == CTL_OK && i < ARRAY_SIZE(files); i++) {
        char *path = xasprintf("%s/%s", folder, files[i].name);
        count += exists(path);
        if (exists(path) && files[i].named_by == NULL &&
            json_object_get(search->request, files[i].name) == NULL) {
            status = arguments_put_file(search->request, files[i].name, path);
            if (i == 0) {
                json_array_insert_new(search->folders, 0, json_string_nocheck(folder));
            }
        }
        free(path);
    }
    return count > 0 ? status : ctl_fail("%s holds none of OpenSM's files", folder);
}

/* A file goes by its name if that is one of OpenSM's, and otherwise holds options. */
static int take_file(const struct ctl *ctl, struct search *search, const char *path)
{
    size_t i = ARRAY_SIZE(files) - 1;
    while (i > 0 && strcmp(last_part(path), files[i].name) != 0) {
        i--;
    }
    if (json_object_get(search->request, files[i].name) != NULL) {
        return ctl_bad_usage(ctl, "%s would be a second %s", path, files[i].name);
    }
    if (i == 0) {
        char *copy = xstrdup(path);
        json_array_insert_new(search->folders, 0, json_string_nocheck(dirname(copy)));
        free(copy);
    }
    return arguments_put_file(search->request, files[i].name, path);
}

/* Options outrank single files, those what opensm.conf names, and that the folders. */
static int gather_files(const struct ctl *ctl, struct search *search)
{
    const json_t *paths = json_object_get(ctl->request, "paths");
    int status = CTL_OK;
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        if (files[i].option != NULL) {
            json_object_set(search->request, files[i].name,
                            json_object_get(ctl->request, files[i].option));
            json_object_del(ctl->request, files[i].option);
        }
    }
    for (int folders = 0; folders < 2; folders++) {
        for (size_t i = 0; status == CTL_OK && i < json_array_size(paths); i++) {
            struct stat info;
            const char *path = json_string_value(json_array_get(paths, i));
            if ((stat(path, &info) == 0 && S_ISDIR(info.st_mode)) == folders) {
                status = folders ? take_folder(search, path) : take_file(ctl, search, path);
            }
        }
    }
    json_object_del(ctl->request, "paths");
    json_take_bytes(json_object_get(json_object_get(search->request, "opensm.conf"), "bytes"),
                    &search->conf);
    status = status == CTL_OK ? follow_options(search) : status;
    return status == CTL_OK && json_object_size(search->request) == 0
               ? ctl_bad_usage(ctl, "import needs a file or a folder")
               : status;
}

static int run_import(struct ctl *ctl)
{
    struct search search = {json_object(), json_array(), json_array(), {0}};
    int status = gather_files(ctl, &search);
    json_object_update_new(ctl->request, search.request);
    if (json_array_size(search.remarks) > 0) {
        json_object_set(ctl->request, "remarks", search.remarks);
    }
    json_decref(search.folders);
    json_decref(search.remarks);
    buffer_close(&search.conf);
    return status == CTL_OK ? ctl_edit(ctl) : status;
}

const struct ctl_command import_ctl[] = {
    {{"import", "Read OpenSM's options, keys, LIDs and policies from its files",
      ARGUMENTS({"paths", ARG_PATH, ARG_OPTIONAL_WORDS, "PATH"},
                {"guid2lid", ARG_FILE, ARG_OPTION, "FILE", "Read this as guid2lid"},
                {"guid2mkey", ARG_FILE, ARG_OPTION, "FILE", "Read this as guid2mkey"},
                {"partitions", ARG_FILE, ARG_OPTION, "FILE", "Read this as partitions.conf"},
                {"qos_policy", ARG_FILE, ARG_OPTION, "FILE", "Read this as qos-policy.conf"}),
      COMMAND_EDIT, .flags = COMMAND_POLICY,
      .details =
          "A folder, such as /etc/opensm or /var/cache/opensm, is searched for opensm.conf,\n"
          "guid2lid, guid2mkey and neighbors. A file of another name is read as opensm.conf.\n"
          "The files that it names are looked for at their paths, and then in the folders.\n"},
     run_import},
    {{0}},
};

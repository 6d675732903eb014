#include "ctl/arguments.h"

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "exchange/lft_dump.h"
#include "policy/scan.h"

const struct argument *arguments_at(const struct command *command, size_t index)
{
    static const struct {
        unsigned flag;
        struct argument argument;
    } own[] = {
        {COMMAND_POLICY, {"yes", ARG_FLAG, .help = "Do not ask, even at a terminal"}},
        {COMMAND_ON_BACKUP,
         {"backup", ARG_PATH, ARG_OPTION, "FILE",
          "Read a backup, in place of the running cluster"}},
        {COMMAND_ON_CABLING,
         {"fabric", ARG_PATH, ARG_OPTION, "FILE", "Read ibnetdiscover's output, and route it"}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(own); i++) {
        if (command->flags & own[i].flag && index-- == 0) {
            return &own[i].argument;
        }
    }
    return command_argument(command, index);
}

struct option_name arguments_option_name(const struct argument *argument)
{
    struct option_name name;
    snprintf(name.text, sizeof(name.text), "%s", argument->name);
    for (char *c = name.text; (c = strchr(c, '_')) != NULL;) {
        *c = '-';
    }
    return name;
}

static json_t *read_file(const char *path, bool has_tables)
{
    bool is_input = strcmp(path, "-") == 0;
    FILE *in = is_input ? stdin : fopen(path, "rbe");
    struct buffer bytes = {0};
    struct error error;
    json_t *value = NULL;
    int rc = in == NULL   ? -errno
             : has_tables ? 0
                          : file_read_text(in, POLICY_MAX_FILE_SIZE, &bytes);
    if (rc == -EFBIG) {
        ctl_fail("%s is larger than 64 MB", path);
    } else if (rc < 0) {
        ctl_fail("cannot read %s: %s", path, strerror(-rc));
    } else if (!has_tables) {
        const char *name = path + strlen(path) - MIN(strlen(path), 199);
        value = json_pack("{s:o, s:o}", "name", json_of_plain(is_input ? "standard input" : name),
                          "bytes", json_of_bytes(&bytes));
    } else if ((value = lft_dump_read(in, &error)) == NULL) {
        ctl_fail("%s: %s", path, error.text);
    }
    if (in != NULL && !is_input) {
        fclose(in);
    }
    buffer_close(&bytes);
    return value;
}

int arguments_put_file(json_t *request, const char *key, const char *path)
{
    return json_object_set_new(request, key, read_file(path, false)) == 0 ? CTL_OK : CTL_FAILED;
}

/* Returns NULL once it has reported a failure. */
static json_t *read_value(const struct argument *argument, const char *word)
{
    struct error error = {"an argument is not valid UTF-8"};
    json_t *value = NULL;
    uint64_t key;
    switch (argument->type) {
    case ARG_FLAG:
        return json_true();
    case ARG_NUMBER: /* What is none stays text, and the check says what was expected. */
        return text_to_number(word, INT64_MAX, &key) == 0 ? json_integer((json_int_t)key)
                                                          : json_of_plain(word);
    case ARG_FILE:
    case ARG_TABLES:
        return read_file(word, argument->type == ARG_TABLES);
    case ARG_PATH:
        return json_string_nocheck(word);
    case ARG_KEY:
        value = key_file_read(word, &key, &error) == 0 ? json_integer((json_int_t)key) : NULL;
        break;
    case ARG_NAMES:
        command_pack_names(word, &value, &error);
        break;
    default:
        value = json_string(word);
    }
    if (value == NULL) {
        ctl_fail("%s", error.text);
    }
    return value;
}

int arguments_take(struct ctl *ctl, const struct argument *argument, const char *word)
{
    json_t *value = read_value(argument, word);
    if (value != NULL && argument->place >= ARG_OPTIONAL_WORDS) {
        json_object_update_missing_new(ctl->request, json_pack("{s:[]}", argument->name));
        json_array_append_new(json_object_get(ctl->request, argument->name), value);
    } else if (value != NULL) {
        json_object_set_new(ctl->request, argument->name, value);
    }
    return value != NULL ? CTL_OK : CTL_FAILED;
}

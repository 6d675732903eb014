#include "ctl/help.h"

#include "ctl/arguments.h"
#include "ctl/columns.h"

#define USAGE "Usage: qsmctl [--socket PATH] "

/* The command's name from 'name' on, and its words. */
static struct error synopsis(const struct command *command, const char *name)
{
    const struct argument *argument;
    struct error line;
    error_format(&line, "%s", name);
    for (size_t i = 0; (argument = arguments_at(command, i)) != NULL; i++) {
        bool is_optional =
            argument->place == ARG_OPTIONAL_WORD || argument->place == ARG_OPTIONAL_WORDS;
        struct error start = line;
        if (argument->place >= ARG_OPTIONAL_WORD) {
            error_format(&line, "%s %s%s%s%s", start.text, is_optional ? "[" : "", argument->label,
                         is_optional ? "]" : "",
                         argument->place >= ARG_OPTIONAL_WORDS ? "..." : "");
        }
    }
    return line;
}

void help_print_all(const struct ctl_command *commands, size_t count)
{
    struct columns columns = {.count = 2};
    puts(USAGE "COMMAND ...\n\nCommands:");
    for (size_t i = 0; i < count; i++) {
        columns_add(&columns, "  %s", commands[i].command.name);
        columns_add(&columns, "%s", commands[i].command.summary);
    }
    columns_flush(&columns, stdout);
    puts("\nOptions:\n"
         "  --socket PATH      qsmd's control socket (default " API_DEFAULT_SOCKET ")\n"
         "  --server URLS      Use the API in its place, trying each of https://HOST:PORT,...\n"
         "  --token-file FILE  The token's secret (default: $QSM_TOKEN)\n"
         "  --ca-file FILE     Who has signed the members' certificates (default: the system's)\n"
         "  --cert FILE        A client certificate and its key, in place of a token\n"
         "  --help             Show this help, or a command's when it follows one\n"
         "  --version          Show the version");
}

/* Whether it is the first with that key. */
static bool is_new(json_t *seen, const char *key)
{
    bool is_first = key != NULL && json_object_get(seen, key) == NULL;
    return is_first && json_object_set_new(seen, key, json_null()) == 0;
}

void help_print(const struct ctl_command *commands, size_t count)
{
    const struct command *first = &commands[0].command;
    struct columns verbs = {.count = 2}, options = {.count = 2};
    json_t *seen = json_object();
    bool takes_names = false;
    if (count == 1) {
        printf(USAGE "%s\n\n%s.\n", synopsis(first, first->name).text, first->summary);
    } else {
        printf(USAGE "%.*s VERB ...\n\nVerbs:\n", (int)strcspn(first->name, " "), first->name);
    }
    for (size_t i = 0; count > 1 && i < count; i++) {
        const struct command *command = &commands[i].command;
        columns_add(&verbs, "  %s", synopsis(command, strchr(command->name, ' ') + 1).text);
        columns_add(&verbs, "%s%s", command->summary,
                    command->flags & COMMAND_DEFAULT ? " (the verb may be left out)" : "");
    }
    columns_flush(&verbs, stdout);
    for (size_t i = 0; i < count; i++) {
        const struct argument *argument;
        if (is_new(seen, commands[i].command.details)) {
            printf("\n%s", commands[i].command.details);
        }
        for (size_t j = 0; (argument = arguments_at(&commands[i].command, j)) != NULL; j++) {
            takes_names |= argument->type == ARG_PORT || argument->type == ARG_SWITCH;
            if (argument->place == ARG_OPTION && is_new(seen, argument->name)) {
                columns_add(&options, "  --%s %s", arguments_option_name(argument).text,
                            argument->label != NULL ? argument->label : "");
                columns_add(&options, "%s", argument->help);
            }
        }
    }
    if (takes_names) {
        puts(
            "\nA port or a switch goes by a GUID, a LID, a GID, its description or the first word\n"
            "of that, or a name from the node-name map. NAME/P2 is an adapter's second port.");
    }
    puts("\nOptions:");
    columns_flush(&options, stdout);
    json_decref(seen);
}

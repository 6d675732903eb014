#include "ctl/command_line.h"

#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

#include "command/table.h"
#include "ctl/arguments.h"
#include "ctl/edit.h"
#include "ctl/help.h"

enum { MAX_COMMANDS = 256, MAX_OPTIONS = 64, FIRST_OPTION = 256 };

/* Each is in the file of its name. */
extern const struct ctl_command status_ctl[], counters_ctl[], partition_ctl[], tenants_ctl[],
    documents_ctl[], import_ctl[], opensm_ctl[], keys_ctl[], routes_ctl[], takeover_ctl[],
    member_ctl[], drill_ctl[], backup_ctl[], init_ctl[], trace_ctl[], decode_ctl[], tokens_ctl[],
    cabling_ctl[];

static const struct ctl_command *const lists[] = {
    status_ctl, counters_ctl, partition_ctl, tenants_ctl,  documents_ctl, import_ctl,
    opensm_ctl, keys_ctl,     routes_ctl,    takeover_ctl, member_ctl,    drill_ctl,
    backup_ctl, init_ctl,     trace_ctl,     decode_ctl,   tokens_ctl,    cabling_ctl,
};

/* Commands that can be typed: all of them, or those that begin with one word. */
struct group {
    struct ctl_command commands[MAX_COMMANDS];
    size_t count;
};

/* An option that was typed, before it is known which verb it is for. */
struct typed {
    const char *name, *value;
};

static bool begins_with(const char *name, const char *word, size_t length)
{
    return strcspn(name, " ") == length && strncmp(name, word, length) == 0;
}

static void add(struct group *group, const struct ctl_command *command, const char *word)
{
    const char *name = command->command.name;
    size_t place = group->count;
    if (command->command.flags & COMMAND_HIDDEN ||
        (word != NULL && !begins_with(name, word, strlen(word)))) {
        return;
    }
    for (size_t i = 0; i < group->count; i++) { /* After the last with the same first word. */
        place =
            begins_with(group->commands[i].command.name, name, strcspn(name, " ")) ? i + 1 : place;
    }
    memmove(&group->commands[place + 1], &group->commands[place],
            (group->count++ - place) * sizeof(*command));
    group->commands[place] = *command;
}

static struct ctl_command refine(const struct command *command)
{
    struct ctl_command refined = {0};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (const struct ctl_command *own = lists[i]; own->command.name != NULL; own++) {
            refined = strcmp(own->command.name, command->name) == 0 ? *own : refined;
        }
    }
    refined.command = *command;
    return refined;
}

static void gather(struct group *group, const char *word)
{
    for (size_t i = 0; command_at(i) != NULL; i++) {
        struct ctl_command refined = refine(command_at(i));
        add(group, &refined, word);
    }
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (const struct ctl_command *own = lists[i]; own->command.name != NULL; own++) {
            if (own->command.summary != NULL) {
                add(group, own, word);
            }
        }
    }
}

/* getopt_long() for long options only. Returns -1 at their end, and '?' once it has reported a bad
 * one. Before the command, it stops at the first word that is no option. */
static int next_option(const struct ctl *ctl, int argc, char **argv, const struct option *options)
{
    optopt = 0;
    int option = getopt_long(argc, argv, ctl->word != NULL ? ":" : "+:", options, NULL);
    if (option != ':' && option != '?') {
        return option;
    }
    const char *word = argv[optind - 1];
    if (option == ':') {
        ctl_bad_usage(ctl, "%s needs a value", word);
    } else if (optopt == 0 || optopt >= FIRST_OPTION) {
        ctl_bad_usage(ctl, "unknown option %s", word);
    } else {
        ctl_bad_usage(ctl, "unknown option -%c", optopt);
    }
    return '?';
}

static const struct argument *find_option(const struct command *command, const char *name)
{
    const struct argument *argument;
    for (size_t i = 0; (argument = arguments_at(command, i)) != NULL; i++) {
        if (argument->place == ARG_OPTION && strcmp(argument->name, name) == 0) {
            break;
        }
    }
    return argument;
}

/* Options may come before the verb, so those of every verb are read. 'typed' ends with a NULL. */
static int read_options(const struct ctl *ctl, const struct group *group, int argc, char **argv,
                        struct typed *typed)
{
    struct option options[MAX_OPTIONS + 1] = {0};
    struct option_name spellings[MAX_OPTIONS];
    const char *names[MAX_OPTIONS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++) {
        const struct argument *argument;
        for (size_t j = 0; (argument = arguments_at(&group->commands[i].command, j)) != NULL; j++) {
            size_t at = 0;
            while (at < count && strcmp(names[at], argument->name) != 0) {
                at++;
            }
            if (argument->place == ARG_OPTION && at == count && count < MAX_OPTIONS) {
                names[at] = argument->name;
                spellings[at] = arguments_option_name(argument);
                options[count++] = (struct option){spellings[at].text, argument->type != ARG_FLAG,
                                                   NULL, FIRST_OPTION + (int)at};
            }
        }
    }
    optind = 0; /* Makes getopt start afresh. */
    for (int option; (option = next_option(ctl, argc, argv, options)) != -1;) {
        if (option == '?') {
            return CTL_BAD_USAGE;
        }
        *typed++ = (struct typed){names[option - FIRST_OPTION], optarg};
    }
    return CTL_OK;
}

static bool has_own_option(const struct command *command, const struct typed *typed)
{
    bool found = false;
    for (; typed->name != NULL; typed++) {
        for (const struct argument *own = command->arguments; own != NULL && own->name != NULL;
             own++) {
            found |= strcmp(own->name, typed->name) == 0;
        }
    }
    return found;
}

/* Takes the verb off the words, if there is one. Returns NULL if no command fits. */
static const struct ctl_command *choose(const struct group *group, char ***words,
                                        const struct typed *typed)
{
    const struct ctl_command *chosen = NULL;
    for (const struct ctl_command *own = group->commands; own < group->commands + group->count;
         own++) {
        const char *verb = strchr(own->command.name, ' ');
        if (verb != NULL && **words != NULL && strcmp(verb + 1, **words) == 0) {
            ++*words;
            return own;
        }
        /* A word that is no verb belongs to a default query that needs one, as in "host NAME". */
        bool needs_word = own->command.kind == COMMAND_QUERY && own->command.arguments != NULL &&
                          own->command.arguments->place == ARG_WORD;
        if (verb == NULL ||
            (own->command.flags & COMMAND_DEFAULT && (**words != NULL) == needs_word &&
             (own->command.kind == COMMAND_QUERY ? chosen == NULL
                                                 : has_own_option(&own->command, typed)))) {
            chosen = own;
        }
    }
    return chosen;
}

static int take_option(struct ctl *ctl, const struct typed *typed)
{
    const struct command *command = &ctl->own->command;
    const struct argument *argument = find_option(command, typed->name);
    if (strcmp(typed->name, "yes") == 0) {
        ctl->yes = true;
    } else if (argument == NULL) {
        return ctl_bad_usage(ctl, "%s does not take --%s", command->name,
                             arguments_option_name(&(struct argument){typed->name}).text);
    } else if (strcmp(typed->name, "backup") == 0 || strcmp(typed->name, "fabric") == 0) {
        *(typed->name[0] == 'b' ? &ctl->backup : &ctl->cabling) = typed->value;
    } else {
        return arguments_take(ctl, argument, typed->value);
    }
    return CTL_OK;
}

static int make_request(struct ctl *ctl, char **words, const struct typed *typed)
{
    const struct command *command = &ctl->own->command;
    const struct argument *argument;
    struct error error;
    int status = CTL_OK;
    ctl->request = ctl_named(command->name);
    for (; status == CTL_OK && typed->name != NULL; typed++) {
        status = take_option(ctl, typed);
    }
    for (size_t i = 0; status == CTL_OK && *words != NULL;) {
        if ((argument = arguments_at(command, i)) == NULL) {
            return ctl_bad_usage(ctl, "unexpected argument \"%s\"", *words);
        }
        status =
            argument->place >= ARG_OPTIONAL_WORD ? arguments_take(ctl, argument, *words++) : status;
        i += argument->place < ARG_OPTIONAL_WORDS;
    }
    if (status == CTL_OK && command_check(command, ctl->request, &error) < 0) {
        return ctl_bad_usage(ctl, "%s", error.text);
    }
    if (getuid() == 0 && getenv("SUDO_USER") != NULL) {
        json_object_set_new(ctl->request, "who", json_of_plain(getenv("SUDO_USER")));
    }
    ctl->json = ctl_flag(ctl, "json");
    return status;
}

static int run_group(struct ctl *ctl, const struct group *group, int argc, char **argv,
                     struct typed *typed)
{
    bool wants_help = false;
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        wants_help |= strcmp(argv[i], "--help") == 0;
        ctl->json |= strcmp(argv[i], "--json") == 0;
    }
    if (group->count == 0) {
        return ctl_bad_usage(ctl, "unknown command \"%s\"", argv[0]);
    }
    ctl->word = argv[0];
    char **words = argv + 1;
    if (wants_help) {
        const struct ctl_command *one = choose(group, &words, typed);
        help_print(words != argv + 1 ? one : group->commands, words != argv + 1 ? 1 : group->count);
        return CTL_OK;
    }
    if (read_options(ctl, group, argc, argv, typed) != CTL_OK) {
        return CTL_BAD_USAGE;
    }
    words = argv + optind;
    if ((ctl->own = choose(group, &words, typed)) == NULL) {
        return *words == NULL ? ctl_bad_usage(ctl, "%s needs a verb", ctl->word)
                              : ctl_bad_usage(ctl, "%s has no verb \"%s\"", ctl->word, *words);
    }
    int status = make_request(ctl, words, typed);
    return status != CTL_OK                         ? status
           : ctl->own->run != NULL                  ? ctl->own->run(ctl)
           : ctl->own->command.kind == COMMAND_EDIT ? ctl_edit(ctl)
                                                    : ctl_query(ctl);
}

static int run(struct ctl *ctl, struct remote_client *remote, struct group *group, int argc,
               char **argv)
{
    enum { SOCKET = FIRST_OPTION, SERVER, TOKEN_FILE, CA_FILE, CERT, HELP, VERSION };
    static const struct option options[] = {{"socket", required_argument, NULL, SOCKET},
                                            {"server", required_argument, NULL, SERVER},
                                            {"token-file", required_argument, NULL, TOKEN_FILE},
                                            {"ca-file", required_argument, NULL, CA_FILE},
                                            {"cert", required_argument, NULL, CERT},
                                            {"help", no_argument, NULL, HELP},
                                            {"version", no_argument, NULL, VERSION},
                                            {0}};
    const char **values[] = {&ctl->socket, &remote->servers, &remote->token_file, &remote->ca_file,
                             &remote->certificate};
    int option;
    while ((option = next_option(ctl, argc, argv, options)) >= SOCKET && option <= CERT) {
        *values[option - SOCKET] = optarg;
    }
    ctl->remote = remote->servers != NULL ? remote : NULL;
    gather(group, option == HELP ? NULL : argv[optind]);
    if (option == HELP) {
        help_print_all(group->commands, group->count);
    } else if (option == VERSION) {
        puts("qsmctl " QSM_VERSION);
    }
    if (option != -1 || optind >= argc) {
        return option == -1    ? ctl_bad_usage(ctl, "no command given")
               : option == '?' ? CTL_BAD_USAGE
                               : CTL_OK;
    }
    struct typed *typed = xcalloc(argc, sizeof(*typed));
    int status = run_group(ctl, group, argc - optind, argv + optind, typed);
    free(typed);
    return status;
}

int ctl_main(int argc, char **argv)
{
    struct ctl ctl = {.socket = API_DEFAULT_SOCKET};
    struct group *group = xcalloc(1, sizeof(*group));
    struct remote_client remote = {0};
    int status = run(&ctl, &remote, group, argc, argv);
    remote_client_close(&remote);
    if (status != CTL_OK && ctl.json) {
        ctl_print_failure();
    }
    json_decref(ctl.request);
    free(group);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == CTL_OK) {
        return ctl_fail("cannot write the output: %s", strerror(errno));
    }
    return status;
}

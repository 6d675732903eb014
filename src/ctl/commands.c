/* The table of commands, and the options that come before one. */
#include "ctl/ctl.h"

#include <errno.h>
#include <string.h>

#include "ctl/columns.h"

static const struct ctl_command *const first[] = {&ctl_status,   &ctl_handover, &ctl_member,
                                                  &ctl_takeover, &ctl_release,  &ctl_rescan,
                                                  &ctl_port,     &ctl_keys,     NULL};
static const struct ctl_command *const last[] = {
    &ctl_groups, &ctl_services, &ctl_subscriptions, &ctl_path, &ctl_trace, &ctl_decode, NULL};

/* Every command in the order of the help, and then NULL. */
static const struct ctl_command *command_at(size_t index)
{
    static const struct ctl_command *const *const lists[] = {
        first, ctl_config_commands, ctl_steering_commands, ctl_operations_commands, last};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (const struct ctl_command *const *command = lists[i]; *command != NULL; command++) {
            if (index-- == 0) {
                return *command;
            }
        }
    }
    return NULL;
}

static const char *gap_before(const char *arguments)
{
    return arguments[0] != '\0' ? " " : "";
}

static int print_help(void)
{
    puts("Usage: qsmctl [--socket PATH] COMMAND ...\n\nCommands:");
    struct columns columns = {.count = 2};
    for (size_t i = 0; command_at(i) != NULL; i++) {
        const struct ctl_command *command = command_at(i);
        columns_add(&columns, "  %s%s%s", command->name, gap_before(command->arguments),
                    command->arguments);
        columns_add(&columns, "%s", command->summary);
    }
    columns_print(&columns, stdout);
    columns_close(&columns);
    puts("\nOptions:\n"
         "  --socket PATH  qsmd's control socket (default " API_DEFAULT_SOCKET ")\n"
         "  --help         Show this help, or a command's when it follows one\n"
         "  --version      Show the version");
    return CTL_OK;
}

static int print_command_help(const struct ctl_command *command)
{
    printf("Usage: qsmctl [--socket PATH] %s%s%s\n\n%s.\n", command->name,
           gap_before(command->arguments), command->arguments, command->summary);
    if (command->details != NULL) {
        printf("\n%s", command->details);
    }
    return CTL_OK;
}

static int run_command(struct ctl *ctl, int argc, char **argv)
{
    for (size_t i = 0; command_at(i) != NULL; i++) {
        if (strcmp(command_at(i)->name, argv[0]) == 0) {
            ctl->command = command_at(i);
        }
    }
    if (ctl->command == NULL) {
        return ctl_bad_usage(ctl, "unknown command \"%s\"", argv[0]);
    }
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (strcmp(argv[i], "--help") == 0) {
            return print_command_help(ctl->command);
        }
    }
    optind = 0; /* Makes getopt start afresh. */
    return ctl->command->run(ctl, argc, argv);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"socket", required_argument, NULL, 's'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {0}};
    struct ctl ctl = {.socket = API_DEFAULT_SOCKET};
    for (int option; (option = ctl_next_option(&ctl, argc, argv, options)) != -1;) {
        switch (option) {
        case 's':
            ctl.socket = optarg;
            break;
        case 'h':
            return print_help();
        case 'v':
            puts("qsmctl " QSM_VERSION);
            return CTL_OK;
        default:
            return CTL_BAD_USAGE;
        }
    }
    if (optind >= argc) {
        return ctl_bad_usage(&ctl, "no command given");
    }
    return run_command(&ctl, argc - optind, argv + optind);
}

int ctl_main(int argc, char **argv)
{
    int status = run(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == CTL_OK) {
        return ctl_fail("cannot write the output: %s", strerror(errno));
    }
    return status;
}

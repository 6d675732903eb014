/* qsm-sim's command line. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>

#include "base/text.h"
#include "sim/program/server.h"

enum { DEFAULT_HOST_INTERVAL_MS = 5000, MAX_HOST_INTERVAL_MS = 86400000 };

static const char usage[] =
    "Usage: qsm-sim COMMAND --socket PATH ...\n"
    "A strict, simulated InfiniBand fabric, on which unmodified libibumad programs run.\n"
    "\n"
    "  serve FABRIC [--seed N] [--loss FRACTION] [--uniform] [--host-interval MS] [--no-hosts]\n"
    "      FABRIC is a file from ibnetdiscover, tree2:RADIX, tree3:RADIX, torus:SIDE\n"
    "      or irregular:SWITCHES[:SEED]\n"
    "  exec --host NAME -- COMMAND...    run a program on a node\n"
    "  audit [--json]                    exit 0 only if the fabric is right\n"
    "  hosts [--json] [--host NAME] [start|stop]\n"
    "                                    what the simulated hosts have noticed\n"
    "  nodes [--json]                    list every node's name, GUID, LID and description\n"
    "  talk NODE NODE                    exit 0 only if the two can exchange data\n"
    "  trace [--full] [--sets] [--errors] [--host NAME] [--attribute A] [--guid G] [--lid L]\n"
    "                                    print packets, or with --sets who wrote to whom\n"
    "  fault FAULT                       break or mend something\n"
    "\n"
    "A node goes by its name, its description, its hostname or a GUID.\n"
    "\n"
    "Faults:\n";

/* The simulator reads the options from JSON on, and expects them in this order. */
enum {
    SOCKET,
    SEED,
    LOSS,
    UNIFORM,
    HOST_INTERVAL,
    NO_HOSTS,
    JSON,
    HOST,
    FULL,
    SETS,
    ERRORS,
    ATTRIBUTE,
    GUID,
    LID,
    HELP,
    VERSION,
    N_OPTIONS
};

static const struct option options[N_OPTIONS + 1] = {
    [SOCKET] = {"socket", required_argument, NULL, 0},
    [SEED] = {"seed", required_argument, NULL, 0},
    [LOSS] = {"loss", required_argument, NULL, 0},
    [UNIFORM] = {"uniform", no_argument, NULL, 0},
    [HOST_INTERVAL] = {"host-interval", required_argument, NULL, 0},
    [NO_HOSTS] = {"no-hosts", no_argument, NULL, 0},
    [JSON] = {"json", no_argument, NULL, 0},
    [HOST] = {"host", required_argument, NULL, 0},
    [FULL] = {"full", no_argument, NULL, 0},
    [SETS] = {"sets", no_argument, NULL, 0},
    [ERRORS] = {"errors", no_argument, NULL, 0},
    [ATTRIBUTE] = {"attribute", required_argument, NULL, 0},
    [GUID] = {"guid", required_argument, NULL, 0},
    [LID] = {"lid", required_argument, NULL, 0},
    [HELP] = {"help", no_argument, NULL, 0},
    [VERSION] = {"version", no_argument, NULL, 0},
};

struct invocation {
    const char *values[N_OPTIONS]; /* NULL if absent, and "" for a flag. */
    const char *verb;
    char **operands;
    const struct serve_hooks *hooks;
};

static int run_serve(const struct invocation *call, struct error *error)
{
    const char *const *values = call->values;
    struct serve_options wanted = {.fabric = call->operands[0],
                                   .socket = values[SOCKET],
                                   .sim = {.seed = 1, .uniform = values[UNIFORM] != NULL},
                                   .no_hosts = values[NO_HOSTS] != NULL,
                                   .hooks = call->hooks};
    uint64_t interval_ms = DEFAULT_HOST_INTERVAL_MS;
    if (wanted.fabric == NULL || call->operands[1] != NULL) {
        return error_set(error, -EINVAL, "serve takes one FABRIC");
    }
    if (values[SEED] != NULL && text_to_number(values[SEED], UINT64_MAX, &wanted.sim.seed) < 0) {
        return error_set(error, -EINVAL, "--seed takes a whole number");
    }
    if (values[LOSS] != NULL && parse_fraction(values[LOSS], &wanted.loss) < 0) {
        return error_set(error, -EINVAL, "--loss takes a fraction from 0 to 1, such as 0.05");
    }
    if (values[HOST_INTERVAL] != NULL &&
        (text_to_number(values[HOST_INTERVAL], MAX_HOST_INTERVAL_MS, &interval_ms) < 0 ||
         interval_ms == 0)) {
        return error_set(error, -EINVAL, "--host-interval takes from 1 to %d milliseconds",
                         MAX_HOST_INTERVAL_MS);
    }
    wanted.host_interval_us = interval_ms * US_PER_MS;
    return serve(&wanted, error);
}

static int run_exec(const struct invocation *call, struct error *error)
{
    if (call->values[HOST] == NULL || call->operands[0] == NULL) {
        return error_set(error, -EINVAL, "exec needs --host NAME, and -- COMMAND");
    }
    return launch_program(call->values[SOCKET], call->values[HOST], call->operands, error);
}

static void put_word(struct buffer *words, const char *word)
{
    buffer_put(words, word, strlen(word) + 1);
}

static int run_inside(const struct invocation *call, struct error *error)
{
    struct buffer words = {0};
    put_word(&words, call->verb);
    for (int i = JSON; i < N_OPTIONS; i++) {
        if (call->values[i] != NULL) {
            buffer_put(&words, "--", strlen("--"));
            put_word(&words, options[i].name);
            if (options[i].has_arg) {
                put_word(&words, call->values[i]);
            }
        }
    }
    for (char **operand = call->operands; *operand != NULL; operand++) {
        put_word(&words, *operand);
    }
    int result = launch_command(call->values[SOCKET], &words, error);
    buffer_close(&words);
    return result;
}

static const struct verb {
    const char *name;
    int (*run)(const struct invocation *call, struct error *error);
    unsigned options; /* Beside --socket. */
} verbs[] = {
    {"serve", run_serve, 1 << SEED | 1 << LOSS | 1 << UNIFORM | 1 << HOST_INTERVAL | 1 << NO_HOSTS},
    {"exec", run_exec, 1 << HOST},
    {"audit", run_inside, 1 << JSON},
    {"hosts", run_inside, 1 << JSON | 1 << HOST},
    {"nodes", run_inside, 1 << JSON},
    {"talk", run_inside, 0},
    {"trace", run_inside,
     1 << HOST | 1 << FULL | 1 << SETS | 1 << ERRORS | 1 << ATTRIBUTE | 1 << GUID | 1 << LID},
    {"fault", run_inside, 0},
};

static int run(const struct invocation *call, struct error *error)
{
    const struct verb *verb = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(verbs) && call->verb != NULL; i++) {
        verb = strcmp(call->verb, verbs[i].name) == 0 ? &verbs[i] : verb;
    }
    if (verb == NULL) {
        return error_set(error, -EINVAL, "expected a command; qsm-sim --help lists them");
    }
    for (int i = SOCKET + 1; i < N_OPTIONS; i++) {
        if (call->values[i] != NULL && !(verb->options >> i & 1)) {
            return error_set(error, -EINVAL, "%s does not take --%s", verb->name, options[i].name);
        }
    }
    if (call->values[SOCKET] == NULL) {
        return error_set(error, -EINVAL, "%s needs --socket PATH", verb->name);
    }
    return verb->run(call, error);
}

int command_line_run(int argc, char **argv, const struct serve_hooks *hooks)
{
    struct invocation call = {.hooks = hooks};
    for (int index = 0, found; (found = getopt_long(argc, argv, "h", options, &index)) != -1;) {
        if (found == '?') {
            return EXIT_USAGE;
        }
        call.values[found == 'h' ? HELP : index] = optarg != NULL ? optarg : "";
    }
    if (call.values[HELP] != NULL) {
        fputs(usage, stdout);
        fault_print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (call.values[VERSION] != NULL) {
        puts("qsm-sim " QSM_VERSION);
        return EXIT_SUCCESS;
    }
    call.verb = argv[optind];
    call.operands = &argv[MIN(optind + 1, argc)];

    struct error error;
    int result = run(&call, &error);
    if (result < 0) {
        text_make_plain(error.text);
        fprintf(stderr, "qsm-sim: %s\n", error.text);
    }
    return result < 0 ? EXIT_USAGE : result;
}

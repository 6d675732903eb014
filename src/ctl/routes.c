/* qsmctl routes, drain and undrain. With --fabric, a question is answered here, from a file. */
#include "ctl/routes.h"

#include <errno.h>
#include <limits.h>

#include "base/text.h"
#include "ctl/fabric_file.h"
#include "ctl/route_text.h"
#include "ctl/table_file.h"
#include "routing/exchange.h"
#include "routing/report.h"

/* One use of a verb. */
struct use {
    const struct ctl *ctl;
    const struct verb *verb;
    bool json, dry_run;
    const char *fabric_path, *tables_path;
    char **words;
    int n_words;
};

struct verb {
    const char *name;
    const char *takes; /* For the message about bad usage. */
    int min_words, max_words;
    /* Adds the words to the request, and returns an exit status. May be NULL. */
    int (*fill)(const struct use *use, json_t *request);
    const char *query; /* The daemon's command; NULL for a change. */
    /* Answers the query about a file. May be NULL. */
    json_t *(*answer)(struct fabric *fabric, const json_t *request, struct error *error);
    void (*print)(const json_t *result);
};

static FILE *open_file(const char *path)
{
    FILE *file = fopen(strcmp(path, "-") == 0 ? "/dev/stdin" : path, "r");
    if (file == NULL) {
        ctl_fail("cannot read %s: %s", path, strerror(errno));
    }
    return file;
}

static int put_tables(const char *path, json_t *request)
{
    struct error error;
    FILE *file = open_file(path);
    if (file == NULL) {
        return CTL_FAILED;
    }
    json_t *tables = table_file_read(file, &error);
    fclose(file);
    return json_object_set_new(request, "tables", tables) == 0
               ? CTL_OK
               : ctl_fail("%s: %s", path, error.text);
}

static int check_word(int rc)
{
    return rc == 0 ? CTL_OK : ctl_fail("an argument is not valid UTF-8");
}

static int fill_check(const struct use *use, json_t *request)
{
    return use->tables_path != NULL ? put_tables(use->tables_path, request) : CTL_OK;
}

static int fill_load(const struct use *use, json_t *request)
{
    return put_tables(use->words[0], request);
}

static int fill_place(const struct use *use, json_t *request)
{
    uint64_t port = 0;
    if (use->n_words > 1 &&
        (text_to_number(use->words[1], MAD_MAX_PORTS, &port) < 0 || port == 0)) {
        return ctl_bad_usage(use->ctl, "a port is a number from 1 to %d", MAD_MAX_PORTS);
    }
    json_object_set_new(request, "port", json_integer((json_int_t)port));
    return check_word(json_object_set_new(request, "switch", json_string(use->words[0])));
}

static int fill_engine(const struct use *use, json_t *request)
{
    return check_word(json_object_set_new(request, "engine", json_string(use->words[0])));
}

static int fill_roots(const struct use *use, json_t *request)
{
    json_t *names = json_array();
    int rc = json_object_set_new(request, "switches", names);
    bool automatic = use->n_words == 1 && strcmp(use->words[0], "auto") == 0;
    for (int i = 0; !automatic && i < use->n_words; i++) {
        rc |= json_array_append_new(names, json_string(use->words[i]));
    }
    return check_word(rc);
}

static json_t *answer_check(struct fabric *fabric, const json_t *request, struct error *error)
{
    const json_t *tables = json_object_get(request, "tables");
    return tables == NULL || routing_import(fabric, tables, error) == 0
               ? routing_report_check(fabric, tables != NULL)
               : NULL;
}

static json_t *answer_what_if(struct fabric *fabric, const json_t *request, struct error *error)
{
    json_int_t port = json_integer_value(json_object_get(request, "port"));
    const struct fabric_node *node = routing_find_switch(
        fabric, json_string_value(json_object_get(request, "switch")), port, error);
    json_t *report = NULL;
    if (node != NULL) {
        routing_report_loss(fabric, node->guid, (unsigned)port, &report, error);
    }
    return report;
}

static json_t *answer_dump(struct fabric *fabric, const json_t *request, struct error *error)
{
    (void)request;
    (void)error;
    return routing_export(fabric);
}

#define PLACE "a switch, and for a cable also a port"

static const struct verb route_verbs[] = {
    {"show", "no argument", 0, 0, NULL, "routes_show", NULL, route_text_show},
    {"check", "only options", 0, 0, fill_check, "routes_check", answer_check, route_text_check},
    {"what-if", PLACE, 1, 2, fill_place, "routes_what_if", answer_what_if, route_text_loss},
    {"dump", "only options", 0, 0, NULL, "routes_dump", answer_dump, route_text_dump},
    {"rebalance", "only options", 0, 0, NULL, NULL, NULL, route_text_change},
    {"engine", "auto, fat-tree or weighted", 1, 1, fill_engine, NULL, NULL, route_text_change},
    {"roots", "switches, or auto", 1, INT_MAX, fill_roots, NULL, NULL, route_text_change},
    {"load", "one file", 1, 1, fill_load, NULL, NULL, route_text_change},
};

/* Returns NULL once it has reported a failure. */
static json_t *ask_file(const struct use *use, const json_t *request)
{
    struct fabric fabric = {0};
    struct error error;
    json_t *result = NULL;
    FILE *file = open_file(use->fabric_path);
    if (file == NULL) {
        return NULL;
    }
    if (fabric_file_read(&fabric, file, &error) < 0) {
        ctl_fail("%s: %s", use->fabric_path, error.text);
    } else if ((result = use->verb->answer(&fabric, request, &error)) == NULL) {
        ctl_fail("%s", error.text);
    }
    fclose(file);
    fabric_close(&fabric);
    return result;
}

static int present(const struct use *use, json_t *result)
{
    bool commits = use->verb->query == NULL && !use->dry_run;
    bool good = !json_is_false(json_object_get(result, "ok"));
    if (!use->json) {
        use->verb->print(result);
    }
    if (commits) {
        fflush(stdout);
        good = ctl_await_fabric(use->ctl, result, use->json);
        json_object_set_new(result, "installed", json_boolean(good));
    }
    if (use->json) {
        ctl_print_json(result);
    } else if (use->dry_run) {
        puts("A preview: nothing was changed.");
    }
    return good ? CTL_OK : CTL_FAILED;
}

static int perform(const struct use *use)
{
    const struct verb *verb = use->verb;
    const char *stray = use->dry_run && verb->query != NULL                    ? "--dry-run"
                        : use->fabric_path != NULL && verb->answer == NULL     ? "--fabric"
                        : use->tables_path != NULL && verb->fill != fill_check ? "--tables"
                                                                               : NULL;
    if (stray != NULL) {
        return ctl_bad_usage(use->ctl, "%s does not take %s", verb->name, stray);
    }
    if (use->n_words < verb->min_words || use->n_words > verb->max_words) {
        return ctl_bad_usage(use->ctl, "%s takes %s", verb->name, verb->takes);
    }
    const char *change = use->dry_run ? "routes_preview" : "routes_change";
    json_t *request = json_pack("{s:s, s:s}", "command", verb->query != NULL ? verb->query : change,
                                "action", verb->name);
    int status = verb->fill != NULL ? verb->fill(use, request) : CTL_OK;
    if (status == CTL_OK) {
        json_t *result = use->fabric_path != NULL ? ask_file(use, request)
                                                  : ctl_call(use->ctl, json_incref(request));
        status = result != NULL ? present(use, result) : CTL_FAILED;
        json_decref(result);
    }
    json_decref(request);
    return status;
}

static bool read_options(struct use *use, int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"dry-run", no_argument, NULL, 'n'},
                                            {"fabric", required_argument, NULL, 'f'},
                                            {"tables", required_argument, NULL, 't'},
                                            {0}};
    for (int option; (option = ctl_next_option(use->ctl, argc, argv, options)) != -1;) {
        if (option == '?') {
            return false;
        }
        use->json |= option == 'j';
        use->dry_run |= option == 'n';
        use->fabric_path = option == 'f' ? optarg : use->fabric_path;
        use->tables_path = option == 't' ? optarg : use->tables_path;
    }
    use->words = argv + optind;
    use->n_words = argc - optind;
    return true;
}

static int run_routes(const struct ctl *ctl, int argc, char **argv)
{
    struct use use = {.ctl = ctl, .verb = &route_verbs[0]};
    if (!read_options(&use, argc, argv)) {
        return CTL_BAD_USAGE;
    }
    if (use.n_words == 0) {
        return perform(&use);
    }
    for (size_t i = 0; i < ARRAY_SIZE(route_verbs); i++) {
        if (strcmp(route_verbs[i].name, use.words[0]) == 0) {
            use.verb = &route_verbs[i];
            use.words++;
            use.n_words--;
            return perform(&use);
        }
    }
    return ctl_bad_usage(ctl, "routes has no action \"%s\"", use.words[0]);
}

static int run_drain(const struct ctl *ctl, int argc, char **argv)
{
    const struct verb verb = {argv[0], PLACE, 1, 2, fill_place, NULL, NULL, route_text_change};
    struct use use = {.ctl = ctl, .verb = &verb};
    return read_options(&use, argc, argv) ? perform(&use) : CTL_BAD_USAGE;
}

#define COMMON_DETAILS                                                    \
    "  --dry-run      Show what a change would do, and leave it undone\n" \
    "  --json         Print the result as JSON\n\n"                       \
    "A SWITCH is a GUID, a LID or a whole description. With a PORT, it names a cable.\n"

const struct ctl_command ctl_routes = {
    .name = "routes",
    .arguments = "[ACTION ...]",
    .summary = "Check, question and steer the routes",
    .details =
        "Actions:\n"
        "  show                   How the routes were made, the choices and the drains\n"
        "  check                  Reachability, credit loops and loads; exits 1 on a fault\n"
        "  what-if SWITCH [PORT]  What losing a switch or a cable would do\n"
        "  dump                   Print the tables in OpenSM's format\n"
        "  rebalance              Route everything anew\n"
        "  engine NAME            Route anew with auto, fat-tree or weighted\n"
        "  roots SWITCH...        Route anew under these root switches; auto forgets them\n"
        "  load FILE              Use the tables in FILE, until the next of the three above\n\n"
        "Options:\n"
        "  --fabric FILE  Run check, what-if or dump on ibnetdiscover's output, without qsmd\n"
        "  --tables FILE  Check the tables in FILE instead of qsm's\n" COMMON_DETAILS,
    .run = run_routes,
};

const struct ctl_command ctl_drain = {
    .name = "drain",
    .arguments = "SWITCH [PORT]",
    .summary = "Move traffic off a switch or a cable, unless a host needs it",
    .details = COMMON_DETAILS,
    .run = run_drain,
};

const struct ctl_command ctl_undrain = {
    .name = "undrain",
    .arguments = "SWITCH [PORT]",
    .summary = "Let a drained switch or cable carry traffic again",
    .details = COMMON_DETAILS,
    .run = run_drain,
};

/* qsmctl nodes, ports, links, lids, events, alarms and doctor: the fabric as the cluster has it. */
#include <ctype.h>

#include "base/json.h"
#include "base/text.h"
#include "ctl/columns.h"
#include "ctl/view.h"
#include "view/doctor.h"
#include "view/listing.h"

#define FILTER_HELP                                                                        \
    "A row must pass every FILTER. FIELD=VALUE asks for that value in a column. A\n"       \
    "number finds a LID or a GUID, and other text finds any row that contains it.\n\n"     \
    "  --last N              Show only the last N rows\n" VIEW_HELP_BACKUP VIEW_HELP_NAMES \
        VIEW_HELP_JSON

struct choices {
    const char *backup, *map;
    uint64_t last;
    bool as_json;
};

/* The doctor takes only the last two. */
static const struct option listing_options[] = {{"backup", required_argument, NULL, 'b'},
                                                {"last", required_argument, NULL, 'l'},
                                                {"node-name-map", required_argument, NULL, 'n'},
                                                {"json", no_argument, NULL, 'j'},
                                                {0}};

static int read_choices(const struct ctl *ctl, int argc, char **argv, const struct option *options,
                        struct choices *choices)
{
    for (int option; (option = ctl_next_option(ctl, argc, argv, options)) != -1;) {
        if (option == 'j') {
            choices->as_json = true;
        } else if (option == 'b') {
            choices->backup = optarg;
        } else if (option == 'n') {
            choices->map = optarg;
        } else if (option != 'l') {
            return CTL_BAD_USAGE;
        } else if (text_to_number(optarg, SIZE_MAX, &choices->last) < 0 || choices->last == 0) {
            return ctl_bad_usage(ctl, "--last takes a number from 1 up, not \"%s\"", optarg);
        }
    }
    return CTL_OK;
}

static void add_cell(struct columns *columns, const char *field, const json_t *value)
{
    if (json_is_integer(value) && (strcmp(field, "time") == 0 || strcmp(field, "since") == 0)) {
        columns_add(columns, "%s", view_time(json_integer_value(value)).text);
    } else if (json_is_number(value)) {
        columns_add(columns, "%.15g", json_number_value(value));
    } else {
        columns_add(columns, "%s", json_is_string(value) ? json_string_value(value) : "-");
    }
}

static void print_table(const struct listing *listing, const json_t *rows)
{
    struct columns columns = {0};
    size_t index;
    const json_t *row;
    for (const char *field; (field = listing->fields[columns.count]) != NULL; columns.count++) {
        char heading[32] = "";
        for (size_t i = 0; field[i] != '\0'; i++) {
            heading[i] = (char)toupper(field[i]);
        }
        columns_add(&columns, "%s", heading);
    }
    json_array_foreach (rows, index, row) {
        for (size_t i = 0; i < columns.count; i++) {
            add_cell(&columns, listing->fields[i], json_object_get(row, listing->fields[i]));
        }
    }
    columns_print(&columns, stdout);
    columns_close(&columns);
}

static int run_listing(const struct ctl *ctl, int argc, char **argv)
{
    const struct listing *listing = listing_find(ctl->command->name);
    struct choices choices = {0};
    struct view view = {0};
    struct error error;
    if (read_choices(ctl, argc, argv, listing_options, &choices) != CTL_OK) {
        return CTL_BAD_USAGE;
    }
    if (!view_open(ctl, choices.backup, choices.map, &view)) {
        return CTL_FAILED;
    }
    if (json_is_object(json_object_get(view.status, "shadow"))) {
        ctl_fail("warning: in shadow mode, nodes, ports, links and LIDs are not recorded");
    }
    json_t *filters = json_array();
    for (int i = optind; i < argc; i++) {
        text_make_plain(argv[i]); /* As the rows are. */
        json_array_append_new(filters, json_string(argv[i]));
    }
    struct listing_query query = {&view.backup.fabric, view.status, filters, choices.last};
    json_t *result = listing_make(listing, &query, &error);
    int status = result != NULL ? CTL_OK : ctl_bad_usage(ctl, "%s", error.text);
    if (result != NULL && choices.as_json) {
        ctl_print_json(result);
    } else if (result != NULL) {
        print_table(listing, json_object_get(result, "rows"));
    }
    json_decref(result);
    json_decref(filters);
    view_close(&view);
    return status;
}

#define LISTING(name, summary) \
    const struct ctl_command ctl_##name = {#name, "[FILTER]...", summary, FILTER_HELP, run_listing}

LISTING(nodes, "List switches, adapters and routers");
LISTING(ports, "List their ports");
LISTING(links, "List links: up, inactive, degraded, failed or disabled");
LISTING(lids, "List LIDs, those of absent ports too");
LISTING(events, "List who was master, and what came and went");
LISTING(alarms, "List the alarms that stand");

static int run_doctor(const struct ctl *ctl, int argc, char **argv)
{
    struct choices choices = {0};
    struct view view = {0};
    if (read_choices(ctl, argc, argv, listing_options + 2, &choices) != CTL_OK) {
        return CTL_BAD_USAGE;
    }
    if (optind < argc) {
        return ctl_bad_usage(ctl, "unexpected argument \"%s\"", argv[optind]);
    }
    if (!view_open(ctl, NULL, choices.map, &view)) {
        return CTL_FAILED;
    }
    json_t *findings = doctor_examine(&view.backup.fabric, view.status, view.backup.time_s);
    json_t *result = json_pack("{s:o}", "findings", findings);
    size_t count = json_array_size(findings);
    for (size_t i = 0; !choices.as_json && i < count; i++) {
        printf("* %s\n  %s\n", json_text_at(json_array_get(findings, i), "text"),
               json_text_at(json_array_get(findings, i), "advice"));
    }
    if (choices.as_json) {
        ctl_print_json(result);
    } else if (count == 0) {
        puts("Nothing is wrong.");
    }
    json_decref(result);
    view_close(&view);
    return count == 0 ? CTL_OK : CTL_FAILED;
}

const struct ctl_command ctl_doctor = {
    .name = "doctor",
    .arguments = "[OPTION]...",
    .summary = "Say what is wrong, and what to do about it",
    .details = "Exits with 1 if it finds anything.\n\n" VIEW_HELP_NAMES VIEW_HELP_JSON,
    .run = run_doctor,
};

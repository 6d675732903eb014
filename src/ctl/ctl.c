#include "ctl/ctl.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "ctl/progress.h"

int ctl_fail(const char *format, ...)
{
    char line[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    text_make_plain(line);
    progress_end();
    fprintf(stderr, "qsmctl: %s\n", line);
    return CTL_FAILED;
}

int ctl_bad_usage(const struct ctl *ctl, const char *format, ...)
{
    char cause[512];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof(cause), format, args);
    va_end(args);
    if (ctl->command != NULL) {
        ctl_fail("%s (see qsmctl %s --help)", cause, ctl->command->name);
    } else {
        ctl_fail("%s (see qsmctl --help)", cause);
    }
    return CTL_BAD_USAGE;
}

int ctl_next_option(const struct ctl *ctl, int argc, char **argv, const struct option *options)
{
    optopt = 0;
    int option = getopt_long(argc, argv, ctl->command != NULL ? ":" : "+:", options, NULL);
    if (option != ':' && option != '?') {
        return option;
    }
    const char *word = argv[optind - 1];
    if (option == ':') {
        ctl_bad_usage(ctl, "%s needs a value", word);
    } else if (optopt == 0 || (strncmp(word, "--", 2) == 0 && strchr(word, '=') != NULL)) {
        ctl_bad_usage(ctl, "unknown option %s", word);
    } else {
        ctl_bad_usage(ctl, "unknown option -%c", optopt);
    }
    return '?';
}

bool ctl_take_flag(const struct ctl *ctl, int argc, char **argv, const char *name, bool *given)
{
    const struct option options[] = {{name, no_argument, NULL, 'f'}, {0}};
    int option;
    for (*given = false; (option = ctl_next_option(ctl, argc, argv, options)) == 'f';) {
        *given = true;
    }
    return option == -1;
}

static bool has_waited;

static void show_waiting(void)
{
    has_waited = true;
    progress_show("Waiting for qsmd");
}

int ctl_request(const struct ctl *ctl, struct api_client client, json_t *request, json_t **result,
                struct error *error)
{
    client.path = ctl->socket;
    client.timeout_s = CTL_TIMEOUT_S;
    client.waiting = show_waiting;
    has_waited = false;
    int rc = api_request(&client, request, result, error);
    if (has_waited) { /* Otherwise the line is a caller's, which polls. */
        progress_end();
    }
    json_decref(request);
    return rc;
}

json_t *ctl_call(const struct ctl *ctl, json_t *request)
{
    if (request == NULL) {
        ctl_fail("an argument is not valid UTF-8");
        return NULL;
    }
    struct error error;
    json_t *result;
    if (ctl_request(ctl, (struct api_client){0}, request, &result, &error) < 0) {
        ctl_fail("%s", error.text);
    }
    return result;
}

void ctl_print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    putchar('\n');
}

int ctl_report(json_t *result, bool as_json, const char *format, ...)
{
    progress_end();
    if (as_json) {
        ctl_print_json(result);
    } else {
        va_list args;
        va_start(args, format);
        vprintf(format, args);
        va_end(args);
    }
    json_decref(result);
    return CTL_OK;
}

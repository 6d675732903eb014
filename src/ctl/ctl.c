#include "ctl/ctl.h"

#include <ctype.h>
#include <stdarg.h>
#include <uv.h>

#include "base/text.h"
#include "command/table.h"
#include "ctl/columns.h"
#include "ctl/progress.h"
#include "exchange/cabling.h"
#include "store/backup.h"

/* There is one command in a process, and so one outcome. */
static char last_line[1024];
static bool has_printed_json, has_waited;

static void complain(const char *label)
{
    text_make_plain(last_line);
    progress_end();
    fflush(stdout);
    fprintf(stderr, "qsmctl: %s%s\n", label, last_line);
}

int ctl_fail(const char *format, ...)
{
    TEXT_FORMAT(last_line, format);
    complain("");
    return CTL_FAILED;
}

void ctl_warn(const char *format, ...)
{
    TEXT_FORMAT(last_line, format);
    complain("warning: ");
}

int ctl_bad_usage(const struct ctl *ctl, const char *format, ...)
{
    char cause[512];
    TEXT_FORMAT(cause, format);
    ctl_fail("%s (see qsmctl %s%s--help)", cause, ctl->word != NULL ? ctl->word : "",
             ctl->word != NULL ? " " : "");
    return CTL_BAD_USAGE;
}

void ctl_print_failure(void)
{
    json_t *failure = json_pack("{s:s}", "error", last_line);
    if (!has_printed_json) {
        ctl_print_json(failure);
    }
    json_decref(failure);
}

const char *ctl_text(const struct ctl *ctl, const char *name)
{
    return json_string_value(json_object_get(ctl->request, name));
}

bool ctl_flag(const struct ctl *ctl, const char *name)
{
    return json_true_at(ctl->request, name);
}

json_t *ctl_named(const char *command)
{
    return json_pack("{s:s}", "command", command);
}

#define NO_SENSE "qsmd has given an answer that makes no sense"
#define NO_COMMAND "qsmd has no command"

static int load_state(const struct ctl *ctl, struct command_run *run)
{
    struct backup backup = {0};
    struct error cause;
    if (ctl->backup != NULL) {
        int rc = backup_load(ctl->backup, &backup, &run->error);
        run->state = backup.fabric;
        run->now_s = backup.time_s;
        return rc;
    }
    FILE *file = fopen(strcmp(ctl->cabling, "-") == 0 ? "/dev/stdin" : ctl->cabling, "re");
    if (file == NULL) {
        return error_set(&run->error, -EIO, "cannot read %s: %m", ctl->cabling);
    }
    int rc = cabling_read_fabric(&run->state, file, &cause);
    fclose(file);
    return rc < 0 ? error_set(&run->error, rc, "%s: %s", ctl->cabling, cause.text) : 0;
}

static int ask_file(const struct ctl *ctl, json_t *request, json_t **result, struct buffer *output,
                    struct error *error)
{
    /* Whoever can read a backup has its keys already. */
    struct command_run run = {.request = json_incref(request), .caller.right = RIGHT_ADMIN};
    int rc = command_admit(&run);
    rc = rc < 0 ? rc : load_state(ctl, &run);
    struct command_answer answer = command_answer(&run, rc < 0 ? rc : command_execute(&run));
    *result = json_of_text(&answer.json);
    *error = answer.error;
    *output = answer.output;
    buffer_close(&answer.json);
    command_run_close(&run);
    return answer.rc;
}

static void show_waiting(void)
{
    has_waited = true;
    progress_show("Waiting for qsmd");
}

static int take_piece(void *ctx, json_t *item, struct error *error)
{
    struct buffer *output = ctx;
    size_t total = json_integer_at(item, "total");
    if (output->size > BACKUP_MAX_SIZE ||
        !json_take_bytes(json_object_get(item, "bytes"), output)) {
        return error_set(error, -EBADMSG, NO_SENSE);
    }
    has_waited = true;
    progress_show("Receiving: %zu%%", 100 * output->size / MAX(total, 1));
    return 0;
}

int ctl_request(const struct ctl *ctl, json_t *request, json_t **result, struct buffer *output,
                struct error *error)
{
    struct buffer unwanted = {0};
    output = output != NULL ? output : &unwanted;
    struct api_client client = {ctl->socket, CTL_TIMEOUT_S, take_piece, output, show_waiting};
    has_waited = false;
    int rc = ctl->backup != NULL || ctl->cabling != NULL
                 ? ask_file(ctl, request, result, output, error)
             : ctl->remote != NULL
                 ? remote_request(ctl->remote, request, CTL_TIMEOUT_S, result, output, error)
                 : api_request(&client, request, result, error);
    if (has_waited) { /* Otherwise the line is a caller's, which polls. */
        progress_end();
    }
    const struct command *command = command_find(json_text_at(request, "command"));
    if ((rc == -ETIMEDOUT || rc == -ECONNRESET) && command != NULL &&
        (command->kind == COMMAND_EDIT || command->kind == COMMAND_ORDER)) {
        struct error cause = *error;
        error_format(error, "%.300s" COMMAND_OUTCOME_UNKNOWN, cause.text);
    }
    /* Installing the package leaves the old qsmd running, whose refusal cannot say so. */
    if (rc < 0 &&
        (strcmp(error->text, NO_SENSE) == 0 || strstr(error->text, NO_COMMAND) == error->text)) {
        struct error cause = *error;
        error_format(error, "%.300s: if it runs an older release than qsmctl, restart it",
                     cause.text);
    }
    buffer_close(&unwanted);
    json_decref(request);
    return rc;
}

uint64_t ctl_commits_s(const json_t *answer, unsigned count)
{
    const json_t *ms = json_object_get(json_object_get(answer, "timers"), "commit_ms");
    return (uint64_t)(count * json_number_value(ms) / 1000);
}

json_t *ctl_call(const struct ctl *ctl, json_t *request)
{
    struct error error;
    json_t *result;
    if (ctl_request(ctl, request, &result, NULL, &error) < 0) {
        ctl_fail("%s", error.text);
    }
    return result;
}

int ctl_query(struct ctl *ctl)
{
    const struct ctl_command *own = ctl->own;
    struct buffer output = {0};
    struct error error;
    json_t *result;
    if (ctl_request(ctl, json_incref(ctl->request), &result, &output, &error) < 0) {
        buffer_close(&output);
        return ctl_fail("%s", error.text);
    }
    if (ctl->json) {
        ctl_print_json(result);
    } else if (own->print != NULL) {
        own->print(result);
    } else if (own->command.rows != NULL) {
        ctl_print_rows(own->command.rows, result);
    } else if (output.size > 0) {
        fwrite(output.bytes, 1, output.size, stdout); /* The program's end reports a failure. */
    }
    json_int_t more = json_integer_at(result, "total") -
                      (json_int_t)json_array_size(json_object_get(result, "rows"));
    if (!ctl->json && more > 0 && json_object_get(ctl->request, "last") == NULL) {
        printf("... and %lld more\n", more);
    }
    if (!ctl->json && json_object_get(result, "read_at") != NULL) {
        /* What is no table may be a file to keep, such as a dump of the routes. */
        fprintf(own->command.rows != NULL ? stdout : stderr, "Shadow mode read the fabric at %s.\n",
                text_of_time(json_integer_at(result, "read_at")).text);
    }
    int status = own->verdict != NULL ? own->verdict(result) : CTL_OK;
    buffer_close(&output);
    json_decref(result);
    return status;
}

void ctl_print_json(const json_t *value)
{
    has_printed_json = true;
    json_dumpf(value, stdout,
               JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    putchar('\n');
}

static void add_cell(struct columns *columns, const char *key, const json_t *value)
{
    struct error list = {""};
    for (size_t i = 0; i < json_array_size(value); i++) {
        struct error start = list;
        error_format(&list, "%s%s%s", start.text, i > 0 ? "," : "",
                     json_string_value(json_array_get(value, i)));
    }
    if (json_is_integer(value) &&
        (strcmp(key, "time") == 0 || strstr(key, "since") != NULL || strcmp(key, "until") == 0)) {
        columns_add(columns, "%s", text_of_time(json_integer_value(value)).text);
    } else if (json_is_number(value)) {
        columns_add(columns, "%.15g", json_number_value(value));
    } else {
        columns_add(columns, "%s",
                    json_is_string(value)    ? json_string_value(value)
                    : json_is_array(value)   ? list.text
                    : json_is_boolean(value) ? (json_is_true(value) ? "yes" : "no")
                                             : "-");
    }
}

void ctl_print_rows(const struct listing *listing, const json_t *result)
{
    const json_t *rows =
        json_is_array(result)
            ? result
            : json_object_get(result, listing->key != NULL ? listing->key : "rows");
    struct columns columns = {0};
    for (const struct field *field = listing->fields; field->key != NULL; field++) {
        char heading[32] = "";
        for (size_t i = 0; field->key[i] != '\0' && i < sizeof(heading) - 1; i++) {
            heading[i] = (char)toupper(field->key[i]);
        }
        columns_add(&columns, "%s", field->heading != NULL ? field->heading : heading);
        columns.count++;
    }
    for (size_t row = 0; row < json_array_size(rows); row++) {
        for (const struct field *field = listing->fields; field->key != NULL; field++) {
            add_cell(&columns, field->key, json_object_get(json_array_get(rows, row), field->key));
        }
    }
    columns_flush(&columns, stdout);
}

int ctl_report(const struct ctl *ctl, json_t *result, const char *format, ...)
{
    progress_end();
    if (result != NULL && ctl->json) {
        ctl_print_json(result);
    } else if (result != NULL) {
        va_list args;
        va_start(args, format);
        vprintf(format, args);
        va_end(args);
    }
    int status = result != NULL ? CTL_OK : CTL_FAILED;
    json_decref(result);
    return status;
}

uint64_t ctl_now_s(void)
{
    return uv_hrtime() / 1000 / US_PER_S;
}

/* qsmctl trace: follows a node's packets. Output is flushed as it comes, so a signal may end it. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "api/traced.h"
#include "base/text.h"
#include "ctl/packets.h"

enum { ENOUGH = 1 };

struct tracing {
    json_t *request;
    bool full, as_json;
    const char *path;
    uint64_t count, shown; /* A count of zero has no end. */
    struct capture *capture;
};

/* The file is made once the node has agreed, so that a refusal leaves nothing behind. */
static int begin(struct tracing *tracing, struct error *error)
{
    if (tracing->path != NULL && tracing->capture == NULL) {
        bool piped = strcmp(tracing->path, "-") == 0;
        FILE *file = piped ? fdopen(dup(STDOUT_FILENO), "w") : fopen(tracing->path, "wxe");
        if (file == NULL) {
            return error_set(error, -errno, "cannot create %s: %s", tracing->path, strerror(errno));
        }
        int rc = capture_create(file, &tracing->capture, error);
        if (rc < 0) {
            return rc;
        }
    }
    fputs("qsmctl: tracing; Ctrl-C ends it\n", stderr);
    return 0;
}

static int take_packet(struct tracing *tracing, const struct api_traced *traced,
                       struct error *error)
{
    struct captured_packet captured = {.time_us = traced->time_us,
                                       .sent = traced->sent,
                                       .whole_size = traced->whole_size,
                                       .packet = traced->packet};
    if (tracing->capture != NULL) {
        return capture_write(tracing->capture, &captured, error);
    }
    (tracing->as_json ? packets_print_json : packets_print)(&captured, traced->guid, tracing->full);
    if (fflush(stdout) != 0) {
        return error_set(error, -errno, "cannot write the output: %s", strerror(errno));
    }
    return 0;
}

static int on_item(void *ctx, json_t *item, struct error *error)
{
    struct tracing *tracing = ctx;
    if (json_object_get(item, "tracing") != NULL) {
        return begin(tracing, error);
    }
    json_int_t dropped = json_integer_value(json_object_get(item, "dropped"));
    if (dropped > 0) {
        fprintf(stderr,
                "qsmctl: %" JSON_INTEGER_FORMAT " packets dropped: the reader fell behind\n",
                dropped);
        return 0;
    }
    uint8_t bytes[API_TRACED_MAX];
    struct api_traced traced;
    if (api_traced_from_json(item, bytes, &traced) < 0) {
        return error_set(error, -EPROTO, "qsmd sent a trace that this qsmctl cannot read");
    }
    int rc = take_packet(tracing, &traced, error);
    return rc == 0 && ++tracing->shown == tracing->count ? ENOUGH : rc;
}

static int follow(const struct ctl *ctl, struct tracing *tracing)
{
    struct api_client client = {.path = ctl->socket, .item = on_item, .ctx = tracing};
    struct error error;
    json_t *result;
    int rc = api_request(&client, tracing->request, &result, &error);
    json_decref(result);
    capture_free(tracing->capture);
    if (rc == -ECONNRESET) {
        return ctl_fail("the trace has ended: qsmd on %s stopped", ctl->socket);
    }
    return rc < 0 ? ctl_fail("%s", error.text) : CTL_OK;
}

static int switch_log(const struct ctl *ctl, const struct tracing *tracing)
{
    if (tracing->full || tracing->path != NULL || tracing->count != 0) {
        return ctl_bad_usage(ctl, "--log goes with none of --full, --write and --count");
    }
    json_t *result = ctl_call(ctl, json_incref(tracing->request));
    if (result == NULL) {
        return CTL_FAILED;
    }
    json_decref(result);
    bool is_on = json_is_true(json_object_get(tracing->request, "log"));
    return ctl_report(json_pack("{s:b}", "log", is_on), tracing->as_json,
                      "Tracing to qsmd's log is %s.\n", is_on ? "on" : "off");
}

static int take_option(const struct ctl *ctl, int option, struct tracing *tracing)
{
    switch (option) {
    case 'f':
        tracing->full = true;
        return CTL_OK;
    case 'j':
        tracing->as_json = true;
        return CTL_OK;
    case 'w':
        tracing->path = optarg;
        return CTL_OK;
    case 'c':
        if (text_to_number(optarg, UINT64_MAX, &tracing->count) < 0 || tracing->count == 0) {
            return ctl_bad_usage(ctl, "--count takes a number above 0, not \"%s\"", optarg);
        }
        return CTL_OK;
    case 'L':
        if (strcmp(optarg, "on") != 0 && strcmp(optarg, "off") != 0) {
            return ctl_bad_usage(ctl, "--log takes on or off, not \"%s\"", optarg);
        }
        json_object_set_new(tracing->request, "log", json_boolean(strcmp(optarg, "on") == 0));
        return CTL_OK;
    default:
        return packets_take_option(ctl, option, &(struct mad_filter){0}, tracing->request);
    }
}

static int run_tracing(const struct ctl *ctl, int argc, char **argv, struct tracing *tracing)
{
    static const struct option options[] = {PACKETS_FILTER_OPTIONS,
                                            {"full", no_argument, NULL, 'f'},
                                            {"write", required_argument, NULL, 'w'},
                                            {"count", required_argument, NULL, 'c'},
                                            {"log", required_argument, NULL, 'L'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    for (int option; (option = ctl_next_option(ctl, argc, argv, options)) != -1;) {
        if (take_option(ctl, option, tracing) != CTL_OK) {
            return CTL_BAD_USAGE;
        }
    }
    if (optind < argc) {
        return ctl_bad_usage(ctl, "unexpected argument \"%s\"", argv[optind]);
    }
    if (json_object_get(tracing->request, "log") != NULL) {
        return switch_log(ctl, tracing);
    }
    if (tracing->path != NULL && tracing->full) {
        return ctl_bad_usage(ctl, "--full does not go with --write, which keeps whole packets");
    }
    if (tracing->path != NULL && strcmp(tracing->path, "-") == 0 && isatty(STDOUT_FILENO)) {
        return ctl_bad_usage(ctl, "a capture cannot be written to a terminal");
    }
    return follow(ctl, tracing);
}

static int run(const struct ctl *ctl, int argc, char **argv)
{
    struct tracing tracing = {.request = json_pack("{s:s}", "command", "trace")};
    int status = run_tracing(ctl, argc, argv, &tracing);
    json_decref(tracing.request);
    return status;
}

const struct ctl_command ctl_trace = {
    .name = "trace",
    .arguments = "[OPTION...]",
    .summary = "Follow the packets that this node sends and receives",
    .details = PACKETS_FILTER_HELP
    "  --full            Show every field, instead of one line\n"
    "  --json            Print a line of JSON for each packet\n"
    "  --count N         Stop after N packets\n"
    "  --write FILE      Write a new capture file for tshark or decode; - is stdout\n"
    "  --log on|off      Trace to qsmd's log instead, until it is turned off\n",
    .run = run,
};

/* qsmctl trace: follows a member's packets. Output is flushed as it comes, so a signal may end it.
 */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "api/traced.h"
#include "ctl/packets.h"

enum { ENOUGH = 1 };

struct tracing {
    bool full, as_json;
    const char *path;
    uint64_t count, shown; /* A count of zero has no end. */
    struct capture *capture;
};

/* The file is made once the member has agreed, so that a refusal leaves nothing behind. */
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
    json_int_t dropped = json_integer_at(item, "dropped");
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
    struct error error = {"trace needs the control socket: run it on the member"};
    json_t *result = NULL;
    int rc = ctl->remote != NULL ? -ENOTSUP : api_request(&client, ctl->request, &result, &error);
    json_decref(result);
    capture_free(tracing->capture);
    if (rc == -ECONNRESET) {
        return ctl_fail("the trace has ended: qsmd on %s stopped", ctl->socket);
    }
    return rc < 0 ? ctl_fail("%s", error.text) : CTL_OK;
}

static int run(struct ctl *ctl)
{
    json_t *path = json_incref(json_object_get(ctl->request, "write"));
    struct tracing tracing = {ctl_flag(ctl, "full"), ctl->json, json_string_value(path),
                              json_integer_at(ctl->request, "count")};
    const char *log = ctl_text(ctl, "log");
    int status = packets_read_filter(ctl, true, &(struct mad_filter){0});
    json_object_del(ctl->request, "write");
    json_object_del(ctl->request, "full");
    json_object_del(ctl->request, "count");
    const char *clash = log != NULL && (tracing.full || path != NULL || tracing.count != 0)
                            ? "--log goes with none of --full, --write and --count"
                        : path != NULL && tracing.full
                            ? "--full does not go with --write, which keeps whole packets"
                        : path != NULL && strcmp(tracing.path, "-") == 0 && isatty(STDOUT_FILENO)
                            ? "a capture cannot be written to a terminal"
                            : NULL;
    if (status == CTL_OK) {
        status = clash != NULL ? ctl_bad_usage(ctl, "%s", clash)
                 : log == NULL ? follow(ctl, &tracing)
                               : ctl_report(ctl, ctl_call(ctl, json_incref(ctl->request)),
                                            "Tracing to qsmd's log is %s.\n", log);
    }
    json_decref(path);
    return status;
}

const struct ctl_command trace_ctl[] = {
    {{"trace", "Follow the packets that this member sends and receives",
      ARGUMENTS(PACKET_FILTER_ARGUMENTS,
                {"full", ARG_FLAG, .help = "Show every field, instead of one line"},
                {"count", ARG_NUMBER, ARG_OPTION, "N", "Stop after N packets", 1},
                {"write", ARG_PATH, ARG_OPTION, "FILE",
                 "Write a new capture file for tshark or decode; - is stdout"},
                {"log", ARG_CHOICE, ARG_OPTION, "on|off",
                 "Trace to qsmd's log instead, until it is turned off"})},
     run},
    {{0}},
};

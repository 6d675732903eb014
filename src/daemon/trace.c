/*
 * The request is {"command": "trace"}, with any of "attribute", "guid" and "lid" as text and
 * "errors": true. It streams until the client goes. With "log": true it sets the log's filter
 * instead and returns, and "log": false ends tracing to the log.
 */
#include "daemon/trace.h"

#include <time.h>
#include <utlist.h>

#include "api/traced.h"
#include "base/log.h"
#include "command/table.h"
#include "mad/print.h"

enum {
    MAX_FOLLOWERS = 8,
    LOG_LINES_PER_S = 200,
    N_REQUESTS = 1024, /* Far more than are ever in flight. */
};

struct follower {
    struct trace *trace;
    struct follower *prev, *next;
    struct api_call *call;
    struct mad_filter filter;
    uint64_t dropped; /* And not yet told. */
};

struct log_trace {
    bool on;
    struct mad_filter filter;
    uint64_t second, dropped;
    unsigned lines; /* Within 'second'. */
};

struct request {
    uint32_t tid;
    uint8_t mgmt_class;
    struct mad_device device;
};

struct trace {
    trace_resolve_fn *resolve;
    void *ctx;
    struct follower *followers;
    struct log_trace log;
    struct request requests[N_REQUESTS]; /* The latest for each remainder of a TID. */
};

bool trace_is_on(const struct trace *trace)
{
    return trace->followers != NULL || trace->log.on;
}

static void tell_dropped(void *ctx)
{
    struct follower *follower = ctx;
    if (follower->dropped > 0) {
        api_stream(follower->call, json_pack("{s:I}", "dropped", (json_int_t)follower->dropped));
        follower->dropped = 0;
    }
}

static void to_follower(struct follower *follower, const struct api_traced *traced)
{
    /* Once behind, it must catch up in full, so that its trace has a few gaps and not many. */
    if (follower->dropped > 0 || !api_can_stream(follower->call)) {
        follower->dropped++;
    } else {
        api_stream(follower->call, api_traced_to_json(traced));
    }
}

static void log_dropped(struct log_trace *log)
{
    if (log->dropped > 0) {
        log_info("trace", "left out %" PRIu64 " packets, beyond the limit of %d a second",
                 log->dropped, LOG_LINES_PER_S);
        log->dropped = 0;
    }
}

static void to_log(struct log_trace *log, const struct api_traced *traced)
{
    if (log->second != traced->time_us / US_PER_S) {
        log->second = traced->time_us / US_PER_S;
        log->lines = 0;
        log_dropped(log);
    }
    if (log->lines == LOG_LINES_PER_S) {
        log->dropped++;
        return;
    }
    log->lines++;
    struct buffer line = {0};
    mad_print_heading(&line, traced->sent, traced->guid, &traced->packet, traced->whole_size);
    mad_print_line(&line, &traced->packet);
    log_info("trace", "%.*s", (int)line.size, (const char *)line.bytes);
    buffer_close(&line);
}

/* A GUID may be discovered, or be given its LID, after the trace has begun. */
static bool passes(const struct trace *trace, struct mad_filter *filter,
                   const struct mad_packet *packet, const struct mad_device *device)
{
    if (filter->guid != 0 && filter->named.lid == 0) {
        trace->resolve(trace->ctx, filter->guid, &filter->named);
    }
    return mad_filter_passes(filter, packet, device);
}

static void show(struct trace *trace, bool sent, const struct mad_packet *packet,
                 const struct mad_device *device)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct api_traced traced = {.time_us =
                                    (uint64_t)now.tv_sec * US_PER_S + (uint64_t)now.tv_nsec / 1000,
                                .sent = sent,
                                .whole_size = packet->size,
                                .packet = *packet};
    traced.packet.size = MIN(packet->size, API_TRACED_MAX);
    if (device != NULL) {
        traced.guid = device->port_guid != 0 ? device->port_guid : device->node_guid;
    }
    struct follower *follower;
    DL_FOREACH (trace->followers, follower) {
        if (passes(trace, &follower->filter, &traced.packet, device)) {
            to_follower(follower, &traced);
        }
    }
    if (trace->log.on && passes(trace, &trace->log.filter, &traced.packet, device)) {
        to_log(&trace->log, &traced);
    }
}

void trace_sent(struct trace *trace, const struct mad_packet *packet,
                const struct mad_device *device)
{
    if (!trace_is_on(trace)) {
        return;
    }
    struct mad_header header;
    if (mad_parse_header(packet, &header) == 0 && !(header.method & UMAD_METHOD_RESP_MASK)) {
        trace->requests[header.tid % N_REQUESTS] =
            (struct request){(uint32_t)header.tid, header.mgmt_class,
                             device != NULL ? *device : (struct mad_device){0}};
    }
    show(trace, true, packet, device);
}

void trace_received(struct trace *trace, const struct mad_packet *packet)
{
    if (!trace_is_on(trace)) {
        return;
    }
    const struct mad_device *device = NULL;
    struct mad_header header;
    if (mad_parse_header(packet, &header) == 0 &&
        (packet->timed_out || header.method & UMAD_METHOD_RESP_MASK)) {
        const struct request *request = &trace->requests[header.tid % N_REQUESTS];
        if (request->tid == (uint32_t)header.tid && request->mgmt_class == header.mgmt_class) {
            device = &request->device;
        }
    }
    show(trace, false, packet, device);
}

static void on_hangup(void *ctx)
{
    struct follower *follower = ctx;
    DL_DELETE(follower->trace->followers, follower);
    api_reply(follower->call, NULL);
    free(follower);
}

static void follow(struct trace *trace, struct api_call *call, const struct mad_filter *filter)
{
    struct follower *follower;
    int count;
    DL_COUNT(trace->followers, follower, count);
    if (count == MAX_FOLLOWERS) {
        api_fail(call, "this member already has its limit of %d traces", MAX_FOLLOWERS);
        return;
    }
    follower = xmemdup(&(struct follower){.trace = trace, .call = call, .filter = *filter},
                       sizeof(*follower));
    DL_APPEND(trace->followers, follower);
    api_on_hangup(call, on_hangup, follower);
    api_on_drained(call, tell_dropped, follower);
    api_stream(call, json_pack("{s:b}", "tracing", true));
}

static void on_command(void *ctx, struct api_call *call, json_t *request)
{
    struct trace *trace = ctx;
    struct mad_filter filter = {0};
    struct error error;
    const char *log = json_string_value(json_object_get(request, "log"));
    if (command_check(command_find("trace"), request, &error) < 0 ||
        command_packet_filter(request, &filter, &error) < 0) {
        api_fail(call, "%s", error.text);
    } else if (log == NULL) {
        follow(trace, call, &filter);
    } else {
        log_dropped(&trace->log);
        trace->log = (struct log_trace){.on = strcmp(log, "on") == 0, .filter = filter};
        log_info("trace", "tracing to the log is %s", trace->log.on ? "on" : "off");
        api_reply(call, json_pack("{s:b}", "log", trace->log.on));
    }
}

struct trace *trace_new(struct api_server *server, trace_resolve_fn *resolve, void *ctx)
{
    struct trace *trace = xcalloc(1, sizeof(*trace));
    trace->resolve = resolve;
    trace->ctx = ctx;
    api_register(server, "trace", on_command, trace);
    return trace;
}

void trace_free(struct trace *trace)
{
    if (trace != NULL) {
        log_dropped(&trace->log);
        free(trace);
    }
}

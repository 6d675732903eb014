/*
 * The "trace" command: shows the packets that this member sends and receives, to clients of the
 * control socket or in the log. Keys are masked before they leave the process. A reader that falls
 * behind loses packets, and is told how many.
 */
#ifndef QSM_DAEMON_TRACE_H
#define QSM_DAEMON_TRACE_H

#include "api/server.h"
#include "mad/filter.h"

struct trace;

/* Fills in the zeroed 'device' if 'guid' is that of a known port or node. */
typedef void trace_resolve_fn(void *ctx, uint64_t guid, struct mad_device *device);

/* Registers the command with 'server'. */
struct trace *trace_new(struct api_server *server, trace_resolve_fn *resolve, void *ctx);

/* Call this after api_close(). Accepts NULL. */
void trace_free(struct trace *trace);

/* False while nobody is tracing, so that a caller can skip looking a device up. */
bool trace_is_on(const struct trace *trace);

/* 'device' is the one that the packet goes to, or NULL. It is remembered for the reply. */
void trace_sent(struct trace *trace, const struct mad_packet *packet,
                const struct mad_device *device);
void trace_received(struct trace *trace, const struct mad_packet *packet);

#endif

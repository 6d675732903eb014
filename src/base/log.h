/*
 * One line for each decision, on standard error. Control characters never reach the output, so
 * text from the fabric can be logged as it is. Any thread may log.
 */
#ifndef QSM_BASE_LOG_H
#define QSM_BASE_LOG_H

#include <inttypes.h>
#include <stdbool.h>

#include "base/util.h"

#define GUID_FMT "0x%016" PRIx64

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN, LOG_LEVEL_ERROR, LOG_LEVEL_OFF };

typedef void log_sink_fn(void *ctx, enum log_level level, const char *module, const char *line);

/* Call these two before any thread starts. A NULL sink is standard error. */
void log_set_level(enum log_level level);
void log_set_sink(log_sink_fn *sink, void *ctx);

/* Returns the level called 'name' (debug, info, warn, error), or -EINVAL. */
int log_parse_level(const char *name);

void log_write(enum log_level level, const char *module, const char *format, ...) PRINTF_LIKE(3, 4);

#define log_debug(module, ...) log_write(LOG_LEVEL_DEBUG, module, __VA_ARGS__)
#define log_info(module, ...) log_write(LOG_LEVEL_INFO, module, __VA_ARGS__)
#define log_warn(module, ...) log_write(LOG_LEVEL_WARN, module, __VA_ARGS__)
#define log_error(module, ...) log_write(LOG_LEVEL_ERROR, module, __VA_ARGS__)

/* Guards a message that the fabric or a peer can trigger. Starts zeroed. */
struct log_limit {
    uint64_t refilled_us;
    unsigned spent;
};

/* True for a burst of 20 calls, and then for one each second. */
bool log_allow(struct log_limit *limit, uint64_t now_us);

#endif

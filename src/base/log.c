#include "base/log.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/text.h"

enum { LINE_SIZE = 2048, BURST = 20 };

static const char *const level_names[] = {"debug", "info", "warn", "error"};

static struct {
    enum log_level level;
    log_sink_fn *sink;
    void *ctx;
} config = {.level = LOG_LEVEL_INFO};

void log_set_level(enum log_level level)
{
    config.level = level;
}

void log_set_sink(log_sink_fn *sink, void *ctx)
{
    config.sink = sink;
    config.ctx = ctx;
}

int log_parse_level(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(level_names); i++) {
        if (strcasecmp(name, level_names[i]) == 0) {
            return (int)i;
        }
    }
    return -EINVAL;
}

static void write_to_stderr(enum log_level level, const char *module, const char *line)
{
    struct timespec now;
    struct tm parts;
    char stamp[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof(stamp), "%FT%T", gmtime_r(&now.tv_sec, &parts));
    fprintf(stderr, "%s.%03ldZ %-5s %s: %s\n", stamp, now.tv_nsec / 1000000, level_names[level],
            module, line);
}

void log_write(enum log_level level, const char *module, const char *format, ...)
{
    if (level < config.level) {
        return;
    }
    char line[LINE_SIZE];
    TEXT_FORMAT(line, format);
    text_make_plain(line);
    if (config.sink != NULL) {
        config.sink(config.ctx, level, module, line);
    } else {
        write_to_stderr(level, module, line);
    }
}

bool log_allow(struct log_limit *limit, uint64_t now_us)
{
    uint64_t earned = (now_us - limit->refilled_us) / US_PER_S;
    limit->spent -= MIN(earned, limit->spent);
    limit->refilled_us += earned * US_PER_S;
    if (limit->spent >= BURST) {
        return false;
    }
    limit->spent++;
    return true;
}

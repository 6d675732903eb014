#include "daemon/service.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/log.h"

static void write_to_journal(void *ctx, enum log_level level, const char *module, const char *line)
{
    static const char *const priorities[] = {SD_DEBUG, SD_INFO, SD_WARNING, SD_ERR};
    (void)ctx;
    fprintf(stderr, "%s%s: %s\n", priorities[level], module, line);
}

void service_adapt_log(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat stream;
    if (journal != NULL && fstat(STDERR_FILENO, &stream) == 0) {
        char *own = xasprintf("%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
        if (strcmp(own, journal) == 0) {
            log_set_sink(write_to_journal, NULL);
        }
        free(own);
    }
}

void service_ready(struct service *service)
{
    sd_watchdog_enabled(0, &service->watchdog_us);
    sd_notify(0, "READY=1");
}

uint64_t service_step(struct service *service, uint64_t now_us)
{
    if (service->watchdog_us == 0) {
        return NEVER;
    }
    if (now_us >= service->due_us) {
        sd_notify(0, "WATCHDOG=1");
        service->due_us = now_us + service->watchdog_us / 4;
    }
    return service->due_us;
}

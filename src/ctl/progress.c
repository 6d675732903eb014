#include "ctl/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

#include "base/text.h"

#define ERASE_LINE "\r\033[K"

enum { QUIET_MS = 500, REDRAW_MS = 200, MAX_TEXT = 68 };

/* There is one terminal, and so one line. */
static uint64_t began_ms, drawn_ms;

void progress_show(const char *format, ...)
{
    uint64_t now_ms = uv_hrtime() / 1000 / US_PER_MS;
    began_ms = began_ms != 0 ? began_ms : now_ms;
    if (now_ms < began_ms + QUIET_MS || now_ms < drawn_ms + REDRAW_MS || !isatty(STDERR_FILENO)) {
        return;
    }
    char text[MAX_TEXT + 1];
    TEXT_FORMAT(text, format);
    text_make_plain(text);
    fprintf(stderr, ERASE_LINE "%s (%" PRIu64 " s)", text, (now_ms - began_ms + 500) / 1000);
    drawn_ms = now_ms;
}

void progress_end(void)
{
    if (drawn_ms != 0) {
        fputs(ERASE_LINE, stderr);
    }
    began_ms = drawn_ms = 0;
}

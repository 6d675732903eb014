/* One line on standard error that says what a long command is waiting for. Only a terminal is shown
 * it, and only once the wait has lasted half a second. */
#ifndef QSM_CTL_PROGRESS_H
#define QSM_CTL_PROGRESS_H

#include "base/util.h"

/* Replaces the line, and adds how long the wait has been. It may be called at any rate. */
void progress_show(const char *format, ...) PRINTF_LIKE(1, 2);

/* Erases the line. Call it before printing anything else; ctl_fail() does. */
void progress_end(void);

#endif

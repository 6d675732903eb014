/*
 * The issm device. Programs open it themselves, so this stands in front of open(). What they get is
 * a connection, and the simulator clears IsSM when that closes, however the program ends.
 */
#undef _FORTIFY_SOURCE   /* It would define open() inline. */
#undef _FILE_OFFSET_BITS /* It would make open() another name of open64(). */
#undef _TIME_BITS

#include "sim/preload/preload.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

/* No such file exists, so a call that passes us by fails instead of reaching a real adapter. */
#define ISSM_PREFIX "/dev/qsm-sim/issm"

int umad_get_issm_path(const char *ca_name, int portnum, char path[], int max)
{
    int number = preload_resolve_port(ca_name, portnum);
    if (number < 0) {
        return number;
    }
    snprintf(path, max, ISSM_PREFIX "%d", number);
    return 0;
}

static int open_any(const char *path, int flags, mode_t mode)
{
    if (strncmp(path, ISSM_PREFIX, strlen(ISSM_PREFIX)) != 0) {
        return openat(AT_FDCWD, path, flags, mode);
    }
    int result, port = strtol(path + strlen(ISSM_PREFIX), NULL, 10);
    int fd = preload_connect(FRAME_HOLD_ISSM, port, !(flags & O_NONBLOCK), &result);
    if (fd >= 0 && !(flags & O_CLOEXEC)) {
        fcntl(fd, F_SETFD, 0);
    }
    return with_errno(fd) < 0 ? -1 : fd;
}

static mode_t mode_argument(int flags, va_list args)
{
    return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
}

int open(const char *file, int oflag, ...)
{
    va_list args;
    va_start(args, oflag);
    mode_t mode = mode_argument(oflag, args);
    va_end(args);
    return open_any(file, oflag | O_LARGEFILE, mode);
}

int open64(const char *file, int oflag, ...) __attribute__((alias("open")));

/* What _FORTIFY_SOURCE calls when the flags are not a constant. */
int open_fortified(const char *path, int flags) __asm__("__open_2");
int open64_fortified(const char *path, int flags) __asm__("__open64_2")
    __attribute__((alias("__open_2")));

int open_fortified(const char *path, int flags)
{
    return open_any(path, flags | O_LARGEFILE, 0);
}

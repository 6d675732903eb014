/* Preloaded into qsmd: kills it once it has written half of a backup. */
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int fd, const void *buf, size_t n)
{
    static const char magic[] = "qsm backup\n";
    if (n > sizeof(magic) && memcmp(buf, magic, sizeof(magic) - 1) == 0) {
        syscall(SYS_write, fd, buf, n / 2);
        raise(SIGKILL);
    }
    return syscall(SYS_write, fd, buf, n);
}

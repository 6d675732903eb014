/*
 * Preloaded into qsmd, to give it trouble for as long as a file exists in its working directory:
 *
 *   cut-PORT  what it sends to that TCP port is lost
 *   full      no file whose path has "/data/" in it can grow
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static bool is_cut(int fd)
{
    struct sockaddr_in peer = {0};
    socklen_t size = sizeof(peer);
    char name[32];
    if (getpeername(fd, (struct sockaddr *)&peer, &size) != 0 || peer.sin_family != AF_INET) {
        return false;
    }
    snprintf(name, sizeof(name), "cut-%u", ntohs(peer.sin_port));
    return access(name, F_OK) == 0;
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    if (!is_cut(fd)) {
        return NEXT(sendmsg)(fd, message, flags);
    }
    size_t size = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++) {
        size += message->msg_iov[i].iov_len;
    }
    return (ssize_t)size;
}

static bool has_no_room(int fd, off_t end)
{
    struct stat status;
    char link[32], path[256] = "";
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return access("full", F_OK) == 0 && fstat(fd, &status) == 0 && end > status.st_size &&
           readlink(link, path, sizeof(path) - 1) > 0 && strstr(path, "/data/") != NULL;
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    if (has_no_room(fd, offset + (off_t)n)) {
        errno = ENOSPC;
        return -1;
    }
    return NEXT(pwrite64)(fd, buf, n, offset);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    return pwrite64(fd, buf, n, offset);
}

int posix_fallocate(int fd, off_t offset, off_t len)
{
    return has_no_room(fd, offset + len) ? ENOSPC : NEXT(posix_fallocate)(fd, offset, len);
}

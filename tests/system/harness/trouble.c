/*
 * Preloaded into qsmd, to give it trouble for as long as a file exists in its working directory:
 *
 *   cut-PORT  what it sends to that TCP port is lost
 *   full      no file whose path has "/data/" in it can grow
 *   flush-ms  each flush takes as many milliseconds more as it says
 *   link-ms   so does all that it sends over TCP
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

/* Bytes on a long link. They keep their connection open until they have arrived. */
struct delayed {
    struct delayed *next;
    struct timespec due;
    int fd;
    size_t size;
    char bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct delayed *first, *last;

static long read_ms(const char *name)
{
    char text[16] = "";
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return 0;
    }
    ssize_t size = read(fd, text, sizeof(text) - 1);
    close(fd);
    return size > 0 ? strtol(text, NULL, 10) : 0;
}

static void *deliver_all(void *arg)
{
    for (struct delayed *item = arg; item != NULL;) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &item->due, NULL);
        for (size_t done = 0; done < item->size;) {
            poll(&(struct pollfd){.fd = item->fd, .events = POLLOUT}, 1, -1);
            ssize_t count = send(item->fd, item->bytes + done, item->size - done, MSG_NOSIGNAL);
            done = count >= 0 ? done + (size_t)count : errno == EAGAIN ? done : item->size;
        }
        close(item->fd);
        pthread_mutex_lock(&lock);
        struct delayed *next = first = item->next;
        pthread_mutex_unlock(&lock);
        free(item);
        item = next;
    }
    return NULL;
}

/* Returns false if the message can go at once. */
static bool delay(int fd, const struct msghdr *message, size_t size)
{
    long ms = read_ms("link-ms");
    pthread_mutex_lock(&lock);
    bool waits = ms > 0 || first != NULL;
    if (waits) {
        struct delayed *item = calloc(1, sizeof(*item) + size);
        clock_gettime(CLOCK_MONOTONIC, &item->due);
        long ns = item->due.tv_nsec + ms * 1000000;
        item->due = (struct timespec){item->due.tv_sec + ns / 1000000000, ns % 1000000000};
        item->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        for (size_t i = 0; i < message->msg_iovlen; i++) {
            memcpy(item->bytes + item->size, message->msg_iov[i].iov_base,
                   message->msg_iov[i].iov_len);
            item->size += message->msg_iov[i].iov_len;
        }
        if (first != NULL) {
            last = last->next = item;
        } else {
            pthread_t thread;
            first = last = item;
            pthread_create(&thread, NULL, deliver_all, item);
            pthread_detach(thread);
        }
    }
    pthread_mutex_unlock(&lock);
    return waits;
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    struct sockaddr_in peer = {0};
    socklen_t peer_size = sizeof(peer);
    if (getpeername(fd, (struct sockaddr *)&peer, &peer_size) != 0 || peer.sin_family != AF_INET) {
        return NEXT(sendmsg)(fd, message, flags);
    }
    char cut[32];
    size_t size = 0;
    snprintf(cut, sizeof(cut), "cut-%u", ntohs(peer.sin_port));
    for (size_t i = 0; i < message->msg_iovlen; i++) {
        size += message->msg_iov[i].iov_len;
    }
    return access(cut, F_OK) == 0 || delay(fd, message, size) ? (ssize_t)size
                                                              : NEXT(sendmsg)(fd, message, flags);
}

int fsync(int fd)
{
    usleep((useconds_t)read_ms("flush-ms") * 1000);
    return NEXT(fsync)(fd);
}

int fdatasync(int fildes)
{
    usleep((useconds_t)read_ms("flush-ms") * 1000);
    return NEXT(fdatasync)(fildes);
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

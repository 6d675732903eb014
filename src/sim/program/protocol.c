#include "sim/program/protocol.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

int channel_address(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (*path == '\0') {
        return -ENOENT;
    }
    if (strlen(path) >= sizeof(address->sun_path)) {
        return -ENAMETOOLONG;
    }
    memcpy(address->sun_path, path, strlen(path));
    return 0;
}

int channel_connect(const char *path)
{
    struct sockaddr_un address;
    int result = channel_address(path, &address);
    if (result < 0) {
        return result;
    }
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return -errno;
    }
    if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))) < 0) {
        result = -errno;
        close(fd);
        return result;
    }
    return fd;
}

int channel_send(int fd, enum frame_type type, const void *body, size_t size)
{
    if (size > MAX_FRAME) {
        return -EMSGSIZE;
    }
    struct frame frame = {type, size};
    struct iovec parts[] = {{&frame, sizeof(frame)}, {(void *)body, size}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
    while (parts[0].iov_len + parts[1].iov_len > 0) {
        ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL));
        if (sent < 0) {
            return -errno;
        }
        for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
            size_t used = MIN((size_t)sent, parts[i].iov_len);
            parts[i] = (struct iovec){(char *)parts[i].iov_base + used, parts[i].iov_len - used};
            sent -= used;
        }
    }
    return 0;
}

int channel_read(int fd, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(recv(fd, (char *)bytes + done, size - done, 0));
        if (got <= 0) {
            return got < 0 ? -errno : -ECONNRESET;
        }
        done += got;
    }
    return 0;
}

int channel_call(int fd, enum frame_type type, const void *body, size_t size)
{
    struct {
        struct frame frame;
        int32_t result;
    } answer = {0};
    int result = channel_send(fd, type, body, size);
    if (result == 0) {
        result = channel_read(fd, &answer, sizeof(answer));
    }
    return result < 0 ? result : answer.frame.type == FRAME_RESULT ? answer.result : -EPROTO;
}

int channel_open(const char *path, enum frame_type type, const char *node, int port, bool wait,
                 int *result)
{
    struct place place = {.port = port, .wait = wait};
    if (strlen(node) > CABLING_MAX_NAME) {
        return -ENODEV;
    }
    memcpy(place.node, node, strlen(node));
    int fd = channel_connect(path);
    if (fd < 0) {
        return fd;
    }
    *result = channel_call(fd, type, &place, sizeof(place));
    if (*result < 0) {
        close(fd);
        return *result;
    }
    return fd;
}

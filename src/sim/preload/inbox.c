/*
 * Takes packets from a port's connection, many for each system call. They are only peeked at, and
 * leave the socket with the last of them, so a program that polls it sees that more are waiting.
 */
#include "sim/preload/preload.h"

#include <sys/socket.h>
#include <unistd.h>

/* Programs try again at once after an error, and would spin once the simulator has gone. */
enum { PAUSE_WHEN_GONE_US = 100000 };

static size_t unused(const struct inbox *inbox)
{
    return inbox->size - inbox->used;
}

/* The size of the next frame with its header, or SIZE_MAX if the copy does not tell. */
static size_t next_size(const struct inbox *inbox)
{
    struct frame frame;
    if (unused(inbox) < sizeof(frame)) {
        return SIZE_MAX;
    }
    memcpy(&frame, inbox->bytes + inbox->used, sizeof(frame));
    return sizeof(frame) + frame.size;
}

/* Afterwards the copy holds the next message whole, or at least its first segment. */
static int look(struct inbox *inbox, int fd)
{
    if (next_size(inbox) <= unused(inbox)) {
        return 0;
    }
    ssize_t got = recv(fd, inbox->bytes, sizeof(inbox->bytes), MSG_PEEK | MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN) {
        return -EAGAIN;
    }
    if (got <= 0) {
        usleep(PAUSE_WHEN_GONE_US);
        return -EIO;
    }
    inbox->size = got;
    size_t enough = sizeof(struct frame) + sizeof(struct ib_user_mad) + MAD_SIZE;
    return inbox->size >= MIN(next_size(inbox), enough) ? 0 : -EAGAIN;
}

int inbox_take(struct inbox *inbox, int fd, struct ib_user_mad *umad, int *length)
{
    int result = look(inbox, fd);
    if (result < 0) {
        return result;
    }
    const uint8_t *body = inbox->bytes + inbox->used + sizeof(struct frame);
    size_t whole = next_size(inbox) - sizeof(struct frame), size = whole - sizeof(*umad);
    if (size > (size_t)*length) {
        if (*length < MAD_SIZE) {
            return -EINVAL;
        }
        /* The message stays, and the program is shown how it begins. */
        memcpy(umad, body, sizeof(*umad) + MAD_SIZE);
        *length = size;
        return -ENOSPC;
    }
    size_t copied = MIN(whole, unused(inbox) - sizeof(struct frame));
    memcpy(umad, body, copied);
    inbox->used += sizeof(struct frame) + copied;
    if (next_size(inbox) > unused(inbox)) {
        result = channel_read(fd, inbox->bytes, inbox->used);
        inbox->size = inbox->used = 0;
    }
    if (result < 0 || channel_read(fd, (char *)umad + copied, whole - copied) < 0) {
        return -EIO;
    }
    *length = size;
    return umad->agent_id;
}

#include "transport/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "base/util.h"

/* The keeper's only descriptors. */
enum { KEPT, LISTENER, LIFELINE, N_DESCRIPTORS };

/* A message with a token, and room for one descriptor. */
struct parcel {
    int token;
    struct iovec part;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static void parcel_init(struct parcel *parcel)
{
    *parcel = (struct parcel){.part = {&parcel->token, sizeof(parcel->token)},
                              .message = {.msg_iov = &parcel->part,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = sizeof(parcel->control)}};
}

/* An abstract address goes with its process, and needs no directory that outlives a service. */
static struct sockaddr_un address_of(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", name);
    return address;
}

/* Anybody can reach such an address, or take it. */
static bool is_same_user(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == geteuid();
}

static void limit_waits(int connection)
{
    const struct timeval limit = {.tv_sec = 1};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

static void pass_on(int connection, int token)
{
    struct parcel parcel;
    parcel_init(&parcel);
    parcel.token = token;
    struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &(int){KEPT}, sizeof(int));
    close(LISTENER); /* The successor's own keeper needs the address. */
    sendmsg(connection, &parcel.message, MSG_NOSIGNAL);
}

static int64_t now_ms(void)
{
    return (int64_t)(uv_hrtime() / 1000000);
}

/* Returns when there is nothing more to keep. */
static void keep(const struct keeper_options *options)
{
    struct pollfd waits[N_DESCRIPTORS] = {[KEPT] = {.fd = KEPT}, /* Only for a device that fails. */
                                          [LISTENER] = {.fd = LISTENER, .events = POLLIN},
                                          [LIFELINE] = {.fd = LIFELINE, .events = POLLIN}};
    bool has_owner = true;
    for (int64_t end_ms = 0; has_owner || now_ms() < end_ms;) {
        if (poll(waits, N_DESCRIPTORS, has_owner ? -1 : (int)MAX(end_ms - now_ms(), 0)) <= 0) {
            continue;
        }
        char dismissal;
        if (waits[KEPT].revents != 0 ||
            (waits[LIFELINE].revents != 0 && read(LIFELINE, &dismissal, 1) == 1)) {
            return;
        }
        if (waits[LIFELINE].revents != 0) {
            has_owner = false;
            waits[LIFELINE].fd = -1;
            end_ms = now_ms() + options->keep_ms;
            options->orphaned(options->ctx, KEPT);
            continue;
        }
        int connection = accept(LISTENER, NULL, NULL);
        if (!has_owner && is_same_user(connection)) {
            pass_on(connection, options->token);
            return;
        }
        close(connection);
    }
}

/* The keeper is a grandchild in a session of its own, so that it does not end with our group. */
static _Noreturn void become_keeper(const struct keeper_options *options, int listener,
                                    int lifeline)
{
    int own[N_DESCRIPTORS] = {[KEPT] = options->fd, [LISTENER] = listener, [LIFELINE] = lifeline};
    for (int i = 0; i < N_DESCRIPTORS; i++) {
        own[i] = fcntl(own[i], F_DUPFD, N_DESCRIPTORS);
    }
    for (int i = 0; i < N_DESCRIPTORS; i++) {
        dup2(own[i], i);
    }
    closefrom(N_DESCRIPTORS);
    setsid();
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_NAME, "qsm-keeper");
        keep(options);
        close(KEPT); /* Both before the lifeline, for whose end a dismissal waits. */
        close(LISTENER);
    }
    _exit(pid < 0 ? errno : 0);
}

int keeper_start(const struct keeper_options *options)
{
    struct sockaddr_un address = address_of(options->name);
    int ends[2] = {-1, -1}, status = 0;
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_ready = listener >= 0 &&
                    bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0 &&
                    listen(listener, 1) == 0 &&
                    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
    pid_t pid = is_ready ? fork() : -1;
    if (pid == 0) {
        become_keeper(options, listener, ends[1]);
    }
    int cause = pid < 0 ? errno : waitpid(pid, &status, 0) == pid ? WEXITSTATUS(status) : 0;
    close(listener);
    close(ends[1]);
    if (cause != 0) {
        close(ends[0]);
    }
    return cause != 0 ? -cause : ends[0];
}

void keeper_dismiss(int lifeline)
{
    char byte = 0;
    limit_waits(lifeline);
    if (send(lifeline, &byte, 1, MSG_NOSIGNAL) == 1) {
        recv(lifeline, &byte, 1, 0);
    }
    close(lifeline);
}

int keeper_inherit(const char *name, int fd)
{
    struct sockaddr_un address = address_of(name);
    struct parcel parcel;
    parcel_init(&parcel);
    int result = -ENOENT, connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    limit_waits(connection);
    if (connect(connection, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        is_same_user(connection) &&
        recvmsg(connection, &parcel.message, MSG_CMSG_CLOEXEC) == sizeof(parcel.token) &&
        CMSG_FIRSTHDR(&parcel.message) != NULL) {
        int kept;
        memcpy(&kept, CMSG_DATA(CMSG_FIRSTHDR(&parcel.message)), sizeof(kept));
        result = dup3(kept, fd, O_CLOEXEC) == fd ? parcel.token : -ENOENT;
        close(kept);
    }
    close(connection);
    return result;
}

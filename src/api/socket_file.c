#include "api/socket_file.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MODE = 0660 };

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int remove_if_stale(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    struct stat found;
    if (lstat(path, &found) < 0) {
        return 0; /* If there is more to it than absence, binding will say so. */
    }
    if (!S_ISSOCK(found.st_mode)) {
        return error_set(error, -EEXIST, "%s exists and is not a socket", path);
    }
    int probe = new_socket();
    if (probe < 0) {
        return error_set(error, -errno, "cannot make a socket: %s", strerror(errno));
    }
    int cause = connect(probe, (const struct sockaddr *)address, sizeof(*address)) < 0 ? errno : 0;
    close(probe);
    if (cause == 0 || cause == EAGAIN || cause == EPROTOTYPE) {
        return error_set(error, -EADDRINUSE, "another process is listening on %s", path);
    }
    if (cause == ECONNREFUSED) {
        cause = unlink(path) < 0 ? errno : 0;
    }
    if (cause != 0) {
        return error_set(error, -cause, "cannot replace the socket %s: %s", path, strerror(cause));
    }
    return 0;
}

int socket_file_create(struct socket_file *file, const char *path, struct error *error)
{
    int rc = api_address(path, &file->address, error);
    if (rc < 0 || (rc = remove_if_stale(&file->address, error)) < 0) {
        return rc;
    }
    int fd = new_socket();
    if (fd < 0) {
        return error_set(error, -errno, "cannot make a socket: %s", strerror(errno));
    }
    /* The file is born with the descriptor's mode less the umask, so it is never too open. The
     * second change gives back what the umask took. */
    if (fchmod(fd, MODE) < 0 ||
        bind(fd, (const struct sockaddr *)&file->address, sizeof(file->address)) < 0 ||
        chmod(path, MODE) < 0 || lstat(path, &file->identity) < 0) {
        rc = error_set(error, -errno, "cannot create the socket %s: %s", path, strerror(errno));
        close(fd);
        return rc;
    }
    return fd;
}

void socket_file_remove(const struct socket_file *file)
{
    struct stat found;
    if (lstat(file->address.sun_path, &found) == 0 && found.st_dev == file->identity.st_dev &&
        found.st_ino == file->identity.st_ino) {
        unlink(file->address.sun_path);
    }
}

/* The control socket's name in the file system: who may open it, and when it may be replaced. */
#ifndef QSM_API_SOCKET_FILE_H
#define QSM_API_SOCKET_FILE_H

#include <sys/stat.h>

#include "api/protocol.h"

struct socket_file {
    struct sockaddr_un address;
    struct stat identity;
};

/* Returns a bound descriptor that is not yet listening, or a negative errno. */
int socket_file_create(struct socket_file *file, const char *path, struct error *error);

/* Leaves alone whatever has taken the file's place. */
void socket_file_remove(const struct socket_file *file);

#endif

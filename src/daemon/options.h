/* qsmd's command line. */
#ifndef QSM_DAEMON_OPTIONS_H
#define QSM_DAEMON_OPTIONS_H

#include "base/error.h"
#include "transport/port.h"

/* Its strings are borrowed from argv. */
struct options {
    const char *name, *data_dir, *socket, *peers, *cluster_key, *sa_key;
    struct port_options port;
    int priority, lmc; /* Negative if not given. */
    int link_lifetime;
    int log_level;
};

enum { OPTIONS_RUN, OPTIONS_DONE };

/* Returns OPTIONS_RUN, OPTIONS_DONE after printing the help or the version, or -EINVAL. */
int options_parse(int argc, char **argv, struct options *options, struct error *error);

/* Reads a file that holds one 64-bit key, as a number. */
int options_read_key(const char *path, uint64_t *key, struct error *error);

#endif

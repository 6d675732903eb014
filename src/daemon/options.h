/* qsmd's settings, from its command line and its configuration file. One table describes them, so
 * that an option and the setting of the same name cannot differ. */
#ifndef QSM_DAEMON_OPTIONS_H
#define QSM_DAEMON_OPTIONS_H

#include "base/error.h"
#include "transport/port.h"

/* Owns its strings, which are NULL if not given. */
struct options {
    const char *config;
    const char *name, *data_dir, *socket, *peers, *cluster_key, *sa_key, *m_key;
    const char *http, *backup_dir, *node_name_map, *restore;
    const char *api, *api_cert, *api_key, *api_client_ca;
    struct port_options port;
    int priority, lmc; /* Negative if not given. */
    int link_lifetime, min_election_timeout_ms, max_smps;
    int backup_interval_s, backup_keep;
    int log_level;
    bool check, force_restore;
};

enum { OPTIONS_RUN, OPTIONS_DONE };

/* Returns OPTIONS_RUN, OPTIONS_DONE after printing the help or the version, or a negative errno.
 * 'options' must be closed in every case. */
int options_parse(int argc, char **argv, struct options *options, struct error *error);
void options_close(struct options *options);

#endif

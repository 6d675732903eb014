/* Reads a configuration file: lines of NAME = VALUE, with comments and environment variables. */
#ifndef QSM_DAEMON_CONFIG_FILE_H
#define QSM_DAEMON_CONFIG_FILE_H

#include "base/error.h"

/* Takes the value of names[index]. Returns 0, or a negative errno and describes it. */
typedef int config_file_fn(void *ctx, size_t index, const char *value, struct error *error);

/* Every error begins with the file and its line. */
int config_file_read(const char *path, const char *const *names, size_t n_names,
                     config_file_fn *take, void *ctx, struct error *error);

#endif

/* Slurm's lists of hosts, such as "gpu[01-16,20],rack[1-2]-n[1-4]". */
#ifndef QSM_BASE_HOST_LIST_H
#define QSM_BASE_HOST_LIST_H

#include "base/error.h"

enum { HOST_LIST_MAX_NAMES = 100000, HOST_LIST_MAX_NAME = 255 };

typedef int host_list_fn(void *ctx, const char *name);

/* Gives each name to 'take', in order, until that fails. A fault of the list is -EINVAL, and may
 * come to light after some names. */
int host_list_expand(const char *list, host_list_fn *take, void *ctx, struct error *error);

#endif

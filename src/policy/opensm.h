/*
 * The files of an OpenSM that are no policy: opensm.conf, and the cache guid2lid.
 * No message from here holds the value of a key.
 */
#ifndef QSM_POLICY_OPENSM_H
#define QSM_POLICY_OPENSM_H

#include "policy/opensm_keys.h"
#include "policy/opensm_options.h"
#include "policy/settings.h"

/* Hears of an option that is not at its default and is not carried over, and of what qsm does
 * instead. NULL means that qsm has nothing like it. */
typedef void opensm_skip_fn(void *ctx, struct span name, const char *reason);

/* Adds the file's settings to 'settings', and puts its keys into 'fabric'. A value that OpenSM
 * runs with is never refused, unless it is a key: the source hears what was made of it. */
int opensm_read_conf(struct source *source, struct settings *settings, struct fabric *fabric,
                     opensm_skip_fn *skip, void *ctx);

/* Replaces the roots with those of a root_guid_file. */
void opensm_read_roots(struct source *source, struct fabric *fabric);

/* Adds an absent port for each line, unless the port or its LIDs are taken in 'fabric'. */
int opensm_read_lids(struct source *source, struct fabric *fabric, size_t *n_added);

void opensm_print_conf(const struct fabric *fabric, struct buffer *out);
void opensm_print_lids(const struct fabric *fabric, struct buffer *out);

#endif

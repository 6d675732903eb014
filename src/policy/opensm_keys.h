/* OpenSM's keys: their options in opensm.conf, and the caches guid2mkey and neighbors. */
#ifndef QSM_POLICY_OPENSM_KEYS_H
#define QSM_POLICY_OPENSM_KEYS_H

#include "fabric/fabric.h"
#include "policy/scan.h"

/* What an opensm.conf has said so far. Starts zeroed. */
struct opensm_keys {
    uint64_t sm_key, m_key, lease_s, protection;
    bool has_sm_key, is_per_port;
};

/* Returns -ENOENT if the option has nothing to do with keys. */
int opensm_take_key_option(struct opensm_keys *keys, const struct source *source, struct span name,
                           struct span value);
int opensm_store_keys(const struct opensm_keys *keys, const struct source *source,
                      struct fabric *fabric);
void opensm_print_key_options(const struct fabric *fabric, struct buffer *out);

/* A key that one port has stays that port's. One that several have is tried on any. Read
 * opensm.conf first. */
int opensm_read_m_keys(const struct source *source, struct fabric *fabric);
void opensm_print_m_keys(const struct fabric *fabric, struct buffer *out);

/* These do nothing unless ports have keys of their own, and refuse Gets without them. Read
 * guid2mkey first. */
int opensm_read_neighbors(const struct source *source, struct fabric *fabric);
void opensm_print_neighbors(const struct fabric *fabric, struct buffer *out);

#endif

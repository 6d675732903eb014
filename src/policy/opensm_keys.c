#include "policy/opensm_keys.h"

#include "base/log.h"
#include "fabric/guard.h"
#include "fabric/keys.h"

enum { MAX_SHARED_KEYS = 16, MAX_PORT_KEYS = 1 << 18 };

static int take_number(const struct source *source, struct span name, struct span value,
                       uint64_t max, uint64_t *number)
{
    return span_number(value, number) && *number <= max
               ? 0
               : source_fail(source, value.at, "%.*s must be a number of at most %#" PRIx64,
                             (int)name.size, name.at, max);
}

int opensm_take_key_option(struct opensm_keys *keys, const struct source *source, struct span name,
                           struct span value)
{
    if (span_is(name, "m_key_per_port")) {
        keys->is_per_port = span_is_in_any_case(value, "TRUE");
        return 0;
    }
    keys->has_sm_key |= span_is(name, "sm_key");
    return span_is(name, "sm_key")  ? take_number(source, name, value, UINT64_MAX, &keys->sm_key)
           : span_is(name, "m_key") ? take_number(source, name, value, UINT64_MAX, &keys->m_key)
           : span_is(name, "m_key_lease_period")
               ? take_number(source, name, value, UINT16_MAX, &keys->lease_s)
           : span_is(name, "m_key_protection_level")
               ? take_number(source, name, value, FABRIC_MAX_PROTECTION, &keys->protection)
               : -ENOENT;
}

static int keep_port_keys(const struct source *source, struct fabric *fabric)
{
    if (fabric_require_format(fabric, GUARD_FORMAT, "an M_Key for each port", source->error) < 0) {
        return -ENOTSUP;
    }
    fabric_edit_guard(fabric)->choice = GUARD_KEEP_KEYS;
    return 0;
}

int opensm_store_keys(const struct opensm_keys *keys, const struct source *source,
                      struct fabric *fabric)
{
    if (keys->has_sm_key && keys->sm_key != fabric_sm_key(fabric)) {
        fabric_edit_secrets(fabric)->sm_key = keys->sm_key;
    }
    if (!keys->is_per_port) {
        if (keys->m_key != 0) {
            fabric_share_m_key(fabric, keys->m_key, keys->protection, keys->lease_s);
        }
        return 0;
    }
    /* Then m_key is what the ports' keys are derived from, so it is sent to none of them. */
    if (keep_port_keys(source, fabric) < 0) {
        return -ENOTSUP;
    }
    struct fabric_guard *guard = fabric_edit_guard(fabric);
    guard->protection = keys->protection != 0 ? (uint8_t)keys->protection : guard->protection;
    guard->lease_s = keys->lease_s != 0 ? (uint16_t)keys->lease_s : guard->lease_s;
    if (fabric_shared_m_key(fabric) != 0) {
        fabric_share_m_key(fabric, 0, 0, 0);
    }
    return 0;
}

void opensm_print_key_options(const struct fabric *fabric, struct buffer *out)
{
    const struct fabric_secrets *own = table_get(fabric->secrets, 0);
    policy_print(out, "sm_key " GUID_FMT "\n", fabric_sm_key(fabric));
    if (own != NULL && own->sets_m_key) {
        policy_print(out, "m_key " GUID_FMT "\nm_key_lease_period %u\nm_key_protection_level %u\n",
                     own->m_key, own->m_key_lease_s, own->m_key_protection);
    }
}

/* Fills 'keys' by port GUID, and 'uses' with how many ports have each key. */
static int parse_m_keys(const struct source *source, struct table **keys, struct table **uses)
{
    struct span rest = source->text;
    for (struct span line; span_take_line(&rest, &line);) {
        const char *at = line.at;
        uint64_t guid, key;
        if (!span_number(span_take_word(&line), &guid) || guid == 0 || !span_number(line, &key)) {
            return source_fail(source, at, "expected a port GUID and its M_Key");
        }
        const uint64_t *earlier = table_get(*keys, guid);
        if (earlier != NULL && *earlier != key) {
            return source_fail(source, at, GUID_FMT " has another M_Key on an earlier line", guid);
        }
        if (table_count(*keys) == MAX_PORT_KEYS) {
            return source_fail(source, at, "there are more than %d ports", MAX_PORT_KEYS);
        }
        if (key != 0 && earlier == NULL) {
            size_t *count = table_obtain(uses, key, sizeof(*count));
            ++*count;
            *(uint64_t *)table_put(keys, guid, row_new(sizeof(key))) = key;
        }
    }
    return 0;
}

static int store_m_keys(const struct source *source, const struct table *keys,
                        const struct table *uses, struct fabric *fabric)
{
    size_t n_own = 0, n_new = 0;
    /* Stored format 1 can hold a few keys, as ones to try. */
    bool has_room = fabric_format(fabric) >= GUARD_FORMAT || table_count(uses) > MAX_SHARED_KEYS;
    size_t limit = MAX(MAX_SHARED_KEYS, table_count(fabric->old_keys));
    const uint64_t *key;
    for (struct table_cursor at = {0}; (key = table_next(keys, &at)) != NULL;) {
        if (*key == fabric_shared_m_key(fabric)) {
            continue;
        }
        if (!has_room || *(const size_t *)table_get(uses, *key) > 1) {
            fabric_add_old_key(fabric, *key);
            continue;
        }
        n_own++;
        n_new += guard_port_key(fabric, at.key) != *key;
        guard_put_port_key(fabric, at.key, *key);
    }
    if (table_count(fabric->old_keys) > limit) {
        return source_fail(source, source->text.at,
                           "more than %d different M_Keys are each on several ports, and qsm "
                           "tries those on every port",
                           MAX_SHARED_KEYS);
    }
    if (n_own > 0 &&
        fabric_require_format(fabric, GUARD_FORMAT, "an M_Key for each port", source->error) < 0) {
        return -ENOTSUP;
    }
    /* A cache keeps the odd key of a port that is long gone, and our own export says nothing new.
     */
    bool is_per_port = n_new > 1 && n_own > table_count(keys) / 2;
    return is_per_port && fabric_shared_m_key(fabric) == 0 ? keep_port_keys(source, fabric) : 0;
}

int opensm_read_m_keys(const struct source *source, struct fabric *fabric)
{
    struct table *keys = NULL, *uses = NULL;
    int rc = parse_m_keys(source, &keys, &uses);
    rc = rc < 0 ? rc : store_m_keys(source, keys, uses, fabric);
    table_free(keys);
    table_free(uses);
    return rc;
}

/* Keys that are only held up are printed too: a standby that is restarted to read them ends that.
 * OpenSM ends each entry with an empty line. */
void opensm_print_m_keys(const struct fabric *fabric, struct buffer *out)
{
    const struct fabric_guard *guard = fabric_guard(fabric);
    uint64_t shared = fabric_shared_m_key(fabric);
    if (shared == 0 && guard->choice != GUARD_KEEP_KEYS && !guard_screens_managers(fabric)) {
        return;
    }
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        policy_print(out, GUID_FMT " " GUID_FMT "\n\n", address->guid,
                     shared != 0 ? shared : guard_port_key(fabric, address->guid));
    }
}

static bool needs_neighbours(const struct fabric *fabric)
{
    return fabric->port_m_keys != NULL && fabric_guard(fabric)->protection >= FABRIC_REFUSES_GETS;
}

/* "GUID:PORT" */
static bool read_link_end(struct span word, uint64_t *guid, uint64_t *port)
{
    const char *colon = memchr(word.at, ':', word.size);
    size_t size = colon != NULL ? (size_t)(colon - word.at) : 0;
    return colon != NULL && span_number((struct span){word.at, size}, guid) &&
           span_number((struct span){colon + 1, word.size - size - 1}, port) &&
           *port <= MAD_MAX_PORTS;
}

int opensm_read_neighbors(const struct source *source, struct fabric *fabric)
{
    struct span rest = source->text;
    for (struct span line; needs_neighbours(fabric) && span_take_line(&rest, &line);) {
        const char *at = line.at;
        uint64_t near, near_port, far, far_port;
        if (!read_link_end(span_take_word(&line), &near, &near_port) ||
            !read_link_end(line, &far, &far_port)) {
            return source_fail(source, at, "expected the two ends of a link, each as GUID:PORT");
        }
        guard_put_neighbour(fabric, near, (unsigned)near_port, far);
    }
    return 0;
}

void opensm_print_neighbors(const struct fabric *fabric, struct buffer *out)
{
    TABLE_FOREACH (struct fabric_node, node, needs_neighbours(fabric) ? fabric->nodes : NULL) {
        for (unsigned i = 1; i <= node->n_ports; i++) {
            const struct fabric_port *peer = fabric_peer(fabric, &node->ports[i]);
            if (peer != NULL) {
                policy_print(out, GUID_FMT ":%u " GUID_FMT ":%u\n\n",
                             fabric_end_port(&node->ports[i])->guid, i, fabric_end_port(peer)->guid,
                             peer->number);
            }
        }
    }
}

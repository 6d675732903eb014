#include "raft/peers.h"

#include <arpa/inet.h>
#include <errno.h>
#include <gnutls/gnutls.h>
#include <raft.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/lines.h"
#include "base/text.h"

#define BLANKS " \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define KEY_ADVICE "make one with: head -c 32 /dev/urandom | base64"

enum { MAX_HOST_LENGTH = 253, MAX_KEY_LINES = 1000 };

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t end = strlen(text); end > 0 && strchr(BLANKS, text[end - 1]) != NULL; end--) {
        text[end - 1] = '\0';
    }
    return text;
}

static bool is_word(const char *text, size_t max_length)
{
    size_t length = strspn(text, NAME_CHARACTERS);
    return length > 0 && length <= max_length && text[length] == '\0' && text[0] != '-';
}

static int check_name(const char *name, struct error *error)
{
    if (!is_word(name, CLUSTER_NAME_SIZE - 1)) {
        return error_set(error, -EINVAL,
                         "bad member name '%.80s': use 1 to %d letters, digits, '.', '_' and '-', "
                         "with no '-' first",
                         name, CLUSTER_NAME_SIZE - 1);
    }
    return 0;
}

static bool is_host(const char *host)
{
    size_t length = strlen(host);
    if (length < 2 || host[0] != '[' || host[length - 1] != ']') {
        return is_word(host, MAX_HOST_LENGTH);
    }
    char *address = xasprintf("%.*s", (int)length - 2, host + 1), *zone = address;
    struct in6_addr parsed;
    bool valid = inet_pton(AF_INET6, strsep(&zone, "%"), &parsed) == 1 &&
                 (zone == NULL || is_word(zone, MAX_HOST_LENGTH));
    free(address);
    return valid;
}

uint64_t peers_id_of(const char *name)
{
    return is_word(name, CLUSTER_NAME_SIZE - 1) ? raft_digest(name, 0) : 0;
}

static struct peer make_peer(const char *name, enum peer_role role)
{
    struct peer peer = {.id = raft_digest(name, 0), .role = role};
    snprintf(peer.name, sizeof peer.name, "%s", name);
    return peer;
}

static int insert(struct peers *peers, const struct peer *new, const char *source,
                  struct error *error)
{
    for (const struct peer *peer = peers->all; peer < peers->all + peers->count; peer++) {
        if (strcmp(peer->name, new->name) == 0) {
            return error_set(error, -EINVAL, "%s lists '%s' twice", source, new->name);
        }
        if (strcasecmp(peer->address, new->address) == 0) {
            return error_set(error, -EINVAL, "%s gives '%s' and '%s' the same address", source,
                             peer->name, new->name);
        }
    }
    if (peers->count == CLUSTER_MAX_MEMBERS) {
        return error_set(error, -EINVAL, "%s lists more than %d members", source,
                         CLUSTER_MAX_MEMBERS);
    }
    int at = peers->count++;
    for (; at > 0 && strcmp(peers->all[at - 1].name, new->name) > 0; at--) {
        peers->all[at] = peers->all[at - 1];
    }
    peers->all[at] = *new;
    return 0;
}

static int parse_member(char *text, struct peer *peer, struct error *error)
{
    char *equals = strchr(text, '='), *colon = strrchr(text, ':');
    if (equals == NULL || colon == NULL || colon < equals || strchr(colon, ']') != NULL ||
        strchr(equals + 1, '=') != NULL) {
        return error_set(error, -EINVAL, "'%.300s' is not NAME=HOST:PORT%s", text,
                         equals != strrchr(text, '=') ? " (commas go between members)" : "");
    }
    *equals = *colon = '\0';
    const char *name = trim(text), *host = trim(equals + 1);
    int status = check_name(name, error);
    if (status != 0) {
        return status;
    }
    if (!is_host(host)) {
        return error_set(error, -EINVAL,
                         "bad host for '%s': use a host name, an IPv4 address or an IPv6 address "
                         "in brackets",
                         name);
    }
    uint64_t port;
    if (text_to_number(colon + 1, UINT16_MAX, &port) != 0 || port == 0) {
        return error_set(error, -EINVAL, "bad port '%.80s' for '%s': use 1 to 65535", colon + 1,
                         name);
    }
    *peer = make_peer(name, PEER_VOTER);
    snprintf(peer->address, sizeof peer->address, "%s:%u", host, (unsigned)port);
    memcpy(peer->listed, peer->address, sizeof peer->listed);
    return 0;
}

int peers_parse_one(const char *text, struct peer *peer, struct error *error)
{
    char *copy = xstrdup(text);
    int status = parse_member(trim(copy), peer, error);
    free(copy);
    if (status != 0) {
        text_make_plain(error->text);
    }
    return status;
}

int peers_parse_list(const char *list, const char *source, struct peers *peers, struct error *error)
{
    *peers = (struct peers){.self = CLUSTER_NOBODY};
    char *copy = xstrdup(list);
    int status = 0;
    for (char *rest = copy; status == 0 && rest != NULL;) {
        char *text = trim(strsep(&rest, ","));
        struct peer peer;
        struct error cause;
        if (*text != '\0') {
            status = parse_member(text, &peer, &cause) == 0
                         ? insert(peers, &peer, source, error)
                         : error_set(error, -EINVAL, "%s: %.400s", source, cause.text);
        }
    }
    if (status != 0) {
        text_make_plain(error->text);
    }
    free(copy);
    return status;
}

int peers_parse(const char *list, const char *name, struct peers *peers, struct error *error)
{
    *peers = (struct peers){0};
    int status = check_name(name, error);
    if (status == 0 && list == NULL) {
        peers->all[peers->count++] = make_peer(name, PEER_VOTER);
    } else if (status == 0) {
        status = peers_parse_list(list, "--peers", peers, error);
    }
    peers->self = peers_find(peers, name);
    if (status == 0 && peers->self == CLUSTER_NOBODY) {
        status = error_set(error, -EINVAL, "--peers does not list this member, '%s'", name);
    }
    if (status != 0) {
        text_make_plain(error->text);
    }
    return status;
}

int peers_find_id(const struct peers *peers, uint64_t id)
{
    for (int i = 0; i < peers->count; i++) {
        if (peers->all[i].id == id) {
            return i;
        }
    }
    return CLUSTER_NOBODY;
}

int peers_find(const struct peers *peers, const char *name)
{
    for (int i = 0; i < peers->count; i++) {
        if (strcmp(peers->all[i].name, name) == 0) {
            return i;
        }
    }
    return CLUSTER_NOBODY;
}

int peers_learn(struct peers *peers, const char *name)
{
    _Static_assert(PEERS_MAX > 2 * CLUSTER_MAX_MEMBERS, "some outsider can always make room");
    int member = peers_find(peers, name);
    if (member != CLUSTER_NOBODY) {
        return member;
    }
    if (peers->count < PEERS_MAX) {
        member = peers->count++;
    } else {
        do {
            member = peers->next_reused++ % PEERS_MAX;
        } while (member == peers->self || peers->all[member].role != PEER_OUTSIDER);
    }
    peers->all[member] = make_peer(name, PEER_OUTSIDER);
    peers->revision++;
    return member;
}

int peers_count(const struct peers *peers, enum peer_role role)
{
    int count = 0;
    for (int i = 0; i < peers->count; i++) {
        count += peers->all[i].role >= role;
    }
    return count;
}

char *peers_format(const struct peers *peers)
{
    char *list = xstrdup("");
    for (const struct peer *peer = peers->all; peer < peers->all + peers->count; peer++) {
        if (peer->role != PEER_OUTSIDER) {
            char *longer =
                xasprintf("%s%s%s=%s", list, list[0] != '\0' ? "," : "", peer->name, peer->address);
            free(list);
            list = longer;
        }
    }
    return list;
}

bool peers_list_is_stale(const struct peers *peers)
{
    bool stale = false;
    for (const struct peer *peer = peers->all; peer < peers->all + peers->count; peer++) {
        stale |= strcmp(peer->listed, peer->role != PEER_OUTSIDER ? peer->address : "") != 0;
    }
    return stale &&
           (peers_count(peers, PEER_LEARNER) > 1 || peers->all[peers->self].listed[0] != 0);
}

static int decode_key(const char *path, char *text, uint8_t key[PEERS_KEY_SIZE],
                      struct error *error)
{
    gnutls_datum_t encoded = {(unsigned char *)text, (unsigned)strlen(text)}, decoded;
    if (gnutls_base64_decode2(&encoded, &decoded) != 0) {
        return error_set(error, -EINVAL, "cluster key %s is not base64; " KEY_ADVICE, path);
    }
    int status = 0;
    if (decoded.size == PEERS_KEY_SIZE) {
        memcpy(key, decoded.data, PEERS_KEY_SIZE);
    } else {
        status = error_set(
            error, -EINVAL, "cluster key %s is too %s: %u bytes, not %d; " KEY_ADVICE, path,
            decoded.size < PEERS_KEY_SIZE ? "short" : "long", decoded.size, PEERS_KEY_SIZE);
    }
    explicit_bzero(decoded.data, decoded.size);
    gnutls_free(decoded.data);
    return status;
}

static int take_key(void *ctx, struct lines *lines, char *text)
{
    struct peers_keys *keys = ctx;
    text = trim(text);
    return *text == '\0' ? 0
           : keys->count < PEERS_MAX_KEYS
               ? decode_key(lines->name, text, keys->keys[keys->count++], lines->error)
               : error_set(lines->error, -EINVAL, "cluster key %s holds more than %d keys",
                           lines->name, PEERS_MAX_KEYS);
}

int peers_read_keys(const char *path, struct peers_keys *keys, struct error *error)
{
    keys->count = 0;
    int rc = lines_read_file(path, "cluster key", MAX_KEY_LINES, take_key, keys, error);
    return rc < 0 || keys->count > 0
               ? rc
               : error_set(error, -EINVAL, "cluster key %s is empty; " KEY_ADVICE, path);
}

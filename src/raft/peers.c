#include "raft/peers.h"

#include <arpa/inet.h>
#include <errno.h>
#include <gnutls/gnutls.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define BLANKS " \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define UTF8_BOM "\xef\xbb\xbf"
#define KEY_ADVICE "make one with: head -c 32 /dev/urandom | base64"

enum { MAX_HOST_LENGTH = 253, MAX_KEY_FILE_SIZE = 1024 };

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

/* Returns 'host' without its brackets, or NULL if it is no host. */
static const char *parse_host(char *host)
{
    size_t length = strlen(host);
    if (length < 2 || host[0] != '[' || host[length - 1] != ']') {
        return is_word(host, MAX_HOST_LENGTH) ? host : NULL;
    }
    host[length - 1] = '\0';
    char *address = xstrdup(host + 1), *zone = address;
    struct in6_addr parsed;
    bool valid = inet_pton(AF_INET6, strsep(&zone, "%"), &parsed) == 1 &&
                 (zone == NULL || is_word(zone, MAX_HOST_LENGTH));
    free(address);
    return valid ? host + 1 : NULL;
}

static int insert(struct peers *peers, const char *name, const char *host, uint16_t port,
                  struct error *error)
{
    for (int i = 0; i < peers->n_members; i++) {
        if (strcmp(peers->names[i], name) == 0) {
            return error_set(error, -EINVAL, "--peers lists '%s' twice", name);
        }
        if (peers->ports[i] == port && strcasecmp(peers->hosts[i], host) == 0) {
            return error_set(error, -EINVAL, "--peers gives '%s' and '%s' the same address",
                             peers->names[i], name);
        }
    }
    if (peers->n_members == CLUSTER_MAX_MEMBERS) {
        return error_set(error, -EINVAL, "--peers lists more than %d members", CLUSTER_MAX_MEMBERS);
    }
    int at = peers->n_members++;
    for (; at > 0 && strcmp(peers->names[at - 1], name) > 0; at--) {
        peers->names[at] = peers->names[at - 1];
        peers->hosts[at] = peers->hosts[at - 1];
        peers->ports[at] = peers->ports[at - 1];
    }
    peers->names[at] = xstrdup(name);
    peers->hosts[at] = xstrdup(host);
    peers->ports[at] = port;
    return 0;
}

static int parse_member(char *text, struct peers *peers, struct error *error)
{
    char *equals = strchr(text, '='), *colon = strrchr(text, ':');
    if (equals == NULL || colon == NULL || colon < equals || strchr(colon, ']') != NULL ||
        strchr(equals + 1, '=') != NULL) {
        return error_set(error, -EINVAL,
                         "--peers: '%.300s' is not NAME=HOST:PORT (commas go between members)",
                         text);
    }
    *equals = *colon = '\0';
    const char *name = trim(text), *host = parse_host(trim(equals + 1));
    int status = check_name(name, error);
    if (status != 0) {
        return status;
    }
    if (host == NULL) {
        return error_set(error, -EINVAL,
                         "--peers: bad host for '%s': use a host name, an IPv4 address or an IPv6 "
                         "address in brackets",
                         name);
    }
    uint64_t port;
    if (text_to_number(colon + 1, UINT16_MAX, &port) != 0 || port == 0) {
        return error_set(error, -EINVAL, "--peers: bad port '%.80s' for '%s': use 1 to 65535",
                         colon + 1, name);
    }
    return insert(peers, name, host, (uint16_t)port, error);
}

static int parse_list(const char *list, struct peers *peers, struct error *error)
{
    char *copy = xstrdup(list);
    int status = 0;
    for (char *rest = copy; status == 0 && rest != NULL;) {
        char *text = trim(strsep(&rest, ","));
        status = *text != '\0' ? parse_member(text, peers, error) : 0;
    }
    free(copy);
    return status;
}

int peers_parse(const char *list, const char *name, struct peers *peers, struct error *error)
{
    *peers = (struct peers){0};
    int status = check_name(name, error);
    if (status == 0 && list == NULL) {
        peers->names[peers->n_members++] = xstrdup(name);
    } else if (status == 0) {
        status = parse_list(list, peers, error);
    }
    peers->self = peers_find(peers, name);
    if (status == 0 && peers->self == CLUSTER_NOBODY) {
        status = error_set(error, -EINVAL, "--peers does not list this member, '%s'", name);
    }
    if (status != 0) {
        text_make_plain(error->text);
        peers_close(peers);
    }
    return status;
}

void peers_close(struct peers *peers)
{
    for (int i = 0; i < peers->n_members; i++) {
        free((char *)peers->names[i]);
        free((char *)peers->hosts[i]);
    }
    *peers = (struct peers){0};
}

int peers_find(const struct peers *peers, const char *name)
{
    for (int i = 0; i < peers->n_members; i++) {
        if (strcmp(peers->names[i], name) == 0) {
            return i;
        }
    }
    return CLUSTER_NOBODY;
}

static int decode_key(const char *path, char *text, size_t size, uint8_t key[PEERS_KEY_SIZE],
                      struct error *error)
{
    bool binary = strlen(text) != size;
    text = trim(strncmp(text, UTF8_BOM, strlen(UTF8_BOM)) == 0 ? text + strlen(UTF8_BOM) : text);
    gnutls_datum_t encoded = {(unsigned char *)text, (unsigned)strlen(text)}, decoded;
    if (!binary && encoded.size == 0) {
        return error_set(error, -EINVAL, "cluster key %s is empty; " KEY_ADVICE, path);
    }
    if (binary || gnutls_base64_decode2(&encoded, &decoded) != 0) {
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

int peers_read_key(const char *path, uint8_t key[PEERS_KEY_SIZE], struct error *error)
{
    char text[MAX_KEY_FILE_SIZE + 2] = "";
    FILE *file = fopen(path, "re");
    size_t size = file != NULL ? fread(text, 1, MAX_KEY_FILE_SIZE + 1, file) : 0;
    int status;
    if (file == NULL || ferror(file)) {
        status = -errno;
        error_format(error, "cannot read cluster key %s: %s", path, strerror(-status));
    } else if (size > MAX_KEY_FILE_SIZE) {
        status = error_set(error, -EINVAL, "cluster key %s is too long; " KEY_ADVICE, path);
    } else {
        status = decode_key(path, text, size, key, error);
    }
    if (file != NULL) {
        fclose(file);
    }
    explicit_bzero(text, sizeof text);
    return status;
}

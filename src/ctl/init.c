/* qsmctl init: fresh keys, and a directory of configuration for each member of a new cluster. And
 * qsmctl certify, which makes only the API's certificates. */
#include <gnutls/crypto.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/tls.h"
#include "base/file.h"
#include "base/log.h"
#include "ctl/ctl.h"
#include "raft/peers.h"

#define PEER_PORT "9582"
#define HTTP_PORT "9583"

enum { MAX_PEM_SIZE = 1 << 20 };

struct secrets {
    char cluster_key[64], sa_key[24];
};

static int make_secrets(struct secrets *secrets, struct error *error)
{
    uint8_t key[PEERS_KEY_SIZE];
    uint64_t sa_key;
    gnutls_datum_t text;
    if (gnutls_rnd(GNUTLS_RND_KEY, key, sizeof(key)) < 0 ||
        gnutls_rnd(GNUTLS_RND_KEY, &sa_key, sizeof(sa_key)) < 0 ||
        gnutls_base64_encode2(&(gnutls_datum_t){key, sizeof(key)}, &text) < 0) {
        return error_set(error, -EIO, "cannot make random keys");
    }
    snprintf(secrets->cluster_key, sizeof(secrets->cluster_key), "%.*s\n", (int)text.size,
             text.data);
    snprintf(secrets->sa_key, sizeof(secrets->sa_key), GUID_FMT "\n", sa_key);
    gnutls_free(text.data);
    return 0;
}

/* Turns words of [NAME=]HOST[:PORT] into a list for --peers. The caller frees it. */
static char *join_members(const json_t *words)
{
    char *list = xstrdup("");
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i)), *colon = strrchr(word, ':');
        bool has_name = strchr(word, '=') != NULL;
        bool has_port = colon != NULL && strchr(colon, ']') == NULL;
        bool is_address = word[strspn(word, "0123456789.:")] == '\0';
        int name_length = has_name ? 0 : (int)strcspn(word, is_address ? ":" : ".:");
        char *longer = xasprintf("%s%s%.*s%s%s%s", list, list[0] != '\0' ? "," : "", name_length,
                                 word, has_name ? "" : "=", word, has_port ? "" : ":" PEER_PORT);
        free(list);
        list = longer;
    }
    return list;
}

static int write_file(const char *directory, const char *name, const char *text,
                      struct error *error)
{
    char *path = xasprintf("%s/%s", directory, name);
    int rc = file_replace(path, text, strlen(text));
    rc = rc < 0 ? error_set(error, rc, "cannot write %s: %s", path, strerror(-rc)) : 0;
    free(path);
    return rc;
}

/* Gives the text a NUL. */
static int read_file(const char *directory, const char *name, struct buffer *text,
                     struct error *error)
{
    char *path = xasprintf("%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    int rc = file != NULL ? file_read_text(file, MAX_PEM_SIZE, text) : -errno;
    rc = rc < 0 ? error_set(error, rc, "cannot read %s: %s", path, strerror(-rc)) : 0;
    buffer_put(text, "", 1);
    if (file != NULL) {
        fclose(file);
    }
    free(path);
    return rc;
}

static int make_directory(const char *path, bool must_be_new, struct error *error)
{
    return mkdir(path, 0700) < 0 && (must_be_new || errno != EEXIST)
               ? error_set(error, -EIO, "cannot create %s: %m", path)
               : 0;
}

/* Makes one only if the directory has no part of another. */
static int provide_authority(const char *directory, struct tls_pair *authority, struct error *error)
{
    int rc = read_file(directory, "api-ca.crt", &authority->certificate, error);
    int key_rc = read_file(directory, "api-ca.key", &authority->key, error);
    if (rc != -ENOENT || key_rc != -ENOENT) {
        return MIN(rc, key_rc);
    }
    tls_pair_close(authority);
    *authority = (struct tls_pair){0};
    rc = tls_make(NULL, "qsm cluster", authority, error);
    rc = rc < 0 ? rc : write_file(directory, "api-ca.key", (char *)authority->key.bytes, error);
    return rc < 0
               ? rc
               : write_file(directory, "api-ca.crt", (char *)authority->certificate.bytes, error);
}

static int certify(const char *directory, const struct peer *peer, const struct tls_pair *authority,
                   struct error *error)
{
    bool is_v6 = peer->address[0] == '[';
    char *host = xstrdup(peer->address + is_v6);
    struct tls_pair pair = {0};
    host[strcspn(host, is_v6 ? "]" : ":")] = '\0';
    int rc = tls_make(authority, host, &pair, error);
    const char *const files[][2] = {{"api.crt", (char *)pair.certificate.bytes},
                                    {"api.key", (char *)pair.key.bytes},
                                    {"api-ca.crt", (char *)authority->certificate.bytes}};
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(files); i++) {
        rc = write_file(directory, files[i][0], files[i][1], error);
    }
    tls_pair_close(&pair);
    free(host);
    return rc;
}

static int configure(const char *directory, const char *name, const char *list,
                     const struct secrets *secrets, struct error *error)
{
    char *config = xasprintf("# See qsmd(8). Relative paths start from this file's directory.\n"
                             "name = \"%s\"\n"
                             "peers = \"%s\"\n"
                             "cluster-key = \"cluster.key\"\n"
                             "sa-key = \"sa.key\"\n"
                             "backup-dir = \"/var/lib/qsm-backups\"\n"
                             "http = \"127.0.0.1:" HTTP_PORT "\"\n",
                             name, list);
    const char *const files[][2] = {
        {"qsmd.conf", config}, {"cluster.key", secrets->cluster_key}, {"sa.key", secrets->sa_key}};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(files); i++) {
        rc = write_file(directory, files[i][0], files[i][1], error);
    }
    free(config);
    return rc;
}

/* Unless the cluster 'is_new', it writes only certificates. */
static int write_cluster(const char *parent, const char *list, bool is_new, json_t *members,
                         struct error *error)
{
    struct peers peers;
    struct secrets secrets = {0};
    struct tls_pair authority = {0};
    int rc = peers_parse_list(list, "the command line", &peers, error);
    rc = rc == 0 && is_new ? make_secrets(&secrets, error) : rc;
    rc = rc < 0 ? rc : make_directory(parent, is_new, error); /* So that no key is ever replaced. */
    rc = rc < 0 ? rc : provide_authority(parent, &authority, error);
    for (int i = 0; rc == 0 && i < peers.count; i++) {
        const struct peer *peer = &peers.all[i];
        char *directory = xasprintf("%s/%s", parent, peer->name);
        rc = make_directory(directory, is_new, error);
        rc = rc == 0 && is_new ? configure(directory, peer->name, list, &secrets, error) : rc;
        rc = rc < 0 ? rc : certify(directory, peer, &authority, error);
        json_array_append_new(members, json_string(peer->name));
        free(directory);
    }
    tls_pair_close(&authority);
    return rc;
}

static int run(struct ctl *ctl)
{
    const char *directory = ctl_text(ctl, "directory");
    bool is_new = ctl->own->command.variant;
    struct error error;
    if (strchr(directory, '=') != NULL) {
        return ctl_bad_usage(ctl, "%s takes a directory, and then the members",
                             ctl->own->command.name);
    }
    char *list = join_members(json_object_get(ctl->request, "members"));
    json_t *members = json_array(), *result = json_pack("{s:o}", "members", members);
    char *authority = xasprintf("%s/api-ca.key", directory);
    bool had_authority = access(authority, F_OK) == 0;
    int rc = write_cluster(directory, list, is_new, members, &error);
    for (size_t i = 0; rc == 0 && !ctl->json && i < json_array_size(members); i++) {
        const char *name = json_string_value(json_array_get(members, i));
        printf("Wrote %s/%s: copy its %s to /etc/qsm on member %s.\n", directory, name,
               is_new ? "files" : "api.crt, api.key and api-ca.crt", name);
    }
    if (rc == 0 && !is_new && !had_authority && !ctl->json) {
        printf("Made a new authority, as there was no %s. Clients need its api-ca.crt, and every "
               "member a certificate from it.\n",
               authority);
    }
    free(authority);
    if (rc == 0 && ctl->json) {
        ctl_print_json(result);
    }
    json_decref(result);
    free(list);
    return rc == 0 ? CTL_OK : ctl_fail("%s", error.text);
}

const struct ctl_command init_ctl[] = {
    {{"init", "Write keys and configuration for a new cluster",
      ARGUMENTS({"directory", ARG_PATH, ARG_WORD, "DIR"},
                {"members", ARG_TEXT, ARG_WORDS, "MEMBER"}),
      .details =
          "Creates DIR, and in it a directory for each member, with qsmd.conf, cluster.key,\n"
          "sa.key and certificates for the API.\n"
          "A MEMBER is [NAME=]HOST[:PORT]. The name defaults to the host's, up\n"
          "to its first dot, and the port to " PEER_PORT ". It needs no running qsmd.\n",
      .variant = true},
     run},
    {{"certify", "Write certificates for the API of an existing cluster",
      ARGUMENTS({"directory", ARG_PATH, ARG_WORD, "DIR"},
                {"members", ARG_TEXT, ARG_WORDS, "MEMBER"}),
      .details = "Writes api.crt and api.key in a directory of DIR for each MEMBER, as init does.\n"
                 "It signs them with DIR's api-ca.crt and api-ca.key, and makes those if DIR has\n"
                 "none. So it also serves a new member, and renews. It needs no running qsmd.\n"},
     run},
    {{0}},
};

/* qsmctl init: fresh keys, and a directory of configuration for each member of a new cluster. */
#include <gnutls/crypto.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "api/tls.h"
#include "base/log.h"
#include "ctl/ctl.h"
#include "raft/peers.h"

#define PEER_PORT "9582"
#define HTTP_PORT "9583"

struct secrets {
    char cluster_key[64], sa_key[24];
    struct tls_pair authority;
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
    return tls_make(NULL, "qsm cluster", &secrets->authority, error);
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
    FILE *file = fopen(path, "wxe");
    bool written = file != NULL && fputs(text, file) >= 0;
    int rc = (file != NULL && fclose(file) != 0) || !written
                 ? error_set(error, -EIO, "cannot write %s: %m", path)
                 : 0;
    free(path);
    return rc;
}

static int certify(const struct peer *peer, const struct secrets *secrets, struct tls_pair *pair,
                   struct error *error)
{
    bool is_v6 = peer->address[0] == '[';
    char *host = xstrdup(peer->address + is_v6);
    host[strcspn(host, is_v6 ? "]" : ":")] = '\0';
    int rc = tls_make(&secrets->authority, host, pair, error);
    free(host);
    return rc;
}

static int write_member(const char *parent, const struct peer *peer, const char *list,
                        const struct secrets *secrets, struct error *error)
{
    const char *name = peer->name;
    struct tls_pair pair = {0};
    int rc = certify(peer, secrets, &pair, error);
    char *directory = xasprintf("%s/%s", parent, name);
    char *config = xasprintf("# See qsmd(8). Relative paths start from this file's directory.\n"
                             "name = \"%s\"\n"
                             "peers = \"%s\"\n"
                             "cluster-key = \"cluster.key\"\n"
                             "sa-key = \"sa.key\"\n"
                             "backup-dir = \"/var/lib/qsm-backups\"\n"
                             "http = \"127.0.0.1:" HTTP_PORT "\"\n",
                             name, list);
    const char *const files[][2] = {{"qsmd.conf", config},
                                    {"cluster.key", secrets->cluster_key},
                                    {"sa.key", secrets->sa_key},
                                    {"api.crt", (char *)pair.certificate.bytes},
                                    {"api.key", (char *)pair.key.bytes},
                                    {"api-ca.crt", (char *)secrets->authority.certificate.bytes}};
    if (rc == 0 && mkdir(directory, 0700) < 0) {
        rc = error_set(error, -EIO, "cannot create %s: %m", directory);
    }
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(files); i++) {
        rc = write_file(directory, files[i][0], files[i][1], error);
    }
    tls_pair_close(&pair);
    free(config);
    free(directory);
    return rc;
}

static int write_cluster(const char *directory, const char *list, json_t *members,
                         struct error *error)
{
    char *first = xasprintf("%.*s", (int)strcspn(list, "="), list);
    struct peers peers;
    struct secrets secrets = {0};
    int rc = peers_parse(list, first, &peers, error);
    free(first);
    if (rc == 0) {
        rc = make_secrets(&secrets, error);
    }
    umask(0077);
    if (rc == 0 && mkdir(directory, 0700) < 0) { /* So that no key is ever replaced. */
        rc = error_set(error, -EIO, "cannot create %s: %m", directory);
    }
    for (int i = 0; rc == 0 && i < peers.count; i++) {
        rc = write_member(directory, &peers.all[i], list, &secrets, error);
        json_array_append_new(members, json_string(peers.all[i].name));
    }
    if (rc == 0) { /* No member needs it. */
        rc = write_file(directory, "api-ca.key", (char *)secrets.authority.key.bytes, error);
    }
    tls_pair_close(&secrets.authority);
    return rc;
}

static int run(struct ctl *ctl)
{
    const char *directory = ctl_text(ctl, "directory");
    struct error error;
    if (strchr(directory, '=') != NULL) {
        return ctl_bad_usage(ctl, "init takes a new directory, and then the members");
    }
    char *list = join_members(json_object_get(ctl->request, "members"));
    json_t *members = json_array(), *result = json_pack("{s:o}", "members", members);
    int rc = write_cluster(directory, list, members, &error);
    for (size_t i = 0; rc == 0 && !ctl->json && i < json_array_size(members); i++) {
        const char *name = json_string_value(json_array_get(members, i));
        printf("Wrote %s/%s: copy its files to /etc/qsm on member %s.\n", directory, name, name);
    }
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
          "to its first dot, and the port to " PEER_PORT ". It needs no running qsmd.\n"},
     run},
    {{0}},
};

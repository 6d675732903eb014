#include "ctl/servers.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "policy/scan.h"

enum { MAX_GIVEN = 16, MAX_URLS = 32, FRESH_S = 600 };

/* Whether a secret that is sent there stays one. */
static bool is_private(const char *url)
{
    CURLU *parsed = curl_url();
    char *scheme = NULL, *host = NULL;
    struct in_addr address;
    bool is_safe = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
                   curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                   curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                   (strcmp(scheme, "https") == 0 ||
                    (strcmp(scheme, "http") == 0 &&
                     (strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
                      (inet_pton(AF_INET, host, &address) == 1 &&
                       ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET))));
    curl_free(scheme);
    curl_free(host);
    curl_url_cleanup(parsed);
    return is_safe;
}

static void add_url(json_t *urls, json_t *url)
{
    bool is_new = json_is_string(url) && is_private(json_string_value(url));
    for (size_t i = 0; i < json_array_size(urls); i++) {
        is_new &= !json_equal(json_array_get(urls, i), url);
    }
    if (is_new && json_array_size(urls) < MAX_URLS) {
        json_array_append(urls, url);
    }
}

/* Returns NULL if the user has no home. */
static char *find_cache(const char *given)
{
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool has_base = base != NULL && *base == '/';
    return has_base || home != NULL
               ? xasprintf("%s%s/qsmctl-%016" PRIx64 ".json", has_base ? base : home,
                           has_base ? "" : "/.cache", span_hash(span_of(given)))
               : NULL;
}

/* The cache is an object with a list of URLs for each member's name. */
static void read_cache(struct servers *servers)
{
    json_t *members = json_load_file(servers->cache, 0, NULL), *urls;
    const char *name;
    struct stat file;
    servers->is_stale = members == NULL || stat(servers->cache, &file) < 0 ||
                        llabs(time(NULL) - file.st_mtime) >= FRESH_S;
    json_object_foreach (members, name, urls) {
        for (size_t i = 0; i < json_array_size(urls); i++) {
            add_url(servers->urls, json_array_get(urls, i));
        }
    }
    json_decref(members);
}

int servers_open(struct servers *servers, const char *given, struct error *error)
{
    json_t *urls = json_array();
    int rc = 0;
    for (struct span rest = span_of(given); rc == 0 && rest.at != NULL;) {
        struct span server = span_take(&rest, ',');
        server.size -= server.size > 0 && server.at[server.size - 1] == '/';
        json_t *url = json_stringn(server.at, server.size);
        if (json_array_size(urls) == MAX_GIVEN) {
            rc = error_set(error, -EINVAL, "--server takes at most %d URLs", MAX_GIVEN);
        } else if (url == NULL || !is_private(json_string_value(url))) {
            rc = error_set(error, -EINVAL,
                           "--server takes https://HOST:PORT, or http:// on loopback, not %s",
                           span_quote(server).text);
        }
        add_url(urls, url);
        json_decref(url);
    }
    if (rc < 0) {
        json_decref(urls);
        return rc;
    }
    *servers = (struct servers){.urls = urls};
    /* Plain HTTP stays on this machine. */
    if (strcasestr(given, "https:") != NULL && (servers->cache = find_cache(given)) != NULL) {
        read_cache(servers);
    }
    return 0;
}

void servers_close(struct servers *servers)
{
    json_decref(servers->urls);
    free(servers->cache);
}

/* A member's certificate is usually for its host in the peers, and it may listen on any address. */
static json_t *list_urls(const char *peer, const char *api)
{
    const char *peer_port = strrchr(peer, ':'), *api_port = strrchr(api, ':');
    json_t *urls = json_array();
    if (api_port != NULL && peer_port != NULL) {
        json_array_append_new(
            urls, json_sprintf("https://%.*s%s", (int)(peer_port - peer), peer, api_port));
    }
    if (api_port != NULL && strncmp(api, "0.0.0.0:", strlen("0.0.0.0:")) != 0 &&
        strncmp(api, "[::]:", strlen("[::]:")) != 0) {
        json_array_append_new(urls, json_sprintf("https://%s", api));
    }
    return urls;
}

static void write_cache(const char *path, const json_t *members)
{
    char *directory = xstrdup(path);
    struct buffer text = {0};
    *strrchr(directory, '/') = '\0';
    mkdir(directory, 0700);
    json_put(&text, members);
    file_replace(path, text.bytes, text.size);
    buffer_close(&text);
    free(directory);
}

void servers_discover(struct servers *servers, servers_ask_fn *ask, void *ctx)
{
    servers->is_stale = false;
    json_t *status = ask(ctx, json_pack("{s:s}", "command", "status"));
    json_t *old = json_load_file(servers->cache, 0, NULL), *new = json_object(), *member;
    size_t index;
    json_array_foreach (json_object_get(status, "members"), index, member) {
        const char *name = json_text_at(member, "name");
        json_t *answer =
            strcmp(json_text_at(member, "role"), "unreachable") != 0
                ? ask(ctx, json_pack("{s:s, s:s}", "command", "api-address", "member", name))
                : NULL;
        json_object_set_new(new, name,
                            answer != NULL ? list_urls(json_text_at(member, "address"),
                                                       json_text_at(answer, "address"))
                                           : json_incref(json_object_get(old, name)));
        json_decref(answer);
    }
    if (status != NULL) {
        write_cache(servers->cache, new);
    }
    json_decref(status);
    json_decref(old);
    json_decref(new);
}

#include "ctl/remote.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/rest.h"
#include "base/file.h"
#include "command/table.h"
#include "policy/scan.h"
#include "store/backup.h"

enum { CONNECT_S = 5, MAX_TOKEN_FILE = 4096, UNAVAILABLE = 503 };

static int add_token(struct remote_client *client, struct error *error)
{
    const char *path = client->token_file, *variable = getenv("QSM_TOKEN");
    struct buffer text = {0};
    int rc = 0;
    if (path != NULL) {
        FILE *file = fopen(path, "re");
        rc = file != NULL ? file_read_text(file, MAX_TOKEN_FILE, &text) : -errno;
        if (file != NULL) {
            fclose(file);
        }
    } else if (variable != NULL) {
        buffer_put(&text, variable, strlen(variable));
    }
    buffer_put(&text, "", 1);
    struct span secret = span_trim(span_of((char *)text.bytes));
    char *header = xasprintf("Authorization: Bearer %.*s", (int)secret.size, secret.at);
    if (rc < 0) {
        error_format(error, "cannot read %s: %s", path, strerror(-rc));
    } else if (strpbrk(header, "\r\n") != NULL) {
        rc = error_set(error, -EINVAL, "a token is one line, with the secret alone");
    } else if (secret.size > 0) {
        client->headers = curl_slist_append(client->headers, header);
    } else if (client->certificate == NULL) {
        rc = error_set(error, -EINVAL, "--server needs a token in QSM_TOKEN or --token-file");
    }
    free(header);
    buffer_close(&text);
    return rc;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *arg)
{
    struct buffer *body = arg;
    buffer_put(body, bytes, size * count);
    return body->size <= BACKUP_MAX_SIZE ? size * count : 0;
}

/* An answer that is a file has its result in a header. */
static size_t take_header(char *bytes, size_t size, size_t count, void *arg)
{
    json_t **file_result = arg;
    struct span value = {bytes, size * count};
    if (span_is_in_any_case(span_take(&value, ':'), REST_RESULT_HEADER) && *file_result == NULL) {
        *file_result = json_loadb(value.at, value.size, JSON_DECODE_ANY, NULL);
    }
    return size * count;
}

static int prepare(struct remote_client *client, struct error *error)
{
    if (client->ca_file != NULL && access(client->ca_file, R_OK) < 0) {
        return error_set(error, -EIO, "cannot read %s: %m", client->ca_file);
    }
    int rc = add_token(client, error);
    CURL *curl = client->curl = rc == 0 ? curl_easy_init() : NULL;
    if (curl == NULL) {
        return rc < 0 ? rc : error_set(error, -EIO, "cannot start libcurl");
    }
    client->headers = curl_slist_append(client->headers, "Content-Type: application/json");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_S);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, client->certificate);
    if (client->ca_file != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, client->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    return 0;
}

static int take_answer(CURL *curl, const char *url, struct buffer *body, json_t *file_result,
                       json_t **result, struct buffer *output, struct error *error)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    bool is_file = file_result != NULL;
    json_t *value = is_file ? json_incref(file_result)
                            : json_loadb((char *)body->bytes, body->size, JSON_DECODE_ANY, NULL);
    if (status == 200 && value != NULL) {
        buffer_put(output, body->bytes, is_file ? body->size : 0);
        *result = value;
        return 0;
    }
    if (*json_text_at(value, "error") != '\0') {
        error_format(error, "%s", json_text_at(value, "error"));
    } else {
        error_format(error, "%s has answered with status %ld, and not as qsmd does", url, status);
    }
    json_decref(value);
    return status == UNAVAILABLE ? -EHOSTUNREACH : -EREMOTEIO;
}

/* Returns -EHOSTUNREACH if nothing was done, so that another member may be asked. */
static int ask(CURL *curl, const char *url, json_t **result, struct buffer *output,
               struct error *error)
{
    struct buffer body = {0};
    char cause[CURL_ERROR_SIZE] = "";
    json_t *file_result = NULL;
    long sent = 0;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &file_result);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent);
    int rc = code == CURLE_OK ? take_answer(curl, url, &body, file_result, result, output, error)
                              : error_set(error, sent == 0 ? -EHOSTUNREACH : -ECONNRESET, "%s: %s",
                                          url, *cause != '\0' ? cause : curl_easy_strerror(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION) {
        struct error failure = *error;
        error_format(error,
                     "%.300s (--ca-file must name the cluster's api-ca.crt, and the URL the "
                     "address that the certificate is for)",
                     failure.text);
    }
    json_decref(file_result);
    buffer_close(&body);
    return rc;
}

/* Gives it to one server after another, for as long as that is safe. */
static int send_request(struct remote_client *client, const json_t *request, unsigned timeout_s,
                        json_t **result, struct buffer *output, struct error *error)
{
    const struct command *command = command_find(json_text_at(request, "command"));
    size_t count = json_array_size(client->known.urls);
    struct error path, first_error = {""};
    int rc = -EHOSTUNREACH;
    error_format(&path, REST_PREFIX "%s", command->name);
    for (char *space = path.text; (space = strchr(space, ' ')) != NULL;) {
        *space = '/';
    }
    json_t *body = json_copy((json_t *)request);
    if (command->flags & COMMAND_POLICY) { /* qsmctl follows the fabric itself. */
        json_object_update_missing_new(body, json_pack("{s:b}", "wait", false));
    }
    struct buffer text = {0};
    json_put(&text, body);
    curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, text.bytes);
    curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE, (long)text.size);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_TIME, (long)timeout_s);
    /* libcurl sends a request again if a connection that it has kept dies without an answer. */
    curl_easy_setopt(client->curl, CURLOPT_FRESH_CONNECT, (long)(command->kind != COMMAND_QUERY));
    for (size_t tried = 0; tried < count; tried++, client->first++) {
        json_t *server = json_array_get(client->known.urls, client->first % count);
        char *url = xasprintf("%s%s", json_string_value(server), path.text);
        rc = ask(client->curl, url, result, output, error);
        free(url);
        if (rc != -EHOSTUNREACH && (rc != -ECONNRESET || command->kind != COMMAND_QUERY)) {
            break;
        }
        first_error = tried == 0 ? *error : first_error;
        if (tried > 0 && tried + 1 == count) {
            error_format(error, "%.400s; nor could %zu more be used", first_error.text, tried);
        }
    }
    buffer_close(&text);
    json_decref(body);
    return rc;
}

static json_t *ask_in_passing(void *client, json_t *request)
{
    struct buffer output = {0};
    struct error ignored;
    json_t *result = NULL;
    send_request(client, request, CONNECT_S, &result, &output, &ignored);
    buffer_close(&output);
    json_decref(request);
    return result;
}

int remote_request(struct remote_client *client, const json_t *request, unsigned timeout_s,
                   json_t **result, struct buffer *output, struct error *error)
{
    *result = NULL;
    int rc = client->known.urls == NULL ? servers_open(&client->known, client->servers, error) : 0;
    rc = rc == 0 && client->curl == NULL ? prepare(client, error) : rc;
    rc = rc < 0 ? rc : send_request(client, request, timeout_s, result, output, error);
    if (rc == 0 && client->known.is_stale) {
        servers_discover(&client->known, ask_in_passing, client);
    }
    return rc;
}

void remote_client_close(struct remote_client *client)
{
    servers_close(&client->known);
    if (client->curl != NULL) {
        curl_easy_cleanup(client->curl);
    }
    curl_slist_free_all(client->headers);
}

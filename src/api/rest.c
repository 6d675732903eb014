#include "api/rest.h"

#include <microhttpd.h>

#include "base/text.h"
#include "command/table.h"
#include "command/tokens.h"

/* Returns the rest of 'text', or NULL if it begins otherwise. */
static const char *after(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

static const char *ufm_path(const char *path)
{
    return after(path, "/ufmRestV3/") != NULL ? after(path, "/ufmRestV3/")
                                              : after(path, "/ufmRest/");
}

bool rest_serves(const char *path)
{
    return after(path, REST_PREFIX) != NULL || ufm_path(path) != NULL;
}

static const struct fabric_token *by_password(const struct fabric *state, const char *encoded,
                                              uint64_t now_s)
{
    const struct fabric_token *token = NULL;
    json_t *text = json_string(encoded);
    struct buffer pair = {0};
    if (json_take_bytes(text, &pair)) {
        buffer_put(&pair, "", 1);
        char *secret = (char *)pair.bytes;
        const char *name = strsep(&secret, ":");
        token = secret != NULL ? tokens_by_secret(state, secret, now_s) : NULL;
        token = token != NULL && strcmp(token->name, name) == 0 ? token : NULL;
    }
    buffer_close(&pair);
    json_decref(text);
    return token;
}

/* UFM's clients send a secret as it is after "Basic", or a name and a secret in base64. */
static const struct fabric_token *by_header(const struct fabric *state, const char *header,
                                            uint64_t now_s)
{
    bool is_basic = strncasecmp(header, "Basic ", strlen("Basic ")) == 0;
    if (!is_basic && strncasecmp(header, "Bearer ", strlen("Bearer ")) != 0) {
        return NULL;
    }
    const char *credential = strchr(header, ' ');
    credential += strspn(credential, " ");
    const struct fabric_token *token = tokens_by_secret(state, credential, now_s);
    return token == NULL && is_basic ? by_password(state, credential, now_s) : token;
}

int rest_sign_in(const struct http_input *input, const struct fabric *state, uint64_t now_s,
                 struct caller *caller, struct error *error)
{
    if (input->is_from_page && !input->is_from_own_page) {
        return error_set(error, -EACCES, "a web page of another site cannot use the API");
    }
    /* A browser adds a certificate or a password by itself, but never such a token. */
    if (input->is_from_page &&
        strncasecmp(input->authorization, "Bearer ", strlen("Bearer ")) != 0) {
        return error_set(error, -EKEYREJECTED, "the page needs a token");
    }
    if (!input->is_private) {
        return error_set(error, -EACCES,
                         "plain HTTP takes credentials only on loopback: use the address of the "
                         "member's \"api\" setting");
    }
    const struct fabric_token *token =
        input->authorization[0] != '\0'
            ? by_header(state, input->authorization, now_s)
            : tokens_by_certificate(state, input->certified_name, now_s);
    if (token == NULL) {
        return error_set(error, -EKEYREJECTED, "the token is missing, wrong, expired or revoked");
    }
    snprintf(caller->name, sizeof(caller->name), "%.23s@%.39s", token->name, input->address);
    caller->right =
        input->is_from_page ? MIN(tokens_right(token), RIGHT_READ) : tokens_right(token);
    return 0;
}

static int translate_own(const struct http_input *input, const char *path, json_t *body,
                         struct rest_call *call, struct error *error)
{
    char name[64];
    snprintf(name, sizeof(name), "%s", path);
    for (char *slash = name; (slash = strchr(slash, '/')) != NULL;) {
        *slash = slash[1] != '\0' ? ' ' : '\0';
    }
    const struct command *command = command_find(name);
    if (strcmp(name, "openapi.json") == 0) {
        call->reply = REST_OPENAPI;
        return 0;
    }
    if (command == NULL) {
        return error_set(error, -ENOSYS, "there is no command \"%s\"", name);
    }
    if (strcmp(input->method, "POST") != 0 &&
        (strcmp(input->method, "GET") != 0 || command->kind != COMMAND_QUERY)) {
        return error_set(error, -EBADRQC, "%s takes POST", name);
    }
    if (json_object_size(input->arguments) > 0) { /* To ignore ?dry_run=true would do harm. */
        return error_set(error, -EINVAL, "arguments go in the body, as a JSON object");
    }
    call->request = json_incref(body);
    json_object_set_new(body, "command", json_string(command->name));
    if (command->flags & COMMAND_POLICY) {
        json_object_update_missing_new(body, json_pack("{s:b}", "wait", true));
    }
    return 0;
}

int rest_translate(const struct http_input *input, struct rest_call *call, struct error *error)
{
    const char *bytes = (const char *)input->body.bytes;
    size_t size = input->body.size, mark = size > 0 ? text_mark_size(bytes, size) : 0;
    json_error_t fault = {0};
    if (input->is_too_long) {
        return error_set(error, -EMSGSIZE, HTTP_TOO_LONG);
    }
    json_t *body = size > 0 ? json_loadb(bytes + mark, size - mark, JSON_REJECT_DUPLICATES, &fault)
                            : json_object();
    const char *own = after(input->path, REST_PREFIX), *ufm = ufm_path(input->path);
    int rc = body == NULL ? error_set(error, -EINVAL, "the body is not JSON at line %d, column %d",
                                      fault.line, fault.column)
             : !json_is_object(body) ? error_set(error, -EINVAL, "the body must be a JSON object")
             : own != NULL           ? translate_own(input, own, body, call, error)
             : ufm != NULL           ? ufm_translate(input, ufm, body, call, error)
                                     : error_set(error, -ENOSYS, "there is no such request");
    json_decref(body);
    return rc;
}

static unsigned status_of(const struct command_answer *answer)
{
    bool may_be_made = strstr(answer->error.text, COMMAND_OUTCOME_UNKNOWN) != NULL;
    switch (may_be_made ? EINPROGRESS : -answer->rc) {
    case EINVAL:
        return MHD_HTTP_BAD_REQUEST;
    case EKEYREJECTED:
        return MHD_HTTP_UNAUTHORIZED;
    case EACCES:
        return MHD_HTTP_FORBIDDEN;
    case ENOENT:
    case ENOSYS:
        return MHD_HTTP_NOT_FOUND;
    case EBADRQC:
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    case EMSGSIZE:
    case EFBIG:
        return 413; /* Releases of libmicrohttpd disagree on its name. */
    case EUSERS:
        return MHD_HTTP_TOO_MANY_REQUESTS;
    case EAGAIN:
    case EBUSY:
    case ECANCELED:
    case EHOSTUNREACH:
    case ENOSPC:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    case ECONNRESET:
    case EINPROGRESS:
    case EIO:
    case ETIMEDOUT:
        return MHD_HTTP_GATEWAY_TIMEOUT;
    default:
        return MHD_HTTP_CONFLICT;
    }
}

static json_t *reshape(const struct rest_call *call, const json_t *result)
{
    switch (call->reply) {
    case REST_UFM_JOB:
        return json_sprintf("app/jobs/%lld", json_integer_at(result, "change"));
    case REST_UFM_TOKEN:
        return json_pack("{s:s, s:b, s:I, s:i, s:s}", "access_token", json_text_at(result, "token"),
                         "revoked", false, "issued_at", json_integer_at(result, "since"),
                         "expires_in", 0, "username", json_text_at(result, "name"));
    case REST_OPENAPI:
        return openapi_describe();
    default:
        return json_object();
    }
}

unsigned rest_reply(const struct rest_call *call, struct command_answer *answer)
{
    if (answer->rc < 0 || call->reply != REST_RESULT) {
        json_t *result = json_of_text(&answer->json);
        json_t *body = answer->rc < 0
                           ? json_pack("{s:o}", "error", json_of_plain(answer->error.text))
                           : reshape(call, result);
        answer->json.size = 0;
        json_put(&answer->json, body);
        json_decref(body);
        json_decref(result);
    }
    return answer->rc < 0                ? status_of(answer)
           : call->reply == REST_UFM_JOB ? MHD_HTTP_ACCEPTED
                                         : MHD_HTTP_OK;
}

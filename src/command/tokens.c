#include "command/tokens.h"

#include <gnutls/crypto.h>
#include <stdlib.h>

#include "fabric/alarms.h"
#include "policy/scan.h"

#define PREFIX "qsm_"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { SECRET_BYTES = 32, DAY_S = 86400, MAX_DAYS = 36500 };
enum { REVOKE, RESUME };

static const char *const roles[RIGHT_DAEMON + 1] = {[RIGHT_READ] = "read",
                                                    [RIGHT_TENANTS] = "tenants",
                                                    [RIGHT_OPERATE] = "operate",
                                                    [RIGHT_ADMIN] = "admin"};

enum right tokens_right(const struct fabric_token *token)
{
    enum right right = RIGHT_ADMIN;
    while (right > RIGHT_PUBLIC && strcmp(roles[right], token->role) != 0) {
        right--;
    }
    return right;
}

const char *tokens_role(enum right right)
{
    return roles[MAX(right, RIGHT_READ)];
}

/* A secret is random and long, so it needs neither salt nor a slow hash. Returns the row's key. */
static uint64_t hash_secret(const char *secret, uint8_t hash[FABRIC_TOKEN_HASH_SIZE])
{
    uint64_t id = 0;
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, secret, strlen(secret), hash) < 0) {
        abort();
    }
    for (size_t i = 0; i < sizeof(id); i++) {
        id = id << 8 | hash[i];
    }
    return id;
}

static bool is_valid(const struct fabric_token *token, uint64_t now_s)
{
    return token != NULL && !token->is_suspended && (token->until_s == 0 || now_s < token->until_s);
}

const struct fabric_token *tokens_by_secret(const struct fabric *fabric, const char *secret,
                                            uint64_t now_s)
{
    uint8_t hash[FABRIC_TOKEN_HASH_SIZE];
    const struct fabric_token *token = table_get(fabric->tokens, hash_secret(secret, hash));
    return is_valid(token, now_s) && gnutls_memcmp(token->hash, hash, sizeof(hash)) == 0 ? token
                                                                                         : NULL;
}

static const struct fabric_token *find(const struct fabric *fabric, const char *name)
{
    TABLE_FOREACH (struct fabric_token, token, fabric->tokens) {
        if (strcmp(token->name, name) == 0) {
            return token;
        }
    }
    return NULL;
}

const struct fabric_token *tokens_by_certificate(const struct fabric *fabric, const char *name,
                                                 uint64_t now_s)
{
    const struct fabric_token *token = find(fabric, name);
    return is_valid(token, now_s) && token->takes_certificate ? token : NULL;
}

static int check_new(struct command_run *run, const char *name)
{
    size_t length = strspn(name, NAME_CHARACTERS);
    if (fabric_require_format(&run->state, 2, "a token", &run->error) < 0) {
        return -ENOTSUP;
    }
    if (length == 0 || length >= FABRIC_TOKEN_NAME_SIZE || name[length] != '\0') {
        return command_refuse(run, "a token's name has 1 to %d letters, digits, dots, - or _",
                              FABRIC_TOKEN_NAME_SIZE - 1);
    }
    if (find(&run->state, name) != NULL) {
        return error_set(&run->error, -EEXIST, "there is a token %s already: revoke it first",
                         name);
    }
    return table_count(run->state.tokens) < FABRIC_MAX_TOKENS
               ? 0
               : error_set(&run->error, -EPERM, "there can be only %d tokens", FABRIC_MAX_TOKENS);
}

static int create(struct command_run *run)
{
    const char *name = command_text(run, "name"), *role = command_text(run, "role");
    uint64_t days = command_number(run, "days");
    uint8_t bytes[SECRET_BYTES];
    char secret[sizeof(PREFIX) + 2 * sizeof(bytes)] = PREFIX;
    int rc = role != NULL
                 ? check_new(run, name)
                 : command_refuse(run, "a token needs --role: read, tenants, operate or admin");
    if (rc < 0) {
        return rc;
    }
    if (gnutls_rnd(GNUTLS_RND_KEY, bytes, sizeof(bytes)) < 0) {
        return error_set(&run->error, -EIO, "cannot make a random secret");
    }
    for (size_t i = 0; i < sizeof(bytes); i++) {
        snprintf(secret + strlen(PREFIX) + 2 * i, 3, "%02x", bytes[i]);
    }
    struct fabric_token *token = row_new(sizeof(*token));
    token->id = hash_secret(secret, token->hash);
    token->since_s = run->now_s;
    token->until_s = days != 0 ? run->now_s + days * DAY_S : 0;
    token->takes_certificate = command_flag(run, "certificate");
    snprintf(token->name, sizeof(token->name), "%s", name);
    snprintf(token->role, sizeof(token->role), "%s", role);
    table_put(&run->next.tokens, token->id, token);
    run->result =
        json_pack("{s:s, s:s, s:I, s:s*}", "name", name, "role", role, "since",
                  (json_int_t)run->now_s, "token", command_flag(run, "dry_run") ? NULL : secret);
    return 0;
}

static int revoke_or_resume(struct command_run *run)
{
    const char *name = command_text(run, "name");
    const struct fabric_token *token = find(&run->state, name);
    if (token == NULL) {
        return error_set(&run->error, -ENOENT, "there is no token %s",
                         span_quote(span_of(name)).text);
    }
    if (run->command->variant == RESUME) {
        ((struct fabric_token *)table_edit(&run->next.tokens, token->id))->is_suspended = false;
    } else {
        table_remove(&run->next.tokens, token->id);
    }
    bool has_suspended = false;
    TABLE_FOREACH (struct fabric_token, other, run->next.tokens) {
        has_suspended |= other->is_suspended;
    }
    if (!has_suspended) {
        fabric_clear_alarm(&run->next, ALARM_TOKENS_SUSPENDED, 0);
    }
    return 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct fabric_token *)a)->name, ((const struct fabric_token *)b)->name);
}

static void add_rows(struct listing_run *run)
{
    struct fabric_token *sorted = xcalloc(table_count(run->fabric->tokens) + 1, sizeof(*sorted));
    size_t count = 0;
    TABLE_FOREACH (struct fabric_token, token, run->fabric->tokens) {
        sorted[count++] = *token;
    }
    qsort(sorted, count, sizeof(*sorted), by_name);
    for (const struct fabric_token *token = sorted; token < sorted + count; token++) {
        LISTING_ADD(run, json_of_plain(token->name), json_of_plain(token->role),
                    json_integer((json_int_t)token->since_s),
                    token->until_s != 0 ? json_integer((json_int_t)token->until_s) : NULL,
                    json_boolean(token->takes_certificate), json_boolean(token->is_suspended));
    }
    free(sorted);
}

static const struct listing rows = {
    .fields = FIELDS({"name"}, {"role"}, {"since"}, {"until"}, {"certificate"}, {"suspended"}),
    .add_rows = add_rows};

const struct command tokens_commands[] = {
    {"token list", "List the tokens by which clients use the API", NULL, COMMAND_QUERY, RIGHT_ADMIN,
     NULL, COMMAND_DEFAULT | COMMAND_BRIEF, &rows},
    {"token create", "Make a token, and print its secret this once",
     ARGUMENTS(
         {"name", ARG_TEXT, ARG_WORD, "NAME"},
         {"role", ARG_CHOICE, ARG_OPTION, "read|tenants|operate|admin", "What the token may do"},
         {"days", ARG_NUMBER, ARG_OPTION, "N", "Let the token expire after N days", 1, MAX_DAYS},
         {"certificate", ARG_FLAG,
          .help = "Let a client certificate with that common name stand for it"}),
     COMMAND_EDIT, RIGHT_ADMIN, create, COMMAND_NO_EVENT},
    {"token revoke", "Revoke a token", ARGUMENTS({"name", ARG_TEXT, ARG_WORD, "NAME"}),
     COMMAND_EDIT, RIGHT_ADMIN, revoke_or_resume, COMMAND_NO_EVENT, .variant = REVOKE},
    {"token resume", "Let a token from a restored backup count again",
     ARGUMENTS({"name", ARG_TEXT, ARG_WORD, "NAME"}), COMMAND_EDIT, RIGHT_ADMIN, revoke_or_resume,
     COMMAND_NO_EVENT,
     .details = "A backup does not know which tokens were revoked after it, so a restore\n"
                "suspends them all. Resume or revoke each.\n",
     .variant = RESUME},
    {0},
};

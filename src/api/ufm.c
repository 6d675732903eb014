/* Turns the requests of UFM's clients into the commands of command/ufm.c and neutron.c. */
#include <ctype.h>
#include <gnutls/crypto.h>
#include <stdlib.h>

#include "api/rest.h"
#include "base/text.h"

enum { MAX_WILDCARDS = 2, GUID_OCTETS = 8, MAX_GBPS = 100000 };

struct translation {
    const struct http_input *input;
    const json_t *body;
    char *parts[MAX_WILDCARDS]; /* What stood for each star of the route. */
    json_t *request;
    struct error *error;
};

#define refuse(t, ...) error_set((t)->error, -EINVAL, __VA_ARGS__)

/* A field that is null counts as missing. */
static json_t *field(const json_t *object, const char *name)
{
    json_t *value = json_object_get(object, name);
    return json_is_null(value) ? NULL : value;
}

/* The command checks what is copied. */
static void copy(struct translation *t, const char *name, const char *argument)
{
    json_object_set(t->request, argument, field(t->body, name));
}

/* Numbers arrive as numbers or as text. What is neither is left for the command to refuse. */
static void put_number(struct translation *t, const char *argument, json_t *value)
{
    uint64_t number;
    if (json_is_string(value) &&
        text_to_number(json_string_value(value), INT64_MAX, &number) == 0) {
        json_object_set_new(t->request, argument, json_integer((json_int_t)number));
    } else {
        json_object_set(t->request, argument, value);
    }
}

static void put_number_of_path(struct translation *t, const char *argument)
{
    json_t *text = json_of_plain(t->parts[0]);
    put_number(t, argument, text);
    json_decref(text);
}

/* The audit trail shows a key as it is written here. */
static void spell_key(struct translation *t)
{
    const json_t *key = json_object_get(t->request, "pkey");
    if (json_is_integer(key)) {
        json_object_set_new(t->request, "pkey",
                            json_sprintf("0x%llx", (unsigned long long)json_integer_value(key)));
    }
}

static void put_key(struct translation *t)
{
    if (t->parts[0] != NULL) {
        put_number_of_path(t, "pkey");
    } else {
        put_number(t, "pkey", field(t->body, "pkey"));
    }
    spell_key(t);
}

/* Always hexadecimal, with or without 0x and colons. */
static int add_guid(struct translation *t, const char *text, json_t *list)
{
    uint64_t guid = 0;
    size_t digits = 0;
    const char *at = text + (strncasecmp(text, "0x", 2) == 0 ? 2 : 0);
    for (; *at == ':' || (isxdigit((unsigned char)*at) && guid >> 60 == 0); at++) {
        if (*at != ':') {
            guid = guid << 4 | (isdigit((unsigned char)*at) ? *at - '0' : tolower(*at) - 'a' + 10);
            digits++;
        }
    }
    if (*at != '\0' || guid == 0 || digits < 14) {
        return refuse(t, "\"%.40s\" is not a GUID of 16 hexadecimal digits", text);
    }
    return json_array_append_new(list, json_of_guid(guid));
}

static json_t *new_members(struct translation *t)
{
    json_t *members = json_array();
    json_object_set_new(t->request, "members", members);
    return members;
}

static int put_guids(struct translation *t)
{
    const json_t *guids = field(t->body, "guids");
    json_t *members = new_members(t);
    int rc = json_is_array(guids) ? 0 : refuse(t, "guids must be a list");
    for (size_t i = 0; rc == 0 && i < json_array_size(guids); i++) {
        const char *text = json_string_value(json_array_get(guids, i));
        rc = text != NULL ? add_guid(t, text, members) : refuse(t, "a GUID must be text");
    }
    put_key(t);
    return rc;
}

static int put_qos(struct translation *t)
{
    const json_t *rate = field(t->body, "rate_limit");
    double gbps = json_number_value(rate);
    put_key(t);
    put_number(t, "mtu_limit", field(t->body, "mtu_limit"));
    put_number(t, "service_level", field(t->body, "service_level"));
    if (rate != NULL && (gbps <= 0 || gbps > MAX_GBPS)) {
        return refuse(t, "rate_limit must be a number of Gb/s");
    }
    json_object_set_new(t->request, "mbps",
                        rate != NULL ? json_integer((json_int_t)(gbps * 1000)) : NULL);
    return 0;
}

static void put_terms(struct translation *t)
{
    copy(t, "index0", "index0");
    copy(t, "ip_over_ib", "ip_over_ib");
    copy(t, "membership", "membership");
    copy(t, "partition_name", "name");
}

static int add_guids(struct translation *t)
{
    put_terms(t);
    copy(t, "memberships", "memberships");
    return put_guids(t) < 0 ? -EINVAL : put_qos(t);
}

static int create(struct translation *t)
{
    put_terms(t);
    return put_qos(t);
}

static int add_hosts(struct translation *t)
{
    const char *names = json_text_at(t->body, "hosts_names");
    put_key(t);
    put_terms(t);
    json_array_append_new(new_members(t), json_string(names));
    return *names != '\0' ? 0 : refuse(t, "hosts_names must name some hosts");
}

static int name_key(struct translation *t)
{
    put_key(t);
    return 0;
}

static int name_hosts(struct translation *t)
{
    put_key(t);
    return json_array_append_new(new_members(t), json_of_plain(t->parts[1]));
}

static int name_guids(struct translation *t)
{
    json_t *members = new_members(t);
    int rc = 0;
    put_key(t);
    for (char *rest = t->parts[1]; rc == 0 && rest != NULL;) {
        rc = add_guid(t, strsep(&rest, ","), members);
    }
    return rc;
}

static int choose_fields(struct translation *t)
{
    static const char *const names[] = {"guids_data", "qos_conf"};
    put_key(t);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        json_object_set_new(
            t->request, names[i],
            json_boolean(strcasecmp(json_text_at(t->input->arguments, names[i]), "true") == 0));
    }
    return 0;
}

static int choose_ports(struct translation *t)
{
    return json_object_set_new(t->request, "sys_type",
                               json_string(json_text_at(t->input->arguments, "sys_type")));
}

static int name_job(struct translation *t)
{
    put_number_of_path(t, "job");
    return 0;
}

static int name_token(struct translation *t)
{
    uint32_t number;
    if (gnutls_rnd(GNUTLS_RND_NONCE, &number, sizeof(number)) < 0) {
        return error_set(t->error, -EIO, "cannot make a random name");
    }
    return json_object_update_new(
        t->request,
        json_pack("{s:o, s:s}", "name", json_sprintf("ufm-%08x", number), "role", "tenants"));
}

static int name_object(struct translation *t)
{
    json_t *id = t->parts[0] != NULL ? json_of_plain(t->parts[0]) : json_copy(field(t->body, "id"));
    json_object_set_new(t->request, "id", id);
    return 0;
}

/* Neutron's object may be wrapped in its kind. */
static void unwrap(struct translation *t, const char *kind)
{
    t->body = json_is_object(field(t->body, kind)) ? field(t->body, kind) : t->body;
    name_object(t);
}

static int put_network(struct translation *t)
{
    unwrap(t, "network");
    put_number(t, "pkey", field(t->body, "provider:segmentation_id"));
    spell_key(t);
    return 0;
}

/* An IPoIB client identifier ends in the port's GUID. Any other belongs to an Ethernet port. */
static int put_port(struct translation *t)
{
    size_t index, length = 3 * GUID_OCTETS - 1;
    const json_t *option;
    unwrap(t, "port");
    copy(t, "network_id", "network");
    json_array_foreach (field(t->body, "extra_dhcp_opts"), index, option) {
        const char *name = json_text_at(option, "opt_name");
        const char *value = json_text_at(option, "opt_value");
        if ((strcmp(name, "client-id") == 0 || strcmp(name, "61") == 0) &&
            strlen(value) >= length) {
            return add_guid(t, value + strlen(value) - length, new_members(t));
        }
    }
    return 0;
}

static const struct route {
    const char *method, *path, *command;
    int (*fill)(struct translation *t);
    int reply;
} routes[] = {
    {"GET", "app/ufm_version", "ufm version", NULL, REST_RESULT},
    {"GET", "app/smconf", "ufm smconf", NULL, REST_RESULT},
    {"GET", "app/jobs/*", "ufm job", name_job, REST_RESULT},
    {"POST", "app/tokens", "token create", name_token, REST_UFM_TOKEN},
    {"GET", "resources/ports", "ufm ports", choose_ports, REST_RESULT},
    {"GET", "resources/pkeys", "ufm pkeys", choose_fields, REST_RESULT},
    {"GET", "resources/pkeys/*", "ufm pkeys", choose_fields, REST_RESULT},
    {"POST", "resources/pkeys", "ufm add", add_guids, REST_UFM_DONE},
    {"PUT", "resources/pkeys", "ufm replace", add_guids, REST_UFM_DONE},
    {"POST", "resources/pkeys/add", "ufm create", create, REST_UFM_DONE},
    {"POST", "resources/pkeys/hosts", "ufm add", add_hosts, REST_UFM_DONE},
    {"PUT", "resources/pkeys/qos_conf", "ufm qos", put_qos, REST_UFM_DONE},
    {"POST", "actions/remove_guids_from_pkey", "ufm remove", put_guids, REST_UFM_DONE},
    {"DELETE", "resources/pkeys/*/guids/*", "ufm remove", name_guids, REST_UFM_DONE},
    {"DELETE", "resources/pkeys/*/hosts/*", "ufm remove", name_hosts, REST_UFM_DONE},
    {"DELETE", "resources/pkeys/*", "ufm delete", name_key, REST_UFM_DONE},
    {"POST", "cloudx/Network", "neutron network", put_network, REST_UFM_JOB},
    {"PUT", "cloudx/Network/*", "neutron network", put_network, REST_UFM_JOB},
    {"DELETE", "cloudx/Network/*", "neutron delete-network", name_object, REST_UFM_JOB},
    {"POST", "cloudx/Port", "neutron port", put_port, REST_UFM_JOB},
    {"PUT", "cloudx/Port/*", "neutron port", put_port, REST_UFM_JOB},
    {"DELETE", "cloudx/Port/*", "neutron delete-port", name_object, REST_UFM_JOB},
};

/* Cuts 'path' into pieces. Slashes may be doubled, and one may close it. */
static bool matches(const char *pattern, char *path, char *parts[MAX_WILDCARDS])
{
    size_t count = 0;
    char *place;
    for (char *piece = strtok_r(path, "/", &place); piece != NULL;
         piece = strtok_r(NULL, "/", &place)) {
        size_t length = strcspn(pattern, "/");
        if (*pattern == '*' && count < MAX_WILDCARDS) {
            parts[count++] = piece;
        } else if (strlen(piece) != length || strncmp(piece, pattern, length) != 0) {
            return false;
        }
        pattern += length + (pattern[length] == '/');
    }
    return *pattern == '\0';
}

int ufm_translate(const struct http_input *input, const char *path, const json_t *body,
                  struct rest_call *call, struct error *error)
{
    int rc = -ENOSYS;
    for (const struct route *route = routes; rc == -ENOSYS && route < routes + ARRAY_SIZE(routes);
         route++) {
        struct translation t = {.input = input, .body = body, .error = error};
        char *pieces = xstrdup(path);
        if (strcmp(route->method, input->method) == 0 && matches(route->path, pieces, t.parts)) {
            call->request = t.request = json_pack("{s:s}", "command", route->command);
            call->reply = route->reply;
            if (route->reply == REST_UFM_DONE || route->reply == REST_UFM_JOB) {
                json_object_set_new(t.request, "wait", json_true());
            }
            rc = route->fill != NULL ? route->fill(&t) : 0;
        }
        free(pieces);
    }
    return rc != -ENOSYS ? rc
                         : error_set(error, rc, "qsm does not have UFM's request %.10s %.100s",
                                     input->method, path);
}

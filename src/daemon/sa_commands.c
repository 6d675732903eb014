#include "daemon/sa_commands.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "mad/rate.h"
#include "sa/policy.h"

struct job;

/* Returns the result, or NULL with the job's error set. */
typedef json_t *command_fn(struct job *job);

struct job {
    struct api_call *call;
    command_fn *command;
    struct fabric fabric;
    json_t *request, *result;
    struct error error;
};

static void run_job(void *arg)
{
    struct job *job = arg;
    job->result = job->command(job);
}

static void finish_job(void *arg)
{
    struct job *job = arg;
    if (job->result != NULL) {
        api_reply(job->call, job->result);
    } else {
        api_fail(job->call, "%s", job->error.text);
    }
    json_decref(job->request);
    fabric_close(&job->fabric);
    free(job);
}

static void start_job(const struct sa_commands *commands, struct api_call *call, json_t *request,
                      command_fn *command)
{
    struct job *job = xcalloc(1, sizeof(*job));
    *job = (struct job){.call = call, .command = command, .request = json_deep_copy(request)};
    fabric_assign(&job->fabric, commands->state);
    runtime_offload(commands->runtime, run_job, finish_job, job);
}

struct plain {
    char text[MAD_SMP_DATA_SIZE + 1];
};

/* Node descriptions and service names are both 64 bytes of anything. */
static struct plain plain_text(const uint8_t *bytes)
{
    struct plain plain = {0};
    memcpy(plain.text, bytes, MAD_SMP_DATA_SIZE);
    text_make_plain(plain.text);
    return plain;
}

static struct plain name_of(const struct fabric_port *port)
{
    return port != NULL ? plain_text(fabric_node_of(port)->description) : (struct plain){0};
}

static json_t *host_json(const struct fabric *fabric, uint64_t port_guid)
{
    return json_string(name_of(sa_port_of_guid(fabric, port_guid).port).text);
}

static json_t *guid_json(uint64_t guid)
{
    return json_sprintf(GUID_FMT, guid);
}

static json_t *hex16_json(unsigned number)
{
    return json_sprintf("0x%04x", number);
}

/* How one table is listed. */
struct listing {
    int (*compare)(const void *a, const void *b); /* Of pointers to rows. */
    json_t *(*describe)(const struct fabric *fabric, const void *row, const void *ctx);
};

static json_t *list_rows(const struct fabric *fabric, const struct table *table,
                         const struct listing *listing, const void *ctx)
{
    const void **rows = xcalloc(table_count(table) + 1, sizeof(*rows));
    size_t count = 0;
    TABLE_FOREACH (void, row, table) {
        rows[count++] = row;
    }
    qsort(rows, count, sizeof(*rows), listing->compare);
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(count, SA_COMMANDS_MAX_ROWS); i++) {
        json_array_append_new(list, listing->describe(fabric, rows[i], ctx));
    }
    free(rows);
    return json_pack("{s:I, s:o}", "total", (json_int_t)count, "rows", list);
}

static int order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_groups(const void *a, const void *b)
{
    const struct fabric_group *x = *(const void *const *)a, *y = *(const void *const *)b;
    return x->mlid != y->mlid ? order(x->mlid, y->mlid) : memcmp(x->mgid, y->mgid, MAD_GID_SIZE);
}

/* 'ctx' is a table of member counts. */
static json_t *describe_group(const struct fabric *fabric, const void *row, const void *ctx)
{
    const struct fabric_group *group = row;
    const int *members = table_get(ctx, group->id);
    (void)fabric;
    return json_pack("{s:s, s:o, s:o, s:o, s:i, s:f, s:i, s:i}", "mgid",
                     sa_gid_text(group->mgid).text, "mlid", hex16_json(group->mlid), "pkey",
                     hex16_json(group->pkey), "qkey", json_sprintf("0x%08x", group->qkey), "mtu",
                     mad_mtu_bytes(group->mtu), "gbps", mad_rate_mbps(group->rate) / 1000.0, "sl",
                     group->sl, "members", members != NULL ? *members : 0);
}

static int compare_members(const void *a, const void *b)
{
    const struct fabric_membership *x = *(const void *const *)a, *y = *(const void *const *)b;
    return order(x->guid, y->guid);
}

static json_t *describe_member(const struct fabric *fabric, const void *row, const void *ctx)
{
    static const char *const states[] = {"full", "non-member", "send-only", "send-only-full"};
    const struct fabric_membership *member = row;
    json_t *joined = json_array();
    (void)ctx;
    for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
        if (member->join_state >> i & 1) {
            json_array_append_new(joined, json_string(states[i]));
        }
    }
    return json_pack("{s:o, s:o, s:o, s:o}", "guid", guid_json(member->guid), "host",
                     host_json(fabric, member->port_guid), "join_state", joined, "proxy",
                     member->registrar != member->port_guid ? guid_json(member->registrar)
                                                            : json_null());
}

static json_t *list_members(struct job *job, const char *name)
{
    uint8_t mgid[MAD_GID_SIZE];
    const struct fabric_group *group =
        inet_pton(AF_INET6, name, mgid) == 1 ? fabric_group(&job->fabric, mgid) : NULL;
    if (group == NULL) {
        return error_set(&job->error, NULL, "no group has the MGID \"%s\"", name);
    }
    struct table *members = NULL;
    TABLE_FOREACH (struct fabric_membership, member, job->fabric.memberships) {
        if (member->group_id == group->id) {
            table_put(&members, member->id, row_share(member));
        }
    }
    json_t *result =
        list_rows(&job->fabric, members, &(struct listing){compare_members, describe_member}, NULL);
    table_free(members);
    return result;
}

static json_t *list_groups(struct job *job)
{
    const char *name = json_string_value(json_object_get(job->request, "mgid"));
    if (name != NULL) {
        return list_members(job, name);
    }
    struct table *counts = NULL;
    TABLE_FOREACH (struct fabric_membership, member, job->fabric.memberships) {
        int *count = table_edit(&counts, member->group_id);
        count = count != NULL ? count : table_put(&counts, member->group_id, row_new(sizeof(int)));
        ++*count;
    }
    json_t *result = list_rows(&job->fabric, job->fabric.groups,
                               &(struct listing){compare_groups, describe_group}, counts);
    table_free(counts);
    return result;
}

static int compare_services(const void *a, const void *b)
{
    const struct fabric_service *x = *(const void *const *)a, *y = *(const void *const *)b;
    return x->service_id != y->service_id ? order(x->service_id, y->service_id)
                                          : memcmp(x->gid, y->gid, MAD_GID_SIZE);
}

static json_t *describe_service(const struct fabric *fabric, const void *row, const void *ctx)
{
    const struct fabric_service *service = row;
    (void)ctx;
    return json_pack(
        "{s:o, s:s, s:s, s:o, s:o, s:o}", "id", guid_json(service->service_id), "name",
        plain_text(service->name).text, "gid", sa_gid_text(service->gid).text, "host",
        host_json(fabric, service->port_guid), "pkey", hex16_json(service->pkey), "lease_s",
        service->lease_s != FABRIC_LEASE_FOREVER ? json_integer(service->lease_s) : json_null());
}

static json_t *list_services(struct job *job)
{
    return list_rows(&job->fabric, job->fabric.services,
                     &(struct listing){compare_services, describe_service}, NULL);
}

static int compare_subscriptions(const void *a, const void *b)
{
    const struct fabric_subscription *x = *(const void *const *)a, *y = *(const void *const *)b;
    return x->guid != y->guid ? order(x->guid, y->guid) : order(x->trap, y->trap);
}

static json_t *describe_subscription(const struct fabric *fabric, const void *row, const void *ctx)
{
    const struct fabric_subscription *s = row;
    (void)ctx;
    json_t *trap = !s->is_generic          ? json_string("vendor")
                   : s->trap == UINT16_MAX ? json_string("any")
                                           : json_sprintf("%u", s->trap);
    json_t *about = bits_used(s->gid, MAD_GID_SIZE) != 0 ? json_string(sa_gid_text(s->gid).text)
                    : s->first_lid == UINT16_MAX
                        ? json_string("any")
                        : json_sprintf("LIDs %u-%u", s->first_lid, MAX(s->first_lid, s->last_lid));
    return json_pack("{s:o, s:o, s:i, s:o, s:o}", "guid", guid_json(s->guid), "host",
                     host_json(fabric, s->port_guid), "qp", s->qp, "trap", trap, "about", about);
}

static json_t *list_subscriptions(struct job *job)
{
    return list_rows(&job->fabric, job->fabric.subscriptions,
                     &(struct listing){compare_subscriptions, describe_subscription}, NULL);
}

/* A description matches whole, or by its first word, which is usually the host's name. */
static bool is_called(const struct fabric_port *port, const char *name, uint64_t guid)
{
    struct plain description = name_of(port);
    size_t length = strlen(name);
    return port->node_guid == guid || (length > 0 && strncmp(description.text, name, length) == 0 &&
                                       strchr(" ", description.text[length]) != NULL);
}

static const struct fabric_address *search_ports(struct job *job, const char *name, uint64_t guid)
{
    const struct fabric_address *found = NULL;
    TABLE_FOREACH (struct fabric_address, address, job->fabric.addresses) {
        const struct fabric_port *port = fabric_port_at(&job->fabric, address);
        if (port != NULL && is_called(port, name, guid)) {
            if (found != NULL) {
                return error_set(&job->error, NULL,
                                 "\"%s\" names several ports, such as " GUID_FMT " and " GUID_FMT,
                                 name, found->guid, address->guid);
            }
            found = address;
        }
    }
    return found != NULL ? found : error_set(&job->error, NULL, "no port is called \"%s\"", name);
}

/* Finds the port that the request's 'member' names, and the LID to reach it by. */
static const struct fabric_port *find_end(struct job *job, const char *member, unsigned *lid)
{
    const char *name = json_string_value(json_object_get(job->request, member));
    uint8_t gid[MAD_GID_SIZE];
    uint64_t number = 0;
    if (name == NULL) {
        return error_set(&job->error, NULL, "the request has no text \"%s\"", member);
    }
    bool is_lid = text_to_number(name, UINT64_MAX, &number) == 0 && number <= MAD_LID_UNICAST_MAX;
    if (inet_pton(AF_INET6, name, gid) == 1) {
        number = mad_gid_guid(gid);
    }
    const struct fabric_address *address = is_lid ? fabric_address_of_lid(&job->fabric, number)
                                                  : fabric_address_of_guid(&job->fabric, number);
    is_lid = is_lid && address != NULL;
    if (address == NULL && (address = search_ports(job, name, number)) == NULL) {
        return NULL;
    }
    *lid = is_lid ? number : address->lid;
    const struct fabric_port *port = sa_port_of_lid(&job->fabric, *lid).port;
    return port != NULL ? port
                        : error_set(&job->error, NULL, "port " GUID_FMT " is not in the fabric now",
                                    address->guid);
}

static json_t *describe_links(const struct fabric *fabric, const struct fabric_path *path)
{
    json_t *links = json_array();
    for (unsigned i = 0; i < path->n_links; i++) {
        const struct fabric_port *from = path->exits[i], *to = fabric_peer(fabric, from);
        json_array_append_new(
            links,
            json_pack("{s:s, s:o, s:i, s:s, s:o, s:i, s:i, s:f}", "from", name_of(from).text,
                      "from_guid", guid_json(from->node_guid), "from_port", from->number, "to",
                      name_of(to).text, "to_guid", guid_json(to->node_guid), "to_port", to->number,
                      "mtu", mad_mtu_bytes(MIN(fabric_port_mtu(from), fabric_port_mtu(to))), "gbps",
                      MIN(fabric_port_mbps(from), fabric_port_mbps(to)) / 1000.0));
    }
    return links;
}

static json_t *describe_fault(const struct fabric_path *path, unsigned lid)
{
    struct plain name = name_of(path->end);
    uint64_t guid = path->end->node_guid;
    switch (path->outcome) {
    case FABRIC_PATH_NO_ROUTE:
        return json_sprintf("%s (" GUID_FMT ") has no route to LID %u", name.text, guid, lid);
    case FABRIC_PATH_NO_LINK:
        return json_sprintf("port %u of %s (" GUID_FMT ") has no link", path->end->number,
                            name.text, guid);
    case FABRIC_PATH_STRAYS:
        return json_sprintf("the route to LID %u ends at %s (" GUID_FMT ")", lid, name.text, guid);
    case FABRIC_PATH_LOOPS:
        return json_sprintf("the route to LID %u runs in a circle", lid);
    default:
        return json_null();
    }
}

/* Lists the partitions that may carry a path for which a host asks nothing special. 'terms' come as
 * the route has them, and go as the QoS policy leaves them in the first partition. */
static json_t *allowed_keys(const struct fabric *fabric, const struct fabric_port *from,
                            const struct fabric_port *to, struct sa_terms *terms)
{
    const struct sa_query query = {.io = &(struct sa_io){0}, .fabric = fabric};
    const struct sa_terms route = *terms;
    json_t *pkeys = json_array();
    for (uint16_t key = 0; (key = fabric_next_path_key(fabric, from, to, key)) != 0;) {
        struct sa_terms granted = route;
        if (sa_policy_path(&query, &(struct qos_question){.from = from, .to = to}, key, 0,
                           &granted)) {
            *terms = json_array_size(pkeys) == 0 ? granted : *terms;
            json_array_append_new(pkeys, hex16_json(key));
        }
    }
    return pkeys;
}

static json_t *show_path(struct job *job)
{
    const struct fabric *fabric = &job->fabric;
    unsigned slid, dlid;
    const struct fabric_port *from = find_end(job, "from", &slid);
    const struct fabric_port *to = from != NULL ? find_end(job, "to", &dlid) : NULL;
    if (to == NULL) {
        return NULL;
    }
    struct fabric_path out, back;
    struct fabric_tracer tracer = {.fabric = fabric};
    fabric_trace(&tracer, from, to, slid, dlid, &out, &back);
    fabric_tracer_reset(&tracer);
    bool reversible = back.outcome == FABRIC_PATH_ARRIVES;
    const struct fabric_path *other = reversible ? &back : &out;
    struct sa_terms terms = {.mtu = MIN(out.mtu, other->mtu), .mbps = MIN(out.mbps, other->mbps)};
    json_t *pkeys = allowed_keys(fabric, from, to, &terms);
    json_t *problem =
        out.outcome != FABRIC_PATH_ARRIVES || json_array_size(pkeys) > 0
            ? describe_fault(&out, dlid)
        : fabric_next_path_key(fabric, from, to, 0) == 0
            ? json_string("the ports share no partition in which one is a full member")
            : json_string("the QoS policy allows none of the partitions that the ports share");
    return json_pack("{s:i, s:i, s:o, s:i, s:f, s:i, s:o, s:b, s:o}", "slid", slid, "dlid", dlid,
                     "links", describe_links(fabric, &out), "mtu", mad_mtu_bytes(terms.mtu), "gbps",
                     terms.mbps / 1000.0, "sl", terms.sl, "pkeys", pkeys, "reversible", reversible,
                     "problem", problem);
}

static void on_groups(void *ctx, struct api_call *call, json_t *request)
{
    start_job(ctx, call, request, list_groups);
}

static void on_services(void *ctx, struct api_call *call, json_t *request)
{
    start_job(ctx, call, request, list_services);
}

static void on_subscriptions(void *ctx, struct api_call *call, json_t *request)
{
    start_job(ctx, call, request, list_subscriptions);
}

static void on_path(void *ctx, struct api_call *call, json_t *request)
{
    start_job(ctx, call, request, show_path);
}

void sa_commands_register(struct api_server *server, struct sa_commands *commands)
{
    api_register(server, "groups", on_groups, commands);
    api_register(server, "services", on_services, commands);
    api_register(server, "subscriptions", on_subscriptions, commands);
    api_register(server, "path", on_path, commands);
}

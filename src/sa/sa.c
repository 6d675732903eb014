/*
 * A request's way through the administrator. It waits in a queue where ports take turns, and then
 * goes one of three ways: a quick read is answered at once; a search waits for the one worker; a
 * write edits the ledger, and its answer waits until all that it saw there is committed.
 *
 * Under overload, the oldest requests are those whose hosts have given up, and a queue that kept
 * its order would serve no others. So a read that has waited is set aside until its host repeats
 * it, or nothing else waits.
 */
#include "sa/sa.h"

#include <assert.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

#include "base/log.h"
#include "base/text.h"
#include "sa/allowance.h"
#include "sa/limits.h"
#include "sa/queue.h"
#include "sa/reports.h"
#include "sa/types.h"
#include "sa/upkeep.h"

enum { WELL_KNOWN_KEY = 1, REQUESTS_PER_STEP = 1024, ROWS_PER_STEP = 2048, STEP_US = 3000 };

struct request {
    struct sa_link link;
    struct request_key {
        uint64_t tid, source;
    } key;
    UT_hash_handle hh;
    uint64_t port_guid;
    uint64_t asked_us; /* When it came, or was last repeated. */
    uint64_t edits;    /* A write's answer goes once the ledger has committed this many. */
    bool is_set_aside;
    struct mad_address peer;
    struct buffer reply;
    size_t size;
    uint8_t bytes[]; /* Padded to MAD_SIZE. */
};

/* A request on its way through the worker, with all that it reads. */
struct search {
    struct sa *sa; /* NULL once nobody wants the answer. */
    struct sa_io io;
    struct fabric fabric;
    struct fabric_tracer tracer;
    struct request *request;
    struct sa_query query;
};

struct sa {
    struct sa_io io;
    enum sa_role role;
    struct fabric seen; /* The committed state, as of the last look. */
    struct fabric_tracer tracer;
    struct sa_ledger ledger;
    struct sa_upkeep upkeep;
    struct sa_reports *reports;

    struct sa_queue arrivals, set_aside, searches;
    struct search *search;
    bool is_scanning;       /* See sa/scan.h. */
    struct sa_queue writes; /* Those that came meanwhile. */
    struct sa_link *uncommitted;
    size_t n_uncommitted;
    struct table *uncommitted_by_port;
    struct request *begun; /* All that are not answered yet, to know repeats by. */
    uint64_t last_asked_us;
    struct sa_allowance changes, records, log_seconds, passed, passed_by_port;

    struct sa_counters counters;
    struct sa_refusals refusals;
    struct log_limit log_limit;
};

static struct request *request_of(struct sa_link *link)
{
    return link != NULL ? CONTAINER_OF(link, struct request, link) : NULL;
}

static void free_request(struct request *request)
{
    buffer_close(&request->reply);
    free(request);
}

static struct request *end(struct sa *sa, struct request *request)
{
    assert(sa->begun != NULL);
    HASH_DELETE(hh, sa->begun, request);
    return request;
}

static void drop(struct sa *sa, struct request *request)
{
    sa->counters.dropped++;
    free_request(end(sa, request));
}

static void answer(struct sa *sa, struct request *request)
{
    sa->io.send(sa->io.ctx, &(struct mad_packet){.peer = request->peer,
                                                 .bytes = request->reply.bytes,
                                                 .size = request->reply.size});
    free_request(end(sa, request));
}

static bool is_abandoned(const struct request *request, uint64_t now_us)
{
    return now_us >= request->asked_us + SA_MAX_WAIT_S * US_PER_S;
}

static void enqueue(struct sa *sa, struct sa_queue *queue, struct request *request)
{
    request->is_set_aside = queue == &sa->set_aside;
    if (!sa_queue_push(queue, request->port_guid, &request->link)) {
        drop(sa, request);
    }
}

static struct request *dequeue(struct sa_queue *queue)
{
    struct request *request = request_of(sa_queue_pop(queue));
    request->is_set_aside = false;
    return request;
}

static bool may_log(struct sa *sa, const struct fabric_port *requester)
{
    uint64_t now_us = runtime_now_us(sa->io.runtime);
    if (!sa_allowance_remains(&sa->log_seconds, requester->guid, now_us) ||
        !log_allow(&sa->log_limit, now_us)) {
        return false;
    }
    sa_allowance_spend(&sa->log_seconds, requester->guid, SA_SECONDS_PER_LINE, now_us);
    return true;
}

static bool is_write_method(unsigned method)
{
    return method == UMAD_METHOD_SET || method == UMAD_SA_METHOD_DELETE;
}

static bool is_write(const struct sa_query *query)
{
    return is_write_method(query->header.method);
}

static void log_refusal(struct sa *sa, const struct sa_query *query)
{
    if (query->reason[0] != '\0' && may_log(sa, query->requester)) {
        const char *verb = !is_write(query)                          ? "query"
                           : query->header.method == UMAD_METHOD_SET ? "Set"
                                                                     : "Delete";
        const struct fabric_node *node = fabric_node_of(query->requester);
        log_warn("sa", "refused %s %s from port " GUID_FMT " (%.*s): %s", query->type->layout->name,
                 verb, query->requester->guid, (int)sizeof(node->description), node->description,
                 query->reason);
    }
}

/* Returns false if the key is a wrong one. Such a request gets no answer, so guessing is slow. */
static bool judge_key(struct sa_query *query)
{
    uint64_t key = query->header.sm_key;
    if (key == 0) {
        return true;
    }
    if (query->io->sa_key != 0) {
        query->trust = key == query->io->sa_key ? SA_TRUSTED : SA_UNTRUSTED;
        return query->trust == SA_TRUSTED;
    }
    struct fabric_keys keys = fabric_port_keys(query->fabric, query->requester);
    query->trust = fabric_key_in(keys, MAD_PKEY_DEFAULT) & MAD_PKEY_FULL ? SA_READER : SA_UNTRUSTED;
    return key == WELL_KNOWN_KEY;
}

/* A router passes on requests from other subnets. */
static bool has_own_gid(const struct sa_query *query)
{
    const uint8_t *gid = query->peer->gid;
    return !query->peer->has_grh ||
           (sa_is_local(query->fabric, gid)
                ? sa_port_of_guid(query->fabric, mad_gid_guid(gid)).port == query->requester
                : mad_gid_guid(gid) == query->requester->guid ||
                      fabric_node_of(query->requester)->type == MAD_NODE_ROUTER);
}

/* Returns false if the request is to be dropped. */
static bool open_query(struct sa *sa, struct request *request, struct sa_query *query)
{
    *query = (struct sa_query){
        .io = &sa->io,
        .fabric = &sa->seen,
        .tracer = &sa->tracer,
        .peer = &request->peer,
        .requester = sa_port_of_lid(&sa->seen, request->peer.lid).port,
        .data = request->bytes + MAD_SA_HEADER_SIZE,
        .size = request->size - MIN(request->size, MAD_SA_HEADER_SIZE),
        .reply = &request->reply,
    };
    mad_sa_header_decode(request->bytes, &query->header);
    query->type = sa_record_type(query->header.attribute);
    query->mask = query->header.component_mask;
    if (query->requester == NULL) {
        return false;
    }
    if (!has_own_gid(query)) {
        if (may_log(sa, query->requester)) {
            log_warn("sa", "ignored a request from port " GUID_FMT " whose source GID is %s",
                     query->requester->guid, text_of_gid(request->peer.gid).text);
        }
        return false;
    }
    bool accepted = judge_key(query);
    if (!accepted && may_log(sa, query->requester)) {
        log_warn("sa", "ignored a request with a wrong SA_Key from port " GUID_FMT,
                 query->requester->guid);
    }
    return accepted;
}

static enum sa_status check_method(const struct sa_query *query)
{
    const struct sa_record_type *type = query->type;
    bool is_multi = query->header.method == UMAD_SA_METHOD_GET_MULTI;
    switch (query->header.method) {
    case UMAD_METHOD_GET:
    case UMAD_SA_METHOD_GET_TABLE:
    case UMAD_SA_METHOD_GET_MULTI:
        return type != NULL && type->find != NULL && is_multi == (type->reply != NULL)
                   ? SA_OK
                   : SA_BAD_ATTRIBUTE;
    case UMAD_METHOD_SET:
        return type != NULL && type->set != NULL ? SA_OK : SA_BAD_ATTRIBUTE;
    case UMAD_SA_METHOD_DELETE:
        return type != NULL && type->remove != NULL ? SA_OK : SA_BAD_ATTRIBUTE;
    default:
        return SA_BAD_METHOD;
    }
}

static enum sa_status check_form(const struct request *request, const struct sa_query *query)
{
    if (query->header.base_version != UMAD_BASE_VERSION ||
        query->header.class_version != UMAD_SA_CLASS_VERSION) {
        return SA_BAD_VERSION;
    }
    enum sa_status status = check_method(query);
    if (status != SA_OK) {
        return status;
    }
    bool has_record = is_write(query) || query->mask != 0;
    size_t least = MAD_SA_HEADER_SIZE + (has_record ? query->type->layout->wire_size : 0);
    bool is_too_long = request->size > MAD_SIZE && query->type->reply == NULL;
    return request->size < least || is_too_long ? SA_INVALID : SA_OK;
}

/* The cluster's own links carry these, so all ports together have a limit too. */
static void pass_on(struct sa *sa, struct request *request, uint64_t now_us)
{
    if (sa->io.pass_on == NULL || !sa_allowance_remains(&sa->passed, 0, now_us) ||
        !sa_allowance_remains(&sa->passed_by_port, request->port_guid, now_us)) {
        drop(sa, request);
        return;
    }
    sa_allowance_spend(&sa->passed, 0, 1, now_us);
    sa_allowance_spend(&sa->passed_by_port, request->port_guid, 1, now_us);
    sa->io.pass_on(sa->io.ctx, &(struct mad_packet){.peer = request->peer,
                                                    .bytes = request->bytes,
                                                    .size = request->size});
    free_request(end(sa, request));
}

static void serve_write(struct sa *sa, struct request *request, struct sa_query *query)
{
    uint64_t now_us = runtime_now_us(sa->io.runtime);
    if (!sa_has_room(sa_count(sa->uncommitted_by_port, request->port_guid), sa->n_uncommitted,
                     SA_MAX_UNCOMMITTED) ||
        !sa_allowance_remains(&sa->changes, request->port_guid, now_us)) {
        drop(sa, request);
        return;
    }
    uint64_t edits = sa->ledger.edits;
    query->fabric = &sa->ledger.draft;
    bool sets = query->header.method == UMAD_METHOD_SET;
    enum sa_status status = (sets ? query->type->set : query->type->remove)(query, &sa->ledger);
    sa_finish(query, status);
    sa_refusals_note(&sa->refusals, query, status != SA_OK, now_us);
    log_refusal(sa, query);
    if (sa->ledger.edits != edits) {
        sa_allowance_spend(&sa->changes, request->port_guid, 1, now_us);
    }
    request->edits = sa->ledger.edits;
    DL_APPEND(sa->uncommitted, &request->link);
    sa->n_uncommitted++;
    sa_count_add(&sa->uncommitted_by_port, request->port_guid, 1);
}

static void serve_read(struct sa *sa, struct request *request, struct sa_query *query)
{
    query->is_on_loop = query->type->is_quick != NULL && query->type->is_quick(query);
    enum sa_status status = query->is_on_loop ? query->type->find(query) : SA_TOO_SLOW;
    if (status != SA_TOO_SLOW) {
        sa_finish(query, status);
        log_refusal(sa, query);
        answer(sa, request);
        return;
    }
    buffer_close(&request->reply);
    enqueue(sa, &sa->searches, request);
}

static void serve(struct sa *sa, struct request *request, uint64_t now_us)
{
    struct sa_query query;
    if (is_abandoned(request, now_us) || !open_query(sa, request, &query)) {
        drop(sa, request);
        return;
    }
    if (sa->role != SA_MASTER && sa->io.asked != NULL) {
        sa->io.asked(sa->io.ctx, request->port_guid, query.header.attribute);
    }
    enum sa_status status = check_form(request, &query);
    if (status != SA_OK) {
        sa->counters.malformed++;
        sa_finish(&query, status);
        answer(sa, request);
    } else if (is_write(&query) && sa->role != SA_MASTER) {
        pass_on(sa, request, now_us);
    } else if (is_write(&query) && sa->is_scanning) {
        enqueue(sa, &sa->writes, request);
    } else if (is_write(&query)) {
        serve_write(sa, request, &query);
    } else {
        serve_read(sa, request, &query);
    }
}

static void run_search(void *arg)
{
    struct search *search = arg;
    sa_finish(&search->query, search->query.type->find(&search->query));
    fabric_tracer_reset(&search->tracer);
}

static void start_search(struct sa *sa);

static void finish_search(void *arg)
{
    struct search *search = arg;
    struct sa *sa = search->sa;
    if (sa != NULL) {
        log_refusal(sa, &search->query);
        sa_allowance_spend(&sa->records, search->request->port_guid, search->query.examined,
                           runtime_now_us(sa->io.runtime));
        answer(sa, search->request);
        sa->search = NULL;
        start_search(sa);
    } else {
        free_request(search->request);
    }
    fabric_close(&search->fabric);
    free(search);
}

static void start_search(struct sa *sa)
{
    while (sa->search == NULL && sa->searches.count > 0) {
        struct search *search = xcalloc(1, sizeof(*search));
        search->request = dequeue(&sa->searches);
        uint64_t now_us = runtime_now_us(sa->io.runtime);
        if (is_abandoned(search->request, now_us) ||
            !sa_allowance_remains(&sa->records, search->request->port_guid, now_us) ||
            !open_query(sa, search->request, &search->query)) {
            drop(sa, search->request);
            free(search);
            continue;
        }
        search->sa = sa;
        search->io = sa->io;
        fabric_assign(&search->fabric, &sa->seen);
        search->query.io = &search->io;
        search->query.fabric = &search->fabric;
        search->tracer.fabric = &search->fabric;
        search->query.tracer = &search->tracer;
        sa->search = search;
        runtime_offload(sa->io.runtime, run_search, finish_search, search);
    }
}

static struct request *take_uncommitted(struct sa *sa)
{
    struct sa_link *link = sa->uncommitted;
    DL_DELETE(sa->uncommitted, link);
    sa->n_uncommitted--;
    sa_count_add(&sa->uncommitted_by_port, request_of(link)->port_guid, -1);
    return request_of(link);
}

static bool can_confirm(struct sa *sa)
{
    return sa->uncommitted != NULL &&
           request_of(sa->uncommitted)->edits <= sa->ledger.committed_edits;
}

static void forget_requests(struct sa *sa)
{
    while (sa->uncommitted != NULL) {
        drop(sa, take_uncommitted(sa));
    }
    struct sa_queue *queues[] = {&sa->arrivals, &sa->set_aside, &sa->writes, &sa->searches};
    for (size_t i = 0; i < ARRAY_SIZE(queues); i++) {
        while (queues[i]->count > 0) {
            drop(sa, dequeue(queues[i]));
        }
    }
    if (sa->search != NULL) {
        end(sa, sa->search->request);
        sa->search->sa = NULL;
        sa->search = NULL;
    }
}

/* Catches up with the committed state. */
static void look(struct sa *sa)
{
    const struct fabric *state = sa->io.replica->state;
    if (sa->seen.nodes != state->nodes || sa->seen.routes != state->routes) {
        fabric_tracer_reset(&sa->tracer);
    }
    if (!bytes_equal(&sa->seen, state, sizeof(*state))) {
        sa_upkeep_notice(&sa->upkeep, &sa->seen, state, runtime_now_us(sa->io.runtime));
        sa_reports_notice(sa->reports, &sa->seen, state);
        fabric_assign(&sa->seen, state);
    }
}

struct sa *sa_new(const struct sa_io *io)
{
    struct sa *sa = xcalloc(1, sizeof(*sa));
    sa->io = *io;
    sa->tracer.fabric = &sa->seen;
    sa->ledger.replica = io->replica;
    sa->reports = sa_reports_new(&sa->io);
    sa->arrivals.max_bytes = sa->set_aside.max_bytes = sa->writes.max_bytes = SA_MAX_QUEUED_BYTES;
    sa->searches.max_bytes = SA_MAX_SEARCH_BYTES;
    sa->changes = (struct sa_allowance){.at_once = SA_CHANGES_AT_ONCE, .per_s = SA_CHANGES_PER_S};
    sa->records = (struct sa_allowance){.at_once = SA_RECORDS_AT_ONCE, .per_s = SA_RECORDS_PER_S};
    sa->passed = (struct sa_allowance){.at_once = SA_PASSED_PER_S, .per_s = SA_PASSED_PER_S};
    sa->passed_by_port =
        (struct sa_allowance){.at_once = SA_PASSED_PER_PORT_S, .per_s = SA_PASSED_PER_PORT_S};
    sa->log_seconds =
        (struct sa_allowance){.at_once = SA_LINES_AT_ONCE * SA_SECONDS_PER_LINE, .per_s = 1};
    return sa;
}

void sa_free(struct sa *sa)
{
    if (sa == NULL) {
        return;
    }
    forget_requests(sa);
    sa_reports_free(sa->reports);
    sa_upkeep_close(&sa->upkeep);
    sa_ledger_close(&sa->ledger);
    fabric_tracer_reset(&sa->tracer);
    fabric_close(&sa->seen);
    sa_allowance_close(&sa->changes);
    sa_allowance_close(&sa->passed);
    sa_allowance_close(&sa->passed_by_port);
    sa_allowance_close(&sa->records);
    sa_allowance_close(&sa->log_seconds);
    table_free(sa->refusals.ports);
    free(sa);
}

void sa_set_role(struct sa *sa, enum sa_role role)
{
    if (role == sa->role) {
        return;
    }
    if (role == SA_MASTER) {
        look(sa);
        sa->upkeep.needs_sweep = true;
        sa->upkeep.next_sweep_us = 0;
        sa_reports_take_over(sa->reports);
        sa_renewals_take_over(&sa->ledger.renewals, runtime_now_us(sa->io.runtime));
    } else if (sa->role != SA_SILENT) {
        forget_requests(sa);
        sa_upkeep_end_sweep(&sa->upkeep);
        sa_ledger_forget(&sa->ledger);
        table_clear(&sa->refusals.ports);
    }
    sa->role = role;
}

/* Whether the method is one that is never answered, not even to refuse it. */
static bool is_one_way(unsigned method)
{
    return method & UMAD_METHOD_RESP_MASK || method == UMAD_METHOD_SEND ||
           method == UMAD_METHOD_TRAP || method == UMAD_METHOD_TRAP_REPRESS;
}

void sa_receive(struct sa *sa, const struct mad_packet *packet)
{
    struct mad_header header;
    if (packet->timed_out) {
        return; /* Reports keep their own deadlines. */
    }
    if (packet->size < MAD_HEADER_SIZE || packet->size > SA_MAX_REQUEST_BYTES) {
        sa->counters.malformed++;
        return;
    }
    mad_header_decode(packet->bytes, &header);
    if (header.method == UMAD_METHOD_REPORT_RESP) {
        sa_reports_answered(sa->reports, header.tid, packet->peer.lid);
        return;
    }
    if (is_one_way(header.method)) {
        sa->counters.malformed++;
        return;
    }
    sa->counters.requests++;
    uint64_t now_us = runtime_now_us(sa->io.runtime);
    struct request_key key = {header.tid, (uint64_t)packet->peer.lid << 32 | packet->peer.qp};
    const struct fabric_address *sender =
        fabric_address_of_lid(sa->io.replica->state, packet->peer.lid);
    /* Linux repeats a query at a tenth of its timeout, which would multiply any backlog. */
    struct request *request;
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): all of the key is set. */
    HASH_FIND(hh, sa->begun, &key, sizeof(key), request);
    if (request != NULL) {
        request->asked_us = sa->last_asked_us = now_us;
        if (request->is_set_aside) {
            sa_queue_remove(&sa->set_aside, request->port_guid, &request->link);
            enqueue(sa, &sa->arrivals, request);
        }
        return;
    }
    /* A write that waited might undo what its host has since told another master. */
    if (sender == NULL || (sa->role == SA_SILENT && is_write_method(header.method))) {
        sa->counters.dropped++;
        return;
    }
    size_t bytes = sizeof(*request) + MAX(packet->size, MAD_SIZE);
    request = xmalloc(bytes);
    *request = (struct request){.link.bytes = bytes,
                                .key = key,
                                .port_guid = sender->guid,
                                .asked_us = now_us,
                                .peer = packet->peer,
                                .size = packet->size};
    memcpy(request->bytes, packet->bytes, packet->size);
    memset(request->bytes + packet->size, 0, MAD_SIZE - MIN(packet->size, MAD_SIZE));
    HASH_ADD(hh, sa->begun, key, sizeof(request->key), request);
    sa->last_asked_us = now_us;
    enqueue(sa, &sa->arrivals, request);
}

void sa_expect_renewals(struct sa *sa, uint64_t port_guid)
{
    if (sa->role == SA_MASTER) {
        sa_renewals_expect(&sa->ledger.renewals, port_guid, runtime_now_us(sa->io.runtime));
    }
}

bool sa_was_asked_for(const struct sa *sa, uint64_t id, uint64_t since_us)
{
    const uint64_t *put_us = table_get(sa->ledger.put_us, id);
    return put_us != NULL && *put_us >= since_us;
}

void sa_forward_trap(struct sa *sa, const struct mad_notice *notice)
{
    if (sa->role == SA_MASTER) {
        sa_reports_forward(sa->reports, notice);
    }
}

/* Reads wait for a role in which they can be answered, for as long as a host may. */
static uint64_t keep_waiting(struct sa *sa, uint64_t now_us)
{
    uint64_t until_us = sa->last_asked_us + SA_MAX_WAIT_S * US_PER_S;
    if (now_us >= until_us) {
        forget_requests(sa);
    }
    return sa->arrivals.count > 0 ? until_us : NEVER;
}

/* Returns zero in the middle of a job that needs more steps. Two of those never overlap. */
static uint64_t step_master(struct sa *sa, uint64_t now_us, size_t *budget)
{
    uint64_t edits = sa->ledger.edits;
    uint64_t renewals_us =
        sa_upkeep_is_sweeping(&sa->upkeep) ? now_us : sa_renewals_step(&sa->ledger, now_us, budget);
    sa->upkeep.needs_sweep |= sa->ledger.edits != edits; /* Groups may be left without members. */
    if (renewals_us == 0 || !sa_upkeep_step(&sa->upkeep, &sa->ledger, now_us, budget)) {
        return 0;
    }
    uint64_t reports_us = sa_reports_step(sa->reports, now_us);
    return MAX(now_us, MIN(MIN(renewals_us, sa_upkeep_due_us(&sa->upkeep)), reports_us));
}

static struct sa_queue *next_queue(struct sa *sa)
{
    return sa->writes.count > 0 && !sa->is_scanning ? &sa->writes
           : sa->arrivals.count > 0                 ? &sa->arrivals
                                                    : &sa->set_aside;
}

/* A port's writes keep their order, since a later one may undo an earlier one. */
static bool gives_way(const struct request *request, uint64_t now_us)
{
    struct mad_header header;
    mad_header_decode(request->bytes, &header);
    return now_us >= request->asked_us + SA_FRESH_MS * US_PER_MS && !is_write_method(header.method);
}

static void serve_next(struct sa *sa, uint64_t now_us)
{
    struct sa_queue *queue = next_queue(sa);
    struct request *request = dequeue(queue);
    if (queue == &sa->arrivals && gives_way(request, now_us)) {
        enqueue(sa, &sa->set_aside, request);
    } else {
        serve(sa, request, now_us);
    }
}

uint64_t sa_step(struct sa *sa)
{
    uint64_t now_us = runtime_now_us(sa->io.runtime);
    sa->ledger.now_us = now_us;
    size_t budget = ROWS_PER_STEP;
    look(sa);
    bool is_level = sa_ledger_follow(&sa->ledger, &budget);
    if (sa->role == SA_SILENT) {
        return is_level ? keep_waiting(sa, now_us) : now_us;
    }
    uint64_t due_us = !is_level               ? 0
                      : sa->role == SA_MASTER ? step_master(sa, now_us, &budget)
                                              : NEVER;
    sa->is_scanning = due_us == 0;
    for (unsigned n = 0; n < REQUESTS_PER_STEP && (next_queue(sa)->count > 0 || can_confirm(sa));
         n++) {
        if (next_queue(sa)->count > 0) {
            serve_next(sa, now_us);
        }
        if (can_confirm(sa)) {
            answer(sa, take_uncommitted(sa));
        }
        if (runtime_now_us(sa->io.runtime) - now_us >= STEP_US) {
            break;
        }
    }
    start_search(sa);
    if (sa->is_scanning) {
        return now_us;
    }
    sa_ledger_propose(&sa->ledger);
    return next_queue(sa)->count > 0 || can_confirm(sa) ? now_us : due_us;
}

struct sa_counters sa_counters(const struct sa *sa)
{
    struct sa_counters counters = sa->counters;
    counters.queued = sa->arrivals.count + sa->set_aside.count + sa->writes.count +
                      sa->searches.count + (sa->search != NULL) + sa->n_uncommitted;
    counters.refused_joins = sa->refusals.n_joins;
    return counters;
}

size_t sa_refused_groups(struct sa *sa, struct sa_refused_group groups[SA_MAX_REFUSED_GROUPS])
{
    return sa_refusals_sum(&sa->refusals, runtime_now_us(sa->io.runtime), groups);
}

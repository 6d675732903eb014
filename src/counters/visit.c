#include "counters/visit.h"

#include <stdlib.h>

#include "base/util.h"
#include "fabric/port_rules.h"

enum {
    MAX_SILENCES = 5,
    BLIND_RESTS = 2, /* Passes that leave out a switch whose sums tell nothing. */
    CLEAR_TIMEOUT_MS = 500,
    ADAPTER_TRIES = 4,
    ADAPTER_TIMEOUT_MS = 200,
};

#define PHYSICAL                                                                               \
    (MAD_COUNTER(SYMBOL_ERRORS) | MAD_COUNTER(LINK_RECOVERIES) | MAD_COUNTER(RECEIVE_ERRORS) | \
     MAD_COUNTER(INTEGRITY_ERRORS) | MAD_COUNTER(BUFFER_OVERRUNS))
/* A change in the sum of one of these has a switch's ports read at once. */
#define WATCHED (PHYSICAL | MAD_COUNTER(LINK_DOWNED) | MAD_COUNTER(TRANSMIT_DISCARDS))
#define TRAFFIC                                                                               \
    (MAD_COUNTER(TRANSMIT_DATA) | MAD_COUNTER(RECEIVE_DATA) | MAD_COUNTER(TRANSMIT_PACKETS) | \
     MAD_COUNTER(RECEIVE_PACKETS))

static void fill(void *owner, const struct request *request, uint8_t *bytes);
static void got_capabilities(void *owner, const struct request *request,
                             const struct answer *answer);
static void got_counters(void *owner, const struct request *request, const struct answer *answer);
static void got_clear(void *owner, const struct request *request, const struct answer *answer);

/* In the order in which a port is read. */
static const struct operation gets[] = {
    {UMAD_METHOD_GET, MAD_PM_COUNTERS, fill, got_counters},
    {UMAD_METHOD_GET, MAD_PM_EXTENDED, fill, got_counters},
    {UMAD_METHOD_GET, MAD_PM_EXTENDED_SPEEDS, fill, got_counters},
};

static void fill(void *owner, const struct request *request, uint8_t *bytes)
{
    const struct agent *agent = owner;
    uint8_t *data = bytes + MAD_PM_DATA_BYTE;
    data[MAD_PM_PORT_BYTE] = request->port;
    if (request->operation->method == UMAD_METHOD_SET) {
        mad_set_bits(data, MAD_PM_SELECT_BIT, 16, agent->sample.stuck);
        mad_set_bits(data, MAD_PM_SELECT2_BIT, 8, agent->sample.stuck >> 16);
    }
}

static void ask(struct agent *agent, const struct operation *operation, unsigned port)
{
    bool is_clear = operation->method == UMAD_METHOD_SET;
    agent->visits->counts.gets += !is_clear;
    agent->visits->counts.clears += is_clear;
    struct request request = {.operation = operation,
                              .owner = agent,
                              .path = &agent->path,
                              .port = (uint8_t)port,
                              .guid = agent->guid,
                              .mgmt_class = UMAD_CLASS_PERF_MGMT,
                              .lid = agent->lid};
    if (is_clear) {
        /* A second copy would wipe out what has been counted since the first. */
        request.tries = 1;
        request.timeout_ms = CLEAR_TIMEOUT_MS;
    } else if (!agent->is_switch && agent->visits->counts.silent_devices > 0) {
        /* Hosts that keep silent must neither fill nor shrink the window that switches need. */
        request.tries = ADAPTER_TRIES;
        request.timeout_ms = ADAPTER_TIMEOUT_MS;
    }
    queue_push(agent->visits->queue, &request);
}

/* The counters that we take from an attribute. Those with 64 bits come first. */
static uint32_t counters_from(const struct agent *agent, enum mad_pm_attribute attribute)
{
    uint32_t wide = mad_counters_in(MAD_PM_EXTENDED, agent->capabilities);
    return mad_counters_in(attribute, agent->capabilities) &
           (attribute == MAD_PM_COUNTERS ? ~wide : UINT32_MAX);
}

static const struct operation *get_of_errors(const struct agent *agent)
{
    return &gets[counters_from(agent, MAD_PM_COUNTERS) == 0];
}

static struct witness *witness_of(struct agent *agent, unsigned number)
{
    return agent != NULL && number >= agent->first && number <= agent->last
               ? &agent->witnesses[number - agent->first]
               : NULL;
}

static struct agent *find_agent(struct visits *visits, uint64_t guid, unsigned number)
{
    uint64_t id = fabric_port_key(guid, number);
    struct agent *agent;
    HASH_FIND(hh, visits->agents, &id, sizeof(id), agent);
    return agent;
}

static struct witness *find_witness(struct visits *visits, uint64_t guid, unsigned number)
{
    struct agent *agent = find_agent(visits, guid, 0);
    return witness_of(agent != NULL ? agent : find_agent(visits, guid, number), number);
}

static struct witness *far_witness(struct agent *agent, const struct witness *near)
{
    struct witness *far = find_witness(agent->visits, near->peer_guid, near->peer_port);
    return far != NULL && far->peer_guid == agent->guid ? far : NULL;
}

static void start(struct agent *agent);

static void end(struct agent *agent, bool was_answered)
{
    struct visits *visits = agent->visits;
    visits->counts.unanswered += !was_answered;
    visits->counts.silent_devices += !was_answered - (agent->silences > 0);
    agent->silences = was_answered ? 0 : agent->silences + 1;
    agent->errand = was_answered ? agent->next_errand : ERRAND_NONE;
    agent->next_errand = ERRAND_NONE;
    if (agent->errand != ERRAND_NONE) {
        start(agent);
    } else {
        visits->n_busy--;
        visits->n_busy_adapters -= !agent->is_switch;
    }
}

static const struct port_reading *last_reading(const struct agent *agent)
{
    return readings_port(agent->visits->io.readings, agent->guid, agent->sample.number);
}

/* Takes what the sums tell of the port, if they do. */
static bool infer_errors(struct agent *agent)
{
    struct sample *sample = &agent->sample;
    uint32_t counters = counters_from(agent, MAD_PM_COUNTERS), nonzero = 0;
    for (unsigned i = 0; i < ARRAY_SIZE(agent->new_sums); i++) {
        nonzero |= (uint32_t)(agent->new_sums[i] != 0) << i;
    }
    const struct port_reading *last = last_reading(agent);
    bool stands = agent->sums_stand && last != NULL &&
                  (witness_of(agent, sample->number)->baseline & counters) == counters;
    if (!agent->has_new_sums || counters & TRAFFIC || (!stands && nonzero & counters)) {
        return false;
    }
    if (stands) {
        memcpy(sample->counts, last->counts, sizeof(sample->counts));
    }
    sample->known = counters;
    return true;
}

/* The other form of that attribute has zeros where this one has the counts of the whole port. */
static bool needs_reed_solomon(const struct agent *agent)
{
    const struct fabric_port *port =
        fabric_port(agent->visits->io.state, agent->guid, agent->sample.number);
    const struct port_reading *last = last_reading(agent);
    const uint64_t *counts = agent->sample.counts;
    return port != NULL &&
           (port->info.extended_speed_active != 0 ||
            port->info.extended_speeds2 & MAD_XDR_ACTIVE) &&
           (agent->sample.has_traffic ||
            (last != NULL && (counts[MAD_SYMBOL_ERRORS] != last->counts[MAD_SYMBOL_ERRORS] ||
                              counts[MAD_RECEIVE_ERRORS] != last->counts[MAD_RECEIVE_ERRORS])));
}

static bool needs(struct agent *agent, const struct operation *get)
{
    if (counters_from(agent, get->attribute) == 0) {
        return false;
    }
    return get->attribute == MAD_PM_COUNTERS ? !infer_errors(agent)
           : get->attribute == MAD_PM_EXTENDED
               ? agent->sample.has_traffic || get == get_of_errors(agent)
               : needs_reed_solomon(agent);
}

/* A port whose link is down is read too, as long as we remember its cable. */
static bool begin_port(struct agent *agent, unsigned number)
{
    const struct fabric_port *port = fabric_port(agent->visits->io.state, agent->guid, number);
    struct witness *witness = witness_of(agent, number);
    if (port != NULL && port->peer_guid != 0 &&
        (port->peer_guid != witness->peer_guid || port->peer_port != witness->peer_port)) {
        witness->peer_guid = port->peer_guid;
        witness->peer_port = port->peer_port;
        witness->unmatched_drops = witness->burst_errors = 0;
    }
    agent->sample = (struct sample){.guid = agent->guid,
                                    .number = (uint8_t)number,
                                    .has_traffic = agent->errand == ERRAND_EVERYTHING};
    agent->attribute_at = 0;
    return witness->peer_guid != 0;
}

static void set_to_zero(struct agent *agent, uint32_t counters)
{
    struct port_reading *reading =
        table_obtain(&agent->visits->io.readings->ports,
                     fabric_port_key(agent->guid, agent->sample.number), sizeof(*reading));
    for (unsigned i = 0; i < MAD_COUNTERS; i++) {
        reading->counts[i] = counters >> i & 1 ? 0 : reading->counts[i];
    }
    reading->stuck &= ~(uint64_t)counters;
    reading->guid = agent->guid;
    reading->number = agent->sample.number;
}

static void take_sample(struct agent *agent)
{
    struct visits *visits = agent->visits;
    const struct runtime *runtime = visits->io.runtime;
    struct witness *witness = witness_of(agent, agent->sample.number);
    if (witness->baseline == 0 && agent->began_clean) {
        set_to_zero(agent, witness->baseline = WATCHED);
    }
    agent->sample.now_us = runtime_now_us(runtime);
    agent->sample.now_s = runtime->wall_s(runtime->ctx);
    visits->has_trouble |= evidence_take(visits->io.readings, visits->io.state, &agent->sample,
                                         witness, far_witness(agent, witness), &visits->news);
}

/* Sends the port's next request. Returns false once it needs none. */
static bool continue_port(struct agent *agent)
{
    static const struct operation clear = {UMAD_METHOD_SET, MAD_PM_COUNTERS, fill, got_clear};
    const struct poller_io *io = &agent->visits->io;
    while (agent->attribute_at < ARRAY_SIZE(gets)) {
        const struct operation *get = &gets[agent->attribute_at++];
        if (needs(agent, get)) {
            ask(agent, get, agent->sample.number);
            return true;
        }
    }
    if (agent->sample.known != 0) {
        take_sample(agent);
    }
    agent->sample.stuck &= counters_from(agent, MAD_PM_COUNTERS);
    if (agent->sample.stuck != 0 && io->may_clear(io->ctx)) {
        ask(agent, &clear, agent->sample.number);
        return true;
    }
    return false;
}

static void read_ports_from(struct agent *agent, unsigned number)
{
    for (; number <= agent->last; number++) {
        if (begin_port(agent, number) && continue_port(agent)) {
            return;
        }
    }
    agent->has_sums = agent->has_new_sums;
    agent->began_clean = false;
    memcpy(agent->sums, agent->new_sums, sizeof(agent->sums));
    end(agent, true);
}

/* NULL unless the answer has the counters of the port that was asked for. */
static const uint8_t *counters_in(const struct request *request, const struct answer *answer)
{
    return answer->outcome == ANSWER_OK && answer->size >= MAD_SIZE &&
                   answer->data[MAD_PM_DATA_BYTE + MAD_PM_PORT_BYTE] == request->port
               ? answer->data + MAD_PM_DATA_BYTE
               : NULL;
}

/* If the answer is lost, the next reading has fallen or is still full, and that adds nothing. */
static void got_check(void *owner, const struct request *request, const struct answer *answer)
{
    struct agent *agent = owner;
    const uint8_t *data = counters_in(request, answer);
    uint32_t cleared = 0;
    for (unsigned i = 0; data != NULL && i < MAD_COUNTERS; i++) {
        if (agent->sample.stuck >> i & 1 &&
            mad_counter_get(data, MAD_PM_COUNTERS, i) < mad_counter_max(MAD_PM_COUNTERS, i)) {
            cleared |= UINT32_C(1) << i;
        }
    }
    if (cleared != 0) {
        set_to_zero(agent, cleared);
        readings_put_port(&agent->visits->news, last_reading(agent));
    }
    read_ports_from(agent, request->port + 1);
}

/* A device may accept a clear and keep its counts, which would then seem new at every reading. */
static void got_clear(void *owner, const struct request *request, const struct answer *answer)
{
    static const struct operation check = {UMAD_METHOD_GET, MAD_PM_COUNTERS, fill, got_check};
    (void)answer;
    ask(owner, &check, request->port);
}

static void take_sums(struct agent *agent, enum mad_pm_attribute attribute, const uint8_t *data)
{
    uint32_t counters = counters_from(agent, attribute) & ~TRAFFIC, changed = 0, stuck = 0;
    for (unsigned i = 0; i < ARRAY_SIZE(agent->new_sums); i++) {
        agent->new_sums[i] = counters >> i & 1 ? mad_counter_get(data, attribute, i) : 0;
        changed |= (uint32_t)(agent->new_sums[i] != (agent->has_sums ? agent->sums[i] : 0)) << i;
        stuck |= (uint32_t)(agent->new_sums[i] == mad_counter_max(attribute, i)) << i;
    }
    agent->has_new_sums = true;
    agent->sums_stand = agent->has_sums && (changed | stuck) == 0;
    /* Reboots fill the sum of drops on any old switch, and the slow pass still finds those. */
    bool has_news = changed & WATCHED || stuck & PHYSICAL;
    agent->rests = stuck & PHYSICAL ? BLIND_RESTS : 0;
    agent->began_clean |= !agent->has_sums && !has_news;
    if (has_news || agent->errand == ERRAND_EVERYTHING) {
        read_ports_from(agent, agent->first);
    } else {
        end(agent, true);
    }
}

static uint32_t capabilities_for(const struct request *request)
{
    return request->port == MAD_PM_ALL_PORTS ? MAD_PM_CAN_SUM
           : request->operation->attribute == MAD_PM_EXTENDED
               ? MAD_PM_HAS_EXTENDED | MAD_PM_HAS_EXTENDED_DATA
           : request->operation->attribute == MAD_PM_EXTENDED_SPEEDS ? MAD_PM_HAS_REED_SOLOMON
                                                                     : 0;
}

/* A device may claim what it then refuses. */
static void take_refusal(struct agent *agent, const struct request *request, uint16_t status)
{
    bool is_sum = request->port == MAD_PM_ALL_PORTS;
    if (is_sum || (status & UMAD_STATUS_INVALID_FIELD_MASK) == UMAD_STATUS_ATTR_NOT_SUPPORTED) {
        agent->capabilities &= ~capabilities_for(request);
    }
}

static void got_counters(void *owner, const struct request *request, const struct answer *answer)
{
    struct agent *agent = owner;
    enum mad_pm_attribute attribute = request->operation->attribute;
    const uint8_t *data = counters_in(request, answer);
    if (answer->outcome == ANSWER_SILENT) {
        end(agent, false);
        return;
    }
    if (data == NULL) {
        take_refusal(agent, request, answer->status);
    }
    if (request->port == MAD_PM_ALL_PORTS) {
        if (data != NULL) {
            take_sums(agent, attribute, data);
        } else {
            read_ports_from(agent, agent->first);
        }
        return;
    }
    struct sample *sample = &agent->sample;
    uint32_t counters = data != NULL ? counters_from(agent, attribute) : 0;
    for (unsigned i = 0; i < MAD_COUNTERS; i++) {
        if (counters >> i & 1) {
            sample->counts[i] = mad_counter_get(data, attribute, i);
            sample->stuck |= (uint32_t)(sample->counts[i] == mad_counter_max(attribute, i)) << i;
        }
    }
    sample->known |= counters;
    if (!continue_port(agent)) {
        read_ports_from(agent, request->port + 1);
    }
}

static void got_capabilities(void *owner, const struct request *request,
                             const struct answer *answer)
{
    struct agent *agent = owner;
    struct mad_class_port_info info = {0};
    (void)request;
    if (answer->outcome == ANSWER_SILENT) {
        end(agent, false);
        return;
    }
    if (answer->outcome == ANSWER_OK && answer->size >= MAD_SIZE) {
        mad_class_port_info_decode(answer->data + MAD_PM_DATA_BYTE, &info);
    }
    agent->capabilities = info.capabilities | info.capabilities2 << 16;
    agent->knows_capabilities = true;
    start(agent);
}

static void start(struct agent *agent)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO, NULL,
                                         got_capabilities};
    agent->has_new_sums = agent->sums_stand = false;
    if (!agent->knows_capabilities) {
        ask(agent, &get, 0);
    } else if (agent->is_switch && agent->capabilities & MAD_PM_CAN_SUM) {
        ask(agent, get_of_errors(agent), MAD_PM_ALL_PORTS);
    } else {
        agent->rests = agent->is_switch ? BLIND_RESTS : 0;
        read_ports_from(agent, agent->first);
    }
}

static void forget(struct agent *agent)
{
    struct visits *visits = agent->visits;
    queue_cancel(visits->queue, &agent->path);
    visits->n_busy -= agent->errand != ERRAND_NONE;
    visits->n_busy_adapters -= agent->errand != ERRAND_NONE && !agent->is_switch;
    visits->counts.silent_devices -= agent->silences > 0;
    HASH_DEL(visits->agents, agent);
    free(agent);
}

static struct agent *visit(struct visits *visits, const struct fabric_port *end_port,
                           enum errand errand)
{
    const struct fabric_node *node = fabric_node_of(end_port);
    bool is_switch = fabric_is_switch(node);
    unsigned first = is_switch ? 1 : end_port->number;
    unsigned last = is_switch ? node->n_ports : end_port->number;
    struct agent *agent = find_agent(visits, node->guid, end_port->number);
    /* An answer does not say who gave it, so what came from another LID may be another's. */
    if (agent != NULL && (agent->lid != end_port->info.lid || agent->last != last)) {
        forget(agent);
        agent = NULL;
    }
    if (agent == NULL) {
        agent = xcalloc(1, sizeof(*agent) + (last + 1 - first) * sizeof(struct witness));
        agent->id = fabric_port_key(node->guid, end_port->number);
        agent->visits = visits;
        agent->guid = node->guid;
        agent->first = (uint8_t)first;
        agent->last = (uint8_t)last;
        agent->is_switch = is_switch;
        agent->lid = end_port->info.lid;
        HASH_ADD(hh, visits->agents, id, sizeof(agent->id), agent);
    }
    if (agent->errand != ERRAND_NONE) {
        agent->next_errand = MAX(agent->next_errand, errand);
    } else if (errand == ERRAND_ERRORS && agent->rests > 0 && !visits->is_hurried) {
        agent->rests--;
    } else if (errand == ERRAND_EVERYTHING || agent->silences < MAX_SILENCES) {
        agent->errand = errand;
        visits->n_busy++;
        visits->n_busy_adapters += !is_switch;
        start(agent);
    }
    return agent;
}

static bool can_be_asked(const struct fabric_port *port)
{
    return port != NULL && fabric_is_end_port(port) && port->info.lid != 0 &&
           port->info.lid <= MAD_LID_UNICAST_MAX &&
           (port->number == 0 || (port->peer_guid != 0 && port->info.state == MAD_PORT_ACTIVE));
}

void visit_node(struct visits *visits, const struct fabric_node *node, enum errand errand)
{
    for (unsigned i = 1; !fabric_is_switch(node) && i <= node->n_ports; i++) {
        if (can_be_asked(&node->ports[i])) {
            visit(visits, &node->ports[i], errand);
        }
    }
    struct agent *agent = fabric_is_switch(node) && can_be_asked(node->ports)
                              ? visit(visits, node->ports, errand)
                              : NULL;
    /* Only the adapter can tell a drop from a reboot, and it may be gone again by the slow pass. */
    for (unsigned i = 1; agent != NULL && i <= node->n_ports; i++) {
        const struct fabric_port *peer = witness_of(agent, i)->unmatched_drops > 0
                                             ? fabric_peer(visits->io.state, &node->ports[i])
                                             : NULL;
        if (can_be_asked(peer)) {
            visit(visits, peer, ERRAND_ERRORS);
        }
    }
}

static void note_node(void *ctx, uint64_t guid, const void *old_row, const void *new_row)
{
    struct visits *visits = ctx;
    const struct fabric_node *old = old_row, *new = new_row;
    for (unsigned i = 1; old != NULL && i <= old->n_ports; i++) {
        bool is_same =
            new != NULL &&i <= new->n_ports &&new->ports[i].info.state == old->ports[i].info.state;
        struct witness *witness = is_same ? NULL : find_witness(visits, guid, i);
        if (witness == NULL) {
            continue;
        }
        struct fabric_cable cable = fabric_cable(guid, i, witness->peer_guid, witness->peer_port);
        const struct runtime *runtime = visits->io.runtime;
        if (evidence_excuse(visits->io.readings, cable, witness, runtime->wall_s(runtime->ctx))) {
            const struct trouble *trouble =
                table_get(visits->io.readings->troubles, fabric_cable_key(cable));
            if (trouble != NULL) {
                readings_put_trouble(&visits->news, trouble);
            }
        }
    }
}

static void note_rule(void *ctx, uint64_t key, const void *old_row, const void *new_row)
{
    struct visits *visits = ctx;
    const struct fabric_port_rule *old = old_row, *new = new_row;
    (void)key;
    if (new != NULL &&new->state == FABRIC_RULE_DISABLED &&
        (old == NULL || old->state != FABRIC_RULE_DISABLED)) {
        struct witness *witness = find_witness(visits, new->node_guid, new->number);
        if (witness != NULL) {
            witness->ordered_drops++;
        }
    }
}

void visits_note_links(struct visits *visits)
{
    if (visits->rules != visits->io.state->port_rules) {
        table_diff(visits->rules, visits->io.state->port_rules, note_rule, visits);
        table_free(visits->rules);
        visits->rules = table_share(visits->io.state->port_rules);
    }
    if (visits->nodes != visits->io.state->nodes) {
        table_diff(visits->nodes, visits->io.state->nodes, note_node, visits);
        table_free(visits->nodes);
        visits->nodes = table_share(visits->io.state->nodes);
    }
}

void visits_forget(struct visits *visits, bool all)
{
    const struct fabric *state = visits->io.state;
    struct agent *agent, *next;
    HASH_ITER (hh, visits->agents, agent, next) {
        bool is_away = fabric_node(state, agent->guid) == NULL;
        if (all || (is_away && table_get(state->lost_nodes, agent->guid) == NULL)) {
            forget(agent);
        } else if (is_away && agent->errand == ERRAND_NONE) {
            visits->counts.silent_devices -= agent->silences > 0;
            agent->silences = 0;
        }
    }
}

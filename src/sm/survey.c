#include "sm/survey.h"

#include "sm/checkpoint.h"
#include "sm/edge.h"
#include "sm/floating.h"
#include "sm/mute.h"
#include "sm/obstacles.h"

enum {
    MAX_WALKS = 32,
    MAX_FAILURES = 3, /* Ways to a switch that are tried before it counts as gone. */
    DEVICES_PER_STEP = 256,
    STEP_US = 2000,
};

static void want(enum progress *progress)
{
    *progress = *progress == UNWANTED ? WANTED : *progress;
}

void survey_want_check(struct device *device)
{
    want(&device->visit.check);
}

void survey_want_edge(struct device *device, unsigned port, bool deep)
{
    struct visit *visit = &device->visit;
    if (deep && !bits_get(visit->deep, port)) {
        bits_set(visit->deep, port);
        if (bits_get(visit->done, port)) {
            edge_forget(device, port);
        }
    }
    bits_set(visit->wanted, port);
    want(&visit->check);
}

static void want_read(struct device *device)
{
    device->visit.read = true;
    want(&device->visit.check);
    want(&device->visit.identify);
}

void survey_want_node(struct master *master, uint64_t guid, bool deep)
{
    const struct fabric_node *node = fabric_node(&master->round.draft, guid);
    if (node != NULL && fabric_is_switch(node)) {
        struct device *device = device_obtain(master, guid);
        want_read(device);
        if (deep) {
            memset(device->visit.deep, 0xFF, sizeof(device->visit.deep));
        }
        if (!mute_is_known(&master->round, guid)) {
            return;
        }
    }
    /* An adapter is read from the far ends of its links. A mute switch is tried from all at once.
     */
    for (unsigned i = 1; node != NULL && i <= node->n_ports; i++) {
        const struct fabric_port *peer = fabric_peer(&master->round.draft, &node->ports[i]);
        bool by_switch = peer != NULL && fabric_is_switch(fabric_node_of(peer));
        if (by_switch || (peer != NULL && peer->node_guid == master->root->guid)) {
            survey_want_edge(by_switch ? device_obtain(master, peer->node_guid) : master->root,
                             by_switch ? peer->number : master->own.local_port, true);
        }
    }
}

void survey_lose(struct device *device)
{
    struct master *master = device->master;
    struct device *parent = device->visit.parent;
    device->visit.lost = true;
    queue_cancel(master->queue, &device->path);
    edge_abandon(&master->round, device);
    master->round.survey.again = true;
    if (parent == NULL) {
        master->verdict = VERDICT_LINK_DOWN;
        return;
    }
    /* The fault may lie anywhere on the way here, and its trap may be lost with it. */
    if (!master->round.check_all) {
        master->round.check_all = true;
        master->round.survey.next = 0;
    }
    if (bits_get(parent->visit.done, device->visit.parent_port)) {
        edge_forget(parent, device->visit.parent_port);
    }
    survey_want_edge(parent, device->visit.parent_port, true);
    survey_examine(parent);
}

static void checked(void *owner, const struct request *request, const struct answer *answer)
{
    struct device *device = owner;
    struct round *round = &device->master->round;
    if (answer->outcome != ANSWER_OK) {
        survey_lose(device);
        return;
    }
    struct mad_switch_info info;
    mad_switch_info_decode(answer->data, &info);
    const struct fabric_node *node = device_node(device);
    bool top_lost = info.linear_top != node->switch_info.linear_top &&
                    info.linear_top != switch_wanted_top(&round->draft, node);
    bool changed = info.port_state_change;
    info.port_state_change = 0;
    if (!bytes_equal(&info, &node->switch_info, sizeof(info))) {
        switch_info_record(answer->data, table_edit(&round->draft.nodes, request->guid));
    }
    device->visit.check = DONE;
    device->visit.rebooted |= top_lost;
    if (changed || top_lost) {
        want_read(device);
    }
    if (changed && !device->master->scouting && checkpoint_note_change(device)) {
        want(&device->visit.mark);
        want(&device->visit.clear);
    }
    survey_examine(device);
}

static void identified(void *owner, const struct request *request, const struct answer *answer)
{
    struct device *device = owner;
    struct mad_node_info info = {0};
    if (answer->outcome == ANSWER_OK) {
        mad_node_info_decode(answer->data, &info);
    }
    if (info.node_guid != request->guid) {
        /* The SwitchInfo was another switch's too. */
        device->visit.check = WANTED;
        survey_lose(device);
        return;
    }
    device->visit.identify = DONE;
    survey_examine(device);
}

static void fill_clear(void *owner, const struct request *request, uint8_t *data)
{
    (void)request;
    struct mad_switch_info info = switch_info_echo(device_node(owner));
    info.port_state_change = 1;
    mad_switch_info_encode(&info, data);
}

static void cleared(void *owner, const struct request *request, const struct answer *answer)
{
    struct device *device = owner;
    if (answer->outcome != ANSWER_OK || answer->repeated) {
        /* A copy that arrives after the ports were read could erase a later change. */
        round_leave(&device->master->round, request->guid);
    }
    device->visit.clear = DONE;
    survey_examine(device);
}

static const struct operation check_switch = {UMAD_METHOD_GET, UMAD_SM_ATTR_SWITCH_INFO, NULL,
                                              checked};
static const struct operation identify_switch = {UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, NULL,
                                                 identified};
static const struct operation clear_change = {UMAD_METHOD_SET, UMAD_SM_ATTR_SWITCH_INFO, fill_clear,
                                              cleared};

/* Takes one of a switch's steps if it is wanted. Returns whether the next may follow. */
static bool pass(struct device *device, enum progress *progress, const struct operation *operation)
{
    if (*progress == WANTED) {
        *progress = ASKED;
        device_request(device, operation, 0, &device_node(device)->ports[0], 0);
    }
    return *progress != ASKED;
}

/* PortStateChange is the only trace of a change, so a successor must be told before it is cleared.
 * A switch that is not in the replica will be read in any case. */
static bool is_marked(struct device *device)
{
    struct round *round = &device->master->round;
    if (device->visit.mark == WANTED) {
        const struct fabric_work *work = table_get(round->base.work, device->guid);
        if (round->full || fabric_node(&round->base, device->guid) == NULL ||
            (work != NULL && work->needs_reading)) {
            device->visit.mark = DONE;
        } else {
            round->survey.wants_marks = true;
        }
    }
    return device->visit.mark == UNWANTED || device->visit.mark == DONE;
}

static void reach(struct device *device, struct device *parent, unsigned port)
{
    struct round *round = &device->master->round;
    struct visit *visit = &device->visit;
    visit->walk = round->survey.walk;
    visit->parent = parent;
    visit->parent_port = (uint8_t)port;
    if (parent != NULL) {
        device->path.hops = parent->path.hops + 1;
        memcpy(device->path.exits, parent->path.exits, sizeof(device->path.exits));
        device->path.exits[device->path.hops] = (uint8_t)port;
    }
    if (round->full || fabric_node(&round->base, device->guid) == NULL) {
        survey_want_node(device->master, device->guid, round->full);
    }
    if (parent != NULL && bits_get(parent->visit.done, port) &&
        bits_get(parent->visit.deep, port)) {
        visit->identify = DONE; /* It has just named itself through that very port. */
    }
    ARRAY_APPEND(round->reached, round->n_reached, round->reached_capacity, device);
}

static void follow(struct device *device, const struct fabric_port *port)
{
    struct master *master = device->master;
    struct round *round = &master->round;
    struct device *next = device_find(master, port->peer_guid);
    if (device_is_reached(next) || bits_get(device->visit.blocked, port->number)) {
        return;
    }
    const struct fabric_port *peer = fabric_peer(&round->draft, port);
    /* The last hop of a directed route is kept for the adapters behind a switch. */
    if (peer == NULL || !fabric_is_switch(fabric_node_of(peer)) ||
        device->path.hops + 1 >= MAD_SMP_MAX_HOPS) {
        return;
    }
    if (mute_is_known(round, port->peer_guid) && !bits_get(device->visit.deep, port->number)) {
        return; /* It has not answered through this port. */
    }
    next = device_obtain(master, port->peer_guid);
    if (next->visit.failures >= MAX_FAILURES) {
        round_leave(round, device->guid);
        return;
    }
    if (peer->peer_guid != device->guid || peer->peer_port != port->number) {
        if (bits_get(next->visit.done, peer->number)) {
            return;
        }
        /* If two switches have one GUID, the one that is known keeps it. */
        if (fabric_node(&round->base, next->guid) != NULL && !round->survey.lenient) {
            round->survey.one_sided = true;
            return;
        }
    }
    reach(next, device, port->number);
}

static void examine_edge(struct device *device, unsigned number)
{
    struct visit *visit = &device->visit;
    if (!(visit->read || bits_get(visit->wanted, number)) || bits_get(visit->done, number)) {
        const struct fabric_port *port = &device_node(device)->ports[number];
        if (port->peer_guid != 0) {
            follow(device, port);
        }
    } else if (!bits_get(visit->asked, number)) {
        edge_read(device, number);
    }
}

void survey_examine(struct device *device)
{
    struct master *master = device->master;
    struct visit *visit = &device->visit;
    const struct fabric_node *node = device_node(device);
    if (!device_is_reached(device) || visit->lost) {
        return;
    }
    if (!fabric_is_switch(node)) {
        examine_edge(device, master->own.local_port);
        return;
    }
    floating_write(device);
    if (master->round.check_all) {
        want(&visit->check);
    }
    if (!pass(device, &visit->check, &check_switch) ||
        !pass(device, &visit->identify, &identify_switch) || !is_marked(device) ||
        !pass(device, &visit->clear, &clear_change)) {
        return;
    }
    /* Port 0 comes first, because its capabilities say how to read the others. */
    examine_edge(device, 0);
    if (bits_get(visit->asked, 0) == bits_get(visit->done, 0)) {
        for (unsigned i = 1, n_ports = node->n_ports; i <= n_ports; i++) {
            examine_edge(device, i);
        }
    }
}

static void ask_again(enum progress *progress)
{
    *progress = *progress == ASKED ? WANTED : *progress;
}

/* Forgets the requests that went down with a path, and blames its device if the way was sound. */
static void revive(struct device *device)
{
    struct visit *visit = &device->visit;
    const struct device *parent = visit->parent;
    if (!parent->visit.lost &&
        device_node(parent)->ports[visit->parent_port].peer_guid == device->guid &&
        ++visit->failures == MAX_FAILURES) {
        /* One that was in the fabric gets an alarm of its own. */
        if (fabric_node(&device->master->round.before, device->guid) == NULL) {
            round_alarm(device->master, ALARM_SILENT, parent->guid,
                        "switch " GUID_FMT " does not answer", device->guid);
        }
        device->master->round.n_locked++;
    }
    ask_again(&visit->check);
    ask_again(&visit->identify);
    ask_again(&visit->clear);
    for (size_t i = 0; i < sizeof(visit->asked); i++) {
        visit->asked[i] &= visit->done[i];
    }
}

static void begin_walk(struct master *master)
{
    struct round *round = &master->round;
    /* Children first, while their parents still show whether they were lost too. */
    for (size_t i = round->n_reached; i-- > 0;) {
        if (round->reached[i]->visit.lost) {
            revive(round->reached[i]);
            round->reached[i]->visit.lost = false;
        }
    }
    fabric_close(&master->walked);
    round->n_reached = 0;
    round->survey.next = 0;
    round->survey.walk++;
    round->survey.again = round->survey.lenient = round->survey.one_sided = false;
    reach(master->root, NULL, 0);
}

/* Keeps a walk that has met nothing unexpected. The devices keep their paths anyway. */
static void keep_walk(struct master *master)
{
    const struct round *round = &master->round;
    if (master->walked.nodes != NULL || round->survey.walk != 1 || round->survey.lenient ||
        round->n_locked > 0 || !table_equal(round->before.nodes, round->draft.nodes)) {
        return;
    }
    for (size_t i = 0; i < round->n_reached; i++) {
        struct device *device = round->reached[i];
        device->step = (struct step){device->visit.parent,
                                     i + 1 < round->n_reached ? round->reached[i + 1] : NULL,
                                     device->visit.parent_port};
    }
    master->walked.nodes = table_share(round->before.nodes);
    master->walked.alarms = table_share(round->before.alarms);
}

/* With nothing in doubt but our own port, a walk would only follow every link again. */
static bool repeat_walk(struct master *master)
{
    struct round *round = &master->round;
    if (master->walked.nodes == NULL || round->full || round->check_all || master->taking_over ||
        !table_equal(master->walked.nodes, round->draft.nodes) ||
        !table_equal(master->walked.alarms, round->before.alarms)) {
        return false;
    }
    for (const struct device *device = master->devices; device != NULL; device = device->hh.next) {
        if (device != master->root && device->visit.check != UNWANTED) {
            return false;
        }
    }
    round->survey.walk++;
    for (struct device *device = master->root; device != NULL; device = device->step.next) {
        device->visit.walk = round->survey.walk;
        device->visit.parent = device->step.parent;
        device->visit.parent_port = device->step.parent_port;
        ARRAY_APPEND(round->reached, round->n_reached, round->reached_capacity, device);
    }
    round->survey.next = round->n_reached;
    survey_examine(master->root);
    return true;
}

void survey_begin(struct master *master)
{
    edge_add_own_node(master);
    /* Our own port shows whether we still have a link, and whether another manager is at work. */
    bool on_switch = master->own.type == MAD_NODE_SWITCH;
    survey_want_edge(master->root, on_switch ? 0 : master->own.local_port, master->round.full);
    if (!repeat_walk(master)) {
        begin_walk(master);
    }
}

/* Commits the marks that switches wait for, many in one change. Returns whether any is pending. */
static bool step_marks(struct master *master)
{
    const struct replica *replica = master->io->replica;
    struct round *round = &master->round;
    struct survey *survey = &round->survey;
    if (survey->marks_ticket != 0) {
        if (!replica->committed(replica->ctx, survey->marks_ticket)) {
            return true;
        }
        survey->marks_ticket = 0;
        table_free(round->base.work);
        round->base.work = table_share(replica->state->work);
        for (size_t i = 0; i < round->n_reached; i++) {
            if (round->reached[i]->visit.mark == WANTED) {
                survey_examine(round->reached[i]);
            }
        }
    }
    if (!survey->wants_marks) {
        return false;
    }
    struct fabric marked = {0};
    fabric_assign(&marked, &round->base);
    for (size_t i = 0; i < round->n_reached; i++) {
        if (round->reached[i]->visit.mark == WANTED) {
            fabric_edit_work(&marked, round->reached[i]->guid)->needs_reading = true;
            fabric_edit_work(&round->draft, round->reached[i]->guid)->needs_reading = true;
        }
    }
    survey->wants_marks = false;
    survey->marks_ticket = replica->propose(replica->ctx, &round->base, &marked);
    fabric_close(&marked);
    return true;
}

enum survey_state survey_step(struct master *master)
{
    struct round *round = &master->round;
    struct survey *survey = &round->survey;
    uint64_t end_us = runtime_now_us(master->io->runtime) + STEP_US;
    for (size_t n = 1; n <= DEVICES_PER_STEP && survey->next < round->n_reached; n++) {
        survey_examine(round->reached[survey->next++]);
        if (n % 8 == 0 && runtime_now_us(master->io->runtime) >= end_us) {
            break;
        }
    }
    bool recalling = checkpoint_step(master);
    bool marking = step_marks(master);
    if (recalling || survey->next < round->n_reached) {
        return SURVEY_BUSY;
    }
    if (marking || queue_length(master->queue) > 0) {
        return SURVEY_WAITING;
    }
    if (survey->again) {
        if (survey->walk == MAX_WALKS) {
            return SURVEY_FAILED;
        }
        begin_walk(master);
    } else if (survey->one_sided) {
        survey->one_sided = false;
        survey->lenient = true;
        survey->next = 0;
    } else if (!edge_settle_deferred(master)) {
        keep_walk(master);
        return obstacles_step(master) ? SURVEY_DONE : SURVEY_BUSY;
    }
    return SURVEY_BUSY;
}

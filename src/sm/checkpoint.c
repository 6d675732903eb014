#include "sm/checkpoint.h"

#include <stdlib.h>
#include <utlist.h>

#include "fabric/blob.h"

enum {
    /* A survey that is over by then costs the log nothing, unless it follows one that was cut off.
     */
    FIRST_SAVE_MS = 3000,
    SAVE_MS = 200,
    ANSWERS_PER_STEP = 2048,
};

/* The answers about one edge, in order. A reading has one request under way at a time. */
struct transcript {
    struct request request;
    struct operation relay; /* Stands in for the request's own while it is on the wire. */
    struct buffer answers;
    bool is_spoilt;
    const struct fabric_chunk *saved; /* A predecessor's, or NULL. */
    struct transcript *prev, *next;   /* While its answer waits. */
};

struct checkpoint {
    struct table *inherited; /* Each is used once, since a second reading means a doubt. */
    struct table *kept;      /* The base's rows, and those that have yet to be proposed. */
    struct table *first;     /* Keeps the inherited rows alive. */
    struct transcript *waiting;
    uint64_t save_us, ticket;
};

static uint64_t now_us(const struct master *master)
{
    return runtime_now_us(master->io->runtime);
}

/* The base takes the rows at once: the round's next change follows this one in the log. */
static void save(struct master *master, const struct table *rows)
{
    const struct replica *replica = master->io->replica;
    struct round *round = &master->round;
    struct fabric next = {0};
    fabric_assign(&next, &round->base);
    table_free(next.survey_answers);
    next.survey_answers = table_share(rows);
    round->checkpoint->ticket = replica->propose(replica->ctx, &round->base, &next);
    fabric_assign(&round->base, &next);
    fabric_close(&next);
}

void checkpoint_begin(struct master *master)
{
    struct round *round = &master->round;
    struct table *found = round->base.survey_answers;
    bool resumes = master->resumes_survey;
    master->resumes_survey = false;
    table_clear(&round->draft.survey_answers);
    if (master->scouting || master->degraded || fabric_format(&round->base) < 2 ||
        (!master->taking_over && found == NULL)) {
        return;
    }
    struct checkpoint *checkpoint = round->checkpoint = xcalloc(1, sizeof(*checkpoint));
    checkpoint->save_us = now_us(master) + (resumes ? SAVE_MS : FIRST_SAVE_MS) * US_PER_MS;
    if (resumes) {
        checkpoint->inherited = table_share(found);
        checkpoint->kept = table_share(found);
        checkpoint->first = table_share(found);
    } else if (found != NULL) {
        save(master, NULL);
        master->ticket = checkpoint->ticket;
    }
}

void checkpoint_close(struct master *master)
{
    struct checkpoint *checkpoint = master->round.checkpoint;
    if (checkpoint != NULL) {
        master->ticket = MAX(master->ticket, checkpoint->ticket);
        table_free(checkpoint->inherited);
        table_free(checkpoint->kept);
        table_free(checkpoint->first);
        free(checkpoint);
    }
}

bool checkpoint_note_change(struct device *device)
{
    struct round *round = &device->master->round;
    bool has_answers = false;
    for (unsigned i = 0; round->checkpoint != NULL && i <= device_node(device)->n_ports; i++) {
        uint64_t key = fabric_port_key(device->guid, i);
        has_answers |= table_get(round->checkpoint->kept, key) != NULL;
        table_remove(&round->checkpoint->inherited, key);
    }
    if (has_answers) {
        round_leave(round, device->guid);
    }
    return !has_answers;
}

static void put_question(struct buffer *out, const struct request *request)
{
    buffer_put_number(out, request->operation->attribute);
    buffer_put_number(out, request->exit);
    buffer_put_number(out, request->modifier);
}

/* Records the answer, and gives it to the reading, which may be gone afterwards. */
static void deliver(struct transcript *transcript, const struct answer *answer)
{
    struct request request = transcript->request;
    size_t size = answer->outcome == ANSWER_OK ? MAD_SMP_DATA_SIZE : 0;
    while (size > 0 && answer->data[size - 1] == 0) {
        size--;
    }
    transcript->is_spoilt |= answer->outcome != ANSWER_OK;
    put_question(&transcript->answers, &request);
    buffer_put_number(&transcript->answers, answer->m_key);
    buffer_put_number(&transcript->answers, size);
    buffer_put(&transcript->answers, answer->data, size);
    request.operation->done(request.owner, &request, answer);
}

static void relay(void *owner, const struct request *request, const struct answer *answer)
{
    (void)request;
    deliver(((struct reading *)owner)->transcript, answer);
}

/* Reads the saved answer that comes next. Returns false if it is to another question, or none. */
static bool recall(const struct transcript *transcript, uint64_t *m_key,
                   uint8_t data[MAD_SMP_DATA_SIZE])
{
    const struct request *request = &transcript->request;
    if (transcript->saved == NULL) {
        return false;
    }
    struct reader in = {transcript->saved->bytes,
                        row_size(transcript->saved) - sizeof(*transcript->saved), false};
    reader_take(&in, transcript->answers.size);
    bool fits = reader_number(&in) == request->operation->attribute &&
                reader_number(&in) == request->exit && reader_number(&in) == request->modifier;
    *m_key = reader_number(&in);
    size_t size = reader_number(&in);
    const uint8_t *bytes = reader_take(&in, size);
    if (!fits || in.failed || size > MAD_SMP_DATA_SIZE) {
        return false;
    }
    memset(data, 0, MAD_SMP_DATA_SIZE);
    memcpy(data, bytes, size);
    return true;
}

void checkpoint_ask(struct reading *reading, const struct request *request)
{
    struct master *master = reading->device->master;
    struct checkpoint *checkpoint = master->round.checkpoint;
    /* Our own adapter is another than the predecessor's, and managers change without a trace. */
    if (checkpoint == NULL || !fabric_is_switch(device_node(reading->device)) ||
        request->operation->attribute == UMAD_SM_ATTR_SM_INFO) {
        queue_push(master->queue, request);
        return;
    }
    if (reading->transcript == NULL) {
        uint64_t key = fabric_port_key(reading->device->guid, reading->edge);
        reading->transcript = xcalloc(1, sizeof(*reading->transcript));
        reading->transcript->saved = table_get(checkpoint->inherited, key);
        table_remove(&checkpoint->inherited, key);
    }
    struct transcript *transcript = reading->transcript;
    uint8_t data[MAD_SMP_DATA_SIZE];
    uint64_t m_key;
    transcript->request = *request;
    if (recall(transcript, &m_key, data)) {
        DL_APPEND(checkpoint->waiting, transcript);
        return;
    }
    struct request relayed = *request;
    transcript->saved = NULL;
    transcript->relay = *request->operation;
    transcript->relay.done = relay;
    relayed.operation = &transcript->relay;
    queue_push(master->queue, &relayed);
}

void checkpoint_keep(struct reading *reading)
{
    struct round *round = &reading->device->master->round;
    const struct transcript *transcript = reading->transcript;
    /* A switch that is left to be read may have lost its PortStateChange to a late Set. */
    if (transcript == NULL || transcript->saved != NULL || transcript->is_spoilt ||
        table_get(round->left.work, reading->device->guid) != NULL) {
        return;
    }
    struct fabric_chunk *row = row_new(sizeof(*row) + transcript->answers.size);
    row->id = fabric_port_key(reading->device->guid, reading->edge);
    memcpy(row->bytes, transcript->answers.bytes, transcript->answers.size);
    table_put(&round->checkpoint->kept, row->id, row);
}

void checkpoint_forget(struct reading *reading)
{
    struct transcript *transcript = reading->transcript;
    if (transcript == NULL) {
        return;
    }
    if (transcript->prev != NULL) {
        DL_DELETE(reading->device->master->round.checkpoint->waiting, transcript);
    }
    buffer_close(&transcript->answers);
    free(transcript);
}

bool checkpoint_step(struct master *master)
{
    const struct replica *replica = master->io->replica;
    struct checkpoint *checkpoint = master->round.checkpoint;
    if (checkpoint == NULL) {
        return false;
    }
    for (size_t n = 0; n < ANSWERS_PER_STEP && checkpoint->waiting != NULL; n++) {
        struct transcript *transcript = checkpoint->waiting;
        uint8_t data[MAD_SMP_DATA_SIZE] = {0};
        struct answer answer = {.outcome = ANSWER_OK, .data = data, .size = sizeof(data)};
        DL_DELETE(checkpoint->waiting, transcript);
        transcript->prev = NULL;
        recall(transcript, &answer.m_key, data);
        deliver(transcript, &answer);
    }
    /* A degraded master may be writing while we read. */
    if (now_us(master) >= checkpoint->save_us && !master->after_degraded &&
        checkpoint->kept != master->round.base.survey_answers &&
        (checkpoint->ticket == 0 || replica->committed(replica->ctx, checkpoint->ticket))) {
        checkpoint->save_us = now_us(master) + SAVE_MS * US_PER_MS;
        save(master, checkpoint->kept);
    }
    return checkpoint->waiting != NULL;
}

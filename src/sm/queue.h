/*
 * Sends directed-route SMPs until they are answered or their tries run out.
 *
 * VL15 has no flow control, so the queue keeps a window: it starts at OpenSM's four, grows while
 * answers come and halves on a loss. Requests wait in paths, one for each switch that they end at
 * or leave last, and each path has a small limit of its own. Deadlines are ours, not the kernel's.
 * Every try has its own TID, and an answer to any of them counts.
 */
#ifndef QSM_SM_QUEUE_H
#define QSM_SM_QUEUE_H

#include "base/runtime.h"
#include "mad/smp.h"

enum { QUEUE_SLOTS = 128 };

struct request;

/* The way to one switch, or to our own port, and the requests that wait to take it. */
struct smp_path {
    uint8_t hops;
    uint8_t exits[MAD_SMP_MAX_HOPS + 1]; /* Exit ports, from index 1. */
    /* The queue's own. */
    struct request *waiting;
    unsigned in_flight;
    uint64_t slow_rtt_us;         /* The longest of its last few round trips. */
    struct smp_path *prev, *next; /* Among the paths that could send, if 'prev' is not NULL. */
};

struct answer {
    enum { ANSWER_OK, ANSWER_REFUSED, ANSWER_SILENT } outcome;
    uint16_t status;     /* If refused. */
    const uint8_t *data; /* If OK. */
    uint64_t m_key;      /* Of the try that was answered. */
    bool repeated;       /* It was sent more than once, and a copy may still be on its way. */
};

/* A kind of request. 'owner' is the request's. */
struct operation {
    uint8_t method;
    uint16_t attribute;
    /* Writes a Set's attribute over zeros, just before its first try. */
    void (*fill)(void *owner, const struct request *request, uint8_t *data);
    void (*done)(void *owner, const struct request *request, const struct answer *answer);
};

struct request {
    const struct operation *operation;
    void *owner;
    struct smp_path *path;
    uint8_t exit;  /* One more hop, out of the path's switch; or 0. */
    uint8_t port;  /* With 'guid', the port that it concerns. */
    uint64_t guid; /* Of the node. */
    uint32_t modifier;
    uint64_t m_key; /* The one to try first, or zero if nothing is known. */
    struct request *prev, *next;
};

struct queue_hooks {
    void *ctx;
    /* Asked before every try of a Set. While it says no, nothing more is sent. */
    bool (*may_set)(void *ctx, const struct request *request);
    /* The 'n'th M_Key that is worth trying, going round; 0 is the likeliest. Zero if none is. */
    uint64_t (*m_key)(void *ctx, size_t n);
    void (*send)(void *ctx, const struct request *request, const struct mad_packet *packet);
};

struct queue_counters {
    uint64_t gets, sets, retries, unanswered; /* Every try counts. SMInfo does not. */
};

struct queue;

struct queue *queue_new(const struct runtime *runtime, const struct queue_hooks *hooks);
void queue_free(struct queue *queue);

/* Copies 'request'. Its 'done' is called once, from queue_receive() or queue_step(). */
void queue_push(struct queue *queue, const struct request *request);

/* Forgets the path's requests, without calling 'done'. Do this before freeing a path. */
void queue_cancel(struct queue *queue, struct smp_path *path);

/* Requests that wait or are in flight. */
size_t queue_length(const struct queue *queue);

/* Takes a GetResp. Late and repeated ones are normal, and ignored. */
void queue_receive(struct queue *queue, const struct mad_smp *reply);
/* Takes the TID of a request that the kernel returned unanswered. */
void queue_returned(struct queue *queue, uint64_t tid);

/* Sends what the window allows. Returns the next deadline, or NEVER. */
uint64_t queue_step(struct queue *queue);

struct queue_counters queue_counters(const struct queue *queue);
unsigned queue_window(const struct queue *queue);

#endif

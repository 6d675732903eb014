/*
 * Sends requests of any management class until they are answered or their tries run out.
 *
 * VL15 has no flow control, so the queue keeps a window: it starts at OpenSM's four, grows while
 * answers come and halves on a loss. Requests wait in paths, one for each switch that they end at
 * or leave last, and each path has a small limit of its own. Deadlines are ours, not the kernel's.
 * Every try has its own TID, and an answer to any of them counts. A Set is not repeated while its
 * device may still be working on it.
 *
 * A request is a directed-route SMP unless it names a class and a LID.
 */
#ifndef QSM_SM_QUEUE_H
#define QSM_SM_QUEUE_H

#include "base/runtime.h"
#include "mad/smp.h"

enum { QUEUE_SLOTS = 128, QUEUE_MAX_WINDOW = 64 };

struct request;

/* The way to one switch, to our own port or to a LID, and the requests that wait to take it. */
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
    const uint8_t *data; /* If OK: an SMP's attribute, or the whole MAD of any other class. */
    size_t size;    /* Of 'data'. With RMPP it has any length from that of the common header. */
    uint64_t m_key; /* Of the try that was answered. */
    bool repeated;  /* It was sent more than once, and a copy may still be on its way. */
};

/* A kind of request. 'owner' is the request's. */
struct operation {
    uint8_t method;
    uint16_t attribute;
    /* Writes an SMP's attribute over zeros, just before its first try. For any other class it gets
     * the whole MAD, of which only the common header is written. */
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
    uint64_t m_key;         /* The one to try first, or zero if nothing is known. */
    uint64_t key_owner;     /* The port whose own M_Keys may be tried too, or zero. */
    uint8_t mgmt_class, sl; /* Zero for a directed route. */
    uint16_t lid;
    /* If not zero, its own number of tries, up to eight, and the time for each. It then neither
     * counts against the window and its path's limit, nor changes them. */
    uint16_t tries, timeout_ms;
    struct request *prev, *next;
};

/* Queues that share a port keep their TIDs apart. */
enum queue_user { QUEUE_MANAGER, QUEUE_RESTORE, QUEUE_DRILL, QUEUE_COUNTERS };

struct queue_hooks {
    void *ctx;
    /* Asked before every try of a Set. While it says no, nothing more is sent. NULL if
     * there are no Sets. */
    bool (*may_set)(void *ctx, const struct request *request);
    /* The 'n'th M_Key that is worth trying, going round; 0 is the likeliest. Zero if none is. */
    uint64_t (*m_key)(void *ctx, uint64_t owner, size_t n);
    void (*send)(void *ctx, const struct request *request, const struct mad_packet *packet);
    /* Whether answers may be waiting in the device, behind a flood of queries. May be NULL. */
    bool (*is_flooded)(void *ctx);
};

struct queue_counters {
    uint64_t gets, sets, retries, unanswered; /* Every try of an SMP counts, but for SMInfo. */
};

struct queue;

struct queue *queue_new(const struct runtime *runtime, enum queue_user user,
                        const struct queue_hooks *hooks);
void queue_free(struct queue *queue);

/* Keeps the window at or below 'max_window', which is from 1 to QUEUE_MAX_WINDOW. */
void queue_limit_window(struct queue *queue, unsigned max_window);

/* Copies 'request'. Its 'done' is called once, from queue_receive() or queue_step(). */
void queue_push(struct queue *queue, const struct request *request);

/* Forgets the path's requests, without calling 'done'. Do this before freeing a path. */
void queue_cancel(struct queue *queue, struct smp_path *path);

/* Requests that wait or are in flight. */
size_t queue_length(const struct queue *queue);
/* The one that has been in flight the longest, or NULL. */
const struct request *queue_oldest(const struct queue *queue);

/* Takes a response, or a request that the kernel returned. Late and repeated ones are normal, and
 * ignored. Returns false if the packet is neither, or has another queue's TID. */
bool queue_receive(struct queue *queue, const struct mad_packet *packet);

/* Sends what the window allows. Returns the next deadline, or NEVER. */
uint64_t queue_step(struct queue *queue);

struct queue_counters queue_counters(const struct queue *queue);
unsigned queue_window(const struct queue *queue);

#endif

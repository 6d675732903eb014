/*
 * Preloaded into OpenSM on ibsim, this does one job of the kernel's that ibsim leaves out: a
 * request that another manager never answers comes back as timed out. Without it OpenSM waits for
 * ever in a handover, because ibsim discards every TrapRepress. qsm keeps deadlines of its own.
 */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

enum { N_SLOTS = 64, TICK_MS = 20 };

static struct slot {
    int64_t due_ms; /* Zero if the slot is free. */
    uint8_t request[sizeof(ib_user_mad_t) + sizeof(struct umad_hdr)];
} slots[N_SLOTS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __typeof__(umad_send) *next_send;
static __typeof__(umad_recv) *next_recv;

__attribute__((constructor)) static void find_next(void)
{
    next_send = dlsym(RTLD_NEXT, "umad_send");
    next_recv = dlsym(RTLD_NEXT, "umad_recv");
}

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool is_between_managers(const struct umad_hdr *mad)
{
    return mad->attr_id == htobe16(UMAD_SM_ATTR_SM_INFO) ||
           mad->attr_id == htobe16(UMAD_ATTR_NOTICE);
}

static void remember(const void *umad, int agent, int64_t due_ms)
{
    pthread_mutex_lock(&lock);
    struct slot *slot = slots;
    while (slot->due_ms != 0 && slot < &slots[N_SLOTS - 1]) {
        slot++;
    }
    slot->due_ms = due_ms;
    memcpy(slot->request, umad, sizeof(slot->request));
    ((ib_user_mad_t *)slot->request)->agent_id = agent;
    pthread_mutex_unlock(&lock);
}

/* The upper half of a TID is not the sender's. */
static void forget(const struct umad_hdr *reply)
{
    pthread_mutex_lock(&lock);
    for (struct slot *slot = slots; slot < &slots[N_SLOTS]; slot++) {
        const struct umad_hdr *request = umad_get_mad(slot->request);
        if ((uint32_t)be64toh(request->tid) == (uint32_t)be64toh(reply->tid)) {
            slot->due_ms = 0;
        }
    }
    pthread_mutex_unlock(&lock);
}

static bool take_expired(ib_user_mad_t *umad)
{
    int64_t time_ms = now_ms();
    bool found = false;
    pthread_mutex_lock(&lock);
    for (struct slot *slot = slots; slot < &slots[N_SLOTS] && !found; slot++) {
        found = slot->due_ms != 0 && slot->due_ms <= time_ms;
        if (found) {
            slot->due_ms = 0;
            memcpy(umad, slot->request, sizeof(slot->request));
            umad->status = ETIMEDOUT;
        }
    }
    pthread_mutex_unlock(&lock);
    return found;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    if (timeout_ms > 0 && is_between_managers(umad_get_mad(umad))) {
        remember(umad, agentid, now_ms() + (int64_t)timeout_ms * (1 + retries));
    }
    return next_send(portid, agentid, umad, length, timeout_ms, retries);
}

/* OpenSM's receiving thread always waits without a limit. */
int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
    if (timeout_ms >= 0) {
        return next_recv(portid, umad, length, timeout_ms);
    }
    int agent;
    while ((agent = next_recv(portid, umad, length, TICK_MS)) == -ETIMEDOUT) {
        if (take_expired(umad)) {
            *length = sizeof(struct umad_hdr);
            return (int)((ib_user_mad_t *)umad)->agent_id;
        }
    }
    const struct umad_hdr *mad = umad_get_mad(umad);
    if (agent >= 0 && is_between_managers(mad) &&
        (mad->method & UMAD_METHOD_RESP_MASK || umad_status(umad) != 0)) {
        forget(mad);
    }
    return agent;
}

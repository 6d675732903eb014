/*
 * Preloaded into a subnet manager, this counts the SMPs that it sends, so that no figure rests on
 * what a manager says of itself. The counts live in the file $QSM_TAP, which traffic.py reads.
 * SMInfo is left out: managers poll each other all the time, and no device does the work.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { N_ATTRIBUTES = 64 };

static struct counts {
    _Atomic uint64_t smps, smps_at_last_set, last_set_ns;
    _Atomic uint64_t sets[N_ATTRIBUTES]; /* By attribute; vendors' attributes count as 0. */
} * counts;

static __typeof__(umad_send) *next_send;

__attribute__((constructor)) static void open_counts(void)
{
    const char *path = getenv("QSM_TAP");
    int fd = path != NULL ? open(path, O_RDWR) : -1;
    counts = mmap(NULL, sizeof(*counts), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    next_send = dlsym(RTLD_NEXT, "umad_send");
    if (counts == MAP_FAILED || next_send == NULL) {
        abort();
    }
    close(fd);
}

static void count(const struct umad_hdr *mad)
{
    unsigned attribute = be16toh(mad->attr_id);
    bool is_smp = mad->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED ||
                  mad->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    if (!is_smp || mad->method > UMAD_METHOD_SET || attribute == UMAD_SM_ATTR_SM_INFO) {
        return;
    }
    uint64_t smps = ++counts->smps;
    if (mad->method == UMAD_METHOD_SET) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        counts->sets[attribute < N_ATTRIBUTES ? attribute : 0]++;
        counts->smps_at_last_set = smps;
        counts->last_set_ns = (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
    }
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    count(umad_get_mad(umad));
    return next_send(portid, agentid, umad, length, timeout_ms, retries);
}

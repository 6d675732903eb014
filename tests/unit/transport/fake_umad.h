/* Takes libibumad's place at link time, and acts as the kernel does where ibsim does not. */
#ifndef QSM_TESTS_TRANSPORT_FAKE_UMAD_H
#define QSM_TESTS_TRANSPORT_FAKE_UMAD_H

#include <infiniband/umad.h>
#include <stdbool.h>

enum { FAKE_MAX_PORTS = 6, FAKE_N_PKEYS = 4 };

/* Its index in the array is its descriptor. */
struct fake_port {
    const char *adapter; /* NULL ends the array. An adapter's ports stand together. */
    int number;
    uint64_t guid;
    bool ethernet, unlinked, sm_disabled;
    uint16_t pkeys[FAKE_N_PKEYS];
};

struct fake_umad {
    struct fake_port ports[FAKE_MAX_PORTS];
    bool no_module;
    uint8_t method; /* Of the messages that arrive. */
    int open_errno, register_errno, issm_errno, send_errno;
    _Atomic int receive_errno;
    _Atomic bool holds_sends; /* They wait until it is cleared. */
    _Atomic bool holds_port_reads;

    struct {
        int fd, version, rmpp_version;
        long methods;
    } agents[256]; /* By class, which is also the agent's ID. */
    int issm_fd;
    struct {
        int fd, agent, size;
        uint32_t timeout_ms, retries;
        ib_mad_addr_t address;
    } last_sent;
};

extern struct fake_umad fake_umad;

/* Queues a message of 'size' bytes of this class and TID. 'header' may be NULL. */
void fake_umad_arrive(int fd, const ib_user_mad_t *header, uint8_t mgmt_class, uint32_t tid,
                      size_t size);

/* Returns once a reader has taken everything from 'fd', and has come back for more. */
void fake_umad_await_read(int fd);

#endif

/* What client.c and rmpp.c share: the kernel's record of a client and of its sends. */
#ifndef QSM_SIM_UMAD_H
#define QSM_SIM_UMAD_H

#include "mad/sa.h"
#include "sim/core.h"

enum { CLIENT_MAX_CLASSES = 4 };

struct sim_client {
    struct sim_client *prev, *next; /* On its port. */
    struct sim *sim;
    struct sim_port *port;
    sim_receive_fn *receive;
    void *ctx;
    uint32_t high_tid;
    bool is_own, raw_rmpp;
    struct interest {
        uint8_t mgmt_class, class_version;
        uint64_t methods[2];
    } interests[CLIENT_MAX_CLASSES];
    size_t n_interests;
    struct send *sends;
    struct assembly *assemblies;
};

/* A message that waits for its response, or for RMPP acknowledgements. */
struct send {
    struct send *prev, *next;
    struct timer timer;
    struct sim_client *client;
    struct mad_header header;
    struct mad_address peer;
    uint32_t timeout_ms;
    unsigned retries, retries_left;
    /* RMPP. Segments count from 1, and a plain MAD has none. */
    uint32_t n_segments, last_sent, last_acked, window_end;
    size_t size;
    uint8_t bytes[];
};

/* client.c */

void send_free(struct send *send);
/* Sends again after 'timeout_ms', or gives up. */
void send_wait(struct send *send, uint32_t timeout_ms);
/* Hands a whole message to the client, unless it is a response that nobody waits for. */
void client_deliver(struct sim_client *client, const struct mad_packet *packet);

/* rmpp.c */

/* Whether the kernel splits and joins this message for the client. 'bytes' holds an SA header. */
bool rmpp_applies(const struct sim_client *client, const uint8_t *bytes);
/* Sends every segment in the window that has not been acknowledged. */
void rmpp_send(struct send *send);
void rmpp_receive(struct sim_client *client, const struct packet *packet);
void rmpp_forget(struct sim_client *client);

#endif

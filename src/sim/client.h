/*
 * A program's agent on an end port, served as Linux's umad device serves it:
 *
 * - The high half of a request's TID is overwritten. A response reaches the client only while its
 *   request waits for one. A request that times out comes back as its 24-byte header.
 * - SA messages with the RMPP Active flag are split, acknowledged and joined. One that is never
 *   acknowledged comes back timed out too, even if it is a response.
 * - A Get or Set that nobody listens for is answered with UMAD_STATUS_ATTR_NOT_SUPPORTED. That is
 *   what the port of a dead manager says to SMInfo and to SA queries.
 * - SMPs go to QP 0, and other classes to QP 1. A route that is directed from its start goes to the
 *   permissive LID. A packet addressed otherwise is lost.
 */
#ifndef QSM_SIM_CLIENT_H
#define QSM_SIM_CLIENT_H

#include "sim/sim.h"

struct sim_client;

/* May send, and may detach any client. */
typedef void sim_receive_fn(void *ctx, const struct mad_packet *packet);

/* The client receives only responses until it listens. */
struct sim_client *sim_client_attach(struct sim_port *port, sim_receive_fn *receive, void *ctx);

/* Attaches as a manager does: listens to both SMP classes and the SA's, and holds issm. Returns
 * NULL if another client has any of those. */
struct sim_client *sim_manager_attach(struct sim_port *port, sim_receive_fn *receive, void *ctx);

/* As the death of its process: issm is given up, and its requests are forgotten. Accepts NULL. */
void sim_client_detach(struct sim_client *client);

/* Asks for a class's requests. Method N is bit N % 64 of methods[N / 64]. Returns 0, or -EINVAL if
 * a client on the port has one of them already, or this client listens to four classes. */
int sim_client_listen(struct sim_client *client, uint8_t mgmt_class, uint8_t class_version,
                      const uint64_t methods[2]);

/* As an agent with RMPP version 0: the client sends and receives single segments. */
void sim_client_disable_rmpp(struct sim_client *client);

/* Sets the port's IsSM until the client detaches. Returns 0, or -EAGAIN if it is held already. */
int sim_client_hold_issm(struct sim_client *client);

/* Returns 0, or -EINVAL for a wrong size, or a TID and class that are still in flight. */
int sim_client_send(struct sim_client *client, const struct mad_packet *packet, unsigned retries);

#endif

/* A fabric with one client to prod it, a way to configure it without packets, and a toy manager. */
#ifndef QSM_TESTS_SIM_RIG_H
#define QSM_TESTS_SIM_RIG_H

#include "check.h"

#include "base/buffer.h"
#include "mad/sa.h"
#include "mad/tables.h"
#include "sim/audit.h"
#include "sim/client.h"
#include "sim/faults.h"

enum {
    GET = UMAD_METHOD_GET,
    SET = UMAD_METHOD_SET,
    INVALID = UMAD_STATUS_INVALID_ATTR_VALUE,
    UNSUPPORTED = UMAD_STATUS_ATTR_NOT_SUPPORTED,
    NO_ANSWER = -1,
    TIMEOUT_MS = 10,
    GROUP_MLID = 0xC000,
};

/* Keeps the last packet that a client received. */
struct inbox {
    struct sim_client *client;
    size_t count;
    struct mad_packet packet;
    struct buffer bytes;
};

/* Answers SMInfo, path queries and, if it has 'multicast', joins. Keeps what else it receives. */
struct manager {
    struct sim_port *port;
    struct inbox inbox;
    uint8_t state;
    bool multicast, paused;
};

struct rig {
    struct sim *sim;
    struct inbox inbox; /* On the first adapter. */
    struct sim_port *port;
    uint64_t m_key;
    uint32_t last_tid;
    struct mad_smp reply;
    struct manager manager; /* A configured tree2:4 has its master on host00007. */
};

/* 'fabric' is a shape's name or a file's text. Seed 0 makes the devices uniform. */
void rig_init(struct rig *rig, const char *fabric, uint64_t seed);
void rig_close(struct rig *rig);
void rig_run(struct rig *rig, uint64_t ms);
struct sim_node *rig_node(const struct rig *rig, const char *name);
struct sim_port *rig_port(const struct rig *rig, const char *name, unsigned number);

void inbox_receive(void *inbox, const struct mad_packet *packet);
void inbox_close(struct inbox *inbox);

/* An SMP by the directed route 'path', a string of port numbers such as "\1\3". */
struct mad_smp rig_smp(struct rig *rig, const char *path, uint8_t method, uint16_t attribute,
                       uint32_t modifier);
void rig_post(struct rig *rig, uint16_t dlid, const struct mad_smp *smp);
/* These wait, and return the status or NO_ANSWER. The answer is in rig->reply. */
int rig_exchange(struct rig *rig, uint16_t dlid, const struct mad_smp *smp);
int rig_get(struct rig *rig, const char *path, uint16_t attribute, uint32_t modifier);
int rig_set(struct rig *rig, const char *path, uint16_t attribute, uint32_t modifier,
            const uint8_t data[MAD_SMP_DATA_SIZE]);
int rig_get_by_lid(struct rig *rig, uint16_t lid, uint16_t attribute);
int rig_set_port(struct rig *rig, const char *path, uint32_t modifier,
                 const struct mad_port_info *info);

/* A port's PortInfo as a Set that changes nothing. */
struct mad_port_info unchanged(const struct sim_port *port);

/* Gives LIDs and shortest routes, names 'master' everywhere, and makes every link Active. */
void configure(struct sim *sim, const struct sim_port *master);

void manager_start(struct manager *manager, struct sim_port *port, uint8_t state);

/* A test that starts with tree2:4, untouched or configured, in a struct rig at *state. Hosts 0 and
 * 1 hang on ports 1 and 2 of leaf0, whose ports 3 and 4 lead to spine0 and spine1. */
#define FRESH(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)
#define CONFIGURED(test) cmocka_unit_test_setup_teardown(test, rig_set_up_configured, rig_tear_down)
int rig_set_up(void **state);
int rig_set_up_configured(void **state);
int rig_tear_down(void **state);

/* Asks the managers, and audits. */
struct sim_audit rig_audit(struct rig *rig);

#endif

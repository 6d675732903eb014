/*
 * Two administrators, a fake clock and a fake replica around a small fabric:
 *
 *   hosts 1, 2 - leaf 11 - spine 13 - leaf 12 - hosts 3, 4
 *
 * Those numbers are LIDs. Every link is 40 Gb/s with an MTU of 4096. The administrators sit on
 * hosts 1 and 2. Changes pass through the stored format on their way to being committed.
 */
#ifndef QSM_TESTS_SA_WORLD_H
#define QSM_TESTS_SA_WORLD_H

#include "sa/types.h"
#include "store/change.h"

enum { LEAF_A = 11, LEAF_B, SPINE, N_HOSTS = 4, UPLINK = 3, WORLD_MLIDS = 64 };
enum {
    GET = UMAD_METHOD_GET,
    SET,
    TABLE = UMAD_SA_METHOD_GET_TABLE,
    DELETE = UMAD_SA_METHOD_DELETE
};
enum { NO_ANSWER = -1, SA_KEY = 0x5ec2e7 };

#define GUID(lid) (UINT64_C(0x1000) + (lid))
#define NODE(lid) ((lid) > N_HOSTS ? GUID(lid) : UINT64_C(0x2000) + (lid))

struct sent {
    struct mad_address peer;
    struct mad_sa_header header;
    uint8_t *bytes;
    size_t size;
};

struct world {
    struct runtime runtime;
    struct replica replica;
    struct follower follower;
    struct fabric *fabric; /* The committed state, which a test may edit. */
    struct sa *master, *standby;
    uint64_t now_us;

    struct buffer entries; /* Proposed and not committed. */
    uint64_t proposals;
    bool holds_commits, holds_work;
    runtime_fn *work, *done;
    void *work_arg;

    uint64_t tid, key;    /* The last request's TID, and the next one's SM_Key. */
    uint32_t qp;          /* That requests come from. */
    uint16_t pkey_index;  /* That they arrive with. */
    uint64_t source_guid; /* If not zero, they have a global route header with it. */
    struct sent *sent;
    size_t n_sent, capacity;
    const struct sent *reply; /* To the last world_ask(). */
    char log[1024];           /* The last line. */
    size_t n_logged;
};

/* 'options' gives the SA_Key and the link lifetime, and may be NULL. */
struct world *world_new(const struct sa_io *options);
void world_free(struct world *world);

/* Steps, works and commits until nothing more happens without time passing. */
void world_settle(struct world *world);
void world_wait(struct world *world, uint64_t ms);
/* The master dies with what it had not committed, and the standby takes over. */
void world_fail_over(struct world *world);

/* Delivers a request whose record is 'wire', with a new TID, and does not step. */
void world_send(struct world *world, unsigned lid, unsigned method, unsigned attribute,
                uint64_t mask, const uint8_t *wire);
/* The same, and settles. Returns the status, or NO_ANSWER. */
int world_ask(struct world *world, unsigned lid, unsigned method, unsigned attribute, uint64_t mask,
              const uint8_t *wire);
/* Returns NULL if there is none. */
const struct sent *world_answer_to(const struct world *world, uint64_t tid);
void world_clear_sent(struct world *world);

/* The records of the last reply. */
size_t world_count(const struct world *world);
const uint8_t *world_record(const struct world *world, size_t n);

/* Edits of the committed state. A list of keys ends with zero. */
void world_set_keys(struct world *world, unsigned lid, const uint16_t *keys);
void world_set_present(struct world *world, unsigned lid, bool present);
void world_set_route(struct world *world, unsigned switch_lid, unsigned lid, unsigned port);

#define SET_KEYS(world, lid, ...) world_set_keys(world, lid, (uint16_t[]){__VA_ARGS__, 0})

/* Requests that several tests make. These return as world_ask() does. */
enum { JOIN_MASK = 0x10083, CREATE_MASK = 0x130C7, SERVICE_MASK = 0x77 };
struct mad_member_record member_record(const char *mgid, unsigned lid, unsigned join_state);
int ask_member(struct world *world, unsigned lid, unsigned method, uint64_t mask,
               const struct mad_member_record *record);
int join(struct world *world, unsigned lid, const char *mgid, unsigned join_state);
int leave(struct world *world, unsigned lid, const char *mgid, unsigned join_state);
struct mad_service_record service_record(uint64_t id, unsigned lid, uint32_t lease_s);
int ask_service(struct world *world, unsigned lid, unsigned method, uint64_t mask,
                const struct mad_service_record *record);
int subscribe(struct world *world, unsigned lid, unsigned trap, bool subscribes);
int ask_alias(struct world *world, unsigned lid, unsigned method, unsigned of_lid, unsigned index,
              uint64_t guid);

#define BROADCAST "ff12:401b:ffff::ffff:ffff"

#endif

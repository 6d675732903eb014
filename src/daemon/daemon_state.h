/* What the parts of qsmd around its member share. Everything here is used on the loop. */
#ifndef QSM_DAEMON_DAEMON_STATE_H
#define QSM_DAEMON_DAEMON_STATE_H

#include "api/server.h"
#include "daemon/data_dir.h"
#include "daemon/loop.h"
#include "daemon/options.h"
#include "daemon/port_choice.h"
#include "daemon/service.h"
#include "member/member.h"
#include "store/backup.h"

struct recovery {
    struct member_identity noted;
    bool is_writing;
    int rc; /* Of the last write. */
    uint64_t retry_us, look_us;
    struct set_aside set_aside;
    enum member_damage damage; /* What to set aside once we have stopped, to start again. */
    struct error cause;
};

/* Entries of the audit trail that have yet to commit, as for "audit-note". Either may be NULL. */
struct audit_queue {
    json_t *waiting, *sent;
    unsigned n_running; /* Requests that may yet add one. */
    uint64_t retry_us;
};

struct daemon {
    struct options options;
    struct peers peers;
    uint64_t sa_key, m_key;
    struct data_dir dir;
    struct recovery recovery;
    struct loop loop;
    struct port *port;
    struct port_choice port_choice;
    struct api_server *api;
    struct trace *trace;
    json_t *names;               /* The node-name map, or NULL. */
    struct socket_call *unnamed; /* Requests whose callers wait to be looked up. */
    unsigned n_lookups;
    struct audit_queue audit;
    struct backend *backend;
    struct member *member; /* NULL until it has started, and once we stop. */
    struct service service;
    struct restore *restore;   /* NULL unless a backup waits to be committed. */
    struct schedule *schedule; /* NULL without scheduled backups. */
    struct drill *drill;
    struct web *web;
    struct remote *remote;
    uv_signal_t signals[2];
    uint64_t stop_due_us; /* NEVER until we are told to stop. */
    int exit_status;
    bool needs_operator; /* Another start would fail in the same way. */
};

static inline uint64_t daemon_now_us(const struct daemon *daemon)
{
    return runtime_now_us(&daemon->loop.runtime);
}

/* Such a member starts without an address or a mount that it lacks: they may need the fabric. */
static inline bool daemon_has_run(const struct daemon *daemon)
{
    return daemon->dir.identity.cluster_id != 0;
}

/* Who asks when the process does. */
#define DAEMON_CALLER ((struct caller){"qsmd", RIGHT_ADMIN})

/* requests.c: the way into the member, and the audit trail. */

/* As member_call(), but it may add to the request. */
void requests_call(struct daemon *daemon, json_t *request, const struct caller *caller,
                   member_call_fn *done, void *arg);
/* Records that qsmd itself has done 'what'. */
void requests_record(struct daemon *daemon, const char *what);
uint64_t requests_step(struct daemon *daemon);
/* Call once the loop has run out. */
void requests_close(struct daemon *daemon);

/* socket.c */

void socket_serve(struct daemon *daemon);

/* recovery.c: the member's own files. */

uint64_t recovery_step(struct daemon *daemon);
/* Returns whether the damage will be mended by a new start. If not, it may add to 'cause'. */
bool recovery_plan(struct daemon *daemon, enum member_damage damage, struct error *cause);
/* Call once the loop has run out, if there is a plan. */
int recovery_set_aside(struct daemon *daemon, struct error *error);

/* backups.c: backups on schedule. */

/* Creates the directory for scheduled backups, if there are to be any. */
int backups_start(struct daemon *daemon, struct error *error);
uint64_t backups_step(struct daemon *daemon);
/* Call once the loop has run out. */
void backups_close(struct daemon *daemon);

/* restore.c: beginning from a backup. */

/* Reads the backup, unless there is none or the data directory has a state already. */
int restore_load(struct daemon *daemon, struct error *error);
/* Looks at the fabric, turning the loop meanwhile, and refuses a backup of another one. */
int restore_check_fabric(struct daemon *daemon, struct error *error);
/* Takes a packet that arrives before there is a member. */
void restore_receive(struct daemon *daemon, const struct mad_packet *packet);
/* The state to begin from, or NULL. */
const struct fabric *restore_state(const struct daemon *daemon);
/* Logs the outcome, once the cluster has a state. */
void restore_step(struct daemon *daemon);
void restore_close(struct daemon *daemon);

/* drill.c: a member's parts in a drill. */

void drill_start(struct daemon *daemon);
/* Returns whether the packet was the drill's. */
bool drill_receive(struct daemon *daemon, const struct mad_packet *packet);
uint64_t drill_step(struct daemon *daemon);
void drill_close(struct daemon *daemon);

/* remote.c: the API. */

struct http_input;
struct http_request;

/* Checks the address, and reads the certificates. */
int remote_prepare(struct daemon *daemon, struct error *error);
int remote_listen(struct daemon *daemon, struct error *error);
/* See struct http_hooks. 'ctx' is the daemon. */
void remote_answer(void *ctx, struct http_request *request);
size_t remote_body_limit(void *ctx, const struct http_input *input);
void remote_close(struct daemon *daemon);

/* web.c: what is served over HTTP. */

/* Checks the address. */
int web_prepare(struct daemon *daemon, struct error *error);
int web_listen(struct daemon *daemon, struct error *error);
void web_close(struct daemon *daemon);

#endif

/*
 * A member's parts in a drill, which qsmctl directs through any one member.
 *
 * As the witness, it asks the SA for a path again and again, over the fabric and at the address
 * that its own port was given, and times the longest gap between answers. As the victim, it stands
 * still for a while: it sends nothing and answers nobody, as if its machine had hung.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/daemon_state.h"
#include "mad/sa.h"
#include "sm/queue.h"

enum {
    ASK_EVERY_MS = 10,
    REPLY_MS = 50, /* For the victim to say that it has understood. */
    ANSWER_MS = 200,
    WATCH_AT_MOST_S = 120, /* In case qsmctl has gone. */
    DROP_OUT_S = 3,        /* Beyond the election timeout. */
    MAX_DROP_OUT_S = 15,   /* Well under the unit's watchdog. */
    BY_LIDS = 0x30,        /* A PathRecord's component mask for DLID and SLID. */
};

struct drill {
    uint64_t watch_until_us, ask_due_us; /* Zero while we are not the witness. */
    uint64_t answered_us, longest_gap_us, n_answers;
    uint16_t own_lid;
    struct queue *queue;
    struct smp_path path;
    uint64_t drop_out_us; /* When to, or NEVER. */
};

static uint64_t longest_gap_us(const struct daemon *daemon)
{
    return MAX(daemon->drill->longest_gap_us, daemon_now_us(daemon) - daemon->drill->answered_us);
}

static void got_path(void *owner, const struct request *request, const struct answer *answer)
{
    struct daemon *daemon = owner;
    (void)request;
    if (answer->outcome == ANSWER_OK) {
        daemon->drill->longest_gap_us = longest_gap_us(daemon);
        daemon->drill->answered_us = daemon_now_us(daemon);
        daemon->drill->n_answers++;
    }
}

static void fill_path(void *owner, const struct request *request, uint8_t *mad)
{
    struct mad_sa_header header;
    mad_sa_header_decode(mad, &header);
    header.component_mask = BY_LIDS;
    mad_sa_header_encode(&header, mad);
    mad_path_record_encode(
        &(struct mad_path_record){.dlid = request->lid,
                                  .slid = ((struct daemon *)owner)->drill->own_lid},
        mad + MAD_SA_HEADER_SIZE);
}

/* Each question is tried once, since the next follows at once and may go to another address. */
static void ask(struct daemon *daemon, struct request request)
{
    request.owner = daemon;
    request.path = &daemon->drill->path;
    request.tries = 1;
    request.timeout_ms = ANSWER_MS;
    queue_push(daemon->drill->queue, &request);
}

static void got_own_port(void *owner, const struct request *request, const struct answer *answer)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, fill_path,
                                         got_path};
    struct daemon *daemon = owner;
    struct mad_port_info own;
    (void)request;
    if (answer->outcome == ANSWER_OK) {
        mad_port_info_decode(answer->data, &own);
        daemon->drill->own_lid = own.lid;
        ask(daemon, (struct request){.operation = &get,
                                     .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                     .sl = own.sm_sl,
                                     .lid = own.sm_lid});
    }
}

static void ask_own_port(struct daemon *daemon)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, NULL,
                                         got_own_port};
    const struct fabric *state = member_state(daemon->member);
    const struct fabric_address *own = fabric_address(state, port_guid(daemon->port));
    const struct fabric_port *port = fabric_port_at(state, own);
    ask(daemon, (struct request){.operation = &get,
                                 .modifier = own != NULL ? own->port : 0,
                                 .m_key = port != NULL ? port->info.m_key : 0});
}

static uint64_t given_key(void *ctx, uint64_t owner, size_t n)
{
    (void)owner, (void)n;
    return ((struct daemon *)ctx)->m_key;
}

static void send_question(void *ctx, const struct request *request, const struct mad_packet *packet)
{
    (void)request;
    port_send(((struct daemon *)ctx)->port, packet);
}

bool drill_receive(struct daemon *daemon, const struct mad_packet *packet)
{
    struct mad_header header;
    /* The administrator's Reports have TIDs of their own. */
    return queue_length(daemon->drill->queue) > 0 && mad_parse_header(packet, &header) == 0 &&
           header.attribute != UMAD_ATTR_NOTICE && queue_receive(daemon->drill->queue, packet);
}

static int play(void *ctx, struct command_run *run)
{
    struct daemon *daemon = ctx;
    const char *part = command_text(run, "part");
    struct drill *drill = daemon->drill;
    uint64_t now_us = daemon_now_us(daemon);
    if (strcmp(part, "watch") == 0) {
        drill->watch_until_us = now_us + WATCH_AT_MOST_S * US_PER_S;
        drill->ask_due_us = drill->answered_us = now_us;
        drill->longest_gap_us = drill->n_answers = 0;
    } else if (strcmp(part, "rest") == 0) {
        drill->watch_until_us = 0;
    } else if (strcmp(part, "drop-out") == 0) {
        drill->drop_out_us = now_us + REPLY_MS * US_PER_MS;
    } else if (drill->watch_until_us == 0) {
        return command_refuse(run, "the witness has stopped watching: is another drill running?");
    }
    run->result = json_pack("{s:I, s:I}", "answers", (json_int_t)drill->n_answers, "longest_gap_ms",
                            (json_int_t)(longest_gap_us(daemon) / US_PER_MS));
    return 0;
}

void drill_start(struct daemon *daemon)
{
    daemon->drill = xcalloc(1, sizeof(*daemon->drill));
    daemon->drill->drop_out_us = NEVER;
    daemon->drill->queue =
        queue_new(&daemon->loop.runtime, QUEUE_DRILL,
                  &(struct queue_hooks){daemon, NULL, given_key, send_question, NULL});
    member_take_order(daemon->member, "drill-part", play, daemon);
}

uint64_t drill_step(struct daemon *daemon)
{
    struct drill *drill = daemon->drill;
    if (daemon_now_us(daemon) >= drill->drop_out_us) {
        drill->drop_out_us = NEVER;
        uint64_t election_s = member_timers(daemon->member).election_us / US_PER_S;
        unsigned seconds = (unsigned)MIN(DROP_OUT_S + election_s, MAX_DROP_OUT_S);
        log_warn("drill", "dropping out for %u s, as a drill asks", seconds);
        sleep(seconds);
        member_excuse_pause(daemon->member);
        daemon->loop.busy_us = 0; /* This is not one of the pauses that the status counts. */
        return 0;
    }
    uint64_t now_us = daemon_now_us(daemon);
    if (now_us >= drill->watch_until_us) {
        drill->watch_until_us = 0;
    } else if (now_us >= drill->ask_due_us) {
        drill->ask_due_us = now_us + ASK_EVERY_MS * US_PER_MS;
        ask_own_port(daemon);
    }
    uint64_t due_us = queue_step(drill->queue);
    return MIN(drill->watch_until_us != 0 ? drill->ask_due_us : due_us, drill->drop_out_us);
}

void drill_close(struct daemon *daemon)
{
    if (daemon->drill != NULL) {
        queue_cancel(daemon->drill->queue, &daemon->drill->path);
        queue_free(daemon->drill->queue);
        free(daemon->drill);
    }
}

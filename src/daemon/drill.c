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
#include "daemon/directed.h"
#include "mad/sa.h"

enum {
    ASK_EVERY_MS = 10,
    REPLY_MS = 50, /* For the victim to say that it has understood. */
    ANSWER_MS = 200,
    WATCH_AT_MOST_S = 120, /* In case qsmctl has gone. */
    DROP_OUT_S = 3,        /* Well over an election, and well under the unit's watchdog. */
    TID_MARK = 0x5D11,     /* The upper half of our 32-bit TIDs. */
    BY_LIDS = 0x30,        /* A PathRecord's component mask for DLID and SLID. */
};

struct drill {
    uint64_t watch_until_us, ask_due_us; /* Zero while we are not the witness. */
    uint64_t answered_us, longest_gap_us, n_answers;
    uint16_t serial;
    uint64_t drop_out_us; /* When to, or NEVER. */
};

static uint32_t next_tid(struct drill *drill)
{
    return (uint32_t)TID_MARK << 16 | drill->serial++;
}

static void ask_own_port(struct daemon *daemon)
{
    const struct fabric *state = member_state(daemon->member);
    const struct fabric_address *own = fabric_address(state, port_guid(daemon->port));
    const struct fabric_port *port = fabric_port_at(state, own);
    directed_get(daemon->port,
                 (struct mad_smp){.tid = next_tid(daemon->drill),
                                  .attribute = UMAD_SM_ATTR_PORT_INFO,
                                  .modifier = own != NULL ? own->port : 0,
                                  .m_key = port != NULL ? port->info.m_key : daemon->m_key},
                 ANSWER_MS);
}

static void ask_for_path(struct daemon *daemon, const struct mad_port_info *own)
{
    uint8_t bytes[MAD_SIZE] = {0};
    mad_sa_header_encode(&(struct mad_sa_header){.base_version = UMAD_BASE_VERSION,
                                                 .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                                 .class_version = UMAD_SA_CLASS_VERSION,
                                                 .method = UMAD_METHOD_GET,
                                                 .tid = next_tid(daemon->drill),
                                                 .attribute = UMAD_SA_ATTR_PATH_REC,
                                                 .component_mask = BY_LIDS},
                         bytes);
    mad_path_record_encode(&(struct mad_path_record){.dlid = own->sm_lid, .slid = own->lid},
                           bytes + MAD_SA_HEADER_SIZE);
    port_send(daemon->port, &(struct mad_packet){.peer = {.lid = own->sm_lid,
                                                          .qp = 1,
                                                          .sl = own->sm_sl,
                                                          .pkey_index = MAD_DEFAULT_PKEY_INDEX},
                                                 .bytes = bytes,
                                                 .size = sizeof(bytes),
                                                 .timeout_ms = ANSWER_MS});
}

static uint64_t longest_gap_us(const struct daemon *daemon)
{
    return MAX(daemon->drill->longest_gap_us, daemon_now_us(daemon) - daemon->drill->answered_us);
}

bool drill_receive(struct daemon *daemon, const struct mad_packet *packet)
{
    struct drill *drill = daemon->drill;
    struct mad_header header;
    struct mad_smp smp;
    if (drill->watch_until_us == 0 || mad_parse_header(packet, &header) < 0 ||
        (uint32_t)header.tid >> 16 != TID_MARK ||
        (header.method != UMAD_METHOD_GET_RESP && !packet->timed_out)) {
        return false;
    }
    if (header.attribute == UMAD_SM_ATTR_PORT_INFO && directed_answer(packet, &smp)) {
        struct mad_port_info own;
        mad_port_info_decode(smp.data, &own);
        ask_for_path(daemon, &own);
    } else if (header.attribute == UMAD_SA_ATTR_PATH_REC && !packet->timed_out &&
               header.status == 0) {
        drill->longest_gap_us = longest_gap_us(daemon);
        drill->answered_us = daemon_now_us(daemon);
        drill->n_answers++;
    }
    return true;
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
    member_take_order(daemon->member, "drill-part", play, daemon);
}

uint64_t drill_step(struct daemon *daemon)
{
    struct drill *drill = daemon->drill;
    if (daemon_now_us(daemon) >= drill->drop_out_us) {
        drill->drop_out_us = NEVER;
        log_warn("drill", "dropping out for %d s, as a drill asks", DROP_OUT_S);
        sleep(DROP_OUT_S);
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
    return MIN(drill->watch_until_us != 0 ? drill->ask_due_us : NEVER, drill->drop_out_us);
}

#include "ctl/packets.h"

#include <inttypes.h>
#include <time.h>

#include "api/traced.h"
#include "mad/print.h"

static int find_device(struct ctl *ctl, bool has_member)
{
    struct finder finder = {0};
    struct found_port port;
    struct error error;
    int rc = finder_port(&finder, ctl_text(ctl, "guid"), &port, &error);
    finder_close(&finder);
    if (rc < 0 && !has_member) {
        return ctl_bad_usage(ctl, "%s", error.text);
    }
    json_t *found = rc == 0
                        ? json_pack("{s:o}", "guid", json_of_guid(port.guid))
                        : ctl_call(ctl, json_pack("{s:s, s:s, s:O*}", "command", "find", "port",
                                                  ctl_text(ctl, "guid"), "node_name_map",
                                                  json_object_get(ctl->request, "node_name_map")));
    return json_object_update_new(ctl->request, found) == 0 ? CTL_OK : CTL_FAILED;
}

int packets_read_filter(struct ctl *ctl, bool has_member, struct mad_filter *filter)
{
    struct error error;
    int status = ctl_text(ctl, "guid") != NULL ? find_device(ctl, has_member) : CTL_OK;
    return status == CTL_OK && command_packet_filter(ctl->request, filter, &error) < 0
               ? ctl_bad_usage(ctl, "%s", error.text)
               : status;
}

static void print_time(uint64_t time_us)
{
    time_t seconds = (time_t)(time_us / US_PER_S);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    printf("%02d:%02d:%02d.%06" PRIu64 "Z ", parts.tm_hour, parts.tm_min, parts.tm_sec,
           time_us % US_PER_S);
}

void packets_print(const struct captured_packet *captured, uint64_t guid, bool full)
{
    struct buffer text = {0};
    if (captured->time_us != 0) {
        print_time(captured->time_us);
        if (captured->own_lid != 0 && captured->own_lid != MAD_LID_PERMISSIVE) {
            printf("lid %u ", captured->own_lid);
        }
        mad_print_heading(&text, captured->sent, guid, &captured->packet, captured->whole_size);
    }
    (full ? mad_print_full : mad_print_line)(&text, &captured->packet);
    buffer_put(&text, "\n", 1);
    fwrite(text.bytes, 1, text.size, stdout);
    buffer_close(&text);
}

void packets_print_json(const struct captured_packet *captured, uint64_t guid, bool full)
{
    struct buffer text = {0};
    json_t *item = api_traced_to_json(
        &(struct api_traced){.time_us = captured->time_us,
                             .sent = captured->sent,
                             .guid = guid,
                             .whole_size = MAX(captured->whole_size, captured->packet.size),
                             .packet = captured->packet});
    (full ? mad_print_full : mad_print_line)(&text, &captured->packet);
    json_object_set_new(item, "text", json_stringn((const char *)text.bytes, text.size));
    json_dumpf(item, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(item);
    buffer_close(&text);
}

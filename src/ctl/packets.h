/* What the commands that show packets share: the filter's options, and the form of their output. */
#ifndef QSM_CTL_PACKETS_H
#define QSM_CTL_PACKETS_H

#include "ctl/ctl.h"
#include "mad/filter.h"
#include "transport/capture.h"

/* For a command's own table of options, and for its help. */
#define PACKETS_FILTER_OPTIONS                                                           \
    {"attribute", required_argument, NULL, 'a'}, {"guid", required_argument, NULL, 'g'}, \
        {"lid", required_argument, NULL, 'l'},                                           \
    {                                                                                    \
        "errors", no_argument, NULL, 'e'                                                 \
    }
#define PACKETS_FILTER_HELP                                                  \
    "  --attribute NAME  Only this attribute, such as PortInfo or 0x15\n"    \
    "  --guid GUID       Only packets to, from or about this port or node\n" \
    "  --lid LID         Only packets to, from or about this LID\n"          \
    "  --errors          Only bad statuses, timeouts and malformed packets\n"

/* Takes one of those options into 'filter', and into 'request' unless that is NULL. Any other
 * option counts as bad, and as already reported. Returns an exit status. */
int packets_take_option(const struct ctl *ctl, int option, struct mad_filter *filter,
                        json_t *request);

/* Prints on stdout, after a time and a direction unless the time is zero. */
void packets_print(const struct captured_packet *captured, uint64_t guid, bool full);

/* Prints one line of JSON: the headers' fields, the bytes with keys masked, and the text. */
void packets_print_json(const struct captured_packet *captured, uint64_t guid, bool full);

#endif

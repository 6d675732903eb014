#include "exchange/plan_draft.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "fabric/find.h"
#include "policy/cabling_match.h"

enum { MAX_CABLES = 500000, MAX_LABEL = 128 };

#define fail(draft, ...) lines_fail(&(draft)->lines, __VA_ARGS__)

/* A spreadsheet may have made 7.0 of 7. */
static bool take_whole(char **text, uint64_t *number)
{
    if (!line_take_number(text, 10, number)) {
        return false;
    }
    size_t zeros = **text == '.' || **text == ',' ? strspn(*text + 1, "0") : 0;
    *text += zeros > 0 ? zeros + 1 : 0;
    return true;
}

static bool read_number(char *text, uint64_t *number)
{
    uint64_t half;
    line_take(&text, "IB");
    if (!line_take(&text, "Port")) {
        line_take(&text, "P");
    }
    if (!take_whole(&text, number) || *number < 1 || *number > MAD_MAX_PORTS) {
        return false;
    }
    /* A cage with two ports, or one that is split, is labelled CAGE/1 and CAGE/2. */
    if (line_take(&text, "/")) {
        if (!line_take_number(&text, 10, &half) || half < 1 || half > 2) {
            return false;
        }
        *number = 2 * (*number - 1) + half;
    }
    return *line_skip_blanks(text) == '\0' && *number <= MAD_MAX_PORTS;
}

static bool is_adapter_name(char *word)
{
    static const char *const starts[] = {"mlx", "HCA", "ib", "qib", "mthca"};
    bool found = false;
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        found |= line_take(&(char *){word}, starts[i]);
    }
    return found;
}

/* Gives the port's number and, if the label has one, the name of its adapter. */
static bool read_port(char *label, const char *device, uint64_t *number, const char **adapter)
{
    uint64_t chip;
    char *rest = label;
    if (read_number(label, number) ||
        (line_take(&rest, "U") && line_take_number(&rest, 10, &chip) && line_take(&rest, "/") &&
         read_number(rest, number))) {
        return true;
    }
    rest = label;
    if (line_take(&rest, device) && *rest == ' ') {
        label = line_skip_blanks(rest);
    }
    size_t size = strcspn(label, "/: ");
    *number = 1;
    if (!is_adapter_name(label) ||
        (label[size] != '\0' && !read_number(label + size + 1, number))) {
        return false;
    }
    label[size] = '\0';
    *adapter = label;
    return true;
}

int plan_draft_read_end(struct plan_draft *draft, const char *device, const char *port,
                        struct draft_end *end)
{
    char label[MAX_LABEL];
    const char *adapter = "";
    uint64_t number;
    snprintf(label, sizeof(label), "%s", port);
    if (!read_port(label, device, &number, &adapter)) {
        return fail(draft, "\"%.40s\" is no port, such as 7, P7, 4/1 or mlx5_0/P1. %s", port,
                    toupper((unsigned char)*port) == 'L' || strcasestr(port, "blade") != NULL
                        ? "Name the chips of a director and their ports, as ibnetdiscover does"
                        : "In a spreadsheet, keep the column as text, so that 4/1 becomes no date");
    }
    *end = (struct draft_end){.device.guid = finder_read_guid(device), .port = (unsigned)number};
    if (end->device.guid != 0) {
        return 0;
    }
    if (strncasecmp(device, "0x", 2) == 0 ||
        (isdigit((unsigned char)*device) && strstr(device, "E+") != NULL)) {
        return fail(draft, "\"%.40s\" is no GUID: write 0x and up to 16 digits", device);
    }
    adapter = strchr(device, ' ') == NULL ? adapter : "";
    if (snprintf(end->device.name, sizeof(end->device.name), "%s%s%s", device,
                 *adapter != '\0' ? " " : "", adapter) > MAD_SMP_DATA_SIZE) {
        return fail(draft, "a name has at most %d bytes, as a description does", MAD_SMP_DATA_SIZE);
    }
    return 0;
}

int plan_draft_read_speed(struct plan_draft *draft, const char *text, uint32_t *mbps)
{
    static const struct {
        const char *name;
        double lane_gbps;
    } speeds[] = {{"SDR", 2.5},   {"DDR", 5},   {"QDR", 10},    {"FDR10", 10},
                  {"FDR", 14},    {"EDR", 25},  {"HDR100", 25}, {"HDR", 50},
                  {"NDR200", 50}, {"NDR", 100}, {"XDR", 200}};
    char copy[MAX_LABEL], *rest = copy, *end;
    uint64_t lanes = 4, number;
    double gbps = 0;
    snprintf(copy, sizeof(copy), "%s", text);
    bool has_lanes = line_take_number(&rest, 10, &number) && line_take(&rest, "x");
    lanes = has_lanes ? number : lanes;
    rest = has_lanes ? rest : copy;
    line_take(&rest, "-");
    for (size_t i = 0; gbps == 0 && i < ARRAY_SIZE(speeds); i++) {
        gbps = line_take(&rest, speeds[i].name) ? speeds[i].lane_gbps * (double)lanes : 0;
    }
    if (gbps == 0 && isdigit((unsigned char)*rest)) {
        char *comma = strchr(rest, ',');
        if (comma != NULL) {
            *comma = '.';
        }
        /* After a width, as in 4x-50G, it is a lane's. A large number is in Mb/s. */
        gbps = strtod(rest, &end) * (has_lanes ? (double)lanes : 1);
        gbps = *end != '\0' && strchr(" GgMm", *end) == NULL ? 0
               : gbps >= 2500                                ? gbps / 1000
                                                             : gbps;
    }
    if (!(gbps >= 2.5 && gbps <= 2400) && !(has_lanes && *rest == '\0')) {
        return fail(draft, "\"%.40s\" is no speed, such as 200, 200G or HDR", text);
    }
    /* A width alone asks for no speed. */
    *mbps = gbps >= 2.5 && gbps <= 2400 ? (uint32_t)(gbps * 1000) : 0;
    return 0;
}

/* With its name as an export will give it back. */
static struct planned_device tidy(const struct planned_device *given)
{
    struct planned_device device = {.guid = given->guid};
    snprintf(device.name, sizeof(device.name), "%s", given->name + strspn(given->name, " "));
    text_make_plain(device.name);
    for (size_t size = strlen(device.name); size > 0 && device.name[size - 1] == ' ';) {
        device.name[--size] = '\0';
    }
    return device;
}

/* One row may give a device's GUID, and another only its name. */
static uint32_t obtain_device(struct plan_draft *draft, const struct planned_device *given)
{
    struct cable_plan *plan = draft->plan;
    const uint32_t *known = given->guid != 0 ? table_get(draft->by_guid, given->guid) : NULL;
    if (known != NULL && (given->name[0] == '\0' || plan->devices[*known].name[0] != '\0')) {
        return *known;
    }
    uint64_t key = cabling_name_key(given->name);
    const uint32_t *named = given->name[0] != '\0' ? table_get(draft->by_name, key) : NULL;
    if (known == NULL && named != NULL && (given->guid == 0 || plan->devices[*named].guid == 0)) {
        known = named;
    }
    uint32_t index = known != NULL ? *known : (uint32_t)plan->n_devices;
    if (known == NULL) {
        ARRAY_APPEND(plan->devices, plan->n_devices, draft->devices_capacity,
                     (struct planned_device){0});
    }
    struct planned_device *device = &plan->devices[index];
    if (device->name[0] == '\0' && given->name[0] != '\0') {
        memcpy(device->name, given->name, sizeof(device->name));
        *(uint32_t *)table_obtain(&draft->by_name, key, sizeof(index)) = index;
    }
    if (given->guid != 0) {
        device->guid = given->guid;
        *(uint32_t *)table_obtain(&draft->by_guid, given->guid, sizeof(index)) = index;
    }
    return index;
}

static struct error describe(const struct cable_plan *plan, uint32_t index, unsigned port)
{
    struct error text;
    const struct planned_device *device = &plan->devices[index];
    if (device->name[0] != '\0') {
        error_format(&text, "%s port %u", device->name, port);
    } else {
        error_format(&text, GUID_FMT " port %u", device->guid, port);
    }
    return text;
}

int plan_draft_add(struct plan_draft *draft, const struct draft_end ends[2], uint32_t mbps)
{
    struct cable_plan *plan = draft->plan;
    struct planned_cable cable = {.mbps = mbps};
    uint64_t keys[2];
    for (size_t i = 0; i < 2; i++) {
        struct planned_device device = tidy(&ends[i].device);
        if (device.guid == 0 && device.name[0] == '\0') {
            return fail(draft, "a device has neither a name nor a GUID");
        }
        cable.devices[i] = obtain_device(draft, &device);
        cable.ports[i] = (uint8_t)ends[i].port;
        keys[i] = (uint64_t)cable.devices[i] << 8 | cable.ports[i];
    }
    if (keys[0] == keys[1]) {
        return fail(draft, "a cable has both ends in one port");
    }
    for (size_t i = 0; i < 2; i++) {
        const size_t *used = table_get(draft->by_port, keys[i]); /* Counts both ends of each. */
        if (used == NULL) {
            continue;
        }
        struct planned_cable *old = &plan->cables[*used / 2];
        size_t far = 1 - *used % 2;
        if (old->devices[far] != cable.devices[1 - i] || old->ports[far] != cable.ports[1 - i]) {
            return fail(draft, "%.100s already has a cable, to %.100s",
                        describe(plan, cable.devices[i], cable.ports[i]).text,
                        describe(plan, old->devices[far], old->ports[far]).text);
        }
        old->mbps = MAX(old->mbps, mbps);
        return 0;
    }
    if (plan->n_cables == MAX_CABLES) {
        return fail(draft, "a plan has at most %d cables", MAX_CABLES);
    }
    for (size_t i = 0; i < 2; i++) {
        *(size_t *)table_obtain(&draft->by_port, keys[i], sizeof(i)) = 2 * plan->n_cables + i;
    }
    ARRAY_APPEND(plan->cables, plan->n_cables, draft->cables_capacity, cable);
    return 0;
}

void plan_draft_close(struct plan_draft *draft)
{
    table_free(draft->by_guid);
    table_free(draft->by_name);
    table_free(draft->by_port);
}

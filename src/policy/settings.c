#include "policy/settings.h"

#include <inttypes.h>
#include <stdio.h>

#include "fabric/verdicts.h"

enum type {
    NUMBER,
    COUNT,
    PREFIX,
    SWITCH,
    ENFORCEMENT,
    ON_OFF,
    CABLE_ACTION,
    VL_LIST,
    ARBITRATION
};

enum { MAX_COUNT = 1000000000 };

#define OPTION(member) offsetof(struct fabric_settings, member)
#define LANES(member) offsetof(struct fabric_lanes, member)

/* Each but the prefix, the counts and the lists is one byte of its row. */
static const struct setting {
    const char *name;
    enum type type;
    uint32_t min, max;
    size_t offset;
    size_t given; /* The offset of a flag that says that it is given, or zero. */
    const char *fallback;
    const char *meaning; /* For "qsmctl settings describe", and so for the manual. */
} plain[] = {
    {"subnet_prefix", PREFIX, 0, 0, OPTION(prefix), OPTION(has_prefix), NULL,
     "The first half of every GID. Unless set, the fabric keeps the one that it has, or gets "
     "0xfe80000000000000. A change needs --disruptive"},
    {"lmc", NUMBER, 0, 7, OPTION(lmc), OPTION(has_lmc), NULL,
     "Each host gets 2^N LIDs. Unless set, the fabric keeps the LMC that it has, or gets 0. A "
     "change needs --disruptive"},
    {"sm_priority", NUMBER, 0, 15, OPTION(priority), OPTION(has_priority), NULL,
     "The cluster's priority toward other managers. Unless set, each member's own setting counts"},
    {"subnet_timeout", NUMBER, 0, 31, OPTION(ports.subnet_timeout), 0, NULL,
     "The time that ports, paths and groups are given as their packet lifetime"},
    {"packet_life_time", NUMBER, 0, 31, OPTION(ports.switch_life), 0, NULL,
     "The time that a packet may stay in a switch. From 20 on, for ever"},
    {"head_of_queue_lifetime", NUMBER, 0, 31, OPTION(ports.hoq_life), 0, NULL,
     "The time that a packet may wait at a port toward a switch. From 20 on, for ever"},
    {"leaf_head_of_queue_lifetime", NUMBER, 0, 31, OPTION(ports.leaf_hoq_life), 0, NULL,
     "The time that a packet may wait at a port toward a host. From 20 on, for ever"},
    {"vl_stall_count", NUMBER, 0, 7, OPTION(ports.vl_stall_count), 0, NULL,
     "How many packets in a row must outwait that time to stall a lane toward a switch"},
    {"leaf_vl_stall_count", NUMBER, 0, 7, OPTION(ports.leaf_vl_stall_count), 0, NULL,
     "The same toward a host"},
    {"local_phy_errors_threshold", NUMBER, 0, 15, OPTION(ports.local_phy_errors), 0, NULL,
     "How many physical errors make a port send a trap"},
    {"overrun_errors_threshold", NUMBER, 0, 15, OPTION(ports.overrun_errors), 0, NULL,
     "How many buffer overruns make a port send a trap"},
    {"max_op_vls", NUMBER, 1, 5, OPTION(max_op_vls), 0, NULL,
     "The most lanes on a link: 1 to 5 stand for 1, 2, 4, 8 and 15"},
    {"part_enforce", ENFORCEMENT, 0, 0, OPTION(enforcement), 0, NULL,
     "Whether switches check P_Keys: both, in, out or off"},
    {"allow_both_pkeys", SWITCH, 0, 0, OPTION(allow_both_pkeys), 0, NULL,
     "Whether the membership both puts a full and a limited key into a table"},
    {"floating_lid", SWITCH, 0, 0, OPTION(floating_lid), 0, NULL,
     "Whether the master's LID moves to its successor. TRUE needs --disruptive"},
    {"qos", SWITCH, 0, 0, OPTION(qos), 0, NULL,
     "Whether qsm writes the lanes' tables (TRUE), or ignores all SLs (FALSE)"},
    {"port_counters", ON_OFF, 0, 0, OPTION(cables.is_off), 0, NULL,
     "Whether a member reads the ports' counters: on or off"},
    {"traffic_interval", COUNT, 0, 3600, OPTION(cables.traffic_interval), 0, NULL,
     "The seconds in which every counter is read once. 0 means 30, or more above 1,800 nodes"},
    {"cable_action", CABLE_ACTION, 0, 0, OPTION(cables.only_reports), 0, NULL,
     "What becomes of a failing cable between switches: drain or report"},
    {"cable_errors_10min", COUNT, 1, MAX_COUNT, OPTION(cables.errors_10min), 0, NULL,
     "How many physical errors within 10 minutes make a cable a failing one"},
    {"cable_errors_day", COUNT, 1, MAX_COUNT, OPTION(cables.errors_day), 0, NULL,
     "The same within a day"},
    {"cable_drops_10min", COUNT, 1, MAX_COUNT, OPTION(cables.drops_10min), 0, NULL,
     "How many drops of its link within 10 minutes make a cable a failing one"},
    {"cable_drops_day", COUNT, 1, MAX_COUNT, OPTION(cables.drops_day), 0, NULL,
     "The same within a day"},
    {"cable_drain_limit", COUNT, 1, 500, OPTION(cables.drain_limit), 0, NULL,
     "The most failing cables that qsm keeps drained at a time"},
    {"cable_clean_minutes", COUNT, 1, 10080, OPTION(cables.clean_minutes), 0, NULL,
     "How long a failing cable must be free of errors and drops to return, the first time"},
};

/* These come once for all ports, and then once for each kind. The defaults are OpenSM's. */
static const struct setting per_kind[] = {
    {"max_vls", NUMBER, 1, 15, LANES(max_vls), 0, "15", "The most lanes on a link"},
    {"high_limit", NUMBER, 0, 255, LANES(high_limit), 0, "0",
     "How many times 4 KB go at high priority before low gets a turn. 255 is no limit"},
    {"vlarb_high", ARBITRATION, 0, 0, LANES(high), 0,
     "0:4,1:0,2:0,3:0,4:0,5:0,6:0,7:0,8:0,9:0,10:0,11:0,12:0,13:0,14:0",
     "Up to 64 pairs of a lane and its weight, from 0 to 255, at high priority"},
    {"vlarb_low", ARBITRATION, 0, 0, LANES(low), 0,
     "0:0,1:4,2:4,3:4,4:4,5:4,6:4,7:4,8:4,9:4,10:4,11:4,12:4,13:4,14:4",
     "The same at low priority"},
    {"sl2vl", VL_LIST, 0, 0, LANES(vls), 0, "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,7",
     "The lane of each SL. Lane 15 drops the SL, and the SA gives no path for it"},
};
static const char *const kind_prefixes[] = {"qos_", "qos_ca_", "qos_sw0_", "qos_swe_", "qos_rtr_"};

/* The types whose values are words, which are stored by their place in the list. */
static const struct {
    const char *expected, *words[5];
} choices[] = {
    [SWITCH] = {"TRUE or FALSE", {"FALSE", "TRUE"}},
    [ENFORCEMENT] = {"both, in, out or off", {"off", "in", "out", "both"}},
    [ON_OFF] = {"on or off", {"on", "off"}},
    [CABLE_ACTION] = {"drain or report", {"drain", "report"}},
};

enum { N_PLAIN = ARRAY_SIZE(plain), N_PER_KIND = ARRAY_SIZE(per_kind), MAX_VL = 15 };
_Static_assert(N_PLAIN + N_PER_KIND * (1 + FABRIC_PORT_KINDS) == SETTINGS_COUNT, "miscounted");

static const struct setting *setting_at(size_t index)
{
    return index < N_PLAIN ? &plain[index] : &per_kind[(index - N_PLAIN) % N_PER_KIND];
}

struct setting_name settings_name(size_t index)
{
    struct setting_name name;
    snprintf(name.text, sizeof(name.text), "%s%s",
             index < N_PLAIN ? "" : kind_prefixes[(index - N_PLAIN) / N_PER_KIND],
             setting_at(index)->name);
    return name;
}

bool settings_is_opensms(size_t index)
{
    return index >= N_PLAIN || plain[index].offset < OPTION(floating_lid);
}

int settings_find(struct span name)
{
    int index = SETTINGS_COUNT - 1;
    for (; index >= 0; index--) {
        const char *ending = setting_at(index)->name;
        if (name.size >= strlen(ending) && name.at[name.size - 1] == ending[strlen(ending) - 1] &&
            span_is(name, settings_name(index).text)) {
            break;
        }
    }
    return index;
}

static int read_word(const struct source *source, struct span value, enum type type, uint8_t *field)
{
    const char *const *words = choices[type].words;
    for (*field = 0; words[*field] != NULL; ++*field) {
        if (span_is_in_any_case(value, words[*field])) {
            return 0;
        }
    }
    return source_fail(source, value.at, "expected %s, not %s", choices[type].expected,
                       span_quote(value).text);
}

/* A short list is filled up with zeros, as in OpenSM. */
static int read_list(const struct source *source, struct span value, bool has_weights,
                     uint8_t *field)
{
    size_t room = has_weights ? FABRIC_ARBITRATION_ENTRIES : FABRIC_SLS;
    for (size_t i = 0; value.size > 0; i++) {
        struct span weight = span_take(&value, ',');
        struct span vl = has_weights ? span_take(&weight, ':') : weight;
        uint64_t number;
        if (i == room) {
            return source_fail(source, vl.at, "the list has more than %zu entries", room);
        }
        if (weight.at == NULL) {
            return source_fail(source, vl.at, "expected VL:WEIGHT, not %s", span_quote(vl).text);
        }
        if (source_number(source, vl, "a VL", 0, MAX_VL - has_weights, &number) < 0) {
            return -EINVAL;
        }
        *field++ = (uint8_t)number;
        if (has_weights) {
            if (source_number(source, span_trim(weight), "a weight", 0, UINT8_MAX, &number) < 0) {
                return -EINVAL;
            }
            *field++ = (uint8_t)number;
        }
    }
    return 0;
}

/* Writes the setting's part of 'row', which must be zero there. */
static int read_value(size_t index, const struct source *source, struct span value, void *row)
{
    const struct setting *setting = setting_at(index);
    uint8_t *field = (uint8_t *)row + setting->offset;
    uint64_t number = 0;
    int rc;
    switch (setting->type) {
    case NUMBER:
        rc = source_number(source, value, settings_name(index).text, setting->min, setting->max,
                           &number);
        *field = (uint8_t)number;
        return rc;
    case COUNT:
        rc = source_number(source, value, setting->name, setting->min, setting->max, &number);
        memcpy(field, &(uint32_t){(uint32_t)number}, sizeof(uint32_t));
        return rc;
    case PREFIX:
        /* Above this, a GID would be a multicast one. */
        rc = source_number(source, value, setting->name, 1, (UINT64_C(0xFF) << 56) - 1, &number);
        memcpy(field, &number, sizeof(number));
        return rc;
    case SWITCH:
    case ENFORCEMENT:
    case ON_OFF:
    case CABLE_ACTION:
        return read_word(source, value, setting->type, field);
    default:
        return read_list(source, value, setting->type == ARBITRATION, field);
    }
}

static void print_value(size_t index, const void *row, char text[SETTINGS_VALUE_SIZE])
{
    const struct setting *setting = setting_at(index);
    const uint8_t *field = (const uint8_t *)row + setting->offset;
    struct buffer out = {0};
    uint64_t prefix;
    uint32_t count;
    switch (setting->type) {
    case NUMBER:
        policy_print(&out, "%u", *field);
        break;
    case COUNT:
        memcpy(&count, field, sizeof(count));
        policy_print(&out, "%" PRIu32, count);
        break;
    case PREFIX:
        memcpy(&prefix, field, sizeof(prefix));
        policy_print(&out, "0x%016" PRIx64, prefix);
        break;
    case SWITCH:
    case ON_OFF:
    case CABLE_ACTION:
        policy_print(&out, "%s", *field <= 1 ? choices[setting->type].words[*field] : "");
        break;
    case ENFORCEMENT:
        policy_print(&out, "%s", choices[ENFORCEMENT].words[*field]);
        break;
    case VL_LIST:
        for (size_t sl = 0; sl < FABRIC_SLS; sl++) {
            policy_print(&out, "%s%u", sl > 0 ? "," : "", field[sl]);
        }
        break;
    case ARBITRATION:
        for (size_t i = 0;
             i == 0 || i < bits_used(field, sizeof(uint8_t[2]) * FABRIC_ARBITRATION_ENTRIES);
             i += 2) {
            policy_print(&out, "%s%u:%u", i > 0 ? "," : "", field[i], field[i + 1]);
        }
        break;
    }
    buffer_put(&out, "", 1);
    snprintf(text, SETTINGS_VALUE_SIZE, "%s", (const char *)out.bytes);
    buffer_close(&out);
}

int settings_set(struct settings *settings, size_t index, const struct source *source,
                 struct span value)
{
    const struct setting *setting = setting_at(index);
    struct fabric_settings options = {0};
    struct fabric_lanes lanes = {0};
    void *row = index < N_PLAIN ? (void *)&options : (void *)&lanes;
    if (value.size == 0) {
        return source_fail(source, value.at, "%s has no value", settings_name(index).text);
    }
    if (span_is(value, "(null)") || (setting == &per_kind[0] && span_is(value, "0")) ||
        (setting == &per_kind[1] && span_is(value, "-1"))) {
        settings->values[index][0] = '\0';
        return 0;
    }
    int rc = read_value(index, source, value, row);
    if (rc == 0) {
        print_value(index, row, settings->values[index]);
    }
    return rc;
}

int settings_parse(struct settings *settings, const struct source *source)
{
    struct span rest = source->text;
    for (struct span line; span_take_line(&rest, &line);) {
        struct span name = span_take_word(&line);
        int index = settings_find(name);
        if (index < 0) {
            /* Only the name is shown, since the rest may be a key. */
            struct span shown = span_take(&name, '=');
            return source_fail(source, shown.at,
                               settings_find(shown) >= 0
                                   ? "%s takes its value after a space, with no equals sign"
                                   : "expected a setting and its value, and %s is none (qsmctl "
                                     "import reads a whole opensm.conf)",
                               span_quote(shown).text);
        }
        if (settings_set(settings, index, source, line) < 0) {
            return -EINVAL;
        }
    }
    return 0;
}

void settings_print(const struct settings *settings, struct buffer *out)
{
    for (size_t i = 0; i < SETTINGS_COUNT; i++) {
        if (settings->values[i][0] != '\0') {
            policy_print(out, "%s %s\n", settings_name(i).text, settings->values[i]);
        }
    }
}

/* 'text' has been checked. */
static void store_value(size_t index, const char *text, void *row)
{
    struct error unused;
    read_value(index, &(struct source){.name = "", .text = span_of(text), .error = &unused},
               span_of(text), row);
}

static size_t index_for_kind(size_t kind, size_t which)
{
    return N_PLAIN + (1 + kind) * N_PER_KIND + which;
}

static void store_lanes(const struct settings *settings, uint64_t kind, struct fabric *fabric)
{
    struct fabric_lanes *lanes = table_put(&fabric->lanes, kind, row_new(sizeof(*lanes)));
    lanes->kind = kind;
    for (size_t i = 0; i < N_PER_KIND; i++) {
        const char *own = settings->values[index_for_kind(kind, i)];
        const char *common = settings->values[N_PLAIN + i];
        store_value(N_PLAIN + i,
                    *own != '\0'      ? own
                    : *common != '\0' ? common
                                      : per_kind[i].fallback,
                    lanes);
    }
}

void settings_store(const struct settings *settings, struct fabric *fabric)
{
    unsigned old_qos = fabric_settings(fabric)->qos;
    struct fabric_settings *options = table_put(&fabric->settings, 0, row_new(sizeof(*options)));
    memcpy(options, fabric_settings(NULL), sizeof(*options));
    for (size_t i = 0; i < N_PLAIN; i++) {
        if (settings->values[i][0] != '\0') {
            store_value(i, settings->values[i], options);
        }
        if (plain[i].given != 0) {
            ((uint8_t *)options)[plain[i].given] = settings->values[i][0] != '\0';
        }
    }
    for (uint64_t kind = 0; kind < FABRIC_PORT_KINDS; kind++) {
        if (options->qos == FABRIC_QOS_ON) {
            store_lanes(settings, kind, fabric);
        } else if (options->qos != old_qos) {
            table_remove(&fabric->lanes, kind);
        }
    }
    if (bytes_equal(options, fabric_settings(NULL), sizeof(*options))) {
        table_remove(&fabric->settings, 0);
    }
}

void settings_in_force(const struct fabric *fabric, struct settings *settings)
{
    const struct fabric_subnet *found = fabric_subnet(fabric);
    struct fabric_settings options = *fabric_settings(fabric);
    if (found != NULL && found->planned) {
        options.prefix = options.has_prefix ? options.prefix : found->found_prefix;
        options.lmc = options.has_lmc ? options.lmc : found->found_lmc;
        options.has_prefix = options.has_lmc = true;
    }
    if (found != NULL && found->has_priority) {
        options.priority = found->priority;
        options.has_priority = true;
    }
    options.cables = fabric_cable_settings(fabric);
    memset(settings, 0, sizeof(*settings));
    for (size_t i = 0; i < N_PLAIN; i++) {
        if (plain[i].given == 0 || ((const uint8_t *)&options)[plain[i].given]) {
            print_value(i, &options, settings->values[i]);
        }
    }
    TABLE_FOREACH (struct fabric_lanes, lanes, fabric->lanes) {
        for (size_t i = 0; lanes->sample_guid == 0 && i < N_PER_KIND; i++) {
            print_value(N_PLAIN + i, lanes, settings->values[index_for_kind(lanes->kind, i)]);
        }
    }
}

bool settings_describe(size_t index, struct setting_description *description)
{
    if (index >= N_PLAIN + N_PER_KIND) {
        return false;
    }
    const struct setting *setting = setting_at(index);
    *description = (struct setting_description){.meaning = setting->meaning};
    if (setting->type == NUMBER || setting->type == COUNT) {
        snprintf(description->range, sizeof(description->range), "%u to %u", setting->min,
                 setting->max);
    }
    if (setting->fallback != NULL) {
        snprintf(description->fallback, sizeof(description->fallback), "%s", setting->fallback);
    } else if (setting->given == 0) {
        struct fabric_settings usual = *fabric_settings(NULL);
        usual.cables = fabric_cable_settings(NULL);
        print_value(index, &usual, description->fallback);
    }
    return true;
}

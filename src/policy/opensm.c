#include "policy/opensm.h"

#include "base/log.h"

enum { MAX_LMC = 7 };

#define EXPECTED "expected an option of opensm.conf, a space and a value"

static bool is_option_name(struct span name)
{
    return name.size <= 64 && name.at[0] >= 'A' && !span_has(name, '=') && !span_has(name, ':') &&
           !span_has(name, '\0');
}

/* Without the entries that OpenSM drops for being too many, or an empty last one. */
static struct span cut_list(struct span value, size_t room)
{
    struct span rest = value, last = {value.at, 0};
    for (size_t i = 0; i < room && rest.size > 0; i++) {
        last = span_take(&rest, ',');
    }
    return (struct span){value.at, last.at + last.size - value.at};
}

static struct span as_opensm_reads(struct span name, struct span value)
{
    enum { MOST_LANES = 5 };
    uint64_t number;
    if (span_is(name, "qos") || span_is(name, "allow_both_pkeys")) {
        return span_of(span_is(value, "TRUE") ? "TRUE" : "FALSE");
    }
    if (span_is(name, "part_enforce") && !span_is(value, "in") && !span_is(value, "out") &&
        !span_is(value, "off")) {
        return span_of("both");
    }
    if (span_is(name, "max_op_vls") && span_number(value, &number) && number > MOST_LANES) {
        return span_of("5");
    }
    if (memmem(name.at, name.size, "sl2vl", strlen("sl2vl")) != NULL) {
        return cut_list(value, FABRIC_SLS);
    }
    return memmem(name.at, name.size, "vlarb", strlen("vlarb")) != NULL
               ? cut_list(value, FABRIC_ARBITRATION_ENTRIES)
               : value;
}

/* OpenSM runs with any value, so none is refused. */
static void take_setting(struct source *source, struct settings *settings, size_t index,
                         struct span name, struct span value)
{
    struct error cause;
    struct span taken = as_opensm_reads(name, value);
    if (settings_set(settings, index, &(struct source){.text = taken, .error = &cause}, taken) <
        0) {
        source_warn(source, name.at, "%s is left out: %s", settings_name(index).text, cause.text);
    } else if (taken.size != value.size || memcmp(taken.at, value.at, value.size) != 0) {
        source_warn(source, name.at, "%s %s is taken as %s, which is what OpenSM makes of it",
                    settings_name(index).text, span_quote(value).text, span_quote(taken).text);
    }
}

/* Hears of each option once, with the value that counts. */
static void report_skipped(struct table *skipped, struct span text, opensm_skip_fn *skip, void *ctx)
{
    for (struct span name, value; opensm_take_option(&text, &name, &value);) {
        const char *const *last = table_get(skipped, span_hash(name));
        const struct opensm_option *option = opensm_find_option(name);
        if (last != NULL && *last == name.at &&
            !(option != NULL ? opensm_is_default(option, value) : span_is(value, "(null)"))) {
            skip(ctx, name, option != NULL ? option->instead : NULL);
        }
    }
}

int opensm_read_conf(struct source *source, struct settings *settings, struct fabric *fabric,
                     opensm_skip_fn *skip, void *ctx)
{
    struct opensm_keys keys = {0};
    struct table *skipped = NULL;
    struct span rest = source->text;
    const char *stray = NULL;
    bool has_option = false;
    int qos = settings_find(span_of("qos")), rc = 0;
    for (struct span name, value; rc == 0 && opensm_take_option(&rest, &name, &value);) {
        if (settings->values[qos][0] == '\0') {
            /* Unless it is told otherwise, OpenSM gives every path SL 0. */
            settings_set(settings, qos, source, span_of("FALSE"));
        }
        bool is_known = opensm_find_option(name) != NULL;
        int index = is_known ? -1 : settings_find(name);
        has_option |= is_known || index >= 0;
        if (!is_option_name(name)) {
            stray = stray != NULL ? stray : name.at;
            source_warn(source, name.at, "this line is left out, as it is by OpenSM: " EXPECTED);
        } else if (index >= 0) {
            take_setting(source, settings, index, name, value);
        } else if (!span_is(name, "no_partition_enforcement") &&
                   (rc = opensm_take_key_option(&keys, source, name, value)) == -ENOENT) {
            *(const char **)table_put(&skipped, span_hash(name), row_new(sizeof(name.at))) =
                name.at;
            rc = 0;
        }
    }
    if (rc == 0 && stray != NULL && !has_option) {
        rc = source_fail(source, stray, EXPECTED);
    }
    /* This outranks part_enforce, wherever it stands. */
    if (rc == 0 && span_is(opensm_option_value(source->text, "no_partition_enforcement"), "TRUE")) {
        rc = settings_set(settings, settings_find(span_of("part_enforce")), source, span_of("off"));
    }
    if (rc == 0) {
        report_skipped(skipped, source->text, skip, ctx);
    }
    table_free(skipped);
    return rc < 0 ? rc : opensm_store_keys(&keys, source, fabric);
}

/* A host stands for the switch that it is cabled to. */
static uint64_t find_root(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_port *port = fabric_port_of(fabric, guid);
    const struct fabric_node *node =
        port != NULL ? fabric_node_of(port) : fabric_node(fabric, guid);
    if (node == NULL) {
        return fabric->nodes == NULL ? guid : 0;
    }
    return fabric_is_switch(node) ? node->guid : (port != NULL ? port : &node->ports[1])->peer_guid;
}

void opensm_read_roots(struct source *source, struct fabric *fabric)
{
    struct span rest = source->text;
    table_clear(&fabric->roots);
    for (struct span line; span_take_line(&rest, &line);) {
        struct span word = span_take_word(&line);
        uint64_t guid;
        if (span_number(word, &guid) && (guid = find_root(fabric, guid)) != 0) {
            table_add(&fabric->roots, guid, sizeof(struct fabric_root));
        } else {
            source_warn(source, word.at, "%s is left out, because it names no switch in the fabric",
                        span_quote(word).text);
        }
    }
}

static int read_address(const struct source *source, struct span line,
                        struct fabric_address *address)
{
    const char *at = line.at;
    uint64_t first, last;
    if (source_number(source, span_take_word(&line), "a port GUID", 1, UINT64_MAX, &address->guid) <
            0 ||
        source_number(source, span_take_word(&line), "the first LID", 1, MAD_LID_UNICAST_MAX,
                      &first) < 0 ||
        source_number(source, line, "the last LID", first, MAD_LID_UNICAST_MAX, &last) < 0) {
        return -EINVAL;
    }
    address->lid = (uint16_t)first;
    for (address->lmc = 0; address->lmc <= MAX_LMC; address->lmc++) {
        if (last - first + 1 == 1U << address->lmc && first % (1U << address->lmc) == 0) {
            return 0;
        }
    }
    return source_fail(source, at, "no LMC gives the LIDs from %#" PRIx64 " to %#" PRIx64, first,
                       last);
}

int opensm_read_lids(struct source *source, struct fabric *fabric, size_t *n_added)
{
    struct span rest = source->text;
    *n_added = 0;
    for (struct span line; span_take_line(&rest, &line);) {
        /* Of all absent ports, these are the first to lose their LIDs if there are too few. */
        struct fabric_address address = {.absent_since_s = 1};
        if (read_address(source, line, &address) < 0) {
            return -EINVAL;
        }
        const struct fabric_address *other = fabric_address(fabric, address.guid);
        for (unsigned i = 0; other == NULL && i < 1U << address.lmc; i++) {
            other = fabric_address_of_lid(fabric, address.lid + i);
        }
        if (other == NULL) {
            fabric_put_address(fabric, &address);
            ++*n_added;
        } else if (other->guid != address.guid || other->lid != address.lid) {
            source_warn(source, line.at, "this line is left out, because " GUID_FMT " has LID %u",
                        other->guid, other->lid);
        }
    }
    return 0;
}

static bool uses_sls(const struct fabric *fabric)
{
    bool uses = fabric->qos_rules != NULL;
    TABLE_FOREACH (struct fabric_partition, partition, fabric->partitions) {
        uses |= partition->sl != 0;
    }
    return uses;
}

void opensm_print_conf(const struct fabric *fabric, struct buffer *out)
{
    struct settings settings;
    settings_in_force(fabric, &settings);
    /* The cluster's priority would only make OpenSM its equal. */
    settings.values[settings_find(span_of("sm_priority"))][0] = '\0';
    for (size_t i = 0; i < SETTINGS_COUNT; i++) {
        if (!settings_is_opensms(i)) {
            settings.values[i][0] = '\0';
        }
    }
    settings_print(&settings, out);
    if (fabric_settings(fabric)->qos == FABRIC_QOS_AS_FOUND) {
        policy_print(out, "qos %s\n", uses_sls(fabric) ? "TRUE" : "FALSE");
    }
    opensm_print_key_options(fabric, out);
}

/* OpenSM ends each entry with an empty line. */
void opensm_print_lids(const struct fabric *fabric, struct buffer *out)
{
    for (unsigned lid = 1; lid <= MAD_LID_UNICAST_MAX; lid++) {
        const struct fabric_address *address = fabric_address_of_lid(fabric, lid);
        if (address != NULL && address->lid == lid) {
            policy_print(out, GUID_FMT " 0x%04x 0x%04x\n\n", address->guid, lid,
                         lid + (1U << address->lmc) - 1);
        }
    }
}

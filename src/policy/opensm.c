#include "policy/opensm.h"

#include "base/log.h"

enum { MAX_LMC = 7 };

static const char *reason_to_skip(struct span name)
{
    static const char *const reasons[][2] = {
        {"sm_priority", "qsm must outrank OpenSM to take over, and has 14 unless it is set"},
        {"guid", "each qsmd is given its own port"},
        {"sa_key", "give it to each qsmd with --sa-key"},
        {"partition_config_file", "give that file with --partitions"},
        {"qos_policy_file", "give that file with --qos-policy"},
        {"routing_engine", "qsm keeps sound routes, and chooses new ones to suit the topology"},
        {"root_guid_file", "see qsmctl routes roots"},
        {"lfts_file", "see qsmctl routes load"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
        if (span_is(name, reasons[i][0])) {
            return reasons[i][1];
        }
    }
    return NULL;
}

static bool is_option_name(struct span name)
{
    return name.size <= 64 && name.at[0] >= 'A' && !span_has(name, '=') && !span_has(name, ':') &&
           !span_has(name, '\0');
}

int opensm_read_conf(const struct source *source, struct settings *settings, struct fabric *fabric,
                     opensm_skip_fn *skip, void *ctx)
{
    struct opensm_keys keys = {0};
    struct span rest = source->text;
    bool enforces_nothing = false; /* This outranks part_enforce, wherever it stands. */
    int qos = settings_find(span_of("qos")), rc = 0;
    for (struct span value; rc == 0 && span_take_line(&rest, &value);) {
        if (settings->values[qos][0] == '\0') {
            /* Unless it is told otherwise, OpenSM gives every path SL 0. */
            settings_set(settings, qos, source, span_of("FALSE"));
        }
        struct span name = span_take_word(&value);
        const char *reason = reason_to_skip(name);
        int index = reason == NULL ? settings_find(name) : -1;
        if (!is_option_name(name)) {
            rc = source_fail(source, name.at,
                             "expected an option of opensm.conf, a space and a value");
        } else if (index >= 0) {
            rc = settings_set(settings, index, source, value);
        } else if (span_is(name, "no_partition_enforcement")) {
            enforces_nothing = span_is_in_any_case(value, "TRUE");
        } else if ((rc = opensm_take_key_option(&keys, source, name, value)) == -ENOENT) {
            skip(ctx, name, span_is(value, "(null)") ? NULL : reason);
            rc = 0;
        }
    }
    if (rc == 0 && enforces_nothing) {
        rc = settings_set(settings, settings_find(span_of("part_enforce")), source, span_of("off"));
    }
    return rc < 0 ? rc : opensm_store_keys(&keys, source, fabric);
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

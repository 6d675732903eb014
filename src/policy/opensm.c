#include "policy/opensm.h"

#include "base/log.h"
#include "fabric/keys.h"

enum { MAX_LMC = 7, MAX_OLD_KEYS = 16 };

enum secret { SM_KEY, M_KEY, M_KEY_LEASE, M_KEY_PROTECTION, SECRETS };

static const struct {
    const char *name;
    uint64_t max;
} secrets[] = {
    [SM_KEY] = {"sm_key", UINT64_MAX},
    [M_KEY] = {"m_key", UINT64_MAX},
    [M_KEY_LEASE] = {"m_key_lease_period", UINT16_MAX},
    [M_KEY_PROTECTION] = {"m_key_protection_level", 3},
};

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

static void store_secrets(const uint64_t values[SECRETS], struct fabric *fabric)
{
    if (values[M_KEY] == 0 && values[SM_KEY] == fabric_sm_key(fabric)) {
        return;
    }
    struct fabric_secrets *row = fabric_edit_secrets(fabric);
    row->sm_key = values[SM_KEY];
    if (values[M_KEY] != 0) {
        uint64_t old = row->sets_m_key && row->m_key != values[M_KEY] ? row->m_key : 0;
        row->sets_m_key = true;
        row->m_key = values[M_KEY];
        row->m_key_lease_s = (uint16_t)values[M_KEY_LEASE];
        row->m_key_protection = (uint8_t)values[M_KEY_PROTECTION];
        fabric_add_old_key(fabric, old);
    }
}

/* Returns -ENOENT if the option is none of them. */
static int read_secret(const struct source *source, struct span name, struct span value,
                       uint64_t values[SECRETS])
{
    for (size_t i = 0; i < SECRETS; i++) {
        if (span_is(name, secrets[i].name)) {
            return span_number(value, &values[i]) && values[i] <= secrets[i].max
                       ? 0
                       : source_fail(source, value.at, "%s must be a number of at most %#" PRIx64,
                                     secrets[i].name, secrets[i].max);
        }
    }
    return -ENOENT;
}

static bool is_option_name(struct span name)
{
    return name.size <= 64 && name.at[0] >= 'A' && !span_has(name, '=') && !span_has(name, ':') &&
           !span_has(name, '\0');
}

int opensm_read_conf(const struct source *source, struct settings *settings, struct fabric *fabric,
                     opensm_skip_fn *skip, void *ctx)
{
    uint64_t values[SECRETS] = {[SM_KEY] = fabric_sm_key(fabric)};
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
        } else if ((rc = read_secret(source, name, value, values)) == -ENOENT) {
            skip(ctx, name, span_is(value, "(null)") ? NULL : reason);
            rc = 0;
        }
    }
    if (rc == 0 && enforces_nothing) {
        rc = settings_set(settings, settings_find(span_of("part_enforce")), source, span_of("off"));
    }
    if (rc == 0) {
        store_secrets(values, fabric);
    }
    return rc;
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

int opensm_read_m_keys(const struct source *source, struct fabric *fabric)
{
    const struct fabric_secrets *own = table_get(fabric->secrets, 0);
    struct span rest = source->text;
    for (struct span line; span_take_line(&rest, &line);) {
        const char *at = line.at;
        uint64_t guid, key;
        if (!span_number(span_take_word(&line), &guid) || !span_number(line, &key)) {
            return source_fail(source, at, "expected a port GUID and its M_Key");
        }
        if (own == NULL || !own->sets_m_key || own->m_key != key) {
            fabric_add_old_key(fabric, key);
        }
        if (table_count(fabric->old_keys) > MAX_OLD_KEYS) {
            return source_fail(source, at,
                               "there are more than %d different M_Keys, and qsm tries "
                               "each on every port",
                               MAX_OLD_KEYS);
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
    const struct fabric_secrets *own = table_get(fabric->secrets, 0);
    policy_print(out, "sm_key " GUID_FMT "\n", fabric_sm_key(fabric));
    if (own != NULL && own->sets_m_key) {
        policy_print(out, "m_key " GUID_FMT "\nm_key_lease_period %u\nm_key_protection_level %u\n",
                     own->m_key, own->m_key_lease_s, own->m_key_protection);
    }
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

void opensm_print_m_keys(const struct fabric *fabric, struct buffer *out)
{
    const struct fabric_secrets *own = table_get(fabric->secrets, 0);
    if (own == NULL || !own->sets_m_key) {
        return;
    }
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        policy_print(out, GUID_FMT " " GUID_FMT "\n\n", address->guid, own->m_key);
    }
}

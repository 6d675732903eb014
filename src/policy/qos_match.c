/* Finds the QoS rule for a path. It allocates nothing, and runs on any thread. */
#include <stdio.h>

#include "fabric/blob.h"
#include "policy/partitions.h"
#include "policy/qos.h"

static bool lists(const struct fabric *fabric, enum qos_list list, uint64_t owner, uint64_t value)
{
    struct blob_cursor cursor = blob_seek(fabric->qos_lists, qos_blob(list, owner), value);
    struct blob_pair range;
    return blob_next(&cursor, &range) && range.value <= value;
}

static bool has_list(const struct fabric *fabric, enum qos_list list, uint64_t owner)
{
    return blob_seek(fabric->qos_lists, qos_blob(list, owner), 0).chunk != NULL;
}

static bool is_named(const struct fabric *fabric, uint64_t group, const struct fabric_port *port)
{
    char description[MAD_SMP_DATA_SIZE + 1];
    char name[sizeof(description) + sizeof("/P255")];
    snprintf(name, sizeof(name), "%s/P%u", fabric_describe(fabric_node_of(port), description),
             port->number);
    return lists(fabric, QOS_PORT_NAMES, group, span_hash(span_of(name)));
}

static bool is_in_partitions(const struct fabric *fabric, uint64_t group,
                             const struct fabric_port *port)
{
    struct fabric_keys keys = fabric_keys(table_get(fabric->pkeys, port->guid));
    for (size_t i = 0; i < keys.count; i++) {
        unsigned pkey = keys.keys[i] & MAD_PKEY_DEFAULT;
        const struct fabric_partition *partition = fabric_partition(fabric, pkey);
        if ((pkey != 0 && lists(fabric, QOS_MEMBER_PKEYS, group, pkey)) ||
            (partition != NULL &&
             lists(fabric, QOS_PARTITION_NAMES, group, span_hash(span_of(partition->name))))) {
            return true;
        }
    }
    return false;
}

static bool is_in_group(const struct fabric *fabric, uint64_t group, const struct fabric_port *port)
{
    return lists(fabric, QOS_GUIDS, group, port->guid) ||
           lists(fabric, QOS_SUBJECTS, group, SUBJECT_ALL) ||
           lists(fabric, QOS_SUBJECTS, group, fabric_node_of(port)->type) ||
           (lists(fabric, QOS_SUBJECTS, group, SUBJECT_SELF) &&
            table_get(fabric->members, port->guid) != NULL) ||
           (has_list(fabric, QOS_PORT_NAMES, group) && is_named(fabric, group, port)) ||
           ((has_list(fabric, QOS_MEMBER_PKEYS, group) ||
             has_list(fabric, QOS_PARTITION_NAMES, group)) &&
            is_in_partitions(fabric, group, port));
}

static bool is_in_groups(const struct fabric *fabric, enum qos_list list, uint64_t rule,
                         const struct fabric_port *port)
{
    struct blob_cursor cursor = blob_seek(fabric->qos_lists, qos_blob(list, rule), 0);
    for (struct blob_pair range; blob_next(&cursor, &range);) {
        for (uint64_t group = range.value; group <= range.key; group++) {
            if (is_in_group(fabric, group, port)) {
                return true;
            }
        }
    }
    return false;
}

static bool meets(const struct fabric *fabric, enum qos_list list, uint64_t rule,
                  const struct qos_question *question)
{
    switch (list) {
    case QOS_SOURCES:
        return is_in_groups(fabric, list, rule, question->from);
    case QOS_DESTINATIONS:
        return is_in_groups(fabric, list, rule, question->to);
    case QOS_EITHER_END:
        return is_in_groups(fabric, list, rule, question->from) ||
               is_in_groups(fabric, list, rule, question->to);
    case QOS_CLASSES:
        return question->has_class && lists(fabric, list, rule, question->qos_class);
    case QOS_SERVICES:
        return question->has_service_id && lists(fabric, list, rule, question->service_id);
    default:
        return question->pkey != 0 && lists(fabric, list, rule, question->pkey & MAD_PKEY_DEFAULT);
    }
}

const struct fabric_qos_rule *qos_match(const struct fabric *fabric,
                                        const struct qos_question *question)
{
    const struct fabric_qos_rule *rule;
    for (uint64_t number = 0; (rule = table_get(fabric->qos_rules, number)) != NULL; number++) {
        bool matches = true;
        /* Backward, since numbers are cheaper to test than ports. */
        for (int list = QOS_PKEYS; matches && list >= QOS_SOURCES; list--) {
            matches = !(rule->criteria >> list & 1) || meets(fabric, list, number, question);
        }
        if (matches) {
            break;
        }
    }
    return rule;
}

bool qos_allows_key(const struct fabric *fabric, const struct fabric_qos_rule *rule, uint16_t pkey)
{
    return !(rule->criteria >> QOS_LEVEL_PKEYS & 1) ||
           lists(fabric, QOS_LEVEL_PKEYS, rule->level, pkey & MAD_PKEY_DEFAULT);
}

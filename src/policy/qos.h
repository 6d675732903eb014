/*
 * OpenSM's qos-policy.conf: rules that choose the SL of a path, and limit its MTU and rate.
 *
 * In the replicated state each list of a rule, a level or a port group is a blob of ranges: sorted,
 * apart from each other, and each a pair of its last value and its first. Names are listed as
 * hashes.
 */
#ifndef QSM_POLICY_QOS_H
#define QSM_POLICY_QOS_H

#include "fabric/fabric.h"
#include "policy/scan.h"

enum { QOS_MAX_ITEMS = 2000 }; /* Of rules, of levels, and of port groups. */

enum qos_list {
    /* A rule's. The first three hold numbers of port groups. */
    QOS_SOURCES,
    QOS_DESTINATIONS,
    QOS_EITHER_END,
    QOS_CLASSES,
    QOS_SERVICES,
    QOS_PKEYS,
    /* A level's. */
    QOS_LEVEL_PKEYS,
    /* A port group's. */
    QOS_GUIDS,
    QOS_PORT_NAMES,
    QOS_MEMBER_PKEYS,
    QOS_PARTITION_NAMES,
    QOS_SUBJECTS, /* enum subject */
    QOS_LISTS
};

/* The blob that holds a list of the rule, level or group with that number. */
static inline uint64_t qos_blob(enum qos_list list, uint64_t owner)
{
    return owner * QOS_LISTS + list;
}

/* Replaces the rules in 'fabric', and appends the text to 'tidy' without its comments. After a
 * failure, 'fabric' is only good for closing. */
int qos_store(struct source *source, struct fabric *fabric, struct buffer *tidy);

/* What a request for a path says. */
struct qos_question {
    const struct fabric_port *from, *to;
    uint64_t service_id;
    uint16_t qos_class, pkey; /* The key is zero if none was asked for. */
    bool has_service_id, has_class;
};

/* The first rule that matches, or NULL. */
const struct fabric_qos_rule *qos_match(const struct fabric *fabric,
                                        const struct qos_question *question);

/* Whether the rule's level lets a path use that partition. */
bool qos_allows_key(const struct fabric *fabric, const struct fabric_qos_rule *rule, uint16_t pkey);

#endif

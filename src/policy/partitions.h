/*
 * OpenSM's partitions.conf, as a list of rules that can be read, changed and written again.
 *
 * The order of rules and of members decides who gets what, so it is kept. Every rule has its key
 * spelled out once it has been read. policy/grants.h turns the list into what ports get.
 */
#ifndef QSM_POLICY_PARTITIONS_H
#define QSM_POLICY_PARTITIONS_H

#include "fabric/fabric.h"
#include "policy/comments.h"

enum { PARTITIONS_MAX_RULES = 1000000, PARTITIONS_MAX_MEMBERS = 4000000 };

/* The values from ADAPTERS to ROUTERS are those of enum mad_node_type. */
enum subject {
    SUBJECT_ALL,
    SUBJECT_ADAPTERS,
    SUBJECT_SWITCHES,
    SUBJECT_ROUTERS,
    SUBJECT_SELF,
    SUBJECT_GUID,
};

enum membership { MEMBERSHIP_NONE, MEMBERSHIP_LIMITED, MEMBERSHIP_FULL, MEMBERSHIP_BOTH };

struct group_flags {
    uint32_t qkey, flow_label;
    uint16_t scopes; /* A bit for each. */
    uint8_t mtu, rate, sl, traffic_class;
};

/* In these three, 'at' points into the source, and is for messages while that lasts. */
struct partition_rule {
    const char *at;
    struct group_flags flags;
    uint16_t pkey;
    uint8_t membership; /* Of a member that states none. */
    bool ipoib, indx0;
    bool is_keyless; /* The text gave no key. */
};

struct partition_member {
    const char *at;
    uint64_t guid;
    uint32_t rule;
    uint8_t subject, membership;
};

struct partition_mgid {
    const char *at;
    uint8_t mgid[MAD_GID_SIZE];
    struct group_flags flags;
    uint32_t rule;
};

/* Starts zeroed. Members and MGIDs are in the order of their rules. */
struct partitions {
    struct table *by_key;  /* struct fabric_partition */
    struct table *by_name; /* uint16_t: the lowest key, by a hash of the name. */
    struct comments comments;
    uint16_t last_free_key;
    struct partition_rule *rules;
    struct partition_member *members;
    struct partition_mgid *mgids;
    size_t n_rules, n_members, n_mgids;
    size_t rules_capacity, members_capacity, mgids_capacity;
};

void partitions_close(struct partitions *partitions);

/* Adds the rules of a text. After a failure the list is only good for closing. */
int partitions_parse(struct partitions *partitions, const struct source *source);

/* Appends a text that gives the same list here, and the same result in OpenSM. */
void partitions_print(const struct partitions *partitions, struct buffer *out);

/* Appends a policy that gives each port of 'fabric' the keys that it has now. */
void partitions_print_tables(const struct fabric *fabric, struct buffer *out);

/* Appends the head of a rule for a partition that was found in the ports' tables, with the flags of
 * the broadcast group that its hosts are using. */
void partitions_print_found_head(const struct fabric *fabric, uint16_t pkey, bool indx0,
                                 struct buffer *out);

/* Reads a keyword or a GUID. Returns false if it is neither. */
bool partitions_read_subject(struct span word, struct partition_member *member);
enum membership partitions_read_membership(struct span word);
/* 'subject' must be a keyword. */
const char *partitions_subject_name(enum subject subject);
const char *partitions_membership_name(enum membership membership);

/* Gives every rule of a partition the flag that is the source's text, which may also be no-ipoib or
 * no-indx0. Members keep their memberships. 'by_key' does not follow. */
int partitions_set_flag(struct partitions *partitions, uint16_t pkey, const struct source *source);

/* Drops the comments that an export has added: the descriptions of the ports in 'fabric'. */
void partitions_drop_descriptions(struct partitions *partitions, const struct fabric *fabric);

/* Drops every rule of a partition. */
void partitions_delete(struct partitions *partitions, uint16_t pkey);
/* Drops every mention of these subjects from a partition, or from all if 'pkey' is 0. */
void partitions_remove(struct partitions *partitions, uint16_t pkey,
                       const struct partition_member *members, size_t count);
/* Makes these the last mentions in a partition, which must have a rule. MEMBERSHIP_NONE stands for
 * that rule's default. */
void partitions_add(struct partitions *partitions, uint16_t pkey,
                    const struct partition_member *members, size_t count);

/* What a rule has until its flags say otherwise. */
extern const struct group_flags partitions_default_flags;

#endif

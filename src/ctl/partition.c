/* qsmctl partition. */
#include <limits.h>

#include "base/json.h"
#include "ctl/columns.h"
#include "ctl/edit.h"

static void add_headings(struct columns *columns, const char *const *headings)
{
    for (size_t i = 0; i < columns->count; i++) {
        columns_add(columns, "%s", headings[i]);
    }
}

static struct error describe_ipoib(const json_t *partition)
{
    struct error line = {"no"};
    if (json_true_at(partition, "ipoib")) {
        error_format(&line, "%lld bytes, %g Gb/s", json_integer_at(partition, "mtu_bytes"),
                     json_number_value(json_object_get(partition, "rate_gbps")));
    }
    return line;
}

static void print_list(const json_t *result)
{
    struct columns columns = {.count = 6};
    size_t index;
    const json_t *partition;
    add_headings(&columns, (const char *[]){"KEY", "NAME", "FULL", "LIMITED", "SL", "IPOIB"});
    json_array_foreach (json_object_get(result, "partitions"), index, partition) {
        columns_add(&columns, "%s", json_text_at(partition, "pkey"));
        columns_add(&columns, "%s", json_text_at(partition, "name"));
        columns_add(&columns, "%lld", json_integer_at(partition, "n_full"));
        columns_add(&columns, "%lld", json_integer_at(partition, "n_limited"));
        columns_add(&columns, "%lld", json_integer_at(partition, "sl"));
        columns_add(&columns, "%s", describe_ipoib(partition).text);
    }
    columns_print(&columns, stdout);
    columns_close(&columns);
    printf("Revision %lld.%s\n", json_integer_at(result, "revision"),
           json_true_at(result, "has_policy")
               ? ""
               : " No policy was given, so these are as they were found.");
    if (*json_text_at(result, "held_because") != '\0') {
        printf("Running ports gain no key until \"qsmctl partition confirm\", because %s.\n",
               json_text_at(result, "held_because"));
    }
}

static void print_partition(const json_t *result)
{
    struct columns columns = {.count = 4};
    size_t index;
    const json_t *member;
    printf("Partition %s %s, SL %lld, IPoIB: %s\n", json_text_at(result, "pkey"),
           json_text_at(result, "name"), json_integer_at(result, "sl"),
           describe_ipoib(result).text);
    add_headings(&columns, (const char *[]){"PORT", "MEMBERSHIP", "INDEX", "DESCRIPTION"});
    json_array_foreach (json_object_get(result, "members"), index, member) {
        columns_add(&columns, "%s", json_text_at(member, "guid"));
        columns_add(&columns, "%s", json_text_at(member, "membership"));
        if (json_object_get(member, "index") != NULL) {
            columns_add(&columns, "%lld", json_integer_at(member, "index"));
        } else {
            columns_add(&columns, "%s", json_true_at(member, "present") ? "not given" : "absent");
        }
        columns_add(&columns, "%s", json_text_at(member, "description"));
    }
    columns_print(&columns, stdout);
    columns_close(&columns);
}

static int list(struct invocation *invocation)
{
    return ctl_query(invocation, print_list);
}

static int take_partition(struct invocation *invocation)
{
    invocation->n_words--;
    return ctl_put_text(invocation, "partition", *invocation->words++);
}

static int show(struct invocation *invocation)
{
    int status = take_partition(invocation);
    return status == CTL_OK ? ctl_query(invocation, print_partition) : status;
}

static int change(struct invocation *invocation)
{
    int status = take_partition(invocation);
    return status == CTL_OK ? ctl_edit_with_words(invocation) : status;
}

static int run(const struct ctl *ctl, int argc, char **argv)
{
    static const struct verb verbs[] = {
        {"list", "partition_list", NULL, 0, 0, list},
        {"show", "partition_show", "one partition", 1, 1, show},
        {"create", "partition_create", "a name, and perhaps a key and flags", 1, INT_MAX, change},
        {"delete", "partition_delete", "one partition", 1, 1, change},
        {"add", "partition_add", "a partition and its new members", 2, INT_MAX, change},
        {"remove", "partition_remove", "a partition and members of it", 2, INT_MAX, change},
        {"confirm", "partition_confirm", NULL, 0, 0, ctl_edit},
        {0},
    };
    return ctl_run_verb(ctl, argc, argv, verbs, true);
}

const struct ctl_command ctl_partition = {
    .name = "partition",
    .arguments = "VERB ...",
    .summary = "Show or change who may talk to whom",
    .details = "Verbs:\n"
               "  list              List the partitions\n"
               "  show PART         List a partition's members\n"
               "  create NAME [KEY] [FLAG...]\n"
               "                    Make one, with flags such as ipoib, mtu=5 or defmember=full\n"
               "  delete PART       Delete one\n"
               "  add PART PORT[=full|=limited]...\n"
               "  remove PART PORT...\n"
               "  confirm           Let running ports have the keys that are being held "
               "back\n" CTL_DOCUMENT_VERBS(
                   "partitions.conf") "\nPART is a name or a key. PORT is a port GUID, a "
                                      "description or its first word,\n"
                                      "DESCRIPTION/P2 for a second port, or a keyword such as "
                                      "ALL_CAS.\n\n" CTL_EDIT_OPTIONS,
    .run = run,
};

/* What is said around the tables of partitions. */
#include "command/table.h"
#include "ctl/ctl.h"

static void print_list(const json_t *result)
{
    ctl_print_rows(command_find("partition list")->rows, result);
    printf("Revision %lld.%s\n", json_integer_at(result, "revision"),
           json_true_at(result, "has_policy")
               ? ""
               : " No policy was given, so these are as they were found.");
    if (*json_text_at(result, "held_because") != '\0') {
        printf("These are the ports' own keys, because %s: see \"qsmctl partition diff\".\n",
               json_text_at(result, "held_because"));
    }
}

static void print_differences(const json_t *result)
{
    const struct listing changes = {"rows",
                                    FIELDS({"guid", "PORT"}, {"description"}, {"pkey", "KEY"},
                                           {"name", "PARTITION"}, {"had"}, {"policy", "NOW"})};
    bool is_past = json_object_get(result, "revision") != NULL;
    if (json_integer_at(result, "total") > 0) {
        ctl_print_rows(is_past ? &changes : command_find("partition diff")->rows, result);
    } else {
        puts(is_past ? "No port's memberships have changed since."
                     : "No port is known to differ from the policy.");
    }
    if (*json_text_at(result, "held_because") != '\0') {
        printf("Keys are held, because %s. \"qsmctl partition confirm\" gives the ports what the "
               "policy says, and \"qsmctl partition adopt\" makes the policy say what they have.\n",
               json_text_at(result, "held_because"));
    }
}

static void print_partition(const json_t *result)
{
    printf("Partition %s %s, SL %lld, IPoIB: ", json_text_at(result, "pkey"),
           json_text_at(result, "name"), json_integer_at(result, "sl"));
    if (json_true_at(result, "ipoib")) {
        printf("%lld bytes, %g Gb/s\n", json_integer_at(result, "mtu_bytes"),
               json_number_at(result, "rate_gbps"));
    } else {
        puts("no");
    }
    ctl_print_rows(command_find("partition show")->rows, result);
}

const struct ctl_command partition_ctl[] = {
    {{"partition list"}, .print = print_list},
    {{"partition diff"}, .print = print_differences},
    {{"partition show"}, .print = print_partition},
    {{0}},
};

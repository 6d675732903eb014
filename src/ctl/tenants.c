/* What is said around the tables of hosts and tenants. */
#include "base/text.h"
#include "command/table.h"
#include "ctl/ctl.h"

static void print_host(const json_t *result)
{
    ctl_print_rows(command_find("host show")->rows, result);
    JSON_FOREACH (item, result, "unconfirmed") {
        printf("%s says that it belongs to this host: if so, run \"qsmctl host confirm %s\".\n",
               json_string_value(item), json_string_value(item));
    }
    JSON_FOREACH (item, result, "events") {
        printf("%s%s  %s\n", item_at == 0 ? "\n" : "",
               text_of_time(json_integer_at(item, "time")).text, json_text_at(item, "text"));
    }
}

static void print_tenant(const json_t *result)
{
    printf("Tenant %s, key %s, SL %lld\n", json_text_at(result, "name"),
           json_text_at(result, "pkey"), json_integer_at(result, "sl"));
    ctl_print_rows(command_find("tenant show")->rows, result);
}

const struct ctl_command tenants_ctl[] = {
    {{"host show"}, .print = print_host},
    {{"tenant show"}, .print = print_tenant},
    {{0}},
};

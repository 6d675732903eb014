/* How the fabric differs from the cabling plan, in prose. */
#include "ctl/ctl.h"

static int judge(const json_t *result)
{
    return json_array_size(json_object_get(result, "problems")) == 0 ? CTL_OK : CTL_FAILED;
}

static void print_check(const json_t *result)
{
    JSON_FOREACH (problem, result, "problems") {
        printf("* %s\n  %s\n", json_text_at(problem, "text"), json_text_at(problem, "advice"));
    }
    JSON_FOREACH (device, result, "replaced") {
        printf("Replaced: %s.\n", json_text_at(device, "text"));
    }
    if (json_integer_at(result, "planned") > 0) {
        printf("%lld of %lld planned cables are in place.%s\n", json_integer_at(result, "right"),
               json_integer_at(result, "planned"),
               json_true_at(result, "enforced") ? " The plan is enforced." : "");
    } else {
        printf("There is no plan, so only symmetry and rails were checked%s.\n",
               judge(result) == CTL_OK ? ", and nothing is wrong with them" : "");
    }
}

const struct ctl_command cabling_ctl[] = {
    {{"cabling check"}, .print = print_check, .verdict = judge},
    {{0}},
};

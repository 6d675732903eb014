/* Shows the secret of a new token. */
#include "ctl/ctl.h"

static void print_secret(const json_t *result)
{
    if (json_object_get(result, "token") != NULL) {
        printf("The secret of %s, which cannot be shown again:\n%s\n", json_text_at(result, "name"),
               json_text_at(result, "token"));
    }
}

const struct ctl_command tokens_ctl[] = {
    {{"token create"}, .print = print_secret},
    {{0}},
};

/* Prints for clients of the API: the secret of a new token, and the OpenAPI description. */
#include "api/rest.h"
#include "ctl/edit.h"

/* Only the secret goes to standard output, so that "> FILE" makes a file for --token-file. */
static int create_token(struct ctl *ctl)
{
    if (ctl->json || ctl_flag(ctl, "dry_run")) {
        return ctl_edit(ctl);
    }
    json_t *result = ctl_call(ctl, json_incref(ctl->request));
    if (result != NULL) {
        fprintf(stderr, "Made the token %s. Its secret cannot be shown again.\n",
                json_text_at(result, "name"));
    }
    return ctl_report(ctl, result, "%s\n", json_text_at(result, "token"));
}

static int print_openapi(struct ctl *ctl)
{
    (void)ctl;
    json_t *description = openapi_describe();
    ctl_print_json(description);
    json_decref(description);
    return CTL_OK;
}

const struct ctl_command tokens_ctl[] = {
    {{"token create"}, create_token},
    {{"openapi", "Print the API's description as OpenAPI, without a running qsmd"}, print_openapi},
    {{0}},
};

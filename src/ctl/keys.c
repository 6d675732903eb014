/* qsmctl keys: the M_Key that guards ports, and the SM_Key that managers share. */
#include "ctl/edit.h"

static void print_keys(const json_t *keys)
{
    const char *m_key = json_text_at(keys, "m_key");
    if (strcmp(m_key, "set") == 0) {
        printf("M_Key:   set, protection level %lld, lease %lld s; %lld ports do not have it yet\n",
               json_integer_at(keys, "protection"), json_integer_at(keys, "lease_s"),
               json_integer_at(keys, "ports_behind"));
    } else {
        printf("M_Key:   %s\n", strcmp(m_key, "none") == 0 ? "removed from every port"
                                                           : "ports keep whatever they have");
    }
    printf("Others:  %lld more M_Keys are tried on ports that do not answer\n",
           json_integer_at(keys, "other_m_keys"));
    printf("SM_Key:  %s\n", json_true_at(keys, "default_sm_key") ? "OpenSM's default" : "set");
}

/* Shows the keys as they are once the ports have had their time. */
static int set_keys(struct ctl *ctl)
{
    json_t *result = ctl_commit(ctl);
    if (result != NULL && !ctl_flag(ctl, "dry_run") &&
        json_object_update_new(result, ctl_call(ctl, ctl_named("keys show"))) < 0) {
        json_decref(result);
        return CTL_FAILED;
    }
    if (result != NULL && !ctl->json) {
        print_keys(result);
    }
    return ctl_report(ctl, result, "%s", "");
}

const struct ctl_command keys_ctl[] = {
    {{"keys show"}, .print = print_keys},
    {{"keys set"}, set_keys},
    {{0}},
};

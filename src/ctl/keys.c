/* qsmctl keys: the M_Key that guards ports, and the SM_Key that managers share. */
#include "base/file.h"
#include "ctl/edit.h"

static void print_keys(const json_t *keys)
{
    const char *m_key = json_text_at(keys, "m_key");
    printf("Guard:   %s\n", json_text_at(keys, "guard_text"));
    if (strcmp(m_key, "set") == 0 || strcmp(m_key, "per_port") == 0) {
        printf("M_Key:   %s, protection level %lld, lease %lld s; %lld ports do not have it yet\n",
               strcmp(m_key, "set") == 0 ? "set" : "one for each port",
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

static int export_keys(struct ctl *ctl)
{
    const char *path = ctl_text(ctl, "file");
    struct buffer text = {0};
    struct error error;
    json_t *result = NULL;
    int rc = ctl_request(ctl, ctl_named("keys print"), &result, &text, &error);
    if (rc == 0 && (rc = file_replace(path, text.bytes, text.size)) < 0) {
        error_format(&error, "cannot write %s: %s", path, strerror(-rc));
    }
    buffer_close(&text);
    json_decref(result);
    return rc < 0 ? ctl_fail("%s", error.text)
                  : ctl_report(ctl, json_object(), "The ports' M_Keys are written.\n");
}

const struct ctl_command keys_ctl[] = {
    {{"keys show"}, .print = print_keys},
    {{"keys set"}, set_keys},
    {{"keys rotate"}, set_keys},
    {{"keys export", "Write every port's M_Key to FILE, as in guid2mkey",
      ARGUMENTS({"file", ARG_PATH, ARG_WORD, "FILE"}),
      .details = "Only its owner can read the file.\n"},
     export_keys},
    {{0}},
};

/* qsmctl keys: the M_Key that guards ports, and the SM_Key that managers share. */
#include "base/key_file.h"
#include "base/text.h"
#include "ctl/ctl.h"

static int take_option(const struct ctl *ctl, int option, json_t *request)
{
    const char *name = option == 'm'   ? "m_key"
                       : option == 't' ? "try_m_key"
                       : option == 's' ? "sm_key"
                       : option == 'p' ? "protection"
                                       : "lease_s";
    struct error error;
    uint64_t value = 0;
    switch (option) {
    case 'm':
    case 't':
    case 's':
        if (key_file_read(optarg, &value, &error) < 0) {
            return ctl_fail("%s", error.text);
        }
        break;
    case 'p':
    case 'l':
        if (text_to_number(optarg, UINT32_MAX, &value) < 0) {
            return ctl_bad_usage(ctl, "\"%s\" is not a number", optarg);
        }
        break;
    case 'n':
        name = "m_key";
        break;
    case 'f':
        json_object_set_new(request, "forget", json_true());
        return CTL_OK;
    default:
        return CTL_BAD_USAGE;
    }
    json_object_set_new(request, name, json_integer((json_int_t)value));
    return CTL_OK;
}

static void print_keys(const json_t *keys)
{
    const char *m_key = "";
    int protection = 0;
    int lease_s = 0;
    int behind = 0;
    int others = 0;
    int is_default = 0;
    json_unpack((json_t *)keys, "{s:s, s:i, s:i, s:i, s:i, s:b}", "m_key", &m_key, "protection",
                &protection, "lease_s", &lease_s, "ports_behind", &behind, "other_m_keys", &others,
                "default_sm_key", &is_default);
    if (strcmp(m_key, "set") == 0) {
        printf("M_Key:   set, protection level %d, lease %d s; %d ports do not have it yet\n",
               protection, lease_s, behind);
    } else {
        printf("M_Key:   %s\n", strcmp(m_key, "none") == 0 ? "removed from every port"
                                                           : "ports keep whatever they have");
    }
    printf("Others:  %d more M_Keys are tried on ports that do not answer\n", others);
    printf("SM_Key:  %s\n", is_default ? "OpenSM's default" : "set");
}

static int run(const struct ctl *ctl, int argc, char **argv)
{
    static const struct option options[] = {{"m-key", required_argument, NULL, 'm'},
                                            {"protection", required_argument, NULL, 'p'},
                                            {"lease", required_argument, NULL, 'l'},
                                            {"no-m-key", no_argument, NULL, 'n'},
                                            {"try", required_argument, NULL, 't'},
                                            {"forget", no_argument, NULL, 'f'},
                                            {"sm-key", required_argument, NULL, 's'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    json_t *request = json_object();
    bool as_json = false;
    int status = CTL_OK;
    for (int option;
         status == CTL_OK && (option = ctl_next_option(ctl, argc, argv, options)) != -1;) {
        as_json |= option == 'j';
        status = option == 'j' ? CTL_OK : take_option(ctl, option, request);
    }
    if (status == CTL_OK && optind < argc) {
        status = ctl_bad_usage(ctl, "keys takes only options");
    }
    if (status == CTL_OK && json_object_size(request) > 0) {
        json_object_set_new(request, "command", json_string("keys_set"));
        json_t *result = ctl_call(ctl, json_incref(request));
        status = result != NULL ? CTL_OK : CTL_FAILED;
        if (result != NULL) {
            ctl_await_fabric(ctl, result, as_json);
        }
        json_decref(result);
    }
    json_decref(request);
    json_t *keys =
        status == CTL_OK ? ctl_call(ctl, json_pack("{s:s}", "command", "keys_show")) : NULL;
    if (keys == NULL) {
        return status != CTL_OK ? status : CTL_FAILED;
    }
    (as_json ? ctl_print_json : print_keys)(keys);
    json_decref(keys);
    return CTL_OK;
}

const struct ctl_command ctl_keys = {
    .name = "keys",
    .arguments = "[OPTION]...",
    .summary = "Show or change the M_Key and the SM_Key",
    .details = "  --m-key FILE      Give every port this M_Key\n"
               "  --protection N    0 to 3: how much a port refuses to a wrong key\n"
               "  --lease SECONDS   After a wrong key, a port that we do not reach for this long\n"
               "                    drops to level 0. With 0, it never does\n"
               "  --no-m-key        Remove the M_Key from every port\n"
               "  --try FILE        Try this M_Key too, and write it nowhere\n"
               "  --forget          Stop trying earlier M_Keys\n"
               "  --sm-key FILE     The key that managers show each other\n"
               "  --json            Print JSON\n"
               "Each FILE holds one 64-bit number.\n",
    .run = run,
};

#include "ctl/edit.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "ctl/columns.h"

/* Without --dry-run, only so many ports are named. */
enum { FEW_PORTS = 20, MAX_OPTIONS = 16 };

int ctl_put_text(struct invocation *invocation, const char *key, const char *text)
{
    return json_object_set_new(invocation->request, key, json_string(text)) == 0
               ? CTL_OK
               : ctl_fail("an argument is not valid UTF-8");
}

int ctl_put_number(struct invocation *invocation, const char *key, const char *text)
{
    uint64_t number;
    if (text_to_number(text, INT64_MAX, &number) < 0) {
        return ctl_bad_usage(invocation->ctl, "\"%s\" is not a number", text);
    }
    json_object_set_new(invocation->request, key, json_integer((json_int_t)number));
    return CTL_OK;
}

/* For the history. It is what the caller says, and no proof. */
static json_t *pack_operator(void)
{
    const struct passwd *account = getpwuid(getuid());
    const char *sudoer = getuid() == 0 ? getenv("SUDO_USER") : NULL;
    char host[256] = "", who[64];
    gethostname(host, sizeof(host) - 1);
    snprintf(who, sizeof(who), "%.30s@%.30s",
             sudoer != NULL    ? sudoer
             : account != NULL ? account->pw_name
                               : "unknown",
             host);
    text_make_plain(who);
    return json_string(who);
}

int ctl_read_invocation(struct invocation *invocation, int argc, char **argv,
                        const struct option *more,
                        int (*take)(struct invocation *, const char *name))
{
    enum { DRY_RUN = 1, DISRUPTIVE, EXPECT, MAX_REMOVALS, YES, JSON, OWN = JSON };
    struct option options[MAX_OPTIONS] = {
        {"dry-run", no_argument, NULL, DRY_RUN},
        {"disruptive", no_argument, NULL, DISRUPTIVE},
        {"expect", required_argument, NULL, EXPECT},
        {"max-removals", required_argument, NULL, MAX_REMOVALS},
        {"yes", no_argument, NULL, YES},
        {"json", no_argument, NULL, JSON},
    };
    for (int i = 0; more != NULL && more[i].name != NULL; i++) {
        options[OWN + i] = more[i];
        options[OWN + i].val = OWN + i + 1;
    }
    invocation->request = json_pack("{s:o}", "who", pack_operator());
    int status = CTL_OK;
    for (int option; status == CTL_OK &&
                     (option = ctl_next_option(invocation->ctl, argc, argv, options)) != -1;) {
        invocation->yes |= option == YES;
        invocation->json |= option == JSON;
        if (option == '?') {
            status = CTL_BAD_USAGE;
        } else if (option == DRY_RUN || option == DISRUPTIVE) {
            json_object_set_new(invocation->request, option == DRY_RUN ? "dry_run" : "disruptive",
                                json_true());
        } else if (option == EXPECT || option == MAX_REMOVALS) {
            status =
                ctl_put_number(invocation, option == EXPECT ? "expect" : "max_removals", optarg);
        } else if (option > OWN && take != NULL) {
            status = take(invocation, options[option - 1].name);
        }
    }
    invocation->words = argv + optind;
    invocation->n_words = argc - optind;
    return status;
}

static const struct verb *find_verb(const struct verb *verbs, const char *name)
{
    while (verbs->run != NULL && verbs->name != NULL && strcmp(verbs->name, name) != 0) {
        verbs++;
    }
    return verbs->run != NULL ? verbs : NULL;
}

static int run_verb(struct invocation *invocation, const struct verb *verbs, bool is_document)
{
    const struct ctl *ctl = invocation->ctl;
    const char *name = invocation->n_words > 0 ? invocation->words[0] : "";
    const struct verb *verb = find_verb(verbs, name);
    verb = verb == NULL && is_document ? find_verb(ctl_document_verbs, name) : verb;
    if (verb == NULL) {
        return *name == '\0'
                   ? ctl_bad_usage(ctl, "%s needs a verb", ctl->command->name)
                   : ctl_bad_usage(ctl, "%s has no verb \"%s\"", ctl->command->name, name);
    }
    invocation->verb = verb;
    invocation->words += verb->name != NULL;
    invocation->n_words -= verb->name != NULL;
    if (invocation->n_words < verb->min_words || invocation->n_words > verb->max_words) {
        return ctl_bad_usage(ctl, "%s takes %s",
                             verb->name != NULL ? verb->name : ctl->command->name,
                             verb->arguments != NULL ? verb->arguments : "no arguments");
    }
    ctl_put_text(invocation, "command", verb->command);
    ctl_put_text(invocation, "document", ctl->command->name);
    return verb->run(invocation);
}

int ctl_run_verb(const struct ctl *ctl, int argc, char **argv, const struct verb *verbs,
                 bool is_document)
{
    struct invocation invocation = {.ctl = ctl};
    int status = ctl_read_invocation(&invocation, argc, argv, NULL, NULL);
    status = status == CTL_OK ? run_verb(&invocation, verbs, is_document) : status;
    json_decref(invocation.request);
    return status;
}

static void print_port(const json_t *port, struct columns *columns)
{
    size_t index;
    const json_t *change;
    json_array_foreach (json_object_get(port, "changes"), index, change) {
        const char *from = json_text_at(change, "from"), *to = json_text_at(change, "to");
        columns_add(columns, "  %s", index == 0 ? json_text_at(port, "guid") : "");
        columns_add(columns, "%s", index == 0 ? json_text_at(port, "description") : "");
        if (strcmp(from, "none") == 0) {
            columns_add(columns, "gains %s %s, %s", json_text_at(change, "pkey"),
                        json_text_at(change, "name"), to);
        } else if (strcmp(to, "none") == 0) {
            columns_add(columns, "loses %s %s", json_text_at(change, "pkey"),
                        json_text_at(change, "name"));
        } else {
            columns_add(columns, "goes from %s to %s in %s %s", from, to,
                        json_text_at(change, "pkey"), json_text_at(change, "name"));
        }
    }
}

static void print_preview(const json_t *result, size_t max_ports, FILE *out)
{
    const json_t *line, *ports = json_object_get(result, "ports");
    json_int_t n_losing = json_integer_at(result, "n_losing"),
               n_gaining = json_integer_at(result, "n_gaining");
    struct columns columns = {.count = 3};
    size_t index;
    json_array_foreach (json_object_get(result, "notes"), index, line) {
        fprintf(out, "%s\n", json_string_value(line));
    }
    if (n_losing + n_gaining > 0) {
        fprintf(out, "Ports that lose access: %lld. Ports that gain access: %lld.\n", n_losing,
                n_gaining);
    }
    for (index = 0; index < MIN(json_array_size(ports), max_ports); index++) {
        print_port(json_array_get(ports, index), &columns);
    }
    columns_print(&columns, out);
    columns_close(&columns);
    if (index < json_array_size(ports) || (json_int_t)index < MAX(n_losing, n_gaining)) {
        fputs("  and more\n", out);
    }
    json_array_foreach (json_object_get(result, "warnings"), index, line) {
        fprintf(out, "Warning: %s\n", json_string_value(line));
    }
    if (*json_text_at(result, "disruption") != '\0') {
        fprintf(out, "Disruptive: %s\n", json_text_at(result, "disruption"));
    }
}

/* What is agreed to is the preview, so the edit is tied to the revision and the count that it had.
 */
static int ask_first(struct invocation *invocation, bool *has_asked)
{
    json_t *trial = json_copy(invocation->request);
    json_object_set_new(trial, "dry_run", json_true());
    json_t *preview = ctl_call(invocation->ctl, trial);
    if (preview == NULL) {
        return CTL_FAILED;
    }
    json_object_update_missing_new(
        invocation->request, json_pack("{s:O, s:O}", "expect", json_object_get(preview, "revision"),
                                       "max_removals", json_object_get(preview, "n_losing")));
    char answer[16] = "";
    *has_asked = json_integer_at(preview, "n_losing") > 0;
    if (*has_asked) {
        print_preview(preview, SIZE_MAX, stderr);
        fputs("Go ahead? [y/N] ", stderr);
    }
    json_decref(preview);
    if (*has_asked && (fgets(answer, sizeof(answer), stdin) == NULL || strspn(answer, "yY") == 0)) {
        return ctl_fail("nothing was changed");
    }
    return CTL_OK;
}

int ctl_edit(struct invocation *invocation)
{
    bool is_dry = json_true_at(invocation->request, "dry_run"), has_asked = false;
    if (!is_dry && !invocation->yes && isatty(STDIN_FILENO) &&
        ask_first(invocation, &has_asked) != CTL_OK) {
        return CTL_FAILED;
    }
    json_t *result = ctl_call(invocation->ctl, json_incref(invocation->request));
    if (result == NULL) {
        return CTL_FAILED;
    }
    bool changed = json_true_at(result, "changed");
    if (!invocation->json) {
        if (!has_asked) {
            print_preview(result, is_dry ? SIZE_MAX : FEW_PORTS, stdout);
        }
        printf("%s %lld.\n",
               !changed ? "Nothing changes. The revision stays"
               : is_dry ? "This was a dry run. The revision stays"
                        : "Revision",
               json_integer_at(result, "revision"));
        fflush(stdout);
    }
    if (changed && !is_dry) {
        json_object_set_new(
            result, "installed",
            json_boolean(ctl_await_fabric(invocation->ctl, result, invocation->json)));
    }
    if (invocation->json) {
        ctl_print_json(result);
    }
    json_decref(result);
    return CTL_OK;
}

int ctl_edit_with_words(struct invocation *invocation)
{
    json_t *words = json_array();
    json_object_set_new(invocation->request, "words", words);
    for (int i = 0; i < invocation->n_words; i++) {
        if (json_array_append_new(words, json_string(invocation->words[i])) < 0) {
            return ctl_fail("an argument is not valid UTF-8");
        }
    }
    return ctl_edit(invocation);
}

int ctl_query(struct invocation *invocation, void (*print)(const json_t *result))
{
    json_t *result = ctl_call(invocation->ctl, json_incref(invocation->request));
    if (result == NULL) {
        return CTL_FAILED;
    }
    (invocation->json ? ctl_print_json : print)(result);
    json_decref(result);
    return CTL_OK;
}

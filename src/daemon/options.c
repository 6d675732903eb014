#include "daemon/options.h"

#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/protocol.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/config_file.h"
#include "raft/cluster.h"
#include "sm/sm.h"

#define DEFAULT_CONFIG "/etc/qsm/qsmd.conf"
#define DEFAULT_DATA_DIR "/var/lib/qsm"

enum { MAX_PRIORITY = 15, MAX_LIFETIME = 31, HOUR_S = 3600, YEAR_S = 365 * 24 * HOUR_S };
enum { DEFAULT_KEEP = 48, MAX_KEEP = 10000, HELP_INDENT = 27 };

enum type { TEXT, PATH, NUMBER, LEVEL, FLAG, HELP, VERSION };

struct setting {
    const char *name, *value_name;
    enum type type;
    size_t offset; /* In struct options. */
    int min, max;
    const char *help; /* May have several lines. */
};

#define AT(member) offsetof(struct options, member)

/* Those before "config" may stand in the file too. */
static const struct setting settings[] = {
    {"name", "NAME", TEXT, AT(name), 0, 0, "This member's name"},
    {"data-dir", "DIR", PATH, AT(data_dir), 0, 0,
     "Where it keeps its state (default " DEFAULT_DATA_DIR ")"},
    {"socket", "PATH", PATH, AT(socket), 0, 0,
     "The control socket (default " API_DEFAULT_SOCKET ")"},
    {"peers", "LIST", TEXT, AT(peers), 0, 0,
     "Every member, as a=HOST:PORT,b=HOST:PORT,...\n"
     "Without it, this member is a cluster of one"},
    {"cluster-key", "FILE", PATH, AT(cluster_key), 0, 0,
     "32 random bytes in base64, the same on every member"},
    {"adapter", "NAME", TEXT, AT(port.adapter), 0, 0,
     "The InfiniBand adapter (default: the first with a link)"},
    {"port", "NUMBER", NUMBER, AT(port.number), 1, MAD_MAX_PORTS,
     "Its port (default: follow the link)"},
    {"gsi-adapter", "NAME", TEXT, AT(port.gsi_adapter), 0, 0,
     "The device with QP 1, if that is another one"},
    {"priority", "P", NUMBER, AT(priority), 0, MAX_PRIORITY,
     "0 to 15 (default 14). Giving one lets a running master\n"
     "of lower rank hand over to a new cluster"},
    {"lmc", "N", NUMBER, AT(lmc), 0, SM_MAX_LMC,
     "2^N LIDs for each adapter port, 0 to 7. It counts only\n"
     "when the cluster first takes the fabric (default: what\n"
     "the fabric has)"},
    {"sa-key", "FILE", PATH, AT(sa_key), 0, 0, "A 64-bit key that makes SA requests trusted"},
    {"m-key", "FILE", PATH, AT(m_key), 0, 0, "One more M_Key to try on ports that do not answer"},
    {"link-lifetime", "N", NUMBER, AT(link_lifetime), 1, MAX_LIFETIME,
     "Let a path's packet lifetime grow by 4.096 us * 2^N\n"
     "for each link"},
    {"max-smps", "N", NUMBER, AT(max_smps), 1, QUEUE_MAX_WINDOW,
     "The most SMPs to have in flight, 1 to 64 (default: 64)"},
    {"min-election-timeout", "MS", NUMBER, AT(min_election_timeout_ms), 150, CLUSTER_MAX_FLOOR_MS,
     "Never replace a silent leader sooner, 150 to 60000\n"
     "(default: as soon as the site's speed allows)"},
    {"http", "[ADDRESS:]PORT", TEXT, AT(http), 0, 0,
     "Serve the web page, metrics and the JSON API (default:\n"
     "off). A port alone means 127.0.0.1"},
    {"api", "[ADDRESS:]PORT", TEXT, AT(api), 0, 0,
     "Serve the API that takes changes, with TLS (default: off)"},
    {"api-cert", "FILE", PATH, AT(api_cert), 0, 0,
     "Its certificate (default: api.crt beside qsmd.conf).\n"
     "SIGHUP reloads all of the API's certificates"},
    {"api-key", "FILE", PATH, AT(api_key), 0, 0, "That certificate's key (default: api.key)"},
    {"api-client-ca", "FILE", PATH, AT(api_client_ca), 0, 0,
     "Trust client certificates from these authorities"},
    {"node-name-map", "FILE", PATH, AT(node_name_map), 0, 0,
     "Names for nodes, which commands take and HTTP shows"},
    {"backup-dir", "DIR", PATH, AT(backup_dir), 0, 0,
     "Write scheduled backups here (default: none)"},
    {"backup-interval", "S", NUMBER, AT(backup_interval_s), 1, YEAR_S,
     "Seconds between them (default 3600)"},
    {"backup-keep", "N", NUMBER, AT(backup_keep), 1, MAX_KEEP, "How many to keep (default 48)"},
    {"restore", "BACKUP", PATH, AT(restore), 0, 0,
     "Begin from this backup, unless there is a state already"},
    {"force-restore", NULL, FLAG, AT(force_restore), 0, 0,
     "Restore it even if it is from another fabric"},
    {"log-level", "LEVEL", LEVEL, AT(log_level), 0, 0, "debug, info, warn or error (default info)"},
    {"config", "FILE", PATH, AT(config), 0, 0,
     "Read the settings above from FILE; options override it\n"
     "(default without --name: " DEFAULT_CONFIG ")"},
    {"check", NULL, FLAG, AT(check), 0, 0, "Check the settings and the files they name, and exit"},
    {"help", NULL, HELP, 0, 0, 0, "Show this help"},
    {"version", NULL, VERSION, 0, 0, 0, "Show the version"},
};

enum { N_SETTINGS = ARRAY_SIZE(settings) };

struct parsing {
    struct options *options;
    bool given[N_SETTINGS]; /* On the command line. */
};

static void print_help(void)
{
    puts("Usage: qsmd [OPTION]...\n"
         "Runs one member of an InfiniBand subnet manager cluster, in the foreground.\n");
    for (const struct setting *setting = settings; setting < settings + N_SETTINGS; setting++) {
        int column = printf("  --%s %s", setting->name,
                            setting->value_name != NULL ? setting->value_name : "");
        for (const char *line = setting->help; *line != '\0'; column = 0) {
            int length = (int)strcspn(line, "\n");
            printf("%*s %.*s\n", HELP_INDENT - column, "", length, line);
            line += length + (line[length] == '\n');
        }
    }
}

/* 'dashes' is what stands before the setting's name where it was given. */
static int take(struct options *options, const struct setting *setting, const char *dashes,
                const char *value, struct error *error)
{
    void *field = (char *)options + setting->offset;
    uint64_t number;
    switch (setting->type) {
    case TEXT:
    case PATH:
        free(*(char **)field);
        *(char **)field = xstrdup(value);
        return value[0] != '\0' ? OPTIONS_RUN
                                : error_set(error, -EINVAL, "%s%s is empty", dashes, setting->name);
    case NUMBER:
        if (text_to_number(value, setting->max, &number) < 0 || (int)number < setting->min) {
            return error_set(error, -EINVAL, "%s%s takes a number from %d to %d, not \"%s\"",
                             dashes, setting->name, setting->min, setting->max, value);
        }
        *(int *)field = (int)number;
        return OPTIONS_RUN;
    case LEVEL:
        *(int *)field = log_parse_level(value);
        return *(int *)field >= 0
                   ? OPTIONS_RUN
                   : error_set(error, -EINVAL, "%s%s takes debug, info, warn or error, not \"%s\"",
                               dashes, setting->name, value);
    case FLAG:
        value = value != NULL ? value : "true"; /* As an option, it has none. */
        *(bool *)field = strcasecmp(value, "true") == 0;
        return *(bool *)field || strcasecmp(value, "false") == 0
                   ? OPTIONS_RUN
                   : error_set(error, -EINVAL, "%s takes true or false, not \"%s\"", setting->name,
                               value);
    case VERSION:
        puts("qsmd " QSM_VERSION);
        return OPTIONS_DONE;
    default:
        print_help();
        return OPTIONS_DONE;
    }
}

static int read_command_line(int argc, char **argv, struct parsing *parsing, struct error *error)
{
    enum { FIRST_VALUE = 256 }; /* Distinct values make getopt refuse an ambiguous prefix. */
    struct option table[N_SETTINGS + 1] = {0};
    for (int i = 0; i < N_SETTINGS; i++) {
        table[i] = (struct option){settings[i].name,
                                   settings[i].value_name != NULL ? required_argument : no_argument,
                                   NULL, FIRST_VALUE + i};
    }
    optind = opterr = 0;
    for (int at = 1, option; (option = getopt_long(argc, argv, "+:", table, NULL)) != -1;
         at = optind) {
        if (option == '?') {
            return error_set(error, -EINVAL, "unknown option \"%s\" (see qsmd --help)", argv[at]);
        }
        if (option == ':') {
            return error_set(error, -EINVAL, "%s needs a value", argv[at]);
        }
        parsing->given[option - FIRST_VALUE] = true;
        int rc = take(parsing->options, &settings[option - FIRST_VALUE], "--", optarg, error);
        if (rc != OPTIONS_RUN) {
            return rc;
        }
    }
    return optind < argc ? error_set(error, -EINVAL, "unexpected argument \"%s\" (see qsmd --help)",
                                     argv[optind])
                         : OPTIONS_RUN;
}

/* A setting that an option overrides is still checked. Paths start from the file's directory. */
static int take_from_file(void *ctx, size_t index, const char *value, struct error *error)
{
    struct parsing *parsing = ctx;
    struct options overridden = {0};
    char *config = xstrdup(parsing->options->config);
    bool is_relative = settings[index].type == PATH && value[0] != '/' && value[0] != '\0';
    char *whole = is_relative ? xasprintf("%s/%s", dirname(config), value) : xstrdup(value);
    int rc = take(parsing->given[index] ? &overridden : parsing->options, &settings[index], "",
                  whole, error);
    options_close(&overridden);
    free(whole);
    free(config);
    return rc;
}

static int read_file(struct parsing *parsing, struct error *error)
{
    const char *names[N_SETTINGS];
    size_t count = 0;
    for (; settings[count].offset != AT(config); count++) {
        names[count] = settings[count].name;
    }
    return config_file_read(parsing->options->config, names, count, take_from_file, parsing, error);
}

int options_parse(int argc, char **argv, struct options *options, struct error *error)
{
    *options = (struct options){.data_dir = xstrdup(DEFAULT_DATA_DIR),
                                .socket = xstrdup(API_DEFAULT_SOCKET),
                                .priority = -1,
                                .lmc = -1,
                                .backup_interval_s = HOUR_S,
                                .backup_keep = DEFAULT_KEEP,
                                .log_level = LOG_LEVEL_INFO};
    struct parsing parsing = {.options = options};
    int rc = read_command_line(argc, argv, &parsing, error);
    if (rc != OPTIONS_RUN) {
        return rc;
    }
    if (options->config == NULL && options->name == NULL) {
        if (access(DEFAULT_CONFIG, F_OK) < 0 && errno == ENOENT) {
            return error_set(error, -EINVAL,
                             "--name is missing, and there is no " DEFAULT_CONFIG
                             " (see qsmd --help)");
        }
        options->config = xstrdup(DEFAULT_CONFIG);
    }
    rc = options->config != NULL ? read_file(&parsing, error) : OPTIONS_RUN;
    if (rc == OPTIONS_RUN && options->name == NULL) {
        return error_set(error, -EINVAL, "%s sets no name, and --name is missing", options->config);
    }
    return rc;
}

void options_close(struct options *options)
{
    for (size_t i = 0; i < N_SETTINGS; i++) {
        if (settings[i].type == TEXT || settings[i].type == PATH) {
            free(*(char **)(void *)((char *)options + settings[i].offset));
        }
    }
}

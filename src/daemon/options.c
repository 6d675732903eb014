#include "daemon/options.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>

#include "api/protocol.h"
#include "base/log.h"
#include "base/text.h"
#include "sm/sm.h"

enum { MAX_PRIORITY = 15, MAX_LIFETIME = 31 };

static const char help[] =
    "Usage: qsmd --name NAME [OPTION]...\n"
    "Runs one member of an InfiniBand subnet manager cluster, in the foreground.\n"
    "\n"
    "  --name NAME           This member's name\n"
    "  --data-dir DIR        Where it keeps its state (default /var/lib/qsm)\n"
    "  --socket PATH         The control socket (default " API_DEFAULT_SOCKET ")\n"
    "  --peers LIST          Every member, as a=HOST:PORT,b=HOST:PORT,...\n"
    "                        Without it, this member is a cluster of one\n"
    "  --cluster-key FILE    32 random bytes in base64, the same on every member\n"
    "  --adapter NAME        The InfiniBand adapter (default: the first with a link)\n"
    "  --port NUMBER         Its port\n"
    "  --gsi-adapter NAME    The device with QP 1, if that is another one\n"
    "  --priority P          0 to 15 (default 14). Giving one lets a running master of\n"
    "                        lower rank hand over to a new cluster\n"
    "  --lmc N               2^N LIDs for each adapter port, 0 to 7. It counts only when the\n"
    "                        cluster first takes the fabric (default: what the fabric has)\n"
    "  --sa-key FILE         A 64-bit key that makes SA requests trusted\n"
    "  --link-lifetime N     Let a path's packet lifetime grow by 4.096 us * 2^N for each link\n"
    "  --log-level LEVEL     debug, info, warn or error (default info)\n"
    "  --help, --version\n";

static const struct option table[] = {
    {"name", required_argument, NULL, 'n'},        {"data-dir", required_argument, NULL, 'd'},
    {"socket", required_argument, NULL, 's'},      {"peers", required_argument, NULL, 'p'},
    {"cluster-key", required_argument, NULL, 'k'}, {"adapter", required_argument, NULL, 'a'},
    {"port", required_argument, NULL, 'o'},        {"gsi-adapter", required_argument, NULL, 'g'},
    {"priority", required_argument, NULL, 'r'},    {"lmc", required_argument, NULL, 'l'},
    {"sa-key", required_argument, NULL, 'y'},      {"link-lifetime", required_argument, NULL, 't'},
    {"log-level", required_argument, NULL, 'v'},   {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},           {0},
};

static int take_number(const char *name, int min, int max, int *value, struct error *error)
{
    uint64_t number;
    if (text_to_number(optarg, max, &number) < 0 || (int)number < min) {
        return error_set(error, -EINVAL, "--%s takes a number from %d to %d, not \"%s\"", name, min,
                         max, optarg);
    }
    *value = (int)number;
    return OPTIONS_RUN;
}

static int take_text(const char *name, const char **value, struct error *error)
{
    *value = optarg;
    return optarg[0] != '\0' ? OPTIONS_RUN : error_set(error, -EINVAL, "--%s is empty", name);
}

static int take_option(int option, const char *name, struct options *options, struct error *error)
{
    switch (option) {
    case 'n':
        return take_text(name, &options->name, error);
    case 'd':
        return take_text(name, &options->data_dir, error);
    case 's':
        return take_text(name, &options->socket, error);
    case 'p':
        return take_text(name, &options->peers, error);
    case 'k':
        return take_text(name, &options->cluster_key, error);
    case 'a':
        return take_text(name, &options->port.adapter, error);
    case 'g':
        return take_text(name, &options->port.gsi_adapter, error);
    case 'y':
        return take_text(name, &options->sa_key, error);
    case 'o':
        return take_number(name, 1, MAD_MAX_PORTS, (int *)&options->port.number, error);
    case 'r':
        return take_number(name, 0, MAX_PRIORITY, &options->priority, error);
    case 'l':
        return take_number(name, 0, SM_MAX_LMC, &options->lmc, error);
    case 't':
        return take_number(name, 1, MAX_LIFETIME, &options->link_lifetime, error);
    case 'v':
        options->log_level = log_parse_level(optarg);
        return options->log_level >= 0
                   ? OPTIONS_RUN
                   : error_set(error, -EINVAL,
                               "--log-level takes debug, info, warn or error, not \"%s\"", optarg);
    case 'V':
        puts("qsmd " QSM_VERSION);
        return OPTIONS_DONE;
    default:
        fputs(help, stdout);
        return OPTIONS_DONE;
    }
}

int options_parse(int argc, char **argv, struct options *options, struct error *error)
{
    *options = (struct options){.data_dir = "/var/lib/qsm",
                                .socket = API_DEFAULT_SOCKET,
                                .priority = -1,
                                .lmc = -1,
                                .log_level = LOG_LEVEL_INFO};
    optind = opterr = 0;
    for (int at = 1, index, option; (option = getopt_long(argc, argv, "+:", table, &index)) != -1;
         at = optind) {
        if (option == '?') {
            return error_set(error, -EINVAL, "unknown option \"%s\" (see qsmd --help)", argv[at]);
        }
        if (option == ':') {
            return error_set(error, -EINVAL, "%s needs a value", argv[at]);
        }
        int rc = take_option(option, table[index].name, options, error);
        if (rc != OPTIONS_RUN) {
            return rc;
        }
    }
    if (optind < argc) {
        return error_set(error, -EINVAL, "unexpected argument \"%s\" (see qsmd --help)",
                         argv[optind]);
    }
    if (options->name == NULL) {
        return error_set(error, -EINVAL, "--name is missing (see qsmd --help)");
    }
    return OPTIONS_RUN;
}

int options_read_key(const char *path, uint64_t *key, struct error *error)
{
    char word[32] = "";
    char more;
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return error_set(error, -errno, "cannot read the key file %s: %m", path);
    }
    int words = fscanf(file, "%31s %c", word, &more);
    fclose(file);
    const char *number = strncmp(word, "\xEF\xBB\xBF", 3) == 0 ? word + 3 : word;
    if (words != 1 || text_to_number(number, UINT64_MAX, key) < 0 || *key == 0) {
        return error_set(error, -EINVAL,
                         "%s must hold one 64-bit number other than zero, such as "
                         "0x followed by 16 hexadecimal digits",
                         path);
    }
    return 0;
}

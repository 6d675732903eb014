/* qsmctl's commands, one in each file, and what they share. */
#ifndef QSM_CTL_CTL_H
#define QSM_CTL_CTL_H

#include <getopt.h>

#include "api/client.h"

enum { CTL_OK, CTL_FAILED, CTL_BAD_USAGE }; /* Exit statuses. */
enum { CTL_TIMEOUT_S = 120 };

struct ctl {
    const char *socket;
    const struct ctl_command *command; /* NULL until one has been chosen. */
};

struct ctl_command {
    const char *name, *arguments;
    const char *summary;
    const char *details; /* Whole lines for its --help, or NULL. */
    /* argv[0] is the command's name. Returns the exit status. */
    int (*run)(const struct ctl *ctl, int argc, char **argv);
};

extern const struct ctl_command ctl_status, ctl_handover, ctl_member, ctl_trace, ctl_decode;
extern const struct ctl_command ctl_takeover, ctl_release, ctl_rescan, ctl_port, ctl_keys;
extern const struct ctl_command ctl_groups, ctl_services, ctl_subscriptions, ctl_path;

/* The rest, by area. Each list ends with NULL. */
extern const struct ctl_command *const ctl_config_commands[], *const ctl_steering_commands[],
                                                                  *const ctl_operations_commands[];

/* The whole program. */
int ctl_main(int argc, char **argv);

/* Each prints one plain line on stderr, and returns its exit status. */
int ctl_fail(const char *format, ...) PRINTF_LIKE(1, 2);
int ctl_bad_usage(const struct ctl *ctl, const char *format, ...) PRINTF_LIKE(2, 3);

/* getopt_long() for long options only. Returns -1 at their end, and '?' once it has reported a bad
 * one. Before a command has been chosen, it stops at the first word that is no option. */
int ctl_next_option(const struct ctl *ctl, int argc, char **argv, const struct option *options);

/* For a command whose only option is the flag 'name', or that has none if that is NULL. Returns
 * false once it has reported a bad option. */
bool ctl_take_flag(const struct ctl *ctl, int argc, char **argv, const char *name, bool *given);

/* Sends 'request', whose reference it takes, and returns the result. Returns NULL once it has
 * reported a failure. json_pack() gives a NULL request for text that is not UTF-8. */
json_t *ctl_call(const struct ctl *ctl, json_t *request);

/* The same, for a caller that reports failures itself or sets the hook for items in 'client'. */
int ctl_request(const struct ctl *ctl, struct api_client client, json_t *request, json_t **result,
                struct error *error);

/* Waits until the fabric has the edit that gave 'result'. After a while it lists the nodes that do
 * not have it yet, which the master keeps trying. Prints the outcome unless 'quiet', and returns
 * whether it is complete. */
bool ctl_await_fabric(const struct ctl *ctl, const json_t *result, bool quiet);

/* Prints indented JSON, in ASCII. */
void ctl_print_json(const json_t *value);

/* Ends a command: prints 'result', whose reference it takes, or else the text. Returns CTL_OK. */
int ctl_report(json_t *result, bool as_json, const char *format, ...) PRINTF_LIKE(3, 4);

#endif

/* Turns the words of a command line into the values of a request. */
#ifndef QSM_CTL_ARGUMENTS_H
#define QSM_CTL_ARGUMENTS_H

#include "ctl/ctl.h"

/* As command_argument(), and then the options that only qsmctl knows of. */
const struct argument *arguments_at(const struct command *command, size_t index);

/* The option's name as it is typed, without its dashes. */
struct option_name {
    char text[32];
};
struct option_name arguments_option_name(const struct argument *argument);

/* Puts the value into the request, or adds it to its list. Returns an exit status. */
int arguments_take(struct ctl *ctl, const struct argument *argument, const char *word);

/* Sets a field of 'request' to a file's contents. "-" is standard input. Likewise. */
int arguments_put_file(json_t *request, const char *key, const char *path);

#endif

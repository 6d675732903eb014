/* The cause of a failure, as one line for a person, carried up to whoever reports it. */
#ifndef QSM_BASE_ERROR_H
#define QSM_BASE_ERROR_H

#include "base/util.h"

struct error {
    char text[512];
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Describes the failure in 'error', and evaluates to 'code', a negative errno. */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), (code))

#endif

/* The parts of the status that other commands show too. */
#ifndef QSM_CTL_STATUS_H
#define QSM_CTL_STATUS_H

#include <jansson.h>
#include <stddef.h>

/* Describes the status's "last_takeover" in one line, which the caller frees. */
char *status_describe_takeover(const json_t *takeover);

/* Likewise for its "shadow", as the rest of a sentence that begins "A takeover". */
char *status_describe_preview(const json_t *shadow);

#endif

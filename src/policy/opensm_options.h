/* What qsm knows of the options in OpenSM 3.3's opensm.conf that are no settings of its own. */
#ifndef QSM_POLICY_OPENSM_OPTIONS_H
#define QSM_POLICY_OPENSM_OPTIONS_H

#include "policy/scan.h"

struct opensm_option {
    const char *name;
    const char *usual; /* OpenSM's default. NULL for none, which a file writes as "(null)". */
    /* What qsm does instead. NULL if the option concerns only OpenSM's own process. */
    const char *instead;
    bool names_input; /* Its value is the path of a file that OpenSM reads. */
};

/* From NULL through every option to NULL. */
const struct opensm_option *opensm_next_option(const struct opensm_option *option);
const struct opensm_option *opensm_find_option(struct span name);

/* Whether the value makes OpenSM do what it does without the option. */
bool opensm_is_default(const struct opensm_option *option, struct span value);

/* Takes the next option off 'rest', with its value out of any quotes. */
bool opensm_take_option(struct span *rest, struct span *name, struct span *value);
/* The value that counts in the text of an opensm.conf. Its 'at' is NULL if there is none. */
struct span opensm_option_value(struct span text, const char *name);

/* Why an OpenSM with those options does not hand the fabric over in good time, or NULL. */
const char *opensm_handover_obstacle(struct span text);

#endif

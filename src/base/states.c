#include "base/states.h"

#include <stdlib.h>

#include "base/log.h"

unsigned states_move(const struct states *states, unsigned from, unsigned to)
{
    if (!((states->from_anywhere | states->all[from].moves) & TO(to))) {
        log_error(states->module, "%s cannot go from %s to %s: this is a fault in qsm",
                  states->subject, states->all[from].name, states->all[to].name);
        abort();
    }
    if (from != to) {
        log_debug(states->module, "%s goes from %s to %s", states->subject, states->all[from].name,
                  states->all[to].name);
    }
    return to;
}

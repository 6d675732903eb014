/* State machines whose legal moves stand in a table, so that every move is checked and logged. */
#ifndef QSM_BASE_STATES_H
#define QSM_BASE_STATES_H

#define TO(state) (1U << (state))

struct states {
    const char *module, *subject; /* For the log. */
    unsigned from_anywhere;       /* TO() each state that may follow any. */
    struct {
        const char *name;
        unsigned moves; /* TO() each other state that may follow this one. */
    } all[16];          /* By the state's value. */
};

/* Returns 'to'. An illegal move is our own mistake, and ends the process: a standby takes over. */
unsigned states_move(const struct states *states, unsigned from, unsigned to);

#endif

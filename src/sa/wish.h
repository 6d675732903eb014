/* What a request asks of an MTU, a rate or a packet lifetime: a selector and a code. */
#ifndef QSM_SA_WISH_H
#define QSM_SA_WISH_H

#include "sa/query.h"

enum sa_measure { SA_MTU, SA_RATE, SA_LIFETIME, SA_MEASURES };

/* Each array is indexed by enum sa_measure. */
struct sa_wishes {
    uint8_t selectors[SA_MEASURES], codes[SA_MEASURES];
};

/* Reads the fields 'selector_fields' and the codes that follow them, and takes all six from the
 * matcher. Refuses a code that stands for nothing. */
enum sa_status sa_read_wishes(struct sa_query *query, const unsigned selector_fields[SA_MEASURES],
                              struct sa_wishes *wishes);

bool sa_wish_holds(const struct sa_wishes *wishes, enum sa_measure measure, uint8_t code);

/* Lowers '*code' as little as it takes for the wish to hold. Returns false if that cannot help. */
bool sa_wish_fit(const struct sa_wishes *wishes, enum sa_measure measure, uint8_t *code);

struct sa_wish_text {
    char text[48];
};

/* For people: "an MTU of 2048", and "a rate above 10 Gb/s". */
struct sa_wish_text sa_code_text(enum sa_measure measure, uint8_t code);
struct sa_wish_text sa_wish_text(const struct sa_wishes *wishes, enum sa_measure measure);

#endif

/* A slow and plain verifier of tables that shares no code with the product. A fault fails the test.
 */
#ifndef QSM_TESTS_ROUTING_WITNESS_H
#define QSM_TESTS_ROUTING_WITNESS_H

#include "routing/routing.h"

/* Every target is reached, other LIDs have no route, and no credit loop. Returns the top load. */
uint32_t witness_verify(const struct routing_input *input, const uint8_t *const *tables);

/* No loop can form while each entry is old or new; on 'cleared' switches, absent or new. */
void witness_verify_mixtures(const struct routing_input *input, const uint8_t *const *tables,
                             const bool *cleared);

/* Counts the entries that changed although their old route still delivers. */
unsigned witness_count_bystanders(const struct routing_input *input, const uint8_t *const *tables);

#endif

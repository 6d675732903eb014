/* Results of the commands on routes, for people. */
#ifndef QSM_CTL_ROUTE_TEXT_H
#define QSM_CTL_ROUTE_TEXT_H

#include <jansson.h>

void route_text_show(const json_t *result);
void route_text_check(const json_t *result);
void route_text_change(const json_t *result);
void route_text_loss(const json_t *result);
void route_text_dump(const json_t *result);

#endif

/* The leader has cables judged by its readings, with the edit "review-cables". */
#ifndef QSM_MEMBER_REVIEWS_H
#define QSM_MEMBER_REVIEWS_H

struct member;

/* Call at every step. Polling wakes the member often enough. */
void reviews_step(struct member *self);

#endif

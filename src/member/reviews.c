#include "member/reviews.h"

#include "member/state.h"

enum {
    REVIEW_MS = 10000,
    MIN_REVIEW_MS = 1000, /* While trouble keeps coming. */
};

static void ask(struct member *self, bool is_trial, member_call_fn *done)
{
    json_t *request = json_pack("{s:s, s:b}", "command", "review-cables", "dry_run", is_trial);
    member_call(self, request, &(struct caller){"qsmd", RIGHT_DAEMON}, done, self);
    json_decref(request);
}

static void reviewed(void *arg, struct command_answer *answer)
{
    (void)answer; /* After a failure, the next review finds the same. */
    polling_review(((struct member *)arg)->polling)->is_running = false;
}

/* An edit holds up the master's rounds, so a dry run finds out whether one is needed. */
static void tried(void *arg, struct command_answer *answer)
{
    struct member *self = arg;
    struct review *review = polling_review(self->polling);
    json_t *result = answer->rc == 0 ? json_of_text(&answer->json) : NULL;
    review->is_running = json_true_at(result, "changed") && self->role == ROLE_LEADER;
    json_decref(result);
    if (review->is_running) {
        ask(self, false, reviewed);
    }
}

void reviews_step(struct member *self)
{
    struct review *review = polling_review(self->polling);
    const struct table *troubles = polling_readings(self->polling)->troubles;
    uint64_t wait_ms = troubles != review->troubles ? MIN_REVIEW_MS : REVIEW_MS;
    if (self->role == ROLE_LEADER && !review->is_running &&
        (troubles != NULL || self->view.verdicts != NULL) &&
        member_now_us(self) >= review->began_us + wait_ms * US_PER_MS &&
        fabric_format(&self->view) >= 2) {
        table_free(review->troubles);
        *review = (struct review){table_share(troubles), member_now_us(self), true};
        ask(self, true, tried);
    }
}

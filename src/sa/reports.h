/*
 * Tells subscribers what has happened.
 *
 * Notices go into one ring, and each subscriber (a GID and a QP) has a place in it. A subscriber is
 * sent one Report at a time, again and again until it answers, so it hears of things in order and
 * holds nobody else up. Standbys keep the ring too: a new master sends the latest notices once
 * more, because it cannot know whether the old one got to them.
 */
#ifndef QSM_SA_REPORTS_H
#define QSM_SA_REPORTS_H

#include "sa/query.h"

struct sa_reports;

/* 'io' is borrowed. */
struct sa_reports *sa_reports_new(const struct sa_io *io);
void sa_reports_free(struct sa_reports *reports);

/* Every member calls this for each change of the committed state. */
void sa_reports_notice(struct sa_reports *reports, const struct fabric *old,
                       const struct fabric *new);
void sa_reports_forward(struct sa_reports *reports, const struct mad_notice *notice);

void sa_reports_take_over(struct sa_reports *reports);
void sa_reports_answered(struct sa_reports *reports, uint64_t tid, unsigned lid);

/* Only the master calls this. Returns when to call again, or NEVER. */
uint64_t sa_reports_step(struct sa_reports *reports, uint64_t now_us);

/* Traps 256 to 259 show keys, so only trusted subscribers get them. */
static inline bool sa_is_security_trap(bool is_generic, unsigned trap)
{
    return is_generic && trap >= UMAD_SM_BAD_MKEY_TRAP && trap <= UMAD_SM_BAD_SWITCH_PKEY_TRAP;
}

#endif

/*
 * Finds and ends the adaptive routing that NVIDIA's manager leaves on.
 *
 * While it is on, a switch's ordinary table says nothing of its routes, and the first Set of that
 * table may put all of it in force. So such a table is never read or cleared, and is written whole.
 * Then the switch is asked again, told to switch it off if need be, and written once more.
 */
#ifndef QSM_SM_ADAPTIVE_H
#define QSM_SM_ADAPTIVE_H

#include "sm/round.h"

/* After the survey: asks the device, if there is reason to. The answer is in visit.is_adaptive. */
void adaptive_ask(struct device *device);

/* Phases of the install, in this order. adaptive_confirm() also follows adaptive_switch_off(). */
void adaptive_note_tables(struct device *device);
void adaptive_confirm(struct device *device);
void adaptive_switch_off(struct device *device);
void adaptive_report(struct device *device);

#endif

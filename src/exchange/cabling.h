/* The model of a fabric from ibnetdiscover's output, and that output from the model. */
#ifndef QSM_EXCHANGE_CABLING_H
#define QSM_EXCHANGE_CABLING_H

#include <stdio.h>

#include "base/error.h"
#include "fabric/fabric.h"

/* Routes it as a master would. Ports keep the file's LIDs; those without one get a free one. Close
 * 'fabric' in any case. */
int cabling_read_fabric(struct fabric *fabric, FILE *file, struct error *error);

void cabling_write(const struct fabric *fabric, FILE *out);

/* As Slurm's topology.conf. A host's name is the first word of its adapter's description. */
void slurm_write_topology(const struct fabric *fabric, FILE *out);

#endif

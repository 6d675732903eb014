/* The cabling as Slurm's topology.conf. */
#ifndef QSM_EXCHANGE_SLURM_H
#define QSM_EXCHANGE_SLURM_H

#include <stdio.h>

#include "fabric/fabric.h"

/* A host's name is the first word of its adapter's description. */
void slurm_write_topology(const struct fabric *fabric, FILE *out);

#endif

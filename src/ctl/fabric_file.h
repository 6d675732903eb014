/* The model of a fabric that exists only as ibnetdiscover's output, routed as a master would. */
#ifndef QSM_CTL_FABRIC_FILE_H
#define QSM_CTL_FABRIC_FILE_H

#include <stdio.h>

#include "base/error.h"
#include "fabric/fabric.h"

/* Ports keep the file's LIDs; those without one get a free one. Close 'fabric' in any case. */
int fabric_file_read(struct fabric *fabric, FILE *file, struct error *error);

#endif

/* The whole state of the running member. */
#ifndef QSM_CTL_BACKUP_H
#define QSM_CTL_BACKUP_H

#include "ctl/ctl.h"
#include "store/backup.h"

/* Close 'backup' in any case. */
int ctl_fetch_backup(const struct ctl *ctl, struct backup *backup, struct error *error);

#endif

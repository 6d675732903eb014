/* The commands on the configuration, for commands_config.c. Edits take the fields that
 * command/edit.h lists. "document" is "partition", "qos" or "settings". */
#ifndef QSM_COMMAND_CONFIG_COMMANDS_H
#define QSM_COMMAND_CONFIG_COMMANDS_H

#include "command/command.h"

/* config_documents.c */
int config_apply(struct command_run *run);    /* document, file */
int config_clear(struct command_run *run);    /* The QoS rules. */
int config_rollback(struct command_run *run); /* document, and perhaps revision */
int config_text(struct command_run *run);     /* Likewise. */
int config_history(struct command_run *run);  /* document */
int config_set(struct command_run *run);      /* words: names and values in turn */
int config_settings(struct command_run *run);

/* config_partitions.c */
int config_partition_list(struct command_run *run);
int config_partition_show(struct command_run *run);   /* partition */
int config_partition_create(struct command_run *run); /* partition, words: a key and flags */
int config_partition_delete(struct command_run *run); /* partition */
int config_partition_add(struct command_run *run);    /* partition, words: members */
int config_partition_remove(struct command_run *run); /* Likewise. */
int config_partition_confirm(struct command_run *run);

/* config_addresses.c. Each takes words: ports, and for a pin perhaps a LID. */
int config_replace(struct command_run *run);
int config_lid_pin(struct command_run *run);
int config_lid_unpin(struct command_run *run);
int config_lid_forget(struct command_run *run);
int config_lid_list(struct command_run *run);

/* config_opensm.c. Files go by OpenSM's names for them. */
int config_import(struct command_run *run);
int config_export(struct command_run *run);

#endif

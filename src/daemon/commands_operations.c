/* Commands that record backups, and let the cluster go on to a newer stored format. */
#include <errno.h>

#include "daemon/command.h"
#include "fabric/events.h"

static int note_backup(struct command_run *run)
{
    fabric_edit_upkeep(&run->next)->backup_s = run->now_s;
    run->result = json_object();
    return 0;
}

const struct command commands_operations[] = {
    {"note-backup", note_backup, true},
    {0},
};

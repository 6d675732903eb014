/* Commands that record backups, forget failed links, and let the cluster go on to a newer stored
 * format. */
#include <errno.h>

#include "command/command.h"
#include "fabric/events.h"

static int note_backup(struct command_run *run)
{
    fabric_edit_upkeep(&run->next)->backup_s = run->now_s;
    run->result = json_object();
    return 0;
}

static int forget_links(struct command_run *run)
{
    fabric_edit_upkeep(&run->next)->n_link_clears++;
    table_free(run->next.lost_links);
    run->next.lost_links = NULL;
    fabric_add_event(&run->next, run->now_s, "link", 0,
                     "an operator has had failed links forgotten");
    run->result = json_object();
    return 0;
}

static int confirm_upgrade(struct command_run *run)
{
    unsigned old = fabric_upkeep(&run->state)->format;
    if (run->formats == 0) {
        return error_set(&run->error, -EAGAIN,
                         "a member does not answer, so nobody knows which formats it reads");
    }
    if (run->formats > old) {
        fabric_edit_upkeep(&run->next)->format = run->formats;
        fabric_add_event(&run->next, run->now_s, "upgrade", 0,
                         "an operator has confirmed stored format %u, in place of %u", run->formats,
                         old);
    }
    run->result = json_pack("{s:i, s:i}", "previous", old, "format", MAX(old, run->formats));
    return 0;
}

const struct command commands_operations[] = {
    {"note-backup", note_backup, true},
    {"forget-links", forget_links, true},
    {"confirm-upgrade", confirm_upgrade, true},
    {0},
};

/* Commands on backups, failed links and stored formats, and how far the fabric has an edit. */
#include "command/edit.h"
#include "store/backup.h"

enum { MAX_LISTED = 100 };

/* How far the fabric is from the state: which nodes the master has yet to confirm. */
static int progress(struct command_run *run)
{
    json_t *nodes = json_array();
    TABLE_FOREACH (struct fabric_work, work, run->state.work) {
        const struct fabric_node *node = fabric_node(&run->state, work->guid);
        if (node != NULL && json_array_size(nodes) < MAX_LISTED) {
            char description[sizeof(node->description) + 1];
            json_array_append_new(nodes,
                                  json_pack("{s:o, s:s}", "guid", json_of_guid(work->guid),
                                            "description", fabric_describe(node, description)));
        }
    }
    run->result =
        json_pack("{s:I, s:b, s:b, s:I, s:o}", "change", (json_int_t)run->change, "has_master",
                  run->has_master, "planned",
                  !fabric_needs_plan(&run->state) && (fabric_master(&run->state) == NULL ||
                                                      !fabric_master(&run->state)->needs_full_read),
                  "n_pending", (json_int_t)table_count(run->state.work), "pending", nodes);
    json_object_set(run->result, "timers", json_object_get(run->status, "timers"));
    return 0;
}

/* qsmctl writes the file, with its own rights. */
static int encode_backup(struct command_run *run)
{
    struct backup backup = {.time_s = run->now_s, .fabric = run->state};
    snprintf(backup.member, sizeof(backup.member), "%s", json_text_at(run->status, "node"));
    backup_encode(&backup, &run->output);
    run->result = json_pack("{s:b}", "quorum", json_true_at(run->status, "quorum"));
    return 0;
}

static int note_backup(struct command_run *run)
{
    fabric_edit_upkeep(&run->next)->backup_s = run->now_s;
    return 0;
}

static int forget_links(struct command_run *run)
{
    fabric_edit_upkeep(&run->next)->n_link_clears++;
    table_clear(&run->next.lost_links);
    edit_add_event(run, "link", 0, "had failed links forgotten");
    return 0;
}

static int show_formats(struct command_run *run)
{
    run->result =
        json_pack("{s:i, s:i, s:O}", "format", fabric_upkeep(&run->next)->format, "common_format",
                  run->formats, "members", json_object_get(run->status, "members"));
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
        edit_add_event(run, "upgrade", 0, "confirmed stored format %u, in place of %u",
                       run->formats, old);
    }
    return show_formats(run);
}

static const struct listing format_rows = {
    "members",
    FIELDS({"name", "MEMBER"}, {"version", "RELEASE"}, {"format", "READS UP TO FORMAT"})};

const struct command upkeep_commands[] = {
    {"progress", "Say which nodes have yet to confirm what was committed", NULL, COMMAND_QUERY,
     RIGHT_READ, progress, COMMAND_HIDDEN | COMMAND_BRIEF},
    {"backup", "Give the whole state", NULL, COMMAND_QUERY, RIGHT_ADMIN, encode_backup,
     COMMAND_HIDDEN},
    {"note-backup", "Record that a backup was written", NULL, COMMAND_EDIT, RIGHT_ADMIN,
     note_backup, COMMAND_HIDDEN},
    {"forget-links", "Stop reporting the links that have failed so far", NULL, COMMAND_EDIT,
     RIGHT_OPERATE, forget_links,
     .details =
         "Use it after taking out cables or hosts for good. Absent ports keep their LIDs.\n"},
    {"upgrade show", "Show the members' releases and stored formats", NULL, COMMAND_QUERY,
     RIGHT_READ, show_formats, COMMAND_DEFAULT, &format_rows},
    {"upgrade confirm", "Let the cluster write the newest format that every member reads",
     ARGUMENTS({"confirm", ARG_FLAG, .help = "The same as the verb"}), COMMAND_EDIT, RIGHT_ADMIN,
     confirm_upgrade, COMMAND_DEFAULT,
     .details = "After a confirmation, a release that does not read that format cannot run.\n"},
    {0},
};

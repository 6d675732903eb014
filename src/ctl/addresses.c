/* qsmctl lid and qsmctl replace. */
#include "base/json.h"
#include "ctl/columns.h"
#include "ctl/edit.h"

static void print_list(const json_t *result)
{
    struct columns columns = {.count = 4};
    size_t index;
    const json_t *address;
    json_array_foreach (json_object_get(result, "addresses"), index, address) {
        columns_add(&columns, "%lld", json_integer_at(address, "lid"));
        columns_add(&columns, "%s", json_text_at(address, "guid"));
        columns_add(&columns, "%s", json_true_at(address, "pinned") ? "pinned" : "");
        columns_add(&columns, "%s",
                    json_true_at(address, "present") ? json_text_at(address, "description")
                                                     : "(absent)");
    }
    columns_print(&columns, stdout);
    columns_close(&columns);
}

static int list(struct invocation *invocation)
{
    return ctl_query(invocation, print_list);
}

static int run_lid(const struct ctl *ctl, int argc, char **argv)
{
    static const struct verb verbs[] = {
        {"list", "lid_list", NULL, 0, 0, list},
        {"pin", "lid_pin", "a port, and perhaps a LID", 1, 2, ctl_edit_with_words},
        {"unpin", "lid_unpin", "one port", 1, 1, ctl_edit_with_words},
        {"forget", "lid_forget", "one port", 1, 1, ctl_edit_with_words},
        {0},
    };
    return ctl_run_verb(ctl, argc, argv, verbs, false);
}

const struct ctl_command ctl_lid = {
    .name = "lid",
    .arguments = "VERB ...",
    .summary = "List, pin or forget LIDs",
    .details = "Verbs:\n"
               "  list              List every LID that is given or reserved\n"
               "  pin PORT [LID]    Keep its LID, or this one, for the port whatever happens\n"
               "  unpin PORT        Undo that\n"
               "  forget PORT       Free the LID of a port that has left\n\n" CTL_EDIT_OPTIONS,
    .run = run_lid,
};

static int run_replace(const struct ctl *ctl, int argc, char **argv)
{
    static const struct verb verbs[] = {
        {NULL, "replace", "the old port and the new one", 2, 2, ctl_edit_with_words}, {0}};
    return ctl_run_verb(ctl, argc, argv, verbs, false);
}

const struct ctl_command ctl_replace = {
    .name = "replace",
    .arguments = "OLD NEW",
    .summary = "Move a port's LID, partitions and settings to its replacement",
    .details =
        "OLD and NEW are port GUIDs, or descriptions of ports in the fabric.\n\n" CTL_EDIT_OPTIONS,
    .run = run_replace,
};

/* Writes the files that OpenSM needs to take the fabric back. */
#include "policy/opensm.h"
#include "command/revision.h"
#include "policy/tenants.h"

enum { CONF, LIDS, M_KEYS, NEIGHBORS, PARTITIONS, QOS };
const char *const opensm_files[OPENSM_FILES] = {
    "opensm.conf", "guid2lid", "guid2mkey", "neighbors", "partitions.conf", "qos-policy.conf"};

static int export_files(struct command_run *run)
{
    struct buffer texts[OPENSM_FILES] = {0};
    opensm_print_conf(&run->state, &texts[CONF]);
    opensm_print_lids(&run->state, &texts[LIDS]);
    opensm_print_m_keys(&run->state, &texts[M_KEYS]);
    opensm_print_neighbors(&run->state, &texts[NEIGHBORS]);
    revision_text(&run->state, FABRIC_PARTITIONS, &texts[PARTITIONS]);
    tenants_print(&run->state, &texts[PARTITIONS]);
    revision_text(&run->state, FABRIC_QOS, &texts[QOS]);
    run->result = json_object();
    for (size_t file = 0; file < OPENSM_FILES; file++) {
        if (texts[file].size > 0) {
            json_object_set_new(run->result, opensm_files[file], json_of_bytes(&texts[file]));
        }
        buffer_close(&texts[file]);
    }
    return 0;
}

const struct command opensm_commands[] = {
    {"export", "Give the files that OpenSM needs to take the fabric back", NULL, COMMAND_QUERY,
     RIGHT_ADMIN, export_files, COMMAND_HIDDEN},
    {0},
};

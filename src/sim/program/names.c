/* Finds the node that an operator means, who knows hosts by their names and devices by GUID. */
#include "sim/program/server.h"

#include <errno.h>

#include "base/text.h"

static bool has_description(const struct sim_node *node, const char *word)
{
    return strcmp(node->description, word) == 0;
}

/* Linux describes an adapter as "HOSTNAME DEVICE". */
static bool has_hostname(const struct sim_node *node, const char *word)
{
    size_t length = strcspn(node->description, " ");
    return length == strlen(word) && strncmp(node->description, word, length) == 0;
}

static bool has_guid(const struct sim_node *node, const char *word)
{
    uint64_t guid;
    if (strncasecmp(word, "0x", 2) != 0 || text_to_number(word, UINT64_MAX, &guid) < 0) {
        return false;
    }
    bool found = node->info.node_guid == guid;
    for (unsigned i = 0; i <= node->info.n_ports; i++) {
        found |= node->ports[i].guid == guid;
    }
    return found && guid != 0;
}

int find_node(const struct sim *sim, const char *word, struct sim_node **node)
{
    static bool (*const ways[])(const struct sim_node *, const char *) = {has_description, has_guid,
                                                                          has_hostname};
    *node = sim_find(sim, word);
    for (size_t way = 0; way < ARRAY_SIZE(ways) && *node == NULL && *word != '\0'; way++) {
        for (size_t i = 0; i < sim_node_count(sim); i++) {
            if (!ways[way](sim_node_at(sim, i), word)) {
                continue;
            }
            if (*node != NULL) {
                return -ENOTUNIQ;
            }
            *node = sim_node_at(sim, i);
        }
    }
    return *node != NULL ? 0 : -ENODEV;
}

int explain_missing_node(int code, const char *word, struct error *error)
{
    if (code == -ENOTUNIQ) {
        return error_set(error, code, "several nodes match \"%s\"; give the GUID of one", word);
    }
    return error_set(error, code, "no node is called \"%s\"", word);
}

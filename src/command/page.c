/* Queries that only the web page needs. For all else it gives the commands that qsmctl gives. */
#include "command/command.h"
#include "view/doctor.h"
#include "view/map.h"
#include "view/reports.h"

/* The page fetches the map again when "map_version" changes. */
static int show_overview(struct command_run *run)
{
    status_add_state(run->status, &run->state);
    run->result =
        json_pack("{s:o, s:o}", "findings", doctor_examine(&run->state, run->status, run->now_s),
                  "map_version", json_sprintf("%016" PRIx64, map_version(&run->state)));
    return 0;
}

static int show_map(struct command_run *run)
{
    map_write(&run->state, &run->json);
    return 0;
}

static int show_tenants(struct command_run *run)
{
    run->result = json_pack("{s:o}", "tenants", map_tenants(&run->state));
    return 0;
}

static int show_device(struct command_run *run)
{
    run->result = device_describe(&run->finder, command_text(run, "name"), &run->error);
    return run->result != NULL ? 0 : -ENOENT;
}

static int search(struct command_run *run)
{
    run->result = device_search(&run->finder, command_text(run, "text"));
    return 0;
}

enum { FLAGS = COMMAND_HIDDEN | COMMAND_SHOWS_NAMES };

const struct command page_commands[] = {
    {"overview", "Give the web page its findings", NULL, COMMAND_QUERY, RIGHT_PUBLIC, show_overview,
     FLAGS},
    {"map", "Give the web page its map", NULL, COMMAND_QUERY, RIGHT_PUBLIC, show_map, FLAGS},
    {"map-tenants", "Give the web page each tenant's ports", NULL, COMMAND_QUERY, RIGHT_READ,
     show_tenants, COMMAND_HIDDEN},
    {"map-partitions", "Give the web page the partitions that are no tenants", NULL, COMMAND_QUERY,
     RIGHT_PUBLIC, NULL, COMMAND_HIDDEN, &map_partitions},
    {"device", "Give the web page a host or a switch, with its cables",
     ARGUMENTS({"name", ARG_TEXT, ARG_WORD, "NAME"}), COMMAND_QUERY, RIGHT_PUBLIC, show_device,
     FLAGS},
    {"search", "Give the web page the nodes that a text may mean",
     ARGUMENTS({"text", ARG_TEXT, ARG_WORD, "TEXT"}), COMMAND_QUERY, RIGHT_PUBLIC, search, FLAGS},
    {0},
};

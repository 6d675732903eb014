/* Commands that act on a running member. Their handlers are in src/member and src/daemon. */
#include "command/command.h"

#define NEW_MEMBER ARGUMENTS({"member", ARG_TEXT, ARG_WORD, "NAME=HOST:PORT"})

const struct command orders_commands[] = {
    {"handover", "Make the member NAME the master",
     ARGUMENTS({"member", ARG_MEMBER, ARG_WORD, "NAME"}), COMMAND_ORDER, RIGHT_OPERATE},
    {"member add", "Add a member; it votes once it has caught up", NEW_MEMBER, COMMAND_ORDER,
     RIGHT_ADMIN,
     .details = "Start a new member with an empty data directory, the cluster key, and peers that\n"
                "list the members and itself.\n"},
    {"member move", "Give a stopped member another address", NEW_MEMBER, COMMAND_ORDER, RIGHT_ADMIN,
     .flags = COMMAND_HIDDEN},
    {"member remove", "Remove a member, unless that would lose the quorum",
     ARGUMENTS({"member", ARG_MEMBER, ARG_WORD, "NAME"}), COMMAND_ORDER, RIGHT_ADMIN},
    {"log-level", "Set what this member logs, until it restarts",
     ARGUMENTS({"level", ARG_CHOICE, ARG_WORD, "debug|info|warn|error"}), COMMAND_ORDER,
     RIGHT_OPERATE, .flags = COMMAND_HERE,
     .details = "Levels:\n"
                "  debug  Also the details behind each decision\n"
                "  info   One line for each decision\n"
                "  warn   What has gone wrong\n"
                "  error  Only what the member cannot work around\n"},
    {"probe-hosts", "Find out which hosts can be told of a new master gently",
     ARGUMENTS({"member", ARG_MEMBER, ARG_WORD, "MASTER"},
               {"start", ARG_FLAG, .help = "Begin; without this, only say whether it has ended"}),
     COMMAND_ORDER, RIGHT_OPERATE, .flags = COMMAND_HIDDEN | COMMAND_AT_MEMBER},
    {"api-address", "Say where a member serves the API",
     ARGUMENTS({"member", ARG_MEMBER, ARG_WORD, "NAME"}), COMMAND_ORDER, RIGHT_READ,
     .flags = COMMAND_HIDDEN | COMMAND_AT_MEMBER},
    {"drill-part", "Play a part in a drill",
     ARGUMENTS({"member", ARG_MEMBER, ARG_WORD, "NAME"},
               {"part", ARG_CHOICE, ARG_WORD, "watch|report|rest|drop-out"}),
     COMMAND_ORDER, RIGHT_OPERATE, .flags = COMMAND_HIDDEN | COMMAND_AT_MEMBER},
    {"trace", "Follow the packets that this member sends and receives",
     ARGUMENTS(PACKET_FILTER_ARGUMENTS, {"log", ARG_CHOICE, ARG_OPTION, "on|off"}), COMMAND_STREAM,
     RIGHT_OPERATE, .flags = COMMAND_HIDDEN},
    {0},
};

#include "command/command.h"

const struct command *command_at(size_t index)
{
    static const struct command *const lists[] = {commands_config, commands_steering,
                                                  commands_operations, commands_control};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (const struct command *command = lists[i]; command->name != NULL; command++) {
            if (index-- == 0) {
                return command;
            }
        }
    }
    return NULL;
}

const struct command *command_find(const char *name)
{
    const struct command *command;
    for (size_t i = 0; name != NULL && (command = command_at(i)) != NULL; i++) {
        if (strcmp(command->name, name) == 0) {
            return command;
        }
    }
    return NULL;
}

/* `qsm-sim fault`. One table gives each fault's arguments, which are all read before it acts. */
#include "sim/program/server.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"

enum { MAX_MS = 86400000, MAX_COUNT = 1000000 };

struct arguments {
    struct sim_node *nodes[2];
    struct sim_port *ports[2];
    uint64_t numbers[2];
    double fraction;
    enum mad_counter counter;
    size_t n_nodes, n_numbers;
};

typedef int fault_fn(struct command *command, const struct arguments *args);

static int need_cable(struct command *command, const struct sim_port *port)
{
    return port->peer != NULL ? 0
                              : error_set(&command->error, -EINVAL, "%s port %u has no cable",
                                          port->node->name, port->number);
}

static int cut(struct command *command, const struct arguments *args)
{
    sim_cut(args->ports[0]);
    return need_cable(command, args->ports[0]);
}

static int restore(struct command *command, const struct arguments *args)
{
    sim_restore(args->ports[0]);
    return need_cable(command, args->ports[0]);
}

static int flap(struct command *command, const struct arguments *args)
{
    int result = need_cable(command, args->ports[0]);
    if (result == 0) {
        sim_flap(args->ports[0], MAX(args->numbers[0], 1) * US_PER_MS, args->numbers[1]);
    }
    return result;
}

static int worsen(struct command *command, const struct arguments *args)
{
    sim_worsen(args->ports[0], (double)args->numbers[0], args->numbers[1] * US_PER_MS);
    return need_cable(command, args->ports[0]);
}

static int train_down(struct command *command, const struct arguments *args)
{
    int result = need_cable(command, args->ports[0]);
    if (result == 0) {
        sim_train_down(args->ports[0]);
    }
    return result;
}

static int congest(struct command *command, const struct arguments *args)
{
    sim_congest(args->ports[0], true);
    return need_cable(command, args->ports[0]);
}

static int load(struct command *command, const struct arguments *args)
{
    sim_load(args->ports[0], args->fraction);
    return need_cable(command, args->ports[0]);
}

static int mend(struct command *command, const struct arguments *args)
{
    sim_mend(args->ports[0]);
    return need_cable(command, args->ports[0]);
}

static int add_count(struct command *command, const struct arguments *args)
{
    (void)command;
    sim_count(args->ports[0], args->counter, args->numbers[0]);
    return 0;
}

static int connect_ports(struct command *command, const struct arguments *args)
{
    if (args->ports[0] == args->ports[1] || args->ports[0]->number * args->ports[1]->number == 0) {
        return error_set(&command->error, -EINVAL,
                         "a cable needs two ports, and neither is port 0");
    }
    sim_connect(args->ports[0], args->ports[1]);
    return 0;
}

static int split(struct command *command, const struct arguments *args)
{
    fprintf(command->out, "cut %zu cables\n", sim_split(args->nodes[0], args->numbers[0]));
    return 0;
}

static int reboot(struct command *command, const struct arguments *args)
{
    (void)command;
    sim_reboot(args->nodes[0], args->numbers[0] * US_PER_MS);
    return 0;
}

static int mute(struct command *command, const struct arguments *args)
{
    (void)command;
    sim_mute(args->nodes[0], true);
    return 0;
}

static int unmute(struct command *command, const struct arguments *args)
{
    (void)command;
    sim_mute(args->nodes[0], false);
    return 0;
}

static int hide_pkey_change(struct command *command, const struct arguments *args)
{
    (void)command;
    args->nodes[0]->hides_pkey_change = true;
    return 0;
}

static int slow_sets(struct command *command, const struct arguments *args)
{
    (void)command;
    args->nodes[0]->set_us = MIN(args->numbers[0] * US_PER_MS, UINT32_MAX / 2);
    return 0;
}

static int refuse_multicast_top(struct command *command, const struct arguments *args)
{
    (void)command;
    args->nodes[0]->refuses_multicast_top = true;
    return 0;
}

static int route_adaptively(struct command *command, const struct arguments *args)
{
    if (!sim_is_switch(args->nodes[0])) {
        return error_set(&command->error, -EINVAL, "%s is not a switch", args->nodes[0]->name);
    }
    sim_route_adaptively(args->nodes[0], SIM_ADAPTIVE_UNTIL_WRITTEN);
    return 0;
}

static int raise_virtual_ports(struct command *command, const struct arguments *args)
{
    if (sim_is_switch(args->nodes[0]) || args->numbers[0] >= UINT16_MAX) {
        return error_set(&command->error, -EINVAL, "an adapter can have up to %d virtual ports",
                         UINT16_MAX - 1);
    }
    sim_raise_virtual_ports(sim_home_port(args->nodes[0]), args->numbers[0]);
    return 0;
}

static int duplicate_guid(struct command *command, const struct arguments *args)
{
    (void)command;
    sim_duplicate_guid(args->nodes[0], args->nodes[1] != args->nodes[0] ? args->nodes[1] : NULL);
    return 0;
}

static int alter_route(struct command *command, const struct arguments *args)
{
    if (!sim_is_switch(args->nodes[0])) {
        return error_set(&command->error, -EINVAL, "%s is not a switch", args->nodes[0]->name);
    }
    sim_lft_set(args->nodes[0], args->numbers[0], args->numbers[1]);
    return 0;
}

static int alter_pkey(struct command *command, const struct arguments *args)
{
    struct sim_port *port = args->ports[0];
    if (args->numbers[0] >= port->n_pkeys) {
        return error_set(&command->error, -EINVAL, "that port's table has %u entries",
                         port->n_pkeys);
    }
    port->pkeys[args->numbers[0]] = args->numbers[1];
    return 0;
}

static int lose(struct command *command, const struct arguments *args)
{
    sim_noise(command->sim)->loss = args->fraction;
    return 0;
}

static int duplicate(struct command *command, const struct arguments *args)
{
    sim_noise(command->sim)->duplicate = args->fraction;
    return 0;
}

static int reorder(struct command *command, const struct arguments *args)
{
    sim_noise(command->sim)->reorder = args->fraction;
    return 0;
}

static int delay(struct command *command, const struct arguments *args)
{
    sim_noise(command->sim)->delay = args->fraction;
    sim_noise(command->sim)->delay_us = args->numbers[0] * US_PER_MS;
    return 0;
}

static int random_fault(struct command *command, const struct arguments *args)
{
    (void)args;
    struct error what;
    sim_random_fault(command->sim, SIM_FAULT_ANY, &what);
    text_make_plain(what.text);
    fprintf(command->out, "%s\n", what.text);
    return 0;
}

static int heal(struct command *command, const struct arguments *args)
{
    (void)args;
    sim_heal(command->sim);
    return 0;
}

static const struct fault {
    const char *name, *parameters, *help;
    fault_fn *act;
} faults[] = {
    {"cut", "NODE PORT", "pull a cable", cut},
    {"restore", "NODE PORT", "put it back", restore},
    {"flap", "NODE PORT MS COUNT", "cut and restore it COUNT times, once each MS", flap},
    {"worsen", "NODE PORT COUNT MS", "raise its errors to COUNT a second, over MS", worsen},
    {"train-down", "NODE PORT", "leave its link with one lane", train_down},
    {"congest", "NODE PORT", "make it wait to send, and discard", congest},
    {"mend", "NODE PORT", "end those three on a cable", mend},
    {"traffic", "NODE PORT FRACTION", "count that share of its link as sent", load},
    {"count", "NODE PORT NAME COUNT", "add to a counter, such as symbol_error", add_count},
    {"connect", "NODE PORT NODE PORT", "move or add a cable", connect_ports},
    {"split", "NODE COUNT", "cut off the COUNT switches nearest to NODE", split},
    {"reboot", "NODE MS", "switch a device off for MS, and clear it", reboot},
    {"mute", "NODE", "make it stop answering", mute},
    {"unmute", "NODE", "let it answer again", unmute},
    {"no-pkey-event", "NODE", "give it firmware that hides changes of P_Keys", hide_pkey_change},
    {"slow-sets", "NODE MS", "make it take MS longer over each Set", slow_sets},
    {"no-multicast-top", "NODE", "make a switch refuse MulticastFDBTop", refuse_multicast_top},
    {"adaptive", "NODE", "leave a switch routing adaptively", route_adaptively},
    {"virtual-ports", "NODE COUNT", "leave COUNT virtual ports up on an adapter",
     raise_virtual_ports},
    {"duplicate-guid", "NODE NODE", "give the first the GUIDs of the second", duplicate_guid},
    {"route", "NODE LID EXIT", "alter a forwarding table; 255 is no route", alter_route},
    {"pkey", "NODE PORT INDEX KEY", "alter a P_Key table", alter_pkey},
    {"lose", "FRACTION", "lose packets", lose},
    {"duplicate", "FRACTION", "deliver packets twice", duplicate},
    {"reorder", "FRACTION", "let later packets pass", reorder},
    {"delay", "FRACTION MS", "hold packets for up to MS", delay},
    {"random", "", "let the seed pick a fault", random_fault},
    {"heal", "", "end every fault", heal},
};

void fault_print_usage(FILE *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        fprintf(out, "  %s %-*s %s\n", faults[i].name, 28 - (int)strlen(faults[i].name),
                faults[i].parameters, faults[i].help);
    }
}

static int read_port(struct command *command, struct arguments *args)
{
    const struct sim_node *node = args->nodes[args->n_nodes - 1];
    uint64_t number;
    if (command_number(command, "PORT", node->info.n_ports, &number) < 0) {
        return -EINVAL;
    }
    if (number == 0 && !sim_is_switch(node)) {
        return error_set(&command->error, -EINVAL, "only a switch has a port 0");
    }
    args->ports[args->n_nodes - 1] = &node->ports[number];
    return 0;
}

static int read_counter(struct command *command, struct arguments *args)
{
    for (args->counter = 0; args->counter < MAD_COUNTERS; args->counter++) {
        if (command_take(command, mad_counter_name(args->counter))) {
            return 0;
        }
    }
    return error_set(&command->error, -EINVAL,
                     "expected the NAME of a counter, as \"qsmctl counters\" shows it");
}

static int read_argument(struct command *command, const char *parameter, struct arguments *args)
{
    static const struct {
        const char *name;
        uint64_t max;
    } numbers[] = {{"MS", MAX_MS},      {"COUNT", MAX_COUNT},  {"LID", MAD_LID_UNICAST_MAX},
                   {"EXIT", UINT8_MAX}, {"INDEX", UINT16_MAX}, {"KEY", UINT16_MAX}};
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        if (strcmp(parameter, numbers[i].name) == 0) {
            return command_number(command, parameter, numbers[i].max,
                                  &args->numbers[args->n_numbers++]);
        }
    }
    if (strcmp(parameter, "NODE") == 0) {
        return command_node(command, &args->nodes[args->n_nodes++]);
    }
    if (strcmp(parameter, "PORT") == 0) {
        return read_port(command, args);
    }
    if (strcmp(parameter, "NAME") == 0) {
        return read_counter(command, args);
    }
    if (*command->words == NULL || parse_fraction(*command->words++, &args->fraction) < 0) {
        return error_set(&command->error, -EINVAL, "expected FRACTION, a number from 0 to 1");
    }
    return 0;
}

static int run(struct command *command, const struct fault *fault)
{
    struct arguments args = {0};
    char *parameters = xstrdup(fault->parameters), *rest = parameters;
    int result = 0;
    for (const char *name; result == 0 && (name = strtok_r(rest, " ", &rest)) != NULL;) {
        result = read_argument(command, name, &args);
    }
    free(parameters);
    return result < 0 || command_end(command) < 0 ? -EINVAL : fault->act(command, &args);
}

int command_fault(struct command *command)
{
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        if (command_take(command, faults[i].name)) {
            return run(command, &faults[i]);
        }
    }
    return error_set(&command->error, -EINVAL, "expected a fault; qsm-sim --help lists them");
}

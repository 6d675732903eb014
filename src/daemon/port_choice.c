#include "daemon/port_choice.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"

#define NEXT_PORT "QSMD_NEXT_PORT"

/* A link that is only training again is back before the first look. */
enum { FIRST_LOOK_MS = 3000, LOOK_MS = 1000 };

struct port_options port_choice_start(struct port_choice *choice, const struct port_options *given)
{
    struct port_options options = choice->given = *given;
    const char *next = getenv(NEXT_PORT);
    char *name = NULL;
    unsigned number = next != NULL ? (unsigned)strtoul(next, &name, 10) : 0;
    if (name != NULL && *name == ' ') {
        snprintf(choice->next.adapter, sizeof(choice->next.adapter), "%s", name + 1);
        options.adapter = choice->next.adapter;
        options.number = number;
    }
    return options;
}

void port_choice_pass_on(const struct port_choice *choice)
{
    char *text = xasprintf("%d %s", choice->next.number, choice->next.adapter);
    setenv(NEXT_PORT, text, true);
    free(text);
}

static void look(void *arg)
{
    struct port_choice *choice = arg;
    adapter_find_links(choice->given.adapter, &choice->links);
}

static void looked(void *arg)
{
    struct port_choice *choice = arg;
    choice->is_looking = false;
    choice->has_looked = true;
}

/*
 * A machine may be cabled to several fabrics. A master soon finds a port that is in ours. Without
 * one, the device across the cable tells, or if that is silent, whether the port was in ours
 * before.
 */
static bool is_in_our_fabric(const struct member *member, const struct adapter_port *port)
{
    const struct fabric *state = member_state(member);
    const struct fabric_address *address = fabric_address(state, port->guid);
    if (member_has_master(member)) {
        return fabric_port_at(state, address) != NULL;
    }
    return state->routes == NULL ||
           (port->neighbour_guid != 0 ? fabric_address(state, port->neighbour_guid) : address) !=
               NULL;
}

static void choose(struct port_choice *choice, const struct member *member, uint64_t guid)
{
    const struct adapter_port *best = NULL;
    for (size_t i = choice->links.count; i-- > 0;) {
        const struct adapter_port *port = &choice->links.ports[i];
        if (port->guid == guid) {
            return; /* It has come back. */
        }
        bool is_known = best != NULL && fabric_address(member_state(member), best->guid) != NULL;
        if (!is_known && !port->has_manager && is_in_our_fabric(member, port)) {
            best = port;
        }
    }
    if (best != NULL) {
        choice->next = *best;
        log_warn("daemon", "our port has no link, so starting again on %s port %d", best->adapter,
                 best->number);
    }
}

/* At boot, the first port with a link may be in another fabric, whose switch was quicker. */
static void return_to_last_port(struct port_choice *choice, const struct fabric *state,
                                uint64_t guid)
{
    struct adapter_port last;
    if (getenv(NEXT_PORT) != NULL || fabric_address(state, guid) != NULL ||
        table_get(state->members, guid) != NULL) {
        return;
    }
    TABLE_FOREACH (struct fabric_member, member, state->members) {
        if (adapter_find_guid(choice->given.adapter, member->guid, &last) && !last.has_manager) {
            choice->next = last;
            log_info("daemon", "starting again on %s port %d, which we had before", last.adapter,
                     last.number);
            return;
        }
    }
}

uint64_t port_choice_step(struct port_choice *choice, const struct runtime *runtime,
                          const struct member *member, uint64_t guid)
{
    uint64_t now_us = runtime_now_us(runtime);
    bool has_looked = choice->has_looked;
    choice->has_looked = false;
    if (choice->given.number != 0 || choice->given.gsi_adapter != NULL) {
        return NEVER;
    }
    if (!choice->has_begun) {
        choice->has_begun = true;
        return_to_last_port(choice, member_state(member), guid);
    }
    if (member_sm_status(member).link_up) {
        choice->look_us = 0;
        return NEVER;
    }
    if (choice->look_us == 0) {
        choice->look_us = now_us + FIRST_LOOK_MS * US_PER_MS;
    } else if (has_looked) {
        choose(choice, member, guid);
        choice->look_us = now_us + LOOK_MS * US_PER_MS;
    } else if (now_us >= choice->look_us && !choice->is_looking) {
        choice->is_looking = true; /* Reading sysfs asks the firmware, which can be slow. */
        runtime_offload(runtime, look, looked, choice);
    }
    return choice->is_looking ? NEVER : choice->look_us;
}

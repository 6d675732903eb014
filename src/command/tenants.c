/* Tenants: groups of hosts that reach each other and the shared services, and nobody else. */
#include "command/tenants.h"

#include <stdlib.h>

#include "command/decisions.h"
#include "command/enforcement.h"
#include "command/revision.h"
#include "fabric/inventory.h"
#include "fabric/path.h"
#include "policy/tenants.h"

enum { MAX_LISTED = 8, MAX_SL = 15 };

static int find_tenant(struct command_run *run, struct fabric_tenant *tenant)
{
    const char *name = command_text(run, "tenant");
    const struct fabric_tenant *found = tenants_named(&run->next, name);
    if (found == NULL) {
        return error_set(&run->error, -ENOENT, "there is no tenant \"%.64s\"", name);
    }
    *tenant = *found;
    return 0;
}

static int read_terms(struct command_run *run, struct fabric_tenant *tenant)
{
    const char *mtu = command_text(run, "mtu"), *rate = command_text(run, "rate");
    struct source source = {.text = span_of(""), .error = &run->error};
    tenant->sl = command_value(run, "sl") != NULL ? command_number(run, "sl") : tenant->sl;
    int rc = mtu != NULL ? source_mtu(&source, span_of(mtu), &tenant->mtu) : 0;
    return rc == 0 && rate != NULL ? source_rate(&source, span_of(rate), &tenant->rate) : rc;
}

/* 'key' is zero for any. */
static int make_tenant(struct command_run *run, const char *name, uint16_t key,
                       struct fabric_tenant *tenant)
{
    if (fabric_require_format(&run->state, 2, "a tenant", &run->error) < 0) {
        return -ENOTSUP;
    }
    if (!inventory_is_host_name(name) || strlen(name) >= sizeof(tenant->name)) {
        return command_refuse(run,
                              "a tenant's name has up to %zu letters, digits, dots, - and _, and "
                              "is no number",
                              sizeof(tenant->name) - 1);
    }
    bool is_taken = strcmp(name, "Default") == 0;
    TABLE_FOREACH (struct fabric_partition, partition, run->next.partitions) {
        is_taken |= strcmp(partition->name, name) == 0;
    }
    if (is_taken || (key != 0 && (fabric_partition(&run->next, key) != NULL ||
                                  decisions_key_is_in_use(&run->next, key)))) {
        return error_set(&run->error, -EEXIST, "%s already",
                         is_taken ? "a partition has that name" : "that key is in use");
    }
    *tenant = (struct fabric_tenant){.pkey = key != 0 ? key : tenants_take_key(&run->next),
                                     .mtu = partitions_default_flags.mtu,
                                     .rate = partitions_default_flags.rate};
    snprintf(tenant->name, sizeof(tenant->name), "%s", name);
    return tenant->pkey != 0 ? 0 : error_set(&run->error, -ENOSPC, "every key is in use");
}

static int create(struct command_run *run)
{
    const char *name = command_text(run, "tenant");
    const struct fabric_tenant *old = tenants_named(&run->state, name);
    uint16_t key = command_number(run, "key");
    struct fabric_tenant tenant = old != NULL ? *old : (struct fabric_tenant){0};
    if (old != NULL && key != 0 && key != old->pkey) {
        return error_set(&run->error, -EEXIST, "tenant %s has the key 0x%04x already", name,
                         (unsigned)old->pkey);
    }
    int rc = old == NULL ? make_tenant(run, name, key, &tenant) : 0;
    rc = rc < 0 ? rc : read_terms(run, &tenant);
    if (rc < 0) {
        return rc;
    }
    tenants_put(&run->next, &tenant);
    if (tenant.n_ports > 0 && !table_equal(run->state.tenants, run->next.tenants)) {
        error_format(&run->disruption, "the tenant's hosts must join their IPoIB group again");
    }
    command_say(run->notes, "Tenant %s has the key 0x%04x", name, (unsigned)tenant.pkey);
    run->result = json_pack("{s:o}", "pkey", json_sprintf("0x%04x", (unsigned)tenant.pkey));
    return 0;
}

int tenants_find_ports(struct command_run *run, const char *argument, struct found_ports *ports)
{
    int rc = 0;
    const char *word;
    for (size_t i = 0; rc == 0 && (word = command_word(run, argument, i)) != NULL; i++) {
        rc = finder_ports(&run->finder, word, ports, &run->error);
    }
    for (size_t i = 0; rc == 0 && i < ports->count; i++) {
        if (!inventory_is_host_port(&run->state, ports->list[i].guid)) {
            rc = command_refuse(run, "%s is a switch, or part of one",
                                inventory_label(&run->state, ports->list[i].guid).text);
        }
    }
    return rc;
}

static int check_room(struct command_run *run, uint64_t guid)
{
    const struct fabric *next = &run->next;
    const struct fabric_port *port = fabric_port_of(next, guid);
    if (port == NULL) {
        return 0;
    }
    struct grants grants = {0};
    grants_for_port(&grants, next, guid, fabric_node_of(port)->type);
    size_t needed = grants.count, room = grants_room(next, port);
    grants_close(&grants);
    return needed <= room
               ? 0
               : command_refuse(run, "%s (" GUID_FMT ") would need %zu keys, and has room for %zu",
                                inventory_label(next, guid).text, guid, needed, room);
}

int tenants_place_port(struct command_run *run, uint64_t guid, uint16_t pkey)
{
    bool is_member = table_get(run->state.members, guid) != NULL;
    if (pkey != 0 && (is_member || tenants_is_service(&run->next, guid))) {
        return command_refuse(run, "%s (" GUID_FMT ") is %s, which every tenant reaches",
                              inventory_label(&run->state, guid).text, guid,
                              is_member ? "a member of the cluster" : "a shared service");
    }
    tenants_assign(&run->next, guid, pkey);
    enforcement_await_port(run, guid);
    return pkey != 0 ? check_room(run, guid) : 0;
}

/* The hosts in no tenant that reach each other through the default partition now. */
static struct found_ports find_parted(const struct command_run *run)
{
    struct found_ports parted = {0};
    struct grants grants = {0}, scratch = {0};
    uint64_t *guids = table_sorted_keys(run->state.addresses);
    for (size_t i = 0; i < table_count(run->state.addresses); i++) {
        decisions_grants(&grants, &scratch, &run->state, guids[i]);
        if (fabric_address(&run->state, guids[i])->node_guid != 0 &&
            grants_membership(&grants, MAD_PKEY_DEFAULT) > MEMBERSHIP_LIMITED &&
            !tenants_may_reach(&run->next, guids[i]) && tenants_key_of(&run->next, guids[i]) == 0) {
            ARRAY_APPEND(parted.list, parted.count, parted.capacity,
                         (struct found_port){.guid = guids[i]});
        }
    }
    free(guids);
    grants_close(&grants);
    grants_close(&scratch);
    return parted;
}

static void report_parted(struct command_run *run, const struct found_ports *parted, bool is_kept)
{
    json_t *names = json_array();
    struct table *seen = NULL;
    struct buffer first = {0};
    for (size_t i = 0; i < parted->count; i++) {
        const char *host = inventory_name_of(&run->state, parted->list[i].guid);
        json_t *name = host != NULL ? json_of_plain(host) : json_of_guid(parted->list[i].guid);
        uint64_t id = inventory_id(json_string_value(name));
        if (table_get(seen, id) == NULL) {
            table_mark(&seen, id);
            json_array_append(names, name);
            command_say(run->notes, "%s leaves the open partition", json_string_value(name));
            if (table_count(seen) <= MAX_LISTED) {
                policy_print(&first, "%s%.24s", first.size > 0 ? ", " : "",
                             json_string_value(name));
            }
        }
        json_decref(name);
    }
    if (parted->count > 0) {
        error_format(&run->disruption, "%s %zu host%s in no tenant (%.*s%s)%s",
                     is_kept ? "the key changes on" : "this closes the default partition, and cuts",
                     table_count(seen), table_count(seen) == 1 ? "" : "s", (int)first.size,
                     (const char *)first.bytes,
                     table_count(seen) > MAX_LISTED ? " and more: see --dry-run" : "",
                     is_kept ? ""
                             : " off from all others. Use \"tenant share\" for storage, and "
                               "--keep-together NAME for the rest. Their keys change either way");
    }
    json_object_set_new(run->result, "parted", names);
    buffer_close(&first);
    table_free(seen);
}

/* Leaves only the services, the members and the switches full in the default partition. */
static int rewrite_default(struct command_run *run)
{
    struct partitions partitions = {0};
    struct buffer text = {0};
    int rc = revision_read_partitions(run, &text, &partitions);
    for (size_t i = 0; rc == 0 && i < partitions.n_members; i++) {
        struct partition_member *member = &partitions.members[i];
        bool stays = member->subject == SUBJECT_GUID
                         ? tenants_may_reach(&run->next, member->guid) &&
                               table_get(run->next.members, member->guid) == NULL
                         : member->subject == SUBJECT_SWITCHES || member->subject == SUBJECT_SELF;
        if (partitions.rules[member->rule].pkey == MAD_PKEY_DEFAULT && !stays) {
            member->membership = MEMBERSHIP_LIMITED;
        }
    }
    if (rc == 0 && table_get(partitions.by_key, MAD_PKEY_DEFAULT) != NULL) {
        partitions_add(&partitions, MAD_PKEY_DEFAULT,
                       (struct partition_member[]){
                           {.subject = SUBJECT_SWITCHES, .membership = MEMBERSHIP_FULL},
                           {.subject = SUBJECT_SELF, .membership = MEMBERSHIP_FULL}},
                       2);
    }
    rc = rc < 0 ? rc
                : revision_write_partitions(run, &partitions,
                                            "closed the default partition for tenants");
    partitions_close(&partitions);
    buffer_close(&text);
    return rc;
}

static bool is_part_of_service(const struct fabric *fabric, uint64_t guid)
{
    struct host_ports ports = tenants_host_of(fabric, guid);
    bool found = false;
    for (size_t i = 0; i < ports.count; i++) {
        found |= tenants_is_service(fabric, ports.guids[i]);
    }
    return found;
}

static int keep_together(struct command_run *run, const char *name, const struct found_ports *ports)
{
    const struct fabric_tenant *old = tenants_named(&run->next, name);
    struct fabric_tenant tenant = old != NULL ? *old : (struct fabric_tenant){0};
    int rc = old == NULL ? make_tenant(run, name, 0, &tenant) : 0;
    if (rc == 0) {
        tenants_put(&run->next, &tenant);
    }
    for (size_t i = 0; rc == 0 && i < ports->count; i++) {
        uint64_t guid = ports->list[i].guid;
        rc = is_part_of_service(&run->next, guid) ? 0 : tenants_place_port(run, guid, tenant.pkey);
    }
    return rc;
}

static int close_default(struct command_run *run)
{
    const char *together = command_text(run, "keep_together");
    struct found_ports parted = find_parted(run);
    report_parted(run, &parted, together != NULL);
    int rc = rewrite_default(run);
    rc = rc == 0 && together != NULL ? keep_together(run, together, &parted) : rc;
    for (size_t i = 0; i < parted.count; i++) {
        enforcement_await_port(run, parted.list[i].guid);
    }
    free(parted.list);
    return rc;
}

/* A port that was put in a tenant by its GUID may since have said which host it is part of. If that
 * is true, the host must not leave it behind. */
static int check_claims(struct command_run *run)
{
    const struct fabric *next = &run->next;
    TABLE_FOREACH (struct fabric_named_port, claim, next->named_ports) {
        const struct fabric_tenant *tenant =
            claim->source == INVENTORY_UNCONFIRMED ? tenants_of(next, claim->guid) : NULL;
        if (tenant == NULL) {
            continue;
        }
        struct host_ports host = inventory_ports(next, claim->name);
        for (size_t i = 0; i < host.count; i++) {
            uint16_t pkey = tenants_key_of(next, host.guids[i]);
            if (pkey != tenant->pkey && pkey != tenants_key_of(&run->state, host.guids[i])) {
                return command_refuse(run,
                                      GUID_FMT " would stay in tenant %s, and says that it belongs "
                                               "to %s: give it its host with qsmctl host confirm, "
                                               "or host add",
                                      claim->guid, tenant->name, claim->name);
            }
        }
    }
    return 0;
}

static void warn_of_limits(struct command_run *run, const struct found_ports *ports)
{
    size_t n_unknown = 0, n_unenforced = 0;
    for (size_t i = 0; i < ports->count; i++) {
        const struct fabric_address *address = fabric_address(&run->state, ports->list[i].guid);
        const struct fabric_port *port = fabric_port_at(&run->state, address);
        const struct fabric_port *facing = port != NULL ? fabric_peer(&run->state, port) : NULL;
        n_unknown += address == NULL;
        n_unenforced +=
            facing != NULL && (fabric_settings(&run->state)->enforcement == 0 ||
                               fabric_node_of(facing)->switch_info.enforcement_cap == 0 ||
                               !fabric_node_of(facing)->switch_info.can_enforce_inbound);
    }
    if (n_unknown > 0) {
        command_say(run->warnings, "%zu of these ports have never been in the fabric", n_unknown);
    }
    if (n_unenforced > 0) {
        command_say(run->warnings, "no switch port holds %zu of these ports to their keys",
                    n_unenforced);
    }
    if (table_count(run->next.policy_groups) > table_count(run->state.policy_groups)) {
        preview_room_for_groups(run);
    }
}

enum { ADD, MOVE, REMOVE };

static int change_port(struct command_run *run, const struct fabric_tenant *tenant, uint64_t guid)
{
    const struct fabric_tenant *old = tenants_of(&run->next, guid);
    int way = run->command->variant;
    if (old != NULL && old->pkey != tenant->pkey && way == ADD) {
        return error_set(&run->error, -EEXIST,
                         "%s is in tenant %s, and a host has one tenant: see qsmctl tenant move",
                         inventory_label(&run->state, guid).text, old->name);
    }
    if (old != NULL && old->pkey != tenant->pkey && way == REMOVE) {
        /* It may have moved on since a removal that is now repeated. */
        command_say(run->warnings, "%s stays in tenant %s", inventory_label(&run->state, guid).text,
                    old->name);
        enforcement_await_port(run, guid);
        return 0;
    }
    return tenants_place_port(run, guid, way == REMOVE ? 0 : tenant->pkey);
}

static int change_hosts(struct command_run *run)
{
    bool joins = run->command->variant != REMOVE;
    struct fabric_tenant tenant;
    struct found_ports ports = {0};
    int rc = find_tenant(run, &tenant);
    rc = rc < 0 ? rc : tenants_find_ports(run, "hosts", &ports);
    for (size_t i = 0; rc == 0 && i < ports.count; i++) {
        rc = change_port(run, &tenant, ports.list[i].guid);
    }
    rc = rc < 0 ? rc : check_claims(run);
    if (rc == 0 && joins && run->state.tenant_ports == NULL && tenants_are_exposed(&run->next)) {
        rc = close_default(run);
    }
    if (rc == 0) {
        decisions_note_ports(run, &ports);
    }
    if (rc == 0 && joins) {
        warn_of_limits(run, &ports);
    }
    free(ports.list);
    return rc;
}

static int delete_tenant(struct command_run *run)
{
    const struct fabric_tenant *tenant = tenants_named(&run->state, command_text(run, "tenant"));
    if (tenant == NULL) {
        command_say(run->warnings, "there is no tenant \"%.64s\"", command_text(run, "tenant"));
        return 0;
    }
    enforcement_await_port(run, 0);
    TABLE_FOREACH (struct fabric_tenant_port, port, run->state.tenant_ports) {
        if (port->pkey == tenant->pkey) {
            tenants_place_port(run, port->guid, 0);
        }
    }
    /* While keys are held, other ports may be running with its key. */
    TABLE_FOREACH (struct fabric_pkeys, row, run->state.hold != NULL ? run->state.pkeys : NULL) {
        if (fabric_key_in(fabric_keys(row), tenant->pkey) != 0) {
            enforcement_await_port(run, row->guid);
        }
    }
    decisions_note_members(run, tenant->pkey, &(struct partition_member){.subject = SUBJECT_ALL},
                           1);
    tenants_delete(&run->next, tenant->pkey);
    return 0;
}

static int share(struct command_run *run)
{
    bool is_shared = run->command->variant;
    struct found_ports ports = {0};
    int rc = fabric_require_format(&run->state, 2, "a shared service", &run->error);
    rc = rc < 0 ? rc : tenants_find_ports(run, "hosts", &ports);
    for (size_t i = 0; rc == 0 && i < ports.count; i++) {
        uint64_t guid = ports.list[i].guid;
        if (is_shared && tenants_of(&run->state, guid) != NULL) {
            rc = command_refuse(run, "%s is in tenant %s: remove it from that first",
                                inventory_label(&run->state, guid).text,
                                tenants_of(&run->state, guid)->name);
        }
        tenants_share(&run->next, guid, is_shared);
        enforcement_await_port(run, guid);
    }
    /* The file may name it as a full member too. */
    if (rc == 0 && run->next.tenant_ports != NULL && tenants_are_exposed(&run->next)) {
        rc = rewrite_default(run);
    }
    if (rc == 0) {
        decisions_note_ports(run, &ports);
    }
    free(ports.list);
    return rc;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp((*(const struct fabric_tenant *const *)a)->name,
                      (*(const struct fabric_tenant *const *)b)->name);
}

static void add_tenants(struct listing_run *run)
{
    const void **list = xcalloc(table_count(run->fabric->tenants) + 1, sizeof(*list));
    size_t count = 0;
    TABLE_FOREACH (struct fabric_tenant, tenant, run->fabric->tenants) {
        list[count++] = tenant;
    }
    qsort((void *)list, count, sizeof(*list), by_name);
    for (size_t i = 0; i < count; i++) {
        const struct fabric_tenant *tenant = list[i];
        LISTING_ADD(run, json_of_plain(tenant->name),
                    json_sprintf("0x%04x", (unsigned)tenant->pkey), json_integer(tenant->n_ports));
    }
    free((void *)list);
}

/* With a 'pkey' of zero, the shared services. */
static json_t *list_ports(const struct fabric *state, uint16_t pkey)
{
    const struct table *table = pkey != 0 ? state->tenant_ports : state->shared_ports;
    uint64_t *guids = table_sorted_keys(table);
    json_t *rows = json_array();
    for (size_t i = 0; i < table_count(table); i++) {
        if (pkey == 0 || tenants_key_of(state, guids[i]) == pkey) {
            const char *host = inventory_name_of(state, guids[i]);
            json_array_append_new(rows,
                                  json_pack("{s:o, s:o, s:b, s:b}", "host",
                                            json_of_plain(host != NULL ? host : ""), "guid",
                                            json_of_guid(guids[i]), "present",
                                            fabric_port_of(state, guids[i]) != NULL, "enforced",
                                            enforcement_holds_at(state, guids[i])));
        }
    }
    free(guids);
    return rows;
}

static int show(struct command_run *run)
{
    struct fabric_tenant tenant;
    if (find_tenant(run, &tenant) < 0) {
        return -ENOENT;
    }
    run->result =
        json_pack("{s:o, s:o, s:i, s:i, s:i, s:o}", "name", json_of_plain(tenant.name), "pkey",
                  json_sprintf("0x%04x", (unsigned)tenant.pkey), "mtu", tenant.mtu, "rate",
                  tenant.rate, "sl", tenant.sl, "ports", list_ports(&run->state, tenant.pkey));
    return 0;
}

static int show_services(struct command_run *run)
{
    run->result = json_pack("{s:o}", "ports", list_ports(&run->state, 0));
    return 0;
}

static const struct listing tenant_rows = {.fields = FIELDS({"name"}, {"pkey", "KEY"}, {"ports"}),
                                           .add_rows = add_tenants};
static const struct listing port_rows = {
    "ports", FIELDS({"host"}, {"guid", "PORT"}, {"present"}, {"enforced"})};

/* Events are public, and who is in which tenant is not. */
enum { FLAGS = COMMAND_ENFORCED | COMMAND_NO_EVENT };

#define TENANT                               \
    {                                        \
        "tenant", ARG_TEXT, ARG_WORD, "NAME" \
    }
#define HOSTS                                \
    {                                        \
        "hosts", ARG_PORT, ARG_WORDS, "HOST" \
    }
#define TOGETHER                                                            \
    {                                                                       \
        "keep_together", ARG_TEXT, ARG_OPTION, "NAME",                      \
            "On an open fabric, put all hosts without a tenant in this one" \
    }

const struct command tenants_commands[] = {
    {"tenant list", "List the tenants, whose hosts reach only each other", NULL, COMMAND_QUERY,
     RIGHT_READ, NULL, COMMAND_DEFAULT | COMMAND_ON_BACKUP, &tenant_rows},
    {"tenant show", "List a tenant's ports", ARGUMENTS(TENANT), COMMAND_QUERY, RIGHT_READ, show,
     COMMAND_ON_BACKUP, &port_rows},
    {"tenant create", "Make a tenant, or change its IPoIB group",
     ARGUMENTS(
         TENANT,
         {"key", ARG_NUMBER, ARG_OPTION, "KEY", "The tenant's P_Key", 1, MAD_PKEY_DEFAULT - 1},
         {"mtu", ARG_TEXT, ARG_OPTION, "CODE", "As in partitions.conf: 5 is 4,096 bytes"},
         {"rate", ARG_TEXT, ARG_OPTION, "CODE", "As in partitions.conf: 16 is 100 Gb/s"},
         {"sl", ARG_NUMBER, ARG_OPTION, "SL", "The SL of the tenant's paths", 0, MAX_SL}),
     COMMAND_EDIT, RIGHT_TENANTS, create, COMMAND_NO_EVENT},
    {"tenant delete", "Delete a tenant, and leave its hosts in no tenant", ARGUMENTS(TENANT),
     COMMAND_EDIT, RIGHT_TENANTS, delete_tenant, FLAGS},
    {"tenant add", "Add hosts that are in no tenant", ARGUMENTS(TENANT, HOSTS, TOGETHER),
     COMMAND_EDIT, RIGHT_TENANTS, change_hosts, FLAGS,
     .details = "A HOST may be a list such as gpu[01-16,20], or one port.\n", .variant = ADD},
    {"tenant move", "Add hosts, and take them from any other tenant",
     ARGUMENTS(TENANT, HOSTS, TOGETHER), COMMAND_EDIT, RIGHT_TENANTS, change_hosts, FLAGS,
     .variant = MOVE},
    {"tenant remove", "Take hosts out of a tenant", ARGUMENTS(TENANT, HOSTS), COMMAND_EDIT,
     RIGHT_TENANTS, change_hosts, FLAGS, .variant = REMOVE},
    {"tenant services", "List the ports that every tenant reaches", NULL, COMMAND_QUERY, RIGHT_READ,
     show_services, COMMAND_ON_BACKUP, &port_rows},
    {"tenant share", "Let every tenant reach these hosts, such as storage", ARGUMENTS(HOSTS),
     COMMAND_EDIT, RIGHT_OPERATE, share, FLAGS, .variant = true},
    {"tenant unshare", "Stop sharing these hosts with every tenant", ARGUMENTS(HOSTS), COMMAND_EDIT,
     RIGHT_OPERATE, share, FLAGS},
    {0},
};

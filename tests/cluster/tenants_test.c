/* Hosts and tenants on a whole cluster: an answer means that the devices hold hosts to it. */
#include "base/json.h"
#include "cluster/look.h"
#include "command/table.h"
#include "fabric/inventory.h"
#include "fabric/path.h"
#include "policy/tenants.h"
#include "store/backup.h"
#include "store/change.h"
#include "view/alarms.h"

enum { N_TENANTS = 5, N_CLIENTS = 12, N_CHANGES = 10000 };

static struct error error;

static json_t *change(const char *verb, const char *tenant, const char *hosts)
{
    return json_pack("{s:o, s:s, s:[s], s:b}", "command", json_sprintf("tenant %s", verb), "tenant",
                     tenant, "hosts", hosts, "disruptive", true);
}

static json_t *named(const char *command, const char *argument, const char *value)
{
    return json_pack("{s:s, s:s}", "command", command, argument, value);
}

static json_t *listed(const char *command, const char *argument, const char *value)
{
    return json_pack("{s:s, s:[s]}", "command", command, argument, value);
}

static json_t *with_file(const char *command, const char *text)
{
    struct buffer bytes = {.bytes = (uint8_t *)text, .size = strlen(text)};
    return json_pack("{s:s, s:{s:s, s:o}}", "command", command, "file", "name", "file", "bytes",
                     json_of_bytes(&bytes));
}

static void order(struct world *world, json_t *request)
{
    look_order(look_other(world_master(world)), request);
}

static void assert_refused(struct world *world, json_t *request, const char *words)
{
    assert_null(world_call(look_other(world_master(world)), request, &error));
    if (strstr(error.text, words) == NULL) {
        fail_msg("\"%s\" lacks \"%s\"", error.text, words);
    }
}

static const struct fabric *state_of(struct world *world)
{
    return member_state(world_master(world)->member);
}

static struct fabric_keys keys_of(const struct sim_port *port)
{
    return (struct fabric_keys){port->pkeys, port->n_pkeys};
}

static bool talk(const struct world *world, const char *a, const char *b)
{
    return fabric_next_shared_key(keys_of(look_host(world, a)), keys_of(look_host(world, b)), 0) !=
           0;
}

#define RED "host00001"
#define MOVED "host00003"
#define BLUE "host00004"
#define OTHER "host00006"
#define STORE "host00007"

static struct world *boot(void)
{
    struct world *world = look_boot("tree2:4");
    order(world, named("tenant create", "tenant", "red"));
    order(world, named("tenant create", "tenant", "blue"));
    return world;
}

static struct world *boot_with_hosts(void)
{
    struct world *world = boot();
    order(world, change("add", "red", "host0000[1,3]"));
    order(world, change("add", "blue", BLUE));
    return world;
}

static void finish(struct world *world)
{
    assert_settles(world, 30);
    world_free(world);
}

static void test_tenants_reach_only_themselves_and_the_services(void **state)
{
    (void)state;
    struct world *world = boot();
    json_t *gentle = change("add", "red", RED);
    json_object_del(gentle, "disruptive");
    assert_refused(world, gentle, "--keep-together");
    assert_non_null(strstr(error.text, OTHER));
    order(world, change("add", "red", "host0000[1,3]"));
    order(world, change("add", "blue", BLUE));
    order(world, listed("tenant share", "hosts", STORE));
    assert_true(talk(world, RED, MOVED) && talk(world, RED, STORE) && talk(world, BLUE, STORE));
    assert_false(talk(world, RED, BLUE) || talk(world, RED, OTHER));
    assert_refused(world, change("add", "blue", MOVED), "a host has one tenant");
    assert_refused(world, change("add", "blue", STORE), "shared service");
    assert_refused(world, change("add", "blue", world->machines[0].port->node->name), "member");
    order(world, change("move", "blue", MOVED));
    assert_true(talk(world, BLUE, MOVED) && !talk(world, RED, MOVED));
    order(world, change("move", "blue", MOVED));
    order(world, listed("tenant unshare", "hosts", STORE));
    order(world, named("tenant delete", "tenant", "blue"));
    assert_false(talk(world, RED, STORE) || talk(world, BLUE, MOVED));
    order(world, named("tenant delete", "tenant", "blue"));
    finish(world);
}

static void test_a_tenants_group_follows_its_terms(void **state)
{
    (void)state;
    struct world *world = boot_with_hosts();
    order(world, json_pack("{s:s, s:s, s:s, s:b}", "command", "tenant create", "tenant", "red",
                           "mtu", "3", "disruptive", true));
    world_run(world, US_PER_S);
    const struct fabric *fabric = state_of(world);
    assert_int_equal(grants_find_broadcast(fabric->groups, tenants_named(fabric, "red")->pkey)->mtu,
                     3);
    finish(world);
}

static void test_a_member_that_starts_on_a_tenants_host_is_named(void **state)
{
    (void)state;
    struct world *world = boot_with_hosts();
    struct fabric fabric = {0};
    fabric_assign(&fabric, state_of(world));
    table_add(&fabric.members, look_host(world, RED)->guid, sizeof(struct fabric_member));
    json_t *alarms = alarms_describe(&fabric, NULL);
    assert_string_equal(json_text_at(json_array_get(alarms, 0), "kind"), "member_in_tenant");
    json_decref(alarms);
    fabric_close(&fabric);
    finish(world);
}

static void test_the_other_hosts_can_be_kept_together(void **state)
{
    (void)state;
    struct world *world = boot();
    json_t *request = change("add", "red", RED);
    json_object_set_new(request, "keep_together", json_string("rest"));
    order(world, request);
    assert_true(talk(world, OTHER, BLUE) && !talk(world, RED, OTHER));
    finish(world);
}

static void test_no_other_edit_undoes_the_isolation(void **state)
{
    (void)state;
    struct world *world = boot_with_hosts();
    static const char *const files[] = {"Default=0x7fff: ALL=full;", "all=5: ALL_CAS=full;"};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        assert_refused(world, with_file("partition apply", files[i]), "would not be isolated");
    }
    assert_refused(world, with_file("partition apply", "x=0x7ffe: ALL;"), "belongs to tenant red");
    assert_refused(world, json_pack("{s:s}", "command", "partition rollback"), "not be isolated");
    assert_refused(world, named("partition delete", "partition", "red"), "is a tenant");
    assert_refused(world,
                   json_pack("{s:s, s:s, s:[s]}", "command", "partition add", "partition",
                             "Default", "members", OTHER "=full"),
                   "would not be isolated");
    assert_refused(
        world,
        json_pack("{s:s, s:[s, s]}", "command", "settings set", "settings", "part_enforce", "off"),
        "part_enforce");

    json_t *exported =
        world_call(world_master(world),
                   json_pack("{s:s, s:b}", "command", "partition export", "json", true), &error);
    struct buffer text = {0};
    assert_true(json_take_bytes(json_object_get(exported, "bytes"), &text));
    buffer_put(&text, "", 1);
    assert_non_null(strstr((char *)text.bytes, "\nred=0x7ffe, ipoib, indx0"));
    json_t *result =
        world_call(world_master(world), with_file("partition apply", (char *)text.bytes), &error);
    assert_true(json_is_false(json_object_get(result, "changed")));
    assert_int_equal(json_array_size(json_object_get(result, "warnings")), 0);
    json_decref(result);
    json_decref(exported);

    /* Another cluster takes them as plain partitions. */
    struct world *other = look_boot("tree2:4");
    order(other, with_file("partition apply", (char *)text.bytes));
    assert_settles(other, 15);
    assert_true(talk(other, RED, MOVED) && !talk(other, RED, BLUE));
    world_free(other);
    buffer_close(&text);
    finish(world);
}

static void assert_export(struct world *world, const char *part)
{
    json_t *result =
        world_call(world_master(world),
                   json_pack("{s:s, s:b}", "command", "partition export", "json", true), &error);
    struct buffer text = {0};
    assert_true(json_take_bytes(json_object_get(result, "bytes"), &text));
    buffer_put(&text, "", 1);
    if (strstr((char *)text.bytes, part) == NULL) {
        fail_msg("%s", (char *)text.bytes);
    }
    json_decref(result);
    result =
        world_call(world_master(world), with_file("partition apply", (char *)text.bytes), &error);
    assert_true(json_is_false(json_object_get(result, "changed")));
    json_decref(result);
    buffer_close(&text);
}

static void test_comments_outlast_edits_and_flags_can_change(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    look_order(world_master(world),
               with_file("partition apply",
                         "# The site\r\nDefault, ipoib: ALL=full;\n\n# Lustre\n"
                         "store=5, ipoib: # ask Ops\n #\tfirst\n 0x11=full, # oss1\n"
                         " 0x12; # oss2\n# The end"));
    json_t *result = world_call(world_master(world),
                                json_pack("{s:s, s:s, s:[s]}", "command", "partition add",
                                          "partition", "store", "members", "host0000[3,1]"),
                                &error);
    assert_string_equal(
        json_text_at(json_array_get(json_object_get(result, "ports"), 0), "description"), RED);
    assert_non_null(
        strstr(json_string_value(json_array_get(json_object_get(result, "warnings"), 0)),
               "keeps no hosts apart"));
    json_int_t revision = json_integer_at(result, "revision");
    json_decref(result);
    look_order(world_master(world), json_pack("{s:s, s:s, s:[s, s]}", "command", "partition set",
                                              "partition", "store", "flags", "no-ipoib", "sl=2"));
    assert_export(world, "# The site\nDefault=0x7fff, ipoib:\n");
    assert_export(
        world,
        "# Lustre\nstore=0x0005, sl=2: # ask Ops\n\t# first\n\t0x0000000000000011=full, # oss1\n"
        "\t0x0000000000000012, # oss2\n");
    assert_export(world, "; # " RED "\n# The end\n");
    result = world_call(
        world_master(world),
        json_pack("{s:s, s:I}", "command", "partition diff", "revision", revision - 1), &error);
    assert_int_equal(json_integer_at(result, "total"), 2);
    json_decref(result);
    finish(world);
}

static void test_a_change_that_is_not_enforced_fails_and_names_the_port(void **state)
{
    (void)state;
    struct world *world = boot_with_hosts();
    struct sim_port *port = look_host(world, MOVED);
    sim_mute(port->node, true);
    sim_mute(port->peer->node, true);
    for (int repeat = 0; repeat < 2; repeat++) {
        assert_refused(world, change("remove", "red", MOVED), "is not enforced yet at 1 port");
        assert_non_null(strstr(error.text, MOVED));
    }
    sim_heal(world->sim);
    assert_settles(world, 60);
    order(world, change("remove", "red", MOVED));
    assert_false(talk(world, RED, MOVED));
    finish(world);
}

static bool is_told(struct world *world, enum right right, const char *command, const char *words)
{
    const struct member *member = world_master(world)->member;
    struct command_run run = {.request = json_pack("{s:s}", "command", command),
                              .caller = {"anybody", right},
                              .status = member_status(member)};
    fabric_assign(&run.state, member_state(member));
    assert_int_equal(command_admit(&run), 0);
    struct command_answer answer = command_answer(&run, command_execute(&run));
    bool found = memmem(answer.json.bytes, answer.json.size, words, strlen(words)) != NULL;
    command_answer_close(&answer);
    command_run_close(&run);
    return found;
}

static void test_alarms_and_events_tell_a_hosts_key_only_to_a_reader(void **state)
{
    static const char *const commands[] = {"status", "doctor", "overview", "alarms", "events"};
    (void)state;
    struct world *world = boot_with_hosts();
    struct sim_port *port = look_host(world, MOVED);
    struct error key;
    error_format(&key, "0x%04x", port->pkeys[0]);
    sim_mute(port->node, true);
    sim_mute(port->peer->node, true);
    assert_refused(world, change("remove", "red", MOVED), "is not enforced yet at 1 port");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        assert_true(is_told(world, RIGHT_PUBLIC, commands[i], "removal of P_Key ..."));
        assert_false(is_told(world, RIGHT_PUBLIC, commands[i], key.text));
        assert_true(is_told(world, RIGHT_READ, commands[i], key.text));
    }
    sim_heal(world->sim);
    finish(world);
}

/* Its renter may have silenced it, to keep the key. */
static void test_a_silent_host_never_counts_as_removed_while_it_can_talk(void **state)
{
    (void)state;
    for (int wait_s = 0; wait_s <= 900; wait_s += 900) {
        struct world *world = boot_with_hosts();
        struct sim_port *port = look_host(world, MOVED);
        uint16_t key = port->pkeys[0];
        sim_mute(port->node, true);
        world_run(world, wait_s * US_PER_S);
        for (int repeat = 0; repeat < 3; repeat++) {
            json_t *result =
                world_call(world_master(world), change("remove", "red", MOVED), &error);
            assert_true(result == NULL || port->peer->info.state != MAD_PORT_ACTIVE ||
                        fabric_key_in(keys_of(port->peer), key) == 0);
            json_decref(result);
        }
        sim_heal(world->sim);
        finish(world);
    }
}

/* Takes a backup, makes a change, and restores the backup. */
static void restore_from_before(struct world *world, json_t *request)
{
    struct backup backup = {0};
    assert_settles(world, 15);
    fabric_assign(&backup.fabric, state_of(world));
    order(world, request);
    backup_make_fit(&backup, 0);
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], true);
        world_wipe(&world->machines[i]);
        world->machines[i].config.restore = &backup.fabric;
    }
    world->promises->newest_term = 0;
    world_start_all(world);
    assert_settles(world, 30);
    for (int i = 0; i < world->n_machines; i++) {
        world->machines[i].config.restore = NULL;
    }
    fabric_close(&backup.fabric);
    assert_true(look_has_alarm(world_master(world), "keys_held", ""));
}

static void test_an_old_backup_moves_no_host_back(void **state)
{
    (void)state;
    struct world *world = boot_with_hosts();
    order(world, change("add", "red", OTHER));
    restore_from_before(world, change("move", "blue", MOVED "," OTHER));
    assert_true(talk(world, MOVED, BLUE) && !talk(world, MOVED, RED));

    /* The policy has it in red already, and the other host still reaches blue. */
    assert_refused(world, change("add", "red", OTHER), "keys are held");
    assert_true(talk(world, OTHER, RED) && !talk(world, OTHER, BLUE));
    order(world, json_pack("{s:s}", "command", "partition adopt"));
    assert_settles(world, 15);
    assert_string_equal(tenants_of(state_of(world), look_host(world, MOVED)->guid)->name, "blue");
    assert_true(talk(world, MOVED, BLUE) && talk(world, OTHER, RED) && !talk(world, MOVED, RED));
    order(world, change("move", "red", MOVED));
    finish(world);
}

static void test_a_partition_file_does_not_vouch_for_stale_tenants(void **state)
{
    (void)state;
    struct world *world = boot_with_hosts();
    restore_from_before(world, change("move", "blue", MOVED));
    order(world,
          with_file("partition apply", "Default=0x7fff, ipoib: ALL, ALL_SWITCHES=full, SELF=full;\n"
                                       "spare=0x123: ALL_SWITCHES=full;"));
    assert_settles(world, 15);
    assert_true(talk(world, MOVED, BLUE) && !talk(world, MOVED, RED));
    order(world, json_pack("{s:s}", "command", "partition confirm"));
    assert_settles(world, 15);
    assert_true(!talk(world, MOVED, BLUE) && talk(world, MOVED, RED));
    finish(world);
}

static void test_deleting_a_tenant_during_a_hold_takes_away_its_key_and_no_other(void **state)
{
    (void)state;
    for (int is_its_own = 0; is_its_own < 2; is_its_own++) {
        struct world *world = boot_with_hosts();
        uint16_t blue = tenants_named(state_of(world), "blue")->pkey;
        restore_from_before(world, change("move", "blue", MOVED));
        json_decref(world_call(world_master(world),
                               named("tenant delete", "tenant", is_its_own ? "blue" : "red"),
                               &error));
        assert_settles(world, 15);
        assert_int_equal(fabric_key_in(keys_of(look_host(world, MOVED)), blue),
                         is_its_own ? 0 : blue | MAD_PKEY_FULL);
        finish(world);
    }
}

static void test_a_hold_lets_a_host_be_shared_and_unshared(void **state)
{
    (void)state;
    for (int is_shared = 0; is_shared < 2; is_shared++) {
        const char *wish = is_shared ? "tenant share" : "tenant unshare";
        struct world *world = boot_with_hosts();
        order(world, listed(wish, "hosts", STORE));
        restore_from_before(world,
                            listed(is_shared ? "tenant unshare" : "tenant share", "hosts", STORE));
        assert_int_equal(talk(world, RED, STORE), !is_shared);
        order(world, listed(wish, "hosts", STORE)); /* The stale policy says so already. */
        assert_int_equal(talk(world, RED, STORE), is_shared);
        finish(world);
    }
}

static void test_adopting_keeps_a_newer_shared_service(void **state)
{
    (void)state;
    struct world *world = boot_with_hosts();
    restore_from_before(world, listed("tenant share", "hosts", STORE));
    order(world, json_pack("{s:s}", "command", "partition adopt"));
    assert_settles(world, 15);
    assert_true(tenants_is_service(state_of(world), look_host(world, STORE)->guid));
    assert_true(talk(world, RED, STORE) && !talk(world, RED, BLUE));
    finish(world);
}

#define TWO_ADAPTERS                                                                     \
    "Switch 8 \"s\"\n[1] \"m0\"[1]\n[2] \"gpu mlx5_0\"[1]\n[3] \"gpu mlx5_1\"[1]\n"      \
    "[4] \"localhost mlx5_0\"[1]\n[5] \"MT4129 ConnectX7   Mellanox Technologies\"[1]\n" \
    "\nCa 1 \"m0\"\n[1] \"s\"[1]\n\nCa 1 \"gpu mlx5_0\"\n[1] \"s\"[2]\n"                 \
    "\nCa 1 \"gpu mlx5_1\"\n[1] \"s\"[3]\n\nCa 1 \"localhost mlx5_0\"\n[1] \"s\"[4]\n"   \
    "\nCa 1 \"MT4129 ConnectX7   Mellanox Technologies\"\n[1] \"s\"[5]\n"

static void rename_node(struct world *world, struct sim_node *node, const char *description)
{
    sim_reboot(node, US_PER_S);
    snprintf((char *)node->description, sizeof(node->description), "%s", description);
    world_run(world, 2 * US_PER_S);
    assert_settles(world, 30);
}

static void test_nobody_joins_a_tenant_by_renaming_an_adapter(void **state)
{
    (void)state;
    struct world *world = world_new(&(struct world_options){1, TWO_ADAPTERS, .n_machines = 1});
    struct machine *machine = &world->machines[0];
    world_start_all(world);
    assert_settles(world, 30);
    struct sim_port *first = look_host(world, "gpu mlx5_0"),
                    *second = look_host(world, "gpu mlx5_1");
    struct sim_port *nameless = look_host(world, "localhost mlx5_0");
    assert_int_equal(table_count(state_of(world)->named_ports), 3);
    look_order(machine, named("tenant create", "tenant", "red"));
    look_order(machine, change("add", "red", "gpu"));
    uint16_t key = first->pkeys[0];
    assert_int_equal(second->pkeys[0], key);

    rename_node(world, nameless->node, "gpu mlx5_2");
    rename_node(world, second->node, "spare mlx5_1");
    look_order(machine, change("add", "red", "gpu"));
    assert_int_equal(fabric_key_in(keys_of(nameless), key), 0);
    assert_null(world_call(machine, change("add", "red", "gpu mlx5_2"), &error));
    assert_null(world_call(machine, change("remove", "red", "spare"), &error));
    assert_string_equal(inventory_name_of(state_of(world), second->guid), "gpu");

    look_order(machine, json_pack("{s:s, s:[o]}", "command", "host confirm", "ports",
                                  json_of_guid(nameless->guid)));
    assert_int_equal(nameless->pkeys[0], key);

    /* A port that is in the tenant by its GUID is not left behind once it names its host. */
    struct sim_port *fresh = look_host(world, "MT4129 ConnectX7   Mellanox Technologies");
    look_order(machine, json_pack("{s:s, s:s, s:[o]}", "command", "tenant add", "tenant", "red",
                                  "hosts", json_of_guid(fresh->guid)));
    rename_node(world, fresh->node, "gpu mlx5_3");
    assert_null(world_call(machine, change("remove", "red", "gpu"), &error));
    assert_non_null(strstr(error.text, "would stay in tenant red"));
    finish(world);
}

static void test_machines_with_one_description_are_not_one_host(void **state)
{
    (void)state;
    struct world *world = world_new(&(struct world_options){1, TWO_ADAPTERS, .n_machines = 1});
    struct sim_node *clone = look_host(world, "localhost mlx5_0")->node;
    snprintf(clone->description, sizeof(clone->description), "gpu mlx5_0");
    world_start_all(world);
    assert_settles(world, 30);
    assert_int_equal(inventory_ports(state_of(world), "gpu").count, 2);
    finish(world);
}

static void test_an_inventory_names_hosts_and_switches(void **state)
{
    static const char *const files[] = {
        "0x11 \"new mlx5_0\"\n0x12 \"new mlx5_1\" # A map\n",
        "\xEF\xBB\xBFRack;Host;\"Port GUID\";GUID 2\r\n\"a;b\";new;0x11;0x12\r\n;;;\r\n",
        "new,0000000000000011\n0000:0000:0000:0012,\"new\"\n",
        "Our hosts\nAs of May, by Ann\n\nhost;guid\nnew;0x11,0x12\n",
        "guid\tname\n0x11 0x12\tnew\n",
    };
    (void)state;
    struct world *world = boot();
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        look_order(world_master(world), with_file("host import", files[i]));
        assert_int_equal(inventory_ports(state_of(world), "new").count, 2);
        look_order(world_master(world), listed("host forget", "hosts", "new"));
    }
    assert_refused(world, with_file("host import", "host,guid\nnew,2.9E+15\n"), "file:2: ");
    assert_refused(world, with_file("host import", "a,0x11\nb,0x11\n"), "on an earlier line");
    assert_refused(world, with_file("host import", "a,2.9E+15\nb,0x11\n"), "the rows above");
    assert_refused(world, with_file("host import", "4,0x11\n"), "will not do");
    char line[64];
    snprintf(line, sizeof(line), "gpu 7," GUID_FMT, look_host(world, RED)->guid);
    assert_refused(world, with_file("host import", line), "as one word");
    snprintf(line, sizeof(line), GUID_FMT " \"rack 3\"",
             look_host(world, RED)->peer->node->ports[0].guid);
    order(world, with_file("host import", line));
    json_t *host = world_call(world_master(world), named("host show", "host", RED), &error);
    assert_string_equal(json_text_at(json_array_get(json_object_get(host, "ports"), 0), "switch"),
                        "rack 3");
    json_decref(host);
    finish(world);
}

static void test_a_change_is_small_however_many_tenants_there_are(void **state)
{
    (void)state;
    struct world *world = boot_with_hosts();
    struct command_run run = {.request = change("add", "red", OTHER),
                              .caller = {"tester", RIGHT_ADMIN},
                              .has_master = true};
    fabric_assign(&run.state, state_of(world));
    for (unsigned pkey = 1; pkey <= 10000; pkey++) {
        struct fabric_tenant tenant = {.pkey = pkey, .mtu = 4, .rate = 3};
        snprintf(tenant.name, sizeof(tenant.name), "t%u", pkey);
        tenants_put(&run.state, &tenant);
        tenants_assign(&run.state, pkey, pkey);
    }
    struct buffer log = {0};
    assert_int_equal(command_admit(&run), 0);
    assert_int_equal(command_execute(&run), 0);
    change_encode(&run.state, &run.next, 1, &log);
    assert_in_range(log.size, 1, 300);
    buffer_close(&log);
    command_run_close(&run);
    finish(world);
}

/* Many clients, each with a host of its own. */

struct client {
    struct churn *churn;
    struct sim_port *port;
    unsigned tenant; /* Where it is going. */
    bool is_waiting;
};

struct churn {
    struct world *world;
    uint16_t keys[N_TENANTS];
    struct client clients[N_CLIENTS];
    size_t n_enforced;
};

static unsigned tenants_in(const struct churn *churn, const struct sim_port *port)
{
    unsigned found = 0;
    for (unsigned i = 0; i < N_TENANTS; i++) {
        found |= (unsigned)(fabric_key_in(keys_of(port), churn->keys[i]) != 0) << i;
    }
    return found;
}

static void check_access(void *ctx, const struct sim_port *host, bool activates)
{
    struct churn *churn = ctx;
    (void)activates;
    if (__builtin_popcount(tenants_in(churn, host)) > 1 ||
        __builtin_popcount(tenants_in(churn, host->peer)) > 1) {
        world_fail(churn->world, "%s reaches two tenants", host->node->name);
    }
}

static void answered(void *arg, json_t *result, const char *why)
{
    struct client *client = arg;
    struct churn *churn = client->churn;
    (void)why;
    client->is_waiting = false;
    if (result != NULL && (tenants_in(churn, client->port) != 1U << client->tenant ||
                           tenants_in(churn, client->port->peer) != 1U << client->tenant)) {
        world_fail(churn->world,
                   "%s was moved to t%u, and has the tenants %#x and %#x at its switch",
                   client->port->node->name, client->tenant, tenants_in(churn, client->port),
                   tenants_in(churn, client->port->peer));
    }
    /* One that has failed may yet take effect, so the client repeats it. */
    if (result != NULL) {
        churn->n_enforced++;
        client->tenant =
            (client->tenant + 1 + rng_below(&churn->world->rng, N_TENANTS - 1)) % N_TENANTS;
    }
    json_decref(result);
}

static uint64_t last_change(struct world *world)
{
    json_t *progress =
        world_call(world_master(world), json_pack("{s:s}", "command", "progress"), &error);
    uint64_t number = json_integer_at(progress, "change");
    json_decref(progress);
    return number;
}

static void test_changes_hold_while_masters_are_killed(void **state)
{
    static const char *const names[N_TENANTS] = {"t0", "t1", "t2", "t3", "t4"};
    (void)state;
    struct world *world =
        world_new(&(struct world_options){1, "tree2:6", .uniform = true, .quiet_hosts = true});
    struct churn churn = {.world = world};
    world_start_all(world);
    assert_settles(world, 30);
    for (unsigned i = 0; i < N_TENANTS; i++) {
        look_order(world_master(world), named("tenant create", "tenant", names[i]));
        churn.keys[i] = tenants_named(state_of(world), names[i])->pkey;
    }
    for (size_t i = 0, count = 0; count < N_CLIENTS; i++) {
        struct sim_port *port = sim_end_port_at(world->sim, i);
        if (!sim_is_switch(port->node) && table_get(state_of(world)->members, port->guid) == NULL) {
            churn.clients[count++] = (struct client){.churn = &churn, .port = port};
            order(world, change("add", names[0], port->node->name));
        }
    }
    world->promises->check_access = check_access;
    world->promises->ctx = &churn;
    uint64_t first_change = last_change(world), end_us = world_now_us(world) + 600 * US_PER_S;
    struct machine *dead = NULL;
    size_t n_kills = 0;
    while (churn.n_enforced < N_CHANGES && world->failure.text[0] == '\0') {
        for (struct client *client = churn.clients; client < churn.clients + N_CLIENTS; client++) {
            struct machine *machine = &world->machines[rng_below(&world->rng, 3)];
            if (!client->is_waiting && machine->member != NULL) {
                client->is_waiting = true;
                json_t *request = change("move", names[client->tenant], client->port->node->name);
                world_send(machine, request, answered, client);
                json_decref(request);
            }
        }
        world_run(world, 200 + rng_below(&world->rng, 2000));
        if (dead != NULL && churn.n_enforced > n_kills * 400 + 100) {
            world_start(dead);
            dead = NULL;
        } else if (dead == NULL && churn.n_enforced > (n_kills + 1) * 400 &&
                   (dead = world_master(world)) != NULL) {
            world_crash(dead, n_kills++ % 2);
        }
        assert_true(world_now_us(world) < end_us);
    }
    if (dead != NULL) {
        world_start(dead);
    }
    world_run(world, 30 * US_PER_S);
    assert_settles(world, 30);
    assert_in_range(n_kills, 20, 25);
    /* Alone, each would cost a commit of its own and two of a round. */
    assert_in_range(last_change(world) - first_change, 1, N_CHANGES);
    world_free(world);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_tenants_reach_only_themselves_and_the_services),
        cmocka_unit_test(test_a_tenants_group_follows_its_terms),
        cmocka_unit_test(test_a_member_that_starts_on_a_tenants_host_is_named),
        cmocka_unit_test(test_the_other_hosts_can_be_kept_together),
        cmocka_unit_test(test_no_other_edit_undoes_the_isolation),
        cmocka_unit_test(test_comments_outlast_edits_and_flags_can_change),
        cmocka_unit_test(test_a_change_that_is_not_enforced_fails_and_names_the_port),
        cmocka_unit_test(test_alarms_and_events_tell_a_hosts_key_only_to_a_reader),
        cmocka_unit_test(test_a_silent_host_never_counts_as_removed_while_it_can_talk),
        cmocka_unit_test(test_an_old_backup_moves_no_host_back),
        cmocka_unit_test(test_a_partition_file_does_not_vouch_for_stale_tenants),
        cmocka_unit_test(test_deleting_a_tenant_during_a_hold_takes_away_its_key_and_no_other),
        cmocka_unit_test(test_a_hold_lets_a_host_be_shared_and_unshared),
        cmocka_unit_test(test_adopting_keeps_a_newer_shared_service),
        cmocka_unit_test(test_nobody_joins_a_tenant_by_renaming_an_adapter),
        cmocka_unit_test(test_machines_with_one_description_are_not_one_host),
        cmocka_unit_test(test_an_inventory_names_hosts_and_switches),
        cmocka_unit_test(test_a_change_is_small_however_many_tenants_there_are),
        cmocka_unit_test(test_changes_hold_while_masters_are_killed),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

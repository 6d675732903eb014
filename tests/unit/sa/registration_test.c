/* Services and aliases, and what becomes of every kind of registration when its port goes. */
#include "base/rng.h"
#include "fixture.h"

#define FOREVER FABRIC_LEASE_FOREVER

static int offer(struct world *w, unsigned lid, uint64_t id, uint32_t lease_s)
{
    struct mad_service_record record = service_record(id, lid, lease_s);
    return ask_service(w, lid, SET, SERVICE_MASK, &record);
}

static size_t n_services(const struct world *w)
{
    return table_count(w->fabric->services);
}

static size_t n_rows(const struct world *w)
{
    const struct fabric *fabric = w->fabric;
    return table_count(fabric->groups) + table_count(fabric->memberships) + n_services(w) +
           table_count(fabric->subscriptions) + table_count(fabric->aliases);
}

static uint64_t guid_in_reply(const struct world *w, unsigned index)
{
    return mad_get_bits(world_record(w, 0), 64 + index % 8 * 64, 64);
}

static void register_everything(struct world *w, unsigned lid)
{
    assert_int_equal(join(w, lid, "ff12:401b:ffff::1", 1), SA_OK);
    assert_int_equal(offer(w, lid, 1, FOREVER), SA_OK);
    assert_int_equal(subscribe(w, lid, 128, true), SA_OK);
    assert_int_equal(ask_alias(w, lid, SET, lid, 1, 0), SA_OK);
}

static void a_service_is_found_by_name_and_data(void **state)
{
    struct mad_service_record record = service_record(1, 3, FOREVER);
    record.data16_3 = 77;
    assert_int_equal(ask_service(*state, 3, SET, SERVICE_MASK, &record), SA_OK);
    assert_int_equal(offer(*state, 4, 2, FOREVER), SA_OK);
    record.name[10] = 'x'; /* After the end of the name. */
    assert_int_equal(ask_service(*state, 1, GET, SA_BIT(6), &record), SA_TOO_MANY);
    assert_int_equal(ask_service(*state, 1, GET, SA_BIT(6) | SA_BIT(26), &record), SA_OK);
    assert_int_equal(mad_get_bits(world_record(*state, 0), 0, 64), 1);
    assert_int_equal(ask_service(*state, 3, DELETE, SERVICE_MASK, &record), SA_OK);
    assert_int_equal(ask_service(*state, 3, DELETE, SERVICE_MASK, &record), SA_NO_RECORDS);
}

static void a_lease_runs_on_through_a_takeover_and_ends(void **state)
{
    assert_int_equal(offer(*state, 3, 1, 10), SA_OK);
    assert_int_equal(offer(*state, 3, 2, FOREVER), SA_OK);
    world_wait(*state, 6000);
    world_fail_over(*state);
    world_wait(*state, 3900);
    assert_int_equal(n_services(*state), 2);
    world_wait(*state, 200);
    assert_int_equal(n_services(*state), 1);
}

static void a_renewal_restarts_the_lease_on_every_member(void **state)
{
    struct world *w = *state;
    assert_int_equal(offer(w, 3, 1, 10), SA_OK);
    world_wait(w, 9000);
    w->holds_commits = true; /* The old lease ends while the renewal is on its way. */
    assert_int_equal(offer(w, 3, 1, 10), NO_ANSWER);
    world_wait(w, 2000);
    w->holds_commits = false;
    world_settle(w);
    world_fail_over(w);
    world_wait(w, 9900);
    assert_int_equal(n_services(w), 1);
    world_wait(w, 200);
    assert_int_equal(n_services(w), 0);
}

static void a_service_key_guards_changes_and_is_shown_only_to_the_trusted(void **state)
{
    struct world *w = *state;
    struct mad_service_record record = service_record(1, 3, FOREVER), shown;
    record.key[15] = 9;
    assert_int_equal(ask_service(w, 3, SET, SERVICE_MASK, &record), SA_OK);
    assert_int_equal(offer(w, 3, 1, 5), SA_DENIED);
    assert_int_equal(ask_service(w, 3, DELETE, 7, &record), SA_DENIED);
    assert_int_equal(ask_service(w, 4, GET, SA_BIT(5), &record), SA_OK);
    mad_service_record_decode(world_record(w, 0), &shown);
    assert_int_equal(shown.key[15], 0);
    assert_int_equal(ask_service(w, 4, GET, SA_BIT(5), &shown), SA_NO_RECORDS);
    w->key = SA_KEY;
    assert_int_equal(ask_service(w, 4, DELETE, 7, &shown), SA_OK);
    mad_service_record_decode(world_record(w, 0), &shown);
    assert_int_equal(shown.key[15], 9);
}

static void a_host_cannot_change_anothers_service_or_lock_it_out(void **state)
{
    struct mad_service_record record = service_record(1, 3, FOREVER);
    record.key[0] = 1;
    assert_int_equal(ask_service(*state, 4, SET, SERVICE_MASK, &record), SA_OK);
    assert_int_equal(offer(*state, 3, 1, FOREVER), SA_OK);
    assert_int_equal(ask_service(*state, 4, SET, SERVICE_MASK, &record), SA_DENIED);
    assert_int_equal(ask_service(*state, 4, DELETE, SERVICE_MASK, &record), SA_DENIED);
}

static void services_stay_within_their_partition(void **state)
{
    struct mad_service_record record = service_record(1, 3, FOREVER);
    record.pkey = 0x8005;
    assert_int_equal(ask_service(*state, 3, SET, SERVICE_MASK, &record), SA_INVALID);
    SET_KEYS(*state, 3, 0xFFFF, 0x8005);
    assert_int_equal(ask_service(*state, 3, SET, SERVICE_MASK, &record), SA_OK);
    assert_int_equal(ask_service(*state, 4, GET, 1, &record), SA_NO_RECORDS);
    SET_KEYS(*state, 4, 0xFFFF, 0x0005);
    assert_int_equal(ask_service(*state, 4, GET, 1, &record), SA_OK);
}

static void a_port_has_a_limited_number_of_services_and_subscriptions(void **state)
{
    unsigned services = 0, subscriptions = 0;
    while (offer(*state, 3, services, FOREVER) == SA_OK) {
        services++;
    }
    while (subscribe(*state, 3, 1000 + subscriptions, true) == SA_OK) {
        subscriptions++;
    }
    assert_int_equal(services, SA_MAX_SERVICES_PER_PORT);
    assert_int_equal(subscriptions, SA_MAX_SUBSCRIPTIONS_PER_PORT);
    world_fail_over(*state);
    assert_int_equal(offer(*state, 3, services, FOREVER), SA_NO_RESOURCES);
    assert_int_equal(offer(*state, 3, 0, 60), SA_OK);
    register_everything(*state, 4);
}

static void aliases_are_set_assigned_and_deleted(void **state)
{
    struct world *w = *state;
    assert_int_equal(ask_alias(w, 3, SET, 3, 1, 0xa11a5), SA_OK);
    assert_true(guid_in_reply(w, 0) == GUID(3) && guid_in_reply(w, 1) == 0xa11a5);
    assert_int_equal(ask_alias(w, 3, SET, 3, 9, 0), SA_OK);
    uint64_t assigned = guid_in_reply(w, 9);
    assert_int_equal(assigned >> 40, 0x001405);
    assert_int_equal(ask_alias(w, 4, GET, 3, 9, assigned), SA_OK);
    assert_int_equal(ask_alias(w, 3, DELETE, 3, 9, 0), SA_OK);
    assert_int_equal(ask_alias(w, 4, GET, 3, 9, assigned), SA_NO_RECORDS);
    assert_int_equal(ask_alias(w, 3, SET, 3, 9, 0), SA_OK);
    assert_int_equal(guid_in_reply(w, 9), assigned);
}

static void an_alias_cannot_take_what_is_anothers(void **state)
{
    struct world *w = *state;
    assert_int_equal(ask_alias(w, 3, SET, 3, 1, 0xa11a5), SA_OK);
    assert_int_equal(ask_alias(w, 4, SET, 4, 1, 0xa11a5), SA_OK);
    assert_int_equal(guid_in_reply(w, 1), 0);
    assert_int_equal(ask_alias(w, 4, SET, 4, 1, GUID(1)), SA_OK);
    assert_int_equal(guid_in_reply(w, 1), 0);
    assert_int_equal(ask_alias(w, 4, DELETE, 3, 1, 0), SA_DENIED);
    assert_int_equal(ask_alias(w, 3, SET, 3, 0, 5), SA_INVALID);
    assert_int_equal(ask_alias(w, 3, SET, 3, 16, 5), SA_NO_RECORDS);
    assert_int_equal(ask_alias(w, 3, SET, 3, 12, 5), SA_OK); /* Past the end of the table. */
    assert_int_equal(table_count(w->fabric->aliases), 1);
}

static void an_alias_in_a_group_cannot_be_deleted(void **state)
{
    struct mad_member_record record = member_record(BROADCAST, 3, 1);
    mad_gid_make(MAD_DEFAULT_PREFIX, 0xa11a5, record.port_gid);
    assert_int_equal(ask_alias(*state, 3, SET, 3, 1, 0xa11a5), SA_OK);
    assert_int_equal(ask_member(*state, 3, SET, JOIN_MASK, &record), SA_OK);
    assert_int_equal(ask_alias(*state, 3, DELETE, 3, 1, 0), SA_DENIED);
    assert_int_equal(ask_member(*state, 3, DELETE, JOIN_MASK, &record), SA_OK);
    assert_int_equal(ask_alias(*state, 3, DELETE, 3, 1, 0), SA_OK);
}

static void repeating_any_registration_after_a_takeover_writes_nothing(void **state)
{
    struct world *w = *state;
    register_everything(w, 3);
    uint64_t proposals = w->proposals;
    world_fail_over(w);
    register_everything(w, 3);
    world_wait(w, 60000);
    assert_int_equal(w->proposals, proposals);
}

static void registrations_go_only_when_their_port_has_really_left(void **state)
{
    struct world *w = *state;
    register_everything(w, 3);
    register_everything(w, 4);
    table_remove(&w->fabric->nodes, NODE(3));
    world_set_present(w, 4, false);
    world_wait(w, 200);
    assert_int_equal(n_rows(w), 6);
    /* The master dies before it has noticed. */
    world_set_present(w, 3, false);
    world_fail_over(w);
    assert_int_equal(n_rows(w), 1);
}

/* What each host has been told that it holds. A request without an answer is asked again. */
static void no_confirmed_registration_is_lost_in_random_takeovers(void **state)
{
    struct world *w = *state;
    struct rng rng = {4};
    bool holds[N_HOSTS][4] = {0};
    for (int i = 0; i < 2000; i++) {
        unsigned lid = rng_below(&rng, N_HOSTS) + 1, kind = rng_below(&rng, 4);
        bool adds = !holds[lid - 1][kind];
        struct mad_service_record service = service_record(1, lid, FOREVER);
        int status;
        do {
            w->holds_commits = rng_chance(&rng, 0.2);
            status = kind == 0   ? (adds ? join : leave)(w, lid, BROADCAST, 1)
                     : kind == 1 ? ask_service(w, lid, adds ? SET : DELETE, SERVICE_MASK, &service)
                     : kind == 2 ? subscribe(w, lid, 128, adds)
                                 : ask_alias(w, lid, adds ? SET : DELETE, lid, 1, 0);
            if (w->holds_commits || rng_chance(&rng, 0.2)) {
                world_fail_over(w);
            }
        } while (status == NO_ANSWER);
        assert_int_equal(status, SA_OK);
        holds[lid - 1][kind] = adds;
        size_t expected = 1;
        for (size_t n = 0; n < N_HOSTS * 4; n++) {
            expected += holds[n / 4][n % 4];
        }
        assert_int_equal(n_rows(w), expected);
        world_clear_sent(w);
    }
}

static void a_new_master_knows_each_slot_whatever_it_has_held(void **state)
{
    struct world *w = *state;
    for (uint64_t alias = 0xa1100; alias < 0xa1120; alias++) {
        assert_int_equal(ask_alias(w, 3, SET, 3, 1, alias), SA_OK);
        world_fail_over(w);
        assert_int_equal(ask_alias(w, 3, SET, 3, 1, 0), SA_OK);
        assert_int_equal(guid_in_reply(w, 1), alias);
        assert_int_equal(table_count(w->fabric->aliases), 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_service_is_found_by_name_and_data),
        TEST(a_lease_runs_on_through_a_takeover_and_ends),
        TEST(a_renewal_restarts_the_lease_on_every_member),
        TEST_WITH(a_service_key_guards_changes_and_is_shown_only_to_the_trusted, .sa_key = SA_KEY),
        TEST(a_host_cannot_change_anothers_service_or_lock_it_out),
        TEST(services_stay_within_their_partition),
        TEST(a_port_has_a_limited_number_of_services_and_subscriptions),
        TEST(aliases_are_set_assigned_and_deleted),
        TEST(an_alias_cannot_take_what_is_anothers),
        TEST(an_alias_in_a_group_cannot_be_deleted),
        TEST(repeating_any_registration_after_a_takeover_writes_nothing),
        TEST(registrations_go_only_when_their_port_has_really_left),
        TEST(no_confirmed_registration_is_lost_in_random_takeovers),
        TEST(a_new_master_knows_each_slot_whatever_it_has_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What a tenant's host can learn and do. Host 1 is a shared service, and 3 and 4 are of two
 * tenants.
 */
#include "fixture.h"
#include "policy/tenants.h"

#define GROUP "ff12:601b:ffff::1:ff00:4"

static struct world *with_tenants(void **state)
{
    struct world *w = *state;
    for (unsigned lid = 3; lid <= 4; lid++) {
        tenants_assign(w->fabric, GUID(lid), lid);
        SET_KEYS(w, lid, MAD_PKEY_FULL | lid, MAD_PKEY_DEFAULT);
    }
    world_wait(w, 200);
    return w;
}

static size_t count_groups(struct world *w, unsigned lid)
{
    assert_int_equal(ask_member(w, lid, TABLE, 0, &(struct mad_member_record){0}), SA_OK);
    return world_count(w);
}

static void another_tenants_group_is_hidden_until_it_is_joined(void **state)
{
    struct world *w = with_tenants(state);
    size_t count = count_groups(w, 3);
    assert_int_equal(join(w, 4, GROUP, 1), SA_OK);
    assert_int_equal(count_groups(w, 3), count);
    assert_int_equal(count_groups(w, 4), count + 1);
    assert_int_equal(count_groups(w, 1), count + 1);
    assert_int_equal(join(w, 3, GROUP, 1), SA_OK);
    assert_int_equal(count_groups(w, 3), count + 1);
}

static void a_tenants_host_acts_only_for_itself(void **state)
{
    struct world *w = with_tenants(state);
    struct mad_member_record member = member_record(BROADCAST, 1, 1);
    struct mad_service_record service = service_record(7, 1, 60);
    assert_int_equal(ask_member(w, 3, SET, JOIN_MASK, &member), SA_INVALID);
    assert_int_equal(ask_service(w, 3, SET, SERVICE_MASK, &service), SA_INVALID);
    assert_int_equal(ask_member(w, 2, SET, JOIN_MASK, &member), SA_OK);
    assert_int_equal(ask_service(w, 2, SET, SERVICE_MASK, &service), SA_OK);
}

static void routes_to_other_tenants_are_hidden(void **state)
{
    struct world *w = with_tenants(state);
    uint8_t wire[MAD_SA_DATA_SIZE] = {0};
    struct mad_lft_record record = {.lid = LEAF_B};
    mad_lft_record_encode(&record, wire);
    assert_int_equal(world_ask(w, 3, TABLE, UMAD_SA_ATTR_LINEAR_FT_REC, 1, wire), SA_OK);
    mad_lft_record_decode(world_record(w, 0), &record);
    assert_int_equal(record.ports[4], MAD_LFT_NO_ROUTE);
    assert_int_not_equal(record.ports[3], MAD_LFT_NO_ROUTE);
    assert_int_not_equal(record.ports[1], MAD_LFT_NO_ROUTE);
}

static void a_source_gid_must_belong_to_the_lid(void **state)
{
    struct world *w = *state;
    w->source_guid = GUID(4);
    assert_int_equal(join(w, 3, BROADCAST, 1), NO_ANSWER);
    assert_logged(w, "source GID");
    assert_int_equal(join(w, 4, BROADCAST, 1), SA_OK);
}

static void a_tenant_gets_its_group_once_an_mlid_is_free(void **state)
{
    enum { N_TENANTS = WORLD_MLIDS + 5, N_LEAVING = 10 };
    struct world *w = *state;
    table_add(&w->fabric->partitions, MAD_PKEY_DEFAULT, sizeof(struct fabric_partition));
    world_wait(w, 200);
    for (unsigned pkey = 1; pkey <= N_TENANTS; pkey++) {
        tenants_put(w->fabric, &(struct fabric_tenant){.pkey = pkey, .mtu = 4, .rate = 3});
        tenants_assign(w->fabric, pkey, pkey);
        world_wait(w, 200);
    }
    assert_null(grants_find_broadcast(w->fabric->groups, N_TENANTS));
    for (unsigned pkey = 1; pkey <= N_LEAVING; pkey++) {
        tenants_assign(w->fabric, pkey, 0);
    }
    world_wait(w, 400);
    assert_int_equal(table_count(w->fabric->groups), N_TENANTS - N_LEAVING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(another_tenants_group_is_hidden_until_it_is_joined),
        TEST(a_tenants_host_acts_only_for_itself),
        TEST(routes_to_other_tenants_are_hidden),
        TEST(a_tenant_gets_its_group_once_an_mlid_is_free),
        TEST(a_source_gid_must_belong_to_the_lid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

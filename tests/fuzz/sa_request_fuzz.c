/*
 * Feeds the administrator a series of requests, takeovers and changes of the fabric. A request
 * starts as a good one and is then damaged, so that most get past the first checks.
 */
#include "fuzz.h"
#include "sa/types.h"
#include "store/change.h"

/* NOLINTNEXTLINE(bugprone-suspicious-include): a fuzz target is one file. */
#include "unit/sa/world.c"

static unsigned next(struct reader *input)
{
    const uint8_t *byte = reader_take(input, 1);
    return byte != NULL ? *byte : 0;
}

static unsigned next_host(struct reader *input)
{
    return next(input) % N_HOSTS + 1;
}

/* Writes a good record, and returns its component mask. */
static uint64_t make_record(struct reader *input, unsigned attribute, unsigned lid, uint8_t *wire)
{
    static const char *const mgids[] = {BROADCAST, "::", "ff12:1234::1",
                                        "ff12:601b:ffff::1:ff00:1"};
    unsigned choice = next(input);
    if (attribute == UMAD_SA_ATTR_MCMEMBER_REC) {
        struct mad_member_record record = member_record(mgids[choice % 4], lid, next(input) + 1);
        mad_member_record_encode(&record, wire);
        return CREATE_MASK;
    }
    if (attribute == UMAD_SA_ATTR_SERVICE_REC) {
        struct mad_service_record record = service_record(choice % 2, lid, next(input) - 1);
        mad_service_record_encode(&record, wire);
        return SERVICE_MASK;
    }
    if (attribute == UMAD_ATTR_INFORM_INFO) {
        mad_inform_info_encode(&(struct mad_inform_info){.first_lid = 0xFFFF,
                                                         .is_generic = 1,
                                                         .subscribe = choice != 0,
                                                         .type = 0xFFFF,
                                                         .trap = 0xFFFF,
                                                         .producer = 0xFFFFFF},
                               wire);
        return 0;
    }
    if (attribute == UMAD_SA_ATTR_PATH_REC) {
        struct mad_path_record record = {.slid = lid, .dlid = choice};
        mad_gid_make(MAD_DEFAULT_PREFIX, GUID(lid), record.sgid);
        mad_gid_make(MAD_DEFAULT_PREFIX, GUID(choice), record.dgid);
        mad_path_record_encode(&record, wire);
        return (next(input) & 0xF) << 2;
    }
    if (attribute == UMAD_SA_ATTR_MULTI_PATH_REC) {
        mad_multipath_record_encode(&(struct mad_multipath_record){.n_sgids = 1, .n_dgids = 2},
                                    wire);
        for (size_t i = 0; i < 3; i++) {
            mad_gid_make(MAD_DEFAULT_PREFIX, GUID(lid + i), wire + 24 + i * MAD_GID_SIZE);
        }
        return 3 << 19;
    }
    wire[1] = lid;
    return attribute == UMAD_SA_ATTR_GUID_INFO_REC ? 3 | choice << 5 : choice % 2;
}

static void deliver(struct world *world, unsigned lid, const uint8_t *bytes, size_t size)
{
    uint8_t *exact = xmemdup(bytes, size);
    sa_receive(world->master,
               &(struct mad_packet){.peer = {.lid = lid, .qp = 1}, .bytes = exact, .size = size});
    free(exact);
}

static void send_request(struct world *world, struct reader *input)
{
    static const uint8_t attributes[] = {0x38, 0x31, 0x03, 0x30, 0x35, 0x3A, 0x01, 0x11, 0x12,
                                         0x13, 0x14, 0x15, 0x17, 0x18, 0x20, 0x33, 0x36, 0xF3};
    static const uint8_t methods[] = {SET, SET, DELETE, TABLE, GET, UMAD_SA_METHOD_GET_MULTI};
    unsigned lid = next_host(input);
    uint8_t bytes[MAD_SIZE] = {0};
    struct mad_sa_header header = {1, UMAD_CLASS_SUBN_ADM, 2, .tid = ++world->tid};
    header.attribute = attributes[next(input) % ARRAY_SIZE(attributes)];
    header.method = methods[next(input) % ARRAY_SIZE(methods)];
    header.sm_key = next(input) == 1;
    unsigned subject = next(input) % 2 ? lid : next_host(input);
    header.component_mask =
        make_record(input, header.attribute, subject, bytes + MAD_SA_HEADER_SIZE);
    mad_sa_header_encode(&header, bytes);
    for (unsigned n = next(input) % 8; n > 1; n--) {
        unsigned at = next(input);
        bytes[(MAD_SA_HEADER_SIZE - 4 + at) % MAD_SIZE] ^= next(input);
    }
    deliver(world, lid, bytes, sizeof(bytes));
}

static void act(struct world *world, struct reader *input)
{
    unsigned action = next(input) % 16;
    unsigned lid = action >= 10 ? next_host(input) : 0;
    unsigned value = action >= 10 ? next(input) : 0;
    const uint8_t *raw;
    switch (action) {
    case 10:
        world_set_present(world, lid, value % 2);
        break;
    case 11:
        SET_KEYS(world, lid, value % 2 ? 0x7FFF : 0xFFFF, value << 8 | 1);
        break;
    case 12:
        world_fail_over(world);
        break;
    case 13:
        world->holds_commits = value % 2;
        world->holds_work = value / 2 % 2;
        break;
    case 14:
        world_wait(world, value * 20);
        break;
    case 15:
        if ((raw = reader_take(input, value * 2)) != NULL) {
            deliver(world, lid, raw, value * 2);
        }
        break;
    default:
        send_request(world, input);
    }
    world_settle(world);
}

static void check_answers(struct world *world)
{
    for (size_t i = 0; i < world->n_sent; i++) {
        const struct sent *sent = &world->sent[i];
        assert((sent->header.status & UMAD_STATUS_BUSY) == 0 && sent->header.sm_key == 0);
        assert(sent->size <= MAD_SIZE || sent->header.rmpp_flags == UMAD_RMPP_FLAG_ACTIVE);
        if (sent->header.attribute == UMAD_SA_ATTR_PORT_INFO_REC && sent->header.status == SA_OK) {
            for (size_t at = MAD_SA_HEADER_SIZE; at < sent->size; at += 72) {
                assert(mad_get_bits(sent->bytes + at, 32, 64) == 0); /* The M_Key. */
            }
        }
    }
    world_clear_sent(world);
}

static void check_groups(const struct fabric *fabric)
{
    TABLE_FOREACH (struct fabric_membership, member, fabric->memberships) {
        const struct fabric_group *group = table_get(fabric->groups, member->group_id);
        assert(group != NULL && group->mlid == member->mlid && member->join_state != 0);
    }
    TABLE_FOREACH (struct fabric_group, group, fabric->groups) {
        bool is_kept = group->registrar == 0;
        TABLE_FOREACH (struct fabric_membership, member, fabric->memberships) {
            is_kept |=
                member->group_id == group->id && member->join_state & FABRIC_JOIN_KEEPS_GROUP;
        }
        assert(is_kept && group->mlid >= FABRIC_MLID_FIRST &&
               group->mlid < FABRIC_MLID_FIRST + WORLD_MLIDS);
    }
}

static void check_that_all_goes_with_its_port(struct world *world)
{
    const struct fabric *fabric = world->fabric;
    world->holds_commits = world->holds_work = false;
    for (unsigned lid = 1; lid <= SPINE; lid = lid == N_HOSTS ? LEAF_A : lid + 1) {
        world_set_present(world, lid, false);
    }
    world_wait(world, 1000);
    assert(table_count(fabric->groups) == 1 && fabric->memberships == NULL);
    assert(fabric->services == NULL && fabric->subscriptions == NULL && fabric->aliases == NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct world *world = world_new(NULL);
    for (struct reader input = {data, size, false}; input.left > 0 && !input.failed;) {
        act(world, &input);
        check_answers(world);
        check_groups(world->fabric);
    }
    check_that_all_goes_with_its_port(world);
    world_free(world);
    return 0;
}

#include "check.h"

#include <errno.h>

#include "mad/filter.h"
#include "sample.h"

#define NODE_INFO "01 81 01 81 8000 @16 0011 @76 0000000000000a00 0000000000000a01"
#define PORT_INFO "01 81 01 81 8000 @16 0015 @80 0005 0001"
#define PATH_QUERY "01 03 02 01 @16 0035 @64 fe80000000000000 0000000000000a01"

static struct mad_filter filter_of(const char *condition, const char *value)
{
    struct mad_filter filter = {0};
    struct error error;
    assert_int_equal(mad_filter_set(&filter, condition, value, &error), 0);
    return filter;
}

static bool passes(struct mad_filter filter, const char *hex, const struct mad_device *device)
{
    struct sample sample;
    sample_init(&sample, MAD_SIZE, hex);
    sample.packet.peer.lid = 40;
    return mad_filter_passes(&filter, &sample.packet, device);
}

static void an_attributes_name_does_not_match_another_class_with_its_id(void **state)
{
    (void)state;
    assert_true(passes(filter_of("attribute", "nodeinfo"), NODE_INFO, NULL));
    assert_false(passes(filter_of("attribute", "NodeRecord"), NODE_INFO, NULL));
    assert_true(passes(filter_of("attribute", "0x11"), NODE_INFO, NULL));
    assert_false(passes(filter_of("attribute", "0x11"), PORT_INFO, NULL));
}

static void a_guid_matches_the_device_or_the_payload(void **state)
{
    (void)state;
    struct mad_filter filter = filter_of("guid", "0xa01");
    assert_true(passes(filter, NODE_INFO, NULL));
    assert_true(passes(filter, PATH_QUERY, NULL));
    assert_false(passes(filter, PORT_INFO, NULL));
    assert_true(passes(filter, PORT_INFO, &(struct mad_device){0xa00, 0xa01, 0, 0}));
    assert_false(passes(filter, PORT_INFO, &(struct mad_device){0xa00, 0xa02, 0, 0}));
}

static void a_resolved_guid_also_matches_its_lids(void **state)
{
    (void)state;
    struct mad_filter filter = filter_of("guid", "0xb01");
    filter.named = (struct mad_device){0xb00, 0xb01, .lid = 4, .lmc = 1};
    assert_true(passes(filter, PORT_INFO, NULL));
    assert_false(passes(filter, NODE_INFO, &(struct mad_device){0xb00, 0xb02, 6, 1}));
}

static void a_lid_matches_the_peer_the_device_or_the_payload(void **state)
{
    (void)state;
    assert_true(passes(filter_of("lid", "40"), NODE_INFO, NULL));
    assert_true(passes(filter_of("lid", "5"), PORT_INFO, NULL));
    assert_false(passes(filter_of("lid", "1"), PORT_INFO, NULL));
    assert_true(passes(filter_of("lid", "9"), NODE_INFO, &(struct mad_device){.lid = 8, .lmc = 2}));
    assert_true(
        passes(filter_of("lid", "7"), "01 01 01 05 @16 0002 @64 81 000002 0080 @74 0007", NULL));
}

static void errors_are_statuses_timeouts_and_malformed_packets(void **state)
{
    (void)state;
    struct mad_filter filter = {.errors_only = true};
    assert_false(passes(filter, NODE_INFO, NULL));
    assert_true(passes(filter, "01 81 01 81 801c", NULL));
    assert_true(passes(filter, "01 81 01 01 0000 0040", NULL));
    struct sample sample;
    sample_init(&sample, MAD_HEADER_SIZE, NODE_INFO);
    sample.packet.timed_out = true;
    assert_true(mad_filter_passes(&filter, &sample.packet, NULL));
    filter.lid = 3;
    assert_false(mad_filter_passes(&filter, &sample.packet, NULL));
}

static void a_bad_condition_is_refused_by_name(void **state)
{
    (void)state;
    const char *const bad[][2] = {{"attribute", "Portinfos"},
                                  {"attribute", "0x10000"},
                                  {"guid", "1234"},
                                  {"guid", "0x0"},
                                  {"lid", "0"},
                                  {"lid", "65535"},
                                  {"colour", "colour"}};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        struct error error;
        assert_int_equal(mad_filter_set(&(struct mad_filter){0}, bad[i][0], bad[i][1], &error),
                         -EINVAL);
        assert_non_null(strstr(error.text, bad[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_attributes_name_does_not_match_another_class_with_its_id),
        cmocka_unit_test(a_guid_matches_the_device_or_the_payload),
        cmocka_unit_test(a_resolved_guid_also_matches_its_lids),
        cmocka_unit_test(a_lid_matches_the_peer_the_device_or_the_payload),
        cmocka_unit_test(errors_are_statuses_timeouts_and_malformed_packets),
        cmocka_unit_test(a_bad_condition_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* libibmad's field tables are the independent witness of our layouts. */
#include "check.h"

#include <infiniband/mad.h>

#include "base/rng.h"
#include "base/util.h"
#include "mad/rate.h"
#include "mad/records.h"

enum { SEED = 7, ROUNDS = 16 };

static void fill(struct rng *rng, uint8_t wire[MAD_SIZE])
{
    for (size_t i = 0; i < MAD_SIZE; i++) {
        wire[i] = (uint8_t)rng_next(rng);
    }
}

/* 'again' is 'wire' after decoding and encoding: fields are kept, and all else is zero. */
static void check_round_trip(const struct mad_layout *layout, const uint8_t *wire,
                             const uint8_t *again)
{
    uint8_t expected[MAD_SIZE] = {0};
    unsigned next_bit = 0;
    for (const struct mad_field *field = layout->fields; field < layout->fields + layout->n_fields;
         field++) {
        assert_true(field->first_bit >= next_bit);
        next_bit = field->first_bit + field->bits;
        for (unsigned bit = field->first_bit; bit < next_bit; bit++) {
            expected[bit / 8] |= wire[bit / 8] & 0x80 >> bit % 8;
        }
    }
    assert_memory_equal(again, expected, layout->wire_size);
}

#define ROUND_TRIP(id)                                     \
    {                                                      \
        struct mad_##id host;                              \
        mad_##id##_decode(wire, &host);                    \
        mad_##id##_encode(&host, again);                   \
        check_round_trip(&mad_##id##_layout, wire, again); \
    }

static void every_layout_survives_a_round_trip_and_has_no_overlap(void **state)
{
    (void)state;
    struct rng rng = {SEED};
    uint8_t wire[MAD_SIZE], again[MAD_SIZE];
    for (int round = 0; round < ROUNDS; round++) {
        fill(&rng, wire);
        ROUND_TRIP(header);
        ROUND_TRIP(class_port_info);
        ROUND_TRIP(smp);
        ROUND_TRIP(node_description);
        ROUND_TRIP(node_info);
        ROUND_TRIP(switch_info);
        ROUND_TRIP(port_info);
        ROUND_TRIP(sm_info);
        ROUND_TRIP(notice);
        ROUND_TRIP(sa_header);
        ROUND_TRIP(node_record);
        ROUND_TRIP(path_record);
        ROUND_TRIP(member_record);
        ROUND_TRIP(port_info_record);
        ROUND_TRIP(switch_info_record);
        ROUND_TRIP(sm_info_record);
        ROUND_TRIP(link_record);
        ROUND_TRIP(lft_record);
        ROUND_TRIP(mft_record);
        ROUND_TRIP(sl_to_vl_record);
        ROUND_TRIP(vl_arbitration_record);
        ROUND_TRIP(pkey_record);
        ROUND_TRIP(guid_info_record);
        ROUND_TRIP(service_record);
        ROUND_TRIP(inform_info);
        ROUND_TRIP(inform_info_record);
        ROUND_TRIP(multipath_record);
        ROUND_TRIP(sa_notice);
    }
}

/* libibmad reads its field as we read ours, 'shift' bytes further on. */
static void check_field(const struct mad_field *ours, size_t shift, enum MAD_FIELDS theirs)
{
    struct rng rng = {SEED};
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t wire[MAD_SIZE], bytes[MAD_SIZE];
        fill(&rng, wire);
        bool same;
        if (ours->is_bytes) {
            mad_get_array(wire + shift, 0, theirs, bytes);
            same = memcmp(bytes, wire + ours->first_bit / 8, ours->bits / 8) == 0;
        } else {
            same = mad_get_bits(wire, ours->first_bit, ours->bits) ==
                   (ours->bits == 64 ? mad_get_field64(wire + shift, 0, theirs)
                                     : mad_get_field(wire + shift, 0, theirs));
        }
        if (!same) {
            fail_msg("%s is not libibmad's %s", ours->name, mad_field_name(theirs));
        }
    }
}

static void whole_attributes_agree_with_libibmad(void **state)
{
    (void)state;
    static const struct {
        const struct mad_layout *layout;
        size_t first_field, shift;
        enum MAD_FIELDS first, last;
    } runs[] = {
        {&mad_node_description_layout, 0, 0, IB_NODE_DESC_F, IB_NODE_DESC_F},
        {&mad_node_info_layout, 0, 0, IB_NODE_BASE_VERS_F, IB_NODE_VENDORID_F},
        {&mad_switch_info_layout, 0, 0, IB_SW_LINEAR_FDB_CAP_F, IB_SW_MCAST_FDB_TOP_F},
        {&mad_port_info_layout, 0, 0, IB_PORT_MKEY_F, IB_PORT_LINK_ROUND_TRIP_F},
        {&mad_sm_info_layout, 0, 0, IB_SMINFO_GUID_F, IB_SMINFO_STATE_F},
        {&mad_notice_layout, 0, 0, IB_NOTICE_IS_GENERIC_F, IB_NOTICE_DATA_DETAILS_F},
        {&mad_node_record_layout, 0, 0, IB_SA_NR_LID_F, IB_SA_NR_NODEDESC_F},
        {&mad_guid_info_record_layout, 0, 0, IB_SA_GIR_LID_F, IB_SA_GIR_GUID7_F},
        {&mad_port_info_record_layout, 3, 4, IB_PORT_MKEY_F, IB_PORT_LINK_ROUND_TRIP_F},
        {&mad_switch_info_record_layout, 2, 4, IB_SW_LINEAR_FDB_CAP_F, IB_SW_MCAST_FDB_TOP_F},
        {&mad_sm_info_record_layout, 2, 4, IB_SMINFO_GUID_F, IB_SMINFO_STATE_F},
    };
    for (size_t i = 0; i < ARRAY_SIZE(runs); i++) {
        const struct mad_field *field = &runs[i].layout->fields[runs[i].first_field];
        for (enum MAD_FIELDS theirs = runs[i].first; theirs <= runs[i].last; theirs++, field++) {
            /* This release of libibmad is older than XDR. */
            while (field->style == MAD_RESERVED || strcmp(field->name, "LinkSpeedExt2") == 0) {
                field++;
            }
            check_field(field, runs[i].shift, theirs);
        }
    }
}

static size_t index_of(const struct mad_layout *layout, const char *name)
{
    size_t i = 0;
    while (i < layout->n_fields && strcmp(layout->fields[i].name, name) != 0) {
        i++;
    }
    assert_true(i < layout->n_fields);
    return i;
}

static const struct {
    const struct mad_layout *layout;
    const char *name;
    enum MAD_FIELDS theirs;
} pairs[] = {
    {&mad_header_layout, "BaseVersion", IB_MAD_BASEVER_F},
    {&mad_header_layout, "MgmtClass", IB_MAD_MGMTCLASS_F},
    {&mad_header_layout, "ClassVersion", IB_MAD_CLASSVER_F},
    {&mad_header_layout, "Status", IB_MAD_STATUS_F},
    {&mad_header_layout, "HopPointer", IB_DRSMP_HOPPTR_F},
    {&mad_header_layout, "HopCount", IB_DRSMP_HOPCNT_F},
    {&mad_header_layout, "TransactionID", IB_MAD_TRID_F},
    {&mad_header_layout, "AttributeID", IB_MAD_ATTRID_F},
    {&mad_header_layout, "AttributeModifier", IB_MAD_ATTRMOD_F},
    {&mad_smp_layout, "M_Key", IB_MAD_MKEY_F},
    {&mad_smp_layout, "DrSLID", IB_DRSMP_DRSLID_F},
    {&mad_smp_layout, "DrDLID", IB_DRSMP_DRDLID_F},
    {&mad_smp_layout, "InitialPath", IB_DRSMP_PATH_F},
    {&mad_smp_layout, "ReturnPath", IB_DRSMP_RPATH_F},
    {&mad_sa_header_layout, "RMPPVersion", IB_SA_RMPP_VERS_F},
    {&mad_sa_header_layout, "RMPPType", IB_SA_RMPP_TYPE_F},
    {&mad_sa_header_layout, "RRespTime", IB_SA_RMPP_RESP_F},
    {&mad_sa_header_layout, "RMPPFlags", IB_SA_RMPP_FLAGS_F},
    {&mad_sa_header_layout, "RMPPStatus", IB_SA_RMPP_STATUS_F},
    {&mad_sa_header_layout, "SegmentNumber", IB_SA_RMPP_SEGNUM_F},
    {&mad_sa_header_layout, "PayloadLength", IB_SA_RMPP_LEN_F},
    {&mad_sa_header_layout, "SM_Key", IB_SA_MKEY_F},
    {&mad_sa_header_layout, "AttributeOffset", IB_SA_ATTROFFS_F},
    {&mad_sa_header_layout, "ComponentMask", IB_SA_COMPMASK_F},
    {&mad_path_record_layout, "DGID", IB_SA_PR_DGID_F},
    {&mad_path_record_layout, "SGID", IB_SA_PR_SGID_F},
    {&mad_path_record_layout, "DLID", IB_SA_PR_DLID_F},
    {&mad_path_record_layout, "SLID", IB_SA_PR_SLID_F},
    {&mad_path_record_layout, "NumbPath", IB_SA_PR_NPATH_F},
    {&mad_path_record_layout, "SL", IB_SA_PR_SL_F},
    {&mad_member_record_layout, "MGID", IB_SA_MCM_MGID_F},
    {&mad_member_record_layout, "PortGID", IB_SA_MCM_PORTGID_F},
    {&mad_member_record_layout, "Q_Key", IB_SA_MCM_QKEY_F},
    {&mad_member_record_layout, "MLID", IB_SA_MCM_MLID_F},
    {&mad_member_record_layout, "SL", IB_SA_MCM_SL_F},
    {&mad_member_record_layout, "MTU", IB_SA_MCM_MTU_F},
    {&mad_member_record_layout, "Rate", IB_SA_MCM_RATE_F},
    {&mad_member_record_layout, "TClass", IB_SA_MCM_TCLASS_F},
    {&mad_member_record_layout, "P_Key", IB_SA_MCM_PKEY_F},
    {&mad_member_record_layout, "FlowLabel", IB_SA_MCM_FLOW_LABEL_F},
    {&mad_member_record_layout, "JoinState", IB_SA_MCM_JOIN_STATE_F},
    {&mad_member_record_layout, "ProxyJoin", IB_SA_MCM_PROXY_JOIN_F},
    {&mad_service_record_layout, "ServiceID", IB_SA_SR_ID_F},
    {&mad_service_record_layout, "ServiceGID", IB_SA_SR_GID_F},
    {&mad_service_record_layout, "ServiceP_Key", IB_SA_SR_PKEY_F},
    {&mad_service_record_layout, "ServiceLease", IB_SA_SR_LEASE_F},
    {&mad_service_record_layout, "ServiceKey", IB_SA_SR_KEY_F},
    {&mad_service_record_layout, "ServiceName", IB_SA_SR_NAME_F},
    {&mad_class_port_info_layout, "CapabilityMask", IB_CPI_CAPMASK_F},
    {&mad_class_port_info_layout, "CapabilityMask2", IB_CPI_CAPMASK2_F},
    {&mad_class_port_info_layout, "RespTimeValue", IB_CPI_RESP_TIME_VALUE_F},
    {&mad_class_port_info_layout, "RedirectGID", IB_CPI_REDIRECT_GID_F},
    {&mad_class_port_info_layout, "RedirectLID", IB_CPI_REDIRECT_LID_F},
    {&mad_class_port_info_layout, "RedirectP_Key", IB_CPI_REDIRECT_PKEY_F},
    {&mad_class_port_info_layout, "RedirectQP", IB_CPI_REDIRECT_QP_F},
    {&mad_class_port_info_layout, "RedirectQ_Key", IB_CPI_REDIRECT_QKEY_F},
    {&mad_class_port_info_layout, "TrapGID", IB_CPI_TRAP_GID_F},
    {&mad_class_port_info_layout, "TrapLID", IB_CPI_TRAP_LID_F},
    {&mad_class_port_info_layout, "TrapP_Key", IB_CPI_TRAP_PKEY_F},
    {&mad_class_port_info_layout, "TrapQP", IB_CPI_TRAP_QP_F},
    {&mad_class_port_info_layout, "TrapQ_Key", IB_CPI_TRAP_QKEY_F},
    {&mad_port_info_layout, "CapabilityMask2", IB_PORT_CAPMASK2_F},
    {&mad_port_info_layout, "LinkSpeedExtActive", IB_PORT_LINK_SPEED_EXT_ACTIVE_F},
    {&mad_port_info_layout, "LinkSpeedExtSupported", IB_PORT_LINK_SPEED_EXT_SUPPORTED_F},
    {&mad_port_info_layout, "LinkSpeedExtEnabled", IB_PORT_LINK_SPEED_EXT_ENABLED_F},
};

static void single_fields_agree_with_libibmad(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
        const struct mad_layout *layout = pairs[i].layout;
        check_field(&layout->fields[index_of(layout, pairs[i].name)], 0, pairs[i].theirs);
    }
}

static void a_fields_place_is_its_bit_in_the_component_mask(void **state)
{
    (void)state;
    assert_int_equal(index_of(&mad_path_record_layout, "P_Key"), 13);
    assert_int_equal(index_of(&mad_member_record_layout, "JoinState"), 16);
    assert_int_equal(index_of(&mad_node_record_layout, "NodeDescription"), 14);
    assert_int_equal(index_of(&mad_port_info_record_layout, "CapabilityMask"), 7);
    assert_int_equal(index_of(&mad_port_info_record_layout, "LinkSpeedExtEnabled"), 57);
    assert_int_equal(index_of(&mad_link_record_layout, "ToLID"), 3);
    assert_int_equal(index_of(&mad_mft_record_layout, "BlockNum"), 3);
    assert_int_equal(index_of(&mad_pkey_record_layout, "PortNum"), 2);
    assert_int_equal(index_of(&mad_guid_info_record_layout, "GUID7"), 11);
    assert_int_equal(index_of(&mad_service_record_layout, "ServiceData64.2"), 36);
    assert_int_equal(index_of(&mad_multipath_record_layout, "ServiceID56LSB"), 21);
    assert_int_equal(index_of(&mad_sm_info_record_layout, "SMState"), 6);
    assert_int_equal(index_of(&mad_inform_info_record_layout, "ProducerType"), 15);
}

static void rates_compare_by_speed_and_not_by_code(void **state)
{
    (void)state;
    struct mad_port_info fdr = {.width_active = 2, .speed_active = 4, .extended_speed_active = 1};
    assert_int_equal(mad_rate_code(mad_link_mbps(&fdr, MAD_CAP_EXTENDED_SPEEDS)), 12);
    assert_int_equal(mad_rate_code(mad_link_mbps(&fdr, 0)), 7);
    assert_int_equal(mad_rate_code(9000), 5);
    assert_int_equal(mad_rate_mbps(63), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_survives_a_round_trip_and_has_no_overlap),
        cmocka_unit_test(whole_attributes_agree_with_libibmad),
        cmocka_unit_test(single_fields_agree_with_libibmad),
        cmocka_unit_test(a_fields_place_is_its_bit_in_the_component_mask),
        cmocka_unit_test(rates_compare_by_speed_and_not_by_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "sa/types.h"

static const struct sa_record_type *const types[] = {
    &sa_path_record,           &sa_member_record,      &sa_class_port_info, &sa_node_record,
    &sa_port_info_record,      &sa_link_record,        &sa_pkey_record,     &sa_sl_to_vl_record,
    &sa_vl_arbitration_record, &sa_switch_info_record, &sa_lft_record,      &sa_mft_record,
    &sa_sm_info_record,        &sa_guid_info_record,   &sa_service_record,  &sa_inform_info,
    &sa_inform_info_record,    &sa_multipath_record,
};

const struct sa_record_type *sa_record_type(unsigned attribute)
{
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (types[i]->attribute == attribute) {
            return types[i];
        }
    }
    return NULL;
}

/* Every kind of record that the administrator serves. */
#ifndef QSM_SA_TYPES_H
#define QSM_SA_TYPES_H

#include "mad/records.h"
#include "sa/query.h"

extern const struct sa_record_type sa_path_record, sa_member_record, sa_class_port_info,
    sa_node_record, sa_port_info_record, sa_link_record, sa_pkey_record, sa_sl_to_vl_record,
    sa_vl_arbitration_record, sa_switch_info_record, sa_lft_record, sa_mft_record,
    sa_sm_info_record, sa_guid_info_record, sa_service_record, sa_inform_info,
    sa_inform_info_record, sa_multipath_record;

/* Returns NULL for an attribute that is not served. */
const struct sa_record_type *sa_record_type(unsigned attribute);

#endif

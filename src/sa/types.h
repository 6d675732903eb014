/* Every kind of record that the administrator serves. */
#ifndef QSM_SA_TYPES_H
#define QSM_SA_TYPES_H

#include "sa/query.h"

extern const struct sa_record_type sa_class_port_info, sa_node_record, sa_path_record,
    sa_member_record;

/* Returns NULL for an attribute that is not served. */
const struct sa_record_type *sa_record_type(unsigned attribute);

#endif

#include "sa/types.h"

static const struct sa_record_type *const types[] = {
    &sa_path_record,
    &sa_member_record,
    &sa_class_port_info,
    &sa_node_record,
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

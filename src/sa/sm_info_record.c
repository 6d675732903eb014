/* SMInfoRecord: the managers that ours knows of. */
#include "sa/types.h"

enum { LID, MAX_MANAGERS = 64 };

static enum sa_status find(struct sa_query *query)
{
    struct mad_sm_info infos[MAX_MANAGERS];
    size_t count = query->io->managers(query->io->ctx, infos, MAX_MANAGERS);
    const struct fabric_port *named = sa_port_of_lid(query->fabric, sa_field(query, LID)).port;
    query->mask &= ~SA_BIT(LID);
    for (size_t i = 0; i < count; i++) {
        struct sa_port end = sa_port_of_guid(query->fabric, infos[i].guid);
        if (end.port != NULL && sa_sees_port(query, end.port) &&
            (!sa_has(query, LID) || end.port == named)) {
            /* The SM_Key is left out for everyone: the SA_Key must not lead to it. */
            struct mad_sm_info_record record = {.lid = end.address->lid,
                                                .guid = infos[i].guid,
                                                .activity = infos[i].activity,
                                                .priority = infos[i].priority,
                                                .state = infos[i].state};
            SA_EMIT(sa_offer, query, sm_info_record, &record);
        }
    }
    return SA_OK;
}

const struct sa_record_type sa_sm_info_record = {
    .attribute = UMAD_SA_ATTR_SM_INFO_REC,
    .layout = &mad_sm_info_record_layout,
    .is_quick = sa_always,
    .find = find,
};

#include "mad/sa.h"

MAD_DEFINE(sa_header, MAD_SA_HEADER, "SA header", MAD_SA_HEADER_SIZE);
MAD_DEFINE(node_record, MAD_NODE_RECORD, "NodeRecord", 108);
MAD_DEFINE(path_record, MAD_PATH_RECORD, "PathRecord", 64);
MAD_DEFINE(member_record, MAD_MEMBER_RECORD, "MCMemberRecord", 52);

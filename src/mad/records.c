#include "mad/records.h"

MAD_DEFINE(port_info_record, MAD_PORT_INFO_RECORD, "PortInfoRecord", 68);
MAD_DEFINE(switch_info_record, MAD_SWITCH_INFO_RECORD, "SwitchInfoRecord", 24);
MAD_DEFINE(sm_info_record, MAD_SM_INFO_RECORD, "SMInfoRecord", 25);
MAD_DEFINE(link_record, MAD_LINK_RECORD, "LinkRecord", 8);
MAD_DEFINE(lft_record, MAD_LFT_RECORD, "LinearForwardingTableRecord", 72);
MAD_DEFINE(mft_record, MAD_MFT_RECORD, "MulticastForwardingTableRecord", 72);
MAD_DEFINE(sl_to_vl_record, MAD_SL_TO_VL_RECORD, "SLtoVLMappingTableRecord", 16);
MAD_DEFINE(vl_arbitration_record, MAD_VL_ARBITRATION_RECORD, "VLArbitrationTableRecord", 72);
MAD_DEFINE(pkey_record, MAD_PKEY_RECORD, "P_KeyTableRecord", 72);
MAD_DEFINE(guid_info_record, MAD_GUID_INFO_RECORD, "GUIDInfoRecord", 72);
MAD_DEFINE(service_record, MAD_SERVICE_RECORD, "ServiceRecord", 176);
MAD_DEFINE(inform_info, MAD_INFORM_INFO, "InformInfo", 36);
MAD_DEFINE(inform_info_record, MAD_INFORM_INFO_RECORD, "InformInfoRecord", 60);
MAD_DEFINE(multipath_record, MAD_MULTIPATH_RECORD, "MultiPathRecord", 24);
MAD_DEFINE(sa_notice, MAD_SA_NOTICE, "Notice", 80);

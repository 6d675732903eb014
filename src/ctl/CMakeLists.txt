qsm_library(ctl qsm_api qsm_transport)

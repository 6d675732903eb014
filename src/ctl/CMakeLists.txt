qsm_library(ctl qsm_api qsm_raft qsm_store qsm_routing qsm_transport)
qsm_program(qsmctl qsm_ctl)

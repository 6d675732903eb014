qsm_library(ctl qsm_api qsm_raft qsm_command qsm_transport)
qsm_program(qsmctl qsm_ctl)

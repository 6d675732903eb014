qsm_library(member qsm_command qsm_raft qsm_sm)

qsm_library(policy qsm_fabric)

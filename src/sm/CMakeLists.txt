qsm_library(sm qsm_routing qsm_policy)

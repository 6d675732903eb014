qsm_library(sa qsm_policy)
